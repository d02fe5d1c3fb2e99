use std::fmt;

/// The result of a learner's operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a learner refused its input or stopped.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// A parameter is unknown, out of range or at odds with another.
    #[error("parameter `{name}` {problem}")]
    Parameter {
        /// The parameter as the caller spelt it.
        name: String,
        /// A phrase that follows the name.
        problem: String,
    },
    /// One row's target, weight or offset cannot be used.
    #[error("the {role} at row index {row} {problem}")]
    Label {
        /// Which of the row's labels is at fault.
        role: LabelRole,
        /// The position of the validation set, or `None` for the main data.
        validation_set: Option<usize>,
        /// The row, counted from 0.
        row: usize,
        /// A phrase that follows the row.
        problem: String,
    },
    /// The data as a whole cannot be used.
    #[error("{0}")]
    Data(String),
    /// An ensemble breaks an invariant of its form.
    #[error("invalid model: {0}")]
    Model(String),
    /// A change was asked for against a state of the ensemble that has passed.
    #[error("stamp {given} is stale: the ensemble is at stamp {current}")]
    StaleStamp {
        /// The caller's stamp.
        given: u64,
        /// The ensemble's stamp.
        current: u64,
    },
    /// A loss or a metric of the caller's own failed.
    #[error("{0}")]
    Custom(String),
    /// Another process that holds rows of the fit was lost, or did not answer in time.
    #[error("{0}")]
    Peer(String),
    /// The scratch folder cannot take what does not fit in memory.
    #[error("{0}")]
    Scratch(String),
    /// The work was cancelled before it had anything to give.
    #[error("interrupted")]
    Cancelled,
}

impl Error {
    /// An [`Error::Parameter`].
    pub fn parameter(name: impl Into<String>, problem: impl Into<String>) -> Self {
        Self::Parameter { name: name.into(), problem: problem.into() }
    }
}

/// The per-row values that come with the features.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LabelRole {
    /// The target column at this position.
    Target(usize),
    /// The sample weight.
    Weight,
    /// The offset column at this position.
    Offset(usize),
    /// The time.
    Time,
}

impl fmt::Display for LabelRole {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Target(_) => "target",
            Self::Weight => "weight",
            Self::Offset(_) => "offset",
            Self::Time => "time",
        })
    }
}
