"""Exported graphs against our own predictions, in ONNX Runtime."""

import json
import warnings

import catboost
import lightgbm
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse
import xgboost

import sapwood as sw

ROWS = 800
MISSING = np.iinfo(np.int64).min


class Graph:
    """A model's export, which is fed as docs/onnx.md says."""

    def __init__(self, model, folder):
        self.model, path = model, folder / "model.onnx"
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            model.export(path)
        self.notes = " ".join(str(note.message) for note in caught)
        onnx.checker.check_model(path, full_check=True)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        self.session = onnxruntime.InferenceSession(path, options)
        self.types = {it.name: it.type[7:-1] for it in self.session.get_inputs()}

    def feed(self, X):
        if not isinstance(X, pd.DataFrame):
            return {"X": X.toarray() if scipy.sparse.issparse(X) else X.astype(float)}
        convert = {
            "string": lambda column: column.astype(object).fillna("").to_numpy(),
            "double": lambda column: column.to_numpy(float, na_value=np.nan),
            "int64": lambda column: column.to_numpy().astype(np.int64),
        }
        return {name: convert[kind](X[name]) for name, kind in self.types.items()}

    def run(self, feed):
        names = [output.name for output in self.session.get_outputs()]
        return dict(zip(names, self.session.run(None, feed), strict=True))

    def check(self, X, feed=None, atol=0, **arguments):
        found, model = self.run(feed or self.feed(X)), self.model
        expected = {"raw": model.predict_raw(X, **arguments)}
        if "label" in found:
            expected["probabilities"] = model.predict_proba(X, **arguments)
            np.testing.assert_array_equal(found["label"], model.predict(X, **arguments))
        else:
            expected["prediction"] = model.predict(X, **arguments)
        for name, values in expected.items():
            floor = max(atol, 1e-6) if name == "raw" else atol
            np.testing.assert_allclose(found[name], values, 1e-5, floor, strict=True)


@pytest.fixture
def export(tmp_path):
    return lambda model: Graph(model, tmp_path)


def mixed(rng, rows=ROWS):
    """Every usual kind of column, all with gaps, and a number that depends on each."""
    (town, shop), size = rng.integers(0, [[40], [9]], (2, rows)), rng.normal(size=rows)
    hours = rng.integers(-30_000, 30_000, rows)
    X = pd.DataFrame(
        {
            "size": size,
            "flag": rng.integers(0, 2, rows).astype(bool),
            "town": pd.Categorical([f"tøwn {it}" for it in town]),
            "shop": [f"s{it}" for it in shop],
            "zone": pd.Categorical(town % 4 * 10),
            "sold": pd.to_datetime(hours * 3601, unit="s").as_unit("us"),
            "waited": pd.to_timedelta(hours % 50, unit="m").as_unit("us"),
        }
    )
    y = size + np.sin(town) + (town + shop) % 2 + X.sold.dt.month / 6 + X.sold.dt.day_of_week / 3
    y = np.array(y + hours % 50 / 25 + X.flag - 4)
    gaps = rng.random(X.shape) < 0.05
    return X.mask(gaps & (X.columns != "flag")), y


def unseen(rng):
    X, _ = mixed(rng)
    X["shop"] = X.shop.mask(X.index % 9 == 0, "new")
    X["zone"] = X.zone.astype(float).mask(X.index % 7 == 0, 15)
    X.loc[:1, "size"] = np.inf, -np.inf
    return X


def tiers(y):
    return np.array(["low", "mid", "top"])[np.digitize(y, [-0.5, 0.7])]


CASES = {
    "squared": (sw.Regressor, {}, lambda y: y),
    "tiny": (sw.Regressor, {}, lambda y: 1e-60 * y),
    "targets": (sw.Regressor, {}, lambda y: np.c_[y, 1e3 * y**2]),
    "poisson": (sw.Regressor, {"objective": "poisson"}, np.exp),
    "shares": (sw.Regressor, {"objective": "cross_entropy"}, lambda y: 1 / (1 + np.exp(y))),
    "quantiles": (sw.Regressor, {"quantile": [0.45, 0.5, 0.55]}, lambda y: y),
    "dropout": (sw.Regressor, {"dropout": 0.2, "grow_policy": "oblivious"}, lambda y: y),
    "binary": (sw.Classifier, {}, lambda y: y > 0),
    "numbered": (sw.Classifier, {"multiclass": "per_class"}, lambda y: 5 * np.digitize(y, [0, 1])),
    "vector leaves": (sw.Classifier, {"multiclass": "diagonal"}, tiers),
    "labels": (sw.Classifier, {}, lambda y: np.c_[y > 0, abs(y) > 1].astype(int)),
}


