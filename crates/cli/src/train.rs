//! `sapwood train`.

use std::io::Write;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use clap::{Args, ValueEnum};
use sapwood::{Cancel, Dataset, Ending, Fit, Model, Params, Table, Task};
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::failure::{Failure, Outcome};
use crate::files::{self, Reading, column_names};
use crate::parameters::{self, Parameters};
use crate::progress::Bar;
use crate::summary;

#[derive(Args)]
pub struct Train {
    /// A CSV, TSV, Parquet or LibSVM file, a folder or quoted glob of them, or - for standard input
    data: PathBuf,
    /// The column to predict; repeat it for several
    #[arg(short, long, value_name = "COLUMN")]
    target: Vec<String>,
    /// Where to save the model
    #[arg(short, long, value_name = "FILE", default_value = "model.sapwood")]
    output: PathBuf,
    /// What to predict; inferred from the target unless given
    #[arg(long)]
    task: Option<TaskName>,
    /// A column of sample weights
    #[arg(long, value_name = "COLUMN")]
    weight: Option<String>,
    /// Columns that are not features, such as ids
    #[arg(long, value_name = "COLUMNS")]
    ignore: Vec<String>,
    /// A table to measure after every round; the last one given drives early stopping
    #[arg(long, value_name = "FILE")]
    validation: Vec<PathBuf>,
    /// Add rounds to this model
    #[arg(long, value_name = "MODEL")]
    warm_start: Option<PathBuf>,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    parameters: Parameters,
}

#[derive(Clone, Copy, ValueEnum)]
enum TaskName {
    Regression,
    #[value(aliases = ["binary", "multiclass"])]
    Classification,
    #[value(alias = "multilabel")]
    MultiLabel,
}

impl Train {
    pub fn run(self, json: bool, output: &mut dyn Write) -> Outcome {
        let mut params = self.parameters.settle()?;
        files::check_writable(&self.output)?;
        let earlier = self.warm_start.as_ref().map(Model::load).transpose()?;
        let reading = Bar::new("Reading");
        let read = |path: &PathBuf| self.reading.read(path, params.threads());
        let table = read(&self.data)?;
        let validation: Vec<_> = self.validation.iter().map(read).collect::<Outcome<_>>()?;
        drop(reading);
        let tables = validation.iter().chain([&table]).flat_map(Table::files);
        let others = self.warm_start.iter().chain(&self.parameters.config).map(PathBuf::as_path);
        files::check_not_an_input(&self.output, tables.chain(others))?;
        parameters::resolve_columns(&mut params, &table);

        let start = Instant::now();
        let model = self.fit(&table, &validation, params, earlier.as_ref())?;
        let seconds = start.elapsed().as_secs_f64();
        model.save(&self.output)?;

        let printed = self.print(&model, table.rows(), seconds, json, output);
        if model.ending() == Ending::Interrupted {
            let saved = self.output.display();
            return Err(Failure::Failed(format!(
                "interrupted; the best model so far is in {saved}"
            )));
        }
        printed
    }

    fn fit(
        &self,
        table: &Table<'_>,
        validation: &[Table<'_>],
        params: Params,
        earlier: Option<&Model>,
    ) -> Outcome<Model> {
        let mut data = Dataset::new(table).ignore(column_names(&self.ignore, table));
        if !self.target.is_empty() {
            data = data.target(column_names(&self.target, table));
        } else if table.default_target().is_none() && earlier.is_none() {
            return Err(Failure::Usage("name the column to predict with --target".into()));
        }
        if let Some(weight) = &self.weight {
            data = data.weight(weight.as_str());
        }
        let mut bar = Bar::new("Preparing");
        let mut fit =
            Fit::new(data).params(params).cancel(cancel_on_signals()?).observer(|progress| {
                bar.show(progress);
                ControlFlow::Continue(())
            });
        for set in validation {
            fit = fit.validation(Dataset::new(set));
        }
        if let Some(task) = self.task {
            fit = fit.task(match task {
                TaskName::Regression => Task::Regression,
                TaskName::Classification => Task::Classification,
                TaskName::MultiLabel => Task::MultiLabel,
            });
        }
        if let Some(earlier) = earlier {
            fit = fit.warm_start(earlier);
        }
        Ok(fit.run()?)
    }

    fn print(
        &self,
        model: &Model,
        rows: usize,
        seconds: f64,
        json: bool,
        output: &mut dyn Write,
    ) -> Outcome {
        let saved: &Path = &self.output;
        if json {
            let mut described = summary::json(model);
            described["rows"] = rows.into();
            described["seconds"] = seconds.into();
            described["output"] = saved.to_string_lossy().into();
            writeln!(output, "{described:#}")?;
        } else {
            summary::overview(model, output)?;
            let rows = summary::counted(rows, "row");
            writeln!(output, "\nTrained on {rows} in {seconds:.2} s. Saved {}", saved.display())?;
        }
        Ok(())
    }
}

/// From now on, Ctrl-C and SIGTERM end the fit, not the process.
fn cancel_on_signals() -> Outcome<Cancel> {
    let flag = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, flag.clone())
            .map_err(|error| Failure::Failed(format!("cannot watch for Ctrl-C: {error}")))?;
    }
    Ok(flag.into())
}
