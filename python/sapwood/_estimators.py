"""`Classifier` and `Regressor`."""

import os
import sys
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from . import _input, _native
from ._errors import DataError, NotFittedError, ParameterError
from ._explain import Explaining
from ._parameters import Parameters, reference

Path = str | os.PathLike[str]


class Estimator(Parameters, Explaining):
    """What the two estimators share.

    `X` is an array, a pandas or polars frame, anything with the Arrow stream interface, a SciPy
    sparse matrix, a dict of columns or of one row's values, or a path or glob. `y` and
    `sample_weight` are values, or the name of a column of `X`.
    """

    _estimator_type: ClassVar[str]
    # Pickles hold the fitted state under this name and `_classes`, so both must stay.
    _model: _native.Model

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        eval_set: Sequence[Any] | None = None,
    ) -> Self:
        """Trains the model. If that fails or is interrupted, the estimator stays as it was.

        `eval_set` is a tuple `(X, y)` or `(X, y, sample_weight)`, or a list of them. Each is
        measured after every round, and the last drives early stopping.
        """
        if not isinstance(self.warm_start, bool | np.bool_):
            raise ParameterError(f"parameter `warm_start` must be a bool, not {self.warm_start!r}")
        sets = [self._training_set(X, y, sample_weight), *_validation_sets(eval_set)]
        earlier = vars(self).get("_model") if self.warm_start else None
        classify = self._estimator_type == "classifier"
        return self._adopt(_native.fit(classify, self._native_params(), sets, earlier), y)

    def _training_set(self, X: Any, y: Any, weights: Any) -> tuple[object, object, object]:
        if y is None and not _input.is_path(X):
            raise DataError("fit requires y to be passed, but the target y is None")
        return _input.labelled(X, y, weights)

    def _adopt(self, model: _native.Model, y: Any = None) -> Self:
        self._model = model
        return self

    def _fitted(self) -> _native.Model:
        try:
            return self._model
        except AttributeError:
            error = _hooks().NotFittedError if "sklearn" in sys.modules else NotFittedError
            raise error(f"this {type(self).__name__} is not fitted yet; call `fit` first") from None

    def predict_raw(self, X: Any) -> NDArray[np.float64]:
        """The scores before the link: (rows,) for one output or two classes, or (rows, outputs)."""
        return self._fitted().predict_raw(X, self.n_jobs)

    def apply(self, X: Any) -> NDArray[np.uint32]:
        """The leaf of each row in each tree, as (rows, trees)."""
        return self._fitted().apply(X, self.n_jobs)

    def partition(self, X: Any, tree: int, nodes: Any = None) -> NDArray[np.uint32]:
        """The leaf of each row in one tree, from the root or from each row's node in `nodes`."""
        return self._fitted().partition(X, self.n_jobs, tree, _input.nodes(nodes))

    def evaluate(self, X: Any, y: Any = None, sample_weight: Any = None) -> dict[str, float]:
        """The usual metrics of the task. Without `y`, the target is found in `X` by its name."""
        return dict(self._fitted().evaluate(_input.labelled(X, y, sample_weight), self.n_jobs))

    def _scored(self, y: Any, predicted: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        truth = _input.as_array(y)
        if truth.size != predicted.size or len(truth) != len(predicted):
            raise DataError(f"y has shape {truth.shape}, but predictions have {predicted.shape}")
        return truth.reshape(len(truth), -1), predicted.reshape(len(truth), -1)

    def save(self, path: Path) -> None:
        """Writes the model file, which Rust and the command line also read, atomically."""
        self._fitted().save(os.path.expanduser(path))

    @property
    def n_features_in_(self) -> int:
        """The number of columns that the model reads."""
        return self._fitted().column_count

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        """The names of those columns, if they had names."""
        names = self._fitted().column_names
        if names is None:
            raise AttributeError("the model was fitted on columns without names")
        return np.array(names, dtype=object)

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each column's share of the gain of all splits."""
        return self._fitted().feature_importances

    @property
    def n_estimators_(self) -> int:
        """The number of rounds in the model."""
        return self._fitted().rounds

    @property
    def params_(self) -> dict[str, Any]:
        """The parameters of the fit, with every automatic choice filled in."""
        return self._fitted().effective_params

    @property
    def history_(self) -> dict[str, dict[str, list[float]]]:
        """Each metric after each round, under `validation_0`, `validation_1` or `held_out`."""
        history: dict[str, dict[str, list[float]]] = {}
        for position, metric, values in self._fitted().history:
            name = "held_out" if position is None else f"validation_{position}"
            history.setdefault(name, {})[metric] = values
        return history

    @property
    def ending_(self) -> str:
        """Why the fit ended: `completed`, `early_stopping`, `time_budget` or `interrupted`."""
        return self._fitted().ending

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    def __sklearn_tags__(self) -> Any:
        return _hooks().tags(self._estimator_type)

    def get_metadata_routing(self) -> Any:
        """What scikit-learn's meta-estimators should pass to `fit` and `score`."""
        return _hooks().metadata_request(self)

    def set_fit_request(self, **aliases: bool | str | None) -> Self:
        """Asks scikit-learn to route `sample_weight` or `eval_set` to `fit`."""
        _hooks().request_metadata(self, "fit", aliases)
        return self

    def set_score_request(self, **aliases: bool | str | None) -> Self:
        """Asks scikit-learn to route `sample_weight` to `score`."""
        _hooks().request_metadata(self, "score", aliases)
        return self


def _hooks() -> Any:
    from . import _sklearn

    return _sklearn


def _validation_sets(eval_set: Sequence[Any] | None) -> list[tuple[object, object, object]]:
    if eval_set is None:
        return []
    lone = isinstance(eval_set, tuple) and not all(isinstance(part, tuple) for part in eval_set)
    sets = [eval_set] if lone or not isinstance(eval_set, list | tuple) else eval_set
    if not all(isinstance(parts, tuple | list) and len(parts) in (2, 3) for parts in sets):
        raise DataError("eval_set must be (X, y), (X, y, sample_weight), or a list of those")
    return [_input.labelled(*[*parts, None][:3]) for parts in sets]


class Regressor(Estimator):
    """Boosted trees that predict one or several numbers."""

    _estimator_type = "regressor"

    def predict(self, X: Any) -> NDArray[np.float64]:
        """The predictions: (rows,) for one target, or (rows, targets)."""
        return self._fitted().predict(X, self.n_jobs)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², averaged over the targets."""
        if _input.names_columns(X, y):
            return self.evaluate(X, y, sample_weight)["r2"]
        truth, predicted = self._scored(y, self.predict(X))
        truth = truth.astype(np.float64)
        centre = np.average(truth, 0, sample_weight)
        error = np.average((truth - predicted) ** 2, 0, sample_weight)
        spread = np.average((truth - centre) ** 2, 0, sample_weight)
        # As in scikit-learn, a constant target scores 1 if it is met and 0 if not.
        unexplained = np.divide(error, spread, out=np.sign(error), where=spread != 0)
        return float(1 - unexplained.mean())


class Classifier(Estimator):
    """Boosted trees that predict a class, or a yes or no for each column of a 2-D `y`."""

    _estimator_type = "classifier"
    _classes: NDArray[Any]

    def _adopt(self, model: _native.Model, y: Any = None) -> Self:
        if model.is_multi_label:
            self._classes = np.arange(len(model.targets))
        else:
            self._classes = _class_array(model.classes, getattr(y, "dtype", None))
        return super()._adopt(model)

    @property
    def classes_(self) -> NDArray[Any]:
        """The classes, in the order of their probabilities; for multi-label, 0, 1, 2 and so on."""
        self._fitted()
        return self._classes

    def predict(self, X: Any) -> NDArray[Any]:
        """The likeliest class of each row; for multi-label, (rows, labels) of 0 and 1."""
        predicted = self._fitted().predict(X, self.n_jobs)
        return self._classes[predicted] if predicted.ndim == 1 else predicted

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """The probabilities, as (rows, classes) or (rows, labels)."""
        return self._fitted().predict_proba(X, self.n_jobs)

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """scikit-learn's name for `predict_raw`."""
        return self.predict_raw(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows that are predicted right, in all their labels if they have several."""
        if _input.names_columns(X, y):
            return self.evaluate(X, y, sample_weight)["accuracy"]
        truth, predicted = self._scored(y, self.predict(X))
        if isinstance(truth.flat[0], str) and self._classes.dtype.kind in "biuf":
            raise DataError("y is text, but the model's classes are numbers")
        return float(np.average((truth == predicted).all(axis=1), weights=sample_weight))


def _class_array(classes: list[Any], given: object) -> NDArray[Any]:
    """The classes in the type that `y` had, if that holds them, or else in their own."""
    types = set(map(type, classes))
    numbers = types <= {int, float} or types == {bool}
    array = np.array(classes, dtype=None if numbers else object)
    if not isinstance(given, np.dtype):
        return array
    if types == {str} and given.kind in "SM":
        return np.array([name.encode() for name in classes]).astype(given)
    if given.kind in ("biuf" if numbers else "U"):
        converted = array.astype(given)
        if converted.tolist() == classes:
            return converted
    return array


for _estimator in (Classifier, Regressor):
    _estimator.__doc__ = f"{_estimator.__doc__}\n{reference()}"


def load(path: Path) -> Classifier | Regressor:
    """Reads a model file that any of Sapwood's interfaces wrote, as a fitted estimator."""
    model = _native.load(os.path.expanduser(path))
    estimator = Classifier if model.is_classifier else Regressor
    return estimator(**model.params)._adopt(model)