@pytest.mark.parametrize("case", CASES)
def test_every_link_and_kind_of_tree(case, export, rng):
    (kind, parameters, target), (X, y) = CASES[case], mixed(rng)
    graph = export(kind(n_estimators=30, learning_rate=0.3, **parameters).fit(X, target(y)))
    later = unseen(rng)
    for rows in X, later, later[:1]:
        graph.check(rows)


def test_a_default_model_holds_its_statistics_pairs_and_calendar(export, rng):
    X, y = mixed(rng, 12_000)
    model = sw.Regressor(learning_rate=0.4).fit(X, y)
    derived = " ".join(model.derived_features_)
    assert "by town, shop" in derived
    assert "day of year(sold)" in derived
    graph = export(model)
    assert " ".join(graph.types.values()) == "double double string string double int64 int64"
    assert "`sold` takes microseconds since 1970" in graph.notes
    graph.check(unseen(rng))


@pytest.mark.parametrize("part", ["hour", "day_of_week", "day", "month", "day_of_year"])
def test_calendar_parts_hold_over_the_centuries(part, export, rng):
    days = np.r_[np.arange(-26_000, -25_000), np.arange(10_500, 11_500), np.arange(47_000, 48_000)]
    ticks = days * 86_400_000_000 + rng.choice([-1, 0, 1, 45_000_000_001], len(days))
    X = pd.DataFrame({"when": ticks.astype("datetime64[us]")})
    model = sw.Regressor(max_bin=1000, learning_rate=0.8, min_child_samples=1)
    graph = export(model.fit(X, np.sin(getattr(X.when.dt, part))))
    assert len(model.derived_features_) == 5
    ends = np.array([-96_465_293, -96_465_292, 95_026_236, 95_026_237]) * 86_400_000_000
    ticks = np.r_[ticks, ends, MISSING, rng.integers(MISSING, -MISSING - 1, 2000)]
    graph.check(
        pa.table({"when": pa.array(ticks, pa.timestamp("us"), ticks == MISSING)}), {"when": ticks}
    )


def test_thresholds_keep_their_precision(export, regressor):
    steps = np.arange(ROWS) % 8
    for column, kind in (1 + steps * 2.0**-52, "double"), (2**60 + steps, "int64"):
        X = pd.DataFrame({"x": column})
        graph = export(regressor().fit(X, steps**2))
        assert graph.types == {"x": kind}
        assert len(np.unique(graph.run(graph.feed(X))["prediction"])) == 8
        graph.check(X)


def test_unnamed_and_sparse_columns_are_one_matrix(export, regressor, rng):
    X = rng.integers(0, 4, (ROWS, 5)) * 1.0
    y = X[:, 0] % 2 + X[:, 3]
    X[::11, 0] = np.nan
    export(regressor(categorical_features=[0]).fit(X, y)).check(X)
    export(regressor().fit(scipy.sparse.csr_array(X), y)).check(scipy.sparse.csr_array(X))
    export(regressor().fit(X, np.ones(ROWS))).check(X)
    groups = np.arange(ROWS) // 10
    export(sw.Ranker(n_estimators=5).fit(X, y, group=groups)).check(X)


def lists(rng):
    """A table with tags and vectors, its feed, and a target."""
    tags, spots = rng.choice(["a", "b", "c", "d", ""], (ROWS, 3)), rng.random((ROWS, 2))
    table = pa.table({"tags": [[it for it in row if it] for row in tags], "spot": spots.tolist()})
    y = (tags == "a").any(1) + 2.0 * (tags == "c").any(1) + spots[:, 1]
    return table, {"tags": tags.astype(object), "spot": spots}, y


def test_tags_and_vectors(export, regressor, rng):
    table, feed, y = lists(rng)
    export(regressor().fit(table, y)).check(table, feed)


