"""The time to compute Shapley values, on trees of the same shape."""

import pickle
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from importlib import import_module

import numpy as np

from .. import bars, cases
from ..datasets import Features
from ..engines import ENGINES, LIGHTGBM, SAPWOOD, THREADS, XGBOOST, Model
from ..models import Fitted, fit_each
from ..options import Options
from ..report import Row, Table, ratio, speed_up, time_ratio
from ..timing import Contestant, StoppedError, Trial, fastest_peer, find, isolated, race, warm_up

CASES = [cases.TALL, cases.TALL_8]

ROWS = 5000
WARM_UP_ROWS = 64


def _sapwood(model: Model, X: Features) -> np.ndarray:
    return model.explain(X).values


def _xgboost(model: Model, X: Features) -> np.ndarray:
    rows = import_module(XGBOOST.module).DMatrix(X, nthread=THREADS)
    return model.get_booster().predict(rows, pred_contribs=True)[:, :-1]


def _lightgbm(model: Model, X: Features) -> np.ndarray:
    return model.booster_.predict(X, pred_contrib=True, num_threads=THREADS)[:, :-1]


VALUES = {SAPWOOD.name: _sapwood, XGBOOST.name: _xgboost, LIGHTGBM.name: _lightgbm}
LEAVES = {
    SAPWOOD.name: lambda model: sum(
        model.tree_text(tree).count("] leaf ") for tree in range(model.n_estimators_)
    ),
    XGBOOST.name: lambda model: "".join(model.get_booster().get_dump()).count("leaf="),
    LIGHTGBM.name: lambda model: sum(
        tree["num_leaves"] for tree in model.booster_.dump_model()["tree_info"]
    ),
}


def _contestant(fitted: Fitted) -> Contestant:
    def prepare() -> Trial:
        values = partial(VALUES[fitted.engine.name], pickle.loads(fitted.pickled))
        X = fitted.data.X_test
        warm_up(partial(values, X[:WARM_UP_ROWS]))
        return Trial(partial(values, X), lambda found: float(np.abs(found).mean()))

    return Contestant(fitted.engine.name, prepare)


def _detail(fitted: Fitted, timed: Contestant, own: Contestant | None) -> Row:
    try:
        leaves = isolated(lambda: LEAVES[timed.name](pickle.loads(fitted.pickled)))
    except StoppedError:
        leaves = None
    return {
        "Engine": timed.name,
        "Leaves": leaves,
        "A row, µs": ratio(timed.seconds, len(fitted.data.y_test) * 1e-6),
        "Time / Sapwood's": time_ratio(timed, own),
        "Mean size of a value": timed.score,
        "Note": timed.note,
    }


def run(options: Options) -> Iterator[Table]:
    engines = [ENGINES[name] for name in options.engines if ENGINES[name].name in VALUES]
    rows = options.scaled(ROWS)
    for case, data in cases.chosen(CASES, options):
        data = replace(data, X_test=data.X_test[:rows], y_test=data.y_test[:rows])
        models = list(fit_each(engines, case, data))
        timed = [_contestant(model) for model in models]
        race(timed, options)
        own = find(timed, SAPWOOD.name)
        details = [_detail(*each, own) for each in zip(models, timed, strict=True)]
        ratios = speed_up(bars.OTHER, f"Shapley values, {case.name}", own, fastest_peer(timed))
        yield Table(f"Shapley values: {case.name}, {len(data.y_test):,} rows", details, ratios)
