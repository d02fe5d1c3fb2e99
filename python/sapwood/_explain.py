"""Why a model predicts what it does."""

import operator
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from . import _custom, _input, _native
from ._custom import flat
from ._errors import ParameterError


@dataclass(eq=False, repr=False)
class Explanation:
    """Raw scores, shared out among the columns.

    `values` is (rows, columns), or (rows, columns, columns) for interactions, and `base_values` is
    (rows,). With several outputs, both have one more axis at the end. `data` is (rows, columns):
    floats, or objects if any column holds categories, tags or times. `is_sampled` says that the
    values hold those of an MLP member, which are sampled; they add up all the same.

    Once the `shap` package is imported, this passes for a `shap.Explanation`, with its indexing
    and its methods, so its plots take it as it is.
    """

    values: NDArray[np.float64]
    base_values: NDArray[np.float64]
    data: NDArray[Any]
    feature_names: list[str]
    output_names: list[str] | None
    is_sampled: bool = False

    def to_shap(self) -> Any:
        """A `shap.Explanation` of the same arrays. It needs the `shap` package."""
        import shap

        return shap.Explanation(
            self.values,
            self.base_values,
            _plottable(self.data),
            feature_names=self.feature_names,
            output_names=self.output_names,
        )

    def __repr__(self) -> str:
        with np.printoptions(precision=4, threshold=60, suppress=True):
            given = vars(self).items()
            parts = {name: np.asarray(it) for name, it in given if not isinstance(it, bool | None)}
            lines = [f"{name} {part.shape}:\n{part}" for name, part in parts.items()]
        return "\n".join(lines + ["The values of the MLP members are sampled."] * self.is_sampled)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: Any) -> Any:
        return self.to_shap()[index]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name in self.__dataclass_fields__ or "shap" not in sys.modules:
            raise AttributeError(f"'Explanation' object has no attribute {name!r}")
        return getattr(self.to_shap(), name)

    # The plots of shap call `isinstance`, which consults this. A base class would need shap to be
    # imported before the first explanation.
    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return getattr(sys.modules.get("shap"), "Explanation", type(self))

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), tuple(getattr(self, name) for name in self.__dataclass_fields__)


@dataclass(frozen=True, eq=False)
class PermutationImportance:
    """How much `metric` worsens from `baseline` when each column is shuffled.

    `importances` is (columns, repeats). Positive means worse, whichever way the metric runs.
    """

    metric: str
    baseline: float
    feature_names: list[str]
    importances_mean: NDArray[np.float64]
    importances_std: NDArray[np.float64]
    importances: NDArray[np.float64] = field(repr=False)


@dataclass(frozen=True, eq=False)
class PartialDependence:
    """The mean prediction as one or two columns vary.

    `average` has an axis for each array of `grid_values`, then one for the outputs if the model
    has several.
    """

    feature_names: list[str]
    grid_values: list[NDArray[Any]]
    average: NDArray[np.float64]


