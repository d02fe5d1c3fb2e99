//! One run of rounds, from centring to its last round or to early stopping.

use std::borrow::Cow;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Instant;

use sapwood_core::metric::Metric;
use sapwood_core::{Cancel, Error, Labels, Result};

use super::{Curve, Ending, Observer, Phase, Progress, Snapshot};
use crate::dataset::Dataset;
use crate::grower::{Grower, Stepped};
use crate::plan::Plan;
use crate::shard::MemoryShard;
use crate::{Ensemble, Output, Predictor};

/// When a run ends.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub rounds: u32,
    /// The rounds without improvement after which it stops, keeping its best round.
    pub patience: Option<u32>,
    pub deadline: Option<Instant>,
}

pub(super) struct Run<'a> {
    phase: Phase,
    grower: Grower,
    shard: MemoryShard,
    metric: Metric,
    /// The labels of each set that this run measures; `None` is the held-out rows.
    measured: Vec<(Option<usize>, Labels<'a>)>,
    /// An earlier run's curves, then one for each measured set.
    pub history: Vec<Curve>,
    best_rounds: u32,
    best_weights: Vec<f64>,
    pub refit_rounds: Option<u32>,
    cancel: &'a Cancel,
}

impl<'a> Run<'a> {
    /// A search measures the `held_out` rows; any other run measures the validation sets.
    pub fn new(
        plan: &Arc<Plan>,
        dataset: &Dataset<'a>,
        held_out: Option<&[bool]>,
        mut history: Vec<Curve>,
        cancel: &'a Cancel,
    ) -> Self {
        let problem = dataset.problem;
        let measured = match held_out {
            Some(held_out) => vec![(None, select(&problem.training.labels, held_out))],
            None => problem.sets().skip(1).map(|(set, data)| (set, data.labels.view())).collect(),
        };
        let metric = plan.loss.metric();
        history.extend(measured.iter().map(|(set, _)| Curve::new(*set, &metric)));
        let mut grower =
            Grower::new(plan, &dataset.binned.layout, problem.training.features.count());
        grower.looks_ahead = true;
        Self {
            phase: if held_out.is_some() { Phase::Search } else { Phase::Fit },
            grower,
            shard: MemoryShard::new(plan, dataset, held_out.unwrap_or_default(), cancel),
            metric,
            measured,
            history,
            best_rounds: 0,
            best_weights: Vec::new(),
            refit_rounds: None,
            cancel,
        }
    }

    /// Goes on from an ensemble that has had `rounds` rounds.
    pub fn adopt(&mut self, dataset: &Dataset<'_>, ensemble: Ensemble, rounds: u32) -> Result<()> {
        let (ours, theirs) = (&self.grower.ensemble, &ensemble);
        if (ours.features, ours.outputs(), ours.link)
            != (theirs.features, theirs.outputs(), theirs.link)
        {
            let problem = "the model to go on from has other features, outputs or another loss";
            return Err(Error::Data(problem.into()));
        }
        let unbiased =
            Predictor::new(&Ensemble { bias: vec![0.0; ours.outputs()], ..ensemble.clone() });
        for (set, data) in dataset.problem.sets() {
            self.shard.set_scores(set, unbiased.predict(&data.features, Output::Raw)?.view());
        }
        self.grower.adopt(&mut self.shard, ensemble, rounds);
        Ok(())
    }

    pub fn resume(&mut self, dataset: &Dataset<'_>, snapshot: Snapshot) -> Result<()> {
        let Snapshot { ensemble, stamp, stats, rounds, history, best_rounds, best_weights, .. } =
            snapshot;
        let measured = history.last().map_or(0, |curve| curve.values.len());
        if history.len() < self.measured.len()
            || best_rounds > rounds
            || best_rounds > 0 && (rounds - best_rounds) as usize >= measured
        {
            return Err(Error::Model("the checkpoint's history does not match its rounds".into()));
        }
        self.adopt(dataset, ensemble, rounds)?;
        (self.grower.stamp, self.grower.finished) = (stamp, stats);
        (self.history, self.best_rounds, self.best_weights) = (history, best_rounds, best_weights);
        Ok(())
    }

