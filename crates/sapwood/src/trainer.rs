use std::borrow::Cow;

use sapwood_boost::{Stats, Stepped, Tree};
use sapwood_core::threads::Threads;
use sapwood_table::Table;

use crate::model::Record;
use crate::predict::tree_at;
use crate::signature::{Ops, Signature};
use crate::{Model, Result};

/// Training, one step at a time. [`Fit::trainer`](crate::Fit::trainer) makes one.
///
/// Every change advances the stamp. A step that names an earlier stamp fails with
/// [`Error::StaleStamp`](crate::Error::StaleStamp) and changes nothing. The trainer owns its
/// binned copy of the data, so the table need not outlive it.
pub struct Trainer {
    signature: Signature,
    record: Record,
    threads: Threads,
    engine: sapwood_boost::Trainer,
}

impl Trainer {
    pub(crate) fn new(
        signature: Signature,
        record: Record,
        threads: Threads,
        engine: sapwood_boost::Trainer,
    ) -> Self {
        Self { signature, record, threads, engine }
    }

    pub(crate) fn with_ops(mut self, ops: std::sync::Arc<Ops>) -> Self {
        self.signature.ops = Some(ops);
        self
    }

    /// One round of centring while the bias needs it, and after that one layer.
    pub fn step(&mut self, stamp: Option<u64>, learning_rate: Option<f64>) -> Result<Stepped> {
        Ok(self.threads.install(|| self.engine.step(stamp, learning_rate))?)
    }

    /// One round of centring. An error once a tree has been begun.
    pub fn center(&mut self, stamp: Option<u64>) -> Result<Stepped> {
        Ok(self.threads.install(|| self.engine.center(stamp))?)
    }

    /// One layer, at this learning rate or the parameter's. Ends centring if it was still going.
    pub fn grow(&mut self, stamp: Option<u64>, learning_rate: Option<f64>) -> Result<Stepped> {
        Ok(self.threads.install(|| self.engine.grow(stamp, learning_rate))?)
    }

    /// The current stamp.
    pub fn stamp(&self) -> u64 {
        self.engine.stamp()
    }

    /// The six counters of the ensemble.
    pub fn stats(&self) -> Stats {
        self.engine.stats()
    }

    /// How many sets of statistics were dropped for an old stamp.
    pub fn stale_statistics(&self) -> u64 {
        self.engine.stale_statistics()
    }

    /// The rounds finished.
    pub fn rounds(&self) -> u32 {
        self.engine.rounds()
    }

    /// The model so far, unfinished trees included. Later steps do not change it.
    pub fn model(&self) -> Model {
        let record = self.record.clone().with(self.engine.params().clone());
        let model = Model::new(self.signature.clone(), self.engine.ensemble(), record);
        model.with_threads(self.threads)
    }

    /// The node that each row reaches in the tree at this position, as far as it has grown.
    /// The tree after the last is empty, and has every row at node 0.
    pub fn partition(&self, tree: usize, table: &Table<'_>) -> Result<Vec<u32>> {
        let mut nodes = vec![0; table.rows()];
        self.resume_partition(tree, table, &mut nodes)?;
        Ok(nodes)
    }

    /// Moves each row on from its node in `nodes`, through the layers added since.
    /// An error leaves `nodes` as it was.
    pub fn resume_partition(
        &self,
        tree: usize,
        table: &Table<'_>,
        nodes: &mut [u32],
    ) -> Result<()> {
        let mut trees: Vec<_> = self.engine.trees().collect();
        let empty = Tree { round: 0, weight: 0.0, outputs: 0..0, nodes: vec![], values: vec![] };
        trees.extend((tree == trees.len()).then_some(Cow::Owned(empty)));
        let tree = tree_at(&trees, tree)?;
        let encode = || self.signature.columns(table);
        self.threads.install(|| Ok(tree.resume_partition(&encode()?, nodes)?))
    }
}
