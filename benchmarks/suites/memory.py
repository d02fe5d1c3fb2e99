"""The peak resident size of a fit, beyond the caller's data."""

import multiprocessing
import re
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from ..cases import Case
from ..datasets import split_at
from ..engines import ENGINES, SAPWOOD, Engine, Settings
from ..options import Options
from ..report import Row, Table
from ..synthetic import large_table

CASES: list[Case] = []

ROWS = 10_000_000
FEATURES = 28
TEST_ROWS = 100_000
MB = 1_000_000


def run(options: Options) -> Iterator[Table]:
    """Measures Sapwood alone, or the chosen peers when it is not among the engines."""
    asked = [ENGINES[name] for name in options.engines]
    rows = options.scaled(ROWS)
    results = []
    for engine in [SAPWOOD] if SAPWOOD in asked else asked:
        # A forked process could reuse, unseen, memory that this one has freed.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            results.append(pool.submit(_measure, engine, rows).result())
    yield Table(f"Memory: {rows:,} rows of {FEATURES} float32 in memory, no file read", results)


def _measure(engine: Engine, rows: int) -> Row:
    data = split_at(rows, *large_table(rows + TEST_ROWS, FEATURES), classes=2)
    model = engine.estimator(Settings(), data)
    before = _status_bytes("VmRSS")
    start = time.perf_counter()
    model.fit(data.X, data.y)
    seconds = time.perf_counter() - start
    used = _status_bytes("VmHWM") - before
    bound = 2.5 * rows * FEATURES + 48 * rows + 100 * MB
    return {
        "Engine": engine.name,
        "Data, MB": (data.X.nbytes + data.y.nbytes) / MB,
        "Peak beyond it, MB": used / MB,
        "Bound, MB": bound / MB,
        "Peak / bound": used / bound,
        "Seconds": seconds,
        "Loss": data.loss(engine.predict(model, data.X_test)),
    }


def _status_bytes(field: str) -> int:
    (kibibytes,) = re.findall(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return int(kibibytes) * 1024
