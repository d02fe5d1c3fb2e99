//! The layer-wise sampler of TDM (Zhu et al. 2018): a target's path, and negatives on each level.

use std::ops::Range;

use sapwood_core::random::Key;
use sapwood_core::{Error, Result, threads};

use crate::draws::{Draw, below};
use crate::{Shape, Tree};

/// The most negatives on one level.
const MAX_NEGATIVES: usize = u16::MAX as usize;

/// How many values one thread writes at a time.
const BLOCK_VALUES: usize = 1 << 16;

/// Stands for the rank of an item that is not in the tree, and for padding.
pub const NO_ITEM: u32 = u32::MAX;

/// Which rows each target gives.
#[derive(Clone, Debug)]
pub struct Sampler {
    /// From the leaves up.
    layers: Vec<Layer>,
    key: Key,
}

#[derive(Clone, Debug)]
struct Layer {
    nodes: Range<u32>,
    negatives: usize,
}

impl Sampler {
    /// `counts[i]` negatives on level `start + i`, or 1 where the list runs out. A level of one
    /// node has none.
    pub fn new(shape: &Shape, counts: &[usize], start: usize, seed: u64) -> Result<Self> {
        let last = shape.height() - 1;
        if !(1..=last).contains(&start) {
            let problem = format!("must be from 1 to {last}, the level of the leaves, not {start}");
            return Err(Error::parameter("start_layer", problem));
        }
        if let Some(count) = counts.iter().find(|&&count| count > MAX_NEGATIVES) {
            let problem = format!("must be at most {MAX_NEGATIVES} on a level, not {count}");
            return Err(Error::parameter("negatives", problem));
        }
        let layer = |level: usize| {
            let (nodes, count) =
                (shape.level(level), counts.get(level - start).map_or(1, |&it| it));
            Layer { negatives: if nodes.len() > 1 { count } else { 0 }, nodes }
        };
        let layers = (start..=last).rev().map(layer).collect();
        Ok(Self { layers, key: Draw::Negatives.key(seed) })
    }

    /// The rows of one target on each level, from the leaves up. The first of each is the positive.
    pub fn rows_by_layer(&self) -> impl Iterator<Item = usize> {
        self.layers.iter().map(|layer| 1 + layer.negatives)
    }

    /// The rows of one target.
    pub fn rows_per_target(&self) -> usize {
        self.rows_by_layer().sum()
    }

    /// Whether each of one target's rows is a positive.
    pub fn labels(&self) -> impl Iterator<Item = bool> {
        self.rows_by_layer().flat_map(|rows| (0..rows).map(|row| row == 0))
    }

    /// Writes the id of each row's node, for the leaves of these ranks. The draws depend only on
    /// the seed and on a target's position in the whole stream, in which these start at `first`.
    pub fn node_ids(&self, tree: &Tree, first: u64, targets: &[u32], ids: &mut [u64]) {
        let shape = tree.shape();
        in_blocks(ids, self.rows_per_target(), |target, ids| {
            let (key, mut rows) = (self.key.with(first + target as u64), (0..).zip(ids));
            let path = shape.path(shape.leaves().start + targets[target]);
            for (Layer { nodes, negatives }, positive) in self.layers.iter().zip(path) {
                for (at, (row, id)) in rows.by_ref().take(1 + negatives).enumerate() {
                    let other = nodes.start + below(key, row, nodes.len() - 1) as u32;
                    let node =
                        if at == 0 { positive } else { other + u32::from(other >= positive) };
                    *id = tree.ids()[node as usize];
                }
            }
        });
    }

    /// Writes the history of each of one target's rows, end to end. `history` has the ranks of
    /// the items in `given`, which the rows of the leaves repeat. The rows above do too, unless
    /// there is a `padding`: they then hold each item's ancestor, and `padding` for an unknown one.
    pub fn histories(
        &self,
        tree: &Tree,
        (given, history): (&[u64], &[u32]),
        padding: Option<u64>,
        mut ids: &mut [u64],
    ) {
        let shape = tree.shape();
        for (above, rows) in self.rows_by_layer().enumerate() {
            let Some(layer) = ids.split_off_mut(..rows * given.len()) else { return };
            let (first, rest) = layer.split_at_mut(given.len());
            first.copy_from_slice(given);
            if let Some(padding) = padding.filter(|_| above > 0) {
                for (id, &rank) in first.iter_mut().zip(history) {
                    let leaf = (rank != NO_ITEM).then(|| shape.leaves().start + rank);
                    let node = leaf.and_then(|leaf| shape.path(leaf).nth(above));
                    *id = node.map_or(padding, |node| tree.ids()[node as usize]);
                }
            }
            rest.chunks_exact_mut(given.len().max(1)).for_each(|row| row.copy_from_slice(first));
        }
    }

    /// The negatives of each level, from the leaves up, for a group of targets to share. They may
    /// include a positive.
    pub(crate) fn shared_negatives(&self, group: u64) -> impl Iterator<Item = Vec<u32>> {
        self.layers.iter().map(move |Layer { nodes, negatives }| {
            let key = self.key.with(group).with(nodes.start.into());
            (0..*negatives as u64)
                .map(|at| nodes.start + below(key, at, nodes.len()) as u32)
                .collect()
        })
    }
}

/// Calls `fill(index, part)` for each part of `width` values, in parallel.
pub fn in_blocks<T: Send>(values: &mut [T], width: usize, fill: impl Fn(usize, &mut [T]) + Sync) {
    let parts = BLOCK_VALUES.div_ceil(width.max(1));
    threads::map(values.chunks_mut((parts * width).max(1)).enumerate(), |(block, values)| {
        values.chunks_mut(width).enumerate().for_each(|(at, part)| fill(block * parts + at, part));
    });
}
