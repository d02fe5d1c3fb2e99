//! Why a command ends early, and its exit status.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::path::Path;

pub const BAD_USAGE: u8 = 2;

pub type Outcome<T = ()> = Result<T, Failure>;

pub enum Failure {
    /// The arguments are wrong.
    Usage(String),
    /// The data is wrong, or the work failed.
    Failed(String),
    /// Whoever read the output has had enough.
    ClosedPipe,
}

impl Failure {
    /// A mistake in a file of settings.
    pub fn in_file(path: &Path, problem: impl Display) -> Self {
        Self::Usage(format!("{}: {problem}", path.display()))
    }

    /// Tells the user, and returns the exit status.
    pub fn report(self) -> u8 {
        let (message, status) = match self {
            Self::Usage(message) => (message, BAD_USAGE),
            Self::Failed(message) => (message, 1),
            Self::ClosedPipe => return 0,
        };
        let _ = writeln!(io::stderr(), "error: {message}");
        status
    }
}

impl From<sapwood::Error> for Failure {
    fn from(error: sapwood::Error) -> Self {
        match error {
            sapwood::Error::Parameter { .. } => Self::Usage(error.to_string()),
            sapwood::Error::Io { source, .. } if source.kind() == ErrorKind::BrokenPipe => {
                Self::ClosedPipe
            }
            sapwood::Error::Cancelled => {
                Self::Failed("interrupted before there was a model to save".into())
            }
            _ => Self::Failed(error.to_string()),
        }
    }
}

impl From<sapwood::table::Error> for Failure {
    fn from(error: sapwood::table::Error) -> Self {
        sapwood::Error::from(error).into()
    }
}

/// A failure to write to standard output.
impl From<io::Error> for Failure {
    fn from(source: io::Error) -> Self {
        sapwood::Error::Io { path: "standard output".into(), source }.into()
    }
}
