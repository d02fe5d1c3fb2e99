//! Columns as the caller has them, and one way to walk over any of them.

mod arrow;
mod cells;
mod held;
mod lists;
mod part;
mod value;

use std::borrow::Cow;

use arrow_array::ArrayRef;
pub(crate) use cells::CellBlock;
pub use cells::Cells;
pub(crate) use held::Held;
pub(crate) use lists::Lists;
use sapwood_core::Values;
use serde::{Deserialize, Serialize};
pub(crate) use value::Value;

/// The tick of a timestamp or duration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TimeUnit {
    /// 86,400 seconds.
    Day,
    /// One second.
    Second,
    /// A thousandth of a second.
    Millisecond,
    /// A millionth of a second.
    Microsecond,
    /// A billionth of a second.
    Nanosecond,
}

/// One value of any type.
#[derive(Clone, Debug, PartialEq)]
pub enum Scalar<'a> {
    /// No value.
    Missing,
    /// True or false.
    Bool(bool),
    /// A whole number.
    Integer(i64),
    /// Any number; NaN is missing.
    Float(f64),
    /// Literal text.
    Text(Cow<'a, str>),
    /// Nanoseconds since 1970 in UTC.
    Time(i128),
    /// Nanoseconds, also for a time of day.
    Duration(i128),
    /// Tags, or the numbers of a vector.
    List(Vec<Scalar<'a>>),
}

/// One column before its meaning is settled.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum RawColumn<'a> {
    /// Numbers; NaN is missing.
    F32(Values<'a, f32>),
    /// Numbers; NaN is missing.
    F64(Values<'a, f64>),
    /// Whole numbers; `i64::MIN` is missing.
    I64(Values<'a, i64>),
    /// Small whole numbers, such as class labels.
    I8(Values<'a, i8>),
    /// True or false.
    Bool(Values<'a, bool>),
    /// Ticks since 1970 in UTC; `i64::MIN` is missing.
    Times(Values<'a, i64>, TimeUnit),
    /// Ticks; `i64::MIN` is missing.
    Durations(Values<'a, i64>, TimeUnit),
    /// Values of mixed types.
    Scalars(Vec<Scalar<'a>>),
    /// Categories. Entries that no row uses are never read.
    Coded {
        /// Each row's position in `categories`; a negative one is missing.
        codes: Values<'a, i32>,
        /// The values, in any order.
        categories: Box<RawColumn<'a>>,
        /// Whether the codes are the user's own, as pandas' are, and so may be read as such.
        has_own_codes: bool,
    },
    /// Arrow arrays of one type, end to end.
    Arrow(Vec<ArrayRef>),
    /// A column of a text file.
    Cells(Cells),
}

impl TimeUnit {
    pub(crate) fn nanoseconds(self) -> i64 {
        match self {
            Self::Day => 86_400_000_000_000,
            Self::Second => 1_000_000_000,
            Self::Millisecond => 1_000_000,
            Self::Microsecond => 1_000,
            Self::Nanosecond => 1,
        }
    }
}

impl RawColumn<'_> {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        match self {
            Self::F32(values) => values.len(),
            Self::F64(values) => values.len(),
            Self::I64(values) | Self::Times(values, _) | Self::Durations(values, _) => values.len(),
            Self::I8(values) => values.len(),
            Self::Bool(values) => values.len(),
            Self::Scalars(values) => values.len(),
            Self::Coded { codes, .. } => codes.len(),
            Self::Arrow(chunks) => chunks.iter().map(|chunk| chunk.len()).sum(),
            Self::Cells(cells) => cells.blocks().iter().map(CellBlock::rows).sum(),
        }
    }

    /// Whether the column's own type says that it holds categories.
    pub(crate) fn is_categorical(&self) -> bool {
        match self {
            Self::Arrow(chunks) => chunks
                .iter()
                .any(|chunk| matches!(chunk.data_type(), arrow_schema::DataType::Dictionary(..))),
            other => matches!(other, Self::Coded { .. }),
        }
    }
}
