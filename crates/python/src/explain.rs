//! Explanations of a fitted model.

use numpy::{IntoPyArray, PyArray2, PyArrayDyn};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyList;
use sapwood::explain::{DependenceOptions, ExplainOptions, ImportanceOptions, Varied};
use sapwood::{Cancel, ColumnRef, Columns, Level, Model, Table, Threads};

use crate::call::{detached, guarded, interruptible};
use crate::error::exception;
use crate::input::{Labelled, Lender, Source};
use crate::model::{PyModel, threads};
use crate::params::not_negative;

type Object<'py> = Bound<'py, PyAny>;
type Matrix<'py> = Bound<'py, PyArray2<f64>>;
type Array<'py> = Bound<'py, PyArrayDyn<f64>>;
type Labels<'py> = Vec<Option<Object<'py>>>;

/// A fitted model with the threads to explain it on.
#[pyclass(module = "sapwood._native", frozen)]
pub struct Explainer {
    model: Model,
    threads: Threads,
}

#[derive(FromPyObject)]
enum Column {
    Name(String),
    Position(usize),
}

#[pymethods]
impl Explainer {
    #[new]
    fn new(model: &PyModel, n_jobs: Option<&Object<'_>>) -> PyResult<Self> {
        let threads = threads(n_jobs)?;
        Ok(Self { model: model.0.clone().with_threads(threads), threads })
    }

    /// The values, the base values, the cells as numbers, and the labels that some of those index.
    #[allow(clippy::type_complexity)]
    fn explain<'py>(
        &self,
        x: &Object<'py>,
        offset: Option<&Object<'py>>,
        interactions: bool,
    ) -> PyResult<(Array<'py>, Matrix<'py>, Matrix<'py>, Vec<(usize, Labels<'py>)>)> {
        let (py, lender) = (x.py(), Lender::default());
        let offset = offset.map(|offset| match offset.is_instance_of::<PyList>() {
            true => offset.extract().map(Columns::Named),
            false => borrow(offset, &lender).map(Columns::Table),
        });
        let offset = offset.transpose()?;
        let (values, bases, cells) = self.on_table(x, |table, cancel| {
            let options = ExplainOptions { offset, cancel };
            let (values, bases) = if interactions {
                let explained = self.model.explain_interactions(table, &options)?;
                (explained.values.into_dyn(), explained.base_values)
            } else {
                let explained = self.model.explain(table, &options)?;
                (explained.values.into_dyn(), explained.base_values)
            };
            Ok((values, bases, self.model.cells(table)?))
        })?;
        let labels = cells.labels.into_iter();
        let labels =
            labels.map(|(column, own)| Ok((column, objects(py, own.into_iter().map(Some))?)));
        let labels = labels.collect::<PyResult<_>>()?;
        Ok((
            values.into_pyarray(py),
            bases.into_pyarray(py),
            cells.numbers.into_pyarray(py),
            labels,
        ))
    }

    /// The metric's name, its value without a shuffle, and the importances.
    fn permutation_importance<'py>(
        &self,
        py: Python<'py>,
        set: Labelled<'_>,
        metric: Option<String>,
        repeats: i64,
        random_state: i64,
    ) -> PyResult<(String, f64, Matrix<'py>)> {
        let repeats = not_negative("repeats", repeats)?;
        let (random_state, lender) =
            (not_negative("random_state", random_state)?, Lender::default());
        let set = guarded(|| set.borrow(&lender, Some(self.model.schema())))?;
        let found = interruptible(py, self.threads, |cancel| {
            let options = ImportanceOptions { metric, repeats, random_state, cancel };
            self.model.permutation_importance(&set.load()?.dataset(), &options)
        })?;
        Ok((found.metric.name(), found.baseline, found.importances.into_pyarray(py)))
    }

    /// The columns' positions, their grids, and the averages. A given grid is a table of one column.
    fn partial_dependence<'py>(
        &self,
        x: &Object<'py>,
        varied: Vec<(Column, Option<Object<'py>>)>,
        points: Option<i64>,
        raw: bool,
    ) -> PyResult<(Vec<usize>, Vec<Labels<'py>>, Array<'py>)> {
        let (py, lender) = (x.py(), Lender::default());
        let points = points.map(|points| not_negative("points", points)).transpose()?;
        let grids =
            varied.iter().map(|(_, grid)| grid.as_ref().map(|it| borrow(it, &lender)).transpose());
        let grids = grids.collect::<PyResult<Vec<_>>>()?;
        let varied = varied.into_iter().zip(&grids).map(|((column, _), grid)| Varied {
            column: match column {
                Column::Name(name) => ColumnRef::Name(name),
                Column::Position(position) => ColumnRef::Position(position),
            },
            grid: grid.iter().flat_map(Table::columns).next().map(|grid| grid.raw().clone()),
        });
        let varied: Vec<_> = varied.collect();
        let found = self.on_table(x, |table, cancel| {
            self.model.partial_dependence(
                table,
                &varied,
                &DependenceOptions { points, raw, cancel },
            )
        })?;
        let grids =
            found.grids.into_iter().map(|grid| objects(py, grid)).collect::<PyResult<_>>()?;
        Ok((found.columns, grids, found.average.into_pyarray(py)))
    }

    fn tree(&self, py: Python<'_>, tree: i64, graphviz: bool) -> PyResult<String> {
        let tree = not_negative("tree", tree)?;
        let draw = if graphviz { Model::tree_graphviz } else { Model::tree_text };
        detached(py, || draw(&self.model, tree))
    }

    #[getter]
    fn column_names(&self) -> Vec<String> {
        (0..self.model.column_count()).map(|column| self.model.column_name(column)).collect()
    }

    #[getter]
    fn output_names(&self) -> Vec<String> {
        self.model.output_names()
    }
}

impl Explainer {
    fn on_table<T: Send>(
        &self,
        x: &Object<'_>,
        work: impl FnOnce(&Table<'_>, Cancel) -> sapwood::Result<T> + Send,
    ) -> PyResult<T> {
        let lender = Lender::default();
        let source = guarded(|| Source::new(x, &lender, Some(self.model.schema())))?;
        source.check_width(&self.model)?;
        interruptible(x.py(), self.threads, |cancel| work(&source.load()?, cancel))
    }
}

fn borrow<'a>(table: &Object<'_>, lender: &'a Lender) -> PyResult<Table<'a>> {
    guarded(|| Source::new(table, lender, None)?.load().map_err(exception))
}

fn objects(
    py: Python<'_>,
    levels: impl IntoIterator<Item = Option<Level>>,
) -> PyResult<Labels<'_>> {
    let object = |level| match level {
        Level::Bool(value) => value.into_bound_py_any(py),
        Level::Integer(value) => value.into_bound_py_any(py),
        Level::Float(value) => value.into_bound_py_any(py),
        Level::Text(value) => value.into_bound_py_any(py),
    };
    levels.into_iter().map(|level| level.map(object).transpose()).collect()
}
