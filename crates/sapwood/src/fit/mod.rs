//! The settings of a fit, and its course from them to a model.

mod cross_validation;
mod ops;
mod prepare;
mod warm_start;

use std::ops::ControlFlow;
use std::sync::Arc;

pub use cross_validation::FoldScores;
use sapwood_boost::{Params, Progress, Start};
use sapwood_core::Cancel;
use sapwood_core::loss::CustomLoss;
use sapwood_core::metric::{AnyMetric, CustomMetric};

use crate::checkpoint::Checkpoint;
use crate::model::Record;
use crate::ops::Chains;
use crate::{Blocks, Dataset, Error, Model, Result, Task, Trainer, Worker};

type Observer<'a> = Box<dyn FnMut(&Progress<'_>) -> ControlFlow<()> + Send + 'a>;

/// The settings of one fit.
#[must_use = "nothing is trained until `run`, `trainer` or `cross_validate` is called"]
pub struct Fit<'a> {
    job: Job<'a>,
    observer: Option<Observer<'a>>,
}

/// The part of a [`Fit`] that threads and folds can share.
#[derive(Clone)]
struct Job<'a> {
    training: Dataset<'a>,
    validation: Vec<Dataset<'a>>,
    worker: Option<Arc<dyn Worker>>,
    params: Params,
    task: Option<Task>,
    custom_loss: Option<Arc<dyn CustomLoss>>,
    custom_metrics: Vec<AnyMetric>,
    warm_start: Option<&'a Model>,
    chains: Chains,
    /// Whether the rows are those that the ops have given.
    is_shaped: bool,
    cancel: Cancel,
}

impl<'a> Fit<'a> {
    /// A fit with every choice left to the data.
    pub fn new(training: Dataset<'a>) -> Self {
        let job = Job {
            training,
            validation: Vec::new(),
            worker: None,
            params: Params::default(),
            task: None,
            custom_loss: None,
            custom_metrics: Vec::new(),
            warm_start: None,
            chains: Chains::default(),
            is_shaped: false,
            cancel: Cancel::default(),
        };
        Self { job, observer: None }
    }

    /// The same for rows that come in blocks, such as [`Files`](crate::Files) under a
    /// `memory_limit`. The model is that of the same rows as one table.
    pub fn in_blocks(training: &'a dyn Blocks) -> Self {
        Self::new(Dataset::in_blocks(training))
    }

    /// One worker's part of a fit, on its blocks of the training rows.
    pub fn on_worker(training: &'a dyn Blocks, worker: Arc<dyn Worker>) -> Self {
        let mut fit = Self::in_blocks(training);
        fit.job.worker = Some(worker);
        fit
    }

    /// Sets the parameters.
    pub fn params(mut self, params: Params) -> Self {
        self.job.params = params;
        self
    }

    /// Sets the task, which is otherwise inferred from the loss or the targets.
    pub fn task(mut self, task: Task) -> Self {
        self.job.task = Some(task);
        self
    }

    /// Adds a set that is measured after every round. The last one drives early stopping.
    ///
    /// Columns that it does not name are those named like the training data's; only the weights
    /// may be absent.
    pub fn validation(mut self, set: Dataset<'a>) -> Self {
        self.job.validation.push(set.weighted_by(self.job.training.weight_name()));
        self
    }

    /// [`Self::validation`] for rows that come in blocks.
    pub fn validation_in_blocks(self, set: &'a dyn Blocks) -> Self {
        self.validation(Dataset::in_blocks(set))
    }

    /// Trains on these derivatives. The link and the usual metrics stay those of `objective`.
    pub fn custom_loss(mut self, loss: impl CustomLoss + 'static) -> Self {
        self.job.custom_loss = Some(Arc::new(loss));
        self
    }

    /// Adds a metric after those of `eval_metric`. The last one drives early stopping.
    pub fn custom_metric(mut self, metric: impl CustomMetric + 'static) -> Self {
        self.job.custom_metrics.push(Arc::new(metric));
        self
    }

    /// Adds rounds to a model, whose task, columns, levels and classes stay as they are.
    /// Its loss and constraints hold unless set. `n_estimators` counts the rounds that it has.
    pub fn warm_start(mut self, model: &'a Model) -> Self {
        self.job.warm_start = Some(model);
        self
    }

