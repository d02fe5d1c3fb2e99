import json
import pickle
import signal
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC

import sapwood as sw
from sapwood import _native

TREES = {"kind": "boosted", "learning_rate": 0.3, "max_depth": 3}
MLP = {"kind": "mlp", "hidden": [16], "epochs": 10}
POOL = {"trees": TREES, "linear": "linear", "mlp": MLP}
QUICK = {"candidate_pool": POOL, "max_iterations": 1, "folds": 3, "n_jobs": 1}


def regressor(**changes):
    return sw.AutoRegressor(**QUICK | changes)


def classifier(**changes):
    return sw.AutoClassifier(**QUICK | changes)


def weights(search):
    return {row["name"]: row["weight"] for row in search.leaderboard_ if row["weight"]}


@pytest.fixture
def steps(plots):
    """A slope that suits a linear model, and a step that suits trees."""
    X, y = plots
    return X, y + (X.sun > 0.5).to_numpy()


def test_the_result_is_an_ordinary_model(steps, tmp_path):
    X, y = steps
    search = regressor().fit(X, y)
    assert len(weights(search)) > 1
    assert search.score(X, y) > 0.98
    assert search.history_["held_out"]["rmse"][0] < min(row["loss"] for row in search.leaderboard_)
    search.save(tmp_path / "m.sapwood")
    for copy in (sw.load(tmp_path / "m.sapwood"), pickle.loads(pickle.dumps(search))):
        np.testing.assert_array_equal(copy.predict(X), search.predict(X))
    explained = search.explain(X[:20])
    total = explained.values.sum(axis=1) + explained.base_values
    np.testing.assert_allclose(total, search.predict_raw(X[:20]), atol=1e-4)
    low, high = search.predict_interval(X).T
    assert ((low <= y) & (y <= high)).mean() > 0.85


def test_the_leaderboard_is_a_table(steps):
    board = regressor().fit(*steps).leaderboard_
    frame = pd.DataFrame(board)
    assert set(frame.name) == {"t0_trees", "t0_linear", "t0_mlp"}
    assert frame.weight.is_monotonic_decreasing
    assert (frame.seconds > 0).all()
    assert frame.set_index("name").settings["t0_trees"]["max_depth"] == 3
    assert len(repr(board).splitlines()) == 4


def test_classes_and_labels(stands):
    X, y = stands
    size = np.array(["short", "middling", "tall"])[np.digitize(y, [8.5, 16.5])]
    assert classifier(mixture_weights="per_output").fit(X, size).score(X, size) > 0.95
    labels = np.column_stack([y > 8.5, X.age > 0.5])
    assert classifier().fit(X, labels).score(X, labels) > 0.95


@pytest.mark.parametrize(
    "loss", [{"objective": "poisson"}, {"objective": "huber"}, {"quantile": [0.1, 0.9]}]
)
def test_other_losses_do_as_well_as_a_default_fit(loss, plots, rng):
    X, y = plots[0], rng.poisson(np.exp(plots[1] / 2))
    search, plain = regressor(**loss), sw.Regressor(**loss)
    own, usual = (
        next(iter(it.fit(X[:350], y[:350]).evaluate(X[350:], y[350:]).values()))
        for it in (search, plain)
    )
    assert own < 1.1 * usual


def test_the_units_of_the_target_and_of_the_weights_do_not_matter(steps, rng):
    (X, y), weight = steps, rng.random(500)
    usual = regressor().fit(X, y, weight).predict(X)
    scaled = regressor().fit(X, y * 2.0**30, weight / 1024).predict(X)
    np.testing.assert_allclose(scaled / 2.0**30, usual, atol=1e-3)


def test_an_offset_is_added_once(plots, rng):
    (X, y), offset = plots, 10 * rng.random(500)
    search = regressor().fit(X, y + offset, offset=offset)
    assert np.abs(search.predict(X, offset=offset) - y - offset).mean() < 0.1
    assert search.history_["held_out"]["rmse"][0] < 0.1


def test_constraints_hold_for_the_whole_ensemble(plots, rng):
    X, y = plots[0], plots[1] + rng.normal(size=500)
    search = regressor(candidate_pool=None, monotone_constraints={"rain": 1}).fit(X, y)
    rising = pd.DataFrame({"rain": np.linspace(0, 1, 200), "slope": 0.3, "sun": 0.6})
    assert (np.diff(search.predict(rising)) >= 0).all()
    assert not any(row["failure"] for row in search.leaderboard_)


def test_target_means_do_not_flatter_the_held_out_loss(rng):
    effects, shop = rng.normal(size=150), rng.integers(150, size=1500)
    X, y = pd.DataFrame({"shop": shop.astype(str)}), effects[shop] + rng.normal(size=1500)
    deep = {"kind": "boosted", "max_depth": 10, "n_estimators": 40, "learning_rate": 0.5}
    search = regressor(candidate_pool=[deep], folds=5).fit(X, y)
    assert any(name.startswith("mean(") for name in search.derived_features_)
    assert search.history_["held_out"]["rmse"][0] > np.std(y - effects[shop])


