"""Saving, loading, importing the package, and the command from start to exit."""

import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from .. import bars, cases, shapes
from ..datasets import Dataset
from ..engines import CATBOOST, ENGINES, LIGHTGBM, OBLIVIOUS, SAPWOOD, THREADS, XGBOOST, Model
from ..models import Fitted, fit_each
from ..options import Options
from ..report import Row, Table, ratio, speed_up
from ..timing import Contestant, Trial, isolated, race, warm_up

CASES = [
    cases.Case("float32-small", partial(shapes.load, "small", shapes.plain)),
    cases.TALL_8,
    cases.LETTER,
]

# Each engine's own file, in its quickest format.
SUFFIXES = {"sapwood": ".sapwood", "xgboost": ".ubj", "lightgbm": ".txt", "catboost": ".cbm"}
LOADERS: dict[str, Callable[[Any, str], Model]] = {
    "sapwood": lambda module, path: module.load(path),
    "xgboost": lambda module, path: module.Booster(model_file=path),
    "lightgbm": lambda module, path: module.Booster(model_file=path),
    "catboost": lambda module, path: module.CatBoost().load_model(path),
}

# The shortest program that does with a peer what the command does.
TRAIN_PROGRAM = """
import sys, polars, lightgbm
frame = polars.read_csv(sys.argv[1])
rows = lightgbm.Dataset(frame.drop("y").to_numpy(), frame["y"].to_numpy())
settings = dict(objective="binary", max_depth=6, num_leaves=64, num_threads={threads}, verbose=-1)
lightgbm.train(settings, rows, 100).save_model(sys.argv[2])
"""
PREDICT_PROGRAM = """
import sys, polars, lightgbm
rows = polars.read_csv(sys.argv[1]).drop("y").to_numpy()
found = lightgbm.Booster(model_file=sys.argv[2]).predict(rows, num_threads={threads})
polars.DataFrame(dict(y=found)).write_csv(sys.argv[3])
"""


def run(options: Options) -> Iterator[Table]:
    asked = [ENGINES[name] for name in options.engines]
    engines = [each for each in (SAPWOOD, XGBOOST, LIGHTGBM, CATBOOST) if each in asked]
    if SAPWOOD not in engines:
        return
    parts = []
    with tempfile.TemporaryDirectory() as name:
        for task, own, peers in _tasks(engines, Path(name), options):
            race([own, *peers], options)
            row: Row = {"Task": task}
            row |= {f"{it.name.split(',')[0]}, ms": ratio(it.seconds, 1e-3) for it in (own, *peers)}
            ratios = [it for peer in peers for it in speed_up(bars.OTHER, task, own, peer)]
            parts.append(Table(task, [row], sorted(ratios, key=lambda it: it.value)[:1]))
    yield Table.joined("Everyday tasks", parts)


Task = tuple[str, Contestant, list[Contestant]]


def _tasks(engines: list[Any], folder: Path, options: Options) -> Iterator[Task]:
    own, *peers = (_process(it.name, sys.executable, "-c", f"import {it.module}") for it in engines)
    yield "Start Python and import", own, peers
    for case, data in cases.chosen(CASES, options):
        models = {it.engine.name: it for it in fit_each([*engines, OBLIVIOUS], case, data)}
        shapes_ = {
            "depth-wise": (SAPWOOD, XGBOOST, LIGHTGBM),
            "oblivious": (OBLIVIOUS, CATBOOST),
        }
        for shape, alike in shapes_.items():
            fitted = [models[it.name] for it in alike if it.name in models]
            for task, contestant in (("Save", _saving), ("Load", _loading)):
                own, *peers = (contestant(each, folder) for each in fitted)
                yield f"{task}: {case.name}, {shape}", own, peers
        if data.classes == 2 and LIGHTGBM in engines:
            yield from _commands(case.name, data, folder)


def _path(fitted: Fitted, folder: Path) -> str:
    return str(folder / f"model{SUFFIXES[fitted.engine.module]}")


def _repeated(name: str, prepare: Callable[[], Callable[[], Any]]) -> Contestant:
    def trial() -> Trial:
        warm_up(call := prepare())
        return Trial(call)

    return Contestant(name, trial)


def _saving(fitted: Fitted, folder: Path) -> Contestant:
    def prepare() -> Callable[[], Any]:
        model = pickle.loads(fitted.pickled)
        model = getattr(model, "booster_", model)
        return partial(getattr(model, "save", None) or model.save_model, _path(fitted, folder))

    return _repeated(fitted.engine.name, prepare)


def _loading(fitted: Fitted, folder: Path) -> Contestant:
    """Reads what `_saving` wrote, and predicts a row, since some prepare for that only then."""
    module, row = fitted.engine.module, fitted.data.X_test[:1]

    def load() -> Any:
        model = LOADERS[module](import_module(module), _path(fitted, folder))
        return getattr(model, "inplace_predict", model.predict)(row)

    return _repeated(fitted.engine.name, lambda: load)


def _process(name: str, *command: object) -> Contestant:
    arguments = list(map(str, command))
    return _repeated(
        name, lambda: partial(subprocess.check_output, arguments, stderr=subprocess.STDOUT)
    )


def _commands(case: str, data: Dataset, folder: Path) -> Iterator[Task]:
    table, ours, theirs, out = (folder / it for it in ("a.csv", "a.sapwood", "a.txt", "out.csv"))
    frame = shapes.frame(data.head(200_000)).X
    frame["y"] = data.y[: len(frame)].astype(int)
    isolated(lambda: import_module("polars").from_pandas(frame).write_csv(table))

    def own(*arguments: object) -> Contestant:
        return _process(
            SAPWOOD.name, sys.executable, "-m", "sapwood", *arguments, "--n-jobs", THREADS
        )

    def peer(program: str, *arguments: object) -> list[Contestant]:
        program = program.format(threads=THREADS)
        return [_process(LIGHTGBM.name, sys.executable, "-c", program, table, *arguments)]

    rows = f"{len(frame):,} rows of {case}"
    training = own("train", table, "--target", "y", "--n-estimators", 100, "-o", ours)
    yield f"`sapwood train`: {rows}", training, peer(TRAIN_PROGRAM, theirs)
    predicting = own("predict", ours, table, "-o", out)
    yield f"`sapwood predict`: {rows}", predicting, peer(PREDICT_PROGRAM, theirs, out)
