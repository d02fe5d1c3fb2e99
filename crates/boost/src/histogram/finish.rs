//! Turns a group's tallies into its features' cells.

use fearless_simd::{dispatch, i64x2, i64x8, prelude::*};
use fearless_simd_macros::simd;
use sapwood_core::simd::Level;

use super::kernel::Lanes;
use super::lanes::{BROAD, NARROW};
use crate::bins::{BinnedFeature, Group, Member, Scheme, Storage};

/// One plane of one group, with its rows added.
pub(super) struct Tallied<'a> {
    pub features: &'a [BinnedFeature],
    pub group: &'a Group,
    /// The positions of the bundles that were tallied.
    pub bundles: &'a [usize],
    pub tallies: &'a mut [i64],
    /// The sum of the rows.
    pub total: &'a [i64],
}

/// Writes the cells of the tallied bundles' features. `cells` starts at the group's first.
pub(super) fn complete(level: Level, tallied: Tallied<'_>, cells: &mut [i64]) {
    if tallied.total.len() == NARROW {
        dispatch!(level, simd => complete_all::<_, i64x2<_>, NARROW>(simd, tallied, cells));
    } else {
        dispatch!(level, simd => complete_all::<_, i64x8<_>, BROAD>(simd, tallied, cells));
    }
}

#[simd]
fn complete_all<S: Simd, V: Lanes<S, L>, const L: usize>(
    simd: S,
    tallied: Tallied<'_>,
    cells: &mut [i64],
) {
    let Tallied { features, group, bundles, tallies, total } = tallied;
    let (tallies, cells) = (tallies.as_chunks_mut::<L>().0, cells.as_chunks_mut::<L>().0);
    let cells_of = |feature: &BinnedFeature| {
        feature.cells.start - group.cells.start..feature.cells.end - group.cells.start
    };
    for bundle in bundles.iter().map(|&bundle| &group.bundles[bundle]) {
        let mut tallies = &mut tallies[bundle.first_tally..][..bundle.codes()];
        if let [alone] = &*bundle.members {
            let feature = &features[alone.feature];
            if let Storage::Sparse { absent_bin } = feature.storage {
                let mut absent = V::from_slice(simd, total);
                tallies.iter().for_each(|tally| absent -= V::load_array_ref(simd, tally));
                absent.store_array(&mut tallies[absent_bin]);
            }
            let cells = &mut cells[cells_of(feature)];
            match feature.scheme {
                Scheme::Category { .. } => cells.copy_from_slice(tallies),
                _ => run_sums::<S, L>(simd, tallies.as_flattened(), cells.as_flattened_mut()),
            }
            continue;
        }
        for member in bundle.members.iter().rev() {
            let feature = &features[member.feature];
            tallies =
                peel::<S, V, L>(simd, feature, member, tallies, &mut cells[cells_of(feature)]);
        }
    }
}

/// Writes the cells of the member that is the codes' highest digit, and returns the tallies of
/// the remaining digits.
#[inline(always)]
fn peel<'t, S: Simd, V: Lanes<S, L>, const L: usize>(
    simd: S,
    feature: &BinnedFeature,
    member: &Member,
    tallies: &'t mut [[i64; L]],
    cells: &mut [[i64; L]],
) -> &'t mut [[i64; L]] {
    let load = |lanes: &[i64; L]| V::load_array_ref(simd, lanes);
    let (lower, higher) = tallies.split_at_mut(tallies.len() / member.bins.len());
    let mut slices = higher.chunks_exact(lower.len());
    let mut running = V::splat(simd, 0);
    for (bin, cell) in cells.iter_mut().enumerate() {
        let mut sum = V::splat(simd, 0);
        if bin == member.bins.start {
            lower.iter().for_each(|tally| sum += load(tally));
        } else if bin > member.bins.start {
            for (rest, tally) in lower.iter_mut().zip(slices.next().unwrap_or_default()) {
                sum += load(tally);
                (load(rest) + load(tally)).store_array(rest);
            }
        }
        running += sum;
        if matches!(feature.scheme, Scheme::Category { .. }) { sum } else { running }
            .store_array(cell);
    }
    lower
}

#[inline(always)]
fn run_sums<S: Simd, const L: usize>(simd: S, tallies: &[i64], cells: &mut [i64]) {
    let mut before = i64x8::splat(simd, 0);
    for (tallies, cells) in tallies.as_chunks().0.iter().zip(cells.as_chunks_mut().0) {
        let mut within = i64x8::load_array_ref(simd, tallies);
        let mut last = within;
        if L == NARROW {
            within += within.shift_elements_right::<2>(0);
            within += within.shift_elements_right::<4>(0);
            last = i64x8::block_splat(within.split().1.split().1);
        }
        (before + within).store_array(cells);
        before += last;
    }
}

/// Adds `other` to `lanes`, or takes it away.
pub(super) fn combine<const SUBTRACT: bool>(level: Level, lanes: &mut [i64], other: &[i64]) {
    dispatch!(level, _ => for (lane, &other) in lanes.iter_mut().zip(other) {
        *lane = if SUBTRACT { lane.wrapping_sub(other) } else { lane.wrapping_add(other) };
    });
}