    fn snapshot(&self) -> Snapshot {
        Snapshot {
            ensemble: self.grower.ensemble.clone(),
            stamp: self.grower.stamp,
            stats: self.grower.stats(),
            rounds: self.grower.rounds,
            history: self.history.clone(),
            best_rounds: self.best_rounds,
            best_weights: self.best_weights.clone(),
            refit_rounds: self.refit_rounds,
        }
    }

    pub fn go(&mut self, limits: Limits, observer: &mut Observer<'_>) -> Result<Ending> {
        while self.grower.is_centring() {
            self.cancel.check()?;
            self.grower.centre(&mut self.shard)?;
        }
        let mut ending = self.natural_ending(limits);
        loop {
            if let Some(ending) = ending {
                return Ok(ending);
            }
            match self.grow_round() {
                Err(Error::Cancelled) if self.grower.rounds > 0 => {
                    ending = Some(Ending::Interrupted)
                }
                grown => {
                    grown?;
                    self.measure();
                    let is_late =
                        limits.deadline.is_some_and(|deadline| Instant::now() >= deadline);
                    ending = self.natural_ending(limits).or(is_late.then_some(Ending::TimeBudget));
                }
            }
            let flow = observer(&Progress {
                phase: self.phase,
                rounds: self.grower.rounds,
                planned_rounds: limits.patience.is_none().then_some(limits.rounds),
                is_last: ending.is_some(),
                history: &self.history[self.history.len() - self.measured.len()..],
                snapshot: &|| self.snapshot(),
            });
            if flow == ControlFlow::Break(()) {
                ending = Some(Ending::Interrupted);
            }
        }
    }

    fn natural_ending(&self, limits: Limits) -> Option<Ending> {
        let idle = self.grower.rounds - self.best_rounds;
        let is_stale =
            self.best_rounds > 0 && limits.patience.is_some_and(|patience| idle >= patience);
        let completed = (self.grower.rounds >= limits.rounds).then_some(Ending::Completed);
        is_stale.then_some(Ending::EarlyStopping).or(completed)
    }

    fn grow_round(&mut self) -> Result<()> {
        self.cancel.check()?;
        while self.grower.grow(&mut self.shard, None)? != (Stepped::Grew { round_ended: true }) {}
        Ok(())
    }

    fn measure(&mut self) {
        let curves = self.history.iter_mut().rev().zip(self.measured.iter().rev());
        for (curve, (set, labels)) in curves {
            curve.values.push(self.metric.evaluate(self.shard.predictions(*set).view(), labels));
        }
        let Some(curve) = self.history.last().filter(|_| !self.measured.is_empty()) else { return };
        let sign = if self.metric.is_maximised() { -1.0 } else { 1.0 };
        let loss =
            |rounds_ago: u32| sign * curve.values[curve.values.len() - 1 - rounds_ago as usize];
        if self.best_rounds == 0 || loss(0) < loss(self.grower.rounds - self.best_rounds) {
            self.best_rounds = self.grower.rounds;
            if self.grower.plan.params.dropout() > 0.0 {
                self.best_weights =
                    self.grower.ensemble.trees.iter().map(|tree| tree.weight).collect();
            }
        }
    }

    /// The ensemble with its number of rounds, as of the best round if the run was watching.
    pub fn finish(self, limits: Limits) -> (Ensemble, u32, Vec<Curve>) {
        let Grower { mut ensemble, mut rounds, .. } = self.grower;
        if limits.patience.is_some() && self.best_rounds > 0 {
            rounds = self.best_rounds;
            ensemble.trees.retain(|tree| tree.round < rounds);
            ensemble
                .trees
                .iter_mut()
                .zip(self.best_weights)
                .for_each(|(tree, it)| tree.weight = it);
        }
        (ensemble, rounds, self.history)
    }
}

fn select(labels: &Labels<'_>, is_selected: &[bool]) -> Labels<'static> {
    let select = |values: &Cow<'_, [f64]>| {
        values
            .iter()
            .zip(is_selected)
            .filter(|(_, selected)| **selected)
            .map(|(&value, _)| value)
            .collect()
    };
    Labels {
        targets: labels.targets.iter().map(select).collect(),
        weights: labels.weights.as_ref().map(select),
    }
}
