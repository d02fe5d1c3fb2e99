//! A table with its targets, weights, offsets, groups and times.

use pyo3::prelude::*;
use pyo3::types::PyList;
use sapwood::{Blocks, Cancel, Columns, Dataset, Files, Schema, Table};

use super::{Lender, Source, Streamed};

type Object<'py> = Bound<'py, PyAny>;

/// The columns of each role, in the order of [`with_roles`].
pub(super) type Roles<'a> = Vec<Option<Columns<'a>>>;

/// A result of `sapwood._input.labelled`: the table, its roles and its `ds_id`.
#[derive(FromPyObject)]
pub struct Labelled<'py>(Object<'py>, [Option<Object<'py>>; 5], pub String);

/// A [`Labelled`] that no longer needs the interpreter.
pub struct Borrowed<'a> {
    pub source: Source<'a>,
    ds_id: String,
    roles: Roles<'a>,
}

/// A [`Borrowed`] whose files have been read.
pub struct Loaded<'a> {
    table: Table<'a>,
    ds_id: String,
    roles: Roles<'a>,
}

/// A [`Borrowed`] that is ready for a fit.
pub enum Opened<'a> {
    Table(Box<Loaded<'a>>),
    Files(Files<'static>),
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
        Ok(Borrowed { source, ds_id: self.2.clone(), roles: roles.collect::<PyResult<_>>()? })
    }
}

impl<'a> Borrowed<'a> {
    pub fn load(self) -> sapwood::Result<Loaded<'a>> {
        self.load_unless(&Cancel::default())
    }

    pub fn load_unless(self, cancel: &Cancel) -> sapwood::Result<Loaded<'a>> {
        Ok(Loaded { table: self.source.load_unless(cancel)?, ds_id: self.ds_id, roles: self.roles })
    }

    /// Hands `work` the rows, which come in blocks if they are in files.
    pub fn stream<T>(
        self,
        cancel: &Cancel,
        work: impl FnOnce(&dyn Blocks) -> sapwood::Result<T>,
    ) -> sapwood::Result<T> {
        match &self.source {
            Source::Files(path) if self.ds_id.is_empty() => {
                work(&Streamed { source: path.open(cancel)?, roles: self.roles })
            }
            _ => work(&self.load_unless(cancel)?.dataset()),
        }
    }

    /// Leaves files to be read in blocks if memory `is_limited`.
    pub fn open(self, is_limited: bool, cancel: &Cancel) -> sapwood::Result<Opened<'a>> {
        let (Source::Files(path), true) = (&self.source, is_limited) else {
            return Ok(Opened::Table(self.load_unless(cancel)?.into()));
        };
        let names = self.roles.into_iter().map(|role| match role {
            None => Ok(None),
            Some(Columns::Named(names)) => Ok(Some(names)),
            Some(_) => Err(sapwood::Error::Data(
                "with `memory_limit`, the target and the other roles of files must name columns"
                    .into(),
            )),
        });
        let names: Vec<_> = names.collect::<sapwood::Result<_>>()?;
        Ok(Opened::Files(Files::new(path.open(cancel)?, move |block| {
            with_roles(block, names.iter().map(|names| names.clone().map(Columns::Named)))
        })))
    }
}

impl Loaded<'_> {
    /// The same rows as a part of a table in which they start at `row`.
    pub fn with_first_row(self, row: usize) -> Self {
        Self { table: self.table.with_first_row(row), ..self }
    }

    /// Moves the columns of every role into a dataset.
    pub fn dataset(&mut self) -> Dataset<'_> {
        with_roles(&self.table, self.roles.drain(..)).ds_id(&self.ds_id)
    }
}

pub(super) fn with_roles<'d, 'r: 'd>(
    table: &'d Table<'d>,
    roles: impl Iterator<Item = Option<Columns<'r>>>,
) -> Dataset<'d> {
    let setters: [fn(Dataset<'d>, Columns<'d>) -> Dataset<'d>; 5] =
        [Dataset::target, Dataset::weight, Dataset::offset, Dataset::group, Dataset::time];
    let given = roles.zip(setters).filter_map(|(it, set)| Some((it?, set)));
    given.fold(Dataset::new(table), |dataset, (columns, set)| set(dataset, columns))
}
