//! Learns a schema from a training table.

use foldhash::HashSet;
use sapwood_core::{Features, SparseRows, threads};

use super::encode::worth_sharing;
use super::look::look;
use super::summary::{Request, Verdict};
use super::{Field, Schema, unnamed};
use crate::{Result, Table, TableColumn};

/// What the caller says of a training table's columns.
#[derive(Clone, Debug, Default)]
pub struct Roles<'r> {
    /// Columns that are not features: targets, weights and ignored ones.
    pub excluded: Vec<&'r str>,
    /// Columns to treat as categories, whatever they hold.
    pub categorical_names: Vec<&'r str>,
    /// The same, by position among the columns that are not excluded.
    pub categorical_positions: Vec<usize>,
    /// Each row's weight. A row of weight 0 contributes no level.
    pub weights: Option<&'r [f64]>,
}

impl Roles<'_> {
    /// The columns that are features, each with whether it was declared categorical.
    pub(super) fn features<'t>(
        &self,
        table: &'t Table<'_>,
    ) -> Result<Vec<(TableColumn<'t>, bool)>> {
        let mut seen = HashSet::default();
        if let Some(name) =
            table.names().unwrap_or_default().iter().find(|&name| !seen.insert(name))
        {
            return Err(table.error(format!("more than one column is named `{name}`")));
        }
        let positions = |names: &[&str]| -> Result<HashSet<usize>> {
            names.iter().map(|name| Ok(table.column(name)?.index)).collect()
        };
        let excluded = positions(&self.excluded)?;
        let columns: Vec<_> =
            table.feature_columns().filter(|column| !excluded.contains(&column.index)).collect();
        let mut declared = positions(&self.categorical_names)?;
        for &position in &self.categorical_positions {
            let column = columns.get(position).ok_or_else(|| {
                let count = columns.len();
                table.error(format!(
                    "the categorical feature at position {position} is not among the {count} dense columns"
                ))
            })?;
            declared.insert(column.index);
        }
        Ok(columns.into_iter().map(|column| (column, declared.contains(&column.index))).collect())
    }
}

impl Schema {
    /// Decides what each column is, and encodes the table. [`Survey`](super::Survey) decides the
    /// same for a table that comes in blocks.
    pub fn fit<'t>(table: &'t Table<'_>, roles: &Roles<'_>) -> Result<(Self, Features<'t>)> {
        let fit = |(column, declared): (TableColumn<'t>, bool)| -> Result<_> {
            let mut request = Request::default();
            loop {
                let (summary, draft) = look(column, declared, roles.weights, &request)?;
                match summary.verdict(&request)? {
                    Verdict::Again(next) => request = next,
                    Verdict::Settled(kind, _) => {
                        let features = draft.features(column, &kind)?;
                        return Ok((Field { name: column.field_name(), kind }, features));
                    }
                }
            }
        };
        let (mut fields, mut features) = (Vec::new(), Vec::new());
        for fitted in threads::map_if(worth_sharing(table), roles.features(table)?, fit) {
            let (field, encoded) = fitted?;
            fields.push(field);
            features.extend(encoded);
        }
        let sparse = table.sparse().map(SparseRows::view);
        let sparse_columns = sparse.as_ref().map_or(0, SparseRows::columns);
        let schema = Self { named: table.names().is_some(), fields, sparse_columns };
        if schema.feature_count() == 0 {
            return Err(table.error(NO_FEATURES));
        }
        Ok((schema, Features::new(table.rows(), features, sparse)?))
    }
}

pub(super) const NO_FEATURES: &str = "the data has no feature columns";

impl TableColumn<'_> {
    pub(crate) fn field_name(&self) -> String {
        self.name().map_or_else(|| unnamed(self.index), Into::into)
    }
}

impl Table<'_> {
    /// The columns that can be features: not LibSVM's label and query, nor the nameless row labels
    /// that pandas and R save with a frame.
    pub(super) fn feature_columns(&self) -> impl Iterator<Item = TableColumn<'_>> {
        let from_file = self.origin.format.is_some();
        let is_row_label = move |name: &str| {
            name.starts_with("__index_level_") || (from_file && name == "Unnamed: 0")
        };
        self.columns()
            .filter(move |column| !self.is_libsvm() && !column.name().is_some_and(is_row_label))
    }
}
