//! Picks an iteration's winner.

use sapwood_core::metric::AnyMetric;
use sapwood_core::{Error, Result};

/// What scores an ensemble.
#[derive(Clone, Debug)]
pub enum Evaluator {
    /// The [`moving_average`] of its regularised loss over its ensembler's steps, minimised.
    MovingAverage {
        /// From 0, and below 1.
        decay: f64,
    },
    /// A metric of its out-of-fold predictions, in the metric's own direction.
    Metric(AnyMetric),
}

impl Default for Evaluator {
    fn default() -> Self {
        Self::MovingAverage { decay: 0.9 }
    }
}

/// The debiased exponential moving average of `losses`, or 0 before the first.
pub fn moving_average(losses: &[f64], decay: f64) -> f64 {
    let step = |(average, missing): (f64, f64), loss: &f64| {
        (decay * average + (1.0 - decay) * loss, missing * decay)
    };
    let (average, missing) = losses.iter().fold((0.0, 1.0), step);
    if losses.is_empty() { 0.0 } else { average / (1.0 - missing) }
}

/// The ensembles of one iteration, and the rules that hold for them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Contest {
    /// How many there are.
    pub ensembles: usize,
    /// Whether the first is the previous ensemble.
    pub has_previous: bool,
    /// Whether the previous ensemble is barred from winning.
    pub force_grow: bool,
    /// Whether the highest score wins.
    pub is_maximised: bool,
    /// The replay's index for this iteration.
    pub replayed: Option<usize>,
}

/// The winner's index. `score` is asked only if scores decide; it gives NaN for an ensemble that
/// failed. Ties go to the lowest index, and so to the previous ensemble.
pub fn select(contest: Contest, mut score: impl FnMut(usize) -> Result<f64>) -> Result<usize> {
    let first = usize::from(contest.has_previous && contest.force_grow);
    match (contest.replayed, contest.ensembles) {
        (Some(index), _) => return Ok(index),
        (None, 1) => return Ok(0),
        (None, 2) if first == 1 => return Ok(1),
        _ => {}
    }
    let mut best: Option<(usize, f64)> = None;
    for index in first..contest.ensembles {
        let loss = score(index)? * if contest.is_maximised { -1.0 } else { 1.0 };
        if !loss.is_nan() && best.is_none_or(|(_, lowest)| loss < lowest) {
            best = Some((index, loss));
        }
    }
    let problem = "no ensemble can win, since each has failed or has an undefined score";
    best.map(|(index, _)| index).ok_or_else(|| Error::Data(problem.into()))
}
