//! `Retriever`, `TreeIndex` and `LayerSampler`.

mod arguments;
mod ids;
mod index;
mod model;
mod sampler;

pub use index::PyTreeIndex;
pub use model::{PyRetriever, holds_retriever, later_events};
pub use sampler::PyLayerSampler;
