"""The tree index and the layer-wise sampler. Expected values are those of Paddle 2.6.2, but for its
bugs."""

import pickle
import struct

import numpy as np
import pytest

import sapwood as sw

TWO_ITEMS = bytes.fromhex(
    "0e000000 0a0131 1209 0802 1001 1d0000803f"
    "0e000000 0a0130 1209 0803 1000 1d0000803f"
    "0e000000 0a0132 1209 0801 1001 1d0000803f"
    "12000000 0a0a 2e747265655f6d657461 1204 0802 1002"
)


@pytest.fixture
def five():
    return sw.TreeIndex.from_categories([1, 2, 3, 4, 5], [1, 1, 2, 2, 3])


def record(key, value):
    body = b"\x0a" + bytes([len(key)]) + key + b"\x12" + bytes([len(value)]) + value
    return struct.pack("<i", len(body)) + body


def node(code, id, is_leaf, name=b""):
    value = bytes([8, id, 16, is_leaf, 29]) + struct.pack("<f", 1)
    return record(str(code).encode(), value + (name and bytes([34, len(name)]) + name))


def meta(height, branch=2):
    return record(b".tree_meta", bytes([8, height, 16, branch]))


@pytest.fixture
def load(tmp_path):
    def load(*records):
        (tmp_path / "tree.pb").write_bytes(b"".join(records))
        return sw.TreeIndex.load_paddle(tmp_path / "tree.pb")

    return load


def ids(tree, codes):
    return [node.id for node in tree.nodes(codes)]


def leaf_codes(tree, items):
    return [tree.travel_codes(item)[0] for item in items]


def test_a_category_tree(five):
    assert (five.height, five.n_nodes, five.embedding_size) == (4, 12, 13)
    assert leaf_codes(five, range(1, 6)) == [14, 13, 11, 9, 7]
    assert ids(five, range(7)) == list(range(6, 13))
    assert five.nodes([14, 8]) == [(1, True, 1.0), (0, False, 0.0)]


def test_queries(five):
    assert five.travel_codes(3) == [11, 5, 2, 0]
    assert five.travel_codes(3, 2) == [11, 5]
    assert five.ancestor_codes([1, 3, 5, 99], 1) == [2, 2, 1, 15]
    assert five.ancestor_codes([1], 9) == five.ancestor_codes([1], -1) == [14]
    assert five.children_codes(2, 3) == [11, 13, 14]
    assert five.children_codes(2) == [5, 6]
    assert five.travel_path(11, 2) == [11, 5]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        (lambda tree: tree.travel_codes(99), "the item 99 is not in the tree"),
        (lambda tree: tree.layer_codes(4), "must be from 0 to 3, not 4"),
        (lambda tree: tree.layer_codes(-1), "`level` must be a whole number"),
        (lambda tree: tree.children_codes(2, 1), "must be from 2 to 3, not 1"),
        (lambda tree: tree.children_codes(2**32 + 2, 3), "no node with the code 4294967298"),
        (lambda tree: tree.travel_path(11, 1), "node 1 is not an ancestor of node 11"),
        (lambda tree: tree.add([5]), "the item 5 is already in the tree"),
        (lambda tree: tree.withdraw([1, 2, 3, 4, 5]), "at least one item"),
        (lambda tree: sw.LayerSampler(tree, start_layer=4), "`start_layer` must be from 1 to 3"),
        (lambda tree: sw.LayerSampler(tree).sample(None, [1, 9]), "index 1 is 9, which is not"),
        (lambda tree: tree.from_categories([1, 1], ["a", "b"]), "row index 1 has 1 again"),
        (lambda tree: tree.from_categories([1], branch=1), "`branch` must be from 2"),
        (lambda tree: tree.from_vectors([1, 2], [[0], [np.nan]]), "row index 1 must hold finite"),
        (lambda tree: tree.beam_search(lambda _, ids: ids[:1]), "gave 1 scores for 5 nodes"),
        (lambda tree: tree.beam_search(lambda _, ids: ids * np.nan), "gave NaN"),
    ],
)
def test_bad_queries_are_refused(five, query, message):
    with pytest.raises(ValueError, match=message):
        query(five)


