//! A model that grows a round at a time, for as long as its caller likes.

use std::sync::Arc;

use ndarray::Array2;
use sapwood_core::{Cancel, Result};

use super::Bins;
use crate::grower::{Grower, Stepped};
use crate::plan::Plan;
use crate::shard::SiteShard;
use crate::{Ensemble, Params, Problem, fit};

/// A boosted model in the making.
pub struct Growth {
    grower: Grower,
    shard: SiteShard,
    cancel: Cancel,
}

impl Growth {
    /// Centres the bias on the rows that are not `held_out`, which may be empty.
    ///
    /// `problem` is the one behind `bins`, but may have other offsets: the scores to start from.
    /// Unset `params` take their fixed defaults.
    pub fn new(
        bins: &Bins,
        problem: &Problem<'_>,
        params: &Params,
        held_out: &[bool],
        cancel: &Cancel,
    ) -> Result<Self> {
        let plan = Arc::new(Plan::new(problem, params, |_, _| ())?);
        let mut shard = SiteShard::new(&plan, &bins.dataset(problem), held_out, cancel);
        let mut grower = Grower::new(&plan, &bins.binned.layout, problem.training.features.count());
        grower.looks_ahead = true;
        while grower.is_centring() {
            cancel.check()?;
            grower.centre(&mut shard)?;
        }
        Ok(Self { grower, shard, cancel: cancel.clone() })
    }

    /// The rounds finished.
    pub fn rounds(&self) -> u32 {
        self.grower.rounds
    }

    /// The model as of the last round.
    pub fn ensemble(&self) -> &Ensemble {
        &self.grower.ensemble
    }

    /// Grows one more round.
    pub fn grow(&mut self) -> Result<()> {
        self.cancel.check()?;
        while self.grower.grow(&mut self.shard, None)? != (Stepped::Grew { round_ended: true }) {}
        Ok(())
    }

    /// The raw scores of the held-out rows, offsets included, as rows by outputs.
    pub fn held_out_scores(&self) -> Array2<f64> {
        self.shard.held_out_scores()
    }

    /// The model as of round `rounds`. With dropout, that must be the last.
    pub fn finish(self, rounds: u32) -> Result<Ensemble> {
        let Grower { mut ensemble, plan, .. } = self.grower;
        ensemble.trees.retain(|tree| tree.round < rounds);
        fit::average(&mut ensemble, rounds, &plan.params);
        ensemble.check_magnitudes()?;
        Ok(ensemble)
    }
}
