use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use sapwood::{Stepped, Trainer};

use crate::call::{detached, guarded};
use crate::custom::Raised;
use crate::fit::{Settings, with_fit};
use crate::input::{Labelled, Lender, Source};
use crate::model::PyModel;
use crate::params;

/// Whether a step centred, and whether it was the last of the centring or of its round.
type Step = (bool, bool);

/// Training, one step at a time.
#[pyclass(name = "Trainer", module = "sapwood._native")]
pub struct PyTrainer(Trainer, Raised);

#[pymethods]
impl PyTrainer {
    #[new]
    fn new(settings: Settings<'_>, set: Labelled<'_>) -> PyResult<Self> {
        let raised = Raised::default();
        Ok(Self(with_fit(&settings, &[set], None, &raised, |fit| fit.trainer())?, raised))
    }

    fn step(&mut self, py: Python<'_>, stamp: Option<i64>, rate: Option<f64>) -> PyResult<Step> {
        self.1.or(change(py, stamp, |stamp| self.0.step(stamp, rate)))
    }

    fn center(&mut self, py: Python<'_>, stamp: Option<i64>) -> PyResult<Step> {
        self.1.or(change(py, stamp, |stamp| self.0.center(stamp)))
    }

    fn grow(&mut self, py: Python<'_>, stamp: Option<i64>, rate: Option<f64>) -> PyResult<Step> {
        self.1.or(change(py, stamp, |stamp| self.0.grow(stamp, rate)))
    }

    fn stats(&self) -> [u64; 6] {
        let stats = self.0.stats();
        [
            stats.num_trees,
            stats.num_layers,
            stats.active_tree,
            stats.active_layer,
            stats.attempted_trees,
            stats.attempted_layers,
        ]
    }

    fn model(&self, py: Python<'_>) -> PyResult<PyModel> {
        detached(py, || Ok(PyModel(self.0.model())))
    }

    fn partition<'py>(
        &self,
        x: &Bound<'py, PyAny>,
        tree: i64,
        nodes: Option<PyReadonlyArray1<'py, u32>>,
    ) -> PyResult<Bound<'py, PyArray1<u32>>> {
        let tree = params::not_negative("tree", tree)?;
        let nodes = nodes.map(|nodes| nodes.as_array().to_vec());
        let lender = Lender::default();
        let source = guarded(|| Source::new(x, &lender, None))?;
        let nodes = detached(x.py(), || {
            let table = source.load()?;
            let mut nodes = nodes.unwrap_or_else(|| vec![0; table.rows()]);
            self.0.resume_partition(tree, &table, &mut nodes).map(|()| nodes)
        })?;
        Ok(nodes.into_pyarray(x.py()))
    }

    #[getter]
    fn stamp(&self) -> u64 {
        self.0.stamp()
    }

    #[getter]
    fn stale_statistics(&self) -> u64 {
        self.0.stale_statistics()
    }

    #[getter]
    fn rounds(&self) -> u32 {
        self.0.rounds()
    }
}

fn change(
    py: Python<'_>,
    stamp: Option<i64>,
    step: impl FnOnce(Option<u64>) -> sapwood::Result<Stepped> + Send,
) -> PyResult<Step> {
    let stamp = stamp.map(|stamp| params::not_negative("stamp", stamp)).transpose()?;
    Ok(match detached(py, || step(stamp))? {
        Stepped::Centred { done } => (true, done),
        Stepped::Grew { round_ended } => (false, round_ended),
    })
}
