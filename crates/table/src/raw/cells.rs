//! The cells of a text file, kept as they were spelt until a schema says what they are.

use std::sync::{Arc, OnceLock};

use crate::ReadOptions;

/// One column of a text file. Clones share the storage.
#[derive(Clone, Debug)]
pub struct Cells {
    pub(crate) sheet: Arc<Sheet>,
    pub(crate) column: usize,
}

impl Cells {
    pub(crate) fn blocks(&self) -> &[CellBlock] {
        &self.sheet.columns[self.column]
    }
}

/// Every column of a text file, since one may show how another writes numbers or dates.
#[derive(Debug)]
pub(crate) struct Sheet {
    pub columns: Vec<Vec<CellBlock>>,
    pub options: ReadOptions,
    /// Semicolons between cells hint that a point may group thousands.
    pub semicolons: bool,
    pub decimal: OnceLock<Option<crate::DecimalMark>>,
    pub date_order: OnceLock<Option<crate::DateOrder>>,
}

/// Consecutive cells of one column.
#[derive(Debug)]
pub(crate) struct CellBlock {
    pub text: String,
    /// Where each cell starts in `text`, and where the last one ends.
    pub bounds: Vec<u32>,
}

impl CellBlock {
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
