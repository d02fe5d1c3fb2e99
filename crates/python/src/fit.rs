use pyo3::prelude::*;
use pyo3::types::PyDict;
use sapwood::{Fit, Task};

use crate::call::{guarded, interruptible};
use crate::input::{Labelled, Lender, Loaded};
use crate::model::PyModel;
use crate::params;

/// Trains a model.
#[pyfunction]
pub fn fit<'py>(
    classify: bool,
    params: &Bound<'py, PyDict>,
    sets: Vec<Labelled<'py>>,
    warm_start: Option<&Bound<'py, PyModel>>,
) -> PyResult<PyModel> {
    let earlier = warm_start.map(|model| &model.get().0);
    let model = with_fit(classify, params, &sets, earlier, |fit| fit.run())?;
    Ok(PyModel(model))
}

/// Sets up a fit on the first of `sets`, validated on the others, and hands it to `run`.
pub fn with_fit<T: Send>(
    classify: bool,
    params: &Bound<'_, PyDict>,
    sets: &[Labelled<'_>],
    warm_start: Option<&sapwood::Model>,
    run: impl FnOnce(Fit<'_>) -> sapwood::Result<T> + Send,
) -> PyResult<T> {
    let (py, params, lender) = (params.py(), params::from_dict(params)?, Lender::default());
    let schema = warm_start.map(sapwood::Model::schema);
    let sets: Vec<_> = guarded(|| sets.iter().map(|set| set.borrow(&lender, schema)).collect())?;
    interruptible(py, params.threads(), |cancel| {
        let mut sets: Vec<_> = sets.into_iter().map(|set| set.load()).collect::<Result<_, _>>()?;
        let mut datasets = sets.iter_mut().map(Loaded::dataset);
        let training = datasets.next().expect("the first set is the training data");
        let task = if classify { Task::Classification } else { Task::Regression };
        let fit = Fit::new(training).params(params).task(task).cancel(cancel);
        run(warm_start.into_iter().fold(datasets.fold(fit, Fit::validation), Fit::warm_start))
    })
}