def searched(kind, X, y, **arguments):
    pool = [
        {"kind": "boosted", "n_estimators": 10},
        {"kind": "linear", "epochs": 5},
        {"kind": "linear", "bins": 8, "epochs": 5},
        {"kind": "mlp", "hidden": [24, 10], "epochs": 5},
    ]
    everything = {"strategies": "all", "ensemblers": "mean", "max_iterations": 1, "folds": 2}
    model = kind(candidate_pool=pool, verbose=False, **everything).fit(X, y, **arguments)
    assert model.explain(X[:1]).is_sampled
    return model


def test_searched_ensembles_with_dense_members(export, rng):
    X, y = mixed(rng)
    export(searched(sw.AutoRegressor, X, y, offset=y / 9)).check(unseen(rng), atol=1e-6)
    export(searched(sw.AutoClassifier, X, tiers(y))).check(unseen(rng))
    table, feed, y = lists(rng)
    export(searched(sw.AutoClassifier, table, y > 1.5)).check(table, feed)
    X = rng.choice([0, 0, 0, 1, -3, np.nan], (ROWS, 6))
    X[:, 5] = 0
    model = searched(sw.AutoRegressor, scipy.sparse.csr_array(X), X[:, 0] > 0)
    export(model).check(scipy.sparse.csr_array(2 * X[:, ::-1]), atol=1e-6)


def test_offsets(export, regressor, plots):
    X, y = plots
    graph = export(regressor(objective="poisson").fit(X, np.exp(y), offset=y / 2))
    assert "`offset`" in graph.notes
    graph.check(X)
    graph.check(X, graph.feed(X) | {"offset": y[:, None]}, offset=y)
    X = X.assign(exposure=y / 2)
    graph = export(regressor().fit(X, y, offset="exposure"))
    assert "exposure" in graph.types
    graph.check(X)


def test_names_of_columns_never_clash_with_the_graph_s(export, classifier, rng):
    X = pd.DataFrame(rng.random((ROWS, 4)), columns=["label", "raw", "v3", "a b/é"])
    X["text"] = np.where(X.v3 > 0.5, "", "x")
    model = classifier().fit(X, np.where(X.label + X.v3 > 1, "yes", "no"))
    graph = export(model)
    found = graph.run(graph.feed(X))
    assert list(found) == ["label_", "probabilities", "raw_"]
    np.testing.assert_array_equal(found["label_"], model.predict(X))
    assert json.loads(graph.session.get_modelmeta().custom_metadata_map["classes"]) == ["no", "yes"]
    assert "the empty string is a level of `text`" in graph.notes


def test_imported_models_keep_their_libraries_rules(export, rng, tmp_path):
    X = rng.integers(0, 6, (ROWS, 3)) * 1.0
    y = X[:, 0] % 3 + (X[:, 1] == 0) + X[:, 2]
    later = np.r_[X, rng.choice([np.nan, -2, -0.5, 1e-40, 1.7, 4, 99, 1e30], (ROWS, 3))]
    frame = pd.DataFrame({"kind": pd.Categorical(np.array(list("uvwxyz"))[X[:, 0].astype(int)])})
    frame["size"] = X[:, 2]
    light = {"n_estimators": 10, "n_jobs": 1, "verbose": -1, "zero_as_missing": True}
    extreme = {"n_estimators": 10, "n_jobs": 1, "enable_categorical": True}
    path = tmp_path / "theirs.json"
    for booster, rows in [
        (lightgbm.LGBMRegressor(**light).fit(X, y, categorical_feature=[0]).booster_, later),
        (lightgbm.LGBMRegressor(**light).fit(frame, y).booster_, frame),
        (xgboost.XGBRegressor(**extreme, feature_types=list("cqq")).fit(X, y), later),
        (xgboost.XGBRegressor(**extreme).fit(frame, y), frame),
    ]:
        booster.save_model(path)
        export(sw.import_model(path)).check(rows)

    quiet = {"verbose": False, "allow_writing_files": False, "thread_count": 1}
    theirs = catboost.CatBoostRegressor(3, one_hot_max_size=9, cat_features=["kind"], **quiet)
    theirs.fit(frame, y).save_model(str(path), format="json")
    with pytest.raises(sw.ExportError, match="CatBoost's hashes as the levels of `kind`"):
        sw.import_model(path).export(tmp_path / "refused.onnx")
    assert not (tmp_path / "refused.onnx").exists()
