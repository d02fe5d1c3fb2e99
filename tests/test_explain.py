import pickle
import re
import signal
import time

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import sapwood as sw


@pytest.fixture
def mixed(rng):
    """A column of every kind, with gaps, and a target that depends on all but `noise`."""
    rows = 700
    X = pd.DataFrame(
        {
            "age": rng.random(rows),
            "soil": rng.choice(["clay", "loam", "sand"], rows),
            "shape": list(rng.random((rows, 3))),
            "pests": [list(rng.choice(["moth", "mite", "rust"], 2)) for _ in range(rows)],
            "planted": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 99, rows), "D"),
            "noise": 1,
        }
    )
    y = 4 * X.age * (X.soil == "loam") + np.stack(X["shape"])[:, 2] + (X.planted > "2020-02-10")
    y -= 2 * X.pests.map(lambda pests: "rust" in pests)
    X.loc[::9, "age"] = X.loc[::11, "soil"] = None
    return X, y.to_numpy()


def assert_adds_up(model, X):
    explained, paired = model.explain(X), model.explain(X, interactions=True)
    assert_allclose(explained.base_values + explained.values.sum(1), model.predict_raw(X), 0, 1e-10)
    assert_allclose(paired.values.sum(2), explained.values, 0, 1e-10)
    assert_array_equal(paired.values, paired.values.swapaxes(1, 2))
    return explained


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"grow_policy": "oblivious", "max_depth": 8},
        {"grow_policy": "leafwise", "max_depth": 30, "max_leaves": 100, "min_child_samples": 1},
        {"layer_by_layer": True},
        {"dropout": 0.2, "subsample": 0.7},
    ],
    ids=str,
)
def test_values_add_up_in_the_users_own_columns(regressor, mixed, changes):
    X, y = mixed
    explained = assert_adds_up(regressor(**changes).fit(X, y), X[X.columns[::-1]])
    assert explained.feature_names == list(X.columns)
    assert explained.values.shape == explained.data.shape == X.shape
    assert explained.base_values.shape == (len(X),)
    assert (np.abs(explained.values).mean(0) > 0.05).tolist() == [True] * 5 + [False]


@pytest.mark.parametrize("multiclass", ["per_class", "diagonal", "full"])
def test_classes_are_the_last_axis(classifier, mixed, multiclass):
    X, y = mixed
    grades = np.array(["a", "b", "c"])[np.digitize(y, [0, 1])]
    explained = assert_adds_up(classifier(multiclass=multiclass).fit(X, grades), X)
    assert (explained.values.shape, explained.output_names) == ((*X.shape, 3), ["a", "b", "c"])


def test_the_base_value_is_the_mean_score_plus_the_offset(classifier, plots):
    X, y = plots
    model = classifier().fit(X, y > 1)
    plain = model.explain(X)
    assert_allclose(plain.base_values, model.predict_raw(X).mean())
    for offset in (y, "extra"):
        shifted = model.explain(X.assign(extra=y), offset=offset)
        assert_array_equal(shifted.base_values, plain.base_values + y)
        assert_array_equal(shifted.values, plain.values)


def test_a_remembered_offset_counts_as_in_prediction(regressor, plots, rng):
    X, y = plots
    X = X.assign(exposure=rng.random(len(X)), claims=rng.poisson(np.exp(y / 2)))
    model = regressor(objective="poisson").fit(X, "claims", offset="exposure")
    assert assert_adds_up(model, X).feature_names == ["rain", "slope", "sun"]
    assert model.permutation_importance(X).baseline == model.evaluate(X)["poisson_deviance"]
    mean = model.predict(X.assign(rain=0.5)).mean()
    assert_allclose(model.partial_dependence(X, {"rain": [0.5]}).average, mean)


def test_quantiles_and_rankers_are_explained(regressor, plots):
    X, y = plots
    model = regressor(objective="quantile", quantile=[0.1, 0.9]).fit(X, y)
    assert assert_adds_up(model, X).output_names == ["0.1", "0.9"]
    grades, group = np.digitize(y, [0, 1, 2]), np.arange(len(y)) // 20
    ranker = sw.Ranker(n_estimators=20).fit(X, grades, group=group)
    assert_adds_up(ranker, X)
    found = ranker.permutation_importance(X, grades, group=group, eval_metric="ndcg@5")
    assert (found.metric, found.importances_mean.argmax()) == ("ndcg@5", 0)


