"""The time to compute Shapley values, on trees of the same shape."""

from collections.abc import Iterator

from .. import cases
from ..options import Options
from ..report import Table

CASES = [cases.TALL, cases.TALL_8]


def run(options: Options) -> Iterator[Table]:
    yield from ()
