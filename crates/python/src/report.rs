//! The report page and its plots.

use std::path::PathBuf;

use pyo3::prelude::*;
use sapwood::report::{Report, ReportOptions};

use crate::call::{detached, guarded, interruptible};
use crate::explain::Column;
use crate::input::{Labelled, Lender};
use crate::model::PyModel;
use crate::params::{not_negative, threads};

/// A report, ready to be drawn.
#[pyclass(name = "Report", module = "sapwood._native", frozen)]
pub struct PyReport(Report);

#[pymethods]
impl PyReport {
    #[new]
    fn new(
        model: &Bound<'_, PyModel>,
        set: Option<Labelled<'_>>,
        n_jobs: Option<&Bound<'_, PyAny>>,
        title: Option<String>,
        columns: Vec<Column>,
        output_name: Option<String>,
        tree: Option<i64>,
    ) -> PyResult<Self> {
        let (py, threads, lender) = (model.py(), threads(n_jobs)?, Lender::default());
        let model = model.get().0.clone().with_threads(threads);
        let set =
            set.map(|set| guarded(|| set.borrow(&lender, Some(model.schema())))).transpose()?;
        set.as_ref().map(|set| set.source.check_width(&model)).transpose()?;
        let columns = columns.into_iter().map(Into::into).collect();
        let tree = tree.map(|tree| not_negative("tree", tree)).transpose()?;
        let report = interruptible(py, threads, |cancel| {
            let mut loaded = set.map(|set| set.load_unless(&cancel)).transpose()?;
            let options = ReportOptions { title, columns, output_name, tree, cancel };
            model.report(loaded.as_mut().map(|it| it.dataset()).as_ref(), &options)
        });
        report.map(Self)
    }

    fn html(&self, py: Python<'_>) -> PyResult<String> {
        detached(py, || Ok(self.0.html()))
    }

    fn plot(&self, py: Python<'_>, name: &str) -> PyResult<String> {
        detached(py, || self.0.plot(name))
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        detached(py, || self.0.save(path))
    }

    fn save_plot(&self, py: Python<'_>, name: &str, path: PathBuf) -> PyResult<()> {
        detached(py, || self.0.save_plot(name, path))
    }

    fn save_plots(&self, py: Python<'_>, folder: PathBuf) -> PyResult<()> {
        detached(py, || self.0.save_plots(folder))
    }

    #[getter]
    fn plot_names(&self) -> Vec<&str> {
        self.0.plot_names().collect()
    }

    #[getter]
    fn warnings(&self) -> &[String] {
        self.0.warnings()
    }
}

/// The short form of the report, for a notebook.
#[pyfunction]
pub fn summary_html(py: Python<'_>, model: &PyModel) -> PyResult<String> {
    detached(py, || Ok(model.0.summary_html()))
}
