//! The levels of a category and the classes of a target, which match by value.

use std::fmt;
use std::hash::BuildHasher;
use std::ops::Deref;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use sapwood_core::MISSING_LEVEL;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::raw::{Held, Value};
use crate::text::Answer;
use crate::{Error, Lookup, Result, Scalar, text};

/// One value of a category, or one class, in the type that it first came in.
#[derive(Clone, Debug, PartialEq)]
pub enum Level {
    /// True or false.
    Bool(bool),
    /// A whole number.
    Integer(i64),
    /// Any number but NaN.
    Float(f64),
    /// Text. A date is kept as its ISO text.
    Text(String),
}

impl Level {
    pub(crate) fn value(&self) -> Value<'_> {
        match *self {
            Self::Bool(truth) => Value::Bool(truth),
            Self::Integer(number) => Value::Integer(number),
            Self::Float(number) => Value::float(number),
            Self::Text(ref text) => Value::Text(text),
        }
    }

    pub(crate) fn of(value: Value<'_>) -> Self {
        match value {
            Value::Bool(truth) => Self::Bool(truth),
            Value::Integer(number) => Self::Integer(number),
            Value::Float(number) => Self::Float(number),
            Value::Single(number) => Self::Float(widen(number)),
            Value::Cell(cell) => Self::Text(text::tidied(cell).into()),
            other => Self::Text(other.to_string()),
        }
    }

    /// What levels are sorted by: first all that reads as a number, then text.
    pub(crate) fn rank(&self) -> (bool, f64, i64) {
        match Key::loose(self.value()) {
            Some(Key::Integer(number)) => (false, number as f64, number),
            Some(Key::Float(bits)) => (false, f64::from_bits(bits), 0),
            _ => (true, 0.0, 0),
        }
    }

    pub(crate) fn as_text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }
}

impl From<Level> for Scalar<'_> {
    fn from(level: Level) -> Self {
        match level {
            Level::Bool(truth) => Self::Bool(truth),
            Level::Integer(number) => Self::Integer(number),
            Level::Float(number) => Self::Float(number),
            Level::Text(text) => Self::Text(text.into()),
        }
    }
}

impl fmt::Display for Level {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value().fmt(formatter)
    }
}

/// A value's identity as a level.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Key<'a> {
    Integer(i64),
    Float(u64),
    Text(&'a str),
    Time(i128),
}

impl<'a> Key<'a> {
    /// 7, 7.0 and "7" share a key. "007" has its own.
    #[inline]
    pub fn exact(value: Value<'a>) -> Option<Self> {
        Some(match value {
            Value::Missing | Value::List => return None,
            Value::Bool(truth) => Self::Integer(truth.into()),
            Value::Integer(number) => Self::Integer(number),
            Value::Float(number) => Self::of_float(number),
            Value::Single(number) => Self::of_float(widen(number)),
            Value::Time(nanoseconds) | Value::Duration(nanoseconds) => Self::Time(nanoseconds),
            Value::Text(text) | Value::Cell(text) => match text::canonical_number(text) {
                Some(Value::Integer(number)) => Self::Integer(number),
                Some(Value::Float(number)) => Self::of_float(number),
                _ => Self::Text(text),
            },
        })
    }

    /// The key of what another reader might have made of the same text.
    pub fn loose(value: Value<'a>) -> Option<Self> {
        let Some(text) = value.text() else { return Self::exact(value) };
        let reading = text::plain_number(text)
            .filter(|&number| number != Value::Missing)
            .or_else(|| text::boolean(text).map(Value::Bool))
            .or_else(|| text::iso_time(text).or_else(|| text::duration(text)).map(Value::Time));
        Self::exact(reading.unwrap_or(Value::Text(text)))
    }

    fn of_float(number: f64) -> Self {
        let whole = number as i64;
        if whole as f64 == number { Self::Integer(whole) } else { Self::Float(number.to_bits()) }
    }
}

/// The double that is spelt like this single, so that 0.1 is one level in both.
fn widen(number: f32) -> f64 {
    if number.fract() == 0.0 { number.into() } else { number.to_string().parse().unwrap_or(0.0) }
}

/// Distinct levels in the order of their codes, with an index to find them by value.
#[derive(Clone, Default)]
pub struct Levels {
    levels: Vec<Level>,
    hasher: RandomState,
    by_exact_key: HashTable<u32>,
    /// The levels whose loose key differs from their exact one.
    by_loose_key: HashTable<u32>,
    lookup: Lookup,
}

