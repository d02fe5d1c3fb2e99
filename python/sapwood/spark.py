"""Scoring Spark data frames. It needs the extra `spark`, on the workers too."""

import functools
import os
import pickle
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import DataTypeError, ParameterError
from ._estimators import Estimator, load
from ._file import Path

try:
    import pyarrow
    from pyspark import TaskContext, cloudpickle
    from pyspark.sql import DataFrame
    from pyspark.sql.pandas.types import from_arrow_type, to_arrow_schema
    from pyspark.sql.types import StructField, StructType
except ImportError as error:
    raise ImportError(f"{error}; install Sapwood with its extra `spark`") from error

__all__ = ["predict"]


def predict(
    model: Estimator | Path,
    dataframe: Any,
    *,
    columns: Sequence[str] | None = None,
    offset: str | None = None,
    prediction: str | None = "prediction",
    probability: str | None = "probability",
    raw: str | None = None,
) -> Any:
    """The frame with the model's results as further columns. Nothing runs until an action does.

    `model` is a fitted estimator, or the path of a model file on the driver. `prediction`,
    `probability` and `raw` name the columns for `predict`, `predict_proba` (classifiers only) and
    `predict_raw`; `None` leaves one out. A result with several values a row is an array.

    The model finds its columns by name. One that was fitted without names reads `columns`, in that
    order, or else all of them. `offset` names a column to add to the raw scores.
    """
    estimator = load(model) if isinstance(model, str | os.PathLike) else model
    if not isinstance(estimator, Estimator):
        raise DataTypeError(f"model must be an estimator or a path, not {type(model).__name__}")
    if not isinstance(dataframe, DataFrame):
        kind = f"{type(dataframe).__module__}.{type(dataframe).__name__}"
        raise DataTypeError(f"the data must be a pyspark.sql.DataFrame, not a {kind}")
    names = {"predict": prediction, "predict_proba": probability, "predict_raw": raw}
    added = {method: name for method, name in names.items() if name and hasattr(estimator, method)}
    given = dataframe.columns
    _check_names(given, list(added.values()), [*(columns or ()), *filter(None, [offset])])

    scorer = _Scorer(cloudpickle.dumps(estimator), given, columns, offset, list(added))
    # Spark reads a dot in a name as a path into a struct, so the columns travel by position.
    numbered = dataframe.toDF(*_positions(len(given)))
    # Scoring no rows refuses a missing column here, before any job, and gives the results' types.
    results = scorer.results(estimator, to_arrow_schema(numbered.schema).empty_table())
    labels = _positions(len(given) + len(results))[len(given) :]
    kinds = (from_arrow_type(result.type) for result in results)
    schema = StructType([*numbered.schema, *map(StructField, labels, kinds)])
    return numbered.mapInArrow(scorer.batches, schema).toDF(*given, *added.values())


def _check_names(given: list[str], added: list[str], read: list[str]) -> None:
    for name in read:
        if name not in given:
            raise ParameterError(f"there is no column {name!r} among {given}")
    # Spark ignores case unless told otherwise.
    taken = [name.lower() for name in given + added]
    for name in added:
        if taken.count(name.lower()) > 1:
            raise ParameterError(
                f"two columns would be named {name!r}; choose another name with `prediction`, "
                "`probability` or `raw`"
            )


def _positions(count: int) -> list[str]:
    return [f"_{position}" for position in range(count)]


@dataclass(frozen=True)
class _Scorer:
    """What each task is sent. Spark broadcasts it if it is large."""

    pickled: bytes
    names: list[str]
    columns: Sequence[str] | None
    offset: str | None
    methods: list[str]

    def batches(self, batches: Iterator[Any]) -> Iterator[Any]:
        # Spark already runs a task on each core.
        model = _loaded(self.pickled).set_params(n_jobs=TaskContext.get().cpus())
        for batch in batches:
            arrays = batch.columns + self.results(model, pyarrow.Table.from_batches([batch]))
            yield pyarrow.RecordBatch.from_arrays(arrays, _positions(len(arrays)))

    def results(self, model: Estimator, table: Any) -> list[Any]:
        table = table.rename_columns(self.names)
        offset = None if self.offset is None else table[self.offset]
        rows = table if self.columns is None else table.select(list(self.columns))
        return [_arrow(getattr(model, method)(rows, offset=offset)) for method in self.methods]


@functools.lru_cache(maxsize=4)
def _loaded(pickled: bytes) -> Estimator:
    """Spark's Python workers outlive their tasks, so each reads and compiles a model once."""
    model: Estimator = pickle.loads(pickled)
    return model


def _arrow(values: NDArray[Any]) -> Any:
    """Results in a type that Spark has, and that does not depend on their values."""
    if values.ndim == 2:
        offsets = np.arange(len(values) + 1, dtype=np.int32) * values.shape[1]
        return pyarrow.ListArray.from_arrays(offsets, _arrow(values.ravel()))
    kind = {"b": "bool", "i": "int64", "u": "int64", "f": "float64"}.get(values.dtype.kind)
    if kind:
        return pyarrow.array(values.astype(kind, copy=False))
    return pyarrow.array(values.astype(str), pyarrow.string())
