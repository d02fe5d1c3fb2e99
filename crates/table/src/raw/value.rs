//! One value of any column, borrowed and cheap to copy.

use std::fmt;

use super::Scalar;
use crate::text;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Value<'a> {
    Missing,
    Bool(bool),
    Integer(i64),
    /// Never NaN.
    Float(f64),
    /// Never NaN.
    Single(f32),
    /// A string from a frame, which is literal.
    Text(&'a str),
    /// A text file's cell, untrimmed. It may spell a number, a date or a missing value.
    Cell(&'a str),
    /// Nanoseconds since 1970.
    Time(i128),
    /// Nanoseconds.
    Duration(i128),
    /// A list, whose items are read through [`super::Lists`].
    List,
}

impl<'a> Value<'a> {
    pub fn float(number: f64) -> Self {
        if number.is_nan() { Self::Missing } else { Self::Float(number) }
    }

    pub fn single(number: f32) -> Self {
        if number.is_nan() { Self::Missing } else { Self::Single(number) }
    }

    pub fn is_missing(self) -> bool {
        match self {
            Self::Cell(cell) => text::is_missing(cell.trim()),
            other => other == Self::Missing,
        }
    }

    /// The trimmed text of a string or a cell.
    #[inline]
    pub fn text(self) -> Option<&'a str> {
        match self {
            Self::Text(text) | Self::Cell(text) => Some(text.trim()),
            _ => None,
        }
    }

    /// The value as a message shows it: text is quoted, and cut if long.
    pub fn quoted(self) -> String {
        match self.text() {
            Some(text) if text.chars().count() > 60 => {
                format!("{:?}...", text.chars().take(60).collect::<String>())
            }
            Some(text) => format!("{text:?}"),
            None => self.to_string(),
        }
    }
}

impl<'a> From<&'a Scalar<'_>> for Value<'a> {
    fn from(scalar: &'a Scalar<'_>) -> Self {
        match *scalar {
            Scalar::Missing => Self::Missing,
            Scalar::Bool(value) => Self::Bool(value),
            Scalar::Integer(value) => Self::Integer(value),
            Scalar::Float(value) => Self::float(value),
            Scalar::Text(ref text) => Self::Text(text),
            Scalar::Time(nanoseconds) => Self::Time(nanoseconds),
            Scalar::Duration(nanoseconds) => Self::Duration(nanoseconds),
            Scalar::List(_) => Self::List,
        }
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Missing => Ok(()),
            Self::Bool(value) => value.fmt(formatter),
            Self::Integer(value) => value.fmt(formatter),
            Self::Float(value) => write!(formatter, "{value:?}"),
            Self::Single(value) => write!(formatter, "{value:?}"),
            Self::Text(text) | Self::Cell(text) => text.fmt(formatter),
            Self::Time(nanoseconds) => text::write_time(formatter, nanoseconds),
            Self::Duration(nanoseconds) => text::write_duration(formatter, nanoseconds),
            Self::List => formatter.write_str("a list"),
        }
    }
}
