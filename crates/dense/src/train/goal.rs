//! The loss as a network sees it: in units in which residuals and gradients are near 1.

use fearless_simd::dispatch;
use ndarray::Array2;
use sapwood_core::loss::{Curvature, Loss};
use sapwood_core::math::ln;
use sapwood_core::simd::level;
use sapwood_core::tile::{TILE_ROWS, Tile};
use sapwood_core::{Labels, Link};

use super::{Training, sample};
use crate::matrix::Matrix;
use crate::network::Network;

/// One row far out on an exponential must not swamp Adam's moments.
const LARGEST_GRADIENT: f64 = 1e4;

pub(super) struct Goal<'a> {
    loss: &'a Loss,
    labels: &'a Labels<'a>,
    /// The best constant scores, or nearly.
    pub bias: Vec<f64>,
    /// A typical residual where scores are in the target's unit, else 1.
    pub scale: Vec<f64>,
    /// What each output's gradients are divided by.
    gradient_units: Vec<f64>,
    /// The mean weight of the training rows.
    weight_unit: f64,
    targets: Vec<Tile>,
    scores: Vec<Tile>,
    hessians: Vec<Tile>,
}

impl<'a> Goal<'a> {
    /// `rows` all have weight.
    pub fn new(training: &Training<'a>, rows: &[u32]) -> Self {
        let Training { loss, labels, outputs, .. } = *training;
        let share = |&row: &u32| labels.weight(row as usize) / rows.len() as f64;
        let mut goal = Self {
            loss,
            labels,
            bias: vec![0.0; outputs],
            scale: vec![1.0; outputs],
            gradient_units: vec![1.0; outputs],
            weight_unit: labels.weights.as_ref().map_or(1.0, |_| rows.iter().map(share).sum()),
            targets: vec![[0.0; TILE_ROWS]; labels.targets.len()],
            scores: vec![[0.0; TILE_ROWS]; outputs],
            hessians: vec![[0.0; TILE_ROWS]; outputs],
        };
        let rows = sample(rows, 1 << 16);
        match loss.link() {
            Link::Identity | Link::Sorted => (0..outputs).for_each(|it| goal.centre(it, &rows)),
            _ => goal.descend(&rows),
        }
        goal
    }

    /// With a mean of 1 over the training rows.
    pub fn weight(&self, row: u32) -> f64 {
        self.labels.weight(row as usize) / self.weight_unit
    }

    fn offset(&self, row: u32, output: usize) -> f64 {
        match &self.labels.offsets[..] {
            [] => 0.0,
            [shared] => shared[row as usize],
            own => own[output][row as usize],
        }
    }

    /// Reads an output's bias and scale off its residuals.
    fn centre(&mut self, output: usize, rows: &[u32]) {
        let targets = &self.labels.targets[output % self.labels.targets.len()];
        let residual = |row: u32| targets[row as usize] - self.offset(row, output);
        let mut rows: Vec<_> = rows.iter().map(|&row| (residual(row), self.weight(row))).collect();
        let total: f64 = rows.iter().map(|row| row.1).sum();
        let mean = |rows: &[(f64, f64)], of: &dyn Fn(f64) -> f64| {
            rows.iter().map(|&(residual, weight)| of(residual) * (weight / total)).sum::<f64>()
        };
        let (bias, scale) = if let Some(level) = self.loss.settling_quantile(output) {
            rows.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
            let mut below = 0.0;
            let reached = rows.iter().find(|row| {
                below += row.1;
                below >= level * total
            });
            let bias = reached.unwrap_or(&rows[rows.len() - 1]).0;
            (bias, mean(&rows, &|residual| (residual - bias).abs()))
        } else {
            let bias = mean(&rows, &|residual| residual);
            (bias, mean(&rows, &|residual| (residual - bias) * (residual - bias)).sqrt())
        };
        self.bias[output] = bias;
        self.scale[output] = if scale.is_normal() { scale } else { bias.abs().max(1e-100) };
        self.gradient_units[output] = self.scale[output];
    }

