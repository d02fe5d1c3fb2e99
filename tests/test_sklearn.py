import warnings

import numpy as np
import pytest
import sklearn
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import sapwood as sw

# scikit-learn declares the same two for its own histogram boosting.
UNEQUAL_TO_REPEATS = "weights are rescaled to a mean of 1, so they do not equal repeated rows"
EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": UNEQUAL_TO_REPEATS,
    "check_sample_weight_equivalence_on_sparse_data": UNEQUAL_TO_REPEATS,
}

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", "Estimator .* does not inherit")
    every_check = parametrize_with_checks(
        [sw.Classifier(n_estimators=20), sw.Regressor(n_estimators=20)],
        expected_failed_checks=lambda _: EXPECTED_FAILURES,
    )


@every_check
def test_the_estimator_contract(estimator, check):
    check(estimator)


def test_search_over_a_pipeline(classifier, plots):
    X, crop = plots
    grid = {"classifier__n_estimators": [1, 30]}
    search = GridSearchCV(make_pipeline(StandardScaler(), classifier()), grid, scoring="roc_auc")
    assert search.fit(X, crop > 1.5).best_params_ == {"classifier__n_estimators": 30}


def test_weights_are_routed_on_request(regressor, plots):
    X, y = plots
    junk = np.arange(len(y)) % 5 == 0
    with sklearn.config_context(enable_metadata_routing=True):
        model = (
            regressor().set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        )
        scores = cross_val_score(model, X, y + 99 * junk, params={"sample_weight": 1.0 - junk})
    assert scores.min() > 0.9


def test_score_is_that_of_scikit_learn(regressor, plots):
    X, crop = plots
    y = np.column_stack([crop, 100 + X.sun])
    model = regressor(n_estimators=3).fit(X, y)
    expected = r2_score(y, model.predict(X), sample_weight=X.rain)
    assert model.score(X, y, X.rain) == pytest.approx(expected)


def test_groups_and_offsets_are_routed_on_request(regressor, plots, rng):
    X, crop = plots
    query, shift = np.arange(500) % 25, 50 * rng.normal(size=500)
    with sklearn.config_context(enable_metadata_routing=True):
        ranker = sw.Ranker(n_estimators=20)
        ranker.set_fit_request(group="groups").set_score_request(group="groups")
        grade = np.digitize(crop, [1, 2])
        scores = cross_val_score(ranker, X, grade, cv=GroupKFold(3), params={"groups": query})
        model = regressor().set_fit_request(offset=True).set_predict_request(offset=True)
        pipeline = make_pipeline(StandardScaler(), model).fit(X, crop + shift, offset=shift)
        predicted = pipeline.predict(X, offset=shift)
    assert scores.min() > 0.9
    assert r2_score(crop, predicted - shift) > 0.95
