//! Reads and writes the untyped values that Python, JSON and files hand over.

use sapwood_boost::Value;

pub(crate) fn map<'n>(fields: impl IntoIterator<Item = (&'n str, Value)>) -> Value {
    Value::Map(fields.into_iter().map(|(name, value)| (Value::Text(name.into()), value)).collect())
}

/// The entries of a map whose keys are all text.
pub(crate) fn entries(value: &Value) -> Option<Vec<(&str, &Value)>> {
    let Value::Map(entries) = value else { return None };
    entries.iter().map(|(key, value)| Some((text(key)?, value))).collect()
}

/// A list's items, or else the one value.
pub(crate) fn items(value: &Value) -> &[Value] {
    if let Value::List(items) = value { items } else { std::slice::from_ref(value) }
}

pub(crate) fn text(value: &Value) -> Option<&str> {
    if let Value::Text(text) = value { Some(text) } else { None }
}

pub(crate) fn flag(value: &Value) -> Option<bool> {
    value.to_string().to_ascii_lowercase().parse().ok()
}

pub(crate) fn whole(value: &Value) -> Option<u32> {
    value.to_string().parse().ok()
}

/// A finite number that is not negative.
pub(crate) fn amount(value: &Value) -> Option<f64> {
    value.to_string().parse().ok().filter(|number| (0.0..=f64::MAX).contains(number))
}
