"""Results as Markdown, and the machine that they come from."""

import os
import platform
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.metadata import distributions
from pathlib import Path
from typing import Self

from .engines import THREADS
from .options import Options
from .timing import Contestant

Cell = str | int | float | None
Row = dict[str, Cell]

PACKAGES = (
    "sapwood",
    "xgboost",
    "lightgbm",
    "catboost",
    "scikit-learn",
    "numpy",
    "pandas",
    "polars",
)


@dataclass(frozen=True)
class Bar:
    """What `each` ratio of one kind must reach, and their geometric `mean`."""

    name: str
    each: float
    mean: float | None = None


@dataclass(frozen=True)
class Ratio:
    """The fastest peer's time over Sapwood's."""

    bar: Bar
    case: str
    peer: str
    value: float


@dataclass(frozen=True)
class Table:
    title: str
    rows: list[Row]
    ratios: list[Ratio] = field(default_factory=list)

    @classmethod
    def joined(cls, title: str, parts: Sequence[Self]) -> Self:
        rows = [row for part in parts for row in part.rows]
        return cls(title, rows, [each for part in parts for each in part.ratios])

    def markdown(self) -> str:
        """Columns that are empty in every row are left out."""
        names = dict.fromkeys(name for row in self.rows for name in row)
        columns = [name for name in names if any(_text(name, row.get(name)) for row in self.rows)]
        lines = [columns, ["---"] * len(columns)]
        lines += [[_text(name, row.get(name)) for name in columns] for row in self.rows]
        return f"### {self.title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def ratio(above: float | None, below: float | None) -> float | None:
    return above / below if above and below else None


def time_ratio(above: Contestant | None, below: Contestant | None) -> float | None:
    return ratio(above.seconds, below.seconds) if above and below else None


def speed_up(bar: Bar, case: str, own: Contestant | None, peer: Contestant | None) -> list[Ratio]:
    """The ratio, if both ran."""
    value = time_ratio(peer, own)
    return [Ratio(bar, case, peer.name, value)] if peer and value else []


def environment(options: Options) -> Table:
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    facts: Row = {
        "CPU": f"{cpu[1] if cpu else platform.machine()}, {os.cpu_count()} cores",
        "Threads each": THREADS,
        "Runs for each median": options.repeats,
        "Share of the rows": f"{options.scale:g}",
        "Python": platform.python_version(),
    }
    versions = {each.name: each.version for each in distributions()}
    facts |= {name: versions[name] for name in sorted(versions) if _is_reported(name)}
    return Table("Environment", [{"Item": name, "Value": value} for name, value in facts.items()])


def _is_reported(package: str) -> bool:
    return package.replace("_", "-").startswith(PACKAGES) and not package.endswith("stubs")


def _text(column: str, cell: Cell) -> str:
    if isinstance(cell, float):
        digits = 5 if "loss" in column.lower() else 4 if "accuracy" in column.lower() else 3
        return f"{cell:,.0f}" if cell >= 10 ** (digits - 1) else f"{cell:#.{digits}g}"
    if isinstance(cell, int):
        return f"{cell:,}"
    return cell or ""
