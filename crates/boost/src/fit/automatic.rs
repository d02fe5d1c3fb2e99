//! The choices that a fit makes when `n_estimators` is unset.

use crate::objective::Goal;
use crate::{GrowPolicy, Params, Problem};

/// The search for the number of rounds gives up here.
pub(super) const MAX_ROUNDS: u32 = 10_000;
/// The rounds of a table too small to hold any rows out.
pub(super) const TINY_TABLE_ROUNDS: u32 = 100;
/// The search also ends when its patience brings less than this share of its first score.
pub(super) const NEGLIGIBLE: f64 = 1e-4;

/// Fills in the parameters that the caller left unset.
pub(super) fn choose(problem: &Problem<'_>, goal: &Goal, params: &mut Params) {
    let rows = problem.training.labels.live_rows().count();
    let has_layers = params.layer_by_layer() || params.examples_per_layer.is_some();
    if params.max_depth.is_none()
        && !has_layers
        && params.grow_policy.is_none_or(|policy| policy == GrowPolicy::Leafwise)
    {
        params.max_leaves.get_or_insert(48);
    }
    let rate = *params.learning_rate.get_or_insert(if rows > 200_000 { 0.12 } else { 0.06 });
    params.min_child_samples.get_or_insert((rows / 100).clamp(1, 10) as u32);
    params.min_child_weight.get_or_insert(1e-3 * goal.hessian_unit);
    params.subsample.get_or_insert(0.8);
    params.colsample_bynode.get_or_insert(if problem.training.features.count() > 4 {
        0.5
    } else {
        1.0
    });
    params.early_stopping_rounds.get_or_insert((3.0 / rate).clamp(10.0, 200.0) as u32);
}

/// More rows bear more rounds.
pub(super) fn refit_rounds(best_rounds: u32) -> u32 {
    best_rounds + best_rounds / 5
}