    /// Finds the bias by damped Newton steps.
    fn descend(&mut self, rows: &[u32]) {
        let total: f64 = rows.iter().map(|&row| self.weight(row)).sum();
        if self.loss.link() == Link::Log && self.labels.offsets.is_empty() {
            for (bias, targets) in self.bias.iter_mut().zip(&self.labels.targets) {
                let sum: f64 = rows.iter().map(|&row| targets[row as usize]).sum();
                *bias = ln((sum / rows.len() as f64).max(1e-100));
            }
        }
        for _ in 0..8 {
            let mut sums = vec![(0.0, 0.0); self.bias.len()];
            for rows in rows.chunks(TILE_ROWS) {
                self.scores.iter_mut().zip(&self.bias).for_each(|(tile, &bias)| tile.fill(bias));
                self.differentiate(rows, Curvature::Bias);
                for (output, sums) in sums.iter_mut().enumerate() {
                    for (at, &row) in rows.iter().enumerate() {
                        sums.0 += self.weight(row) * self.scores[output][at];
                        sums.1 += self.weight(row) * self.hessians[output][at];
                    }
                }
            }
            let mut longest = 0f64;
            for (output, (gradient, hessian)) in sums.into_iter().enumerate() {
                let step = self.loss.bias_step(gradient, hessian);
                self.bias[output] += step;
                longest = longest.max(step.abs());
                if self.loss.link() == Link::Log {
                    self.gradient_units[output] = hessian / total;
                }
            }
            // A class that no row has would sink for ever.
            if self.loss.link() != Link::Log && self.labels.offsets.is_empty() {
                self.bias.iter_mut().for_each(|bias| *bias = bias.max(-ln(4.0 * total + 4.0)));
            }
            if longest < 1e-2 {
                break;
            }
        }
    }

    /// Replaces the scores of a tile of `rows`, which lack their offsets, with the gradients.
    fn differentiate(&mut self, rows: &[u32], curvature: Curvature) {
        for (tile, targets) in self.targets.iter_mut().zip(&self.labels.targets) {
            tile.iter_mut().zip(rows).for_each(|(target, &row)| *target = targets[row as usize]);
        }
        for output in 0..self.scores.len() {
            self.scores[output][rows.len()..].fill(0.0);
            for (at, &row) in rows.iter().enumerate() {
                self.scores[output][at] += self.offset(row, output);
            }
        }
        let Self { loss, scale, targets, scores, hessians, .. } = self;
        dispatch!(level(), _ => loss.differentiate(curvature, scale, 1.0, targets, scores, hessians));
    }

    /// Writes `factor` times the gradient of each row's weighted loss by the last of `units`.
    /// Returns the mean size of those units.
    pub fn gradients(
        &mut self,
        network: &Network,
        rows: &[u32],
        units: &[Matrix],
        factor: f64,
        into: &mut Matrix,
    ) -> f32 {
        for (rows, first) in rows.chunks(TILE_ROWS).zip((0..).step_by(TILE_ROWS)) {
            for at in 0..rows.len() {
                let scores = network.scores_of(units, first + at);
                self.scores.iter_mut().zip(scores).for_each(|(tile, score)| tile[at] = score);
            }
            self.differentiate(rows, Curvature::Diagonal);
            for (at, &row) in rows.iter().enumerate() {
                let factor = factor * self.weight(row);
                let gradients = self.scores.iter().zip(&self.gradient_units);
                for (into, (tile, unit)) in into.row_mut(first + at).iter_mut().zip(gradients) {
                    let gradient = (tile[at] / unit).clamp(-LARGEST_GRADIENT, LARGEST_GRADIENT);
                    // Products of tiny gradients would be subnormal, and slow.
                    *into = if gradient.abs() < 1e-12 { 0.0 } else { (factor * gradient) as f32 };
                }
            }
        }
        let last = &units[units.len() - 1];
        let sizes = (0..rows.len()).map(|row| last.row(row)[0].abs());
        sizes.sum::<f32>() / rows.len() as f32
    }

    /// The labels of `rows`, in their order.
    pub fn labels_of(&self, rows: &[u32]) -> Labels<'static> {
        let select = |column: &[f64]| rows.iter().map(|&row| column[row as usize]).collect();
        let targets = self.labels.targets.iter().map(|it| select(it)).collect();
        Labels { targets, weights: self.labels.weights.as_deref().map(select), ..Labels::default() }
    }

    /// The loss's metric at the raw `scores` of `rows`, which have these `labels`.
    pub fn measure(&self, rows: &[u32], labels: &Labels<'_>, scores: &Array2<f64>) -> f64 {
        let with_offset = |(at, output)| scores[(at, output)] + self.offset(rows[at], output);
        let mut predictions = Array2::from_shape_fn(scores.dim(), with_offset);
        let values = predictions.as_slice_mut().expect("a new array is contiguous");
        dispatch!(level(), _ => self.loss.link().apply_to_rows(values, scores.ncols()));
        self.loss.metric().evaluate(predictions.view(), labels)
    }
}