def test_a_row_gets_the_same_bits_alone_sparse_or_dense(regressor, rng):
    X = rng.random((600, 9)) * (rng.random((600, 9)) < 0.3)
    model = regressor().fit(scipy.sparse.csr_array(X), X[:, 2] * X[:, 7] + X[:, 0])
    explained = assert_adds_up(model, scipy.sparse.csr_array(X))
    assert_array_equal(explained.data, X)
    assert_array_equal(model.explain(X).values, explained.values)
    assert_array_equal(model.explain(X[555:556]).values[0], explained.values[555])
    assert model.explain(X[:0]).values.shape == (0, 9)


def test_interactions_find_the_pair(regressor, mixed):
    X, y = mixed
    sizes = np.abs(regressor().fit(X, y).explain(X, interactions=True).values).mean(0)
    assert np.unravel_index(np.triu(sizes, 1).argmax(), sizes.shape) == (0, 1)


def test_data_holds_the_users_values(regressor, mixed):
    X, y = mixed
    data = pd.DataFrame(regressor().fit(X, y).explain(X).data, columns=X.columns)
    assert_array_equal(data.age.astype(float), X.age)
    assert data.soil.fillna("").tolist() == X.soil.fillna("").tolist()
    assert data.pests.tolist() == [", ".join(sorted(set(pests))) for pests in X.pests]
    assert (pd.to_datetime(data.planted) == X.planted).all()


@pytest.mark.filterwarnings("ignore:All-NaN slice")
def test_the_plots_of_shap_take_an_explanation(regressor, classifier, mixed, monkeypatch):
    X, y = mixed
    explained = regressor().fit(X, y).explain(X)
    by_class = classifier().fit(X, np.digitize(y, [0, 1])).explain(X)
    monkeypatch.setenv("MPLBACKEND", "agg")
    import matplotlib.pyplot as plt
    import shap

    for plot, argument in [
        (shap.plots.beeswarm, explained),
        (shap.plots.bar, explained),
        (shap.plots.waterfall, explained[1]),
        (shap.plots.scatter, explained[:, "soil"]),
        (shap.plots.beeswarm, by_class[:, :, 2]),
    ]:
        plot(argument, show=False)
        texts = plt.gcf().findobj(plt.Text)
        assert any("soil" in text.get_text() for text in texts)
        plt.close("all")
    copy = pickle.loads(pickle.dumps(explained))
    assert type(copy) is sw.Explanation
    assert_array_equal(copy.values, explained.values)


def test_explaining_imports_no_other_library(python):
    script = """
        import sys, numpy as np, sapwood as sw
        X = np.arange(100.0)[:, None]
        repr(sw.Regressor(n_estimators=2).fit(X, X[:, 0]).explain(X))
        print({"shap", "pandas", "matplotlib"} & set(sys.modules))
    """
    assert python(script).stdout.read() == "set()\n"


def test_ctrl_c_stops_an_explanation(python):
    script = """
        import numpy as np, sapwood as sw
        X = np.random.default_rng(0).random((200_000, 6))
        model = sw.Regressor(n_estimators=50, max_depth=14, min_child_samples=1)
        model.fit(X[:5000, 1:], X[:5000, 0])
        try:
            print("ready", flush=True)
            while True:
                model.explain(X[:, 1:], interactions=True)
                print("finished")
        except KeyboardInterrupt:
            print("interrupted")
    """
    child = python(script)
    assert child.stdout.readline() == "ready\n"
    time.sleep(0.1)
    child.send_signal(signal.SIGINT)
    assert child.stdout.read() == "interrupted\n"


def test_permutation_importance_is_the_expected_loss(regressor, plots):
    X, y = plots
    model = regressor(n_estimators=300, max_depth=1).fit(X, y)
    found = model.permutation_importance(X, y, eval_metric="r2", repeats=20)
    assert (found.metric, found.feature_names) == ("r2", list(X.columns))
    assert found.baseline == pytest.approx(model.score(X, y))
    # Shuffling one term of a sum adds twice its variance to the squared error.
    assert_allclose(found.importances_mean, 2 * (X * [4, 2, 1]).var() / y.var(), rtol=0.12)


