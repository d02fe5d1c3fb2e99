//! `Retriever`, `TreeIndex` and `LayerSampler`.

mod ids;
mod index;
mod model;

pub use index::{PyLayerSampler, PyTreeIndex};
pub use model::{PyRetriever, holds_retriever, later_events};
