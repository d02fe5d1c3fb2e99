use std::ops::Range;

use super::{Rule, Split, Threshold};

/// A node's split and its two children.
#[derive(Clone, Debug, PartialEq)]
pub struct Branch {
    /// The question.
    pub split: Split,
    /// The positions of the left and the right child, both after their parent's.
    pub children: [u32; 2],
}

/// One node of a [`Tree`].
#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    /// The training rows that reached the node. A parent's is the sum of its children's.
    pub cover: f64,
    /// Twice the drop in the loss that the split promised; 0 for a leaf.
    pub gain: f64,
    /// `None` for a leaf.
    pub branch: Option<Branch>,
}

/// A binary tree with a vector of values at every node.
#[derive(Clone, Debug, PartialEq)]
pub struct Tree {
    /// The boosting round that grew it, from 0. A round may grow one tree for each output.
    pub round: u32,
    /// Multiplies the values.
    pub weight: f64,
    /// The ensemble's outputs that the values belong to.
    pub outputs: Range<usize>,
    /// The root comes first.
    pub nodes: Vec<Node>,
    /// `outputs.len()` values for each node in turn.
    pub values: Vec<f64>,
}

impl Tree {
    /// The values of one node.
    pub fn value(&self, node: usize) -> &[f64] {
        &self.values[node * self.outputs.len()..][..self.outputs.len()]
    }

    /// The splits, in node order.
    pub fn splits(&self) -> impl Iterator<Item = &Split> {
        self.nodes.iter().filter_map(|node| Some(&node.branch.as_ref()?.split))
    }

    /// The number of leaves.
    pub fn leaves(&self) -> usize {
        self.nodes.len().div_ceil(2)
    }

    /// The number of splits on the longest path from the root.
    pub fn depth(&self) -> usize {
        let mut depths = vec![0; self.nodes.len()];
        for (index, node) in self.nodes.iter().enumerate() {
            for &child in node.branch.iter().flat_map(|branch| &branch.children) {
                depths[child as usize] = depths[index] + 1;
            }
        }
        depths.into_iter().max().unwrap_or(0)
    }

    /// Names an invariant of the form that the tree breaks. `suits` says whether a split fits its
    /// feature.
    pub(super) fn fault(
        &self,
        outputs: usize,
        suits: impl Fn(&Split) -> bool,
    ) -> Option<&'static str> {
        const NOT_FINITE: &str = "holds a number that is not finite, or a negative cover";
        if self.outputs.is_empty() || self.outputs.end > outputs {
            return Some("has outputs that the model lacks");
        }
        if self.nodes.is_empty()
            || self.nodes.len().checked_mul(self.outputs.len()) != Some(self.values.len())
        {
            return Some("does not have one value for each node and output");
        }
        if !self.values.iter().fold(true, |all, value| all & (value * self.weight).is_finite()) {
            return Some(NOT_FINITE);
        }
        let mut has_parent = vec![false; self.nodes.len()];
        for (index, node) in self.nodes.iter().enumerate() {
            if !(node.cover >= 0.0 && (node.cover + node.gain).is_finite()) {
                return Some(NOT_FINITE);
            }
            let Some(Branch { split, children }) = &node.branch else { continue };
            for &child in children {
                match has_parent.get_mut(child as usize) {
                    Some(seen) if !*seen && child as usize > index => *seen = true,
                    _ => return Some("has a child that is absent, shared or before its parent"),
                }
            }
            match &split.rule {
                Rule::AtMost(Threshold::Float(it)) if it.is_nan() => {
                    return Some("has a NaN threshold");
                }
                Rule::Levels(levels) if !levels.is_sorted_by(|a, b| a < b) => {
                    return Some("has levels out of order");
                }
                _ if !suits(split) => return Some("has a split that does not suit its feature"),
                _ => {}
            }
        }
        has_parent[1..].contains(&false).then_some("has a node without a parent")
    }
}
