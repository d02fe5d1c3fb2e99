//! Which columns matter: by gain, by Shapley values and by shuffling.

use ndarray::{Array2, Array3, Axis as Along, s};
use sapwood_boost::Data;
use sapwood_boost::explain::feature_column;
use sapwood_core::{Cancel, Column};
use sapwood_report::text::{capitalised, count, number_beside, percent};
use sapwood_report::{Axis, Bar, Bars, Block, Dot, Figure, Matrix, Swarm};

use super::overview::{listed, output_labels, score_name};
use super::regression::for_output;
use super::rows::{Rows, take};
use super::statistics::{Distribution, descending, numbers};
use super::{ReportOptions, metrics};
use crate::explain::ImportanceOptions;
use crate::layout::Layout;
use crate::{Error, Model, Result, Task};

/// The columns in a plot.
const SHOWN: usize = 15;
const SHUFFLED_ROWS: usize = 5000;
const SHUFFLES: usize = 3;
const MOST_OUTPUTS_IN_MATRIX: usize = 30;

/// The Shapley values of fewer rows are computed where leaves or columns are many.
const EXPLAINED_ROWS: std::ops::RangeInclusive<usize> = 128..=1000;
const MOST_LEAF_VISITS: usize = 500_000_000;
const MOST_VALUES: usize = 20_000_000;

/// The options that name parts of the model, found in it.
pub(super) struct Choices {
    pub columns: Vec<usize>,
    pub output: Option<usize>,
}

impl Choices {
    pub fn new(model: &Model, options: &ReportOptions) -> Result<Self> {
        let mut columns = Vec::new();
        for column in &options.columns {
            let column = model.find_column(column)?;
            columns.extend((!columns.contains(&column)).then_some(column));
        }
        let names = model.output_names();
        let output = options.output_name.as_ref().map(|name| {
            names.iter().position(|it| it == name).ok_or_else(|| {
                let problem = format!("is {name:?}, but the model's are {}", listed(&names, 12));
                Error::parameter("output_name", problem)
            })
        });
        Ok(Self { columns, output: output.transpose()? })
    }
}

impl Model {
    /// The columns that the model reads, by themselves or through a derived feature, ascending.
    pub(super) fn used_columns(&self) -> Vec<usize> {
        let (layout, own) = (Layout::new(self.schema()), self.schema().feature_count());
        let features = std::collections::BTreeSet::from_iter(self.used_features());
        let mut columns: Vec<_> = features.range(..own).map(|&it| layout.column_of(it)).collect();
        for (sources, made) in self.derived_columns() {
            columns.extend(features.range(made).next().map_or(Vec::new(), |_| sources));
        }
        columns.sort_unstable();
        columns.dedup();
        columns
    }
}

/// The largest of the values of some columns.
fn bars(model: &Model, axis: Axis, values: &[(usize, f64)], text: impl Fn(f64) -> String) -> Bars {
    let order = descending(&Vec::from_iter(values.iter().map(|&(_, value)| value)));
    let bar = |(column, value)| Bar { label: model.column_name(column), value, text: text(value) };
    Bars { axis, bars: order.into_iter().take(SHOWN).map(|at| bar(values[at])).collect() }
}

pub(super) fn gain(model: &Model) -> Option<Figure> {
    let shares = model.feature_importances().into_iter().enumerate();
    let shares: Vec<_> = shares.filter(|&(_, share)| share > 0.0).collect();
    let bars = bars(model, Axis::shares("Share of the gain"), &shares, percent);
    let rest = match shares.len() - bars.bars.len() {
        0 => String::new(),
        _ => {
            let shown: f64 = bars.bars.iter().map(|bar| bar.value).sum();
            format!(" The rest have {}.", percent(1.0 - shown))
        }
    };
    let members = match model.dense_members() {
        [] => "",
        _ => ", and how much it moves the scores of the linear and MLP members",
    };
    let caption =
        format!("How much each column's splits lowered the loss in training{members}.{rest}");
    (!shares.is_empty())
        .then(|| Figure::new("importance", "Gain in training", bars).captioned(caption))
}

