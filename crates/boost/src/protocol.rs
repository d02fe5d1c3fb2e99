//! The messages between the grower, which owns the ensemble, and a shard, which owns rows.

use std::sync::Arc;

use sapwood_core::Result;

use crate::bins::Test;
use crate::constraints::Place;
use crate::split::{Candidate, TreeFeatures, Values};

/// A node's way from the root: a leading 1, then a 0 for each left turn and a 1 for each right.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Path(pub u64);

impl Path {
    pub const ROOT: Self = Self(1);

    pub fn depth(self) -> u32 {
        self.0.ilog2()
    }

    pub fn children(self) -> [Self; 2] {
        [Self(2 * self.0), Self(2 * self.0 + 1)]
    }

    /// This node, then each one above it.
    pub fn lineage(self) -> impl Iterator<Item = Self> {
        (0..=self.depth()).map(move |up| Self(self.0 >> up))
    }
}

/// A change that a shard makes to its rows.
pub(crate) enum Step {
    /// Replaces the bias.
    Bias(Vec<f64>),
    /// Forgets the open trees, and puts every row at the root of this round's.
    BeginRound(u32),
    /// For each open tree, what it now adds to the scores of the rows under each of its leaves,
    /// by ascending path. A tree with no entries is unchanged.
    Credit(Vec<Vec<(Path, Values)>>),
    /// Adds to the scores what some finished trees give.
    Replay(Vec<Replayed>),
}

/// A finished tree in terms of bins.
pub(crate) struct Replayed {
    pub first_output: usize,
    pub nodes: Vec<ReplayedNode>,
}

pub(crate) enum ReplayedNode {
    Branch(Test, [u32; 2]),
    Leaf(Values),
}

/// A question to a shard.
pub(crate) enum Query {
    /// Each output's summed gradient and Hessian, for centring the bias.
    Totals,
    /// The quantile of the residuals under each of some ascending paths of each open tree.
    Quantiles { layer: u32, trees: Vec<Vec<Path>> },
    /// Work on each of the round's trees.
    Grow {
        /// Counts the round's layers from 0.
        layer: u32,
        /// Whether the shard may go on splitting by its own candidates, down to the depth limit.
        /// A subtree then stays in cache, and the tree is the same.
        runs_ahead: bool,
        trees: Vec<Orders>,
    },
}

/// What to do in one tree.
pub(crate) struct Orders {
    pub features: Arc<TreeFeatures>,
    pub work: Work,
}

pub(crate) enum Work {
    /// Report on these leaves.
    Examine(Vec<Place>),
    /// Move these leaves' rows to their children. Report on both children of each, in turn.
    Split(Vec<(Place, Candidate)>),
}

/// What a shard knows of a node.
#[derive(Debug)]
pub(crate) struct Finding {
    pub rows: u32,
    /// The Newton step, within the node's bounds.
    pub step: Values,
    /// Whether the node's splits have been searched.
    pub examined: bool,
    pub candidate: Option<Candidate>,
    /// The children under `candidate`, if the shard ran ahead.
    pub children: Option<Box<[Finding; 2]>>,
}

pub(crate) enum Answer {
    Totals(Vec<[f64; 2]>),
    Quantiles(Vec<Vec<Values>>),
    /// For each tree, in the order of its [`Work`].
    Findings(Vec<Vec<Finding>>),
}

/// An answer with the stamp of the query that it belongs to.
pub(crate) struct Stamped {
    pub stamp: u64,
    pub answer: Answer,
}

/// The owner of some rows: their bins, scores and derivatives, and the node that each is in.
pub(crate) trait Shard {
    fn apply(&mut self, step: Step);

    /// The answers that have arrived. Late ones to earlier queries may be among them.
    fn ask(&mut self, stamp: u64, query: Query) -> Result<Vec<Stamped>>;
}
