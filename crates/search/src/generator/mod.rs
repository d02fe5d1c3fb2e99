//! What to try next.

mod adaptive;
mod networks;
mod trees;

use std::fmt::Debug;
use std::sync::Arc;

pub use adaptive::Adaptive;
use sapwood_core::Result;

use crate::{Allowance, Candidate, Ground, State};

/// What a generator may go by.
#[derive(Clone, Copy)]
pub struct Situation<'a> {
    /// The data.
    pub ground: &'a Ground<'a>,
    /// The reports of all earlier iterations, and the previous ensemble.
    pub state: &'a State,
    /// The iteration, from 0.
    pub iteration: usize,
    /// How many candidates would use the machine well.
    pub wanted: usize,
    /// The time for them, if the search has a budget. Without one, a generator must not go by the
    /// reports' seconds, or the search would not repeat.
    pub allowance: Option<Allowance>,
}

/// Proposes each iteration's candidates. It keeps no state, so that a search can be resumed.
pub trait Generator: Debug + Send + Sync {
    /// At least one candidate, with distinct names.
    fn propose(&self, situation: &Situation<'_>) -> Result<Vec<Arc<dyn Candidate>>>;

    /// Whether its candidates depend on nothing but the iteration, so that indices can replay it.
    fn is_fixed(&self) -> bool {
        false
    }
}

/// The same candidates in every iteration, each time with new seeds.
#[derive(Clone, Debug)]
pub struct Pool(pub Vec<Arc<dyn Candidate>>);

impl Generator for Pool {
    fn propose(&self, _: &Situation<'_>) -> Result<Vec<Arc<dyn Candidate>>> {
        Ok(self.0.clone())
    }

    fn is_fixed(&self) -> bool {
        true
    }
}
