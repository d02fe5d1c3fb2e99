//! Query files, which give the number of rows of each group in turn, one to a line.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::Int64Array;
use sapwood_core::Cancel;

use super::chunk::Chunk;
use super::files::{Content, Input};
use super::pieces::{Cutting, PIECE_BYTES, Text};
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

#[derive(Clone)]
pub(super) struct Queries {
    path: PathBuf,
    /// The row after each group's last.
    ends: Arc<[usize]>,
    /// The id of the first group.
    first: i64,
}

impl Queries {
    pub fn read(path: &Path, first: i64) -> Result<Self> {
        let (input, cancel) = (Input::new(path.into())?, Cancel::default());
        let Content::Text(reader) = input.open(Some(Format::Delimited), &cancel)? else {
            unreachable!("text was asked for")
        };
        let sizes = |piece: &str| -> Result<Vec<u32>, _> {
            let size = |word: &str| {
                let problem = format!("{} is not the size of a group", Value::Text(word).quoted());
                (word.as_ptr().addr() - piece.as_ptr().addr(), problem)
            };
            piece.split_ascii_whitespace().map(|it| it.parse().map_err(|_| size(it))).collect()
        };
        let cutting = Cutting { piece_bytes: PIECE_BYTES, delimiter: None };
        let pieces = Text::open(reader, path, None, &cancel)?.parse(usize::MAX, cutting, sizes)?;
        let ends = pieces.into_iter().flat_map(|(_, sizes)| sizes).scan(0, |end, size| {
            *end += size as usize;
            Some(*end)
        });
        Ok(Self { path: path.into(), ends: ends.collect(), first })
    }

    /// The queries of these rows. If they are the `last`, the groups must end with them.
    pub fn of_rows(&self, rows: Range<usize>, last: bool) -> Result<Vec<i64>> {
        let total = self.ends.last().copied().unwrap_or(0);
        if total < rows.end || (last && total > rows.end) {
            let found = if last { rows.end.to_string() } else { "more".into() };
            let problem = format!("its groups have {total} rows in all, but the data has {found}");
            return Err(Error::in_file(&self.path, problem));
        }
        let mut group = self.ends.partition_point(|&end| end <= rows.start);
        let query = |row| {
            group += self.ends[group..].iter().take_while(|&&end| end <= row).count();
            self.first.wrapping_add(group as i64)
        };
        Ok(rows.map(query).collect())
    }
}

pub(super) fn column(queries: impl Into<Int64Array>) -> RawColumn<'static> {
    RawColumn::Arrow(vec![Arc::new(queries.into())])
}

/// Adds the column of a query file, or replaces that of another query file.
pub(super) fn add_to(chunk: &mut Chunk, queries: &Queries, last: bool) -> Result<()> {
    let first = chunk.origin.first_row;
    let queries = queries.of_rows(first..first + chunk.rows(), last)?;
    let Chunk { names, columns, origin, .. } = chunk;
    match names.iter().position(|name| name == COLUMN) {
        None => {
            names.push(COLUMN.into());
            columns.push(column(queries));
        }
        Some(position) if origin.has_query_file => columns[position] = column(queries),
        Some(_) => return Err(origin.error("a query file cannot replace its own `qid`")),
    }
    origin.has_query_file = true;
    Ok(())
}

impl Table<'_> {
    /// The column that the format itself marks as the groups: the `qid` of a LibSVM file or of a
    /// query file.
    pub fn default_group(&self) -> Option<&'static str> {
        let is_marked = self.is_libsvm() || self.origin.has_query_file;
        (is_marked && self.column(COLUMN).is_ok()).then_some(COLUMN)
    }
}
