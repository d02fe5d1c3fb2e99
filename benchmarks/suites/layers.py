"""Accuracy against trees on Letter, and the time to reach a given accuracy."""

import sys
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .. import bars, cases, datasets
from ..datasets import Dataset
from ..engines import CATBOOST, ENGINES, SAPWOOD, XGBOOST, Engine, Settings
from ..options import Options
from ..plot import accuracy_against_trees
from ..report import Row, Table, speed_up, time_ratio
from ..timing import Contestant, StoppedError, fastest_peer, fitting, isolated, race

SETTINGS = Settings(depth=4, rate=0.3, min_child_weight=0.0)
CASES = [cases.Case("letter", datasets.letter_in_order, SETTINGS)]

GOAL = 0.95
REPORTED_ROUNDS = (10, 25, 100)
PLOTTED_ROUNDS = (1, 2, 3, 5, 7, 10, 15, 25, 40, 65, 100)
FURTHER_ROUNDS = (200, 400, 800)


@dataclass(frozen=True)
class Curve:
    engine: Engine
    accuracy: dict[int, float]
    """The test accuracy after each number of rounds that was tried."""
    trees_a_round: int

    @property
    def rounds_to_goal(self) -> int | None:
        return min((rounds for rounds, got in self.accuracy.items() if got >= GOAL), default=None)

    def by_trees(self) -> dict[int, float]:
        shown = [each for each in PLOTTED_ROUNDS + FURTHER_ROUNDS if each in self.accuracy]
        return {rounds * self.trees_a_round: self.accuracy[rounds] for rounds in shown}


def run(options: Options) -> Iterator[Table]:
    for _, data in cases.chosen(CASES, options):
        curves = []
        for engine in _engines(options):
            print(f"  {engine.name}: finding the rounds", file=sys.stderr)
            try:
                curves.append(isolated(partial(_trace, engine, data)))
            except StoppedError as error:
                print(f"Skipped {engine.name}: {error}.\n")
        timed = {
            curve.engine.name: fitting(
                curve.engine, replace(SETTINGS, rounds=rounds), data, partial(_accuracy, data)
            )
            for curve in curves
            if (rounds := curve.rounds_to_goal)
        }
        race(list(timed.values()), options, eligible=list)
        peer = fastest_peer(timed.values())
        rows = [_row(curve, timed.get(curve.engine.name), peer) for curve in curves]
        own = (it for it in timed.values() if not it.is_peer)
        ratios = [
            it
            for each in own
            for it in speed_up(bars.FEATURES, f"letter to {GOAL}: {each.name}", each, peer)
        ]
        yield Table(f"Letter: accuracy by rounds, and the fit that reaches {GOAL}", rows, ratios)
        if options.plots:
            lines = {curve.engine.name: curve.by_trees() for curve in curves}
            accuracy_against_trees(lines, GOAL, options.plots / "letter.svg")


def _engines(options: Options) -> Iterator[Engine]:
    for engine in (ENGINES[name] for name in options.engines):
        if engine == SAPWOOD:
            yield engine.variant("layer by layer", multiclass="diagonal", layer_by_layer=True)
            yield engine.variant("vector leaves", multiclass="diagonal")
            yield engine.variant("per class", multiclass="per_class")
        elif engine == XGBOOST:
            yield engine.variant("vector leaves", multi_strategy="multi_output_tree")
            yield engine
        else:
            yield engine


def _accuracy(data: Dataset, probabilities: np.ndarray) -> float:
    return float(np.mean(probabilities.argmax(axis=1) == data.y_test))


def _trace(engine: Engine, data: Dataset) -> Curve:
    """Tries the plotted rounds, goes on until the goal is passed, then bisects for it."""
    accuracy: dict[int, float] = {}
    longest, longest_rounds = None, 0

    def reaches_goal(rounds: int) -> bool:
        nonlocal longest, longest_rounds
        probabilities = None
        if rounds < longest_rounds:
            probabilities = engine.predict_after(longest, data.X_test, rounds)
        if probabilities is None:
            model = engine.fit(replace(SETTINGS, rounds=rounds), data)
            probabilities = engine.predict(model, data.X_test)
            if rounds > longest_rounds:
                longest, longest_rounds = model, rounds
        accuracy[rounds] = _accuracy(data, probabilities)
        return accuracy[rounds] >= GOAL

    passed = [rounds for rounds in reversed(PLOTTED_ROUNDS) if reaches_goal(rounds)]
    above = min(passed) if passed else next(filter(reaches_goal, FURTHER_ROUNDS), None)
    if above:
        below = max((rounds for rounds in accuracy if rounds < above), default=0)
        bisect_left(range(below + 1, above), True, key=reaches_goal)
    vector_leaves = engine == CATBOOST or {"diagonal", "multi_output_tree"} & {
        *engine.extra.values()
    }
    return Curve(engine, accuracy, 1 if vector_leaves else data.classes or 1)


def _row(curve: Curve, fit: Contestant | None, peer: Contestant | None) -> Row:
    return {
        "Engine": curve.engine.name,
        "Trees a round": curve.trees_a_round,
        **{f"Accuracy at {rounds}": curve.accuracy[rounds] for rounds in REPORTED_ROUNDS},
        f"Rounds to {GOAL}": curve.rounds_to_goal,
        "Seconds": fit.seconds if fit else None,
        "Accuracy of that fit": fit.score if fit else None,
        "Speed-up on the fastest peer": time_ratio(peer, fit),
        "Note": fit.note if fit else f"below {GOAL} after {max(curve.accuracy)} rounds",
    }
