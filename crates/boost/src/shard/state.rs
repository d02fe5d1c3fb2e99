//! What changes for a block's rows during training: their scores and their derivatives.

use std::borrow::Cow;
use std::ops::Range;

use fearless_simd::{Simd, dispatch};
use fearless_simd_macros::simd;
use ndarray::ArrayView2;
use sapwood_core::Labels;
use sapwood_core::loss::{Curvature, Derivatives};
use sapwood_core::simd::Level;
use sapwood_core::site::{Site, Store};
use sapwood_core::tile::{self, TILE_ROWS, Tile};

use crate::bins::Block;
use crate::histogram::{BROAD, Extent, NARROW, Shape};
use crate::plan::Plan;

#[derive(Debug)]
pub(crate) struct BlockState {
    /// The first row's position in its data set.
    first_row: usize,
    rows: usize,
    /// By output, then row. The bias is left out, so that every score stays on the grid.
    pub scores: Store<f64>,
    /// By column, then row. One column serves every output.
    offsets: Store<f64>,
    /// By target column, then row. Validation rows have none.
    targets: Store<f64>,
    weights: Option<Store<f64>>,
    /// Weighted, and with gradients in the plan's unit. By plane, then row, then lane.
    pub derivatives: Store<f32>,
}

/// What the derivatives are taken for.
#[derive(Clone, Copy)]
pub(crate) struct Refresh<'a> {
    pub level: Level,
    pub plan: &'a Plan,
    pub site: &'a Site,
    pub shape: Shape,
    pub bias: &'a [f64],
    pub spreads: &'a [f64],
    /// The derivatives of all training rows, for a loss that takes them at once.
    pub given: Option<&'a Derivatives>,
}

impl Refresh<'_> {
    /// The lanes of all the round's trees.
    pub fn lanes(&self) -> usize {
        self.plan.outputs / self.shape.outputs * self.shape.lanes()
    }
}

impl BlockState {
    /// `labels` are those of the block's data set, and `weights` the training rows' rescaled ones.
    pub fn new(
        block: &Block,
        outputs: usize,
        labels: &Labels<'_>,
        weights: Option<&[f64]>,
    ) -> Self {
        let copy = |columns: &[Cow<'_, [f64]>], rows: &Range<usize>| {
            let mut copied = Vec::with_capacity(rows.len() * columns.len());
            for column in columns {
                // A row without weight may hold anything, and NaN times zero is not zero.
                copied.extend(
                    rows.clone()
                        .map(|row| if labels.weight(row) > 0.0 { column[row] } else { 1.0 }),
                );
            }
            labels.site.keep(copied)
        };
        let training_rows = if block.validation_set.is_none() { block.rows.clone() } else { 0..0 };
        Self {
            first_row: block.rows.start,
            rows: block.rows.len(),
            scores: labels.site.keep(vec![0.0; block.rows.len() * outputs]),
            offsets: copy(&labels.offsets, &block.rows),
            targets: copy(&labels.targets, &training_rows),
            weights: weights.map(|weights| labels.site.keep(weights[training_rows].to_vec())),
            derivatives: Store::default(),
        }
    }

