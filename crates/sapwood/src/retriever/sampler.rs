//! Training rows for a scorer of (history, node), as arrays.

use ndarray::{Array1, Array2};
use sapwood_core::threads;
use sapwood_retrieval::{NO_ITEM, Sampler, in_blocks};
use sapwood_table::Level;

use super::{TreeIndex, shown};
use crate::{Error, Result};

/// Which rows each target gives.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sampling {
    /// The negatives on each level from `start_layer` down; 1 where the list runs out.
    pub negatives: Vec<usize>,
    /// The highest level that gives rows.
    pub start_layer: usize,
    /// Whether, above the leaves, a history holds its items' ancestors on the row's level.
    pub with_hierarchy: bool,
    /// Decides the negatives. 0 is a seed like any other.
    pub random_state: u64,
}

impl Default for Sampling {
    fn default() -> Self {
        Self { negatives: Vec::new(), start_layer: 1, with_hierarchy: false, random_state: 0 }
    }
}

/// Rows for some targets, each target's together. They go from the leaves up, and on each level
/// the node on the target's path comes before the negatives.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Samples {
    /// The ids of each row's history. Shorter histories are padded in front.
    pub histories: Array2<u64>,
    /// The id of each row's node.
    pub nodes: Array1<u64>,
    /// 1 for a node on the target's path, and 0 for a negative.
    pub labels: Array1<i8>,
}

/// TDM's layer-wise sampler. Negatives are uniform over the other nodes of a level, and may repeat.
///
/// It counts the targets that it has had, so batches give the rows that one call for all would.
#[derive(Clone, Debug)]
pub struct LayerSampler<T> {
    pub(super) tree: T,
    pub(super) sampler: Sampler,
    pub(super) sampling: Sampling,
    /// The number of targets so far, which with the seed decides the next draws.
    pub position: u64,
}

impl<T: std::ops::Deref<Target = TreeIndex> + Send + Sync> LayerSampler<T> {
    /// A sampler of a tree, or of a shared pointer to one.
    pub fn new(tree: T, sampling: Sampling) -> Result<Self> {
        let sampler = Sampler::new(
            tree.tree.shape(),
            &sampling.negatives,
            sampling.start_layer,
            sampling.random_state,
        )?;
        Ok(Self { tree, sampler, sampling, position: 0 })
    }

    /// The number of rows that each target gives.
    pub fn rows_per_target(&self) -> usize {
        self.sampler.rows_per_target()
    }

    /// The rows for each history and its target. It is parallel inside
    /// [`Threads::install`](crate::Threads::install), with the same result.
    pub fn sample(
        &mut self,
        histories: &[impl AsRef<[Level]> + Sync],
        targets: &[Level],
    ) -> Result<Samples> {
        if histories.len() != targets.len() {
            return Err(Error::Data(format!(
                "there are {} histories for {} targets",
                histories.len(),
                targets.len()
            )));
        }
        let mut ranks = vec![0; targets.len()];
        in_blocks(&mut ranks, 1, |at, rank| rank[0] = self.tree.rank_and_id(&targets[at]).0);
        if let Some(at) = ranks.iter().position(|&rank| rank == NO_ITEM) {
            return Err(Error::Data(format!(
                "the target at index {at} is {}, which is not in the tree",
                shown(&targets[at])
            )));
        }
        let width = histories.iter().map(|history| history.as_ref().len()).max().unwrap_or(0);
        let (each, rows) = (self.rows_per_target(), self.rows_per_target() * targets.len());
        let too_many = |_| {
            Error::Data(format!(
                "{rows} rows of {width} ids do not fit in memory; sample in batches"
            ))
        };
        let mut ids = bytemuck::try_zeroed_vec(rows.saturating_mul(width)).map_err(too_many)?;
        let mut nodes = bytemuck::try_zeroed_vec(rows).map_err(too_many)?;
        in_blocks(&mut ids, each * width, |at, ids| {
            let history = histories[at].as_ref();
            let padding =
                std::iter::repeat_n((NO_ITEM, self.tree.padding_id()), width - history.len());
            self.fill_histories(
                padding.chain(history.iter().map(|item| self.tree.rank_and_id(item))),
                ids,
            );
        });
        let labels = Vec::from_iter(self.sampler.labels().map(i8::from));
        let (labels, ()) = threads::join_if(
            true,
            || labels.repeat(targets.len()),
            || self.fill_nodes(&ranks, &mut nodes),
        );
        let histories = Array2::from_shape_vec((rows, width), ids).expect("it was sized so");
        Ok(Samples { histories, nodes: nodes.into(), labels: labels.into() })
    }

    pub(super) fn fill_nodes(&mut self, ranks: &[u32], nodes: &mut [u64]) {
        self.sampler.node_ids(&self.tree.tree, self.position, ranks, nodes);
        self.position += ranks.len() as u64;
    }

    /// Writes one target's histories, given the rank and id of each item.
    pub(super) fn fill_histories(
        &self,
        history: impl Iterator<Item = (u32, u64)>,
        ids: &mut [u64],
    ) {
        let (ranks, given): (Vec<_>, Vec<_>) = history.unzip();
        let padding = self.sampling.with_hierarchy.then(|| self.tree.padding_id());
        self.sampler.histories(&self.tree.tree, (&given, &ranks), padding, ids);
    }
}
