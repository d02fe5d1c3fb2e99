//! The trees, flattened for the three ways of running them.

use std::ops::Range;

use fearless_simd::dispatch;
use sapwood_core::simd;

use super::fan::{FAN_TREES, Fan};
use super::inputs::{Asker, EMPTY_SLOT, Inputs, Question};
use crate::{Ensemble, Tree};

/// Marks a [`Fork`]'s limit as a leaf's position among all. No slot is this high.
pub(super) const LEAF: u32 = 1 << 31;

/// A node for one row at a time: the row moves to `left`, or to the fork after it if the slot at
/// its `probe` is above the `limit`. A leaf leads to itself.
///
/// Each input has two probes. A missing value is below every limit at the first, and above every
/// split's at the second. Each set then has one, which is 0 if the row is in it and else 1.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Fork {
    pub probe: u32,
    pub limit: u32,
    pub left: u32,
}

/// A split for a block of rows. The leaves under it, counted from the left, are `first..end`,
/// and its right child's begin at `middle`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Gate {
    /// The rows in either of these masks go left.
    pub masks: [u32; 2],
    pub first: u32,
    pub middle: u32,
    pub end: u32,
}

/// A leaf's code is the Gray code of its place from the left, so neighbours differ in one bit.
#[derive(Clone, Debug)]
pub(super) struct FlatTree {
    /// Its position in the ensemble.
    pub position: usize,
    pub outputs: Range<usize>,
    /// Its gates, parents first.
    pub splits: Range<usize>,
    /// Its first fork.
    pub root: u32,
    /// The most splits above a leaf.
    pub depth: u32,
    /// Whether it has every node of every layer, in order, and one split for a whole layer.
    pub is_oblivious: bool,
    /// Where its contributions start, by code, then output.
    pub first_value: usize,
    /// Where its leaves start among all, by code. With one output, that is `first_value` too.
    pub first_leaf: usize,
}

impl FlatTree {
    /// Where the contributions of the leaf with this code start.
    #[inline(always)]
    pub fn values_of(&self, code: usize) -> usize {
        self.first_value + code * self.outputs.len()
    }

    pub fn code_bits(&self) -> usize {
        (self.splits.len() + 1).next_power_of_two().ilog2() as usize
    }
}

#[derive(Clone, Debug)]
pub(super) struct Program {
    pub inputs: Inputs,
    /// Trees with one output come first, grouped by it.
    pub trees: Vec<FlatTree>,
    /// The runs of those trees that have the same outputs.
    pub runs: Vec<Range<usize>>,
    pub forks: Vec<Fork>,
    /// One for each [`FAN_TREES`] trees, if they suit it.
    pub fans: Vec<Option<Fan>>,
    pub gates: Vec<Gate>,
    /// Ends in 256 spare values, so that any byte can index from any tree's first.
    pub values: Vec<f64>,
    pub leaf_nodes: Vec<u32>,
}

impl Program {
    pub fn new(ensemble: &Ensemble) -> Self {
        let mut order: Vec<(usize, &Tree)> = ensemble.trees.iter().enumerate().collect();
        order.sort_by_key(|(_, tree)| (tree.outputs.len(), tree.outputs.start));
        let mut asker = Asker::new(order.iter().map(|&(_, tree)| tree));
        let (mut parts, mut trees) = (Parts::default(), Vec::with_capacity(order.len()));
        let nodes: usize = order.iter().map(|(_, tree)| tree.nodes.len()).sum();
        parts.forks.reserve(nodes);
        parts.gates.reserve(nodes / 2);
        // Rounding to the grid is a library call at the lowest vector level.
        dispatch!(simd::level(), _ => for (position, tree) in order {
            trees.push(parts.add(ensemble, position, tree, &mut asker));
        });
        let Parts { forks, gates, mut values, leaf_nodes } = parts;
        values.extend([0.0; 256]);
        let inputs = asker.finish();
        let fans = trees.chunks(FAN_TREES).map(|it| Fan::new(it, &forks, &inputs.inputs)).collect();
        let mut end = 0;
        let runs = trees.chunk_by(|a, b| a.outputs == b.outputs).map(|run| {
            end += run.len();
            end - run.len()..end
        });
        Self { inputs, runs: runs.collect(), trees, forks, fans, gates, values, leaf_nodes }
    }
}

