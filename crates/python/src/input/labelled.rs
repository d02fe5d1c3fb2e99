//! A table with its targets and weights.

use pyo3::prelude::*;
use pyo3::types::PyList;
use sapwood::{Columns, Dataset, Schema, Table};

use super::{Lender, Source};

type Object<'py> = Bound<'py, PyAny>;

/// A result of `sapwood._input.labelled`.
#[derive(FromPyObject)]
pub struct Labelled<'py>(Object<'py>, Option<Object<'py>>, Option<Object<'py>>);

/// A [`Labelled`] that no longer needs the interpreter.
pub struct Borrowed<'a> {
    source: Source<'a>,
    target: Option<Columns<'a>>,
    weight: Option<Columns<'a>>,
}

/// A [`Borrowed`] whose files have been read.
pub struct Loaded<'a> {
    table: Table<'a>,
    target: Option<Columns<'a>>,
    weight: Option<Columns<'a>>,
}

impl Labelled<'_> {
    pub fn borrow<'a>(
        &self,
        lender: &'a Lender,
        schema: Option<&Schema>,
    ) -> PyResult<Borrowed<'a>> {
        let columns = |form: &Object<'_>| {
            if form.is_instance_of::<PyList>() {
                return form.extract().map(Columns::Named);
            }
            let table = Source::reduced(form, lender, None)?.load();
            table.map(Columns::Table).map_err(crate::error::exception)
        };
        let source = Source::new(&self.0, lender, schema)?;
        source.check_has_columns()?;
        Ok(Borrowed {
            source,
            target: self.1.as_ref().map(columns).transpose()?,
            weight: self.2.as_ref().map(columns).transpose()?,
        })
    }
}

impl<'a> Borrowed<'a> {
    pub fn load(self) -> sapwood::Result<Loaded<'a>> {
        Ok(Loaded { table: self.source.load()?, target: self.target, weight: self.weight })
    }
}

impl Loaded<'_> {
    /// Moves the targets and weights into a dataset.
    pub fn dataset(&mut self) -> Dataset<'_> {
        let dataset =
            self.target.take().into_iter().fold(Dataset::new(&self.table), Dataset::target);
        self.weight.take().into_iter().fold(dataset, Dataset::weight)
    }
}
