"""Fast, accurate and reproducible boosted trees for tables."""

from . import _fork as _fork
from . import ops as ops
from ._custom import Metric, Progress
from ._errors import (
    CheckpointError,
    DataError,
    DataTypeError,
    ExportError,
    ExportWarning,
    InternalError,
    LeakWarning,
    ModelFileError,
    NotCalibratedError,
    NotFittedError,
    ParameterError,
    SapwoodError,
    StaleStampError,
    WorkerLostError,
)
from ._estimators import Classifier, Ranker, Regressor, import_model, load
from ._events import later_events
from ._explain import Explanation, PartialDependence, PermutationImportance
from ._file import File
from ._native import VERSION
from ._report import Report
from ._retriever import Retriever
from ._search import AutoClassifier, AutoRegressor
from ._trainer import Stats, Step, Trainer
from ._tree_index import LayerSampler, Node, Samples, TreeIndex

__version__ = VERSION

__all__ = [
    "AutoClassifier",
    "AutoRegressor",
    "CheckpointError",
    "Classifier",
    "DataError",
    "DataTypeError",
    "Explanation",
    "ExportError",
    "ExportWarning",
    "File",
    "InternalError",
    "LayerSampler",
    "LeakWarning",
    "Metric",
    "ModelFileError",
    "Node",
    "NotCalibratedError",
    "NotFittedError",
    "ParameterError",
    "PartialDependence",
    "PermutationImportance",
    "Progress",
    "Ranker",
    "Regressor",
    "Report",
    "Retriever",
    "Samples",
    "SapwoodError",
    "StaleStampError",
    "Stats",
    "Step",
    "Trainer",
    "TreeIndex",
    "WorkerLostError",
    "import_model",
    "later_events",
    "load",
]

# Pickles and tracebacks then use the public names, which outlast any private module.
for _name in __all__:
    globals()[_name].__module__ = __name__
