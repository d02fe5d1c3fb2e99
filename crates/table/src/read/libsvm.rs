//! LibSVM files: a label, perhaps `qid:N`, then `index:value` pairs. An index is used as written.

use std::ops::Range;
use std::path::Path;

use ndarray::Array1;
use sapwood_core::{MISSING_INTEGER, SparseValues, threads};

use super::blocks::{self, BLOCK_BYTES, Flaw};
use super::queries;
use crate::origin::Lines;
use crate::raw::Value;
use crate::sparse::{Layout, MAX_SPARSE_COLUMNS};
use crate::{RawColumn, Result, Scalar, Table, text};

pub(crate) const TARGET: &str = "label";

/// Whether the first line with more than a label has a pair after it.
pub(super) fn resembles(text: &str) -> bool {
    let is_label = |word: &str| word.split(',').all(|label| text::plain_number(label).is_some());
    let is_pair = |word: &str| {
        word.split_once(':').is_some_and(|(index, value)| {
            (index == "qid" || index.parse::<u64>().is_ok()) && text::plain_number(value).is_some()
        })
    };
    for line in text.trim_start_matches('\u{feff}').split(['\n', '\r']).take(1_000) {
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

#[derive(Default)]
pub(super) struct Rows {
    labels: Vec<Scalar<'static>>,
    queries: Vec<i64>,
    lengths: Vec<usize>,
    indices: Vec<u32>,
    values: Vec<f64>,
}

impl Rows {
    /// Appends a file's rows, and returns their number and lines.
    pub fn append(&mut self, text: &str, path: &Path) -> Result<(usize, Lines)> {
        let text = text.trim_start_matches('\u{feff}');
        let flawed = |flaw| blocks::flaw_error(path, text, flaw);
        let ranges = blocks::cut(text.as_bytes(), 0, BLOCK_BYTES, None).map_err(flawed)?;
        let (mut rows, mut line, mut lines) = (0, 1, Lines::default());
        for block in threads::map(ranges, |range| Self::parse(text, range)) {
            let (block, block_lines, line_breaks) = block.map_err(flawed)?;
            lines.append(block_lines, rows, line);
            (rows, line) = (rows + block.labels.len(), line + line_breaks);
            self.labels.extend(block.labels);
            self.queries.extend(block.queries);
            self.lengths.extend(block.lengths);
            self.indices.extend(block.indices);
            self.values.extend(block.values);
        }
        Ok((rows, lines))
    }

    /// Gives the last `rows` rows, if they have no `qid`, the groups of their file's query file.
    /// Returns whether there was one.
    pub fn take_queries_beside(&mut self, data: &Path, rows: usize) -> Result<bool> {
        let start = self.queries.len() - rows;
        let (earlier, own) = self.queries.split_at_mut(start);
        let has_none = own.iter().all(|&query| query == MISSING_INTEGER);
        let Some(path) = queries::beside(data).filter(|_| has_none) else { return Ok(false) };
        let first = earlier.iter().max().map_or(0, |last| last.wrapping_add(1).max(0));
        own.copy_from_slice(&queries::read(&path, rows, first)?);
        Ok(true)
    }

    fn parse(text: &str, range: Range<usize>) -> Result<(Self, Lines, usize), Flaw> {
        let (mut rows, mut lines) = (Self::default(), Lines::default());
        let (mut position, mut line_number) = (range.start, 0);
        for line in text[range].split_inclusive(['\n', '\r']) {
            let mut words = words(line);
            if let Some(label) = words.next() {
                lines.note(rows.labels.len(), line_number);
                rows.push(label, words).map_err(|problem| (position, problem))?;
            }
            position += line.len();
            line_number += usize::from(!text.as_bytes()[position - 1..].starts_with(b"\r\n"));
        }
        Ok((rows, lines, line_number))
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
        let (mut query, first) = (MISSING_INTEGER, self.indices.len());
        for pair in pairs {
            let malformed = || format!("{} is not an `index:value` pair of numbers", quoted(pair));
            let (index, value) = pair.split_once(':').ok_or_else(malformed)?;
            if index == "qid" {
                query = value.parse().map_err(|_| malformed())?;
                continue;
            }
            let index: u64 = index.parse().map_err(|_| malformed())?;
            if index >= MAX_SPARSE_COLUMNS as u64 {
                return Err(format!(
                    "the index {index} is not below the limit of {MAX_SPARSE_COLUMNS}"
                ));
            }
            self.indices.push(index as u32);
            self.values.push(fast_float2::parse(value).map_err(|_| malformed())?);
        }
        if !self.indices[first..].is_sorted_by(|a, b| a < b) {
            let mut sorted = self.indices[first..].to_vec();
            sorted.sort_unstable();
            if let Some(pair) = sorted.windows(2).find(|pair| pair[0] == pair[1]) {
                return Err(format!("the index {} is repeated", pair[0]));
            }
        }
        self.queries.push(query);
        self.lengths.push(self.indices.len() - first);
        Ok(())
    }

    pub fn into_table(self) -> Result<Table<'static>> {
        let width = self.indices.iter().max().map_or(0, |&highest| highest as usize + 1);
        let mut offsets = vec![0];
        self.lengths.iter().for_each(|length| offsets.push(offsets[offsets.len() - 1] + length));
        let layout = Layout { offsets, indices: self.indices.into() };
        let mut columns = vec![(TARGET, RawColumn::Scalars(self.labels))];
        if self.queries.iter().any(|&query| query != MISSING_INTEGER) {
            columns.push((queries::COLUMN, RawColumn::I64(Array1::from(self.queries).into())));
        }
        Table::from_columns(columns)?
            .with_sparse(layout.into_rows(width, SparseValues::F64(self.values.into()))?)
    }
}
