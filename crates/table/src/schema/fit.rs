//! Learns a schema from a training table.

use foldhash::HashSet;
use sapwood_core::{Features, SparseRows, threads};

use super::encode::worth_sharing;
use super::infer::infer;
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

impl Schema {
    /// Decides what each column is, and encodes the table.
    pub fn fit<'t>(table: &'t Table<'_>, roles: &Roles<'_>) -> Result<(Self, Features<'t>)> {
        let mut seen = HashSet::default();
        if let Some(name) =
            table.names().unwrap_or_default().iter().find(|&name| !seen.insert(name))
        {
            return Err(table.error(format!("more than one column is named `{name}`")));
        }
        let positions = |names: &[&str]| -> Result<HashSet<usize>> {
            names.iter().map(|name| Ok(table.column(name)?.index)).collect()
        };
        let excluded = positions(&roles.excluded)?;
        let columns: Vec<_> =
            table.feature_columns().filter(|column| !excluded.contains(&column.index)).collect();
        let mut declared = positions(&roles.categorical_names)?;
        for &position in &roles.categorical_positions {
            let column = columns.get(position).ok_or_else(|| {
                let count = columns.len();
                table.error(format!(
                    "the categorical feature at position {position} is not among the {count} dense columns"
                ))
            })?;
            declared.insert(column.index);
        }

        let inferred = threads::map_if(worth_sharing(table), &columns, |column| {
            infer(column.raw(), declared.contains(&column.index), roles.weights)
        });
        let (mut fields, mut features) = (Vec::new(), Vec::new());
        for (column, inferred) in columns.iter().zip(inferred) {
            let (kind, encoded) = inferred.map_err(|fault| column.blame(fault))?;
            let name = column.name().map_or_else(|| unnamed(column.index), Into::into);
            fields.push(Field { name, kind });
            features.extend(encoded);
        }
        let sparse = table.sparse().map(SparseRows::view);
        let sparse_columns = sparse.as_ref().map_or(0, SparseRows::columns);
        let schema = Self { named: table.names().is_some(), fields, sparse_columns };
        if schema.feature_count() == 0 {
            return Err(table.error("the data has no feature columns"));
        }
        Ok((schema, Features::new(table.rows(), features, sparse)?))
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
