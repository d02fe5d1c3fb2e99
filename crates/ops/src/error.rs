use std::fmt::Display;

/// The result of building or running ops.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Whatever a [`CustomOp`](crate::CustomOp) fails with.
pub type BoxedError = Box<dyn std::error::Error + Send + Sync>;

/// Why ops could not be built or run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An op, a mode or a data set's name makes no sense, whatever the data.
    #[error("{0}")]
    Definition(String),
    /// A key is absent, or holds what its op cannot use.
    #[error("{0}")]
    Data(String),
    /// An op of the caller's own failed.
    #[error("the custom op `{name}` failed: {source}")]
    Custom {
        /// Its name.
        name: String,
        /// Its error.
        source: BoxedError,
    },
}

impl Error {
    /// The same error, saying first where it arose.
    #[must_use]
    pub fn within(self, place: impl Display) -> Self {
        match self {
            Self::Definition(problem) => Self::Definition(format!("{place}: {problem}")),
            Self::Data(problem) => Self::Data(format!("{place}: {problem}")),
            custom => custom,
        }
    }
}

pub(crate) fn refuse<T>(problem: impl Into<String>) -> Result<T> {
    Err(Error::Definition(problem.into()))
}

pub(crate) fn require(holds: bool, problem: impl Into<String>) -> Result<()> {
    if holds { Ok(()) } else { refuse(problem) }
}

impl From<sapwood_table::Error> for Error {
    fn from(error: sapwood_table::Error) -> Self {
        Self::Data(error.to_string())
    }
}

impl From<arrow_schema::ArrowError> for Error {
    fn from(error: arrow_schema::ArrowError) -> Self {
        Self::Data(error.to_string())
    }
}
