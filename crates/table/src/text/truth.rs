//! Yes and no in words.

use crate::raw::Value;

const FAMILIES: [[&str; 2]; 2] = [["false", "true"], ["no", "yes"]];

/// `true` or `false`, which are booleans wherever they stand.
pub(crate) fn boolean(text: &str) -> Option<bool> {
    FAMILIES[0].iter().position(|word| word.eq_ignore_ascii_case(text)).map(|at| at == 1)
}

/// A word or an initial that says yes or no, if the rest of its column does too.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Answer {
    pub truth: bool,
    /// Which pair of words it is from; `None` for a boolean, a 0 or a 1.
    pub family: Option<usize>,
    is_initial: bool,
}

impl Answer {
    pub fn of(value: Value<'_>) -> Option<Self> {
        let typed = |truth| Some(Self { truth, family: None, is_initial: false });
        let text = match value {
            Value::Bool(truth) => return typed(truth),
            Value::Integer(0) | Value::Float(0.0) | Value::Single(0.0) => return typed(false),
            Value::Integer(1) | Value::Float(1.0) | Value::Single(1.0) => return typed(true),
            _ => value.text()?,
        };
        if let "0" | "1" = text {
            return typed(text == "1");
        }
        let is_initial = text.len() == 1;
        let spells =
            |word: &&str| text.eq_ignore_ascii_case(if is_initial { &word[..1] } else { word });
        let at = FAMILIES.as_flattened().iter().position(spells)?;
        Some(Self { truth: at % 2 == 1, family: Some(at / 2), is_initial })
    }

    /// Whether this says what a `level` does. Beside `t` and `f`, an `n` may be a third code.
    pub fn agrees_with(self, level: Self) -> bool {
        let are_codes = self.is_initial && level.is_initial && self.family != level.family;
        self.truth == level.truth && !are_codes
    }
}
