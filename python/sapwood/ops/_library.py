"""The settings of each op. Unless it says otherwise, one treats each input alike and writes one
output for each, and a missing value stays missing."""

import datetime
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeVar, dataclass_transform

from ._base import Names, Op

Value = bool | int | float | str | datetime.date
T = TypeVar("T", bound=Op)


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(field,))
def _op(cls: type[T]) -> type[T]:
    return dataclass(frozen=True, repr=False, kw_only=True)(cls)


@_op
class Select(Op):
    """Removes all other keys, and puts these in order. A model keeps its target and weights."""


@_op
class Drop(Op):
    """Removes the inputs. A model does not ask later tables for a column that it only drops."""


@_op
class Rename(Op):
    """Moves each input to its output."""


@_op
class Cast(Op):
    """Reads values as another type. An integer loses its fraction."""

    to: Literal["float", "integer", "boolean", "text", "category", "time"]


@_op
class Fill(Op):
    """Replaces missing values with `value`, or with what `strategy` learns from training rows."""

    value: Value | None = None
    strategy: Literal["mean", "median", "most_frequent"] | None = None


@_op
class Clip(Op):
    """Holds numbers between `min` and `max`, or between two `quantiles` of the training rows."""

    min: float | None = None
    max: float | None = None
    quantiles: Sequence[float] | None = None


@_op
class Log(Op):
    """ln(x + offset)."""

    offset: float | None = None


@_op
class Exp(Op):
    """e^x - offset, which undoes `Log`."""

    offset: float | None = None


@_op
class Add(Op):
    """The sum of the inputs and `constant`, as one output."""

    constant: float | None = None


@_op
class Subtract(Op):
    """The first input less the others and `constant`, as one output. Dates count in days."""

    constant: float | None = None


@_op
class Multiply(Op):
    """The product of the inputs and `constant`, as one output."""

    constant: float | None = None


@_op
class Divide(Op):
    """The first input over the others and `constant`, as one output."""

    constant: float | None = None


@_op
class DateParts(Op):
    """Parts of one column of dates in UTC, written to `INPUT_PART` unless outputs are named.

    They are year, month, day, day_of_week (1 for Monday), day_of_year, hour and time_of_day.
    """

    parts: str | Iterable[str]


@_op
class Hash(Op):
    """One of `buckets` categories, by the value. Inputs with one output are hashed together."""

    buckets: int
    seed: int | None = None


@_op
class Split(Op):
    """Text as a list of its trimmed pieces between commas or `separator`: tags, to a model."""

    separator: str | None = None


@_op
class Filter(Op):
    """Keeps the rows in which every input meets every condition; without any, is true.

    A model predicts every row, so there its mode is `!infer` unless given.
    """

    min: Value | None = None
    max: Value | None = None
    one_of: Iterable[Value] | None = None
    none_of: Iterable[Value] | None = None
    present: bool | None = None


@_op
class Noise(Op):
    """Adds normal noise of deviation `scale`, in train mode unless given, and never in infer."""

    scale: float
    seed: int | None = None


@_op
class Blank(Op):
    """Makes each value missing with this `probability`, in the modes that `Noise` has."""

    probability: float
    seed: int | None = None


@_op
class Stack(Op):
    """Columns of numbers as one output of (rows, inputs)."""


@_op
class Gather(Op):
    """`output[i] = input[i, index[i]]`, with one key of `indices` for all inputs or one for each.

    Without indices, or with an empty array of them, it is the maximum along that axis.
    """

    indices: Names = None


@_op
class Softmax(Op):
    """Scores as probabilities along the last axis. One score is the log-odds of two classes."""


@_op
class Argmax(Op):
    """The position of the largest value along the last axis."""


@_op
class TopK(Op):
    """The positions of one input's `k` largest values, and as a second output those values."""

    k: int


@_op
class Threshold(Op):
    """1.0 where a number is at least 0.5 or `threshold`, and 0.0 elsewhere."""

    threshold: float | None = None


@_op
class Average(Op):
    """The mean of the inputs, element by element, as one output."""


@_op
class OneHot(Op):
    """A position as a row of `classes` numbers, with the share `smoothing` spread over all."""

    classes: int
    smoothing: float | None = None


@_op
class Calibrate(Op):
    """Maps the probabilities of one input to the frequencies that went with them.

    After a model it learns from a cross-validation on the training rows, of 5 or `folds` folds.
    In a `Pipeline` of its own, `fit` finds the true classes under the key `target`.
    """

    method: Literal["sigmoid", "isotonic"] | None = None
    target: str | None = None
    folds: int | None = None
