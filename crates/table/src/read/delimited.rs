//! CSV, TSV and the like, split into cells.

use super::chunk::{Chunk, FileReader};
use super::header::{Header, sniff_delimiter};
use super::pieces::{Cutting, Flaw, PIECE_BYTES, Text, line_breaks};
use super::records::Records;
use super::{MAX_COLUMNS, too_wide};
use crate::origin::Lines;
use crate::raw::{CellBlock, Value};
use crate::{Cells, Error, Format, RawColumn, Result};

/// A wide file has longer pieces, so that each has a few rows, up to this size.
const MAX_PIECE_BYTES: usize = 64 << 20;

pub(super) struct File {
    text: Text,
    block_bytes: usize,
    delimiter: u8,
    names: Vec<Option<String>>,
    /// Rows without a value that no chunk has reported yet.
    empty_rows: usize,
}

impl File {
    pub fn open(mut text: Text, delimiter: Option<u8>, block_bytes: usize) -> Result<Self> {
        let delimiter = delimiter.unwrap_or_else(|| sniff_delimiter(text.head()));
        let Header { names, end, is_underlined } = Header::find(text.head(), delimiter)
            .ok_or_else(|| Error::in_file(&text.path, "the file is empty"))?;
        if names.len() > MAX_COLUMNS {
            return Err(too_wide(&text.path));
        }
        text.skip(end);
        Ok(Self { text, block_bytes, delimiter, names, empty_rows: is_underlined.into() })
    }
}

impl FileReader for File {
    fn read(&mut self) -> Result<Chunk> {
        let piece_bytes = (self.names.len() << 10).clamp(PIECE_BYTES, MAX_PIECE_BYTES);
        let cutting = Cutting { piece_bytes, delimiter: Some(self.delimiter) };
        let split = |piece: &str| split(piece.as_bytes(), self.delimiter, &self.names);
        let pieces = self.text.parse(self.block_bytes, cutting, split)?;

        let names: Vec<String> = self.names.iter().flatten().cloned().collect();
        let mut columns: Vec<_> = names.iter().map(|_| Vec::with_capacity(pieces.len())).collect();
        let (mut rows, mut lines) = (0, Lines::default());
        for (line, piece) in pieces {
            lines.append(piece.lines, rows, line);
            rows += piece.rows;
            self.empty_rows += piece.empty_rows;
            columns.iter_mut().zip(piece.columns).for_each(|(column, cells)| column.push(cells));
        }
        let columns = columns.into_iter().map(|it| RawColumn::Cells(Cells::new(it))).collect();
        let mut chunk = Chunk::new((&self.text.path, Format::Delimited), names, columns, lines);
        chunk.origin.empty_rows = std::mem::take(&mut self.empty_rows);
        chunk.origin.has_semicolons = self.delimiter == b';';
        Ok(chunk)
    }

    fn is_finished(&self) -> bool {
        self.text.is_finished()
    }
}

#[derive(Default)]
struct Piece {
    columns: Vec<CellBlock>,
    rows: usize,
    /// Counted from the piece's start.
    lines: Lines,
    empty_rows: usize,
}

fn split(text: &[u8], delimiter: u8, names: &[Option<String>]) -> Result<Piece, Flaw> {
    let most_rows = line_breaks(text).min(text.len() / names.len()) + 1;
    let needed = names.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
    let column = |_| {
        let mut bounds = Vec::with_capacity(most_rows + 1);
        bounds.push(0);
        (Vec::with_capacity(text.len() / names.len() + 32), bounds)
    };
    let mut columns: Vec<Option<(Vec<u8>, Vec<u32>)>> =
        names.iter().map(|name| name.as_ref().map(column)).collect();
    let (mut records, mut piece) = (Records::new(text, delimiter), Piece::default());
    while records.has_more() {
        let (start, line) = (records.position, records.line);
        let (mut is_blank, mut unnamed) = (true, None);
        let found = records.read(|position, cell| {
            is_blank = is_blank && cell.is_blank();
            if let Some(Some((bytes, bounds))) = columns.get_mut(position) {
                cell.append_to(bytes);
                bounds.push(bytes.len() as u32);
            } else if unnamed.is_none() && !cell.is_blank() {
                unnamed =
                    Some((position, Value::Cell(&String::from_utf8_lossy(cell.bytes())).quoted()));
            }
        });
        // In a file of one column, a pair of quotes is the only way to write an empty cell.
        if is_blank && (names.len() > 1 || text[start] != b'"') {
            for (bytes, bounds) in columns.iter_mut().flatten() {
                bounds.truncate(piece.rows + 1);
                bytes.truncate(bounds[piece.rows] as usize);
            }
            piece.empty_rows += 1;
        } else if let Some((_, cell)) = unnamed.as_ref().filter(|(at, _)| *at < names.len()) {
            return Err((start, format!("{cell} is in a column that the header does not name")));
        } else if found < needed || unnamed.is_some() {
            let expected = names.len();
            return Err((
                start,
                format!("the header has {expected} cells, but this row has {found}"),
            ));
        } else {
            piece.lines.note(piece.rows, line);
            piece.rows += 1;
        }
    }
    let columns = columns.into_iter().flatten().map(|(mut bytes, bounds)| {
        bytes.shrink_to_fit();
        CellBlock { text: String::from_utf8(bytes).expect("text is cut at ASCII bytes"), bounds }
    });
    Ok(Piece { columns: columns.collect(), ..piece })
}
