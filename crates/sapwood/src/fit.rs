use std::ops::ControlFlow;

use sapwood_boost::{Params, Problem, Progress, Start};
use sapwood_core::Cancel;

use crate::checkpoint::Checkpoint;
use crate::model::Record;
use crate::signature::Signature;
use crate::{Dataset, Error, Model, Result, Task, Trainer};

type Observer<'a> = Box<dyn FnMut(&Progress<'_>) -> ControlFlow<()> + Send + 'a>;

/// The settings of one fit.
#[must_use = "nothing is trained until `run` or `trainer` is called"]
pub struct Fit<'a> {
    training: Dataset<'a>,
    validation: Vec<Dataset<'a>>,
    params: Params,
    task: Option<Task>,
    warm_start: Option<&'a Model>,
    cancel: Cancel,
    observer: Option<Observer<'a>>,
}

impl<'a> Fit<'a> {
    /// A fit with every choice left to the data.
    pub fn new(training: Dataset<'a>) -> Self {
        Self {
            training,
            validation: Vec::new(),
            params: Params::default(),
            task: None,
            warm_start: None,
            cancel: Cancel::default(),
            observer: None,
        }
    }

    /// Sets the parameters.
    pub fn params(mut self, params: Params) -> Self {
        self.params = params;
        self
    }

    /// Sets the task, which is otherwise inferred from the loss or the targets.
    pub fn task(mut self, task: Task) -> Self {
        self.task = Some(task);
        self
    }

    /// Adds a set that is measured after every round. The last one drives early stopping.
    ///
    /// Without weights of its own, it uses its column named like the training weights, if any.
    pub fn validation(mut self, set: Dataset<'a>) -> Self {
        self.validation.push(set.weighted_like(&self.training));
        self
    }

    /// Adds rounds to a model, whose task, columns, levels and classes stay as they are.
    /// `n_estimators` counts the rounds that it already has.
    pub fn warm_start(mut self, model: &'a Model) -> Self {
        self.warm_start = Some(model);
        self
    }

    /// A flag that ends the fit with its best model so far, or with [`Error::Cancelled`] if it
    /// has none. [`Model::ending`] tells such a model from a finished one.
    pub fn cancel(mut self, cancel: Cancel) -> Self {
        self.cancel = cancel;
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
        let mut observer = self.observer.take();
        let (params, cancel) = (self.params.clone(), self.cancel.clone());
        let warm = self.warm_start.map(Model::ensemble);
        params.validate()?;
        self.warm_start.map_or(Ok(()), |earlier| check_warm_start(earlier, &params))?;
        let mut checkpoint = params.checkpoint.as_ref().map(Checkpoint::lock).transpose()?;
        let (signature, fitted) = self.with_problem(|signature, problem| {
            let saved = checkpoint
                .as_mut()
                .map(|checkpoint| checkpoint.resume(signature, problem, &params, warm));
            let start = match (saved.transpose()?.flatten(), warm) {
                (Some(snapshot), _) => Start::Resume(snapshot),
                (None, Some(ensemble)) => Start::Warm(ensemble.clone()),
                (None, None) => Start::Fresh,
            };
            let fitted = sapwood_boost::fit(problem, &params, start, &cancel, &mut |progress| {
                let flow =
                    observer.as_mut().map_or(ControlFlow::Continue(()), |hear| hear(progress));
                if let Some(checkpoint) = &mut checkpoint {
                    checkpoint.offer(progress, flow.is_break())?;
                }
                flow
            });
            checkpoint.map_or(Ok(()), Checkpoint::finish)?;
            Ok(fitted)
        })?;
        let threads = params.threads();
        let record = Record::new(params, fitted.params, fitted.history, fitted.ending);
        Ok(Model::new(signature, fitted.ensemble, record).with_threads(threads))
    }

    /// Bins the data for training one step at a time. The caller decides when to stop, so the
    /// observer and the cancel flag are not used, and a checkpoint or warm start is refused.
    pub fn trainer(self) -> Result<Trainer> {
        let params = self.params.clone();
        params.validate()?;
        for (name, set) in
            [("warm_start", self.warm_start.is_some()), ("checkpoint", params.checkpoint.is_some())]
        {
            if set {
                return Err(Error::parameter(name, "works in whole fits, not step by step"));
            }
        }
        let (signature, engine) =
            self.with_problem(|_, problem| Ok(sapwood_boost::Trainer::new(problem, &params)))?;
        Ok(Trainer::new(signature, params, engine))
    }

    /// Encodes the data and hands it to `learn`, on the fit's threads. The engine's own result is
    /// kept apart, so that its complaint about a label can be traced to a file and line.
    fn with_problem<T: Send>(
        self,
        learn: impl FnOnce(&Signature, &Problem<'_>) -> Result<sapwood_core::Result<T>> + Send,
    ) -> Result<(Signature, T)> {
        self.params.threads().install(move || {
            let earlier = self.warm_start.map(Model::signature);
            let data = self.training.resolve(earlier.map_or(&[], Signature::usual_targets))?;
            let asked = self.task.or(earlier.map(|signature| signature.task));
            let task = Task::settle(asked, &self.params, &data)?;
            let (signature, training) = match earlier {
                None => Signature::fit(&data, task, &self.params)?,
                Some(earlier) if earlier.task == task => (earlier.clone(), earlier.encode(&data)?),
                Some(earlier) => {
                    let problem = format!("cannot turn a {} model into a {task} one", earlier.task);
                    return Err(Error::parameter("warm_start", problem));
                }
            };
            let (mut sets, mut validation) = (Vec::new(), Vec::new());
            for (position, set) in self.validation.iter().enumerate() {
                sets.push(set.resolve(signature.usual_targets()).map_err(in_set(position))?);
            }
            for (position, set) in sets.iter().enumerate() {
                validation.push(signature.encode(set).map_err(in_set(position))?);
            }
            self.cancel.check()?;
            let problem = Problem { validation, ..Problem::new(signature.engine_task(), training) };
            let learnt = learn(&signature, &problem)?.map_err(|error| match error {
                sapwood_core::Error::Label { validation_set: Some(position), .. } => {
                    in_set(position)(sets[position].locate(error))
                }
                _ => data.locate(error),
            })?;
            Ok((signature, learnt))
        })
    }
}

/// Refuses parameters that a warm start could only ignore.
fn check_warm_start(earlier: &Model, params: &Params) -> Result<()> {
    let rounds = earlier.ensemble().rounds();
    if let Some(wanted) = params.n_estimators.filter(|&wanted| (wanted as usize) < rounds) {
        let problem =
            format!("is {wanted}, but the model to go on from has {rounds} rounds already");
        return Err(Error::parameter("n_estimators", problem));
    }
    let declared = &params.categorical_features;
    if declared.is_some() && *declared != earlier.params().categorical_features {
        return Err(Error::parameter("categorical_features", "cannot change in a warm start"));
    }
    Ok(())
}

fn in_set(position: usize) -> impl Fn(Error) -> Error {
    move |error| match error {
        Error::Data(problem) => Error::Data(format!("validation set {position}: {problem}")),
        other => other,
    }
}
