//! The grower owns the ensemble and the stamp, and decides every step from what a shard reports.

mod dropout;
mod open_tree;
mod round;
mod stats;

use std::collections::BTreeSet;
use std::sync::Arc;

use round::Round;
use sapwood_core::{Error, Result};
pub use stats::Stats;

use crate::bins::Layout;
use crate::plan::Plan;
use crate::protocol::{Answer, Query, Shard, Step};
use crate::{Ensemble, Tree};

/// What a step did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stepped {
    /// One round of centring.
    Centred {
        /// Whether centring has ended.
        done: bool,
    },
    /// One layer of each of the round's trees; for leaf-wise growth, one split.
    Grew {
        /// Whether the round's trees are finished.
        round_ended: bool,
    },
}

pub(crate) struct Grower {
    pub plan: Arc<Plan>,
    layout: Arc<Layout>,
    /// The finished rounds.
    pub ensemble: Ensemble,
    pub rounds: u32,
    pub stamp: u64,
    /// The counters, without the open trees or a bias that is still being centred.
    pub finished: Stats,
    /// The rounds of centring so far, while it lasts.
    centring: Option<u32>,
    /// For a custom loss, how far each output's bias may move at once, and its last step.
    reaches: Vec<(f64, f64)>,
    open: Option<Round>,
    /// The features that the ensemble splits on, if their number is capped.
    used: BTreeSet<usize>,
    /// Whether a shard may do work for later steps along with this one.
    pub looks_ahead: bool,
    pub stale_answers: u64,
}

impl Grower {
    pub fn new(plan: &Arc<Plan>, layout: &Arc<Layout>, features: usize) -> Self {
        let ensemble = Ensemble {
            features,
            bias: vec![0.0; plan.outputs],
            link: plan.loss.link(),
            grid: plan.grid,
            trees: Vec::new(),
        };
        Self {
            plan: Arc::clone(plan),
            layout: Arc::clone(layout),
            ensemble,
            rounds: 0,
            stamp: 0,
            finished: Stats::default(),
            centring: (plan.params.center_bias() && plan.loss.has_bias()).then_some(0),
            reaches: vec![(1.0, 0.0); plan.outputs],
            open: None,
            used: BTreeSet::new(),
            looks_ahead: false,
            stale_answers: 0,
        }
    }

    /// Goes on from `ensemble`, whose trees the shard's scores already hold.
    pub fn adopt(&mut self, shard: &mut dyn Shard, ensemble: Ensemble, rounds: u32) {
        shard.apply(Step::Bias(ensemble.bias.clone()));
        ensemble.trees.iter().for_each(|tree| self.note_features(tree));
        (self.ensemble, self.rounds, self.centring) = (ensemble, rounds, None);
    }

    fn note_features(&mut self, tree: &Tree) {
        if self.plan.params.max_features_used.is_some() {
            self.used.extend(tree.splits().map(|split| split.feature as usize));
        }
    }

    pub fn is_centring(&self) -> bool {
        self.centring.is_some()
    }

    pub fn stats(&self) -> Stats {
        let stats =
            if self.centring > Some(0) { self.finished.with(1, 1, false) } else { self.finished };
        let open = self.open.iter().flat_map(|round| &round.trees);
        open.fold(stats, |stats, tree| stats.with_tree(tree))
    }

    /// The ensemble with the open trees. One that is grown whole has no weight until it is done.
    pub fn ensemble_so_far(&self) -> Ensemble {
        let mut ensemble = self.ensemble.clone();
        ensemble.trees.extend(self.open_trees());
        ensemble
    }

    pub fn open_trees(&self) -> impl Iterator<Item = Tree> {
        let open = self.open.iter().flat_map(|round| &round.trees).enumerate();
        open.filter(|(_, tree)| tree.counts()).map(|(index, open)| {
            let tree = open.to_tree(&self.layout, self.rounds, self.plan.outputs_of(index));
            let counts = self.plan.params.layer_by_layer() || open.is_closed;
            Tree { weight: if counts { tree.weight } else { 0.0 }, ..tree }
        })
    }

    /// The answer that carries the present stamp. Others are dropped and counted.
    fn ask(&mut self, shard: &mut dyn Shard, query: Query) -> Result<Answer> {
        let mut answers = shard.ask(self.stamp, query)?;
        let (arrived, newest) = (answers.len(), answers.iter().map(|it| it.stamp).max());
        answers.retain(|answer| answer.stamp == self.stamp);
        self.stale_answers += (arrived - answers.len()) as u64;
        let stale = Error::StaleStamp { given: newest.unwrap_or(0), current: self.stamp };
        answers.pop().map(|stamped| stamped.answer).ok_or(stale)
    }

    /// Takes one Newton step on the bias.
    pub fn centre(&mut self, shard: &mut dyn Shard) -> Result<Stepped> {
        let Some(rounds) = self.centring else {
            let problem = "is off, or centring has ended: the bias can no longer change";
            return Err(Error::parameter("center_bias", problem));
        };
        let Answer::Totals(totals) = self.ask(shard, Query::Totals)? else {
            unreachable!("a shard answers what it was asked");
        };
        let mut change = 0.0;
        let outputs = self.ensemble.bias.iter_mut().zip(&mut self.reaches);
        for ((bias, reach), [gradient, hessian]) in outputs.zip(totals) {
            let mut step = self.plan.loss.bias_step(gradient, hessian);
            if self.plan.is_custom {
                step = trusted(if hessian > 0.0 { -gradient / hessian } else { 0.0 }, reach);
            }
            *bias += step;
            change += step.abs();
        }
        shard.apply(Step::Bias(self.ensemble.bias.clone()));
        self.stamp += 1;
        self.centring = Some(rounds + 1);
        let params = &self.plan.params;
        // A custom loss's scores need not be in the target's units.
        let unit = if self.plan.is_custom { self.plan.unit.min(1.0) } else { self.plan.unit };
        let done = change <= params.centering_epsilon() * unit
            || rounds + 1 >= params.max_centering_rounds();
        if done {
            self.end_centring();
        }
        Ok(Stepped::Centred { done })
    }

    fn end_centring(&mut self) {
        if self.centring.take() > Some(0) {
            self.finished = self.finished.with(1, 1, true);
        }
    }

    /// Grows one layer, at `learning_rate` if one is given. After an error it can be tried again.
    pub fn grow(&mut self, shard: &mut dyn Shard, learning_rate: Option<f64>) -> Result<Stepped> {
        self.end_centring();
        let mut round = self.open.take().unwrap_or_else(|| self.open_round(shard));
        let grown = self.grow_layer(shard, &mut round, learning_rate);
        if grown == Ok(true) {
            self.close_round(shard, round);
        } else {
            self.open = Some(round);
        }
        let round_ended = grown?;
        self.stamp += 1;
        Ok(Stepped::Grew { round_ended })
    }
}

/// Cuts a Newton step on a loss of unknown shape to a reach that doubles while the steps keep
/// their sign, and halves when they turn.
fn trusted(newton: f64, (reach, last): &mut (f64, f64)) -> f64 {
    if *last != 0.0 {
        *reach = last.abs() * if newton * *last > 0.0 { 2.0 } else { 0.5 };
    }
    *last = newton.clamp(-*reach, *reach);
    *last
}
