//! Sampled rows as MultiSlot text or as a table.

use std::io::Write;
use std::path::{Path, PathBuf};

use sapwood_core::threads;
use sapwood_table::arrow_array::RecordBatch;
use sapwood_table::{Draft, Table, TableWriter};

use super::multislot;
use crate::{Error, Result};

/// Where rows go.
pub struct RowWriter<'a>(Sink<'a>);

enum Sink<'a> {
    Stream(&'a mut (dyn Write + Send)),
    Text(Draft, PathBuf),
    Table(Box<TableWriter<'static>>),
}

impl<'a> RowWriter<'a> {
    /// MultiSlot text to a stream.
    pub fn text(stream: &'a mut (dyn Write + Send)) -> Self {
        Self(Sink::Stream(stream))
    }

    /// A file that appears only when it is whole: a table if the name ends in `.parquet`, `.csv`
    /// or `.tsv`, and MultiSlot text otherwise.
    pub fn file(path: &Path) -> Result<Self> {
        Ok(Self(match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("parquet" | "pq" | "csv" | "tsv" | "gz" | "zst") => {
                Sink::Table(TableWriter::create(path)?.into())
            }
            _ => Sink::Text(Draft::new(path).map_err(Error::io(path))?, path.into()),
        }))
    }

    pub(super) fn write(&mut self, rows: RecordBatch) -> Result<()> {
        const ROWS_PER_TASK: usize = 2048;
        let (stream, path): (&mut dyn Write, &Path) = match &mut self.0 {
            Sink::Stream(stream) => (stream, Path::new("the output")),
            Sink::Text(draft, path) => (draft.file(), path),
            Sink::Table(writer) => {
                return Ok(writer.write(&Table::from_batches(&rows.schema(), &[rows])?)?);
            }
        };
        let part = |first: usize| {
            multislot::format(&rows.slice(first, ROWS_PER_TASK.min(rows.num_rows() - first)))
        };
        let texts = threads::map((0..rows.num_rows()).step_by(ROWS_PER_TASK), part);
        texts
            .into_iter()
            .try_for_each(|text| stream.write_all(text?.as_bytes()).map_err(Error::io(path)))
    }

    pub(super) fn finish(self) -> Result<()> {
        match self.0 {
            Sink::Stream(_) => Ok(()),
            Sink::Text(draft, path) => draft.commit().map_err(Error::io(&path)),
            Sink::Table(writer) => Ok(writer.finish()?),
        }
    }
}
