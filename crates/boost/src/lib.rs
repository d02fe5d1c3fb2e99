//! Sapwood's boosting engine: bins, histograms, splits, growth and prediction.
//!
//! Work is spread over the threads of [`sapwood_core::threads::Threads::install`], and runs on
//! the calling thread outside it.

mod fit;
mod model;
mod params;
mod predict;
mod problem;
mod trainer;

pub use fit::{Curve, Ending, Fitted, Phase, Progress, Snapshot, Start, fit};
pub use model::{Branch, Ensemble, Missing, Node, Rule, Split, Threshold, Tree};
pub use params::{
    ColumnRef, Declaration, GrowPolicy, Kind, Multiclass, Objective, Params, Pruning, Value,
};
pub use predict::{Output, Predictor};
pub use problem::{Data, Problem};
pub use trainer::{Stats, Stepped, Trainer};
