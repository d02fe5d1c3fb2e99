"""Every engine behind one interface, with the same settings in each one's own words."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from importlib import import_module
from itertools import islice
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from .datasets import Dataset, Features, arrow_container

THREADS = 2
os.environ["POLARS_MAX_THREADS"] = str(THREADS)
PLUMBING = {
    "n_jobs",
    "thread_count",
    "verbose",
    "enable_categorical",
    "cat_features",
    "allow_writing_files",
}

# An estimator in the manner of scikit-learn.
Model = Any
Parameters = dict[str, Any]
Predict = Callable[[Features], np.ndarray]
Prediction = Callable[[], np.ndarray]


class UnableError(Exception):
    """An engine cannot take this data or model."""


@dataclass(frozen=True)
class Settings:
    depth: int = 6
    rounds: int = 100
    rate: float = 0.1
    bins: int = 256
    l2: float = 1.0
    min_child_weight: float = 1.0
    min_child_samples: int = 1

    def by_common_names(self) -> Parameters:
        """The parameters that Sapwood, XGBoost and LightGBM all spell alike."""
        return {
            "n_estimators": self.rounds,
            "learning_rate": self.rate,
            "max_depth": self.depth,
            "max_bin": self.bins,
            "reg_lambda": self.l2,
            "min_child_weight": self.min_child_weight,
            "n_jobs": THREADS,
        }


@dataclass(frozen=True)
class Engine(ABC):
    name: str
    extra: Parameters = field(default_factory=dict)

    module: ClassVar[str]
    class_prefix: ClassVar[str]

    def variant(self, name: str, **extra: Any) -> Self:
        return replace(self, name=f"{self.name}, {name}", extra=self.extra | extra)

    @abstractmethod
    def parameters(self, settings: Settings, data: Dataset) -> Parameters: ...

    def untuned(self, data: Dataset) -> Parameters:
        """Only what the engine needs to take the data, quietly, on the threads allowed."""
        parameters = self.parameters(Settings(), data)
        return {name: value for name, value in parameters.items() if name in PLUMBING}

    def estimator(self, settings: Settings | None, data: Dataset) -> Model:
        """With `settings`, or with the engine's defaults."""
        kind = "Regressor" if data.classes is None else "Classifier"
        kind = kind if data.groups is None else "Ranker"
        estimator = getattr(import_module(self.module), self.class_prefix + kind)
        parameters = self.parameters(settings, data) if settings else self.untuned(data)
        return estimator(**parameters | self.extra)

    def fit(self, settings: Settings | None, data: Dataset) -> Model:
        arguments = {} if data.groups is None else self.grouping(data.groups)
        arguments |= {} if data.weights is None else {"sample_weight": data.weights}
        arguments |= self.validation(data.X_test, data.y_test) if data.validates else {}
        return self.estimator(settings, data).fit(data.X, data.y, **arguments)

    def validation(self, X: Features, y: np.ndarray) -> Parameters:
        """The arguments of `fit` that have these rows measured after each round."""
        return {"eval_set": [(X, y)]}

    def for_dicts(self, predict: Predict, dtypes: dict[str, Any]) -> Predict:
        """Makes a method take one row as a dict, by the shortest way that the engine has."""
        return lambda row: predict(
            pd.DataFrame({name: pd.array([row[name]], dtype) for name, dtype in dtypes.items()})
        )

    def grouping(self, groups: np.ndarray) -> Parameters:
        """The argument of `fit` that gives each row's query."""
        return {"group": groups}

    def adapt(self, data: Dataset) -> Dataset:
        """The data in the form that suits the engine. This is never timed."""
        return data

    def predict(self, model: Model, X: Features, **arguments: Any) -> np.ndarray:
        """Probabilities or values, through the scikit-learn class."""
        return np.asarray(getattr(model, "predict_proba", model.predict)(X, **arguments))

    def predict_after(self, model: Model, X: Features, rounds: int) -> np.ndarray | None:
        """What the first rounds alone predict, if the engine can tell."""
        return None

    def native(self, model: Model, X: Features) -> Prediction:
        """The engine's quickest way to predict, ready to be called."""
        return lambda: self.predict(model, X)


