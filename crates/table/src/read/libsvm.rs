//! LibSVM files: a label, perhaps `qid:N`, then `index:value` pairs. An index is used as written.

use sapwood_core::{SparseRows, SparseValues};

use super::chunk::{Chunk, FileReader};
use super::pieces::{Cutting, Flaw, PIECE_BYTES, Text};
use super::queries::{self, Queries};
use crate::origin::Lines;
use crate::raw::Value;
use crate::sparse::{Layout, MAX_SPARSE_COLUMNS};
use crate::{Format, RawColumn, Result, Scalar, text};

pub(crate) const TARGET: &str = "label";

/// Whether the first line with more than a label has a pair after it.
pub(super) fn resembles(head: &[u8]) -> bool {
    let is_label = |word: &str| word.split(',').all(|label| text::plain_number(label).is_some());
    let is_pair = |word: &str| {
        word.split_once(':').is_some_and(|(index, value)| {
            (index == "qid" || index.parse::<u64>().is_ok()) && text::plain_number(value).is_some()
        })
    };
    for line in String::from_utf8_lossy(head).split(['\n', '\r']).take(1_000) {
        let mut words = words(line);
        match (words.next(), words.next()) {
            (Some(first), _) if !is_label(first) => return false,
            (_, Some(second)) => return is_pair(second),
            _ => {}
        }
    }
    false
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split_once('#').map_or(line, |(data, _)| data).split_ascii_whitespace()
}

pub(super) struct File {
    text: Text,
    block_bytes: usize,
    /// Whether the lines have a `qid`, as the first ones show.
    has_queries: bool,
    query_file: Option<Queries>,
    rows: usize,
}

impl File {
    /// The groups of a query file beside this one are numbered from `first_query`.
    pub fn open(text: Text, first_query: i64, block_bytes: usize) -> Result<Self> {
        let head = String::from_utf8_lossy(text.head());
        let has_queries = head.contains("qid:")
            && head.split(['\n', '\r']).flat_map(words).any(|word| word.starts_with("qid:"));
        let beside = queries::beside(&text.path).filter(|_| !has_queries);
        let query_file = beside.map(|path| Queries::read(&path, first_query)).transpose()?;
        Ok(Self { text, block_bytes, has_queries, query_file, rows: 0 })
    }
}

impl FileReader for File {
    fn read(&mut self) -> Result<Chunk> {
        let cutting = Cutting { piece_bytes: PIECE_BYTES, delimiter: None };
        let parse = |piece: &str| Rows::parse(piece, self.has_queries);
        let mut all = Rows::default();
        for (line, rows) in self.text.parse(self.block_bytes, cutting, parse)? {
            all.lines.append(rows.lines, all.labels.len(), line);
            all.labels.extend(rows.labels);
            all.queries.extend(rows.queries);
            all.entries.append(rows.entries);
        }
        let rows = self.rows..self.rows + all.labels.len();
        self.rows = rows.end;
        if let Some(file) = &self.query_file {
            all.queries = file.of_rows(rows, self.is_finished())?.into_iter().map(Some).collect();
        }
        all.entries.next_query =
            all.queries.iter().flatten().max().map_or(0, |it| it.wrapping_add(1));
        let (mut names, mut columns) = (vec![TARGET.into()], vec![RawColumn::Scalars(all.labels)]);
        if self.has_queries || self.query_file.is_some() {
            names.push(queries::COLUMN.into());
            columns.push(queries::column(all.queries));
        }
        let mut chunk = Chunk::new((&self.text.path, Format::LibSvm), names, columns, all.lines);
        chunk.origin.has_query_file = self.query_file.is_some();
        Ok(Chunk { entries: Some(all.entries), ..chunk })
    }

    fn is_finished(&self) -> bool {
        self.text.is_finished()
    }
}

/// The pairs of consecutive rows.
#[derive(Default)]
pub(super) struct Entries {
    lengths: Vec<usize>,
    indices: Vec<u32>,
    values: Vec<f64>,
    /// An id above those of the rows' queries.
    pub next_query: i64,
}

impl Entries {
    pub fn append(&mut self, later: Self) {
        self.lengths.extend(later.lengths);
        self.indices.extend(later.indices);
        self.values.extend(later.values);
    }

    /// A matrix as wide as its highest index needs.
    pub fn into_rows(self) -> Result<SparseRows<'static>> {
        let width = self.indices.iter().max().map_or(0, |&highest| highest as usize + 1);
        let mut offsets = vec![0];
        self.lengths.iter().for_each(|length| offsets.push(offsets[offsets.len() - 1] + length));
        let layout = Layout { offsets, indices: self.indices.into() };
        layout.into_rows(width, SparseValues::F64(self.values.into()))
    }
}

#[derive(Default)]
struct Rows {
    labels: Vec<Scalar<'static>>,
    queries: Vec<Option<i64>>,
    entries: Entries,
    lines: Lines,
}

impl Rows {
    fn parse(text: &str, has_queries: bool) -> Result<Self, Flaw> {
        let (mut rows, mut position, mut line_number) = (Self::default(), 0, 0);
        for line in text.split_inclusive(['\n', '\r']) {
            let mut words = words(line);
            if let Some(label) = words.next() {
                rows.lines.note(rows.labels.len(), line_number);
                rows.push(label, words).map_err(|problem| (position, problem))?;
                if !has_queries && rows.queries.last() != Some(&None) {
                    return Err((position, "it has a `qid`, but the first rows have none".into()));
                }
            }
            position += line.len();
            line_number += usize::from(!text.as_bytes()[position - 1..].starts_with(b"\r\n"));
        }
        Ok(rows)
    }

    fn push<'t>(
        &mut self,
        label: &str,
        pairs: impl Iterator<Item = &'t str>,
    ) -> Result<(), String> {
        let quoted = |word| Value::Text(word).quoted();
        self.labels.push(match text::plain_number(label) {
            Some(Value::Integer(label)) => Scalar::Integer(label),
            Some(Value::Float(label)) => Scalar::Float(label),
            Some(_) => Scalar::Missing,
            None => return Err(format!("the label {} is not a number", quoted(label))),
        });
        let (mut query, first) = (None, self.entries.indices.len());
        for pair in pairs {
            let malformed = || format!("{} is not an `index:value` pair of numbers", quoted(pair));
            let (index, value) = pair.split_once(':').ok_or_else(malformed)?;
            if index == "qid" {
                query = Some(value.parse().map_err(|_| malformed())?);
                continue;
            }
            let index: u64 = index.parse().map_err(|_| malformed())?;
            if index >= MAX_SPARSE_COLUMNS as u64 {
                return Err(format!(
                    "the index {index} is not below the limit of {MAX_SPARSE_COLUMNS}"
                ));
            }
            self.entries.indices.push(index as u32);
            self.entries.values.push(fast_float2::parse(value).map_err(|_| malformed())?);
        }
        if !self.entries.indices[first..].is_sorted_by(|a, b| a < b) {
            let mut sorted = self.entries.indices[first..].to_vec();
            sorted.sort_unstable();
            if let Some(pair) = sorted.windows(2).find(|pair| pair[0] == pair[1]) {
                return Err(format!("the index {} is repeated", pair[0]));
            }
        }
        self.queries.push(query);
        self.entries.lengths.push(self.entries.indices.len() - first);
        Ok(())
    }
}
