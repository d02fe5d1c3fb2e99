use std::fmt::Display;

/// The result of reading or writing another library's model.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a model cannot be read or written. Each message follows the name of the file or model.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// It is in no format that can be read.
    #[error("{0}")]
    Unrecognised(&'static str),
    /// It breaks its format's rules.
    #[error("is damaged: {0}")]
    Damaged(String),
    /// It is sound, but has this, which the other side cannot express.
    #[error("has {0}, which Sapwood cannot import")]
    Unsupported(String),
}

impl Error {
    pub(crate) fn damaged(reason: impl Display) -> Self {
        Self::Damaged(printable(&reason.to_string()))
    }

    pub(crate) fn unsupported(what: impl Into<String>) -> Self {
        Self::Unsupported(printable(&what.into()))
    }

    /// Names the tree that is damaged. For `map_err`.
    pub(crate) fn in_tree(position: usize) -> impl Fn(Self) -> Self {
        move |error| match error {
            Self::Damaged(reason) => Self::Damaged(format!("in tree {position}, {reason}")),
            other => other,
        }
    }
}

/// Messages quote the file, which must not be able to steer a terminal.
fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// An entry of a list that the file holds under `name`.
pub(crate) fn entry<T: Copy>(list: &[T], position: usize, name: &str) -> Result<T> {
    list.get(position).copied().ok_or_else(|| Error::damaged(format!("`{name}` is too short")))
}

/// A number that the file spells as text under `name`.
pub(crate) fn number<T: std::str::FromStr>(text: &str, name: &str) -> Result<T> {
    text.trim().parse().map_err(|_| Error::damaged(format!("`{name}` holds \"{text:.40}\"")))
}
