"""Every metric against scikit-learn's, with and without weights."""

from functools import partial

import numpy as np
import pytest
from sklearn import metrics

import sapwood as sw


@pytest.fixture(params=[False, True], ids=["plain", "weighted"])
def weights(request, rng):
    return rng.integers(0, 4, 500) * rng.random(500) if request.param else None


def assert_measures(model, X, y, weights, expected, **roles):
    found = model.evaluate(X, y, weights, eval_metric=list(expected), **roles)
    assert found == pytest.approx(expected, rel=1e-9)


def test_regression(regressor, plots, weights, rng):
    X, crop = plots
    y = rng.gamma(3, np.exp(crop / 3))
    model = regressor(objective="gamma", n_estimators=5).fit(X, y)
    functions = {
        "rmse": metrics.root_mean_squared_error,
        "mae": metrics.mean_absolute_error,
        "r2": metrics.r2_score,
        "poisson_deviance": metrics.mean_poisson_deviance,
        "gamma_deviance": metrics.mean_gamma_deviance,
        "tweedie_deviance@1.3": partial(metrics.mean_tweedie_deviance, power=1.3),
        "pinball@0.8": partial(metrics.mean_pinball_loss, alpha=0.8),
    }
    p = model.predict(X)
    expected = {name: it(y, p, sample_weight=weights) for name, it in functions.items()}
    assert_measures(model, X, y, weights, expected)


def test_several_quantiles(regressor, plots, weights):
    X, y = plots
    model = regressor(quantile=[0.2, 0.7], n_estimators=5).fit(X, y)
    losses = [
        metrics.mean_pinball_loss(y, p, alpha=level, sample_weight=weights)
        for level, p in zip(model.quantile, model.predict(X).T, strict=True)
    ]
    assert_measures(model, X, y, weights, {"pinball": np.mean(losses)})
    assert model.score(X, y, weights) == pytest.approx(-np.mean(losses))


@pytest.mark.parametrize("cuts", [[1.5], [0.5, 2.0, 3.0]], ids=["binary", "multiclass"])
def test_classification(classifier, plots, weights, rng, cuts):
    X, crop = plots
    y = np.digitize(crop + rng.normal(size=500), cuts)
    # So few small trees leave many ties.
    model = classifier(n_estimators=3, max_depth=2).fit(X, y)
    proba, labels, binary = model.predict_proba(X), model.predict(X), len(cuts) == 1
    truth, scores = (y, proba[:, 1]) if binary else (np.eye(4)[y], proba)
    average = "binary" if binary else "macro"
    expected = {
        "log_loss": metrics.log_loss(y, proba, sample_weight=weights),
        "accuracy": metrics.accuracy_score(y, labels, sample_weight=weights),
        "f1": metrics.f1_score(y, labels, average=average, sample_weight=weights),
        "auc": metrics.roc_auc_score(truth, scores, sample_weight=weights),
        "average_precision": metrics.average_precision_score(truth, scores, sample_weight=weights),
    }
    assert_measures(model, X, y, weights, expected)


def test_ranking(plots, weights, rng):
    X, crop = plots
    y, group = np.digitize(crop + rng.normal(size=500), [0.5, 2.0, 3.0]), np.arange(500) // 20
    by_query = None if weights is None else weights[:25] + 0.1
    by_row = None if weights is None else by_query[group]
    model = sw.Ranker(n_estimators=2, max_depth=2).fit(X, y, group=group)
    gains, scores = (2.0**y - 1).reshape(25, 20), model.predict(X).reshape(25, 20)
    expected = {
        f"ndcg@{k}": metrics.ndcg_score(gains, scores, k=k, sample_weight=by_query) for k in (3, 10)
    }
    assert_measures(model, X, y, by_row, expected, group=group)
    assert model.score(X, y, by_row, group=group) == pytest.approx(expected["ndcg@10"])

    jitter = rng.random(500) * 1e-6
    untied = model.predict(X, offset=jitter).reshape(25, 20)
    precisions = list(map(metrics.average_precision_score, gains > 0, untied))
    expected = {"map@20": np.average(precisions, weights=by_query)}
    assert_measures(model, X, y, by_row, expected, group=group, offset=jitter)


def test_the_last_metric_drives_early_stopping(classifier, plots, rng):
    X, crop = plots
    y = crop + rng.normal(size=500) > 1.5
    model = classifier(eval_metric=["log_loss", "auc"], early_stopping_rounds=10)
    model.fit(X[:300], y[:300], eval_set=(X[300:], y[300:]))
    curves = model.history_["validation_0"]
    assert list(curves) == ["log_loss", "auc"]
    assert model.n_estimators_ == np.argmax(curves["auc"]) + 1
    assert model.evaluate(X[300:], y[300:])["auc"] == pytest.approx(max(curves["auc"]))


def test_a_metric_that_does_not_suit_is_refused(regressor, plots):
    with pytest.raises(sw.ParameterError, match=r'`eval_metric` cannot be "auc".*rmse'):
        regressor(eval_metric="auc").fit(*plots)
