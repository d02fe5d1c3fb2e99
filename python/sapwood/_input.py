"""Reduces the many kinds of data container to the few forms that the extension reads.

Nothing here decides what a value means, and no library is imported that the caller has not.

A table is a matrix of float32, float64 or int64, or one of
    ("named", columns, names), ("unnamed", columns, rows), ("arrow_stream", capsule),
    ("csr" or "csc", (offsets, indices, values), shape), ("path", path, options).
A column is a vector of those types, of bool or of int8, a list of objects, or one of
    ("times" or "durations", ticks, unit), ("coded", codes, column), ("unicode", code points),
    ("arrow_stream", capsule), ("arrow_array", capsules).
"""

import datetime
import functools
import numbers
import os
import sys
from collections.abc import Mapping, Sequence, Set
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _file
from ._errors import DataError, DataTypeError

_READ_IN_PLACE = frozenset(np.dtype(name) for name in ("float32", "float64", "int64", "bool"))
_SCALARS = (str, bytes, float, int, np.generic)
_MISSING_INTEGER = np.iinfo(np.int64).min
_TIME_UNITS = ("D", "s", "ms", "us", "ns")
_TICKS_TAG = {"M": "times", "m": "durations"}
_MICROSECOND = datetime.timedelta(microseconds=1)


def _is(value: object, module: str, name: str) -> bool:
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name, ()))


def _is_sparse(value: object) -> bool:
    return "scipy.sparse" in sys.modules and bool(sys.modules["scipy.sparse"].issparse(value))


def is_path(X: object) -> bool:
    return isinstance(X, str | os.PathLike)


def table(X: Any) -> object:
    """Any kind of `X`."""
    if isinstance(X, np.ndarray):
        return _matrix(X)
    if _is(X, "pandas", "DataFrame"):
        return _pandas_frame(X)
    # Before dicts, since a DOK matrix is one.
    if _is_sparse(X):
        return _sparse(X)
    if isinstance(X, Mapping):
        if all(map(_is_collection, X.values())):
            return "named", [column(values) for values in X.values()], X
        return "named", [[value] for value in X.values()], X
    if _is(X, "pandas", "Series"):
        raise DataError(
            "X is a pandas Series. Reshape your data with X.to_dict() if it is one row, or "
            "X.to_frame() if it is one feature."
        )
    if is_path(X):
        return "path", os.path.expanduser(X), _file.options(X)
    if _is(X, "polars", "DataFrame"):
        X = _portable_polars(X)
    elif _is(X, "polars", "LazyFrame"):
        raise DataTypeError("X is a LazyFrame; call its `collect` first")
    if hasattr(X, "__arrow_c_stream__") and len(getattr(X, "shape", (0, 0))) == 2:
        return "arrow_stream", X.__arrow_c_stream__()
    if isinstance(X, Sequence) and X and all(isinstance(row, Mapping) for row in X):
        names = list({name: None for row in X for name in row})
        return "named", [[row.get(name) for row in X] for name in names], names
    if not _is_collection(X):
        raise DataTypeError(f"X must be an array, a data frame or a path, not {type(X).__name__}")
    return _matrix(as_array(X))


Labelled = tuple[object, list[object], str]


def labelled(
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    offset: Any = None,
    group: Any = None,
    time: Any = None,
    ds_id: str = "",
) -> Labelled:
    """`X` with the `labels` of each role, and its name."""
    roles = {"y": y, "sample_weight": sample_weight, "offset": offset, "group": group, "time": time}
    return X, [labels(X, values, name) for name, values in roles.items()], ds_id


def names_columns(X: Any, y: Any) -> bool:
    """Whether `y` names columns of `X`. A list with a string for each row is the labels."""
    if not isinstance(y, list | tuple):
        return isinstance(y, str)
    beside_frame = hasattr(X, "columns") and 0 < len(y) < len(X) and len(y) < len(X.columns)
    return (is_path(X) or beside_frame) and all(isinstance(name, str) for name in y)


def labels(X: Any, values: Any, default_name: str) -> object:
    """What comes with each row of `X`, as a list of names, a table or `None`."""
    if values is None:
        return None
    if names_columns(X, values):
        return [values] if isinstance(values, str) else list(values)
    if default_name == "offset" and isinstance(values, int | float) and hasattr(X, "shape"):
        values = np.full(X.shape[0], float(values))
    if not _is_collection(values):
        raise DataTypeError(f"{default_name} must be an array or a column name, not {values!r}")
    if _is_sparse(values) or isinstance(values, Sequence):
        values = as_array(values)
    if isinstance(values, np.ndarray) and values.ndim > 1:
        return _label_matrix(values, default_name)
    if isinstance(values, Mapping) or len(getattr(values, "shape", ())) > 1:
        return table(values)
    name = getattr(values, "name", None)
    name = name if name and isinstance(name, str) else default_name
    return "named", [_label_column(values)], [name]


