//! Exact path-dependent Shapley values, in time linear in the leaves and in the depth.

use std::ops::Range;

use fearless_simd::dispatch;
use ndarray::{Array, Array3, Array4, Dimension, IntoDimension};
use sapwood_core::simd::{self, Level};
use sapwood_core::{Cancel, Error, Features, Result, threads};

use super::edges::{Edges, shares};
use super::kernel::{TILE_ROWS, Tile, Visit, Walk, pair};
use crate::predict::Decisions;
use crate::{Ensemble, Predictor};

/// Shares raw scores out among columns, each of which is one or more features.
///
/// A column that is not known sends a row down both sides of its splits, by their covers.
pub struct Shapley<'a> {
    pub(super) level: Level,
    ensemble: &'a Ensemble,
    predictor: &'a Predictor,
    columns: usize,
    /// The columns that the trees use, ascending. A player is a position in this list.
    used: Vec<usize>,
    /// For each tree, the player of each split.
    players: Vec<Vec<u32>>,
}

/// An array of zeros, or an error if the system lacks the memory.
pub fn zeros<T: bytemuck::Zeroable, D: Dimension>(
    shape: impl IntoDimension<Dim = D>,
) -> Result<Array<T, D>> {
    let shape = shape.into_dimension();
    let cells = shape.size_checked().and_then(|size| bytemuck::try_zeroed_vec(size).ok());
    cells.and_then(|cells| Array::from_shape_vec(shape.clone(), cells).ok()).ok_or_else(|| {
        let bytes = shape.slice().iter().fold(size_of::<T>() as f64, |all, &it| all * it as f64);
        Error::Data(format!(
            "the explanation needs {:.1} GB, which the system refused; explain fewer rows at a time",
            bytes / 1e9
        ))
    })
}

impl<'a> Shapley<'a> {
    /// `predictor` is compiled from `ensemble`. `column_of` maps a feature to one of `columns`.
    pub fn new(
        ensemble: &'a Ensemble,
        predictor: &'a Predictor,
        columns: usize,
        column_of: impl Fn(usize) -> usize,
    ) -> Self {
        let column = |split: &crate::Split| column_of(split.feature as usize);
        let mut is_used = vec![false; columns];
        ensemble.trees.iter().flat_map(|it| it.splits()).for_each(|it| is_used[column(it)] = true);
        let used: Vec<usize> = (0..columns).filter(|&column| is_used[column]).collect();
        let player = |wanted| used.partition_point(|&other| other < wanted) as u32;
        let players = ensemble.trees.iter().map(|it| it.splits().map(column).map(player).collect());
        Self {
            level: simd::level(),
            ensemble,
            predictor,
            columns,
            players: players.collect(),
            used,
        }
    }

    /// Each output's score when no column is known.
    pub fn base_values(&self) -> Vec<f64> {
        let (mut bases, mut reach) = (self.ensemble.bias.clone(), Vec::new());
        for tree in &self.ensemble.trees {
            reach.resize(tree.nodes.len(), 1.0);
            for (index, node) in tree.nodes.iter().enumerate() {
                if let Some(branch) = &node.branch {
                    for (child, share) in branch.children.iter().zip(shares(tree, branch.children))
                    {
                        reach[*child as usize] = reach[index] * share;
                    }
                } else {
                    for (base, &value) in
                        bases[tree.outputs.clone()].iter_mut().zip(tree.value(index))
                    {
                        *base += reach[index] * self.ensemble.contribution(tree.weight, value);
                    }
                }
            }
        }
        bases
    }

    /// Rows by columns by outputs. With [`Self::base_values`], a row's add up to its raw scores.
    pub fn values(&self, features: &Features<'_>, cancel: &Cancel) -> Result<Array3<f64>> {
        let outputs = self.ensemble.outputs();
        let mut values = zeros((features.rows(), self.columns, outputs))?;
        let cells = values.as_slice_mut().expect("a new array is contiguous");
        self.fill(features, false, cancel, cells, |sums, lane, cells| {
            for (sum, column) in sums.iter().zip(&self.used) {
                cells[column * outputs] = sum.0.as_flattened()[lane];
            }
        })?;
        Ok(values)
    }

