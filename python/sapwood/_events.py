"""Logs of (user, item, time) events."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._errors import ParameterError

Log = tuple[Any, str, str, str | None]


def exact(ids: Any) -> Any:
    """Ids as text if some are too large for 64 signed bits, since as floats they would merge."""
    if isinstance(ids, list | tuple):
        is_large = any(isinstance(value, int) and abs(value) >= 2**63 for value in ids)
        return [None if value is None else str(value) for value in ids] if is_large else ids
    is_unsigned = str(getattr(ids, "dtype", "")) == "uint64"
    return np.asarray(ids).astype(str) if is_unsigned and len(ids) and ids.max() >= 2**63 else ids


def log(events: Any, user: str, item: str, time: str | None) -> Log:
    """The table with the names of its columns, and without the columns that a log does not need."""
    names = {"user": user, "item": item} | ({} if time is None else {"time": time})
    for role, name in names.items():
        if not isinstance(name, str | int):
            found = type(name).__name__
            raise ParameterError(f"parameter `{role}` must be the name of a column, not a {found}")
    present = list(events if isinstance(events, Mapping) else getattr(events, "columns", ()))
    present = [name for name in present if isinstance(name, str | int)]
    if all(present.count(name) == 1 for name in names.values()):
        own = {name: events[name] for name in names.values()}
        events = own | {name: exact(own[name]) for name in (user, item)}
    return events, str(user), str(item), None if time is None else str(time)


def later_events(
    events: Any,
    user: str = "user",
    item: str = "item",
    time: str | None = "time",
    *,
    cut: Any = None,
) -> NDArray[np.bool_]:
    """Whether each row is the last event of a user who has several, or is from `cut` on.

    Events are ordered just as `Retriever` orders them, so nothing that it learns from the other
    rows comes after these.
    """
    return _native.later_events(log(events, user, item, time), cut)
