"""What threads gain, what a busy neighbour costs, and the pace of the histogram kernel."""

import math
import os
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from statistics import fmean, median

from threadpoolctl import threadpool_limits

from .. import cases, datasets, synthetic
from ..datasets import Dataset
from ..engines import ENGINES, SAPWOOD, THREADS, Engine, Settings
from ..options import Options
from ..report import Row, Table, ratio, time_ratio
from ..timing import Contestant, Trial, accurate, fastest_peer, find, fitting, race

LARGE = [cases.TALL, cases.TALL_8, cases.SKEWED, cases.WIDE]
CASES = [*LARGE, cases.SMALL]

KERNEL_ROUNDS = (100, 700)
KERNEL_ROWS = 200_000
KERNEL_COLUMNS = (20, 32)


def run(options: Options) -> Iterator[Table]:
    rows = [_second_thread(*each, options) for each in cases.chosen(LARGE, options)]
    yield Table("A second thread against a second process", rows)
    yield Table("Training by threads", list(_more_threads(options)))
    for case, data in cases.chosen([cases.SMALL], options):
        yield Table("A small fit beside a busy process", _beside_busy(case, data, options))
        yield Table("The histogram kernel, on one thread", [_kernel(options)])


def _on(threads: int, engine: Engine, settings: Settings, data: Dataset) -> Contestant:
    names = engine.parameters(settings, data).keys() & {"n_jobs", "thread_count"}
    engine = replace(engine, extra=engine.extra | dict.fromkeys(names, threads))
    contestant = fitting(engine, settings, data, data.loss)
    return replace(contestant, prepare=partial(_prepare, threads, contestant))


def _prepare(threads: int, contestant: Contestant) -> Trial:
    threadpool_limits(threads)
    return contestant.prepare()


def _second_thread(case: cases.Case, data: Dataset, options: Options) -> Row:
    one, two, *pair = (_on(count, SAPWOOD, case.settings, data) for count in (1, 2, 1, 1))
    once = replace(options, repeats=1)
    for _ in range(options.repeats):
        race([one, two], once)
        with ThreadPoolExecutor(len(pair)) as pool:
            list(pool.map(lambda each: race([each], once), pair))
    together = fmean(median(each.runs) for each in pair)
    by_thread, by_process = time_ratio(one, two), ratio(one.seconds, together / len(pair))
    return {
        "Case": case.name,
        "One thread, s": one.seconds,
        "Two threads, s": two.seconds,
        "Two processes, s each": together,
        "Gain by a thread": by_thread,
        "Gain by a process": by_process,
        "Share": ratio(by_thread, by_process),
    }


def _more_threads(options: Options) -> Iterator[Row]:
    """Nothing, unless the machine has more cores than the other suites use."""
    cores = len(os.sched_getaffinity(0))
    counts = sorted({count for count in (1, 4, 16, 64) if count < cores} | {cores})
    for case, data in cases.chosen(CASES if cores > THREADS else [], options):
        alone = None
        for threads in counts:
            contestants = [
                _on(threads, ENGINES[name], case.settings, data) for name in options.engines
            ]
            race(contestants, options, accurate)
            sapwood, peer = find(contestants, SAPWOOD.name), fastest_peer(accurate(contestants))
            alone = alone or sapwood
            yield (
                {"Case": case.name, "Threads": threads}
                | {f"{each.name}, s": each.seconds for each in contestants}
                | {"Gain": time_ratio(alone, sapwood), "Speed-up": time_ratio(peer, sapwood)}
            )


def _beside_busy(case: cases.Case, data: Dataset, options: Options) -> list[Row]:
    """Every engine takes all the cores, as it does by default."""
    cores, engines = len(os.sched_getaffinity(0)), case.engines(options)
    alone, beside = ([_on(cores, it, case.settings, data) for it in engines] for _ in range(2))
    race(alone, options)
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            race(beside, options, list)
        finally:
            busy.kill()
    return [
        {"Engine": quiet.name, "Alone, s": quiet.seconds, "Beside it, s": crowded.seconds}
        | {"Slowdown": time_ratio(crowded, quiet), "Note": crowded.note}
        for quiet, crowded in zip(alone, beside, strict=True)
    ]


def _kernel(options: Options) -> Row:
    """A stump sums every row once, so further rounds of further columns are only updates."""
    rows = options.scaled(KERNEL_ROWS)
    tables = [
        datasets.split_at(rows, *synthetic.table(rows + 1000, it), 2) for it in KERNEL_COLUMNS
    ]
    timed = [
        _on(1, SAPWOOD, Settings(depth=1, rounds=rounds), data)
        for data in tables
        for rounds in KERNEL_ROUNDS
    ]
    race(timed, options)
    narrow_short, narrow_long, wide_short, wide_long = (median(each.runs) for each in timed)
    seconds = (wide_long - wide_short) - (narrow_long - narrow_short)
    updates = rows * math.prod(more - fewer for fewer, more in (KERNEL_COLUMNS, KERNEL_ROUNDS))
    return {"An update, ns": 1e9 * seconds / updates}
