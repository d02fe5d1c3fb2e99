//! CSV that is safe to open in a spreadsheet.

use std::fmt::Write as _;
use std::io::{self, Write};

use sapwood_core::threads;

use crate::raw::Value;
use crate::{Result, Table, text};

/// How many cells one thread formats at a time.
const BLOCK_CELLS: usize = 1 << 14;

pub(super) struct Rows<'t> {
    table: &'t Table<'t>,
    columns: Vec<Box<dyn Iterator<Item = Value<'t>> + 't>>,
    delimiter: u8,
}

impl<'t> Rows<'t> {
    pub fn new(table: &'t Table<'t>, delimiter: u8) -> Result<Self> {
        let columns = table.columns().map(|column| {
            let values = || column.raw().values().map_err(|fault| column.blame(fault));
            if values()?.find(|value| *value != Value::Missing) == Some(Value::List) {
                return Err(column.error(None, "holds lists, which CSV cannot; write Parquet"));
            }
            Ok(Box::new(values()?) as Box<dyn Iterator<Item = _>>)
        });
        Ok(Self { table, columns: columns.collect::<Result<_>>()?, delimiter })
    }

    pub fn write(mut self, output: &mut dyn Write, with_header: bool) -> io::Result<()> {
        let (width, delimiter) = (self.columns.len().max(1), self.delimiter);
        if with_header {
            let names: Vec<_> = self.table.written_names().collect();
            let header: Vec<_> = names.iter().map(|name| Value::Text(name)).collect();
            output.write_all(&format(&header, width, delimiter)?)?;
        }
        let (block_rows, mut cells) = (BLOCK_CELLS.div_ceil(width), Vec::new());
        let batch_rows = block_rows * 4 * threads::count();
        for _ in (0..self.table.rows()).step_by(batch_rows) {
            cells.clear();
            (0..batch_rows)
                .for_each(|_| cells.extend(self.columns.iter_mut().filter_map(Iterator::next)));
            for block in threads::map(cells.chunks(block_rows * width), |cells| {
                format(cells, width, delimiter)
            }) {
                output.write_all(&block?)?;
            }
        }
        output.flush()
    }
}

/// Whole rows of `width` cells as CSV.
fn format(cells: &[Value<'_>], width: usize, delimiter: u8) -> io::Result<Vec<u8>> {
    let mut writer = csv::WriterBuilder::new().delimiter(delimiter).from_writer(Vec::new());
    let mut spelt = String::new();
    for row in cells.chunks(width) {
        for &cell in row {
            spelt.clear();
            let guard = if cell.text().is_some_and(is_formula) { "'" } else { "" };
            write!(spelt, "{guard}{cell}").map_err(io::Error::other)?;
            writer.write_field(&spelt)?;
        }
        writer.write_record(None::<&[u8]>)?;
    }
    writer.into_inner().map_err(csv::IntoInnerError::into_error)
}

fn is_formula(text: &str) -> bool {
    text.len() > 1 && text.starts_with(['=', '+', '-', '@']) && !text::is_number(text)
}
