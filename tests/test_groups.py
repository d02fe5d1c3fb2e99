"""Ranking, and the groups and times that decide which rows are held out."""

import gzip

import numpy as np
import pandas as pd
import pytest

import sapwood as sw


@pytest.fixture
def searches(rng):
    """Results in shuffled order, whose relevance rises with `match`."""
    X = pd.DataFrame({"match": rng.random(1200), "age": rng.random(1200)})
    relevance = np.digitize(X.match + 0.1 * rng.normal(size=1200), [0.5, 0.8])
    return X, relevance, rng.permutation(1200) % 60


@pytest.mark.parametrize("objective", [None, "pairwise"])
def test_a_ranker_learns_and_is_saved(searches, objective, tmp_path):
    X, y, query = searches
    model = sw.Ranker(objective=objective).fit(X.assign(query=query), y, group="query")
    assert list(model.history_["held_out"]) == ["ndcg@10"]
    model.save(tmp_path / "m.sapwood")
    loaded = sw.load(tmp_path / "m.sapwood")
    assert (type(loaded), list(loaded.feature_names_in_)) == (sw.Ranker, ["match", "age"])
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
    assert loaded.score(X.assign(query=query), y) == model.score(X, y, group=query) > 0.9


def test_ids_of_any_type_give_one_model(searches):
    X, y, query = searches
    order = np.argsort(query, kind="stable")
    X, y, query = X.iloc[order], y[order], query[order]
    expected = sw.Ranker().fit(X, y, group=query).predict(X)
    names = [f"q{number:02}" for number in query]
    backwards = pd.Categorical(names, sorted(set(names), reverse=True))
    for ids in (names, backwards, query / 4 - 3, query + 2**60, pd.to_datetime(query, unit="D")):
        np.testing.assert_array_equal(sw.Ranker().fit(X, y, group=ids).predict(X), expected)


def test_validation_sets_have_their_own_groups(searches):
    X, y, query = searches
    model = sw.Ranker(n_estimators=5, eval_metric="map@3")
    model.fit(X, y, group=query, eval_set={"X": X, "y": y, "group": query % 7})
    expected = model.evaluate(X, y, group=query % 7)["map@3"]
    assert model.history_["validation_0"]["map@3"][-1] == pytest.approx(expected)
    with pytest.raises(sw.DataError, match=r"validation set 0.*`group`"):
        model.fit(X, y, group=query, eval_set=(X, y))


def test_libsvm_gives_groups_by_qid_or_by_a_query_file(searches, tmp_path):
    X, y, _ = searches
    query = np.arange(1200) // 20
    rows = list(zip(y, query, X.match, X.age, strict=True))
    (tmp_path / "a.svm").write_text("".join(f"{y} qid:{q} 0:{a} 1:{b}\n" for y, q, a, b in rows))
    with gzip.open(tmp_path / "b.svm.gz", "wt") as file:
        file.writelines(f"{y} 0:{a} 1:{b}\n" for y, _, a, b in rows)
    (tmp_path / "b.svm.query").write_text("20\n" * 60)
    expected = sw.Ranker(n_estimators=5).fit(X, y, group=query).predict(X)
    for path in (tmp_path / "a.svm", tmp_path / "b.svm.gz"):
        np.testing.assert_allclose(sw.Ranker(n_estimators=5).fit(path).predict(path), expected)


@pytest.mark.parametrize(
    ("group", "message"),
    [
        (None, "ranking needs each row's `group`"),
        (range(1200), "no group has rows of different relevance"),
        ([20] * 60, "has 60 values for 1200 rows; give each row's id"),
        (["a"] * 1199 + [None], "row index 1199 is missing"),
    ],
)
def test_faulty_groups_are_refused(searches, group, message):
    X, y, _ = searches
    with pytest.raises(sw.DataError, match=message):
        sw.Ranker().fit(X, y, group=group)


def test_groups_keep_repeated_rows_from_leaking(rng):
    patient = np.arange(1000) % 100
    X, y = rng.random((100, 3))[patient], rng.normal(size=100)[patient]
    for group, leaks in [(None, True), (patient, False)]:
        held_out = sw.Regressor().fit(X, y, group=group).history_["held_out"]["rmse"]
        folds = sw.Regressor(n_estimators=100).cross_validate(X, y, group=group, cv=3)["rmse"]
        assert (min(held_out) < 0.5, max(folds) < 0.5, len(folds)) == (leaks, leaks, 3)


def test_a_time_holds_out_the_latest_rows(rng):
    day = rng.permutation(1000)
    X = pd.DataFrame({"date": pd.to_datetime(day, unit="D")})
    assert min(sw.Regressor().fit(X, day).history_["held_out"]["rmse"]) < 20
    for time in ("date", day, X.date.dt.strftime("%Y-%m-%d")):
        assert min(sw.Regressor().fit(X, day, time=time).history_["held_out"]["rmse"]) > 100
    folds = sw.Regressor(n_estimators=100).cross_validate(X, day, time="date", cv=4)
    assert folds["mae"] == pytest.approx([100] * 4, abs=10)
    with pytest.raises(sw.DataError, match="must hold numbers or dates"):
        sw.Regressor().fit(X, day, time=["early", "late"] * 500)


def test_folds_spread_the_classes_evenly(classifier):
    y = np.repeat(["common", "rare", "unique"], [90, 10, 1])
    scores = classifier().cross_validate(np.zeros((101, 1)), y, cv=5)
    assert scores["accuracy"] == [0.9] * 5
    with pytest.raises(sw.ParameterError, match="`cv` must be from 2"):
        classifier().cross_validate(np.zeros((101, 1)), y, cv=1)


@pytest.mark.parametrize("role", ["offset", "group", "time"])
def test_a_checkpoint_notices_a_change_of(regressor, plots, tmp_path, role):
    values = np.arange(500) // 10
    model = regressor(checkpoint=tmp_path).fit(*plots, **{role: values})
    model.fit(*plots, **{role: values})
    for other in (np.roll(values, 1), None):
        with pytest.raises(sw.CheckpointError, match="other data"):
            model.fit(*plots, **{role: other})
