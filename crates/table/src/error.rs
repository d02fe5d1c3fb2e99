use std::io;
use std::path::{Path, PathBuf};

/// The result of reading, encoding or writing a table.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a table could not be read, encoded or written.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The system refused to read or write a file.
    #[error("{}: {source}", path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// The system's reason.
        source: io::Error,
    },
    /// The data cannot be used. The message names the file, column and row where it can.
    #[error("{0}")]
    Data(String),
    /// The reading was cancelled.
    #[error("interrupted")]
    Cancelled,
}

impl Error {
    /// An [`Error::Io`].
    pub fn io(path: &Path, source: io::Error) -> Self {
        Self::Io { path: path.into(), source }
    }

    pub(crate) fn in_file(path: &Path, problem: impl std::fmt::Display) -> Self {
        Self::Data(format!("{}: {problem}", path.display()))
    }
}

impl From<sapwood_core::Error> for Error {
    fn from(error: sapwood_core::Error) -> Self {
        match error {
            sapwood_core::Error::Cancelled => Self::Cancelled,
            other => Self::Data(other.to_string()),
        }
    }
}

/// What is wrong with a column that does not know its own name.
#[derive(Clone, Debug)]
pub(crate) struct Fault {
    pub row: Option<usize>,
    /// A phrase that follows the column's name.
    pub problem: String,
}

impl Fault {
    pub fn at(row: usize, problem: String) -> Self {
        Self { row: Some(row), problem }
    }
}

impl From<String> for Fault {
    fn from(problem: String) -> Self {
        Self { row: None, problem }
    }
}
