//! A value that outlives its table.

use serde::{Deserialize, Serialize};

use super::Value;

/// An owned [`Value`]. Floats are kept as their bits, since JSON has no infinity.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Held {
    Missing,
    Bool(bool),
    Integer(i64),
    Float(u64),
    Single(u32),
    Text(Box<str>),
    Cell(Box<str>),
    Time(Box<i128>),
    Duration(Box<i128>),
}

impl Held {
    pub fn value(&self) -> Value<'_> {
        match self {
            Self::Missing => Value::Missing,
            Self::Bool(truth) => Value::Bool(*truth),
            Self::Integer(number) => Value::Integer(*number),
            Self::Float(bits) => Value::float(f64::from_bits(*bits)),
            Self::Single(bits) => Value::single(f32::from_bits(*bits)),
            Self::Text(text) => Value::Text(text),
            Self::Cell(cell) => Value::Cell(cell),
            Self::Time(nanoseconds) => Value::Time(**nanoseconds),
            Self::Duration(nanoseconds) => Value::Duration(**nanoseconds),
        }
    }
}

impl From<Value<'_>> for Held {
    fn from(value: Value<'_>) -> Self {
        match value {
            Value::Missing | Value::List => Self::Missing,
            Value::Bool(truth) => Self::Bool(truth),
            Value::Integer(number) => Self::Integer(number),
            Value::Float(number) => Self::Float(number.to_bits()),
            Value::Single(number) => Self::Single(number.to_bits()),
            Value::Text(text) => Self::Text(text.into()),
            Value::Cell(cell) => Self::Cell(cell.into()),
            Value::Time(nanoseconds) => Self::Time(nanoseconds.into()),
            Value::Duration(nanoseconds) => Self::Duration(nanoseconds.into()),
        }
    }
}
