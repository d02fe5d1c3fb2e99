//! A model in formats that other tools read.

mod dump;
mod onnx;
mod xgboost;

use std::fmt;
use std::path::Path;
use std::str::FromStr;

pub use sapwood_foreign::Exported;

use crate::save::save;
use crate::{Error, Model, Result};

/// What [`Model::export`] writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ExportFormat {
    /// An ONNX graph that reads the model's own columns.
    Onnx,
    /// XGBoost's JSON.
    XgBoost,
    /// Sapwood's documented dump of all that a prediction depends on.
    Json,
}

impl ExportFormat {
    /// Every format.
    pub const ALL: &[Self] = &[Self::Onnx, Self::XgBoost, Self::Json];

    /// What Python and the command line call it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Onnx => "onnx",
            Self::XgBoost => "xgboost",
            Self::Json => "json",
        }
    }

    /// The format that a path's extension names.
    pub fn from_path(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let named = path.extension().and_then(|extension| extension.to_str()?.parse().ok());
        named.ok_or_else(|| {
            let (path, names) = (path.display(), Self::names());
            Error::parameter("format", format!("is needed to write {path}: one of {names}"))
        })
    }

    fn names() -> String {
        Self::ALL.iter().map(|format| format.name()).collect::<Vec<_>>().join(", ")
    }

    /// The refusal of a model that has `what`.
    pub(crate) fn refuse(self, what: impl Into<String>) -> Error {
        Error::Unexportable { format: self, what: what.into() }
    }
}

impl FromStr for ExportFormat {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = Self::ALL.iter().find(|format| format.name().eq_ignore_ascii_case(name));
        found.copied().ok_or_else(|| {
            Error::parameter("format", format!("must be one of {}, not {name:?}", Self::names()))
        })
    }
}

impl fmt::Display for ExportFormat {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Onnx => "ONNX",
            Self::XgBoost => "XGBoost's format",
            Self::Json => "the format of the JSON dump",
        })
    }
}

impl Model {
    /// Writes the model in another format, atomically, and returns its [`Exported::notes`].
    ///
    /// What the format cannot express is [`Error::Unexportable`], and nothing is written.
    pub fn export(&self, path: impl AsRef<Path>, format: ExportFormat) -> Result<Vec<String>> {
        let Exported { bytes, notes } = self.export_bytes(format)?;
        save(path.as_ref(), bytes).map(|()| notes)
    }

    /// What [`Self::export`] would write and return.
    pub fn export_bytes(&self, format: ExportFormat) -> Result<Exported> {
        match (format, self.beyond_trees()) {
            (_, Some(what)) => Err(format.refuse(what)),
            (ExportFormat::Onnx, None) => onnx::export(self),
            (_, None) if !self.dense_members().is_empty() => {
                Err(format.refuse("linear or MLP members"))
            }
            (ExportFormat::XgBoost, None) => xgboost::export(self),
            (ExportFormat::Json, None) => Ok(dump::export(self)),
        }
    }

    /// Names a part of the model, other than trees, dense members and derived features, that
    /// changes predictions.
    fn beyond_trees(&self) -> Option<String> {
        let first = self.before().iter().chain(self.after()).next();
        first.map(|op| format!("ops, such as `{}`", op.name()))
    }
}
