"""How time and memory grow with ten times the rows, columns, levels, classes and trees."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from ..cases import Case
from ..engines import THREADS
from ..options import Options
from ..report import Row, Table
from ..synthetic import table

CASES: list[Case] = []


@dataclass(frozen=True)
class Size:
    rows: int = 100_000
    columns: int = 20
    levels: int = 1_000
    classes: int = 3
    trees: int = 30
    """Rounds, each of which has a tree for each class."""


def _write(size: Size, path: Path) -> None:
    X, _ = table(size.rows, size.columns - 1)
    rng = np.random.default_rng(0)
    level = rng.integers(size.levels, size=size.rows)
    merit = X[:, :4].sum(axis=1) + rng.normal(size=size.levels)[level] + rng.normal(size=size.rows)
    frame = pd.DataFrame(X).add_prefix("x")
    frame["level"] = np.char.add("level ", level.astype(str))
    frame["y"] = np.char.add("class ", pd.qcut(merit, size.classes, labels=False).astype(str))
    pyarrow.csv.write_csv(pa.table(frame), path)


# A process of its own reports the peak, which would otherwise start at that of its parent.
_COMMAND = """
import re, sys, time
from sapwood.__main__ import main
start = time.perf_counter()
status = main()
seconds = time.perf_counter() - start
peak = re.findall(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[0]
print([seconds, int(peak) * 1024 / 1e6], file=sys.stderr)
sys.exit(status)
"""


def _measure(options: Options, *arguments: object) -> np.ndarray:
    """The median seconds and peak MB of a command."""
    command = [sys.executable, "-c", _COMMAND, *map(str, arguments), "--n-jobs", str(THREADS)]
    runs = [
        subprocess.run(command, capture_output=True, check=True) for _ in range(options.repeats)
    ]
    return np.median([json.loads(run.stderr.splitlines()[-1]) for run in runs], axis=0)


def _costs(size: Size, options: Options) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        data, model = Path(folder) / "data.csv", Path(folder) / "model"
        _write(size, data)
        train = _measure(
            options, "train", data, "-t", "y", "--n-estimators", size.trees, "-o", model
        )
        predict = _measure(options, "predict", model, data, "-o", os.devnull)
        return {
            "Train, s": train[0],
            "Train, MB": train[1],
            "Predict, s": predict[0],
            "Predict, MB": predict[1],
            "Model, MB": model.stat().st_size / 1e6,
        }


def run(options: Options) -> Iterator[Table]:
    base = Size(rows=options.scaled(Size.rows))
    usual = _costs(base, options)
    rows: list[Row] = [{"Job": "The base", **usual}]
    for name, value in asdict(base).items():
        print(f"ten times the {name}", file=sys.stderr)
        costs = _costs(replace(base, **{name: 10 * value}), options)
        factors = {
            f"{step} time / base": costs[f"{step}, s"] / usual[f"{step}, s"]
            for step in ("Train", "Predict")
        }
        rows.append({"Job": f"{10 * value:,} {name}", **costs, **factors})
    described = ", ".join(f"{value:,} {name}" for name, value in asdict(base).items())
    yield Table(f"Ten times a base of {described}", rows)