#[derive(Default)]
struct Parts {
    forks: Vec<Fork>,
    gates: Vec<Gate>,
    values: Vec<f64>,
    leaf_nodes: Vec<u32>,
}

impl Parts {
    #[inline(always)]
    fn add(
        &mut self,
        ensemble: &Ensemble,
        position: usize,
        tree: &Tree,
        asker: &mut Asker,
    ) -> FlatTree {
        let root = self.forks.len() as u32;
        let mut places = sized_places(tree);
        places[0].fork = root;
        self.forks.resize(self.forks.len() + tree.nodes.len(), Fork::default());
        let flat = FlatTree {
            position,
            outputs: tree.outputs.clone(),
            splits: self.gates.len()..self.gates.len() + tree.nodes.len() / 2,
            root,
            depth: places[0].height,
            is_oblivious: false,
            first_value: self.values.len(),
            first_leaf: self.leaf_nodes.len(),
        };
        let (codes, width) = (1 << flat.code_bits(), tree.outputs.len());
        self.values.resize(flat.first_value + codes * width, 0.0);
        self.leaf_nodes.resize(flat.first_leaf + codes, 0);
        let mut left = root + 1;
        for (index, node) in tree.nodes.iter().enumerate() {
            let Place { fork: place, first, leaves, .. } = places[index];
            let Some(branch) = &node.branch else {
                let code = (first ^ first >> 1) as usize;
                let limit = LEAF | (flat.first_leaf + code) as u32;
                self.forks[place as usize] = Fork { probe: 0, limit, left: place };
                self.leaf_nodes[flat.first_leaf + code] = index as u32;
                for (slot, &value) in
                    self.values[flat.first_value + code * width..].iter_mut().zip(tree.value(index))
                {
                    *slot = ensemble.contribution(tree.weight, value);
                }
                continue;
            };
            let (input, missing, question) = asker.ask(&branch.split);
            let (probe, limit, masks) = match question {
                Question::UpTo { last, missing_left: true } => (2 * input, last, [last, missing]),
                Question::UpTo { last, .. } => (2 * input + 1, last, [last, EMPTY_SLOT]),
                Question::Among(set) => {
                    let inputs = asker.inputs();
                    (2 * inputs.inputs.len() as u32 + set, 0, [inputs.slots() + set, EMPTY_SLOT])
                }
            };
            self.forks[place as usize] = Fork { probe, limit, left };
            let [one, other] = branch.children.map(|child| child as usize);
            let middle = first + places[one].leaves;
            self.gates.push(Gate { masks, first, middle, end: first + leaves });
            // Siblings get neighbouring forks.
            (places[one].fork, places[one].first) = (left, first);
            (places[other].fork, places[other].first) = (left + 1, middle);
            left += 2;
        }
        let gates = &self.gates[flat.splits.clone()];
        let is_oblivious = gates.len() + 1 == 1 << flat.depth.min(63)
            && (1..).zip(gates).all(|(node, gate): (usize, _)| {
                gate.end - gate.first == 1 << (flat.depth - node.ilog2())
                    && gate.masks == gates[(1 << node.ilog2()) - 1].masks
            });
        FlatTree { is_oblivious, ..flat }
    }
}

/// Where a node stands in its flattened tree.
#[derive(Clone, Copy)]
struct Place {
    fork: u32,
    /// The first leaf under it, counted from the left.
    first: u32,
    leaves: u32,
    /// The most splits between it and a leaf.
    height: u32,
}

/// Places with their leaves and heights. The rest is passed down from the root.
fn sized_places(tree: &Tree) -> Vec<Place> {
    let mut places = vec![Place { fork: 0, first: 0, leaves: 1, height: 0 }; tree.nodes.len()];
    for (index, node) in tree.nodes.iter().enumerate().rev() {
        if let Some(branch) = &node.branch {
            let [left, right] = branch.children.map(|child| places[child as usize]);
            places[index].leaves = left.leaves + right.leaves;
            places[index].height = 1 + left.height.max(right.height);
        }
    }
    places
}
