//! JSON as the libraries write it.

use std::borrow::Cow;

use sapwood_table::{Level, Levels};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Error, Result};

/// Stands for `NaN` and `Infinity`. As a 32-bit float it is infinite.
pub(crate) const NOT_FINITE: f64 = 1e300;

/// Respells those two words, which XGBoost and Python write and JSON lacks.
pub(crate) fn standard(text: &[u8]) -> Cow<'_, [u8]> {
    let (mut respelt, mut copied, mut at, mut in_string) = (Vec::new(), 0, 0, false);
    while let Some(&byte) = text.get(at) {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' => at += 1,
            b'N' | b'I' if !in_string => {
                let word: &[u8] = if byte == b'N' { b"NaN" } else { b"Infinity" };
                if text[at..].starts_with(word) {
                    respelt.extend(&text[copied..at]);
                    respelt.extend(format!("{NOT_FINITE:e}").bytes());
                    copied = at + word.len();
                    at = copied - 1;
                }
            }
            _ => {}
        }
        at += 1;
    }
    if copied == 0 { text.into() } else { [&respelt, &text[copied..]].concat().into() }
}

pub(crate) fn parse<T: DeserializeOwned>(text: &[u8]) -> Result<T> {
    serde_json::from_slice(text).map_err(|error| match error.is_eof() {
        true => Error::damaged("it is cut off"),
        false => Error::damaged(format!("{:.200}", error.to_string())),
    })
}

/// The levels or classes in a list, unless some are not plain values or are one level here.
pub(crate) fn levels(values: &[Value]) -> Option<Levels> {
    let level = |value: &Value| match value {
        Value::Bool(truth) => Some(Level::Bool(*truth)),
        Value::Number(it) => it.as_i64().map(Level::Integer).or(it.as_f64().map(Level::Float)),
        Value::String(text) => Some(Level::Text(text.clone())),
        _ => None,
    };
    Levels::new(values.iter().map(level).collect::<Option<_>>()?).ok()
}

/// A level in its own type. An infinite one, which JSON lacks, is the text `inf` or `-inf`.
pub fn level_to_json(level: &Level) -> Value {
    match level {
        Level::Bool(truth) => (*truth).into(),
        Level::Integer(number) => (*number).into(),
        Level::Float(number) if number.is_finite() => (*number).into(),
        other => other.to_string().into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_bare_words_are_respelt() {
        let text = br#"["NaN \" Infinity\\", NaN, -Infinity]"#;
        assert_eq!(&*standard(text), br#"["NaN \" Infinity\\", 1e300, -1e300]"#);
    }
}
