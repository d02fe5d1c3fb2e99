//! Scores the cuts of a tree with several outputs, one cut in each lane of a vector.

use fearless_simd::{f64x8, i64x8, prelude::*};
use fearless_simd_macros::simd;
use sapwood_core::loss::Curvature;

use super::scan::{Cuts, SCAN_WIDTH, both_scores, to_floats};
use super::scorer::{PIVOT_NOISE, Scorer};
use crate::histogram::{BROAD, Shape};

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
    let (mut left, is_full) = (total.clone(), shape.curvature == Curvature::Full);
    let mut room = vec![[zero; 2]; if is_full { shape.lanes() + 2 * shape.outputs } else { 0 }];
    let (mut best, mut found) = (zero + f64::NEG_INFINITY, vec![f64::NEG_INFINITY]);
    found.reserve(distinct.len() + SCAN_WIDTH);
    for batch in distinct.chunks(SCAN_WIDTH) {
        let batch = std::array::from_fn(|lane| *batch.get(lane).unwrap_or(&batch[0]));
        read_left(simd, scorer, cuts, batch, &mut left);
        let (score, weights) = match shape.outputs {
            _ if !is_full => separate_scores(scorer, &left, &total),
            // With a constant size, the loops unroll and the statistics stay in registers.
            3 => coupled_scores(scorer, 3, &left, &total, &mut [[zero; 2]; 12]),
            4 => coupled_scores(scorer, 4, &left, &total, &mut [[zero; 2]; 18]),
            5 => coupled_scores(scorer, 5, &left, &total, &mut [[zero; 2]; 25]),
            6 => coupled_scores(scorer, 6, &left, &total, &mut [[zero; 2]; 33]),
            size => coupled_scores(scorer, size, &left, &total, &mut room),
        };
        let fits = weights[0].min(weights[1]).simd_ge(scorer.penalties.min_weight);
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

/// A statistic of the left children and of the right ones.
type Pair<S> = [f64x8<S>; 2];

/// The summed scores of two children under a diagonal Hessian, and the trace of each one's.
#[inline(always)]
fn separate_scores<S: Simd>(
    scorer: &Scorer,
    left: &[f64x8<S>],
    total: &[f64x8<S>],
) -> (f64x8<S>, Pair<S>) {
    let [mut score, mut left_weight, mut right_weight] = [f64x8::splat(left[0].simd, 0.0); 3];
    let outputs = left.as_chunks::<2>().0.iter().zip(total.as_chunks::<2>().0);
    for (left, total) in outputs.take(scorer.shape.outputs) {
        left_weight += left[1];
        right_weight += total[1] - left[1];
        score += both_scores(scorer, *left, *total);
    }
    (score, [left_weight, right_weight])
}

/// The same under a full Hessian of `size` outputs, by elimination. `room` takes three pairs an
/// output and one a coupling. One child's divisions hide behind the other's products.
#[inline(always)]
fn coupled_scores<S: Simd>(
    scorer: &Scorer,
    size: usize,
    left: &[f64x8<S>],
    total: &[f64x8<S>],
    room: &mut [Pair<S>],
) -> (f64x8<S>, Pair<S>) {
    let (shape, zero) = (Shape { outputs: size, ..scorer.shape }, f64x8::splat(left[0].simd, 0.0));
    let pair = |lane: usize| [left[lane], total[lane] - left[lane]];
    let (own, couplings) = room.split_at_mut(3 * size);
    let own = own.as_chunks_mut::<3>().0;
    for (output, own) in own.iter_mut().enumerate() {
        *own = [pair(2 * output), [zero; 2], [zero; 2]];
    }
    let ([mut scores, mut weights], mut entry) = ([[zero; 2]; 2], 0);
    for output in 0..size {
        for other in output + 1..size {
            couplings[entry] = pair(shape.entry_lane(entry));
            for (child, &coupling) in couplings[entry].iter().enumerate() {
                own[output][1][child] += coupling;
                own[other][1][child] += coupling;
            }
            entry += 1;
        }
        let [_, hessian, noise] = &mut own[output];
        for child in 0..2 {
            weights[child] += hessian[child];
            hessian[child] += scorer.penalties.l2;
            noise[child] = hessian[child] * PIVOT_NOISE;
        }
    }
    // The compiler does not unroll this outer loop by itself.
    let (mut rest, mut pivots) = ((own, &mut couplings[..entry]), size);
    macro_rules! unrolled {
        ($($count:literal)*) => {$(
            if pivots == $count {
                (rest, pivots) = (eliminate(rest, &mut scores), pivots - 1);
            }
        )*};
    }
    while pivots > 6 {
        (rest, pivots) = (eliminate(rest, &mut scores), pivots - 1);
    }
    unrolled!(6 5 4 3 2);
    debug_assert_eq!(pivots, 1);
    eliminate(rest, &mut scores);
    (scores[0] + scores[1], weights)
}

/// Each output's gradient, diagonal entry and least sound pivot; then the couplings.
type System<'a, S> = (&'a mut [[Pair<S>; 3]], &'a mut [Pair<S>]);

/// Adds the first output's part of the scores, and returns the system of the others.
#[inline(always)]
fn eliminate<'a, S: Simd>((own, couplings): System<'a, S>, scores: &mut Pair<S>) -> System<'a, S> {
    let ([gradient, hessian, noise], own) = (own[0], &mut own[1..]);
    let zero = f64x8::splat(scores[0].simd, 0.0);
    let mut inverse = [zero; 2];
    for child in 0..2 {
        let is_sound = hessian[child].abs().simd_gt(noise[child]);
        inverse[child] = is_sound.select((zero + 1.0) / hessian[child], zero);
        scores[child] += gradient[child] * gradient[child] * inverse[child];
    }
    let ((source, later), mut entry) = (couplings.split_at_mut(own.len()), 0);
    for (at, [own_gradient, own_hessian, _]) in own.iter_mut().enumerate() {
        let factor = [source[at][0] * inverse[0], source[at][1] * inverse[1]];
        for child in 0..2 {
            own_gradient[child] += factor[child] * gradient[child];
            own_hessian[child] -= factor[child] * source[at][child];
        }
        for from in &source[at + 1..] {
            for child in 0..2 {
                later[entry][child] += factor[child] * from[child];
            }
            entry += 1;
        }
    }
    (own, later)
}
