//! Walks every edge of a tree for a tile of rows at once, one row a vector lane.
//!
//! Rows differ only in which constants they select, so the walk has no branch that depends on
//! them, and a row gets the same bits in any tile and at any vector level.

use bytemuck::{Pod, Zeroable};
use fearless_simd::{f64x8, mask64x8, prelude::*};
use fearless_simd_macros::simd;

use super::edges::{Edges, Sample};

pub(super) const TILE_ROWS: usize = 32;
const VECTORS: usize = TILE_ROWS / 8;

/// One number for each row of a tile.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub(super) struct Tile(pub [[f64; 8]; VECTORS]);

/// Where the sum for two players is kept. A player's own Shapley value is its pair with itself.
#[inline(always)]
pub(super) fn pair(first: usize, second: usize) -> usize {
    let (low, high) = (first.min(second), first.max(second));
    high * (high + 1) / 2 + low
}

/// One output of one tree, on one tile.
pub(super) struct Visit<'a> {
    pub edges: &'a Edges,
    /// For each split, the rows that go left.
    pub left: &'a [u32],
    /// For each node, what it adds to the score.
    pub values: &'a [f64],
    /// Whether the sums are by [`pair`], rather than by player.
    pub interactions: bool,
}

/// An edge on the way from the root to the walk's node.
#[derive(Clone, Copy, Default)]
struct Step {
    edge: usize,
    /// The rows that followed all the earlier edges of its column.
    before: u32,
    /// Those of them that follow this one too.
    after: u32,
}

/// A thread's working memory. Tiles are by depth, then point.
#[derive(Default)]
pub(super) struct Walk {
    path: Vec<Step>,
    /// The product of the factors down to each node of the path.
    products: Vec<Tile>,
    /// That product times the value, summed over the node's leaves that have been walked.
    leaf_sums: Vec<Tile>,
}

#[inline(always)]
fn masks<S: Simd>(simd: S, rows: u32) -> [mask64x8<S>; VECTORS] {
    let mut masks = [mask64x8::from_bitmask(simd, 0); VECTORS];
    for (vector, mask) in masks.iter_mut().enumerate() {
        *mask = mask64x8::from_bitmask(simd, u64::from(rows >> (8 * vector)));
    }
    masks
}

#[inline(always)]
fn choose<S: Simd>(simd: S, follows: mask64x8<S>, [stray, follow]: [f64; 2]) -> f64x8<S> {
    follows.select(f64x8::splat(simd, follow), f64x8::splat(simd, stray))
}

/// Adds `amounts` to the `rows` of a tile.
#[inline(always)]
fn add<S: Simd>(simd: S, tile: &mut Tile, rows: u32, amounts: [f64x8<S>; VECTORS]) {
    for ((lanes, mask), amount) in tile.0.iter_mut().zip(masks(simd, rows)).zip(amounts) {
        let old = f64x8::load_array_ref(simd, lanes);
        mask.select(old + amount, old).store_array(lanes);
    }
}

impl Walk {
    pub fn prepare(&mut self, edges: &Edges) {
        let points = edges.points();
        let tiles = self.products.len().max((edges.depth + 1) * points.len());
        self.products.resize(tiles, Tile::zeroed());
        self.leaf_sums.resize(tiles, Tile::zeroed());
        self.path.resize(edges.depth + 1, Step::default());
        self.path[0].after = u32::MAX;
        for (root, point) in self.products.iter_mut().zip(points) {
            *root = Tile([[point.weight; 8]; VECTORS]);
        }
    }

    /// Adds the tree's credits to `sums`.
    #[simd]
    pub fn run<S: Simd>(&mut self, simd: S, visit: &Visit<'_>, sums: &mut [Tile]) {
        let list = &visit.edges.list;
        for (index, edge) in list.iter().enumerate() {
            self.descend(simd, visit, index);
            let next_depth = list.get(index + 1).map_or(1, |next| next.depth);
            for depth in (next_depth..edge.depth + 1).rev() {
                self.ascend(simd, visit, depth, sums);
                if visit.interactions {
                    self.credit_pairs(simd, visit, depth, sums);
                }
            }
        }
    }

