//! Many models on one binned copy of a table: other shapes, other folds, other starting scores.

mod forest;
mod growth;

use std::sync::Arc;

pub use forest::Forest;
pub use growth::Growth;
use sapwood_core::site::Store;
use sapwood_core::{Cancel, Result};

use crate::bins::Binned;
use crate::dataset::Dataset;
use crate::fit::automatic;
use crate::plan::Plan;
use crate::{Params, Problem};

/// The bins and the rescaled weights of a problem's training rows.
pub struct Bins {
    binned: Arc<Binned>,
    weights: Option<Arc<Store<f64>>>,
}

impl Bins {
    /// Of `params`, only `max_bin` and the seed matter.
    pub fn new(problem: &Problem<'_>, params: &Params, cancel: &Cancel) -> Result<Self> {
        problem.validate()?;
        let Dataset { binned, weights, .. } = Dataset::new(problem, params, 1, cancel)?;
        Ok(Self { binned, weights })
    }

    /// `problem` is the one that was binned, or differs from it in its offsets alone.
    fn dataset<'a>(&self, problem: &'a Problem<'a>) -> Dataset<'a> {
        let (binned, weights) = (Arc::clone(&self.binned), self.weights.clone());
        Dataset { problem, binned, weights, _reserved: None }
    }
}

/// `params` with the choices of a default fit filled in, and the number of outputs. It checks the
/// labels against the loss.
pub fn with_defaults(problem: &Problem<'_>, params: &Params) -> Result<(Params, usize)> {
    let plan = Plan::new(problem, params, |goal, chosen| automatic::choose(problem, goal, chosen))?;
    Ok((plan.params, plan.outputs))
}
