"""The retriever's hit rate, training and speed, and the sampler against Paddle's."""

import json
import os
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix, diags
from threadpoolctl import threadpool_limits

from .. import logs
from ..engines import THREADS
from ..logs import Log, hit_rate
from ..options import Options
from ..report import Row, Table
from ..timing import isolated

NAMES = ["beauty", "toys", "rerank", "large_log", "als_hnsw", "sampler"]
CASES = [SimpleNamespace(name=name) for name in NAMES]

ROOT = Path(__file__).parents[2]
K = 10
REQUESTS = 10_000
BEAMS = (1, 2, 4, 8, 16, 32, 64)
HNSW_DEPTHS = (32, 64, 128, 256)


def run(options: Options) -> Iterator[Table]:
    chosen = [name for name in NAMES if options.wants(name)]
    real = [name for name in logs.AMAZON if name in chosen and options.data]
    yield Table("Retrieval", [isolated(partial(_accuracy, name, options)) for name in real])
    if "rerank" in chosen and options.data:
        yield Table("Retrieve, then rank: Beauty", [isolated(partial(_rerank, options))])
    if "large_log" in chosen:
        yield from isolated(partial(_scale, options))
    if "als_hnsw" in chosen and find_spec("implicit") and find_spec("faiss"):
        yield Table("ALS with HNSW, one request at a time", isolated(partial(_als, options)))
    if "sampler" in chosen:
        yield Table("Sampler", [_sampler(hierarchy, options) for hierarchy in (False, True)])


