//! A table together with its targets, weights, offsets, groups and times.

mod shaped;

use std::borrow::Cow;
use std::sync::LazyLock;

use ndarray::ArrayView1;
use sapwood_boost::{ColumnRef, Params};
use sapwood_core::site::Site;
use sapwood_core::{LabelRole, Labels};
use sapwood_table::{RawColumn, Roles, Table, TableColumn};

pub(crate) use self::shaped::{Opened, Shaped};
use crate::signature::Signature;
use crate::{Block, Blocks, Error, Result, Task};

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
enum Source<'a> {
    Inside(Vec<String>),
    Apart(Box<Table<'a>>),
}

impl<'a> Source<'a> {
    fn new(columns: Columns<'a>, name: &'static str) -> Self {
        match columns {
            Columns::Named(names) => Self::Inside(names),
            Columns::Table(table) => Self::Apart(table.into()),
            Columns::Values(values) => Self::Apart(
                Table::from_columns([(name, values)]).expect("one column is a table").into(),
            ),
        }
    }

    fn names(&self) -> Option<&[String]> {
        if let Self::Inside(names) = self { Some(names) } else { None }
    }

    fn resolve<'t>(&'t self, table: &'t Table<'_>, role: &str) -> Result<Vec<TableColumn<'t>>> {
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

fn named<'t>(table: &'t Table<'_>, names: &[impl AsRef<str>]) -> Result<Vec<TableColumn<'t>>> {
    names.iter().map(|name| Ok(table.column(name.as_ref())?)).collect()
}

fn is_inside(source: &Option<Source<'_>>) -> bool {
    !matches!(source, Some(Source::Apart(_)))
}

/// Rows to learn from, to be measured on or to predict. A `&Table` converts into it.
#[derive(Clone, Debug)]
pub struct Dataset<'a> {
    table: &'a Table<'a>,
    /// The rows and their roles, in place of all the rest.
    blocks: Option<&'a dyn Blocks>,
    target: Option<Source<'a>>,
    weight: Option<Source<'a>>,
    offset: Option<Source<'a>>,
    group: Option<Source<'a>>,
    time: Option<Source<'a>>,
    ignored: Vec<String>,
    /// Empty if the rows have no name.
    ds_id: String,
    /// The rows that keep their weight; all if it is empty.
    kept: Vec<bool>,
}

impl<'a, 't: 'a> From<&'a Table<'t>> for Dataset<'a> {
    fn from(table: &'a Table<'t>) -> Self {
        Self::new(table)
    }
}

impl<'a> Dataset<'a> {
    /// All the rows of a table.
    ///
    /// Without [`Self::target`], the targets are the columns named like those of the training
    /// data, or the one that the file's format marks as the target.
    pub fn new(table: &'a Table<'a>) -> Self {
        Self {
            table,
            blocks: None,
            target: None,
            weight: None,
            offset: None,
            group: None,
            time: None,
            ignored: Vec::new(),
            ds_id: String::new(),
            kept: Vec::new(),
        }
    }

    /// Only a fit takes these.
    pub(crate) fn in_blocks(blocks: &'a dyn Blocks) -> Self {
        static NOTHING: LazyLock<Table<'static>> =
            LazyLock::new(|| Table::from_unnamed(0, Vec::new()).expect("no columns are a table"));
        Self { blocks: Some(blocks), ..Self::new(&NOTHING) }
    }

    pub(crate) fn is_in_blocks(&self) -> bool {
        self.blocks.is_some()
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

    /// Added to the raw scores: one column, or one for each output. A model remembers the names
    /// of the columns that it was fitted with, and reads them from later tables.
    #[must_use]
    pub fn offset(mut self, offset: impl Into<Columns<'a>>) -> Self {
        self.offset = Some(Source::new(offset.into(), "offset"));
        self
    }

    /// Each row's id, of any type and in any order. Ranking compares the rows of a group, and
    /// rows are held out by whole groups. Without it, a LibSVM file's `qid` serves.
    #[must_use]
    pub fn group(mut self, group: impl Into<Columns<'a>>) -> Self {
        self.group = Some(Source::new(group.into(), "group"));
        self
    }

    /// Numbers or dates, of which the latest are then the rows held out. A column of the table
    /// stays a feature.
    #[must_use]
    pub fn time(mut self, time: impl Into<Columns<'a>>) -> Self {
        self.time = Some(Source::new(time.into(), "time"));
        self
    }

    /// Columns that training must not use as features.
    #[must_use]
    pub fn ignore(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.ignored.extend(names.into_iter().map(Into::into));
        self
    }

    /// Gives all other rows a weight of 0.
    pub(crate) fn only(self, kept: Vec<bool>) -> Self {
        Self { kept, ..self }
    }

    /// The table that the rows are in.
    pub fn table(&self) -> &'a Table<'a> {
        self.table
    }

    /// Whether targets were given, or the table has values under the names that `model` knows.
    pub(crate) fn has_targets(&self, model: &Signature) -> bool {
        let has_values = |column: &TableColumn<'_>| {
            column.values().is_ok_and(|mut values| values.any(|value| value.is_some()))
        };
        self.target.is_some()
            || self.table.default_target().is_some()
            || named(self.table, model.usual_targets()).is_ok_and(|all| all.iter().any(has_values))
    }

