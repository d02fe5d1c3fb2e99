"""The time to predict with a peer's model, in its own library and once Sapwood has imported it."""

import pickle
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np

from .. import bars, cases
from ..engines import ENGINES, LIGHTGBM, SAPWOOD, THREADS, XGBOOST
from ..models import CALLS, Fitted, fit_each
from ..options import Options
from ..report import Ratio, Row, Table, ratio, time_ratio
from ..timing import isolated, race

CASES = [cases.TALL, cases.TALL_8, cases.WIDE, cases.FLIGHTS, cases.LETTER]


def run(options: Options) -> Iterator[Table]:
    asked = [ENGINES[name] for name in options.engines]
    peers = [each for each in (XGBOOST, LIGHTGBM) if each in asked and SAPWOOD in asked]
    rows, ratios = [], []
    for case, data in cases.chosen(CASES, options):
        for theirs in fit_each(peers, case, data):
            rows.append(row := {"Case": case.name} | _compare(theirs, options))
            ratios.append(Ratio(bars.OTHER, f"imported, {case.name}", row["Model"], row["Batch"]))
    yield Table("Imported models: their own library's time / Sapwood's", rows, ratios)


def _imported(theirs: Fitted) -> tuple[bytes, float]:
    """The pickled import, and its largest error as a share of the largest prediction."""
    model = pickle.loads(theirs.pickled)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        getattr(model, "booster_", model).save_model(path)
        ours = import_module("sapwood").import_model(path).set_params(n_jobs=THREADS)
    expected = theirs.engine.predict(model, theirs.data.X_test)
    errors = np.abs(SAPWOOD.predict(ours, theirs.data.X_test) - expected)
    return pickle.dumps(ours), float(errors.max() / np.abs(expected).max())


def _compare(theirs: Fitted, options: Options) -> Row:
    pickled, error = isolated(partial(_imported, theirs))
    ours, engine = replace(theirs, engine=SAPWOOD, pickled=pickled), theirs.engine
    (own_batch,) = ours.batches()
    # The library's own call is never slower than its scikit-learn class.
    batch = theirs.batch(engine.name, engine.native)
    race([own_batch, batch], options)
    row: Row = {
        "Model": engine.name,
        "Rows": len(theirs.data.y_test),
        "Library, ms": ratio(batch.seconds, 1e-3),
        "Sapwood, ms": ratio(own_batch.seconds, 1e-3),
        "Batch": time_ratio(batch, own_batch),
        "Largest error": f"{error:.0e}",
        "One row, µs": None,
        "One row": None,
    }
    if isinstance(theirs.data.X, np.ndarray):
        own_single, single = ours.few_rows(1), theirs.few_rows(1)
        race([own_single, single], options)
        row["One row, µs"] = ratio(own_single.seconds, CALLS * 1e-6)
        row["One row"] = time_ratio(single, own_single)
    return row
