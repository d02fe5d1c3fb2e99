//! The layer-wise sampler of a tree.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use numpy::IntoPyArray;
use pyo3::prelude::*;
use sapwood::retriever::{LayerSampler, Samples, Sampling, TreeIndex};

use super::arguments::whole;
use super::ids::{Object, id_lists, ids};
use super::index::PyTreeIndex;
use crate::call::detached;
use crate::error::exception;
use crate::params::threads;

#[pyclass(name = "LayerSampler", module = "sapwood._native", frozen)]
pub struct PyLayerSampler {
    sampler: LayerSampler<Arc<TreeIndex>>,
    position: AtomicU64,
}

#[pymethods]
impl PyLayerSampler {
    #[new]
    fn new(
        tree: &PyTreeIndex,
        negatives: Vec<Object<'_>>,
        start_layer: &Object<'_>,
        with_hierarchy: bool,
        random_state: &Object<'_>,
    ) -> PyResult<Self> {
        let sampling = Sampling {
            negatives: negatives
                .iter()
                .map(|count| whole("negatives", count))
                .collect::<PyResult<_>>()?,
            start_layer: whole("start_layer", start_layer)?,
            with_hierarchy,
            random_state: whole("random_state", random_state)?,
        };
        Ok(Self {
            sampler: LayerSampler::new(tree.0.clone(), sampling).map_err(exception)?,
            position: 0.into(),
        })
    }

    #[getter]
    fn rows_per_target(&self) -> usize {
        self.sampler.rows_per_target()
    }

    #[getter]
    fn position(&self) -> u64 {
        self.position.load(Ordering::Relaxed)
    }

    #[setter]
    fn set_position(&self, position: &Object<'_>) -> PyResult<()> {
        self.position.store(whole("position", position)?, Ordering::Relaxed);
        Ok(())
    }

    /// Histories and nodes as unsigned ids, and labels.
    fn sample<'py>(
        &self,
        histories: Option<&Object<'py>>,
        targets: &Object<'py>,
        n_jobs: Option<&Object<'py>>,
    ) -> PyResult<[Object<'py>; 3]> {
        let (py, targets, threads) = (targets.py(), ids(targets, "targets")?, threads(n_jobs)?);
        let histories = histories
            .map_or_else(|| Ok(vec![Vec::new(); targets.len()]), |it| id_lists(it, "histories"))?;
        let mut sampler = self.sampler.clone();
        sampler.position = self.position.fetch_add(targets.len() as u64, Ordering::Relaxed);
        let Samples { histories, nodes, labels } =
            detached(py, || threads.install(|| sampler.sample(&histories, &targets)))?;
        Ok([
            histories.into_pyarray(py).into_any(),
            nodes.into_pyarray(py).into_any(),
            labels.into_pyarray(py).into_any(),
        ])
    }
}
