"""Generated data for the speed and scale benchmarks."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
from scipy.sparse import csr_matrix


def table(rows: int, features: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Normal `float32` features and a noisy binary label made of forty non-linear terms."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, features), dtype=np.float32)
    return X, _label(logit(X, rng), rng)


def large_table(rows: int, features: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """The same kind as `table`, made with no large temporary array."""
    return next(table_parts([rows], features, seed))


def table_parts(
    sizes: Iterable[int], features: int, seed: int = 0
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """One such table, in parts with these numbers of rows."""
    chunk_rows = 20_000
    rng = np.random.default_rng(seed)
    for rows in sizes:
        X = rng.standard_normal((rows, features), dtype=np.float32)
        y = np.empty(rows, dtype=np.float32)
        for start in range(0, rows, chunk_rows):
            chunk = slice(start, start + chunk_rows)
            # A fresh generator draws the same terms for every chunk.
            y[chunk] = _label(logit(X[chunk], np.random.default_rng(seed + 1)), rng)
        yield X, y


def sparse_table(rows: int, features: int, seed: int = 0) -> tuple[csr_matrix, np.ndarray]:
    """About 50 log-normal values a row in Zipf-like columns, and a noisy binary label."""
    draws = 58  # Repeats within a row merge, which leaves about 50 in 50,000 columns.
    informative = 300
    rng = np.random.default_rng(seed)
    ranks = (features + 1.0) ** rng.random(rows * draws) - 1
    column_of_rank = rng.permutation(features).astype(np.int32)
    values = np.exp(0.5 * rng.standard_normal(rows * draws, dtype=np.float32))
    starts = np.arange(rows + 1) * draws
    X = csr_matrix((values, column_of_rank[ranks.astype(np.int32)], starts), (rows, features))
    X.sum_duplicates()
    weights = np.zeros(features)
    weights[column_of_rank[:informative]] = rng.normal(size=informative)
    odds = X.log1p() @ weights
    return X, _label(odds - np.median(odds), rng)


def survival(rows: int, features: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Exponential times, negative for the third or so of the rows that are censored."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, features), dtype=np.float32)
    failure, leaving = rng.exponential(np.exp(-logit(X, rng))), rng.exponential(2, rows)
    return X, np.where(failure < leaving, failure, -leaving)


def queries(rows: int, features: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Relevance from 0 to 4, mostly low, and ascending queries of about 50 rows."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, features), dtype=np.float32)
    merit = logit(X, rng) + rng.standard_normal(rows)
    relevance = np.digitize(merit, np.quantile(merit, [0.5, 0.8, 0.93, 0.98]))
    return X, relevance, np.cumsum(rng.random(rows) < 1 / 50)


def logit(X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Forty non-linear terms, which `rng` picks."""
    terms: list[Callable[..., np.ndarray]] = [
        lambda a, b, c: np.sin(2 * a),
        lambda a, b, c: 0.7 * a * b,
        lambda a, b, c: (a > 0.3) * (b < 0.5) * c,
        lambda a, b, c: np.abs(a) - 0.8,
    ]
    total = np.zeros(len(X))
    for term in terms * 10:
        columns = X[:, rng.integers(X.shape[1], size=3)].T
        total += 0.45 * rng.normal() * term(*columns)
    return total


def _label(odds: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.asarray(odds + rng.logistic(size=len(odds)) > 0, dtype=np.float32)
