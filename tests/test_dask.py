"""Training and prediction on a local cluster of worker processes."""

import os
import re
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest
from comparing import same
from distributed import Client, LocalCluster, get_task_stream, wait
from numpy.testing import assert_array_equal
from orchards import only, orchards

import sapwood as sw
import sapwood.dask
from sapwood import _dask_channel

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="signals workers")

QUICK = {"learning_rate": 1.0, "early_stopping_rounds": 2, "max_depth": 2, "max_bin": 32}


@pytest.fixture(scope="module")
def client():
    cluster = LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster) as client:
        yield client


def warm_up():
    """A worker that is still importing would be given no partitions."""
    import dask.dataframe  # noqa: F401

    import sapwood.dask  # noqa: F401


def spread(client, frame, ends, workers=4):
    """A Dask frame with partitions that end at these rows. The cluster only ever grows."""
    client.cluster.scale(max(workers, len(client.cluster.workers)))
    client.wait_for_workers(workers, timeout=120)
    client.run(warm_up)
    parts = [frame.iloc[start:end] for start, end in zip((0, *ends), (*ends, None), strict=True)]
    return dd.from_delayed([dask.delayed(part) for part in parts], meta=frame.iloc[:0])


@pytest.mark.parametrize(
    ("kind", "target", "roles"),
    [
        (sw.Regressor, "crop", {"sample_weight": "care"}),
        (sw.Classifier, "grade", {}),
        (sw.Ranker, "rank", {"group": "plot"}),
    ],
)
@pytest.mark.parametrize(
    ("workers", "ends"), [(1, (1000,)), (2, (0, 5, 5, 9, 2100)), (4, (300, 301, 1500, 2000, 2980))]
)
def test_any_partitions_give_the_model_of_one_process(
    client, caplog, workers, ends, kind, target, roles
):
    caplog.set_level("INFO", "sapwood")
    frame = only(orchards(), target)
    alone = kind(**QUICK).fit(frame, target, **roles)
    assert alone.derived_features_
    # Dask chooses where partitions lie, and now and then puts them all on one worker.
    for _ in range(10):
        data = spread(client, frame, ends, workers)
        model = sapwood.dask.fit(kind(**QUICK), data, target, **roles)
        assert same(model, alone)
        assert_array_equal(model.predict_raw(frame), alone.predict_raw(frame))
        if workers == 1 or re.search("[2-4] workers trained", caplog.text):
            return
    pytest.fail("no fit had several workers")


def test_arrays_with_weights_validation_and_a_limit(client, rng):
    X = rng.random((2500, 5)).astype(np.float32)
    y, weights = (X[:, 0] + rng.random(2500) > 1).astype(np.int8), rng.random(2500)
    alone = sw.Classifier(**QUICK).fit(
        X[:2000], y[:2000], weights[:2000], eval_set=(X[2000:], y[2000:])
    )
    X, y, weights = da.from_array(X, (450, 2)), da.from_array(y, 777), da.from_array(weights)
    model = sw.Classifier(**QUICK, memory_limit="1MB")
    sapwood.dask.fit(model, X[:2000], y[:2000], weights[:2000], eval_set=(X[2000:], y[2000:]))
    assert same(model, alone)
    assert model.classes_.dtype == np.int8
    for name in ("predict", "predict_proba", "predict_raw"):
        lazy = getattr(sapwood.dask, name)(model, X)
        expected = getattr(alone, name)(X.compute())
        assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
        assert_array_equal(lazy.compute(), expected)


def test_a_ranker_validates_on_groups_that_span_partitions(client):
    frame, later = only(orchards(), "rank"), only(orchards(600, seed=1), "rank")
    settings = {"n_estimators": 6, "subsample": 0.7}
    alone = sw.Ranker(**settings).fit(
        frame, "rank", group="plot", eval_set={"later": (later, "rank")}
    )
    data, validation = spread(client, frame, (1000, 2000)), spread(client, later, (50,))
    model = sapwood.dask.fit(
        sw.Ranker(**settings), data, "rank", group="plot", eval_set={"later": (validation, "rank")}
    )
    assert same(model, alone)


def test_prediction_is_lazy_and_keeps_the_index(client):
    frame = only(orchards(), "grade").set_index(np.arange(3000) * 2)
    model = sw.Classifier(n_estimators=3).fit(frame, "grade")
    data = spread(client, frame, (0, 1200))
    predicted = sapwood.dask.predict(model, data).compute()
    assert predicted.index.equals(frame.index)
    assert_array_equal(predicted, model.predict(frame))
    probabilities = sapwood.dask.predict_proba(model, data).compute()
    assert list(probabilities.columns) == list(model.classes_)
    assert_array_equal(probabilities, model.predict_proba(frame))

    broken = dd.from_delayed([dask.delayed(int)("unreadable")], meta=frame.iloc[:0])
    lazy = sapwood.dask.predict(model, broken)
    with pytest.raises(ValueError, match="unreadable"):
        lazy.compute()


