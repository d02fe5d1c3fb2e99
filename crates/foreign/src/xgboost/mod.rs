//! XGBoost's JSON and UBJSON.
//!
//! It rounds a value to 32 bits and goes left if that is below the condition. The categories that
//! a split lists go right. A missing value follows `default_left`.

mod document;
mod objective;
mod read;
mod write;
mod write_tree;

pub(crate) use read::read;
pub use write::{Exportable, Exported, write};

/// The attribute in which an export keeps the classes, since XGBoost knows only their positions.
const CLASSES: &str = "sapwood_classes";
