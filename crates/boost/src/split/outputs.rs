//! Scores the cuts of a tree with several outputs, one cut in each lane of a vector.

use fearless_simd::{f64x8, i64x8, prelude::*};
use fearless_simd_macros::simd;
use sapwood_core::loss::Curvature;
use smallvec::SmallVec;

use super::scan::{Cuts, SCAN_WIDTH, both_scores, to_floats};
use super::scorer::{PIVOT_NOISE, Scorer};
use crate::histogram::BROAD;

/// [`scan`](super::scan::scan) without constraints. In a small node most bins are empty, and only
/// repeat the score before them.
#[simd]
pub(super) fn scan_outputs<S: Simd>(
    simd: S,
    scorer: &Scorer,
    cuts: &Cuts<'_>,
    scores: &mut [f64],
) -> f64 {
    let (distinct, places) = distinct_cuts(scorer, cuts);
    let (shape, zero) = (scorer.shape, f64x8::splat(simd, 0.0));
    let total = |lane: usize| zero + scorer.read(lane, cuts.total[lane]);
    let total: Vec<f64x8<S>> = (0..shape.lanes()).map(total).collect();
    let (mut left, mut right) = (total.clone(), total.clone());
    let (mut best, mut found) = (zero + f64::NEG_INFINITY, vec![f64::NEG_INFINITY]);
    found.reserve(distinct.len() + SCAN_WIDTH);
    for batch in distinct.chunks(SCAN_WIDTH) {
        let batch = std::array::from_fn(|lane| *batch.get(lane).unwrap_or(&batch[0]));
        read_left(simd, scorer, cuts, batch, &mut left);
        let [mut score, mut left_weight, mut right_weight] = [zero; 3];
        let outputs = left.as_chunks::<2>().0.iter().zip(total.as_chunks::<2>().0);
        for (left, total) in outputs.take(shape.outputs) {
            left_weight += left[1];
            right_weight += total[1] - left[1];
            if shape.curvature != Curvature::Full {
                score += both_scores(scorer, *left, *total);
            }
        }
        if shape.curvature == Curvature::Full {
            for ((right, &left), &total) in right.iter_mut().zip(&left).zip(&total) {
                *right = total - left;
            }
            score = coupled_scores(scorer, [&mut left, &mut right]);
        }
        let fits = left_weight.min(right_weight).simd_ge(scorer.penalties.min_weight);
        let score = fits.select(score, zero + f64::NEG_INFINITY);
        best = best.max(score);
        found.extend(score.to_array());
    }
    let (fitting, rest) = scores[..cuts.count].split_at_mut(places.len());
    fitting.iter_mut().zip(places).for_each(|(score, place)| *score = found[place as usize]);
    rest.fill(f64::NEG_INFINITY);
    best.reduce_max()
}

/// The cuts that move rows and leave both children enough. With them, for each cut until the right
/// child has too few, how many of those come up to it.
#[inline(always)]
fn distinct_cuts(scorer: &Scorer, cuts: &Cuts<'_>) -> (Vec<u32>, Vec<u32>) {
    let cells = &cuts.cells.lanes.as_chunks::<BROAD>().0[..cuts.count];
    let skipped = if cuts.first_goes_right { scorer.scale.rows(&cells[0]) } else { 0 };
    let min_rows = scorer.penalties.min_rows;
    let most = scorer.scale.rows(cuts.total).saturating_sub(min_rows) + skipped;
    let (mut distinct, mut places) = (vec![0; cuts.count], vec![0; cuts.count]);
    let (mut count, mut passed, mut before) = (0, 0, (min_rows - 1).saturating_add(skipped));
    for (cell, place) in cells.iter().zip(&mut places) {
        let rows = scorer.scale.rows(cell);
        if rows > most {
            break;
        }
        distinct[count] = passed as u32;
        count += usize::from(rows > before);
        (*place, passed, before) = (count as u32, passed + 1, before.max(rows));
    }
    distinct.truncate(count);
    places.truncate(passed);
    (distinct, places)
}

/// Reads each statistic of the left children of a batch of cuts.
#[inline(always)]
fn read_left<S: Simd>(
    simd: S,
    scorer: &Scorer,
    cuts: &Cuts<'_>,
    batch: [u32; SCAN_WIDTH],
    left: &mut [f64x8<S>],
) {
    let planes =
        left.as_chunks_mut::<BROAD>().0.iter_mut().zip(scorer.units.as_chunks::<BROAD>().0);
    for (plane, (left, units)) in planes.enumerate() {
        let cells = cuts.cells.lanes[plane * cuts.cells.plane_stride..].as_chunks().0;
        let skipped = i64x8::load_array_ref(simd, &cells[0]) & -i64::from(cuts.first_goes_right);
        let mut lanes = [skipped; BROAD];
        for (lanes, cut) in lanes.iter_mut().zip(batch) {
            *lanes = i64x8::load_array_ref(simd, &cells[cut as usize]) - skipped;
        }
        // Parting the even places from the odd three times transposes eight vectors.
        for _ in 0..3 {
            let unparted = lanes;
            for pair in 0..4 {
                (lanes[pair], lanes[4 + pair]) =
                    unparted[2 * pair].deinterleave(unparted[2 * pair + 1]);
            }
        }
        for lane in 0..BROAD {
            let steps =
                if lane % 2 == 1 { lanes[lane] >> scorer.scale.count_bits } else { lanes[lane] };
            left[lane] = to_floats(steps, f64x8::splat(simd, units[lane]));
        }
    }
}

/// The summed scores of two children under a full Hessian, eliminating within their statistics.
/// The children take turns, so that one's divisions hide behind the other's products.
#[inline(always)]
fn coupled_scores<S: Simd>(scorer: &Scorer, children: [&mut [f64x8<S>]; 2]) -> f64x8<S> {
    let (size, zero) = (scorer.shape.outputs, f64x8::splat(children[0][0].simd, 0.0));
    let mut children = children.map(|lanes| {
        let (own, couplings) = lanes.split_at_mut(2 * size);
        (own.as_chunks_mut::<2>().0, couplings, SmallVec::<[_; 8]>::new())
    });
    for (own, _, noises) in &mut children {
        for [_, hessian] in own.iter_mut() {
            *hessian += scorer.penalties.l2;
            noises.push(*hessian * PIVOT_NOISE);
        }
    }
    let mut scores = [zero; 2];
    for pivot in 0..size {
        for ((own, couplings, noises), score) in children.iter_mut().zip(&mut scores) {
            let [gradient, hessian] = own[pivot];
            let inverse = hessian.abs().simd_gt(noises[pivot]).select((zero + 1.0) / hessian, zero);
            *score += gradient * gradient * inverse;
            let source = &*couplings.split_off_mut(..size - 1 - pivot).unwrap_or_default();
            let mut later = couplings.iter_mut();
            for (at, (own, &coupling)) in own[pivot + 1..].iter_mut().zip(source).enumerate() {
                let factor = coupling * inverse;
                own[0] -= factor * gradient;
                own[1] -= factor * coupling;
                for (&from, to) in source[at + 1..].iter().zip(&mut later) {
                    *to -= factor * from;
                }
            }
        }
    }
    scores[0] + scores[1]
}