def test_a_search_spreads_its_candidates_and_finds_what_a_local_one_does(client):
    frame = only(orchards(400), "crop")
    settings = {"max_iterations": 1, "folds": 2, "candidate_pool": [sw.Regressor(max_depth=2)]}
    with get_task_stream(client) as stream:
        model = sapwood.dask.fit(sw.AutoRegressor(**settings), spread(client, frame, (99,)), "crop")
    assert sum("train" in str(task["key"]) for task in stream.data) >= 2
    assert_array_equal(
        model.predict(frame), sw.AutoRegressor(**settings).fit(frame, "crop").predict(frame)
    )


def test_two_fits_run_at_once(client):
    frame = only(orchards(), "crop")
    data = spread(client, frame, (700, 1400, 2100))
    models = [sw.Regressor(n_estimators=8, max_depth=depth) for depth in (2, 3)]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda it: sapwood.dask.fit(it, data, "crop", client=client), models))
    for model in models:
        assert same(model, sw.Regressor(**model.get_params()).fit(frame, "crop"))


def test_a_workers_own_error_reaches_the_caller(client):
    frame = only(orchards(), "crop")
    frame.loc[2500, "crop"] = np.inf
    with pytest.raises(sw.DataError, match=r"(?s)`crop`.* 2,?500 .*finite.*Raised by worker"):
        sapwood.dask.fit(sw.Regressor(), spread(client, frame, (1000, 2000)), "crop")
    assert not any(client.run(open_channels).values())


def test_bad_arguments_are_named(client, tmp_path):
    frame = only(orchards(), "crop")
    data = spread(client, frame, (1000,))
    with pytest.raises(TypeError, match="must be a Dask frame or array"):
        sapwood.dask.fit(sw.Regressor(), frame, "crop")
    with pytest.raises(ValueError, match="has 1 partitions, but the data has 2"):
        sapwood.dask.fit(sw.Regressor(), data, dd.from_pandas(frame.crop, 1))
    with pytest.raises(ValueError, match="`checkpoint` cannot be set on a cluster"):
        sapwood.dask.fit(sw.Regressor(checkpoint=tmp_path), data, "crop")
    with pytest.raises(ValueError, match="no rows"):
        sapwood.dask.fit(sw.Regressor(), data[data.crop > 99], "crop")


def test_a_message_of_a_closed_attempt_is_dropped():
    class Worker:
        def __init__(self):
            self.handlers = {}

    worker = Worker()
    for stamp in ("old", "new"):
        _dask_channel.open_channel(worker, stamp, ["a", "b"], 0, timeout=1)
    channels = [_dask_channel.find(stamp, 0) for stamp in ("old", "new")]
    _dask_channel.close("old", 0, wants_state=False)
    worker.handlers["sapwood_deliver"](stamp="old", to=0, turn=0, sender=1, data=b"late")
    _dask_channel.close("new", 0, wants_state=False)
    assert [channel._inbox for channel in channels] == [{}, {}]


def open_channels():
    return len(_dask_channel._open)


def signal_once_saved(number, rounds=12):
    """Makes this worker signal itself part-way through the next fit."""

    def watch():
        while not any(
            it.saved and it.exchanges > rounds * 4 for it in _dask_channel._open.values()
        ):
            time.sleep(0.002)
        os.kill(os.getpid(), number)

    threading.Thread(target=watch, daemon=True).start()
    return os.getpid()


def signal_one(client, frame, number):
    """Keeps the partitions on several workers, and picks one of those."""
    for _ in range(10):
        data = spread(client, frame, (700, 1400, 2100)).persist()
        wait(data)
        holders = {address for addresses in client.who_has(data).values() for address in addresses}
        if len(holders) > 1:
            break
    assert len(holders) > 1
    address = min(holders)
    return data, client.run(signal_once_saved, number, workers=[address])[address]


@pytest.fixture(scope="module", autouse=True)
def _functions_travel_by_value():
    import cloudpickle

    cloudpickle.register_pickle_by_value(sys.modules[__name__])


def test_a_silent_worker_meets_the_deadline(client):
    data, process = signal_one(client, only(orchards(), "crop"), signal.SIGSTOP)
    try:
        with pytest.raises(TimeoutError, match="has not answered for 5 s"):
            sapwood.dask.fit(sw.Regressor(n_estimators=1000), data, "crop", timeout=5)
    finally:
        os.kill(process, signal.SIGCONT)


def test_a_killed_worker_changes_nothing(client, caplog):
    frame = only(orchards(), "crop")
    settings = {"n_estimators": 40, "max_depth": 2, "subsample": 0.8}
    data, _ = signal_one(client, frame, signal.SIGKILL)
    before = set(client.nthreads())
    with caplog.at_level("INFO", "sapwood"):
        model = sapwood.dask.fit(sw.Regressor(**settings), data, "crop")
    assert before - set(client.nthreads())
    assert "going on from the last saved round" in caplog.text
    assert same(model, sw.Regressor(**settings).fit(frame, "crop"))
