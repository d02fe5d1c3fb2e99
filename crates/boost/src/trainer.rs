use crate::{Ensemble, Params, Problem};
use sapwood_core::{Error, Result};
/// The six counters of an ensemble in training. The bias counts as a tree of one layer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stats {
    /// Finished trees.
    pub num_trees: u64,
    /// Layers grown, pruned ones included.
    pub num_layers: u64,
    /// All trees, open ones included.
    pub active_tree: u64,
    /// Layers of the last tree.
    pub active_layer: u64,
    /// Trees begun, those that found no split included.
    pub attempted_trees: u64,
    /// Layers tried.
    pub attempted_layers: u64,
}
/// What a step did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stepped {
    /// One round of centring; `done` if it was the last.
    Centred {
        /** Whether centring has ended. */
        done: bool,
    },
    /// One layer; `round_ended` if it closed the round's trees.
    Grew {
        /** Whether the round has ended. */
        round_ended: bool,
    },
}
/// Training one step at a time. Owns its binned copy of the data; Send + Sync.
pub struct Trainer;
impl Trainer {
    /// Bins the data.
    pub fn new(_problem: &Problem<'_>, _params: &Params) -> Result<Self> {
        Err(Error::Cancelled)
    }
    /// Centres while the bias needs it, then grows. A stale `stamp` is an error that changes nothing.
    pub fn step(&mut self, _stamp: Option<u64>, _learning_rate: Option<f64>) -> Result<Stepped> {
        Err(Error::Cancelled)
    }
    /// One round of centring. An error once a tree has been begun.
    pub fn center(&mut self, _stamp: Option<u64>) -> Result<Stepped> {
        Err(Error::Cancelled)
    }
    /// One layer. Ends centring if it was still going.
    pub fn grow(&mut self, _stamp: Option<u64>, _learning_rate: Option<f64>) -> Result<Stepped> {
        Err(Error::Cancelled)
    }
    /// The current stamp.
    pub fn stamp(&self) -> u64 {
        0
    }
    /// The six counters.
    pub fn stats(&self) -> Stats {
        Stats::default()
    }
    /// How many replies from shards were dropped for an old stamp.
    pub fn stale_statistics(&self) -> u64 {
        0
    }
    /// The rounds finished.
    pub fn rounds(&self) -> u32 {
        0
    }
    /// The parameters with every automatic choice filled in.
    pub fn params(&self) -> &Params {
        unreachable!()
    }
    /// The model so far, open trees included.
    pub fn ensemble(&self) -> Ensemble {
        unreachable!()
    }
}