class Sapwood(Engine):
    module = "sapwood"
    class_prefix = ""

    def parameters(self, settings: Settings, data: Dataset) -> Parameters:
        return settings.by_common_names() | {"min_child_samples": settings.min_child_samples}

    def for_dicts(self, predict: Predict, dtypes: dict[str, Any]) -> Predict:
        return predict


class XGBoost(Engine):
    module = "xgboost"
    class_prefix = "XGB"

    def parameters(self, settings: Settings, data: Dataset) -> Parameters:
        # XGBoost has no least number of rows in a leaf.
        return settings.by_common_names() | {"tree_method": "hist", "enable_categorical": True}

    def grouping(self, groups: np.ndarray) -> Parameters:
        return {"qid": groups}

    def validation(self, X: Features, y: np.ndarray) -> Parameters:
        return super().validation(X, y) | {"verbose": False}

    def predict_after(self, model: Model, X: Features, rounds: int) -> np.ndarray:
        return self.predict(model, X, iteration_range=(0, rounds))

    def native(self, model: Model, X: Features) -> Prediction:
        return lambda: model.get_booster().inplace_predict(X)


class LightGBM(Engine):
    module = "lightgbm"
    class_prefix = "LGBM"

    def parameters(self, settings: Settings, data: Dataset) -> Parameters:
        return settings.by_common_names() | {
            "num_leaves": 2**settings.depth,
            # At zero it fails an internal check on an empty leaf; this floor is its default.
            "min_child_weight": max(settings.min_child_weight, 1e-3),
            "min_child_samples": settings.min_child_samples,
            "verbose": -1,
        }

    def grouping(self, groups: np.ndarray) -> Parameters:
        return {"group": np.unique(groups, return_counts=True)[1]}

    def validation(self, X: Features, y: np.ndarray) -> Parameters:
        return {"eval_X": X, "eval_y": y}

    def predict_after(self, model: Model, X: Features, rounds: int) -> np.ndarray:
        return self.predict(model, X, num_iteration=rounds)

    def native(self, model: Model, X: Features) -> Prediction:
        return lambda: model.booster_.predict(X, num_threads=THREADS)


class CatBoost(Engine):
    module = "catboost"
    class_prefix = "CatBoost"

    def parameters(self, settings: Settings, data: Dataset) -> Parameters:
        # Its oblivious trees have no least leaf size.
        return {
            "iterations": settings.rounds,
            "learning_rate": settings.rate,
            "depth": settings.depth,
            "border_count": settings.bins - 1,
            "l2_leaf_reg": settings.l2,
            "bootstrap_type": "No",
            "leaf_estimation_iterations": 1,
            "cat_features": _categories(data.X) or None,
            "thread_count": THREADS,
            "allow_writing_files": False,
            "verbose": False,
        }

    def grouping(self, groups: np.ndarray) -> Parameters:
        return {"group_id": groups}

    def for_dicts(self, predict: Predict, dtypes: dict[str, Any]) -> Predict:
        return lambda row: predict(list(row.values()))

    def adapt(self, data: Dataset) -> Dataset:
        """Makes a missing category a level of its own, since it refuses nulls there."""
        if data.container is arrow_container:
            raise UnableError("no Arrow tables")
        for name in _categories(data.X):
            if data.X[name].hasnans or data.X_test[name].hasnans:
                X, X_test = (
                    frame.assign(
                        **{name: frame[name].cat.add_categories("(null)").fillna("(null)")}
                    )
                    for frame in (data.X, data.X_test)
                )
                data = replace(data, X=X, X_test=X_test)
        return data

    def predict(self, model: Model, X: Features, **arguments: Any) -> np.ndarray:
        return super().predict(model, X, thread_count=THREADS, **arguments)

    def predict_after(self, model: Model, X: Features, rounds: int) -> np.ndarray:
        return self.predict(model, X, ntree_end=rounds)

    def native(self, model: Model, X: Features) -> Prediction:
        """Its one call, on the column-major layout that it reads without a copy."""
        return super().native(model, np.asfortranarray(X) if isinstance(X, np.ndarray) else X)


