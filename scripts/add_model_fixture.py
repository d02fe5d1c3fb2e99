"""Keeps a model file that the installed Sapwood writes, with what it gives for a few rows.

    python scripts/add_model_fixture.py KIND NAME

Every later release must open these files, so none is ever replaced. Whoever adds a part to the
model file adds a kind here.
"""

import json
import sys
from pathlib import Path

import numpy as np

import sapwood as sw

FIXTURES = Path(__file__).parent.parent / "tests/fixtures"
ROWS, KEPT = 400, 8
FEW = {"n_estimators": 3, "max_depth": 3, "learning_rate": 0.5}

rng = np.random.default_rng(0)
size, town = rng.normal(size=ROWS).round(2), rng.integers(0, 20, ROWS)
days, tags = rng.integers(0, 800, ROWS), rng.integers(0, 3, ROWS)
SCORE = size + town % 3 + (days % 7 > 4) + (tags == 2) + 0.1 * rng.normal(size=ROWS)
PLAIN = {
    "size": [None if row % 9 == 1 else value for row, value in enumerate(size.tolist())],
    "town": [f"town {code}" for code in town],
}
EVERY_KIND = PLAIN | {
    "sold": np.datetime64("2024-01-01") + days.astype("m8[D]"),
    "tags": [["new", "quiet"][:count] for count in tags],
    "place": np.c_[size, days % 7].tolist(),
}
GRADES = np.digitize(SCORE, [1, 2.5])


def fitted(model, X, y, *methods, **more):
    """The model, its first rows, and the methods to call on them."""
    rows = {name: values[:KEPT] for name, values in X.items()}
    return model.fit(X, y, **more), rows, ["predict", "predict_raw", *methods]


def imported(pattern):
    rows = json.loads((FIXTURES / "foreign/expected.json").read_text())["rows"]
    model = sw.import_model(max((FIXTURES / "foreign").glob(pattern)))
    return model, rows, ["predict", "predict_raw"]


def offset():
    X = PLAIN | {"exposure": np.log1p(tags).tolist()}
    return fitted(sw.Regressor(**FEW, objective="poisson"), X, GRADES, offset="exposure")


def with_ops():
    ops = sw.ops
    before = [
        ops.Fill("size", strategy="mean"),
        ops.Clip("size", "clipped", quantiles=[0.1, 0.9]),
        ops.Noise("clipped", scale=0.1),
        ops.Divide(["size", "clipped"], "ratio"),
        ops.Hash("town", "bucket", buckets=4),
        ops.Split("town", "words"),
        ops.DateParts("sold", "month", parts="month"),
    ]
    after = [ops.TopK("probabilities", ["best", "chance"], k=2), ops.Argmax("raw", "first")]
    X = PLAIN | {"sold": EVERY_KIND["sold"]}
    return fitted(sw.Classifier(**FEW, before=before, after=after), X, GRADES, "run")


def searched():
    pool = [{"kind": "boosted", **FEW}, {"kind": "linear"}, {"kind": "mlp", "hidden": [4]}]
    model = sw.AutoRegressor(candidate_pool=pool, max_iterations=1, ensemblers="mean", folds=2)
    return fitted(model, PLAIN, SCORE)


def retriever():
    steps = np.arange(ROWS)
    items = [f"item {(step // 8 + step % 8) % 12}" for step in steps]
    model = sw.Retriever(max_rounds=2).fit({"user": steps // 8, "item": items, "time": steps})
    return model.withdraw(["item 5"]), [items[:3], items[20:22], ["unknown"]], ["recommend"]


KINDS = {
    "regression": lambda: fitted(
        sw.Regressor(learning_rate=1.0, max_depth=2), EVERY_KIND, SCORE, "predict_interval"
    ),
    "targets": lambda: fitted(sw.Regressor(**FEW), PLAIN, np.c_[SCORE, -size]),
    "quantiles": lambda: fitted(sw.Regressor(**FEW, quantile=[0.1, 0.9]), PLAIN, SCORE),
    "offset": offset,
    "binary": lambda: fitted(sw.Classifier(**FEW), EVERY_KIND, SCORE > 2, "predict_proba"),
    "classes": lambda: fitted(
        sw.Classifier(**FEW, multiclass="full", dropout=0.5),
        EVERY_KIND,
        np.array(["low", "mid", "high"])[GRADES],
        "predict_proba",
    ),
    "labels": lambda: fitted(sw.Classifier(**FEW), PLAIN, np.c_[SCORE > 2, size > 0]),
    "ranking": lambda: fitted(sw.Ranker(**FEW), PLAIN, GRADES, group=np.arange(ROWS) // 10),
    "xgboost": lambda: imported("xgboost-*-classes.json"),
    "lightgbm": lambda: imported("lightgbm-*"),
    "catboost": lambda: imported("catboost-*"),
    "ops": with_ops,
    "searched": searched,
    "retriever": retriever,
}


def plain(value):
    """For JSON: arrays as lists, and dates as text."""
    return value.astype(str).tolist() if value.dtype.kind == "M" else value.tolist()


def main(kind, name):
    path = FIXTURES / f"models/{name}.sapwood"
    if path.exists():
        sys.exit(f"{path} exists; choose another name")
    model, rows, methods = KINDS[kind]()
    results = {method: getattr(model, method)(rows) for method in methods}
    kept = {"type": type(model).__name__, "rows": rows, "results": results}
    path.with_suffix(".json").write_text(json.dumps(kept, default=plain) + "\n")
    model.save(path)


if __name__ == "__main__":
    if len(sys.argv) != 3 or sys.argv[1] not in KINDS:
        sys.exit(f"{__doc__}\nThe kinds are {', '.join(KINDS)}.")
    main(*sys.argv[1:])
