"""`AutoClassifier` and `AutoRegressor`."""

import functools
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self, TypeAlias, cast

import numpy as np

from . import _custom, _input, _native, _pool
from ._errors import LeakWarning, ParameterError
from ._estimators import Classifier, Estimator, Regressor
from ._parameters import docstring_section
from ._report import Report

Pool: TypeAlias = Sequence[Any] | Mapping[str, Any]
# How many jobs can run side by side, and a function from jobs to their answers. That also gets a
# function that says whether the search has been cancelled, in which case it may give `None`.
Workers: TypeAlias = tuple[int, Callable[[list[bytes], Callable[[], bool]], list[bytes] | None]]


class SearchSettings(NamedTuple):
    """All that the extension needs to know of a search."""

    has_classes: bool
    params: dict[str, object]
    own: dict[str, object]
    before: list[dict[str, Any]]
    after: list[dict[str, Any]]
    metric: _custom.WrappedMetric | None = None
    pool: Callable[[int], list[_pool.Entry]] | None = None
    replay: Sequence[object] = ()
    callback: Callable[..., bool] | None = None
    workers: Workers | None = None
    shows_board: bool = False


class Leaderboard(list[dict[str, Any]]):
    """A dict for each candidate, by descending weight. `pandas.DataFrame` takes it as it is."""

    def __repr__(self) -> str:
        width = max((len(row["name"]) for row in self), default=4)
        lines = [f"{'name':{width}}  weight  {'loss':>10}  seconds"]
        for row in self:
            figures = f"{row['weight']:6.3f}  {row['loss']:10.5g}  {row['seconds']:7.2f}"
            told = f"failed: {row['failure']}" if row["failure"] else figures
            lines.append(f"{row['name']:{width}}  {told}")
        return "\n".join(lines)


def _leaderboard(rows: list[dict[str, Any]]) -> Leaderboard:
    return Leaderboard(row | {key: row.get(key) for key in ("rounds", "failure")} for row in rows)


