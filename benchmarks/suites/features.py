"""The time of a fit with each feature and kind of input, against the peers that have it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from .. import bars, fits, shapes
from ..cases import Case, spelt
from ..engines import Settings
from ..options import Options
from ..report import Table

LEAVES = 63
RISING = [1, 0, 0, -1]
VECTOR_LEAVES = {"multi_strategy": "multi_output_tree"}


def _cases(size: str) -> list[Case]:
    columns = shapes.SIZES[size][1]
    signs = RISING + [0] * (columns - len(RISING))
    halves = [list(range(columns // 2)), list(range(columns // 2, columns))]
    named_halves = [[f"x{at}" for at in half] for half in halves]

    def case(name: str, form: shapes.Form = shapes.plain, **settings: int) -> Case:
        return Case(f"{name}-{size}", partial(shapes.load, size, form), Settings(**settings))

    def varied(base: Case, **spellings: dict[str, object]) -> Case:
        return replace(base, spellings=spelt(**spellings))

    return [
        *(case(name, form) for name, form in shapes.INPUTS.items()),
        case("weights", shapes.weighted),
        case("eval-set", shapes.validated),
        case("stumps", depth=1, rounds=300),
        case("depth-12", depth=12, rounds=30),
        case("32-bins", bins=32),
        varied(case("1024-bins", bins=1024), sapwood={}, xgboost={}, lightgbm={}, catboost={}),
        varied(
            case("leafwise"),
            sapwood={"grow_policy": "leafwise", "max_leaves": LEAVES, "max_depth": None},
            xgboost={"grow_policy": "lossguide", "max_leaves": LEAVES, "max_depth": 0},
            lightgbm={"num_leaves": LEAVES, "max_depth": -1},
            catboost={"grow_policy": "Lossguide", "max_leaves": LEAVES, "depth": 16},
            sklearn={"max_leaf_nodes": LEAVES, "max_depth": None},
        ),
        varied(case("oblivious"), sapwood={"grow_policy": "oblivious"}, catboost={}),
        varied(
            # Only at a rate of 1 do all three share out the dropped trees' weight alike.
            case("dropout", rounds=50, rate=1),
            sapwood={"dropout": 0.1},
            xgboost={"rate_drop": 0.1},
            lightgbm={"boosting_type": "dart", "drop_rate": 0.1, "skip_drop": 0},
        ),
        varied(
            case("subsample"),
            sapwood={"subsample": 0.5},
            xgboost={"subsample": 0.5},
            lightgbm={"subsample": 0.5, "subsample_freq": 1},
            catboost={"bootstrap_type": "Bernoulli", "subsample": 0.5},
        ),
        varied(
            case("colsample-tree"),
            sapwood={"colsample_bytree": 0.5},
            xgboost={"colsample_bytree": 0.5},
            lightgbm={"colsample_bytree": 0.5},
        ),
        varied(
            case("colsample-node"),
            sapwood={"colsample_bynode": 0.5},
            xgboost={"colsample_bynode": 0.5},
            lightgbm={"feature_fraction_bynode": 0.5},
            sklearn={"max_features": 0.5},
        ),
        varied(
            case("monotone"),
            sapwood={"monotone_constraints": signs},
            xgboost={"monotone_constraints": tuple(signs)},
            lightgbm={"monotone_constraints": signs},
            catboost={"monotone_constraints": signs},
            sklearn={"monotonic_cst": signs},
        ),
        varied(
            case("interactions", shapes.frame),
            sapwood={"interaction_constraints": halves},
            xgboost={"interaction_constraints": named_halves},
            lightgbm={"interaction_constraints": halves},
            sklearn={"interaction_cst": halves},
        ),
        case("per-class", shapes.five_classes, rounds=30),
        *(
            varied(
                case(strategy, shapes.five_classes, rounds=30),
                sapwood={"multiclass": strategy},
                xgboost=VECTOR_LEAVES,
                catboost={},
            )
            for strategy in ("diagonal", "full")
        ),
        varied(
            case("targets", shapes.three_targets, rounds=30),
            sapwood={"multiclass": "diagonal"},
            xgboost=VECTOR_LEAVES,
            catboost={"loss_function": "MultiRMSE"},
        ),
    ]


CASES = [case for size in shapes.SIZES for case in _cases(size)]


def run(options: Options) -> Iterator[Table]:
    return fits.compare("Features", bars.FEATURES, CASES, options)
