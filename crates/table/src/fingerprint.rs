//! A hash of each value that is the same in a file and in the frame that was read from it.
//! Stored models depend on it, so it is permanent.

use std::num::NonZeroU64;

use sapwood_core::random::{self, Purpose};

use crate::levels::Key;
use crate::raw::Value;
use crate::{Result, TableColumn, text};

/// More digits than any 64-bit integer has are a code, whose ends a float would lose.
const LONGEST_INTEGER: usize = 20;

impl TableColumn<'_> {
    /// Each row's hash, unless its value is missing. Values that a category could take for one
    /// level, such as 7, 7.0 and "7", or a date and its ISO text, have one hash.
    pub fn fingerprints(&self) -> Result<Vec<Option<NonZeroU64>>> {
        let hashes = self.raw().map(
            #[inline(always)]
            |value| match value {
                Value::List => Err("has a list where a single value belongs".into()),
                _ if value.is_missing() => Ok(None),
                Value::Text(text) | Value::Cell(text) => Ok(of_text(text)),
                _ => Ok(Key::loose(value).map(of_key)),
            },
        );
        hashes.map_err(|fault| self.blame(fault))
    }
}

#[inline]
fn of_text(spelt: &str) -> Option<NonZeroU64> {
    let tidied = text::tidied(spelt);
    // Of what reads as more than text, only true, false, inf and nan start with a letter.
    let is_word = match tidied.as_bytes().first()?.to_ascii_lowercase() {
        b't' | b'f' | b'i' | b'n' if tidied.len() <= "infinity".len() => false,
        first => first.is_ascii_alphabetic(),
    };
    if is_word || (tidied.len() > LONGEST_INTEGER && tidied.bytes().all(|it| it.is_ascii_digit())) {
        return Some(of_key(Key::Text(&tidied)));
    }
    Key::loose(Value::Text(&tidied)).map(of_key)
}

#[inline]
fn of_key(key: Key<'_>) -> NonZeroU64 {
    let start = |kind| random::Key::new(kind, Purpose::RowSample);
    let bits = match key {
        Key::Integer(number) => start(0).bits(number as u64),
        Key::Float(bits) => start(1).bits(bits),
        Key::Time(nanoseconds) => {
            start(2).with((nanoseconds >> 64) as u64).bits(nanoseconds as u64)
        }
        Key::Text(text) => {
            let (words, rest) = text.as_bytes().as_chunks();
            let key = words.iter().fold(start(3), |key, word| key.with(u64::from_le_bytes(*word)));
            key.bits(rest.iter().fold(1, |word, &byte| word << 8 | u64::from(byte)))
        }
    };
    NonZeroU64::new(bits).unwrap_or(NonZeroU64::MIN)
}
