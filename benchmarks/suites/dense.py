"""The MLP alone against scikit-learn's, on the tables' number columns."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from importlib import import_module
from statistics import median
from typing import Any

from sklearn.compose import TransformedTargetRegressor
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from .. import bars, cases, datasets
from ..datasets import Dataset
from ..engines import SAPWOOD, Model
from ..options import Options
from ..report import Ratio, Row, Table
from ..timing import Contestant, Trial, isolated, race

TABLES = [
    "letter",
    "california_housing",
    "dry_bean",
    "protein",
    "bike_sharing",
    "rand_health_insurance",
    "communities_crime",
    "concrete",
]
HIDDEN = [128, 128]
# An epoch's time is the difference between two fits, so that neither side's setup counts.
TIMED_EPOCHS = (2, 17)
TIMED_BATCH_ROWS = 256


def _numbers(name: str, options: Options) -> Dataset:
    """In single precision, which is the faster one for scikit-learn."""
    data = datasets.real_table(name, options)
    X, X_test = (it.select_dtypes("number").to_numpy("float32") for it in (data.X, data.X_test))
    return replace(data, X=X, X_test=X_test)


CASES = [cases.Case(name, partial(_numbers, name)) for name in TABLES]


def _sapwood(data: Dataset, folds: int | None = None, **settings: Any) -> Model:
    """A search of one candidate, which is the average of its folds unless it is not bagged."""
    sapwood = import_module(SAPWOOD.module)
    kind = sapwood.AutoClassifier if data.classes else sapwood.AutoRegressor
    pool = [{"kind": "mlp", "hidden": HIDDEN, "bagged": True, **settings}]
    alone = {"max_iterations": 1, "ensemblers": "mean", "verbose": False, "n_jobs": 1}
    return kind(candidate_pool=pool, folds=folds, **alone)


def _scikit_learn(data: Dataset, **settings: Any) -> Model:
    kind = MLPClassifier if data.classes else MLPRegressor
    network = kind(hidden_layer_sizes=HIDDEN, random_state=0, **settings)
    model = make_pipeline(SimpleImputer(), StandardScaler(), network)
    if data.classes:
        return model
    return TransformedTargetRegressor(model, transformer=StandardScaler(), check_inverse=False)


def _trial(make: Callable[[Dataset], Model], data: Dataset) -> Trial:
    threadpool_limits(1)
    warnings.filterwarnings("ignore", "Stochastic Optimizer")

    def loss(model: Model) -> float:
        return data.loss((model.predict_proba if data.classes else model.predict)(data.X_test))

    return Trial(partial(make(data).fit, data.X, data.y), loss)


def _loss(make: Callable[[Dataset], Model], data: Dataset) -> float:
    def fit() -> float:
        trial = _trial(make, data)
        return trial.score(trial.call())

    return isolated(fit)


def _accuracy(data: Dataset) -> Row:
    own = _loss(partial(_sapwood, folds=2, bagged=False), data)
    peers = [_loss(partial(_scikit_learn, early_stopping=it), data) for it in (False, True)]
    return {
        "Loss of one network": own,
        "Loss of the folds' average": _loss(_sapwood, data),
        "scikit-learn's loss": peers[0],
        "Its loss with early stopping": peers[1],
        "One network's / its better": own / min(peers),
    }


def _timed(data: Dataset, epochs: int) -> list[Contestant]:
    """Two folds of half the rows each make one pass over the table an epoch."""
    own = {"epochs": epochs, "patience": epochs, "batch_rows": TIMED_BATCH_ROWS}
    theirs = {"max_iter": epochs, "n_iter_no_change": epochs, "batch_size": TIMED_BATCH_ROWS}
    makers = {
        SAPWOOD.name: partial(_sapwood, folds=2, bins=1, number_width=1, **own),
        "scikit-learn": partial(_scikit_learn, **theirs),
    }
    return [Contestant(name, partial(_trial, make, data)) for name, make in makers.items()]


def _speed(data: Dataset, options: Options) -> Row:
    (few, many), (short, long) = TIMED_EPOCHS, [_timed(data, epochs) for epochs in TIMED_EPOCHS]
    race(short + long, options)
    own, theirs = (
        1e3 * (median(more.runs) - median(fewer.runs)) / (many - few)
        for fewer, more in zip(short, long, strict=True)
    )
    return {"Sapwood, ms": own, "scikit-learn, ms": theirs, "Ratio": theirs / own}


def run(options: Options) -> Iterator[Table]:
    chosen = [({"Table": case.name}, data) for case, data in cases.chosen(CASES, options)]
    rows = [row | _speed(data, options) for row, data in chosen]
    ratios = [Ratio(bars.OTHER, f"MLP, {it['Table']}", "scikit-learn", it["Ratio"]) for it in rows]
    yield Table("An epoch on one thread", rows, ratios)
    yield Table("Test loss of the MLP alone", [row | _accuracy(data) for row, data in chosen])
