//! `sapwood evaluate`.

use std::io::Write;
use std::path::PathBuf;

use clap::Args;
use sapwood::{Dataset, Model, Params, Table, Value};
use serde_json::{Map, json};

use crate::failure::Outcome;
use crate::files::{Reading, column_names};
use crate::summary;

/// A model and the table to use it on.
#[derive(Args)]
pub struct Scoring {
    /// The model file
    pub model: PathBuf,
    /// A CSV, TSV, Parquet or LibSVM file, a folder or quoted glob of them, or - for standard input
    data: PathBuf,
    /// The number of threads; all that are available unless given
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    n_jobs: Option<i64>,
    #[command(flatten)]
    reading: Reading,
}

impl Scoring {
    pub fn threads(&self) -> Outcome<sapwood::Threads> {
        let mut params = Params::default();
        if let Some(count) = self.n_jobs {
            params.set("n_jobs", &Value::Integer(count)).map_err(sapwood::Error::from)?;
        }
        Ok(params.threads())
    }

    pub fn load(&self) -> Outcome<(Model, Table<'static>)> {
        let threads = self.threads()?;
        Ok((
            Model::load(&self.model)?.with_threads(threads),
            self.reading.read(&self.data, threads)?,
        ))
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
    scoring: Scoring,
}

impl Evaluate {
    pub fn run(self, json: bool, output: &mut dyn Write) -> Outcome {
        let (model, table) = self.scoring.load()?;
        let mut data = Dataset::new(&table);
        if !self.target.is_empty() {
            data = data.target(column_names(&self.target, &table));
        }
        let weight =
            self.weight.as_deref().or(model.weight().filter(|name| table.column(name).is_ok()));
        if let Some(weight) = weight {
            data = data.weight(weight);
        }
        let metrics =
            model.evaluate(&data)?.into_iter().map(|(metric, value)| (metric.name(), value));
        if json {
            let metrics: Map<_, _> = metrics.map(|(name, value)| (name, value.into())).collect();
            writeln!(
                output,
                "{:#}",
                json!({"rows": table.rows(), "weight": weight, "metrics": metrics})
            )?;
        } else {
            let weighted = weight.map(|name| format!(", weighted by {name}")).unwrap_or_default();
            let heading = format!("On {}{weighted}", summary::counted(table.rows(), "row"));
            summary::section(
                &heading,
                metrics.map(|(name, value)| [name, summary::rounded(value)]),
                output,
            )?;
        }
        Ok(())
    }
}