    #[inline(always)]
    fn descend<S: Simd>(&mut self, simd: S, visit: &Visit<'_>, index: usize) {
        let (edge, samples) = (&visit.edges.list[index], visit.samples(index));
        let left = visit.left[edge.split];
        let before = self.path[edge.earlier].after;
        let after = before & if edge.is_left { left } else { !left };
        self.path[edge.depth] = Step { edge: index, before, after };

        let start = edge.depth * samples.len();
        let (above, below) = self.products.split_at_mut(start);
        let (targets, scale) = match edge.is_leaf {
            true => (&mut self.leaf_sums[start..], visit.values[edge.node]),
            false => (below, 1.0),
        };
        let (before, after) = (masks(simd, before), masks(simd, after));
        let strayed = f64x8::splat(simd, scale * edge.share);
        for ((sample, parent), target) in
            samples.iter().zip(&above[start - samples.len()..]).zip(targets)
        {
            let factors = [scale * sample.factor[0], scale * sample.factor[1]];
            for vector in 0..VECTORS {
                let factor = before[vector].select(choose(simd, after[vector], factors), strayed);
                let product = f64x8::load_array_ref(simd, &parent.0[vector]) * factor;
                product.store_array(&mut target.0[vector]);
            }
        }
    }

    /// Credits the edge at this depth, whose leaves have all been walked.
    #[inline(always)]
    fn ascend<S: Simd>(&mut self, simd: S, visit: &Visit<'_>, depth: usize, sums: &mut [Tile]) {
        let step = self.path[depth];
        let (edge, samples) = (&visit.edges.list[step.edge], visit.samples(step.edge));
        let (above, below) = self.leaf_sums.split_at_mut(depth * samples.len());
        let parents = &mut above[(depth - 1) * samples.len()..];
        let after = masks(simd, step.after);
        let mut credits = [f64x8::splat(simd, 0.0); VECTORS];
        for ((sample, own), parent) in samples.iter().zip(&*below).zip(parents) {
            for vector in 0..VECTORS {
                let mut sum = f64x8::load_array_ref(simd, &own.0[vector]);
                credits[vector] += sum * choose(simd, after[vector], sample.credit);
                if !edge.is_left {
                    sum += f64x8::load_array_ref(simd, &parent.0[vector]);
                }
                sum.store_array(&mut parent.0[vector]);
            }
        }
        let slot = if visit.interactions { pair(edge.player, edge.player) } else { edge.player };
        add(simd, &mut sums[slot], step.before, credits);
    }

    /// Credits the edge at this depth jointly with each edge above it.
    #[inline(always)]
    fn credit_pairs<S: Simd>(&self, simd: S, visit: &Visit<'_>, depth: usize, sums: &mut [Tile]) {
        let step = self.path[depth];
        let (player, samples) = (visit.edges.list[step.edge].player, visit.samples(step.edge));
        let after = masks(simd, step.after);
        for other in &self.path[1..depth] {
            let partner = visit.edges.list[other.edge].player;
            if partner == player {
                continue;
            }
            let other_after = masks(simd, other.after);
            let mut credits = [f64x8::splat(simd, 0.0); VECTORS];
            let both = samples.iter().zip(visit.samples(other.edge));
            for ((own, theirs), sum) in both.zip(&self.leaf_sums[depth * samples.len()..]) {
                for vector in 0..VECTORS {
                    credits[vector] += f64x8::load_array_ref(simd, &sum.0[vector])
                        * choose(simd, after[vector], own.credit)
                        * choose(simd, other_after[vector], theirs.credit);
                }
            }
            add(simd, &mut sums[pair(player, partner)], step.before & other.before, credits);
        }
    }
}

impl Visit<'_> {
    #[inline(always)]
    fn samples(&self, edge: usize) -> &[Sample] {
        let points = self.edges.points().len();
        &self.edges.samples[edge * points..][..points]
    }
}
