"""Pipelines on their own: the contract, Gather, and each op against NumPy or polars."""

import copy
import datetime
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import sapwood as sw
from sapwood import ops

NAN = np.nan
EXAMPLES = {
    "x": np.array([[0, 1], [2, 3], [4, 5]]),
    "y": np.array([[9, 8], [7, 6], [5, 4]]),
    "z": np.arange(12).reshape(3, 2, 2),
    "i": np.array([1, 0, 1]),
    "j": np.array([0, 0, 1]),
    "column": np.array([[1], [0], [1]]),
    "none": [],
}


def run(op, mode="eval", **batch):
    return ops.Pipeline([op]).run(batch, mode)


def gathered(inputs, indices):
    outputs = [f"out{at}" for at in range(len(inputs))]
    results = run(ops.Gather(inputs, outputs, indices=indices), **EXAMPLES)
    return [results[key].tolist() for key in outputs]


@pytest.mark.parametrize(
    ("inputs", "indices", "expected"),
    [
        (["x"], "i", [[1, 2, 5]]),
        (["x"], "column", [[1, 2, 5]]),
        (["z"], "i", [[[2, 3], [4, 5], [10, 11]]]),
        (["x", "y"], "i", [[1, 2, 5], [8, 7, 4]]),
        (["x", "y"], ["i", "j"], [[1, 2, 5], [9, 7, 4]]),
        (["x", "y"], ["none", "j"], [[1, 3, 5], [9, 7, 4]]),
        (["x", "y"], ["i", "none"], [[1, 2, 5], [9, 7, 5]]),
        (["z"], "none", [[[2, 3], [6, 7], [10, 11]]]),
        (["x", "y"], None, [[1, 3, 5], [9, 7, 5]]),
    ],
)
def test_worked_examples_of_gather(inputs, indices, expected):
    assert gathered(inputs, indices) == expected


def test_gather_takes_no_one_or_all_keys_of_indices():
    for indices in (["i", "j"], ["i", "j", "i", "j"]):
        with pytest.raises(sw.ParameterError, match="give none, one, or one for each"):
            gathered(["x", "y", "y"], indices)


@pytest.mark.parametrize(
    ("indices", "message"),
    [
        ([0, -1, 0], "`i` at row index 1 is -1, which is out of range"),
        ([0, 0, 2], "`i` at row index 2 is 2, which is out of range"),
        (np.array([0, 2**64 - 1, 0], np.uint64), "row index 1 .* out of range"),
        ([1], "`i` has 1 rows, but `x` has 3"),
        ([0.0, 0.5, 1.0], "row index 1 is 0.5, but an index is a whole number"),
        ([0.0, NAN, 1.0], "row index 1 is missing"),
        ([[0, 1], [1, 0], [0, 0]], "one index a row"),
        (["a", "b", "c"], "not a number"),
    ],
)
def test_gather_refuses_bad_indices(indices, message):
    with pytest.raises(sw.DataError, match=rf"op 1 \(gather\).*{message}"):
        run(ops.Gather("x", "out", indices="i"), x=EXAMPLES["x"], i=indices)


DTYPES = ["bool", "int8", "uint8", "int16", "int32", "uint32", "int64", "uint64", "f2", "f4", "f8"]


@pytest.mark.parametrize("seed", range(4))
def test_gather_agrees_with_numpy(seed):
    rng = np.random.default_rng(seed)
    for trial in range(60):
        rows = 40_000 if trial == 0 else int(rng.integers(0, 30))
        shape = (rows, *rng.integers(1, 5, rng.integers(1, 4)))
        x = (rng.random(shape) * 120 * (rng.random(shape) < 0.7)).astype(rng.choice(DTYPES))
        if x.dtype.kind == "f":
            x[rng.random(shape) < 0.05] = NAN
        x = [x, np.asfortranarray(x), x[::-1], x.astype(x.dtype.newbyteorder())][trial % 4]
        index = rng.integers(0, shape[1], rows)
        given = index.astype(rng.choice(DTYPES[1:])).reshape([(rows,), (rows, 1)][trial % 2])
        picks = [ops.Gather("x", "picked", indices="i"), ops.Gather("x", "largest")]
        results = ops.Pipeline(picks).run({"x": x, "i": given})
        for key, expected in ("picked", x[np.arange(rows), index]), ("largest", x.max(axis=1)):
            assert_array_equal(results[key], expected.astype(expected.dtype.name), strict=True)


