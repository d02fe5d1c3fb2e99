//! `sapwood explain` and `sapwood tree`.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use sapwood::custom::AnyMetric;
use sapwood::explain::{DependenceOptions, ExplainOptions, ImportanceOptions, Varied};
use sapwood::ndarray::{Array1, Axis, s};
use sapwood::table::Scalar;
use sapwood::{Dataset, Model, RawColumn, Table};
use serde_json::json;

use crate::failure::Outcome;
use crate::files::column_names;
use crate::output::{Columns, Destination, floats};
use crate::roles::{Offset, weight_column};
use crate::scoring::Scoring;
use crate::text::note;

#[derive(Args)]
#[command(
    after_help = "Without a flag that asks for more, writes each row's base value and the Shapley \
                  value of each column. They add up to the row's raw score. Those of an MLP \
                  member are sampled."
)]
pub struct Explain {
    /// Share each score out among the pairs of columns too
    #[arg(long)]
    interactions: bool,
    #[command(flatten)]
    offset: Offset,
    #[command(flatten)]
    destination: Destination,
    #[command(flatten)]
    scoring: Scoring,
    #[command(flatten)]
    importance: Importance,
    #[command(flatten)]
    dependence: Dependence,
}

#[derive(Args)]
#[command(next_help_heading = "Permutation importance")]
#[group(requires = "importance", conflicts_with_all = ["interactions", "keep", "Dependence"])]
struct Importance {
    /// Write how much a metric worsens when each column is shuffled
    #[arg(long)]
    importance: bool,
    /// The metric, such as mae or auc; that of the model's loss unless given
    #[arg(long, visible_alias = "metric", value_name = "NAME")]
    eval_metric: Option<String>,
    /// The shuffles of each column; 5 unless given
    #[arg(long, value_name = "N")]
    repeats: Option<usize>,
    /// The seed of the shuffles; 0 unless given
    #[arg(long, value_name = "SEED")]
    random_state: Option<u64>,
    /// The column of true values; the model's own target unless given
    #[arg(short, long, value_name = "COLUMN")]
    target: Vec<String>,
    /// A column of sample weights; the model's own unless given, if the table has it
    #[arg(long, value_name = "COLUMN")]
    weight: Option<String>,
    /// A column of ids within which rows are ranked; the model's own unless given
    #[arg(long, value_name = "COLUMN")]
    group: Option<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Partial dependence")]
#[group(requires = "dependence", conflicts_with_all = ["interactions", "keep"])]
struct Dependence {
    /// Write the mean prediction as one or two columns vary
    #[arg(long, value_name = "COLUMNS")]
    dependence: Vec<String>,
    /// The most values of a column to try; 25 numbers or all levels unless given
    #[arg(long, value_name = "N")]
    points: Option<usize>,
    /// Average the scores before the link
    #[arg(long)]
    raw: bool,
}

impl Explain {
    pub fn run(self, json: bool, output: &mut (dyn Write + Send)) -> Outcome {
        let (model, stream) = self.destination.open(&self.scoring)?;
        if self.importance.importance {
            return stream.whole(json, output, |table| self.importances(&model, table));
        } else if !self.dependence.dependence.is_empty() {
            return stream.whole(json, output, |table| self.averages(&model, table));
        }
        let options = ExplainOptions { cancel: stream.cancel() };
        let columns = model.column_count().saturating_pow(1 + u32::from(self.interactions));
        let width = columns.saturating_mul(model.ensemble().outputs());
        stream.by_row(width, json, output, |table| self.shapley_values(&model, table, &options))
    }

    fn shapley_values(
        &self,
        model: &Model,
        table: &Table<'_>,
        options: &ExplainOptions,
    ) -> Outcome<Columns<'static>> {
        let rows = self.offset.rows(table);
        let (outputs, count) = (model.output_names(), model.column_count());
        let name = |column| model.column_name(column);
        if !self.interactions {
            let explained = model.explain(rows, options)?;
            if explained.is_sampled && table.first_row() == 0 {
                note("the Shapley values of the MLP members are sampled, not exact");
            }
            let mut columns = floats("base", &outputs, explained.base_values.view());
            for (column, values) in explained.values.axis_iter(Axis(1)).enumerate() {
                columns.extend(floats(&format!("shap_{}", name(column)), &outputs, values));
            }
            return Ok(columns);
        }
        let explained = model.explain_interactions(rows, options)?;
        let mut columns = floats("base", &outputs, explained.base_values.view());
        for (first, second) in (0..count).flat_map(|it| (it..count).map(move |other| (it, other))) {
            let halves = if first == second { 1.0 } else { 2.0 };
            let values = &explained.values.slice(s![.., first, second, ..]) * halves;
            let stem = format!("shap_{}:{}", name(first), name(second));
            columns.extend(floats(&stem, &outputs, values.view()));
        }
        Ok(columns)
    }

