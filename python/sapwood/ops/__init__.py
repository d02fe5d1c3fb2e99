"""Keyed ops that run in Rust: alone in a `Pipeline`, or as an estimator's `before` and `after`.

An op reads the keys `inputs` and writes the keys `outputs`, in place if it names none. It runs
when its `mode` (train, eval, test, infer) and its `ds_id` both match; `!name` means all but that.
"""

from ._base import Custom, Op, Pipeline
from ._base import call as _call  # noqa: F401  The extension finds it here.
from ._library import (
    Add,
    Argmax,
    Average,
    Blank,
    Calibrate,
    Cast,
    Clip,
    DateParts,
    Divide,
    Drop,
    Exp,
    Fill,
    Filter,
    Gather,
    Hash,
    Log,
    Multiply,
    Noise,
    OneHot,
    Rename,
    Select,
    Softmax,
    Split,
    Stack,
    Subtract,
    Threshold,
    TopK,
)

__all__ = [
    "Add",
    "Argmax",
    "Average",
    "Blank",
    "Calibrate",
    "Cast",
    "Clip",
    "Custom",
    "DateParts",
    "Divide",
    "Drop",
    "Exp",
    "Fill",
    "Filter",
    "Gather",
    "Hash",
    "Log",
    "Multiply",
    "Noise",
    "OneHot",
    "Op",
    "Pipeline",
    "Rename",
    "Select",
    "Softmax",
    "Split",
    "Stack",
    "Subtract",
    "Threshold",
    "TopK",
]

# Pickles then use the public names, which outlast any private module.
for _name in __all__:
    globals()[_name].__module__ = __name__
