//! Tables: raw columns with their names and origin.

use std::borrow::Cow;
use std::fmt::Display;
use std::path::Path;

use arrow_array::{RecordBatch, RecordBatchReader, new_empty_array};
use ndarray::{ArrayView2, Axis};
use sapwood_core::SparseRows;
use unicode_normalization::UnicodeNormalization;

use crate::error::Fault;
use crate::origin::Origin;
use crate::text::Reader;
use crate::{Error, Format, Level, RawColumn, Result};

/// Raw columns, perhaps a sparse matrix, and where they came from.
#[derive(Clone, Debug)]
pub struct Table<'a> {
    pub(crate) rows: usize,
    pub(crate) names: Option<Vec<Cow<'a, str>>>,
    pub(crate) columns: Vec<RawColumn<'a>>,
    pub(crate) sparse: Option<SparseRows<'a>>,
    pub(crate) origin: Origin,
}

impl<'a> Table<'a> {
    /// Named columns of one length.
    pub fn from_columns<N: Into<Cow<'a, str>>>(
        columns: impl IntoIterator<Item = (N, RawColumn<'a>)>,
    ) -> Result<Self> {
        let (names, columns): (Vec<_>, Vec<_>) =
            columns.into_iter().map(|(name, column)| (name.into(), column)).unzip();
        let rows = columns.first().map_or(0, RawColumn::rows);
        Self { names: Some(names), ..Self::unnamed(rows, columns) }.checked()
    }

    /// Columns of `rows` rows that are matched by position.
    pub fn from_unnamed(rows: usize, columns: Vec<RawColumn<'a>>) -> Result<Self> {
        Self::unnamed(rows, columns).checked()
    }

    /// Batches of one schema.
    pub fn from_batches(schema: &arrow_schema::Schema, batches: &[RecordBatch]) -> Result<Self> {
        if batches.iter().any(|batch| batch.num_columns() != schema.fields().len()) {
            return Err(Error::Data("an Arrow batch has other columns than its schema".into()));
        }
        Self::from_columns(schema.fields().iter().enumerate().map(|(index, field)| {
            let chunks = match batches {
                [] => vec![new_empty_array(field.data_type())],
                _ => batches.iter().map(|batch| batch.column(index).clone()).collect(),
            };
            (field.name().clone(), RawColumn::Arrow(chunks))
        }))
    }

    /// All the batches of a stream.
    pub fn from_stream(stream: impl RecordBatchReader) -> Result<Self> {
        let schema = stream.schema();
        let batches: Result<Vec<_>, _> = stream.collect();
        let failed = |error| Error::Data(format!("the Arrow stream failed: {error}"));
        Self::from_batches(&schema, &batches.map_err(failed)?)
    }

    /// Adds sparse features, which are numbered after the columns.
    pub fn with_sparse(self, sparse: SparseRows<'a>) -> Result<Self> {
        if sparse.rows() != self.rows {
            let (found, rows) = (sparse.rows(), self.rows);
            return Err(self.error(format!("the sparse matrix has {found} rows, not {rows}")));
        }
        Ok(Self { sparse: Some(sparse), ..self })
    }

    fn unnamed(rows: usize, columns: Vec<RawColumn<'a>>) -> Self {
        Self { rows, names: None, columns, sparse: None, origin: Origin::default() }
    }

    fn checked(self) -> Result<Self> {
        if let Some(column) = self.columns().find(|column| column.raw().rows() != self.rows) {
            let (found, rows) = (column.raw().rows(), self.rows);
            return Err(column.error(None, format!("has {found} rows, not {rows}")));
        }
        Ok(self)
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// How many rows come before these, if they are a block of a larger table.
    pub fn first_row(&self) -> usize {
        self.origin.first_row
    }

    /// Makes the rows a block that follows `first_row` others, which errors then count.
    #[must_use]
    pub fn with_first_row(mut self, first_row: usize) -> Self {
        self.origin.first_row = first_row;
        self
    }

    /// The number of columns, sparse ones aside.
    pub fn width(&self) -> usize {
        self.columns.len()
    }

    /// The names of the columns, if they have any.
    pub fn names(&self) -> Option<&[Cow<'a, str>]> {
        self.names.as_deref()
    }

    /// The sparse features.
    pub fn sparse(&self) -> Option<&SparseRows<'a>> {
        self.sparse.as_ref()
    }

