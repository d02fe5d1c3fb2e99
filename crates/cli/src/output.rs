//! Where a command's table of results goes.

use std::collections::HashSet;
use std::io::Write;
use std::path::{Path, PathBuf};

use clap::Args;
use sapwood::ndarray::{Array1, ArrayView2};
use sapwood::table::Source;
use sapwood::{Cancel, Model, RawColumn, Table, Threads, table};

use crate::failure::{Failure, Outcome};
use crate::files::{self, column_names};
use crate::scoring::Scoring;
use crate::signals::cancel_on_signals;
use crate::sink::Sink;
use crate::text::note_empty_rows;

pub type Columns<'a> = Vec<(String, RawColumn<'a>)>;

/// The most cells of results that are held at once.
const RESULT_CELLS: usize = 1 << 22;

#[derive(Args)]
pub struct Destination {
    /// Write to this .csv, .tsv or .parquet file instead of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Columns to copy in front of the results, such as ids
    #[arg(long, value_name = "COLUMNS")]
    keep: Vec<String>,
}

/// Rows on their way from files to a [`Destination`].
pub struct Stream<'d> {
    destination: &'d Destination,
    source: Source,
    threads: Threads,
    cancel: Cancel,
}

impl Destination {
    fn file(&self) -> Option<&Path> {
        files::output_file(&self.output)
    }

    /// Opens the inputs, and checks that the results can be written without harming them.
    pub fn open(&self, scoring: &Scoring) -> Outcome<(Model, Stream<'_>)> {
        self.file().map(files::check_writable).transpose()?;
        let (model, source) = scoring.open()?;
        let mut cancel = Cancel::default();
        if let Some(file) = self.file() {
            files::check_not_an_input(file, source.files().chain([scoring.model.as_path()]))?;
            // The draft must be removed. Without one, a signal may as well end the process.
            cancel = cancel_on_signals()?;
        }
        let (source, threads) = (source.with_cancel(cancel.clone()), scoring.input.threads()?);
        Ok((model, Stream { destination: self, source, threads, cancel }))
    }

    /// The columns that `--keep` names, followed by the results.
    fn joined<'t>(&self, table: &'t Table<'_>, results: Columns<'t>) -> Outcome<Table<'t>> {
        let mut names = HashSet::new();
        if let Some((name, _)) = results.iter().find(|(name, _)| !names.insert(name.as_str())) {
            return Err(Failure::Failed(format!(
                "two columns of the output would be named `{name}`"
            )));
        }
        let keep = |name: String| {
            let column = table.column(&name)?;
            match column.name().map_or(name, Into::into) {
                name if names.contains(name.as_str()) => Err(Failure::Usage(format!(
                    "cannot keep `{name}`: the output has a column of that name"
                ))),
                name => Ok((name, column.raw().clone())),
            }
        };
        let kept: Columns<'t> =
            column_names(&self.keep, table).into_iter().map(keep).collect::<Outcome<_>>()?;
        Ok(Table::from_columns(kept.into_iter().chain(results))?)
    }
}

impl Stream<'_> {
    pub fn cancel(&self) -> Cancel {
        self.cancel.clone()
    }

    /// Writes the results of a few rows at a time. A row has about `width` of them.
    pub fn by_row<'r>(
        &self,
        width: usize,
        json: bool,
        output: &mut (dyn Write + Send),
        results: impl Fn(&Table<'_>) -> Outcome<Columns<'r>> + Sync,
    ) -> Outcome {
        let most = (RESULT_CELLS / width.max(1)).max(1);
        self.write(self.source.blocks(), most, json, output, results)
    }

    /// Writes results that need all the rows at once.
    pub fn whole<'r>(
        &self,
        json: bool,
        output: &mut (dyn Write + Send),
        results: impl Fn(&Table<'_>) -> Outcome<Columns<'r>> + Sync,
    ) -> Outcome {
        let table = self.threads.install(|| self.source.read());
        self.write([table].into_iter(), usize::MAX, json, output, results)
    }

    fn write<'r>(
        &self,
        blocks: impl Iterator<Item = table::Result<Table<'static>>> + Send,
        most_rows: usize,
        json: bool,
        output: &mut (dyn Write + Send),
        results: impl Fn(&Table<'_>) -> Outcome<Columns<'r>> + Sync,
    ) -> Outcome {
        let written = self.threads.install(|| {
            let (mut sink, mut empty_rows) = (Sink::new(self.destination.file(), json, output)?, 0);
            let mut write = |rows: &Table<'_>| {
                sink.write(&self.destination.joined(rows, results(rows)?)?)?;
                Ok(self.cancel.check().map_err(sapwood::Error::from)?)
            };
            for block in blocks {
                let block = block?;
                empty_rows += block.empty_rows();
                if block.rows() <= most_rows {
                    write(&block)?;
                    continue;
                }
                let mut starts = (0..block.rows()).step_by(most_rows);
                starts.try_for_each(|start| -> Outcome {
                    write(&block.slice(start..start + most_rows)?)
                })?;
            }
            note_empty_rows(empty_rows);
            sink.finish()
        });
        match (written, self.destination.file()) {
            (Err(_), Some(file)) if self.cancel.is_requested() => {
                Err(Failure::Failed(format!("interrupted; {} was not written", file.display())))
            }
            (written, _) => written,
        }
    }
}

/// A matrix's columns, named `stem` if there is one, and `stem_output` otherwise.
pub fn named<'a, T: Clone>(
    stem: &str,
    outputs: &[String],
    matrix: ArrayView2<'_, T>,
    raw: fn(Array1<T>) -> RawColumn<'a>,
) -> Columns<'a> {
    let name = |at: usize| {
        if matrix.ncols() == 1 { stem.into() } else { format!("{stem}_{}", outputs[at]) }
    };
    (0..matrix.ncols()).map(|at| (name(at), raw(matrix.column(at).to_owned()))).collect()
}

/// [`named`] for numbers.
pub fn floats(stem: &str, outputs: &[String], matrix: ArrayView2<'_, f64>) -> Columns<'static> {
    named(stem, outputs, matrix, |values| RawColumn::F64(values.into()))
}
