"""The time to predict a batch and one row, on trees of the same shape."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from .. import cases
from ..datasets import Dataset, Features
from ..engines import (
    CATBOOST,
    ENGINES,
    LIGHTGBM,
    SAPWOOD,
    SCIKIT_LEARN,
    XGBOOST,
    Engine,
    Model,
    Prediction,
    Settings,
    onedal,
)
from ..options import Options
from ..report import Row, Table, ratio, time_ratio
from ..timing import Contestant, StoppedError, Trial, fastest_peer, find, isolated, race, warm_up

CASES = [cases.TALL, cases.TALL_8, cases.WIDE, cases.FLIGHTS, cases.LETTER]

OBLIVIOUS = SAPWOOD.variant("oblivious", grow_policy="oblivious")
ONEDAL = "oneDAL, XGBoost's model"
NATIVE = {XGBOOST.name: "native", LIGHTGBM.name: "native", CATBOOST.name: "column-major"}

# Enough rows to grow the same nearly full trees, in a fraction of the time.
TRAINING_ROWS = {"tall": 100_000, "tall-8": 300_000, "wide": 50_000}
SINGLE_ROWS = 500


@dataclass(frozen=True)
class Fitted:
    """A model, kept as a pickle so that only child processes run its engine."""

    engine: Engine
    data: Dataset
    pickled: bytes

    def batch(self, name: str, method: Callable[[Model, Features], Prediction]) -> Contestant:
        def prepare() -> Trial:
            call = method(pickle.loads(self.pickled), self.data.X_test)
            warm_up(call)
            return Trial(call, self.data.loss)

        return Contestant(name, prepare)

    def batches(self) -> Iterator[Contestant]:
        engine = self.engine
        yield self.batch(engine.name, lambda model, X: partial(engine.predict, model, X))
        if engine.name in NATIVE:
            yield self.batch(f"{engine.name}, {NATIVE[engine.name]}", engine.native)
        if engine == XGBOOST:
            yield self.batch(ONEDAL, onedal)

    def single_rows(self) -> Contestant:
        def prepare() -> Trial:
            model = pickle.loads(self.pickled)
            predict = getattr(model, "predict_proba", model.predict)
            X = self.data.X_test
            rows = [X[[row % len(X)]] for row in range(SINGLE_ROWS)]
            warm_up(partial(predict, rows[0]))
            return Trial(lambda: [predict(row) for row in rows], lambda _: 0.0)

        return Contestant(self.engine.name, prepare)


def run(options: Options) -> Iterator[Table]:
    asked = [ENGINES[name] for name in options.engines]
    engines = [
        each for each in (SAPWOOD, XGBOOST, LIGHTGBM, CATBOOST, SCIKIT_LEARN) if each in asked
    ]
    if SAPWOOD in engines:
        engines.insert(1, OBLIVIOUS)
    summary = []
    for case, data in cases.chosen(CASES, options):
        data = data.head(TRAINING_ROWS.get(case.name, len(data.y)))
        models = list(fit_each(engines, case.settings, data))
        batches = [each for model in models for each in model.batches()]
        race(batches, options)
        singles = [model.single_rows() for model in models if isinstance(data.X, np.ndarray)]
        race(singles, options)
        title = f"Prediction: {case.name}, {len(data.y_test):,} rows"
        yield Table(title, [_detail(each, batches, singles) for each in batches])
        summary.append({"Case": case.name} | _summary(batches, singles))
    yield Table("Prediction: the peer's time / Sapwood's", summary)


def fit_each(engines: Sequence[Engine], settings: Settings, data: Dataset) -> Iterator[Fitted]:
    def pickled(engine: Engine, own: Dataset) -> bytes:
        return pickle.dumps(engine.fit(settings, own))

    for engine in engines:
        own = engine.adapt(data)
        try:
            yield Fitted(engine, own, isolated(partial(pickled, engine, own)))
        except StoppedError as error:
            print(f"Skipped {engine.name}: its fit {error}.\n")


def _against_sapwood(name: str, contestants: list[Contestant]) -> float | None:
    same_shape = OBLIVIOUS if name.startswith((CATBOOST.name, OBLIVIOUS.name)) else SAPWOOD
    return time_ratio(find(contestants, name), find(contestants, same_shape.name))


def _detail(batch: Contestant, batches: list[Contestant], singles: list[Contestant]) -> Row:
    single = find(singles, batch.name)
    return {
        "Engine": batch.name,
        "Batch, ms": ratio(batch.seconds, 1e-3),
        "Batch / Sapwood's": _against_sapwood(batch.name, batches),
        "One row, µs": ratio(single.seconds, SINGLE_ROWS * 1e-6) if single else None,
        "One row / Sapwood's": _against_sapwood(batch.name, singles),
        "Loss": batch.score,
        "Note": batch.note,
    }


def _summary(batches: list[Contestant], singles: list[Contestant]) -> Row:
    peer = fastest_peer(singles)
    row: Row = {each.name: _against_sapwood(each.name, batches) for each in batches if each.is_peer}
    return row | {
        "Fastest peer for one row": peer.name if peer else None,
        "One row": time_ratio(peer, find(singles, SAPWOOD.name)),
    }
