//! A tree while it grows.

use std::sync::Arc;

use crate::bins::{Layout, Test};
use crate::constraints::Place;
use crate::plan::Plan;
use crate::protocol::{Finding, Path};
use crate::split::{Candidate, TreeFeatures, Values};
use crate::{Branch, Ensemble, GrowPolicy, Node, Pruning, Tree};

pub(super) struct OpenNode {
    place: Place,
    /// What the node predicts while it is a leaf, before the tree's weight.
    value: Values,
    /// What its latest step started from; empty for zero.
    start: Values,
    /// The shard's latest report, whose candidate a split takes over.
    pub finding: Finding,
    branch: Option<OpenBranch>,
}

struct OpenBranch {
    test: Test,
    gain: f64,
    /// The right child follows it.
    left: usize,
}

impl OpenNode {
    /// Its place as a shard needs it: with the value that its next step starts from.
    pub fn place(&self, plan: &Plan) -> Place {
        let mut place = self.place.clone();
        if plan.params.layer_by_layer() && plan.constraints.is_monotone() {
            place.origin = self.value.clone();
        }
        place
    }

    pub fn candidate(&self) -> Option<&Candidate> {
        self.finding.candidate.as_ref()
    }

    pub fn gain(&self) -> f64 {
        self.candidate().and_then(|candidate| candidate.gain).unwrap_or(0.0)
    }
}

pub(super) struct OpenTree {
    pub features: Arc<TreeFeatures>,
    pub weight: f64,
    /// Children are appended as their parents split, so that the numbering is the same however
    /// the shard went about it.
    pub nodes: Vec<OpenNode>,
    /// The positions of the leaves, ascending.
    pub leaves: Vec<usize>,
    /// The layers that split something, and all that were tried.
    pub layers: u32,
    pub attempts: u32,
    pub is_closed: bool,
    /// Whether it closed without a split, but with a step for all rows that is worth keeping.
    is_shift: bool,
}

impl OpenTree {
    pub fn new(features: Arc<TreeFeatures>, weight: f64, outputs: usize) -> Self {
        let zeros: Values = smallvec::smallvec![0.0; outputs];
        let finding = Finding {
            rows: 0,
            step: zeros.clone(),
            examined: false,
            candidate: None,
            children: None,
        };
        let root = OpenNode {
            place: Place::root(),
            value: zeros,
            start: Values::new(),
            finding,
            branch: None,
        };
        Self {
            features,
            weight,
            nodes: vec![root],
            leaves: vec![0],
            layers: 0,
            attempts: 0,
            is_closed: false,
            is_shift: false,
        }
    }

    /// Whether the tree, as it stands, adds anything to the scores.
    pub fn counts(&self) -> bool {
        self.nodes[0].branch.is_some() || self.is_shift
    }

    pub fn unexamined(&self) -> Vec<usize> {
        let leaves = self.leaves.iter().copied().filter(|_| !self.is_closed);
        leaves.filter(|&leaf| !self.nodes[leaf].finding.examined).collect()
    }

    pub fn forget_candidates(&mut self) {
        self.leaves.iter().for_each(|&leaf| self.nodes[leaf].finding.examined = false);
    }

    /// How many more leaves may be split.
    pub fn room(&self, plan: &Plan) -> usize {
        plan.params.max_leaves.map_or(usize::MAX, |leaves| leaves as usize - self.leaves.len())
    }

    /// The leaves that have a candidate, by descending gain; ties go to the earlier leaf.
    pub fn by_gain(&self) -> Vec<usize> {
        let mut leaves = self.splittable();
        leaves.sort_by(|&a, &b| self.nodes[b].gain().total_cmp(&self.nodes[a].gain()));
        leaves
    }

    fn splittable(&self) -> Vec<usize> {
        let leaves = self.leaves.iter().copied().filter(|_| !self.is_closed);
        leaves.filter(|&leaf| self.nodes[leaf].candidate().is_some()).collect()
    }