def _timed(call: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def _fit(log: Log) -> tuple[float, Any]:
    events = log.training
    return _timed(lambda: import_module("sapwood").Retriever(n_jobs=THREADS).fit(events))


def _beam_recall(retriever: Any, histories: list[list[int]]) -> float:
    found, _ = retriever.recommend(histories, K)
    exact, _ = retriever.recommend(histories, K, beam=len(retriever.items_))
    return float((found[:, :, None] == exact[:, None]).any(axis=1).mean())


def _accuracy(name: str, options: Options) -> Row:
    log = logs.amazon(options.data, name)
    (seconds, retriever), (histories, wanted) = _fit(log), log.trials()
    return {
        "Log": name,
        "Hit rate (accuracy at 10)": hit_rate(retriever.recommend(histories, K)[0], wanted),
        "Recency-weighted kNN's accuracy": _knn(log),
        "Training, s": seconds,
        "Beam": retriever.beam_,
        "Beam's share of the exact top 10": _beam_recall(retriever, histories),
    }


def _knn(log: Log) -> float:
    """The hit rate of item-kNN with weights that fall with distance and age. Ties count against."""
    users, items = log.training.user.to_numpy(), log.training.item.to_numpy()
    size = log.events.item.max() + 1
    pairs = csr_matrix((size, size))
    for gap in range(1, 20):
        at = np.flatnonzero(users[gap:] == users[:-gap])
        pairs += csr_matrix((np.full(len(at), 0.8**gap), (items[at], items[at + gap])), pairs.shape)
    counts = np.bincount(items, minlength=size) + 1.0
    weights = diags(counts**-0.5) @ (pairs + 0.6 * pairs.T) @ diags(counts**-0.2)
    ages = log.training.groupby("user").cumcount(ascending=False).to_numpy()
    votes = csr_matrix((0.7**ages, (users, items)), (users.max() + 1, size)) @ weights
    hits = []
    for row, history, wanted in zip(votes, *log.trials(), strict=True):
        scores = row.toarray()[0]
        scores[history] = -1
        hits.append((scores >= scores[wanted]).sum() <= K)
    return float(np.mean(hits))


def _rerank(options: Options) -> Row:
    """Runs the manual's own example."""
    log, page = logs.amazon(options.data, "beauty"), ROOT / "docs/retrieve-and-rank.md"
    _made_up, example = re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    names: dict[str, Any] = {"events": log.events, "items": log.items}
    seconds, _ = _timed(lambda: exec(example, names))
    rates = {f"Accuracy at 10, {name}": float(rate) for name, rate in names["hit_rates"].items()}
    return rates | {"Among the 100": names["rows"].hit.sum() / len(names["test"]), "s": seconds}


def _large_log(options: Options) -> Log:
    return logs.browsing(options.scaled(1_000_000), options.scaled(500_000))


def _one_by_one(answer: Callable[[list[int]], Any], log: Log, options: Options) -> Row:
    """Requests a second on one thread, with the hit rate of their answers."""
    histories, wanted = log.trials(REQUESTS)
    runs = [_timed(lambda: [answer(it) for it in histories]) for _ in range(options.repeats)]
    seconds = statistics.median(seconds for seconds, _ in runs) / len(histories)
    return {
        "Hit rate": hit_rate(np.array(runs[0][1]), wanted),
        "Requests a second": 1 / seconds,
        "A request, µs": 1e6 * seconds,
    }


def _scan(items: int, options: Options) -> float:
    """The microseconds of an exact inner-product search in 64 dimensions, on every thread."""
    vectors = np.random.default_rng(0).standard_normal((items, 64), dtype=np.float32)

    def scan() -> None:
        for query in vectors[:30]:
            np.argpartition(vectors @ query, -K)[-K:]

    return 1e6 / 30 * statistics.median(_timed(scan)[0] for _ in range(options.repeats))


def _scale(options: Options) -> list[Table]:
    sizes: list[Row] = []
    for log in (logs.browsing(10_000, 5_000), _large_log(options)):
        seconds, retriever = _fit(log)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20

        def answer(history: list[int], beam: int | None = None, own: Any = retriever) -> Any:
            return own.recommend([history], K, beam=beam)[0][0]

        items = len(retriever.items_)
        sizes.append(
            {"Items": items, "Events": len(log.events), "Training, s": seconds, "Peak, GB": peak}
            | {"Rounds": len(retriever.held_out_ranks_), "Beam": retriever.beam_}
            | _one_by_one(answer, log, options)
            | {"Exact scan, µs": _scan(items, options)}
            | {"Beam's share of the exact top 10": _beam_recall(retriever, log.trials(300)[0])}
        )
    curve = [{"Beam": it} | _one_by_one(partial(answer, beam=it), log, options) for it in BEAMS]
    return [Table("Retrieval at scale", sizes), Table("Sapwood, one request at a time", curve)]


def _als(options: Options) -> list[Row]:
    log = _large_log(options)
    return _search_als(*_train_als(log), log, options)


def _train_als(log: Log) -> tuple[np.ndarray, np.ndarray, Any]:
    """The factors of the users and of the items, and an index of the latter."""
    faiss = import_module("faiss")
    users, items = log.training.user.to_numpy(), log.training.item.to_numpy()
    shape = (users.max() + 1, log.events.item.max() + 1)
    with threadpool_limits(1, "blas"):
        als = import_module("implicit.cpu.als").AlternatingLeastSquares(
            factors=64, alpha=40, iterations=10, num_threads=THREADS, random_state=0
        )
        als.fit(csr_matrix((np.ones(len(users), np.float32), (users, items)), shape), False)
    index = faiss.IndexHNSWFlat(64, 16, faiss.METRIC_INNER_PRODUCT)
    index.add(als.item_factors)
    return als.user_factors, als.item_factors, index


def _search_als(
    users: np.ndarray, vectors: np.ndarray, index: Any, log: Log, options: Options
) -> list[Row]:
    """A query is the user's trained factors, or the recency-weighted mean of the history's items.

    The first costs nothing, which flatters ALS; the second gives it the order of events.
    """
    faiss = import_module("faiss")
    faiss.omp_set_num_threads(1)
    histories, wanted = log.trials(REQUESTS)
    own = {tuple(history): users[user] for user, history in enumerate(histories)}
    fading = 0.7 ** np.arange(20, dtype=np.float32)[::-1]
    queries = {
        "user factors": lambda history: own[tuple(history)],
        "recent items": lambda history: fading[-len(history) :] @ vectors[history],
    }

    def unseen(found: np.ndarray, history: list[int]) -> list[int]:
        seen = set(history)
        return ([item for item in found.tolist() if item not in seen] + [-1] * K)[:K]

    def answer(query: Callable[[list[int]], np.ndarray], history: list[int]) -> list[int]:
        return unseen(index.search(query(history)[None], K + len(history))[1][0], history)

    rows: list[Row] = []
    for name, query in queries.items():
        for depth in HNSW_DEPTHS:
            index.hnsw.efSearch = depth
            speed = _one_by_one(partial(answer, query), log, options)
            rows.append({"Query": name, "efSearch": depth} | speed)
        batch = np.array([query(history) for history in histories[:1000]])
        _, exact = faiss.knn(batch, vectors, 3 * K, faiss.METRIC_INNER_PRODUCT)
        found = np.array([unseen(*each) for each in zip(exact, histories, strict=False)])
        rate = hit_rate(found, wanted[:1000])
        rows.append({"Query": name, "efSearch": "exact search", "Hit rate": rate})
    return rows


def _sampler(with_hierarchy: bool, options: Options) -> Row:
    """Both take lists and give rows. Paddle runs under the Python that `PADDLE_PYTHON` names."""
    sw, rng, items = import_module("sapwood"), np.random.default_rng(0), options.scaled(100_000)
    tree = sw.TreeIndex.from_categories(np.arange(1, items + 1), rng.integers(100, size=items))
    request = {
        "histories": rng.integers(1, items, (options.scaled(10_000), 10)).tolist(),
        "targets": rng.integers(1, items, options.scaled(10_000)).tolist(),
        "negatives": [min(level, 6) for level in range(1, tree.height)],
        "with_hierarchy": with_hierarchy,
    }
    runs: dict[str, list[float]] = {"Sapwood, 1 thread": [], "Sapwood": [], "Paddle": []}
    with tempfile.TemporaryDirectory() as folder:
        tree.save_paddle(f"{folder}/tree.pb")
        Path(folder, "request.json").write_text(json.dumps(request))
        for _ in range(options.repeats):
            for name, threads in (("Sapwood, 1 thread", 1), ("Sapwood", THREADS)):
                sampler = sw.LayerSampler(
                    tree, request["negatives"], with_hierarchy=with_hierarchy, n_jobs=threads
                )
                call = partial(sampler.sample, request["histories"], request["targets"])
                seconds, rows = _timed(call)
                runs[name].append(len(rows.nodes) / seconds / 1e6)
            if python := os.environ.get("PADDLE_PYTHON"):
                script = ROOT / "benchmarks/paddle_sampler.py"
                # Isolated, so that the modules beside the script hide none of Paddle's.
                paddle = json.loads(subprocess.check_output([python, "-I", script, folder]))
                _check_agreement(paddle, tree, request["targets"], rows)
                runs["Paddle"].append(paddle["rows"] / paddle["seconds"] / 1e6)
    speeds = {f"{name}, million rows a second": own for name, own in runs.items() if own}
    row: Row = {"Hierarchy": str(with_hierarchy), "Rows": len(rows.nodes)}
    return row | {name: statistics.median(own) for name, own in speeds.items()}


def _check_agreement(paddle: dict[str, Any], tree: Any, targets: list[int], rows: Any) -> None:
    first = np.column_stack([part[:2000] for part in rows])
    own = {
        "rows": len(rows.nodes),
        "sizes": [tree.height, tree.n_nodes, tree.embedding_size],
        "paths": [tree.travel_codes(item) for item in targets[:100]],
        "positives": first[first[:, -1] == 1].tolist(),
    }
    if differing := [name for name, value in own.items() if paddle[name] != value]:
        sys.exit(f"Paddle reads the tree differently: {', '.join(differing)}")
