use pyo3::prelude::*;
use pyo3::types::PyDict;
use sapwood::{Fit, Task};

use crate::call::{guarded, interruptible};
use crate::custom::{GivenMetric, Raised};
use crate::input::{Labelled, Lender, Loaded};
use crate::model::PyModel;
use crate::params;

/// A `sapwood._custom.Settings`.
#[derive(FromPyObject)]
pub struct Settings<'py> {
    estimator_type: String,
    params: Bound<'py, PyDict>,
    loss: Option<Bound<'py, PyAny>>,
    metrics: Vec<GivenMetric<'py>>,
    callback: Option<Bound<'py, PyAny>>,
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
    let params = params::from_dict(&settings.params)?;
    let is_sign_list = params::has_sign_list(&settings.params)?;
    let task = match settings.estimator_type.as_str() {
        "classifier" => Task::Classification,
        "ranker" => Task::Ranking,
        _ => Task::Regression,
    };
    let loss = settings.loss.as_ref().map(|loss| raised.function(loss));
    let metrics: Vec<_> = settings.metrics.iter().map(|metric| raised.metric(metric)).collect();
    let callback = settings.callback.as_ref().map(|callback| raised.function(callback));
    let schema = warm_start.map(sapwood::Model::schema);
    let sets: Vec<_> = guarded(|| sets.iter().map(|set| set.borrow(&lender, schema)).collect())?;
    raised.or(interruptible(py, params.threads(), |cancel| {
        let mut sets: Vec<_> = sets.into_iter().map(|set| set.load()).collect::<Result<_, _>>()?;
        let mut datasets = sets.iter_mut().map(Loaded::dataset);
        let training = datasets.next().expect("the first set is the training data");
        let mut fit = Fit::new(training).params(params).task(task).cancel(cancel);
        fit = datasets.fold(fit.sign_for_each_column(is_sign_list), Fit::validation);
        fit = loss.into_iter().fold(fit, Fit::custom_loss);
        fit = metrics.into_iter().fold(fit, Fit::custom_metric);
        if let Some(callback) = callback {
            fit = fit.observer(move |progress| callback.observe(progress));
        }
        run(warm_start.into_iter().fold(fit, Fit::warm_start))
    }))
}
