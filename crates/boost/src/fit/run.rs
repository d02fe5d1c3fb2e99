//! One run of rounds, from centring to its last round or to early stopping.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Instant;

use ndarray::Array2;
use sapwood_core::loss::Loss;
use sapwood_core::metric::{AnyMetric, Metric};
use sapwood_core::site::Gathering;
use sapwood_core::{Calibration, Cancel, Error, Labels, Result, Task};

use super::{Curve, Ending, Observer, Phase, Progress, Snapshot};
use crate::dataset::Dataset;
use crate::grower::{Grower, Stepped};
use crate::plan::Plan;
use crate::shard::SiteShard;
use crate::{Data, Ensemble};

/// When a run ends.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub rounds: u32,
    /// The rounds without improvement after which it stops, keeping its best round.
    pub patience: Option<u32>,
    /// Improvement by less than these shares of the first score and of the best one does not
    /// renew the patience.
    pub negligible: [f64; 2],
    pub deadline: Option<Instant>,
}

/// What a run leaves.
pub(super) struct Outcome {
    pub ensemble: Ensemble,
    pub rounds: u32,
    pub history: Vec<Curve>,
    pub calibration: Option<Calibration>,
}

/// Rows that a run measures. Every peer gets all their predictions, so that any metric has the
/// same bits as in one process.
struct Measured {
    /// `None` is the held-out rows.
    set: Option<usize>,
    labels: Labels<'static>,
    gathering: Gathering,
}

impl Measured {
    fn new(set: Option<usize>, labels: &Labels<'_>, keep: impl Fn(usize) -> bool) -> Self {
        let (labels, gathering) = labels.gather(keep);
        Self { set, labels, gathering }
    }

    fn predictions(&self, shard: &SiteShard) -> Array2<f64> {
        let own = shard.predictions(self.set);
        let shape = (self.labels.rows(), own.ncols());
        let all = self.gathering.of(own.into_raw_vec_and_offset().0, shape.1);
        Array2::from_shape_vec(shape, all).expect("every measured row has every output")
    }
}

pub(super) struct Run<'a> {
    grower: Grower,
    shard: SiteShard,
    dataset: &'a Dataset<'a>,
    held_out: Option<&'a [bool]>,
    metrics: Vec<AnyMetric>,
    measured: Vec<Measured>,
    /// An earlier run's curves, then one for each measured set and metric.
    pub history: Vec<Curve>,
    best_rounds: u32,
    best_weights: Vec<f64>,
    pub refit_rounds: Option<u32>,
    /// The search's, once it has ended.
    pub calibration: Option<Calibration>,
    cancel: &'a Cancel,
}

