//! Sapwood's boosting engine: bins, histograms, splits, growth and prediction.
//!
//! Work is spread over the threads of [`sapwood_core::threads::Threads::install`], and runs on
//! the calling thread outside it.

mod aligned;
mod bins;
mod constraints;
mod dataset;
pub mod explain;
mod fit;
mod grower;
mod histogram;
mod model;
mod objective;
mod params;
mod plan;
mod predict;
mod problem;
mod protocol;
mod shard;
pub mod shared;
mod split;
#[cfg(test)]
mod tests;
mod trainer;

pub use fit::{
    Curve, Ending, Fitted, Observer, Phase, Progress, SMALL_TABLE_ROWS, Snapshot, Start, fit,
};
pub use grower::{Stats, Stepped};
pub use model::{Branch, Ensemble, Missing, Node, Rule, Split, Threshold, Tree};
pub use params::{
    ClassWeights, ColumnRef, Declaration, Directions, GrowPolicy, Kind, Multiclass, Objective,
    Params, Pruning, Quantiles, Size, Value,
};
pub use predict::{Output, Predictor};
pub use problem::{Data, Problem};
pub use trainer::Trainer;
