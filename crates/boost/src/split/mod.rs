//! From histograms to splits and leaf values.

mod categories;
mod outputs;
mod sampling;
pub(crate) mod scan;
pub(crate) mod scorer;
mod search;

pub(crate) use sampling::TreeFeatures;
pub(crate) use scorer::{Penalties, Scorer, Values};
pub(crate) use search::{Candidate, Searcher, Summed};