    /// A flag that ends the fit with its best model so far, or with [`Error::Cancelled`] if it
    /// has none. [`Model::ending`] tells such a model from a finished one.
    pub fn cancel(mut self, cancel: Cancel) -> Self {
        self.job.cancel = cancel;
        self
    }

    /// Hears of every round, on one of the fit's threads, and may end the fit as cancelling does.
    pub fn observer(
        mut self,
        observer: impl FnMut(&Progress<'_>) -> ControlFlow<()> + Send + 'a,
    ) -> Self {
        self.observer = Some(Box::new(observer));
        self
    }

    /// Trains the model.
    pub fn run(mut self) -> Result<Model> {
        self.job.run(&mut self.observer)
    }

    /// Bins the data for training one step at a time. The caller decides when to stop, so the
    /// observer and the cancel flag are not used, and a checkpoint, a warm start or a custom
    /// metric is refused.
    pub fn trainer(self) -> Result<Trainer> {
        let job = self.job;
        for (name, is_set) in [
            ("warm_start", job.warm_start.is_some()),
            ("after", job.chains.after.learns()),
            ("checkpoint", job.params.checkpoint.is_some()),
            ("memory_limit", job.params.memory_limit.is_some() || job.worker.is_some()),
            ("eval_metric", !job.custom_metrics.is_empty()),
        ] {
            if is_set {
                return Err(Error::parameter(name, "works in whole fits, not step by step"));
            }
        }
        job.trainer()
    }
}

impl Job<'_> {
    fn trainer(&self) -> Result<Trainer> {
        if self.awaits_ops() {
            return self.shaped(|plain, ready| Ok(plain.trainer()?.with_ops(ready.ops.clone())));
        }
        let (signature, record, engine) =
            self.with_problem(&self.params, false, |_, problem, params| {
                Ok(sapwood_boost::Trainer::new(problem, params))
            })?;
        Ok(Trainer::new(signature, record, self.params.threads(), engine))
    }

    fn run(&self, observer: &mut Option<Observer<'_>>) -> Result<Model> {
        if self.awaits_ops() {
            return self.run_with_ops(observer);
        }
        let validation_names = self.validation_names()?;
        let mut given = self.params.clone();
        given.validate()?;
        if let Some(earlier) = self.warm_start {
            warm_start::settle(earlier, &mut given, self.custom_loss.is_some())?;
        }
        let is_custom = self.custom_loss.is_some() || !self.custom_metrics.is_empty();
        if is_custom && given.checkpoint.is_some() {
            let problem = "cannot be combined with a custom loss or metric, since a resumed fit \
                           could not tell whether its code has changed";
            return Err(Error::parameter("checkpoint", problem));
        }
        let warm = self.warm_start.map(Model::ensemble);
        let mut checkpoint = match (&self.worker, &given.checkpoint) {
            (Some(_), Some(_)) => {
                let problem = "cannot be set on a cluster, whose workers keep the fit's progress";
                return Err(Error::parameter("checkpoint", problem));
            }
            (Some(worker), None) => Some(Checkpoint::with_worker(Arc::clone(worker))),
            (None, folder) => folder.as_ref().map(Checkpoint::lock).transpose()?,
        };
        let derives = given.n_estimators.is_none() && warm.is_none();
        let (signature, record, fitted) =
            self.with_problem(&given, derives, |signature, problem, params| {
                let saved = checkpoint
                    .as_mut()
                    .map(|checkpoint| checkpoint.resume(signature, problem, &given, warm));
                let start = match (saved.transpose()?.flatten(), warm) {
                    (Some(snapshot), _) => Start::Resume(snapshot),
                    (None, Some(ensemble)) => Start::Warm(ensemble.clone()),
                    (None, None) => Start::Fresh,
                };
                let fitted =
                    sapwood_boost::fit(problem, params, start, &self.cancel, &mut |progress| {
                        let flow = observer
                            .as_mut()
                            .map_or(ControlFlow::Continue(()), |hear| hear(progress));
                        if let Some(checkpoint) = &mut checkpoint {
                            checkpoint.offer(progress, flow.is_break())?;
                        }
                        flow
                    });
                checkpoint.map_or(Ok(()), Checkpoint::finish)?;
                Ok(fitted)
            })?;
        let record = Record {
            history: fitted.history,
            ending: fitted.ending,
            validation_names,
            ..record.with(fitted.params)
        };
        let model = Model::new(signature, fitted.ensemble, record);
        Ok(model.with_calibration(fitted.calibration).with_threads(given.threads()))
    }
}
