//! A tree as a list of edges, with the constants that all rows share.
//!
//! Along a path, a column has a share `z` of the cover (the product of its edges' shares), and
//! `o`, which is 1 if the row follows all of its edges and 0 otherwise. With
//! `a(t) = t o + (1 - t) z`, a leaf of value `v` gives the column the Shapley value
//!
//! ```text
//! v ∫ s(t) ∏ a(t) dt  over 0..1,  where s(t) = (o - z) / a(t)
//! ```
//!
//! and the product is over the path's columns. Two columns interact by half the same integral
//! with both their `s`. The integrand is a polynomial of a degree below the number of columns, so
//! quadrature on half as many points is exact.
//!
//! An edge multiplies the product by the change in its column's `a`, and is credited with the
//! change in `s` for all the leaves below it. Those changes add up to each leaf's own `s`, so a
//! column may recur on a path at no extra cost.

use super::quadrature::{self, Point};
use crate::Tree;

/// The step from a split to one of its children.
#[derive(Clone, Copy, Debug)]
pub(super) struct Edge {
    /// The child.
    pub node: usize,
    pub is_leaf: bool,
    pub is_left: bool,
    /// The split's position among the tree's splits.
    pub split: usize,
    /// The child's depth, from 1.
    pub depth: usize,
    /// The position of the split's column among the columns in use.
    pub player: usize,
    /// The depth of the last edge above with the same column, or 0.
    pub earlier: usize,
    /// The child's share of the split's cover.
    pub share: f64,
    /// The column's `z` above and below this edge.
    z: [f64; 2],
    /// The distinct columns on the path down to the child.
    players: usize,
}

/// An edge at one point of the quadrature. Each pair is for a row that has followed the column's
/// edges so far, and that now strays or follows. For a row that strayed earlier, the factor is
/// [`Edge::share`] and the credit is zero.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sample {
    /// The ratio of the new `a` to the old.
    pub factor: [f64; 2],
    /// The change in `s`.
    pub credit: [f64; 2],
}

/// One tree at a time, in memory that is reused.
#[derive(Default)]
pub(super) struct Edges {
    /// Depth first, left before right.
    pub list: Vec<Edge>,
    /// For each edge, then each point.
    pub samples: Vec<Sample>,
    pub depth: usize,
    point_count: usize,
    /// The quadratures met so far, by their number of points.
    rules: Vec<Vec<Point>>,
}

/// The shares of a split's cover that its children have. They are even where no row came.
pub(super) fn shares(tree: &Tree, children: [u32; 2]) -> [f64; 2] {
    let covers = children.map(|child| tree.nodes[child as usize].cover);
    let total = covers[0] + covers[1];
    covers.map(|cover| if total > 0.0 { cover / total } else { 0.5 })
}

impl Edges {
    pub fn points(&self) -> &[Point] {
        &self.rules[self.point_count]
    }

    /// `players` gives the player of each of the tree's splits.
    pub fn load(&mut self, tree: &Tree, players: &[u32]) {
        self.list_edges(tree, players);
        self.depth = self.list.iter().map(|edge| edge.depth).max().unwrap_or(0);
        let count = self.list.iter().map(|edge| edge.players).max().unwrap_or(0).div_ceil(2);
        self.point_count = count;
        self.rules.resize(self.rules.len().max(count + 1), Vec::new());
        if self.rules[count].is_empty() {
            self.rules[count] = quadrature::points(count);
        }
        self.samples.clear();
        for &Edge { z: [above, below], .. } in &self.list {
            self.samples.extend(self.rules[count].iter().map(|&Point { at, .. }| {
                let rest = 1.0 - at;
                let (per_old, new) = (1.0 / (at + rest * above), at + rest * below);
                let old_s = (1.0 - above) * per_old;
                Sample {
                    factor: [rest * below * per_old, new * per_old],
                    credit: [-1.0 / rest - old_s, (1.0 - below) / new - old_s],
                }
            }));
        }
    }

    fn list_edges(&mut self, tree: &Tree, players: &[u32]) {
        let mut splits = 0..;
        let split_at =
            tree.nodes.iter().map(|node| node.branch.as_ref().and_then(|_| splits.next()));
        let split_at: Vec<Option<usize>> = split_at.collect();
        self.list.clear();
        let (mut path, mut pending) = (Vec::<Edge>::new(), Vec::new());
        let mut node = 0;
        loop {
            if let (Some(branch), Some(split)) = (&tree.nodes[node].branch, split_at[node]) {
                let player = players[split] as usize;
                let earlier = path.iter().rfind(|edge| edge.player == player);
                let above = earlier.map_or(1.0, |edge| edge.z[1]);
                let shares = shares(tree, branch.children);
                pending.extend([1, 0].map(|side| Edge {
                    node: branch.children[side] as usize,
                    is_leaf: split_at[branch.children[side] as usize].is_none(),
                    is_left: side == 0,
                    split,
                    depth: path.len() + 1,
                    player,
                    earlier: earlier.map_or(0, |edge| edge.depth),
                    share: shares[side],
                    z: [above, above * shares[side]],
                    players: path.last().map_or(0, |edge| edge.players)
                        + usize::from(earlier.is_none()),
                }));
            }
            let Some(edge) = pending.pop() else { return };
            path.truncate(edge.depth - 1);
            path.push(edge);
            self.list.push(edge);
            node = edge.node;
        }
    }
}