    /// The leaves that the next layer should split. Where a limit may cut the list short, the
    /// best come first.
    pub fn choose(&self, plan: &Plan) -> Vec<usize> {
        let (mut leaves, room) = (self.splittable(), self.room(plan));
        match plan.params.grow_policy() {
            GrowPolicy::Oblivious if leaves.len() > room => Vec::new(),
            GrowPolicy::Leafwise => {
                let best =
                    |&a: &usize, &b: &usize| self.nodes[b].gain().total_cmp(&self.nodes[a].gain());
                leaves.into_iter().min_by(best).into_iter().collect()
            }
            _ => {
                if leaves.len() > room || plan.params.max_features_used.is_some() {
                    leaves = self.by_gain();
                    leaves.truncate(room);
                }
                leaves
            }
        }
    }

    /// Adds a layer that splits the `chosen` leaves, whose children the shard has reported.
    ///
    /// Layer by layer, each leaf adds `share` of its Newton step to its value, split or not.
    pub fn add_layer(&mut self, plan: &Plan, layout: &Layout, mut chosen: Vec<usize>, share: f64) {
        let stepped = |place: &Place, value: &Values, step: &Values| -> Values {
            if !plan.params.layer_by_layer() {
                return step.clone();
            }
            let mut value: Values =
                value.iter().zip(step).map(|(it, step)| it + share * step).collect();
            place.hold(&mut value);
            value
        };
        chosen.sort_unstable();
        self.leaves.retain(|leaf| chosen.binary_search(leaf).is_err());
        if plan.params.layer_by_layer() {
            for &leaf in &self.leaves {
                let node = &mut self.nodes[leaf];
                node.start.clone_from(&node.value);
                node.value = stepped(&node.place, &node.value, &node.finding.step);
            }
        }
        for &leaf in &chosen {
            let left = self.nodes.len();
            let parent = &mut self.nodes[leaf];
            let (Some(candidate), Some(findings)) =
                (parent.finding.candidate.take(), parent.finding.children.take())
            else {
                unreachable!("a chosen leaf has a candidate, and its children are known");
            };
            let before = parent.value.clone();
            // Pruning may make the node a leaf again, and a child may be too small for a value.
            if plan.params.layer_by_layer() || leaf == 0 {
                parent.value = stepped(&parent.place, &before, &parent.finding.step);
            }
            let Candidate { test, gain, .. } = candidate;
            let values = findings.each_ref().map(|finding| match gain {
                Some(_) => stepped(&parent.place, &before, &finding.step),
                None => parent.value.clone(),
            });
            let places =
                plan.constraints.children(layout, &parent.place, &test, [&values[0], &values[1]]);
            parent.branch = Some(OpenBranch { test, gain: gain.unwrap_or(0.0), left });
            let parent_value = parent.value.clone();
            for ((place, mut value), finding) in places.into_iter().zip(values).zip(*findings) {
                let smoothing = plan.params.leaf_smoothing();
                if smoothing > 0.0 {
                    let share = smoothing / (smoothing + f64::from(finding.rows));
                    value
                        .iter_mut()
                        .zip(&parent_value)
                        .for_each(|(it, parent)| *it += share * (parent - *it));
                    place.hold(&mut value);
                }
                let start =
                    if plan.params.layer_by_layer() { before.clone() } else { Values::new() };
                self.nodes.push(OpenNode { place, value, start, finding, branch: None });
            }
            self.leaves.extend([left, left + 1]);
        }
        self.layers += u32::from(!chosen.is_empty());
    }

    /// Ends growth. Post-pruning undoes, from the bottom up, the splits that did not pay.
    pub fn close(&mut self, plan: &Plan) {
        self.is_closed = true;
        if plan.params.pruning() == Pruning::Post {
            self.prune(plan);
        }
        // Without this, scores that are all off by the same amount could stay so for ever: under
        // an L2 penalty, every split of such rows loses.
        let root = &mut self.nodes[0];
        if root.branch.is_none() {
            if self.layers == 0 {
                root.value.clone_from(&root.finding.step);
            }
            self.is_shift = root.value.iter().any(|value| value.abs() > plan.least_shift);
            self.layers = self.layers.max(1);
        }
    }

