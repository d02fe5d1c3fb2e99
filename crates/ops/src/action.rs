//! What ops can do. The names here are those of TOML and of the model file, so they are permanent.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use arrow_array::ArrayRef;
use sapwood_table::{Level, Scalar};
use serde::{Deserialize, Serialize};

use crate::{BoxedError, State};

/// What an op does with its inputs.
///
/// Unless a variant says otherwise, it treats each input alike and writes one output for each,
/// in place if the op names none. A missing value stays missing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "op", rename_all = "snake_case", deny_unknown_fields)]
#[non_exhaustive]
pub enum Action {
    /// Removes all other keys, and puts these in the order given.
    Select,
    /// Removes the inputs.
    Drop,
    /// Moves each input to its output.
    Rename,
    /// Reads values as another type.
    Cast {
        /// That type.
        to: CastType,
    },
    /// Replaces missing values with one of these two.
    Fill {
        /// A number, an ISO date or text.
        value: Option<Literal>,
        /// What to learn from the training rows.
        strategy: Option<Statistic>,
    },
    /// Holds numbers between bounds.
    Clip {
        /// The lower bound.
        min: Option<f64>,
        /// The upper bound.
        max: Option<f64>,
        /// Instead, the levels of two quantiles to learn from the training rows.
        quantiles: Option<[f64; 2]>,
    },
    /// ln(x + offset).
    Log {
        /// 0 unless given.
        offset: Option<f64>,
    },
    /// e^x - offset, which undoes `Log`.
    Exp {
        /// 0 unless given.
        offset: Option<f64>,
    },
    /// The sum of all inputs, as one output.
    Add {
        /// One more operand, after the inputs.
        constant: Option<f64>,
    },
    /// The first input less the others, as one output. Dates count in days.
    Subtract {
        /// One more operand, after the inputs.
        constant: Option<f64>,
    },
    /// The product of all inputs, as one output.
    Multiply {
        /// One more operand, after the inputs.
        constant: Option<f64>,
    },
    /// The first input over the others, as one output.
    Divide {
        /// One more operand, after the inputs.
        constant: Option<f64>,
    },
    /// Parts of one column of dates, in UTC. The outputs are `INPUT_PART` unless named.
    DateParts {
        /// One for each output.
        parts: Vec<DatePart>,
    },
    /// A category by a hash of the value. Several inputs with one output are hashed together.
    Hash {
        /// The number of categories.
        buckets: u32,
        /// Picks the hash function; 0 unless given.
        seed: Option<u32>,
    },
    /// Text as a list of its trimmed, non-empty pieces.
    Split {
        /// What stands between pieces; a comma unless given.
        separator: Option<String>,
    },
    /// Keeps the rows in which every input meets every condition; without any, is true.
    Filter {
        /// The lowest number or ISO date.
        min: Option<Literal>,
        /// The highest number or ISO date.
        max: Option<Literal>,
        /// The values to keep.
        one_of: Option<Vec<Literal>>,
        /// The values to leave out.
        none_of: Option<Vec<Literal>>,
        /// Whether the value must be present, or must be missing.
        present: Option<bool>,
    },
    /// Adds normal noise that depends on the seed, the output's key and the row's number.
    Noise {
        /// Its standard deviation.
        scale: f64,
        /// A model's `random_state`, or 0, unless given.
        seed: Option<u32>,
    },
    /// Makes values missing, as the seed, the output's key and the row's number decide.
    Blank {
        /// The chance of that for each value.
        probability: f64,
        /// A model's `random_state`, or 0, unless given.
        seed: Option<u32>,
    },
    /// Columns of numbers as one output of rows by inputs.
    Stack,
    /// `output[i] = input[i, index[i]]`, or without indices the maximum along that axis.
    Gather {
        /// No key, one for all inputs, or one for each.
        #[serde(default)]
        indices: Vec<String>,
    },
    /// Scores as probabilities, along the last axis. A single score is the log-odds of two classes.
    Softmax,
    /// The position of the largest value along the last axis.
    Argmax,
    /// The positions of the largest values of one input, largest first, and as a second output
    /// those values.
    TopK {
        /// How many.
        k: u32,
    },
    /// 1 where a number reaches the threshold, and 0 elsewhere.
    Threshold {
        /// 0.5 unless given.
        threshold: Option<f64>,
    },
    /// The mean of all inputs, as one output.
    Average,
    /// A position as a row of numbers.
    OneHot {
        /// The length of that row.
        classes: u32,
        /// The share that is spread over all classes; 0 unless given.
        smoothing: Option<f64>,
    },
    /// Maps the probabilities of one input to the frequencies that went with them.
    Calibrate {
        /// A sigmoid unless given.
        method: Option<Calibration>,
        /// Outside a model, the key of the true classes to learn from.
        target: Option<String>,
        /// In a model, the folds whose predictions it learns from; 5 unless given.
        folds: Option<u32>,
    },
    /// An op of the caller's own; see [`Op::custom`](crate::Op::custom).
    #[serde(skip)]
    Custom(Custom),
}

