//! Scores every way of cutting a run of cells in two.

use fearless_simd::{dispatch, f64x8, i64x8, prelude::*};
use fearless_simd_macros::simd;
use sapwood_core::math::ROUNDER;
use sapwood_core::simd::Level;

use super::outputs::scan_outputs;
use super::scorer::Scorer;
use crate::constraints::Bounds;
use crate::histogram::{BROAD, NARROW, Sums};

/// Cuts scored at once. Cells may be read, and scores written, up to the next multiple.
pub(crate) const SCAN_WIDTH: usize = 8;

/// One feature's cells in each plane.
#[derive(Clone, Copy)]
pub(crate) struct Cells<'a> {
    /// From the first cell of the first plane on.
    pub lanes: &'a [i64],
    /// The lanes from one plane to the next.
    pub plane_stride: usize,
    pub plane_lanes: usize,
}

impl<'a> Cells<'a> {
    #[inline(always)]
    pub fn cell(&self, plane: usize, cell: usize) -> &'a [i64] {
        &self.lanes[plane * self.plane_stride + cell * self.plane_lanes..][..self.plane_lanes]
    }

    /// One cell's lanes from all `planes`.
    pub fn sums(&self, planes: usize, cell: usize) -> Sums {
        (0..planes).flat_map(|plane| self.cell(plane, cell)).copied().collect()
    }

    /// The running sum in one cell, without the first cell's rows if they go right.
    pub fn left(&self, planes: usize, cell: usize, first_goes_right: bool) -> Sums {
        let left = self.sums(planes, cell);
        if first_goes_right { difference(&left, &self.sums(planes, 0)) } else { left }
    }
}

/// The cuts of one node on one feature. Cut `i` sends the running sum in cell `i` left.
#[derive(Clone, Copy)]
pub(crate) struct Cuts<'a> {
    pub cells: Cells<'a>,
    pub count: usize,
    /// Whether the first cell's rows are taken out of every running sum and sent right.
    pub first_goes_right: bool,
    /// The node's sums.
    pub total: &'a [i64],
    /// The bounds on either child's step.
    pub bounds: &'a Bounds,
    /// The sign, or 0, that the right child's step less the left's must not run against.
    pub direction: i8,
}

impl Cuts<'_> {
    fn is_constrained(&self) -> bool {
        self.direction != 0 || !self.bounds.is_empty()
    }
}

pub(super) fn difference(whole: &[i64], part: &[i64]) -> Sums {
    whole.iter().zip(part).map(|(whole, part)| whole - part).collect()
}

/// Writes the summed score of both children for each cut, and returns the largest. A cut that
/// leaves a child too small scores minus infinity.
pub(crate) fn scan(level: Level, scorer: &Scorer, cuts: &Cuts<'_>, scores: &mut [f64]) -> f64 {
    if scorer.shape.plane_lanes == NARROW {
        dispatch!(level, simd => scan_scalar(simd, scorer, cuts, scores))
    } else if cuts.is_constrained() {
        scan_plainly(scorer, cuts, scores)
    } else {
        dispatch!(level, simd => scan_outputs(simd, scorer, cuts, scores))
    }
}

/// Serves every shape; the vector scans are tested against it.
pub(crate) fn scan_plainly(scorer: &Scorer, cuts: &Cuts<'_>, scores: &mut [f64]) -> f64 {
    let mut previous = (0, f64::NEG_INFINITY);
    for (cut, score) in scores[..cuts.count].iter_mut().enumerate() {
        let left = cuts.cells.left(scorer.shape.planes, cut, cuts.first_goes_right);
        if scorer.scale.rows(&left) != previous.0 {
            let right = difference(cuts.total, &left);
            let score = scorer.score_children([&left, &right], cuts.bounds, cuts.direction);
            previous = (scorer.scale.rows(&left), score.unwrap_or(f64::NEG_INFINITY));
        }
        *score = previous.1;
    }
    scores[..cuts.count].iter().copied().fold(f64::NEG_INFINITY, f64::max)
}

/// `steps * units`, exactly, for steps below 2^51 and units that are powers of two.
#[inline(always)]
pub(super) fn to_floats<S: Simd>(steps: i64x8<S>, units: f64x8<S>) -> f64x8<S> {
    let rounder = units * ROUNDER;
    (steps + rounder.bitcast::<i64x8<S>>()).bitcast::<f64x8<S>>() - rounder
}

