//! What the first lines of a delimited file say: its delimiter, and the names of its columns.

use csv::ByteRecord;
use sapwood_core::threads::Threads;

use super::pieces::{HEAD_LINES, PIECE_BYTES};
use crate::raw::Value;
use crate::{schema, text};

/// How many records are looked at to find the header.
const SAMPLE_RECORDS: usize = 100;

pub(super) struct Header {
    /// For each cell of a row, its column's name. `None` is a column without a name or a value.
    pub names: Vec<Option<String>>,
    /// Where the rows start.
    pub end: usize,
    /// Whether a row of dashes underlines the names.
    pub is_underlined: bool,
}

pub(super) fn sniff_delimiter(head: &[u8]) -> u8 {
    let lines = memchr::memchr2_iter(b'\n', b'\r', head).take(HEAD_LINES);
    let end =
        lines.take_while(|&end| end < PIECE_BYTES).last().unwrap_or(head.len().min(PIECE_BYTES));
    let sample = if head.len() < 4_096 { head } else { &head[..end] };
    // The sniffer uses rayon, which must not start its global pool.
    let sniffed = Threads::Exactly(1).install(|| csv_nose::Sniffer::new().sniff_bytes(sample));
    let delimiter = sniffed.ok().map(|metadata| metadata.dialect.delimiter);
    delimiter.filter(|delimiter| b";\t|".contains(delimiter)).unwrap_or(b',')
}

pub(super) fn records(text: &[u8], delimiter: u8) -> csv::Reader<&[u8]> {
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true).from_reader(text)
}

pub(super) fn is_blank(cell: &[u8]) -> bool {
    cell.trim_ascii().is_empty()
}

impl Header {
    /// Titles and comments above the names are passed over.
    pub fn find(head: &[u8], delimiter: u8) -> Option<Self> {
        let filled = |record: &ByteRecord| record.iter().filter(|cell| !is_blank(cell)).count();
        let rows = |from: usize| {
            let records = records(&head[from..], delimiter).into_byte_records();
            records.map_while(Result::ok).filter(move |record| filled(record) > 0)
        };
        let sample: Vec<_> = rows(0).take(SAMPLE_RECORDS).collect();
        let mut widths: Vec<_> = sample.iter().map(|it| (filled(it), it.len())).collect();
        widths.sort_unstable();
        let (usually_filled, usual_length) = *widths.get(widths.len().checked_sub(1)? * 3 / 4)?;
        let is_title = |record: &ByteRecord| {
            let short = 2 * filled(record) <= usually_filled && !is_blank(&record[0]);
            short || (record[0].starts_with(b"#") && record.len() != usual_length)
        };
        let position = sample.iter().position(|record| !is_title(record))?;
        let start =
            |position: usize| sample[position].position().map_or(0, |at| at.byte() as usize);
        let name = |name| text::tidied(&String::from_utf8_lossy(name)).into();
        let names: Vec<String> = sample[position].iter().map(name).collect();
        if is_data(&names) {
            let names = (0..names.len()).map(|at| Some(schema::unnamed(at))).collect();
            return Some(Self { names, end: start(position), is_underlined: false });
        }

        let is_underlined = names.len() > 1 && sample.get(position + 1).is_some_and(is_rule);
        let last = start(position + usize::from(is_underlined));
        let mut reader = records(&head[last..], delimiter);
        reader.read_byte_record(&mut ByteRecord::new()).ok()?;
        let end = last + reader.position().byte() as usize;
        let mut is_used: Vec<_> = names.iter().map(|name| !name.is_empty()).collect();
        if is_used.contains(&false) {
            for row in rows(end) {
                is_used.iter_mut().zip(&row).for_each(|(used, cell)| *used |= !is_blank(cell));
            }
        }
        let names = names.into_iter().enumerate().map(|(at, name)| {
            is_used[at].then(|| if name.is_empty() { format!("Unnamed: {at}") } else { name })
        });
        Some(Self { names: names.collect(), end, is_underlined })
    }
}

/// Whether a row holds nothing but dashes, as a rule or an empty row of units does.
fn is_rule(record: &ByteRecord) -> bool {
    let is_dashes = |cell| String::from_utf8_lossy(cell).chars().all(|it| "-–—= ".contains(it));
    record.iter().all(is_dashes)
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
