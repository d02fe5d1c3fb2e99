//! From the last winner to one model: its members are refitted on all rows, and then merged.

use std::sync::Arc;

use ndarray::{Array1, Array2};
use sapwood_boost::{Ending, Ensemble, Tree};
use sapwood_core::{Error, Result};
use sapwood_dense::Network;

use crate::budget::Room;
use crate::executor::{Assignment, run_all};
use crate::state::Expanded;
use crate::{
    Candidate, External, Ground, Job, Kind, Method, ReplayEntry, Report, Scope, Situation, State,
    Term, Trained,
};

/// A refit that ran out of time still beats its folds if it has this share of their rounds.
const ENOUGH_ROUNDS: f64 = 0.9;
/// The grid of an ensemble without trees.
const ANY_GRID: f64 = 1.0;

/// A model that adds its raw scores, times a weight, to those of the trees.
#[derive(Clone, Debug)]
pub struct Weighted<T> {
    /// The member that it belongs to.
    pub name: String,
    /// The model.
    pub model: T,
    /// One for each output.
    pub weights: Vec<f64>,
}

/// The result of a search.
#[derive(Clone, Debug)]
pub struct Found {
    /// The trees of all members, with the mixture's bias.
    pub ensemble: Ensemble,
    /// The linear models and MLPs.
    pub networks: Vec<Weighted<Network>>,
    /// The models of the caller's own candidates.
    pub external: Vec<Weighted<Arc<dyn External>>>,
    /// One for each candidate, in the order of their training.
    pub reports: Vec<Report>,
    /// One for each iteration.
    pub replay: Vec<ReplayEntry>,
    /// The name of the metric in `history`.
    pub metric: String,
    /// Its value out of fold after each iteration.
    pub history: Vec<f64>,
    /// The ensemble's predictions for the rows of [`Ground::objective`].
    pub held_out: Array2<f64>,
    /// Why the search ended.
    pub ending: Ending,
}

/// The members in use that are not bagged.
pub(crate) fn to_refit(state: &State) -> Vec<String> {
    let is_due = |name: &String| state.members[name].trained.recipe.bagged != Some(true);
    state.in_use().weights.into_keys().filter(is_due).collect()
}

/// Replaces those members' fold models with one on all rows. Where that fails or runs out of
/// time, the fold models stay.
pub(crate) fn refit(
    method: &Method,
    ground: &Ground<'_>,
    state: &mut State,
    room: Room,
) -> Result<()> {
    let mut waiting = to_refit(state);
    let work = |name: &String| {
        state.members[name].trained.seconds * state.members[name].trained.kept_share
    };
    waiting.sort_by(|a, b| work(b).total_cmp(&work(a)));
    let deadline = method.budget.and_then(|budget| budget.refit_deadline());
    while !waiting.is_empty() && !ground.cancel().is_requested() {
        // A residual is fitted to its base as that will be in the model.
        let is_ready = |name: &String| {
            let base = state.members[name].base.as_ref().map(|base| state.expand(base).weights);
            base.is_none_or(|base| !waiting.iter().any(|other| base.contains_key(other)))
        };
        let (ready, later): (Vec<_>, Vec<_>) = waiting.iter().cloned().partition(is_ready);
        let assign = |name: &String| -> Result<Assignment> {
            let member = &state.members[name];
            let recipe = member.trained.recipe.clone();
            let starts = member.base.iter().map(|base| state.training_scores(ground, base, None));
            let (starts, parents) = (starts.collect::<Result<_>>()?, state.parents(&recipe));
            let (scope, seed, is_needed) = (Scope::Whole, 0, false);
            let job = Job { recipe, scope, seed, starts, parents, deadline, is_needed };
            Ok((candidate(method, ground, state, name)?, job))
        };
        let jobs = ready.iter().map(assign).collect::<Result<Vec<_>>>()?;
        let results = run_all(ground, &jobs, room.refit_lanes, method.executor.as_deref())?;
        for (name, whole) in ready.iter().zip(results) {
            let Some(member) = state.members.get_mut(name) else { continue };
            let rounds = |it: &Trained| f64::from(it.recipe.rounds.unwrap_or(0));
            let is_enough = |whole: &Trained| {
                !whole.is_cut_short || rounds(whole) >= ENOUGH_ROUNDS * rounds(&member.trained)
            };
            if let Some(whole) = whole.ok().filter(|it| it.models.len() == 1 && is_enough(it)) {
                member.trained.models = whole.models;
            }
        }
        waiting = later;
    }
    Ok(())
}