class Explaining:
    """The explanations of a fitted estimator."""

    if TYPE_CHECKING:
        _estimator_type: ClassVar[str]
        n_jobs: int | None

        def _fitted(self) -> _native.Model: ...

    def _explainer(self) -> _native.Explainer:
        return _native.Explainer(self._fitted(), self.n_jobs)

    def explain(self, X: Any, *, offset: Any = None, interactions: bool = False) -> Explanation:
        """The exact Shapley value of each column for each row (path-dependent TreeSHAP).

        With its base value, a row's values add up to `predict_raw`. The offset goes into the base
        values. With `interactions`, each value is shared out further among the columns that it
        acts together with.

        A searched ensemble's linear members have exact values too. Those of its MLP members are
        sampled, as the result's `is_sampled` says, and have no interactions.
        """
        explainer = self._explainer()
        offset = _input.labels(X, offset, "offset")
        blocks = explainer.explain(X, offset, bool(interactions))
        parts = zip(*((*block[:2], _cells(*block[2:])) for block in blocks), strict=True)
        values, bases, cells = (part[0] if len(part) == 1 else np.vstack(part) for part in parts)
        outputs = explainer.output_names if bases.shape[1] > 1 else None
        names, is_sampled = explainer.column_names, explainer.is_sampled
        return Explanation(flat(values), flat(bases), cells, names, outputs, is_sampled)

    def permutation_importance(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        offset: Any = None,
        group: Any = None,
        eval_metric: _custom.AnyMetric | None = None,
        repeats: int = 5,
        random_state: int = 0,
    ) -> PermutationImportance:
        """How much a metric worsens when each column is shuffled. Use rows that `fit` did not see.

        `eval_metric` is one metric of those that `evaluate` takes; the default is that of the loss.
        """
        explainer = self._explainer()
        named, custom = _custom.metrics(eval_metric, self._estimator_type == "classifier")
        if len(named) + len(custom) > 1:
            raise ParameterError("`eval_metric` must be one metric here, not several")
        name, baseline, importances = explainer.permutation_importance(
            _input.labelled(X, y, sample_weight, offset, group),
            named[0] if named else None,
            custom[0] if custom else None,
            repeats,
            random_state,
        )
        mean, spread = importances.mean(axis=1), importances.std(axis=1)
        names = explainer.column_names
        return PermutationImportance(name, baseline, names, mean, spread, importances)

    def partial_dependence(
        self,
        X: Any,
        columns: str | int | Iterable[str | int] | Mapping[Any, Any],
        *,
        offset: Any = None,
        points: int | None = None,
        raw: bool = False,
    ) -> PartialDependence:
        """The mean prediction for the rows of `X` as one or two columns vary.

        `columns` are names or positions, or a dict from those to the values to try. Otherwise up
        to `points` values are chosen from `X`: by default 25 quantiles, or every level. The mean
        is of numbers or probabilities (the second's, with two classes), or with `raw` of scores.
        """
        given = columns if isinstance(columns, Mapping) else {}
        varied = [(column, _grid(given.get(column))) for column in column_references(columns)]
        explainer = self._explainer()
        positions, grids, average = explainer.partial_dependence(
            X, _input.labels(X, offset, "offset"), varied, points, bool(raw)
        )
        names = explainer.column_names
        return PartialDependence(
            [names[position] for position in positions], list(map(_array, grids)), flat(average)
        )

    def tree_text(self, tree: int = 0) -> str:
        """The tree at this position, one node a line."""
        return self._explainer().tree(tree, False)

    def tree_graphviz(self, tree: int = 0) -> str:
        """The tree at this position in Graphviz's DOT language, as `graphviz.Source` takes it."""
        return self._explainer().tree(tree, True)


def _cells(numbers: NDArray[np.float64], labelled: list[tuple[int, list[Any]]]) -> NDArray[Any]:
    """Puts each label in the place of the number that indexes it."""
    cells = numbers.astype(object) if labelled else numbers
    for column, labels in labelled:
        positions = np.nan_to_num(numbers[:, column], nan=-1).astype(np.intp)
        cells[:, column] = np.array([*labels, np.nan], dtype=object)[positions]
    return cells


def column_references(columns: Any) -> list[str | int]:
    """One or several names or positions of columns, checked."""
    is_one = isinstance(columns, str) or not isinstance(columns, Iterable)
    return list(map(_column, [columns] if is_one else columns))


def _column(column: Any) -> str | int:
    if isinstance(column, str):
        return column
    if not hasattr(column, "__index__") or column < 0:
        raise ParameterError(f"`columns` must be names or positions from 0, not {column!r}")
    return operator.index(column)


def _grid(values: Any) -> object:
    return None if values is None else {"values": values}


def _array(values: list[Any]) -> NDArray[Any]:
    if all(value is None or type(value) is float for value in values):
        return np.array(values, dtype=np.float64)
    return np.array(values, dtype=None if set(map(type, values)) in ({int}, {bool}) else object)


def _plottable(data: NDArray[Any]) -> NDArray[Any]:
    """shap sorts a column that holds text, so all of such a column must be text."""
    if data.dtype != object:
        return data
    data = data.copy()
    for column in data.T:
        if str in set(map(type, column)):
            column[:] = [str(cell) if cell == cell else "missing" for cell in column]
    return data