    fn prune(&mut self, plan: &Plan) {
        for node in (0..self.nodes.len()).rev() {
            if let Some(OpenBranch { gain, left, .. }) = self.nodes[node].branch
                && gain <= plan.params.min_split_gain()
                && self.nodes[left..=left + 1].iter().all(|child| child.branch.is_none())
            {
                self.nodes[node].branch = None;
                self.leaves.retain(|&leaf| leaf != left && leaf != left + 1);
                self.leaves.push(node);
            }
        }
    }

    /// The paths of the leaves that have the rows for a value of their own, ascending, each with
    /// its position.
    pub fn filled_leaves(&self, plan: &Plan) -> Vec<(Path, usize)> {
        let is_filled = |leaf: &&usize| {
            self.nodes[**leaf].finding.rows >= plan.params.min_child_samples().max(1)
        };
        let leaves = self.leaves.iter().filter(|_| self.counts()).filter(is_filled);
        let mut leaves: Vec<_> = leaves.map(|&leaf| (self.nodes[leaf].place.path, leaf)).collect();
        leaves.sort_unstable();
        leaves
    }

    /// Replaces a leaf's latest step with `share` of the quantile of its residuals, under the same
    /// penalties: its rows stand in for its Hessian.
    pub fn settle(&mut self, plan: &Plan, leaf: usize, quantiles: &[f64], share: f64) {
        let (node, params) = (&mut self.nodes[leaf], &plan.params);
        let rows = f64::from(node.finding.rows);
        let kept = share * rows / (rows + params.reg_lambda() + params.leaf_smoothing());
        for (output, (value, quantile)) in node.value.iter_mut().zip(quantiles).enumerate() {
            let step = (quantile.abs() - params.reg_alpha() / rows).max(0.0).copysign(*quantile);
            *value = node.start.get(output).unwrap_or(&0.0) + kept * step;
        }
        node.place.hold(&mut node.value);
    }

    /// What each leaf adds to the scores, by ascending path.
    pub fn credits(&self, ensemble: &Ensemble) -> Vec<(Path, Values)> {
        let weight = if self.counts() { self.weight } else { 0.0 };
        let credit = |&leaf: &usize| {
            let OpenNode { place, value, .. } = &self.nodes[leaf];
            (place.path, value.iter().map(|&value| ensemble.contribution(weight, value)).collect())
        };
        let mut credits: Vec<(Path, Values)> = self.leaves.iter().map(credit).collect();
        credits.sort_unstable_by_key(|credit| credit.0);
        credits
    }

    /// The tree in its stored form, without the nodes that pruning cut off.
    pub fn to_tree(&self, layout: &Layout, round: u32, outputs: std::ops::Range<usize>) -> Tree {
        const CUT_OFF: u32 = u32::MAX;
        let mut numbers = vec![CUT_OFF; self.nodes.len()];
        numbers[0] = 0;
        let branches = self.nodes.iter().filter_map(|node| node.branch.as_ref());
        branches.for_each(|branch| numbers[branch.left..=branch.left + 1].fill(0));
        let kept = numbers.iter_mut().filter(|number| **number != CUT_OFF);
        kept.zip(0..).for_each(|(number, next)| *number = next);

        let mut tree =
            Tree { round, weight: self.weight, outputs, nodes: Vec::new(), values: Vec::new() };
        tree.nodes.reserve_exact(2 * self.leaves.len() - 1);
        for (node, _) in self.nodes.iter().zip(&numbers).filter(|(_, number)| **number != CUT_OFF) {
            tree.values.extend_from_slice(&node.value);
            tree.nodes.push(Node {
                cover: node.finding.rows.into(),
                gain: node.branch.as_ref().map_or(0.0, |branch| branch.gain),
                branch: node.branch.as_ref().map(|OpenBranch { test, left, .. }| Branch {
                    split: layout.features[test.feature].split(test),
                    children: [numbers[*left], numbers[left + 1]],
                }),
            });
        }
        // Layers grown from different rows counted differently.
        for node in (0..tree.nodes.len()).rev() {
            if let Some(Branch { children, .. }) = tree.nodes[node].branch {
                tree.nodes[node].cover =
                    children.iter().map(|&it| tree.nodes[it as usize].cover).sum();
            }
        }
        tree
    }
}
