import contextlib
import os
import shutil
import subprocess
import sys
import textwrap

import numpy as np
import pandas as pd
import pytest

import sapwood as sw

QUICK = {"n_estimators": 40, "learning_rate": 0.3, "max_depth": 4}


@pytest.fixture
def regressor():
    return lambda **changes: sw.Regressor(**QUICK | changes)


@pytest.fixture
def classifier():
    return lambda **changes: sw.Classifier(**QUICK | changes)


@pytest.fixture
def rng():
    return np.random.default_rng(11)


@pytest.fixture
def plots(rng):
    """Number columns, and a yield that depends on them."""
    X = pd.DataFrame(rng.random((500, 3)), columns=["rain", "slope", "sun"])
    return X, np.array(4 * X.rain - 2 * X.slope + X.sun)


@pytest.fixture
def stands(rng):
    """A text column and a number column, and a height that depends on both."""
    effects = {"ash": 0.0, "elm": 8.0, "oak": 16.0, "yew": 24.0}
    X = pd.DataFrame({"species": rng.choice(list(effects), 600), "age": rng.random(600)})
    return X, np.array(X.species.map(effects).astype(float) + X.age)


@pytest.fixture
def python(tmp_path):
    """Starts a script in a new interpreter. Whatever still runs after the test is killed."""
    children = []

    def start(script, *arguments):
        command = [sys.executable, "-c", textwrap.dedent(script), *map(str, arguments)]
        children.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=tmp_path))
        return children[-1]

    yield start
    for child in children:
        child.kill()
        child.wait()
        child.stdout.close()


@pytest.fixture
def command(tmp_path):
    """Runs the `sapwood` command in the test's folder. It must succeed."""

    def run(*arguments):
        line = [sys.executable, "-m", "sapwood", *map(str, arguments)]
        done = subprocess.run(line, cwd=tmp_path, capture_output=True, encoding="utf-8")
        assert done.returncode == 0, done.stderr
        return done

    return run


def require(program, reason):
    """Skips the test without this program, or fails it in CI, which installs them all."""
    if not program:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    return program


@pytest.fixture
def chromium():
    found = shutil.which("chromium") or shutil.which("chromium-browser")
    return require(found, "Chromium is not on the PATH")


@pytest.fixture(scope="session")
def spark(pytestconfig, tmp_path_factory):
    from pyspark.sql import SparkSession

    require(shutil.which("java") or os.environ.get("JAVA_HOME"), "Spark needs Java 17 or later")
    settings = {
        "spark.master": "local[1]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "spark.ui.enabled": "false",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        "spark.sql.execution.arrow.maxRecordsPerBatch": "70",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        # The JVM reads relative paths, such as the manual's, from where it starts.
        with contextlib.chdir(pytestconfig.rootpath):
            session = SparkSession.builder.config(map=settings).getOrCreate()
        gateway = session.sparkContext._gateway
        yield session
        session.stop()
        # The JVM ends when its input does.
        gateway.proc.communicate()
