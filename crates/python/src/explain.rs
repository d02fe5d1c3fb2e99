//! Explanations of a fitted model.

use std::sync::Arc;

use numpy::{IntoPyArray, PyArray2, PyArrayDyn};
use pyo3::prelude::*;
use sapwood::custom::AnyMetric;
use sapwood::explain::{DependenceOptions, ExplainOptions, ImportanceOptions, Varied};
use sapwood::{Cancel, ColumnRef, Columns, Dataset, Level, Model, Table, Threads};

use crate::call::{detached, guarded, interruptible};
use crate::custom::{GivenMetric, Raised};
use crate::error::exception;
use crate::input::{Labelled, Lender, Source, Streamed, columns};
use crate::model::{PyModel, level_object};
use crate::params::{not_negative, threads};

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
pub enum Column {
    Name(String),
    Position(usize),
}

impl From<Column> for ColumnRef {
    fn from(column: Column) -> Self {
        match column {
            Column::Name(name) => Self::Name(name),
            Column::Position(position) => Self::Position(position),
        }
    }
}

#[pymethods]
impl Explainer {
    #[new]
    fn new(model: &PyModel, n_jobs: Option<&Object<'_>>) -> PyResult<Self> {
        let threads = threads(n_jobs)?;
        Ok(Self { model: model.0.clone().with_threads(threads), threads })
    }

    /// For each block of rows: the values, the base values, the cells as numbers, and the labels
    /// that some of those index.
    #[allow(clippy::type_complexity)]
    fn explain<'py>(
        &self,
        x: &Object<'py>,
        offset: Option<&Object<'py>>,
        interactions: bool,
    ) -> PyResult<Vec<(Array<'py>, Matrix<'py>, Matrix<'py>, Vec<(usize, Labels<'py>)>)>> {
        let py = x.py();
        let blocks = self.on_source(x, offset, |source, offset, cancel| {
            let options = ExplainOptions { cancel };
            let explain = |rows: &Dataset<'_>| {
                let (values, bases) = if interactions {
                    let explained = self.model.explain_interactions(rows.clone(), &options)?;
                    (explained.values.into_dyn(), explained.base_values)
                } else {
                    let explained = self.model.explain(rows.clone(), &options)?;
                    (explained.values.into_dyn(), explained.base_values)
                };
                Ok((values, bases, self.model.cells(rows.table())?))
            };
            if let Source::Files(path) = source {
                return Streamed::with_offset(path.open(&options.cancel)?, offset).map(explain);
            }
            let table = source.load()?;
            Ok(vec![explain(&offset.into_iter().fold(Dataset::new(&table), Dataset::offset))?])
        })?;
        let blocks = blocks.into_iter().map(|(values, bases, cells)| {
            let labels = cells.labels.into_iter();
            let labels =
                labels.map(|(column, own)| Ok((column, objects(py, own.into_iter().map(Some))?)));
            let (labels, cells) =
                (labels.collect::<PyResult<_>>()?, cells.numbers.into_pyarray(py));
            Ok((values.into_pyarray(py), bases.into_pyarray(py), cells, labels))
        });
        blocks.collect()
    }

    /// The metric's name, its value without a shuffle, and the importances.
    fn permutation_importance<'py>(
        &self,
        py: Python<'py>,
        set: Labelled<'_>,
        name: Option<&str>,
        custom: Option<GivenMetric<'_>>,
        repeats: i64,
        random_state: i64,
    ) -> PyResult<(String, f64, Matrix<'py>)> {
        let repeats = not_negative("repeats", repeats)?;
        let (random_state, lender) =
            (not_negative("random_state", random_state)?, Lender::default());
        let set = guarded(|| set.borrow(&lender, Some(self.model.schema())))?;
        let named = name.map(|name| self.model.metric(name)).transpose().map_err(exception)?;
        let raised = Raised::default();
        let custom = custom.map(|it| Arc::new(raised.metric(&it)) as AnyMetric);
        let metric = named.map(|it| Arc::new(it) as AnyMetric).or(custom);
        let found = interruptible(py, self.threads, |cancel| {
            let options = ImportanceOptions { metric, repeats, random_state, cancel };
            self.model
                .permutation_importance(&set.load_unless(&options.cancel)?.dataset(), &options)
        });
        let found = raised.or(found)?;
        Ok((found.metric.name(), found.baseline, found.importances.into_pyarray(py)))
    }

    /// The columns' positions, their grids, and the averages. A given grid is a table of one column.
    fn partial_dependence<'py>(
        &self,
        x: &Object<'py>,
        offset: Option<&Object<'py>>,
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
            column: column.into(),
            grid: grid.iter().flat_map(Table::columns).next().map(|grid| grid.raw().clone()),
        });
        let varied: Vec<_> = varied.collect();
        let found = self.on_source(x, offset, |source, offset, cancel| {
            let table = source.load_unless(&cancel)?;
            let rows = offset.into_iter().fold(Dataset::new(&table), Dataset::offset);
            self.model.partial_dependence(rows, &varied, &DependenceOptions { points, raw, cancel })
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
    fn is_sampled(&self) -> bool {
        self.model.has_sampled_explanations()
    }

    #[getter]
    fn output_names(&self) -> Vec<String> {
        self.model.output_names()
    }
}

impl Explainer {
    fn on_source<T: Send>(
        &self,
        x: &Object<'_>,
        offset: Option<&Object<'_>>,
        work: impl FnOnce(Source<'_>, Option<Columns<'_>>, Cancel) -> sapwood::Result<T> + Send,
    ) -> PyResult<T> {
        let lender = Lender::default();
        let offset = guarded(|| offset.map(|offset| columns(offset, &lender)).transpose())?;
        let source = guarded(|| Source::new(x, &lender, Some(self.model.schema())))?;
        source.check_width(&self.model)?;
        interruptible(x.py(), self.threads, |cancel| work(source, offset, cancel))
    }
}

fn borrow<'a>(table: &Object<'_>, lender: &'a Lender) -> PyResult<Table<'a>> {
    guarded(|| Source::new(table, lender, None)?.load().map_err(exception))
}

fn objects(
    py: Python<'_>,
    levels: impl IntoIterator<Item = Option<Level>>,
) -> PyResult<Labels<'_>> {
    levels.into_iter().map(|level| level.map(|it| level_object(py, &it)).transpose()).collect()
}
