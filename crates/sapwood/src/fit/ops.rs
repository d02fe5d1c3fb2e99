//! A fit with ops is a plain fit on the rows that they give.

use std::sync::Arc;

use sapwood_ops::{Action, Pipeline};

use super::prepare::in_set;
use super::{Fit, Job, Observer};
use crate::ops::Prepared;
use crate::signature::Ops;
use crate::{Ending, Error, Model, Result};

/// The folds whose predictions the ops after a model learn from, unless one of them says.
const USUAL_FOLDS: u32 = 5;

impl Fit<'_> {
    /// Sets the ops that make the model's columns from the table's. The model keeps them, and
    /// runs them on all rows that it is given.
    pub fn before(mut self, ops: Pipeline) -> Self {
        self.job.chains.before = ops;
        self
    }

    /// Sets the ops that [`Model::run`] applies to the model's outputs. If one of them learns,
    /// it does so from a cross-validation on the training rows, which adds a fit for each fold.
    pub fn after(mut self, ops: Pipeline) -> Self {
        self.job.chains.after = ops;
        self
    }

    /// Gives each validation set so far, in turn, its [`Dataset::ds_id`](crate::Dataset::ds_id).
    pub fn validation_names(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        for (set, name) in self.job.validation.iter_mut().zip(names) {
            *set = set.clone().ds_id(name);
        }
        self
    }
}

impl Job<'_> {
    /// Whether there are ops that have yet to shape the rows.
    pub(super) fn awaits_ops(&self) -> bool {
        !self.is_shaped && (!self.chains.is_empty() || self.warm_start.is_some_and(Model::has_ops))
    }

    /// The `ds_id` of each validation set, or nothing if none has one.
    pub(super) fn validation_names(&self) -> Result<Vec<String>> {
        let names: Vec<String> = self.validation.iter().map(|set| set.name().into()).collect();
        for (position, name) in names.iter().enumerate().filter(|(_, name)| !name.is_empty()) {
            self.validation[position].check_name()?;
            if names[..position].contains(name) {
                return Err(Error::Data(format!("two validation sets are named `{name}`")));
            }
        }
        Ok(if names.iter().all(String::is_empty) { Vec::new() } else { names })
    }

    /// Hands `work` the same job on the rows that the ops give.
    pub(super) fn shaped<T: Send>(
        &self,
        work: impl FnOnce(&Job<'_>, &Prepared<'_>) -> Result<T> + Send,
    ) -> Result<T> {
        self.params.validate()?;
        let chain = if self.chains.before.ops().is_empty() { "after" } else { "before" };
        self.check_is_in_memory(chain)?;
        self.params.threads().install(|| {
            let prepared = match self.warm_start {
                Some(model) => {
                    self.chains.resume(&self.training, model.signature(), model.params())?
                }
                None => self.chains.prepare(&self.training, &self.params, self.task)?,
            };
            let sets = self.validation.iter().enumerate();
            let sets = sets.map(|(position, set)| prepared.shape(set).map_err(in_set(position)));
            let sets: Vec<_> = sets.collect::<Result<_>>()?;
            let training = prepared.training.dataset().into_owned();
            let validation = sets
                .iter()
                .map(|set| set.dataset().into_owned().weighted_by(training.weight_name()));
            let validation = validation.collect();
            work(&Job { training, validation, is_shaped: true, ..self.clone() }, &prepared)
        })
    }

    pub(super) fn run_with_ops(&self, observer: &mut Option<Observer<'_>>) -> Result<Model> {
        let mut job = self.clone();
        let wanted =
            self.chains.after.ops().iter().filter(|op| op.learns()).map(|op| match op.action {
                Action::Calibrate { folds: Some(folds), .. } => folds,
                _ => USUAL_FOLDS,
            });
        let folds = wanted.max().filter(|_| self.warm_start.is_none());
        if let Some(folds) = folds {
            job.params.time_budget = job.params.time_budget.map(|all| all / f64::from(folds + 1));
        }
        let unseen = folds.map(|folds| job.scores_out_of_fold(folds as usize)).transpose()?;
        let mut model =
            job.shaped(|plain, prepared| Ok(plain.run(observer)?.with_ops(prepared.ops.clone())))?;
        if let Some(scores) = unseen {
            let taught: Ops =
                self.params.threads().install(|| model.teach_after(&self.training, &scores))?;
            model = model.with_ops(Arc::new(taught)).with_time_budget(self.params.time_budget);
        }
        Ok(model)
    }

    /// The raw scores of each training row by a model that has not seen it, if there is one.
    fn scores_out_of_fold(&self, count: usize) -> Result<Vec<Option<ndarray::Array1<f64>>>> {
        let (task, folds) = self.deal(count).map_err(|error| match error {
            Error::Parameter { name, problem } if name == "cv" => {
                Error::parameter("folds", problem)
            }
            other => other,
        })?;
        let mut scores = vec![None; self.training.table().rows()];
        for [training, unseen] in folds {
            let model = self.for_fold(task, training).run(&mut None)?;
            if model.ending() == Ending::Interrupted {
                return Err(Error::Cancelled);
            }
            let score = || model.score_unseen(&self.training, &unseen.into(), &mut scores);
            self.params.threads().install(score)?;
        }
        Ok(scores)
    }
}
