//! Reads a later table as the training table was read.

use foldhash::HashMap;
use sapwood_core::{Column, Features, SparseRows, SparseValues, threads};

use super::{Field, Kind, Schema, convert};
use crate::{RawColumn, Result, Table, TableColumn, lookup};

/// Whether converting the table takes longer than waking threads does.
pub(super) fn worth_sharing(table: &Table<'_>) -> bool {
    table.rows() >= 2_048
}

impl Schema {
    /// Encodes a table. Columns match by name if both sides have names, and by position otherwise.
    pub fn encode<'t>(&self, table: &'t Table<'_>) -> Result<Features<'t>> {
        let is_dense = self.sparse_columns == 0 && table.sparse().is_none();
        if worth_sharing(table) || !is_dense {
            return self.convert(table, |_, column| column);
        }
        // The short way for a few rows, of which most columns are borrowed.
        let mut features = Vec::with_capacity(self.fields.len());
        let is_in_order = table.width() == self.fields.len()
            && if self.by_name(table) { self.in_order(table) } else { table.names().is_none() };
        let matched = if is_in_order { None } else { Some(self.matched(table)?.0) };
        // A run of plain floats, as an array has, is written in place, several times as fast.
        let pairs = table.columns.iter().zip(&self.fields).take_while(|(raw, field)| {
            is_in_order
                && matches!(
                    (raw, &field.kind),
                    (RawColumn::F32(_) | RawColumn::F64(_), Kind::Number)
                )
        });
        features.extend(table.columns[..pairs.count()].iter().map(|raw| match raw {
            RawColumn::F32(values) => Column::F32(values.view().into()),
            RawColumn::F64(values) => Column::F64(values.view().into()),
            _ => unreachable!("the run has only floats"),
        }));
        for (position, Field { kind, .. }) in self.fields.iter().enumerate().skip(features.len()) {
            let at = matched.as_ref().map_or(position, |columns| columns[position].index);
            match convert::borrowed_numbers(&table.columns[at]).filter(|_| *kind == Kind::Number) {
                Some(numbers) => features.push(numbers),
                None => features.extend(features_of(&table.column_at(at), kind)?),
            }
        }
        Ok(Features::new(table.rows(), features, None)?)
    }

    /// Encodes a table, and passes each feature through `finish` with the position of its field.
    pub(super) fn convert<'t>(
        &self,
        table: &'t Table<'_>,
        finish: impl Fn(usize, Column<'t>) -> Column<'t> + Sync,
    ) -> Result<Features<'t>> {
        let (columns, sparse) = self.matched(table)?;
        let kinds =
            self.fields.iter().map(|field| &field.kind).chain(std::iter::repeat(&Kind::Number));
        let convert = |(field, (column, kind)): (usize, (&TableColumn<'t>, _))| -> Result<Vec<_>> {
            Ok(features_of(column, kind)?.into_iter().map(|it| finish(field, it)).collect())
        };
        let converted =
            threads::map_if(worth_sharing(table), columns.iter().zip(kinds).enumerate(), convert);
        let mut features = Vec::with_capacity(columns.len());
        for converted in converted {
            features.extend(converted?);
        }
        Ok(Features::new(table.rows(), features, sparse)?)
    }

    fn by_name(&self, table: &Table<'_>) -> bool {
        self.named && !self.fields.is_empty() && table.names().is_some() && !table.is_libsvm()
    }

    fn in_order(&self, table: &Table<'_>) -> bool {
        let names = table.names().unwrap_or_default().iter().map(|name| &**name);
        names.eq(self.fields.iter().map(|field| &*field.name))
    }

    /// The table's columns in the order of the features, and the sparse features after them.
    fn matched<'t>(
        &self,
        table: &'t Table<'_>,
    ) -> Result<(Vec<TableColumn<'t>>, Option<SparseRows<'t>>)> {
        let (columns, sparse) = if self.by_name(table) {
            (self.named_columns(table)?, table.sparse().filter(|_| self.sparse_columns > 0))
        } else {
            (table.feature_columns().collect(), table.sparse())
        };
        let mut sparse = sparse.map(SparseRows::view);
        let expected = self.fields.len() + self.sparse_columns;
        // A LibSVM file is as wide as its highest index. A model that was trained from one has
        // seen only zeros further right, so it can do without those columns.
        if table.is_libsvm()
            && let Some(matrix) = &sparse
            && (matrix.columns() < expected || (self.named && self.fields.is_empty()))
            && matrix.columns() != expected
        {
            sparse = Some(resized(matrix, expected)?);
        }
        let found = columns.len() + sparse.as_ref().map_or(0, SparseRows::columns);
        if found != expected {
            return Err(table.error(format!(
                "the data has {found} features, but the model was trained on {expected}; without \
                 names on both sides, columns match by position"
            )));
        }
        match self.fields.iter().skip(columns.len()).find(|field| field.kind != Kind::Number) {
            Some(field) => Err(table.error(format!(
                "a sparse matrix cannot stand for the column `{}`, which is not a plain number",
                field.name
            ))),
            None => Ok((columns, sparse)),
        }
    }

    fn named_columns<'t>(&self, table: &'t Table<'_>) -> Result<Vec<TableColumn<'t>>> {
        if self.in_order(table) {
            return Ok(table.columns().collect());
        }
        // A narrow table is searched sooner than it is indexed.
        let mut unique = HashMap::default();
        for column in table.columns().filter(|_| table.width() > 64) {
            unique.entry(column.name()).and_modify(|known| *known = None).or_insert(Some(column));
        }
        let find = |name: &str| {
            let column = match unique.get(&Some(name)) {
                Some(&Some(column)) => column,
                _ => table.column(name)?,
            };
            // A column that resembles this field may be another field's own.
            let taken = column.name() != Some(name)
                && self.fields.iter().any(|other| column.name() == Some(&other.name));
            if taken {
                Err(table.error(format!("there is no column `{name}`")))
            } else {
                Ok(column)
            }
        };
        self.fields.iter().map(|field| find(&field.name)).collect()
    }
}

fn features_of<'t>(column: &TableColumn<'t>, kind: &Kind) -> Result<Vec<Column<'t>>> {
    let features =
        lookup::read(column, kind).unwrap_or_else(|| convert::features(&column.reader(), kind));
    features.map_err(|fault| column.blame(fault))
}

fn resized(matrix: &SparseRows<'_>, columns: usize) -> Result<SparseRows<'static>> {
    let (mut offsets, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
    for row in 0..matrix.rows() {
        for (column, value) in matrix.row(row).take_while(|&(column, _)| column < columns) {
            indices.push(column as u32);
            values.push(value);
        }
        offsets.push(indices.len());
    }
    Ok(SparseRows::new(columns, offsets.into(), indices.into(), SparseValues::F64(values.into()))?)
}