    /// The offset columns that were given, or else those that `model` names.
    pub(crate) fn offsets(&self, model: Option<&Signature>) -> Result<Vec<TableColumn<'_>>> {
        match (&self.offset, model.and_then(|model| model.offset.as_deref())) {
            (Some(source), _) => source.resolve(self.table, "offset"),
            (None, Some(names)) => named(self.table, names)
                .map_err(|error| Error::Data(format!("{error}; it is the model's offset"))),
            (None, None) => Ok(Vec::new()),
        }
    }

    /// The one column that was given for a role, or else the one with its `usual` name.
    fn single<'t>(
        &'t self,
        source: &'t Option<Source<'_>>,
        role: &str,
        usual: Option<&str>,
    ) -> Result<Option<TableColumn<'t>>> {
        let Some(source) = source else {
            return Ok(usual.map(|name| self.table.column(name)).transpose()?);
        };
        match source.resolve(self.table, role)?[..] {
            [column] => Ok(Some(column)),
            ref all => Err(Error::Data(format!("{role}s must be one column, not {}", all.len()))),
        }
    }

    /// Finds the columns. Those that `model` names stand in for any that were not given.
    pub(crate) fn resolve(&self, model: Option<&Signature>) -> Result<Resolved<'_>> {
        let table = self.table;
        let targets = match (&self.target, table.default_target()) {
            (Some(source), _) => source.resolve(table, "target")?,
            (None, Some(marked)) => named(table, &[marked])?,
            (None, None) => named(table, model.map_or(&[], Signature::usual_targets))?,
        };
        if targets.is_empty() {
            return Err(Error::Data("no target was given".into()));
        }
        let ranker = model.filter(|model| model.task == Task::Ranking);
        let usual_group = table.default_group().or(ranker.and_then(|it| it.group.as_deref()));
        let group = self.single(&self.group, "group", usual_group)?;
        let weight = self.single(&self.weight, "weight", None)?;
        let time = self.single(&self.time, "time", None)?;
        let offsets = self.offsets(model)?;

        let names = |source, columns: &[TableColumn<'_>]| -> Vec<String> {
            let inside = columns.iter().filter(|_| is_inside(source));
            inside.filter_map(|column| column.name().map(String::from)).collect()
        };
        let mut weight_name = names(&self.weight, weight.as_slice());
        let mut group_name = names(&self.group, group.as_slice());
        let offset_names = names(&self.offset, &offsets);
        named(table, &self.ignored)?;
        let target_names = names(&self.target, &targets);
        let excluded =
            [&self.ignored[..], &target_names, &weight_name, &group_name, &offset_names].concat();

        let weights = self.kept_weights(weight.map(|column| column.numbers()).transpose()?);
        Ok(Resolved {
            table,
            excluded,
            targets,
            weights,
            weight,
            offsets,
            group,
            time,
            weight_name: weight_name.pop(),
            group_name: group_name.pop(),
            offset_names,
        })
    }

    fn kept_weights<'w>(&self, weights: Option<Cow<'w, [f64]>>) -> Option<Cow<'w, [f64]>> {
        if self.kept.is_empty() {
            return weights;
        }
        let weight = |row: usize| weights.as_ref().map_or(1.0, |weights| weights[row]);
        let kept = |row: usize| if self.kept[row] { weight(row) } else { 0.0 };
        Some((0..self.table.rows()).map(kept).collect())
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

impl Blocks for Dataset<'_> {
    fn each(&self, visit: &mut dyn FnMut(&Block<'_>) -> Result<()>) -> Result<()> {
        match self.blocks {
            Some(blocks) => blocks.each(visit),
            None => visit(&Block { rows: self.clone(), numbers: None }),
        }
    }
}

