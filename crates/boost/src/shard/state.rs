//! What changes for a block's rows during training: their scores and their derivatives.

use fearless_simd::{Simd, dispatch};
use fearless_simd_macros::simd;
use sapwood_core::Labels;
use sapwood_core::simd::Level;
use sapwood_core::tile::{self, TILE_ROWS, Tile};

use crate::bins::Block;
use crate::histogram::{BROAD, Extent, NARROW, Shape};
use crate::plan::Plan;

#[derive(Debug)]
pub(crate) struct BlockState {
    rows: usize,
    /// By output, then row. The bias is left out, so that every score stays on the grid.
    pub scores: Vec<f64>,
    /// By target column, then row. Validation rows have none.
    targets: Vec<f64>,
    weights: Option<Vec<f64>>,
    /// Weighted, and with gradients in the plan's unit. By plane, then row, then lane.
    pub derivatives: Vec<f32>,
}

/// What the derivatives are taken for.
#[derive(Clone, Copy)]
pub(crate) struct Refresh<'a> {
    pub level: Level,
    pub plan: &'a Plan,
    pub shape: Shape,
    pub bias: &'a [f64],
}

impl Refresh<'_> {
    /// The lanes of all the round's trees.
    pub fn lanes(&self) -> usize {
        self.plan.outputs / self.shape.outputs * self.shape.lanes()
    }
}

impl BlockState {
    /// `labels` and `weights` are the training rows'.
    pub fn new(
        block: &Block,
        outputs: usize,
        labels: &Labels<'_>,
        weights: Option<&[f64]>,
    ) -> Self {
        let rows = if block.validation_set.is_none() { block.rows.clone() } else { 0..0 };
        let mut targets = Vec::with_capacity(rows.len() * labels.targets.len());
        for column in &labels.targets {
            // A row without weight may hold any target, and NaN times zero is not zero.
            let target =
                |row| if weights.is_none_or(|it| it[row] > 0.0) { column[row] } else { 1.0 };
            targets.extend(rows.clone().map(target));
        }
        Self {
            rows: block.rows.len(),
            scores: vec![0.0; block.rows.len() * outputs],
            targets,
            weights: weights.map(|weights| weights[rows].to_vec()),
            derivatives: Vec::new(),
        }
    }

    /// Adds one value an output, from `first_output` on, to the scores of `rows`.
    pub fn credit(&mut self, rows: &[u16], first_output: usize, values: &[f64]) {
        for (scores, value) in
            self.scores.chunks_exact_mut(self.rows).skip(first_output).zip(values)
        {
            rows.iter().for_each(|&row| scores[usize::from(row)] += value);
        }
    }

    /// Loads each output's raw scores for the tile that starts at row `start`.
    #[inline(always)]
    pub fn load_scores(&self, bias: &[f64], start: usize, tiles: &mut [Tile]) {
        for ((tile, scores), bias) in
            tiles.iter_mut().zip(self.scores.chunks_exact(self.rows)).zip(bias)
        {
            tile::load(tile, scores, start);
            for score in tile {
                *score += bias;
            }
        }
    }

    /// Takes the derivatives at the present scores, and returns the extent of each lane.
    pub fn refresh(&mut self, refresh: &Refresh<'_>) -> Vec<Extent> {
        let mut extents = vec![Extent::default(); refresh.lanes()];
        if !self.targets.is_empty() {
            self.derivatives.resize(self.rows * refresh.lanes(), 0.0);
            dispatch!(refresh.level, simd => differentiate(simd, self, refresh, &mut extents));
        }
        extents
    }
}

#[simd]
fn differentiate<S: Simd>(
    _: S,
    state: &mut BlockState,
    refresh: &Refresh<'_>,
    extents: &mut [Extent],
) {
    let Refresh { plan, shape, bias, .. } = *refresh;
    let (rows, outputs) = (state.rows, plan.outputs);
    let tiles = |count: usize| vec![[0.0; TILE_ROWS]; count];
    let (mut gradients, mut hessians) = (tiles(outputs), tiles(shape.curvature.entries(outputs)));
    let mut targets = tiles(state.targets.len() / rows);
    let mut weights = [1.0; TILE_ROWS];
    let mut stored = [[0.0; TILE_ROWS]; BROAD];
    for start in (0..rows).step_by(TILE_ROWS) {
        let length = TILE_ROWS.min(rows - start);
        state.load_scores(bias, start, &mut gradients);
        for (tile, column) in targets.iter_mut().zip(state.targets.chunks_exact(rows)) {
            tile::load(tile, column, start);
        }
        if let Some(column) = &state.weights {
            tile::load(&mut weights, column, start);
        }
        plan.loss.differentiate(shape.curvature, &targets, &mut gradients, &mut hessians);

        let planes = state.derivatives.chunks_exact_mut(rows * shape.plane_lanes);
        for (plane, derivatives) in planes.enumerate() {
            for (lane, stored) in
                (plane * shape.plane_lanes..).zip(&mut stored[..shape.plane_lanes])
            {
                let (source, factor) = match (lane / 2 < outputs, lane % 2) {
                    (true, 0) => (&gradients[lane / 2], 1.0 / plan.unit),
                    (true, _) => (&hessians[lane / 2], 1.0),
                    (false, _) => (hessians.get(lane - outputs).unwrap_or(&[0.0; TILE_ROWS]), 1.0),
                };
                for row in 0..TILE_ROWS {
                    stored[row] = (source[row] * weights[row] * factor) as f32;
                }
                extents[lane].include(&stored[..length]);
            }
            let derivatives = &mut derivatives[start * shape.plane_lanes..];
            if shape.plane_lanes == NARROW {
                interleave::<NARROW>(&stored, derivatives);
            } else {
                interleave::<BROAD>(&stored, derivatives);
            }
        }
    }
}

#[inline(always)]
fn interleave<const L: usize>(lanes: &[[f32; TILE_ROWS]; BROAD], derivatives: &mut [f32]) {
    let rows = derivatives.as_chunks_mut::<L>().0;
    for row in 0..TILE_ROWS.min(rows.len()) {
        for lane in 0..L {
            rows[row][lane] = lanes[lane][row];
        }
    }
}
