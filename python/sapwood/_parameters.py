"""The keywords of the estimators. Their defaults, ranges and meanings are declared in Rust."""

import functools
import inspect
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

from . import _native
from ._custom import AnyMetric
from ._file import Path
from .ops import Op


@functools.cache
def _keywords(init: Callable[..., None]) -> dict[str, inspect.Parameter]:
    return dict(list(inspect.signature(init).parameters.items())[1:])


class ParameterProtocol:
    """scikit-learn's `get_params` and `set_params`, with a hint for a misspelt name."""

    def __new__(cls, *args: object, **params: object) -> Self:
        # Here rather than in `__init__`, whose signature scikit-learn needs to be explicit.
        if all(keyword.kind != keyword.VAR_KEYWORD for keyword in _keywords(cls.__init__).values()):
            cls._check_names(params)
        return super().__new__(cls)

    @classmethod
    def _get_param_names(cls) -> list[str]:
        keywords = _keywords(cls.__init__).values()
        return [keyword.name for keyword in keywords if keyword.kind != keyword.VAR_KEYWORD]

    @classmethod
    def _check_names(cls, names: Iterable[str]) -> None:
        for name in names:
            if name not in _keywords(cls.__init__):
                _native.check_parameter_name(name)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters as they were given; `None` means unset."""
        return {name: getattr(self, name) for name in self._get_param_names()}

    def set_params(self, **params: Any) -> Self:
        """Changes parameters. Their values are checked by the next `fit`."""
        self._check_names(params)
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        keywords = _keywords(type(self).__init__)
        changed = (
            f"{name}={value!r}"
            for name, value in self.get_params().items()
            if value is not keywords[name].default
        )
        return f"{type(self).__name__}({', '.join(changed)})"


@dataclass(kw_only=True, eq=False, repr=False)
class Parameters(ParameterProtocol):
    """One keyword for each declared parameter, and `warm_start`, `before` and `after`."""

    n_estimators: int | None = None
    learning_rate: float | None = None
    objective: str | Callable[..., tuple[Any, Any]] | None = None
    quantile: float | Sequence[float] | None = None
    huber_delta: float | None = None
    tweedie_variance_power: float | None = None
    class_weight: Literal["balanced"] | Mapping[Any, float] | None = None
    eval_metric: AnyMetric | Sequence[AnyMetric] | None = None
    grow_policy: Literal["depthwise", "leafwise", "oblivious"] | None = None
    max_depth: int | None = None
    max_leaves: int | None = None
    max_bin: int | None = None
    min_child_weight: float | None = None
    min_child_samples: int | None = None
    min_split_gain: float | None = None
    pruning: Literal["pre", "post"] | None = None
    reg_alpha: float | None = None
    reg_lambda: float | None = None
    subsample: float | None = None
    colsample_bytree: float | None = None
    colsample_bylevel: float | None = None
    colsample_bynode: float | None = None
    random_cuts: int | None = None
    leaf_smoothing: float | None = None
    max_features_used: int | None = None
    monotone_constraints: Mapping[Any, int] | Sequence[int] | None = None
    interaction_constraints: Iterable[Iterable[str | int]] | None = None
    categorical_features: Iterable[str | int] | None = None
    early_stopping_rounds: int | None = None
    layer_by_layer: bool | None = None
    examples_per_layer: int | None = None
    multiclass: Literal["per_class", "diagonal", "full"] | None = None
    center_bias: bool | None = None
    centering_epsilon: float | None = None
    max_centering_rounds: int | None = None
    dropout: float | None = None
    skip_dropout: float | None = None
    average_last_rounds: int | None = None
    average_last_share: float | None = None
    time_budget: float | None = None
    checkpoint: Path | None = None
    memory_limit: str | int | None = None
    scratch: Path | None = None
    n_jobs: int | None = None
    random_state: int | None = None
    warm_start: bool = False
    before: Sequence[Op] | None = None
    after: Sequence[Op] | None = None

    def _native_params(self) -> dict[str, object]:
        """The declared parameters and the ops that are set."""
        names = [*(name for name, *_ in _native.declarations()), "before", "after"]
        values = ((name, getattr(self, name, None)) for name in names)
        return {name: value for name, value in values if value is not None}


def docstring_section(parameters: Iterable[tuple[str, str, str]]) -> str:
    """Lists each parameter with the values that it accepts and its description."""
    lines = ["", "Parameters", "----------"]
    for name, accepts, description in parameters:
        lines.append(f"{name} : {accepts}")
        lines += textwrap.wrap(description, 88, initial_indent="    ", subsequent_indent="    ")
    return "\n".join(lines)


def reference() -> str:
    """The parameters section of an estimator's docstring."""
    declared = [
        (name, accepts if default is None else f"{accepts}, default {default}", description)
        for name, accepts, default, description in _native.declarations()
    ]
    own = [
        (
            "warm_start",
            "true or false, default false",
            "Whether `fit` adds rounds to the fitted model, up to `n_estimators` in all.",
        ),
        ("before", "a list of sapwood.ops", "Ops that make the model's columns from X."),
        ("after", "a list of sapwood.ops", "Ops that `run` applies to the model's outputs."),
    ]
    return docstring_section(declared + own)