    /// The column of this name. Failing that, one that differs only in case and spacing.
    pub fn column(&self, name: &str) -> Result<TableColumn<'_>> {
        let names = self.names().unwrap_or_default();
        let matching = |same: &dyn Fn(&str) -> bool| {
            let mut positions = (0..names.len()).filter(|&index| same(&names[index]));
            positions.next().map(|index| (index, positions.next().is_none()))
        };
        let found = matching(&|other| other == name)
            .or_else(|| matching(&|other| folded(other).eq(folded(name))));
        match found {
            Some((index, true)) => Ok(self.column_at(index)),
            Some(_) => Err(self.error(format!("more than one column is named `{name}`"))),
            None if names.is_empty() => {
                Err(self.error(format!("there is no column `{name}`: the columns have no names")))
            }
            None => {
                const LISTED: usize = 12;
                let listed: Vec<_> =
                    names.iter().take(LISTED).map(|n| format!("`{n:.40}`")).collect();
                let listed = listed.join(", ") + if names.len() > LISTED { ", ..." } else { "" };
                Err(self.error(format!("there is no column `{name}` among {listed}")))
            }
        }
    }

    /// Every column.
    pub fn columns(&self) -> impl ExactSizeIterator<Item = TableColumn<'_>> {
        (0..self.width()).map(|index| self.column_at(index))
    }

    pub(crate) fn column_at(&self, index: usize) -> TableColumn<'_> {
        let name = self.names.as_ref().map(|names| &*names[index]);
        TableColumn { index, name, raw: &self.columns[index], origin: &self.origin }
    }

    /// The column that the format itself marks as the target: LibSVM's `label`.
    pub fn default_target(&self) -> Option<&'static str> {
        self.is_libsvm().then_some(crate::read::LIBSVM_TARGET)
    }

    pub(crate) fn is_libsvm(&self) -> bool {
        self.origin.format == Some(Format::LibSvm)
    }

    /// The files that the table was read from.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.origin.files.iter().map(|file| file.path.as_path())
    }

    /// How many rows of a text file were skipped since all their cells were empty.
    pub fn empty_rows(&self) -> usize {
        self.origin.empty_rows
    }

    /// An error about the whole table, which names its file.
    pub fn error(&self, problem: impl Display) -> Error {
        self.origin.error(problem)
    }
}

/// A name in lower case, with an underscore for each space inside it.
pub(crate) fn folded(name: &str) -> impl Iterator<Item = char> {
    let letters = name.trim().nfc().flat_map(char::to_lowercase);
    letters.map(|letter| if letter.is_whitespace() { '_' } else { letter })
}

macro_rules! table_from_matrix {
    ($($number:ty => $variant:ident),*) => {$(
        impl<'a> From<ArrayView2<'a, $number>> for Table<'a> {
            fn from(matrix: ArrayView2<'a, $number>) -> Self {
                let column = |index| RawColumn::$variant(matrix.index_axis_move(Axis(1), index).into());
                Self::unnamed(matrix.nrows(), (0..matrix.ncols()).map(column).collect())
            }
        }
    )*};
}
table_from_matrix!(f32 => F32, f64 => F64, i64 => I64);

impl<'a> From<SparseRows<'a>> for Table<'a> {
    fn from(sparse: SparseRows<'a>) -> Self {
        let rows = sparse.rows();
        Self { sparse: Some(sparse), ..Self::unnamed(rows, Vec::new()) }
    }
}

/// One column of a table, which knows how to name itself and its rows in errors.
#[derive(Clone, Copy, Debug)]
pub struct TableColumn<'t> {
    pub(crate) index: usize,
    name: Option<&'t str>,
    raw: &'t RawColumn<'t>,
    origin: &'t Origin,
}

impl<'t> TableColumn<'t> {
    /// The name as the table spells it, if it has one.
    pub fn name(&self) -> Option<&'t str> {
        self.name
    }

    /// The values.
    pub fn raw(&self) -> &'t RawColumn<'t> {
        self.raw
    }

    /// Each row's value in a plain type, with dates as text; `None` if it is missing.
    pub fn values(&self) -> Result<impl Iterator<Item = Option<Level>> + use<'t>> {
        let values = self.raw.values().map_err(|fault| self.blame(fault))?;
        Ok(values.map(|value| (!value.is_missing()).then(|| Level::of(value))))
    }

    /// An error such as "a.csv, line 7: column `y` {problem}".
    pub fn error(&self, row: Option<usize>, problem: impl Display) -> Error {
        let column = self.name.map_or_else(|| self.index.to_string(), |name| format!("`{name}`"));
        let row = row.map(|row| self.origin.unfiltered(row));
        let place = row.filter(|_| self.origin.files.is_empty());
        let place = place.map(|row| format!(" at row index {}", self.origin.first_row + row));
        let place = place.unwrap_or_default();
        Error::Data(format!("{}column {column}{place} {problem}", self.origin.prefix(row)))
    }

    pub(crate) fn reader(&self) -> Reader<'t> {
        Reader::new(self.raw, self.origin.conventions.as_deref().map(|file| (file, self.index)))
    }

    pub(crate) fn blame(&self, fault: Fault) -> Error {
        self.error(fault.row, fault.problem)
    }
}
