use std::path::PathBuf;
use std::sync::Arc;

use numpy::ndarray::{Array2, Axis};
use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};
use sapwood::custom::AnyMetric;
use sapwood::{Cancel, Dataset, Level, Model, Prediction};

use crate::call::{detached, guarded, interruptible};
use crate::custom::{GivenMetric, Raised};
use crate::error::exception;
use crate::input::{Borrowed, Labelled, Lender, Source, Streamed, columns};
use crate::joined::Rows;
use crate::ops;
use crate::params::{self, threads};

/// Up to this many rows take less time to predict than the interpreter lock may take to get back.
const ROWS_UNDER_LOCK: usize = 64;

type Object<'py> = Bound<'py, PyAny>;

/// A fitted model.
#[pyclass(name = "Model", module = "sapwood._native", frozen)]
pub struct PyModel(pub Model);

/// Reads a model file.
#[pyfunction]
pub fn load(py: Python<'_>, path: PathBuf) -> PyResult<PyModel> {
    detached(py, || Model::load(path)).map(PyModel)
}

/// Reads the contents of a model file. Pickles name this function, so it must stay.
#[pyfunction]
pub fn from_bytes(py: Python<'_>, bytes: &[u8]) -> PyResult<PyModel> {
    detached(py, || Model::from_bytes(bytes)).map(PyModel)
}

/// The same with the name and function of each custom op. Pickles name this too.
#[pyfunction]
pub fn from_bytes_with(bytes: &[u8], functions: Vec<(String, Py<PyAny>)>) -> PyResult<PyModel> {
    let custom = |(name, function)| Arc::new(ops::Function { name, function }) as _;
    let customs: Vec<_> = functions.into_iter().map(custom).collect();
    guarded(|| Model::from_bytes_with(bytes, &customs).map(PyModel).map_err(exception))
}