    /// Rows by columns by columns by outputs. Each pair's interaction is split evenly between its
    /// two cells, and the diagonal holds what is then left of [`Self::values`].
    pub fn interactions(&self, features: &Features<'_>, cancel: &Cancel) -> Result<Array4<f64>> {
        let outputs = self.ensemble.outputs();
        let mut values = zeros((features.rows(), self.columns, self.columns, outputs))?;
        let cells = values.as_slice_mut().expect("a new array is contiguous");
        self.fill(features, true, cancel, cells, |sums, lane, cells| {
            for (player, column) in self.used.iter().enumerate() {
                let cells = &mut cells[column * self.columns * outputs..];
                let sum = |partner| sums[pair(player, partner)].0.as_flattened()[lane];
                let mut alone = sum(player);
                for (partner, other) in self.used.iter().enumerate().filter(|it| it.0 != player) {
                    cells[other * outputs] = sum(partner) / 2.0;
                    alone -= sum(partner) / 2.0;
                }
                cells[column * outputs] = alone;
            }
        })?;
        Ok(values)
    }

    /// Calls `store` for each row and output, with the output's sums, the row's lane in them, and
    /// the row's cells from the output's first.
    fn fill(
        &self,
        features: &Features<'_>,
        interactions: bool,
        cancel: &Cancel,
        cells: &mut [f64],
        store: impl Fn(&[Tile], usize, &mut [f64]) + Sync,
    ) -> Result<()> {
        let (rows, outputs, players) = (features.rows(), self.ensemble.outputs(), self.used.len());
        if rows == 0 || players == 0 {
            return Ok(());
        }
        let width = cells.len() / rows;
        let slots = if interactions { pair(0, players) } else { players };
        // Several tasks a thread even out their speeds, but a small block repays its set-up less.
        let share = |tasks: usize| rows.div_ceil(tasks * threads::count());
        let task_rows = share(8).next_multiple_of(Decisions::ROWS).min(share(1));
        let tasks = cells.chunks_mut(task_rows * width).enumerate();
        let done = threads::map_if(rows > TILE_ROWS, tasks, |(task, cells)| {
            let mut decisions = Decisions::new(self.predictor, features)?;
            let tiles = task_rows.min(Decisions::ROWS).div_ceil(TILE_ROWS);
            let mut block = Block {
                sums: zeros((tiles, outputs, slots))?,
                interactions,
                edges: Edges::default(),
                walk: Walk::default(),
            };
            for (index, cells) in cells.chunks_mut(Decisions::ROWS * width).enumerate() {
                let start = task * task_rows + index * Decisions::ROWS;
                self.sum(&mut block, &mut decisions, start..start + cells.len() / width, cancel)?;
                let sums = block.sums.as_slice().expect("a new array is contiguous");
                for (row, cells) in cells.chunks_mut(width).enumerate() {
                    let sums = sums[row / TILE_ROWS * outputs * slots..].chunks(slots);
                    for (output, sums) in sums.take(outputs).enumerate() {
                        store(sums, row % TILE_ROWS, &mut cells[output..]);
                    }
                }
            }
            Ok(())
        });
        done.into_iter().collect()
    }

    /// Sums every tree's credits for a block of rows.
    fn sum(
        &self,
        block: &mut Block,
        decisions: &mut Decisions<'_>,
        rows: Range<usize>,
        cancel: &Cancel,
    ) -> Result<()> {
        let Block { sums, edges, walk, interactions } = block;
        let (_, outputs, slots) = sums.dim();
        let sums = sums.as_slice_mut().expect("a new array is contiguous");
        bytemuck::fill_zeroes(sums);
        let tiles = rows.len().div_ceil(TILE_ROWS);
        let (mut lefts, mut values) = (Vec::new(), Vec::new());
        for (position, masks) in decisions.of_block(rows) {
            let (tree, players) = (&self.ensemble.trees[position], &self.players[position]);
            edges.load(tree, players);
            walk.prepare(edges);
            lefts.resize(tiles * players.len(), 0);
            for (split, mask) in masks.enumerate() {
                for (tile, first) in (0..).step_by(TILE_ROWS).take(tiles).enumerate() {
                    lefts[tile * players.len() + split] = (mask[first / 64] >> (first % 64)) as u32;
                }
            }
            for (within, output) in tree.outputs.clone().enumerate() {
                cancel.check()?;
                let own = tree.values[within..].iter().step_by(tree.outputs.len());
                values.clear();
                values.extend(own.map(|&value| self.ensemble.contribution(tree.weight, value)));
                for (tile, left) in lefts.chunks(players.len().max(1)).enumerate() {
                    let visit = Visit { edges, left, values: &values, interactions: *interactions };
                    let sums = &mut sums[(tile * outputs + output) * slots..];
                    dispatch!(self.level, simd => walk.run(simd, &visit, sums));
                }
            }
        }
        Ok(())
    }
}

/// A thread's working memory.
struct Block {
    /// By tile, output, and player or pair of players.
    sums: Array3<Tile>,
    interactions: bool,
    edges: Edges,
    walk: Walk,
}
