//! `sapwood train`.

use std::io::Write;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use clap::{Args, ValueEnum};
use sapwood::table::Source;
use sapwood::{Cancel, Dataset, Ending, Files, Fit, FoldScores, Model, Params, Table, Task};
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::failure::{Failure, Outcome};
use crate::files::{self, Reading, column_names};
use crate::parameters::{self, Parameters};
use crate::progress::Bar;
use crate::roles::{Groups, Offset};
use crate::summary;

#[derive(Args)]
pub struct Train {
    /// A CSV, TSV, Parquet, LibSVM or .xlsx file, a folder or quoted glob of them, or - for standard input
    data: PathBuf,
    /// The column to predict; repeat it for several
    #[arg(short, long, value_name = "COLUMN")]
    target: Vec<String>,
    /// Where to save the model
    #[arg(short, long, value_name = "FILE", default_value = "model.sapwood")]
    output: PathBuf,
    /// What to predict; inferred from the objective or the target unless given
    #[arg(long)]
    task: Option<TaskName>,
    /// A column of sample weights
    #[arg(long, value_name = "COLUMN")]
    weight: Option<String>,
    #[command(flatten)]
    offset: Offset,
    #[command(flatten)]
    groups: Groups,
    /// A column of numbers or dates, whose latest rows are the ones held out; it stays a feature
    #[arg(long, value_name = "COLUMN")]
    time: Option<String>,
    /// Cross-validate on this many folds before training on all rows
    #[arg(long, value_name = "K")]
    cv: Option<usize>,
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
    #[value(alias = "rank")]
    Ranking,
}

impl Train {
    pub fn run(self, json: bool, output: &mut dyn Write) -> Outcome {
        let (mut params, is_sign_list) = self.parameters.settle()?;
        files::check_writable(&self.output)?;
        let earlier = self.warm_start.as_ref().map(Model::load).transpose()?;
        let training = self.groups.add_queries_to(self.reading.open(&self.data)?)?;
        let others = self.validation.iter().map(|path| self.reading.open(path));
        let sources = [Ok(training)].into_iter().chain(others).collect::<Outcome<Vec<_>>>()?;
        let others = self.warm_start.iter().chain(&self.parameters.config);
        let others = others.chain(&self.groups.query_file).map(PathBuf::as_path);
        files::check_not_an_input(
            &self.output,
            sources.iter().flat_map(Source::files).chain(others),
        )?;

        // Under a memory limit the fit reads the files itself, and their first rows give the names.
        let is_limited = params.memory_limit.is_some();
        let read = |source: &Source| match is_limited {
            true => source.blocks().next().expect("a source has a block"),
            false => source.read(),
        };
        let reading = Bar::new("Reading");
        let wanted = sources.iter().take(if is_limited { 1 } else { sources.len() });
        let tables =
            params.threads().install(|| wanted.map(read).collect::<Result<Vec<_>, _>>())?;
        drop(reading);
        parameters::resolve_columns(&mut params, &tables[0]);
        if self.target.is_empty() && tables[0].default_target().is_none() && earlier.is_none() {
            return Err(Failure::Usage("name the column to predict with --target".into()));
        }
        let blocks = Files::new(sources[0].clone(), |block| self.roles(block));
        let validation =
            sources[1..].iter().map(|it| Files::new(it.clone(), |it| Dataset::new(it)));
        let validation: Vec<_> = validation.collect();
        let fit = if is_limited {
            validation
                .iter()
                .fold(Fit::in_blocks(&blocks), |fit, set| fit.validation_in_blocks(set))
        } else {
            let fit = Fit::new(self.roles(&tables[0]));
            tables[1..].iter().map(Dataset::new).fold(fit, Fit::validation)
        };

        let fit = self.configure(fit, params, earlier.as_ref())?;
        let mut fit = fit.sign_for_each_column(is_sign_list);
        let folds = self.cv.map(|folds| fit.cross_validate(folds)).transpose()?;
        let start = Instant::now();
        let model = fit.run()?;
        let seconds = start.elapsed().as_secs_f64();
        model.save(&self.output)?;
        for warning in model.warnings() {
            let _ = writeln!(std::io::stderr(), "warning: {}", summary::printable(&warning));
        }

        let rows = tables[0].rows().max(blocks.rows());
        let printed = self.print(&model, folds.as_deref(), rows, seconds, json, output);
        if model.ending() == Ending::Interrupted {
            let saved = self.output.display();
            return Err(Failure::Failed(format!(
                "interrupted; the best model so far is in {saved}"
            )));
        }
        printed
    }

    fn roles<'a>(&self, table: &'a Table<'a>) -> Dataset<'a> {
        let mut data = self.groups.name(self.offset.labelled(table, &self.target));
        data = data.ignore(column_names(&self.ignore, table));
        if let Some(weight) = &self.weight {
            data = data.weight(weight.as_str());
        }
        if let Some(time) = &self.time {
            data = data.time(time.as_str());
        }
        data
    }

    fn configure<'a>(
        &self,
        fit: Fit<'a>,
        params: Params,
        earlier: Option<&'a Model>,
    ) -> Outcome<Fit<'a>> {
        let mut bar = Bar::new("Preparing");
        let mut fit = fit.params(params).cancel(cancel_on_signals()?).observer(move |progress| {
            bar.show(progress);
            ControlFlow::Continue(())
        });
        if let Some(task) = self.task {
            fit = fit.task(match task {
                TaskName::Regression => Task::Regression,
                TaskName::Classification => Task::Classification,
                TaskName::MultiLabel => Task::MultiLabel,
                TaskName::Ranking => Task::Ranking,
            });
        }
        if let Some(earlier) = earlier {
            fit = fit.warm_start(earlier);
        }
        Ok(fit)
    }

    fn print(
        &self,
        model: &Model,
        folds: Option<&[FoldScores]>,
        rows: usize,
        seconds: f64,
        json: bool,
        output: &mut dyn Write,
    ) -> Outcome {
        let saved: &Path = &self.output;
        if json {
            let mut described = summary::json(model);
            if let Some(folds) = folds {
                described["cv"] = summary::folds_json(folds);
            }
            described["rows"] = rows.into();
            described["seconds"] = seconds.into();
            described["output"] = saved.to_string_lossy().into();
            writeln!(output, "{described:#}")?;
        } else {
            summary::overview(model, output)?;
            folds.map_or(Ok(()), |folds| summary::folds(folds, output))?;
            let rows = summary::counted(rows, "row");
            writeln!(output, "\nTrained on {rows} in {seconds:.2} s. Saved {}", saved.display())?;
        }
        Ok(())
    }
}

/// From now on, Ctrl-C and SIGTERM end the work, not the process.
pub fn cancel_on_signals() -> Outcome<Cancel> {
    let flag = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, flag.clone())
            .map_err(|error| Failure::Failed(format!("cannot watch for Ctrl-C: {error}")))?;
    }
    Ok(flag.into())
}
