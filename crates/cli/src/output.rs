//! Where a command's table of results goes.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::Args;
use sapwood::{Model, RawColumn, Table, Threads, table};

use crate::evaluate::Scoring;
use crate::failure::{Failure, Outcome};
use crate::files::{self, column_names};
use crate::summary;

pub type Columns<'a> = Vec<(String, RawColumn<'a>)>;

#[derive(Args)]
pub struct Destination {
    /// Write to this .csv, .tsv or .parquet file instead of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Columns to copy in front of the results, such as ids
    #[arg(long, value_name = "COLUMNS")]
    keep: Vec<String>,
}

impl Destination {
    fn file(&self) -> Option<&Path> {
        self.output.as_deref().filter(|&path| path != Path::new("-"))
    }

    /// Reads the inputs, and checks that the results can be written without harming them.
    pub fn load(&self, scoring: &Scoring) -> Outcome<(Model, Table<'static>)> {
        self.file().map(files::check_writable).transpose()?;
        let (model, table) = scoring.load()?;
        if let Some(file) = self.file() {
            files::check_not_an_input(file, table.files().chain([scoring.model.as_path()]))?;
        }
        if table.empty_rows() > 0 {
            let rows = summary::counted(table.empty_rows(), "row");
            let _ = writeln!(io::stderr(), "note: skipped {rows} without any value");
        }
        Ok((model, table))
    }

    /// The columns that `--keep` names.
    pub fn kept<'t>(&self, table: &'t Table<'_>) -> Outcome<Columns<'t>> {
        let keep = |name: String| {
            let column = table.column(&name)?;
            Ok((column.name().map_or(name, Into::into), column.raw().clone()))
        };
        column_names(&self.keep, table).into_iter().map(keep).collect()
    }

    pub fn write<'a>(
        &self,
        kept: Columns<'a>,
        results: Columns<'a>,
        threads: Threads,
        json: bool,
        output: &mut (dyn Write + Send),
    ) -> Outcome {
        if let Some((name, _)) = kept.iter().find(|kept| results.iter().any(|new| new.0 == kept.0))
        {
            return Err(Failure::Usage(format!(
                "cannot keep `{name}`: the output has a column of that name"
            )));
        }
        let result = Table::from_columns(kept.into_iter().chain(results))?;
        threads.install(|| match (self.file(), json) {
            (None, false) => Ok(result.write_csv(output)?),
            (Some(file), false) => Ok(result.write(file)?),
            (None, true) => Ok(write_json(&result, output)?),
            (Some(file), true) => table::write_atomically(file, |file| write_json(&result, file))
                .map_err(|error| table::Error::io(file, error).into()),
        })
    }
}

/// An array with an object for each row, one to a line.
fn write_json(table: &Table<'_>, output: &mut dyn Write) -> io::Result<()> {
    let columns =
        table.columns().map(|column| Ok((column.name().unwrap_or_default(), column.values()?)));
    let mut columns: Vec<_> = columns.collect::<table::Result<_>>().map_err(io::Error::other)?;
    let mut output = io::BufWriter::new(output);
    write!(output, "[")?;
    for row in 0..table.rows() {
        let cells = columns
            .iter_mut()
            .map(|(name, values)| (*name, values.next().flatten().as_ref().map(summary::level)));
        write!(
            output,
            "{}\n{}",
            if row == 0 { "" } else { "," },
            serde_json::Value::from_iter(cells)
        )?;
    }
    writeln!(output, "\n]")?;
    output.flush()
}