def test_levels_of_a_wider_tree():
    tree = sw.TreeIndex.from_categories(range(1, 10), branch=3)
    assert tree.layer_codes(1) == [1, 2, 3]
    assert tree.layer_codes(2) == list(range(4, 13))
    assert tree.children_codes(2, 2) == [7, 8, 9]


@pytest.mark.parametrize(("count", "branch"), [(1, 2), (7, 2), (100, 3), (257, 16), (50, 100)])
def test_parts_are_equal(count, branch, rng):
    by_vectors = sw.TreeIndex.from_vectors(range(count), rng.random((count, 70)), branch=branch)
    for tree in (sw.TreeIndex.from_categories(range(count), branch=branch), by_vectors):
        assert sorted(tree.items) == list(range(count))
        for level in range(1, tree.height):
            sizes = np.unique(tree.ancestor_codes(range(count), level), return_counts=True)[1]
            assert np.ptp(sizes) <= 1


@pytest.mark.parametrize("width", [3, 100])
def test_kmeans_finds_clusters_in_any_unit(width, rng):
    cluster = rng.permutation(200) % 4
    vectors = rng.normal(size=(200, width)) / 50
    vectors[:, -1] += cluster
    tree = sw.TreeIndex.from_vectors(range(200), 1e200 * (vectors + 1e9), branch=4)
    assert len(set(zip(cluster, tree.ancestor_codes(range(200), 1), strict=True))) == 4


def test_a_tree_from_a_log_keeps_topics_together(rng):
    users = np.repeat(np.arange(400), 6)
    names = rng.permutation(80)
    log = {"user": users, "item": names[users % 4 * 20 + rng.integers(20, size=len(users))]}
    tree = sw.TreeIndex.from_events(log, time=None, branch=4)
    assert (np.ptp(np.reshape(tree.ancestor_codes(names, 1), (4, 20)), axis=1) == 0).all()


def test_the_file_has_paddles_bytes(tmp_path, load):
    sw.TreeIndex.from_categories([1, 2]).save_paddle(tmp_path / "written.pb")
    assert (tmp_path / "written.pb").read_bytes() == TWO_ITEMS
    assert leaf_codes(load(TWO_ITEMS), [1, 2]) == [2, 1]


def test_named_leaves_any_order_repeated_keys_and_an_end_mark(load):
    leaves = node(1, 9, 1, b"lost"), node(2, 2, 1, b"700"), node(1, 1, 1, b"500")
    tree = load(meta(2), *leaves, node(0, 0, 0), bytes(4), b"anything")
    assert tree.items.tolist() == [500, 700]
    assert tree.leaf_ids([700, 1]) == [2, 0]


def test_text_items_survive_a_file_and_a_pickle(tmp_path):
    tree = sw.TreeIndex.from_categories(["é", "007", "b c"], ["x", None, "x"])
    tree.save_paddle(tmp_path / "tree.pb")
    for copy in (sw.TreeIndex.load_paddle(tmp_path / "tree.pb"), pickle.loads(pickle.dumps(tree))):
        assert copy.items.tolist() == ["007", "é", "b c"]
        assert copy.leaf_ids(copy.items) == [1, 2, 3]


@pytest.mark.parametrize(
    ("records", "message"),
    [
        ([TWO_ITEMS[:30]], "record 2 is cut off"),
        ([TWO_ITEMS[:54]], "no `.tree_meta` record"),
        ([b"user,item\n1,2\n"], "not a Paddle tree file"),
        ([meta(2), record(b"1", b"\x08\x01")], "record 2 does not hold a whole node"),
        ([record(bytes(8), b"\x08\x01")], "record 1 .* XDL's"),
        ([node(0, 3, 0), meta(100, 100)], "record 2 gives an impossible height"),
        ([node(1, 1, 1), meta(2)], "record 1 holds node 1, which has no parent"),
        ([node(0, 3, 0), node(1, 1, 1), meta(3)], "record 2 .* leaf above the last level"),
        ([TWO_ITEMS, node(7, 9, 1)], "record 5 holds node 7, which is beyond"),
        ([TWO_ITEMS, node(2, 2, 1)], "record 5 holds node 2, which has the id 2 of record 1"),
    ],
)
def test_a_damaged_file_names_its_record(load, records, message):
    with pytest.raises(sw.DataError, match=f"tree.pb: .*{message}"):
        load(*records)


