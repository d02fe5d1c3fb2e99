"""The exceptions that Sapwood raises. The extension looks them up here by name."""


class SapwoodError(Exception):
    """The base of all of Sapwood's own exceptions."""


class DataError(SapwoodError, ValueError):
    """Features, targets or weights cannot be used."""


class DataTypeError(DataError, TypeError):
    """The data is, or holds, a kind of object that Sapwood does not read."""


class ParameterError(SapwoodError, ValueError, TypeError):
    """A parameter is unknown, of the wrong type, out of range or at odds with another."""


class ModelFileError(SapwoodError, ValueError):
    """A model file is damaged, too new, or not a model."""


class ExportError(SapwoodError, ValueError):
    """A model has a part that the format to export to cannot express."""


class ExportWarning(UserWarning):
    """An exported model gives the same predictions only if it is used in a certain way."""


class CheckpointError(SapwoodError, ValueError):
    """A checkpoint is damaged, in use, or from other data or parameters."""


class StaleStampError(SapwoodError, ValueError):
    """A step was asked for with a stamp that has passed. Nothing has changed."""


class NotFittedError(SapwoodError, ValueError, AttributeError):
    """An estimator was used before `fit`."""


class NotCalibratedError(SapwoodError, ValueError):
    """Intervals were asked of a model that was never measured on unseen rows."""


class WorkerLostError(SapwoodError, ConnectionError):
    """A fit on a cluster lost its workers more often than it starts again."""


class LeakWarning(UserWarning):
    """A column gives the target away, so the model may be useless on new rows."""


class InternalError(SapwoodError, RuntimeError):
    """A bug in Sapwood."""
