"""A fit on a local Dask cluster, beside `xgboost.dask` and `lightgbm.dask`, and what it sends."""

import logging
import time
from collections.abc import Iterator
from typing import Any

from sklearn.metrics import log_loss

from ..cases import Case
from ..engines import THREADS, Settings
from ..options import Options
from ..report import Row, Table
from ..synthetic import table_parts

CASES: list[Case] = []

ROWS = 10_000_000
PARTITIONS = 10
TEST_ROWS = 200_000
FEATURES = 28


def run(options: Options) -> Iterator[Table]:
    """A worker process for each thread. The partitions are in their memory before any fit."""
    import dask.array as da
    from distributed import Client, LocalCluster, wait

    size = options.scaled(ROWS) // PARTITIONS
    cluster = LocalCluster(
        n_workers=THREADS, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster) as client:
        parts = table_parts([TEST_ROWS] + [size] * PARTITIONS, FEATURES)
        X_test, y_test = next(parts)
        workers, chunks = sorted(client.nthreads()), []
        for index, part in enumerate(parts):
            futures = client.scatter(list(part), workers=workers[index % THREADS], hash=False)
            chunks.append(
                [
                    da.from_delayed(at, it.shape, it.dtype)
                    for at, it in zip(futures, part, strict=True)
                ]
            )
        X, y = (da.concatenate(list(each)).persist() for each in zip(*chunks, strict=True))
        wait([X, y])

        seconds: dict[str, list[float]] = {}
        losses, traffic = {}, _Traffic()
        for _ in range(options.repeats):
            for name, fit in _FITS.items():
                if name in options.engines:
                    start = time.perf_counter()
                    model = fit(X, y)
                    seconds.setdefault(name, []).append(time.perf_counter() - start)
                    losses[name] = log_loss(y_test, model(X_test))
    medians = {name: sorted(runs)[len(runs) // 2] for name, runs in seconds.items()}
    rows: list[Row] = [
        {"Engine": name, "Seconds": each, "Loss": losses[name]} for name, each in medians.items()
    ]
    yield Table(f"On {THREADS} Dask workers: {size * PARTITIONS:,} rows of {FEATURES}", rows)
    yield Table("What one worker sent", traffic.rows[:1])


class _Traffic(logging.Handler):
    """Reads the figures that a fit logs."""

    def __init__(self) -> None:
        super().__init__()
        self.rows: list[Row] = []
        log = logging.getLogger("sapwood.dask")
        log.setLevel(logging.INFO)
        log.addHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        _, sent, exchanges = record.args
        layers = Settings().rounds * Settings().depth
        self.rows.append(
            {
                "MB": sent / 1e6,
                "Exchanges": exchanges,
                "kB a layer": sent / 1e3 / layers,
                "Exchanges a layer": exchanges / layers,
            }
        )


def _settings() -> dict[str, Any]:
    return Settings().by_common_names() | {"n_jobs": 1}


def _sapwood(X: Any, y: Any) -> Any:
    import sapwood.dask

    return sapwood.dask.fit(sapwood.Classifier(**_settings()), X, y).predict_proba


def _xgboost(X: Any, y: Any) -> Any:
    from xgboost.dask import DaskXGBClassifier

    return DaskXGBClassifier(**_settings()).fit(X, y).get_booster().inplace_predict


def _lightgbm(X: Any, y: Any) -> Any:
    """Without quantised gradients, with which it diverges on a cluster."""
    from lightgbm import DaskLGBMClassifier

    own = {"num_leaves": 2 ** Settings().depth, "min_child_samples": 1, "verbose": -1}
    return DaskLGBMClassifier(**_settings(), **own).fit(X, y).to_local().predict_proba


_FITS = {
    "sapwood": _sapwood,
    "xgboost": _xgboost,
    "lightgbm": _lightgbm,
}
