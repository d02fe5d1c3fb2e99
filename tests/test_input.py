"""Every kind of container gives the same model and the same predictions."""

import datetime
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import sapwood as sw


class OnlyAStream:
    def __init__(self, frame):
        self.__arrow_c_stream__ = pa.table(frame).__arrow_c_stream__


def unaligned(X):
    packed = np.zeros(len(X), [("pad", "u1"), ("row", "f8", X.shape[1])])
    packed["row"] = X
    return packed["row"]


MATRICES = {
    **{dtype: lambda X, dtype=dtype: X.astype(dtype) for dtype in "bBhHiIlLefdgO"},
    "big endian": lambda X: X.astype(">f8"),
    "unaligned": unaligned,
    "lists": np.ndarray.tolist,
    "frame": pd.DataFrame,
}


@pytest.mark.parametrize("convert", MATRICES.values(), ids=MATRICES)
def test_matrices_of_any_type(regressor, rng, convert):
    X = rng.integers(0, 20, (200, 3)).astype(float)
    y = X[:, 0] - X[:, 1]
    reference = regressor().fit(X, y)
    assert_array_equal(reference.predict(convert(X)), reference.predict(X))
    assert_array_equal(regressor().fit(convert(X), y).predict(X), reference.predict(X))


def test_masked_cells_are_missing(regressor, rng):
    X = np.ma.masked_greater(rng.random((200, 2)), 0.8)
    model = regressor().fit(X.filled(np.nan), X.filled(-3).sum(axis=1))
    assert_array_equal(model.predict(X), model.predict(X.filled(np.nan)))


@pytest.fixture
def survey(rng):
    """A frame with each common type of column and gaps, and a target that needs them all."""
    rows = 300
    days, hours = rng.integers(0, 9, (2, rows))
    X = pd.DataFrame(
        {
            "girth": np.where(rng.random(rows) < 0.1, np.nan, rng.integers(0, 9, rows) / 4),
            "stems": rng.integers(0, 5, rows),
            "hollow": rng.random(rows) < 0.5,
            "species": rng.choice(np.array(["ash", "NA", "éik", None]), rows),
            "seen": pd.Timestamp("2024-03-01") + pd.to_timedelta(days, "D"),
            "took": pd.to_timedelta(hours, "h"),
        }
    )
    parts = [X.girth.fillna(3), X.stems, X.hollow * 4, (X.species == "NA") * 4, days, hours]
    return X, np.sum(parts, axis=0, dtype=float)


def plain_columns(X):
    return pa.table(X).to_pydict()


