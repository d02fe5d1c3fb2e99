"""Default and searched models in ONNX Runtime, against their own predictions."""

import tempfile
import time
import warnings
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np

from .. import cases, datasets
from ..engines import SAPWOOD, THREADS, Model
from ..options import Options
from ..report import Row, Table
from ..timing import isolated

TABLES = ["adult", "amazon_access", "california_housing", "letter"]
CASES = [cases.Case(name, partial(datasets.real_table, name)) for name in TABLES]

SEARCH_SECONDS = 5


def _compare(model: Model, data: datasets.Dataset) -> Row:
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        model.export(path := Path(folder) / "model.onnx")
        graph = path.read_bytes()
    runtime = import_module("onnxruntime")
    settings = runtime.SessionOptions()
    settings.intra_op_num_threads = THREADS
    start = time.perf_counter()
    session = runtime.InferenceSession(graph, settings)
    loading = time.perf_counter() - start
    X = data.X_test
    feed = {
        it.name: X[it.name].astype(object).fillna("").to_numpy()
        if it.type == "tensor(string)"
        else X[it.name].to_numpy(float)
        for it in session.get_inputs()
    }
    start = time.perf_counter()
    [found] = session.run(["probabilities" if data.classes else "prediction"], feed)
    seconds = time.perf_counter() - start
    own = model.predict_proba(X) if data.classes else model.predict(X)
    return {
        "Largest relative difference": f"{np.max(np.abs(found - own) / np.abs(own)):.1e}",
        "File, MB": len(graph) / 1e6,
        "Load, s": loading,
        "A row, µs": 1e6 * seconds / len(X),
    }


def _measure(data: datasets.Dataset, is_searched: bool) -> Row:
    kind = ("Auto" if is_searched else "") + ("Classifier" if data.classes else "Regressor")
    budget = {"time_budget": SEARCH_SECONDS, "verbose": False} if is_searched else {}
    model = getattr(import_module(SAPWOOD.module), kind)(n_jobs=THREADS, **budget)
    return {"Model": kind} | _compare(model.fit(data.X, data.y), data)


def run(options: Options) -> Iterator[Table]:
    rows = [
        {"Table": case.name} | isolated(partial(_measure, data, is_searched))
        for case, data in cases.chosen(CASES, options)
        for is_searched in (False, True)
    ]
    yield Table("ONNX Runtime on the test rows, single runs", rows)