def test_gather_reads_lists_of_any_length_and_type():
    frame = pl.DataFrame({"x": [["a"], None, ["b", "c", "d"]], "i": [0, 5, 2]})
    picked = ops.Pipeline([ops.Gather("x", indices="i")]).run(frame)["x"]
    assert picked.tolist() == ["a", None, "d"]
    assert_array_equal(run(ops.Gather("x"), x=[[1.0, 4.0], [], [2.0]])["x"], [4, NAN, 2])


def test_python_lists_of_text_and_of_booleans_are_read_by_their_items():
    for lists, expected in [([["a", "b"], ["c"]], ["b", "c"]), ([[True, False], [True]], [0, 1])]:
        gather = ops.Gather(inputs="x", indices="i", outputs="picked")
        picked = run(gather, x=lists, i=[1, 0])["picked"]
        assert np.ravel(picked).tolist() == expected


def test_nothing_of_the_callers_is_changed():
    indices, batch = ["i"], {"x": np.ones((3, 2)), "i": np.zeros(3), "note": "kept"}
    chain = [ops.Gather("x", indices=indices), ops.Rename("i", "j")]
    results = ops.Pipeline(chain).run(batch)
    results["j"] += 1
    assert (indices, list(batch), results["note"]) == (["i"], ["x", "i", "note"], "kept")
    assert batch["x"].shape == (3, 2)
    assert not batch["i"].any()


def test_modes_and_their_negation():
    def modes(mode):
        pipeline = ops.Pipeline([ops.Log("x", mode=mode)])
        return [it for it in ("train", "eval", "test", "infer") if pipeline.selected(it)]

    assert modes({"!train", "!infer"}) == ["eval", "test"]
    assert modes(None) == modes([]) == ["train", "eval", "test", "infer"]
    assert modes("test") == ["test"]


@pytest.mark.parametrize(
    ("current", "expected"),
    [("a", [0, 1]), ("b", [0, 2]), ("c", [0, 2, 3]), ("", [0, 2, 3]), (None, [0, 1, 2, 3])],
)
def test_data_sets_and_their_negation(current, expected):
    names = [None, "a", "!a", ["!a", "!b"]]
    chain = [ops.Log("x", f"ran{at}", ds_id=ds_id) for at, ds_id in enumerate(names)]
    pipeline = ops.Pipeline(chain)
    assert pipeline.selected("eval", current) == [chain[at] for at in expected]
    if current is not None:
        assert list(pipeline.run({"x": [1]}, "eval", current))[1:] == [f"ran{i}" for i in expected]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ops.Log("x", mode={"train", "!eval"}), "cannot mix"),
        (lambda: ops.Log("x", mode=["!train", "!eval", "!test", "!infer"]), "never run"),
        (lambda: ops.Log("x", mode="predict"), "`predict` is not train"),
        (lambda: ops.Log("x", ds_id=["a", "!b"]), "cannot mix"),
        (lambda: ops.Log("x", ds_id=""), "not a ds_id"),
        (lambda: ops.Log("x", ds_id="a|b"), "not a ds_id"),
        (lambda: ops.Log(""), "not a key"),
        (lambda: ops.Log("a:b"), "not a key"),
        (lambda: ops.Log("x", "a|b|c"), "not a key"),
        (lambda: ops.Log(3), "must be text"),
        (lambda: ops.Log(), "needs `inputs`"),
        (lambda: ops.Log(["a", "b"], "c"), "one output for each input"),
        (lambda: ops.Log(["a", "b"], ["c", "c"]), "writes `c` twice"),
        (lambda: ops.Add("a"), "second input"),
        (lambda: ops.Clip("a", min=2, max=1), "in that order"),
        (lambda: ops.Clip("a", min=NAN), "in that order"),
        (lambda: ops.Fill("a"), "`value` or `strategy`"),
        (lambda: ops.Cast("a", to="double"), "expected one of `float`"),
        (lambda: ops.Hash("a", buckets=-1), "whole number"),
        (lambda: ops.Noise("a", scale=1, mode="!eval"), "cannot run in infer"),
        (lambda: ops.Pipeline([abs]), "sapwood.ops.Custom"),
        (lambda: ops.Pipeline([]).run({}, "serve"), "`serve` is not train"),
    ],
)
def test_what_makes_no_sense_is_refused_at_once(make, message):
    with pytest.raises(sw.ParameterError, match=message):
        make()


