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
from ._explain import Explanation, PartialDependence, PermutationImportance
from ._file import File
from ._native import VERSION
from ._report import Report
from ._search import AutoClassifier, AutoRegressor
from ._trainer import Stats, Step, Trainer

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
    "LeakWarning",
    "Metric",
    "ModelFileError",
    "NotCalibratedError",
    "NotFittedError",
    "ParameterError",
    "PartialDependence",
    "PermutationImportance",
    "Progress",
    "Ranker",
    "Regressor",
    "Report",
    "SapwoodError",
    "StaleStampError",
    "Stats",
    "Step",
    "Trainer",
    "WorkerLostError",
    "import_model",
    "load",
]

# Pickles and tracebacks then use the public names, which outlast any private module.
for _name in __all__:
    globals()[_name].__module__ = __name__
