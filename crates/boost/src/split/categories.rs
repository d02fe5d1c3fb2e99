//! Puts a category's levels in an order along which a cut is a good split.

use fearless_simd::{Simd, dispatch};
use fearless_simd_macros::simd;
use smallvec::SmallVec;

use super::scan::{Cells, SCAN_WIDTH};
use super::search::{Searcher, Summed};
use crate::bins::{BinnedFeature, RARE_BIN};
use crate::histogram::{BROAD, NARROW, Scale};

/// The most levels that one split sends left. Larger sets overfit, and slow prediction down.
const MAX_SET: usize = 64;

impl Searcher<'_> {
    /// The bins with the lowest gradients, lowest first, and those with the highest, highest
    /// first. Bins with fewer than `min_rows` rows in `nodes` are in neither.
    pub(super) fn level_orders(
        &self,
        nodes: &[Summed<'_>],
        feature: &BinnedFeature,
        min_rows: u32,
    ) -> [Vec<u16>; 2] {
        let scale = &self.scorer.scale;
        let cells: Vec<Cells<'_>> = nodes.iter().map(|node| self.cells(node, feature)).collect();
        let bins = feature.scheme.bins();
        let (mut eligible, covered) = if self.scorer.shape.plane_lanes == NARROW {
            dispatch!(self.level, simd => common_bins::<_, NARROW>(simd, &cells, bins, scale, min_rows))
        } else {
            dispatch!(self.level, simd => common_bins::<_, BROAD>(simd, &cells, bins, scale, min_rows))
        };
        let count = eligible.len();

        // One order serves all outputs: that of the output on which the levels differ most.
        let mut ranked = |output: usize| self.rank(nodes, &cells, output, min_rows, &mut eligible);
        let output = match self.scorer.shape.outputs {
            1 => 0,
            outputs => sapwood_core::metric::likeliest((0..outputs).map(&mut ranked)),
        };
        ranked(output);

        let by_rank = |a: &(f64, u16), b: &(f64, u16)| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1));
        let ends = count.min(MAX_SET);
        if count > 2 * MAX_SET {
            let upper = eligible.select_nth_unstable_by(MAX_SET - 1, by_rank).2;
            upper.select_nth_unstable_by(count - 2 * MAX_SET, by_rank);
            eligible.drain(MAX_SET..count - MAX_SET);
        }
        eligible.sort_unstable_by(by_rank);
        // With every row in one short order, the other order only mirrors its cuts.
        let rows: u32 = nodes.iter().map(|node| scale.rows(node.sums)).sum();
        let high_end = if covered == rows && count <= MAX_SET { 0 } else { ends };
        let bins = eligible.iter().map(|&(_, bin)| bin);
        [bins.clone().take(ends).collect(), bins.rev().take(high_end).collect()]
    }

    /// Ranks each bin by how far its gradient per unit of Hessian lies from its node's, shrunk as
    /// if it had `min_rows - 1` more ordinary rows. Returns the spread of the ranks.
    fn rank(
        &self,
        nodes: &[Summed<'_>],
        cells: &[Cells<'_>],
        output: usize,
        min_rows: u32,
        bins: &mut [(f64, u16)],
    ) -> f64 {
        let (scorer, lane) = (self.scorer, 2 * output);
        let width = scorer.shape.plane_lanes;
        let place = |lane: usize| (lane, lane / width, lane % width);
        let gradient = place(lane);
        let hessian: SmallVec<[_; 1]> = scorer.shape.diagonal_lanes(output).map(place).collect();
        let step = scorer.units[lane + 1];
        let totals = nodes.iter().map(|node| scorer.derivatives(node.sums, output));
        let means: Vec<f64> = totals.clone().map(|[g, h]| g / (h + step)).collect();
        let rows: u32 = nodes.iter().map(|node| scorer.scale.rows(node.sums)).sum();
        let row_hessian = totals.map(|[_, hessian]| hessian).sum::<f64>() / f64::from(rows);
        let prior = f64::from(min_rows - 1) * row_hessian + step;
        let mut spread = 0.0;
        for (rank, bin) in bins {
            let (mut excess, mut weight) = (0.0, prior);
            for (cells, mean) in cells.iter().zip(&means) {
                let read = |&(lane, plane, within): &(usize, usize, usize)| {
                    scorer.read(lane, cells.cell(plane, usize::from(*bin))[within])
                };
                let hessian: f64 = hessian.iter().map(read).sum();
                excess += read(&gradient) - mean * hessian;
                weight += hessian;
            }
            *rank = excess / weight;
            spread += excess * *rank;
        }
        spread
    }
}

/// The bins with `min_rows` rows in all `nodes` together, still unranked, and their rows.
#[simd]
fn common_bins<S: Simd, const L: usize>(
    _: S,
    nodes: &[Cells<'_>],
    bins: usize,
    scale: &Scale,
    min_rows: u32,
) -> (Vec<(f64, u16)>, u32) {
    const RUN: usize = 64;
    let (mut common, mut covered) = (Vec::new(), 0);
    for start in (0..bins).step_by(RUN) {
        let mut counts = [0; RUN];
        for cells in nodes {
            let cells = &cells.lanes.as_chunks::<L>().0[start..bins];
            counts.iter_mut().zip(cells).for_each(|(count, cell)| *count += scale.rows(cell));
        }
        // Deep in a tree most levels have too few rows, so only the others are visited.
        let mut found =
            (0..RUN).fold(0u64, |found, at| found | u64::from(counts[at] >= min_rows) << at);
        found &= !(u64::from(start == 0) << RARE_BIN);
        while found != 0 {
            let at = found.trailing_zeros() as usize;
            common.push((0.0, (start + at) as u16));
            covered += counts[at];
            found &= found - 1;
        }
    }
    (common, covered)
}

/// The running sums of `cells` along `order`, laid out in `buffer` as the scan expects.
pub(super) fn running_sums<'a>(
    cells: Cells<'_>,
    planes: usize,
    order: &[u16],
    buffer: &'a mut Vec<i64>,
) -> Cells<'a> {
    let width = cells.plane_lanes;
    let plane_stride = order.len().next_multiple_of(SCAN_WIDTH) * width;
    buffer.resize(planes * plane_stride, 0);
    for (plane, lanes) in buffer.chunks_exact_mut(plane_stride).enumerate() {
        let mut sum = [0; BROAD];
        for (&bin, lanes) in order.iter().zip(lanes.chunks_exact_mut(width)) {
            for ((lane, sum), value) in
                lanes.iter_mut().zip(&mut sum).zip(cells.cell(plane, bin.into()))
            {
                *sum += value;
                *lane = *sum;
            }
        }
    }
    Cells { lanes: buffer, plane_stride, plane_lanes: width }
}
