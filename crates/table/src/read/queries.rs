//! Query files, which give the number of rows of each group in turn, one to a line.

use std::iter::repeat_n;
use std::path::{Path, PathBuf};

use ndarray::Array1;

use super::files::{self, Content};
use crate::raw::Value;
use crate::{Error, Format, RawColumn, Result, Table};

/// The column that holds the queries of a LibSVM file or of a query file.
pub(super) const COLUMN: &str = "qid";

/// The query file of a LibSVM file: `train.query` for `train` and for `train.gz`.
pub(super) fn beside(data: &Path) -> Option<PathBuf> {
    let is_packed = data.extension().is_some_and(|end| end == "gz" || end == "zst");
    let stems = [Some(data.into()), is_packed.then(|| data.with_extension(""))];
    let named = |stem: PathBuf| {
        let mut name = stem.into_os_string();
        name.push(".query");
        PathBuf::from(name)
    };
    stems.into_iter().flatten().map(named).find(|path| path.is_file())
}

/// The query of each of `rows` rows, numbered from `first`.
pub(super) fn read(path: &Path, rows: usize, first: i64) -> Result<Vec<i64>> {
    let Content::Text(text) = files::content(path, Some(Format::Delimited))? else {
        unreachable!("text was asked for")
    };
    let size = |word: &str| {
        let problem = || format!("{} is not the size of a group", Value::Text(word).quoted());
        word.parse::<u32>().map(|size| size as usize).map_err(|_| Error::in_file(path, problem()))
    };
    let words = text.trim_start_matches('\u{feff}').split_ascii_whitespace();
    let sizes = words.map(size).collect::<Result<Vec<_>>>()?;
    match sizes.iter().sum::<usize>() {
        total if total == rows => {
            Ok((first..).zip(sizes).flat_map(|(query, size)| repeat_n(query, size)).collect())
        }
        total => {
            let problem = format!("its groups have {total} rows in all, but the data has {rows}");
            Err(Error::in_file(path, problem))
        }
    }
}

impl Table<'_> {
    /// Adds the column `qid` from a file that gives the size of each group in turn.
    pub fn with_query_file(mut self, path: impl AsRef<Path>) -> Result<Self> {
        let queries = RawColumn::I64(Array1::from(read(path.as_ref(), self.rows, 0)?).into());
        let present = self.names().and_then(|names| names.iter().position(|name| name == COLUMN));
        match (&mut self.names, present) {
            (Some(names), None) => {
                names.push(COLUMN.into());
                self.columns.push(queries);
            }
            (_, Some(column)) if self.origin.has_query_file => self.columns[column] = queries,
            (_, Some(_)) => return Err(self.error("a query file cannot replace its own `qid`")),
            (None, _) => return Err(self.error("a query file needs columns that have names")),
        }
        self.origin.has_query_file = true;
        Ok(self)
    }

    /// The column that the format itself marks as the groups: the `qid` of a LibSVM file or of a
    /// query file.
    pub fn default_group(&self) -> Option<&'static str> {
        let is_marked = self.is_libsvm() || self.origin.has_query_file;
        (is_marked && self.column(COLUMN).is_ok()).then_some(COLUMN)
    }
}
