"""Signals, forks, threads and checkpoints."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import sapwood as sw

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")

DATA = """
        import os, signal, sys, threading, time
        import numpy as np, sapwood as sw
        X = np.random.default_rng(0).random((20_000, 8))
        y = np.sin(9 * X).sum(axis=1)
"""


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def test_importing_loads_no_heavy_library(python):
    child = python("""
        import sys, sapwood
        sapwood.Regressor(n_estimators=1).fit([[1], [2]], [1, 2]).predict([[1]])
        print({"pandas", "polars", "pyarrow", "scipy", "sklearn"} & set(sys.modules))
    """)
    assert child.stdout.read() == "set()\n"


@posix
def test_ctrl_c_interrupts_a_fit_while_other_threads_run(python):
    child = python(f"""{DATA}
        signal.signal(signal.SIGINT, signal.default_int_handler)
        def interrupt():
            while not os.path.exists("saved/checkpoint.bin"):
                time.sleep(0.01)
            os.kill(os.getpid(), signal.SIGINT)
        threading.Thread(target=interrupt, daemon=True).start()
        model = sw.Regressor(n_estimators=1_000_000, learning_rate=1e-4, checkpoint="saved")
        try:
            model.fit(X, y)
        except KeyboardInterrupt:
            print(hasattr(model, "n_estimators_"), sw.Regressor(n_estimators=2).fit(X, y).ending_)
    """)
    assert child.communicate(timeout=60)[0] == "False completed\n"


@posix
def test_a_forked_child_predicts_and_fits(python):
    child = python(f"""{DATA}
        def fit():
            return sw.Regressor(n_estimators=5, n_jobs=2).fit(X, y)
        model = fit()
        expected = model.predict(X)
        if os.fork() == 0:
            signal.alarm(30)
            os._exit(any((m.predict(X) != expected).any() for m in (model, fit())))
        print(os.wait()[1])
    """)
    assert child.communicate(timeout=60)[0] == "0\n"


def test_threads_share_a_model_and_fit_side_by_side(regressor, stands):
    X, y = stands
    model = regressor().fit(X, y)
    jobs = [lambda: model, lambda: regressor(n_jobs=1).fit(X, y), lambda: regressor().fit(X, y)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda job: job().predict(X), jobs * 4))
    assert_array_equal(results, [model.predict(X)] * 12)


@posix
def test_a_killed_fit_resumes_to_the_same_file(python, tmp_path):
    script = f"""{DATA}
        params = dict(n_estimators=250, subsample=0.8, colsample_bytree=0.8, dropout=0.02)
        model = sw.Regressor(**params, max_depth=4, checkpoint=sys.argv[1]).fit(X, y)
        model.save(sys.argv[1] + ".sapwood")
    """
    state = tmp_path / "broken" / "checkpoint.bin"
    child = python(script, "broken")
    wait_for(state.exists)
    child.send_signal(signal.SIGSTOP)
    with pytest.raises(sw.CheckpointError, match="in use"):
        sw.Regressor(checkpoint=state.parent).fit(np.eye(3), [1, 2, 3])
    child.kill()
    assert child.wait() == -signal.SIGKILL
    with pytest.raises(sw.CheckpointError, match="other parameters"):
        sw.Regressor(checkpoint=state.parent).fit(np.eye(3), [1, 2, 3])

    assert [run.wait(60) for run in [python(script, "broken"), python(script, "whole")]] == [0, 0]
    assert (tmp_path / "broken.sapwood").read_bytes() == (tmp_path / "whole.sapwood").read_bytes()


def test_a_time_budget_ends_the_fit_with_a_model(plots):
    model = sw.Regressor(n_estimators=1_000_000, learning_rate=1e-5, time_budget=0.1).fit(*plots)
    assert model.ending_ == "time_budget"
    assert np.isfinite(model.predict(plots[0])).all()
