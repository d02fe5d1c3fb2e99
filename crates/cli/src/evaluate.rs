//! `sapwood evaluate` and `sapwood calibrate`.

use std::io::Write;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use clap::Args;
use sapwood::Files;
use sapwood::custom::AnyMetric;
use sapwood::ops::Mode;
use serde_json::{Map, json};

use crate::failure::Outcome;
use crate::files;
use crate::roles::{Offset, Truth, weight_column};
use crate::scoring::Scoring;
use crate::summary::filter_note;
use crate::text::{counted, rounded, section};

#[derive(Args)]
pub struct Evaluate {
    #[command(flatten)]
    truth: Truth,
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
        let data = Files::new(self.truth.groups.add_queries(source)?, |block| {
            let weight = weight.get_or_init(|| weight_column(&self.truth.weight, &model, block));
            self.truth.rows(block, *weight)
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
            let note = filter_note(&model, Mode::Test);
            let heading = format!("On {}{note}{weighted}", counted(rows, "row"));
            section(&heading, metrics.map(|(name, value)| [name, rounded(value)]), output)?;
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
        let (model, source) = self.scoring.open()?;
        let table = self.scoring.input.read(&source)?;
        files::check_not_an_input(&self.output, table.files().chain([&*self.scoring.model]))?;
        let data = self.offset.labelled(&table, self.target.as_slice());
        model.calibrate(&data)?.save(&self.output)?;
        let saved = self.output.to_string_lossy();
        if json {
            writeln!(output, "{:#}", json!({"rows": table.rows(), "output": saved}))?;
        } else {
            let rows = counted(table.rows(), "row");
            writeln!(output, "Calibrated on {rows}. Saved {saved}")?;
        }
        Ok(())
    }
}
