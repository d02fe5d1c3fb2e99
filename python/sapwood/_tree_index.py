"""`TreeIndex` and `LayerSampler`, for a scorer that is trained elsewhere."""

import os
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _events, _input, _native
from ._errors import DataError, DataTypeError, ParameterError
from ._file import Path

Found = tuple[NDArray[Any], NDArray[np.float64]]


class Node(NamedTuple):
    """One node of a tree. An absent one is all zeros, as in Paddle."""

    id: int
    is_leaf: bool
    probability: float


class TreeIndex:
    """A tree whose leaves are items. Make one with a `from_` method or `load_paddle`.

    A node has a *code* and an *id*. The root's code is 0, and the children of `c` have the codes
    from `b * c + 1` to `b * c + b`, for the branch factor `b`. An id is a row in a table of
    embeddings. If every item is an integer from 0, a leaf's id is its item; otherwise leaves are
    numbered from 1.
    """

    def __init__(self, tree: _native.TreeIndex) -> None:
        if not isinstance(tree, _native.TreeIndex):
            raise DataTypeError("make a TreeIndex with one of its `from_` methods or `load_paddle`")
        # Pickles hold the tree under this name, so it must stay.
        self._tree = tree

    @classmethod
    def from_categories(cls, items: Any, categories: Any = None, *, branch: int = 2) -> Self:
        """Sorts the items by category and id, and splits them into equal parts again and again."""
        table = _items(items) | ({} if categories is None else {"categories": categories})
        return cls(_native.TreeIndex.by_category(table, branch))

    @classmethod
    def from_vectors(
        cls,
        items: Any,
        vectors: ArrayLike,
        *,
        branch: int = 2,
        random_state: int = 0,
        n_jobs: int | None = None,
    ) -> Self:
        """Splits the items by balanced k-means. `vectors` has a row of numbers for each."""
        matrix = _input.as_array(vectors)
        if matrix.ndim != 2:
            raise DataError(f"vectors must be rows of one length, but have shape {matrix.shape}")
        columns = {f"vectors[:, {at}]": column for at, column in enumerate(matrix.T)}
        table = _items(items) | columns
        return cls(_native.TreeIndex.by_vectors(table, branch, random_state, n_jobs))

    @classmethod
    def from_events(
        cls,
        events: Any,
        user: str = "user",
        item: str = "item",
        time: str | None = "time",
        *,
        branch: int = 2,
        random_state: int = 0,
        n_jobs: int | None = None,
    ) -> Self:
        """Splits a log's items by balanced k-means, keeping together those that users do."""
        log = _events.log(events, user, item, time)
        return cls(_native.TreeIndex.by_events(log, branch, random_state, n_jobs))

    @classmethod
    def load_paddle(cls, path: Path) -> Self:
        """Reads PaddlePaddle's tree file. A leaf's item is its `item_name`, or else its id."""
        return cls(_native.TreeIndex.load_paddle(os.path.expanduser(path)))

    def save_paddle(self, path: Path) -> None:
        """Writes PaddlePaddle's tree file, atomically."""
        self._tree.save_paddle(os.path.expanduser(path))

    @property
    def branch(self) -> int:
        """The most children that a node may have."""
        return self._tree.sizes[0]

    @property
    def height(self) -> int:
        """The number of levels. The root is on level 0, and every leaf on the last."""
        return self._tree.sizes[1]

    def __len__(self) -> int:
        return self._tree.sizes[2]

    @property
    def n_nodes(self) -> int:
        """The number of nodes."""
        return self._tree.sizes[3]

    @property
    def embedding_size(self) -> int:
        """The largest id + 1."""
        return self._tree.sizes[4]

    @property
    def padding_id(self) -> int:
        """The id that stands for no item: 0, or `embedding_size` if 0 is a leaf's id."""
        return self._tree.sizes[5]

    @property
    def items(self) -> NDArray[Any]:
        """The items, in the order of their codes."""
        return self._tree.items()

    def leaf_ids(self, items: Any) -> list[int]:
        """The id of each item's leaf, or `padding_id` for an unknown item."""
        return self._tree.leaf_ids(items)

    def nodes(self, codes: Iterable[int]) -> list[Node]:
        """The node that has each code."""
        return [Node(*node) for node in self._tree.nodes(codes)]

    def layer_codes(self, level: int) -> list[int]:
        """The codes of a level, ascending."""
        return self._tree.layer_codes(level)

    def travel_codes(self, item: Any, start_level: int = 0) -> list[int]:
        """The codes from an item's leaf up to `start_level`."""
        return self._tree.travel_codes(item, start_level)

    def ancestor_codes(self, items: Any, level: int) -> list[int]:
        """The code of each item's ancestor on a level.

        As in Paddle, a level outside the tree gives the leaf, and an unknown item gives the
        largest code + 1.
        """
        return self._tree.ancestor_codes(items, level)

    def travel_path(self, code: int, ancestor: int) -> list[int]:
        """The codes from `code` up to its `ancestor`, which is left out."""
        return self._tree.travel_path(code, ancestor)

    def children_codes(self, code: int, level: int | None = None) -> list[int]:
        """The codes of a node's descendants on a level, the next unless given, ascending."""
        return self._tree.children_codes(code, level)

    def add(self, items: Any, near: Any = None) -> Self:
        """Adds items, each at the free leaf that is nearest to its known item in `near`.

        No id changes. A new leaf has its item as its id if that is free, and a fresh id otherwise.
        Codes change only when the tree is full, and grows a level.
        """
        self._tree = self._tree.with_added(items, near)
        return self

    def withdraw(self, items: Any) -> Self:
        """Takes items out, with any node that has no leaf left. No other code or id changes."""
        self._tree = self._tree.without(items)
        return self

    def beam_search(
        self,
        score: Callable[[NDArray[np.intp], NDArray[Any]], ArrayLike],
        histories: Any = ((),),
        k: int = 10,
        *,
        beam: int | None = None,
        allow: Any = None,
        deny: Any = None,
    ) -> Found:
        """The best items for each history by your own scorer, as `Retriever.recommend` gives them.

        `score(requests, ids)` is called once a level. It gets a position in `histories` and a
        node's id for each pair, and returns a score for each, which is compared as a `float32`.
        A history's own items are left out.
        """

        def as_floats(requests: NDArray[np.intp], ids: NDArray[np.uint64]) -> NDArray[np.float32]:
            return np.asarray(score(requests, self._signed(ids)), np.float32).reshape(-1)

        return self._tree.beam_search(as_floats, histories, (k, beam, allow, deny))

    def _signed(self, ids: NDArray[np.uint64]) -> NDArray[Any]:
        """Ids as `int64`, which indexes anything, unless the tree's are too large."""
        return ids.view(np.int64) if self.embedding_size < 2**63 else ids

    def __repr__(self) -> str:
        return f"<TreeIndex of {len(self):,} items, branch {self.branch}, height {self.height}>"


