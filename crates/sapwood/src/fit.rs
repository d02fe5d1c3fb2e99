use std::ops::ControlFlow;
use std::sync::Arc;

use sapwood_boost::{Ending, Params, Problem, Progress, Start};
use sapwood_core::Cancel;
use sapwood_core::loss::CustomLoss;
use sapwood_core::metric::{AnyMetric, CustomMetric, Metric};
use sapwood_core::site::Shelf;
use sapwood_encode::groups_of_copies;

use crate::checkpoint::Checkpoint;
use crate::constraints::Resolver;
use crate::folds::Folds;
use crate::model::Record;
use crate::signature::Signature;
use crate::{Dataset, Error, Model, Result, Task, Trainer, class_weights, warm_start};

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
    params: Params,
    is_sign_list: bool,
    task: Option<Task>,
    custom_loss: Option<Arc<dyn CustomLoss>>,
    custom_metrics: Vec<AnyMetric>,
    warm_start: Option<&'a Model>,
    cancel: Cancel,
}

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

impl<'a> Fit<'a> {
    /// A fit with every choice left to the data.
    pub fn new(training: Dataset<'a>) -> Self {
        let job = Job {
            training,
            validation: Vec::new(),
            params: Params::default(),
            is_sign_list: false,
            task: None,
            custom_loss: None,
            custom_metrics: Vec::new(),
            warm_start: None,
            cancel: Cancel::default(),
        };
        Self { job, observer: None }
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
        self.job.validation.push(set.weighted_like(&self.job.training));
        self
    }

    /// Whether `monotone_constraints` is meant to list every column, so that another number of
    /// signs is an error.
    pub fn sign_for_each_column(mut self, is_sign_list: bool) -> Self {
        self.job.is_sign_list = is_sign_list;
        self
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

    /// Trains a model for each of `folds` folds, and measures it on the rows that it left out.
    ///
    /// Classes are spread evenly and groups stay whole. With a time, each fold trains on the
    /// rows before its own. These fits write no checkpoint, and [`Self::run`] can follow.
    pub fn cross_validate(&mut self, folds: usize) -> Result<Vec<FoldScores>> {
        let whole = &self.job;
        if whole.warm_start.is_some() {
            let problem = "cannot be combined with `warm_start`, whose model has seen the rows";
            return Err(Error::parameter("cv", problem));
        }
        let (signature, _, split) =
            whole.with_problem(&whole.params, false, |signature, problem, _| {
                let (labels, seed) = (&problem.training.labels, whole.params.random_state());
                Ok(Ok(Folds::new(labels, signature.classes.len(), folds, seed)?))
            })?;
        let (mut job, mut scores) = (whole.clone(), Vec::new());
        (job.task, job.params.checkpoint) = (Some(signature.task), None);
        for fold in 1..=folds {
            let [training, measured] =
                split.split(fold).map(|rows| whole.training.clone().only(rows));
            job.training = training;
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

    /// Bins the data for training one step at a time. The caller decides when to stop, so the
    /// observer and the cancel flag are not used, and a checkpoint, a warm start or a custom
    /// metric is refused.
    pub fn trainer(self) -> Result<Trainer> {
        let job = self.job;
        for (name, is_set) in [
            ("warm_start", job.warm_start.is_some()),
            ("checkpoint", job.params.checkpoint.is_some()),
            ("eval_metric", !job.custom_metrics.is_empty()),
        ] {
            if is_set {
                return Err(Error::parameter(name, "works in whole fits, not step by step"));
            }
        }
        let (signature, record, engine) =
            job.with_problem(&job.params, false, |_, problem, params| {
                Ok(sapwood_boost::Trainer::new(problem, params))
            })?;
        Ok(Trainer::new(signature, record, job.params.threads(), engine))
    }
}

impl Job<'_> {
    fn run(&self, observer: &mut Option<Observer<'_>>) -> Result<Model> {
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
        let mut checkpoint = given.checkpoint.as_ref().map(Checkpoint::lock).transpose()?;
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
        let record =
            Record { history: fitted.history, ending: fitted.ending, ..record.with(fitted.params) };
        let model = Model::new(signature, fitted.ensemble, record);
        Ok(model.with_calibration(fitted.calibration).with_threads(given.threads()))
    }

    /// Encodes the data and hands it to `learn`, on the fit's threads, with the parameters as the
    /// engine takes them. The engine's own result is kept apart, so that its complaint about a
    /// label can be traced to a file and line. Only a fit that `derives` chooses derived features.
    fn with_problem<T: Send>(
        &self,
        params: &Params,
        derives: bool,
        learn: impl FnOnce(&Signature, &Problem<'_>, &Params) -> Result<sapwood_core::Result<T>> + Send,
    ) -> Result<(Signature, Record, T)> {
        params.validate()?;
        params.threads().install(move || {
            let (earlier, shelf) = (self.warm_start.map(Model::signature), &Shelf::default());
            let data = self.training.resolve(earlier)?;
            let asked = self.task.or(earlier.map(|signature| signature.task));
            let task = Task::settle(asked, params, &data)?;
            let (mut signature, mut training) = match earlier {
                None => Signature::fit(&data, task, params)?,
                Some(earlier) => {
                    (warm_start::signature(earlier, task, &data)?, earlier.encode_own(&data)?)
                }
            };
            let record = Record {
                has_custom_loss: self.custom_loss.is_some(),
                is_maximised: self.last_metric_is_maximised(&signature, params)?,
                ..Record::new(params.clone())
            };
            let mut resolved =
                Resolver::new(&signature.schema, data.table).resolve(params, self.is_sign_list)?;
            if derives && training.labels.groups.is_none() && training.labels.times.is_none() {
                let groups = groups_of_copies(&training.features, &training.labels);
                training.labels.groups = groups.map(|groups| shelf.lend(groups));
            }
            let mut training =
                signature.derive(training, &mut resolved, derives, shelf, &self.cancel)?;
            if let Some(weights) = &params.class_weight {
                class_weights::apply(weights, &signature, &mut training.labels, shelf)?;
            }
            let (mut sets, mut validation) = (Vec::new(), Vec::new());
            for (position, set) in self.validation.iter().enumerate() {
                sets.push(set.resolve(Some(&signature)).map_err(in_set(position))?);
            }
            for (position, set) in sets.iter().enumerate() {
                validation.push(signature.encode(set).map_err(in_set(position))?);
            }
            self.cancel.check()?;
            let problem = Problem {
                validation,
                custom_loss: self.custom_loss.clone(),
                custom_metrics: self.custom_metrics.clone(),
                ..Problem::new(signature.engine_task(), training)
            };
            let learnt = learn(&signature, &problem, &resolved)?.map_err(|error| match error {
                sapwood_core::Error::Label { validation_set: Some(position), .. } => {
                    in_set(position)(sets[position].locate(error))
                }
                _ => data.locate(error),
            })?;
            Ok((signature, record, learnt))
        })
    }

    /// Also refuses a metric that does not suit the model.
    fn last_metric_is_maximised(&self, signature: &Signature, params: &Params) -> Result<bool> {
        let task = signature.engine_task();
        let loss = params.loss(task)?;
        let mut last = loss.metric();
        for name in params.eval_metric.iter().flatten() {
            last = Metric::parse(name, task, &loss)?;
        }
        Ok(self.custom_metrics.last().map_or(last.is_maximised(), |it| it.is_maximised()))
    }
}

fn in_set(position: usize) -> impl Fn(Error) -> Error {
    move |error| match error {
        Error::Data(problem) => Error::Data(format!("validation set {position}: {problem}")),
        other => other,
    }
}
