//! Consecutive rows of a table.

use std::borrow::Cow;
use std::ops::Range;

use ndarray::s;
use sapwood_core::{SparseRows, SparseValues};

use crate::origin::overlaps;
use crate::raw::CellBlock;
use crate::{Cells, RawColumn, Result, Table};

impl Table<'_> {
    /// These rows, or as many of them as there are. Errors still name their file and line.
    pub fn slice(&self, rows: Range<usize>) -> Result<Table<'_>> {
        let rows = rows.start.min(self.rows)..rows.end.min(self.rows);
        Ok(Table {
            rows: rows.len(),
            names: self.names().map(|names| names.iter().map(|it| Cow::from(&**it)).collect()),
            columns: self.columns.iter().map(|column| column.slice(rows.clone())).collect(),
            sparse: self.sparse().map(|matrix| slice_sparse(matrix, rows.clone())).transpose()?,
            origin: self.origin.slice(rows),
        })
    }
}

fn slice_sparse(matrix: &SparseRows<'_>, rows: Range<usize>) -> Result<SparseRows<'static>> {
    let offsets: Vec<_> =
        (rows.start..=rows.end).map(|end| matrix.entries(rows.start..end)).collect();
    let entries = rows.flat_map(|row| matrix.row(row)).map(|(at, value)| (at as u32, value));
    let (indices, values): (Vec<_>, Vec<_>) = entries.unzip();
    let values = SparseValues::F64(values.into());
    Ok(SparseRows::new(matrix.columns(), offsets.into(), indices.into(), values)?)
}

impl RawColumn<'_> {
    fn slice(&self, rows: Range<usize>) -> RawColumn<'_> {
        let part = s![rows.clone()];
        match self {
            Self::F32(values) => RawColumn::F32(values.slice(part).into()),
            Self::F64(values) => RawColumn::F64(values.slice(part).into()),
            Self::I64(values) => RawColumn::I64(values.slice(part).into()),
            Self::I8(values) => RawColumn::I8(values.slice(part).into()),
            Self::Bool(values) => RawColumn::Bool(values.slice(part).into()),
            Self::Times(ticks, unit) => RawColumn::Times(ticks.slice(part).into(), *unit),
            Self::Durations(ticks, unit) => RawColumn::Durations(ticks.slice(part).into(), *unit),
            Self::Scalars(values) => RawColumn::Scalars(values[rows].into()),
            Self::Coded { codes, categories, has_own_codes } => RawColumn::Coded {
                codes: codes.slice(part).into(),
                categories: categories.slice(0..categories.rows()).into(),
                has_own_codes: *has_own_codes,
            },
            Self::Arrow(chunks) if rows.is_empty() => {
                RawColumn::Arrow(chunks.iter().take(1).map(|chunk| chunk.slice(0, 0)).collect())
            }
            Self::Arrow(chunks) => {
                let parts = overlaps(chunks, |chunk| chunk.len(), rows);
                RawColumn::Arrow(parts.map(|(it, rows)| it.slice(rows.start, rows.len())).collect())
            }
            Self::Cells(cells) => {
                let parts = overlaps(cells.blocks(), CellBlock::rows, rows);
                let mut sliced = Cells::new(parts.map(|(block, rows)| block.slice(rows)).collect());
                sliced.conventions.clone_from(&cells.conventions);
                RawColumn::Cells(sliced)
            }
        }
    }
}