def _items(items: Any) -> dict[str, Any]:
    if not _input._is_collection(items):
        raise DataTypeError(f"items must be a list of ids, not {type(items).__name__}")
    return {"items": _events.exact(items)}


class Samples(NamedTuple):
    """Rows for some targets. Each target's go from the leaves up, with the positive first."""

    histories: NDArray[Any]
    """(rows, longest history) ids, padded in front with the tree's `padding_id`."""
    nodes: NDArray[Any]
    """The id of each row's node."""
    labels: NDArray[np.int8]
    """1 for a node on the target's path, and 0 for a negative."""


class LayerSampler:
    """Makes training rows of (history, node, label) from each level of a tree, as it is now.

    `negatives` is the number on every level, or a list of them from `start_layer` down, with 1
    where it runs out. They are uniform over the level's other nodes, and may repeat. With
    `with_hierarchy`, a history above the leaves holds its items' ancestors on the row's level.

    The draws depend only on `random_state` and `position`, so batches give the rows that one call
    for all would, on any number of threads.
    """

    def __init__(
        self,
        tree: TreeIndex,
        negatives: int | Iterable[int] = 1,
        *,
        start_layer: int = 1,
        with_hierarchy: bool = False,
        random_state: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        if not isinstance(tree, TreeIndex):
            raise ParameterError(f"parameter `tree` must be a TreeIndex, not {type(tree).__name__}")
        counts = list(negatives) if isinstance(negatives, Iterable) else [negatives] * tree.height
        self._tree, self.n_jobs = TreeIndex(tree._tree), n_jobs
        self._settings = (counts, start_layer, bool(with_hierarchy), random_state)
        self._sampler = _native.LayerSampler(tree._tree, *self._settings)

    @property
    def rows_per_target(self) -> int:
        """The number of rows that each target gives."""
        return self._sampler.rows_per_target

    @property
    def position(self) -> int:
        """The number of targets so far. Set it to resume, or to give workers their own draws."""
        return self._sampler.position

    @position.setter
    def position(self, position: int) -> None:
        self._sampler.position = position

    def sample(self, histories: Any, targets: Any) -> Samples:
        """The rows for each target item and its history, which is a list of items or None."""
        rows, nodes, labels = self._sampler.sample(histories, targets, self.n_jobs)
        return Samples(self._tree._signed(rows), self._tree._signed(nodes), labels)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_sampler": self.position}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._sampler = _native.LayerSampler(self._tree._tree, *self._settings)
        self.position = state["_sampler"]
