"""Starts a fit on the workers that hold the rows, watches it, and starts it again after a loss."""

import copy
import logging
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from dask.base import is_dask_collection
from distributed import KilledWorker, fire_and_forget, get_worker, secede, wait

from . import _dask_channel, _dask_parts, _native
from ._dask_parts import Block, Roles
from ._errors import WorkerLostError
from ._estimators import Estimator

MAX_LOSSES = 5
"""A fit that loses workers more often than this is probably what kills them."""

log = logging.getLogger("sapwood.dask")

_POLL_SECONDS = 0.2
_GRACE_SECONDS = 5.0


@dataclass(frozen=True)
class Part:
    """A future list of blocks."""

    blocks: Any
    first_row: int
    rows: int


@dataclass(frozen=True)
class Outcome:
    model: _native.Model
    workers: int
    exchanges: int
    sent_bytes: int


@dataclass(frozen=True)
class _Job:
    estimator: Estimator
    validation_names: list[str]
    state: bytes | None
    spent_seconds: float


class Driver:
    """Runs one fit. No wait lasts longer than `timeout` seconds without progress."""

    def __init__(self, client: Any, timeout: float) -> None:
        self._client = client
        self._timeout = timeout

    def spread(self, data: Any, roles: Roles, by_group: bool) -> list[Part]:
        """Computes a data set's partitions, which stay with their workers."""
        futures = self._client.compute(_dask_parts.partitions(data, roles))
        parts = self._counted(futures)
        if not (by_group and roles.get("group") is not None):
            return parts
        first_rows = [part.first_row for part in parts]
        workers = len(self._client.nthreads())
        return self._counted(
            self._client.compute(_dask_parts.by_group(futures, first_rows, max(workers, 1)))
        )

    def fetch(self, values: Any) -> Any:
        """Brings a Dask collection to this process. Anything else is here already."""
        return (
            self._results([self._client.compute(values)])[0]
            if is_dask_collection(values)
            else values
        )

    def _counted(self, futures: list[Any]) -> list[Part]:
        self._finish(futures)
        rows = self._results(self._client.map(_dask_parts.rows_of, futures, pure=False))
        return list(map(Part, futures, accumulate(rows, initial=0), rows))

    def fit(self, estimator: Estimator, sets: Sequence[list[Part]], names: list[str]) -> Outcome:
        """Trains on the first of `sets`, and measures the others, which have these `names`."""
        state, began = None, time.monotonic()
        for losses in range(MAX_LOSSES + 1):
            stamp, addresses = uuid.uuid4().hex, []
            try:
                holdings = self._holdings(sets)
                addresses = list(holdings)
                spent = time.monotonic() - began if losses else 0.0
                outcome = self._attempt(stamp, holdings, _Job(estimator, names, state, spent))
            except WorkerLostError as error:
                state = self._close(stamp, addresses, wants_state=True) or state
                if losses == MAX_LOSSES:
                    raise WorkerLostError(
                        f"{error}; the fit has now lost workers {losses + 1} times. If they run "
                        "out of memory, add workers or set `memory_limit`"
                    ) from None
                start = "the last saved round" if state else "the start"
                log.warning("%s; going on from %s", error, start)
            except BaseException:
                self._close(stamp, addresses, wants_state=False)
                raise
            else:
                self._close(stamp, addresses, wants_state=False)
                return outcome
        raise AssertionError("the last attempt returns or raises")

    def _holdings(self, sets: Sequence[list[Part]]) -> dict[str, list[list[Part]]]:
        """For each worker that has rows, its parts of each set. Dask recomputes lost ones."""
        futures = [part.blocks for parts in sets for part in parts]
        deadline = time.monotonic() + self._timeout
        while True:
            self._finish(futures)
            holders = self._client.who_has(futures)
            if all(holders.get(future.key) for future in futures):
                break
            if time.monotonic() > deadline:
                raise TimeoutError(f"no worker has held the data for {self._timeout:g} s")
            time.sleep(_POLL_SECONDS)

        holdings: dict[str, list[list[Part]]] = {}
        for index, parts in enumerate(sets):
            for part in [it for it in parts if it.rows] or parts[:1]:
                address = min(
                    holders[part.blocks.key],
                    key=lambda it: sum(own.rows for own in holdings.get(it, [[]])[0]),
                )
                holdings.setdefault(address, [[] for _ in sets])[index].append(part)
        for index, parts in enumerate(sets):
            lacking = [own[index] for own in holdings.values() if not own[index]]
            if lacking:
                nothing = self._client.submit(_dask_parts.empty, parts[0].blocks, pure=False)
                for own in lacking:
                    own.append(Part(nothing, 0, 0))
        return holdings

    def _attempt(self, stamp: str, holdings: dict[str, list[list[Part]]], job: _Job) -> Outcome:
        addresses = list(holdings)
        opening = [
            self._on(address, _open, stamp, addresses, position, self._timeout)
            for position, address in enumerate(addresses)
        ]
        self._watch(opening, addresses, time.monotonic() + self._timeout)
        training = [
            self._on(
                address,
                _train,
                stamp,
                position,
                job,
                [[part.blocks for part in parts] for parts in sets],
                [[part.first_row for part in parts] for parts in sets],
            )
            for position, (address, sets) in enumerate(holdings.items())
        ]
        # The workers hold each other to the deadline. A lone one answers to the scheduler's.
        self._watch(training[:1], addresses, None, also=training[1:])
        outcome: Outcome = training[0].result(self._timeout)
        return outcome

    def _on(self, address: str, function: Any, *arguments: Any) -> Any:
        return self._client.submit(function, *arguments, workers=[address], pure=False, priority=1)

    def _watch(
        self,
        futures: list[Any],
        addresses: list[str],
        deadline: float | None,
        also: Sequence[Any] = (),
    ) -> None:
        """Waits for `futures` for as long as no task fails and every worker lives."""
        suspected = None
        while not all(future.status == "finished" for future in futures):
            failed = [it for it in (*futures, *also) if it.status in ("error", "cancelled")]
            errors = [(future, _error(future, self._timeout)) for future in failed]
            if lost := set(addresses) - self._client.nthreads().keys():
                raise WorkerLostError(f"worker {min(lost)} was lost")
            for future, error in errors:
                if not isinstance(error, WorkerLostError):
                    raise error.with_traceback(future.traceback(self._timeout))
            if errors:
                # The scheduler may hear of the death later than a peer did.
                suspected = suspected or time.monotonic()
                if time.monotonic() > suspected + _GRACE_SECONDS:
                    raise errors[0][1]
                time.sleep(_POLL_SECONDS)
            if deadline and time.monotonic() > deadline:
                raise TimeoutError(f"a worker has not started the fit within {self._timeout:g} s")
            with suppress(TimeoutError):
                wait([it for it in futures if it not in failed], _POLL_SECONDS)

    def _close(self, stamp: str, addresses: list[str], wants_state: bool) -> bytes | None:
        """Ends an attempt at the workers that are left, and gives the furthest state of any.

        Of two states of one fit, the longer is nearly always the later, and either will do.
        """
        alive = self._client.nthreads()
        closing = [
            self._on(address, _dask_channel.close, stamp, position, wants_state)
            for position, address in enumerate(addresses)
            if address in alive
        ]
        with suppress(TimeoutError):
            if wants_state and closing:
                # The survivors may first have lost partitions to compute.
                wait(closing, self._timeout, return_when="FIRST_COMPLETED")
            wait(closing, min(self._timeout, _GRACE_SECONDS))
        fire_and_forget([it for it in closing if not it.done()])
        states = [it.result(self._timeout) for it in closing if it.status == "finished"]
        return max(filter(None, states), key=len, default=None)

    def _finish(self, futures: list[Any]) -> None:
        """Waits for `futures`, and raises the first error among them."""
        while waiting := [it for it in futures if it.status != "finished"]:
            for future in waiting:
                if future.status in ("error", "cancelled"):
                    future.result(self._timeout)
            try:
                wait(waiting, self._timeout, return_when="FIRST_COMPLETED")
            except TimeoutError:
                raise TimeoutError(
                    f"no partition has been computed for {self._timeout:g} s; check that the "
                    "cluster has workers, or raise `timeout`"
                ) from None

    def _results(self, futures: list[Any]) -> list[Any]:
        self._finish(futures)
        return list(self._client.gather(futures))


