"""Timed calls, each in a process of its own, and the rule for the fastest peer.

A process can be stopped in the middle of native code, and leaves no thread spinning to slow the
next contestant. The parent never runs an engine, since OpenMP does not survive a fork.
"""

import math
import multiprocessing
import signal
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from .datasets import Dataset
from .engines import SAPWOOD, THREADS, XGBOOST, Engine, Settings, UnableError
from .options import Options

T = TypeVar("T")

LOSS_MARGIN = 1.03
REPEAT_WITHIN = 1.5
# Some peers take many minutes. One that has passed both of these is stopped, and counts as if it
# had finished then with a good loss.
PATIENCE_SECONDS = 45.0
PATIENCE_FACTOR = 4.0
WARM_UP_ROWS = 1000
WARM_UP_SECONDS = 0.1
# A shorter call is repeated for this long, and its time is the mean.
SHORTEST_SECONDS = 0.06


class StoppedError(Exception):
    """A child process ended without a result."""


class LateError(StoppedError):
    """It was stopped at the time limit."""


@dataclass(frozen=True)
class Trial:
    """A call that is ready to be timed, and the way to score what it returns."""

    call: Callable[[], Any]
    score: Callable[[Any], float] = lambda _: 0.0


@dataclass
class Contestant:
    name: str
    prepare: Callable[[], Trial]
    runs: list[float] = field(default_factory=list)
    score: float | None = None
    note: str = ""

    @property
    def seconds(self) -> float | None:
        return statistics.median(self.runs) if self.runs else None

    @property
    def is_peer(self) -> bool:
        return not self.name.startswith(SAPWOOD.name)


def isolated(work: Callable[[], T]) -> T:
    """Runs `work` in a forked process."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def serve() -> None:
        threadpool_limits(THREADS)
        try:
            sender.send(work())
        except UnableError as error:
            sender.send(StoppedError(f"unable: {error}"))

    process = context.Process(target=serve, daemon=True)
    process.start()
    sender.close()
    try:
        result: T | StoppedError = receiver.recv()
    except EOFError:
        process.join()
        if process.exitcode == -signal.SIGALRM:
            raise LateError("stopped at the time limit") from None
        raise StoppedError(f"failed with status {process.exitcode}") from None
    process.join()
    if isinstance(result, StoppedError):
        raise result
    return result


def warm_up(call: Callable[[], Any]) -> None:
    """Repeats a short call until imports are done and new threads have spread over the cores."""
    end = time.perf_counter() + WARM_UP_SECONDS
    while time.perf_counter() < end:
        call()


def fitting(
    engine: Engine, settings: Settings | None, data: Dataset, score: Callable[[np.ndarray], float]
) -> Contestant:
    """A contestant that fits a model, scored by its predictions for the test rows."""

    def prepare() -> Trial:
        adapted = engine.adapt(data)
        own, head = adapted.packed(), adapted.head(WARM_UP_ROWS).packed()
        warm_up(partial(engine.fit, Settings(rounds=1, depth=2), head))
        return Trial(
            call=lambda: engine.fit(settings, own),
            score=lambda model: score(engine.predict(model, own.X_test)),
        )

    return Contestant(engine.name, prepare)


def find(contestants: Iterable[Contestant], name: str) -> Contestant | None:
    """The contestant of that name, if it has a time."""
    return next((each for each in contestants if each.name == name and each.runs), None)


def fastest_peer(contestants: Iterable[Contestant]) -> Contestant | None:
    peers = [each for each in contestants if each.is_peer and each.runs]
    return min(peers, key=lambda each: statistics.median(each.runs), default=None)


def accurate(contestants: Sequence[Contestant]) -> list[Contestant]:
    """Those whose loss is within the margin of XGBoost's; all of them if it has none."""
    reference = find(contestants, XGBOOST.name)
    most = LOSS_MARGIN * reference.score if reference and reference.score else math.inf
    return [each for each in contestants if each.runs and (each.score or 0) <= most]


def race(
    contestants: Sequence[Contestant],
    options: Options,
    eligible: Callable[[Sequence[Contestant]], Sequence[Contestant]] | None = None,
) -> None:
    """Times the contestants in turn, filling in their runs, scores and notes.

    Given the rule for who is `eligible` as the fastest peer, peers far behind that one are stopped
    or run only once. Without it, everyone runs to the end every time.
    """
    for repeat in range(options.repeats):
        for each in contestants:
            if each.note:
                continue
            own, limit, patience = find(contestants, SAPWOOD.name), math.inf, math.inf
            if eligible and each.is_peer:
                best = fastest_peer(eligible(contestants))
                if best and repeat == 1 and each.runs[0] > REPEAT_WITHIN * best.runs[0]:
                    each.note = f"run once: over {REPEAT_WITHIN} times the fastest peer's time"
                    continue
                if best and repeat == 0:
                    # Never so short as to stop one who could still win.
                    limit = max(options.limit, 1.5 * best.runs[0])
                if own and repeat == 0:
                    patience = max(PATIENCE_SECONDS, PATIENCE_FACTOR * own.runs[0])
            _run(each, min(limit, patience), counts_if_late=patience <= limit)


def _run(contestant: Contestant, limit: float, counts_if_late: bool) -> None:
    try:
        seconds, contestant.score = isolated(partial(_time, contestant.prepare, limit))
        contestant.runs.append(seconds)
    except LateError:
        contestant.note = f"stopped at {limit:.3g} s"
        contestant.runs += [limit] * counts_if_late
    except StoppedError as error:
        contestant.note = str(error)
    print(f"  {contestant.name}: {contestant.note or f'{seconds:.3g} s'}", file=sys.stderr)


def _time(prepare: Callable[[], Trial], limit: float) -> tuple[float, float]:
    trial = prepare()
    # The alarm's default action ends the process; a limit of 0 sets none.
    signal.setitimer(signal.ITIMER_REAL, limit if math.isfinite(limit) else 0)
    start, calls, seconds = time.perf_counter(), 0, 0.0
    while seconds < SHORTEST_SECONDS:
        result = trial.call()
        calls, seconds = calls + 1, time.perf_counter() - start
    signal.setitimer(signal.ITIMER_REAL, 0)
    return seconds / calls, trial.score(result)
