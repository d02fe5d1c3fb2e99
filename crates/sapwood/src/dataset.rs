//! A table together with its targets and weights.

use std::borrow::Cow;

use ndarray::ArrayView1;
use sapwood_core::LabelRole;
use sapwood_table::{RawColumn, Table, TableColumn};

use crate::{Error, Result};

/// Where targets or weights come from. Names, slices of numbers and tables convert into it.
#[derive(Clone, Debug)]
pub enum Columns<'a> {
    /// These columns of the dataset's table, which are then not features.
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
enum Source<'a> {
    Inside(Vec<String>),
    Apart(Table<'a>),
}

impl<'a> Source<'a> {
    fn new(columns: Columns<'a>, name: &'static str) -> Self {
        match columns {
            Columns::Named(names) => Self::Inside(names),
            Columns::Table(table) => Self::Apart(table),
            Columns::Values(values) => {
                Self::Apart(Table::from_columns([(name, values)]).expect("one column is a table"))
            }
        }
    }

    fn names(&self) -> Option<&[String]> {
        if let Self::Inside(names) = self { Some(names) } else { None }
    }

    fn resolve<'t>(&'t self, table: &'t Table<'_>) -> Result<Vec<TableColumn<'t>>> {
        match self {
            Self::Inside(names) => names.iter().map(|name| Ok(table.column(name)?)).collect(),
            Self::Apart(apart) => match apart.columns().next() {
                Some(first) if apart.rows() != table.rows() => {
                    let (values, rows) = (apart.rows(), table.rows());
                    Err(first.error(None, format!("has {values} values for {rows} rows")).into())
                }
                _ => Ok(apart.columns().collect()),
            },
        }
    }
}

/// Rows to learn from or to be measured on.
#[derive(Clone, Debug)]
pub struct Dataset<'a> {
    table: &'a Table<'a>,
    target: Option<Source<'a>>,
    weight: Option<Source<'a>>,
    ignored: Vec<String>,
}

impl<'a> Dataset<'a> {
    /// All the rows of a table.
    ///
    /// Without [`Self::target`], the targets are the columns named like those of the training
    /// data, or the one that the file's format marks as the target.
    pub fn new(table: &'a Table<'a>) -> Self {
        Self { table, target: None, weight: None, ignored: Vec::new() }
    }

    /// What to predict. Several columns make a multi-output regression or a multi-label task.
    #[must_use]
    pub fn target(mut self, target: impl Into<Columns<'a>>) -> Self {
        self.target = Some(Source::new(target.into(), "y"));
        self
    }

    /// One column of weights in any unit. A row of weight 0 has no effect at all.
    #[must_use]
    pub fn weight(mut self, weight: impl Into<Columns<'a>>) -> Self {
        self.weight = Some(Source::new(weight.into(), "sample_weight"));
        self
    }

    /// Columns that training must not use as features.
    #[must_use]
    pub fn ignore(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.ignored.extend(names.into_iter().map(Into::into));
        self
    }

    /// Finds the targets and weights. `usual_targets` stand in if none were given.
    pub(crate) fn resolve(&self, usual_targets: &[String]) -> Result<Resolved<'_>> {
        let table = self.table;
        let usual: Vec<&str> = match table.default_target() {
            Some(marked) => vec![marked],
            None => usual_targets.iter().map(String::as_str).collect(),
        };
        let targets = match &self.target {
            Some(source) => source.resolve(table)?,
            None => usual.iter().map(|name| table.column(name)).collect::<Result<_, _>>()?,
        };
        if targets.is_empty() {
            return Err(Error::Data("no target was given".into()));
        }
        let weight = match self.weight.as_ref().map(|source| source.resolve(table)).transpose()? {
            None => None,
            Some(columns) if columns.len() == 1 => Some(columns[0]),
            Some(columns) => {
                let count = columns.len();
                return Err(Error::Data(format!("weights must be one column, not {count}")));
            }
        };
        let inside = |source: &Option<Source<'_>>| !matches!(source, Some(Source::Apart(_)));
        let weight_name = weight.filter(|_| inside(&self.weight)).and_then(|column| column.name());
        let ignored = self.ignored.iter().map(|name| table.column(name));
        let mut excluded = ignored.collect::<Result<Vec<_>, _>>()?;
        if inside(&self.target) {
            excluded.extend(&targets);
        }
        Ok(Resolved {
            table,
            excluded: excluded.iter().filter_map(TableColumn::name).chain(weight_name).collect(),
            weights: weight.map(|column| column.numbers()).transpose()?,
            targets,
            weight,
            weight_name,
        })
    }

    /// Gives a validation set the training data's weight column, if it has one of that name.
    pub(crate) fn weighted_like(mut self, training: &Self) -> Self {
        let names = training.weight.as_ref().and_then(Source::names);
        let present =
            names.filter(|names| names.iter().all(|name| self.table.column(name).is_ok()));
        self.weight = self.weight.or(present.map(|names| Source::Inside(names.into())));
        self
    }
}

/// The columns of a [`Dataset`], found.
pub(crate) struct Resolved<'t> {
    pub(crate) table: &'t Table<'t>,
    /// The table's columns that are not features.
    pub(crate) excluded: Vec<&'t str>,
    pub(crate) targets: Vec<TableColumn<'t>>,
    pub(crate) weights: Option<Cow<'t, [f64]>>,
    weight: Option<TableColumn<'t>>,
    /// The weight column's name, if it is in the table.
    pub(crate) weight_name: Option<&'t str>,
}

impl Resolved<'_> {
    pub(crate) fn target_names(&self) -> Vec<String> {
        let name = |(position, column): (usize, &TableColumn<'_>)| {
            column.name().map_or_else(|| format!("y{position}"), String::from)
        };
        self.targets.iter().enumerate().map(name).collect()
    }

    /// Adds the file, column and line to an engine's error about a label.
    pub(crate) fn locate(&self, error: sapwood_core::Error) -> Error {
        if let sapwood_core::Error::Label { role, row, problem, .. } = &error {
            let column = match *role {
                LabelRole::Target(position) => self.targets.get(position),
                LabelRole::Weight => self.weight.as_ref(),
                LabelRole::Offset(_) | LabelRole::Time => None,
            };
            if let Some(column) = column {
                return column.error(Some(*row), problem).into();
            }
        }
        error.into()
    }
}