def test_an_absent_key_is_reported_with_its_op_before_any_op_runs():
    calls = []
    pipeline = ops.Pipeline(
        [
            ops.Custom("x", [], function=calls.append),
            ops.Gather("x", "g", indices="i", mode="!infer"),
            ops.Threshold("g", "f", threshold=2),
        ]
    )
    with pytest.raises(sw.DataError, match=r"op 3 \(threshold\) needs `g` in infer.*op 2 \(gather"):
        pipeline.run(EXAMPLES, "infer")
    assert not calls
    results = pipeline.run(EXAMPLES, "eval")
    assert (results["g"].tolist(), results["f"].tolist()) == ([1, 2, 5], [0, 1, 1])
    assert (pipeline.needs("eval"), pipeline.needs("infer")) == (["x", "i"], ["x", "g"])


def test_one_hot_with_smoothing():
    hot = run(ops.OneHot("label", classes=4, smoothing=0.2), label=[2])["label"]
    assert_allclose(hot, [[0.05, 0.05, 0.85, 0.05]])
    with pytest.raises(sw.DataError, match="is 4, which is out of range"):
        run(ops.OneHot("label", classes=4), label=[4])


A = np.array([-2.5, 0.0, 1e-310, 0.3, 7.0, NAN, 705.0, np.inf])
B = np.array([3, 0, 1, -4, 2, 5, 6, 7])


@pytest.mark.parametrize(
    ("op", "expected"),
    [
        (ops.Log("a", "out"), lambda: np.log(A)),
        (ops.Log("a", "out", offset=2.5), lambda: np.log(A + 2.5)),
        (ops.Exp("a", "out", offset=2), lambda: np.exp(A) - 2),
        (ops.Add(["a", "b"], "out", constant=1), lambda: A + B + 1),
        (ops.Subtract(["a", "b", "b"], "out"), lambda: A - B - B),
        (ops.Multiply("b", "out", constant=0.5), lambda: B / 2),
        (ops.Divide(["a", "b"], "out"), lambda: A / B),
        (ops.Average(["a", "b"], "out"), lambda: (A + B) / 2),
        (ops.Clip("a", "out", min=0, max=5), lambda: A.clip(0, 5)),
        (ops.Fill("a", "out", value=9), lambda: np.where(np.isnan(A), 9, A)),
        (ops.Threshold("a", "out", threshold=0.3), lambda: np.where(np.isnan(A), NAN, A >= 0.3)),
        (ops.Cast("b", "out", to="boolean"), lambda: B != 0),
        (ops.Stack(["a", "b"], "out"), lambda: np.column_stack([A, B])),
    ],
    ids=repr,
)
def test_ops_on_numbers_agree_with_numpy(op, expected):
    with np.errstate(all="ignore"):
        assert_allclose(run(op, a=A, b=B)["out"], expected(), rtol=1e-14)


def test_ops_on_scores_agree_with_numpy():
    scores = np.random.default_rng(0).normal(size=(9000, 2, 5)).round(1) * 300
    chain = [ops.Softmax("s", "p"), ops.Argmax("s", "best"), ops.TopK("s", ["top", "values"], k=3)]
    results = ops.Pipeline(chain).run({"s": scores})
    shares = np.exp(scores - scores.max(axis=-1, keepdims=True))
    assert_allclose(results["p"], shares / shares.sum(axis=-1, keepdims=True), atol=1e-15)
    assert_array_equal(results["best"], scores.argmax(axis=-1), strict=True)
    assert_array_equal(results["top"], np.argsort(-scores, kind="stable")[..., :3], strict=True)
    assert_array_equal(results["values"], -np.sort(-scores)[..., :3])
    assert_array_equal(run(ops.Argmax("s"), s=[[NAN, 1, 2], [NAN] * 3])["s"], [2, NAN])
    assert np.isnan(run(ops.Softmax("s"), s=[[NAN, 1, 2]])["s"]).all()


def test_select_drop_and_rename():
    batch = {"a": [1], "b": [2], "c": [3]}
    assert list(run(ops.Select(["c", "a"]), **batch)) == ["c", "a"]
    assert list(run(ops.Drop("b"), **batch)) == ["a", "c"]
    swapped = run(ops.Rename(["a", "b"], ["b", "a"]), **batch)
    assert {key: int(values[0]) for key, values in swapped.items()} == {"b": 1, "a": 2, "c": 3}
    with pytest.raises(sw.DataError, match=r"op 1 \(drop\) needs `d`"):
        run(ops.Drop("d"), **batch)


