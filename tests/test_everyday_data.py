"""Ordinary data on which boosting libraries are known to go silently wrong."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal


def test_levels_match_by_value_whatever_their_codes(regressor, stands):
    X, y = stands
    model = regressor().fit(X.astype({"species": "category"}), y)
    expected = model.predict(X)
    assert model.score(X, y) > 0.99
    shuffled = pd.CategoricalDtype(["yew", "fir", "ash", "oak", "elm"])
    assert_array_equal(model.predict(X.astype({"species": shuffled})), expected)
    oaks = np.array(X.species == "oak")
    assert_array_equal(model.predict(X[oaks].astype({"species": "category"})), expected[oaks])


def test_unseen_levels_go_where_missing_ones_do(regressor, stands):
    X, y = stands
    model = regressor().fit(X, y)
    alder, teak, missing, yew = model.predict(
        pd.DataFrame({"species": ["alder", "teak", None, "yew"], "age": 0.5})
    )
    assert alder == teak == missing
    assert y.min() - 1 < alder < y.max() + 1
    assert yew == pytest.approx(24.5, abs=0.5)


def test_declared_codes_match_as_integers_floats_or_text(regressor, rng):
    codes = rng.integers(0, 8, 400)
    model = regressor(categorical_features=["plot"]).fit({"plot": codes}, codes % 2 * 5.0)
    predicted = [model.predict({"plot": seven})[0] for seven in (7, 7.0, "7")]
    assert predicted == [pytest.approx(5, abs=0.01)] * 3
    assert len(set(predicted)) == 1


def test_columns_match_by_name(regressor, plots):
    X, y = plots
    model = regressor().fit(X, y)
    reordered = X[["sun", "rain", "slope"]].assign(note=[{"unused": 1}] * len(X))
    assert_array_equal(model.predict(reordered), model.predict(X))
    with pytest.raises(ValueError, match="slope"):
        model.predict(X.rename(columns={"slope": "incline"}))


def test_names_can_be_any_text(regressor, plots):
    X, y = plots
    names = ['rain [mm], "mean"', "傾斜: {deg} <9", "sol ø\\å = 2"]
    X = X.set_axis(names, axis=1)
    model = pickle.loads(pickle.dumps(regressor().fit(X, y)))
    assert model.feature_names_in_.tolist() == names
    assert model.score(X, y) > 0.95


@pytest.mark.parametrize("start", [1_750_000_000, 2**60])
def test_large_integers_keep_their_last_digits(regressor, rng, start):
    tick = rng.integers(0, 30, 500)
    X, y = pd.DataFrame({"felled": start + tick}), (tick > 12) * 1.0
    assert regressor().fit(X, y).score(X, y) > 0.999


def test_infinities_are_extremes_and_nan_is_missing(regressor, rng):
    special = [np.inf, -np.inf, np.nan]
    x = np.concatenate([rng.uniform(-1, 1, 600), np.repeat(special, 80)])
    y = np.concatenate([x[:600], np.repeat([6, -6, 3], 80)])
    predicted = regressor().fit(x[:, None], y).predict(np.array([*special, 0])[:, None])
    assert_allclose(predicted, [6, -6, 3, 0], atol=0.3)


def test_empty_and_constant_columns_have_no_say(regressor, plots):
    X, y = plots
    model = regressor().fit(X.assign(blank=np.nan, fixed=2.0), y)
    changed = X.assign(blank=9.0, fixed=np.nan)
    assert model.score(changed, y) > 0.95
    assert_array_equal(model.predict(changed), model.predict(X.assign(blank=np.nan, fixed=2.0)))


def test_nullable_types_equal_floats_with_nan(regressor, rng):
    floats = pd.DataFrame(rng.integers(0, [7, 2, 50], (500, 3)), columns=["stems", "dead", "girth"])
    floats = floats.astype(float).mask(rng.random((500, 3)) < 0.2)
    y = floats.stems.fillna(10) + 3 * floats.dead.fillna(-1)
    nullable = floats.astype({"stems": "Int32", "dead": "boolean", "girth": "Float64"})
    model = regressor().fit(nullable, y)
    assert model.score(nullable, y) > 0.99
    assert_array_equal(model.predict(floats), model.predict(nullable))


def test_memory_layout_makes_no_difference(regressor, rng):
    block = rng.random((900, 9))
    block[:, 8] = 3 * block[:, 0] + block[:, 3]
    block.flags.writeable = False
    X, y, weights = block[::-3, :7:3], block[::-3, 8], block[::-3, 7]
    expected = regressor().fit(X.copy(), y.copy(), weights.copy()).predict(X.copy())
    assert np.corrcoef(expected, y)[0, 1] > 0.98
    model = regressor().fit(X, y, weights)
    assert_array_equal(model.predict(X), expected)
    assert_array_equal(model.predict(np.asfortranarray(X)), expected)


def test_text_classes_are_sorted_and_line_up_with_probabilities(classifier, plots):
    X, crop = plots
    y = np.select([crop < 0.8, crop < 2.2], ["poor", "fair"], "good")
    model = classifier().fit(X, y)
    probabilities = model.predict_proba(X)
    assert model.classes_.tolist() == ["fair", "good", "poor"]
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_array_equal(model.classes_[probabilities.argmax(axis=1)], model.predict(X))
    assert model.score(X, y) > 0.95


def test_a_missing_target_is_refused(regressor, plots):
    X, y = plots
    y[41] = np.nan
    with pytest.raises(ValueError, match=r"row index 41 is missing"):
        regressor().fit(X, y)


def test_rows_of_weight_zero_may_hold_anything(regressor, plots):
    X, y = plots
    kept = np.arange(len(X)) % 4 > 0
    junk = X.assign(rain=np.where(kept, X.rain, np.linspace(30, 60, len(X))))
    clean = regressor().fit(X, y, kept * 1.0)
    assert clean.score(X, y) > 0.95
    dirty = regressor().fit(junk, np.where(kept, y, 1e6), kept * 1.0)
    assert_array_equal(dirty.predict(X), clean.predict(X))


@pytest.mark.parametrize("unit", [1e-10, 1e10])
def test_the_unit_of_the_target_does_not_matter(regressor, plots, unit):
    X, y = plots
    assert regressor().fit(X, y * unit).score(X, y * unit) > 0.95
