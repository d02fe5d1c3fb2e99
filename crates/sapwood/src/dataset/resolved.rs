//! A dataset's columns, found in its table.

use std::borrow::Cow;

use sapwood_boost::{ColumnRef, Params};
use sapwood_core::site::Site;
use sapwood_core::{LabelRole, Labels};
use sapwood_table::{Roles, Table, TableColumn};

use super::Dataset;
use super::columns::{Source, named};
use crate::{Error, Result};

/// The columns that a model looks for when a dataset names none. A new fit has the default.
#[derive(Clone, Copy, Default)]
pub(crate) struct Usual<'a> {
    pub targets: &'a [String],
    pub group: Option<&'a str>,
    pub offsets: Option<&'a [String]>,
}

impl Dataset<'_> {
    /// Whether targets were given, or the table has values under the usual names.
    pub(crate) fn has_targets(&self, usual: Usual<'_>) -> bool {
        let has_values = |column: &TableColumn<'_>| {
            column.values().is_ok_and(|mut values| values.any(|value| value.is_some()))
        };
        self.target.is_some()
            || self.table.default_target().is_some()
            || named(self.table, usual.targets).is_ok_and(|all| all.iter().any(has_values))
    }

    /// The offset columns that were given, or else those with the `usual` names.
    pub(crate) fn offsets(&self, usual: Option<&[String]>) -> Result<Vec<TableColumn<'_>>> {
        match (&self.offset, usual) {
            (Some(source), _) => source.resolve(self.table, "offset"),
            (None, Some(names)) => named(self.table, names)
                .map_err(|error| Error::Data(format!("{error}; it is the model's offset"))),
            (None, None) => Ok(Vec::new()),
        }
    }

    /// The one column that was given for a role, or else the one with its `usual` name.
    pub(super) fn single<'t>(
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

    /// Finds the columns. The `usual` ones stand in for any that were not given.
    pub(crate) fn resolve(&self, usual: Usual<'_>) -> Result<Resolved<'_>> {
        let table = self.table;
        let targets = match (&self.target, table.default_target()) {
            (Some(source), _) => source.resolve(table, "target")?,
            (None, Some(marked)) => named(table, &[marked])?,
            (None, None) => named(table, usual.targets)?,
        };
        if targets.is_empty() {
            return Err(Error::Data("no target was given".into()));
        }
        let group = self.single(&self.group, "group", table.default_group().or(usual.group))?;
        let weight = self.single(&self.weight, "weight", None)?;
        let time = self.single(&self.time, "time", None)?;
        let offsets = self.offsets(usual.offsets)?;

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

    pub(super) fn kept_weights<'w>(
        &self,
        weights: Option<Cow<'w, [f64]>>,
    ) -> Option<Cow<'w, [f64]>> {
        if self.kept.is_empty() {
            return weights;
        }
        let weight = |row: usize| weights.as_ref().map_or(1.0, |weights| weights[row]);
        let kept = |row: usize| if self.kept[row] { weight(row) } else { 0.0 };
        Some((0..self.table.rows()).map(kept).collect())
    }
}

fn is_inside(source: &Option<Source<'_>>) -> bool {
    !matches!(source, Some(Source::Apart(_)))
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

pub(super) fn target_names(targets: &[TableColumn<'_>]) -> Vec<String> {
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
