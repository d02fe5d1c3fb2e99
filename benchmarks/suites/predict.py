"""The time to predict a batch, 100 rows and one row, on trees of the same shape."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from .. import bars, cases, datasets, shapes
from ..datasets import Dataset
from ..engines import CATBOOST, ENGINES, OBLIVIOUS, SAPWOOD
from ..models import CALLS, Fitted, fit_each
from ..options import Options
from ..report import Bar, Ratio, Row, Table, ratio, speed_up
from ..timing import Contestant, find, race

CASES = [
    cases.TALL,
    cases.TALL_8,
    cases.WIDE,
    cases.FLIGHTS,
    cases.LETTER,
    cases.Case("million-rows", datasets.million_rows),
    *(
        cases.Case(f"{name}-large", partial(shapes.load, "large", form))
        for name, form in shapes.INPUTS.items()
    ),
]


def run(options: Options) -> Iterator[Table]:
    engines = [ENGINES[name] for name in options.engines if name != "lightgbm-quantized"]
    if SAPWOOD in engines:
        engines.insert(1, OBLIVIOUS)
    summary = []
    for case, data in cases.chosen(CASES, options):
        details: dict[str, Row] = {}
        row: Row = {"Case": case.name, "Rows": len(data.y_test)}
        ratios = []
        for task, bar, calls, timed in _tasks(list(fit_each(engines, case, data)), data):
            for shape in (True, False):
                race([each for each in timed if _is_oblivious(each) == shape], options, list)
            for each in timed:
                details.setdefault(each.name, {"Engine": each.name, "Loss": each.score})
                details[each.name][f"{task}, µs"] = ratio(each.seconds, calls * 1e-6)
            if lowest := _lowest(bar, f"{task.lower()}, {case.name}", timed):
                row[task] = lowest.value
                ratios.append(lowest)
        yield Table(f"Prediction: {case.name}", list(details.values()))
        summary.append(Table(case.name, [row], ratios))
    yield Table.joined("Prediction: the fastest peer's time / Sapwood's", summary)


def _tasks(models: list[Fitted], data: Dataset) -> Iterator[tuple[str, Bar, int, list[Contestant]]]:
    """Each task's name, bar, calls in a run, and contestants."""
    yield "Batch", bars.BATCH, 1, [each for model in models for each in model.batches()]
    yield "100 rows", bars.OTHER, CALLS, [model.few_rows(100) for model in models]
    has_categories = "category" in list(map(str, getattr(data.X, "dtypes", ())))
    bar = bars.NAMED_ROW if has_categories else bars.OTHER
    bar = bars.NUMPY_ROW if isinstance(data.X, np.ndarray) else bar
    yield "One row", bar, CALLS, [model.few_rows(1) for model in models]
    if has_categories:
        yield "One dict", bar, CALLS, [model.few_rows(1, as_dicts=True) for model in models]


def _is_oblivious(contestant: Contestant) -> bool:
    return contestant.name.startswith((CATBOOST.name, OBLIVIOUS.name))


def _same_shape(peer: Contestant, timed: list[Contestant]) -> Contestant | None:
    return find(timed, (OBLIVIOUS if _is_oblivious(peer) else SAPWOOD).name)


def _lowest(bar: Bar, name: str, timed: list[Contestant]) -> Ratio | None:
    peers = (each for each in timed if each.is_peer)
    ratios = (it for peer in peers for it in speed_up(bar, name, _same_shape(peer, timed), peer))
    return min(ratios, key=lambda each: each.value, default=None)