class ScikitLearn(Engine):
    module = "sklearn.ensemble"
    class_prefix = "HistGradientBoosting"

    MAX_LEVELS = 255
    MAX_DENSE_CELLS = 100_000_000

    def parameters(self, settings: Settings, data: Dataset) -> Parameters:
        return {
            "max_iter": settings.rounds,
            "learning_rate": settings.rate,
            "max_depth": settings.depth,
            "max_bins": settings.bins - 1,  # The bin for missing values comes on top.
            "l2_regularization": settings.l2,
            "min_samples_leaf": settings.min_child_samples,
            "max_leaf_nodes": None,
            "early_stopping": data.validates,
            "n_iter_no_change": settings.rounds,
            "random_state": 0,
        }

    def validation(self, X: Features, y: np.ndarray) -> Parameters:
        return {"X_val": X, "y_val": y}

    def adapt(self, data: Dataset) -> Dataset:
        """Makes sparse input dense, and merges the rarest levels of a column with too many."""
        if issparse(data.X):
            if data.X.shape[0] * data.X.shape[1] > self.MAX_DENSE_CELLS:
                raise UnableError("no sparse input")
            return replace(data, X=data.X.toarray(), X_test=data.X_test.toarray())
        for name in _categories(data.X):
            counts = data.X[name].value_counts()
            if len(counts) > self.MAX_LEVELS:
                # The levels left out become missing, which is a level of its own.
                kept = list(counts.index[: self.MAX_LEVELS - 1])
                X, X_test = (
                    frame.assign(**{name: frame[name].cat.set_categories(kept)})
                    for frame in (data.X, data.X_test)
                )
                data = replace(data, X=X, X_test=X_test)
        return data

    def predict_after(self, model: Model, X: Features, rounds: int) -> np.ndarray:
        stages = getattr(model, "staged_predict_proba", model.staged_predict)(X)
        return next(islice(stages, rounds - 1, None))


def onedal(model: Model, X: Features) -> Prediction:
    """oneDAL's prediction from a converted XGBoost model, ready to be called."""
    if _categories(X) or not isinstance(X, np.ndarray | pd.DataFrame):
        raise UnableError("only arrays and frames of numbers")
    try:
        import daal4py
        from daal4py.mb import convert_model
    except ImportError as error:
        raise UnableError("not installed") from error
    daal4py.daalinit(THREADS)
    converted = convert_model(model.get_booster())
    predict = converted.predict_proba if hasattr(model, "predict_proba") else converted.predict
    return lambda: predict(X)


def _categories(X: Features) -> list[str]:
    return list(X.select_dtypes("category").columns) if isinstance(X, pd.DataFrame) else []


SAPWOOD = Sapwood("Sapwood")
XGBOOST = XGBoost("XGBoost")
LIGHTGBM = LightGBM("LightGBM")
CATBOOST = CatBoost("CatBoost")
SCIKIT_LEARN = ScikitLearn("scikit-learn")

OBLIVIOUS = SAPWOOD.variant("oblivious", grow_policy="oblivious", multiclass="diagonal")

ENGINES: dict[str, Engine] = {
    "sapwood": SAPWOOD,
    "xgboost": XGBOOST,
    "lightgbm": LIGHTGBM,
    "lightgbm-quantized": LIGHTGBM.variant("quantised", use_quantized_grad=True),
    "catboost": CATBOOST,
    "sklearn": SCIKIT_LEARN,
}
