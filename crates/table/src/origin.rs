//! Where a table's rows came from, for messages.

use std::fmt::Display;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use crate::text::Conventions;
use crate::{Error, Format};

/// The files of a table, in the order of their rows. A table made in memory has none.
#[derive(Clone, Debug, Default)]
pub(crate) struct Origin {
    pub files: Vec<FileRows>,
    pub format: Option<Format>,
    /// How many rows come before these, in the whole of which they are a block.
    pub first_row: usize,
    pub conventions: Option<Arc<Conventions>>,
    pub has_semicolons: bool,
    pub empty_rows: usize,
    /// Whether a query file gave the column `qid`.
    pub has_query_file: bool,
    /// The rows of the files that each filter in turn has kept.
    pub filters: Vec<arrow_buffer::BooleanBuffer>,
    /// Whether a model's ops made the table.
    pub is_shaped: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct FileRows {
    pub path: PathBuf,
    /// How many rows of the file come before these.
    pub first_row: usize,
    pub rows: usize,
    pub lines: Lines,
}

/// The line of each row of a text file, as the (row, line) at which each unbroken run starts.
#[derive(Clone, Debug, Default)]
pub(crate) struct Lines(Vec<(usize, usize)>);

impl Lines {
    /// Notes the line of a row. Rows must come in order.
    pub fn note(&mut self, row: usize, line: usize) {
        if self.0.last().is_none_or(|&(first_row, first_line)| first_line + row != line + first_row)
        {
            self.0.push((row, line));
        }
    }

    /// Adds the lines of a block that comes after `rows` rows and `lines` lines.
    pub fn append(&mut self, block: Self, rows: usize, lines: usize) {
        block.0.into_iter().for_each(|(row, line)| self.note(rows + row, lines + line));
    }

    /// Gives each run the line that `renumber` makes of its own.
    pub fn renumber(&mut self, renumber: impl Fn(usize) -> usize) {
        self.0.iter_mut().for_each(|(_, line)| *line = renumber(*line));
    }

    fn of(&self, row: usize) -> Option<usize> {
        let (first_row, line) = self.0[..self.runs_up_to(row)].last()?;
        Some(line + row - first_row)
    }

    fn runs_up_to(&self, row: usize) -> usize {
        self.0.partition_point(|&(first_row, _)| first_row <= row)
    }

    fn slice(&self, rows: Range<usize>) -> Self {
        let later = &self.0[self.runs_up_to(rows.start)..self.runs_up_to(rows.end)];
        let later = later.iter().map(|(row, line)| (row - rows.start, *line));
        Self(self.of(rows.start).map(|line| (0, line)).into_iter().chain(later).collect())
    }
}

/// The consecutive `parts` that hold any of `rows`, each with those rows counted from its start.
pub(crate) fn overlaps<T>(
    parts: &[T],
    length: fn(&T) -> usize,
    rows: Range<usize>,
) -> impl Iterator<Item = (&T, Range<usize>)> {
    let mut end = 0;
    parts.iter().filter_map(move |part| {
        let start = end;
        end += length(part);
        let own = rows.start.clamp(start, end) - start..rows.end.clamp(start, end) - start;
        (!own.is_empty()).then_some((part, own))
    })
}

impl Origin {
    /// Adds the rows that follow.
    pub fn append(&mut self, later: Self) {
        for file in later.files {
            match self.files.last_mut() {
                Some(last) if file.first_row > 0 => {
                    last.lines.append(file.lines, last.rows, 0);
                    last.rows += file.rows;
                }
                _ => self.files.push(file),
            }
        }
        self.empty_rows += later.empty_rows;
        self.has_query_file |= later.has_query_file;
    }

    pub fn slice(&self, rows: Range<usize>) -> Self {
        let files =
            overlaps(&self.files, |file| file.rows, rows.clone()).map(|(file, rows)| FileRows {
                path: file.path.clone(),
                first_row: file.first_row + rows.start,
                rows: rows.len(),
                lines: file.lines.slice(rows),
            });
        Self { files: files.collect(), first_row: self.first_row + rows.start, ..self.clone() }
    }

    /// An error about all the rows, which names their first file.
    pub fn error(&self, problem: impl Display) -> Error {
        Error::Data(format!("{}{problem}", self.prefix(None)))
    }

    /// A prefix such as "a.csv, line 7: ". It is empty for a table in memory.
    pub fn prefix(&self, row: Option<usize>) -> String {
        if let Some(mut row) = row {
            for file in &self.files {
                if row < file.rows {
                    return match file.lines.of(row) {
                        Some(line) => format!("{}, line {line}: ", file.path.display()),
                        None => {
                            format!("{}, row {}: ", file.path.display(), file.first_row + row + 1)
                        }
                    };
                }
                row -= file.rows;
            }
        }
        self.files.first().map_or_else(String::new, |file| format!("{}: ", file.path.display()))
    }
}