/// The columns of a [`Dataset`], found.
pub(crate) struct Resolved<'t> {
    pub(crate) table: &'t Table<'t>,
    /// The table's columns that are not features.
    pub(crate) excluded: Vec<String>,
    pub(crate) targets: Vec<TableColumn<'t>>,
    pub(crate) weights: Option<Cow<'t, [f64]>>,
    weight: Option<TableColumn<'t>>,
    pub(crate) offsets: Vec<TableColumn<'t>>,
    pub(crate) group: Option<TableColumn<'t>>,
    time: Option<TableColumn<'t>>,
    /// The names of those of these columns that are in the table.
    pub(crate) weight_name: Option<String>,
    pub(crate) group_name: Option<String>,
    pub(crate) offset_names: Vec<String>,
}

impl Resolved<'_> {
    /// Encoded `targets` and `groups` with all that comes with them, not yet validated.
    pub(crate) fn labels<'t>(
        &'t self,
        targets: Vec<Cow<'t, [f64]>>,
        groups: Option<Cow<'t, [u32]>>,
    ) -> Result<Labels<'t>> {
        let weights = self.weights.as_deref();
        Ok(Labels {
            targets,
            weights: weights.map(Cow::Borrowed),
            offsets: numbers(&self.offsets)?,
            groups,
            times: self.time.map(|it| it.times()).transpose()?.map(Cow::Owned),
            site: Site::default(),
        })
    }

    /// Refuses a bad weight, and says whether any row has a positive one.
    pub(crate) fn check_weights(&self) -> Result<bool> {
        let Some(weights) = self.weights.as_deref() else { return Ok(self.table.rows() > 0) };
        let labels = Labels { weights: Some(weights.into()), ..Labels::new(weights) };
        labels
            .validate_rows(weights.len(), sapwood_core::Task::Regression)
            .map_err(|error| self.locate(error))?;
        Ok(labels.live_rows().next().is_some())
    }

    /// Whether every target is 0 or 1.
    pub(crate) fn are_flags(&self) -> Result<bool> {
        let weights = self.weights.as_deref().map(Cow::Borrowed);
        let labels = Labels { targets: numbers(&self.targets)?, weights, ..Labels::default() };
        Ok(labels.validate_rows(self.table.rows(), sapwood_core::Task::MultiLabel).is_ok())
    }

    /// What the schema is told of the columns.
    pub(crate) fn roles<'r>(&'r self, params: &'r Params) -> Roles<'r> {
        let excluded = self.excluded.iter().map(String::as_str).collect();
        let mut roles = Roles { excluded, weights: self.weights.as_deref(), ..Roles::default() };
        for column in params.categorical_features.iter().flatten() {
            match column {
                ColumnRef::Name(name) => roles.categorical_names.push(name),
                ColumnRef::Position(position) => roles.categorical_positions.push(*position),
            }
        }
        roles
    }

    pub(crate) fn target_names(&self) -> Vec<String> {
        target_names(&self.targets)
    }

    /// Adds the file, column and line to an engine's error about a label.
    pub(crate) fn locate(&self, error: sapwood_core::Error) -> Error {
        locate(error, |role| match role {
            LabelRole::Target(position) => self.targets.get(position),
            LabelRole::Weight => self.weight.as_ref(),
            LabelRole::Offset(position) => self.offsets.get(position),
            LabelRole::Time => self.time.as_ref(),
        })
    }
}

fn target_names(targets: &[TableColumn<'_>]) -> Vec<String> {
    let name = |(position, column): (usize, &TableColumn<'_>)| {
        column.name().map_or_else(|| format!("y{position}"), String::from)
    };
    targets.iter().enumerate().map(name).collect()
}

/// Words an engine's error about a label as one about the `column` that has its role.
pub(crate) fn locate<'c>(
    error: sapwood_core::Error,
    column: impl FnOnce(LabelRole) -> Option<&'c TableColumn<'c>>,
) -> Error {
    if let sapwood_core::Error::Label { role, row, problem, .. } = &error
        && let Some(column) = column(*role)
    {
        return column.error(Some(*row), problem).into();
    }
    error.into()
}

pub(crate) fn numbers<'t>(columns: &[TableColumn<'t>]) -> Result<Vec<Cow<'t, [f64]>>> {
    columns.iter().map(|column| Ok(column.numbers()?)).collect()
}