    fn importances(&self, model: &Model, table: &Table<'_>) -> Outcome<Columns<'static>> {
        let Importance { eval_metric, repeats, random_state, target, weight, group, .. } =
            &self.importance;
        let metric = eval_metric.as_ref().map(|name| model.metric(name)).transpose()?;
        let usual = ImportanceOptions::default();
        let options = ImportanceOptions {
            metric: metric.map(|metric| Arc::new(metric) as AnyMetric),
            repeats: repeats.unwrap_or(usual.repeats),
            random_state: random_state.unwrap_or(usual.random_state),
            ..usual
        };
        let data = self.offset.labelled(table, target);
        let data = group.as_deref().into_iter().fold(data, Dataset::group);
        let data = weight_column(weight, model, table).into_iter().fold(data, Dataset::weight);
        let found = model.permutation_importance(&data, &options)?;
        let means = found.importances.sum_axis(Axis(1)) / options.repeats as f64;
        let mut order: Vec<usize> = (0..means.len()).collect();
        order.sort_by(|&a, &b| means[b].total_cmp(&means[a]));
        let names = order.iter().map(|&column| Scalar::Text(model.column_name(column).into()));
        let sorted = |values: Array1<f64>| RawColumn::F64(values.select(Axis(0), &order).into());
        let change = if found.metric.is_maximised() { "decrease" } else { "increase" };
        Ok(vec![
            ("column".into(), RawColumn::Scalars(names.collect())),
            (format!("{}_{change}", found.metric.name()), sorted(means)),
            ("standard_deviation".into(), sorted(found.importances.std_axis(Axis(1), 0.0))),
            ("gain_share".into(), sorted(model.feature_importances().into())),
        ])
    }

    fn averages(&self, model: &Model, table: &Table<'_>) -> Outcome<Columns<'static>> {
        let Dependence { ref dependence, points, raw } = self.dependence;
        let names = column_names(dependence, table);
        let varied: Vec<Varied<'_>> = names.iter().map(|name| name.as_str().into()).collect();
        let options = DependenceOptions { points, raw, ..Default::default() };
        let found = model.partial_dependence(self.offset.rows(table), &varied, &options)?;
        let outputs = model.output_names();
        let points = found.average.len() / outputs.len();
        let (mut columns, mut run) = (Columns::new(), points);
        for (name, grid) in names.into_iter().zip(&found.grids) {
            run /= grid.len();
            let value = |point: usize| grid[point / run % grid.len()].clone();
            let values = (0..points).map(|point| value(point).map_or(Scalar::Missing, Into::into));
            columns.push((name, RawColumn::Scalars(values.collect())));
        }
        let average = found.average.to_shape((points, outputs.len())).expect("the sizes agree");
        let stem = if raw { "mean_raw" } else { "mean_prediction" };
        columns.extend(floats(stem, &outputs, average.view()));
        Ok(columns)
    }
}

#[derive(Args)]
pub struct PrintTree {
    /// The model file
    model: PathBuf,
    /// The tree's position in the model, from 0
    #[arg(default_value_t = 0)]
    tree: usize,
    /// Print a graph for Graphviz, as in `sapwood tree model.sapwood --graphviz | dot -Tsvg`
    #[arg(long)]
    graphviz: bool,
}

impl PrintTree {
    pub fn run(self, json: bool, output: &mut dyn Write) -> Outcome {
        let model = Model::load(self.model)?;
        let draw = if self.graphviz { Model::tree_graphviz } else { Model::tree_text };
        let text = draw(&model, self.tree)?;
        match json {
            true => writeln!(output, "{:#}", json!({"tree": self.tree, "text": text}))?,
            false => write!(output, "{text}")?,
        }
        Ok(())
    }
}
