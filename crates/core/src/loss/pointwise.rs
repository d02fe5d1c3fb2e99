//! The derivatives of the losses that treat each row by itself, a tile of rows at a time.
//!
//! Derivatives are stored as `f32`, so probabilities are found to that precision only.

use super::{Curvature, Loss};
use crate::math::{exp, exp_each_single};
use crate::tile::{TILE_ROWS, Tile};

/// Rows far from their targets must still fill a leaf.
const LEAST_PINBALL_HESSIAN: f64 = 0.2;

impl Loss {
    /// Replaces `scores`, one tile an output, with the gradients, and writes the `hessians`.
    ///
    /// A loss with straight stretches has no useful Hessian. Its gradient is scaled by the output's
    /// entry in `spreads`, a typical size of its residuals, so that with a Hessian near 1 the
    /// Newton step is in the target's units.
    #[inline(always)]
    pub fn differentiate(
        &self,
        curvature: Curvature,
        spreads: &[f64],
        learning_rate: f64,
        targets: &[Tile],
        scores: &mut [Tile],
        hessians: &mut [Tile],
    ) {
        if *self == Self::Softmax {
            return softmax(curvature, &targets[0], scores, hessians);
        }
        let outputs = scores.iter_mut().zip(hessians).zip(targets.iter().cycle());
        for (output, ((scores, hessians), targets)) in outputs.enumerate() {
            let rows = Rows { targets, scores, hessians };
            match *self {
                Self::SquaredError => rows.each(|f, y| (f - y, 1.0)),
                Self::Logistic => rows.logistic(),
                Self::Absolute => rows.pinball(0.5, spreads[output]),
                Self::Quantile(ref levels) => rows.pinball(levels[output], spreads[output]),
                Self::Huber(delta) => rows.huber(delta, spreads[output], learning_rate),
                Self::Tweedie(power) => rows.tweedie(power, curvature),
                Self::Softmax | Self::Cox | Self::LambdaMart | Self::Pairwise => {
                    unreachable!("a joint loss has its derivatives from `JointLoss`")
                }
            }
        }
    }
}

struct Rows<'a> {
    targets: &'a Tile,
    scores: &'a mut Tile,
    hessians: &'a mut Tile,
}

impl Rows<'_> {
    /// Applies a function from (score, target) to (gradient, Hessian).
    #[inline(always)]
    fn each(self, derivatives: impl Fn(f64, f64) -> (f64, f64)) {
        for row in 0..TILE_ROWS {
            (self.scores[row], self.hessians[row]) =
                derivatives(self.scores[row], self.targets[row]);
        }
    }

    #[inline(always)]
    fn logistic(self) {
        exp_each_single(self.scores);
        self.each(|odds, y| {
            let share = 1.0 / (1.0 + odds);
            (odds * share - y, odds * share * share)
        });
    }

    /// Rows near their targets weigh more in the choice of splits, as in reweighted least squares.
    /// That measured 2% lower in loss than weighing all alike.
    #[inline(always)]
    fn pinball(self, level: f64, spread: f64) {
        let (over, under) = (spread / level, spread / (1.0 - level));
        self.each(|f, y| {
            let size = if f > y { over } else { under };
            let gradient = if f == y { 0.0 } else { size.copysign(f - y) };
            (gradient, (size / ((f - y).abs() + spread)).max(LEAST_PINBALL_HESSIAN))
        });
    }

    /// Past `delta`, the Hessian is the slope of the line from the gradient to zero at the target,
    /// or just beyond it where `delta` is below the spread. A low learning rate allows a share of
    /// that slope, nearer the true Hessian of zero, without a leaf ever overshooting its rows.
    #[inline(always)]
    fn huber(self, delta: f64, spread: f64, learning_rate: f64) {
        let boldness = (2.0 * learning_rate).clamp(0.25, 1.0);
        let (factor, margin) = ((2.0 * spread / delta).max(1.0), (spread - delta).max(0.0));
        self.each(|f, y| {
            let (distance, share) =
                if (f - y).abs() > delta { ((f - y).abs(), boldness) } else { (delta, 1.0) };
            (factor * delta * (f - y) / distance, share * factor * delta / (distance + margin))
        });
    }

    #[inline(always)]
    fn tweedie(self, power: f64, curvature: Curvature) {
        // The bias takes the expected Hessian, in which the target is its mean.
        let observed = if curvature == Curvature::Bias { 0.0 } else { power - 1.0 };
        self.each(
            #[inline(always)]
            |f, y| {
                let (pull, push) = (y * exp((1.0 - power) * f), exp((2.0 - power) * f));
                (push - pull, (1.0 - observed) * push + observed * pull)
            },
        );
    }
}

#[inline(always)]
fn softmax(
    curvature: Curvature,
    classes: &Tile,
    probabilities: &mut [Tile],
    hessians: &mut [Tile],
) {
    crate::link::softmax(probabilities, exp_each_single);
    let count = probabilities.len();
    // The diagonal is factor * p * (1 - own * p).
    let diagonal = match curvature {
        Curvature::Diagonal => Some((1.0, 1.0)),
        Curvature::PerOutput => Some((count as f64 / (count - 1) as f64, 1.0)),
        Curvature::Bias => Some((1.0, 0.0)),
        Curvature::Full => None,
    };
    let mut hessians = hessians.iter_mut();
    for class in 0..count {
        let (own, later) = probabilities[class..].split_first_mut().expect("it is among them");
        if let Some((factor, share)) = diagonal {
            let hessians = hessians.next().expect("each class has a Hessian");
            for row in 0..TILE_ROWS {
                hessians[row] = factor * own[row] * (1.0 - share * own[row]);
            }
        } else {
            for (other, couplings) in later.iter().zip(&mut hessians) {
                for row in 0..TILE_ROWS {
                    couplings[row] = own[row] * other[row];
                }
            }
        }
        for row in 0..TILE_ROWS {
            own[row] = if classes[row] == class as f64 { own[row] - 1.0 } else { own[row] };
        }
    }
}
