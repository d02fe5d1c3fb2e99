//! The choices that a fit makes when `n_estimators` is unset.

use sapwood_core::Task;
use sapwood_core::random::{Key, Purpose};

use crate::{GrowPolicy, Params, Problem};

/// The search for the number of rounds gives up here.
pub(super) const MAX_ROUNDS: u32 = 10_000;
/// The rounds of a table too small to hold any rows out.
pub(super) const TINY_TABLE_ROUNDS: u32 = 100;
const HELD_OUT_SHARE: f64 = 0.2;
const MIN_HELD_OUT_ROWS: usize = 10;
/// A class with fewer rows keeps them all for training.
const MIN_CLASS_ROWS: usize = 5;

/// Fills in the parameters that the caller left unset.
pub(super) fn choose(problem: &Problem<'_>, params: &mut Params) {
    let labels = &problem.training.labels;
    let rows = labels.weights.as_ref().map_or(problem.training.features.rows(), |weights| {
        weights.iter().filter(|&&weight| weight > 0.0).count()
    });
    let has_layers = params.layer_by_layer() || params.examples_per_layer.is_some();
    if params.max_depth.is_none()
        && !has_layers
        && params.grow_policy.is_none_or(|policy| policy == GrowPolicy::Leafwise)
    {
        params.max_leaves.get_or_insert(48);
    }
    let rate = *params.learning_rate.get_or_insert(if rows > 200_000 { 0.12 } else { 0.06 });
    params.min_child_samples.get_or_insert((rows / 100).clamp(1, 10) as u32);
    params.min_child_weight.get_or_insert(1e-3);
    params.subsample.get_or_insert(0.8);
    params.colsample_bynode.get_or_insert(if problem.training.features.count() > 4 {
        0.5
    } else {
        1.0
    });
    params.early_stopping_rounds.get_or_insert((3.0 / rate).clamp(10.0, 200.0) as u32);
}

/// Marks the rows on which the number of rounds is found, unless there would be too few.
pub(super) fn hold_out(problem: &Problem<'_>, params: &Params) -> Option<Vec<bool>> {
    let (labels, rows) = (&problem.training.labels, problem.training.features.rows());
    let live = (0..rows).filter(|&row| labels.weight(row) > 0.0);
    let (classes, has_classes) = match problem.task {
        Task::Classification { classes } => (classes, true),
        Task::Regression | Task::MultiLabel => (1, false),
    };
    let class = |row: usize| if has_classes { labels.targets[0][row] as usize } else { 0 };
    let mut counts = vec![0; classes];
    live.clone().for_each(|row| counts[class(row)] += 1);
    let key = Key::new(params.random_state(), Purpose::HoldOut);
    let mut held_out = vec![false; rows];
    for row in live {
        held_out[row] =
            counts[class(row)] >= MIN_CLASS_ROWS && key.uniform(row as u64) < HELD_OUT_SHARE;
    }
    (held_out.iter().filter(|&&held| held).count() >= MIN_HELD_OUT_ROWS).then_some(held_out)
}

/// More rows bear more rounds.
pub(super) fn refit_rounds(best_rounds: u32) -> u32 {
    best_rounds + best_rounds / 5
}
