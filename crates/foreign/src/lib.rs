//! The model files of XGBoost, LightGBM and CatBoost.
//!
//! Each reader turns its library's rules into the one form of tree: a comparison of 32-bit floats
//! becomes a threshold on the unrounded value, and a set of categories always goes left.

mod catboost;
mod draft;
mod error;
mod goal;
mod json;
mod lightgbm;
mod single;
mod tree;
mod ubjson;
mod xgboost;

use std::collections::BTreeMap;
use std::fmt;

pub use error::{Error, Result};
pub use json::level_to_json;
use sapwood_boost::{Ensemble, Params};
use sapwood_core::Task;
use sapwood_table::{Levels, Schema};
use serde::de::IgnoredAny;
pub use xgboost::{Exportable, Exported, write as write_xgboost};

/// A library whose models can be imported.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Library {
    /// XGBoost, from JSON or UBJSON.
    XgBoost,
    /// LightGBM, from text.
    LightGbm,
    /// CatBoost, from JSON.
    CatBoost,
}

impl fmt::Display for Library {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::XgBoost => "XGBoost",
            Self::LightGbm => "LightGBM",
            Self::CatBoost => "CatBoost",
        })
    }
}

/// Another library's model. Its trees have yet to be validated against its columns and task.
#[derive(Clone, Debug)]
pub struct Imported {
    /// Where it comes from.
    pub library: Library,
    /// The columns, one for each feature.
    pub schema: Schema,
    /// What it predicts.
    pub task: Task,
    /// Empty unless the task is classification.
    pub classes: Levels,
    /// The number of target columns.
    pub targets: usize,
    /// The trees.
    pub ensemble: Ensemble,
    /// The loss, and any constraints that further training must keep.
    pub params: Params,
    /// Whether Sapwood lacks its loss, so that the one in `params` only shares its link.
    pub has_other_loss: bool,
}

enum Form {
    Json,
    Ubjson,
    LightGbm,
}

/// How many of a file's first bytes [`check_start`] needs.
pub const START_BYTES: usize = 256;

/// Refuses a file that no reader takes by its first bytes, before the rest is read.
pub fn check_start(start: &[u8]) -> Result<()> {
    form(text_start(start)).map(|_| ())
}

/// Passes over what an editor may put before a text.
fn text_start(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).trim_ascii_start()
}

fn form(bytes: &[u8]) -> Result<Form> {
    Err(Error::Unrecognised(match bytes {
        [b'{', b'L' | b'l' | b'I' | b'U' | b'i' | b'#', ..] => return Ok(Form::Ubjson),
        [b'{', ..] => return Ok(Form::Json),
        [b't', b'r', b'e', b'e', b'\r' | b'\n' | b' ', ..] => return Ok(Form::LightGbm),
        [] => "is empty",
        [b'C', b'B', b'M', b'1', ..] => {
            "is in CatBoost's binary format; save the model with `format=\"json\"`"
        }
        [0x80, 2..=5, ..] => "is a pickle; load it in Python and call the model's `save_model`",
        [b'[', ..] | [b'b', b'o', b'o', b's', b't', b'e', b'r', b'[', ..] => {
            "looks like the result of XGBoost's `dump_model`, which lacks the objective and the \
             base score; use `save_model`"
        }
        _ if is_old_xgboost(bytes) => {
            "is in XGBoost's old binary format; load it in XGBoost and save it as .json or .ubj"
        }
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => "is UTF-16 text, but a model's text is UTF-8",
        [0x1f, 0x8b, ..] | [b'P', b'K', 3, 4, ..] => "is compressed; unpack it first",
        _ => NO_MODEL,
    }))
}

const NO_MODEL: &str = "is not a model of Sapwood, XGBoost (JSON or UBJSON), LightGBM (text) or \
                        CatBoost (JSON)";

/// That format names its booster after a block of fixed size.
fn is_old_xgboost(bytes: &[u8]) -> bool {
    let start = &bytes[..bytes.len().min(START_BYTES)];
    start.starts_with(b"binf") || start.windows(7).any(|word| word == b"\0gbtree")
}

/// Reads a model file of any of the libraries, which it tells apart by content.
pub fn read(bytes: &[u8]) -> Result<Imported> {
    let bytes = text_start(bytes);
    match form(bytes)? {
        Form::LightGbm => lightgbm::read(bytes),
        Form::Ubjson => xgboost::read(ubjson::parse(bytes)?),
        Form::Json => {
            let text = json::standard(bytes);
            let keys: BTreeMap<String, IgnoredAny> = json::parse(&text)?;
            if keys.contains_key("learner") {
                xgboost::read(json::parse(&text)?)
            } else if keys.contains_key("features_info") {
                catboost::read(json::parse(&text)?)
            } else if keys.contains_key("tree_info") {
                let problem = "is the result of LightGBM's `dump_model`; use `save_model`";
                Err(Error::Unrecognised(problem))
            } else if keys.contains_key("sapwood_dump") {
                Err(Error::Unrecognised("is a JSON dump of a Sapwood model; use the model file"))
            } else {
                Err(Error::Unrecognised(NO_MODEL))
            }
        }
    }
}
