"""Dask collections as the parts that workers train on. No row leaves the cluster."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import dask
import numpy as np
from numpy.typing import NDArray

from . import _input
from ._errors import DataError, DataTypeError

# The keywords of `_input.labelled`, each with a column's name or one partition's values.
Roles = Mapping[str, Any]


@dataclass(frozen=True)
class Block:
    """Rows of one partition."""

    X: Any
    roles: Roles
    numbers: NDArray[np.uint32] | None = None
    """Their positions in the whole table, once a shuffle has parted them."""

    def __len__(self) -> int:
        return int(self.X.shape[0])

    def native(self, first_row: int) -> tuple[_input.Labelled, int, NDArray[np.uint32] | None]:
        return _input.labelled(self.X, **self.roles), first_row, self.numbers

    def take(self, rows: Any) -> "Block":
        def of(values: Any) -> Any:
            return values if _is_name(values) else getattr(values, "iloc", values)[rows]

        numbers = None if self.numbers is None else self.numbers[rows]
        return Block(of(self.X), {role: of(it) for role, it in self.roles.items()}, numbers)


def is_array(data: Any) -> bool:
    return hasattr(data, "rechunk")


def by_rows(array: Any) -> Any:
    """A Dask array in which each chunk has whole rows."""
    return array.rechunk(dict.fromkeys(range(1, array.ndim), -1))


def check_collection(data: Any, name: str) -> None:
    if not (dask.is_dask_collection(data) and hasattr(data, "to_delayed")):
        raise DataTypeError(f"{name} must be a Dask frame or array, not {type(data).__name__}")


def partitions(data: Any, roles: Roles) -> list[Any]:
    """For each partition, a delayed list of one `Block`."""
    check_collection(data, "the data")
    names = {role: it for role, it in roles.items() if it is not None and _is_name(it)}
    values = {role: it for role, it in roles.items() if it is not None and role not in names}
    rows = _delayed(data)
    parts = {}
    for role, column in values.items():
        check_collection(column, f"{role}, unless it names a column,")
        if is_array(data) and is_array(column) and column.shape[0] == data.shape[0]:
            column = column.rechunk({0: data.chunks[0]})
        parts[role] = _delayed(column)
        if len(parts[role]) != len(rows):
            raise DataError(
                f"{role} has {len(parts[role])} partitions, but the data has {len(rows)}"
            )
    return [
        dask.delayed(_block)(X, names, {role: it[index] for role, it in parts.items()})
        for index, X in enumerate(rows)
    ]


def rows_of(blocks: Sequence[Block]) -> int:
    return sum(map(len, blocks))


def empty(blocks: Sequence[Block]) -> list[Block]:
    """A block with the same columns and no rows."""
    return [blocks[0].take(np.arange(0))]


def by_group(parts: Sequence[Any], first_rows: Sequence[int], count: int) -> list[Any]:
    """`count` delayed lists of blocks, each with all the rows of its groups in their order."""
    split = dask.delayed(_split, nout=count)
    pieces = [split(part, first, count) for part, first in zip(parts, first_rows, strict=True)]
    return [dask.delayed(list)([it[index] for it in pieces]) for index in range(count)]


def _split(blocks: Sequence[Block], first_row: int, count: int) -> list[Block]:
    from pandas.util import hash_array

    (block,) = blocks
    group = block.roles["group"]
    ids = np.asarray(block.X[group] if _is_name(group) else group).ravel()
    # An id hashes alike whichever type its partition has for it.
    hashes = hash_array(ids.astype(np.float64) + 0.0 if ids.dtype.kind in "biuf" else ids)
    numbered = Block(block.X, block.roles, np.arange(len(block), dtype=np.uint32) + first_row)
    return [numbered.take(np.flatnonzero(hashes % count == index)) for index in range(count)]


def _block(X: Any, names: Roles, values: Roles) -> list[Block]:
    for role, column in values.items():
        if column.shape[0] != X.shape[0]:
            raise DataError(
                f"{role} has {column.shape[0]} values in a partition of {X.shape[0]} rows; "
                "give it the partitions that the data has"
            )
    return [Block(X, {**names, **values})]


def _delayed(data: Any) -> list[Any]:
    return list(by_rows(data).to_delayed().ravel() if is_array(data) else data.to_delayed())


def _is_name(value: Any) -> bool:
    return isinstance(value, str) or (
        isinstance(value, list | tuple) and all(isinstance(name, str) for name in value)
    )
