"""The time of a fit, against the fastest peer whose loss is near XGBoost's."""

from collections.abc import Iterator
from statistics import geometric_mean

from .. import cases
from ..engines import ENGINES, SAPWOOD, XGBOOST
from ..options import Options
from ..report import Row, Table, ratio, time_ratio
from ..timing import LOSS_MARGIN, Contestant, accurate, fastest_peer, find, fitting, race

CASES = [
    cases.TALL,
    cases.TALL_8,
    cases.TALL_MIN_20,
    cases.SKEWED,
    cases.WIDE,
    cases.SMALL,
    cases.FLIGHTS,
    cases.PROTEIN,
    cases.LETTER,
    cases.SPARSE,
    cases.SMS_SPAM,
]


def run(options: Options) -> Iterator[Table]:
    rows = []
    for case, data in cases.chosen(CASES, options):
        engines = [ENGINES[name] for name in options.engines]
        contestants = [fitting(engine, case.settings, data, data.loss) for engine in engines]
        race(contestants, options, accurate)
        yield Table(f"Training: {case.name}", [detail(each, contestants) for each in contestants])
        rows.append({"Case": case.name} | summary(contestants))
    speed_ups = [row["Speed-up"] for row in rows if isinstance(row["Speed-up"], float)]
    if speed_ups:
        rows.append({"Case": "Geometric mean", "Speed-up": geometric_mean(speed_ups)})
    yield Table("Training", rows)


def detail(contestant: Contestant, contestants: list[Contestant]) -> Row:
    notes = [contestant.note] if contestant.note else []
    if contestant.is_peer and contestant.runs and contestant not in accurate(contestants):
        notes.append(f"left out: loss over {LOSS_MARGIN} times XGBoost's")
    return {
        "Engine": contestant.name,
        "Seconds": contestant.seconds,
        "Time / Sapwood's": time_ratio(contestant, find(contestants, SAPWOOD.name)),
        "Loss": contestant.score,
        "Loss / XGBoost's": _loss_ratio(contestant, contestants),
        "Note": "; ".join(notes),
    }


def summary(contestants: list[Contestant]) -> Row:
    sapwood = find(contestants, SAPWOOD.name)
    peer = fastest_peer(accurate(contestants))
    return {
        "Sapwood, s": sapwood.seconds if sapwood else None,
        "Fastest peer": peer.name if peer else None,
        "Peer, s": peer.seconds if peer else None,
        "Speed-up": time_ratio(peer, sapwood),
        "Sapwood's loss": sapwood.score if sapwood else None,
        "Peer's loss": peer.score if peer else None,
        "Sapwood's loss / XGBoost's": _loss_ratio(sapwood, contestants),
    }


def _loss_ratio(contestant: Contestant | None, contestants: list[Contestant]) -> float | None:
    xgboost = find(contestants, XGBOOST.name)
    return ratio(contestant.score, xgboost.score) if contestant and xgboost else None
