import copy
import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import sapwood as sw
from sapwood import _native


@pytest.mark.parametrize("estimator", [sw.Classifier, sw.Regressor])
def test_the_signature_follows_the_declarations(estimator):
    declared = {name: None for name, *_ in _native.declarations()}
    keywords = inspect.signature(estimator).parameters
    own = {"warm_start": False, "before": None, "after": None}
    assert {name: key.default for name, key in keywords.items()} == declared | own
    assert all(f"\n{name} : " in estimator.__doc__ for name in keywords)


def test_repr_shows_what_was_set():
    assert repr(sw.Classifier(max_depth=3)) == "Classifier(max_depth=3)"


def test_numpy_scalars_are_parameter_values(plots):
    params = {"n_estimators": np.int32(2), "subsample": np.float32(0.5), "center_bias": np.False_}
    used = sw.Regressor(**params, categorical_features=np.array([], int)).fit(*plots).params_
    assert {name: used[name] for name in params} == params


def test_a_default_fit_reports_its_choices(plots):
    model = sw.Regressor(max_depth=3).fit(*plots)
    assert model.score(*plots) > 0.95
    assert model.n_estimators is None
    assert model.params_["n_estimators"] == model.n_estimators_ > 5
    assert model.params_["max_depth"] == 3
    assert list(model.history_) == ["held_out"]
    assert model.feature_importances_.argsort().tolist() == [2, 1, 0]


def test_early_stopping_keeps_the_best_round(regressor, plots, rng):
    X, y = plots
    y += rng.normal(size=len(y))
    train, test = (X[:300], y[:300]), (X[300:], y[300:])
    model = regressor(n_estimators=500, early_stopping_rounds=5).fit(*train, eval_set=[train, test])
    curve = model.history_["validation_1"]["rmse"]
    assert model.ending_ == "early_stopping"
    assert model.n_estimators_ == np.argmin(curve) + 1 == len(curve) - 5
    assert model.evaluate(*test)["rmse"] == pytest.approx(min(curve))
    alone = regressor(n_estimators=500, early_stopping_rounds=5).fit(*train, eval_set=test)
    assert alone.history_ == {"validation_0": {"rmse": curve}}


def test_weights_pull_the_prediction(regressor):
    model = regressor().fit(np.zeros((2, 1)), [0.0, 10.0], sample_weight=[1, 3])
    assert model.predict([[0]]) == pytest.approx(7.5)


def test_raw_scores_and_leaves(classifier, plots):
    X, crop = plots
    model = classifier(n_estimators=4).fit(X, crop > 1.5)
    raw, leaves = model.predict_raw(X), model.apply(X)
    assert_allclose(1 / (1 + np.exp(-raw)), model.predict_proba(X)[:, 1])
    assert leaves.shape == (len(X), 4)
    assert_array_equal(model.partition(X, 2), leaves[:, 2])
    assert (pd.Series(raw).groupby(list(leaves.T)).nunique() == 1).all()


def test_saving_pickling_and_copying_keep_everything(classifier, stands, tmp_path):
    X, height = stands
    y = np.where(height > 10, "tall", "short")
    model = classifier(categorical_features=["species"]).fit(X, y, eval_set=(X, y))
    model.save(tmp_path / "m.sapwood")
    loaded = sw.load(tmp_path / "m.sapwood")
    for twin in (loaded, pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        assert type(twin) is sw.Classifier
        assert (twin.get_params(), twin.history_) == (model.get_params(), model.history_)
        assert_array_equal(twin.predict_proba(X), model.predict_proba(X))
        assert_array_equal(twin.predict(X), y)
    assert (tmp_path / "m.sapwood").read_bytes() in pickle.dumps(model)
    assert type(model).__module__ == "sapwood"


def test_python_and_the_command_line_write_and_read_one_file(command, regressor, stands, tmp_path):
    X, y = stands
    X.assign(height=y).to_csv(tmp_path / "stands.csv", index=False)
    model = regressor().fit(X, pd.Series(y, name="height"))
    model.save(tmp_path / "python.sapwood")
    flags = ["--n-estimators", "40", "--learning-rate", "0.3", "--max-depth", "4"]
    command("train", "stands.csv", "--target", "height", "-o", "cli.sapwood", *flags)
    assert (tmp_path / "cli.sapwood").read_bytes() == (tmp_path / "python.sapwood").read_bytes()
    lines = command("predict", "python.sapwood", "stands.csv").stdout.splitlines()[1:]
    assert_array_equal([float(line.split(",")[-1]) for line in lines], model.predict(X))


def test_a_file_that_rust_wrote(pytestconfig):
    fixtures = pytestconfig.rootpath / "crates/sapwood/tests/fixtures"
    second_row = {
        "girth": 0.37,
        "species": "ash",
        "planted": np.datetime64(2**60 + 1, "ns"),
        "tags": ["moss", "nest"],
        "site": [1.0, 0.5],
    }
    predicted = sw.load(fixtures / "format-1.sapwood").predict_proba(second_row)
    assert_array_equal(predicted[0], np.loadtxt(fixtures / "format-1.txt")[1])


def test_warm_start_adds_rounds(regressor, plots, tmp_path):
    X, y = plots
    model = regressor(n_estimators=5).fit(X, y)
    model.save(tmp_path / "m.sapwood")
    longer = sw.load(tmp_path / "m.sapwood").set_params(n_estimators=12, warm_start=True).fit(X, y)
    assert longer.n_estimators_ == 12
    assert_array_equal(longer.apply(X)[:, :5], model.apply(X))
    assert_allclose(longer.predict(X), regressor(n_estimators=12).fit(X, y).predict(X), atol=0.2)


@pytest.mark.parametrize("change", [{"n_estimators": 4}, {"categorical_features": ["sun"]}])
def test_warm_start_refuses_what_it_cannot_honour(regressor, plots, change):
    model = regressor(n_estimators=5, warm_start=True).fit(*plots)
    with pytest.raises(sw.ParameterError, match=next(iter(change))):
        model.set_params(**change).fit(*plots)


def test_warm_start_keeps_classes_that_the_new_rows_lack(classifier, stands):
    X, _ = stands
    model = classifier(n_estimators=3, warm_start=True).fit(X, X.species)
    rest = X[X.species != "elm"]
    model.set_params(n_estimators=5).fit(rest, rest.species)
    assert model.classes_.tolist() == ["ash", "elm", "oak", "yew"]
    with pytest.raises(sw.DataError, match="teak"):
        model.set_params(n_estimators=6).fit(X[:1], ["teak"])