def _label_column(values: Any) -> object:
    """A column in which one-byte class labels are read in place."""
    dtype = getattr(values, "dtype", None)
    is_masked = _is(values, "numpy.ma", "MaskedArray")
    if isinstance(dtype, np.dtype) and dtype.char in "bB" and not is_masked:
        small = np.asarray(values)
        if dtype.char == "b" or small.max(initial=0) <= np.iinfo(np.int8).max:
            return small.view(np.int8)
    return column(values)


def _label_matrix(values: NDArray[Any], stem: str) -> object:
    if values.ndim > 2:
        raise DataError(f"{stem} must have one or two dimensions, but has shape {values.shape}")
    values = values if _is(values, "numpy.ma", "MaskedArray") else np.asarray(values)
    columns = [column(values[:, index]) for index in range(values.shape[1])]
    names = [stem] if len(columns) == 1 else [f"{stem}{index}" for index in range(len(columns))]
    return "named", columns, names


def _is_collection(value: object) -> bool:
    if isinstance(value, _SCALARS):
        return False
    return getattr(value, "ndim", 1) > 0 and any(
        hasattr(value, method) for method in ("__len__", "__array__", "__arrow_c_stream__")
    )


def as_array(values: Any) -> NDArray[Any]:
    """A dense array in which every value keeps its type."""
    if _is_sparse(values):
        values = values.toarray()
    if not isinstance(values, Sequence):
        return np.asarray(values)
    try:
        array = np.asarray(values)
    except ValueError:
        # Some cells hold lists, or the rows differ in length.
        return np.array(values, dtype=object)
    # NumPy turns numbers into text when they stand beside text.
    return np.array(values, dtype=object) if array.dtype.kind in "US" else array


def _matrix(X: NDArray[Any]) -> object:
    if X.dtype.names and X.ndim == 1:
        return "named", [column(X[name]) for name in X.dtype.names], X.dtype.names
    if X.ndim != 2:
        raise DataError(
            f"X must be rows of one length, but has shape {X.shape}. Reshape your data with "
            "X.reshape(-1, 1) if it is one feature, or X.reshape(1, -1) if it is one row."
        )
    if X.dtype.kind not in "biuf" or _is(X, "numpy.ma", "MaskedArray"):
        return "unnamed", [column(values) for values in X.T], len(X)
    return _numbers(np.asarray(X, np.float32) if X.itemsize <= 2 else np.asarray(X))


def _numbers(values: NDArray[Any]) -> NDArray[Any]:
    dtype: type[np.generic]
    if values.dtype.kind == "f":
        dtype = np.float32 if values.itemsize <= 4 else np.float64
    elif values.dtype.kind == "u" and values.max(initial=0) > np.iinfo(np.int64).max:
        dtype = np.float64
    else:
        dtype = np.int64
    return np.require(values, dtype, "A")


def column(values: Any) -> object:
    """Any kind of column."""
    if type(values) is np.ndarray:
        if values.dtype in _READ_IN_PLACE and values.ndim == 1 and values.flags.aligned:
            return values
        return _numpy_column(values)
    if _is(values, "pandas", "Series") or _is(values, "pandas", "Index"):
        return _pandas_column(values.array)
    if _is(values, "pandas.api.extensions", "ExtensionArray"):
        return _pandas_column(values)
    if _is(values, "numpy.ma", "MaskedArray"):
        return list(values.tolist())
    if hasattr(values, "__arrow_c_stream__"):
        return "arrow_stream", values.__arrow_c_stream__()
    if hasattr(values, "__arrow_c_array__"):
        return "arrow_array", values.__arrow_c_array__()
    if isinstance(values, Mapping | Set):
        raise DataTypeError(f"a column must be in row order, which a {type(values).__name__} lacks")
    return list(values) if isinstance(values, Sequence) else column(np.asarray(values))


