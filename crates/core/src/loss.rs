//! Losses: the gradient and Hessian of each row with respect to its raw scores.

use crate::Link;
use crate::metric::Metric;
use crate::tile::{TILE_ROWS, Tile};

/// A loss of a row's raw scores `f` and targets `y`.
#[derive(Clone, Debug, PartialEq)]
pub enum Loss {
    /// (f - y)² / 2, for each output.
    SquaredError,
    /// -y ln p - (1 - y) ln(1 - p) with p = sigmoid(f), for each output.
    Logistic,
    /// -ln p of the true class, with p = softmax(f).
    Softmax,
}

/// Which second derivatives are wanted. They differ only where a loss couples its outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Curvature {
    /// The Hessian's diagonal.
    Diagonal,
    /// The diagonal, raised to allow for the other outputs' trees moving at the same time.
    PerOutput,
    /// The diagonal, then the entries above it, row by row.
    Full,
    /// A diagonal whose step equals the full Newton step when all rows have the same scores.
    Bias,
}

impl Curvature {
    /// The number of second derivatives of a row with this many outputs.
    pub fn entries(self, outputs: usize) -> usize {
        if self == Self::Full { outputs * (outputs + 1) / 2 } else { outputs }
    }
}

impl Loss {
    /// How this loss's raw scores become predictions.
    pub fn link(&self) -> Link {
        match self {
            Self::SquaredError => Link::Identity,
            Self::Logistic => Link::Logistic,
            Self::Softmax => Link::Softmax,
        }
    }

    /// The metric that measures this loss.
    pub fn metric(&self) -> Metric {
        match self {
            Self::SquaredError => Metric::Rmse,
            Self::Logistic | Self::Softmax => Metric::LogLoss,
        }
    }

    /// Replaces `scores`, one tile an output, with the gradients, and writes the `hessians`.
    #[inline(always)]
    pub fn differentiate(
        &self,
        curvature: Curvature,
        targets: &[Tile],
        scores: &mut [Tile],
        hessians: &mut [Tile],
    ) {
        self.link().apply(scores);
        let (diagonal, couplings) = hessians.split_at_mut(scores.len());
        match self {
            Self::SquaredError => each(targets, scores, diagonal, |f, y| (f - y, 1.0)),
            Self::Logistic => each(targets, scores, diagonal, |p, y| (p - y, p * (1.0 - p))),
            Self::Softmax => softmax(curvature, &targets[0], scores, diagonal, couplings),
        }
    }

    /// The change of one output's bias, from its summed derivatives under [`Curvature::Bias`].
    ///
    /// It is the Newton step, damped where a long one would overshoot an exponential.
    pub fn bias_step(&self, gradient: f64, hessian: f64) -> f64 {
        let newton = if hessian > 0.0 { -gradient / hessian } else { 0.0 };
        match self.link() {
            Link::Identity => newton,
            Link::Logistic => newton.clamp(-2.0, 2.0),
            Link::Softmax | Link::Log => crate::math::ln((1.0 + newton).max(1e-3)),
        }
    }
}

/// Applies a loss that treats its outputs apart, given as (prediction, target) to derivatives.
#[inline(always)]
fn each(
    targets: &[Tile],
    predictions: &mut [Tile],
    hessians: &mut [Tile],
    derivatives: impl Fn(f64, f64) -> (f64, f64),
) {
    for ((predictions, hessians), targets) in predictions.iter_mut().zip(hessians).zip(targets) {
        for row in 0..TILE_ROWS {
            (predictions[row], hessians[row]) = derivatives(predictions[row], targets[row]);
        }
    }
}

#[inline(always)]
fn softmax(
    curvature: Curvature,
    classes: &Tile,
    probabilities: &mut [Tile],
    diagonal: &mut [Tile],
    couplings: &mut [Tile],
) {
    let count = probabilities.len();
    let pairs = (0..count).flat_map(|first| (first + 1..count).map(move |second| (first, second)));
    for (coupling, (first, second)) in couplings.iter_mut().zip(pairs) {
        for row in 0..TILE_ROWS {
            coupling[row] = -probabilities[first][row] * probabilities[second][row];
        }
    }
    // The Hessian is factor * p * (1 - own * p).
    let (factor, own) = match curvature {
        Curvature::Diagonal | Curvature::Full => (1.0, 1.0),
        Curvature::PerOutput => (count as f64 / (count - 1) as f64, 1.0),
        Curvature::Bias => (1.0, 0.0),
    };
    for (class, (probabilities, hessians)) in probabilities.iter_mut().zip(diagonal).enumerate() {
        for row in 0..TILE_ROWS {
            let p = probabilities[row];
            hessians[row] = factor * p * (1.0 - own * p);
            probabilities[row] = if classes[row] == class as f64 { p - 1.0 } else { p };
        }
    }
}
