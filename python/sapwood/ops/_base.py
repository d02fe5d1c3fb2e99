"""What all ops share, and the pipeline. Ops only hold settings; Rust checks and runs them."""

import datetime
import inspect
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any, ClassVar, Literal, Self, cast, overload

import numpy as np
from numpy.typing import NDArray

from .. import _input, _native
from .._errors import DataError, ParameterError

Names = str | Iterable[str] | None
Mode = Literal["train", "eval", "test", "infer"]
Arrays = dict[str, NDArray[Any]]

_LISTS_OF_NAMES = ("inputs", "outputs", "mode", "ds_id", "indices", "parts")


def _plain(value: Any) -> Any:
    """A setting in the types that the extension takes, and no longer shared with the caller."""
    if isinstance(value, np.datetime64):
        return str(value)
    if isinstance(value, datetime.date):
        return value.isoformat()
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Set):
        value = sorted(value, key=repr)
    if isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping):
        return [_plain(item) for item in value]
    return value


@dataclass(frozen=True, repr=False)
class Op:
    """The keys and the scope of an op. Each may be one name or several."""

    inputs: Names = None
    outputs: Names = None
    _: KW_ONLY
    mode: Names = None
    ds_id: Names = None

    _by_name: ClassVar[dict[str, type["Op"]]] = {}
    _name: ClassVar[str] = "op"

    def __init_subclass__(cls) -> None:
        # A user's subclass of an op is still that op.
        if cls.__module__.startswith(__package__):
            cls._name = re.sub("(?<=.)([A-Z])", r"_\1", cls.__name__).lower()
            cls._by_name[cls._name] = cls

    def __post_init__(self) -> None:
        for name, value in self._settings().items():
            value = [value] if isinstance(value, str) and name in _LISTS_OF_NAMES else _plain(value)
            if isinstance(value, list):
                value = tuple(value) if value or name not in _LISTS_OF_NAMES else None
            object.__setattr__(self, name, value)
        _native.Pipeline([self._spec()])

    def _settings(self) -> dict[str, Any]:
        values = ((field.name, getattr(self, field.name)) for field in fields(self))
        return {name: value for name, value in values if value is not None}

    def _spec(self) -> dict[str, Any]:
        return {"op": self._name} | {name: _plain(it) for name, it in self._settings().items()}

    @classmethod
    def _from_spec(cls, spec: Mapping[str, Any]) -> "Op":
        settings = {name: value for name, value in spec.items() if name not in ("op", "learned")}
        return cls._by_name[spec["op"]](**{"outputs": ()} | settings)

    def __repr__(self) -> str:
        def shown(name: str, value: Any) -> str:
            is_one = name in _LISTS_OF_NAMES and len(value) == 1
            return f"{name}={value[0] if is_one else _plain(value)!r}"

        settings = ", ".join(shown(*setting) for setting in self._settings().items())
        return f"{type(self).__name__}({settings})"


@dataclass(frozen=True, repr=False, kw_only=True)
class Custom(Op):
    """Calls `function` with a NumPy array for each input, and takes an array for its one output
    or a tuple of them. It also gets `mode` and `ds_id` if it has keywords of those names. With
    `outputs=[]` it only looks.

    A row's result should depend on that row alone. A model that has such an op can be pickled if
    the function can, but not saved. `name` is what messages call it; the function's by default.
    """

    function: Callable[..., Any]
    name: str | None = None

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise ParameterError(f"custom: `function` must be callable, not {self.function!r}")
        if self.outputs is None:
            object.__setattr__(self, "outputs", self.inputs)
        if self.name is None:
            named = getattr(self.function, "func", self.function)
            object.__setattr__(self, "name", getattr(named, "__name__", type(named).__name__))
        super().__post_init__()


def call(function: Callable[..., Any], inputs: list[Any], mode: str, ds_id: str) -> list[object]:
    """The results of a custom op, in the form that the extension reads."""
    try:
        keywords = set(inspect.signature(function).parameters)
    except (TypeError, ValueError):
        keywords = set()
    state = {name: it for name, it in (("mode", mode), ("ds_id", ds_id)) if name in keywords}
    results = function(*inputs, **state)
    if not isinstance(results, tuple):
        results = () if results is None else (results,)
    return [_form("a result", result) for result in results]


def _form(key: str, values: Any) -> tuple[object, str | None, tuple[int, ...]]:
    """A flat column, its type if it is given as bytes, and its shape if it has several axes."""
    if not _input._is_collection(values):
        raise DataError(f"{key} must be an array with a value for each row, not {values!r}")
    if isinstance(values, Sequence) and (array := _input.as_array(values)).dtype.kind in "biuf":
        values = array
    if not isinstance(values, np.ndarray) or isinstance(values, np.ma.MaskedArray):
        if getattr(values, "ndim", 1) == 1:
            return _input.column(values), None, ()
        values = np.ma.filled(np.ma.asarray(values, dtype=float), np.nan)
    flat, shape = np.asarray(values).reshape(-1), values.shape if values.ndim > 1 else ()
    if flat.dtype.kind not in "iuf" or flat.itemsize > 8:
        return _input.column(flat), None, shape
    flat = np.require(flat, flat.dtype.newbyteorder("="), ["A", "C"])
    return flat.view(np.uint8), flat.dtype.name, shape


