"""Each mistake gets the right exception, with a message that says where it is."""

import numpy as np
import pandas as pd
import pytest

import sapwood as sw

X = pd.DataFrame({"rain": np.arange(20.0), "sun": np.arange(20) % 3})
y = np.arange(20.0) / 3


def spoilt(values, row, value):
    return [value if index == row else old for index, old in enumerate(values)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X,), "y is None"),
        ((X, y[:5]), "`y` has 5 values for 20 rows"),
        ((X, "crop"), "no column `crop`"),
        ((X, spoilt(y, 3, np.inf)), "`y` at row index 3 is inf"),
        ((X, spoilt(y, 3, "lots")), "`y` at row index 3 .*lots"),
        ((X, y, spoilt(y, 7, -1)), "`sample_weight` at row index 7 .*negative"),
        ((X, np.column_stack([y, spoilt(y, 2, np.nan)])), "`y1` at row index 2"),
        ((X, np.ones((20, 2, 2))), "y must have one or two dimensions"),
        ((X, y, y * 0), "every weight is zero"),
        ((X, y, np.ones((20, 2))), "weights must be one column"),
        ((X, y, 2.0), "sample_weight must be an array"),
        ((X[:0], y[:0]), "no rows"),
        ((X[[]], y), "0 feature"),
        ((y, y), "Reshape your data"),
        ((X.rain, y), "Reshape your data"),
        (([[1, 2], [3]], [1, 2]), "rows of one length"),
        ((None, y), "not NoneType"),
        ((X.assign(sun=[{}] * 20), y), "`sun` holds a dict"),
        ((np.ones((20, 2), complex), y), "column 0 holds a complex"),
        (({"rain": y, "sun": y[:3]}, y), "`sun` has 3 rows"),
        ((X.set_axis(["rain", "rain"], axis=1), y), "`rain`"),
    ],
)
def test_bad_training_data(arguments, message):
    with pytest.raises(sw.DataError, match=message):
        sw.Regressor(n_estimators=1).fit(*arguments)


@pytest.mark.parametrize(
    ("labels", "message"),
    [(y, "continuous"), (["a"] * 20, "one class"), (spoilt("ab" * 10, 4, None), "row index 4")],
)
def test_bad_classes(labels, message):
    with pytest.raises(sw.DataError, match=message):
        sw.Classifier(n_estimators=1).fit(X, labels)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (np.ones((2, 3)), "3 features.*expecting 2"),
        (X[["rain"]], "`sun`"),
        (X.assign(rain=spoilt(y, 6, "wet")), "`rain` at row index 6 .*wet"),
    ],
)
def test_bad_rows_to_predict(rows, message):
    with pytest.raises(sw.DataError, match=message):
        sw.Regressor(n_estimators=1).fit(X, y).predict(rows)


@pytest.mark.parametrize(
    ("eval_set", "message"),
    [([(X, y), (X[["sun"]], y)], "validation set 1.*`rain`"), (X, "eval_set must be")],
)
def test_bad_validation_sets(eval_set, message):
    with pytest.raises(sw.DataError, match=message):
        sw.Regressor(n_estimators=1).fit(X, y, eval_set=eval_set)


@pytest.mark.parametrize("kind", [ValueError, TypeError])
def test_a_misspelt_parameter_gets_a_suggestion(kind):
    for call in (sw.Classifier, sw.Regressor().set_params):
        with pytest.raises(kind, match=r"`max_dept`.*did you mean `max_depth`"):
            call(max_dept=3)


@pytest.mark.parametrize(
    "params",
    [
        {"max_depth": 0},
        {"max_depth": 2.5},
        {"max_depth": True},
        {"learning_rate": float("nan")},
        {"warm_start": "no"},
        {"grow_policy": "sideways"},
        {"random_state": np.random.default_rng(0)},
        {"categorical_features": [True, False]},
        {"categorical_features": iter(["sun"])},
    ],
    ids=lambda params: next(iter(params)),
)
def test_a_bad_value_names_its_parameter(params):
    with pytest.raises(sw.ParameterError, match=next(iter(params))):
        sw.Regressor(**params).fit(X, y)


def test_absent_files(tmp_path):
    absent = tmp_path / "absent" / "file.csv"
    model = sw.Regressor(n_estimators=1).fit(X, y)
    for call in (sw.load, model.predict, model.save, lambda path: model.fit(path, "y")):
        with pytest.raises(FileNotFoundError, match="absent"):
            call(absent)


def test_a_cut_off_model_file(tmp_path):
    path = tmp_path / "cut.sapwood"
    sw.Regressor(n_estimators=1).fit(X, y).save(path)
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(sw.ModelFileError, match=r"cut\.sapwood is cut off"):
        sw.load(path)


def test_a_failed_fit_leaves_the_estimator_as_it_was():
    model = sw.Regressor(n_estimators=1)
    with pytest.raises(sw.NotFittedError):
        model.predict(X)
    expected = model.fit(X, y).predict(X)
    with pytest.raises(sw.DataError):
        model.fit(X, y[:3])
    assert (model.predict(X) == expected).all()


@pytest.mark.parametrize(
    ("name", "ending"),
    [("num_leaves", "`max_leaves`?"), ("eta", "`learning_rate`?"), ("max_delta_step", "unknown")],
)
def test_a_parameter_of_another_library_gets_its_name_here_or_no_hint(name, ending):
    with pytest.raises(sw.ParameterError) as caught:
        sw.Regressor().set_params(**{name: 3})
    assert str(caught.value).endswith(ending)


def test_a_series_is_not_taken_for_a_row_or_a_column():
    with pytest.raises(sw.DataError, match=r"X\.to_dict\(\)"):
        sw.Regressor(n_estimators=1).fit(X, y).predict(X.iloc[0])


def test_a_model_object_is_not_taken_for_a_file_to_import():
    with pytest.raises(TypeError, match="save the Regressor to a file"):
        sw.import_model(sw.Regressor())
