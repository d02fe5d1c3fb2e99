//! What happens to a group's cells once its rows are in.

use fearless_simd::{dispatch, i64x8, prelude::*};
use fearless_simd_macros::simd;
use sapwood_core::simd::Level;

use super::lanes::{BROAD, NARROW};
use crate::bins::{BinnedFeature, Scheme, Storage};

/// Fills in the bins that sparse features do not store, and turns sums into running sums.
///
/// `cells` is one plane of a group that starts at `first_cell`, and `total` the sum of its rows.
pub(super) fn complete<'a>(
    level: Level,
    features: impl Iterator<Item = &'a BinnedFeature>,
    first_cell: usize,
    total: &[i64],
    cells: &mut [i64],
) {
    if total.len() == NARROW {
        dispatch!(level, simd => complete_all::<_, NARROW>(simd, features, first_cell, total, cells));
    } else {
        dispatch!(level, simd => complete_all::<_, BROAD>(simd, features, first_cell, total, cells));
    }
}

#[simd]
fn complete_all<'a, S: Simd, const L: usize>(
    simd: S,
    features: impl Iterator<Item = &'a BinnedFeature>,
    first_cell: usize,
    total: &[i64],
    cells: &mut [i64],
) {
    for feature in features {
        let lanes = &mut cells[(feature.cells.start - first_cell) * L..][..feature.cells.len() * L];
        if let Storage::Sparse { absent_bin } = feature.storage {
            let mut absent: [i64; L] = std::array::from_fn(|lane| total[lane]);
            for cell in lanes.as_chunks::<L>().0 {
                (0..L).for_each(|lane| absent[lane] -= cell[lane]);
            }
            lanes[absent_bin * L..][..L].copy_from_slice(&absent);
        }
        if !matches!(feature.scheme, Scheme::Category { .. }) {
            run_sums::<S, L>(simd, lanes.as_chunks_mut().0);
        }
    }
}

#[inline(always)]
fn run_sums<S: Simd, const L: usize>(simd: S, vectors: &mut [[i64; BROAD]]) {
    let mut before = i64x8::splat(simd, 0);
    for vector in vectors {
        let mut within = i64x8::load_array_ref(simd, vector);
        let mut last = within;
        if L == NARROW {
            within += within.shift_elements_right::<2>(0);
            within += within.shift_elements_right::<4>(0);
            last = i64x8::block_splat(within.split().1.split().1);
        }
        (before + within).store_array(vector);
        before += last;
    }
}

/// Adds `other` to `lanes`, or takes it away.
pub(super) fn combine<const SUBTRACT: bool>(level: Level, lanes: &mut [i64], other: &[i64]) {
    dispatch!(level, _ => for (lane, &other) in lanes.iter_mut().zip(other) {
        *lane = if SUBTRACT { lane.wrapping_sub(other) } else { lane.wrapping_add(other) };
    });
}
