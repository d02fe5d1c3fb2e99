//! Consecutive rows of files, on their way to becoming a table.

use std::path::Path;
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_schema::DataType;
use foldhash::HashMap;
use sapwood_core::threads;

use super::libsvm::Entries;
use crate::origin::{FileRows, Lines, Origin};
use crate::table::folded;
use crate::text::Conventions;
use crate::{Error, Format, RawColumn, Result, Table};

/// One file, read a chunk at a time.
pub(super) trait FileReader: Send {
    /// The next rows, of about the size that the file was opened with. There may be none.
    fn read(&mut self) -> Result<Chunk>;

    fn is_finished(&self) -> bool;
}

pub(super) struct Chunk {
    pub names: Vec<String>,
    pub columns: Vec<RawColumn<'static>>,
    /// The pairs of a LibSVM file.
    pub entries: Option<Entries>,
    pub origin: Origin,
}

impl Chunk {
    pub fn new(
        (path, format): (&Path, Format),
        names: Vec<String>,
        columns: Vec<RawColumn<'static>>,
        lines: Lines,
    ) -> Self {
        let rows = columns.first().map_or(0, RawColumn::rows);
        let files = vec![FileRows { path: path.into(), first_row: 0, rows, lines }];
        let origin = Origin { files, format: Some(format), ..Origin::default() };
        Self { names, columns, entries: None, origin }
    }

    pub fn rows(&self) -> usize {
        self.origin.files.iter().map(|file| file.rows).sum()
    }

    /// Puts the columns in the order of the first file's, whose `names` they take.
    pub fn arrange(&mut self, names: &[String]) -> Result<()> {
        if self.names == names {
            return Ok(());
        }
        let path = &self.origin.files[0].path;
        let loose = |name: &str| folded(name).collect::<String>();
        let exact: HashMap<_, _> = self.names.iter().zip(0..).collect();
        let alike: HashMap<_, _> = self.names.iter().map(|name| loose(name)).zip(0..).collect();
        let mut unmatched: Vec<_> = self.columns.drain(..).map(Some).collect();
        for name in names {
            let position: Option<&usize> = exact.get(name).or_else(|| alike.get(&loose(name)));
            self.columns.push(position.and_then(|&at| unmatched[at].take()).ok_or_else(|| {
                Error::in_file(
                    path,
                    format!("there is no column `{name}`, which the first file has"),
                )
            })?);
        }
        if let Some(extra) = unmatched.iter().position(Option::is_some) {
            let extra = &self.names[extra];
            return Err(Error::in_file(path, format!("the first file has no column `{extra}`")));
        }
        self.names = names.into();
        Ok(())
    }

    /// Adds the rows that follow, which have the same format and columns.
    pub fn append(&mut self, later: Self) {
        for columns in self.columns.iter_mut().zip(later.columns) {
            match columns {
                (RawColumn::Cells(cells), RawColumn::Cells(later)) => cells.append(later),
                (RawColumn::Arrow(chunks), RawColumn::Arrow(later)) => chunks.extend(later),
                (RawColumn::Scalars(values), RawColumn::Scalars(later)) => values.extend(later),
                _ => unreachable!("a format gives each column one form"),
            }
        }
        self.entries.iter_mut().zip(later.entries).for_each(|(own, later)| own.append(later));
        self.origin.append(later.origin);
    }

    /// Makes one array of each column of plain numbers. A fit can then borrow it, where it would
    /// otherwise hold a joined copy of every column beside the parts.
    pub fn join_numbers(&mut self) {
        let parted = self.columns.iter_mut().filter_map(|column| match column {
            RawColumn::Arrow(parts) if parts.len() > 1 && are_plain_numbers(parts) => Some(parts),
            _ => None,
        });
        threads::map(parted.collect::<Vec<_>>(), |parts| {
            let arrays: Vec<_> = parts.iter().map(AsRef::as_ref).collect();
            *parts = vec![arrow_select::concat::concat(&arrays).expect("the parts have one type")];
        });
    }

    pub fn into_table(mut self, conventions: &Arc<Conventions>) -> Result<Table<'static>> {
        for (position, column) in self.columns.iter_mut().enumerate() {
            if let RawColumn::Cells(cells) = column {
                cells.conventions = Some((conventions.clone(), position));
            }
        }
        self.origin.conventions = Some(conventions.clone());
        let table = Table::from_columns(self.names.into_iter().zip(self.columns))?;
        let table = Table { origin: self.origin, ..table };
        match self.entries {
            Some(entries) => table.with_sparse(entries.into_rows()?),
            None => Ok(table),
        }
    }
}

fn are_plain_numbers(parts: &[ArrayRef]) -> bool {
    let kind = parts[0].data_type();
    matches!(kind, DataType::Float32 | DataType::Float64 | DataType::Int64)
        && parts.iter().all(|part| part.data_type() == kind && part.null_count() == 0)
}
