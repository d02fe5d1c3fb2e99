"""`Classifier`, `Regressor` and `Ranker`."""

import os
import sys
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from . import _custom, _input, _native
from ._custom import AnyMetric, Callback
from ._errors import DataError, ExportWarning, LeakWarning, NotFittedError, ParameterError
from ._parameters import Parameters, reference
from ._report import Reporting
from ._retriever import Retriever
from .ops import _running

Path = str | os.PathLike[str]


class Estimator(Parameters, Reporting, _running.Running):
    """What the estimators share.

    `X` is an array, a pandas or polars frame, anything with the Arrow stream interface, a SciPy
    sparse matrix, a dict of columns or of one row's values, or a path or glob. `y`,
    `sample_weight`, `offset`, `group` and `time` are values, or the name of a column of `X`.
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
        offset: Any = None,
        group: Any = None,
        time: Any = None,
        eval_set: Sequence[Any] | Mapping[str, Any] | None = None,
        callbacks: Callback | Sequence[Callback] | None = None,
    ) -> Self:
        """Trains the model. If that fails or is interrupted, the estimator stays as it was.

        `offset` is added to the raw scores. `group` is each row's id: a ranker compares the rows
        of a group, and rows are held out by whole groups. With `time`, the latest are held out.

        `eval_set` is `(X, y)`, `(X, y, sample_weight)`, a dict with those keys and `offset` or
        `group`, a list of them, or a dict of them by name, which is their `ds_id`. Each is
        measured after every round, and the last drives early stopping. Each of `callbacks` then
        gets a `Progress`, and can return True to end the fit.
        """
        validation = [_input.labelled(**each) for each in validation_sets(eval_set)]
        settings, earlier = self._fit_arguments(callbacks, [name for *_, name in validation])
        training = self._training_set(X, y, sample_weight, offset, group, time)
        return self._adopt_fitted(_native.fit(settings, [training, *validation], earlier), y)

    def _fit_arguments(
        self, callbacks: Callback | Sequence[Callback] | None = None, set_names: Sequence[str] = ()
    ) -> tuple[_custom.Settings, _native.Model | None]:
        """The settings of a fit, and the model that it goes on from."""
        if not isinstance(self.warm_start, bool | np.bool_):
            raise ParameterError(f"parameter `warm_start` must be a bool, not {self.warm_start!r}")
        earlier = vars(self).get("_model") if self.warm_start else None
        params = self._native_params()
        return _custom.settings(self._estimator_type, params, callbacks, set_names), earlier

    def _adopt_fitted(self, model: _native.Model, y: Any) -> Self:
        for message in model.warnings:
            warnings.warn(message, LeakWarning, stacklevel=3)
        return self._adopt(model, y)

    def cross_validate(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        cv: int = 5,
        offset: Any = None,
        group: Any = None,
        time: Any = None,
    ) -> dict[str, list[float]]:
        """Each metric of `evaluate` on each of `cv` folds. The estimator stays as it is.

        Classes are spread evenly and groups stay whole. With `time`, each fold is trained on the
        rows before its own.
        """
        if not isinstance(cv, int | np.integer):
            raise ParameterError(f"parameter `cv` must be the number of folds, not {cv!r}")
        training = self._training_set(X, y, sample_weight, offset, group, time)
        settings = _custom.settings(self._estimator_type, self._native_params())
        return dict(_native.cross_validate(settings, training, cv))

    def _training_set(self, X: Any, y: Any, *others: Any) -> _input.Labelled:
        if y is None and not _input.is_path(X):
            raise DataError("fit requires y to be passed, but the target y is None")
        return _input.labelled(X, y, *others)

    def _adopt(self, model: _native.Model, y: Any = None) -> Self:
        self._model = model
        return self

    def _fitted(self) -> _native.Model:
        try:
            return self._model
        except AttributeError:
            error = _hooks().NotFittedError if "sklearn" in sys.modules else NotFittedError
            raise error(f"this {type(self).__name__} is not fitted yet; call `fit` first") from None

    def predict_raw(self, X: Any, *, offset: Any = None) -> NDArray[np.float64]:
        """The scores before the link: (rows,) for one output or two classes, or (rows, outputs)."""
        return self._fitted().predict_raw(X, self.n_jobs, _offset(X, offset))

    def apply(self, X: Any) -> NDArray[np.uint32]:
        """The leaf of each row in each tree, as (rows, trees)."""
        return self._fitted().apply(X, self.n_jobs)

    def partition(self, X: Any, tree: int, nodes: Any = None) -> NDArray[np.uint32]:
        """The leaf of each row in one tree, from the root or from each row's node in `nodes`."""
        return self._fitted().partition(X, self.n_jobs, tree, _input.nodes(nodes))

    def evaluate(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        offset: Any = None,
        group: Any = None,
        eval_metric: AnyMetric | Sequence[AnyMetric] | None = None,
        ds_id: str = "",
    ) -> dict[str, float]:
        """The metrics of `eval_metric`, or else the usual ones and the estimator's own.

        Without `y`, the target is found in `X` by its name. Ops run in test mode, on the data set
        `ds_id`.
        """
        is_own = eval_metric is None
        has_classes = self._estimator_type == "classifier"
        names, custom = _custom.metrics(self.eval_metric if is_own else eval_metric, has_classes)
        data = _input.labelled(X, y, sample_weight, offset, group, ds_id=ds_id)
        return dict(self._fitted().evaluate(data, self.n_jobs, None if is_own else names, custom))

    def _measure(self, metric: str, *data: Any) -> float:
        return self._fitted().evaluate(_input.labelled(*data), self.n_jobs, [metric], [])[0][1]

    def _scored(self, y: Any, predicted: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        truth = _input.as_array(y)
        if truth.size != predicted.size or len(truth) != len(predicted):
            raise DataError(f"y has shape {truth.shape}, but predictions have {predicted.shape}")
        return truth.reshape(len(truth), -1), predicted.reshape(len(truth), -1)

    def save(self, path: Path) -> None:
        """Writes the model file, which Rust and the command line also read, atomically."""
        self._fitted().save(os.path.expanduser(path))

    def export(self, path: Path, format: str | None = None) -> None:
        """Writes the model for other tools, as `"onnx"`, `"xgboost"` or the `"json"` dump.

        Without `format`, the path's extension says which. What the format cannot express raises
        `ExportError`, and what the file's user must know comes as an `ExportWarning`.
        """
        for note in _native.export(self._fitted(), os.path.expanduser(path), format):
            warnings.warn(note, ExportWarning, stacklevel=2)

    @property
    def n_features_in_(self) -> int:
        """The number of columns that the model reads, or that its ops start from."""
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
    def derived_features_(self) -> list[str]:
        """The features that the fit made from the columns, such as `mean(price by city)`."""
        return self._fitted().derived_features

    @property
    def n_estimators_(self) -> int:
        """The number of rounds in the model."""
        return self._fitted().rounds

    @property
    def params_(self) -> dict[str, Any]:
        """The parameters that were set, or chosen from the data. The rest had their defaults."""
        return self._fitted().effective_params

    @property
    def history_(self) -> dict[str, dict[str, list[float]]]:
        """Each metric after each round, under a set's name, `validation_0` or `held_out`."""
        return _custom.by_set(self._fitted().history, self._fitted().validation_names)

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
        """Asks scikit-learn to route any of its keywords to `fit`."""
        _hooks().request_metadata(self, "fit", aliases)
        return self

    def set_score_request(self, **aliases: bool | str | None) -> Self:
        """Asks scikit-learn to route any of its keywords to `score`."""
        _hooks().request_metadata(self, "score", aliases)
        return self

    def set_predict_request(self, **aliases: bool | str | None) -> Self:
        """Asks scikit-learn to route `offset` to `predict`."""
        _hooks().request_metadata(self, "predict", aliases)
        return self


def _offset(X: Any, offset: Any) -> object:
    return None if offset is None else _input.labels(X, offset, "offset")


def _hooks() -> Any:
    from . import _sklearn

    return _sklearn


def validation_sets(eval_set: Any) -> list[dict[str, Any]]:
    """Each set as the keywords of `_input.labelled`."""
    if eval_set is None:
        return []
    names = eval_set if isinstance(eval_set, Mapping) and not _is_keyed_set(eval_set) else ()
    if names and all(isinstance(name, str) and name for name in names):
        return [_validation_set(parts) | {"ds_id": name} for name, parts in eval_set.items()]
    several = isinstance(eval_set, list) or (
        isinstance(eval_set, tuple)
        and all(isinstance(part, tuple) or _is_keyed_set(part) for part in eval_set)
    )
    return list(map(_validation_set, eval_set if several else [eval_set]))


def _is_keyed_set(parts: Any) -> bool:
    keys = {"X", "y", "sample_weight", "offset", "group"}
    return isinstance(parts, Mapping) and "X" in parts and parts.keys() <= keys


def _validation_set(parts: Any) -> dict[str, Any]:
    if _is_keyed_set(parts):
        return dict(parts)
    if isinstance(parts, tuple | list) and len(parts) in (2, 3):
        return dict(zip(("X", "y", "sample_weight"), parts, strict=False))
    raise DataError(
        "eval_set must be (X, y), (X, y, sample_weight), a dict with those keys and `offset` or "
        "`group`, or a list of those, or a dict of them by name"
    )


class Regressor(Estimator):
    """Boosted trees that predict one or several numbers."""

    _estimator_type = "regressor"

    def predict(self, X: Any, *, offset: Any = None) -> NDArray[np.float64]:
        """Predicts (rows,), (rows, targets), or (rows, levels) for a list of quantiles."""
        return self._fitted().predict(X, self.n_jobs, _offset(X, offset))

    def predict_interval(
        self, X: Any, coverage: float = 0.9, *, offset: Any = None
    ) -> NDArray[np.float64]:
        """(rows, 2): the ends of an interval that holds the target with probability `coverage`.

        It is calibrated on the rows that `fit` held out, on its last `eval_set`, or by `calibrate`.
        """
        return self._fitted().predict_interval(X, self.n_jobs, _offset(X, offset), coverage)

    def calibrate(self, X: Any, y: Any = None, *, offset: Any = None) -> Self:
        """Calibrates `predict_interval` on rows that the model was not trained on."""
        data = _input.labelled(X, y, offset=offset)
        return self._adopt(self._fitted().calibrate(data, self.n_jobs))

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """R², averaged over the targets.

        For survival it is the concordance, and for a list of quantiles minus the pinball loss.
        """
        data, params = (X, y, sample_weight, offset), self.params_
        if params["objective"] == "cox":
            return self._measure("concordance", *data)
        if isinstance(params.get("quantile"), list):
            return -self._measure("pinball", *data)
        return self._measure("r2", *data)


class Classifier(Estimator):
    """Boosted trees that predict a class, or a yes or no for each column of a 2-D `y`."""

    _estimator_type = "classifier"
    _classes: NDArray[Any]

    def _adopt(self, model: _native.Model, y: Any = None) -> Self:
        if model.task == "multi-label":
            self._classes = np.arange(len(model.targets))
        else:
            self._classes = _class_array(model.classes, getattr(y, "dtype", None))
        return super()._adopt(model)

    @property
    def classes_(self) -> NDArray[Any]:
        """The classes, in the order of their probabilities; for multi-label, 0, 1, 2 and so on."""
        self._fitted()
        return self._classes

    def predict(self, X: Any, *, offset: Any = None) -> NDArray[Any]:
        """The likeliest class of each row; for multi-label, (rows, labels) of 0 and 1."""
        predicted = self._fitted().predict(X, self.n_jobs, _offset(X, offset))
        return self._classes[predicted] if predicted.ndim == 1 else predicted

    def predict_proba(self, X: Any, *, offset: Any = None) -> NDArray[np.float64]:
        """The probabilities, as (rows, classes) or (rows, labels)."""
        return self._fitted().predict_proba(X, self.n_jobs, _offset(X, offset))

    def decision_function(self, X: Any, *, offset: Any = None) -> NDArray[np.float64]:
        """scikit-learn's name for `predict_raw`."""
        return self.predict_raw(X, offset=offset)

    def set_predict_proba_request(self, **aliases: bool | str | None) -> Self:
        """Asks scikit-learn to route `offset` to `predict_proba`."""
        _hooks().request_metadata(self, "predict_proba", aliases)
        return self

    def set_decision_function_request(self, **aliases: bool | str | None) -> Self:
        """Asks scikit-learn to route `offset` to `decision_function`."""
        _hooks().request_metadata(self, "decision_function", aliases)
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """The share of rows that are predicted right, in all their labels if they have several."""
        if _input.names_columns(X, y) or self._fitted().has_offset:
            return self._measure("accuracy", X, y, sample_weight, offset)
        # Unlike `evaluate`, this counts a class that the model never saw as a miss.
        truth, predicted = self._scored(y, self.predict(X, offset=offset))
        if isinstance(truth.flat[0], str) and self._classes.dtype.kind in "biuf":
            raise DataError("y is text, but the model's classes are numbers")
        return float(np.average((truth == predicted).all(axis=1), weights=sample_weight))


class Ranker(Estimator):
    """Boosted trees that order the rows of each group, such as a query, by relevance.

    `fit` needs `group`, each row's id, unless `X` is a LibSVM file with `qid:` or a query file.
    """

    _estimator_type = "ranker"

    def predict(self, X: Any, *, offset: Any = None) -> NDArray[np.float64]:
        """A score for each row. Within a group, the higher goes first."""
        return self._fitted().predict(X, self.n_jobs, _offset(X, offset))

    def score(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        offset: Any = None,
        group: Any = None,
    ) -> float:
        """NDCG@10, averaged over the groups."""
        return self._measure("ndcg@10", X, y, sample_weight, offset, group)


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


for _estimator in (Classifier, Ranker, Regressor):
    _estimator.__doc__ = f"{_estimator.__doc__}\n{reference()}"


def load(path: Path) -> Classifier | Ranker | Regressor | Retriever:
    """Reads a model file that any of Sapwood's interfaces wrote, as a fitted estimator."""
    if _native.holds_retriever(os.path.expanduser(path)):
        return Retriever._load(os.path.expanduser(path))
    return _estimator_of(_native.load(os.path.expanduser(path)))


def import_model(path: Path) -> Classifier | Ranker | Regressor:
    """Reads a model of XGBoost (JSON or UBJSON), LightGBM (text) or CatBoost (JSON).

    The estimator predicts as the model did in its library, and explains, saves and trains further
    like any other. What cannot be imported raises a `ModelFileError` that names it.
    """
    if not _input.is_path(path):
        raise TypeError(
            f"import_model takes a path: save the {type(path).__name__} to a file first"
        )
    return _estimator_of(_native.import_model(os.path.expanduser(path)))


def _estimator_of(model: _native.Model) -> Classifier | Ranker | Regressor:
    by_task: dict[str, type[Ranker | Regressor]] = {"ranking": Ranker, "regression": Regressor}
    return by_task.get(model.task, Classifier)(**model.params, **_running.parameters(model))._adopt(
        model
    )
