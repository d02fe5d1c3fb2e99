//! The choices that a fit makes when `n_estimators` is unset.

use sapwood_core::Column;
use sapwood_core::loss::Loss;

use crate::objective::Goal;
use crate::{GrowPolicy, Multiclass, Params, Problem, Pruning};

/// The search for the number of rounds gives up here.
pub(super) const MAX_ROUNDS: u32 = 10_000;
/// The rounds of a table too small to hold any rows out.
pub(super) const TINY_TABLE_ROUNDS: u32 = 100;

/// Below this many rows, a default fit grows oblivious trees, which overfit least.
pub const SMALL_TABLE_ROWS: usize = 12_000;
/// From this many rows it grows them again, deeper: in equal time they then learn the most.
const LARGE_TABLE_ROWS: usize = 250_000;

/// Fills in the parameters that the caller left unset.
pub(crate) fn choose(problem: &Problem<'_>, goal: &Goal, params: &mut Params) {
    let (features, rows) = (&problem.training.features, problem.training.labels.live_count());
    let is_large = rows >= LARGE_TABLE_ROWS;
    let has_classes = goal.loss == Loss::Softmax;
    if has_classes {
        params.multiclass.get_or_insert(Multiclass::Diagonal);
    }

    // One test a layer cannot make use of many rare features.
    let has_rare_features = features.sparse().is_some()
        || features.columns().iter().any(|column| matches!(column, Column::LevelSets(_)));
    let shape_is_open = params.max_depth.is_none() && params.max_leaves.is_none();
    let suits_oblivious = !has_rare_features && params.pruning() == Pruning::Pre;
    if shape_is_open && suits_oblivious && (rows < SMALL_TABLE_ROWS || is_large) {
        params.grow_policy.get_or_insert(GrowPolicy::Oblivious);
    }
    if shape_is_open && is_large && params.grow_policy.is_some_and(|it| it != GrowPolicy::Leafwise)
    {
        params.max_depth = Some(8);
    }
    let has_layers = params.layer_by_layer() || params.examples_per_layer.is_some();
    if shape_is_open
        && !has_layers
        && params.grow_policy.is_none_or(|it| it == GrowPolicy::Leafwise)
    {
        let leaves = if is_large { 96 } else { 48 };
        params.max_leaves = Some(leaves.max(2 * goal.outputs as u32 * u32::from(has_classes)));
    }

    let rate = if is_large || goal.outputs >= 10 { 0.12 } else { 0.06 };
    let rate = *params.learning_rate.get_or_insert(rate);
    params.early_stopping_rounds.get_or_insert((3.0 / rate).clamp(10.0, 200.0) as u32);
    params.min_child_samples.get_or_insert((rows / 30).clamp(1, 3) as u32);
    params.min_child_weight.get_or_insert(1e-3 * goal.hessian_unit);
    params.leaf_smoothing.get_or_insert((rows / 100).min(15) as f64);
    params.subsample.get_or_insert(match rows {
        ..SMALL_TABLE_ROWS => 0.8,
        SMALL_TABLE_ROWS..LARGE_TABLE_ROWS => 0.9,
        _ => 1.0,
    });
    let has_features_to_spare = features.count() > 4;
    params.colsample_bynode.get_or_insert(if has_features_to_spare { 0.5 } else { 1.0 });
}

/// How the model that has used all rows comes about.
#[derive(Clone, Copy)]
pub(super) enum Refit {
    /// From the start, with more rounds, since more rows bear them.
    Afresh,
    /// From the search's model, which missed so few rows that a few more rounds take them in.
    Onwards,
}

impl Refit {
    pub fn new(rows: usize, params: &Params) -> Self {
        let reweighs = params.average_last_rounds.is_some() || params.average_last_share.is_some();
        if rows >= LARGE_TABLE_ROWS && !reweighs { Self::Onwards } else { Self::Afresh }
    }

    /// The share of the rows that the search holds out.
    pub fn held_out_share(&self, rows: usize) -> f64 {
        match self {
            Self::Afresh => 0.2,
            Self::Onwards => (40_000.0 / rows as f64).min(0.08),
        }
    }

    /// The shares of its first score and of its best that a patience's rounds must bring. The
    /// first ends a loss that falls towards zero for ever; the second, rounds that would be paid
    /// for twice and gain next to nothing.
    pub fn negligible(&self) -> [f64; 2] {
        match self {
            Self::Afresh => [1e-4, 1.5e-3],
            Self::Onwards => [1e-4, 0.0],
        }
    }

    /// The search's share of a time budget.
    pub fn time_share(&self) -> f64 {
        match self {
            Self::Afresh => 0.4,
            Self::Onwards => 0.85,
        }
    }

    /// The rounds of the final model, after the search found its best at `best_rounds`.
    pub fn rounds(&self, best_rounds: u32) -> u32 {
        match self {
            Self::Afresh => best_rounds + best_rounds / 5,
            Self::Onwards => best_rounds + best_rounds.div_ceil(20),
        }
    }
}
