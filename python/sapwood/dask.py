"""Training and prediction on a Dask cluster. It needs the extra `dask`, on the workers too."""

import copy
from typing import Any, TypeVar

import numpy as np

try:
    import dask
    from distributed import get_client
except ImportError as error:
    raise ImportError(f"{error}; install Sapwood with its extra `dask`") from error

from . import _dask_parts, _dask_search
from ._dask_fit import Driver, log
from ._errors import DataError, ParameterError
from ._estimators import Estimator, Ranker, validation_sets
from ._search import Searching

__all__ = ["fit", "predict", "predict_proba", "predict_raw"]

E = TypeVar("E", bound=Estimator)


def fit(
    estimator: E,
    data: Any,
    target: Any = None,
    sample_weight: Any = None,
    *,
    offset: Any = None,
    group: Any = None,
    time: Any = None,
    eval_set: Any = None,
    client: Any = None,
    timeout: float = 600.0,
) -> E:
    """Fits `estimator` to a Dask frame or array, and returns it.

    The model is the one that `estimator.fit` gives for the same rows in the same order, however
    they are spread. `target` and the other roles name columns, or are Dask collections with the
    partitions of `data`. `eval_set` is as in `Classifier.fit`, made of Dask collections.

    A search spreads its candidates instead: every worker gets all the rows, which may also be
    given in memory.

    `timeout` is the longest wait, in seconds, for a partition or for another worker's answer.
    """
    if target is None:
        raise DataError("fit needs `target`: the name of a column, or a Dask series or array")
    if not timeout > 0:
        raise ParameterError(f"`timeout` must be a number of seconds above 0, not {timeout!r}")
    client = client or get_client()
    driver = Driver(client, timeout)
    roles = {"sample_weight": sample_weight, "offset": offset, "group": group, "time": time}
    if isinstance(estimator, Searching):
        X, y, *others = map(driver.fetch, (data, target, *roles.values()))
        return _dask_search.fit(estimator, X, y, others, eval_set, client, timeout)

    sets, by_group = [(data, {"y": target} | roles)], isinstance(estimator, Ranker)
    names = []
    for given in validation_sets(eval_set):
        # A ranker's validation rows are shuffled by the column that its training rows name.
        usual = {"group": group} if by_group and isinstance(group, str) else {}
        names.append(given.pop("ds_id", ""))
        sets.append((given.pop("X"), usual | given))

    parts = [driver.spread(*each, by_group) for each in sets]
    outcome = driver.fit(estimator, parts, names)
    traffic = (outcome.workers, outcome.sent_bytes, outcome.exchanges)
    log.info("%d workers trained; the first sent %d bytes in %d exchanges", *traffic)
    return estimator._adopt_fitted(outcome.model, target)


def predict(model: Estimator, data: Any) -> Any:
    """`model.predict` of each partition, lazily: an array for an array, else a series or frame."""
    return _lazily(model, "predict", data)


def predict_proba(model: Estimator, data: Any) -> Any:
    """The same for `predict_proba`. A frame's columns are the classes."""
    return _lazily(model, "predict_proba", data)


def predict_raw(model: Estimator, data: Any) -> Any:
    """The same for `predict_raw`."""
    return _lazily(model, "predict_raw", data)


def _lazily(model: Estimator, method: str, data: Any) -> Any:
    _dask_parts.check_collection(data, "the data")
    if model.n_jobs is None:
        # Dask already runs a partition on each of its threads.
        model = copy.copy(model).set_params(n_jobs=1)
    shared = dask.delayed(model, traverse=False)
    if not _dask_parts.is_array(data):
        meta = _predict_frame(data._meta, model, method)
        return data.map_partitions(_predict_frame, shared, method, meta=meta)
    data = _dask_parts.by_rows(data)
    meta = _predict_array(np.empty((0, *data.shape[1:]), data.dtype), model, method)
    chunks = (data.chunks[0], *((width,) for width in meta.shape[1:]))
    dropped = [1] if meta.ndim == 1 else []
    return data.map_blocks(
        _predict_array, shared, method, chunks=chunks, drop_axis=dropped, meta=meta
    )


def _predict_array(rows: Any, model: Estimator, method: str) -> Any:
    return getattr(model, method)(rows)


def _predict_frame(rows: Any, model: Estimator, method: str) -> Any:
    import pandas

    predicted = getattr(model, method)(rows)
    if predicted.ndim == 1:
        return pandas.Series(predicted, rows.index, dtype=predicted.dtype, name="prediction")
    classes = getattr(model, "classes_", ())
    columns = classes if len(classes) == predicted.shape[1] else None
    return pandas.DataFrame(predicted, rows.index, columns)