def test_casts():
    assert_array_equal(run(ops.Cast("a", to="integer"), a=["7", " -2.9", None])["a"], [7, -2, NAN])
    assert run(ops.Cast("a", to="text"), a=[7, None])["a"].tolist() == ["7", None]
    assert run(ops.Cast("a", to="time"), a=["2024-02-29"])["a"][0] == np.datetime64("2024-02-29")
    with pytest.raises(sw.DataError, match='row index 1 has "many", which is not a number'):
        run(ops.Cast("a", to="float"), a=["1", "many"])
    with pytest.raises(sw.DataError, match="row index 0 is inf"):
        run(ops.Cast("a", to="integer"), a=[np.inf])


def test_fill_keeps_the_type():
    ids = pd.array([2**60 + 1, None], dtype="Int64")
    assert run(ops.Fill("a", value=0), a=ids)["a"].tolist() == [2**60 + 1, 0]
    for texts in (["x", None], pd.Categorical(["x", None]), pl.Series(["x", None])):
        assert run(ops.Fill("a", value="?"), a=texts)["a"].tolist() == ["x", "?"]
    dates = np.array(["NaT"], "M8[D]")
    filled = run(ops.Fill("a", value=datetime.date(2020, 1, 2)), a=dates)["a"]
    assert filled[0] == np.datetime64("2020-01-02")


def test_date_parts_agree_with_polars():
    times = np.random.default_rng(0).integers(-(2**52), 2**52, 300_000).astype("M8[us]")
    times[:2] = "2024-02-29T23:59:59.999999", "NaT"
    parts = {"year": "year", "month": "month", "day": "day", "hour": "hour"}
    parts |= {"day_of_week": "weekday", "day_of_year": "ordinal_day"}
    results = run(ops.DateParts("t", parts=list(parts)), t=times)
    for part, method in parts.items():
        assert_array_equal(results[f"t_{part}"], getattr(pl.Series(times).dt, method)().to_numpy())
    days = run(ops.Subtract(["a", "b"], "days"), a=["2024-03-01T12:00"], b=["2024-02-28"])["days"]
    assert days.tolist() == [2.5]


def hashed(values, buckets=1000, **settings):
    return run(ops.Hash("a", buckets=buckets, **settings), a=values)["a"]


def test_a_hash_goes_by_value_and_is_even():
    assert len({hashed([it])[0] for it in (7, 7.0, "7", " 7 ", np.float32(7))}) == 1
    assert hashed([True])[0] == hashed(["TRUE"])[0]
    assert hashed(["2024-01-02"])[0] == hashed(np.array(["2024-01-02"], "M8[D]"))[0]
    assert np.isnan(hashed(["a", None])[1])
    for values in (np.arange(20_000), [f"user{it}" for it in range(20_000)]):
        counts = np.bincount(hashed(values, 20))
        assert len(counts) == 20
        assert abs(counts - 1000).max() < 130
        assert (hashed(values, 20) == hashed(values, 20, seed=1)).mean() < 0.06
    both = run(ops.Hash(["a", "b"], "ab", buckets=10**6), a=[1, 2, 1], b=[2, 1, 2])["ab"]
    assert both[0] == both[2] != both[1]


def test_split_makes_lists():
    texts = ["a, b", None, "", "é,,c "]
    expected = [["a", "b"], None, [], ["é", "c"]]
    for given in (texts, pl.Series(texts), pa.array(texts), pd.Categorical(texts)):
        assert run(ops.Split("t"), t=given)["t"].tolist() == expected
    table = ops.Pipeline([ops.Split("t", separator="::")]).run_to_arrow({"t": ["a::b:c"]})
    assert pa.table(table)["t"].to_pylist() == pl.DataFrame(table)["t"].to_list() == [["a", "b:c"]]


@pytest.mark.parametrize(
    ("op", "rows"),
    [
        (ops.Filter("flag"), [0, 3]),
        (ops.Filter("n", min=2, max=3), [1, 3]),
        (ops.Filter("n", present=False), [2]),
        (ops.Filter(["n", "city"], present=True), [0, 3]),
        (ops.Filter("city", one_of=["Oslo", "Rome"]), [0, 2]),
        (ops.Filter("city", none_of=["Oslo"]), [1, 3]),
        (ops.Filter("day", min=datetime.date(2024, 1, 3)), [2, 3]),
    ],
    ids=repr,
)
def test_a_filter_takes_the_same_rows_of_every_key(op, rows):
    batch = {"flag": [True, False, False, True], "n": [1, 2, NAN, 3], "row": np.arange(4)}
    batch |= {"city": ["Oslo", None, "Oslo", "Lima"], "day": pd.date_range("2024-01-01", periods=4)}
    results = run(op, **batch, matrix=np.eye(4))
    assert results["row"].tolist() == results["matrix"].argmax(axis=1).tolist() == rows


