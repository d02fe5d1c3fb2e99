"""Gather against NumPy and every other op against polars, each in the peer's own containers."""

import math
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from .. import bars
from ..engines import SAPWOOD, THREADS
from ..options import Options
from ..report import Ratio, Row, Table
from ..timing import isolated

CASES: list[Any] = []

ROWS = 10_000_000
CLASSES = 4
# A call this short is repeated, so that the clock and the caches do not decide its time.
SHORTEST_SECONDS = 0.02


def _timed(own: Callable[[], Any], peer: Callable[[], Any], name: str, options: Options) -> Row:
    def once(call: Callable[[], Any], times: int) -> float:
        start = time.perf_counter()
        for _ in range(times):
            call()
        return (time.perf_counter() - start) / times

    calls = [(call, math.ceil(SHORTEST_SECONDS / once(call, 1))) for call in (own, peer)]
    runs = [[once(*call) for call in calls] for _ in range(options.repeats)]
    ours, theirs = (1000 * statistics.median(each) for each in zip(*runs, strict=True))
    return {"Sapwood, ms": ours, f"{name}, ms": theirs, "Ratio": theirs / ours}


def _gather(options: Options) -> list[Row]:
    ops, rng, rows = import_module("sapwood.ops"), np.random.default_rng(0), options.scaled(ROWS)
    x, index, every = rng.random((rows, CLASSES)), rng.integers(0, 2, rows), np.arange(rows)
    cube = x.reshape(rows, 2, -1)
    cases = {
        f"[rows, {CLASSES}] by indices": (x, "i", lambda: x[every, index]),
        f"[rows, {CLASSES}] of float32": (s := x.astype(np.float32), "i", lambda: s[every, index]),
        f"[rows, 2, {CLASSES // 2}] by indices": (cube, "i", lambda: cube[every, index]),
        f"[rows, {CLASSES}], the maximum": (x, None, lambda: x.max(axis=1)),
    }
    table = []
    for name, (values, indices, peer) in cases.items():
        pipeline = ops.Pipeline([ops.Gather("x", "out", indices=indices)])
        own = partial(pipeline.run, {"x": values, "i": index}, n_jobs=THREADS)
        assert np.array_equal(own()["out"], peer())
        table.append({"Gather": name, **_timed(own, peer, "NumPy", options)})
    return table


def _frame(pl: Any, rows: int) -> Any:
    rng = np.random.default_rng(0)
    words = pl.Series([f"street {number}" for number in range(1000)])
    lists = pl.Series([f"tag{n % 7},tag{n % 11},tag{n % 13}" for n in range(1000)])
    picks, gaps = rng.integers(0, 1000, rows), pl.Series(rng.random(rows) < 0.1)
    frame = pl.DataFrame(
        {
            "a": 100 * rng.random(rows),
            "b": rng.random(rows),
            "id": rng.integers(0, 10**9, rows),
            "label": picks % CLASSES,
            "time": rng.integers(0, 2 * 10**15, rows).astype("M8[us]"),
            "word": words.gather(picks),
            "tags": lists.gather(picks),
            "scores": rng.random((rows, CLASSES)),
        }
    )
    holes = pl.when(~gaps).then(pl.col("a", "word")).name.suffix("_gaps")
    return frame.with_columns(holes).rechunk()


