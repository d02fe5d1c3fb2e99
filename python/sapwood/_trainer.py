"""Training one step at a time."""

import copy
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from . import _custom, _input, _native
from ._errors import ParameterError
from ._estimators import Estimator

E = TypeVar("E", bound=Estimator)


class Stats(NamedTuple):
    """The six counters of an ensemble in training. The bias counts as a tree of one layer."""

    num_trees: int
    """Finished trees."""
    num_layers: int
    """Layers grown, pruned ones included."""
    active_tree: int
    """All trees, open ones included."""
    active_layer: int
    """Layers of the last tree."""
    attempted_trees: int
    """Trees begun, those that found no split included."""
    attempted_layers: int
    """Layers tried."""


class Step(NamedTuple):
    """What a step did."""

    centered: bool
    """Whether it centred the bias rather than growing a layer."""
    finished: bool
    """Whether it ended the centring, or the round."""


class Trainer(Generic[E]):
    """Trains with the parameters of `estimator`, one centring round or one layer at a time.

    Every change advances `stamp`. A step that names another stamp raises `StaleStampError` and
    changes nothing. The trainer keeps its own binned copy of the data, and leaves `estimator` as
    it is.
    """

    def __init__(
        self,
        estimator: E,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        offset: Any = None,
        group: Any = None,
    ) -> None:
        if not isinstance(estimator, Estimator):
            raise ParameterError(
                f"a Trainer needs an estimator such as Regressor(), not {estimator}"
            )
        if estimator.warm_start and estimator.__sklearn_is_fitted__():
            raise ParameterError("parameter `warm_start` works in whole fits, not step by step")
        self._estimator = copy.copy(estimator)
        self._trainer = _native.Trainer(
            _custom.settings(estimator._estimator_type, estimator._native_params()),
            estimator._training_set(X, y, sample_weight, offset, group),
        )

    def step(self, *, stamp: int | None = None, learning_rate: float | None = None) -> Step:
        """One round of centring while the bias needs it, and after that one layer."""
        return Step(*self._trainer.step(stamp, learning_rate))

    def center(self, *, stamp: int | None = None) -> Step:
        """One round of centring. An error once a tree has been begun."""
        return Step(*self._trainer.center(stamp))

    def grow(self, *, stamp: int | None = None, learning_rate: float | None = None) -> Step:
        """One layer. Ends centring if it was still going."""
        return Step(*self._trainer.grow(stamp, learning_rate))

    @property
    def stamp(self) -> int:
        """The current stamp."""
        return self._trainer.stamp

    @property
    def rounds(self) -> int:
        """The rounds finished."""
        return self._trainer.rounds

    @property
    def stale_statistics(self) -> int:
        """How many sets of statistics were dropped for an old stamp."""
        return self._trainer.stale_statistics

    def stats(self) -> Stats:
        """The six counters of the ensemble."""
        return Stats(*self._trainer.stats())

    def model(self) -> E:
        """A fitted estimator with the trees so far. Later steps do not change it."""
        return copy.copy(self._estimator)._adopt(self._trainer.model())

    def partition(self, X: Any, tree: int, nodes: Any = None) -> NDArray[np.uint32]:
        """The node of each row in one tree so far, from the root or from its node in `nodes`.

        The tree after the last is empty, and has every row at node 0.
        """
        return self._trainer.partition(X, tree, _input.nodes(nodes))
