//! Fast, accurate and reproducible boosted trees for tables.
//!
//! ```
//! use sapwood::{Dataset, Fit, Model, Table, ndarray::Array2};
//!
//! let x = Array2::from_shape_fn((500, 2), |(row, column)| (row * (column + 3) % 17) as f64);
//! let y: Vec<f64> = x.rows().into_iter().map(|row| row[0].sqrt() - row[1]).collect();
//! let table = Table::from(x.view()); // or `Table::read("data.csv", ..)` with `.target("y")`
//!
//! let model = Fit::new(Dataset::new(&table).target(&y)).run()?;
//! # let folder = tempfile::tempdir().unwrap();
//! # let path = folder.path().join("model.sapwood");
//! model.save(&path)?;
//!
//! let predicted = Model::load(&path)?.predict(&table)?.into_numbers().unwrap();
//! assert!((predicted[[7, 0]] - y[7]).abs() < 1.0);
//! # Ok::<(), sapwood::Error>(())
//! ```
//!
//! A [`Table`] holds columns and a [`Dataset`] says which of them to learn. [`Fit`] trains a
//! [`Model`] in one call, or makes a [`Trainer`] that takes one step at a time.

mod blocks;
mod checkpoint;
mod class_weights;
mod constraints;
mod dataset;
mod dense;
mod derive;
mod description;
mod error;
mod evaluate;
pub mod explain;
mod export;
mod file;
mod fit;
mod folds;
mod import;
mod layout;
mod model;
pub mod ops;
mod predict;
pub mod report;
pub mod retriever;
mod save;
pub mod search;
mod signature;
mod task;
mod trainer;
mod worker;

pub use dataset::{Block, Blocks, Columns, Dataset, Files};
pub use dense::DenseMember;
pub use description::{Description, HeldOut};
pub use error::{Error, Result};
pub use export::{ExportFormat, Exported};
pub use file::{FORMAT_VERSION, Fault};
pub use fit::{Fit, FoldScores};
pub use model::Model;
pub use ndarray;
pub use predict::Prediction;
pub use sapwood_boost::{
    Branch, ClassWeights, ColumnRef, Curve, Declaration, Directions, Ending, Ensemble, GrowPolicy,
    Kind, Missing, Multiclass, Node, Objective, Params, Phase, Progress, Pruning, Quantiles, Rule,
    Size, Split, Stats, Stepped, Threshold, Tree, Value,
};
pub use sapwood_core::metric::Metric;
pub use sapwood_core::threads::Threads;
pub use sapwood_core::{Cancel, Link, SparseRows, SparseValues};
pub use sapwood_dense::Network;
pub use sapwood_foreign::{Error as ImportFault, Library, level_to_json};
pub use sapwood_table as table;
pub use sapwood_table::{Level, RawColumn, ReadOptions, Schema, Table};
pub use task::Task;
pub use trainer::Trainer;
pub use worker::{Peers, Worker};

/// What a loss or a metric of the caller's own is written with.
pub mod custom {
    pub use sapwood_core::loss::{CustomLoss, Derivatives};
    pub use sapwood_core::metric::{AnyMetric, CustomMetric};
    pub use sapwood_core::{Error, Labels, Result};
}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/rust.md")]
struct ManualPage;
