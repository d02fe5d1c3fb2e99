//! Measures of predictions against labels.

use ndarray::ArrayView2;

use crate::math::ln;
use crate::{ExactSum, Labels, Task, threads};

/// A weighted measure of predictions.
#[derive(Clone, Debug, PartialEq)]
pub enum Metric {
    /// Root mean squared error.
    Rmse,
    /// Mean absolute error.
    Mae,
    /// The share of the target's variance that is explained.
    R2,
    /// Mean negative log-probability of the truth.
    LogLoss,
    /// The share of rows whose likeliest class is the true one.
    Accuracy,
    /// Area under the ROC curve, for two classes.
    Auc,
}

impl Metric {
    /// The metrics worth showing for a task.
    pub fn defaults(task: Task) -> Vec<Self> {
        match task {
            Task::Regression => vec![Self::Rmse, Self::Mae, Self::R2],
            Task::Classification { classes: 2 } => vec![Self::LogLoss, Self::Accuracy, Self::Auc],
            Task::Classification { .. } | Task::MultiLabel => vec![Self::LogLoss, Self::Accuracy],
        }
    }

    /// The name that users write and read.
    pub fn name(&self) -> String {
        let name = match self {
            Self::Rmse => "rmse",
            Self::Mae => "mae",
            Self::R2 => "r2",
            Self::LogLoss => "log_loss",
            Self::Accuracy => "accuracy",
            Self::Auc => "auc",
        };
        name.into()
    }

    /// Whether a larger value is the better one.
    pub fn is_maximised(&self) -> bool {
        matches!(self, Self::R2 | Self::Accuracy | Self::Auc)
    }

    /// Measures `predictions` (rows by outputs, after the link) against validated `labels`.
    pub fn evaluate(&self, predictions: ArrayView2<'_, f64>, labels: &Labels<'_>) -> f64 {
        let classes = predictions.ncols() > labels.targets.len();
        let mean = |loss: &(dyn Fn(usize, usize, f64) -> f64 + Sync)| weighted_mean(labels, loss);
        let squared_error = || mean(&|row, output, y| (predictions[[row, output]] - y).powi(2));
        let log = |probability: f64| ln(probability.max(f64::EPSILON));
        match self {
            Self::Rmse => squared_error().sqrt(),
            Self::Mae => mean(&|row, output, y| (predictions[[row, output]] - y).abs()),
            Self::R2 => {
                let outputs = labels.targets.len();
                let centre =
                    |of| outputs as f64 * mean(&|_, output, y| f64::from(output == of) * y);
                let centres: Vec<f64> = (0..outputs).map(centre).collect();
                1.0 - squared_error() / mean(&|_, output, y| (y - centres[output]).powi(2))
            }
            Self::LogLoss if classes => mean(&|row, _, y| -log(predictions[[row, y as usize]])),
            Self::LogLoss => mean(&|row, output, y| {
                let p = predictions[[row, output]];
                -log(if y > 0.5 { p } else { 1.0 - p })
            }),
            Self::Accuracy if classes => mean(&|row, _, y| {
                f64::from(likeliest(predictions.row(row).iter().copied()) == y as usize)
            }),
            Self::Accuracy => {
                mean(&|row, output, y| f64::from((predictions[[row, output]] > 0.5) == (y > 0.5)))
            }
            Self::Auc => area_under_curve(predictions, labels),
        }
    }
}

/// The position of the first largest probability.
pub fn likeliest(probabilities: impl IntoIterator<Item = f64>) -> usize {
    let first_largest = |a: &(usize, f64), b: &(usize, f64)| b.1.total_cmp(&a.1);
    probabilities.into_iter().enumerate().min_by(first_largest).map_or(0, |(class, _)| class)
}

fn weighted_mean(labels: &Labels<'_>, loss: &(dyn Fn(usize, usize, f64) -> f64 + Sync)) -> f64 {
    const CHUNK_ROWS: usize = 8192;
    let rows = labels.targets[0].len();
    let parts = threads::map((0..rows).step_by(CHUNK_ROWS), |start| {
        let (mut total, mut weights) = (ExactSum::default(), ExactSum::default());
        for (output, targets) in labels.targets.iter().enumerate() {
            for row in start..rows.min(start + CHUNK_ROWS) {
                let weight = labels.weight(row);
                if weight > 0.0 {
                    total += weight * loss(row, output, targets[row]);
                    weights += weight;
                }
            }
        }
        (total, weights)
    });
    let (mut total, mut weights) = (ExactSum::default(), ExactSum::default());
    for part in &parts {
        total += &part.0;
        weights += &part.1;
    }
    total.value() / weights.value()
}

fn area_under_curve(predictions: ArrayView2<'_, f64>, labels: &Labels<'_>) -> f64 {
    let mut order: Vec<usize> = (0..predictions.nrows()).collect();
    order.sort_by(|&a, &b| predictions[[a, 0]].total_cmp(&predictions[[b, 0]]));
    let (mut area, mut negatives, mut positives) = (0.0, 0.0, 0.0);
    for tied in order.chunk_by(|&a, &b| predictions[[a, 0]] == predictions[[b, 0]]) {
        let weight_of = |positive: bool| -> f64 {
            let rows = tied.iter().filter(|&&row| (labels.targets[0][row] > 0.5) == positive);
            rows.map(|&row| labels.weight(row)).sum()
        };
        area += weight_of(true) * (negatives + weight_of(false) / 2.0);
        negatives += weight_of(false);
        positives += weight_of(true);
    }
    area / (positives * negatives)
}
