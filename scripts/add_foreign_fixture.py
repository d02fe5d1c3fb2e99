"""Keeps small models of the installed XGBoost, LightGBM or CatBoost, with their predictions.

    python scripts/add_foreign_fixture.py xgboost

Run it in an environment with the release whose files must stay readable. It needs no Sapwood.
"""

import json
import sys
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parent.parent / "tests/fixtures/foreign"


def rows():
    """Two columns of numbers and one of codes, with missing values, and a score."""
    rng = np.random.RandomState(0)
    X = np.c_[rng.normal(size=(200, 2)).round(1), rng.randint(0, 6, 200)]
    score = X[:, 0] - (X[:, 1] > 0) + 2 * np.isin(X[:, 2], [1, 4])
    X[::7, 0] = np.nan
    return X, score


def xgboost_models(xgboost, X, score):
    version = tuple(int(part) for part in xgboost.__version__.split(".")[:2])
    types = {"feature_types": list("qqc"), "enable_categorical": True} if version >= (1, 6) else {}
    classes = {"objective": "multi:softprob", "num_class": 3}
    dropout = {"objective": "binary:logistic", "booster": "dart", "rate_drop": 0.7}
    kinds = {
        "classes": (classes | {"tree_method": "hist"}, np.digitize(score, [0, 1]), types),
        "dropout": (dropout | {"base_score": 0.3}, score > 1, {}),
    }
    if version >= (2, 0):
        vectors = {"multi_strategy": "multi_output_tree"}
        kinds["vectors"] = (vectors, np.c_[score, 5 - score], {})
    for name, (params, y, more) in kinds.items():
        data = xgboost.DMatrix(X, y, **more)
        model = xgboost.train(params | {"max_depth": 2}, data, 2)
        suffix = "ubj" if version >= (1, 6) and name == "dropout" else "json"
        yield f"{name}.{suffix}", model.save_model, model.predict(data)


def lightgbm_models(lightgbm, X, score):
    params = {"objective": "binary", "num_leaves": 4, "min_data_per_group": 5, "verbose": -1}
    model = lightgbm.train(params, lightgbm.Dataset(X, 1 * (score > 1), categorical_feature=[2]), 3)
    yield "binary.txt", model.save_model, model.predict(X)


def catboost_models(catboost, X, score):
    mixed = [[first, second, int(code)] for first, second, code in X]
    for policy in ("SymmetricTree", "Depthwise"):
        params = {"iterations": 2, "depth": 2, "one_hot_max_size": 9, "cat_features": [2]}
        model = catboost.CatBoostRegressor(**params, grow_policy=policy, allow_writing_files=False)
        model.fit(mixed, score, verbose=False)
        del model.get_metadata()["catboost_version_info"]
        yield (
            f"{policy.lower()}.json",
            partial(model.save_model, format="json"),
            model.predict(mixed),
        )


def main(name):
    makers = {"xgboost": xgboost_models, "lightgbm": lightgbm_models, "catboost": catboost_models}
    library, (X, score) = import_module(name), rows()
    path = FOLDER / "expected.json"
    kept = json.loads(path.read_text()) if path.exists() else {}
    kept["rows"] = [[None if np.isnan(value) else value for value in row] for row in X[:12]]
    for file, save, predicted in makers[name](library, X, score):
        file = f"{name}-{library.__version__}-{file}"
        save(str(FOLDER / file))
        kept[file] = [float(f"{value:.8g}") for value in np.ravel(predicted[:12])]
    lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in sorted(kept.items())]
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
