use std::borrow::Cow;
use std::sync::Arc;

use sapwood_core::{Cancel, Error, Result};

use crate::dataset::Dataset;
use crate::grower::{Grower, Stats, Stepped};
use crate::plan::Plan;
use crate::shard::SiteShard;
use crate::{Ensemble, Params, Problem, Tree, Value};

/// Training one step at a time: a round of centring, or a layer.
///
/// Its model after a number of rounds is that of [`fit`](crate::fit) with that `n_estimators`.
/// Unset parameters take their fixed defaults, and the caller decides when to stop.
pub struct Trainer {
    grower: Grower,
    shard: SiteShard,
}

impl Trainer {
    /// Bins the data, which need not outlive the trainer.
    pub fn new(problem: &Problem<'_>, params: &Params) -> Result<Self> {
        let (plan, cancel) = (Arc::new(Plan::new(problem, params, |_, _| ())?), Cancel::default());
        let dataset = Dataset::new(problem, &plan.params, plan.trees(), &cancel)?;
        Ok(Self {
            grower: Grower::new(&plan, &dataset.binned.layout, problem.training.features.count()),
            shard: SiteShard::new(&plan, &dataset, &[], &cancel),
        })
    }

    /// Centres while the bias needs it, then grows.
    ///
    /// A `stamp` that is not the present one is an error, and changes nothing.
    pub fn step(&mut self, stamp: Option<u64>, learning_rate: Option<f64>) -> Result<Stepped> {
        if self.grower.is_centring() {
            self.check(stamp, learning_rate)?;
            self.center(stamp)
        } else {
            self.grow(stamp, learning_rate)
        }
    }

    /// Takes one Newton step on the bias. An error once centring has ended.
    pub fn center(&mut self, stamp: Option<u64>) -> Result<Stepped> {
        self.check(stamp, None)?;
        self.grower.centre(&mut self.shard)
    }

    /// Grows one layer, and ends centring if that was still going.
    ///
    /// `learning_rate` becomes the weight of a tree that is grown whole. Layer by layer, it
    /// scales this layer's steps.
    pub fn grow(&mut self, stamp: Option<u64>, learning_rate: Option<f64>) -> Result<Stepped> {
        self.check(stamp, learning_rate)?;
        self.grower.grow(&mut self.shard, learning_rate)
    }

    fn check(&self, stamp: Option<u64>, learning_rate: Option<f64>) -> Result<()> {
        if let Some(given) = stamp.filter(|&given| given != self.stamp()) {
            return Err(Error::StaleStamp { given, current: self.stamp() });
        }
        learning_rate
            .map_or(Ok(()), |rate| Params::default().set("learning_rate", &Value::Float(rate)))
    }

    /// Counts the steps taken, and so names the ensemble's present state.
    pub fn stamp(&self) -> u64 {
        self.grower.stamp
    }

    /// The six counters.
    pub fn stats(&self) -> Stats {
        self.grower.stats()
    }

    /// How many answers from shards were dropped for an old stamp.
    pub fn stale_statistics(&self) -> u64 {
        self.grower.stale_answers
    }

    /// The rounds finished.
    pub fn rounds(&self) -> u32 {
        self.grower.rounds
    }

    /// The parameters with every automatic choice filled in.
    pub fn params(&self) -> &Params {
        &self.grower.plan.params
    }

    /// The trees so far, without any averaging of their weights. Finished ones are not copied.
    pub fn trees(&self) -> impl Iterator<Item = Cow<'_, Tree>> {
        let finished = self.grower.ensemble.trees.iter().map(Cow::Borrowed);
        finished.chain(self.grower.open_trees().map(Cow::Owned))
    }

    /// The model so far. An open tree that is grown whole is there with a weight of zero.
    pub fn ensemble(&self) -> Ensemble {
        let mut ensemble = self.grower.ensemble_so_far();
        let rounds = self.rounds().max(ensemble.rounds() as u32);
        crate::fit::average(&mut ensemble, rounds, self.params());
        ensemble
    }
}