impl<'a> Run<'a> {
    /// A search measures the `held_out` rows; any other run measures the validation sets.
    pub fn new(
        plan: &Arc<Plan>,
        dataset: &'a Dataset<'a>,
        held_out: Option<&'a [bool]>,
        mut history: Vec<Curve>,
        cancel: &'a Cancel,
    ) -> Result<Self> {
        let problem = dataset.problem;
        let whole = |(set, data): (_, &Data<'_>)| Measured::new(set, &data.labels, |_| true);
        let measured = match held_out {
            Some(held) => vec![Measured::new(None, &problem.training.labels, |row| held[row])],
            None => problem.sets().skip(1).map(whole).collect(),
        };
        let parse = |name: &String| {
            Ok(Arc::new(Metric::parse(name, problem.task, &plan.loss)?) as AnyMetric)
        };
        let mut metrics =
            plan.params.eval_metric.iter().flatten().map(parse).collect::<Result<Vec<_>>>()?;
        if metrics.is_empty() {
            metrics.push(Arc::new(plan.loss.metric()));
        }
        metrics.extend(problem.custom_metrics.iter().cloned());
        for &Measured { set: validation_set, .. } in &measured {
            history.extend(metrics.iter().map(|it| Curve {
                validation_set,
                metric: it.name(),
                values: Vec::new(),
            }));
        }
        let mut grower =
            Grower::new(plan, &dataset.binned.layout, problem.training.features.count());
        grower.looks_ahead = true;
        Ok(Self {
            dataset,
            held_out,
            grower,
            shard: SiteShard::new(plan, dataset, held_out.unwrap_or_default(), cancel),
            metrics,
            measured,
            history,
            best_rounds: 0,
            best_weights: Vec::new(),
            refit_rounds: None,
            calibration: None,
            cancel,
        })
    }

    /// Goes on from an ensemble that has had `rounds` rounds.
    pub fn adopt(&mut self, ensemble: Ensemble, rounds: u32) -> Result<()> {
        let (ours, theirs) = (&self.grower.ensemble, &ensemble);
        if (ours.features, ours.outputs(), ours.link)
            != (theirs.features, theirs.outputs(), theirs.link)
        {
            let problem = "the model to go on from has other features, outputs or another loss";
            return Err(Error::Data(problem.into()));
        }
        self.shard.load_scores(self.dataset.problem, &ensemble, None)?;
        self.grower.adopt(&mut self.shard, ensemble, rounds);
        Ok(())
    }

    pub fn resume(&mut self, snapshot: Snapshot) -> Result<()> {
        let Snapshot { ensemble, stamp, stats, rounds, history, best_rounds, best_weights, .. } =
            snapshot;
        let measured = history.last().map_or(0, |curve| curve.values.len());
        if history.len() < self.curves()
            || best_rounds > rounds
            || best_rounds > 0 && (rounds - best_rounds) as usize >= measured
        {
            return Err(Error::Model("the checkpoint's history does not match its rounds".into()));
        }
        self.adopt(ensemble, rounds)?;
        (self.grower.stamp, self.grower.finished) = (stamp, stats);
        (self.history, self.best_rounds, self.best_weights) = (history, best_rounds, best_weights);
        Ok(())
    }

    /// How many curves, at the history's end, this run extends.
    fn curves(&self) -> usize {
        self.measured.len() * self.metrics.len()
    }

    fn snapshot(&self) -> Snapshot {
        Snapshot {
            ensemble: self.grower.ensemble.clone(),
            stamp: self.grower.stamp,
            stats: self.grower.finished,
            rounds: self.grower.rounds,
            history: self.history.clone(),
            best_rounds: self.best_rounds,
            best_weights: self.best_weights.clone(),
            refit_rounds: self.refit_rounds,
            calibration: self.calibration.clone(),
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
                    self.measure(limits)?;
                    let is_past = |deadline| self.dataset.site().any(Instant::now() >= deadline);
                    let is_late = limits.deadline.is_some_and(is_past);
                    ending = self.natural_ending(limits).or(is_late.then_some(Ending::TimeBudget));
                }
            }
            let flow = observer(&Progress {
                phase: if self.held_out.is_some() { Phase::Search } else { Phase::Fit },
                rounds: self.grower.rounds,
                planned_rounds: limits.patience.is_none().then_some(limits.rounds),
                is_last: ending.is_some(),
                history: &self.history[self.history.len() - self.curves()..],
                snapshot: &|| self.snapshot(),
            });
            if flow == ControlFlow::Break(()) {
                ending = Some(Ending::Interrupted);
            }
        }
    }

    fn natural_ending(&self, limits: Limits) -> Option<Ending> {
        let is_stale = self.best_rounds > 0
            && limits.patience.is_some_and(|patience| {
                let losses: Vec<f64> = self.losses().collect();
                let earlier = &losses[..losses.len().saturating_sub(patience as usize)];
                let lowest = |losses: &[f64]| losses.iter().copied().fold(f64::INFINITY, f64::min);
                let ([of_first, of_best], best) = (limits.negligible, lowest(&losses));
                lowest(earlier) - best <= (of_first * losses[0].abs()).max(of_best * best.abs())
            });
        let completed = (self.grower.rounds >= limits.rounds).then_some(Ending::Completed);
        is_stale.then_some(Ending::EarlyStopping).or(completed)
    }

    fn grow_round(&mut self) -> Result<()> {
        self.cancel.check()?;
        while self.grower.grow(&mut self.shard, None)? != (Stepped::Grew { round_ended: true }) {}
        Ok(())
    }

    /// The curve that drives early stopping, with lower values the better ones.
    fn losses(&self) -> impl DoubleEndedIterator<Item = f64> {
        let sign = if self.metrics.last().is_some_and(|it| it.is_maximised()) { -1.0 } else { 1.0 };
        let curve = self.history.last().filter(|_| self.curves() > 0);
        curve.into_iter().flat_map(|curve| &curve.values).map(move |value| sign * value)
    }

    fn measure(&mut self, limits: Limits) -> Result<()> {
        let first = self.history.len() - self.curves();
        let mut curves = self.history[first..].iter_mut();
        for measured @ Measured { labels, .. } in &self.measured {
            let predictions = measured.predictions(&self.shard);
            for (metric, curve) in self.metrics.iter().zip(&mut curves) {
                curve.values.push(metric.evaluate(predictions.view(), labels)?);
            }
        }
        let Some(loss) = self.losses().next_back() else { return Ok(()) };
        if loss.is_nan() && self.best_rounds == 0 && limits.patience.is_some() {
            let name = &self.history[self.history.len() - 1].metric;
            let problem =
                format!("cannot drive early stopping: {name} is undefined on the validation rows");
            return Err(Error::parameter("eval_metric", problem));
        }
        let best = self.losses().nth_back((self.grower.rounds - self.best_rounds) as usize);
        if self.best_rounds == 0 || best.is_some_and(|best| loss < best) {
            self.best_rounds = self.grower.rounds;
            if self.grower.plan.params.dropout() > 0.0 {
                self.best_weights =
                    self.grower.ensemble.trees.iter().map(|tree| tree.weight).collect();
            }
        }
        Ok(())
    }

    /// The model as of the best round if the run was watching, and else as of the last.
    pub fn finish(mut self, limits: Limits) -> Result<Outcome> {
        let Grower { mut ensemble, mut rounds, plan, .. } = self.grower;
        if limits.patience.is_some() && self.best_rounds > 0 {
            rounds = self.best_rounds;
            ensemble.trees.retain(|tree| tree.round < rounds);
            ensemble
                .trees
                .iter_mut()
                .zip(self.best_weights)
                .for_each(|(tree, it)| tree.weight = it);
        }
        super::average(&mut ensemble, rounds, &plan.params);
        ensemble.check_magnitudes()?;

        let (problem, mut calibration) = (self.dataset.problem, self.calibration);
        if let Some(measured @ Measured { set, labels, .. }) = self.measured.last()
            && problem.task == Task::Regression
            && labels.targets.len() == 1
            && plan.loss != Loss::Cox
        {
            // The shard's scores are those of the last round, so the kept model's replace them.
            self.shard.load_scores(problem, &ensemble, Some(*set))?;
            let predictions = measured.predictions(&self.shard);
            calibration = Some(Calibration::new(predictions.view(), labels));
        }
        Ok(Outcome { ensemble, rounds, history: self.history, calibration })
    }
}
