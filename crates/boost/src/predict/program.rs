//! The trees, flattened for the two ways of running them.

use std::ops::Range;

use super::inputs::{Asker, EMPTY_SLOT, Inputs, Question};
use crate::{Ensemble, Tree};

/// Marks a [`Fork`]'s child as a leaf's code.
pub(super) const LEAF: u32 = 1 << 31;
/// Marks a [`Fork`] as asking about a set, whose position is in `span`.
pub(super) const AMONG: u32 = u32::MAX;

/// A split for one row at a time: left if its slot is within `low..=low + span`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Fork {
    pub input: u32,
    pub low: u32,
    pub span: u32,
    pub children: [u32; 2],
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
    /// Its forks and its gates, parents first.
    pub splits: Range<usize>,
    /// The first fork, or the only leaf.
    pub root: u32,
    /// Where its contributions start, by code, then output.
    pub first_value: usize,
    /// Where its leaves' node numbers start, by code.
    pub first_node: usize,
}

impl FlatTree {
    pub fn code_bits(&self) -> usize {
        (self.splits.len() + 1).next_power_of_two().ilog2() as usize
    }
}

#[derive(Clone, Debug)]
pub(super) struct Program {
    pub inputs: Inputs,
    /// Trees with one output come first, grouped by it.
    pub trees: Vec<FlatTree>,
    pub forks: Vec<Fork>,
    pub gates: Vec<Gate>,
    /// Ends in 256 spare values, so that any byte can index from any tree's first.
    pub values: Vec<f64>,
    pub leaf_nodes: Vec<u32>,
}

impl Program {
    pub fn new(ensemble: &Ensemble) -> Self {
        let mut asker = Asker::new(ensemble);
        let mut parts = Parts::default();
        let mut order: Vec<(usize, &Tree)> = ensemble.trees.iter().enumerate().collect();
        order.sort_by_key(|(_, tree)| (tree.outputs.len(), tree.outputs.start));
        let trees = order
            .into_iter()
            .map(|(position, tree)| parts.add(ensemble, position, tree, &mut asker));
        let trees = trees.collect();
        let Parts { forks, gates, mut values, leaf_nodes } = parts;
        values.extend([0.0; 256]);
        Self { inputs: asker.finish(), trees, forks, gates, values, leaf_nodes }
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
    fn add(
        &mut self,
        ensemble: &Ensemble,
        position: usize,
        tree: &Tree,
        asker: &mut Asker,
    ) -> FlatTree {
        let spans = leaf_spans(tree);
        let code = |node: usize| spans[node].start ^ spans[node].start >> 1;
        let mut next_fork = self.forks.len() as u32..;
        let targets: Vec<u32> = (tree.nodes.iter().enumerate())
            .map(|(index, node)| {
                node.branch.as_ref().and_then(|_| next_fork.next()).unwrap_or(LEAF | code(index))
            })
            .collect();
        let flat = FlatTree {
            position,
            outputs: tree.outputs.clone(),
            splits: self.forks.len()..next_fork.start as usize,
            root: targets[0],
            first_value: self.values.len(),
            first_node: self.leaf_nodes.len(),
        };
        let (codes, width) = (1 << flat.code_bits(), tree.outputs.len());
        self.values.resize(flat.first_value + codes * width, 0.0);
        self.leaf_nodes.resize(flat.first_node + codes, 0);
        for (index, node) in tree.nodes.iter().enumerate() {
            let Some(branch) = &node.branch else {
                let code = code(index) as usize;
                self.leaf_nodes[flat.first_node + code] = index as u32;
                for (slot, &value) in
                    self.values[flat.first_value + code * width..].iter_mut().zip(tree.value(index))
                {
                    *slot = ensemble.contribution(tree.weight, value);
                }
                continue;
            };
            let (input, missing, question) = asker.ask(&branch.split);
            let (low, span, masks) = match question {
                Question::UpTo { last, missing_left: true } => {
                    (missing, last - missing, [last, missing])
                }
                Question::UpTo { last, .. } => {
                    (missing + 1, last - missing - 1, [last, EMPTY_SLOT])
                }
                Question::Among(set) => (AMONG, set, [asker.slots() + set, EMPTY_SLOT]),
            };
            let children = branch.children.map(|child| targets[child as usize]);
            self.forks.push(Fork { input, low, span, children });
            let middle = spans[branch.children[1] as usize].start;
            self.gates.push(Gate {
                masks,
                first: spans[index].start,
                middle,
                end: spans[index].end,
            });
        }
        flat
    }
}

/// The leaves under each node, counted from the left.
fn leaf_spans(tree: &Tree) -> Vec<Range<u32>> {
    let children =
        |node: usize| Some(tree.nodes[node].branch.as_ref()?.children.map(|it| it as usize));
    let mut counts = vec![1; tree.nodes.len()];
    for node in (0..tree.nodes.len()).rev() {
        counts[node] = children(node).map_or(1, |[left, right]| counts[left] + counts[right]);
    }
    let mut spans = vec![0..counts[0]; tree.nodes.len()];
    for node in 0..tree.nodes.len() {
        if let Some([left, right]) = children(node) {
            let Range { start, end } = spans[node];
            (spans[left], spans[right]) = (start..start + counts[left], start + counts[left]..end);
        }
    }
    spans
}
