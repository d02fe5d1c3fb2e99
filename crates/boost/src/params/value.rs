//! Parameter values as they arrive from a command line, a TOML file, Python or a model file.

use std::fmt;

/// An untyped parameter value. Text is parsed to whatever type its parameter has.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// Yes or no.
    Bool(bool),
    /// A whole number.
    Integer(i64),
    /// Any number.
    Float(f64),
    /// A choice, a name, or any other value as typed.
    Text(String),
    /// Several values.
    List(Vec<Value>),
    /// Values by key, in the caller's order.
    Map(Vec<(Value, Value)>),
}

impl fmt::Display for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let join = |parts: Vec<String>| parts.join(", ");
        match self {
            Self::Bool(value) => value.fmt(formatter),
            Self::Integer(value) => value.fmt(formatter),
            Self::Float(value) => write!(formatter, "{value:?}"),
            Self::Text(value) => value.fmt(formatter),
            Self::List(items) => {
                write!(formatter, "[{}]", join(items.iter().map(Self::to_string).collect()))
            }
            Self::Map(entries) => {
                let entries = entries.iter().map(|(key, value)| format!("{key}: {value}"));
                write!(formatter, "{{{}}}", join(entries.collect()))
            }
        }
    }
}

/// A column of the caller's table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ColumnRef {
    /// By name.
    Name(String),
    /// By position among the features, from 0.
    Position(usize),
}

impl fmt::Display for ColumnRef {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => write!(formatter, "column {name:?}"),
            Self::Position(position) => write!(formatter, "the column at position {position}"),
        }
    }
}

/// The shape of a parameter's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// [`Value::Bool`].
    Bool,
    /// [`Value::Integer`].
    Integer,
    /// [`Value::Float`].
    Float,
    /// Free [`Value::Text`].
    Text,
    /// A [`Value::Integer`] of bytes, or a [`Value::Text`] with a unit.
    Size,
    /// One of these words.
    Choice(&'static [&'static str]),
    /// A [`Value::List`] of column names or positions.
    Columns,
    /// A [`Value::List`] of such lists.
    ColumnGroups,
    /// A [`Value::List`] of texts.
    Words,
    /// A number, or a [`Value::List`] of ascending ones; as text, joined by commas.
    Quantiles,
    /// A [`Value::Map`] from columns to 1, -1 or 0, a list of `column=sign` texts, or a list with
    /// a sign for each column.
    Directions,
    /// `balanced`, a [`Value::Map`] from labels to factors, or a list of `label=factor` texts.
    ClassWeights,
}

/// A type that a parameter can have.
pub(super) trait Parameter: Sized {
    const KIND: Kind;
    fn from_value(value: &Value) -> Option<Self>;
    fn to_value(&self) -> Value;

    /// Whether the parts of a compound value fit together.
    fn is_sound(&self) -> bool {
        true
    }
}

impl Parameter for bool {
    const KIND: Kind = Kind::Bool;

    fn from_value(value: &Value) -> Option<Self> {
        match value {
            Value::Bool(value) => Some(*value),
            Value::Text(text) => text.to_ascii_lowercase().parse().ok(),
            _ => None,
        }
    }

    fn to_value(&self) -> Value {
        Value::Bool(*self)
    }
}

impl Parameter for f64 {
    const KIND: Kind = Kind::Float;

    fn from_value(value: &Value) -> Option<Self> {
        match value {
            Value::Float(value) => Some(*value),
            Value::Integer(value) => Some(*value as Self),
            Value::Text(text) => text.parse().ok(),
            _ => None,
        }
    }

    fn to_value(&self) -> Value {
        Value::Float(*self)
    }
}

macro_rules! integer_parameters {
    ($($integer:ty),*) => {$(
        impl Parameter for $integer {
            const KIND: Kind = Kind::Integer;

            fn from_value(value: &Value) -> Option<Self> {
                match value {
                    Value::Integer(value) => Self::try_from(*value).ok(),
                    Value::Float(value) if value.fract() == 0.0 => {
                        Self::try_from(*value as i128).ok()
                    }
                    Value::Text(text) => text.parse().ok(),
                    _ => None,
                }
            }

            fn to_value(&self) -> Value {
                let integer = i64::try_from(i128::from(*self));
                integer.map_or_else(|_| Value::Text(self.to_string()), Value::Integer)
            }
        }
    )*};
}
integer_parameters!(i32, u32, u64);

impl Parameter for String {
    const KIND: Kind = Kind::Text;

    fn from_value(value: &Value) -> Option<Self> {
        if let Value::Text(text) = value { Some(text.clone()) } else { None }
    }

    fn to_value(&self) -> Value {
        Value::Text(self.clone())
    }
}

/// Declares an enum whose variants are a parameter's words.
macro_rules! choice {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $word:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name {
            $($(#[$variant_doc])* $variant,)*
        }

        impl $name {
            /// The word that users write.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)*
                }
            }
        }

        impl super::value::Parameter for $name {
            const KIND: super::Kind = super::Kind::Choice(&[$($word),*]);

            fn from_value(value: &super::Value) -> Option<Self> {
                match value {
                    $(super::Value::Text(word) if word == $word => Some(Self::$variant),)*
                    _ => None,
                }
            }

            fn to_value(&self) -> super::Value {
                super::Value::Text(self.name().into())
            }
        }
    };
}
pub(super) use choice;
