//! `sapwood evaluate` and `sapwood calibrate`.

use std::io::Write;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use clap::Args;
use sapwood::custom::AnyMetric;
use sapwood::table::Source;
use sapwood::{Dataset, Files, Model, Params, Table, Value};
use serde_json::{Map, json};

use crate::failure::Outcome;
use crate::files::{self, Reading};
use crate::ops::{DsId, filter_note};
use crate::roles::{Groups, Offset};
use crate::summary;

/// A model and the table to use it on.
#[derive(Args)]
pub struct Scoring {
    /// The model file
    pub model: PathBuf,
    /// A CSV, TSV, Parquet, LibSVM or .xlsx file, a folder or quoted glob of them, or - for standard input
    data: PathBuf,
    /// The number of threads; all that are available unless given
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    n_jobs: Option<i64>,
    #[command(flatten)]
    reading: Reading,
}

pub fn threads(n_jobs: Option<i64>) -> Outcome<sapwood::Threads> {
    let mut params = Params::default();
    if let Some(count) = n_jobs {
        params.set("n_jobs", &Value::Integer(count)).map_err(sapwood::Error::from)?;
    }
    Ok(params.threads())
}

impl Scoring {
    pub fn threads(&self) -> Outcome<sapwood::Threads> {
        threads(self.n_jobs)
    }

    pub fn open(&self) -> Outcome<(Model, Source)> {
        let threads = self.threads()?;
        Ok((Model::load(&self.model)?.with_threads(threads), self.reading.open(&self.data)?))
    }

    pub fn load(&self) -> Outcome<(Model, Table<'static>)> {
        let (model, source) = self.open()?;
        Ok((model, self.threads()?.install(|| source.read())?))
    }
}

#[derive(Args)]
pub struct Evaluate {
    /// The column of true values; the model's own target unless given
    #[arg(short, long, value_name = "COLUMN")]
    target: Vec<String>,
    /// A column of sample weights; the model's own unless given, if the table has it
    #[arg(long, value_name = "COLUMN")]
    weight: Option<String>,
    #[command(flatten)]
    offset: Offset,
    #[command(flatten)]
    groups: Groups,
    #[command(flatten)]
    name: DsId,
    /// Metrics such as auc or ndcg@5; the usual ones and the model's own unless given
    #[arg(long, visible_alias = "metric", value_name = "NAMES", value_delimiter = ',')]
    eval_metric: Vec<String>,
    #[command(flatten)]
    scoring: Scoring,
}

impl Evaluate {
    pub fn run(self, json: bool, output: &mut dyn Write) -> Outcome {
        let (model, source) = self.scoring.open()?;
        let weight = OnceLock::new();
        let data = Files::new(self.groups.add_queries_to(source)?, |block| {
            let own = || model.weight().filter(|name| block.column(name).is_ok());
            let weight = weight.get_or_init(|| self.weight.as_deref().or_else(own));
            let data = self.name.of(self.groups.name(self.offset.labelled(block, &self.target)));
            weight.iter().copied().fold(data, Dataset::weight)
        });
        let metrics = match self.eval_metric.is_empty() {
            true => model.usual_metrics(),
            false => self.eval_metric.iter().map(|name| model.metric(name.trim())).collect(),
        };
        let metrics: Vec<_> = metrics?.into_iter().map(|it| Arc::new(it) as AnyMetric).collect();
        let metrics =
            metrics.iter().map(|it| it.name()).zip(model.measure_in_blocks(&data, &metrics)?);
        let (rows, weight) = (data.rows(), weight.get().copied().flatten());
        if json {
            let metrics: Map<_, _> = metrics.map(|(name, value)| (name, value.into())).collect();
            writeln!(output, "{:#}", json!({"rows": rows, "weight": weight, "metrics": metrics}))?;
        } else {
            let weighted = weight.map(|name| format!(", weighted by {name}")).unwrap_or_default();
            let note = filter_note(&model, sapwood::ops::Mode::Test);
            let heading = format!("On {}{note}{weighted}", summary::counted(rows, "row"));
            summary::section(
                &heading,
                metrics.map(|(name, value)| [name, summary::rounded(value)]),
                output,
            )?;
        }
        Ok(())
    }
}

#[derive(Args)]
pub struct Calibrate {
    /// Where to save the calibrated model
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// The column of true values; the model's own target unless given
    #[arg(short, long, value_name = "COLUMN")]
    target: Option<String>,
    #[command(flatten)]
    offset: Offset,
    #[command(flatten)]
    scoring: Scoring,
}

impl Calibrate {
    pub fn run(self, json: bool, output: &mut dyn Write) -> Outcome {
        files::check_writable(&self.output)?;
        let (model, table) = self.scoring.load()?;
        files::check_not_an_input(&self.output, table.files().chain([&*self.scoring.model]))?;
        let data = self.offset.labelled(&table, self.target.as_slice());
        model.calibrate(&data)?.save(&self.output)?;
        let saved = self.output.to_string_lossy();
        if json {
            writeln!(output, "{:#}", json!({"rows": table.rows(), "output": saved}))?;
        } else {
            let rows = summary::counted(table.rows(), "row");
            writeln!(output, "Calibrated on {rows}. Saved {saved}")?;
        }
        Ok(())
    }
}
