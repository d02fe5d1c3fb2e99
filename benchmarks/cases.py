"""The named pairs of data and settings."""

import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from . import datasets
from .datasets import Dataset, MissingDataError
from .engines import ENGINES, Engine, Parameters, Settings
from .options import Options

Score = Callable[[Dataset, np.ndarray], float]


@dataclass(frozen=True)
class Case:
    name: str
    load: Callable[[Options], Dataset]
    settings: Settings = field(default_factory=Settings)
    score: Score = Dataset.loss
    spellings: dict[str, Parameters] | None = None
    """For each engine's module, how it spells a further setting. One that is absent lacks it."""

    def engines(self, options: Options) -> list[Engine]:
        asked = [ENGINES[name] for name in options.engines]
        if self.spellings is None:
            return asked
        return [
            replace(engine, extra=engine.extra | self.spellings[engine.module])
            for engine in asked
            if engine.module in self.spellings
        ]


def spelt(**by_engine: Parameters) -> dict[str, Parameters]:
    return {ENGINES[name].module: spelling for name, spelling in by_engine.items()}


TALL = Case("tall", datasets.tall)
TALL_8 = Case("tall-8", datasets.tall, Settings(depth=8))
TALL_MIN_20 = Case("tall-min20", datasets.tall, Settings(min_child_samples=20))
SKEWED = Case("skewed", datasets.skewed)
WIDE = Case("wide", datasets.wide)
SMALL = Case("small", datasets.small)
FLIGHTS = Case("flights", datasets.flights, Settings(depth=8))
PROTEIN = Case("protein", datasets.protein, Settings(depth=8))
LETTER = Case("letter", datasets.letter)
SPARSE = Case("sparse", datasets.sparse)
SMS_SPAM = Case("sms_spam", datasets.sms_spam)


def chosen(cases: Iterable[Case], options: Options) -> Iterator[tuple[Case, Dataset]]:
    """The cases that were asked for and whose data is at hand, loaded one at a time."""
    for case in cases:
        if not options.wants(case.name):
            continue
        try:
            data = case.load(options)
        except MissingDataError as error:
            print(f"Skipped {case.name}: {error}.\n")
            continue
        print(
            f"{case.name}: {data.X.shape[0]:,} rows, {data.X.shape[1]:,} columns", file=sys.stderr
        )
        yield case, data
