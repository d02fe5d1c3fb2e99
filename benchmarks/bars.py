"""What each ratio to the fastest peer must reach, and the verdict on a run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import geometric_mean

from .report import Bar, Ratio, Row, Table

TRAINING = Bar("Training, the standard cases", each=2, mean=3)
FEATURES = Bar("Training, each loss and feature", each=2)
BATCH = Bar("Batch prediction", each=1.2, mean=2)
NUMPY_ROW = Bar("One NumPy row", each=25)
NAMED_ROW = Bar("One pandas or dict row", each=10)
CSV_TO_MODEL = Bar("CSV file to saved model", each=2)
OPS = Bar("Ops", each=1)
OTHER = Bar("Anything else", each=1)

BARS = (TRAINING, FEATURES, BATCH, NUMPY_ROW, NAMED_ROW, CSV_TO_MODEL, OPS, OTHER)
WORST_SHOWN = 25


@dataclass(frozen=True)
class Standing:
    """The ratios of one bar, lowest first."""

    bar: Bar
    ratios: list[Ratio]

    @property
    def mean(self) -> float:
        return geometric_mean(each.value for each in self.ratios)

    def row(self) -> Row:
        short = sum(each.value < self.bar.each for each in self.ratios)
        return {
            "Task": self.bar.name,
            "Ratios": len(self.ratios),
            "Geometric mean": self.mean,
            "Its bar": self.bar.mean and f"{self.bar.mean:g}",
            "Lowest": self.ratios[0].value,
            "Bar for each": f"{self.bar.each:g}",
            "Under that": short,
            "Holds": "no" if short or self.mean < (self.bar.mean or 0) else "yes",
        }


def standings(ratios: Sequence[Ratio]) -> list[Standing]:
    ascending = sorted(ratios, key=lambda each: each.value)
    every = (Standing(bar, [each for each in ascending if each.bar == bar]) for bar in BARS)
    return [each for each in every if each.ratios]


def verdict(ratios: Sequence[Ratio]) -> Iterator[Table]:
    yield Table("The fastest peer's time / Sapwood's", [it.row() for it in standings(ratios)])
    worst = sorted(ratios, key=lambda each: each.value / each.bar.each)[:WORST_SHOWN]
    rows: list[Row] = [
        {"Task": it.bar.name, "Case": it.case, "Peer": it.peer, "Ratio": it.value}
        | {"Bar": f"{it.bar.each:g}"}
        for it in worst
    ]
    yield Table("The ratios that are lowest for their bar", rows)
