//! CSV, TSV and the like, split into cells.

use std::ops::Range;
use std::path::Path;

use csv::ByteRecord;
use sapwood_core::threads::{self, Threads};

use super::blocks::{self, BLOCK_BYTES, Flaw, line_breaks};
use super::{Chunked, MAX_COLUMNS};
use crate::origin::Lines;
use crate::raw::{CellBlock, Value};
use crate::{Error, Result, schema, text};

/// How many records are looked at to find the header.
const SAMPLE_RECORDS: usize = 100;

pub(super) struct File {
    pub cells: Chunked<CellBlock>,
    pub rows: usize,
    pub empty_rows: usize,
    pub lines: Lines,
    pub delimiter: u8,
}

pub(super) fn read(text: &str, delimiter: Option<u8>, path: &Path) -> Result<File> {
    let text = text.trim_start_matches('\u{feff}');
    let bytes = text.as_bytes();
    let flawed = |flaw| blocks::flaw_error(path, text, flaw);
    let delimiter = delimiter.unwrap_or_else(|| sniff(bytes));
    let (names, start) =
        header(bytes, delimiter).ok_or_else(|| Error::in_file(path, "the file is empty"))?;
    if names.len() > MAX_COLUMNS {
        return Err(Error::in_file(
            path,
            format!("it has more than {MAX_COLUMNS} columns, the limit"),
        ));
    }
    let size = BLOCK_BYTES.max(names.len() << 10);
    let ranges = blocks::cut(bytes, start, size, Some(delimiter)).map_err(flawed)?;
    let blocks = threads::map(ranges, |range| split(bytes, range, delimiter, &names));

    let mut columns: Vec<Vec<CellBlock>> = names.iter().map(|_| Vec::new()).collect();
    let (mut rows, mut line, mut lines) = (0, 1 + line_breaks(&bytes[..start]), Lines::default());
    let empty_rows = blocks.iter().flatten().map(|block| block.empty_rows).sum();
    for block in blocks {
        let block = block.map_err(flawed)?;
        lines.append(block.lines, rows, line);
        (rows, line) = (rows + block.columns[0].rows(), line + block.line_breaks);
        columns.iter_mut().zip(block.columns).for_each(|(column, cells)| column.push(cells));
    }
    let mut cells = Chunked::default();
    for (position, (name, column)) in names.into_iter().zip(columns).enumerate() {
        if !name.is_empty() || column.iter().any(|block| !block.text.trim().is_empty()) {
            cells.names.push(if name.is_empty() { format!("Unnamed: {position}") } else { name });
            cells.columns.push(column);
        }
    }
    Ok(File { cells, rows, empty_rows, lines, delimiter })
}

fn sniff(text: &[u8]) -> u8 {
    let lines = memchr::memchr2_iter(b'\n', b'\r', text).take(2 * SAMPLE_RECORDS);
    let end =
        lines.take_while(|&end| end < BLOCK_BYTES).last().unwrap_or(text.len().min(BLOCK_BYTES));
    let sample = if text.len() < 4_096 { text } else { &text[..end] };
    // The sniffer uses rayon, which must not start its global pool.
    let sniffed = Threads::Exactly(1).install(|| csv_nose::Sniffer::new().sniff_bytes(sample));
    let delimiter = sniffed.ok().map(|metadata| metadata.dialect.delimiter);
    delimiter.filter(|delimiter| b";\t|".contains(delimiter)).unwrap_or(b',')
}

fn records(text: &[u8], delimiter: u8) -> csv::Reader<&[u8]> {
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true).from_reader(text)
}

fn is_blank(cell: &[u8]) -> bool {
    cell.trim_ascii().is_empty()
}