/// The Shapley values of a sample of the rows.
pub(super) struct Effects<'a> {
    pub rows: &'a Rows<'a>,
    pub choices: &'a Choices,
    pub sample: Data<'static>,
    /// The sample's raw scores.
    pub scores: Array2<f64>,
    /// The columns that are used or were chosen, from the one that matters most down.
    pub columns: Vec<usize>,
    /// The sample by those columns by outputs.
    pub values: Array3<f64>,
    /// Those columns by outputs: each one's share of the output's mean absolute values.
    pub shares: Array2<f64>,
}

impl<'a> Effects<'a> {
    pub fn new(rows: &'a Rows<'a>, choices: &'a Choices, cancel: &Cancel) -> Result<Self> {
        let model = rows.model;
        let derived = model.derived_columns().into_iter().flat_map(|(sources, _)| sources);
        let mut columns = model.used_columns();
        columns.extend(derived.chain(choices.columns.iter().copied()));
        columns.sort_unstable();
        columns.dedup();

        let trees = model.ensemble().trees.iter();
        let leaves: usize = trees.map(|tree| tree.leaves() * tree.outputs.len()).sum();
        let visits = leaves + model.dense.explaining_cost();
        let width = columns.len() * rows.scores.ncols();
        let size = (MOST_LEAF_VISITS / visits.max(1)).min(MOST_VALUES / width.max(1));
        let chosen = rows.sample(size.clamp(*EXPLAINED_ROWS.start(), *EXPLAINED_ROWS.end()));
        let sample = take(&rows.data, &chosen)?;
        let place = |column| columns.partition_point(|&other| other < column);
        let values = model.players(columns.len(), place).values(&sample.features, cancel)?;

        let sizes = values.abs().sum_axis(Along(0));
        let shares = &sizes / &sizes.sum_axis(Along(0)).mapv(|total| total.max(f64::MIN_POSITIVE));
        let order = descending(&match choices.output {
            Some(output) => shares.column(output).to_vec(),
            None => shares.sum_axis(Along(1)).to_vec(),
        });
        Ok(Self {
            rows,
            choices,
            sample,
            scores: rows.scores.select(Along(0), &chosen),
            columns: order.iter().map(|&at| columns[at]).collect(),
            values: values.select(Along(1), &order),
            shares: shares.select(Along(0), &order),
        })
    }

