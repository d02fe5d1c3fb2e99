//! The loss of raw scores on the rows that the folds hold out.

use ndarray::{Array2, ArrayView2};
use sapwood_core::loss::Loss;
use sapwood_core::math::{exp, ln};
use sapwood_core::{Labels, Result, metric::CustomMetric};

/// A loss with the labels that it is measured against.
#[derive(Clone, Debug)]
pub struct Objective {
    loss: Loss,
    labels: Labels<'static>,
}

impl Objective {
    /// `loss` must treat each row by itself.
    pub fn new(loss: Loss, labels: Labels<'static>) -> Self {
        Self { loss, labels }
    }

    /// The labels, one for each row of scores.
    pub fn labels(&self) -> &Labels<'static> {
        &self.labels
    }

    /// What the model predicts for raw `scores`, which are rows by outputs, without offsets.
    pub fn predictions(&self, scores: ArrayView2<'_, f64>) -> Array2<f64> {
        let mut scores = scores.as_standard_layout().into_owned();
        add_offsets(&mut scores, &self.labels, 1.0);
        let outputs = scores.ncols();
        let flat = scores.as_slice_mut().expect("the layout is standard");
        self.loss.link().apply_to_rows(flat, outputs);
        scores
    }

    /// The weighted mean loss of raw `scores`. For squared error it is the mean of the squares.
    pub fn loss(&self, scores: ArrayView2<'_, f64>) -> f64 {
        let value = self.loss.metric().evaluate(self.predictions(scores).view(), &self.labels);
        if self.loss == Loss::SquaredError { value * value } else { value }
    }

    /// A [`Self::loss`] in the form that people read, which for squared error is its root.
    pub fn readable(&self, loss: f64) -> f64 {
        if self.loss == Loss::SquaredError { loss.sqrt() } else { loss }
    }

    /// Any metric of raw `scores`.
    pub fn measure(&self, metric: &dyn CustomMetric, scores: ArrayView2<'_, f64>) -> Result<f64> {
        metric.evaluate(self.predictions(scores).view(), &self.labels)
    }

    /// Whether a row's Hessian is its diagonal less the outer product of its probabilities.
    pub(crate) fn is_softmax(&self) -> bool {
        self.loss == Loss::Softmax
    }

    /// The share of [`Self::loss`] that a unit of weight has, for each term of a row's loss.
    pub(crate) fn share_of_weight(&self, outputs: usize) -> f64 {
        let total: f64 = (0..self.labels.rows()).map(|row| self.labels.weight(row)).sum();
        1.0 / total / if self.is_softmax() { 1.0 } else { outputs as f64 }
    }

    /// The gradient and the diagonal Hessian of one output's term, where it is `predicted`.
    ///
    /// A straight stretch has no curvature. It gets that of a parabola that touches it from above,
    /// as if the row were at least `nearest` from its target.
    pub(crate) fn derivatives(
        &self,
        row: usize,
        output: usize,
        predicted: f64,
        nearest: f64,
    ) -> [f64; 2] {
        let targets = &self.labels.targets;
        let target = targets[output.min(targets.len() - 1)][row];
        let error = predicted - target;
        let pinball = |level: f64| [f64::from(error > 0.0) - level, 0.5 / error.abs().max(nearest)];
        match self.loss {
            Loss::Softmax => [predicted - f64::from(target == output as f64), predicted],
            Loss::Logistic => [error, predicted * (1.0 - predicted)],
            Loss::Absolute => pinball(0.5).map(|half| 2.0 * half),
            Loss::Quantile(ref levels) => pinball(levels[output]),
            Loss::Huber(delta) => [error.clamp(-delta, delta), delta / error.abs().max(delta)],
            Loss::Tweedie(power) => {
                let factor = 2.0 * exp((1.0 - power) * ln(predicted));
                [factor * error, factor * predicted]
            }
            _ => [2.0 * error, 2.0],
        }
    }
}

/// Adds `sign` times the offsets of `labels` to their rows' scores.
pub(crate) fn add_offsets(scores: &mut Array2<f64>, labels: &Labels<'_>, sign: f64) {
    for (mut scores, offsets) in scores.columns_mut().into_iter().zip(labels.offsets.iter().cycle())
    {
        scores.iter_mut().zip(&**offsets).for_each(|(score, offset)| *score += sign * offset);
    }
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;

    #[test]
    fn gradients_match_finite_differences() {
        let scores = array![[0.3, 0.9, 1.4], [-0.8, 0.1, 0.5]];
        let three = |columns: [[f64; 2]; 3]| columns.map(|it| it.to_vec().into()).to_vec();
        let amounts = three([[1.0, 2.5], [0.2, 3.0], [0.7, 0.1]]);
        for (loss, targets) in [
            (Loss::SquaredError, amounts.clone()),
            (Loss::Absolute, amounts.clone()),
            (Loss::Huber(1.0), amounts.clone()),
            (Loss::Tweedie(1.0), amounts.clone()),
            (Loss::Tweedie(1.5), amounts.clone()),
            (Loss::Tweedie(2.0), amounts),
            (Loss::Quantile(vec![0.1, 0.5, 0.8]), vec![vec![1.0, -0.2].into()]),
            (Loss::Logistic, three([[1.0, 0.0], [0.0, 0.0], [0.0, 1.0]])),
            (Loss::Softmax, vec![vec![2.0, 0.0].into()]),
        ] {
            let labels = Labels {
                targets,
                weights: Some(vec![1.0, 3.0].into()),
                offsets: vec![vec![0.05, -0.1].into()],
                ..Labels::default()
            };
            let objective = Objective::new(loss.clone(), labels);
            for ((row, output), &predicted) in objective.predictions(scores.view()).indexed_iter() {
                let moved = |step: f64| {
                    let mut scores = scores.clone();
                    scores[[row, output]] += step;
                    objective.loss(scores.view())
                };
                let share = objective.labels.weight(row) * objective.share_of_weight(3);
                let gradient = share * objective.derivatives(row, output, predicted, 0.1)[0];
                assert!((gradient - (moved(1e-6) - moved(-1e-6)) / 2e-6).abs() < 1e-6, "{loss:?}");
            }
        }
    }
}