#[pymethods]
impl PyModel {
    /// Numbers, positions among the classes, or 0 and 1 for each label.
    fn predict<'py>(
        &self,
        x: &Object<'py>,
        n_jobs: Option<&Object<'py>>,
        offset: Option<&Object<'py>>,
    ) -> PyResult<Object<'py>> {
        let py = x.py();
        Ok(match self.call_offset(x, n_jobs, offset, |model, rows| model.predict(rows))? {
            Prediction::Numbers(numbers) => self.flat_if_single(py, numbers),
            Prediction::Classes(classes) => {
                PyArray1::from_iter(py, classes.into_iter().map(|class| class as isize)).into_any()
            }
            Prediction::Labels(labels) => labels.mapv(i64::from).into_pyarray(py).into_any(),
        })
    }

    fn predict_proba<'py>(
        &self,
        x: &Object<'py>,
        n_jobs: Option<&Object<'py>>,
        offset: Option<&Object<'py>>,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let predicted =
            self.call_offset(x, n_jobs, offset, |model, rows| model.predict_proba(rows));
        Ok(predicted?.into_pyarray(x.py()))
    }

    fn predict_raw<'py>(
        &self,
        x: &Object<'py>,
        n_jobs: Option<&Object<'py>>,
        offset: Option<&Object<'py>>,
    ) -> PyResult<Object<'py>> {
        let scores = self.call_offset(x, n_jobs, offset, |model, rows| model.predict_raw(rows))?;
        Ok(self.flat_if_single(x.py(), scores))
    }

    fn predict_interval<'py>(
        &self,
        x: &Object<'py>,
        n_jobs: Option<&Object<'py>>,
        offset: Option<&Object<'py>>,
        coverage: f64,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let intervals = self
            .call_offset(x, n_jobs, offset, |model, rows| model.predict_interval(rows, coverage));
        Ok(intervals?.into_pyarray(x.py()))
    }

    fn apply<'py>(
        &self,
        x: &Object<'py>,
        n_jobs: Option<&Object<'py>>,
    ) -> PyResult<Bound<'py, PyArray2<u32>>> {
        let leaves = self.call_offset(x, n_jobs, None, |model, rows| model.apply(rows.table()))?;
        Ok(leaves.into_pyarray(x.py()))
    }

    fn partition<'py>(
        &self,
        x: &Object<'py>,
        n_jobs: Option<&Object<'py>>,
        tree: i64,
        nodes: Option<PyReadonlyArray1<'py, u32>>,
    ) -> PyResult<Bound<'py, PyArray1<u32>>> {
        let tree = params::not_negative("tree", tree)?;
        let nodes = nodes.map(|nodes| nodes.as_array().to_vec());
        let (threads, lender) = (threads(n_jobs)?, Lender::default());
        let model = self.0.clone().with_threads(threads);
        let source = self.source(x, &lender)?;
        let nodes = interruptible(x.py(), threads, |cancel| {
            let table = source.load_unless(&cancel)?;
            let mut nodes = nodes.unwrap_or_else(|| vec![0; table.rows()]);
            model.resume_partition(tree, &table, &mut nodes).map(|()| nodes)
        })?;
        Ok(nodes.into_pyarray(x.py()))
    }

    /// The metrics with these `names`, or else the usual ones, and then the `custom` ones.
    fn evaluate(
        &self,
        py: Python<'_>,
        set: Labelled<'_>,
        n_jobs: Option<&Object<'_>>,
        names: Option<Vec<String>>,
        custom: Vec<GivenMetric<'_>>,
    ) -> PyResult<Vec<(String, f64)>> {
        let named = match names {
            Some(names) => names.iter().map(|name| self.0.metric(name)).collect(),
            None => self.0.usual_metrics(),
        };
        let raised = Raised::default();
        let named = named.map_err(exception)?.into_iter().map(|it| Arc::new(it) as AnyMetric);
        let custom = custom.iter().map(|it| Arc::new(raised.metric(it)) as AnyMetric);
        let metrics: Vec<_> = named.chain(custom).collect();
        let values = self.against(py, &set, n_jobs, |model, set, cancel| {
            set.stream(cancel, |data| model.measure_in_blocks(data, &metrics))
        });
        Ok(metrics.iter().map(|metric| metric.name()).zip(raised.or(values)?).collect())
    }

    fn calibrate(
        &self,
        py: Python<'_>,
        set: Labelled<'_>,
        n_jobs: Option<&Object<'_>>,
    ) -> PyResult<Self> {
        self.against(py, &set, n_jobs, |model, set, cancel| {
            model.calibrate(&set.load_unless(cancel)?.dataset()).map(Self)
        })
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        detached(py, || self.0.save(path))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Object<'py>, Object<'py>)> {
        let bytes = PyBytes::new(py, &detached(py, || Ok(self.0.to_bytes()))?);
        let customs = self.0.custom_ops().map(|op| (op.name(), ops::function_of(&**op)));
        let (reader, arguments) = match customs.collect::<Vec<_>>() {
            none if none.is_empty() => ("from_bytes", (bytes,).into_bound_py_any(py)),
            customs => ("from_bytes_with", (bytes, customs).into_bound_py_any(py)),
        };
        Ok((py.import("sapwood._native")?.getattr(reader)?, arguments?))
    }

    fn run<'py>(
        &self,
        py: Python<'py>,
        set: Labelled<'py>,
        mode: &str,
        n_jobs: Option<&Object<'py>>,
    ) -> PyResult<Object<'py>> {
        let (threads, lender) = (threads(n_jobs)?, Lender::default());
        let (model, mode) = (self.0.clone().with_threads(threads), ops::state(mode, "")?.mode);
        guarded(|| {
            let set = set.borrow(&lender, Some(model.schema()))?;
            set.source.check_width(&model)?;
            let mut loaded = detached(py, || match set.source.rows() {
                Some(_) => set.load(),
                None => threads.install(|| set.load()),
            })?;
            let rows = loaded.dataset();
            ops::export(py, detached(py, || model.run(&rows, mode))?, false, |_| false)
        })
    }

    /// The settings of the ops before and after it.
    #[getter]
    fn ops<'py>(&self, py: Python<'py>) -> PyResult<[Vec<Bound<'py, PyDict>>; 2]> {
        Ok([ops::specs(py, self.0.before())?, ops::specs(py, self.0.after())?])
    }

    #[getter]
    fn validation_names(&self) -> Vec<&str> {
        (0..).map_while(|position| self.0.validation_name(position)).collect()
    }

    #[getter]
    fn task(&self) -> String {
        self.0.task().to_string()
    }

    #[getter]
    fn has_offset(&self) -> bool {
        self.0.offset().is_some()
    }

    #[getter]
    fn classes<'py>(&self, py: Python<'py>) -> PyResult<Vec<Object<'py>>> {
        self.0.classes().iter().map(|level| level_object(py, level)).collect()
    }

    #[getter]
    fn targets(&self) -> Vec<String> {
        self.0.targets().to_vec()
    }

    #[getter]
    fn column_names(&self) -> Option<Vec<&str>> {
        self.0.input_names()
    }

    #[getter]
    fn column_count(&self) -> usize {
        self.0.input_count()
    }

    #[getter]
    fn feature_importances<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        self.0.input_importances().into_pyarray(py)
    }

    #[getter]
    fn rounds(&self) -> usize {
        self.0.ensemble().rounds()
    }

    #[getter]
    fn params<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        params::to_dict(py, self.0.params())
    }

    #[getter]
    fn effective_params<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        params::to_dict(py, self.0.effective_params())
    }

    #[getter]
    fn history(&self) -> Vec<(Option<usize>, &str, &[f64])> {
        let curves = self.0.history().iter();
        curves.map(|curve| (curve.validation_set, &*curve.metric, &*curve.values)).collect()
    }

    #[getter]
    fn derived_features(&self) -> Vec<String> {
        self.0.derived_features()
    }

    #[getter]
    fn warnings(&self) -> Vec<String> {
        self.0.warnings()
    }

    #[getter]
    fn ending(&self) -> &'static str {
        self.0.ending().name()
    }
}