/// What trained a member. A candidate of the caller's own is asked for again.
fn candidate(
    method: &Method,
    ground: &Ground<'_>,
    state: &State,
    name: &str,
) -> Result<Arc<dyn Candidate>> {
    let recipe = &state.members[name].trained.recipe;
    let mut pool = Vec::new();
    if recipe.kind == Kind::Custom {
        let iteration =
            state.reports.iter().find(|it| it.name == name).map_or(0, |it| it.iteration);
        let situation = Situation { ground, state, iteration, wanted: 1, allowance: None };
        pool = method.generator.propose(&situation)?;
    }
    let found = pool.into_iter().find(|candidate| candidate.recipe().name == recipe.name);
    Ok(found.unwrap_or_else(|| Arc::new(recipe.clone())))
}

pub(crate) fn merge(
    ground: &Ground<'_>,
    mut state: State,
    metric: String,
    ending: Ending,
) -> Result<Found> {
    let chosen = state.chosen.as_ref().ok_or(Error::Cancelled)?;
    let held_out =
        ground.objective().predictions(state.held_out_scores(ground, &chosen.mixture).view());
    let Expanded { mut weights, bias } = state.in_use();
    let features = ground.whole().training.features.count();
    let link = ground.loss().link();
    let mut ensemble = Ensemble { features, bias, link, grid: ANY_GRID, trees: Vec::new() };
    let (mut networks, mut external) = (Vec::new(), Vec::new());
    for report in &mut state.reports {
        let name = &report.name;
        let Some((weights, member)) = weights.remove(name).zip(state.members.remove(name)) else {
            continue;
        };
        let weights = weights / member.trained.models.len() as f64;
        for model in member.trained.models {
            let (name, each) = (name.clone(), weights.to_vec());
            match model {
                Term::Trees(trees) => add_trees(&mut ensemble, trees, &weights),
                Term::Network(model) => networks.push(Weighted { name, model, weights: each }),
                Term::External(model) => external.push(Weighted { name, model, weights: each }),
            }
        }
    }
    let State { reports, replay, history, .. } = state;
    Ok(Found { ensemble, networks, external, reports, replay, metric, history, held_out, ending })
}

/// Appends the rounds of `member`, times its weight for each output.
fn add_trees(ensemble: &mut Ensemble, member: Ensemble, weights: &Array1<f64>) {
    ensemble.grid =
        if ensemble.trees.is_empty() { member.grid } else { member.grid.min(ensemble.grid) };
    for ((bias, own), weight) in ensemble.bias.iter_mut().zip(&member.bias).zip(weights) {
        *bias += own * weight;
    }
    let first_round = ensemble.rounds() as u32;
    for mut tree in member.trees {
        let own = &weights.as_slice().expect("weights are contiguous")[tree.outputs.clone()];
        let largest =
            own.iter().fold(0.0, |most: f64, it| if it.abs() > most.abs() { *it } else { most });
        if largest == 0.0 {
            continue;
        }
        if largest < 0.0 || own.iter().any(|&weight| weight != largest) {
            let factors = own.iter().map(|weight| weight / largest.abs()).cycle();
            tree.values.iter_mut().zip(factors).for_each(|(value, factor)| *value *= factor);
        }
        let weight = tree.weight * largest.abs();
        // Gains then compare across members, whatever their rates and weights.
        tree.nodes.iter_mut().for_each(|node| node.gain *= weight);
        ensemble.trees.push(Tree { round: first_round + tree.round, weight, ..tree });
    }
}
