//! What a model remembers of its training table, to read later tables the same way.

pub(crate) mod convert;
pub(crate) mod distinct;
mod encode;
mod fit;
pub(crate) mod look;
mod storage;
pub(crate) mod summary;
mod survey;
pub(crate) mod tally;

pub use fit::Roles;
use serde::{Deserialize, Serialize};
pub use survey::{Finished, Fitted, Survey, SurveyPlan};

use crate::{Levels, TimeUnit};

/// The columns that a model reads. Features are numbered by field, then by sparse column.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Schema {
    /// Whether the training table had names. Without them, columns match by position.
    pub named: bool,
    /// The dense columns.
    pub fields: Vec<Field>,
    /// The width of the sparse matrix; 0 without one.
    pub sparse_columns: usize,
}

/// One input column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field {
    /// Its name; columns without one are called `x0`, `x1` and so on.
    pub name: String,
    /// How it is read.
    pub kind: Kind,
}

/// How a column is read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    /// Numbers, or booleans as 0 and 1.
    Number,
    /// Dates and timestamps, as ticks since 1970 in UTC.
    Time(TimeUnit),
    /// Durations and times of day, as ticks.
    Duration(TimeUnit),
    /// One level a row. A level that is not among these is missing.
    Category(Levels),
    /// A list of levels a row. Those that are not among these are dropped.
    Tags(Levels),
    /// A list of numbers a row, each a feature of its own.
    Vector {
        /// The length of every list.
        width: usize,
    },
    /// A column that had no value in training, and so is always missing.
    Empty,
}

impl Kind {
    /// The number of features that such a column gives.
    pub fn width(&self) -> usize {
        if let Self::Vector { width } = *self { width } else { 1 }
    }
}

impl Schema {
    /// The number of features: vectors count by their width, and sparse columns count.
    pub fn feature_count(&self) -> usize {
        self.fields.iter().map(|field| field.kind.width()).sum::<usize>() + self.sparse_columns
    }

    /// The name of a feature: `age`, `embedding[3]`, or `x17` for a sparse column.
    pub fn feature_name(&self, feature: usize) -> String {
        let mut rest = feature;
        for Field { name, kind } in &self.fields {
            match kind {
                _ if rest >= kind.width() => rest -= kind.width(),
                Kind::Vector { .. } => return format!("{name}[{rest}]"),
                _ => return name.clone(),
            }
        }
        unnamed(feature)
    }
}

pub(crate) fn unnamed(position: usize) -> String {
    format!("x{position}")
}
