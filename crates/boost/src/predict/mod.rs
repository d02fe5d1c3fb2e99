use crate::Ensemble;
use ndarray::Array2;
use sapwood_core::{Error, Features, Result};
/// What a prediction gives for each output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    /// The raw score.
    Raw,
    /// The score after the link. Two classes have one output: the second's probability.
    Linked,
}
/// An ensemble compiled for prediction. Send + Sync.
#[derive(Clone, Debug)]
pub struct Predictor;
impl Predictor {
    /// Compiles a valid ensemble.
    pub fn new(_ensemble: &Ensemble) -> Self {
        Self
    }
    /// Whether a batch of this many rows is worth waking other threads for.
    pub fn wants_threads(&self, _rows: usize) -> bool {
        false
    }
    /// Predicts rows by outputs, in standard layout.
    pub fn predict(&self, _features: &Features<'_>, _output: Output) -> Result<Array2<f64>> {
        Err(Error::Cancelled)
    }
    /// The leaf (its position in `Tree::nodes`) of each row in each tree: rows by trees.
    pub fn apply(&self, _features: &Features<'_>) -> Result<Array2<u32>> {
        Err(Error::Cancelled)
    }
}
