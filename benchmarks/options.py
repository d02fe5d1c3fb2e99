"""What the command line chose."""

from dataclasses import dataclass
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

    def scaled(self, rows: int) -> int:
        """`rows` times the scale, but enough of them to hold every class."""
        return min(rows, max(1000, round(rows * self.scale)))
