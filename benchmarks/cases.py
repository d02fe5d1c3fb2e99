"""The named pairs of data and settings."""

import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import TypeVar

from . import datasets
from .datasets import Dataset, MissingDataError
from .engines import Settings
from .options import Options


@dataclass(frozen=True)
class Case:
    name: str
    load: Callable[[Options], Dataset]
    settings: Settings = field(default_factory=Settings)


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


C = TypeVar("C", bound=Case)


def chosen(cases: Iterable[C], options: Options) -> Iterator[tuple[C, Dataset]]:
    """The cases that were asked for and whose data is at hand, loaded one at a time."""
    for case in cases:
        if options.cases and case.name not in options.cases:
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