impl PyModel {
    fn against<T: Send>(
        &self,
        py: Python<'_>,
        set: &Labelled<'_>,
        n_jobs: Option<&Object<'_>>,
        method: impl FnOnce(&Model, Borrowed<'_>, &Cancel) -> sapwood::Result<T> + Send,
    ) -> PyResult<T> {
        let (threads, lender) = (threads(n_jobs)?, Lender::default());
        let set = guarded(|| set.borrow(&lender, Some(self.0.schema())))?;
        set.source.check_width(&self.0)?;
        let model = self.0.clone().with_threads(threads);
        interruptible(py, threads, |cancel| method(&model, set, &cancel))
    }

    /// One output gives a vector, as scikit-learn's estimators do, but not a list of one quantile.
    fn flat_if_single<'py>(&self, py: Python<'py>, matrix: Array2<f64>) -> Object<'py> {
        match (matrix.ncols(), self.0.quantiles()) {
            (1, None) => matrix.remove_axis(Axis(1)).into_pyarray(py).into_any(),
            _ => matrix.into_pyarray(py).into_any(),
        }
    }

    fn source<'a>(&self, x: &Object<'_>, lender: &'a Lender) -> PyResult<Source<'a>> {
        let source = guarded(|| Source::new(x, lender, Some(self.0.schema())))?;
        source.check_width(&self.0).map(|()| source)
    }

    /// Files go through `method` a block at a time.
    fn call_offset<T: Rows>(
        &self,
        x: &Object<'_>,
        n_jobs: Option<&Object<'_>>,
        offset: Option<&Object<'_>>,
        method: impl Fn(&Model, Dataset<'_>) -> sapwood::Result<T> + Sync,
    ) -> PyResult<T> {
        let (threads, lender) = (threads(n_jobs)?, Lender::default());
        let model = self.0.clone().with_threads(threads);
        let offset = guarded(|| offset.map(|offset| columns(offset, &lender)).transpose())?;
        let source = self.source(x, &lender)?;
        if let Source::Files(path) = source {
            return interruptible(x.py(), threads, |cancel| {
                let blocks = Streamed::with_offset(path.open(&cancel)?, offset);
                blocks.map(|rows| method(&model, rows.clone())).map(T::joined)
            });
        }
        // A custom op may need the lock on another thread.
        let is_quick =
            source.rows() <= Some(ROWS_UNDER_LOCK) && model.custom_ops().next().is_none();
        let work = || {
            let table = source.load()?;
            method(&model, offset.into_iter().fold(Dataset::new(&table), Dataset::offset))
        };
        if is_quick { guarded(|| work().map_err(exception)) } else { detached(x.py(), work) }
    }
}

pub fn level_object<'py>(py: Python<'py>, level: &Level) -> PyResult<Object<'py>> {
    match level {
        Level::Bool(value) => value.into_bound_py_any(py),
        Level::Integer(value) => value.into_bound_py_any(py),
        Level::Float(value) => value.into_bound_py_any(py),
        Level::Text(value) => value.into_bound_py_any(py),
    }
}
