//! The metrics of the rows, beside a baseline and what training measured.

use std::sync::Arc;

use ndarray::Array2;
use sapwood_core::loss::Loss;
use sapwood_core::metric::{AnyMetric, Metric};
use sapwood_report::text::{capitalised, counted, number};
use sapwood_report::{Block, Cell, Headline, Page, Table};

use super::overview::{self, set_name};
use super::rows::{Rows, lots};
use super::statistics::{Distribution, mean};
use crate::{Dataset, HeldOut, Result, Task};

/// With fewer rows, a gap between two measurements says little.
const ENOUGH_ROWS: usize = 100;

/// A metric's name as it is printed within a sentence.
pub(super) fn term(name: &str) -> String {
    let (family, setting) = name.split_at(name.find('@').unwrap_or(name.len()));
    let family = match family {
        "rmse" | "mae" | "auc" | "ndcg" | "map" | "f1" => family.to_uppercase(),
        "r2" => "R²".into(),
        "huber" | "pinball" => format!("{family} loss"),
        _ => family.replace('_', " "),
    };
    let is_eponym = ["huber", "cox", "poisson", "tweedie"].iter().any(|it| family.starts_with(it));
    (if is_eponym { capitalised(&family) } else { family }) + setting
}

/// The same, standing by itself.
pub(super) fn title(name: &str) -> String {
    capitalised(&term(name))
}

fn meaning(metric: &Metric) -> &'static str {
    match metric {
        Metric::Rmse => "Typical error, with large ones counting more; lower is better",
        Metric::Mae => "Mean size of the error; lower is better",
        Metric::R2 => "Share of the variance that is explained; 1 is best",
        Metric::Huber(_) => "Squared error for small misses, absolute for large; lower is better",
        Metric::Pinball(_) => {
            "Error, weighed by which side of the quantile it is on; lower is better"
        }
        Metric::Deviance(_) => "Error on the scale of counts or amounts; lower is better",
        Metric::LogLoss => "How surprising the truth is to the model; lower is better",
        Metric::Accuracy => "Share that is predicted right; 1 is best",
        Metric::F1 => "Balance of precision and recall; 1 is best",
        Metric::Auc => "Chance that a positive row outranks a negative one; 1 is best",
        Metric::AveragePrecision => "Precision, averaged over all levels of recall; 1 is best",
        Metric::Ndcg(_) => "Relevance at the top, as a share of the best order's; 1 is best",
        Metric::Map(_) => "Precision at the relevant rows near the top; 1 is best",
        Metric::Concordance => "Chance that the riskier of two rows fails first; 1 is best",
        Metric::CoxLoss => "How surprising the order of the events is; lower is better",
    }
}

/// Also puts the chief metrics, and any doubts about them, at the top of the page.
pub(super) fn blocks(data: &Dataset<'_>, rows: &Rows<'_>, page: &mut Page) -> Result<Vec<Block>> {
    let model = rows.model;
    if !rows.has_targets() {
        return Ok(vec![Block::Text("The rows have no targets, so there are no metrics.".into())]);
    }
    let mut metrics = model.usual_metrics()?;
    for metric in ["auc", "average_precision", "f1"].iter().filter_map(|it| model.metric(it).ok()) {
        metrics.extend((!metrics.contains(&metric)).then_some(metric));
    }
    let shared: Vec<_> = metrics.iter().map(|it| Arc::new(it.clone()) as AnyMetric).collect();
    let values = model.measure(data, &shared)?;
    let (guess, guesses) = baseline(rows)?;
    let mut held_out = model.describe().held_out;
    // Cox's loss grows with the number of rows, so two sets of them cannot be compared.
    // Nor can rows that training weighted by class.
    held_out
        .retain(|it| it.metric != Metric::CoxLoss.name() && model.params().class_weight.is_none());
    let measured = metrics.iter().zip(values).map(|(metric, value)| Measured {
        metric,
        value,
        baseline: match metric {
            // It ranks the relevant rows last among equal scores, which chance does not.
            Metric::Map(_) => metric.evaluate(random_scores(rows).view(), rows.labels()),
            _ => metric.evaluate(guesses.view(), rows.labels()),
        },
        held_out: held_out.iter().rfind(|held| held.metric == metric.name()),
    });
    let measured: Vec<_> = measured.collect();
    let headlines = measured.iter().map(Measured::headline);
    let size = (measured.len() <= 3).then(|| overview::size(model)).into_iter().flatten();
    page.headlines = headlines.chain(size).take(5).collect();
    page.warnings.extend(measured[0].doubts(rows));

    let set =
        measured.iter().find_map(|it| it.held_out).map(|it| set_name(model, it.validation_set));
    let mut header = ["Metric", "These rows", "Baseline"].map(String::from).to_vec();
    header.extend(set.iter().map(|_| "Validation".into()).chain(["Meaning".into()]));
    let row = |it: &Measured<'_>| {
        let mut cells = vec![Cell::Text(title(&it.metric.name()))];
        let held_out = set.as_ref().map(|_| it.held_out.map_or(f64::NAN, |held| held.value));
        cells.extend([it.value, it.baseline].into_iter().chain(held_out).map(Cell::number));
        cells.push(Cell::Remark(meaning(it.metric).into()));
        cells
    };
    let averaged = match rows.predictions.ncols() {
        1 => "",
        _ => " Each metric covers all the classes, labels or outputs.",
    };
    let trained = set.iter().map(|set| format!(" Validation is what the fit measured on {set}."));
    let note = format!("The baseline {guess}.{}{averaged}", String::from_iter(trained));
    let table = Table::new("Metrics", header, measured.iter().map(row));
    Ok(vec![Block::Table(Table { note, ..table })])
}

