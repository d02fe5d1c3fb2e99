"""The time of a fit at each number of threads up to the machine's."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from threadpoolctl import threadpool_limits

from .. import cases
from ..datasets import Dataset
from ..engines import ENGINES, SAPWOOD, Engine, Settings
from ..options import Options
from ..report import Row, Table, time_ratio
from ..timing import Contestant, Trial, accurate, fastest_peer, find, fitting, race

CASES = [cases.TALL, cases.TALL_8, cases.WIDE, cases.SMALL, cases.LETTER]


def run(options: Options) -> Iterator[Table]:
    cores = len(os.sched_getaffinity(0))
    counts = sorted({count for count in (1, 2, 4, 16, 64) if count < cores} | {cores})
    rows: list[Row] = []
    for case, data in cases.chosen(CASES, options):
        alone = None
        for threads in counts:
            contestants = [
                _on(threads, ENGINES[name], case.settings, data) for name in options.engines
            ]
            race(contestants, options, accurate)
            sapwood, peer = find(contestants, SAPWOOD.name), fastest_peer(accurate(contestants))
            alone = alone or sapwood
            rows.append(
                {"Case": case.name, "Threads": threads}
                | {f"{each.name}, s": each.seconds for each in contestants}
                | {"Gain": time_ratio(alone, sapwood), "Speed-up": time_ratio(peer, sapwood)}
            )
    yield Table("Training by threads", rows)


def _on(threads: int, engine: Engine, settings: Settings, data: Dataset) -> Contestant:
    names = engine.parameters(settings, data).keys() & {"n_jobs", "thread_count"}
    engine = replace(engine, extra=engine.extra | dict.fromkeys(names, threads))
    contestant = fitting(engine, settings, data, data.loss)
    return replace(contestant, prepare=partial(_prepare, threads, contestant))


def _prepare(threads: int, contestant: Contestant) -> Trial:
    threadpool_limits(threads)
    return contestant.prepare()
