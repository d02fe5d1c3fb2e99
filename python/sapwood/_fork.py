"""Keeps a forked child from waiting for a thread that it does not have.

The extension fills some caches on first use, and lets go of the interpreter lock meanwhile. A child
forked just then would wait for them forever, so they are filled before a fork that threads could
spoil.
"""

import contextlib
import functools
import os
import sys

import numpy as np

from . import _errors, _native
from ._estimators import Classifier, load


@functools.cache
def _fill_caches() -> None:
    _native.load_exceptions()
    rows = {"number": np.arange(2.0), "word": ["a", "b"], "day": [np.datetime64(0, "D")] * 2}
    model = Classifier(n_estimators=1, n_jobs=1).fit(rows, [0, 1])
    model.predict(rows)
    model.explain(rows)
    model.evaluate(rows, [0, 1])
    for read in (load, model.predict):
        with contextlib.suppress(OSError, _errors.SapwoodError):
            read(os.devnull)


def _before_fork() -> None:
    if len(sys._current_frames()) > 1:
        _fill_caches()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork)
