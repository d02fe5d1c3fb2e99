"""Comparisons that several test files make."""

import pickle

import numpy as np


def same(model, other):
    """Whether two fitted estimators have one model file, byte for byte."""
    return pickle.dumps(model._model) == pickle.dumps(other._model)


def close(found, expected):
    """To 1e-5 of each value, or of the typical one where a sum of 32-bit floats cancels."""
    expected = np.asarray(expected, float)
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=2e-6 * np.abs(expected).max())
