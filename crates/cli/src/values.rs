//! The untyped values of parameters, to and from JSON and TOML.

use sapwood::Value;
use serde_json::{Value as Json, json};

pub fn to_json(value: &Value) -> Json {
    match value {
        Value::Bool(truth) => json!(truth),
        Value::Integer(number) => json!(number),
        Value::Float(number) => json!(number),
        Value::Text(text) => json!(text),
        Value::List(items) => items.iter().map(to_json).collect(),
        Value::Map(entries) => {
            entries.iter().map(|(key, item)| (key.to_string(), to_json(item))).collect()
        }
    }
}

pub fn from_json(json: Json) -> Value {
    match json {
        Json::Bool(truth) => Value::Bool(truth),
        Json::Number(number) => match (number.as_i64(), number.as_f64()) {
            (Some(whole), _) => Value::Integer(whole),
            (None, float) => Value::Float(float.unwrap_or(f64::NAN)),
        },
        Json::String(text) => Value::Text(text),
        Json::Null => Value::Text("null".into()),
        Json::Array(items) => Value::List(items.into_iter().map(from_json).collect()),
        Json::Object(fields) => Value::Map(
            fields.into_iter().map(|(key, it)| (Value::Text(key), from_json(it))).collect(),
        ),
    }
}

pub fn from_toml(entry: toml::Value) -> Value {
    match entry {
        toml::Value::Boolean(truth) => Value::Bool(truth),
        toml::Value::Integer(number) => Value::Integer(number),
        toml::Value::Float(number) => Value::Float(number),
        toml::Value::String(text) => Value::Text(text),
        toml::Value::Datetime(time) => Value::Text(time.to_string()),
        toml::Value::Array(items) => Value::List(items.into_iter().map(from_toml).collect()),
        toml::Value::Table(entries) => Value::Map(
            entries.into_iter().map(|(key, entry)| (Value::Text(key), from_toml(entry))).collect(),
        ),
    }
}
