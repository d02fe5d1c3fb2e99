use pyo3::prelude::*;
use pyo3::types::PyDict;
use sapwood::ops::Pipeline;
use sapwood::{Cancel, Fit, Params, Task, Threads};

use crate::call::{guarded, interruptible};
use crate::custom::{Function, GivenMetric, Measure, Raised};
use crate::input::{Labelled, Lender, Opened};
use crate::model::PyModel;
use crate::ops::pipeline;
use crate::params;

/// A `sapwood._custom.Settings`.
#[derive(FromPyObject)]
pub struct Settings<'py> {
    estimator_type: String,
    params: Bound<'py, PyDict>,
    loss: Option<Bound<'py, PyAny>>,
    metrics: Vec<GivenMetric<'py>>,
    callback: Option<Bound<'py, PyAny>>,
    before: Vec<Bound<'py, PyDict>>,
    after: Vec<Bound<'py, PyDict>>,
}

/// Trains a model.
#[pyfunction]
pub fn fit<'py>(
    settings: Settings<'py>,
    sets: Vec<Labelled<'py>>,
    warm_start: Option<&Bound<'py, PyModel>>,
) -> PyResult<PyModel> {
    let earlier = warm_start.map(|model| &model.get().0);
    with_fit(&settings, &sets, earlier, &Raised::default(), |fit| fit.run()).map(PyModel)
}

/// Each metric's value on each fold.
#[pyfunction]
pub fn cross_validate<'py>(
    settings: Settings<'py>,
    set: Labelled<'py>,
    folds: i64,
) -> PyResult<Vec<(String, Vec<f64>)>> {
    let (folds, raised) = (params::not_negative("cv", folds)?, Raised::default());
    let scores = with_fit(&settings, &[set], None, &raised, |mut fit| fit.cross_validate(folds))?;
    Ok(scores.into_iter().map(|scores| (scores.metric, scores.values)).collect())
}

/// Sets up a fit on the first of `sets`, validated on the others, and hands it to `run`.
pub fn with_fit<T: Send>(
    settings: &Settings<'_>,
    sets: &[Labelled<'_>],
    warm_start: Option<&sapwood::Model>,
    raised: &Raised,
    run: impl FnOnce(Fit<'_>) -> sapwood::Result<T> + Send,
) -> PyResult<T> {
    let (py, lender) = (settings.params.py(), Lender::default());
    let options = Options::new(settings, warm_start, raised)?;
    let names: Vec<_> = sets.iter().skip(1).map(|set| set.2.clone()).collect();
    let schema = warm_start.map(sapwood::Model::schema);
    let sets: Vec<_> = guarded(|| sets.iter().map(|set| set.borrow(&lender, schema)).collect())?;
    raised.or(interruptible(py, options.threads(), |cancel| {
        let is_limited = options.params.memory_limit.is_some();
        let sets = sets.into_iter().map(|set| set.open(is_limited, &cancel));
        let mut sets: Vec<_> = sets.collect::<Result<_, _>>()?;
        let (training, validation) = sets.split_first_mut().expect("there is a training set");
        let fit = match training {
            Opened::Table(table) => Fit::new(table.dataset()),
            Opened::Files(files) => Fit::in_blocks(&*files),
        };
        let fit = validation.iter_mut().fold(fit, |fit, set| match set {
            Opened::Table(table) => fit.validation(table.dataset()),
            Opened::Files(files) => fit.validation_in_blocks(&*files),
        });
        run(options.apply(fit.validation_names(names), cancel))
    }))
}

/// [`Settings`] that no longer need the interpreter.
pub struct Options<'a> {
    params: Params,
    task: Task,
    loss: Option<Function>,
    metrics: Vec<Measure>,
    callback: Option<Function>,
    before: Pipeline,
    after: Pipeline,
    warm_start: Option<&'a sapwood::Model>,
}

impl<'a> Options<'a> {
    pub fn new(
        settings: &Settings<'_>,
        warm_start: Option<&'a sapwood::Model>,
        raised: &Raised,
    ) -> PyResult<Self> {
        Ok(Self {
            params: params::from_dict(&settings.params)?,
            task: match settings.estimator_type.as_str() {
                "classifier" => Task::Classification,
                "ranker" => Task::Ranking,
                _ => Task::Regression,
            },
            loss: settings.loss.as_ref().map(|loss| raised.function(loss)),
            metrics: settings.metrics.iter().map(|metric| raised.metric(metric)).collect(),
            callback: settings.callback.as_ref().map(|callback| raised.function(callback)),
            before: pipeline(&settings.before)?,
            after: pipeline(&settings.after)?,
            warm_start,
        })
    }

    pub fn threads(&self) -> Threads {
        self.params.threads()
    }

    pub fn apply<'f>(self, fit: Fit<'f>, cancel: Cancel) -> Fit<'f>
    where
        'a: 'f,
    {
        let mut fit = fit.params(self.params).task(self.task).cancel(cancel);
        fit = fit.before(self.before).after(self.after);
        fit = self.loss.into_iter().fold(fit, Fit::custom_loss);
        fit = self.metrics.into_iter().fold(fit, Fit::custom_metric);
        if let Some(callback) = self.callback {
            fit = fit.observer(move |progress| callback.observe(progress));
        }
        self.warm_start.into_iter().fold(fit, Fit::warm_start)
    }
}
