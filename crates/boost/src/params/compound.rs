//! Parameters whose values have parts. Each also reads the text that a command line gives it.

use super::value::Parameter;
use super::{ColumnRef, Kind, Value};

/// The levels of the quantile loss.
#[derive(Clone, Debug, PartialEq)]
pub enum Quantiles {
    /// One level; a prediction is a number.
    One(f64),
    /// Ascending levels; a prediction has a column for each.
    Several(Vec<f64>),
}

impl Quantiles {
    /// The levels.
    pub fn levels(&self) -> &[f64] {
        match self {
            Self::One(level) => std::slice::from_ref(level),
            Self::Several(levels) => levels,
        }
    }
}

/// How much each class's rows count.
#[derive(Clone, Debug, PartialEq)]
pub enum ClassWeights {
    /// Every class gets the same total weight.
    Balanced,
    /// A factor for each of these labels; the others keep a factor of 1.
    ByLabel(Vec<(Value, f64)>),
}

/// A number of bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size(pub u64);

impl Parameter for Size {
    const KIND: Kind = Kind::Size;

    fn from_value(value: &Value) -> Option<Self> {
        parse_size::parse_size(value.to_string()).ok().map(Self)
    }

    fn to_value(&self) -> Value {
        self.0.to_value()
    }

    /// A smaller one has surely lost its unit.
    fn is_sound(&self) -> bool {
        self.0 >= 1_000_000
    }
}

/// A list's items, the parts of a text between commas, or else the one value.
fn items(value: &Value) -> Vec<Value> {
    match value {
        Value::List(items) => items.clone(),
        Value::Text(text) => text.split(',').map(|part| Value::Text(part.trim().into())).collect(),
        single => vec![single.clone()],
    }
}

/// A map's entries, or those of items written as `key=value`.
fn entries(value: &Value) -> Option<Vec<(Value, Value)>> {
    let entry = |item: Value| {
        let text = String::from_value(&item)?;
        let (key, value) = text.rsplit_once('=')?;
        Some((Value::Text(key.into()), Value::Text(value.into())))
    };
    match value {
        Value::Map(entries) => Some(entries.clone()),
        _ => items(value).into_iter().map(entry).collect(),
    }
}

impl<T: Parameter + ListItem> Parameter for Vec<T> {
    const KIND: Kind = T::LIST;

    fn from_value(value: &Value) -> Option<Self> {
        match value {
            Value::List(items) => items.iter().map(T::from_value).collect(),
            single => Some(vec![T::from_value(single)?]),
        }
    }

    fn to_value(&self) -> Value {
        Value::List(self.iter().map(T::to_value).collect())
    }
}

/// A type of which a parameter can be a list.
trait ListItem {
    const LIST: Kind;
}

impl ListItem for String {
    const LIST: Kind = Kind::Words;
}

impl ListItem for ColumnRef {
    const LIST: Kind = Kind::Columns;
}

impl ListItem for Vec<ColumnRef> {
    const LIST: Kind = Kind::ColumnGroups;
}

impl Parameter for ColumnRef {
    const KIND: Kind = Kind::Text;

    fn from_value(value: &Value) -> Option<Self> {
        match value {
            Value::Text(name) => Some(Self::Name(name.clone())),
            Value::Integer(position) => usize::try_from(*position).ok().map(Self::Position),
            _ => None,
        }
    }

    fn to_value(&self) -> Value {
        match self {
            Self::Name(name) => Value::Text(name.clone()),
            Self::Position(position) => Value::Integer(*position as i64),
        }
    }
}

impl Parameter for Quantiles {
    const KIND: Kind = Kind::Quantiles;

    fn from_value(value: &Value) -> Option<Self> {
        let several =
            || items(value).iter().map(f64::from_value).collect::<Option<_>>().map(Self::Several);
        f64::from_value(value).map(Self::One).or_else(several)
    }

    fn to_value(&self) -> Value {
        match self {
            Self::One(level) => Value::Float(*level),
            Self::Several(levels) => Value::List(levels.iter().map(f64::to_value).collect()),
        }
    }

    fn is_sound(&self) -> bool {
        let bounded = [0.0].iter().chain(self.levels()).chain(&[1.0]);
        !self.levels().is_empty() && bounded.is_sorted_by(|a, b| a < b)
    }
}

/// Columns with the direction in which each moves the prediction: 1, -1, or 0 for either.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Directions {
    /// A sign for each column in turn. Another number of them is an error.
    ForEach(Vec<i8>),
    /// The signs of these columns; the others are free.
    ByColumn(Vec<(ColumnRef, i8)>),
}

impl Directions {
    /// Each sign with its column.
    pub fn signs(&self) -> Vec<(ColumnRef, i8)> {
        match self {
            Self::ForEach(signs) => (0..).map(ColumnRef::Position).zip(signs.clone()).collect(),
            Self::ByColumn(signs) => signs.clone(),
        }
    }
}

impl Parameter for Directions {
    const KIND: Kind = Kind::Directions;

    fn from_value(value: &Value) -> Option<Self> {
        let sign = |sign: &Value| i8::try_from(i32::from_value(sign)?).ok();
        let Some(entries) = entries(value) else {
            return items(value).iter().map(sign).collect::<Option<_>>().map(Self::ForEach);
        };
        let entry =
            |(column, it): &(Value, Value)| Some((ColumnRef::from_value(column)?, sign(it)?));
        entries.iter().map(entry).collect::<Option<_>>().map(Self::ByColumn)
    }

    fn to_value(&self) -> Value {
        let sign = |sign: &i8| Value::Integer((*sign).into());
        match self {
            Self::ForEach(signs) => Value::List(signs.iter().map(sign).collect()),
            Self::ByColumn(signs) => {
                Value::Map(signs.iter().map(|(column, it)| (column.to_value(), sign(it))).collect())
            }
        }
    }

    fn is_sound(&self) -> bool {
        self.signs().iter().all(|(_, sign)| (-1..=1).contains(sign))
    }
}

impl Parameter for ClassWeights {
    const KIND: Kind = Kind::ClassWeights;

    fn from_value(value: &Value) -> Option<Self> {
        if items(value) == [Self::Balanced.to_value()] {
            return Some(Self::Balanced);
        }
        let entry = |(label, factor): (Value, Value)| Some((label, f64::from_value(&factor)?));
        entries(value)?.into_iter().map(entry).collect::<Option<_>>().map(Self::ByLabel)
    }

    fn to_value(&self) -> Value {
        match self {
            Self::Balanced => Value::Text("balanced".into()),
            Self::ByLabel(factors) => Value::Map(
                factors.iter().map(|(label, it)| (label.clone(), it.to_value())).collect(),
            ),
        }
    }

    fn is_sound(&self) -> bool {
        let Self::ByLabel(factors) = self else { return true };
        factors.iter().all(|(_, factor)| (0.0..=f64::MAX).contains(factor))
    }
}