@dataclass(kw_only=True, eq=False, repr=False)
class Searching(Estimator):
    """What the searching estimators share."""

    max_iterations: int | None = None
    folds: int | None = None
    strategies: str | Sequence[str] | None = None
    ensemblers: str | Sequence[str] | None = None
    mixture_weights: Literal["scalar", "per_output"] | None = None
    adanet_lambda: float | None = None
    adanet_beta: float | None = None
    use_bias: bool | None = None
    warm_start_mixture_weights: bool | None = None
    non_negative_weights: bool | None = None
    min_member_weight: float | None = None
    force_grow: bool | None = None
    adanet_loss_decay: float | None = None
    candidate_pool: Pool | Callable[[int], Pool] | None = None
    replay: Sequence[int | Mapping[str, Any]] | None = None
    verbose: bool = True

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        offset: Any = None,
        group: Any = None,
        time: Any = None,
        eval_set: Any = None,
        callbacks: Any = None,
    ) -> Self:
        """Searches. Ctrl-C raises `KeyboardInterrupt`, but leaves the best ensemble so far.

        Folds keep each `group` whole, and with `time` they hold out the latest rows. Each of
        `callbacks` gets the leaderboard after every iteration, and can return True to end the
        search. There is no `eval_set`: candidates are measured on folds of `X`.
        """
        return self._search(X, y, (sample_weight, offset, group, time), eval_set, callbacks)

    def _search(
        self,
        X: Any,
        y: Any,
        roles: Sequence[Any],
        eval_set: Any,
        callbacks: Any = None,
        workers: Workers | None = None,
    ) -> Self:
        """`roles` are the sample weights, the offset, the group and the time."""
        if eval_set is not None:
            raise ParameterError("a search takes no `eval_set`: it measures on folds of X")
        training = self._training_set(X, y, *roles)
        pool = None if self.candidate_pool is None else _pool.entries(self.candidate_pool, X)
        if pool and any(foreign for _, foreign in pool(0)):
            # The time stays a feature, so it may name a column.
            self._check_foreign(X, y, *roles[:-1])
        replay = [] if self.replay is None else self.replay
        if isinstance(replay, str) or not isinstance(replay, Sequence | np.ndarray):
            raise ParameterError(f"parameter `replay` must be a list, not {replay!r}")
        settings = self._search_settings()._replace(
            pool=pool,
            replay=list(replay),
            callback=_callback(callbacks),
            workers=workers,
            shows_board=bool(self.verbose) and getattr(sys.stderr, "isatty", bool)(),
        )
        model, rows, replayed, members, interruption = _native.search(settings, training)
        self._adopt(cast(_native.Model, _pool.Mixed(model, members)) if members else model, y)
        self.leaderboard_, self.replay_ = _leaderboard(rows), replayed
        if interruption is not None:
            raise interruption
        for message in model.warnings:
            warnings.warn(message, LeakWarning, stacklevel=3)
        return self

    def _search_settings(self) -> SearchSettings:
        """What a worker needs as well."""
        base = _custom.settings(self._estimator_type, self._native_params())
        if base.loss is not None:
            raise ParameterError("parameter `objective` must be a name in a search, not a function")
        if self.warm_start:
            raise ParameterError("a search has no `warm_start`; use `checkpoint` or `replay`")
        values = ((name, getattr(self, name)) for name, *_ in _native.search_declarations())
        own = {name: value for name, value in values if value is not None}
        metric = base.metrics[-1] if base.metrics else None
        has_classes = self._estimator_type == "classifier"
        return SearchSettings(has_classes, base.params, own, base.before, base.after, metric)

    def _check_foreign(self, X: Any, *roles: Any) -> None:
        if self.before or self.after:
            raise ParameterError("scikit-learn candidates read X itself, so they cannot have ops")
        if self.checkpoint is not None:
            raise ParameterError("parameter `checkpoint` cannot hold scikit-learn estimators")
        if any(_input.names_columns(X, role) for role in roles):
            raise ParameterError(
                "a scikit-learn estimator sees all of X, so X must be in memory and `y`, "
                "`sample_weight` and `group` must be values, not names of its columns"
            )

    def cross_validate(self, *args: Any, **kwargs: Any) -> dict[str, list[float]]:
        """Not for a search: use scikit-learn's `cross_validate`, which runs one for each fold."""
        raise ParameterError("cross-validate a search with sklearn.model_selection.cross_validate")

    def _check_is_whole(self, action: str) -> None:
        model: object = self._fitted()
        if isinstance(model, _pool.Mixed):
            raise model.refusal(action)

    def _explainer(self) -> _native.Explainer:
        self._check_is_whole("explain the model")
        return super()._explainer()

    @functools.wraps(Estimator.export)
    def export(self, *args: Any, **kwargs: Any) -> None:
        self._check_is_whole("export the model")
        super().export(*args, **kwargs)

    @functools.wraps(Estimator.report)
    def report(self, *args: Any, **kwargs: Any) -> Report:
        self._check_is_whole("report on the model")
        return super().report(*args, **kwargs)

    def _repr_html_(self) -> str | None:
        return None if isinstance(vars(self).get("_model"), _pool.Mixed) else super()._repr_html_()


def _callback(given: Any) -> Callable[..., bool] | None:
    callbacks = _custom.checked_callbacks(given)

    def stops(rows: list[dict[str, Any]]) -> bool:
        return _custom.any_stops(callbacks, _leaderboard(rows))

    return stops if callbacks else None


class AutoClassifier(Searching, Classifier):
    """The best ensemble of trees, linear models and MLPs that a search finds for classes."""


class AutoRegressor(Searching, Regressor):
    """The best ensemble of trees, linear models and MLPs that a search finds for numbers."""


def _reference() -> str:
    parameters = [
        ("time_budget", "seconds", "Unset, it is 30, unless `max_iterations` or `replay` is set."),
        *_native.search_declarations(),
        (
            "candidate_pool",
            "a list or a dict of candidates, or a function from the iteration to one",
            "A candidate is boosted, forest, extra_trees, linear or mlp, a dict of such a `kind` "
            "with its settings, or an estimator. Unset, candidates adapt to the data.",
        ),
        ("replay", "the `replay_` of a search", "Trains only its winners, on these rows."),
        ("verbose", "true or false", "Whether a terminal shows a live leaderboard."),
    ]
    return (
        f"{docstring_section(parameters)}\n\n"
        "The others are those of `Classifier`. Those of trees hold for all candidates.\n"
        "After `fit`, `leaderboard_` lists the candidates and `replay_` the choices."
    )


for _estimator in (AutoClassifier, AutoRegressor):
    _estimator.__doc__ = f"{_estimator.__doc__}\n{_reference()}"