/// A type to cast to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CastType {
    /// 64-bit floats.
    Float,
    /// 64-bit integers; a fraction is cut off.
    Integer,
    /// Whether a number is not 0.
    Boolean,
    /// Text.
    Text,
    /// Categories, whatever the values look like.
    Category,
    /// Timestamps in microseconds.
    Time,
}

/// A value that stands for a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Statistic {
    /// The mean of the finite numbers.
    Mean,
    /// The median of the finite numbers.
    Median,
    /// The commonest value of any type.
    MostFrequent,
}

/// A part of a date.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DatePart {
    /// The year.
    Year,
    /// From 1 to 12.
    Month,
    /// From 1 to 31.
    Day,
    /// From 1 for Monday to 7.
    DayOfWeek,
    /// From 1 to 366.
    DayOfYear,
    /// From 0 to 23.
    Hour,
    /// The hour, with minutes as a fraction.
    TimeOfDay,
}

impl DatePart {
    pub(crate) fn name(self) -> &'static str {
        ["year", "month", "day", "day_of_week", "day_of_year", "hour", "time_of_day"][self as usize]
    }
}

/// The form of a calibration.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Calibration {
    /// A slope and an intercept on the log-odds.
    #[default]
    Sigmoid,
    /// Any rising curve.
    Isotonic,
}

/// One value in an op's definition. Booleans, numbers and text convert into it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "a value must be a number, text, true or false")]
pub enum Literal {
    /// True or false.
    Bool(bool),
    /// A whole number.
    Integer(i64),
    /// Any number but NaN.
    Float(f64),
    /// Text, or an ISO date.
    Text(String),
}

macro_rules! literal_from {
    ($($source:ty => $variant:ident),*) => {$(
        impl From<$source> for Literal {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}
literal_from!(bool => Bool, i32 => Integer, i64 => Integer, f64 => Float, &str => Text);

impl From<Level> for Literal {
    fn from(level: Level) -> Self {
        match level {
            Level::Bool(truth) => truth.into(),
            Level::Integer(number) => number.into(),
            Level::Float(number) => number.into(),
            Level::Text(text) => Self::Text(text),
        }
    }
}

impl Literal {
    pub(crate) fn number(&self) -> Option<f64> {
        match *self {
            Self::Bool(truth) => Some(truth.into()),
            Self::Integer(number) => Some(number as f64),
            Self::Float(number) => Some(number),
            Self::Text(_) => None,
        }
    }

    pub(crate) fn scalar(&self) -> Scalar<'_> {
        match self {
            Self::Bool(truth) => Scalar::Bool(*truth),
            Self::Integer(number) => Scalar::Integer(*number),
            Self::Float(number) => Scalar::Float(*number),
            Self::Text(text) => Scalar::Text(text.into()),
        }
    }
}

/// An op of the caller's own. A model that has one cannot be saved.
pub trait CustomOp: Any + Send + Sync {
    /// What messages call it.
    fn name(&self) -> &str;

    /// One array of `rows` rows for each of the op's outputs. A row's result should depend on
    /// that row alone, since a model may be given its rows in any grouping.
    fn apply(
        &self,
        inputs: &[ArrayRef],
        rows: usize,
        state: &State<'_>,
    ) -> Result<Vec<ArrayRef>, BoxedError>;
}

/// A shared [`CustomOp`]. Two of one name count as equal.
#[derive(Clone)]
pub struct Custom(pub(crate) Arc<dyn CustomOp>);

impl PartialEq for Custom {
    fn eq(&self, other: &Self) -> bool {
        self.0.name() == other.0.name()
    }
}

impl fmt::Debug for Custom {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.name().fmt(formatter)
    }
}
