"""Limits, full disks, kills and bugs."""

import gzip
import os
import signal
import sys

import pytest

import sapwood as sw
from sapwood import _native

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")

FITTED = """
        import os, resource, signal, sys, threading
        import numpy as np, sapwood as sw
        X = np.random.default_rng(0).random((500, 4))
        def fit(**params):
            return sw.Regressor(n_estimators=30, **params).fit(X, X[:, 0])
"""


@pytest.mark.parametrize("on_threads", [False, True])
def test_a_panic_is_an_ordinary_exception(on_threads):
    with pytest.raises(sw.InternalError, match="a bug in Sapwood: on purpose"):
        _native.panic(on_threads)
    assert sw.Regressor(n_estimators=1).fit([[1], [2]], [3, 3]).predict([[1]]) == 3


@linux
@pytest.mark.parametrize("is_killed", [False, True])
def test_a_write_that_stops_halfway_damages_nothing(python, tmp_path, is_killed):
    """Past the limit on a file's size, a write fails as on a full disk, or ends the process."""
    first = python(f"""{FITTED}
        fit(checkpoint="state", time_budget=1e-9).save("model")
    """)
    assert first.wait(60) == 0
    files = [tmp_path / "model", tmp_path / "state/checkpoint.bin"]
    before = [file.read_bytes() for file in files]
    for work in ('fit().save("model")', 'fit(checkpoint="state")'):
        child = python(f"""{FITTED}
        signal.signal(signal.SIGXFSZ, signal.{"SIG_DFL" if is_killed else "SIG_IGN"})
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
        try:
            {work}
        except OSError as error:
            print(error.strerror)
        """)
        ending = (child.communicate(timeout=60)[0], child.returncode)
        assert ending == (("", -signal.SIGXFSZ) if is_killed else ("File too large\n", 0))
    assert [file.read_bytes() for file in files] == before
    assert is_killed or not list(tmp_path.rglob(".sapwood*"))


@pytest.mark.skipif(os.name != "posix" or os.getuid() == 0, reason="needs permissions that bind")
def test_an_unwritable_folder_keeps_its_model(tmp_path):
    model = sw.Regressor(n_estimators=1).fit([[1], [2]], [1, 2])
    (tmp_path / "model").write_text("old")
    tmp_path.chmod(0o500)
    with pytest.raises(PermissionError):
        model.save(tmp_path / "model")
    assert (tmp_path / "model").read_text() == "old"


@linux
def test_input_past_a_limit_is_refused_under_a_memory_cap(python, tmp_path):
    endless_cell = gzip.compress(b"x,y\n1,2\n" * 200 + b'"') + gzip.compress(b"a" * 10**7) * 500
    (tmp_path / "cell.gz").write_bytes(endless_cell)
    (tmp_path / "wide.csv").write_text("a," * 1_100_000 + "y\n")
    (tmp_path / "index.svm").write_text("1 4000000000:1\n")
    with open(tmp_path / "huge.sapwood", "wb") as file:
        file.write(b"\x89SAPWOOD\x01\0\0\0" + (5 << 30).to_bytes(8, "little") + bytes(4))
        file.truncate(6 << 30)
    child = python(f"""{FITTED}
        fit()
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 2**29,) * 2)
        for work in (
            lambda: sw.Regressor().fit("cell.gz", "y"),
            lambda: sw.Regressor().fit("wide.csv", "y"),
            lambda: sw.Regressor().fit("index.svm"),
            lambda: sw.load("huge.sapwood"),
            lambda: fit(max_depth=10**6),
            lambda: sw.Classifier().fit(np.ones((10**6, 1)), np.arange(10**6)),
            lambda: sw.Classifier().fit(np.ones((10**6, 1)), np.arange(10**6) + 0.5),
        ):
            try:
                work()
            except ValueError as error:
                print(error)
    """)
    messages = child.communicate(timeout=300)[0].splitlines()
    limits = [
        "64 MB",
        "1048576 columns",
        "67108864",
        "4 GB",
        "to 63",
        "at most 10000",
        "continuous",
    ]
    assert len(messages) == len(limits)
    for message, limit in zip(messages, limits, strict=True):
        assert limit in message


@linux
def test_the_threads_are_those_that_the_process_may_use(python):
    child = python(f"""{FITTED}
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        fit()
        tasks = os.scandir("/proc/self/task")
        names = [open(task.path + "/comm").read() for task in tasks]
        print(sum(name.startswith("sapwood-") for name in names))
    """)
    assert child.communicate(timeout=60)[0] == "1\n"


@linux
def test_a_fork_during_another_threads_first_call(python):
    """The thread is held up in an import that the extension makes while it fills a cache."""
    child = python(f"""{FITTED}
        import builtins, time, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        def use():
            sw.Regressor(n_estimators=1).fit([[1], [2]], [1, 2]).predict([[1]])
        def slow_import(name, *rest, load=builtins.__import__):
            if name == "sapwood._input" and not is_held.is_set():
                is_held.set()
                time.sleep(0.3)
            return load(name, *rest)
        builtins.__import__, is_held = slow_import, threading.Event()
        threading.Thread(target=use).start()
        assert is_held.wait(60)
        if os.fork() == 0:
            signal.alarm(60)
            use()
            os._exit(0)
        print(os.wait()[1])
    """)
    assert child.communicate(timeout=300)[0] == "0\n"
