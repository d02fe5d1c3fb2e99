"""The features that a default fit derives from categories and dates."""

import json
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score, roc_auc_score

import sapwood

# Small tables keep a category beside its means, and large ones hide it.
SIZES = [4000, 16_000]
QUICK = {"learning_rate": 0.3}


def labels(codes):
    return pd.Categorical([f"v{code}" for code in codes])


def shops(rows, seed=0):
    """Noisy effects of `shop`, of `shop` and `item` together, of `x` and of a weekday."""
    effects = np.random.default_rng(99)
    alone, together = effects.normal(size=60), effects.normal(size=(60, 15))
    rng = np.random.default_rng(seed)
    shop, item, x = rng.integers(60, size=rows), rng.integers(15, size=rows), rng.normal(size=rows)
    day = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=rows), unit="D")
    y = (
        0.6 * alone[shop]
        + together[shop, item]
        + x
        + (day.day_of_week == 2)
        + rng.normal(size=rows)
    )
    return pd.DataFrame({"shop": labels(shop), "item": labels(item), "x": x, "day": day}), y


@pytest.fixture(scope="module")
def model():
    return sapwood.Regressor(**QUICK).fit(*shops(13_000))


def test_pairs_and_weekdays_are_learnt_and_named(model):
    X, y = shops(3000, seed=1)
    assert np.mean((model.predict(X) - y) ** 2) < 1.25
    wanted = {"day of week(day)", "count(shop)", "mean(y by shop)", "mean(y by shop, item)"}
    assert wanted <= set(model.derived_features_)
    assert "hour(day)" not in model.derived_features_
    assert "mean(y by shop, item) <= " in model.tree_text(0) + model.tree_text(1)


def test_a_number_of_rounds_or_a_limit_on_features_derives_nothing():
    X, y = shops(2000)
    assert sapwood.Regressor(n_estimators=3).fit(X, y).derived_features_ == []
    limited = sapwood.Regressor(max_features_used=2, **QUICK).fit(X, y)
    assert np.count_nonzero(limited.feature_importances_) == 2


def test_a_saved_model_and_a_single_row_give_the_same_bits(model, tmp_path):
    X, _ = shops(2500, seed=2)
    model.save(tmp_path / "m.sapwood")
    loaded = sapwood.load(tmp_path / "m.sapwood")
    assert loaded.derived_features_ == model.derived_features_
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
    assert loaded.predict(X.iloc[[7]])[0] == model.predict(X)[7]
    np.testing.assert_array_equal(loaded.apply(X)[:, 1], model.partition(X, 1))


def test_unseen_levels_get_the_average(model):
    X, y = shops(2000, seed=3)
    predicted = model.predict(X.assign(shop="new"))
    assert abs(predicted.mean() - y.mean()) < 0.4
    assert r2_score(y, predicted) > 0.2


def test_threads_units_and_rows_without_weight_change_nothing():
    X, y = shops(3000)
    weights = np.random.default_rng(0).integers(3, size=len(y)).astype(float)

    def predictions(y, weights, n_jobs=1):
        return sapwood.Regressor(n_jobs=n_jobs, **QUICK).fit(X, y, weights).predict(X)

    usual = predictions(y, weights)
    np.testing.assert_array_equal(predictions(y, weights, n_jobs=3), usual)
    np.testing.assert_array_equal(predictions(np.where(weights > 0, y, 1e9), weights), usual)
    np.testing.assert_allclose(predictions(y * 2.0**40, weights / 64) / 2.0**40, usual, atol=1e-6)


@pytest.mark.parametrize("rows", SIZES)
@pytest.mark.parametrize("levels", [20, 300])
@pytest.mark.parametrize("slope", [0, 1])
def test_a_clean_effect_is_learnt(rows, levels, slope):
    rng = np.random.default_rng(levels)
    codes, x = rng.integers(levels, size=rows + 2000), rng.uniform(-1, 1, size=rows + 2000)
    X, y = pd.DataFrame({"c": labels(codes), "x": x}), rng.normal(size=levels)[codes] + slope * x
    with warnings.catch_warnings(action="ignore", category=sapwood.LeakWarning):
        fitted = sapwood.Regressor(**QUICK).fit(X[:rows], y[:rows])
    assert fitted.score(X[rows:], y[rows:]) > 0.99


def test_levels_that_only_change_a_slope_are_learnt():
    rng = np.random.default_rng(0)
    codes, x = rng.integers(30, size=15_000), rng.normal(size=15_000)
    X, y = pd.DataFrame({"c": labels(codes), "x": x}), np.where(codes % 2, x, -x)
    fitted = sapwood.Regressor(**QUICK).fit(X[:13_000], y[:13_000])
    assert fitted.score(X[13_000:], y[13_000:]) > 0.95


