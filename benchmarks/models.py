"""Fitted models, and the contestants that use them."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from .cases import Case
from .datasets import Dataset, Features
from .engines import CATBOOST, LIGHTGBM, XGBOOST, Engine, Model, Prediction, UnableError, onedal
from .timing import Contestant, StoppedError, Trial, isolated, warm_up

ONEDAL = "oneDAL, XGBoost's model"
NATIVE = {XGBOOST.name: "native", LIGHTGBM.name: "native", CATBOOST.name: "column-major"}

# Enough rows to grow the same nearly full trees, in a fraction of the time.
TRAINING_ROWS = {"tall": 100_000, "tall-8": 300_000}
USUAL_TRAINING_ROWS = 50_000
CALLS = 200


@dataclass(frozen=True)
class Fitted:
    """A model, kept as a pickle so that only child processes run its engine."""

    engine: Engine
    data: Dataset
    pickled: bytes

    def batch(self, name: str, method: Callable[[Model, Features], Prediction]) -> Contestant:
        def prepare() -> Trial:
            call = method(pickle.loads(self.pickled), self.data.packed().X_test)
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

    def few_rows(self, count: int, as_dicts: bool = False) -> Contestant:
        """`CALLS` calls of the scikit-learn class, each with `count` other rows."""

        def prepare() -> Trial:
            model, X = pickle.loads(self.pickled), self.data.X_test
            predict = getattr(model, "predict_proba", model.predict)
            starts = np.arange(CALLS) * count % (X.shape[0] - count)
            parts: list[Any] = [self.data.container(X[at : at + count].copy()) for at in starts]
            if as_dicts:
                assert isinstance(X, pd.DataFrame)
                parts = X.iloc[starts].to_dict("records")
                predict = self.engine.for_dicts(predict, X.dtypes.to_dict())
            warm_up(partial(predict, parts[0]))
            return Trial(lambda: [predict(part) for part in parts])

        return Contestant(self.engine.name, prepare)


def fit_each(engines: Sequence[Engine], case: Case, data: Dataset) -> Iterator[Fitted]:
    def pickled(engine: Engine, own: Dataset) -> bytes:
        return pickle.dumps(engine.fit(case.settings, own.packed()))

    data = data.head(TRAINING_ROWS.get(case.name, USUAL_TRAINING_ROWS))
    for engine in engines:
        try:
            own = engine.adapt(data)
            yield Fitted(engine, own, isolated(partial(pickled, engine, own)))
        except (StoppedError, UnableError) as error:
            print(f"Skipped {engine.name}: {error}.\n")
