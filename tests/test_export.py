"""Exported models must give Sapwood's predictions in XGBoost, and from the JSON dump alone."""

import json

import lightgbm
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import scipy.special
import xgboost
from comparing import close

import sapwood as sw

ROWS = 600
QUICK = {"n_estimators": 12, "learning_rate": 0.3, "max_depth": 4}
SORTS_QUANTILES = tuple(map(int, xgboost.__version__.split(".")[:2])) >= (3, 4)

pytestmark = pytest.mark.filterwarnings("error::sapwood.ExportWarning")


@pytest.fixture
def frame(rng):
    X = pd.DataFrame({"size": rng.normal(size=ROWS), "rent": rng.normal(size=ROWS).round(1)})
    X["rooms"] = rng.integers(0, 5, ROWS)
    X["town"] = pd.Categorical(rng.choice(["York", "bath", "Ely", "Wells", "Ayr"], ROWS))
    X["zone"] = pd.Categorical(rng.choice([70, -5, 1, 12], ROWS))
    score = X["size"] + X.rent * (X.rooms > 1) + 2 * X.town.isin(["Ely", "York"]) - (X.zone == 1)
    gaps = rng.random((2, ROWS)) < 0.15
    X.loc[gaps[0], "size"], X.loc[gaps[1], "town"] = np.nan, np.nan
    return X, np.array(score + gaps[0] + 2 * gaps[1])


@pytest.fixture
def booster(tmp_path):
    def export(model):
        model.export(tmp_path / "xgboost.json", format="xgboost")
        return xgboost.Booster({"nthread": 1}, model_file=tmp_path / "xgboost.json")

    return export


def rows(X, **more):
    return xgboost.DMatrix(X, enable_categorical=True, nthread=1, **more)


def linked(model, X):
    """What XGBoost's `predict` gives: only the second of two classes."""
    if not isinstance(model, sw.Classifier):
        return model.predict(X)
    probabilities = model.predict_proba(X)
    return probabilities[:, 1] if model.predict_raw(X).ndim == 1 else probabilities


FITS = {
    "squared": lambda score: (sw.Regressor(**QUICK), 1000 + score),
    "absolute": lambda score: (sw.Regressor(**QUICK, objective="absolute_error"), score),
    "huber": lambda score: (sw.Regressor(**QUICK, objective="huber"), score),
    "quantile": lambda score: (sw.Regressor(**QUICK, quantile=0.9), score),
    "poisson": lambda score: (sw.Regressor(**QUICK, objective="poisson"), np.exp(score / 2)),
    "gamma": lambda score: (sw.Regressor(**QUICK, objective="gamma"), np.exp(score / 2)),
    "tweedie": lambda score: (sw.Regressor(**QUICK, objective="tweedie"), np.exp(score / 2)),
    "cox": lambda score: (sw.Regressor(**QUICK, objective="cox"), np.exp(score / 2)),
    "shares": lambda score: (sw.Regressor(**QUICK, objective="cross_entropy"), 1.0 * (score > 1)),
    "dropout": lambda score: (sw.Regressor(**QUICK, dropout=0.3, layer_by_layer=True), score),
    "targets": lambda score: (sw.Regressor(**QUICK), np.c_[score, np.ones(ROWS)]),
    "binary": lambda score: (sw.Classifier(**QUICK), np.where(score > 2, "yes", "no")),
    "classes": lambda score: (sw.Classifier(**QUICK), np.digitize(score, [0, 3])),
    "vectors": lambda score: (
        sw.Classifier(**QUICK, multiclass="full"),
        np.digitize(score, [0, 3]),
    ),
    "labels": lambda score: (sw.Classifier(**QUICK), np.c_[score > 0, score > 3]),
    "ranking": lambda score: (sw.Ranker(**QUICK), np.digitize(score, [0, 3])),
    "pairs": lambda score: (sw.Ranker(**QUICK, objective="pairwise"), np.digitize(score, [0, 3])),
}


