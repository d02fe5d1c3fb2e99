"""Each loss and ranking: time and test loss against the fastest peer's."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn import metrics

from .. import bars, cases, datasets, fits, scores
from ..cases import Case, Score
from ..engines import Engine, Parameters
from ..options import Options
from ..report import Table
from ..timing import isolated

HUBER_DELTA = 2.0
LEVELS = [0.1, 0.5, 0.9]
FOLDS = 5


def loss_of_each(
    sapwood: Parameters,
    xgboost: Parameters,
    lightgbm: Parameters | None = None,
    catboost: str | None = None,
    sklearn: Parameters | None = None,
) -> dict[str, Parameters]:
    peers = {
        "lightgbm": lightgbm,
        "catboost": catboost and {"loss_function": catboost},
        "sklearn": sklearn,
    }
    given = {name: spelling for name, spelling in peers.items() if spelling}
    return cases.spelt(sapwood=sapwood, xgboost=xgboost, **given)


def named(objective: str, **settings: object) -> Parameters:
    return {"objective": objective, **settings}


def deviance(power: float) -> Score:
    return lambda data, means: float(metrics.mean_tweedie_deviance(data.y_test, means, power=power))


ABSOLUTE = loss_of_each(
    named("absolute_error"),
    named("reg:absoluteerror"),
    named("l1"),
    "MAE",
    {"loss": "absolute_error"},
)
QUANTILE = loss_of_each(
    named("quantile", quantile=0.9),
    named("reg:quantileerror", quantile_alpha=0.9),
    named("quantile", alpha=0.9),
    "Quantile:alpha=0.9",
    {"loss": "quantile", "quantile": 0.9},
)
POISSON = loss_of_each(
    named("poisson"), named("count:poisson"), named("poisson"), "Poisson", {"loss": "poisson"}
)
LAMBDAMART = loss_of_each(
    named("lambdamart"), named("rank:ndcg"), named("lambdarank"), "LambdaMart"
)

CASES = [
    Case("absolute", datasets.protein, score=scores.absolute, spellings=ABSOLUTE),
    Case("absolute-houses", datasets.houses, score=scores.absolute, spellings=ABSOLUTE),
    Case(
        "huber",
        datasets.protein,
        score=partial(scores.huber, HUBER_DELTA),
        spellings=loss_of_each(
            named("huber", huber_delta=HUBER_DELTA),
            named("reg:pseudohubererror", huber_slope=HUBER_DELTA),
            named("huber", alpha=HUBER_DELTA),
            f"Huber:delta={HUBER_DELTA}",
        ),
    ),
    Case("quantile", datasets.protein, score=partial(scores.pinball, [0.9]), spellings=QUANTILE),
    Case(
        "quantile-bikes", datasets.bikes, score=partial(scores.pinball, [0.9]), spellings=QUANTILE
    ),
    Case(
        "quantiles",
        datasets.houses,
        score=partial(scores.pinball, LEVELS),
        spellings=loss_of_each(
            named("quantile", quantile=LEVELS),
            named("reg:quantileerror", quantile_alpha=LEVELS),
            catboost="MultiQuantile:alpha=" + ",".join(map(str, LEVELS)),
        ),
    ),
    Case("poisson", datasets.visits, score=deviance(1), spellings=POISSON),
    Case("poisson-bikes", datasets.bikes, score=deviance(1), spellings=POISSON),
    Case(
        "gamma",
        datasets.houses,
        score=deviance(2),
        spellings=loss_of_each(
            named("gamma"), named("reg:gamma"), named("gamma"), sklearn={"loss": "gamma"}
        ),
    ),
    Case(
        "tweedie",
        datasets.visits,
        score=deviance(1.5),
        spellings=loss_of_each(
            named("tweedie"), named("reg:tweedie"), named("tweedie"), "Tweedie:variance_power=1.5"
        ),
    ),
    Case(
        "cross-entropy",
        datasets.protein_shares,
        score=scores.cross_entropy,
        spellings=loss_of_each(
            named("cross_entropy"), named("reg:logistic"), named("cross_entropy")
        ),
    ),
    Case(
        "cox",
        datasets.survival,
        score=scores.cox,
        spellings=loss_of_each(named("cox"), named("survival:cox")),
    ),
    Case("lambdamart", datasets.queries, score=scores.ndcg_shortfall, spellings=LAMBDAMART),
    Case(
        "lambdamart-large",
        datasets.many_queries,
        score=scores.ndcg_shortfall,
        spellings=LAMBDAMART,
    ),
    Case(
        "pairwise",
        datasets.many_queries,
        score=scores.ndcg_shortfall,
        spellings=loss_of_each(named("pairwise"), named("rank:pairwise"), catboost="PairLogit"),
    ),
]


def run(options: Options) -> Iterator[Table]:
    yield from fits.compare("Losses (for ranking, 1 - NDCG@10)", bars.FEATURES, CASES, options)
    for case, _ in cases.chosen((it for it in CASES if it.load is datasets.queries), options):
        yield _folds(case, options)


def _folds(case: Case, options: Options) -> Table:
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
