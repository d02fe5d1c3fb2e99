//! Tables to files.

mod atomic;
mod csv;
mod parquet;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

pub use atomic::{Draft, check_writable, write_atomically};

use crate::{Error, Result, Table};

/// Writes tables that have the same columns, one below the other.
///
/// CSV has floats at full precision, and an apostrophe in front of text that a spreadsheet would
/// run as a formula.
pub struct TableWriter<'w> {
    path: PathBuf,
    sink: Sink<'w>,
    is_started: bool,
}

enum Sink<'w> {
    Stream(&'w mut (dyn Write + Send)),
    Delimited(Draft, u8),
    Parquet(Box<parquet::Writer>),
}

impl<'w> TableWriter<'w> {
    /// Starts a file, which appears only with [`Self::finish`]: Parquet if the name ends in
    /// `.parquet`, TSV if it ends in `.tsv`, and CSV otherwise.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let draft = || Draft::new(path).map_err(|error| Error::io(path, error));
        let sink = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("parquet" | "pq") => Sink::Parquet(parquet::Writer::new(draft()?).into()),
            Some("gz" | "zst" | "xlsx" | "json") => {
                let problem = "a table can be written as .csv, .tsv or .parquet";
                return Err(Error::in_file(path, problem));
            }
            Some("tsv") => Sink::Delimited(draft()?, b'\t'),
            _ => Sink::Delimited(draft()?, b','),
        };
        Ok(Self { path: path.into(), sink, is_started: false })
    }

    /// Writes CSV to a stream.
    pub fn csv(output: &'w mut (dyn Write + Send)) -> Self {
        Self { path: STREAM.into(), sink: Sink::Stream(output), is_started: false }
    }

    /// Adds rows. The first table, even without rows, gives the header.
    pub fn write(&mut self, table: &Table<'_>) -> Result<()> {
        let is_first = !std::mem::replace(&mut self.is_started, true);
        let written = match &mut self.sink {
            Sink::Stream(output) => csv::Rows::new(table, b',')?.write(output, is_first),
            Sink::Delimited(draft, mark) => csv::Rows::new(table, *mark)?.write(draft, is_first),
            Sink::Parquet(writer) => writer.write(&parquet::batch(table)?),
        };
        written.map_err(|error| Error::io(&self.path, error))
    }

    /// Ends the output, and puts a file in its place.
    pub fn finish(self) -> Result<()> {
        let finished = match self.sink {
            Sink::Stream(output) => output.flush(),
            Sink::Delimited(draft, _) => draft.commit(),
            Sink::Parquet(writer) => writer.finish(),
        };
        finished.map_err(|error| Error::io(&self.path, error))
    }
}

/// What messages call an output that has no name.
const STREAM: &str = "the output";

impl Table<'_> {
    /// Writes the columns atomically, as [`TableWriter::create`] describes.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        let mut writer = TableWriter::create(path)?;
        writer.write(self)?;
        writer.finish()
    }

    /// The columns as Arrow arrays, in the types that a Parquet file would give them.
    pub fn to_batch(&self) -> Result<arrow_array::RecordBatch> {
        parquet::batch(self)
    }

    /// Writes the columns as CSV.
    pub fn write_csv(&self, output: &mut dyn Write) -> Result<()> {
        let failed = |error: io::Error| Error::io(Path::new(STREAM), error);
        csv::Rows::new(self, b',')?.write(output, true).map_err(failed)
    }

    fn written_names(&self) -> impl Iterator<Item = String> {
        self.columns().map(|column| column.field_name())
    }
}
