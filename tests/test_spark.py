import datetime
import decimal
import os

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import sapwood as sw
import sapwood.spark

QUICK = {"n_estimators": 10, "learning_rate": 0.4, "max_depth": 3}


@pytest.fixture(scope="module")
def plots():
    rng, start = np.random.default_rng(5), datetime.date(2020, 1, 1)
    return pa.table(
        {
            "sepal.length": pa.array(rng.random(300), mask=rng.random(300) < 0.1),
            "soil `type`": rng.choice(["clay", "peat", None], 300).tolist(),
            "sown": [start + datetime.timedelta(int(days)) for days in rng.integers(0, 900, 300)],
            "price": [decimal.Decimal(int(cents)) / 100 for cents in rng.integers(100, 999, 300)],
            "tags": [["wet", "steep"][:count] for count in rng.integers(0, 3, 300)],
        }
    )


@pytest.fixture(scope="module")
def heights(plots):
    rows = plots.to_pandas()
    days = (pd.to_datetime(rows.sown) - pd.Timestamp("2020")).dt.days
    own = rows["sepal.length"].fillna(2) + (rows["soil `type`"] == "peat") + rows.tags.map(len)
    return (own + days / 500 + rows.price.astype(float) / 5).to_numpy()


def test_a_classifier_adds_its_results_to_every_kind_of_column(spark, plots, heights):
    model = sw.Classifier(**QUICK).fit(
        plots, np.array(["low", "mid", "high"])[heights.astype(int) % 3]
    )
    given = plots.append_column("id", pa.array(range(300))).select([5, 4, 3, 2, 1, 0])
    scored = sapwood.spark.predict(model, spark.createDataFrame(given), raw="score").toArrow()
    assert scored.column_names == [*given.column_names, "prediction", "probability", "score"]
    assert scored.select(given.column_names).to_pylist() == given.to_pylist()
    assert scored["prediction"].to_pylist() == model.predict(plots).tolist()
    assert scored["probability"].to_pylist() == model.predict_proba(plots).tolist()
    assert scored["score"].to_pylist() == model.predict_raw(plots).tolist()


def test_a_file_without_names_reads_the_given_columns_in_any_partitions(spark, tmp_path):
    X = np.c_[np.arange(200.0), np.arange(200) % 7]
    model = sw.Regressor(quantile=[0.1, 0.9], **QUICK).fit(X, X.prod(axis=1), offset=X[:, 1])
    model.save(tmp_path / "model.sapwood")
    # The last partition is left empty.
    frame = spark.range(0, 300, numPartitions=3).where("id < 200").selectExpr("id % 7 as day", "id")
    scored = sapwood.spark.predict(
        tmp_path / "model.sapwood", frame, columns=["id", "day"], offset="day", prediction="range"
    )
    assert scored.columns == ["day", "id", "range"]
    assert [row.range for row in scored.collect()] == model.predict(X, offset=X[:, 1]).tolist()


def test_each_worker_loads_the_model_once(spark, tmp_path):
    log = tmp_path / "loads"

    class Counted(sw.Regressor):
        def __setstate__(self, state):
            vars(self).update(state)
            with log.open("a") as file:
                print(os.getpid(), file=file)

    model = Counted(**QUICK).fit({"id": range(100)}, range(100))
    scored = sapwood.spark.predict(model, spark.range(0, 100, numPartitions=6))
    assert [row.prediction for row in scored.collect()] == model.predict(
        {"id": range(100)}
    ).tolist()
    workers = log.read_text().split()
    assert len(workers) == len(set(workers)) < 6


def test_mistakes_are_refused_before_any_job(spark, plots, heights):
    model, frame = sw.Regressor(**QUICK).fit(plots, heights), spark.createDataFrame(plots)
    for arguments, keywords, error, message in [
        ((model, frame.drop("sown")), {}, sw.DataError, "no column `sown`"),
        ((model, frame), {"prediction": "Price"}, sw.ParameterError, "named 'Price'"),
        ((model, frame), {"offset": "area"}, sw.ParameterError, "no column 'area'"),
        ((model, plots.to_pandas()), {}, sw.DataTypeError, "not a pandas"),
        ((sw.Regressor(), frame), {}, sw.NotFittedError, "not fitted"),
    ]:
        with pytest.raises(error, match=message):
            sapwood.spark.predict(*arguments, **keywords)