@pytest.mark.parametrize("rows", SIZES)
def test_identifiers_are_not_used(rows):
    rng = np.random.default_rng(1)
    X = pd.DataFrame({"id": labels(range(rows)), "random": labels(rng.integers(5000, size=rows))})
    X["x"] = rng.normal(size=rows)
    fitted = sapwood.Classifier(**QUICK).fit(X, X["x"] + rng.normal(size=rows) > 0)
    assert fitted.derived_features_ == []
    assert list(fitted.feature_importances_) == [0, 0, 1]


def weak_effect(rows=14_000, seed=0):
    rng = np.random.default_rng(seed)
    codes = rng.integers(3000, size=rows)
    chance = np.random.default_rng(7).uniform(0.25, 0.75, size=3000)[codes]
    return pd.DataFrame({"c": labels(codes)}), rng.random(rows) < chance


def test_held_out_rows_do_no_better_than_new_ones():
    fitted = sapwood.Classifier(**QUICK).fit(*weak_effect())
    assert "mean(y = true by c)" in fitted.derived_features_
    held_out = min(fitted.history_["held_out"]["log_loss"])
    assert held_out == pytest.approx(fitted.evaluate(*weak_effect(seed=1))["log_loss"], abs=0.01)


def test_a_level_that_stays_within_a_group_tells_nothing():
    rng = np.random.default_rng(0)
    group = rng.integers(1000, size=14_000)
    X = pd.DataFrame({"c": labels(group), "x": rng.normal(size=len(group))})
    y = rng.normal(size=1000)[group] + X["x"]
    fitted = sapwood.Regressor(**QUICK).fit(X, y, group=group)
    assert fitted.feature_importances_[0] == 0


@pytest.mark.parametrize("part", [slice(None), slice(2000, None)])
def test_a_warm_start_on_seen_rows_does_not_leak(part):
    (X, y), later = weak_effect(), weak_effect(seed=1)
    fitted = sapwood.Classifier(warm_start=True, **QUICK).fit(X, y)
    names, before = fitted.derived_features_, fitted.evaluate(*later)["log_loss"]
    fitted.set_params(n_estimators=fitted.n_estimators_ + 10, max_depth=2).fit(X[part], y[part])
    assert fitted.derived_features_ == names
    assert fitted.evaluate(*later)["log_loss"] < before + 0.005


def test_a_warm_start_on_new_rows_goes_on_learning(model):
    warm, test = pickle.loads(pickle.dumps(model)), shops(3000, seed=5)
    warm.set_params(warm_start=True, n_estimators=model.n_estimators_ + 10, learning_rate=0.05)
    assert warm.fit(*shops(4000, seed=4)).score(*test) > model.score(*test) - 0.005
    with pytest.raises(sapwood.ParameterError, match="max_features_used"):
        warm.set_params(max_features_used=2).fit(*test)


def test_an_offset_is_taken_out_of_the_means():
    rng = np.random.default_rng(0)
    codes = rng.integers(1000, size=5000)
    X, offset = pd.DataFrame({"c": labels(codes)}), rng.normal(size=1000)[codes]
    fitted = sapwood.Regressor(**QUICK).fit(X, offset + rng.normal(size=5000), offset=offset)
    assert fitted.derived_features_ == []


@pytest.mark.parametrize("objective", ["poisson", "cox", "absolute_error"])
def test_other_losses_learn_from_the_means(objective):
    X, y = weak_effect(rows=20_000)
    target = np.random.default_rng(0).exponential(size=len(y)) + 3 * y
    fitted = sapwood.Regressor(objective=objective, **QUICK).fit(X, target)
    X, y = weak_effect(seed=1)
    assert roc_auc_score(y, fitted.predict(X) * (-1 if objective == "cox" else 1)) > 0.56


def test_only_the_commonest_classes_get_a_mean():
    rng = np.random.default_rng(0)
    codes = rng.integers(40, size=2000)
    y = np.where(rng.random(2000) < 0.5, codes % 8 + 4, rng.integers(12, size=2000))
    names = sapwood.Classifier(**QUICK).fit(pd.DataFrame({"c": labels(codes)}), y).derived_features_
    assert names == ["count(c)"] + [f"mean(y = {it} by c)" for it in range(4, 12)]


