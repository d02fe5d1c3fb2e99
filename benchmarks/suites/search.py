"""The adaptive search at two budgets, against AutoGluon's recorded losses and the default fit."""

import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, geometric_mean
from typing import Any

import sapwood

from .. import cases, datasets
from ..options import Options
from ..report import Row, Table
from . import defaults

CASES = defaults.CASES
BUDGETS = (10, 30)

# AutoGluon 1.6.3 on the split of seed 0: its default preset, 30 seconds, 2 cores, and its tree
# models only, since PyTorch was not installed. This suite does not run it.
AUTOGLUON = {
    "letter": 0.12632,
    "adult": 0.27818,
    "california_housing": 44331,
    "bank_marketing": 0.27736,
    "amazon_access": 0.14945,
    "diabetes_readmission": 0.85118,
    "dry_bean": 0.19048,
    "protein": 3.46,
    "bike_sharing": 32.658,
    "rand_health_insurance": 3.82,
    "communities_crime": 384.47,
    "support2": 0.4224,
    "concrete": 4.4572,
    "apartment_rent": 550.41,
}


@dataclass(frozen=True)
class Result:
    loss: float
    seconds: float
    members: int
    megabytes: float
    row_microseconds: float


def run(options: Options) -> Iterator[Table]:
    rows: dict[int, list[Row]] = {budget: [] for budget in BUDGETS}
    for case, data in cases.chosen(CASES, options):
        # The generated table is there to show that a short budget is kept.
        is_real = case.name in AUTOGLUON
        default = measure(data, None).loss if is_real else None
        for budget in BUDGETS if is_real else BUDGETS[:1]:
            print(f"{case.name}: {budget} s", file=sys.stderr, flush=True)
            rows[budget].append(_row(case.name, measure(data, budget * options.scale), default))
    for budget in BUDGETS:
        yield Table(f"Search, {budget} s", rows[budget])
    yield Table("Search over AutoGluon", [it for each in rows.items() for it in _summary(*each)])


def measure(data: datasets.Dataset, budget: float | None) -> Result:
    """A search with this budget, or else a default fit."""
    kinds: list[Any] = [sapwood.Classifier, sapwood.AutoClassifier]
    if data.classes is None:
        kinds = [sapwood.Regressor, sapwood.AutoRegressor]
    model = kinds[1](time_budget=budget, verbose=False) if budget else kinds[0]()
    model.set_params(n_jobs=2)
    began = time.perf_counter()
    model.fit(data.X, data.y)
    seconds = time.perf_counter() - began

    predict = model.predict if data.classes is None else model.predict_proba
    loss = data.loss(predict(data.X_test))
    began = time.perf_counter()
    predict(data.X_test)
    row_seconds = (time.perf_counter() - began) / len(data.y_test)
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model.sapwood"))
        size = path.stat().st_size
    members = sum(row["weight"] != 0 for row in getattr(model, "leaderboard_", []))
    return Result(loss, seconds, members, size / 1e6, row_seconds * 1e6)


def _row(name: str, result: Result, default: float | None) -> Row:
    return {
        "Table": name,
        "Loss": result.loss,
        "Loss / AutoGluon's": result.loss / AUTOGLUON[name] if default else None,
        "Loss / default fit's": result.loss / default if default else None,
        "Seconds": result.seconds,
        "Members": result.members,
        "File, MB": result.megabytes,
        "Prediction, µs a row": result.row_microseconds,
    }


def _summary(budget: int, rows: list[Row]) -> Iterator[Row]:
    def column(name: str) -> list[float]:
        return [value for row in rows if isinstance(value := row[name], float)]

    if ratios := column("Loss / AutoGluon's"):
        yield {
            "Budget, s": budget,
            "Geometric mean": geometric_mean(ratios),
            "Lower on": f"{sum(ratio < 1 for ratio in ratios)} of {len(ratios)}",
            "Worst over the default fit": max(column("Loss / default fit's")),
            "Mean seconds": fmean(column("Seconds")),
        }
