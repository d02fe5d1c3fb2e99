"""A race between fits at equal settings, and its tables."""

from collections.abc import Iterable, Iterator
from functools import partial

from . import cases
from .engines import SAPWOOD, XGBOOST
from .options import Options
from .report import Bar, Row, Table, ratio, speed_up, time_ratio
from .timing import LOSS_MARGIN, Contestant, accurate, fastest_peer, find, fitting, race


def compare(
    title: str, bar: Bar, chosen: Iterable[cases.Case], options: Options
) -> Iterator[Table]:
    """A table for each case, and then one with a row for each."""
    rows, ratios = [], []
    for case, data in cases.chosen(chosen, options):
        score = partial(case.score, data)
        contestants = [fitting(each, case.settings, data, score) for each in case.engines(options)]
        race(contestants, options, accurate)
        yield Table(f"{title}: {case.name}", [_detail(each, contestants) for each in contestants])
        own, peer = find(contestants, SAPWOOD.name), fastest_peer(accurate(contestants))
        rows.append({"Case": case.name} | _summary(own, peer, contestants))
        ratios += speed_up(bar, case.name, own, peer)
    yield Table(title, rows, ratios)


def _detail(contestant: Contestant, contestants: list[Contestant]) -> Row:
    notes = [contestant.note] if contestant.note else []
    if contestant.is_peer and contestant.runs and contestant not in accurate(contestants):
        notes.append(f"left out: loss over {LOSS_MARGIN} times XGBoost's")
    return {
        "Engine": contestant.name,
        "Seconds": contestant.seconds,
        "Time / Sapwood's": time_ratio(contestant, find(contestants, SAPWOOD.name)),
        "Loss": contestant.score,
        "Loss / XGBoost's": _loss_ratio(contestant, find(contestants, XGBOOST.name)),
        "Note": "; ".join(notes),
    }


def _summary(own: Contestant | None, peer: Contestant | None, all_: list[Contestant]) -> Row:
    return {
        "Sapwood, s": own and own.seconds,
        "Fastest peer": peer and peer.name,
        "Peer, s": peer and peer.seconds,
        "Speed-up": time_ratio(peer, own),
        "Sapwood's loss": own and own.score,
        "Loss / that peer's": _loss_ratio(own, peer),
        "Loss / XGBoost's": _loss_ratio(own, find(all_, XGBOOST.name)),
    }


def _loss_ratio(above: Contestant | None, below: Contestant | None) -> float | None:
    return ratio(above.score, below.score) if above and below else None