def _numpy_column(values: NDArray[Any]) -> object:
    kind = values.dtype.kind
    if values.ndim != 1:
        return list(values)
    if kind in "iuf":
        return _numbers(values)
    if kind in _TICKS_TAG:
        unit, _ = np.datetime_data(values.dtype)
        if unit not in _TIME_UNITS:
            unit = "ns" if unit in ("ps", "fs", "as") else "s"
        return _TICKS_TAG[kind], np.require(values, f"{kind}8[{unit}]", "A").view(np.int64), unit
    if kind == "U" and values.itemsize:
        native = np.require(values, values.dtype.newbyteorder("="), ["A", "C"])
        return "unicode", native.view(np.uint32).reshape(len(values), values.itemsize // 4)
    return values.tolist()


def _pandas_frame(frame: Any) -> object:
    # Public access builds a Series for each column, at many times the cost of predicting a row.
    if hasattr(type(frame), "_iter_column_arrays"):
        arrays = frame._iter_column_arrays()
    else:
        arrays = (series.array for _, series in frame.items())
    columns = [column(a) if type(a) is np.ndarray else _pandas_column(a) for a in arrays]
    return "named", columns, frame.columns.tolist()


def _pandas_column(array: Any) -> object:
    pandas = sys.modules["pandas"]
    if isinstance(array, pandas.Categorical):
        return _categorical(array.codes, array.categories.array)
    if isinstance(array, pandas.arrays.ArrowExtensionArray):
        return column(array.__arrow_array__())
    if isinstance(array, pandas.arrays.DatetimeArray):
        return column(np.asarray(array if array.tz is None else array.tz_convert(None)))
    if isinstance(array, pandas.arrays.PeriodArray):
        return _pandas_column(array.to_timestamp())
    if isinstance(array, pandas.arrays.IntegerArray) and array.dtype != "UInt64":
        return array.to_numpy(np.int64, na_value=_MISSING_INTEGER)
    if isinstance(array, pandas.arrays.FloatingArray):
        return array.to_numpy(array.dtype.numpy_dtype, na_value=np.nan)
    if isinstance(array, pandas.arrays.IntegerArray | pandas.arrays.BooleanArray):
        return array.to_numpy(object, na_value=None).tolist()
    return column(np.asarray(array))


def _categorical(codes: NDArray[Any], categories: Any) -> object:
    if len(codes) < len(categories) and not _is(categories, "pandas.arrays", "ArrowExtensionArray"):
        # One row should not pay for converting thousands of objects.
        # The codes stay as they are, since some imported models read nothing else.
        rows = np.full(int(codes.max(initial=0)) + 1, -1, np.int32)
        rows[codes[codes >= 0]] = np.flatnonzero(codes >= 0)
        return "coded", codes.astype(np.int32), ("coded", rows, _pandas_column(categories[codes]))
    return "coded", codes.astype(np.int32), _pandas_column(categories)


@functools.cache
def _polars_casts() -> dict[Any, Any]:
    polars = sys.modules["polars"]
    casts = {polars.Null(): polars.Float64, polars.List(polars.Null): polars.List(polars.String)}
    return casts | {polars.Int128(): polars.Int64}


def _portable_polars(frame: Any) -> Any:
    """Replaces the types that polars does not export as standard Arrow."""
    casts = _polars_casts()
    if casts.keys().isdisjoint(frame.dtypes):
        return frame
    return frame.with_columns(part.cast(casts[part.dtype]) for part in frame if part.dtype in casts)


def _sparse(X: Any) -> object:
    if X.ndim != 2 or X.dtype.kind not in "biuf":
        raise DataError(f"a sparse X must be a matrix of real numbers, not {X!r}")
    if X.format not in ("csr", "csc"):
        X = X.tocsr()
    stored = X.indptr[-1]
    offsets = np.require(X.indptr, X.indices.dtype, ["A", "C"])
    indices = np.require(X.indices[:stored], None, ["A", "C"])
    dtype = np.float32 if np.can_cast(X.dtype, np.float32) else np.float64
    return X.format, (offsets, indices, np.require(X.data[:stored], dtype, ["A", "C"])), X.shape


def nodes(values: Any) -> NDArray[np.uint32] | None:
    """The node that each row is at."""
    if values is None:
        return None
    given = np.asarray(values)
    if given.ndim != 1 or given.dtype.kind not in "iuf" or (given != given.astype(np.uint32)).any():
        raise DataError("nodes must be one whole number for each row, from 0")
    return np.require(given, np.uint32, ["A", "C"])


def scalar(value: Any) -> tuple[str, object]:
    """A cell of a less common type, as a plain value, a list, or nanoseconds."""
    pandas = sys.modules.get("pandas")
    if pandas and (value is pandas.NA or value is pandas.NaT):
        return "plain", None
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if isinstance(value, np.datetime64 | np.timedelta64):
        return _numpy_time(value)
    if isinstance(value, np.floating):
        return "plain", float(value)
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, datetime.date | datetime.time | datetime.timedelta):
        return _time(value)
    if isinstance(value, bytes):
        return "plain", value.decode(errors="backslashreplace")
    if isinstance(value, numbers.Real) or _is(value, "decimal", "Decimal"):
        return "plain", int(value) if value == value and value % 1 == 0 else float(value)
    if _is(value, "pandas", "Interval") or _is(value, "uuid", "UUID"):
        return "plain", str(value)
    if _is_collection(value) and not isinstance(value, Mapping):
        return "list", value.tolist() if isinstance(value, np.ndarray) else value
    return "plain", value


def _numpy_time(value: Any) -> tuple[str, object]:
    if np.isnat(value):
        return "plain", None
    kind = value.dtype.kind
    seconds = value.astype(f"{kind}8[s]")
    rest = (value - seconds).astype("m8[ns]")
    nanoseconds = int(seconds.astype(np.int64)) * 10**9 + int(rest.astype(np.int64))
    return "time" if kind == "M" else "duration", nanoseconds


def _time(value: datetime.date | datetime.time | datetime.timedelta) -> tuple[str, object]:
    epoch = datetime.datetime(1970, 1, 1)
    if isinstance(value, datetime.datetime):
        tag, since = "time", value - epoch.replace(tzinfo=value.tzinfo and datetime.UTC)
    elif isinstance(value, datetime.date):
        tag, since = "time", value - epoch.date()
    elif isinstance(value, datetime.time):
        tag, since = "duration", datetime.datetime.combine(epoch, value, tzinfo=None) - epoch
    else:
        tag, since = "duration", value
    return tag, since // _MICROSECOND * 1000 + getattr(since, "nanoseconds", 0)
