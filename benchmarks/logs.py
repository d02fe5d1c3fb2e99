"""Logs of events for the retrieval benchmarks, with each user's last event set apart."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

AMAZON = {"beauty": "Beauty", "toys": "Toys_and_Games"}


@dataclass(frozen=True)
class Log:
    """Events sorted by user and time. Users and items are numbered from 0."""

    events: pd.DataFrame
    items: pd.DataFrame | None = None

    @cached_property
    def is_last(self) -> np.ndarray:
        return np.diff(self.events.user, append=-1) != 0

    @cached_property
    def training(self) -> pd.DataFrame:
        return self.events[~self.is_last]

    def trials(self, count: int | None = None) -> tuple[list[list[int]], np.ndarray]:
        """The history and the test item of the first `count` users."""
        items, ends = self.events.item.to_numpy(), np.flatnonzero(self.is_last)[:count]
        starts = np.append(0, ends[:-1] + 1)
        return [items[a:b].tolist() for a, b in zip(starts, ends, strict=True)], items[ends]


def hit_rate(found: np.ndarray, wanted: np.ndarray) -> float:
    return float((found == wanted[:, None]).any(axis=1).mean())


def amazon(folder: Path, name: str) -> Log:
    """Reviews, with the ids permuted: they are numbered by first appearance, which leaks."""
    stem = folder / "interactions" / AMAZON[name]
    lines = stem.with_suffix(".txt").read_text().splitlines()
    histories = [np.array(line.split()[1:], int) - 1 for line in lines]
    items = np.concatenate(histories)
    ids = np.random.default_rng(0).permutation(items.max() + 1)
    events = pd.DataFrame(
        {
            "user": np.repeat(np.arange(len(histories)), [len(each) for each in histories]),
            "item": ids[items],
            "time": np.concatenate([np.arange(len(each)) for each in histories]),
        }
    )
    attributes = json.loads(Path(f"{stem}_item2attributes.json").read_text())
    # An item's attributes are its brand, if it has one, and then its categories from the broadest.
    rows = [(ids[int(item) - 1], own[0], own[-1]) for item, own in attributes.items() if own]
    return Log(events, pd.DataFrame(rows, columns=["item", "brand", "category"]))


def browsing(items: int, users: int, steps: int = 20) -> Log:
    """Users wander among topics of 200 items each, and favour a topic's popular items.

    At each step 20% move to one of four related topics, and 5% to any. Ids say nothing of topics.
    """
    rng = np.random.default_rng(0)
    topics = items // 200
    related = rng.integers(topics, size=(topics, 4))
    catalogue = rng.permutation(topics * 200).reshape(topics, 200)
    topic, taken = rng.integers(topics, size=users), np.empty((users, steps), np.int64)
    for step in range(steps):
        chance = rng.random(users)
        nearby = related[topic, rng.integers(4, size=users)]
        anywhere = rng.integers(topics, size=users)
        topic = np.select([chance < 0.2, chance > 0.95], [nearby, anywhere], topic)
        taken[:, step] = catalogue[topic, (200 * rng.random(users) ** 2).astype(int)]
    user, time = np.indices(taken.shape)
    return Log(pd.DataFrame({"user": user.ravel(), "item": taken.ravel(), "time": time.ravel()}))
