"""Reading CSV and Parquet against polars, and the way from a CSV file to a saved model."""

import pickle
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd

from .. import bars, cases
from ..datasets import Dataset
from ..engines import ENGINES, SAPWOOD, Engine, Settings
from ..options import Options
from ..report import Row, Table, speed_up, time_ratio
from ..timing import (
    WARM_UP_ROWS,
    Contestant,
    Trial,
    accurate,
    fastest_peer,
    find,
    isolated,
    race,
    warm_up,
)

CASES = [cases.TALL, cases.SKEWED, cases.FLIGHTS]

TARGET = "target"
STUMP = Settings(rounds=1, depth=1)


def _polars() -> Any:
    # Its threads would not survive a fork, so only the timed processes import it.
    return import_module("polars")


def _frame(X: Any) -> pd.DataFrame:
    return X if isinstance(X, pd.DataFrame) else pd.DataFrame(X).add_prefix("x")


def _write(data: Dataset, folder: Path) -> None:
    frame = _polars().from_pandas(_frame(data.X).assign(**{TARGET: data.y}))
    for stem, rows in (("data", frame), ("head", frame[:WARM_UP_ROWS])):
        rows.write_csv(folder / f"{stem}.csv")
        rows.write_parquet(folder / f"{stem}.parquet")


def _contestant(
    name: str, path: Path, work: Callable[[Path], Any], score: Callable[[Any], float] = len
) -> Contestant:
    def prepare() -> Trial:
        warm_up(partial(work, path.with_stem("head")))
        return Trial(partial(work, path), score)

    return Contestant(name, prepare)


def _read(path: Path) -> Any:
    return getattr(_polars(), f"read_{path.suffix[1:]}")(path)


def _reading(case: str, data: Dataset, path: Path, options: Options) -> Table:
    """Sapwood has no call that only reads, so both ways end in a one-split model's work."""

    def fit(X: Any) -> Any:
        return [SAPWOOD.estimator(STUMP, data).fit(X, TARGET)]

    (model,) = pickle.loads(isolated(lambda: pickle.dumps(fit(path.with_stem("head")))))
    alone = _contestant("polars", path, _read)
    race([alone], options)
    name, ratios = f"{case}{path.suffix}", []
    row: Row = {"File": name, "MB": path.stat().st_size / 1e6, "polars reads, s": alone.seconds}
    for task, work in (("Predict", model.predict), ("Fit", fit)):
        own = _contestant(SAPWOOD.name, path, work)
        peer = _contestant("polars", path, lambda path, work=work: work(_read(path)))
        race([own, peer], options)
        row |= {f"{task} through polars, s": peer.seconds, f"{task} from the file, s": own.seconds}
        ratios += speed_up(bars.OTHER, f"{task.lower()} from {name}", own, peer)
    return Table("Reading a file", [row], ratios)


def _training(engine: Engine, settings: Settings, data: Dataset, path: Path) -> Contestant:
    has_categories = isinstance(data.X, pd.DataFrame)

    def own(path: Path) -> Any:
        model = engine.estimator(settings, data).fit(path, TARGET)
        model.save(path.with_suffix(".model"))
        return model, data

    def peer(path: Path) -> Any:
        polars, frame = _polars(), _read(path)
        y, X = frame[TARGET].to_numpy(), frame.drop(TARGET)
        X = (
            X.cast({polars.String: polars.Categorical}).to_pandas()
            if has_categories
            else X.to_numpy()
        )
        read = engine.adapt(replace(data, X=X, y=y))
        model = engine.fit(settings if len(y) > WARM_UP_ROWS else STUMP, read)
        path.with_suffix(".model").write_bytes(pickle.dumps(model))
        return model, replace(data, X=X)

    def score(fitted: tuple[Any, Dataset]) -> float:
        model, seen = fitted
        test = data.X_test.copy()
        # XGBoost refuses a category that the file did not have.
        for name in test.select_dtypes("category") if has_categories else ():
            test[name] = test[name].cat.set_categories(seen.X[name].cat.categories)
        return data.loss(engine.predict(model, engine.adapt(replace(seen, X_test=test)).X_test))

    return _contestant(engine.name, path, own if engine is SAPWOOD else peer, score)


def run(options: Options) -> Iterator[Table]:
    reading, training, ratios = [], [], []
    for case, data in cases.chosen(CASES, options):
        with tempfile.TemporaryDirectory() as name:
            text = Path(name) / "data.csv"
            isolated(partial(_write, data, text.parent))
            for path in (text, text.with_suffix(".parquet")):
                reading.append(_reading(case.name, data, path, options))
            timed = [_training(ENGINES[it], case.settings, data, text) for it in options.engines]
            race(timed, options, accurate)
        own, best = find(timed, SAPWOOD.name), fastest_peer(accurate(timed))
        ratios += speed_up(bars.CSV_TO_MODEL, case.name, own, best)
        training.append(
            {
                "Case": case.name,
                "Sapwood, s": own and own.seconds,
                "Fastest peer": best and best.name,
                "polars and that peer, s": best and best.seconds,
                "Ratio": time_ratio(best, own),
                "Sapwood's loss": own and own.score,
                "That peer's loss": best and best.score,
            }
        )
    yield Table.joined("Reading a file", reading)
    yield Table("From a CSV file to a saved model", training, ratios)
