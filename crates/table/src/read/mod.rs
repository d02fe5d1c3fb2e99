//! Tables from files.

mod blocks;
mod delimited;
mod files;
mod libsvm;
mod parquet;
mod queries;

use std::path::Path;
use std::sync::Arc;

pub(crate) use libsvm::TARGET as LIBSVM_TARGET;

use crate::origin::{FileRows, Lines, Origin};
use crate::raw::Sheet;
use crate::{Cells, DateOrder, DecimalMark, Error, RawColumn, Result, Table};

/// The most columns of a file.
const MAX_COLUMNS: usize = 1 << 20;

/// A kind of file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// CSV, TSV and the like.
    Delimited,
    /// Apache Parquet.
    Parquet,
    /// A label and `index:value` pairs on each line.
    LibSvm,
}

/// How to read a file. What is left at `None` is found from the file.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// The kind of file.
    pub format: Option<Format>,
    /// The byte between cells.
    pub delimiter: Option<u8>,
    /// The mark before a number's fraction.
    pub decimal: Option<DecimalMark>,
    /// What comes first in a date such as `03/04/2026`.
    pub date_order: Option<DateOrder>,
}

/// The named columns of one or more files, each in chunks.
struct Chunked<C> {
    names: Vec<String>,
    columns: Vec<Vec<C>>,
}

impl<C> Default for Chunked<C> {
    fn default() -> Self {
        Self { names: Vec::new(), columns: Vec::new() }
    }
}

impl<C> Chunked<C> {
    /// Appends the rows of a file, whose columns may be in another order.
    fn append(&mut self, file: Self, path: &Path) -> Result<()> {
        if self.names.is_empty() {
            *self = file;
            return Ok(());
        }
        let same = self.names == file.names;
        let mut unmatched: Vec<_> = file.columns.into_iter().map(Some).collect();
        for (index, (name, chunks)) in self.names.iter().zip(&mut self.columns).enumerate() {
            let position =
                if same { Some(index) } else { file.names.iter().position(|n| n == name) };
            let absent = || {
                Error::in_file(
                    path,
                    format!("there is no column `{name}`, which the first file has"),
                )
            };
            chunks.extend(
                position.and_then(|position| unmatched[position].take()).ok_or_else(absent)?,
            );
        }
        match unmatched.iter().position(Option::is_some) {
            Some(extra) => Err(Error::in_file(
                path,
                format!("the first file has no column `{}`", file.names[extra]),
            )),
            None => Ok(()),
        }
    }
}

impl Table<'_> {
    /// Reads a file, a folder, a glob, or `-` for standard input.
    ///
    /// The format and any gzip or zstd compression are told from the content. Several files are
    /// read in the order of their names, and their columns match by name.
    pub fn read(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Self> {
        let mut origin = Origin::default();
        let (mut text, mut arrow) = (Chunked::default(), Chunked::default());
        let (mut sparse, mut semicolons) = (libsvm::Rows::default(), false);
        for path in files::expand(path.as_ref())? {
            let content = files::content(&path, options.format)?;
            let (format, (rows, lines)) = match content {
                files::Content::Parquet(bytes) => {
                    let (file, rows) = parquet::read(bytes, &path)?;
                    arrow.append(file, &path)?;
                    (Format::Parquet, (rows, Lines::default()))
                }
                files::Content::Text(content)
                    if options
                        .format
                        .map_or_else(|| libsvm::resembles(&content), |f| f == Format::LibSvm) =>
                {
                    let (rows, lines) = sparse.append(&content, &path)?;
                    origin.has_query_file |= sparse.take_queries_beside(&path, rows)?;
                    (Format::LibSvm, (rows, lines))
                }
                files::Content::Text(content) => {
                    let file = delimited::read(&content, options.delimiter, &path)?;
                    semicolons |= file.delimiter == b';';
                    origin.empty_rows += file.empty_rows;
                    text.append(file.cells, &path)?;
                    (Format::Delimited, (file.rows, file.lines))
                }
            };
            if origin.format.replace(format).is_some_and(|first| first != format) {
                return Err(Error::in_file(&path, "its format differs from the first file's"));
            }
            origin.files.push(FileRows { path, rows, lines });
        }
        let table = match origin.format {
            Some(Format::LibSvm) => sparse.into_table(),
            Some(Format::Parquet) => Table::from_columns(
                arrow.names.into_iter().zip(arrow.columns.into_iter().map(RawColumn::Arrow)),
            ),
            _ => {
                let sheet = Arc::new(Sheet {
                    columns: text.columns,
                    options: options.clone(),
                    semicolons,
                    decimal: Default::default(),
                    date_order: Default::default(),
                });
                let cells =
                    (0..).map(|column| RawColumn::Cells(Cells { sheet: sheet.clone(), column }));
                Table::from_columns(text.names.into_iter().zip(cells))
            }
        };
        Ok(Table { origin, ..table? })
    }
}
