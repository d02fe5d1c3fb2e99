//! The columns that have a role, such as the targets: named in the table, or given apart from it.

use ndarray::ArrayView1;
use sapwood_table::{RawColumn, Table, TableColumn};

use crate::{Error, Result};

/// Where targets, weights and the like come from. Names, slices of numbers and tables convert into it.
#[derive(Clone, Debug)]
pub enum Columns<'a> {
    /// These columns of the dataset's table, which are then not features, unless they are times.
    Named(Vec<String>),
    /// One column that is kept apart from the table.
    Values(RawColumn<'a>),
    /// All the columns of another table with the same rows.
    Table(Table<'a>),
}

impl From<&str> for Columns<'_> {
    fn from(name: &str) -> Self {
        [name].into()
    }
}

impl<const N: usize> From<[&str; N]> for Columns<'_> {
    fn from(names: [&str; N]) -> Self {
        Self::Named(names.map(String::from).into())
    }
}

impl From<Vec<String>> for Columns<'_> {
    fn from(names: Vec<String>) -> Self {
        Self::Named(names)
    }
}

impl<'a> From<&'a [f64]> for Columns<'a> {
    fn from(values: &'a [f64]) -> Self {
        Self::Values(RawColumn::F64(ArrayView1::from(values).into()))
    }
}

impl<'a> From<&'a Vec<f64>> for Columns<'a> {
    fn from(values: &'a Vec<f64>) -> Self {
        values.as_slice().into()
    }
}

impl<'a> From<RawColumn<'a>> for Columns<'a> {
    fn from(values: RawColumn<'a>) -> Self {
        Self::Values(values)
    }
}

impl<'a> From<Table<'a>> for Columns<'a> {
    fn from(table: Table<'a>) -> Self {
        Self::Table(table)
    }
}

/// [`Columns`], with a lone column given a name for messages.
#[derive(Clone, Debug)]
pub(super) enum Source<'a> {
    Inside(Vec<String>),
    Apart(Box<Table<'a>>),
}

impl<'a> Source<'a> {
    pub fn new(columns: Columns<'a>, name: &'static str) -> Self {
        match columns {
            Columns::Named(names) => Self::Inside(names),
            Columns::Table(table) => Self::Apart(table.into()),
            Columns::Values(values) => Self::Apart(
                Table::from_columns([(name, values)]).expect("one column is a table").into(),
            ),
        }
    }

    pub fn names(&self) -> Option<&[String]> {
        if let Self::Inside(names) = self { Some(names) } else { None }
    }

    pub fn resolve<'t>(&'t self, table: &'t Table<'_>, role: &str) -> Result<Vec<TableColumn<'t>>> {
        match self {
            Self::Inside(names) => named(table, names),
            Self::Apart(apart) => match apart.columns().next() {
                None => Err(Error::Data(format!("no {role} was given"))),
                Some(first) if apart.rows() != table.rows() => {
                    let (values, rows) = (apart.rows(), table.rows());
                    let hint = if role == "group" { "; give each row's id, not sizes" } else { "" };
                    let problem = format!("has {values} values for {rows} rows{hint}");
                    Err(first.error(None, problem).into())
                }
                _ => Ok(apart.columns().collect()),
            },
        }
    }
}

pub(super) fn named<'t>(
    table: &'t Table<'_>,
    names: &[impl AsRef<str>],
) -> Result<Vec<TableColumn<'t>>> {
    names.iter().map(|name| Ok(table.column(name.as_ref())?)).collect()
}
