"""Runs Sapwood beside its peers and prints Markdown tables. Progress goes to standard error."""

import fnmatch
import json
import warnings
from argparse import ArgumentParser
from collections.abc import Iterator
from dataclasses import asdict
from importlib import import_module
from pathlib import Path

from . import bars, plot
from .engines import ENGINES
from .options import Options
from .report import Ratio, Table, environment

SPEED = "train losses features layers predict read everyday imported shap ops threads"
FURTHER = "defaults search dense retrieval memory growth disk cluster onnx report"
SUITES = {
    name: import_module(f"{__package__}.suites.{name}") for name in f"{SPEED} {FURTHER}".split()
}


def command_line() -> ArgumentParser:
    parser = ArgumentParser(prog="benchmarks/run", description=__doc__)
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"by default: {SPEED}; further: {FURTHER}")
    add("--data", type=Path, metavar="DIR", help="the folder that holds tables/")
    add("--cases", nargs="+", metavar="CASE", help="names, or patterns such as '*-small'")
    add("--engines", nargs="+", choices=ENGINES, metavar="ENGINE", help=", ".join(ENGINES))
    add("--repeats", type=int, default=3, metavar="N", help="runs for each median (default: 3)")
    add("--scale", type=float, default=1.0, help="the share of the rows to use (default: 1)")
    add("--limit", type=float, default=1.0, help="seconds to stop a losing peer at (default: 1)")
    add("--json", type=Path, metavar="FILE", help="also write the tables here, in full precision")
    add("--plots", type=Path, metavar="DIR", help="write the manual's SVG plots here")
    return parser


def main() -> None:
    parser = command_line()
    arguments = parser.parse_args()
    for name in set(arguments.suites) - SUITES.keys():
        parser.error(f"no suite is called {name}: choose from {', '.join(SUITES)}")
    names = dict.fromkeys(case.name for suite in SUITES.values() for case in suite.CASES)
    for pattern in arguments.cases or ():
        if not fnmatch.filter(names, pattern):
            parser.error(f"no case is called {pattern}: choose from {', '.join(names)}")
    if arguments.repeats < 1 or not 0 < arguments.scale <= 1:
        parser.error("--repeats must be at least 1, and --scale above 0 and at most 1")
    options = Options(
        data=arguments.data,
        cases=arguments.cases,
        engines=[name for name in ENGINES if name in (arguments.engines or ENGINES)],
        repeats=arguments.repeats,
        scale=arguments.scale,
        limit=arguments.limit,
        plots=arguments.plots,
    )
    # Imported once here, the engines are ready in every forked process.
    for name in options.engines:
        try:
            import_module(ENGINES[name].module)
        except ImportError as error:
            parser.error(f"{error}: use benchmarks/run, or leave {name} out with --engines")
    # LightGBM names the columns of an array itself, then warns that the next array has no names.
    warnings.filterwarnings("ignore", "X does not have valid feature names")

    tables: list[Table] = []
    for table in _tables(arguments.suites or SPEED.split(), options):
        if table.rows:
            print(table.markdown(), flush=True)
            tables.append(table)
            if arguments.json:
                arguments.json.write_text(json.dumps(list(map(asdict, tables)), indent=1) + "\n")


def _tables(suites: list[str], options: Options) -> Iterator[Table]:
    yield environment(options)
    ratios: list[Ratio] = []
    for name in suites:
        for table in SUITES[name].run(options):
            ratios += table.ratios
            yield table
    yield from bars.verdict(ratios)
    if options.plots and suites == SPEED.split():
        plot.speed_ups(bars.standings(ratios), options.plots / "speed.svg")


if __name__ == "__main__":
    main()