def test_folds_keep_groups_whole_and_times_in_order(rng):
    group = np.repeat(np.arange(60), 10)
    X, y = group[:, None] + rng.random((600, 1)) / 2, rng.normal(size=60)[group]

    def loss(**roles):
        search = regressor(candidate_pool=[TREES | {"max_depth": 8}]).fit(X, y, **roles)
        return search.leaderboard_[0]["loss"]

    assert 1.5 * loss() < min(loss(group=group), loss(time=group))


def test_a_seed_gives_the_same_model_on_any_threads(stands, rng):
    X, y = stands[0], stands[1] + 5 * rng.normal(size=600)
    first, second, other = (
        regressor(candidate_pool=None, n_jobs=n_jobs, random_state=seed).fit(X, y).predict(X)
        for n_jobs, seed in [(1, 4), (2, 4), (2, 5)]
    )
    assert (first == second).all()
    assert (first != other).any()


def test_a_replay_trains_only_the_winners(steps):
    X, y = steps
    search = regressor(strategies="grow", max_iterations=3).fit(X, y)
    replay = json.loads(json.dumps(search.replay_))
    assert len(replay) == 3
    assert replay[0]["members"][0]["rounds"] > 0
    again = sw.AutoRegressor(replay=replay, folds=3).fit(X, y)
    assert weights(again) == pytest.approx(weights(search), abs=1e-3)
    assert len(again.leaderboard_) == sum(len(entry["members"]) for entry in replay)
    assert sw.AutoRegressor(replay=replay).fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.95

    indices = [entry["index"] for entry in replay]
    bare = regressor(strategies="grow", max_iterations=None, replay=indices).fit(X, y)
    np.testing.assert_array_equal(bare.predict(X), search.predict(X))


def test_a_metric_of_either_direction_picks_the_winner(steps):
    def winner(greater_is_better):
        metric = sw.Metric(lambda y, p: np.abs(y - p).mean(), greater_is_better=greater_is_better)
        pool = {"trees": TREES, "linear": "linear"}
        search = regressor(candidate_pool=pool, strategies="solo", eval_metric=metric)
        return list(weights(search.fit(*steps)))

    assert (winner(False), winner(True)) == (["t0_trees"], ["t0_linear"])


def test_a_pool_can_depend_on_the_iteration_and_fit_residuals(steps):
    def pool(iteration):
        return [TREES | {"residual": True}] if iteration else ["linear"]

    search = regressor(candidate_pool=pool, max_iterations=2).fit(*steps)
    assert set(weights(search)) == {"t0_linear0", "t1_boosted0"}
    assert search.score(*steps) > 0.998


def test_scikit_learn_members_predict_and_pickle_but_are_not_saved(stands, tmp_path):
    X, y = stands
    encoder = make_column_transformer((OneHotEncoder(), ["species"]), remainder="passthrough")
    pool = [
        make_pipeline(encoder, LinearRegression()),
        LinearRegression(),
        sw.Regressor(n_estimators=5),
    ]
    search = clone(regressor(candidate_pool=pool)).fit(X, y)
    assert weights(search) == pytest.approx({"t0_Pipeline0": 1}, abs=1e-3)
    assert "could not convert string" in search.leaderboard_[-1]["failure"]
    assert pickle.loads(pickle.dumps(search)).score(X, y) > 0.999999
    for use in (lambda: search.save(tmp_path / "m.sapwood"), lambda: search.explain(X)):
        with pytest.raises(ValueError, match="`t0_Pipeline0` is a scikit-learn estimator"):
            use()
    assert not list(tmp_path.iterdir())
    replayed = sw.AutoRegressor(replay=search.replay_, candidate_pool=pool).fit(X[:100], y[:100])
    assert replayed.score(X, y) > 0.999999


@pytest.mark.parametrize("edges", [[1.5], [0.5, 2.5]])
@pytest.mark.parametrize("estimator", [LogisticRegression(), LinearSVC()])
def test_scikit_learn_classifiers_are_mixed_as_raw_scores(estimator, edges, plots):
    X, labels = plots[0], np.array(["c", "a", "b"])[np.digitize(plots[1], edges)]
    search = classifier(candidate_pool=[estimator, TREES]).fit(X, labels)
    assert search.score(X, labels) > 0.95
    np.testing.assert_allclose(search.predict_proba(X).sum(axis=1), 1)


