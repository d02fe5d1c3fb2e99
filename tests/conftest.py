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
