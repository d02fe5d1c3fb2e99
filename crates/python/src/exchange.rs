//! Models from other libraries, and for other tools.

use std::path::PathBuf;

use pyo3::prelude::*;
use sapwood::{ExportFormat, Model};

use crate::call::detached;
use crate::model::PyModel;

/// Reads another library's model file.
#[pyfunction]
pub fn import_model(py: Python<'_>, path: PathBuf) -> PyResult<PyModel> {
    detached(py, || Model::import(path)).map(PyModel)
}

/// Writes a model in another format, and returns what its user must know.
#[pyfunction]
pub fn export(
    py: Python<'_>,
    model: &PyModel,
    path: PathBuf,
    format: Option<&str>,
) -> PyResult<Vec<String>> {
    detached(py, || {
        let format = format.map_or_else(|| ExportFormat::from_path(&path), str::parse)?;
        model.0.export(&path, format)
    })
}