/// G²/(H + l2) for both children, with one division.
#[inline(always)]
pub(super) fn both_scores<S: Simd>(
    scorer: &Scorer,
    [mut left_gradient, left_hessian]: [f64x8<S>; 2],
    [total_gradient, total_hessian]: [f64x8<S>; 2],
) -> f64x8<S> {
    let mut right_gradient = total_gradient - left_gradient;
    if scorer.penalties.l1 > 0.0 {
        left_gradient = (left_gradient.abs() - scorer.penalties.l1).max(0.0);
        right_gradient = (right_gradient.abs() - scorer.penalties.l1).max(0.0);
    }
    let left = left_hessian + scorer.penalties.l2;
    let right = (total_hessian - left_hessian) + scorer.penalties.l2;
    (left_gradient * left_gradient * right + right_gradient * right_gradient * left)
        / (left * right)
}

/// The same for steps held within one output's bounds, or minus infinity where they run against
/// the direction.
#[inline(always)]
fn constrained_scores<S: Simd>(
    scorer: &Scorer,
    cuts: &Cuts<'_>,
    left: [f64x8<S>; 2],
    total: [f64x8<S>; 2],
) -> f64x8<S> {
    let (l1, l2) = (scorer.penalties.l1, scorer.penalties.l2);
    let [low, high] = *cuts.bounds.first().unwrap_or(&[f64::NEG_INFINITY, f64::INFINITY]);
    let zero = f64x8::splat(left[0].simd, 0.0);
    let (mut score, mut steps) = (zero, [zero; 2]);
    for (step, [gradient, hessian]) in
        steps.iter_mut().zip([left, [total[0] - left[0], total[1] - left[1]]])
    {
        let shrunk = (gradient.abs() - l1).max(0.0).copysign(gradient);
        *step = (-shrunk / (hessian + l2)).max(low).min(high);
        score -= *step * (gradient * 2.0 + (hessian + l2) * *step) + step.abs() * (2.0 * l1);
    }
    let obeys = ((steps[1] - steps[0]) * f64::from(cuts.direction)).simd_ge(0.0);
    obeys.select(score, zero + f64::NEG_INFINITY)
}

#[simd]
fn scan_scalar<S: Simd>(simd: S, scorer: &Scorer, cuts: &Cuts<'_>, scores: &mut [f64]) -> f64 {
    let floats = |value: f64| f64x8::splat(simd, value);
    let skipped = if cuts.first_goes_right { cuts.cells.cell(0, 0) } else { &[0; NARROW] };
    let (skipped_gradient, skipped_packed) = (skipped[0], skipped[1]);
    let units = [floats(scorer.units[0]), floats(scorer.units[1])];
    let total = [floats(scorer.read(0, cuts.total[0])), floats(scorer.read(1, cuts.total[1]))];
    let count_bits = scorer.scale.count_bits;
    let (min_weight, min_rows) =
        (scorer.penalties.min_weight, i64::from(scorer.penalties.min_rows));
    let max_rows = i64::from(scorer.scale.rows(cuts.total)) - min_rows;

    let is_constrained = cuts.is_constrained();
    let padded = cuts.count.next_multiple_of(SCAN_WIDTH);
    let cells = cuts.cells.lanes[..padded * NARROW].as_chunks::<BROAD>().0.as_chunks::<2>().0;
    let mut positions = i64x8::from_fn(simd, |lane| lane as i64);
    let mut best = floats(f64::NEG_INFINITY);
    for ([low, high], scores) in cells.iter().zip(scores[..padded].as_chunks_mut().0) {
        let (gradients, packed) =
            i64x8::load_array_ref(simd, low).deinterleave(i64x8::load_array_ref(simd, high));
        let packed = packed - skipped_packed;
        let rows = packed & ((1 << count_bits) - 1);
        // A Hessian is never negative, and AVX2 has no signed shift of 64 bits.
        let hessians = to_floats((packed.cast_unsigned() >> count_bits).cast_signed(), units[1]);
        let left = [to_floats(gradients - skipped_gradient, units[0]), hessians];
        let fits = hessians.min(total[1] - hessians).simd_ge(min_weight)
            & rows.simd_gt(min_rows - 1)
            & rows.simd_lt(max_rows + 1)
            & positions.simd_lt(cuts.count as i64);
        let score = if is_constrained {
            constrained_scores(scorer, cuts, left, total)
        } else {
            both_scores(scorer, left, total)
        };
        let score = fits.select(score, floats(f64::NEG_INFINITY));
        score.store_array(scores);
        best = best.max(score);
        positions += SCAN_WIDTH as i64;
    }
    best.reduce_max()
}
