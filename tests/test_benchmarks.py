"""The benchmarks still run. Nothing here looks at a time."""

import json
import subprocess
import sys

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="the benchmarks need Linux")
def test_a_run_ends_with_the_verdict_on_its_ratios(pytestconfig, tmp_path):
    arguments = "features --cases weights-s* --engines sapwood xgboost --repeats 1 --scale 0.1"
    command = [sys.executable, "-m", "benchmarks", *arguments.split(), "--json", tmp_path / "out"]
    subprocess.run(command, cwd=pytestconfig.rootpath, check=True)
    *_, features, verdict, lowest = json.loads((tmp_path / "out").read_text())
    [case], [standing], [worst] = features["rows"], verdict["rows"], lowest["rows"]
    assert (case["Case"], case["Fastest peer"]) == ("weights-small", "XGBoost")
    assert case["Loss / XGBoost's"] == pytest.approx(1, abs=0.1)
    assert standing["Lowest"] == worst["Ratio"] == case["Speed-up"]
