//! One fit for each fold of the training rows.

use std::sync::Arc;

use sapwood_core::metric::AnyMetric;
use sapwood_ops::{Action, Mode, Op, Pipeline};

use super::{Fit, Job};
use crate::folds::Folds;
use crate::ops::Chains;
use crate::{Ending, Error, Result, Task};

/// One metric's values on the folds of a cross-validation.
#[derive(Clone, Debug, PartialEq)]
pub struct FoldScores {
    /// The metric's name.
    pub metric: String,
    /// Its value on each fold.
    pub values: Vec<f64>,
}

impl FoldScores {
    /// The mean over the folds.
    pub fn mean(&self) -> f64 {
        self.values.iter().sum::<f64>() / self.values.len() as f64
    }

    /// The sample standard deviation over the folds.
    pub fn deviation(&self) -> f64 {
        let mean = self.mean();
        let squares: f64 = self.values.iter().map(|value| (value - mean).powi(2)).sum();
        (squares / (self.values.len() - 1) as f64).sqrt()
    }
}

impl Fit<'_> {
    /// Trains a model for each of `folds` folds, and measures it on the rows that it left out.
    ///
    /// Classes are spread evenly and groups stay whole. With a time, each fold trains on the
    /// rows before its own. These fits write no checkpoint, and [`Self::run`] can follow.
    pub fn cross_validate(&mut self, folds: usize) -> Result<Vec<FoldScores>> {
        let whole = &self.job;
        whole.check_is_in_memory("cv")?;
        if whole.warm_start.is_some() {
            let problem = "cannot be combined with `warm_start`, whose model has seen the rows";
            return Err(Error::parameter("cv", problem));
        }
        let ((task, folds), mut scores) = (whole.folds(folds)?, Vec::new());
        for [training, measured] in folds {
            let job = whole.for_fold(task, training);
            let measured = whole.training.clone().only(measured);
            let model = job.run(&mut self.observer)?;
            if model.ending() == Ending::Interrupted {
                return Err(Error::Cancelled);
            }
            let usual = model.usual_metrics()?.into_iter().map(|it| Arc::new(it) as AnyMetric);
            let metrics: Vec<_> = usual.chain(job.custom_metrics.iter().cloned()).collect();
            if scores.is_empty() {
                let empty = |it: &AnyMetric| FoldScores { metric: it.name(), values: Vec::new() };
                scores = metrics.iter().map(empty).collect();
            }
            let values = model.measure(&measured, &metrics)?;
            scores.iter_mut().zip(values).for_each(|(scores, value)| scores.values.push(value));
        }
        Ok(scores)
    }
}

impl Job<'_> {
    /// The task, and for each fold the rows that it trains on and those that measure it. Rows
    /// that are kept out of training alone still measure, as they would in `evaluate`.
    fn folds(&self, count: usize) -> Result<(Task, Vec<[Vec<bool>; 2]>)> {
        let mut job = self.clone();
        let is_shared =
            |op: &&Op| !matches!(op.action, Action::Filter { .. }) || op.runs_in(Mode::Test);
        job.chains.before =
            Pipeline::new(self.chains.before.ops().iter().filter(is_shared).cloned())?;
        job.deal(count)
    }

    pub(super) fn deal(&self, count: usize) -> Result<(Task, Vec<[Vec<bool>; 2]>)> {
        if self.awaits_ops() {
            return self.shaped(|plain, prepared| {
                let (task, folds) = plain.deal(count)?;
                let spread = |flags| prepared.training.spread(flags, self.training.table().rows());
                Ok((task, folds.into_iter().map(|fold| fold.map(spread)).collect()))
            });
        }
        let (signature, _, folds) =
            self.with_problem(&self.params, false, |signature, problem, _| {
                let (labels, seed) = (&problem.training.labels, self.params.random_state());
                Ok(Ok(Folds::new(labels, signature.classes.len(), count, seed)?))
            })?;
        Ok((signature.task, (1..=count).map(|fold| folds.split(fold)).collect()))
    }

    /// The job of one fold. The ops before the model learn from its rows alone.
    pub(super) fn for_fold(&self, task: Task, rows: Vec<bool>) -> Self {
        let chains = Chains { after: Pipeline::default(), ..self.chains.clone() };
        let training = self.training.clone().only(rows);
        let mut job = Self { training, task: Some(task), chains, ..self.clone() };
        job.params.checkpoint = None;
        job
    }
}
