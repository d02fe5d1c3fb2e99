//! The bins of up to 65,536 consecutive rows.

use std::ops::Range;

use sapwood_core::site::Store;

use super::feature::BinnedFeature;
use crate::aligned::Line;

/// A row's position in its block fits in 16 bits.
pub(crate) const MAX_BLOCK_ROWS: usize = 1 << 16;

/// The entries of the sparse features, as histogram cells.
#[derive(Debug, Default)]
pub(crate) struct SparseBins {
    /// Where each row's cells start in `by_row`, and where the last ends.
    pub(super) row_starts: Vec<usize>,
    pub(super) by_row: Vec<u32>,
    /// (cell, row), by ascending cell.
    pub(super) by_cell: Vec<(u32, u16)>,
}

impl SparseBins {
    /// One row's cells. The sparse group comes first, so they are also its tallies.
    #[inline(always)]
    pub fn row(&self, row: usize) -> &[u32] {
        &self.by_row[self.row_starts[row]..self.row_starts[row + 1]]
    }

    /// One feature's entries, as (row, bin).
    pub fn column(&self, feature: &BinnedFeature) -> impl Iterator<Item = (u16, u16)> + Clone {
        let Range { start, end } = feature.cells;
        let position = |cell| self.by_cell.partition_point(|entry| (entry.0 as usize) < cell);
        let entries = self.by_cell[position(start)..position(end)].iter();
        entries.map(move |&(cell, row)| (row, (cell as usize - start) as u16))
    }
}

/// Bins are held twice: by column for moving rows down a tree, and by row for histograms.
#[derive(Debug)]
pub(crate) struct Block {
    /// The position of the validation set that the rows come from, if they do.
    pub validation_set: Option<usize>,
    /// The rows' positions in their set.
    pub rows: Range<usize>,
    pub(super) bytes: Store<u8>,
    pub(super) wide: Store<u16>,
    /// One for each group. Validation rows have none.
    pub(super) panels: Vec<Store<Line>>,
    pub sparse: SparseBins,
}

impl Block {
    pub fn byte_column(&self, column: usize) -> &[u8] {
        &self.bytes[column * self.rows.len()..][..self.rows.len()]
    }

    pub fn wide_column(&self, column: usize) -> &[u16] {
        &self.wide[column * self.rows.len()..][..self.rows.len()]
    }

    /// A group's bins row by row, followed by enough padding to read 32 bytes from any row.
    pub fn panel(&self, group: usize) -> &[u8] {
        self.panels.get(group).map_or(&[], |panel| bytemuck::cast_slice(panel))
    }
}
