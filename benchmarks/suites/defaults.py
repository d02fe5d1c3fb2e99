"""Every engine untuned: test loss and time against CatBoost's."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean, geometric_mean, median

from .. import cases, datasets
from ..engines import CATBOOST, ENGINES, LIGHTGBM, SAPWOOD, XGBOOST, Engine
from ..options import Options
from ..plot import loss_against_time
from ..report import Row, Table, ratio
from ..timing import fitting, race

TABLES = [
    "letter",
    "adult",
    "california_housing",
    "bank_marketing",
    "amazon_access",
    "diabetes_readmission",
    "dry_bean",
    "protein",
    "bike_sharing",
    "rand_health_insurance",
    "communities_crime",
    "support2",
    "concrete",
    "apartment_rent",
]
CASES = [cases.Case(name, partial(datasets.real_table, name)) for name in TABLES] + [cases.TALL]

# CatBoost needs over 12 minutes for this table, so LightGBM's loss stands in for its own.
TOO_SLOW_FOR_CATBOOST = "diabetes_readmission"
# One split of a smaller table is noisy, so its figures are means over several.
SMALL_ROWS = 15_000
SMALL_SPLITS = 5


@dataclass(frozen=True)
class Result:
    loss: float
    seconds: float


def run(options: Options) -> Iterator[Table]:
    engines = [ENGINES[name] for name in options.engines]
    engines = [each for each in engines if each in (SAPWOOD, CATBOOST, LIGHTGBM, XGBOOST)]
    results: dict[str, dict[str, Result]] = {}
    for case, data in cases.chosen(CASES, options):
        splits = [data]
        if case.name in TABLES and len(data.y) + len(data.y_test) < SMALL_ROWS:
            seeds = range(1, SMALL_SPLITS)
            splits += [datasets.real_table(case.name, options, seed) for seed in seeds]
        able = [each for each in engines if (each, case.name) != (CATBOOST, TOO_SLOW_FOR_CATBOOST)]
        results[case.name] = _measure(able, splits, options)

    yield Table("Defaults", [_row(name, by_engine) for name, by_engine in results.items()])
    tables = [by_engine for name, by_engine in results.items() if name in TABLES]
    points = {each.name: _ratios(each.name, tables) for each in engines}
    points = {name: ratios for name, ratios in points.items() if all(ratios)}
    yield Table("Defaults over CatBoost's", [_summary(name, *it) for name, it in points.items()])
    if options.plots and points:
        means = {
            name: (geometric_mean(times), geometric_mean(losses))
            for name, (losses, times) in points.items()
        }
        loss_against_time(means, options.plots / "defaults.svg")


def _measure(
    engines: list[Engine], splits: list[datasets.Dataset], options: Options
) -> dict[str, Result]:
    runs = {
        each.name: [fitting(each, None, split, split.loss) for split in splits] for each in engines
    }
    repeats = options.repeats if len(splits) == 1 else 1
    for of_split in zip(*runs.values(), strict=True):
        race(of_split, replace(options, repeats=repeats))
    return {
        name: Result(fmean(it.score or 0 for it in each), fmean(it.seconds or 0 for it in each))
        for name, each in runs.items()
        if all(it.runs for it in each)
    }


def _over_catboost(name: str, results: dict[str, Result]) -> tuple[float | None, float | None]:
    own, catboost = results.get(name), results.get(CATBOOST.name)
    reference = catboost or results.get(LIGHTGBM.name)
    if own is None or reference is None:
        return None, None
    return own.loss / reference.loss, ratio(own.seconds, catboost.seconds if catboost else None)


def _ratios(name: str, tables: list[dict[str, Result]]) -> tuple[list[float], list[float]]:
    pairs = [_over_catboost(name, results) for results in tables]
    return [loss for loss, _ in pairs if loss], [time for _, time in pairs if time]


def _row(case: str, results: dict[str, Result]) -> Row:
    loss, time = _over_catboost(SAPWOOD.name, results)
    row: Row = {"Table": case}
    row |= {f"{name}'s loss": result.loss for name, result in results.items()}
    row |= {f"{name}, s": result.seconds for name, result in results.items()}
    return row | {"Sapwood's loss / CatBoost's": loss, "Sapwood's time / CatBoost's": time}


def _summary(name: str, losses: list[float], times: list[float]) -> Row:
    return {
        "Engine": name,
        "Loss, geometric mean": geometric_mean(losses),
        "Loss, median": median(losses),
        "Loss, worst": max(losses),
        "Time, geometric mean": geometric_mean(times),
        "Time, worst": max(times),
    }