FRAMES = {
    "objects": lambda X: X.astype(object),
    "nullable": lambda X: X.convert_dtypes(),
    "pyarrow backed": lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
    "python strings": lambda X: X.astype({"species": "string[python]"}),
    "categorical": lambda X: X.astype({"species": "category"}),
    "time zone": lambda X: X.assign(seen=X.seen.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")),
    "seconds": lambda X: X.astype({"seen": "M8[s]", "took": "m8[s]"}),
    "polars": pl.from_pandas,
    "polars categorical": lambda X: pl.from_pandas(X).cast({"species": pl.Categorical}),
    "arrow": pa.table,
    "arrow chunks": lambda X: pa.concat_tables([pa.table(X)[:7], pa.table(X)[7:]]),
    "arrow batch": pa.record_batch,
    "any stream": OnlyAStream,
    "dict of series": dict,
    "dict of lists": plain_columns,
    "records": lambda X: X.to_dict("records"),
    "structured": lambda X: X.to_records(index=False),
}


@pytest.mark.parametrize("convert", FRAMES.values(), ids=FRAMES)
def test_frames_of_any_kind(regressor, survey, convert):
    X, y = survey
    reference = regressor().fit(X, y)
    assert (reference.feature_importances_ > 0).all()
    assert_array_equal(reference.predict(convert(X)), reference.predict(X))
    assert_array_equal(regressor().fit(convert(X), y).predict(X), reference.predict(X))


def test_a_row_gets_the_same_bits_alone(regressor, survey):
    X, y = survey
    X = X.astype({"species": "category"})
    model = regressor().fit(X, y)
    batch = model.predict(X)
    for row in range(12):
        assert model.predict(X[row : row + 1]) == batch[row]
        assert model.predict(X.iloc[row].to_dict()) == batch[row]


@pytest.mark.parametrize("text", [object, "string[python]", "string[pyarrow]"])
def test_more_categories_than_rows(regressor, text):
    names = pd.Index([f"plot {number}" for number in range(60)], dtype=text)
    codes = np.arange(900) % 61 - 1
    X = pd.DataFrame({"plot": pd.Categorical.from_codes(codes, names)})
    model = regressor().fit(X, codes % 7)
    assert model.score(X, codes % 7) > 0.9
    for rows in ([0], [5], [3, 0, 3] * 9):
        assert_array_equal(model.predict(X.iloc[rows]), model.predict(X)[rows])


def test_less_common_scalars(regressor, survey):
    X, y = survey
    model = regressor().fit(X, y)
    common = {
        "girth": 1.25,
        "stems": 3,
        "hollow": True,
        "species": None,
        "seen": datetime.datetime(2024, 3, 5),
        "took": datetime.timedelta(hours=2),
    }
    others = {
        "girth": [np.float32(1.25), decimal.Decimal("1.25"), np.array(1.25)],
        "stems": [np.uint8(3), 3.0],
        "hollow": [np.True_, 1],
        "species": [pd.NA, np.nan],
        "seen": [datetime.date(2024, 3, 5), np.datetime64("2024-03-05T00:00")],
        "took": [np.timedelta64(120, "m"), datetime.time(2)],
    }
    for name, values in others.items():
        for value in values:
            assert model.predict(common | {name: value}) == model.predict(common), repr(value)


def test_polars_columns_without_a_type(regressor):
    X = pl.DataFrame({"age": [1, None, 3] * 9, "species": ["ash", "oak", None] * 9})
    X = X.with_columns(tags=pl.Series([["ivy"], [], []] * 9))
    model = regressor().fit(X.cast({"age": pl.Int128}), [1, 2, 4] * 9)
    row = {"age": None, "species": None, "tags": []}
    assert model.predict(pl.DataFrame([row])) == model.predict(row)


def test_pandas_needs_no_pyarrow(python):
    child = python("""
        import sys
        sys.modules["pyarrow"] = None
        import pandas as pd, sapwood as sw
        X = pd.DataFrame({"a": ["x", "y", None] * 20, "b": pd.Categorical(["u", "v"] * 30)})
        y = (X.a == "x") * 2.0 + (X.b == "u")
        print(sw.Regressor(n_estimators=60).fit(X, y).score(X, y) > 0.99)
    """)
    assert child.stdout.read() == "True\n"


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_paths_and_globs(regressor, stands, tmp_path, suffix):
    X, y = stands
    frame = X.assign(height=y, weight=1 + X.age)
    for part, rows in enumerate([frame[:250], frame[250:]]):
        getattr(rows, f"to_{suffix}")(tmp_path / f"part-{part}.{suffix}", index=False)
    glob = str(tmp_path / f"part-*.{suffix}")
    expected = regressor().fit(X, y, frame.weight).predict(X)
    model = regressor().fit(glob, "height", "weight")
    assert model.feature_names_in_.tolist() == ["species", "age"]
    assert_array_equal(model.predict(glob), expected)
    assert_array_equal(model.predict(tmp_path / f"part-0.{suffix}"), expected[:250])
    assert_array_equal(regressor().fit(frame, "height", "weight").predict(X), expected)
    assert model.evaluate(glob)["r2"] == pytest.approx(model.score(X, y))


@pytest.mark.parametrize("kind", ["csr_array", "csc_matrix", "coo_array", "dok_matrix"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int16])
def test_sparse_equals_dense(regressor, rng, kind, dtype):
    dense = (rng.integers(-9, 9, (300, 12)) * (rng.random((300, 12)) < 0.3)).astype(dtype)
    y = dense[:, 0] + 2.0 * dense[:, 5]
    sparse = getattr(scipy.sparse, kind)(dense)
    from_dense, from_sparse = regressor().fit(dense, y), regressor().fit(sparse, y)
    assert from_sparse.score(sparse, y) > 0.95
    assert_array_equal(from_sparse.predict(sparse), from_dense.predict(dense))
    assert_array_equal(from_sparse.predict(dense), from_dense.predict(sparse))


def test_lists_are_tags_or_vectors(regressor, rng):
    tags = [list(rng.choice(["moss", "ivy", "nest"], rng.integers(3))) for _ in range(300)]
    points = rng.random((300, 2))
    y = np.array([5.0 * ("ivy" in row) for row in tags]) + 3 * points[:, 1]
    arrow = pa.table({"tags": tags, "point": pa.array(list(points), pa.list_(pa.float64(), 2))})
    model = regressor().fit(arrow, y)
    assert model.score(arrow, y) > 0.99
    assert model.n_features_in_ == len(model.feature_importances_) == 2
    for X in (pl.from_arrow(arrow), arrow.to_pandas(), {"tags": tags, "point": points}):
        assert_array_equal(model.predict(X), model.predict(arrow))


@pytest.mark.parametrize(
    "classes",
    [
        [False, True],
        np.int8([-1, 5]),
        [1.0, 2.0],
        ["01", "1"],
        [b"no", b"yes"],
        np.array(["no", "yes"], object),
        np.array(["2024-03-01", "2025-01-01T09:30"], "M8[ns]"),
    ],
    ids=repr,
)
def test_classes_come_back_as_they_were_given(classifier, plots, classes):
    X, crop = plots
    y = np.array(classes)[(crop > 1.5) * 1]
    predicted = classifier().fit(X, y).predict(X)
    assert predicted.dtype == y.dtype
    assert np.mean(predicted == y) > 0.97


@pytest.mark.parametrize(
    "convert", [list, pd.Series, pd.Categorical, pd.DataFrame, pl.Series, pa.array, np.vstack]
)
def test_targets_of_any_kind(classifier, plots, convert):
    X, crop = plots
    y = np.where(crop > 1.5, "high", "low")
    expected = classifier().fit(X, y).predict_proba(X)
    assert_array_equal(classifier().fit(X, convert(y)).predict_proba(X), expected)


def test_several_targets(regressor, classifier, plots):
    X, crop = plots
    y = np.column_stack([crop, -X.sun])
    assert_allclose(regressor().fit(X, y).predict(X), y, atol=0.5)
    assert_allclose(regressor().fit(X, {"crop": crop, "shade": -X.sun}).predict(X), y, atol=0.5)
    model = classifier(multiclass="diagonal").fit(X, X > 0.5)
    assert model.predict_proba(X).shape == (len(X), 3)
    assert model.score(X, X > 0.5) > 0.97


def test_an_empty_batch(plots):
    X, crop = plots
    model = sw.Classifier(n_estimators=3).fit(X, crop > 1.5)
    for empty in (X[:0], np.empty((0, 3)), pl.from_pandas(X[:0])):
        assert model.predict(empty).shape == model.partition(empty, 0).shape == (0,)
        assert model.predict_proba(empty).shape == (0, 2)
        assert model.apply(empty).shape == (0, 3)
