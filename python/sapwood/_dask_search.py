"""A search whose candidates are trained as Dask tasks."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from distributed import wait

from . import _input, _native
from ._search import Searching, SearchSettings

S = TypeVar("S", bound=Searching)


def fit(
    estimator: S, X: Any, y: Any, roles: Sequence[Any], eval_set: Any, client: Any, timeout: float
) -> S:
    """Fits `estimator` on rows in memory, of which every worker gets a copy.

    With `max_iterations` in place of a budget, the model is that of a local search. Candidates that
    are scikit-learn estimators are trained in this process. `timeout` is the longest wait, in
    seconds beyond any budget, for one more candidate.
    """
    settings = estimator._search_settings()._replace(metric=None)
    settings.params.update(n_jobs=1)
    settings.params.pop("checkpoint", None)
    # As a task and not scattered, the rows are sent again if a worker is lost.
    data = client.submit(_same, _Rows(settings, X, y, roles), pure=False)

    patience = timeout + (estimator.time_budget or 0)

    def run(jobs: list[bytes], is_cancelled: Callable[[], bool]) -> list[bytes] | None:
        tasks = [client.submit(_train, data, job, pure=False) for job in jobs]
        try:
            return list(client.gather(tasks)) if _finish(tasks, is_cancelled, patience) else None
        finally:
            client.cancel(tasks)

    workers = max(1, sum(client.nthreads().values()))
    try:
        return estimator._search(X, y, roles, eval_set, workers=(workers, run))
    finally:
        data.cancel()


def _finish(tasks: list[Any], is_cancelled: Callable[[], bool], patience: float) -> bool:
    """Waits for the tasks, unless the search is cancelled first."""
    deadline = time.monotonic() + patience
    while waiting := [task for task in tasks if not task.done()]:
        if is_cancelled():
            return False
        if time.monotonic() > deadline:
            raise TimeoutError(
                f"no candidate has been trained for {patience:g} s; check that the cluster has "
                "workers, or raise `timeout`"
            )
        with suppress(TimeoutError):
            wait(waiting, 0.2, return_when="FIRST_COMPLETED")
            deadline = time.monotonic() + patience
    return True


class _Rows:
    """Keeps Dask from looking for tasks and keys inside what it holds."""

    def __init__(self, settings: SearchSettings, X: Any, y: Any, roles: Sequence[Any]) -> None:
        self.settings, self.X, self.y, self.roles = settings, X, y, roles


def _same(rows: _Rows) -> _Rows:
    return rows


def _train(rows: _Rows, job: bytes) -> bytes:
    return _native.run_search_job(rows.settings, _input.labelled(rows.X, rows.y, *rows.roles), job)
