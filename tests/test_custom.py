"""Losses, metrics and callbacks written in Python."""

import pickle

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.metrics import mean_absolute_error, r2_score

import sapwood as sw


def squared(y, raw):
    return raw - y, np.ones_like(raw)


def logistic(y, raw):
    p = expit(raw)
    return p - y, p * (1 - p)


class Sentinel(Exception):
    pass


def fail(*_):
    raise Sentinel


def test_a_custom_loss_equals_its_built_in_twin(regressor, classifier, plots):
    X, crop = plots
    for make, loss, y in [(regressor, squared, crop), (classifier, logistic, crop > 1.5)]:
        settings = {"n_estimators": 5, "center_bias": False}
        custom = make(objective=loss, **settings).fit(X, y, X.sun)
        expected = make(**settings).fit(X, y, X.sun).predict_raw(X)
        np.testing.assert_allclose(custom.predict_raw(X), expected, atol=1e-2)


def test_a_custom_loss_gets_class_positions_and_groups(classifier, plots):
    X, crop = plots
    grade = np.digitize(crop, [1, 2])

    def multinomial(y, raw):
        p = softmax(raw, axis=1)
        return p - np.eye(3)[y], p * (1 - p)

    def within_groups(y, raw, group):
        error = raw - y
        return error - (np.bincount(group, error) / np.bincount(group))[group], 1.0

    names = np.array(["a", "b", "c"])[grade]
    assert classifier(objective=multinomial).fit(X, names).score(X, names) > 0.9
    query = np.arange(500) % 25
    ranker = sw.Ranker(objective=within_groups, n_estimators=30).fit(X, grade, group=query)
    assert ranker.score(X, grade, group=query) > 0.95


def test_a_pickle_keeps_the_function_and_a_file_only_the_trees(regressor, plots, tmp_path):
    X, y = plots
    model = regressor(objective=squared).fit(X, y)
    assert pickle.loads(pickle.dumps(model)).objective is squared
    model.save(tmp_path / "m.sapwood")
    loaded = sw.load(tmp_path / "m.sapwood")
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
    with pytest.raises(sw.ParameterError, match="custom loss"):
        loaded.set_params(warm_start=True, n_estimators=50).fit(X, y)
    with pytest.raises(sw.ParameterError, match="`checkpoint` cannot be combined"):
        model.set_params(checkpoint=tmp_path).fit(X, y)


@pytest.mark.parametrize(
    ("metric", "name", "best"),
    [
        (mean_absolute_error, "mean_absolute_error", np.argmin),
        (lambda y, p, sample_weight: np.average(abs(y - p), 0, sample_weight), "lambda", np.argmin),
        (r2_score, "r2_score", np.argmax),
        (sw.Metric(r2_score, greater_is_better=True, name="fit"), "fit", np.argmax),
    ],
)
def test_a_custom_metric_drives_early_stopping(regressor, plots, rng, metric, name, best):
    X, y = plots[0], plots[1] + rng.normal(size=500)
    held = X[300:], y[300:], X.sun[300:]
    model = regressor(eval_metric=["mae", "r2", metric], early_stopping_rounds=5)
    curves = model.fit(X[:300], y[:300], eval_set=held).history_["validation_0"]
    assert curves[name] == pytest.approx(curves["mae" if best is np.argmin else "r2"])
    assert 1 < model.n_estimators_ == best(curves[name]) + 1
    assert model.evaluate(*held[:2])[name] != model.evaluate(*held)[name]
    assert model.evaluate(*held)[name] == pytest.approx(curves[name][model.n_estimators_ - 1])


def test_a_callback_hears_of_each_round_and_can_stop(regressor, plots):
    heard = []
    callbacks = [heard.append, lambda progress: progress.rounds == 7, lambda _: "logged"]
    model = regressor().fit(*plots, eval_set=plots, callbacks=callbacks)
    assert (model.n_estimators_, model.ending_) == (7, "interrupted")
    assert heard == [
        sw.Progress("fit", rounds, 40, {"validation_0": {"rmse": value}})
        for rounds, value in enumerate(model.history_["validation_0"]["rmse"], 1)
    ]


def test_an_exception_reaches_the_caller_as_itself(regressor, plots):
    for call in [
        lambda: regressor(objective=fail).fit(*plots),
        lambda: regressor(objective=fail).cross_validate(*plots),
        lambda: regressor(eval_metric=fail).fit(*plots, eval_set=plots),
        lambda: regressor().fit(*plots, callbacks=fail),
        lambda: regressor().fit(*plots).evaluate(*plots, eval_metric=fail),
        lambda: sw.Trainer(regressor(objective=fail), *plots).step(),
    ]:
        with pytest.raises(Sentinel):
            call()


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"objective": lambda y, raw: raw - y}, r"must return \(gradient, hessian\)"),
        ({"objective": lambda y, raw: (raw[1:], raw)}, r"each of shape \(500,\)"),
        ({"objective": lambda y, raw: (raw - y, -1)}, "a Hessian of -1"),
        ({"objective": lambda y, raw: (raw * np.nan, 1)}, "a gradient of NaN"),
        ({"eval_metric": lambda y, p: 0.0}, "must take `sample_weight`"),
        ({"eval_metric": lambda y, p, sample_weight: ("a", 1.0, True)}, "one number"),
        ({"eval_metric": [r2_score, "mae"]}, "names followed by functions"),
        ({"eval_metric": [r2_score, r2_score]}, "two metrics called"),
    ],
)
def test_a_faulty_function_is_named(regressor, plots, params, message):
    X, y = plots
    with pytest.raises(sw.ParameterError, match=message):
        regressor(**params).fit(X, y, eval_set=(X, y, X.sun))
