"""Candidate pools, and the members that are scikit-learn estimators."""

import pickle
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _input, _native
from ._custom import flat
from ._errors import DataError, ParameterError
from ._estimators import Estimator

Scores: TypeAlias = NDArray[np.float64]
Entry: TypeAlias = tuple[dict[str, Any], "Foreign | None"]

# A forest's vote can be exactly 0, whose logarithm no weight could make use of.
_LEAST_PROBABILITY = 1e-4
# What is true of a model with or without its scikit-learn members.
_DESCRIPTIONS = {"task", "has_offset", "classes", "targets", "column_names", "column_count"}
_DESCRIPTIONS |= {"rounds", "params", "effective_params", "history", "ending", "warnings"}
_DESCRIPTIONS |= {"derived_features", "validation_names", "ops"}


def entries(pool: Any, X: Any) -> Callable[[int], list[Entry]]:
    """From an iteration to each candidate's recipe, with its estimator if that is not Sapwood's."""

    def of_iteration(iteration: int) -> list[Entry]:
        given = pool(iteration) if callable(pool) and not isinstance(pool, type) else pool
        if isinstance(given, Mapping):
            return [_entry(given[name], X, str(name)) for name in sorted(given, key=str)]
        if isinstance(given, str) or not isinstance(given, Sequence):
            raise ParameterError(
                "parameter `candidate_pool` must be a list or a dict of candidates, or a function "
                f"from the iteration to one of those, not {given!r}"
            )
        return [_entry(candidate, X, position) for position, candidate in enumerate(given)]

    return of_iteration


def _entry(candidate: Any, X: Any, key: str | int) -> Entry:
    foreign = None
    recipe: dict[str, Any]
    if isinstance(candidate, str):
        recipe = {"kind": candidate}
    elif isinstance(candidate, Mapping):
        recipe = dict(candidate)
    elif isinstance(candidate, Estimator) and not hasattr(candidate, "candidate_pool"):
        if candidate.before or candidate.after:
            raise ParameterError("`before` and `after` must be set on the search as a whole")
        recipe = {"kind": "boosted", **candidate._native_params()}
        recipe.pop("n_jobs", None)
    elif hasattr(candidate, "fit") and not isinstance(candidate, type):
        recipe, foreign = {"kind": "custom"}, Foreign(candidate, X)
    else:
        raise ParameterError(
            "parameter `candidate_pool` must hold names of kinds, dicts of settings or estimators, "
            f"not {candidate!r}"
        )
    stem = type(candidate).__name__ if foreign else recipe.get("kind")
    recipe.setdefault("name", key if isinstance(key, str) else f"{stem}{key}")
    return recipe, foreign


@dataclass
class Fitted:
    """A fitted estimator, read as raw scores."""

    estimator: Any
    link: str
    outputs: int

    def scores(self, X: Any) -> Scores:
        """(rows, outputs)."""
        _check_is_in_memory(X)
        if self.link == "identity":
            predicted = np.asarray(self.estimator.predict(X), np.float64)
            return np.broadcast_to(_columns(predicted), (len(predicted), self.outputs))
        if self.link == "log":
            return np.log(np.maximum(_columns(self.estimator.predict(X)), np.finfo(float).tiny))
        if hasattr(self.estimator, "predict_proba"):
            return self._log_odds(self.estimator.predict_proba(X))
        if hasattr(self.estimator, "decision_function"):
            return _columns(self.estimator.decision_function(X))
        if self.link == "softmax":
            raise DataError("it has neither `predict_proba` nor `decision_function`")
        return _logit(_columns(self.estimator.predict(X)))

    def _log_odds(self, given: Any) -> Scores:
        if isinstance(given, list):
            return np.column_stack([_logit(label[:, -1]) for label in given])
        if self.link == "logistic":
            return _logit(given[:, -1:] if self.outputs == 1 else given)
        # A fold may lack a rare class.
        probabilities = np.zeros((len(given), self.outputs))
        probabilities[:, np.asarray(self.estimator.classes_, np.intp)] = given
        return np.log(np.maximum(probabilities, _LEAST_PROBABILITY))


