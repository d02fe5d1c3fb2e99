//! Tables from files, whole or in blocks.

mod chunk;
mod decoding;
mod delimited;
mod files;
mod header;
mod libsvm;
mod parquet;
mod partitions;
mod pieces;
mod queries;
mod source;
mod store;
mod workbook;

use std::path::Path;

pub(crate) use libsvm::TARGET as LIBSVM_TARGET;
pub use source::{Blocks, Source};

use crate::{DateOrder, DecimalMark, Result, Table};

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
    /// One sheet of an `.xlsx` workbook.
    Workbook,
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
    /// The text's encoding, such as `windows-1252`.
    pub encoding: Option<String>,
    /// The name of a workbook's sheet. It is needed if several hold data.
    pub sheet: Option<String>,
}

impl Table<'_> {
    /// Reads a file, a folder, a glob, or `-` for standard input. [`Source`] does so in blocks.
    ///
    /// The format and any gzip or zstd compression are told from the content. Several files are
    /// read in the order of their names, and their columns match by name.
    pub fn read(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Self> {
        Source::open(path, options)?.read()
    }
}
