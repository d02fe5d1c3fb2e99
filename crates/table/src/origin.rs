//! Where a table's rows came from, for messages.

use std::path::PathBuf;

use crate::Format;

/// The files of a table, in the order of their rows. A table made in memory has none.
#[derive(Clone, Debug, Default)]
pub(crate) struct Origin {
    pub files: Vec<FileRows>,
    pub format: Option<Format>,
    pub empty_rows: usize,
    /// Whether a query file gave the column `qid`.
    pub has_query_file: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct FileRows {
    pub path: PathBuf,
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

    fn of(&self, row: usize) -> Option<usize> {
        let (first_row, line) = self.0.iter().rfind(|&&(first_row, _)| first_row <= row)?;
        Some(line + row - first_row)
    }
}

impl Origin {
    /// A prefix such as "a.csv, line 7: ". It is empty for a table in memory.
    pub fn prefix(&self, row: Option<usize>) -> String {
        if let Some(mut row) = row {
            for file in &self.files {
                if row < file.rows {
                    return match file.lines.of(row) {
                        Some(line) => format!("{}, line {line}: ", file.path.display()),
                        None => format!("{}, row {}: ", file.path.display(), row + 1),
                    };
                }
                row -= file.rows;
            }
        }
        self.files.first().map_or_else(String::new, |file| format!("{}: ", file.path.display()))
    }
}