def test_filtered_rows_reach_no_later_op_and_errors_name_the_line(tmp_path):
    (tmp_path / "a.csv").write_text("ok,n\n0,junk\n1,4\n1,bad\n")
    pipeline = ops.Pipeline([ops.Filter("ok"), ops.Log("n")])
    with pytest.raises(sw.DataError, match=r'a\.csv, line 4: column `n` has "bad"'):
        pipeline.run(tmp_path / "a.csv")


def test_noise_and_blanks_are_keyed_by_seed_key_and_row():
    batch = {"a": np.zeros(30_000), "b": np.zeros(30_000), "keep": np.arange(30_000) % 3 == 0}
    chain = [ops.Noise(["a", "b"], scale=2), ops.Blank("b", probability=0.25)]
    noisy = ops.Pipeline(chain).run(batch, "train")
    assert_allclose(np.quantile(noisy["a"], [0.025, 0.5, 0.841]), [-3.92, 0, 2], atol=0.1)
    assert np.isnan(noisy["b"]).mean() == pytest.approx(0.25, abs=0.01)
    assert abs(np.nanmean(noisy["a"] * noisy["b"])) < 0.1
    filtered = ops.Pipeline([ops.Filter("keep"), *chain]).run(batch, "train", n_jobs=1)
    assert_array_equal(filtered["b"], noisy["b"][::3])
    assert (run(ops.Noise("a", scale=2, seed=1), "train", **batch)["a"] != noisy["a"]).all()
    assert not ops.Pipeline(chain).run(batch, "infer")["b"].any()


def test_ops_learn_in_fit_and_keep_it():
    values = np.append(np.random.default_rng(0).exponential(size=100), NAN)
    chain = [ops.Fill("a", it, strategy=it) for it in ("mean", "median")]
    chain += [
        ops.Clip("a", "clipped", quantiles=(0.1, 0.9)),
        ops.Fill("t", strategy="most_frequent"),
    ]
    pipeline = ops.Pipeline(chain)
    later = {"a": [NAN, -5, 99], "t": [None, "z", None]}
    with pytest.raises(sw.ParameterError, match=r"op 1 \(fill\) has yet to learn"):
        pipeline.run(later)
    pipeline.fit({"a": values, "t": ["x"] + ["y", None] * 50})
    for same in (pipeline, pickle.loads(pickle.dumps(pipeline)), copy.deepcopy(pipeline)):
        results = same.run(later)
        assert_allclose(results["mean"][0], np.nanmean(values))
        assert_allclose(results["median"][0], np.nanmedian(values))
        assert_allclose(results["clipped"][1:], np.nanquantile(values, [0.1, 0.9]))
        assert results["t"].tolist() == ["y", "z", "y"]
        assert list(same) == chain


@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
def test_calibration_undoes_overconfidence(method):
    rng = np.random.default_rng(0)
    log_odds = rng.normal(size=6000)
    true, claimed = 1 / (1 + np.exp(-log_odds)), 1 / (1 + np.exp(-3 * log_odds - 1))
    for given in (claimed, np.column_stack([1 - claimed, claimed])):
        batch = {"p": given, "y": rng.random(6000) < true}
        pipeline = ops.Pipeline([ops.Calibrate("p", method=method, target="y")]).fit(batch)
        calibrated = pipeline.run({"p": given})["p"].reshape(6000, -1)
        assert abs(calibrated[:, -1] - true).mean() < 0.025
    assert_allclose(calibrated.sum(axis=1), 1)


def test_a_function_as_an_op():
    def both(a, b, mode):
        return a + b, np.full(len(a), mode)

    results = run(ops.Custom(["a", "b"], ["sum", "mode"], function=both), a=[1, 2], b=[3, 4])
    assert (results["sum"].tolist(), results["mode"].tolist()) == ([4, 6], ["eval", "eval"])
    with pytest.raises(sw.DataError, match=r"op 1 \(both\): it gave 2 results for 1 outputs"):
        run(ops.Custom(["a", "b"], "sum", function=both), a=[1], b=[3])
    with pytest.raises(sw.DataError, match="gave 1 rows for `b`, not 2"):
        run(ops.Custom("a", "b", function=lambda a: a[:1]), a=[1, 2])
    with pytest.raises(ZeroDivisionError):
        run(ops.Custom("a", "b", function=lambda a: 1 / 0), a=[1])
