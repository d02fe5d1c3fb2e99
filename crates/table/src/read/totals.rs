//! The row of totals under a report, which would pass for one more example.

use super::chunk::Chunk;
use crate::raw::CellBlock;
use crate::{Error, RawColumn, Result, text};

const LABELS: [&str; 4] = ["total", "totals", "total:", "grand total"];

/// With fewer rows than this, the word is as likely to be a level.
const FEWEST_ROWS: usize = 4;

#[derive(Default)]
pub(super) struct Totals {
    rows: usize,
    /// How many rows start with one of the labels.
    labelled: usize,
    /// Where the last row so far is, if it is such a one and otherwise holds only numbers.
    last: Option<String>,
}

impl Totals {
    pub fn note(&mut self, chunk: &Chunk) {
        let is_label = |cell: &str| LABELS.iter().any(|label| cell.eq_ignore_ascii_case(label));
        let mut cells = chunk.columns.iter().filter_map(|column| {
            let block = blocks(column).iter().rfind(|block| block.rows() > 0)?;
            Some(block.cell(block.rows() - 1).trim())
        });
        let Some(label) = cells.next() else { return };
        let mut sums = cells.filter(|cell| !text::is_placeholder(cell)).peekable();
        let is_total = is_label(label) && sums.peek().is_some() && sums.all(text::is_number);
        self.last = is_total.then(|| chunk.origin.prefix(Some(chunk.rows() - 1)));
        self.rows += chunk.rows();
        let labels = blocks(&chunk.columns[0]).iter().flat_map(CellBlock::cells);
        self.labelled += labels.filter(|cell| is_label(cell.trim_ascii())).count();
    }

    /// Refuses a file whose last row is the only one that is labelled as totals.
    pub fn check(&self) -> Result<()> {
        match self.last.as_ref().filter(|_| self.labelled == 1 && self.rows >= FEWEST_ROWS) {
            Some(place) => Err(Error::Data(format!(
                "{place}the last row holds totals and is no example; delete it, or if it is one, \
                 move it up"
            ))),
            None => Ok(()),
        }
    }
}

fn blocks<'c>(column: &'c RawColumn<'_>) -> &'c [CellBlock] {
    if let RawColumn::Cells(cells) = column { cells.blocks() } else { &[] }
}
