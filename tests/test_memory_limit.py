"""Training on files in blocks, within a memory limit."""

import os
import signal
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from orchards import only, orchards

import sapwood as sw

linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
LIMIT = {"memory_limit": "1MB"}


def write(frame, folder, extension, ends=(7, 7, 900, 2500)):
    folder.mkdir()
    for index, (start, end) in enumerate(zip((0, *ends), (*ends, None), strict=True)):
        part = frame.iloc[start:end]
        getattr(part, f"to_{extension}")(folder / f"{index}.{extension}", index=False)
    return str(folder / f"*.{extension}")


def saved(model, folder):
    model.save(folder / "model.sapwood")
    return (folder / "model.sapwood").read_bytes()


@pytest.mark.parametrize("extension", ["parquet", "csv"])
@pytest.mark.parametrize(
    ("kind", "target", "roles"),
    [
        (sw.Regressor, "crop", {"sample_weight": "care"}),
        (sw.Classifier, "grade", {"time": "planted", "group": "plot"}),
        (sw.Ranker, "rank", {"group": "plot"}),
    ],
)
def test_files_in_blocks_give_the_same_model_file(tmp_path, extension, kind, target, roles):
    files = write(only(orchards(), target), tmp_path / "data", extension)
    whole = kind(learning_rate=0.5).fit(files, target, **roles)
    limited = kind(learning_rate=0.5, **LIMIT).fit(files, target, **roles)
    assert whole.derived_features_
    assert saved(limited, tmp_path) == saved(whole, tmp_path)


def test_a_table_in_memory_spills_to_the_same_model(tmp_path):
    frame = only(orchards(30_000), "grade")
    settings = {"learning_rate": 1.0, "early_stopping_rounds": 2, "class_weight": "balanced"}
    limited = sw.Classifier(**settings, **LIMIT, scratch=tmp_path).fit(frame, "grade")
    assert not list(tmp_path.iterdir())
    assert saved(limited, tmp_path) == saved(
        sw.Classifier(**settings).fit(frame, "grade"), tmp_path
    )


def test_a_column_that_changes_type_far_down_is_read_as_in_one_table(tmp_path):
    rows = np.arange(600)
    frame = pd.DataFrame({"size": rows.astype(str), "code": (rows % 7).astype(str), "y": rows % 7})
    frame.loc[590:, "size"] = "0.5"
    frame.loc[200:, "code"] = [f"code {row % 7}" for row in rows[200:]]
    files = write(frame, tmp_path / "data", "csv", ends=(100, 200))
    models = [sw.Regressor(n_estimators=5, **it).fit(files, "y") for it in ({}, LIMIT)]
    assert saved(models[0], tmp_path) == saved(models[1], tmp_path)


@pytest.mark.parametrize("in_files", [True, False])
def test_validation_and_a_warm_start_take_blocks(tmp_path, in_files):
    files = write(only(orchards(), "crop"), tmp_path / "data", "parquet")
    later = only(orchards(700, seed=1), "crop")
    later = write(later, tmp_path / "later", "csv", ends=(300,)) if in_files else later
    models = [sw.Regressor(learning_rate=0.5, warm_start=True, **it) for it in ({}, LIMIT)]
    for model in models:
        model.fit(files, "crop", "care", eval_set=(later, "crop"))
    assert models[0].history_ == models[1].history_
    for model in models:
        model.set_params(n_estimators=model.n_estimators_ + 3).fit(files, "crop", "care")
    assert_array_equal(models[0].predict(files), models[1].predict(files))


def test_the_command_takes_a_limit(command, tmp_path):
    files = write(only(orchards(), "grade"), tmp_path / "data", "parquet")
    train = ["train", files, "-t", "grade", "--weight", "care"]
    train += ["--learning-rate", "0.5", "--validation", files, "--n-estimators", "9"]
    for name, flags in [("whole", []), ("limited", ["--memory-limit", "2MB"])]:
        assert "Trained on 3,000 rows" in command(*train, "-o", name, *flags).stdout
    assert (tmp_path / "whole").read_bytes() == (tmp_path / "limited").read_bytes()


@pytest.mark.parametrize(("value", "objective"), [(np.nan, None), (-1.0, "poisson")])
def test_a_bad_target_is_traced_to_its_file_and_line(tmp_path, value, objective):
    frame = pd.DataFrame({"x": np.arange(50.0), "y": np.arange(50.0)})
    frame.loc[33, "y"] = value
    files = write(frame, tmp_path / "data", "csv", ends=(10, 30))
    with pytest.raises(sw.DataError, match=r"2\.csv.*line 5"):
        sw.Regressor(objective=objective, **LIMIT).fit(files, "y")


def test_what_cannot_keep_a_limit_is_refused(tmp_path):
    frame = pd.DataFrame({"x": np.arange(50.0), "y": np.arange(50.0) + 1})
    files = write(frame, tmp_path / "data", "csv", ends=(10,))
    with pytest.raises(ValueError, match="Cox loss cannot be used with `memory_limit`"):
        sw.Regressor(objective="cox", **LIMIT).fit(files, "y")
    with pytest.raises(ValueError, match="must name columns"):
        sw.Regressor(**LIMIT).fit(files, frame.y)
    with pytest.raises(ValueError, match="`cv` needs the table in memory"):
        sw.Regressor(**LIMIT).cross_validate(files, "y")
    with pytest.raises(ValueError, match="a size of at least 1MB"):
        sw.Regressor(memory_limit=2).fit(files, "y")
    with pytest.raises(OSError, match=r"scratch folder .*absent"):
        sw.Regressor(**LIMIT, scratch=tmp_path / "absent").fit(files, "y")


SPILLING = """
    import os, resource, signal, sys
    import numpy as np, sapwood as sw
    X = np.random.default_rng(0).random((100_000, 8))
    model = sw.Regressor(n_estimators=3, memory_limit="1MB", scratch=sys.argv[1])
"""


@linux
def test_a_full_disk_is_a_clear_error(python, tmp_path):
    script = """
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
    try:
        model.fit(X, X[:, 0])
    except OSError as error:
        print(error)
    """
    assert "cannot write to the scratch folder" in python(SPILLING + script, tmp_path).stdout.read()


@linux
def test_scratch_files_do_not_outlive_a_killed_process(python, tmp_path):
    script = """
    model.fit(X, X[:, 0], callbacks=lambda _: print(flush=True) or signal.pause())
    """
    child = python(SPILLING + script, tmp_path)
    child.stdout.readline()
    assert str(tmp_path) in Path(f"/proc/{child.pid}/maps").read_text()
    os.kill(child.pid, signal.SIGKILL)
    child.wait()
    assert not list(tmp_path.iterdir())
