//! The parameters as they apply to one problem. The grower and every shard hold the same plan.

use std::ops::Range;

use sapwood_core::loss::{Curvature, Loss};
use sapwood_core::random::{Key, Purpose};
use sapwood_core::{Error, Result};

use crate::constraints::Constraints;
use crate::histogram::Shape;
use crate::objective::Goal;
use crate::params::MAX_DEPTH;
use crate::{GrowPolicy, Multiclass, Params, Problem, Pruning};

/// Scores up to 2^11 units then add exactly.
const UNIT_STEPS: f64 = (1u64 << 42) as f64;
/// Where some targets dwarf the rest a million times over, telling the rest apart comes before
/// the exactness of the largest scores.
const FINE_UNIT_STEPS: f64 = (1 << 22) as f64;
/// As a share of the fine unit.
const LEAST_SHIFT: f64 = 1e-3;
/// An oblivious tree has every node of every layer.
const MAX_OBLIVIOUS_DEPTH: u32 = 16;
/// A full Hessian has half the square of this many entries a row.
const MAX_FULL_OUTPUTS: usize = 100;

#[derive(Clone, Debug)]
pub(crate) struct Plan {
    /// With the objective, the policy and the depth filled in.
    pub params: Params,
    pub loss: Loss,
    pub outputs: usize,
    /// The statistics of one tree.
    pub shape: Shape,
    /// A power of two near the size of the scores that are to be learnt.
    pub unit: f64,
    /// A power of two that is fine enough for the scores of every output.
    pub grid: f64,
    /// The least change of all rows' scores that is worth a tree without splits.
    pub least_shift: f64,
    pub constraints: Constraints,
    /// Whether the derivatives are the caller's own.
    pub is_custom: bool,
}

impl Plan {
    /// `choose` may fill in unset parameters once the loss is known.
    pub fn new(
        problem: &Problem<'_>,
        params: &Params,
        choose: impl FnOnce(&Goal, &mut Params),
    ) -> Result<Self> {
        params.validate()?;
        problem.validate()?;
        let mut params = params.clone();
        let goal = Goal::new(problem, &mut params)?;
        choose(&goal, &mut params);
        let Goal { loss, outputs, unit, fine_unit, hessian_unit } = goal;
        let grid = (unit / UNIT_STEPS).min(fine_unit / FINE_UNIT_STEPS);
        let least_shift = LEAST_SHIFT * fine_unit;
        if hessian_unit != 1.0 {
            let defaults = Params::default();
            params.reg_lambda.get_or_insert(defaults.reg_lambda() * hessian_unit);
            params.min_child_weight.get_or_insert(defaults.min_child_weight() * hessian_unit);
        }
        let constraints = Constraints::new(&params, &problem.training.features)?;
        if constraints.is_monotone() && loss == Loss::Softmax {
            let problem = "cannot hold for more than two classes, whose probabilities sum to 1";
            return Err(Error::parameter("monotone_constraints", problem));
        }
        let is_custom = problem.custom_loss.is_some();
        settle_growth(&mut params)?;
        let shape = match params.multiclass() {
            _ if outputs == 1 => Shape::new(1, Curvature::Diagonal),
            Multiclass::PerClass => Shape::new(1, Curvature::PerOutput),
            // Only softmax couples its outputs; every other Hessian is diagonal.
            Multiclass::Full if loss == Loss::Softmax => {
                check_full_hessian(&params, outputs, is_custom)?;
                Shape::new(outputs, Curvature::Full)
            }
            Multiclass::Diagonal | Multiclass::Full => Shape::new(outputs, Curvature::Diagonal),
        };
        Ok(Self { params, loss, outputs, shape, unit, grid, least_shift, constraints, is_custom })
    }

    /// The trees of one round.
    pub fn trees(&self) -> usize {
        self.outputs / self.shape.outputs
    }

    /// The outputs of a round's tree.
    pub fn outputs_of(&self, tree: usize) -> Range<usize> {
        tree * self.shape.outputs..(tree + 1) * self.shape.outputs
    }

    /// Whether each layer has statistics of its own, so that no histogram outlives it.
    pub fn refreshes_each_layer(&self) -> bool {
        self.params.layer_by_layer() || self.params.examples_per_layer.is_some()
    }

    pub fn is_oblivious(&self) -> bool {
        self.params.grow_policy() == GrowPolicy::Oblivious
    }

    /// Whether a test that splits `nodes` nodes for this gain may enter a growing tree.
    pub fn admits(&self, gain: f64, nodes: usize) -> bool {
        self.params.pruning() == Pruning::Post || gain > self.params.min_split_gain() * nodes as f64
    }

    /// Whether every candidate becomes a split, so that subtrees can grow apart.
    pub fn splits_every_candidate(&self) -> bool {
        let full_leaves = 1u64 << self.params.max_depth();
        !self.refreshes_each_layer()
            && !self.is_oblivious()
            && self.params.max_leaves.is_none_or(|leaves| u64::from(leaves) >= full_leaves)
    }

    pub fn key(&self, purpose: Purpose, round: u32) -> Key {
        Key::new(self.params.random_state(), purpose).with(round.into())
    }
}

/// Fills in the policy and the depth, and refuses the combinations that cannot work.
fn settle_growth(params: &mut Params) -> Result<()> {
    let layered = if params.layer_by_layer() {
        Some("layer_by_layer")
    } else {
        params.examples_per_layer.map(|_| "examples_per_layer")
    };
    if params.max_leaves.is_some() && layered.is_none() {
        params.grow_policy.get_or_insert(GrowPolicy::Leafwise);
    }
    let policy = params.grow_policy();
    match (policy, params.max_leaves) {
        (GrowPolicy::Leafwise, Some(_)) => params.max_depth = params.max_depth.or(Some(MAX_DEPTH)),
        (_, Some(leaves)) if params.max_depth.is_none() => {
            params.max_depth = Some(leaves.next_power_of_two().ilog2());
        }
        _ => {}
    }
    let conflict = |name: &str, other: &str| {
        Err(Error::parameter(name, format!("cannot be combined with {other}")))
    };
    match (policy, layered) {
        (GrowPolicy::Leafwise, Some(name)) => {
            conflict(name, "leafwise growth, which has no layers")
        }
        (GrowPolicy::Oblivious, _) if params.pruning() == Pruning::Post => {
            conflict("pruning", "oblivious trees unless it is `pre`")
        }
        (GrowPolicy::Oblivious, _) if params.max_depth() > MAX_OBLIVIOUS_DEPTH => {
            let problem = format!("must be at most {MAX_OBLIVIOUS_DEPTH} for oblivious trees");
            Err(Error::parameter("max_depth", problem))
        }
        _ if params.average_last_rounds.is_some() && params.average_last_share.is_some() => {
            conflict("average_last_rounds", "`average_last_share`")
        }
        _ => Ok(()),
    }
}

fn check_full_hessian(params: &Params, outputs: usize, is_custom: bool) -> Result<()> {
    if is_custom {
        return Err(Error::parameter("multiclass", "cannot be `full` with a custom loss"));
    }
    if params.reg_alpha() > 0.0 {
        return Err(Error::parameter("reg_alpha", "cannot be combined with a full Hessian"));
    }
    if outputs > MAX_FULL_OUTPUTS {
        let problem =
            format!("can be `full` for at most {MAX_FULL_OUTPUTS} classes, not {outputs}");
        return Err(Error::parameter("multiclass", problem));
    }
    Ok(())
}
