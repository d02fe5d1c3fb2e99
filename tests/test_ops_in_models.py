"""Ops before and after a model: every path applies them, nothing leaks, and a file keeps them."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV

import sapwood as sw
from sapwood import ops

QUICK = {"n_estimators": 8, "max_depth": 3, "learning_rate": 0.4}


def houses(rows=400, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "area": rng.uniform(20, 200, rows).round(2),
            "rooms": rng.integers(1, 6, rows).astype(float),
            "street": rng.choice(["Elm", "Oak", "007", "Ash"], rows),
            "extras": rng.choice(["pool;lift", "lift", "garden;pool"], rows),
            "sold": np.datetime64("2020-01-01") + rng.integers(0, 900, rows).astype("m8[D]"),
            "id": np.arange(rows),
        }
    )
    frame.loc[rng.random(rows) < 0.1, "rooms"] = np.nan
    frame["price"] = frame["area"] * (2 + frame["extras"].str.contains("pool")) + rng.random(rows)
    return frame


# An op in place changes no name, so a path that skipped it would go wrong without a word.
BEFORE = [ops.Log("area"), ops.Divide(["area", "rooms"], "each"), ops.Drop("id")]


def by_hand(frame):
    made = ops.Pipeline(BEFORE[:2]).run(frame[["area", "rooms"]])
    return frame.assign(**made).drop(columns="id")


def test_every_path_applies_the_ops():
    train, test = houses(), houses(100, 1)
    model = sw.Regressor(before=BEFORE, **QUICK).fit(train, "price", eval_set=(test, "price"))
    plain = sw.Regressor(**QUICK).fit(by_hand(train), "price", eval_set=(by_hand(test), "price"))
    assert model.history_ == plain.history_
    for use in (
        lambda it, X: it.predict(X),
        lambda it, X: it.predict(X[:1]),
        lambda it, X: it.predict_raw(X),
        lambda it, X: it.predict_interval(X),
        lambda it, X: it.apply(X),
        lambda it, X: it.partition(X, 1),
        lambda it, X: it.run(X)["prediction"],
        lambda it, X: it.evaluate(X)["rmse"],
        lambda it, X: it.score(X, "price"),
        lambda it, X: it.explain(X).values,
        lambda it, X: it.explain(X).data[:, 0].astype(float),
        lambda it, X: it.permutation_importance(X, "price").importances,
        lambda it, X: it.partial_dependence(X, "each").average,
        lambda it, X: it.cross_validate(X, "price", cv=2)["rmse"],
        lambda it, X: it.calibrate(X[:50]).predict_interval(X),
        lambda it, X: it.set_params(warm_start=True, n_estimators=11).fit(X, "price").predict(X),
    ):
        assert_array_equal(use(model, test), use(plain, by_hand(test)))


def test_a_trainer_a_checkpoint_and_a_report_apply_them(tmp_path):
    train = houses()
    trainers = [
        (sw.Trainer(sw.Regressor(before=BEFORE, **QUICK), train, "price"), train),
        (sw.Trainer(sw.Regressor(**QUICK), by_hand(train), "price"), by_hand(train)),
    ]
    for trainer, _ in trainers * 5:
        trainer.step()
    assert_array_equal(*(trainer.model().predict(X) for trainer, X in trainers))
    assert_array_equal(*(trainer.partition(X, 0) for trainer, X in trainers))

    chain = [*BEFORE, ops.Noise("area", scale=0.1), ops.Fill("rooms", strategy="mean")]
    model = sw.Regressor(before=chain, checkpoint=tmp_path / "folder", **QUICK)
    model.fit(train, "price", callbacks=lambda progress: progress.rounds == 3)
    unbroken = sw.Regressor(before=chain, **QUICK).fit(train, "price")
    assert_array_equal(model.fit(train, "price").predict(train), unbroken.predict(train))
    with pytest.raises(sw.CheckpointError, match="other data"):
        model.set_params(before=BEFORE).fit(train, "price")

    for rows in (train, train.drop(columns="price")):
        unbroken.report(tmp_path / "report.html", rows)
        assert "each" in (tmp_path / "report.html").read_text("utf-8")
    for name, kind in ("m.onnx", "onnx"), ("m.json", "xgboost"), ("m.json", "json"):
        with pytest.raises(sw.ExportError, match="ops, such as `log`"):
            unbroken.export(tmp_path / name, format=kind)


def test_later_tables_match_as_they_do_without_ops():
    train = houses()[["area", "rooms", "id", "price"]]
    model = sw.Regressor(before=BEFORE, **QUICK).fit(train, "price")
    expected = model.predict(train)
    assert list(model.feature_names_in_) == ["area", "rooms", "id"]
    plain = sw.Regressor(**QUICK).fit(by_hand(train), "price")
    area, rooms, each = plain.feature_importances_
    assert_allclose(model.feature_importances_, [area + each / 2, rooms + each / 2, 0])
    for same in (
        train[["rooms", "area"]],
        train.rename(columns=str.upper),
        train.assign(each=0),
        train.to_numpy()[:, :3],
        pl.from_pandas(train),
    ):
        assert_array_equal(model.predict(same), expected)
    with pytest.raises(sw.DataError, match=r"op 2 \(divide\) needs `rooms` in infer mode"):
        model.predict(train[["area"]])
    X = train.to_numpy()[:, :2]
    chain = [ops.Log("x0"), ops.Divide(["x0", "x1"], "each")]
    unnamed = sw.Regressor(before=chain, **QUICK).fit(X, train["price"].to_numpy())
    assert unnamed.n_features_in_ == 2
    assert_array_equal(unnamed.predict(X), expected)
    assert_array_equal(unnamed.predict(train[["area", "rooms"]]), expected)


def test_roles_outlive_select_and_may_be_made_by_ops():
    train = houses().assign(w=np.arange(400) % 3)
    chain = [ops.Log("area", "exposure"), ops.Add("w", "weight", constant=1, mode="train")]
    chain += [ops.Select(["rooms", "street"])]
    roles = {"sample_weight": "weight", "offset": "exposure", "time": "sold"}
    model = sw.Regressor(before=chain, objective="poisson", **QUICK).fit(train, "price", **roles)
    exposure = ops.Pipeline(chain[:1]).run(train[["area"]])["exposure"]
    X = train[["rooms", "street"]]
    plain = sw.Regressor(objective="poisson", **QUICK)
    plain.fit(X, train["price"], train["w"] + 1, offset=exposure)
    later = train[["area", "rooms", "street"]]
    assert_array_equal(model.predict(later), plain.predict(X, offset=exposure))
    assert model.evaluate(train) == plain.evaluate(X, train["price"], offset=exposure)
    assert len(model.cross_validate(train, "price", cv=2, **roles)["rmse"]) == 2


def test_a_filter_takes_what_was_given_apart_along_and_spares_predictions():
    frame = houses()
    X, y, weights, groups = frame[["area", "rooms"]], frame["price"], frame["id"] % 4, frame["id"]
    y = y.mask(frame["id"] % 7 == 0)
    chain = [ops.Filter("price", present=True), ops.Filter("area", max=150, mode="train")]
    model = sw.Regressor(before=chain, random_state=1).fit(X, y, weights, group=groups // 5)
    rows = y.notna() & (X["area"] <= 150)
    plain = sw.Regressor(random_state=1)
    plain.fit(X[rows], y[rows], weights[rows], group=groups[rows] // 5)
    assert_array_equal(model.predict(X), plain.predict(X))
    assert model.evaluate(X, y.to_numpy()) == plain.evaluate(X[y.notna()], y.dropna())
    assert_array_equal(model.run(X, y, mode="test")["area"], X["area"][y.notna()])
    # Rows that only training leaves out still measure the folds.
    folds = clone(model).set_params(**QUICK).cross_validate(X, y, cv=2)["rmse"]
    assert min(folds) > max(
        plain.set_params(**QUICK).cross_validate(X[rows], y[rows], cv=2)["rmse"]
    )
    with pytest.raises(sw.DataError, match="399 values for 400 rows"):
        model.fit(X, y, weights[1:])
    with pytest.raises(sw.DataError, match="leave no rows"):
        sw.Regressor(before=[ops.Filter("area", max=0)]).fit(X, y)


def test_ops_for_training_never_run_at_prediction():
    train = houses()
    chain = [ops.Noise("area", scale=30), ops.Blank(["street", "sold"], probability=0.5)]
    model = sw.Regressor(before=chain, **QUICK).fit(train, "price")
    assert_array_equal(model.run(train)["area"], train["area"])
    assert_array_equal(model.predict(train[::-1]), model.predict(train)[::-1])
    seen = pd.DataFrame(model.run(train, mode="train"))[train.columns]
    assert 150 < seen["street"].isna().sum() < 250
    assert_array_equal(
        model.predict(train), sw.Regressor(**QUICK).fit(seen, "price").predict(train)
    )
    other = clone(model).set_params(random_state=1).fit(train, "price")
    assert (other.run(train, mode="train")["area"] != seen["area"]).all()


def test_an_op_learns_from_training_rows_alone():
    X = pd.DataFrame({"a": np.append(np.arange(99.0), np.nan)})
    y, seen = np.arange(100.0), []

    def note(a, mode):
        seen.append((mode, a[-1]))

    chain = [ops.Fill("a", strategy="mean"), ops.Custom("a", [], function=note)]
    model = sw.Regressor(before=chain, **QUICK)
    model.fit(X, y, (y < 11) | (y == 99), eval_set=(X * 100, y)).predict(X + 1000)
    assert seen == [("train", 5), ("eval", 5), ("infer", 5)]
    assert model.before_.learned == [[5], None]
    seen.clear()
    model.cross_validate(X, y, cv=3, time=y)
    # Each fold is trained on the rows before its own: the first 25, 50 and 75.
    assert [filled for mode, filled in seen if mode == "test"] == [12, 24.5, 37]
    model.set_params(warm_start=True, n_estimators=9).fit(X * 2, y)
    assert model.before_.learned[0] == [5]
    with pytest.raises(sw.ParameterError, match="`before` cannot change in a warm start"):
        model.set_params(before=chain[:1]).fit(X, y)


@pytest.mark.parametrize(
    ("chains", "message"),
    [
        ({"before": [ops.Divide(["price", "area"], "each")]}, "reads the target `price` in infer"),
        ({"before": [ops.Log("price")]}, "reads the target `price` in infer"),
        ({"before": [ops.Rename("price", "p")]}, "reads the target `price` in infer"),
        ({"before": [ops.Log("price", "p", ds_id="a")]}, "reads the target `price` in infer"),
        ({"before": [ops.Custom("price", "p", function=abs)]}, "reads the target"),
        ({"before": [ops.Log("price", "p", mode="!infer")]}, "makes `p` from the target `price`"),
        (
            {"before": [ops.Log("price", "p", mode="eval"), ops.Rename("p", "area", mode="eval")]},
            "makes `area` from the target `price` in eval",
        ),
        (
            {
                "before": [
                    ops.Log("price", "p", mode="!infer"),
                    ops.Exp("p", "q"),
                    ops.Drop(["p", "q"]),
                ]
            },
            r"op 2 \(exp\) needs `p` in infer",
        ),
        ({"before": [ops.Noise("area", "noisy", scale=1)]}, "would need `noisy` in infer"),
        ({"before": [ops.Filter("area", min=0, mode="infer")]}, "predicts every row"),
        ({"before": [ops.Drop("areas")]}, r"op 1 \(drop\) needs `areas`"),
        ({"after": [ops.Subtract(["price", "prediction"], "error")]}, "reads the target `price`"),
        ({"after": [ops.Softmax("probabilities", "p")]}, "needs `probabilities`"),
        ({"after": [ops.Exp("prediction")]}, "must stay what the model predicts"),
        ({"after": [abs]}, "`after` is wrong"),
    ],
)
def test_a_leak_or_an_absent_key_is_refused_before_training(chains, message):
    train = houses(40)
    for data in (train, "price"), (train.drop(columns="price"), train["price"]):
        with pytest.raises(ValueError, match=message):
            sw.Regressor(**chains).fit(*data, callbacks=lambda _: pytest.fail("it trained"))


def test_what_a_target_is_made_from_is_no_feature():
    train = houses()[["area", "rooms", "price"]]
    after = [ops.Exp("prediction", "euros")]
    made = sw.Regressor(before=[ops.Log("price", "log", mode="!infer")], after=after, **QUICK)
    in_place = sw.Regressor(before=[ops.Log("price", mode="!infer")], after=after, **QUICK)
    X = train[["area", "rooms"]]
    euros = made.fit(train, "log").run(X)["euros"]
    assert_array_equal(in_place.fit(X, train["price"]).run(X)["euros"], euros)
    assert np.corrcoef(euros, train["price"])[0, 1] > 0.9
    assert made.evaluate(train) == in_place.evaluate(X, train["price"].to_numpy())
    each = ops.Divide(["price", "area"], "each", mode="!infer")
    with pytest.raises(sw.ParameterError, match="made from `area`, `price`, which all reach"):
        sw.Regressor(before=[each]).fit(train, "each")
    assert len(
        sw.Regressor(before=[each, ops.Drop("price")], **QUICK).fit(train, "each").predict(X)
    )


def test_named_sets_are_the_ds_ids(tmp_path):
    train, test = houses(), houses(100, 1)
    feet = test.assign(area=test["area"] * 8)
    chain = [ops.Divide("area", constant=8, ds_id="feet")]
    sets, heard = {"feet": (feet, "price"), "metres": {"X": test, "y": "price"}}, []
    model = sw.Regressor(before=chain, **QUICK)
    model.fit(train, "price", eval_set=sets, callbacks=heard.append).save(tmp_path / "m.sapwood")
    history = sw.load(tmp_path / "m.sapwood").history_
    assert list(history) == list(heard[0].metrics) == ["feet", "metres"]
    assert history["feet"] == history["metres"]
    assert model.evaluate(feet, ds_id="feet") == model.evaluate(test) != model.evaluate(feet)
    assert_array_equal(model.run(feet, ds_id="feet")["prediction"], model.predict(test))
    with pytest.raises(sw.ParameterError, match="not a ds_id"):
        sw.Regressor().fit(train, "price", eval_set={"a:b": (test, "price")})


@pytest.mark.parametrize("classes", [[1, 2, 3], ["low", "mid", "high"], [5, 1]])
def test_gather_finds_the_true_and_the_chosen_class(classes):
    frame = houses()
    labels = np.array(classes)[pd.qcut(frame["price"], len(classes), labels=False)]
    values = [f"v{at}" for at in range(len(classes))]
    X = frame[["area", "rooms"]].assign(**{key: frame["id"] + at for at, key in enumerate(values)})
    after = [
        ops.Gather("probabilities", "of_truth", indices="y", mode="!infer"),
        ops.Gather("probabilities", "of_choice", indices="prediction"),
        ops.Softmax("raw", "again"),
        ops.Argmax("again", "action"),
        ops.Stack(values, "values"),
        ops.Gather("values", "value", indices="action"),
    ]
    model = sw.Classifier(before=[ops.Drop(values)], after=after, **QUICK).fit(X, labels)
    results, probabilities = model.run(X, labels, mode="test"), model.predict_proba(X)
    assert_array_equal(results["probabilities"], probabilities)
    assert_array_equal(results["prediction"], model.predict(X))
    assert_allclose(results["again"], probabilities)
    assert_array_equal(results["of_truth"], probabilities[labels[:, None] == model.classes_])
    assert_array_equal(results["of_choice"], probabilities.max(axis=1))
    assert_array_equal(results["value"], frame["id"] + probabilities.argmax(axis=1))
    assert not {"of_truth", "v0"} & model.run(X).keys()


@pytest.mark.parametrize("classes", [2, 3])
def test_calibration_learns_from_rows_that_a_model_has_not_seen(classes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1600, 3))
    y = (X[:, :classes] + rng.gumbel(size=(1600, classes))).argmax(axis=1)
    labels = pd.Series(y + 1, name="target")
    overfit = {"n_estimators": 25, "learning_rate": 1, "min_child_samples": 1}
    after = [ops.Calibrate("probabilities", "calibrated", folds=3)]
    results = sw.Classifier(after=after, **overfit).fit(X[:600], labels[:600]).run(X[600:])
    losses = [log_loss(y[600:], results[key]) for key in ("calibrated", "probabilities")]
    assert losses[0] < min(0.8 * losses[1], np.log(classes))


def test_a_row_alone_may_lack_a_vector():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"u": list(rng.random((60, 3))), "v": [None, *rng.random((59, 3))]})
    chain = [ops.Softmax("v", "p"), ops.Add(["u", "v"], "sum"), ops.Gather("v", "most")]
    chain += [ops.Argmax("p", "best"), ops.Log("v")]
    model = sw.Regressor(before=chain, **QUICK).fit(X, rng.random(60))
    assert model.predict(X[:1])[0] == model.predict(X)[0]


def test_a_search_takes_ops(tmp_path):
    train, once = houses(120), {"max_iterations": 1, "folds": 2, "candidate_pool": ["linear"]}
    after = [ops.Log("prediction", "log")]
    model = sw.AutoRegressor(before=BEFORE, after=after, **once).fit(train, "price")
    expected = sw.AutoRegressor(**once).fit(by_hand(train), "price").predict(by_hand(train))
    model.save(tmp_path / "m.sapwood")
    assert_array_equal(sw.load(tmp_path / "m.sapwood").predict(train), expected)
    assert_allclose(model.run(train[expected > 0])["log"], np.log(expected[expected > 0]))


def test_files_get_their_ops_or_are_refused(tmp_path):
    train = houses()
    train.to_parquet(path := tmp_path / "rows.parquet")
    model = sw.Regressor(before=[*BEFORE, ops.Filter("area", max=5)], **QUICK).fit(path, "price")
    assert_array_equal(model.predict(path), model.predict(train))
    assert (
        model.evaluate(path) == model.evaluate(train) == model.evaluate(train.query("area < 148.4"))
    )
    with pytest.raises(sw.ParameterError, match="`before` needs the table in memory"):
        model.set_params(memory_limit="1GB").fit(path, "price")


def test_a_saved_pipeline_gives_the_same_output_on_the_command_line(command, tmp_path):
    frame = houses()
    frame["dear"] = np.where(frame.pop("price") > 250, "yes", "no")
    before = [
        ops.Fill("rooms", strategy="median"),
        ops.Clip("area", quantiles=[0.05, 0.95]),
        *BEFORE,
        ops.Hash(["street", "rooms"], "cross", buckets=16),
        ops.Cast("street", to="category"),
        ops.Split("extras", separator=";"),
        ops.DateParts("sold", parts=["year", "day_of_week"]),
        ops.Noise("each", scale=0.1),
    ]
    after = [
        ops.Calibrate("probability", "calibrated", folds=2),
        ops.Threshold("calibrated", "buy"),
    ]
    after += [ops.TopK("probabilities", "order", k=2)]
    model = sw.Classifier(before=before, after=after, **QUICK).fit(frame, "dear")
    model.save(path := tmp_path / "m.sapwood")
    expected = model.run(frame)
    assert_array_equal(sw.load(path).run(frame)["calibrated"], expected["calibrated"])
    assert sw.load(path).after == after
    later = frame.drop(columns=["dear", "id"])
    # Alone, these rows' cells look like whole numbers or like nothing at all.
    for rows in (later.index >= 0, (later["street"] == "007") & later["rooms"].isna()):
        later[rows].to_csv(tmp_path / "new.csv", index=False)
        printed = pl.read_csv(command("predict", path, "new.csv").stdout.encode())
        for key in ("prediction", "calibrated", "buy"):
            assert_array_equal(printed[key], expected[key][rows])
        assert_array_equal(printed["probability_yes"], expected["probability"][rows])
        assert_array_equal(printed["order_0", "order_1"], expected["order"][rows])


def double(values):
    return 2 * values


def test_scikit_learn_pickles_and_custom_ops(tmp_path):
    train = houses()
    X, y = train[["area", "rooms", "id"]], train["price"]
    chain = [*BEFORE, ops.Custom("area", function=double)]
    model = sw.Regressor(before=chain, **QUICK)
    assert model.get_params()["before"] is chain
    assert clone(model).before == chain
    assert "before=[Log(inputs='area'), Divide(" in repr(model)
    grid = {"before": [[ops.Select("id")], ops.Pipeline(chain)]}
    assert GridSearchCV(model, grid, cv=2).fit(X, y).best_index_ == 1
    copied = pickle.loads(pickle.dumps(model.fit(X, y)))
    assert_array_equal(copied.predict(X), model.predict(X))
    assert_array_equal(copied.partition(X[:2], 0), model.partition(X, 0)[:2])
    with pytest.raises(ValueError, match="custom op `double`"):
        model.save(tmp_path / "m.sapwood")
    assert not list(tmp_path.iterdir())
    with pytest.raises(ZeroDivisionError):
        sw.Regressor(before=[ops.Custom("area", function=lambda area: 1 / 0)]).fit(X, y)
