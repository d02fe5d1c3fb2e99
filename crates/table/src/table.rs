//! Tables.
#![allow(unused)]
use std::borrow::Cow;
use std::path::{Path, PathBuf};
use arrow_array::{RecordBatch, RecordBatchReader};
use ndarray::ArrayView2;
use sapwood_core::{SparseRows, SparseValues};
use crate::*;
/// Raw columns, perhaps a sparse matrix, and where they came from.
#[derive(Clone, Debug)]
pub struct Table<'a>(Vec<RawColumn<'a>>);
/// One column of a table, which knows how to name itself and its rows in errors.
#[derive(Clone, Copy, Debug)]
pub struct TableColumn<'t>(&'t str);
impl<'a> Table<'a> {
    /// Named columns of one length.
    pub fn from_columns<N: Into<Cow<'a, str>>>(columns: impl IntoIterator<Item = (N, RawColumn<'a>)>) -> Result<Self> { pending() }
    /// Columns of `rows` rows that are matched by position.
    pub fn from_unnamed(rows: usize, columns: Vec<RawColumn<'a>>) -> Result<Self> { pending() }
    /// Batches of one schema.
    pub fn from_batches(schema: &arrow_schema::Schema, batches: &[RecordBatch]) -> Result<Self> { pending() }
    /// All the batches of a stream.
    pub fn from_stream(stream: impl RecordBatchReader) -> Result<Self> { pending() }
    /// SciPy's CSR parts; `I` is i32, i64, u32 or usize. Indices may be unsorted, and repeats are summed.
    pub fn from_csr<I: SparseIndex>(shape: (usize, usize), offsets: &'a [I], indices: &'a [I], values: SparseValues<'a>) -> Result<Self> { pending() }
    /// SciPy's CSC parts.
    pub fn from_csc<I: SparseIndex>(shape: (usize, usize), offsets: &'a [I], indices: &'a [I], values: SparseValues<'a>) -> Result<Self> { pending() }
    /// Reads a file, a folder, a glob, or `-` for standard input.
    pub fn read(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Self> { pending() }
    /// Adds sparse features, which are numbered after the columns.
    pub fn with_sparse(self, sparse: SparseRows<'a>) -> Result<Self> { pending() }
    /// The number of rows.
    pub fn rows(&self) -> usize { 0 }
    /// The number of columns, sparse ones aside.
    pub fn width(&self) -> usize { 0 }
    /// The names of the columns, if they have any.
    pub fn names(&self) -> Option<&[Cow<'a, str>]> { None }
    /// The sparse features.
    pub fn sparse(&self) -> Option<&SparseRows<'a>> { None }
    /// The column of this name.
    pub fn column(&self, name: &str) -> Result<TableColumn<'_>> { pending() }
    /// Every column.
    pub fn columns(&self) -> impl ExactSizeIterator<Item = TableColumn<'_>> { std::iter::empty() }
    /// The column that the format itself marks as the target: LibSVM's `label`.
    pub fn default_target(&self) -> Option<&'static str> { None }
    /// The files that the table was read from.
    pub fn files(&self) -> impl Iterator<Item = &Path> { std::iter::empty() }
    /// Writes CSV or Parquet, by the name's ending, atomically.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> { pending() }
    /// Writes CSV.
    pub fn write_csv(&self, output: &mut dyn std::io::Write) -> Result<()> { pending() }
}
macro_rules! matrices { ($($t:ty),*) => {$(impl<'a> From<ArrayView2<'a, $t>> for Table<'a> { fn from(_: ArrayView2<'a, $t>) -> Self { Self(vec![]) } })*} }
matrices!(f32, f64, i64);
impl<'a> From<SparseRows<'a>> for Table<'a> { fn from(_: SparseRows<'a>) -> Self { Self(vec![]) } }
impl<'t> TableColumn<'t> {
    /// The name as the table spells it, if it has one.
    pub fn name(&self) -> Option<&'t str> { None }
    /// The values.
    pub fn raw(&self) -> &'t RawColumn<'t> { unimplemented!() }
    /// An error such as "a.csv, line 7: column `y` {problem}".
    pub fn error(&self, row: Option<usize>, problem: impl std::fmt::Display) -> Error { Error::Data(problem.to_string()) }
    /// A target or weights as numbers; NaN is missing.
    pub fn numbers(&self) -> Result<Cow<'t, [f64]>> { pending() }
    /// The classes of the rows that have weight, and each row's position among them.
    pub fn fit_classes(&self, weights: Option<&[f64]>) -> Result<(Levels, Vec<f64>)> { pending() }
    /// Each row's position among known classes; a missing or unknown one is an error unless the row has no weight.
    pub fn encode_classes(&self, classes: &Levels, weights: Option<&[f64]>) -> Result<Vec<f64>> { pending() }
    /// Whether this target holds classes or numbers.
    pub fn target_kind(&self, weights: Option<&[f64]>) -> Result<TargetKind> { pending() }
}
