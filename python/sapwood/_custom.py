"""Losses, metrics and callbacks written in Python, and the form in which a fit takes them."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from ._errors import ParameterError
from .ops._base import specs

T = TypeVar("T")
Array: TypeAlias = NDArray[Any]
# Takes the targets and the scores as matrices, the weights and the groups.
Wrapped: TypeAlias = Callable[[Array, Array, Array | None, Array | None], object]
# A metric's name, whether it is maximised, and its function.
WrappedMetric: TypeAlias = tuple[str, bool, Wrapped]


@dataclass(frozen=True)
class Metric:
    """A metric `function(y_true, predicted) -> float`, with its direction and its name."""

    function: Callable[..., float]
    _: KW_ONLY
    greater_is_better: bool
    name: str | None = None


AnyMetric: TypeAlias = str | Metric | Callable[..., float]


class Progress(NamedTuple):
    """What a callback hears after each round."""

    phase: str
    """`search` while held-out rows find the number of rounds, then `fit`."""
    rounds: int
    """The rounds finished in this phase."""
    planned_rounds: int | None
    """The rounds that the phase will take, if that is known."""
    metrics: dict[str, dict[str, float]]
    """The latest value of each curve of `history_`."""


Callback: TypeAlias = Callable[[Progress], object]


class Settings(NamedTuple):
    """All that the extension needs to know of an estimator."""

    estimator_type: str
    params: dict[str, object]
    loss: Wrapped | None
    metrics: list[WrappedMetric]
    callback: Callable[..., bool] | None
    before: list[dict[str, Any]]
    after: list[dict[str, Any]]


def settings(
    estimator_type: str,
    params: dict[str, Any],
    callbacks: Callback | Sequence[Callback] | None = None,
    set_names: Sequence[str] = (),
) -> Settings:
    """Takes the functions and the ops out of `params`."""
    has_classes = estimator_type == "classifier"
    objective, loss = params.get("objective"), None
    if callable(objective):
        loss = _loss(objective, has_classes)
        del params["objective"]
    names, custom = metrics(params.pop("eval_metric", None), has_classes)
    if names:
        params["eval_metric"] = names
    for name in ("monotone_constraints", "class_weight"):
        # A pandas Series would otherwise be read as a list, without its index.
        if hasattr(params.get(name), "items"):
            params[name] = dict(params[name].items())
    before, after = (specs(name, params.pop(name, None)) for name in ("before", "after"))
    callback = _callback(callbacks, set_names)
    return Settings(estimator_type, params, loss, custom, callback, before, after)


def metrics(given: object, has_classes: bool) -> tuple[list[str], list[WrappedMetric]]:
    """The names and the functions of an `eval_metric`."""
    names: list[str] = []
    custom: list[WrappedMetric] = []
    for metric in _listed(given):
        if isinstance(metric, str) and not custom:
            names.append(metric)
        elif isinstance(metric, Metric) or callable(metric):
            custom.append(_metric(metric, has_classes, {*names, *(name for name, *_ in custom)}))
        else:
            raise ParameterError(
                "parameter `eval_metric` must be a name, a function, or a list of names followed "
                f"by functions, not {given!r}"
            )
    return names, custom


def by_set(
    curves: Iterable[tuple[int | None, str, T]], names: Sequence[str] = ()
) -> dict[str, dict[str, T]]:
    """Values by the name of their set of rows, then by metric."""
    sets: dict[str, dict[str, T]] = {}
    for position, metric, values in curves:
        name = "held_out" if position is None else f"validation_{position}"
        if position is not None and position < len(names):
            name = names[position] or name
        sets.setdefault(name, {})[metric] = values
    return sets


def _listed(given: object) -> Sequence[Any]:
    return given if isinstance(given, list | tuple) else [] if given is None else [given]


def _keywords(function: Callable[..., object]) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(function).parameters
    except ValueError:
        # A function written in C may have no signature.
        return {}


def flat(values: Array) -> Array:
    """Drops the last axis, that of the outputs, if there is only one."""
    return values[..., 0] if values.shape[-1] == 1 else values


def _truth(targets: Array, has_classes: bool) -> Array:
    return flat(targets.astype(np.int64) if has_classes else targets)


def _loss(function: Callable[..., Any], has_classes: bool) -> Wrapped:
    takes_group = "group" in _keywords(function)

    def derivatives(targets: Array, raw: Array, _: object, groups: Array | None) -> list[Array]:
        extra = {"group": groups} if takes_group else {}
        result = function(_truth(targets, has_classes), flat(raw), **extra)
        shape = flat(raw).shape
        parts = [np.asarray(part, np.float64) for part in _listed(result)]
        if len(parts) != 2 or any(part.shape not in (shape, raw.shape, ()) for part in parts):
            raise ParameterError(
                f"parameter `objective` must return (gradient, hessian), each of shape {shape}, "
                f"but gave shapes {[part.shape for part in parts]}"
            )
        return [
            np.full(raw.shape, part.reshape(raw.shape) if part.ndim else part) for part in parts
        ]

    return derivatives


def _metric(metric: Any, has_classes: bool, taken: set[str]) -> WrappedMetric:
    function = metric.function if isinstance(metric, Metric) else metric
    # A `functools.partial` has its name on `func`.
    own_name = getattr(getattr(function, "func", function), "__name__", "custom").strip("<>")
    if not isinstance(metric, Metric):
        # scikit-learn's convention for the names of its metrics.
        metric = Metric(function, greater_is_better=own_name.endswith("_score"))
    name, keywords = metric.name or own_name, _keywords(function)
    if name in taken:
        raise ParameterError(
            f"parameter `eval_metric` has two metrics called {name!r}; name one with sapwood.Metric"
        )

    weight = keywords.get("sample_weight")

    def measure(targets: Array, predicted: Array, weights: Any, groups: Array | None) -> float:
        extra = {"group": groups} if "group" in keywords else {}
        if weight is not None and weight.default is weight.empty:
            extra["sample_weight"] = None
        if weights is not None:
            live = weights > 0
            targets, predicted, weights = targets[live], predicted[live], weights[live]
            extra = {key: None if rows is None else rows[live] for key, rows in extra.items()}
            if weights.min() < weights.max():
                if weight is None:
                    raise ParameterError(
                        f"the rows have weights, so the metric {name!r} must take `sample_weight`"
                    )
                extra["sample_weight"] = weights
        value = function(_truth(targets, has_classes), flat(predicted), **extra)
        if isinstance(value, tuple) or value is None or np.ndim(value):
            raise ParameterError(f"the metric {name!r} must return one number, not {value!r}")
        return float(value)

    return name, bool(metric.greater_is_better), measure


def checked_callbacks(given: object) -> Sequence[Callable[..., object]]:
    callbacks = _listed(given)
    if not all(map(callable, callbacks)):
        raise ParameterError(f"`callbacks` must be a function or a list of them, not {given!r}")
    return callbacks


def any_stops(callbacks: Sequence[Callable[..., object]], news: object) -> bool:
    """Tells each callback, and says whether any asked to stop."""
    results = [callback(news) for callback in callbacks]
    return any(result is True or result is np.True_ for result in results)


def _callback(given: object, set_names: Sequence[str]) -> Callable[..., bool] | None:
    callbacks = checked_callbacks(given)

    def stops(phase: str, rounds: int, planned: int | None, latest: Any) -> bool:
        return any_stops(callbacks, Progress(phase, rounds, planned, by_set(latest, set_names)))

    return stops if callbacks else None
