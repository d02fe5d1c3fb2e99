//! The cells of a text file, kept as they were spelt until a schema says what they are.

use std::sync::Arc;

use crate::text::Conventions;

/// One column of a text file. Clones share the storage.
#[derive(Clone, Debug)]
pub struct Cells {
    blocks: Arc<Vec<CellBlock>>,
    /// How the file writes numbers and dates, and this column's position in it.
    pub(crate) conventions: Option<(Arc<Conventions>, usize)>,
}

impl Cells {
    pub(crate) fn new(blocks: Vec<CellBlock>) -> Self {
        Self { blocks: blocks.into(), conventions: None }
    }

    pub(crate) fn blocks(&self) -> &[CellBlock] {
        &self.blocks
    }

    pub(crate) fn append(&mut self, later: Self) {
        Arc::make_mut(&mut self.blocks).extend(Arc::unwrap_or_clone(later.blocks));
    }
}

/// Consecutive cells of one column.
#[derive(Clone, Debug)]
pub(crate) struct CellBlock {
    pub text: String,
    /// Where each cell starts in `text`, and where the last one ends.
    pub bounds: Vec<u32>,
}

impl CellBlock {
    /// One short cell, `rows` times.
    pub fn repeating(cell: &str, rows: usize) -> Vec<Self> {
        const BLOCK_ROWS: usize = 1 << 16;
        let block = |rows: usize| Self {
            text: cell.repeat(rows),
            bounds: (0..=rows).map(|row| (row * cell.len()) as u32).collect(),
        };
        (0..rows).step_by(BLOCK_ROWS).map(|first| block(BLOCK_ROWS.min(rows - first))).collect()
    }

    pub fn slice(&self, rows: std::ops::Range<usize>) -> Self {
        let (start, end) = (self.bounds[rows.start], self.bounds[rows.end]);
        Self {
            text: self.text[start as usize..end as usize].into(),
            bounds: self.bounds[rows.start..=rows.end].iter().map(|bound| bound - start).collect(),
        }
    }

    pub fn rows(&self) -> usize {
        self.bounds.len() - 1
    }

    #[inline]
    pub fn cell(&self, row: usize) -> &str {
        &self.text[self.bounds[row] as usize..self.bounds[row + 1] as usize]
    }

    pub fn cells(&self) -> impl Iterator<Item = &str> + Clone {
        (0..self.rows()).map(|row| self.cell(row))
    }
}