def test_adding_and_withdrawing_keep_ids(five):
    five.add([100, 6], near=[3, 3])
    assert leaf_codes(five, [1, 2, 3, 4, 5, 100]) == [14, 13, 11, 9, 7, 12]
    # 6 is the root's id, so that item needs another.
    assert five.leaf_ids([100, 6]) == [100, 101]
    five.add(["a", "b"])
    assert (five.height, five.leaf_ids([1, 100]), ids(five, [0])) == (5, [1, 100], [6])
    every = ids(five, [code for level in range(5) for code in five.layer_codes(level)])
    assert len(set(every)) == five.n_nodes
    assert max(every) < five.embedding_size
    five.withdraw([1, 2, "a", "b"])
    assert (len(five), five.children_codes(2)) == (5, [5])


def test_sampled_rows(five):
    sampler = sw.LayerSampler(five, [1, 2])
    histories, nodes, labels = sampler.sample([[1, 5, 0]] * 300, [3] * 300)
    assert (labels.reshape(300, 7) == [1, 0, 1, 0, 0, 1, 0]).all()
    drawn = [set(column) for column in nodes.reshape(300, 7).T]
    assert drawn == [{3}, {1, 2, 4, 5}, {11}, {9, 10, 12}, {9, 10, 12}, {8}, {7}]
    assert (histories == [1, 5, 0]).all()
    rows = sw.LayerSampler(five, [1, 2], with_hierarchy=True).sample([[1, 5, 0]], [3])
    assert rows.histories.tolist() == [[1, 5, 0]] * 2 + [[12, 9, 0]] * 3 + [[8, 7, 0]] * 2


def test_no_negatives_and_a_level_of_one_node(load):
    tall = sw.TreeIndex.from_categories(range(1, 17))
    assert sw.LayerSampler(tall, 0).sample(None, [1, 2]).labels.tolist() == [1] * 8
    narrow = load(node(0, 3, 0), node(1, 4, 0), node(3, 1, 1), node(4, 2, 1), meta(3))
    assert sw.LayerSampler(narrow, 2).sample(None, [1]).nodes.tolist() == [1, 2, 2, 4]


def test_item_zero_is_not_padding():
    tree = sw.TreeIndex.from_categories([0, 1, 2, 3])
    rows = sw.LayerSampler(tree, 0, with_hierarchy=True).sample([[0], [3, 0]], [0, 1])
    assert tree.padding_id == tree.embedding_size == 7
    assert rows.histories.tolist() == [[7, 0], [7, 6], [3, 0], [5, 6]]


def test_threads_batches_and_pickles_do_not_change_the_draws(rng):
    tree = sw.TreeIndex.from_categories(range(500), branch=5)
    targets = rng.integers(500, size=9000)
    whole = sw.LayerSampler(tree, 6, n_jobs=1).sample(None, targets).nodes
    sampler = sw.LayerSampler(tree, 6, n_jobs=3)
    first = sampler.sample(None, targets[:5000]).nodes
    second = pickle.loads(pickle.dumps(sampler)).sample(None, targets[5000:]).nodes
    assert (np.concatenate([first, second]) == whole).all()
    assert (sw.LayerSampler(tree, 6, random_state=1).sample(None, targets).nodes != whole).any()
    counts = np.bincount(whole.reshape(9000, -1)[:, 1:7].ravel())
    assert counts.var() == pytest.approx(counts.mean(), rel=0.25)


def test_a_beam_with_the_callers_scores(five):
    by_id, calls = {9: 0.1, 10: 0.6, 11: 0.7, 12: 0.3, 3: 0.9, 4: 0.8}, []

    def score(requests, ids):
        calls.append(ids.tolist())
        return [by_id.get(id, 0.0) for id in ids]

    items, scores = five.beam_search(score, k=2, beam=2)
    assert (items.tolist(), calls) == ([[3, 4]], [[9, 10, 11, 12], [4, 3]])
    assert scores == pytest.approx(np.array([[0.9, 0.8]]))
    # A node with nothing left to offer takes no place in the beam, and ties go to the lower code.
    items, _ = five.beam_search(score, [[], [3]], k=2, beam=2, deny=[4])
    assert items.tolist() == [[3, 2], [5, 2]]
    with pytest.raises(ZeroDivisionError):
        five.beam_search(lambda *_: 1 / 0)
