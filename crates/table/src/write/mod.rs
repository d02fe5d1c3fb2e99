//! Tables to files.

mod atomic;
mod csv;
mod parquet;

use std::io::{self, Write};
use std::path::Path;

pub use atomic::{check_writable, write_atomically};

use crate::{Error, Result, Table};

impl Table<'_> {
    /// Writes the columns atomically: Parquet if the name ends in `.parquet`, TSV if it ends in
    /// `.tsv`, and CSV otherwise.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let ending = path.extension().unwrap_or_default().to_ascii_lowercase();
        let written = match ending.to_str() {
            Some("parquet" | "pq") => {
                let batch = parquet::batch(self)?;
                write_atomically(path, |file| parquet::write(&batch, file))
            }
            Some("gz" | "zst" | "xlsx" | "json") => {
                return Err(Error::in_file(
                    path,
                    "a table can be written as .csv, .tsv or .parquet",
                ));
            }
            ending => {
                let rows = csv::Rows::new(self, if ending == Some("tsv") { b'\t' } else { b',' })?;
                write_atomically(path, |file| rows.write(file))
            }
        };
        written.map_err(|error| Error::io(path, error))
    }

    /// Writes the columns as CSV, with floats at full precision. Text that a spreadsheet would run
    /// as a formula gets an apostrophe in front.
    pub fn write_csv(&self, output: &mut dyn Write) -> Result<()> {
        let failed = |error: io::Error| Error::io(Path::new("the output"), error);
        csv::Rows::new(self, b',')?.write(output).map_err(failed)
    }

    fn written_names(&self) -> impl Iterator<Item = String> {
        self.columns().map(|column| column.field_name())
    }
}
