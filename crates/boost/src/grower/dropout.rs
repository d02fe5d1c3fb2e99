//! Leaves earlier trees out of a round, and shares their weight with the new one.

use sapwood_core::random::Purpose;

use crate::bins::Layout;
use crate::plan::Plan;
use crate::protocol::{Replayed, ReplayedNode};
use crate::{Ensemble, Tree};

/// The positions of the trees that `round` leaves out. A round's trees are dropped together.
///
/// A tree taken over from other data stays in if its thresholds cut through these bins.
pub(super) fn draw(plan: &Plan, layout: &Layout, ensemble: &Ensemble, round: u32) -> Vec<usize> {
    let key = plan.key(Purpose::Dropout, round);
    if plan.params.dropout() == 0.0 || key.uniform(0) < plan.params.skip_dropout() {
        return Vec::new();
    }
    let is_dropped = |tree: &Tree| {
        key.uniform(u64::from(tree.round) + 1) < plan.params.dropout()
            && tree.outputs.len() == plan.shape.outputs
            && tree.splits().all(|split| layout.test(split).is_some())
    };
    (0..ensemble.trees.len()).filter(|&tree| is_dropped(&ensemble.trees[tree])).collect()
}

/// With k trees of total weight S left out, the new tree's weight is S / (k + 1), and each of
/// theirs is multiplied by k / (k + 1). Returns both numbers.
pub(super) fn share_weight(dropped: impl Iterator<Item = f64>) -> Option<(f64, f64)> {
    let (count, total) =
        dropped.fold((0.0, 0.0), |(count, total), weight| (count + 1.0, total + weight));
    (count > 0.0).then(|| (total / (count + 1.0), count / (count + 1.0)))
}

/// A dropped tree in terms of bins, with its contributions times `sign`.
pub(super) fn replayed(layout: &Layout, ensemble: &Ensemble, tree: &Tree, sign: f64) -> Replayed {
    let node = |(index, node): (usize, &crate::Node)| match &node.branch {
        Some(branch) => {
            let test =
                layout.test(&branch.split).expect("only trees that fit the bins are dropped");
            ReplayedNode::Branch(test, branch.children)
        }
        None => {
            let contribution = |&value: &f64| sign * ensemble.contribution(tree.weight, value);
            ReplayedNode::Leaf(tree.value(index).iter().map(contribution).collect())
        }
    };
    Replayed {
        first_output: tree.outputs.start,
        nodes: tree.nodes.iter().enumerate().map(node).collect(),
    }
}
