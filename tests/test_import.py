"""Models that XGBoost, LightGBM and CatBoost train here must predict as they do there."""

import json
import pickle
import re

import catboost
import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import xgboost
from comparing import close

import sapwood as sw

ROWS = 400
QUERIES = np.repeat(np.arange(ROWS // 10), 10)
# Out of order, so that a level's code is not its place in the alphabet.
TOWNS = ["York", "Bath", "Ely", "Wells", "Hull", "Leeds", "Ayr"]
TASKS = ["regression", "binary", "multiclass", "poisson", "ranking"]


@pytest.fixture
def frame(rng):
    X = pd.DataFrame({"size": rng.normal(size=ROWS), "rent a day": rng.normal(size=ROWS).round(1)})
    X["rooms"] = rng.integers(-1, 4, ROWS).astype(float)
    X["town"] = pd.Categorical(rng.choice(TOWNS, ROWS), categories=TOWNS)
    X["zone"] = pd.Categorical(rng.choice([70, 5, 1, 12], ROWS))
    score = X["size"] + X["rent a day"] * (X.rooms > 0) + (X.rooms == 0) - (X.zone == 5)
    score += 2 * X.town.isin(["Ely", "York"])
    gaps = rng.random((2, ROWS)) < 0.15
    X.loc[gaps[0], "size"], X.loc[gaps[1], "town"] = np.nan, np.nan
    return X, np.array(score + gaps[0] - gaps[1])


@pytest.fixture
def matrix(frame):
    X, score = frame
    return X.iloc[:, :3].to_numpy(), score


def target(task, score):
    classes = {"binary": 2, "multiclass": 3, "ranking": 4}.get(task)
    if classes:
        return np.digitize(score, np.quantile(score, np.arange(1, classes) / classes))
    return np.round(np.exp(score / 2)) if task == "poisson" else score


def codes(X):
    coded = {name: X[name].cat.codes.replace(-1, np.nan) for name in X.select_dtypes("category")}
    return X.assign(**coded).to_numpy(float)


def with_edges(X, thresholds):
    """More rows: on each threshold, just beside it in both precisions, and missing."""
    parts = [X]
    for column, cuts in thresholds.items():
        cuts = np.array(sorted(cuts), float)
        cuts = cuts[np.abs(cuts) < 1e30]
        single = cuts.astype(np.float32)
        beside = [np.nextafter(single, np.float32(end)).astype(float) for end in (-9e9, 9e9)]
        exact = np.concatenate([cuts, *beside, *[(side + single) / 2 for side in beside]])
        values = [*exact, *np.nextafter(exact, -9e9), *np.nextafter(exact, 9e9), 0.0, np.nan]
        part = X.sample(len(values), replace=True, random_state=0)
        part[X.columns[column]] = values
        parts.append(part)
    return pd.concat(parts, ignore_index=True)


def grouped(pairs):
    thresholds = {}
    for column, cut in pairs:
        thresholds.setdefault(column, set()).add(cut)
    return thresholds


class XGBoost:
    suffix = ".json"

    @staticmethod
    def fit(task, X, y, **params):
        params = {"n_estimators": 8, "max_depth": 4, "n_jobs": 1} | params
        params["enable_categorical"] = params.get("tree_method") != "exact"
        if task == "ranking":
            return xgboost.XGBRanker(**params).fit(X, y, qid=QUERIES)
        if task == "poisson":
            params["objective"] = "count:poisson"
        kind = xgboost.XGBClassifier if task in ("binary", "multiclass") else xgboost.XGBRegressor
        return kind(**params).fit(X, y)

    @staticmethod
    def save(model, path):
        model.save_model(path)

    @staticmethod
    def thresholds(model):
        splits = model.get_booster().trees_to_dataframe().dropna(subset="Split")
        names = model.get_booster().feature_names
        cuts = splits.Split.astype(np.float32).astype(float)
        return grouped(zip(map(names.index, splits.Feature), cuts, strict=True))

    @staticmethod
    def shapley(model, X):
        rows = xgboost.DMatrix(X, enable_categorical=True, nthread=1)
        values = model.get_booster().predict(rows, pred_contribs=True)
        return values if values.ndim == 2 else values.transpose(0, 2, 1)


class LightGBM:
    suffix = ".txt"

    @staticmethod
    def fit(task, X, y, categorical_feature="auto", **params):
        small = {"min_child_samples": 5, "min_data_per_group": 5, "cat_smooth": 1}
        params = {"n_estimators": 8, "num_leaves": 12, "n_jobs": 1, "verbose": -1} | small | params
        if task == "ranking":
            return lightgbm.LGBMRanker(**params).fit(X, y, group=np.bincount(QUERIES))
        if task == "poisson":
            params["objective"] = "poisson"
        is_classes = task in ("binary", "multiclass")
        kind = lightgbm.LGBMClassifier if is_classes else lightgbm.LGBMRegressor
        return kind(**params).fit(X, y, categorical_feature=categorical_feature)

    @staticmethod
    def save(model, path):
        model.booster_.save_model(path)

    @staticmethod
    def thresholds(model):
        splits = model.booster_.trees_to_dataframe().query("decision_type == '<='")
        names = model.booster_.feature_name()
        return grouped(zip(map(names.index, splits.split_feature), splits.threshold, strict=True))

    @staticmethod
    def shapley(model, X):
        values = model.predict(X, pred_contrib=True).reshape(len(X), -1, X.shape[1] + 1)
        return values[:, 0] if values.shape[1] == 1 else values.transpose(0, 2, 1)


class CatBoost:
    suffix = ".json"

    @staticmethod
    def fit(task, X, y, **params):
        params = {"iterations": 8, "depth": 4, "one_hot_max_size": 20, "thread_count": 1} | params
        params |= {"learning_rate": 0.3, "verbose": 0, "allow_writing_files": False}
        if isinstance(X, pd.DataFrame):
            params["cat_features"] = [name for name in X if X[name].dtype.kind != "f"]
        if task == "ranking":
            return catboost.CatBoostRanker(**params).fit(X, y, group_id=QUERIES)
        if task == "poisson":
            params["loss_function"] = "Poisson"
        is_classes = task in ("binary", "multiclass")
        kind = catboost.CatBoostClassifier if is_classes else catboost.CatBoostRegressor
        return kind(**params).fit(X, y)

    @staticmethod
    def save(model, path):
        model.save_model(str(path), format="json")

    @staticmethod
    def thresholds(model):
        return {column: cuts for column, cuts in model.get_borders().items() if cuts}

    @staticmethod
    def shapley(model, X):
        rows = catboost.Pool(X, cat_features=model.get_cat_feature_indices(), thread_count=1)
        values = model.get_feature_importance(rows, type="ShapValues", thread_count=1)
        return values if values.ndim == 2 else values.transpose(0, 2, 1)


@pytest.fixture
def imported(tmp_path):
    def convert(library, model, suffix=None):
        path = tmp_path / f"model{suffix or library.suffix}"
        library.save(model, path)
        return sw.import_model(path)

    return convert


def agree(ours, theirs, X):
    if hasattr(theirs, "predict_proba"):
        close(ours.predict_proba(X), theirs.predict_proba(X))
        np.testing.assert_array_equal(ours.predict(X), np.squeeze(theirs.predict(X)))
    else:
        close(ours.predict(X), theirs.predict(X))


def without_null_levels(X):
    return X.assign(town=X.town.cat.add_categories("none").fillna("none"))


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("library", [XGBoost, LightGBM, CatBoost])
def test_predictions_and_shapley_values_match(library, task, frame, imported, tmp_path):
    X, score = frame
    X = without_null_levels(X) if library is CatBoost else X
    theirs = library.fit(task, X, target(task, score))
    ours = imported(library, theirs)
    kinds = {"binary": sw.Classifier, "multiclass": sw.Classifier, "ranking": sw.Ranker}
    assert type(ours) is kinds.get(task, sw.Regressor)
    assert ours.n_estimators_ == 8
    assert ours.feature_importances_[3] > 0

    rows = with_edges(X, library.thresholds(theirs))
    agree(ours, theirs, rows)
    agree(ours, theirs, rows.astype({"size": np.float32, "rent a day": np.float32}))
    for row in (0, 1, ROWS, len(rows) - 1):
        assert (
            ours.predict_raw(rows.iloc[[row]])[0].tolist() == ours.predict_raw(rows)[row].tolist()
        )

    explanation, expected = ours.explain(rows), library.shapley(theirs, rows)
    close(explanation.values, expected[:, :-1])
    close(explanation.base_values + 1, expected[:, -1] + 1)

    ours.save(tmp_path / "own.sapwood")
    for copy in (sw.load(tmp_path / "own.sapwood"), pickle.loads(pickle.dumps(ours))):
        np.testing.assert_array_equal(copy.predict_raw(rows), ours.predict_raw(rows))


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("library", [XGBoost, LightGBM])
def test_training_goes_on_from_an_imported_model(library, task, frame, imported):
    X, score = frame
    y, group = target(task, score), {"group": QUERIES} if task == "ranking" else {}
    model = imported(library, library.fit(task, X, y, learning_rate=0.1))
    leaves, before = model.apply(X), model.score(X, y, **group)
    objective = model.params_["objective"]
    model.set_params(warm_start=True, n_estimators=40).fit(X, y, **group)
    assert (model.n_estimators_, model.params_["objective"]) == (40, objective)
    assert model.score(X, y, **group) > before
    np.testing.assert_array_equal(model.apply(X)[:, : leaves.shape[1]], leaves)


@pytest.mark.parametrize(
    ("task", "params"),
    [
        ("regression", {"booster": "dart", "rate_drop": 0.5}),
        ("multiclass", {"num_parallel_tree": 3, "subsample": 0.5}),
        ("multiclass", {"multi_strategy": "multi_output_tree"}),
        ("regression", {"tree_method": "exact", "gamma": 8}),
        ("regression", {"grow_policy": "lossguide", "max_depth": 0, "max_leaves": 300}),
        ("regression", {"base_score": 1e6, "objective": "reg:absoluteerror"}),
        ("regression", {"objective": "reg:pseudohubererror"}),
        ("regression", {"objective": "reg:quantileerror", "quantile_alpha": 0.9}),
        ("regression", {"objective": "reg:quantileerror", "quantile_alpha": np.array([0.4, 0.5])}),
        ("positive", {"objective": "reg:gamma"}),
        ("positive", {"objective": "reg:tweedie", "tweedie_variance_power": 1.3}),
        ("positive", {"objective": "reg:squaredlogerror"}),
        ("positive", {"objective": "survival:cox"}),
        ("share", {"objective": "reg:logistic"}),
        ("binary", {"base_score": 1e-8}),
        ("ranking", {"objective": "rank:pairwise"}),
        ("targets", {}),
        ("targets", {"multi_strategy": "multi_output_tree"}),
    ],
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_xgboost_settings(task, params, matrix, imported):
    X, score = matrix
    others = {"positive": np.exp(score), "share": 1 / (1 + np.exp(score))}
    y = (others | {"targets": np.c_[score, 9 - score]}).get(task, target(task, score))
    theirs = XGBoost.fit(task, X, y, **params)
    for suffix in (".json", ".ubj"):
        ours = imported(XGBoost, theirs, suffix)
        agree(ours, theirs, X)
        assert ours.n_estimators_ == 8
        explanation = ours.explain(X)
        close(explanation.values.sum(axis=1) + explanation.base_values, ours.predict_raw(X))


@pytest.mark.parametrize(
    ("task", "params"),
    [
        ("regression", {"boosting_type": "dart", "skip_drop": 0, "drop_rate": 0.5}),
        ("binary", {"boosting_type": "rf", "subsample": 0.6, "subsample_freq": 1}),
        ("binary", {"sigmoid": 0.7}),
        ("regression", {"zero_as_missing": True}),
        ("regression", {"use_missing": False}),
        ("regression", {"min_child_samples": ROWS}),
        ("regression", {"objective": "quantile", "alpha": 0.2}),
        *[("regression", {"objective": name}) for name in ("l1", "huber", "fair", "mape")],
        *[("share", {"objective": name}) for name in ("gamma", "tweedie", "cross_entropy")],
        ("ranking", {"objective": "rank_xendcg"}),
    ],
)
def test_lightgbm_settings(task, params, frame, imported):
    X, score = frame
    y = 1 / (1 + np.exp(score)) if task == "share" else target(task, score)
    theirs = LightGBM.fit(task, X, y, **params)
    agree(imported(LightGBM, theirs), theirs, with_edges(X, LightGBM.thresholds(theirs)))


@pytest.mark.parametrize(
    ("task", "params"),
    [
        ("regression", {"nan_mode": "Max"}),
        ("multiclass", {"grow_policy": "Lossguide", "nan_mode": "Max"}),
        ("regression", {"grow_policy": "Depthwise", "loss_function": "Quantile:alpha=0.8"}),
        ("binary", {"loss_function": "MultiClass"}),
        ("binary", {"loss_function": "CrossEntropy"}),
        ("ranking", {"loss_function": "PairLogit"}),
        ("positive", {"loss_function": "Tweedie:variance_power=1.3"}),
        ("positive", {"loss_function": "LogLinQuantile"}),
        ("positive", {"loss_function": "Cox"}),
        ("regression", {"loss_function": "MultiQuantile:alpha=0.4,0.5"}),
        ("targets", {"loss_function": "MultiRMSE"}),
    ],
)
def test_catboost_settings(task, params, matrix, imported):
    X, score = matrix
    others = {"positive": np.exp(score / 4), "targets": np.c_[score, 9 - score]}
    theirs = CatBoost.fit(task, X, others.get(task, target(task, score)), **params)
    agree(imported(CatBoost, theirs), theirs, X)


def test_several_labels_and_a_softmax_of_two_classes(matrix, imported):
    X, score = matrix
    labels = np.c_[score > 0, score > 2].astype(int)
    for library, y, params in [
        (XGBoost, labels, {}),
        (CatBoost, labels, {"loss_function": "MultiLogloss"}),
        (LightGBM, labels[:, 0], {"objective": "multiclass", "num_class": 2}),
    ]:
        theirs = library.fit("binary", X, y, **params)
        agree(imported(library, theirs), theirs, X)


def test_xgboost_raw_logits_and_survival_times(matrix, imported):
    X, score = matrix
    theirs = XGBoost.fit("binary", X, score > 1, objective="binary:logitraw")
    close(imported(XGBoost, theirs).predict_raw(X), theirs.predict(X, output_margin=True))
    rows = xgboost.DMatrix(X, label_lower_bound=np.exp(score), label_upper_bound=np.exp(score))
    theirs = xgboost.train({"objective": "survival:aft", "nthread": 1}, rows, 4)
    close(imported(XGBoost, theirs).predict(X), theirs.predict(rows))


def test_only_the_rounds_up_to_the_best_are_kept(matrix, imported):
    X, score = matrix
    y = target("multiclass", score)
    theirs = xgboost.XGBClassifier(early_stopping_rounds=5, learning_rate=1, n_jobs=1)
    theirs.fit(X[:200], y[:200], eval_set=[(X[200:], y[200:])], verbose=False)
    ours = imported(XGBoost, theirs)
    assert ours.n_estimators_ == theirs.best_iteration + 1
    assert ours.n_estimators_ < theirs.get_booster().num_boosted_rounds()
    agree(ours, theirs, X)


def test_catboost_keeps_its_classes_scale_and_bias(matrix, imported):
    X, score = matrix
    for names in (["low", "mid", "high"], [7, -2, 30], ["yes", "no"], [False, True], [0.5, 2.0]):
        y = np.array(names)[target("binary" if len(names) == 2 else "multiclass", score)]
        theirs = CatBoost.fit("binary", X, y)
        theirs.set_scale_and_bias(0.5, [0.3, -1, 0][: 1 if len(names) == 2 else 3])
        ours = imported(CatBoost, theirs)
        assert ours.classes_.tolist() == list(theirs.classes_)
        close(ours.predict_proba(X), theirs.predict_proba(X))


@pytest.mark.parametrize("library", [XGBoost, LightGBM])
def test_stored_levels_match_by_name_and_a_matrix_gives_codes(library, frame, imported, tmp_path):
    X, score = frame
    theirs = library.fit("regression", X, score)
    ours, expected = imported(library, theirs), theirs.predict(X)
    X.to_csv(tmp_path / "rows.csv", index=False)
    for rows in [
        X.assign(town=X.town.cat.reorder_categories(sorted(TOWNS))).iloc[:, ::-1],
        X.astype({"town": object, "zone": float}),
        X.assign(town=codes(X)[:, 3]),
        pl.from_pandas(X),
        tmp_path / "rows.csv",
        codes(X),
    ]:
        close(ours.predict(rows), expected)
    close(ours.predict(X.assign(town="Rye")), ours.predict(X.assign(town=None)))


@pytest.mark.parametrize("library", [XGBoost, LightGBM])
def test_a_category_without_names_is_read_by_its_codes(library, frame, imported):
    X, score = frame
    if library is XGBoost:
        theirs = XGBoost.fit("regression", codes(X), score, feature_types=list("qqqcc"))
    else:
        theirs = LightGBM.fit("regression", codes(X), score, categorical_feature=[3, 4])
    ours, rows = imported(library, theirs), codes(X)
    rows[:120, 3] = np.resize([7, 40, 1e6, -1, 2.6, np.nan], 120)
    agree(ours, theirs, rows)

    expected = theirs.predict(codes(X))
    X["town"] = X.town.cat.set_categories(pd.Index(TOWNS, dtype=object))
    close(ours.predict(X), expected)
    close([ours.predict(X.iloc[[row]])[0] for row in range(20)], expected[:20])
    with pytest.raises(sw.DataError, match=r"`town` at row index \d+ has .* only by its codes"):
        ours.predict(X.astype({"town": object}))
    assert len(ours.partial_dependence(X, 3).average) > 2


def test_xgboost_levels_beyond_ascii(frame, imported):
    X, score = frame
    X["town"] = X.town.cat.rename_categories({"Ely": "Évry", "Bath": "東京"})
    theirs = XGBoost.fit("regression", X, score)
    agree(imported(XGBoost, theirs, ".ubj"), theirs, X)


@pytest.mark.skipif(xgboost.__version__ < "3.4", reason="XGBoost cannot train on these")
def test_xgboost_levels_beyond_signed_integers(frame, imported):
    X, score = frame
    X["zone"] = pd.Categorical(X.zone.astype(np.uint32) + np.uint32(2**31))
    X["rooms"] = pd.Categorical((X.rooms + 40_000).astype(np.uint16))
    theirs = XGBoost.fit("regression", X, score)
    agree(imported(XGBoost, theirs, ".ubj"), theirs, X)


def test_lightgbm_finds_the_columns_of_its_pandas_categories(frame, imported):
    X, score = frame
    X["rooms"] = pd.Categorical(X.rooms.map("r{}".format), ordered=True)
    X.insert(0, "constant", pd.Categorical(["same"] * ROWS))
    X.insert(0, "floor", np.arange(ROWS) % 9)
    y = score + (X.floor == 4)
    for params in [{}, {"zero_as_missing": True}, {"categorical_feature": ["floor", "town"]}]:
        theirs = LightGBM.fit("regression", X, y, **params)
        ours = imported(LightGBM, theirs)
        agree(ours, theirs, X)
        close(ours.predict(X.astype({"rooms": object, "zone": int})), theirs.predict(X))

    twins = pd.DataFrame({"a": X.rooms, "b": X.rooms.cat.codes[::-1].to_numpy()})
    with pytest.raises(sw.ModelFileError, match="may or may not be those of column `a`"):
        imported(LightGBM, LightGBM.fit("regression", twins, score))


def test_catboost_levels_are_found_by_hash_or_by_stored_name(rng, imported, tmp_path):
    words = ["", "NA", "é", "7", *("abcdefghi"[n % 9] * n for n in (3, 8, 9, 17, 33, 65, 200))]
    X = pd.DataFrame({"word": rng.choice(words, ROWS), "code": rng.choice([-3, 10], ROWS)})
    X["flag"] = rng.random(ROWS) < 0.5
    y = X.word.map(words.index) + X.code + 5 * X.flag
    theirs = CatBoost.fit("regression", X, y, iterations=30)
    rows = pd.concat([X, X.assign(word="new", code=4)])
    pool = catboost.Pool(X, cat_features=list(X))
    theirs.save_model(str(tmp_path / "named.json"), format="json", pool=pool)
    named = sw.import_model(tmp_path / "named.json")
    rows.to_csv(tmp_path / "rows.csv", index=False)
    for ours in (imported(CatBoost, theirs), named):
        for given in (rows, rows.astype({"code": float}), tmp_path / "rows.csv"):
            close(ours.predict(given), theirs.predict(rows))
        assert len(ours.partial_dependence(X, "word").average) > 2


@pytest.mark.parametrize("library", [XGBoost, LightGBM, CatBoost])
def test_absent_entries_mean_what_they_did(library, rng, imported, tmp_path):
    X = scipy.sparse.random(ROWS, 6, 0.4, "csr", random_state=rng)
    X.data = np.round(X.data - 0.4, 1)
    y = (X.toarray() == 0) @ np.arange(6.0) + X @ np.ones(6)
    theirs = library.fit("regression", X, y)
    imported(library, theirs).save(tmp_path / "own.sapwood")
    ours = sw.load(tmp_path / "own.sapwood")
    for rows in (X, X[:2], X.toarray()):
        agree(ours, theirs, rows)
    explanation = ours.explain(X)
    close(explanation.values.sum(axis=1) + explanation.base_values, theirs.predict(X))
    close(ours.evaluate(X, y)["rmse"], np.sqrt(np.mean((theirs.predict(X) - y) ** 2)))
    np.testing.assert_array_equal(ours.partition(X, 0), ours.apply(X)[:, 0])
    if library is XGBoost:
        with pytest.raises(sw.ParameterError, match="absent entries for missing"):
            ours.set_params(warm_start=True, n_estimators=9).fit(X, y)


def test_further_training_keeps_constraints_and_needs_a_known_loss(matrix, imported):
    X, score = matrix
    theirs = LightGBM.fit("regression", X, score, monotone_constraints=[0, -1, 0])
    ours = imported(LightGBM, theirs).set_params(warm_start=True, n_estimators=30).fit(X, score)
    assert (ours.predict(X + np.array([0, 0.5, 0])) <= ours.predict(X)).all()

    ours = imported(LightGBM, LightGBM.fit("regression", X, score, objective="fair"))
    with pytest.raises(sw.ParameterError, match="`objective` must be given"):
        ours.set_params(warm_start=True, n_estimators=9).fit(X, score)
    assert ours.set_params(objective="huber").fit(X, score).n_estimators_ == 9


@pytest.mark.parametrize(
    ("library", "task", "params", "named"),
    [
        (XGBoost, "regression", {"booster": "gblinear", "max_depth": None}, "gblinear"),
        (XGBoost, "binary", {"objective": "binary:hinge"}, "binary:hinge"),
        (LightGBM, "regression", {"linear_tree": True}, "linear_tree"),
        (LightGBM, "regression", {"reg_sqrt": True}, "reg_sqrt"),
        (LightGBM, "multiclass", {"objective": "multiclassova"}, "multiclassova"),
        (CatBoost, "regression", {"loss_function": "RMSEWithUncertainty"}, "RMSEWithUncertainty"),
        (CatBoost, "regression", {"one_hot_max_size": 2}, "CTRs"),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_what_cannot_be_imported_is_named(library, task, params, named, frame, imported):
    X, score = frame
    X = without_null_levels(X) if library is CatBoost else X.iloc[:, :3]
    with pytest.raises(sw.ModelFileError, match=f"model.* has .*{named}.*cannot import"):
        imported(library, library.fit(task, X, target(task, score), **params))


def test_other_files_of_the_libraries_say_what_to_do(matrix, tmp_path):
    models = [it.fit("regression", *matrix) for it in (XGBoost, LightGBM, CatBoost)]
    path = tmp_path / "model"
    for write, advice in [
        (lambda: path.write_bytes(pickle.dumps(models[0])), "is a pickle"),
        (lambda: models[0].get_booster().dump_model(path, dump_format="json"), "use `save_model`"),
        (lambda: models[0].get_booster().dump_model(path), "use `save_model`"),
        (lambda: path.write_text(json.dumps(models[1].booster_.dump_model())), "use `save_model`"),
        (lambda: models[2].save_model(str(path)), 'format="json"'),
        (lambda: path.write_text("a,b\n1,2\n"), "is not a model"),
        (lambda: path.write_text(""), "is empty"),
    ]:
        write()
        with pytest.raises(sw.ModelFileError, match=re.escape(advice)):
            sw.import_model(path)
    with pytest.raises(FileNotFoundError):
        sw.import_model(tmp_path / "absent")


@pytest.mark.parametrize("library", [XGBoost, LightGBM, CatBoost])
def test_a_file_that_an_editor_saved_reads_the_same(library, frame, imported, tmp_path):
    X, score = without_null_levels(frame[0]), frame[1]
    ours = imported(library, library.fit("regression", X, score))
    text = (tmp_path / f"model{library.suffix}").read_text("utf-8")
    text = text if library is LightGBM else json.dumps(json.loads(text), indent=2)
    text = text.replace("\n", " \n")
    (tmp_path / "edited").write_text(text, "utf-8-sig", newline="\r\n")
    np.testing.assert_array_equal(sw.import_model(tmp_path / "edited").predict(X), ours.predict(X))
    with pytest.raises(sw.ModelFileError, match="import"):
        sw.load(tmp_path / "edited")


def test_files_of_other_releases_predict_as_they_did(pytestconfig):
    folder = pytestconfig.rootpath / "tests/fixtures/foreign"
    expected = json.loads((folder / "expected.json").read_text())
    X = np.array(expected.pop("rows"), float)
    assert set(expected) == {path.name for path in folder.glob("*-*")}
    for name, theirs in expected.items():
        model = sw.import_model(folder / name)
        ours = getattr(model, "predict_proba", model.predict)(X)
        close(ours[:, 1] if ours.size == 2 * len(theirs) else ours.ravel(), theirs)
