"""The time from a default model and all the rows of its table to the written report."""

import pickle
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from .. import cases, datasets
from ..engines import SAPWOOD
from ..options import Options
from ..report import Row, Table
from ..timing import Contestant, Trial, isolated, race

TABLES = ["adult", "letter", "california_housing"]
CASES = [cases.Case(name, partial(datasets.real_table, name)) for name in TABLES]


def _row(name: str, data: datasets.Dataset, options: Options) -> Row:
    pickled = isolated(lambda: pickle.dumps(SAPWOOD.fit(None, data)))
    X, y = pd.concat([data.X, data.X_test]), np.concatenate([data.y, data.y_test])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "report.html")

        def prepare() -> Trial:
            write = partial(pickle.loads(pickled).report, path, X, y)
            return Trial(write, lambda _: path.stat().st_size / 1000)

        timed = Contestant(SAPWOOD.name, prepare)
        race([timed], options)
    return {"Table": name, "Rows": len(y), "Seconds": timed.seconds, "kB": timed.score}


def run(options: Options) -> Iterator[Table]:
    chosen = cases.chosen(CASES, options)
    yield Table("Report", [_row(case.name, data, options) for case, data in chosen])