@pytest.mark.parametrize("name", FITS)
def test_xgboost_and_the_dump_give_our_predictions(name, frame, booster, tmp_path):
    X, score = frame
    model, y = FITS[name](score)
    model.fit(X, y, **({"group": np.arange(ROWS) // 10} if isinstance(model, sw.Ranker) else {}))
    # Halfway between the training values lie the thresholds.
    later = X.assign(rent=(X.rent + 0.05).round(2), rooms=X.rooms + 0.5)
    later["town"] = later.town.cat.reorder_categories(later.town.cat.categories[::-1])
    theirs = booster(model)
    for table in (X, later):
        close(theirs.predict(rows(table)), linked(model, table))
        close(theirs.predict(rows(table), output_margin=True), model.predict_raw(table))
    shapley = np.moveaxis(theirs.predict(rows(X), pred_contribs=True), -1, 1)
    np.testing.assert_allclose(shapley[:, :-1], model.explain(X).values, rtol=1e-5, atol=2e-4)

    back = sw.import_model(tmp_path / "xgboost.json")
    assert type(back) is type(model)
    close(linked(back, later), linked(model, later))
    assert list(getattr(back, "classes_", [])) == list(getattr(model, "classes_", []))

    model.export(tmp_path / "dump.json")
    predicted = from_dump(tmp_path / "dump.json", later[:40])
    np.testing.assert_allclose(predicted.squeeze(), linked(model, later[:40]), rtol=1e-12)


def test_an_estimator_of_xgboost_opens_the_export(frame, booster, tmp_path):
    X, score = frame
    y = np.digitize(score, [0, 3])
    model = sw.Classifier(**QUICK).fit(X, y)
    booster(model)
    theirs = xgboost.XGBClassifier(enable_categorical=True, n_jobs=1)
    theirs.load_model(tmp_path / "xgboost.json")
    np.testing.assert_array_equal(theirs.predict(X), model.predict(X))


@pytest.fixture
def shops(rng):
    """A category with enough levels for a default fit to derive statistics of it."""
    X = pd.DataFrame({"shop": rng.integers(0, 150, 3000), "size": rng.random(3000)})
    y = rng.normal(size=150)[X.shop] + X["size"] + 0.3 * rng.normal(size=3000)
    X["shop"] = pd.Categorical(X.shop.map("s{}".format).where(X.shop > 2))
    return X, y


def test_a_default_fit_exports_with_its_statistics_of_a_category(shops, booster, tmp_path):
    X, y = shops
    model = sw.Regressor(learning_rate=0.3).fit(X, y)
    assert "count(shop)" in model.derived_features_
    theirs = booster(model)
    close(theirs.predict(rows(X)), model.predict(X))
    unseen = np.c_[np.full(len(X), 999), X["size"]]
    close(
        theirs.inplace_predict(unseen, validate_features=False), model.predict(X.assign(shop="?"))
    )


def test_pairs_and_calendar_parts_are_dumped_but_refused_for_xgboost(rng, tmp_path):
    first, second = rng.integers(0, 25, (2, 6000))
    pairs = pd.DataFrame({"a": pd.Categorical(first), "b": pd.Categorical(second)})
    days = pd.DataFrame(
        {"sold": np.datetime64("2020-01-01") + rng.integers(0, 900, 1500).astype("m8[D]")}
    )
    for X, y, name in [
        (pairs, rng.normal(size=(25, 25))[first, second] + rng.normal(size=6000), r"\(.*a, b\)"),
        (days, 1.0 * days.sold.dt.day_of_week + rng.normal(size=1500), r"\(sold\)"),
    ]:
        model = sw.Regressor(learning_rate=0.5, max_depth=3).fit(X, y)
        with pytest.raises(sw.ExportError, match=f"derived feature `.*{name}`"):
            model.export(tmp_path / "refused.json", format="xgboost")
        model.export(tmp_path / "dump.json")
        close(from_dump(tmp_path / "dump.json", X[:30])[:, 0], model.predict(X[:30]))
    assert not (tmp_path / "refused.json").exists()


def test_the_categories_of_a_matrix_stay_their_own_codes(frame, booster):
    X, score = frame
    matrix = np.c_[X.rent, 7 * X.town.cat.codes.replace(-1, np.nan)]
    model = sw.Regressor(**QUICK, categorical_features=[1]).fit(matrix, score)
    matrix[:50, 1] = 3
    close(booster(model).inplace_predict(matrix), model.predict(matrix))


def test_offsets_become_the_base_margin(frame, booster):
    X, score = frame
    offset = np.log(1 + X.rooms.to_numpy())
    model = sw.Regressor(**QUICK, objective="poisson").fit(X, np.exp(score / 2), offset=offset)
    with pytest.warns(sw.ExportWarning, match="base_margin"):
        theirs = booster(model)
    close(theirs.predict(rows(X, base_margin=offset)), model.predict(X, offset=offset))


def test_sparse_columns_keep_their_zeros(rng, booster):
    X = scipy.sparse.random(ROWS, 8, 0.3, "csr", random_state=rng)
    X.data -= 0.5
    model = sw.Regressor(**QUICK).fit(X, np.abs(X.toarray()) @ np.arange(8))
    with pytest.warns(sw.ExportWarning, match="NaN from an absent entry"):
        theirs = booster(model)
    for table in (X, X.toarray()):
        close(theirs.predict(rows(table)), model.predict(X))


def test_what_the_user_must_know_is_a_warning(frame, booster):
    X, score = frame
    with pytest.warns(sw.ExportWarning, match="before 3.4 does not sort"):
        theirs = booster(model := sw.Regressor(**QUICK, quantile=[0.4, 0.5]).fit(X, score))
    predicted = theirs.predict(rows(X))
    close(predicted if SORTS_QUANTILES else np.sort(predicted), model.predict(X))

    odd = pd.DataFrame({"a<b": X.rent, "half": pd.Categorical(X.rooms / 2)})
    with pytest.warns(sw.ExportWarning) as heard:
        theirs = booster(model := sw.Regressor(**QUICK).fit(odd, score))
    assert ["`half`" in str(heard[0].message), "`a<b`" in str(heard[1].message)] == [True, True]
    close(theirs.inplace_predict(np.c_[X.rent, X.rooms]), model.predict(odd))


def test_what_xgboost_cannot_express_is_refused(rng, booster, tmp_path):
    steps = rng.integers(0, 9, ROWS)
    for values, reason in [
        (2**40 + steps, "more than a 32-bit float"),
        (1 + steps * 1e-10, "more than a 32-bit float"),
        (
            np.datetime64("2026-01-01T00:00:00") + steps * np.timedelta64(1000, "s"),
            "more than a 32-bit float",
        ),
        ([[f"tag{step}"] for step in steps], "lists of tags"),
    ]:
        with pytest.raises(sw.ExportError, match=reason) as refusal:
            booster(sw.Regressor(**QUICK).fit({"odd": values}, 1.0 * steps))
        assert "column `odd`" in str(refusal.value)
    model = sw.Regressor(**QUICK).fit({"a": steps}, 1.0 * steps)
    with pytest.raises(sw.ParameterError, match="`format` is needed"):
        model.export(tmp_path / "model.bin")
    with pytest.raises(sw.ParameterError, match=r"one of .*xgboost"):
        model.export(tmp_path / "model.json", format="pmml")
    assert not list(tmp_path.iterdir())


def test_a_model_of_lightgbm_goes_on_to_xgboost(frame, booster, tmp_path):
    X, score = frame
    coded = np.c_[X.rent, 3 * X.town.cat.codes.replace(-1, np.nan)]
    for table, categories in [(X, "auto"), (coded, [1])]:
        data = lightgbm.Dataset(table, score, categorical_feature=categories)
        first = lightgbm.train({"verbose": -1, "num_threads": 1, "min_data_per_group": 5}, data, 8)
        first.save_model(tmp_path / "model.txt")
        theirs = booster(sw.import_model(tmp_path / "model.txt"))
        close(theirs.inplace_predict(table), first.predict(table))


def from_dump(path, X):
    """Predicts from the dump, by the rules that the manual gives."""
    dump = json.loads(path.read_text("utf-8"))
    scores = np.tile(dump["bias"], (len(X), 1))
    for score, row in zip(scores, X.to_dict("records"), strict=True):
        features = [feature(column, row[column["name"]]) for column in dump["columns"]]
        for derived in dump["derived"]:
            sources = [features[source] for source in derived["sources"]]
            if "part" in derived:
                unit = dump["columns"][derived["sources"][0]]["unit"]
                time = pd.Timestamp(0) + sources[0] * pd.Timedelta(1, unit)
                parts = {"day of week": time.isoweekday(), "day of month": time.day}
                parts |= {"month": time.month, "day of year": time.day_of_year}
                features.append(parts[derived["part"]])
            else:
                found = (cell["values"] for cell in derived["cells"] if cell["levels"] == sources)
                features += next(found, [0] * len(derived["names"]))
        for tree in dump["trees"]:
            node = tree["nodes"][0]
            while "feature" in node:
                value = features[node["feature"]]
                if value is None:
                    side = "missing"
                elif "levels" in node:
                    side = "left" if value in node["levels"] else "right"
                else:
                    side = "left" if value <= float(node["at_most"]) else "right"
                node = tree["nodes"][node[side]]
            score[tree["outputs"]] += node["value"]
    links = {"identity": np.array, "log": np.exp, "logistic": scipy.special.expit}
    return (links | {"softmax": lambda it: scipy.special.softmax(it, 1)})[dump["link"]](scores)


def feature(column, value):
    if pd.isna(value):
        return None
    if column["kind"] == "time":
        return (value - pd.Timestamp(0)) // pd.Timedelta(1, column["unit"])
    return column["levels"].index(value) if column["kind"] == "category" else value
