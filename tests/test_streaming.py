"""Paths are scored a block at a time. Each file of a folder is a block."""

import os
import signal
import threading

import numpy as np
import pandas as pd
import pytest

import sapwood as sw


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    draw = np.random.default_rng(0)
    frame = pd.DataFrame({"x": draw.normal(size=300), "shop": draw.choice(list("abc"), 300)})
    frame["query"] = draw.integers(0, 20, 300)
    frame["y"] = (frame.x > 0).astype(int) + (frame.shop == "b")
    folder = tmp_path_factory.mktemp("parts")
    for part, (start, end) in enumerate([(0, 0), (0, 1), (1, 120), (120, 300)]):
        frame[start:end].to_parquet(folder / f"{part}.parquet", index=False)
    return frame, folder


def test_blocks_give_what_the_frame_does(rows):
    frame, folder = rows
    model = sw.Classifier(n_estimators=5).fit(frame, "y")
    for method in (model.predict, model.predict_proba, model.predict_raw, model.apply):
        np.testing.assert_array_equal(method(folder), method(frame))
    whole, parts = model.explain(frame), model.explain(folder)
    for name in ("values", "base_values", "data"):
        np.testing.assert_array_equal(getattr(parts, name), getattr(whole, name))
    assert model.evaluate(folder) == model.evaluate(frame)


def test_values_given_apart_follow_their_rows(rows):
    frame, folder = rows
    offset, weights = np.linspace(0, 1, 300), np.arange(300) % 3
    model = sw.Regressor(n_estimators=5).fit(frame, "y", offset=offset)
    expected = model.predict(frame, offset=offset)
    np.testing.assert_array_equal(model.predict(folder, offset=offset), expected)
    scores = [model.evaluate(X, frame.y, weights, offset=offset) for X in rows]
    assert scores[0] == scores[1]
    for count in (200, 301):
        with pytest.raises(sw.DataError, match=f"has {count} values for 300 rows"):
            model.predict(folder, offset=np.zeros(count))


def test_groups_span_blocks(rows):
    model = sw.Ranker(n_estimators=2, max_depth=1).fit(rows[0], "y", group="query")
    assert model.evaluate(rows[1]) == model.evaluate(rows[0])


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs a named pipe")
@pytest.mark.parametrize("method", ["predict", "evaluate", "explain", "fit"])
def test_ctrl_c_ends_the_reading_of_endless_input(rows, tmp_path, method):
    model = sw.Regressor(n_estimators=1).fit(rows[0][["x", "y"]], "y")
    os.mkfifo(pipe := tmp_path / "pipe")
    ended = threading.Event()

    def feed():
        with open(pipe, "w") as file:
            print("x,y\n1,2", file=file, flush=True)
            os.kill(os.getpid(), signal.SIGINT)
            ended.wait()

    threading.Thread(target=feed).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            getattr(model, method)(pipe, *(["y"] if method == "fit" else []))
    finally:
        ended.set()