    /// One output's column of values that have one for each output, or one for all.
    #[inline(always)]
    fn column<'v>(&self, values: &'v [f64], output: usize) -> &'v [f64] {
        if values.len() > self.rows { &values[output * self.rows..][..self.rows] } else { values }
    }

    /// The raw scores of one output, as a function of the row.
    #[inline(always)]
    pub fn raw(&self, output: usize, bias: f64) -> impl Fn(usize) -> f64 {
        let (scores, offsets) =
            (self.column(&self.scores, output), self.column(&self.offsets, output));
        move |row| offsets.get(row).map_or(scores[row] + bias, |offset| scores[row] + bias + offset)
    }

    /// A training row's target less its score, and its weight, as a function of the row.
    pub fn residual(&self, output: usize, bias: f64) -> impl Fn(usize) -> (f64, f64) {
        let (targets, raw) = (self.column(&self.targets, output), self.raw(output, bias));
        move |row| (targets[row] - raw(row), self.weights.as_ref().map_or(1.0, |it| it[row]))
    }

    /// Replaces the scores with these, which are rows by outputs and without the bias.
    pub fn set_scores(&mut self, scores: ArrayView2<'_, f64>) {
        self.scores.iter_mut().zip(scores.t()).for_each(|(stored, &score)| *stored = score);
    }

    /// Adds each leaf's values, one an output from `first_output` on, to the scores of its rows. No
    /// row is in two leaves.
    pub fn credit(&mut self, first_output: usize, leaves: &[(&[u16], &[f64])]) {
        let Some(outputs) = leaves.first().map(|(_, values)| values.len()) else { return };
        let mut columns = self.scores.chunks_exact_mut(self.rows).skip(first_output);
        if outputs == 1 {
            let scores = columns.next().expect("the output is the model's");
            for (rows, values) in leaves {
                rows.iter().for_each(|&row| scores[usize::from(row)] += values[0]);
            }
            return;
        }
        // The rows are scattered once, so that each output's scores are passed through in order.
        let mut places = vec![0u32; self.rows];
        for (place, (rows, _)) in (1..).zip(leaves) {
            rows.iter().for_each(|&row| places[usize::from(row)] = place);
        }
        let mut table = vec![0.0; leaves.len() + 1];
        for (output, scores) in columns.take(outputs).enumerate() {
            table[1..].iter_mut().zip(leaves).for_each(|(to, (_, values))| *to = values[output]);
            scores.iter_mut().zip(&places).for_each(|(score, &at)| *score += table[at as usize]);
        }
    }

    /// Loads each output's raw scores for the tile that starts at row `start`.
    #[inline(always)]
    fn load_scores(&self, bias: &[f64], start: usize, tiles: &mut [Tile]) {
        for (output, (tile, &bias)) in tiles.iter_mut().zip(bias).enumerate() {
            let scores = &self.column(&self.scores, output)[start..];
            tile.iter_mut().zip(scores).for_each(|(raw, score)| *raw = score + bias);
            let offsets = self.column(&self.offsets, output).get(start..).unwrap_or_default();
            tile.iter_mut().zip(offsets).for_each(|(raw, offset)| *raw += offset);
        }
    }

    /// Takes the derivatives at the present scores, and returns the extent of each lane.
    pub fn refresh(&mut self, refresh: &Refresh<'_>) -> Vec<Extent> {
        let mut extents = vec![Extent::default(); refresh.lanes()];
        if !self.targets.is_empty() {
            if self.derivatives.len() != self.rows * refresh.lanes() {
                self.derivatives = Store::default();
                self.derivatives = refresh.site.keep(vec![0.0; self.rows * refresh.lanes()]);
            }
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
    let Refresh { plan, shape, bias, spreads, given, .. } = *refresh;
    let (rows, outputs) = (state.rows, plan.outputs);
    let tiles = |count: usize| vec![[0.0; TILE_ROWS]; count];
    let (mut gradients, mut hessians) = (tiles(outputs), tiles(shape.curvature.entries(outputs)));
    let mut targets = tiles(state.targets.len() / rows);
    let mut weights = [1.0; TILE_ROWS];
    let mut stored = [[0.0; TILE_ROWS]; BROAD];
    for start in (0..rows).step_by(TILE_ROWS) {
        let length = TILE_ROWS.min(rows - start);
        if let Some(given) = given {
            let first = state.first_row + start;
            for (tiles, values) in
                [(&mut gradients, &given.gradients), (&mut hessians, &given.hessians)]
            {
                for (tile, column) in tiles.iter_mut().zip(values.columns()) {
                    (0..length).for_each(|row| tile[row] = column[first + row]);
                }
            }
        } else {
            state.load_scores(bias, start, &mut gradients);
            for (tile, column) in targets.iter_mut().zip(state.targets.chunks_exact(rows)) {
                tile::load(tile, column, start);
            }
            plan.loss.differentiate(
                shape.curvature,
                spreads,
                if shape.curvature == Curvature::Bias { 1.0 } else { plan.params.learning_rate() },
                &targets,
                &mut gradients,
                &mut hessians,
            );
        }
        if let Some(column) = &state.weights {
            tile::load(&mut weights, column, start);
        }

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
                // Zeros change no extent, and a whole tile is taken in faster.
                stored[length..].fill(0.0);
                extents[lane].include(stored);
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
