"""The time of a fit, against the fastest peer whose loss is near XGBoost's."""

from collections.abc import Iterator

from .. import bars, cases, fits
from ..options import Options
from ..report import Table

CASES = [
    cases.TALL,
    cases.TALL_8,
    cases.TALL_MIN_20,
    cases.SKEWED,
    cases.WIDE,
    cases.SMALL,
    cases.FLIGHTS,
    cases.PROTEIN,
    cases.LETTER,
    cases.SPARSE,
    cases.SMS_SPAM,
]


def run(options: Options) -> Iterator[Table]:
    return fits.compare("Training", bars.TRAINING, CASES, options)
