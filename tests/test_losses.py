"""Objectives, offsets, class weights and intervals."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import brentq

import sapwood as sw


@pytest.fixture
def claims(rng):
    """Counts at a rate of 2 or 6 a year, over unequal numbers of years."""
    X = pd.DataFrame({"urban": rng.integers(0, 2, 3000), "log_years": rng.uniform(-1, 1, 3000)})
    return X, rng.poisson((2 + 4 * X.urban) * np.exp(X.log_years))


@pytest.fixture
def spreading(rng):
    """Noise that grows with the one feature."""
    X = rng.random((6000, 1))
    return X, 3 * X[:, 0] + (0.2 + X[:, 0]) * rng.normal(size=6000)


@pytest.mark.parametrize(
    ("objective", "statistic"),
    [
        ("absolute_error", np.median),
        ("quantile", np.median),
        ("poisson", np.mean),
        ("gamma", np.mean),
        ("tweedie", np.mean),
        ("cross_entropy", np.mean),
        ("huber", lambda y: brentq(lambda centre: np.clip(y - centre, -0.1, 0.1).sum(), 0, 1)),
    ],
)
def test_each_objective_finds_its_statistic_and_is_saved(
    regressor, rng, tmp_path, objective, statistic
):
    X = rng.integers(0, 2, (4000, 1))
    y = rng.beta(1 + X[:, 0], 5)
    delta = 0.1 if objective == "huber" else None
    model = regressor(objective=objective, huber_delta=delta, n_estimators=80).fit(X, y)
    expected = [statistic(y[X[:, 0] == level]) for level in (0, 1)]
    np.testing.assert_allclose(model.predict([[0], [1]]), expected, rtol=0.02)
    model.save(tmp_path / "m.sapwood")
    loaded = sw.load(tmp_path / "m.sapwood")
    assert (type(loaded), loaded.get_params()) == (sw.Regressor, model.get_params())
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))


def test_a_list_of_quantiles_gives_a_column_for_each(regressor, spreading):
    X, y = spreading
    assert regressor(quantile=0.9).fit(X, y).predict(X).shape == (6000,)
    assert regressor(quantile=[0.9]).fit(X, y).predict(X).shape == (6000, 1)
    levels = [0.1, 0.5, 0.51, 0.9]
    predicted = pickle.loads(pickle.dumps(regressor(quantile=levels).fit(X, y))).predict(X)
    assert (np.diff(predicted) >= 0).all()
    np.testing.assert_allclose((y[:, None] <= predicted).mean(axis=0), levels, atol=0.02)


def test_survival_takes_two_columns_or_a_signed_one(regressor, plots, rng):
    X, risk = plots
    time, event = rng.exponential(np.exp(-risk)), rng.random(500) < 0.7
    model = regressor(objective="cox").fit(X.assign(time=time, event=event), ["time", "event"])
    for y in (np.column_stack([time, event]), np.where(event, time, -time)):
        other = regressor(objective="cox").fit(X, y)
        np.testing.assert_array_equal(other.predict(X), model.predict(X))
        assert other.score(X, y) > 0.75
    with pytest.raises(sw.DataError, match="an event must be 0 or 1"):
        model.score(X, np.column_stack([event, time]))
    assert np.corrcoef(model.predict_raw(X), risk)[0, 1] > 0.8


def test_a_named_offset_is_remembered(regressor, claims):
    X, y = claims
    model = regressor(objective="poisson").fit(X, y, offset="log_years", eval_set=(X, y))
    model = pickle.loads(pickle.dumps(model))
    assert list(model.feature_names_in_) == ["urban"]
    new = pd.DataFrame({"urban": [0, 1], "log_years": np.log([1, 10])})
    np.testing.assert_allclose(model.predict(new), [2, 60], rtol=0.05)
    np.testing.assert_allclose(model.predict(new, offset=0), [2, 6], rtol=0.05)
    measured = model.history_["validation_0"]["poisson_deviance"][-1]
    assert model.evaluate(X, y)["poisson_deviance"] == pytest.approx(measured)
    with pytest.raises(sw.DataError, match=r"no column `log_years`.*offset"):
        model.predict(new[["urban"]])
    with pytest.raises(sw.DataError, match="`log_years` at row index 1"):
        model.predict(new.assign(log_years=[0, np.nan]))


def test_an_offset_given_as_values_is_needed_wherever_targets_are(regressor, claims):
    frame, y = claims
    X, offset = frame[["urban"]], frame.log_years.to_numpy()
    validation = {"X": X, "y": y, "offset": offset}
    model = regressor(objective="poisson").fit(X, y, offset=offset, eval_set=[validation])
    np.testing.assert_allclose(model.predict(X, offset=offset), model.predict(X) * np.exp(offset))
    assert model.score(X, y, offset=offset) > 0.6
    with pytest.raises(sw.DataError, match="offset"):
        model.score(X, y)
    with pytest.raises(sw.DataError, match=r"validation set 0.*offset"):
        model.fit(X, y, offset=offset, eval_set=(X, y))


def test_a_classifier_takes_an_offset_for_each_class(classifier, plots):
    X, crop = plots
    model = classifier().fit(X, np.digitize(crop, [1, 2]))
    assert set(model.predict(X, offset=np.tile([0, 0, 99], (500, 1)))) == {2}


def test_class_weights_multiply_the_training_weights(classifier, plots):
    X, crop = plots
    y = np.where(crop > 3, "rich", "poor")
    share = np.mean(y == "rich")
    for class_weight, weights, factor in [
        ({"rich": 4}, X.sun, 4),
        ("balanced", np.ones(500), (1 - share) / share),
    ]:
        found = classifier(class_weight=class_weight).fit(X, y, weights)
        expected = classifier().fit(X, y, weights * np.where(y == "rich", factor, 1))
        np.testing.assert_allclose(found.predict_proba(X), expected.predict_proba(X), atol=1e-6)
    with pytest.raises(sw.ParameterError, match=r"names `Rich`.*poor, rich"):
        classifier(class_weight={"Rich": 4}).fit(X, y)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32", "float32", "float64"])
@pytest.mark.parametrize("classes", [[0, 1, 2], [1, 5, 62], [3, 63, 120]])
def test_small_labels_of_any_type_give_one_model(classifier, plots, dtype, classes):
    X, crop = plots
    positions = np.digitize(crop, [1, 2])
    model = classifier(n_estimators=3).fit(X, np.array(classes, dtype)[positions])
    assert (model.classes_.dtype, model.classes_.tolist()) == (dtype, classes)
    expected = classifier(n_estimators=3).fit(X, np.array(list("abc"))[positions])
    np.testing.assert_array_equal(model.predict_proba(X), expected.predict_proba(X))


@pytest.mark.parametrize("params", [{}, {"quantile": [0.05, 0.95]}])
def test_a_default_fit_has_calibrated_intervals(spreading, params):
    X, y = spreading
    model = pickle.loads(pickle.dumps(sw.Regressor(**params).fit(X[:4000], y[:4000])))
    for coverage in (0.5, 0.9):
        lower, upper = model.predict_interval(X[4000:], coverage).T
        covered = np.mean((lower <= y[4000:]) & (y[4000:] <= upper))
        assert covered == pytest.approx(coverage, abs=0.05)


def test_a_fixed_number_of_rounds_needs_calibrating(regressor, claims):
    X, y = claims
    model = regressor(objective="poisson").fit(X[:1000], y[:1000], offset="log_years")
    with pytest.raises(sw.NotCalibratedError, match="calibrate"):
        model.predict_interval(X)
    lower, upper = model.calibrate(X[1000:2000], y[1000:2000]).predict_interval(X[2000:]).T
    assert np.mean((lower <= y[2000:]) & (y[2000:] <= upper)) == pytest.approx(0.9, abs=0.04)
    assert lower.min() == 0
    for coverage in (0, 1, 90, np.nan):
        with pytest.raises(sw.ParameterError, match="coverage"):
            model.predict_interval(X, coverage)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"objective": "poisson"}, r"column `y` at row index \d+ .*negative"),
        ({"objective": "lambdamart"}, "cannot be lambdamart for regression"),
        ({"objective": "huber", "quantile": 0.5}, "`quantile` needs the objective quantile"),
        ({"quantile": [0.9, 0.1]}, "ascending"),
        ({"class_weight": "balanced"}, "`class_weight` is for classification"),
    ],
)
def test_what_cannot_work_is_refused_by_name(regressor, plots, params, message):
    with pytest.raises(ValueError, match=message):
        regressor(**params).fit(*plots)
