use std::io;
use std::path::{Path, PathBuf};

use crate::{ExportFormat, Fault};

/// The result of any of this crate's operations.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation was refused or stopped.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A parameter is unknown, out of range or at odds with another.
    #[error("parameter `{name}` {problem}")]
    Parameter {
        /// The parameter as the caller spelt it.
        name: String,
        /// A phrase that follows the name.
        problem: String,
    },
    /// The data cannot be used. The message names the file, column and row where it can.
    #[error("{0}")]
    Data(String),
    /// The system refused to read or write a file.
    #[error("{}: {source}", path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// The system's reason.
        source: io::Error,
    },
    /// A file or buffer does not hold a model that this release can use.
    #[error("{} {fault}", path.as_deref().unwrap_or(Path::new("the model")).display())]
    ModelFile {
        /// The file, or `None` for bytes in memory.
        path: Option<PathBuf>,
        /// What is wrong with it.
        fault: Fault,
    },
    /// A model has a part that the format to export to cannot express. Nothing was written.
    #[error("the model has {what}, which {format} cannot express")]
    Unexportable {
        /// The format.
        format: ExportFormat,
        /// The part.
        what: String,
    },
    /// A checkpoint is damaged, in use, or from other data or parameters.
    #[error("the checkpoint in {} {problem}", folder.display())]
    Checkpoint {
        /// The checkpoint's folder.
        folder: PathBuf,
        /// A phrase that follows the folder.
        problem: String,
    },
    /// A step was asked for against a state of the ensemble that has passed. Nothing changed.
    #[error("stamp {given} is stale: the ensemble is at stamp {current}")]
    StaleStamp {
        /// The caller's stamp.
        given: u64,
        /// The ensemble's stamp.
        current: u64,
    },
    /// Intervals were asked of a model that has not been measured on rows that it did not see.
    #[error(
        "the model is not calibrated for intervals, since its fit held no rows out; `calibrate` it \
         on rows that it has not seen, or fit it with a validation set or without `n_estimators`"
    )]
    Uncalibrated,
    /// A loss or a metric of the caller's own failed.
    #[error("{0}")]
    Custom(String),
    /// Another worker of the fit was lost, or did not answer in time.
    #[error("{0}")]
    Peer(String),
    /// The scratch folder cannot take what does not fit in memory.
    #[error("{0}")]
    Scratch(String),
    /// An op of the caller's own failed.
    #[error("the custom op `{name}` failed: {source}")]
    CustomOp {
        /// Its name.
        name: String,
        /// Its error.
        source: crate::ops::BoxedError,
    },
    /// The work was cancelled before it had anything to give.
    #[error("interrupted")]
    Cancelled,
}

impl Error {
    pub(crate) fn parameter(name: &str, problem: impl Into<String>) -> Self {
        Self::Parameter { name: name.into(), problem: problem.into() }
    }

    /// For `map_err`.
    pub(crate) fn io(path: &Path) -> impl Fn(io::Error) -> Self {
        move |source| Self::Io { path: path.into(), source }
    }
}

impl From<sapwood_core::Error> for Error {
    fn from(error: sapwood_core::Error) -> Self {
        use sapwood_core::Error as Core;
        match error {
            Core::Parameter { name, problem } => Self::Parameter { name, problem },
            Core::StaleStamp { given, current } => Self::StaleStamp { given, current },
            Core::Custom(message) => Self::Custom(message),
            Core::Peer(message) => Self::Peer(message),
            Core::Scratch(message) => Self::Scratch(message),
            Core::Cancelled => Self::Cancelled,
            other => Self::Data(other.to_string()),
        }
    }
}

impl From<sapwood_table::Error> for Error {
    fn from(error: sapwood_table::Error) -> Self {
        match error {
            sapwood_table::Error::Io { path, source } => Self::Io { path, source },
            sapwood_table::Error::Cancelled => Self::Cancelled,
            other => Self::Data(other.to_string()),
        }
    }
}
