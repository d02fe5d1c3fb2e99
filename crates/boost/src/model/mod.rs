//! The one form of tree that training produces, files store and prediction is compiled from.

mod ensemble;
mod partition;
mod split;
mod tree;

pub use ensemble::Ensemble;
pub(crate) use ensemble::diverged;
pub(crate) use partition::check_kind;
pub use split::{Missing, Rule, Split, Threshold};
pub use tree::{Branch, Node, Tree};