impl Levels {
    /// Keeps the order given, and refuses two levels of one value.
    pub fn new(levels: Vec<Level>) -> Result<Self> {
        let hasher = RandomState::default();
        let exact = |code: &u32| Key::exact(levels[*code as usize].value());
        let loose = |code: &u32| Key::loose(levels[*code as usize].value());
        let (mut by_exact_key, mut by_loose_key) =
            (HashTable::with_capacity(levels.len()), HashTable::new());
        for (code, level) in (0..).zip(&levels) {
            let key = exact(&code);
            let rehash = |other: &u32| hasher.hash_one(exact(other));
            match by_exact_key.entry(hasher.hash_one(key), |other| exact(other) == key, rehash) {
                Entry::Vacant(entry) if key.is_some() => entry.insert(code),
                _ => return Err(Error::Data(format!("the level {level:?} is repeated or NaN"))),
            };
            if loose(&code) != key {
                let hash = |code: &u32| hasher.hash_one(loose(code));
                by_loose_key.insert_unique(hash(&code), code, hash);
            }
        }
        Ok(Self { levels, hasher, by_exact_key, by_loose_key, lookup: Lookup::Value })
    }

    /// The same levels, which the values of a category's column find in this way.
    #[must_use]
    pub fn with_lookup(self, lookup: Lookup) -> Self {
        Self { lookup, ..self }
    }

    /// How the values of a category's column find their levels.
    pub fn lookup(&self) -> Lookup {
        self.lookup
    }

    /// The position of the level that has this value.
    pub fn position(&self, level: &Level) -> Option<usize> {
        Some(self.code(level.value())).filter(|&code| code != MISSING_LEVEL).map(|it| it as usize)
    }

    /// The code of a value, or [`MISSING_LEVEL`] if it is missing or unseen.
    #[inline]
    pub(crate) fn code(&self, value: Value<'_>) -> u32 {
        let code = Key::exact(value).and_then(|key| {
            self.exactly(key).or_else(|| self.loosely(value)).or_else(|| self.by_truth(value))
        });
        code.unwrap_or(MISSING_LEVEL)
    }

    #[inline]
    fn exactly(&self, key: Key<'_>) -> Option<u32> {
        let matches = |&code: &u32| match (key, &self.levels[code as usize]) {
            (Key::Text(text), Level::Text(level)) => text == level,
            (_, level) => Key::exact(level.value()) == Some(key),
        };
        self.by_exact_key.find(self.hasher.hash_one(Some(key)), matches).copied()
    }

    /// Finds another spelling of yes or no, if those are the two levels.
    fn by_truth(&self, value: Value<'_>) -> Option<u32> {
        let [first, second] = &self.levels[..] else { return None };
        let (answer, levels) =
            (Answer::of(value)?, [Answer::of(first.value())?, Answer::of(second.value())?]);
        let code = levels.iter().position(|&level| answer.agrees_with(level))?;
        (levels[0].truth != levels[1].truth).then_some(code as u32)
    }

    /// Finds a value whose type has drifted, such as 7 for the level "007", if one level fits.
    fn loosely(&self, value: Value<'_>) -> Option<u32> {
        if let Some(tidied) = value.text().map(text::tidied)
            && let Some(code) = self.exactly(Key::exact(Value::Text(&tidied))?)
        {
            return Some(code);
        }
        let key = Key::loose(value).filter(|_| !value.is_missing())?;
        let alike = self.by_loose_key.iter_hash(self.hasher.hash_one(Some(key))).copied();
        let alike =
            alike.filter(|&code| Key::loose(self.levels[code as usize].value()) == Some(key));
        // Two strings of frames are literal, so neither has drifted.
        let mut codes = alike.chain(self.exactly(key)).filter(|&code| {
            !matches!((value, &self.levels[code as usize]), (Value::Text(_), Level::Text(_)))
        });
        codes.next().filter(|_| codes.next().is_none())
    }
}

impl Serialize for Levels {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter().map(|level| Held::from(level.value())))
    }
}

impl<'de> Deserialize<'de> for Levels {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let values = Vec::<Held>::deserialize(deserializer)?;
        let levels = values.iter().map(|held| Level::of(held.value())).collect();
        Self::new(levels).map_err(serde::de::Error::custom)
    }
}

impl Deref for Levels {
    type Target = [Level];

    fn deref(&self) -> &[Level] {
        &self.levels
    }
}

impl PartialEq for Levels {
    fn eq(&self, other: &Self) -> bool {
        self.levels == other.levels && self.lookup == other.lookup
    }
}

impl fmt::Debug for Levels {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.levels.fmt(formatter)
    }
}