class Pipeline(Sequence[Op]):
    """Ops in order. Before any of them runs, it is checked that each will find its keys."""

    def __init__(self, ops: Iterable[Op] = ()) -> None:
        ops = [ops] if isinstance(ops, Op | str) or not isinstance(ops, Iterable) else list(ops)
        for op in ops:
            if not isinstance(op, Op):
                hint = "; wrap a function in sapwood.ops.Custom" if inspect.isroutine(op) else ""
                raise ParameterError(f"a pipeline holds ops of sapwood.ops, not {op!r}{hint}")
        self.__setstate__([op._spec() for op in ops])

    # The settings hold what has been learned, which the ops themselves do not.
    def __getstate__(self) -> dict[str, Any]:
        return {"specs": self._native.specs}

    def __setstate__(self, state: Any) -> None:
        self._native = _native.Pipeline(state["specs"] if isinstance(state, dict) else state)

    @classmethod
    def _from_specs(cls, specs: list[dict[str, Any]]) -> Self:
        pipeline = cls()
        pipeline.__setstate__(specs)
        return pipeline

    def __iter__(self) -> Iterator[Op]:
        return map(Op._from_spec, self._native.specs)

    def __len__(self) -> int:
        return len(self._native.specs)

    @overload
    def __getitem__(self, position: int) -> Op: ...
    @overload
    def __getitem__(self, position: slice) -> list[Op]: ...
    def __getitem__(self, position: int | slice) -> Op | list[Op]:
        return list(self)[position]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Pipeline) and self._native.specs == other._native.specs

    def __repr__(self) -> str:
        return f"Pipeline({list(self)!r})"

    @property
    def learned(self) -> list[Any]:
        """For each op, what it has taken from training rows, or `None`."""
        learned = (spec.get("learned") for spec in self._native.specs)
        return [found and next(iter(found.values())) for found in learned]

    def selected(self, mode: Mode, ds_id: str | None = None) -> list[Op]:
        """The ops that run in this mode and on this data set, or on any if it is `None`."""
        ops = list(self)
        return [ops[position] for position in self._native.selected(mode, ds_id)]

    def needs(self, mode: Mode = "infer", ds_id: str = "") -> list[str]:
        """The keys that must come from outside, in the order in which ops need them."""
        return self._native.needs(mode, ds_id)

    def fit(self, batch: Any, *, ds_id: str = "", n_jobs: int | None = None) -> Self:
        """Runs in train mode, while each op that learns does so from these rows."""
        self._native = self._native.fit(*self._given(batch, None), ds_id, n_jobs)
        return self

    def run(
        self, batch: Any, mode: Mode = "infer", ds_id: str = "", *, n_jobs: int | None = None
    ) -> Arrays:
        """Every key that is left, as a NumPy array. `batch` stays as it is.

        It is a dict of arrays with rows along their first axis, or any `X` that estimators take.
        """
        specs = self._native.specs
        running = (specs[position] for position in self._native.selected(mode, ds_id))
        # A filter works on every key, and an op without inputs takes its rows from them.
        sees_all = any(spec["op"] == "filter" or "inputs" not in spec for spec in running)
        given = self._given(batch, None if sees_all else self.needs(mode, ds_id))
        results = self._native.run(*given, mode, ds_id, n_jobs, False)
        return {key: _passed(batch[key]) if new is None else new for key, new in results.items()}

    def run_to_arrow(
        self, batch: Any, mode: Mode = "infer", ds_id: str = "", *, n_jobs: int | None = None
    ) -> _native.ArrowTable:
        """`run` for `polars.DataFrame` or `pyarrow.table`, with no Python object for a value."""
        given = self._given(batch, None)
        return cast(_native.ArrowTable, self._native.run(*given, mode, ds_id, n_jobs, True))

    @staticmethod
    def _given(batch: Any, read: list[str] | None) -> tuple[object, bool]:
        if not isinstance(batch, Mapping):
            return batch, False
        if not all(isinstance(key, str) for key in batch):
            raise DataError(f"the keys of a batch must be text, but they are {list(batch)!r}")
        wanted = batch.keys() if read is None else set(read)
        forms = [(k, _form(f"`{k}`", it) if k in wanted else None) for k, it in batch.items()]
        return forms, True


def _passed(values: Any) -> Any:
    is_column = _input._is_collection(values) and not isinstance(values, np.ndarray | Mapping | Set)
    return _input.as_array(values) if is_column else values


def specs(name: str, ops: Any) -> list[dict[str, Any]]:
    """An estimator's `before` or `after`."""
    if isinstance(ops, Iterator):
        raise ParameterError(f"parameter `{name}` must be a list of ops, which an iterator is not")
    try:
        return Pipeline(() if ops is None else ops)._native.specs
    except ParameterError as error:
        raise ParameterError(f"parameter `{name}` is wrong: {error}") from None
