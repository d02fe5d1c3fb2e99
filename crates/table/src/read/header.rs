//! What the first lines of a delimited file say: its delimiter, and the names of its columns.

use sapwood_core::threads::Threads;

use super::MAX_COLUMNS;
use super::pieces::{HEAD_LINES, PIECE_BYTES};
use super::records::Records;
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

/// What matters of a record in telling titles from the header.
struct Shape {
    start: usize,
    end: usize,
    length: usize,
    filled: usize,
    /// The first byte of the first cell that is not a space.
    initial: Option<u8>,
    /// Whether it holds nothing but dashes, as a rule or an empty row of units does.
    is_rule: bool,
}

/// The records that have a value.
fn shapes(text: &[u8], delimiter: u8) -> impl Iterator<Item = Shape> {
    let mut records = Records::new(text, delimiter);
    let next = move || {
        records.has_more().then(|| {
            let (start, mut filled, mut initial, mut is_rule) = (records.position, 0, None, true);
            let length = records.read(|position, cell| {
                filled += usize::from(!cell.is_blank());
                if position == 0 {
                    initial = cell.bytes().trim_ascii().first().copied();
                }
                is_rule = is_rule
                    && String::from_utf8_lossy(cell.bytes()).chars().all(|it| "-–—= ".contains(it));
            });
            Shape { start, end: records.position, length, filled, initial, is_rule }
        })
    };
    std::iter::from_fn(next).filter(|shape| shape.filled > 0)
}

impl Header {
    /// Titles and comments above the names are passed over. Names past the limit are cut off.
    pub fn find(head: &[u8], delimiter: u8) -> Option<Self> {
        let sample: Vec<_> = shapes(head, delimiter).take(SAMPLE_RECORDS).collect();
        let mut widths: Vec<_> = sample.iter().map(|it| (it.filled, it.length)).collect();
        widths.sort_unstable();
        let (usually_filled, usual_length) = *widths.get(widths.len().checked_sub(1)? * 3 / 4)?;
        let is_title = |record: &Shape| {
            let short = 2 * record.filled <= usually_filled && record.initial.is_some();
            short || (record.initial == Some(b'#') && record.length != usual_length)
        };
        let position = sample.iter().position(|record| !is_title(record))?;
        let Shape { start, end, .. } = sample[position];
        let cells = Records::new(&head[start..], delimiter).next_cells(MAX_COLUMNS + 1)?;
        let names: Vec<String> = cells.iter().map(|name| text::tidied(name).into()).collect();
        if is_data(&names) {
            let names = (0..names.len()).map(|at| Some(schema::unnamed(at))).collect();
            return Some(Self { names, end: start, is_underlined: false });
        }

        let rule = sample.get(position + 1).filter(|next| names.len() > 1 && next.is_rule);
        let end = rule.map_or(end, |rule| rule.end);
        let mut is_used: Vec<_> = names.iter().map(|name| !name.is_empty()).collect();
        if is_used.contains(&false) {
            let mut rows = Records::new(&head[end..], delimiter);
            while rows.has_more() {
                rows.read(|at, cell| {
                    is_used.get_mut(at).into_iter().for_each(|it| *it |= !cell.is_blank())
                });
            }
        }
        let names = names.into_iter().enumerate().map(|(at, name)| {
            is_used[at].then(|| if name.is_empty() { format!("Unnamed: {at}") } else { name })
        });
        Some(Self { names: names.collect(), end, is_underlined: rule.is_some() })
    }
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
