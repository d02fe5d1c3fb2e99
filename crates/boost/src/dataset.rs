//! A problem made ready for training.

use std::sync::Arc;

use sapwood_core::{Cancel, ExactSum, Result};

use crate::bins::Binned;
use crate::{Params, Problem};

pub(crate) struct Dataset<'a> {
    pub problem: &'a Problem<'a>,
    pub binned: Arc<Binned>,
    /// The training rows' weights with a mean of 1 where positive, so that their unit is moot.
    pub weights: Option<Vec<f64>>,
}

impl<'a> Dataset<'a> {
    /// Bins a validated problem.
    pub fn new(problem: &'a Problem<'a>, params: &Params, cancel: &Cancel) -> Result<Self> {
        let weights = problem.training.labels.weights.as_deref().map(rescale);
        let binned = Arc::new(Binned::new(problem, weights.as_deref(), params, cancel)?);
        Ok(Self { problem, binned, weights })
    }
}

fn rescale(weights: &[f64]) -> Vec<f64> {
    let largest = weights.iter().copied().fold(0.0, f64::max);
    let mut shares: Vec<f64> = weights.iter().map(|weight| weight / largest).collect();
    let live = shares.iter().filter(|&&share| share > 0.0).count();
    let mean = shares.iter().copied().sum::<ExactSum>().value() / live as f64;
    shares.iter_mut().for_each(|share| *share /= mean);
    shares
}
