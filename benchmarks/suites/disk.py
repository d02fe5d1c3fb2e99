"""Training from Parquet files under a memory limit, beside XGBoost's external memory."""

import multiprocessing
import re
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn.metrics import log_loss

from ..cases import Case
from ..engines import SAPWOOD, THREADS, XGBOOST, Settings
from ..options import Options
from ..report import Row, Table
from ..synthetic import table_parts

CASES: list[Case] = []

ROWS = 50_000_000
FILE_ROWS = 1_000_000
TEST_ROWS = 200_000
FEATURES = [f"x{index}" for index in range(28)]
LIMIT = "1GB"
# The share of the files that is also trained on in memory.
IN_MEMORY = 0.2

Predict = Callable[[np.ndarray], np.ndarray]


def run(options: Options) -> Iterator[Table]:
    """One run of each, in a new process. The files and the scratch are in the temporary folder."""
    rows = options.scaled(ROWS)
    with tempfile.TemporaryDirectory() as folder:
        yield measure(*write(Path(folder), rows), options.engines)


def write(folder: Path, rows: int) -> tuple[list[Path], Path]:
    """The files to train on, and the one to test on."""
    sizes = [min(FILE_ROWS, rows - start) for start in range(0, rows, FILE_ROWS)]
    paths = [folder / f"train-{index:03}.parquet" for index in range(len(sizes))]
    test = folder / "test.parquet"
    parts = table_parts([*sizes, TEST_ROWS], len(FEATURES))
    for path, (X, y) in zip([*paths, test], parts, strict=True):
        table = pa.table([*X.T, y], names=[*FEATURES, "y"])
        pq.write_table(table, path, use_dictionary=False, row_group_size=250_000)
    return paths, test


def measure(paths: list[Path], test: Path, engines: list[str]) -> Table:
    few = paths[: max(1, round(IN_MEMORY * len(paths)))]
    contestants = [
        (f"{SAPWOOD.name}, {LIMIT} limit", _limited, paths),
        (f"{SAPWOOD.name}, in memory", _in_memory, few),
        (f"{XGBOOST.name}, external memory", _external, paths),
    ]
    rows = []
    for name, fit, files in contestants:
        if name.split(",")[0].lower() in engines:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                rows.append({"Engine": name} | pool.submit(_measure, fit, files, test).result())
    return Table("From disk: 28 float32 columns in Parquet, page cache warm", rows)


def _measure(fit: Callable[[list[Path]], Predict], paths: list[Path], test: Path) -> Row:
    peak = [0]

    def watch() -> None:
        while True:
            status = Path("/proc/self/status").read_text()
            peak[0] = max(peak[0], int(re.findall(r"RssAnon:\s*(\d+) kB", status)[0]) * 1024)
            time.sleep(0.02)

    threading.Thread(target=watch, daemon=True).start()
    start = time.perf_counter()
    predict = fit(paths)
    seconds, used = time.perf_counter() - start, peak[0]
    rows = sum(pq.read_metadata(path).num_rows for path in paths)
    X, y = _read(test)
    return {
        "Rows": rows,
        "Seconds": seconds,
        "Microseconds a row": 1e6 * seconds / rows,
        "Peak memory of its own, MB": used / 1e6,
        "Loss": log_loss(y, predict(X)),
    }


def _read(path: Path) -> tuple[np.ndarray, np.ndarray]:
    table = pq.read_table(path)
    return np.column_stack([table[name].to_numpy() for name in FEATURES]), table["y"].to_numpy()


def _limited(paths: list[Path], **limit: Any) -> Predict:
    import sapwood

    with tempfile.TemporaryDirectory() as folder:
        for path in paths:
            Path(folder, path.name).symlink_to(path)
        parameters = Settings().by_common_names() | {"memory_limit": LIMIT} | limit
        return sapwood.Classifier(**parameters).fit(folder, "y").predict_proba


def _in_memory(paths: list[Path]) -> Predict:
    return _limited(paths, memory_limit=None)


def _external(paths: list[Path]) -> Predict:
    import xgboost

    class Files(xgboost.DataIter):
        def reset(self) -> None:
            self.waiting = list(paths)

        def next(self, give: Any) -> bool:
            if not self.waiting:
                return False
            X, y = _read(self.waiting.pop(0))
            give(data=X, label=y)
            return True

    parameters = Settings().by_common_names() | {"objective": "binary:logistic"}
    rounds = parameters.pop("n_estimators")
    with tempfile.TemporaryDirectory() as folder:
        files = Files(cache_prefix=f"{folder}/cache")
        files.reset()
        data = xgboost.ExtMemQuantileDMatrix(files, max_bin=parameters["max_bin"], nthread=THREADS)
        booster = xgboost.train(parameters, data, rounds)
        del data
    return booster.inplace_predict
