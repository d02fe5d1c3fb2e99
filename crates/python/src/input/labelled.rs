//! A table with its targets, weights, offsets, groups and times.

use pyo3::prelude::*;
use pyo3::types::PyList;
use sapwood::{Columns, Dataset, Schema, Table};

use super::{Lender, Source};

type Object<'py> = Bound<'py, PyAny>;

/// The columns of each role, in the order of [`Loaded::dataset`].
type Roles<'a> = Vec<Option<Columns<'a>>>;

/// A result of `sapwood._input.labelled`.
#[derive(FromPyObject)]
pub struct Labelled<'py>(Object<'py>, [Option<Object<'py>>; 5]);

/// A [`Labelled`] that no longer needs the interpreter.
pub struct Borrowed<'a> {
    pub source: Source<'a>,
    roles: Roles<'a>,
}

/// A [`Borrowed`] whose files have been read.
pub struct Loaded<'a> {
    table: Table<'a>,
    roles: Roles<'a>,
}

/// Converts a result of `sapwood._input.labels`.
pub fn columns<'a>(form: &Object<'_>, lender: &'a Lender) -> PyResult<Columns<'a>> {
    if form.is_instance_of::<PyList>() {
        return form.extract().map(Columns::Named);
    }
    let table = Source::reduced(form, lender, None)?.load();
    table.map(Columns::Table).map_err(crate::error::exception)
}

impl Labelled<'_> {
    pub fn borrow<'a>(
        &self,
        lender: &'a Lender,
        schema: Option<&Schema>,
    ) -> PyResult<Borrowed<'a>> {
        let source = Source::new(&self.0, lender, schema)?;
        source.check_has_columns()?;
        let roles =
            self.1.iter().map(|form| form.as_ref().map(|it| columns(it, lender)).transpose());
        Ok(Borrowed { source, roles: roles.collect::<PyResult<_>>()? })
    }
}

impl<'a> Borrowed<'a> {
    pub fn load(self) -> sapwood::Result<Loaded<'a>> {
        Ok(Loaded { table: self.source.load()?, roles: self.roles })
    }
}

impl Loaded<'_> {
    /// Moves the columns of every role into a dataset.
    pub fn dataset<'d>(&'d mut self) -> Dataset<'d> {
        let setters: [fn(Dataset<'d>, Columns<'d>) -> Dataset<'d>; 5] =
            [Dataset::target, Dataset::weight, Dataset::offset, Dataset::group, Dataset::time];
        let given = self.roles.drain(..).zip(setters).filter_map(|(it, set)| Some((it?, set)));
        given.fold(Dataset::new(&self.table), |dataset, (columns, set)| set(dataset, columns))
    }
}
