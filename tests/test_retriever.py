import copy
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from comparing import same
from manual import ROOT, blocks

import sapwood as sw

TOPICS, SIZE = 30, 20


def browse(users=1200, steps=8):
    """Each user stays in one topic of 20 items, and often takes the item after the last."""
    rng = np.random.default_rng(3)
    strides = np.where(rng.random((users, steps)) < 0.6, 1, rng.integers(SIZE, size=(users, steps)))
    places = (rng.integers(SIZE, size=(users, 1)) + strides.cumsum(axis=1)) % SIZE
    items = rng.integers(TOPICS, size=(users, 1)) * SIZE + places
    user, time = np.indices(items.shape)
    return pd.DataFrame({"user": user.ravel(), "item": items.ravel(), "time": time.ravel()})


@pytest.fixture(scope="module")
def events():
    return browse()


@pytest.fixture(scope="module")
def small():
    return browse(users=150)


@pytest.fixture(scope="module")
def fitted(events):
    return sw.Retriever(branch=3).fit(events)


@pytest.fixture
def retriever(fitted):
    return copy.copy(fitted)


def test_it_learns_order_and_topics(retriever):
    items, scores = retriever.recommend([[item] for item in range(TOPICS * SIZE)])
    starts = np.arange(TOPICS * SIZE)
    assert items.dtype == np.int64
    assert (np.diff(scores) <= 0).all()
    assert (items[:, 0] == starts - starts % SIZE + (starts + 1) % SIZE).mean() > 0.95
    assert (items // SIZE == starts[:, None] // SIZE).mean() > 0.95
    similar, cosines = retriever.similar([45], k=5)
    assert (similar // SIZE == 2).all()
    assert 45 not in similar
    assert (cosines <= 1).all()


def test_the_beam_finds_what_scoring_everything_does(retriever, events):
    histories = events.groupby("user").item.agg(list)[:200]
    items, scores = retriever.recommend(histories)
    every, exact = retriever.recommend(histories, beam=len(retriever.items_))
    assert (items == every).mean() > 0.97
    assert (scores == exact)[items == every].all()
    assert not any(set(found) & set(seen) for found, seen in zip(items, histories, strict=True))
    assert (retriever.recommend([histories[7]])[1] == scores[7]).all()


def test_empty_and_unknown_histories_get_the_most_popular(retriever, events):
    users = events.groupby("item").user.nunique()
    items, _ = retriever.recommend([[], ["unknown", None, 10**30]], k=5)
    assert (users[items.ravel()] == np.tile(users.nlargest(5), 2)).all()
    assert retriever.recommend([[]], k=1, deny=[items[0, 0]])[0] == items[0, 1]
    assert (
        retriever.recommend([[5, -1, 6.0, "7"]])[1] == retriever.recommend([[5, 6, 7]])[1]
    ).all()
    assert retriever.recommend([])[0].shape == (0, 10)


def test_allow_and_deny_lists(retriever):
    items, scores = retriever.recommend([[0, 1]], k=4, allow={1, 2, 3, 599, "other"}, deny=[3])
    assert items.tolist() == [[2, 599, None, None]]
    assert scores[0, 2] == -np.inf
    assert scores[0, 0] == retriever.recommend([[0, 1]], k=1)[1]
    assert retriever.recommend([[0]], k=1, allow=[])[0].tolist() == [[None]]


def test_a_user_who_has_had_nearly_everything(retriever):
    items, _ = retriever.recommend([list(range(3, TOPICS * SIZE)) * 170], k=3, beam=1)
    assert sorted(items[0]) == [0, 1, 2]


def test_items_come_and_go_without_training(retriever, fitted, tmp_path):
    before = retriever.recommend([[100]], k=1)
    retriever.add(["twin", "blend"], like=[[1], [1, 2]]).withdraw([1])
    assert retriever.recommend([[0]], k=1)[0] == "twin"
    assert retriever.recommend([["twin"]], k=2)[0][0].tolist() in ([2, "blend"], ["blend", 2])
    assert (retriever.recommend([[1]], k=2)[0] == 2).any()
    assert retriever.recommend([[100]], k=1) == before
    # So many that the tree grows a level.
    retriever.add(range(1000, 1200), like=[[300]] * 200).save(tmp_path / "r.sapwood")
    loaded = sw.load(tmp_path / "r.sapwood")
    assert loaded.tree_.height == fitted.tree_.height + 1
    assert loaded.withdrawn_.tolist() == [1]
    assert 1 not in loaded.tree_.items.tolist()
    assert loaded.recommend([[100]], k=1) == before
    assert 1 in loaded.restore([1]).recommend([[0]], k=2)[0]


def test_threads_and_the_order_of_rows_change_nothing(fitted, events):
    assert same(fitted, sw.Retriever(branch=3, n_jobs=5).fit(events.sample(frac=1, random_state=0)))
    assert same(fitted, sw.Retriever(branch=3, n_jobs=1).fit(pl.from_pandas(events)))


def test_any_kind_of_time_gives_the_same_model(small):
    days = pd.Timestamp("2026-01-27") + pd.to_timedelta(small.time, "D")
    plain = sw.Retriever().fit(small)
    for time in (days, days.astype(str), small.time / 7 - 0.5, small.time + 2**62):
        assert same(plain, sw.Retriever().fit(small.assign(time=time)[::-1]))


def test_tied_times_keep_the_order_of_rows(small):
    later = sw.later_events(small.assign(time=0))
    assert (later == (small.time == 7)).all()
    assert (sw.later_events(small[::-1], time=None) == (small.time == 0)[::-1]).all()
    assert (sw.later_events(small, cut=4.5) == (small.time > 4)).all()


def test_an_untidy_file_gives_the_same_model(small, tmp_path):
    named = small.assign(item="é" + small.item.astype(str))
    rows = (f"{user}; {item} ;{time + 13}.01.2026\r\n" for user, item, time in named.to_numpy())
    (tmp_path / "log.csv").write_text("user;item;time\r\n" + "".join(rows) + ";;\r\n", "utf-16")
    from_file = sw.Retriever().fit(tmp_path / "log.csv")
    assert same(from_file, sw.Retriever().fit(named.astype({"item": "category"})))
    assert from_file.recommend([["é4"]], k=1)[0][0, 0] in [f"é{item}" for item in range(SIZE)]


def test_ids_beyond_63_bits_stay_apart(small):
    hashed = small.assign(item=small.item.astype(np.uint64) + np.uint64(2**63))
    for log in (hashed, pl.from_pandas(hashed)):
        found = sw.Retriever().fit(log).recommend([[2**63 + 4]], k=1)[0][0, 0]
        assert 0 <= int(found) - 2**63 < SIZE


def test_a_bot_does_little_harm(events, rng):
    bot = pd.DataFrame({"user": -1, "item": rng.integers(TOPICS * SIZE, size=100_000), "time": 0})
    clean, flooded = (sw.Retriever().evaluate(log) for log in (events, pd.concat([events, bot])))
    assert flooded["retriever"]["ndcg"] > 0.95 * clean["retriever"]["ndcg"]
    assert clean["retriever"]["recall"] > 0.8 > 0.1 > clean["popularity"]["recall"]


def test_repeats_are_learnt_on_request(small):
    loyal = small.assign(item=small.item.where(small.time % 2 == 0, small.user * 4))
    history = [[500, 41, 500, 42]]
    assert 500 not in sw.Retriever().fit(loyal).recommend(history)[0]
    assert 500 in sw.Retriever(repeats=True).fit(loyal).recommend(history, k=3)[0]


def test_evaluate_agrees_with_a_count_by_hand(small):
    result, later = sw.Retriever().evaluate(small, k=5, cut=6), small.time >= 6
    histories = small[~later].groupby("user").item.agg(list)
    wanted = small[later].groupby("user").item.agg(set) - histories.map(set)
    histories, wanted = histories[wanted.map(bool)], wanted[wanted.map(bool)]
    retriever = sw.Retriever().fit(small[~later])
    items, _ = retriever.recommend(histories, k=5)
    hits = np.array([np.isin(row, list(own)) for row, own in zip(items, wanted, strict=True)])
    gains, sizes = 1 / np.log2(np.arange(5) + 2), wanted.map(len).to_numpy()
    assert (result["users"], result["skipped_users"]) == (len(wanted), 150 - len(wanted))
    assert result["retriever"] == pytest.approx(
        {
            "recall": (hits.sum(axis=1) / sizes).mean(),
            "hit_rate": hits.any(axis=1).mean(),
            "ndcg": (hits @ gains / gains.cumsum()[sizes - 1]).mean(),
            "coverage": len(np.unique(items)) / len(retriever.items_),
        }
    )


def test_candidates_are_recommendations_in_rows(retriever, small):
    rows = pd.DataFrame(retriever.candidates(small.rename(columns={"user": "who"}), 3, user="who"))
    items, scores = retriever.recommend(small.groupby("user").item.agg(list), 3)
    assert list(rows) == ["who", "rank", "item", "score"]
    assert (rows.item == items.ravel()).all()
    assert (rows.score == scores.ravel()).all()
    assert rows[["who", "rank"]][2:4].to_numpy().tolist() == [[0, 3], [1, 1]]


def test_training_from_a_given_tree(small):
    tree = sw.TreeIndex.from_categories(range(601), np.arange(601) // SIZE, branch=5)
    retriever = sw.Retriever().fit(small, tree=tree)
    assert (retriever.tree_.branch, len(retriever.items_)) == (5, 601)
    assert retriever.recommend([[4]], k=1)[0] < SIZE
    with pytest.raises(sw.DataError, match="the item 4 is not in the tree"):
        retriever.fit(small, tree=tree.withdraw([4]))


@pytest.mark.parametrize("items", [[0, 1], [7, 7], [0, 1, 2, 0, 1, 2]])
@pytest.mark.parametrize("repeats", [False, True])
def test_the_smallest_logs(items, repeats):
    log = {"user": ["u"] * len(items), "item": items}
    found, _ = sw.Retriever(repeats=repeats).fit(log, time=None).recommend([items[:1]])
    assert set(found[0]) - {None} == set(items) - (set() if repeats else {items[0]})


def test_files_and_pickles(retriever, tmp_path):
    path = tmp_path / "r.sapwood"
    retriever.save(path)
    for other in (sw.load(path), pickle.loads(pickle.dumps(retriever))):
        assert repr(other) == "Retriever(branch=3)"
        assert same(other, retriever)
        assert (other.recommend([[1, 2]])[1] == retriever.recommend([[1, 2]])[1]).all()
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(sw.ModelFileError, match="cut off"):
        sw.load(path)


def test_a_file_of_the_first_format_recommends_as_it_did(pytestconfig):
    path = pytestconfig.rootpath / "crates/sapwood/tests/fixtures/format-1-retriever.sapwood"
    items, scores = sw.load(path).recommend([[1002, 1003]], k=3, beam=1)
    assert items.tolist() == [[1004, 1005, 1006]]
    assert scores[0] == pytest.approx([11.395239, 6.906495, 4.936559])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"item": [1, None, 3]}, "column `item` at row index 1 is missing"),
        ({"item": ["a", "b", " "]}, "column `item` at row index 2 is missing"),
        ({"user": [np.nan, 1, 1]}, "column `user` at row index 0 is missing"),
        ({"item": [1.0, 2.0, 1e18]}, "row index 2 .* rounded together"),
        ({"time": [1, None, 3]}, "column `time` at row index 1 is missing"),
        ({"time": ["2026-01-01", "2026-01-02", "soon"]}, 'row index 2 has "soon"'),
        ({"user": [1, 2, 3]}, "no user has two events"),
        ({"user": [], "item": [], "time": []}, "no events"),
    ],
)
def test_bad_events_are_refused(changes, message):
    with pytest.raises(sw.DataError, match=message):
        sw.Retriever().fit({"user": [1, 1, 1], "item": [1, 2, 3], "time": [1, 2, 3]} | changes)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda r, log: r.recommend([1, 2]), "each of histories must be a list of ids, not int"),
        (lambda r, log: r.recommend(["ab"]), "each of histories must be a list of ids, not str"),
        (lambda r, log: r.recommend(log), "list of lists of ids, not DataFrame"),
        (lambda r, log: r.recommend([[1]], k=0), "`k` must be at least 1"),
        (lambda r, log: r.similar([-5]), "the item -5 is not in the tree"),
        (lambda r, log: r.add([700], like=[[]]), "needs an item that it is like"),
        (lambda r, log: r.fit(log, user="who"), "no column `who` among `user`"),
        (lambda r, log: r.fit(log, log.item), "`user` must be the name of a column"),
        (lambda r, log: r.evaluate(log, cut="2026-01-01"), "`cut` must be a number"),
        (lambda r, log: r.evaluate(log, cut=99), "no user has both"),
        (lambda r, log: sw.Retriever(beam=3), "`beam` is not one of"),
        (lambda r, log: sw.Retriever().recommend([[1]]), "not fitted"),
    ],
)
def test_bad_calls_are_refused(retriever, small, call, message):
    with pytest.raises(ValueError, match=message):
        call(retriever, small)


def test_reranking_as_the_manual_does():
    made_up, example = blocks(ROOT / "docs/retrieve-and-rank.md")
    assert len(example.code.splitlines()) < 40
    exec(made_up.code + example.code, first := {})
    assert first["hit_rates"]["re-ranked"] > 1.2 * first["hit_rates"]["retrieved"]
    # With other test events the lists are the same, so those cannot have leaked.
    log = first["events"]
    other = log.assign(item=log.item.where(log.time < 5, 0))
    exec(example.code, second := first | {"events": other})
    assert first["top"].item.tolist() == second["top"].item.tolist()