def _error(future: Any, timeout: float) -> BaseException:
    """A failed task's own error. One that the cluster ended has only lost its worker."""
    if future.status == "cancelled":
        return WorkerLostError("the cluster cancelled a task of the fit")
    error: BaseException = future.exception(timeout)
    return WorkerLostError(str(error)) if isinstance(error, KilledWorker) else error


def _open(stamp: str, addresses: list[str], position: int, timeout: float) -> None:
    _dask_channel.open_channel(get_worker(), stamp, addresses, position, timeout)


def _train(
    stamp: str,
    position: int,
    job: _Job,
    sets: list[list[list[Block]]],
    first_rows: list[list[int]],
) -> Outcome | None:
    # A fit that waits for its peers must not hold the slot that another fit's task needs.
    secede()
    worker, channel = get_worker(), _dask_channel.find(stamp, position)
    estimator, channel.saved = copy.copy(job.estimator), job.state
    if estimator.n_jobs is None:
        estimator.n_jobs = worker.state.nthreads
    if estimator.time_budget and job.spent_seconds:
        estimator.time_budget = max(estimator.time_budget - job.spent_seconds, _POLL_SECONDS)
    blocks = [
        [block.native(first) for part, first in zip(*own, strict=True) for block in part]
        for own in zip(sets, first_rows, strict=True)
    ]
    settings, earlier = estimator._fit_arguments()
    try:
        model = _native.fit_on_worker(settings, earlier, blocks, job.validation_names, channel)
    except Exception as error:
        error.add_note(f"Raised by worker {worker.address}.")
        if any(numbers is not None for *_, numbers in blocks[0]):
            error.add_note("A row's number here counts the rows after their shuffle by group.")
        raise
    return (
        None if position else Outcome(model, channel.count, channel.exchanges, channel.sent_bytes)
    )
