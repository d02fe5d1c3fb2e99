"""Test losses that scikit-learn lacks, computed apart from every engine."""

import numpy as np
from scipy import special
from sklearn import metrics

from .datasets import Dataset


def absolute(data: Dataset, predicted: np.ndarray) -> float:
    return float(np.abs(data.y_test - predicted).mean())


def huber(delta: float, data: Dataset, predicted: np.ndarray) -> float:
    return float(special.huber(delta, data.y_test - predicted).mean())


def pinball(levels: list[float], data: Dataset, predicted: np.ndarray) -> float:
    excess = data.y_test[:, None] - predicted.reshape(len(data.y_test), -1)
    return float((excess * (np.array(levels) - (excess < 0))).mean())


def cross_entropy(data: Dataset, shares: np.ndarray) -> float:
    y = data.y_test
    return float(-(special.xlogy(y, shares) + special.xlogy(1 - y, 1 - shares)).mean())


def cox(data: Dataset, ratios: np.ndarray) -> float:
    """Minus the partial log-likelihood per event, less that of equal hazards, plus 1.

    The subtraction removes the large part that no model can change. Times have no ties.
    """
    order = np.argsort(-np.abs(data.y_test))
    ratios, has_event = ratios[order].astype(np.float64), data.y_test[order] > 0
    mean_at_risk = np.cumsum(ratios) / np.arange(1, len(ratios) + 1)
    return 1 + float(np.log(mean_at_risk / ratios)[has_event].mean())


def ndcg_shortfall(data: Dataset, scores: np.ndarray) -> float:
    """1 - NDCG@10, over the queries that have a relevant row and another."""
    assert data.groups_test is not None
    queries = np.split(np.arange(len(scores)), np.flatnonzero(np.diff(data.groups_test)) + 1)
    gains = 2.0**data.y_test - 1
    usable = (rows for rows in queries if len(rows) > 1 and gains[rows].any())
    ndcgs = [metrics.ndcg_score([gains[rows]], [scores[rows]], k=10) for rows in usable]
    return 1 - float(np.mean(ndcgs))
