import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

import sapwood as sw

GRID = np.linspace(-0.1, 1.1, 40)


@pytest.fixture
def wavy(rng):
    """A target that mostly rises with `rain` and falls with `slope`, with gaps in the columns."""
    X = pd.DataFrame(rng.random((1200, 3)), columns=["rain", "slope", "sun"])
    y = 3 * X.rain + np.sin(15 * X.rain) - 2 * X.slope + np.cos(15 * X.slope) + X.rain * X.sun
    X = X.mask(rng.random(X.shape) < 0.15)
    return X, np.exp((y + 2 * X.rain.isna() * (X.sun > 0.5)) / 4).to_numpy()


def steps(predict, X, column):
    """How the prediction of some rows changes from each value of the grid to the next."""
    return np.diff([predict(X[:50].assign(**{column: value})) for value in GRID], axis=0)


@pytest.mark.parametrize("objective", ["squared_error", "poisson", "absolute_error"])
@pytest.mark.parametrize(
    "signs",
    [
        {"slope": -1, "rain": 1},
        {1: -1, 0: 1},
        [1, -1, 0],
        pd.Series({"slope": -1, "rain": 1, "sun": 0}),
    ],
)
def test_monotone_columns_by_name_or_position(regressor, wavy, objective, signs):
    X, y = wavy
    # The target's own column must not shift the positions.
    table = X.assign(y=y)[["y", *X.columns]]
    model = regressor(objective=objective, monotone_constraints=signs).fit(table, "y")
    assert steps(model.predict, X, "rain").min() >= 0 > steps(model.predict, X, "slope").min()
    assert steps(model.predict, X, "slope").max() <= 0
    assert model.score(X, y) > 0.3
    assert steps(regressor(objective=objective).fit(X, y).predict, X, "rain").min() < 0


def test_a_list_column_counts_as_one(regressor, wavy, rng, tmp_path):
    X, y = wavy
    site = pa.FixedSizeListArray.from_arrays(rng.random(3 * len(X)), 3)

    def table(X):
        return pa.table({"site": site[: len(X)], **X})

    for signs in ({"rain": 1}, {1: 1}, {"site[2]": -1, "rain": 1}):
        regressor(monotone_constraints=signs).fit(table(X), y).save(tmp_path / "m.sapwood")
        model = sw.load(tmp_path / "m.sapwood")
        assert model.monotone_constraints == model.params_["monotone_constraints"] == signs
        assert steps(lambda X, model=model: model.predict(table(X)), X, "rain").min() >= 0


def test_sparse_columns_can_be_constrained(regressor, wavy):
    X, y = wavy
    model = regressor(monotone_constraints=[1, 0, 0]).fit(sparse.csr_matrix(X.fillna(0)), y)
    assert steps(lambda X: model.predict(X.to_numpy()), X, "rain").min() >= 0


def test_columns_of_different_groups_only_add_up(regressor, wavy):
    X, y = wavy
    model = regressor(interaction_constraints=[["rain"], ["slope", 2]]).fit(X, y)
    assert np.ptp(steps(model.predict, X, "rain"), axis=1).max() < 1e-9
    assert np.ptp(steps(model.predict, X, "sun"), axis=1).max() > 1e-3


def test_a_warm_start_keeps_its_constraints(regressor, wavy):
    X, y = wavy
    model = regressor(monotone_constraints={"rain": 1}, warm_start=True).fit(X, y)
    model.set_params(n_estimators=60, monotone_constraints=None).fit(X, y)
    assert steps(model.predict, X, "rain").min() >= 0
    with pytest.raises(sw.ParameterError, match="cannot change in a warm start"):
        model.set_params(monotone_constraints={"sun": 1}).fit(X, y)


def test_a_list_of_signs_is_kept_and_equals_its_positions(regressor, wavy, tmp_path):
    regressor(monotone_constraints=[1, -1, 0]).fit(*wavy).save(tmp_path / "m.sapwood")
    model = sw.load(tmp_path / "m.sapwood")
    assert model.monotone_constraints == [1, -1, 0]
    model.set_params(warm_start=True, n_estimators=60, monotone_constraints={0: 1, 1: -1, 2: 0})
    assert steps(model.fit(*wavy).predict, wavy[0], "rain").min() >= 0


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"monotone_constraints": [1]}, "a sign for each of 2 features, but has 1"),
        ({"monotone_constraints": [0, 1, 0]}, "but has 3"),
        ({"monotone_constraints": {"agee": 1}}, '"agee", which is not among'),
        ({"monotone_constraints": {"species": 1}}, '"species", whose categories have no order'),
        ({"monotone_constraints": {"age": 1, 1: -1}}, "another sign"),
        ({"monotone_constraints": {"age": 2}}, "1, -1 or 0"),
        ({"interaction_constraints": [["age", 2]]}, "position 2"),
        ({"interaction_constraints": ["age", "species"]}, "a list of lists"),
    ],
)
def test_a_faulty_constraint_is_named_as_it_was_spelt(regressor, stands, params, message):
    with pytest.raises(sw.ParameterError, match=message):
        regressor(**params).fit(*stands)