def test_permutation_importance_is_seeded_and_ignores_weightless_rows(regressor, mixed):
    X, y = mixed
    model = regressor().fit(X, y)
    found = model.permutation_importance(X[100:], y[100:]).importances
    assert (found[:5] > 0).all()
    assert (found[5] == 0).all()
    weighted = model.permutation_importance(X, y, np.arange(len(y)) >= 100)
    assert_allclose(weighted.importances, found, rtol=1e-12)
    other = model.permutation_importance(X[100:], y[100:], random_state=1).importances
    assert (other[:5] != found[:5]).all()


def test_permutation_importance_takes_a_function(regressor, plots):
    model = regressor().fit(*plots)
    own = model.permutation_importance(*plots, eval_metric=lambda y, p: np.abs(y - p).mean())
    named = model.permutation_importance(*plots, eval_metric="mae")
    assert_allclose(own.importances, named.importances)
    with pytest.raises(ZeroDivisionError):
        model.permutation_importance(*plots, eval_metric=lambda y, p: 1 / 0)


def test_partial_dependence_is_the_mean_prediction(classifier, mixed):
    X, y = mixed
    model = classifier().fit(X, y > 0.5)
    found = model.partial_dependence(X, ["age", 1], points=4)
    ages, soils = found.grid_values
    assert (found.feature_names, soils.tolist()) == (["age", "soil"], ["clay", "loam", "sand"])
    assert_allclose(ages, X.age.quantile([1 / 8, 3 / 8, 5 / 8, 7 / 8]), atol=0.01)
    means = [
        [model.predict_proba(X.assign(age=a, soil=s))[:, 1].mean() for s in soils] for a in ages
    ]
    assert_allclose(found.average, means)

    for column, grid, cells in [
        ("age", [0.5, None], [0.5, np.nan]),
        ("pests", ["rust", "moth"], [[["rust"]] * len(X), [["moth"]] * len(X)]),
        ("planted", ["2020-01-05", "2020-03-01"], ["2020-01-05", "2020-03-01"]),
    ]:
        means = [model.predict_raw(X.assign(**{column: cell})).mean() for cell in cells]
        assert_allclose(model.partial_dependence(X, {column: grid}, raw=True).average, means)


def test_a_tree_names_columns_and_levels_as_text(regressor):
    X = pd.DataFrame({'a"\n\\N&lt;': ['x"]\x1b', "y"] * 50})
    model = regressor(n_estimators=1, learning_rate=1, reg_lambda=0).fit(X, [0, 4] * 50)
    title, root, *leaves = model.tree_text().splitlines()
    assert title == "Tree 0, of round 0, scores y"
    assert root.startswith((r'[0] a"\n\N&lt; in {"x\"]\u{1b}"}', r'[0] a"\n\N&lt; in {"y"}'))
    assert sorted(leaf.split("] ")[1] for leaf in leaves) == [
        "leaf -2.0  (rows 50)",
        "leaf 2.0  (rows 50)",
    ]
    graph = model.tree_graphviz()
    assert r'0 [label="a\"\\n\\N&amp;lt; in {' in graph
    assert not re.search(r'["&\\]', re.sub(r'"(?:[^"\\\n]|\\.)*"', "", graph))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model, X, y: model.explain(X.drop(columns="age")), "no column `age`"),
        (lambda model, X, y: model.explain(X, offset=y[:5]), "5 values for 700 rows"),
        (lambda model, X, y: model.explain(X, offset=y * np.inf), "`offset` at row index 0"),
        (
            lambda model, X, y: model.permutation_importance(X, y, eval_metric="auc"),
            "`eval_metric`.*rmse",
        ),
        (lambda model, X, y: model.permutation_importance(X, y, repeats=0), "`repeats`"),
        (lambda model, X, y: model.partial_dependence(X, "aeg"), "`aeg`.*age, soil"),
        (lambda model, X, y: model.partial_dependence(X, ["age", 0]), "two different"),
        (lambda model, X, y: model.partial_dependence(X, []), "one column"),
        (lambda model, X, y: model.partial_dependence(X, "shape"), "lists of numbers"),
        (lambda model, X, y: model.partial_dependence(X, {"soil": ["peat"]}), "level `peat`"),
        (lambda model, X, y: model.partial_dependence(X[:0], "age"), "no rows"),
        (lambda model, X, y: model.tree_text(2), "there are 2 trees"),
    ],
)
def test_bad_requests_are_refused_by_name(regressor, mixed, call, message):
    model = regressor(n_estimators=2).fit(*mixed)
    with pytest.raises(ValueError, match=message):
        call(model, *mixed)
