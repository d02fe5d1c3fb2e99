//! Builds a tree from any numbering of nodes, which need not be sound.

use std::collections::VecDeque;
use std::ops::Range;

use sapwood_boost::{Branch, Missing, Node, Rule, Split, Tree};

use crate::{Error, Result};

/// Far beyond what the libraries grow. Explaining a tree costs time with its depth.
const MAX_DEPTH: usize = 1000;

/// What a file says of one node.
pub(crate) enum Found<Id> {
    /// The training rows' weight, and a value for each output.
    Leaf { cover: f64, values: Vec<f64> },
    /// A gain that the file lacks is made up of the children's values.
    Fork { split: Split, gain: Option<f64>, children: [Id; 2] },
}

pub(crate) fn split(feature: u32, rule: Rule, missing_left: bool) -> Split {
    Split { feature, rule, missing: Missing::Null, missing_left }
}

/// Follows a tree from `root`, layer by layer. It has round 0 and weight 1.
///
/// Where nodes refer to each other by number, `find` must go through [`Visits`].
pub(crate) fn build<Id>(
    root: Id,
    outputs: Range<usize>,
    mut find: impl FnMut(Id) -> Result<Found<Id>>,
) -> Result<Tree> {
    let width = outputs.len();
    let mut tree = Tree { round: 0, weight: 1.0, outputs, nodes: Vec::new(), values: Vec::new() };
    let mut waiting = VecDeque::from([(root, 0)]);
    while let Some((id, depth)) = waiting.pop_front() {
        let next = tree.nodes.len() + 1 + waiting.len();
        match find(id)? {
            Found::Leaf { cover, values } if values.len() == width => {
                tree.nodes.push(Node { cover, gain: 0.0, branch: None });
                tree.values.extend(values);
            }
            Found::Leaf { .. } => return Err(Error::damaged("a leaf has too few or many values")),
            Found::Fork { .. } if depth == MAX_DEPTH => {
                return Err(Error::unsupported(format!("a tree deeper than {MAX_DEPTH}")));
            }
            Found::Fork { split, gain, children } => {
                waiting.extend(children.map(|child| (child, depth + 1)));
                let branch = Some(Branch { split, children: [next as u32, next as u32 + 1] });
                tree.nodes.push(Node { cover: 0.0, gain: gain.unwrap_or(f64::NAN), branch });
                tree.values.resize(tree.values.len() + width, 0.0);
            }
        }
    }
    sum_upwards(&mut tree);
    Ok(tree)
}

/// Gives each split its children's cover and their mean value.
fn sum_upwards(tree: &mut Tree) {
    let width = tree.outputs.len();
    for node in (0..tree.nodes.len()).rev() {
        let Some(Branch { children, .. }) = tree.nodes[node].branch else { continue };
        let [left, right] = children.map(|child| child as usize);
        let cover = tree.nodes[left].cover + tree.nodes[right].cover;
        let share = if cover > 0.0 { tree.nodes[left].cover / cover } else { 0.5 };
        let mut spread = 0.0;
        for output in 0..width {
            let [left, right] = [left, right].map(|child| tree.values[child * width + output]);
            tree.values[node * width + output] = share * left + (1.0 - share) * right;
            spread += share * (1.0 - share) * (left - right).powi(2);
        }
        let node = &mut tree.nodes[node];
        node.cover = cover;
        if !node.gain.is_finite() {
            node.gain = cover * spread;
        }
    }
}

/// Lets each of a file's nodes be reached once.
pub(crate) struct Visits(Vec<bool>);

impl Visits {
    pub(crate) fn new(count: usize) -> Self {
        Self(vec![false; count])
    }

    pub(crate) fn enter(&mut self, node: i64) -> Result<usize> {
        match usize::try_from(node).ok().and_then(|node| self.0.get_mut(node)) {
            Some(seen @ false) => *seen = true,
            Some(true) => return Err(Error::damaged("the nodes form a cycle, or share a child")),
            None => return Err(Error::damaged("a node refers to one that does not exist")),
        }
        Ok(node as usize)
    }
}
