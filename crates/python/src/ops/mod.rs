//! Pipelines of ops.

mod arrays;
mod spec;
mod stream;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use sapwood::RawColumn;
use sapwood::ops::{Batch, Pipeline, State, check_ds_id};
pub use spec::{Function, function_of, specs};
pub use stream::ArrowTable;

use crate::call::{detached, guarded};
use crate::error::exception;
use crate::input::{Lender, Source};
use crate::params::threads;

type Object<'py> = Bound<'py, PyAny>;

/// Ops that have been checked.
#[pyclass(name = "Pipeline", module = "sapwood._native", frozen)]
pub struct PyPipeline(pub Pipeline);

pub fn pipeline(specs: &[Bound<'_, PyDict>]) -> PyResult<Pipeline> {
    Pipeline::new(specs.iter().map(spec::op).collect::<PyResult<Vec<_>>>()?).map_err(spec::refusal)
}

pub fn state<'a>(mode: &str, ds_id: &'a str) -> PyResult<State<'a>> {
    if !ds_id.is_empty() {
        check_ds_id(ds_id).map_err(spec::refusal)?;
    }
    Ok(State::new(mode.parse().map_err(spec::refusal)?).ds_id(ds_id))
}

#[pymethods]
impl PyPipeline {
    #[new]
    fn new(specs: Vec<Bound<'_, PyDict>>) -> PyResult<Self> {
        pipeline(&specs).map(Self)
    }

    /// Each op's settings, with what it has learned.
    #[getter]
    fn specs<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyDict>>> {
        specs(py, self.0.ops())
    }

    /// The keys that must come from outside.
    fn needs(&self, mode: &str, ds_id: &str) -> PyResult<Vec<String>> {
        Ok(self.0.needs(&state(mode, ds_id)?))
    }

    /// The positions of the ops that run.
    fn selected(&self, mode: &str, ds_id: Option<&str>) -> PyResult<Vec<usize>> {
        let (state, ops) = (state(mode, ds_id.unwrap_or_default())?, self.0.ops());
        let runs =
            |&at: &usize| ds_id.map_or(ops[at].runs_in(state.mode), |_| ops[at].runs(&state));
        Ok((0..ops.len()).filter(runs).collect())
    }

    /// The keys that are left. Of `keyed` columns, those that are as they came are `None`.
    fn run<'py>(
        &self,
        x: &Object<'py>,
        keyed: bool,
        mode: &str,
        ds_id: &str,
        n_jobs: Option<&Object<'py>>,
        as_arrow: bool,
    ) -> PyResult<Object<'py>> {
        let state = state(mode, ds_id)?;
        let run = |batch: &mut Batch<'_>| {
            let flow = keyed.then(|| self.0.trace(batch.keys(), &state));
            self.0.run(batch, &state).map(|()| flow)
        };
        self.with_batch(x, keyed, n_jobs, run, |batch, flow| {
            let flow = flow.filter(|_| batch.filters().is_empty());
            let is_unchanged =
                |key: &str| flow.as_ref().is_some_and(|it| it.keys[key].writer.is_none());
            export(x.py(), batch, as_arrow, is_unchanged)
        })
    }

    /// The same ops, once they have learned from these rows.
    fn fit(
        &self,
        x: &Object<'_>,
        keyed: bool,
        ds_id: &str,
        n_jobs: Option<&Object<'_>>,
    ) -> PyResult<Self> {
        let (state, mut fitted) = (state("train", ds_id)?, self.0.clone());
        let fit = move |batch: &mut Batch<'_>| fitted.fit(batch, &state).map(|()| fitted);
        self.with_batch(x, keyed, n_jobs, fit, |_, fitted| Ok(Self(fitted)))
    }
}

impl PyPipeline {
    /// Does `work` on a table, or on `keyed` results of `sapwood.ops._form`, without the interpreter.
    fn with_batch<T: Send, R>(
        &self,
        x: &Object<'_>,
        keyed: bool,
        n_jobs: Option<&Object<'_>>,
        work: impl FnOnce(&mut Batch<'_>) -> sapwood::ops::Result<T> + Send,
        then: impl FnOnce(Batch<'_>, T) -> PyResult<R>,
    ) -> PyResult<R> {
        let (py, threads, lender) = (x.py(), threads(n_jobs)?, Lender::default());
        guarded(|| {
            let (table, mut batch);
            if keyed {
                batch = Batch::default();
                for (key, form) in x.extract::<Vec<(String, Option<Object<'_>>)>>()? {
                    let column = form.map(|form| arrays::column(&form, &lender)).transpose()?;
                    batch.insert(key, column.unwrap_or(RawColumn::Arrow(Vec::new())));
                }
            } else {
                table = match Source::new(x, &lender, None)? {
                    Source::Ready(table) => table,
                    source => detached(py, || threads.install(|| source.load()))?,
                };
                batch = Batch::from(&table);
            }
            let outcome = py.detach(|| match self.0.wants_threads(batch.rows()) {
                true => threads.install(|| work(&mut batch)),
                false => work(&mut batch),
            });
            then(batch, outcome.map_err(spec::refusal)?)
        })
    }
}

/// A dict of NumPy arrays, or an [`ArrowTable`].
pub fn export<'py>(
    py: Python<'py>,
    mut batch: Batch<'_>,
    as_arrow: bool,
    is_unchanged: impl Fn(&str) -> bool,
) -> PyResult<Object<'py>> {
    if as_arrow {
        return Ok(Bound::new(py, ArrowTable::new(&batch)?)?.into_any());
    }
    let (keys, dict): (Vec<String>, _) =
        (batch.keys().map(String::from).collect(), PyDict::new(py));
    for key in keys {
        let array =
            (!is_unchanged(&key)).then(|| batch.array(&key)).transpose().map_err(exception)?;
        // Memory that nothing else holds passes to NumPy without a copy.
        batch.remove(|other| other == key);
        dict.set_item(key, array.map(|array| arrays::to_numpy(py, array)).transpose()?)?;
    }
    Ok(dict.into_any())
}