    /// A column's values in the sample; for a list of numbers, the first of each.
    pub fn column(&self, column: usize) -> Column<'_> {
        let feature = Layout::new(self.rows.model.schema()).features_of(column).start;
        feature_column(&self.sample.features, feature)
    }

    pub fn blocks(&self, cancel: &Cancel) -> Result<Vec<Block>> {
        if self.columns.is_empty() {
            return Ok(vec![Block::Text("The model uses no column.".into())]);
        }
        let outputs = self.scores.ncols();
        let summarised = match self.choices.output {
            Some(output) => vec![output],
            None if outputs <= 3 => (0..outputs).collect(),
            None if self.rows.model.quantiles().is_some() => vec![0, outputs / 2, outputs - 1],
            None if self.rows.model.task().has_probabilities() => {
                descending(&self.rows.predictions.sum_axis(Along(0)).to_vec())[..3].into()
            }
            None => vec![0, 1, 2],
        };
        let mut figures: Vec<_> = summarised.into_iter().map(|it| self.summary(it)).collect();
        figures.extend(self.shuffled(cancel)?.into_iter().chain(gain(self.rows.model)));
        figures.extend((outputs > 1).then(|| self.by_output()));
        Ok(vec![Block::Figures(figures)])
    }

    fn summary(&self, output: usize) -> Figure {
        let model = self.rows.model;
        let row = |at: usize| {
            let column = self.columns[at];
            let is_list = Layout::new(model.schema()).features_of(column).len() > 1;
            let cells = if is_list { Vec::new() } else { numbers(&self.column(column)) };
            // A few outliers must not give all the rest one colour.
            let spread = Distribution::unweighted(cells.iter().copied());
            let [low, high] = [0.05, 0.95].map(|share| spread.quantile(share));
            let [low, high] = if low < high { [low, high] } else { spread.ends() };
            let dot = |(row, &value): (usize, &f64)| {
                let shade = cells.get(row).filter(|cell| !cell.is_nan());
                Dot {
                    value,
                    shade: shade.map(|it| (it - low) / (high - low).max(f64::MIN_POSITIVE)),
                }
            };
            let values = self.values.slice(s![.., at, output]);
            (model.column_name(column), values.iter().enumerate().map(dot).collect())
        };
        let order = descending(&self.shares.column(output).to_vec());
        let rows = order.into_iter().take(SHOWN).map(row).collect();
        let swarm = Swarm { axis: Axis::new("SHAP value"), rows, has_key: true };
        let score = score_name(model, &output_labels(model)[output]);
        let sampled = count(self.scores.nrows());
        let estimated = match model.has_sampled_explanations() {
            true => " The values of the MLP members are sampled.",
            false => "",
        };

        let figure = Figure::new("shap_summary", "SHAP values", swarm).captioned(format!(
            "What each column adds to {score}, for each of {sampled} rows.{estimated}"
        ));
        for_output(figure, self.rows, output)
    }

    fn by_output(&self) -> Figure {
        let model = self.rows.model;
        let (mut names, shown) = (model.output_names(), self.columns.len().min(SHOWN));
        let cut = (names.len() > MOST_OUTPUTS_IN_MATRIX).then(|| {
            format!(" These are the first {MOST_OUTPUTS_IN_MATRIX} of {}.", count(names.len()))
        });
        names.truncate(MOST_OUTPUTS_IN_MATRIX);
        let shares = self.shares.slice(s![..shown, ..names.len()]);
        let largest = shares.fold(0.0, |largest, share| share.max(largest));
        let output = match model.task() {
            Task::Classification => "class",
            Task::MultiLabel => "label",
            _ if model.quantiles().is_some() => "quantile",
            _ => "target",
        };
        let matrix = Matrix {
            titles: ["Column".into(), capitalised(output)],
            rows: self.columns[..shown].iter().map(|&it| model.column_name(it)).collect(),
            columns: names,
            cells: shares.iter().map(|it| (it / largest, format!("{:.0}", 100.0 * it))).collect(),
        };
        Figure::new("shap_by_output", format!("Importance by {output}"), matrix).captioned(format!(
            "Each column's percentage of the absolute SHAP values for a {output}.{}",
            cut.unwrap_or_default()
        ))
    }

    /// `None` without targets, or if the metric is undefined on these rows.
    fn shuffled(&self, cancel: &Cancel) -> Result<Option<Figure>> {
        let (rows, model) = (self.rows, self.rows.model);
        let chosen = match model.task() {
            _ if !rows.has_targets() => return Ok(None),
            Task::Ranking => rows.sample_of_groups(SHUFFLED_ROWS),
            _ => rows.sample(SHUFFLED_ROWS),
        };
        let (sample, metric) = (take(&rows.data, &chosen)?, model.loss()?.metric());
        let predictions = rows.predictions.select(Along(0), &chosen);
        if !metric.evaluate(predictions.view(), &sample.labels).is_finite() {
            return Ok(None);
        }
        let columns = self.columns.iter().copied().take(SHOWN);
        let options =
            ImportanceOptions { repeats: SHUFFLES, cancel: cancel.clone(), ..Default::default() };
        let found = model.shuffle_columns(&sample, columns.clone(), &options)?;
        let means: Vec<_> =
            columns.zip(found.importances.sum_axis(Along(1)) / SHUFFLES as f64).collect();
        let largest = means.iter().map(|(_, mean)| mean.abs()).fold(0.0, f64::max);
        let text = |value| number_beside(value, largest);
        let change = if metric.is_maximised() { "Fall" } else { "Rise" };
        let axis = Axis::new(format!("{change} in {}", metrics::term(&metric.name())));
        let figure = Figure::new(
            "permutation_importance",
            "Permutation importance",
            bars(model, axis, &means, text),
        );
        Ok(Some(figure.captioned(format!(
            "How much worse the model does when a column is shuffled among {} rows.",
            count(chosen.len())
        ))))
    }
}