def test_a_checkpoint_goes_on_to_the_model_of_an_unbroken_search(steps, tmp_path):
    X, y = steps
    pool = POOL | {"residual": TREES | {"residual": True}}
    settings = {"candidate_pool": pool, "max_iterations": 3}
    unbroken = regressor(**settings).fit(X, y)
    search = regressor(**settings, checkpoint=tmp_path)
    stopped = search.fit(X, y, callbacks=lambda board: len(board) == 8)
    assert (stopped.ending_, len(stopped.replay_)) == ("interrupted", 2)
    boards = []
    search.fit(X, y, callbacks=boards.append)
    assert len(boards) == 1
    assert search.replay_ == unbroken.replay_
    np.testing.assert_array_equal(search.predict(X), unbroken.predict(X))

    with pytest.raises(sw.CheckpointError, match="other data"):
        search.fit(X, y + 1)
    with pytest.raises(sw.CheckpointError, match="`force_grow` has changed"):
        clone(search).set_params(force_grow=True).fit(X, y)
    next(tmp_path.glob("search-member-*")).write_bytes(b"\x89SAPWOOD")
    with pytest.raises(sw.CheckpointError, match="cut off"):
        search.fit(X, y)


@pytest.mark.skipif(sys.platform == "win32", reason="sends a signal")
def test_ctrl_c_raises_and_leaves_the_best_ensemble_so_far(python):
    child = python("""
        import numpy as np, sapwood as sw
        X = np.random.default_rng(0).random((500, 2))
        search = sw.AutoRegressor(time_budget=3600)
        try:
            search.fit(X, X[:, 0], callbacks=lambda board: print("ready", flush=True))
        except KeyboardInterrupt:
            print(search.ending_, search.score(X, X[:, 0]) > 0.9)
    """)
    assert child.stdout.readline() == "ready\n"
    child.send_signal(signal.SIGINT)
    assert child.stdout.read().splitlines()[-1] == "interrupted True"


def test_a_budget_ends_the_search(plots):
    search = sw.AutoRegressor(time_budget=0.2).fit(*plots)
    assert search.ending_ == "time_budget"
    assert search.predict(plots[0]).shape == (500,)


@pytest.mark.parametrize("rows", [2, 5, 12])
def test_tiny_and_constant_tables(rows, plots):
    X, y = plots[0][:rows], plots[1][:rows]
    search = sw.AutoRegressor(max_iterations=1)
    assert np.abs(search.fit(X, y).predict(plots[0]) - y.mean()).max() < 10
    np.testing.assert_allclose(search.fit(X, np.full(rows, 3.0)).predict(X), 3.0, rtol=1e-3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"max_iterations": 0}, "`max_iterations` must be a whole number of at least 1"),
        ({"strategies": ["grow", "grow"]}, "`strategies` must be some of"),
        ({"adanet_lambda": -1}, "`adanet_lambda` must be a number of at least 0"),
        ({"candidate_pool": []}, "`candidate_pool` must not be empty"),
        ({"candidate_pool": "mlp"}, "`candidate_pool` must be a list"),
        ({"candidate_pool": ["svm"]}, "the kind `svm`; the kinds are boosted"),
        ({"candidate_pool": [TREES | {"max_dept": 2}]}, "did you mean `max_depth`"),
        ({"candidate_pool": [MLP | {"dropout": 2}]}, "`dropout` must be from 0"),
        ({"candidate_pool": [sw.Regressor(objective="huber")]}, "on the search as a whole"),
        ({"candidate_pool": None, "replay": [0]}, "bare indices"),
        ({"replay": [{"index": 0, "member": []}]}, "`replay` must list"),
        ({"objective": "cox"}, "cannot be cox in a search"),
        ({"objective": lambda y, raw: (raw - y, 1)}, "must be a name"),
        ({"eval_metric": "auc"}, "`eval_metric` cannot be"),
        ({"warm_start": True}, "no `warm_start`"),
    ],
)
def test_bad_parameters_are_named(changes, message, plots):
    with pytest.raises(sw.ParameterError, match=message):
        regressor(**changes).fit(plots[0], plots[1] + 9)


def test_every_declared_setting_is_a_keyword_and_in_the_manual(pytestconfig):
    own = set(sw.AutoRegressor().get_params()) - set(sw.Regressor().get_params())
    declared = {name for name, *_ in _native.search_declarations()}
    assert own == declared | {"candidate_pool", "replay", "verbose"}
    page = (pytestconfig.rootpath / "docs/search.md").read_text("utf-8")
    assert [name for name in own if f"`{name}`" not in page] == []


def test_dask_workers_give_the_model_of_a_local_search(stands):
    from distributed import Client, LocalCluster

    import sapwood.dask

    X, y = stands
    pool = POOL | {"residual": TREES | {"residual": True}}
    local = regressor(candidate_pool=pool, max_iterations=2).fit(X, y, X.age)
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(**options, host="127.0.0.1") as cluster, Client(cluster) as client:
        spread = sapwood.dask.fit(clone(local), X, y, X.age, client=client)
    np.testing.assert_array_equal(spread.predict(X), local.predict(X))
