//! Metrics that are made of weighted sums over rows.

use fearless_simd::dispatch;
use ndarray::ArrayView2;

use crate::math::{exp, ln};
use crate::tile::TILE_ROWS;
use crate::{ExactSum, Labels, simd, threads};

/// Rows are summed a tile at a time, and the tiles exactly, so threads change no bit.
const TASK_ROWS: usize = 32 * TILE_ROWS;

/// Predictions, as rows by outputs, with their labels.
#[derive(Clone, Copy)]
pub(super) struct Measured<'a> {
    pub predictions: ArrayView2<'a, f64>,
    pub labels: &'a Labels<'a>,
}

/// The position of the first largest probability.
pub fn likeliest(probabilities: impl IntoIterator<Item = f64>) -> usize {
    let first_largest = |a: &(usize, f64), b: &(usize, f64)| b.1.total_cmp(&a.1);
    probabilities.into_iter().enumerate().min_by(first_largest).map_or(0, |(class, _)| class)
}

impl Measured<'_> {
    /// Whether the one target names the output that is true.
    pub fn has_classes(&self) -> bool {
        self.predictions.ncols() > self.labels.targets.len()
    }

    pub fn target(&self, row: usize, output: usize) -> f64 {
        self.labels.targets[if self.labels.targets.len() > 1 { output } else { 0 }][row]
    }

    /// Whether an output's class or label is the row's.
    pub fn is_true(&self, row: usize, output: usize) -> bool {
        let target = self.target(row, output);
        if self.has_classes() { target == output as f64 } else { target > 0.5 }
    }

    /// The weighted mean of `loss` of the pair that `read` gives for each row.
    #[inline(always)]
    fn mean_of(
        &self,
        read: impl Fn(usize) -> (f64, f64) + Sync,
        loss: impl Fn(f64, f64) -> f64 + Sync,
    ) -> f64 {
        let rows = self.predictions.nrows();
        let parts = threads::map_if(rows > 2 * TASK_ROWS, (0..rows).step_by(TASK_ROWS), |first| {
            let mut sums = [ExactSum::default(), ExactSum::default()];
            for start in (first..rows.min(first + TASK_ROWS)).step_by(TILE_ROWS) {
                let [mut values, mut targets, mut weights] = [[0.0; TILE_ROWS]; 3];
                for (at, row) in (start..rows.min(start + TILE_ROWS)).enumerate() {
                    ((values[at], targets[at]), weights[at]) = (read(row), self.labels.weight(row));
                }
                dispatch!(simd::level(), _ => for at in 0..TILE_ROWS {
                    let weighted = weights[at] * loss(values[at], targets[at]);
                    values[at] = if weights[at] > 0.0 { weighted } else { 0.0 };
                });
                sums[0] += values.iter().sum::<f64>();
                sums[1] += weights.iter().sum::<f64>();
            }
            sums
        });
        let [total, weight] = [0, 1].map(|which| {
            let mut sum = ExactSum::default();
            parts.iter().for_each(|part| sum += &part[which]);
            sum.value()
        });
        total / weight
    }

    #[inline(always)]
    fn mean_of_output(&self, output: usize, loss: impl Fn(f64, f64) -> f64 + Sync) -> f64 {
        self.mean_of(|row| (self.predictions[[row, output]], self.target(row, output)), loss)
    }

    /// The mean over outputs of a figure for each.
    pub fn over_outputs(&self, figure: impl Fn(usize) -> f64) -> f64 {
        (0..self.predictions.ncols()).map(figure).sum::<f64>() / self.predictions.ncols() as f64
    }

    /// The mean over rows and outputs of a function of (prediction, target, output).
    #[inline(always)]
    pub fn mean(&self, loss: impl Fn(f64, f64, usize) -> f64 + Sync) -> f64 {
        self.over_outputs(|output| {
            self.mean_of_output(
                output,
                #[inline(always)]
                |p, y| loss(p, y, output),
            )
        })
    }

    pub fn r2(&self) -> f64 {
        self.over_outputs(|output| {
            let centre = self.mean_of_output(output, |_, y| y);
            let error = self.mean_of_output(output, |p, y| (p - y) * (p - y));
            let variance = self.mean_of_output(output, |_, y| (y - centre) * (y - centre));
            if variance > 0.0 { 1.0 - error / variance } else { f64::from(error == 0.0) }
        })
    }

    pub fn deviance(&self, power: f64) -> f64 {
        self.mean(
            #[inline(always)]
            |p, y, _| {
                let (log_p, log_y) = (ln(p), ln(y.max(f64::MIN_POSITIVE)));
                let half = if power == 1.0 {
                    y * (log_y - log_p) - y + p
                } else if power == 2.0 {
                    log_p - log_y + y / p - 1.0
                } else {
                    let (one, two) = (1.0 - power, 2.0 - power);
                    let own = if y > 0.0 { exp(two * log_y) } else { 0.0 };
                    own / (one * two) - y * exp(one * log_p) / one + exp(two * log_p) / two
                };
                if p > 0.0 && (y > 0.0 || y == 0.0 && power < 2.0) { 2.0 * half } else { f64::NAN }
            },
        )
    }

    pub fn log_loss(&self) -> f64 {
        #[inline(always)]
        fn log(probability: f64) -> f64 {
            ln(probability.max(f64::EPSILON))
        }
        if !self.has_classes() {
            return self.mean(
                #[inline(always)]
                |p, y, _| -(y * log(p) + (1.0 - y) * log(1.0 - p)),
            );
        }
        // A row without weight may name any class.
        let of_truth = |row| self.predictions.get([row, self.target(row, 0) as usize]).copied();
        self.mean_of(
            |row| (of_truth(row).unwrap_or(0.0), 0.0),
            #[inline(always)]
            |p, _| -log(p),
        )
    }

    fn likeliest(&self, row: usize) -> f64 {
        likeliest(self.predictions.row(row).iter().copied()) as f64
    }

    pub fn accuracy(&self) -> f64 {
        if self.has_classes() {
            self.mean_of(|row| (self.likeliest(row), self.target(row, 0)), |p, y| f64::from(p == y))
        } else {
            self.mean(|p, y, _| f64::from((p > 0.5) == (y > 0.5)))
        }
    }

    pub fn f1(&self) -> f64 {
        // For each output, the weight of its hits, and that of its guesses and truths together.
        let mut counts = vec![(0.0, 0.0); self.predictions.ncols()];
        for row in self.labels.live_rows() {
            let class = self.has_classes().then(|| self.likeliest(row));
            for (output, (hits, both)) in counts.iter_mut().enumerate() {
                let is_guess =
                    class.map_or(self.predictions[[row, output]] > 0.5, |it| it == output as f64);
                let (guess, truth) = (f64::from(is_guess), f64::from(self.is_true(row, output)));
                *hits += self.labels.weight(row) * guess * truth;
                *both += self.labels.weight(row) * (guess + truth);
            }
        }
        counts.retain(|&(_, both)| both > 0.0);
        counts.iter().map(|(hits, both)| 2.0 * hits / both).sum::<f64>()
            / counts.len().max(1) as f64
    }
}