/// The columns' names, and where the rows start. Titles and comments above them are passed over.
fn header(text: &[u8], delimiter: u8) -> Option<(Vec<String>, usize)> {
    let filled = |record: &ByteRecord| record.iter().filter(|cell| !is_blank(cell)).count();
    let sample = records(text, delimiter).into_byte_records().map_while(Result::ok);
    let sample: Vec<_> = sample.filter(|record| filled(record) > 0).take(SAMPLE_RECORDS).collect();
    let mut widths: Vec<_> = sample.iter().map(|record| (filled(record), record.len())).collect();
    widths.sort_unstable();
    let (usually_filled, usual_length) = *widths.get(widths.len().checked_sub(1)? * 3 / 4)?;
    let is_title = |record: &ByteRecord| {
        let short = 2 * filled(record) <= usually_filled && !is_blank(&record[0]);
        short || (record[0].starts_with(b"#") && record.len() != usual_length)
    };
    let position = sample.iter().position(|record| !is_title(record))?;
    let start =
        |record: &ByteRecord| record.position().map_or(0, |position| position.byte() as usize);
    let names: Vec<String> = sample[position]
        .iter()
        .map(|name| text::tidied(&String::from_utf8_lossy(name)).into())
        .collect();
    if is_data(&names) {
        return Some(((0..names.len()).map(schema::unnamed).collect(), start(&sample[position])));
    }
    let header_start = start(&sample[position]);
    let mut reader = records(&text[header_start..], delimiter);
    reader.read_byte_record(&mut ByteRecord::new()).ok()?;
    let end = header_start + reader.position().byte() as usize;
    Some((names, end + usize::from(text[end - 1..].starts_with(b"\r\n"))))
}

/// Whether a first row holds only numbers, and not ones such as years or 0, 1, 2 that name columns.
fn is_data(cells: &[String]) -> bool {
    let cells = cells.iter().filter(|cell| !text::is_missing(cell));
    let numbers: Option<Vec<_>> = cells.map(|cell| text::plain_number(cell)).collect();
    let counts_up = |pair: &[Value<'_>]| matches!(*pair, [Value::Integer(a), Value::Integer(b)] if b.checked_sub(a) == Some(1));
    numbers.is_some_and(|numbers| match numbers[..] {
        [] | [Value::Integer(0)] => false,
        [_] => true,
        _ => !numbers.windows(2).all(counts_up),
    })
}

struct Block {
    columns: Vec<CellBlock>,
    /// Counted from the block's start.
    lines: Lines,
    line_breaks: usize,
    empty_rows: usize,
}

fn split(text: &[u8], range: Range<usize>, delimiter: u8, names: &[String]) -> Result<Block, Flaw> {
    let (offset, text) = (range.start, &text[range]);
    let breaks = line_breaks(text);
    let named = names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
    let column = |_| {
        let mut bounds = Vec::with_capacity(breaks.min(text.len() / names.len()) + 2);
        bounds.push(0);
        (Vec::with_capacity(text.len() / names.len()), bounds)
    };
    let mut columns: Vec<(Vec<u8>, Vec<u32>)> = names.iter().map(column).collect();
    let (mut reader, mut record) = (records(text, delimiter), ByteRecord::new());
    let (mut lines, mut rows, mut line, mut counted) = (Lines::default(), 0, 0, 0);
    let mut empty_rows = 0;
    while reader.read_byte_record(&mut record).map_err(|error| (offset, error.to_string()))? {
        if record.iter().all(is_blank) && (names.len() > 1 || !record[0].is_empty()) {
            empty_rows += 1;
            continue;
        }
        let mut start = record.position().map_or(0, |position| position.byte() as usize);
        start += text[start..].iter().take_while(|byte| b"\r\n".contains(byte)).count();
        if record.len() < named || !record.iter().skip(names.len()).all(is_blank) {
            let (found, expected) = (record.len(), names.len());
            return Err((
                offset + start,
                format!("the header has {expected} cells, but this row has {found}"),
            ));
        }
        line += line_breaks(&text[counted..start]);
        lines.note(rows, line);
        (rows, counted) = (rows + 1, start);
        let mut cells = record.iter();
        for (bytes, bounds) in &mut columns {
            bytes.extend_from_slice(cells.next().unwrap_or_default());
            bounds.push(bytes.len() as u32);
        }
    }
    let columns = columns.into_iter().map(|(mut bytes, bounds)| {
        bytes.shrink_to_fit();
        CellBlock { text: String::from_utf8(bytes).expect("text is cut at ASCII bytes"), bounds }
    });
    Ok(Block { columns: columns.collect(), lines, line_breaks: breaks, empty_rows })
}