struct Measured<'a> {
    metric: &'a Metric,
    value: f64,
    baseline: f64,
    held_out: Option<&'a HeldOut>,
}

impl Measured<'_> {
    fn headline(&self) -> Headline {
        let note = match self.metric {
            Metric::R2 => "of the variance explained".into(),
            _ => format!("baseline {}", number(self.baseline)),
        };
        Headline { label: title(&self.metric.name()), value: number(self.value), note }
    }

    /// Reasons not to take the value at face value.
    fn doubts(&self, rows: &Rows<'_>) -> Vec<String> {
        let (name, value) = (term(&self.metric.name()), number(self.value));
        if rows.count() < ENOUGH_ROWS {
            return vec![format!(
                "With only {}, the metrics are rough.",
                counted(rows.count(), "row")
            )];
        }
        // Those that are better when higher reach 1 at best.
        let error = |value: f64| if self.metric.is_maximised() { 1.0 - value } else { value };
        let mut doubts = Vec::new();
        if error(self.value) >= error(self.baseline) {
            let baseline = number(self.baseline);
            doubts.push(format!(
                "The model does not beat the baseline: {name} {value} against {baseline}."
            ));
        }
        let held_out = self.held_out;
        let ratio = held_out.map_or(1.0, |held| error(self.value) / error(held.value));
        let gap = held_out.map_or(String::new(), |held| {
            let (set, then) = (set_name(rows.model, held.validation_set), number(held.value));
            format!("{name} is {value} here, but was {then} on {set} in training.")
        });
        let noise = 1.0 + 1.5 / (rows.count() as f64).sqrt();
        let advice = "If the model was trained on them, the figures here flatter it.";
        if ratio * noise < 0.9 {
            doubts.push(format!("These rows are easier than expected: {gap} {advice}"));
        } else if is_training_size(rows) {
            doubts.push(format!("There are about as many rows here as in training. {advice}"));
        } else if ratio / noise > 1.25 {
            doubts.push(format!(
                "These rows are harder than expected: {gap} The data may have changed."
            ));
        }
        doubts
    }
}

/// Whether the first tree could have drawn its rows from as many as these.
fn is_training_size(rows: &Rows<'_>) -> bool {
    let (count, drawn) =
        (rows.count() as f64, rows.model.effective_params().subsample.unwrap_or(1.0));
    let deviation = (count * drawn * (1.0 - drawn)).sqrt();
    let root = rows.model.ensemble().trees.first().map(|tree| tree.nodes[0].cover);
    root.is_some_and(|root| (root - count * drawn).abs() <= 3.0 * deviation)
}

/// Predictions that use no column, and a phrase that says how they were made.
fn baseline(rows: &Rows<'_>) -> Result<(&'static str, Array2<f64>)> {
    let (targets, shape) = (&rows.labels().targets, rows.predictions.dim());
    let constant = |of_output: &dyn Fn(usize) -> f64| {
        let values: Vec<f64> = (0..shape.1).map(of_output).collect();
        Array2::from_shape_fn(shape, |(_, output)| values[output])
    };
    let quantile = |target: usize, level: f64| {
        Distribution::new(rows.weighted(|row| targets[target][row])).quantile(level)
    };
    let shares = "gives every row the shares that the classes have in these rows";
    Ok(match (rows.model.task(), rows.model.loss()?) {
        (Task::Ranking, _) => ("orders each group at random", constant(&|_| 0.0)),
        (_, Loss::Cox) => ("gives every row the same hazard", constant(&|_| 1.0)),
        (_, Loss::Quantile(levels)) => (
            "gives every row the quantiles of these targets",
            constant(&|it| quantile(0, levels[it])),
        ),
        (_, Loss::Absolute) => {
            ("gives every row the median of these targets", constant(&|it| quantile(it, 0.5)))
        }
        (_, Loss::Softmax) => {
            let share =
                |class| mean(&rows.weighted(|row| f64::from(targets[0][row] == class as f64)));
            (shares, constant(&share))
        }
        (task, _) => (
            if task.has_probabilities() {
                shares
            } else {
                "gives every row the mean of these targets"
            },
            constant(&|output| mean(&rows.weighted(|row| targets[output][row]))),
        ),
    })
}

fn random_scores(rows: &Rows<'_>) -> Array2<f64> {
    Array2::from_shape_fn((rows.count(), 1), |(row, _)| lots().uniform(row as u64))
}