def test_constraints_hold_for_derived_features():
    X, y = shops(4000)
    groups = [["shop", "x"], ["item"]]
    fitted = sapwood.Regressor(
        monotone_constraints={"day": 1}, interaction_constraints=groups, **QUICK
    ).fit(X, y)
    assert "mean(y by shop)" in fitted.derived_features_
    assert not any("day" in name or "shop, item" in name for name in fitted.derived_features_)
    pairs = np.abs(fitted.explain(X[:50], interactions=True).values).max(axis=0)
    assert pairs[0, 2] > 1e-3
    assert max(pairs[0, 1], pairs[0, 3], pairs[1, 2], pairs[1, 3], pairs[2, 3]) < 1e-9


def test_explanations_are_in_the_users_columns(model):
    X, y = shops(300, seed=6)
    explained = model.explain(X)
    assert explained.values.shape == (300, 4)
    total = explained.values.sum(axis=1) + explained.base_values
    np.testing.assert_allclose(total, model.predict(X), atol=1e-9)
    pairs = model.explain(X, interactions=True).values
    np.testing.assert_allclose(pairs.sum(axis=2), explained.values, atol=1e-9)
    np.testing.assert_allclose(pairs, pairs.transpose(0, 2, 1), atol=1e-12)
    assert model.feature_importances_.sum() == pytest.approx(1)
    assert model.feature_importances_.min() > 0.02
    assert model.permutation_importance(X, y).importances.mean(axis=1).min() > 0.03


@pytest.mark.parametrize("column", ["shop", "day"])
def test_partial_dependence_derives_anew(model, column):
    X, _ = shops(200, seed=7)
    values = list(X[column][:3])
    found = model.partial_dependence(X, {column: values})
    expected = [model.predict(X.assign(**{column: value})).mean() for value in values]
    np.testing.assert_allclose(found.average, expected, atol=1e-9)


@pytest.mark.parametrize("kind", ["number", "category", "rare"])
def test_a_giveaway_draws_a_warning(kind):
    rng = np.random.default_rng(0)
    x = rng.normal(size=20_000 if kind == "rare" else 1000)
    y = x + rng.normal(size=len(x))
    estimator, leak = sapwood.Regressor(learning_rate=1), np.exp(-y)
    if kind != "number":
        estimator, y = sapwood.Classifier(learning_rate=1), y > (4 if kind == "rare" else 0)
        leak = labels(2 * rng.integers(3, size=len(y)) + y) if kind == "category" else y * x
    with pytest.warns(sapwood.LeakWarning, match="`refund` gives") as caught:
        estimator.fit(pd.DataFrame({"x": x, "refund": leak}), y)
    assert len(caught) == 1


def test_a_table_sorted_by_its_target_draws_none():
    y = np.arange(1000) // 500
    X = pd.DataFrame({"same": 1, "id": [f"{row:04}" for row in range(1000)]})
    X["id"], X["x"] = "row " + X["id"], y + np.random.default_rng(0).normal(size=1000)
    with warnings.catch_warnings(action="error"):
        assert sapwood.Classifier(**QUICK).fit(X, y).score(X, y) < 0.9


def test_the_command_line_warns_and_lists(command, tmp_path):
    X, y = shops(2000)
    X.assign(y=y, copy=2 * y).to_csv(tmp_path / "shops.csv", index=False)
    trained = command("train", "shops.csv", "--target", "y", "--output", "m.sapwood")
    assert "warning: column `copy` gives the target away" in trained.stderr
    assert "  day of week(day)\n" in command("inspect", "m.sapwood").stdout
    described = json.loads(command("inspect", "m.sapwood", "--json").stdout)
    assert "count(shop)" in described["derived_features"]


def test_copied_rows_do_not_fool_early_stopping():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4500, 5))
    y = X[:, 0] + 2 * rng.normal(size=4500)
    copied = rng.permutation(np.repeat(np.arange(500), 4))
    model = sapwood.Regressor(**QUICK).fit(X[copied], y[copied])
    assert model.n_estimators_ < 40
    assert r2_score(y[500:], model.predict(X[500:])) > 0.1


def test_whole_number_ids_are_left_out_unless_the_target_drifts_along_them():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=1000), "id": rng.permutation(1000)})
    y = X.x + rng.normal(size=1000)
    plain = sapwood.Regressor(**QUICK).fit(X[["x"]], y).predict(X)
    np.testing.assert_array_equal(sapwood.Regressor(**QUICK).fit(X, y).predict(X), plain)
    assert sapwood.Regressor(**QUICK).fit(X, y + X.id / 300).feature_importances_[1] > 0.1
