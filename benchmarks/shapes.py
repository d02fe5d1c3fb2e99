"""Generated tables in two odd sizes, each in many forms."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from . import synthetic
from .datasets import Dataset, arrow_container, split_at
from .options import Options

SIZES = {"small": (3_700, 13), "large": (130_000, 37)}
TEST_ROWS = 20_000
SEED = 7

Form = Callable[[Dataset], Dataset]


def load(size: str, form: Form, options: Options) -> Dataset:
    rows, columns = options.scaled(SIZES[size][0]), SIZES[size][1]
    X, y = synthetic.table(rows + options.scaled(TEST_ROWS), columns, SEED)
    return form(split_at(rows, X, y, classes=2))


def _with_features(change: Callable[[np.ndarray], Any], data: Dataset) -> Dataset:
    return replace(data, X=change(data.X), X_test=change(data.X_test))


def plain(data: Dataset) -> Dataset:
    return data


def weighted(data: Dataset) -> Dataset:
    return replace(data, weights=np.random.default_rng(SEED).lognormal(-0.125, 0.5, len(data.y)))


def validated(data: Dataset) -> Dataset:
    return replace(data, validates=True)


def _merits(X: np.ndarray, count: int) -> np.ndarray:
    """A noisy column for each of several targets."""
    noise = np.random.default_rng(len(X)).normal(size=(len(X), count))
    return (
        np.column_stack([synthetic.logit(X, np.random.default_rng(it)) for it in range(count)])
        + noise
    )


def five_classes(data: Dataset) -> Dataset:
    y, y_test = (_merits(X, 5).argmax(axis=1) for X in (data.X, data.X_test))
    return replace(data, y=y, y_test=y_test, classes=5)


def three_targets(data: Dataset) -> Dataset:
    return replace(data, y=_merits(data.X, 3), y_test=_merits(data.X_test, 3), classes=None)


def _holed(X: np.ndarray) -> np.ndarray:
    return np.where(np.random.default_rng(len(X)).random(X.shape) < 0.3, np.nan, X)


def _frame(X: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(X).add_prefix("x")


def _categories(X: np.ndarray) -> pd.DataFrame:
    """Every third column becomes 3, 12, 40 or 150 levels, in an order that means nothing."""
    frame = _frame(X)
    for at, name in enumerate(frame.columns[::3]):
        count = (3, 12, 40, 150)[at % 4]
        codes = np.digitize(frame[name], np.linspace(-2, 2, count - 1))
        codes = np.random.default_rng(at).permutation(count)[codes]
        frame[name] = pd.Categorical.from_codes(codes, [f"level {it}" for it in range(count)])
    return frame


def sparse(data: Dataset) -> Dataset:
    X, y = synthetic.sparse_table(len(data.y) + len(data.y_test), 40 * data.X.shape[1], SEED)
    return split_at(len(data.y), X, y, classes=2)


def polars_frame(data: Dataset) -> Dataset:
    return replace(frame(data), container=lambda X: import_module("polars").from_pandas(X))


def arrow_table(data: Dataset) -> Dataset:
    return replace(frame(data), container=arrow_container)


missing = partial(_with_features, _holed)
categories = partial(_with_features, _categories)
frame = partial(_with_features, _frame)
doubles = partial(_with_features, partial(np.asarray, dtype=np.float64))
column_major = partial(_with_features, np.asfortranarray)

# The ways in which a caller can hand over rows.
INPUTS: dict[str, Form] = {
    "float32": plain,
    "float64": doubles,
    "column-major": column_major,
    "pandas": frame,
    "polars": polars_frame,
    "arrow": arrow_table,
    "missing": missing,
    "categories": categories,
    "csr": sparse,
}