def _equivalents(ops: Any, pl: Any) -> dict[str, tuple[Any, Any]]:
    """Each op with a polars expression for its output, or a function of the frame."""
    a, b, word, scores = pl.col("a"), pl.col("b"), pl.col("word"), pl.col("scores")
    score = [scores.arr.get(at) for at in range(CLASSES)]
    raised = [(each - pl.max_horizontal(score)).exp() for each in score]
    # polars draws no random numbers but by hashing.
    uniform = [pl.int_range(pl.len()).hash(seed) / 2.0**64 for seed in (0, 1)]
    normal = (-2 * uniform[0].log()).sqrt() * (2 * math.pi * uniform[1]).cos()
    streets = ["street 1", "street 20", "street 300"]
    return {
        "select": (ops.Select("a"), lambda frame: frame.select("a")),
        "drop": (ops.Drop("a"), lambda frame: frame.drop("a")),
        "rename": (ops.Rename("a", "c"), lambda frame: frame.rename({"a": "c"})),
        "cast to float": (ops.Cast("id", to="float"), pl.col("id").cast(pl.Float64)),
        "cast to integer": (ops.Cast("a", to="integer"), a.cast(pl.Int64)),
        "cast to category": (ops.Cast("word", to="category"), word.cast(pl.Categorical)),
        "fill numbers": (ops.Fill("a_gaps", value=0.5), pl.col("a_gaps").fill_null(0.5)),
        "fill text": (ops.Fill("word_gaps", value="none"), pl.col("word_gaps").fill_null("none")),
        "clip": (ops.Clip("a", min=10, max=90), a.clip(10, 90)),
        "log": (ops.Log("a"), a.log()),
        "exp": (ops.Exp("a"), a.exp()),
        "add": (ops.Add(["a", "b"], "c"), a + b),
        "subtract": (ops.Subtract(["a", "b"], "c"), a - b),
        "multiply": (ops.Multiply("a", constant=3), a * 3),
        "divide": (ops.Divide(["a", "b"], "c"), a / b),
        "average": (ops.Average(["a", "b"], "c"), (a + b) / 2),
        "month": (ops.DateParts("time", parts="month"), pl.col("time").dt.month()),
        "day of week": (ops.DateParts("time", parts="day_of_week"), pl.col("time").dt.weekday()),
        "hour": (ops.DateParts("time", parts="hour"), pl.col("time").dt.hour()),
        "hash integers": (ops.Hash("id", buckets=1000), pl.col("id").hash() % 1000),
        "hash text": (ops.Hash("word", buckets=1000), word.hash() % 1000),
        "split": (ops.Split("tags"), pl.col("tags").str.split(",")),
        "filter by bound": (ops.Filter("a", min=50), lambda frame: frame.filter(a >= 50)),
        "filter by text": (
            ops.Filter("word", one_of=streets),
            lambda frame: frame.filter(word.is_in(streets)),
        ),
        "noise": (ops.Noise("a", scale=1), a + normal),
        "blank": (ops.Blank("a", probability=0.1), pl.when(uniform[0] >= 0.1).then(a)),
        "stack": (ops.Stack(["a", "b"], "c"), pl.concat_arr(a, b)),
        "gather": (ops.Gather("scores", indices="label"), scores.arr.get(pl.col("label"))),
        "softmax": (
            ops.Softmax("scores"),
            pl.concat_arr([each / pl.sum_horizontal(raised) for each in raised]),
        ),
        "argmax": (ops.Argmax("scores"), scores.arr.arg_max()),
        "top 2": (ops.TopK("scores", ["at", "top"], k=2), scores.arr.sort().arr.tail(2)),
        "threshold": (ops.Threshold("b"), (b >= 0.5).cast(pl.Float64)),
        "one-hot": (
            ops.OneHot("label", classes=CLASSES),
            pl.concat_arr([(pl.col("label") == at).cast(pl.Float64) for at in range(CLASSES)]),
        ),
        "calibrate": (
            ops.Calibrate("b", target="sure"),
            1 / (1 + (0.1 - 0.5 * (b / (1 - b)).log()).exp()),
        ),
    }


def _others(options: Options) -> list[Row]:
    ops, pl = import_module("sapwood.ops"), import_module("polars")
    whole, table = _frame(pl, options.scaled(ROWS)), []
    for name, (op, equivalent) in _equivalents(ops, pl).items():
        pipeline = ops.Pipeline([op])
        frame = whole.select(*dict.fromkeys([*pipeline.needs("train"), "b"]))
        if isinstance(op, ops.Calibrate):
            pipeline.fit(frame.head(1000).with_columns(sure=pl.col("b") > 0.5))
        own = partial(pipeline.run_to_arrow, frame, "train", n_jobs=THREADS)
        peer = partial(equivalent, frame) if callable(equivalent) else None
        peer = peer or frame.lazy().with_columns(out=equivalent).collect
        table.append({"Op": name, **_timed(own, peer, "polars", options)})
    return table


def run(options: Options) -> Iterator[Table]:
    if SAPWOOD.module in options.engines:
        rows = f"{options.scaled(ROWS):,} rows"
        for title, peer, measure in (("Gather", "NumPy", _gather), ("Op", "polars", _others)):
            table = isolated(partial(measure, options))
            ratios = [Ratio(bars.OPS, row[title], peer, row["Ratio"]) for row in table]
            yield Table(f"Ops on {rows}: {peer}'s time / Sapwood's", table, ratios)
