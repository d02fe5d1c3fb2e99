//! Tables from files, whole or in blocks.

mod chunk;
mod decoding;
mod delimited;
mod files;
mod header;
mod libsvm;
mod options;
mod parquet;
mod partitions;
mod pieces;
mod queries;
mod records;
mod source;
mod store;
mod totals;
mod workbook;

use std::path::Path;

pub(crate) use libsvm::TARGET as LIBSVM_TARGET;
pub use options::{Format, ReadOptions};
pub use source::{Blocks, Source};

use crate::{Error, Result, Table};

/// The most columns of a file.
const MAX_COLUMNS: usize = 1 << 20;

fn too_wide(path: &Path) -> Error {
    Error::in_file(path, format!("it has more than {MAX_COLUMNS} columns, the limit"))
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
