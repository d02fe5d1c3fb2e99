//! CSV, TSV and the like, split into cells.

use csv::ByteRecord;

use super::MAX_COLUMNS;
use super::chunk::{Chunk, FileReader};
use super::header::{Header, is_blank, records, sniff_delimiter};
use super::pieces::{Cutting, Flaw, PIECE_BYTES, Text, line_breaks};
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
            let problem = format!("it has more than {MAX_COLUMNS} columns, the limit");
            return Err(Error::in_file(&text.path, problem));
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
    let breaks = line_breaks(text);
    let needed = names.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
    let column = |_| {
        let mut bounds = Vec::with_capacity(breaks.min(text.len() / names.len()) + 2);
        bounds.push(0);
        (Vec::with_capacity(text.len() / names.len()), bounds)
    };
    let mut columns: Vec<Option<(Vec<u8>, Vec<u32>)>> =
        names.iter().map(|name| name.as_ref().map(column)).collect();
    let (mut reader, mut record) = (records(text, delimiter), ByteRecord::new());
    let (mut piece, mut line, mut counted) = (Piece::default(), 0, 0);
    while reader.read_byte_record(&mut record).map_err(|error| (0, error.to_string()))? {
        if record.iter().all(is_blank) && (names.len() > 1 || !record[0].is_empty()) {
            piece.empty_rows += 1;
            continue;
        }
        let mut start = record.position().map_or(0, |position| position.byte() as usize);
        start += text[start..].iter().take_while(|byte| b"\r\n".contains(byte)).count();
        if record.len() < needed || !record.iter().skip(names.len()).all(is_blank) {
            let (found, expected) = (record.len(), names.len());
            return Err((
                start,
                format!("the header has {expected} cells, but this row has {found}"),
            ));
        }
        line += line_breaks(&text[counted..start]);
        piece.lines.note(piece.rows, line);
        (piece.rows, counted) = (piece.rows + 1, start);
        for (column, cell) in columns.iter_mut().zip(&record) {
            if let Some((bytes, bounds)) = column {
                bytes.extend_from_slice(cell);
                bounds.push(bytes.len() as u32);
            } else if !is_blank(cell) {
                let cell = Value::Cell(&String::from_utf8_lossy(cell)).quoted();
                return Err((
                    start,
                    format!("{cell} is in a column that the header does not name"),
                ));
            }
        }
    }
    let columns = columns.into_iter().flatten().map(|(mut bytes, bounds)| {
        bytes.shrink_to_fit();
        CellBlock { text: String::from_utf8(bytes).expect("text is cut at ASCII bytes"), bounds }
    });
    Ok(Piece { columns: columns.collect(), ..piece })
}
