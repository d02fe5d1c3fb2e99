"""The parts of scikit-learn's protocol that need its classes.

Importing scikit-learn takes about a second, so the estimators do not inherit from it and this
module is imported only once scikit-learn itself is in use.
"""

import inspect
from typing import Any

from sklearn import exceptions, get_config
from sklearn.utils import ClassifierTags, InputTags, RegressorTags, Tags, TargetTags
from sklearn.utils.metadata_routing import UNCHANGED, MetadataRequest

from . import _errors

METHODS = ("fit", "score", "predict", "predict_proba", "decision_function")


class NotFittedError(_errors.NotFittedError, exceptions.NotFittedError):  # type: ignore[misc]
    """Caught by handlers for either library's exception."""


def tags(estimator_type: str) -> Any:
    classifier = estimator_type == "classifier"
    return Tags(
        estimator_type=estimator_type,
        target_tags=TargetTags(required=True, multi_output=estimator_type != "ranker"),
        classifier_tags=ClassifierTags(multi_label=True) if classifier else None,
        regressor_tags=RegressorTags() if estimator_type == "regressor" else None,
        input_tags=InputTags(allow_nan=True, sparse=True, string=True),
    )


def _metadata(estimator: object, method: str) -> list[str]:
    """The arguments of a method, if the estimator has it, besides `X` and `y`."""
    if not hasattr(estimator, method):
        return []
    arguments = inspect.signature(getattr(estimator, method)).parameters.values()
    named = (it.name for it in arguments if it.kind not in (it.VAR_POSITIONAL, it.VAR_KEYWORD))
    return [name for name in named if name not in ("X", "y")]


def metadata_request(estimator: object) -> Any:
    """A copy of what the estimator asks routers to pass on."""
    request = MetadataRequest(owner=type(estimator).__name__)
    stored = getattr(estimator, "_metadata_request", None)
    for method in METHODS:
        for name in _metadata(estimator, method):
            alias = None if stored is None else getattr(stored, method).requests.get(name)
            getattr(request, method).add_request(param=name, alias=alias)
    return request


def request_metadata(estimator: object, method: str, aliases: dict[str, object]) -> None:
    if not get_config()["enable_metadata_routing"]:
        raise RuntimeError(
            f"set_{method}_request needs sklearn.set_config(enable_metadata_routing=True)"
        )
    request = metadata_request(estimator)
    for name, alias in aliases.items():
        if name not in _metadata(estimator, method):
            raise TypeError(f"{method} takes no metadata called {name!r}")
        if alias is not UNCHANGED:
            getattr(request, method).add_request(param=name, alias=alias)
    # `sklearn.clone` carries the attribute of this name over.
    vars(estimator)["_metadata_request"] = request
