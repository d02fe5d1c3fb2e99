//! The leaves that a search may return, and the nodes that lead to them.

use super::Shape;

/// A set of nodes in which an inner node is present exactly when one of its leaves is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mask(Vec<u64>);

impl Mask {
    /// Every node.
    pub fn all(shape: &Shape) -> Self {
        Self(vec![u64::MAX; shape.codes().len().div_ceil(64)])
    }

    /// The leaves of these ranks.
    pub fn only(shape: &Shape, ranks: impl IntoIterator<Item = u32>) -> Self {
        let mut mask = Self(vec![0; shape.codes().len().div_ceil(64)]);
        for node in ranks.into_iter().flat_map(|rank| shape.path(shape.leaves().start + rank)) {
            mask.0[node as usize / 64] |= 1 << (node % 64);
        }
        mask
    }

    /// Takes out the leaf of this rank.
    pub fn remove(&mut self, shape: &Shape, rank: u32) {
        for node in shape.path(shape.leaves().start + rank) {
            self.0[node as usize / 64] &= !(1 << (node % 64));
            if node > 0 && shape.children(shape.parent(node)).any(|sibling| self.has(sibling)) {
                break;
            }
        }
    }

    /// Whether a node is present.
    #[inline]
    pub fn has(&self, node: u32) -> bool {
        self.0[node as usize / 64] >> (node % 64) & 1 == 1
    }
}
