"""`Retriever`."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from . import _events, _native
from ._errors import NotFittedError, ParameterError
from ._file import Path
from ._parameters import ParameterProtocol
from ._tree_index import Found, TreeIndex

_AS_FITTED: Any = object()


@dataclass(kw_only=True, eq=False, repr=False)
class Retriever(ParameterProtocol):
    """Finds each user's next items, by a beam search down a tree of the items.

    Parameters
    ----------
    repeats : bool, default False
        Whether to learn, and recommend, items that a user has already had.
    branch : int
        The most children of a node. It is chosen by the number of items unless given.
    max_rounds : int, default 20
        The most rounds, each a pass over the events or over about a million of them. Training
        stops sooner when held-out events no longer gain.
    n_jobs : int
        The number of threads, all unless given. It changes no result.
    random_state : int, default 0
        The seed of every random draw.
    """

    repeats: bool = False
    branch: int | None = None
    max_rounds: int | None = None
    n_jobs: int | None = None
    random_state: int | None = None

    @classmethod
    def _check_names(cls, names: Iterable[str]) -> None:
        known = cls._get_param_names()
        for name in set(names).difference(known):
            raise ParameterError(f"parameter `{name}` is not one of {', '.join(known)}")

    def fit(
        self,
        events: Any,
        user: str = "user",
        item: str = "item",
        time: str | None = "time",
        *,
        tree: TreeIndex | None = None,
    ) -> Self:
        """Trains on a log. If that fails or is interrupted, the retriever stays as it was.

        `events` is a data frame, a dict of columns, Arrow data, or a path or glob. Ids are integers
        or strings. Times are numbers, dates or durations; events with one time, and all events if
        `time` is None, keep the order of their rows. `tree` is a tree to start from.
        """
        log = _events.log(events, user, item, time)
        # Pickles hold the fitted state under this name, so it must stay.
        self._model = _native.Retriever.fit(self, log, _native_tree(tree))
        return self

    def evaluate(
        self,
        events: Any,
        user: str = "user",
        item: str = "item",
        time: str | None = "time",
        *,
        k: int = 10,
        cut: Any = None,
        beam: int | None = None,
        tree: TreeIndex | None = None,
    ) -> dict[str, Any]:
        """Trains a copy on the earlier events, and measures it on the later ones.

        The later events are each user's last, or those from the time `cut` on. The result has
        `recall`, `hit_rate`, `ndcg` and `coverage` at `k` under `retriever` and `popularity`.
        """
        log, wanted = _events.log(events, user, item, time), (k, beam, None, None)
        return _native.Retriever.evaluate(self, log, _native_tree(tree), wanted, cut)

    def recommend(
        self,
        histories: Any,
        k: int = 10,
        *,
        beam: int | None = None,
        allow: Any = None,
        deny: Any = None,
    ) -> Found:
        """The best items for each history, and their scores, as two (histories, k) arrays.

        A history lists items oldest first. Unknown ones are passed over, and a history without a
        known one gets the most popular items. Only items in `allow` and not in `deny` are given; a
        row that runs out of them ends in None and -inf. Scores compare only within a row.

        `beam` is the number of nodes kept on each level: `beam_`, or `k` if that is more, unless
        given. With at least the number of items, every item is scored.
        """
        return self._fitted().recommend(histories, (k, beam, allow, deny), self.n_jobs)

    def candidates(
        self,
        events: Any,
        k: int = 100,
        *,
        user: str = _AS_FITTED,
        item: str = _AS_FITTED,
        time: str | None = _AS_FITTED,
        beam: int | None = None,
        allow: Any = None,
        deny: Any = None,
    ) -> dict[str, NDArray[Any]]:
        """`recommend` for each user of a log, as the columns of a table with a row for each item.

        They are the log's user column, `rank` from 1, its item column and `score`. The log's
        columns have the names that they had in `fit`, unless others are given.
        """
        model = self._fitted()
        names = zip((user, item, time), model.columns, strict=True)
        given: list[Any] = [fitted if name is _AS_FITTED else name for name, fitted in names]
        keys = (given[0], "rank", given[1], "score")
        if len(set(keys)) < len(keys):
            raise ParameterError("the columns of users and items cannot be named rank or score")
        found = model.candidates(_events.log(events, *given), (k, beam, allow, deny), self.n_jobs)
        return dict(zip(keys, found, strict=True))

    def similar(
        self,
        items: Any,
        k: int = 10,
        *,
        beam: int | None = None,
        allow: Any = None,
        deny: Any = None,
    ) -> Found:
        """The items most like each of some known ones, and the cosines of their vectors."""
        return self._fitted().similar(items, (k, beam, allow, deny), self.n_jobs)

    def add(self, items: Any, like: Any) -> Self:
        """Adds items without training. Each is scored as the mean of its known items in `like`.

        The cost grows with the catalogue, so add many at once.
        """
        self._model = self._fitted().with_added(items, like, self.n_jobs)
        return self

    def withdraw(self, items: Any) -> Self:
        """Stops recommending some items. They still count in histories."""
        self._model = self._fitted().with_offered(items, False)
        return self

    def restore(self, items: Any) -> Self:
        """Recommends withdrawn items again."""
        self._model = self._fitted().with_offered(items, True)
        return self

    def save(self, path: Path) -> None:
        """Writes the model file, which Rust and the command line also read, atomically."""
        self._fitted().save(os.path.expanduser(path))

    @classmethod
    def _load(cls, path: str) -> Self:
        model = _native.Retriever.load(path)
        repeats, branch, max_rounds, seed = model.settings
        retriever = cls(repeats=repeats, branch=branch, max_rounds=max_rounds, random_state=seed)
        retriever._model = model
        return retriever

    @property
    def items_(self) -> NDArray[Any]:
        """Every known item, withdrawn ones too, in the order of their leaves."""
        return self._fitted().items()

    @property
    def withdrawn_(self) -> NDArray[Any]:
        """The items that have been withdrawn."""
        return self._fitted().withdrawn()

    @property
    def tree_(self) -> TreeIndex:
        """A copy of the tree, without the withdrawn items."""
        return TreeIndex(self._fitted().tree())

    @property
    def beam_(self) -> int:
        """The narrowest beam that found 99% of the top 10 for held-out histories."""
        return self._fitted().beam

    @property
    def held_out_ranks_(self) -> NDArray[np.float64]:
        """After each round, the typical rank that the vectors alone gave a held-out event."""
        return np.array(self._fitted().held_out_ranks)

    @property
    def predict(self) -> Any:
        """A retriever has no `predict`; see `recommend`."""
        raise AttributeError("a Retriever recommends items rather than predicts; call `recommend`")

    def _fitted(self) -> _native.Retriever:
        if "_model" not in vars(self):
            raise NotFittedError("this Retriever is not fitted yet; call `fit` first")
        return self._model


def _native_tree(tree: TreeIndex | None) -> _native.TreeIndex | None:
    if not isinstance(tree, TreeIndex | None):
        raise ParameterError(f"parameter `tree` must be a TreeIndex, not {type(tree).__name__}")
    return None if tree is None else tree._tree
