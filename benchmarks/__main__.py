"""Runs Sapwood beside its peers and prints Markdown tables. Progress goes to standard error."""

import json
import warnings
from argparse import ArgumentParser
from dataclasses import asdict
from importlib import import_module
from itertools import chain
from pathlib import Path

from .engines import ENGINES
from .options import Options
from .report import environment
from .suites import (
    cluster,
    defaults,
    dense,
    disk,
    growth,
    imported,
    layers,
    losses,
    memory,
    onnx,
    ops,
    predict,
    read,
    report,
    retrieval,
    search,
    shap,
    threads,
    train,
)

SUITES = {
    "train": train,
    "predict": predict,
    "imported": imported,
    "memory": memory,
    "read": read,
    "growth": growth,
    "layers": layers,
    "losses": losses,
    "defaults": defaults,
    "search": search,
    "shap": shap,
    "retrieval": retrieval,
    "report": report,
    "threads": threads,
    "disk": disk,
    "cluster": cluster,
    "dense": dense,
    "onnx": onnx,
    "ops": ops,
}


def command_line() -> ArgumentParser:
    cases = dict.fromkeys(case.name for suite in SUITES.values() for case in suite.CASES)
    parser = ArgumentParser(prog="benchmarks/run", description=__doc__)
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"{', '.join(SUITES)} (default: all)")
    add("--data", type=Path, metavar="DIR", help="the folder that holds tables/")
    add("--cases", nargs="+", choices=cases, metavar="CASE", help=", ".join(cases))
    add("--engines", nargs="+", choices=ENGINES, metavar="ENGINE", help=", ".join(ENGINES))
    add("--repeats", type=int, default=3, metavar="N", help="runs for each median (default: 3)")
    add("--scale", type=float, default=1.0, help="the share of the rows to use (default: 1)")
    add("--limit", type=float, default=30.0, help="seconds to stop a losing peer at (default: 30)")
    add("--json", type=Path, metavar="FILE", help="also write the tables here, in full precision")
    add("--plots", type=Path, metavar="DIR", help="write the manual's SVG plots here")
    return parser


def main() -> None:
    parser = command_line()
    arguments = parser.parse_args()
    for name in set(arguments.suites) - SUITES.keys():
        parser.error(f"no suite is called {name}: choose from {', '.join(SUITES)}")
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

    results = (SUITES[name].run(options) for name in arguments.suites or SUITES)
    tables = []
    for table in chain([environment(options)], chain.from_iterable(results)):
        if table.rows:
            print(table.markdown(), flush=True)
            tables.append(asdict(table))
            if arguments.json:
                arguments.json.write_text(json.dumps(tables, indent=1) + "\n")


if __name__ == "__main__":
    main()