def _check_is_in_memory(X: Any) -> None:
    if _input.is_path(X):
        raise DataError("a scikit-learn estimator needs X in memory, not a path")


def _columns(values: Any) -> Scores:
    return np.asarray(values, np.float64).reshape(len(values), -1)


def _logit(probabilities: Any) -> Scores:
    held = np.clip(
        np.asarray(probabilities, np.float64), _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY
    )
    return np.asarray(np.log(held / (1 - held)))


@dataclass
class Foreign:
    """An estimator of a pool, with the rows of the search."""

    estimator: Any
    X: Any

    def fit(
        self,
        rows: NDArray[np.uint32],
        targets: Scores,
        weights: Scores | None,
        link: str,
        outputs: int,
        seed: int,
    ) -> tuple[Fitted, Scores, float]:
        """A copy fitted on `rows`, its scores for all rows, and the numbers that it holds."""
        from sklearn import base, utils

        _check_is_in_memory(self.X)
        estimator = base.clone(self.estimator, safe=False)
        params = estimator.get_params() if hasattr(estimator, "get_params") else {}
        for name, value in params.items():
            if name.split("__")[-1] == "random_state" and value is None:
                estimator.set_params(**{name: seed})
        y = flat(targets)
        is_whole = link in ("logistic", "softmax") and (y == y.round()).all()
        extra = {} if weights is None else {"sample_weight": weights}
        part = utils._safe_indexing(self.X, rows.astype(np.intp))
        estimator.fit(part, y.astype(np.int64) if is_whole else y, **extra)
        fitted = Fitted(estimator, link, outputs)
        return fitted, np.array(fitted.scores(self.X)), _numbers_in(estimator)


def _numbers_in(estimator: object) -> float:
    """Its size in doubles stands in for its number of parameters."""
    try:
        return len(pickle.dumps(estimator)) / 8
    except (pickle.PicklingError, AttributeError, TypeError):
        return 0.0


@dataclass
class Mixed:
    """Stands in for a model that has scikit-learn members, whose scores it adds as an offset."""

    own_part: _native.Model
    members: list[tuple[str, Fitted, list[float]]]

    def _offset(self, X: Any, given: object) -> object:
        if given is not None:
            raise DataError("a model with scikit-learn members takes no offset")
        scores = sum(fitted.scores(X) * weights for _, fitted, weights in self.members)
        return _input.labels(X, scores, "offset")

    def _with_offset(self, data: _input.Labelled) -> _input.Labelled:
        X, (y, sample_weight, offset, *others), ds_id = data
        return X, [y, sample_weight, self._offset(X, offset), *others], ds_id

    def refusal(self, action: str) -> ParameterError:
        name = self.members[0][0]
        return ParameterError(
            f"cannot {action}: the member `{name}` is a scikit-learn estimator, which only Python "
            "can run. Pickle the model to keep it, or leave such estimators out of `candidate_pool`"
        )

    def calibrate(self, data: _input.Labelled, n_jobs: int | None) -> "Mixed":
        return replace(self, own_part=self.own_part.calibrate(self._with_offset(data), n_jobs))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name in self.__dataclass_fields__:
            raise AttributeError(name)
        own = getattr(self.own_part, name)
        if name in _DESCRIPTIONS:
            return own
        if name in ("predict", "predict_proba", "predict_raw", "predict_interval"):
            return lambda X, n_jobs, offset, *rest: own(X, n_jobs, self._offset(X, offset), *rest)
        if name == "evaluate":
            return lambda data, *rest: own(self._with_offset(data), *rest)
        if name == "feature_importances":
            raise AttributeError(str(self.refusal("share out importance")))
        raise self.refusal("write a model file" if name == "save" else f"use `{name}`")
