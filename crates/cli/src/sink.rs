//! Tables of results as CSV, Parquet or JSON.

use std::io::{self, Write};
use std::path::Path;

use sapwood::table::{Draft, TableWriter};
use sapwood::{Table, level_to_json, table};

use crate::failure::Outcome;

/// Takes tables of the same columns, and completes a file only when it is finished.
pub enum Sink<'w> {
    Table(TableWriter<'w>),
    /// An array with an object for each row, one to a line.
    Json {
        output: JsonOutput<'w>,
        is_started: bool,
    },
}

pub enum JsonOutput<'w> {
    Stream(&'w mut (dyn Write + Send)),
    File(Draft, &'w Path),
}

impl<'w> Sink<'w> {
    pub fn new(
        file: Option<&'w Path>,
        json: bool,
        output: &'w mut (dyn Write + Send),
    ) -> Outcome<Self> {
        let output = match (file, json) {
            (None, false) => return Ok(Self::Table(TableWriter::csv(output))),
            (Some(file), false) => return Ok(Self::Table(TableWriter::create(file)?)),
            (None, true) => JsonOutput::Stream(output),
            (Some(file), true) => {
                JsonOutput::File(Draft::new(file).map_err(|it| table::Error::io(file, it))?, file)
            }
        };
        Ok(Self::Json { output, is_started: false })
    }

    pub fn write(&mut self, table: &Table<'_>) -> Outcome {
        let (output, is_started) = match self {
            Self::Table(writer) => return Ok(writer.write(table)?),
            Self::Json { output, is_started } => (output, is_started),
        };
        let columns =
            table.columns().map(|column| Ok((column.name().unwrap_or_default(), column.values()?)));
        let mut columns: Vec<_> = columns.collect::<table::Result<_>>()?;
        output.write(|output| {
            (0..table.rows()).try_for_each(|_| {
                let cells = columns.iter_mut().map(|(name, values)| {
                    (*name, values.next().flatten().as_ref().map(level_to_json))
                });
                let before = if std::mem::replace(is_started, true) { ',' } else { '[' };
                write!(output, "{before}\n{}", serde_json::Value::from_iter(cells))
            })
        })
    }

    pub fn finish(self) -> Outcome {
        let (mut output, is_started) = match self {
            Self::Table(writer) => return Ok(writer.finish()?),
            Self::Json { output, is_started } => (output, is_started),
        };
        output.write(|output| writeln!(output, "{}\n]", if is_started { "" } else { "[" }))?;
        match output {
            JsonOutput::Stream(_) => Ok(()),
            JsonOutput::File(draft, file) => {
                Ok(draft.commit().map_err(|it| table::Error::io(file, it))?)
            }
        }
    }
}

impl JsonOutput<'_> {
    fn write(&mut self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Outcome {
        let buffered = |output: &mut dyn Write| {
            let mut output = io::BufWriter::new(output);
            write(&mut output).and_then(|()| output.flush())
        };
        match self {
            Self::Stream(output) => Ok(buffered(output)?),
            Self::File(draft, file) => {
                Ok(buffered(draft).map_err(|it| table::Error::io(file, it))?)
            }
        }
    }
}
