"""What the command line chose."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path


@dataclass(frozen=True)
class Options:
    data: Path | None
    cases: list[str] | None
    engines: list[str]
    repeats: int
    scale: float
    limit: float
    plots: Path | None

    def wants(self, case: str) -> bool:
        return not self.cases or any(fnmatchcase(case, pattern) for pattern in self.cases)

    def scaled(self, rows: int) -> int:
        """`rows` times the scale, but enough of them to hold every class."""
        return min(rows, max(1000, round(rows * self.scale)))
