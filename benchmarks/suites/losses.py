"""Each loss and ranking: test loss against the best peer's, and time against the fastest's."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from sklearn import metrics

from .. import cases, datasets, scores
from ..datasets import Dataset
from ..engines import ENGINES, SAPWOOD, Engine, Parameters
from ..options import Options
from ..report import Table, ratio
from ..timing import accurate, find, fitting, isolated, race
from .train import detail, summary

Score = Callable[[Dataset, np.ndarray], float]
HUBER_DELTA = 2.0
LEVELS = [0.1, 0.5, 0.9]
FOLDS = 5


@dataclass(frozen=True)
class LossCase(cases.Case):
    score: Score = Dataset.loss
    objectives: dict[str, Parameters] = field(default_factory=dict)
    """For each engine's module, how it spells the loss. One that is absent lacks it."""

    def engines(self, options: Options) -> list[Engine]:
        asked = (ENGINES[name] for name in options.engines)
        return [
            replace(engine, extra=engine.extra | self.objectives[engine.module])
            for engine in asked
            if engine.module in self.objectives
        ]


def spelt(
    sapwood: Parameters,
    xgboost: Parameters,
    lightgbm: Parameters | None = None,
    catboost: str | None = None,
    sklearn: Parameters | None = None,
) -> dict[str, Parameters]:
    by_module = {
        "sapwood": sapwood,
        "xgboost": xgboost,
        "lightgbm": lightgbm,
        "catboost": {"loss_function": catboost} if catboost else None,
        "sklearn.ensemble": sklearn,
    }
    return {module: spelling for module, spelling in by_module.items() if spelling is not None}


def named(objective: str, **settings: object) -> Parameters:
    return {"objective": objective, **settings}


def deviance(power: float) -> Score:
    return lambda data, means: float(metrics.mean_tweedie_deviance(data.y_test, means, power=power))


ABSOLUTE = spelt(
    named("absolute_error"),
    named("reg:absoluteerror"),
    named("l1"),
    "MAE",
    {"loss": "absolute_error"},
)
QUANTILE = spelt(
    named("quantile", quantile=0.9),
    named("reg:quantileerror", quantile_alpha=0.9),
    named("quantile", alpha=0.9),
    "Quantile:alpha=0.9",
    {"loss": "quantile", "quantile": 0.9},
)
POISSON = spelt(
    named("poisson"), named("count:poisson"), named("poisson"), "Poisson", {"loss": "poisson"}
)
LAMBDAMART = spelt(named("lambdamart"), named("rank:ndcg"), named("lambdarank"), "LambdaMart")

CASES = [
    LossCase("absolute", datasets.protein, score=scores.absolute, objectives=ABSOLUTE),
    LossCase("absolute-houses", datasets.houses, score=scores.absolute, objectives=ABSOLUTE),
    LossCase(
        "huber",
        datasets.protein,
        score=partial(scores.huber, HUBER_DELTA),
        objectives=spelt(
            named("huber", huber_delta=HUBER_DELTA),
            named("reg:pseudohubererror", huber_slope=HUBER_DELTA),
            named("huber", alpha=HUBER_DELTA),
            f"Huber:delta={HUBER_DELTA}",
        ),
    ),
    LossCase(
        "quantile", datasets.protein, score=partial(scores.pinball, [0.9]), objectives=QUANTILE
    ),
    LossCase(
        "quantile-bikes", datasets.bikes, score=partial(scores.pinball, [0.9]), objectives=QUANTILE
    ),
    LossCase(
        "quantiles",
        datasets.houses,
        score=partial(scores.pinball, LEVELS),
        objectives=spelt(
            named("quantile", quantile=LEVELS),
            named("reg:quantileerror", quantile_alpha=LEVELS),
            catboost="MultiQuantile:alpha=" + ",".join(map(str, LEVELS)),
        ),
    ),
    LossCase("poisson", datasets.visits, score=deviance(1), objectives=POISSON),
    LossCase("poisson-bikes", datasets.bikes, score=deviance(1), objectives=POISSON),
    LossCase(
        "gamma",
        datasets.houses,
        score=deviance(2),
        objectives=spelt(
            named("gamma"), named("reg:gamma"), named("gamma"), sklearn={"loss": "gamma"}
        ),
    ),
    LossCase(
        "tweedie",
        datasets.visits,
        score=deviance(1.5),
        objectives=spelt(
            named("tweedie"), named("reg:tweedie"), named("tweedie"), "Tweedie:variance_power=1.5"
        ),
    ),
    LossCase(
        "cross-entropy",
        datasets.protein_shares,
        score=scores.cross_entropy,
        objectives=spelt(named("cross_entropy"), named("reg:logistic"), named("cross_entropy")),
    ),
    LossCase(
        "cox",
        datasets.survival,
        score=scores.cox,
        objectives=spelt(named("cox"), named("survival:cox")),
    ),
    LossCase("lambdamart", datasets.queries, score=scores.ndcg_shortfall, objectives=LAMBDAMART),
    LossCase(
        "lambdamart-large",
        datasets.many_queries,
        score=scores.ndcg_shortfall,
        objectives=LAMBDAMART,
    ),
    LossCase(
        "pairwise",
        datasets.many_queries,
        score=scores.ndcg_shortfall,
        objectives=spelt(named("pairwise"), named("rank:pairwise"), catboost="PairLogit"),
    ),
]


def run(options: Options) -> Iterator[Table]:
    rows = []
    for case, data in cases.chosen(CASES, options):
        score = partial(case.score, data)
        contestants = [fitting(each, case.settings, data, score) for each in case.engines(options)]
        race(contestants, options, accurate)
        yield Table(f"Loss: {case.name}", [detail(each, contestants) for each in contestants])
        ours = find(contestants, SAPWOOD.name)
        best = min(
            (each.score for each in contestants if each.is_peer and each.score), default=None
        )
        over_best = {"Sapwood's loss / best peer's": ratio(ours.score if ours else None, best)}
        rows.append({"Case": case.name} | summary(contestants) | over_best)
        if case.load is datasets.queries:
            yield _folds(case, options)
    yield Table("Losses (for ranking, 1 - NDCG@10)", rows)


def _folds(case: LossCase, options: Options) -> Table:
    def ndcg(engine: Engine) -> float:
        shortfalls = []
        for fold in range(FOLDS):
            data = datasets.queries(options, fold, FOLDS)
            predicted = engine.predict(engine.fit(case.settings, data), data.X_test)
            shortfalls.append(case.score(data, predicted))
        return 1 - float(np.mean(shortfalls))

    engines = case.engines(options)
    return Table(
        f"NDCG@10 over {FOLDS} folds of the queries",
        [{"Engine": each.name, "NDCG@10": isolated(partial(ndcg, each))} for each in engines],
    )
