//! Turns a group's tallies into its features' cells.

use fearless_simd::{dispatch, i64x2, i64x8, prelude::*};
use fearless_simd_macros::simd;
use sapwood_core::simd::Level;
use sapwood_core::threads;

use super::kernel::Lanes;
use super::lanes::{BROAD, NARROW};
use crate::bins::{BinnedFeature, Group, Layout, Member, Scheme, SparseCells};

/// Passing over this many lanes is worth handing to another thread.
const TASK_LANES: usize = 1 << 17;

/// One plane of one group, with its rows added.
pub(super) struct Tallied<'a> {
    pub layout: &'a Layout,
    pub group: &'a Group,
    /// The positions of the bundles that were tallied.
    pub bundles: &'a [usize],
    pub tallies: &'a mut [i64],
    /// The sum of the rows.
    pub total: &'a [i64],
    /// The node's cells, from the group's first.
    pub cells: &'a mut [i64],
    /// The same of a histogram that the node's is to be taken away from.
    pub parent: Option<&'a mut [i64]>,
}

/// Writes the cells of the tallied features, and leaves the tallies at zero. One pass does it all,
/// since a small node's time goes to moving its histogram through the caches.
pub(super) fn complete(level: Level, tallied: Tallied<'_>) {
    if tallied.group.row_bytes.is_none() {
        complete_sparse(level, tallied);
    } else if tallied.total.len() == NARROW {
        dispatch!(level, simd => complete_panel::<_, i64x2<_>, NARROW>(simd, tallied));
    } else {
        dispatch!(level, simd => complete_panel::<_, i64x8<_>, BROAD>(simd, tallied));
    }
}

/// Completes every sparse feature, chosen or not, since rows are added to all or to none.
fn complete_sparse(level: Level, tallied: Tallied<'_>) {
    let Tallied { layout, bundles, mut tallies, total, mut cells, mut parent, .. } = tallied;
    let all = if bundles.is_empty() { &[] } else { &layout.sparse_cells[..] };
    let (tasks, mut end) = (cells.len().div_ceil(TASK_LANES).max(1), 0);
    let runs = all.chunks(all.len().div_ceil(tasks).max(1)).filter_map(|features| {
        let first = std::mem::replace(&mut end, features.iter().flatten().next_back()?.end);
        let lanes = ..(end - first) as usize * total.len();
        let parent = parent.as_mut().and_then(|parent| parent.split_off_mut(lanes));
        let (tallies, cells) = (tallies.split_off_mut(lanes)?, cells.split_off_mut(lanes)?);
        Some((features, first, Tallied { tallies, cells, parent, ..tallied }))
    });
    threads::map_if(tasks > 1, runs, |(features, first, run)| match total.len() {
        NARROW => dispatch!(level, simd => complete_run::<_, NARROW>(simd, features, first, run)),
        _ => dispatch!(level, simd => complete_run::<_, BROAD>(simd, features, first, run)),
    });
}

/// The tallies and cells of `run` start at the `first` of these features' cells.
#[simd]
fn complete_run<S: Simd, const L: usize>(
    simd: S,
    features: &[Option<SparseCells>],
    first: u32,
    run: Tallied<'_>,
) {
    let Tallied { tallies, total, cells, mut parent, .. } = run;
    for &SparseCells { start, absent, end } in features.iter().flatten() {
        let lanes = (start - first) as usize * L..(end - first) as usize * L;
        let parent = parent.as_deref_mut().map(|parent| &mut parent[lanes.clone()]);
        let tallies = &mut tallies[lanes.clone()];
        let absent = absent_rows::<S, L>(simd, tallies, total, (absent.get() - start) as usize);
        run_sums::<S, L>(simd, tallies, Some(absent), &mut cells[lanes], parent);
    }
}

#[simd]
fn complete_panel<S: Simd, V: Lanes<S, L>, const L: usize>(simd: S, tallied: Tallied<'_>) {
    let Tallied { layout, group, bundles, tallies, cells, mut parent, .. } = tallied;
    for bundle in bundles.iter().map(|&bundle| &group.bundles[bundle]) {
        let tallies = &mut tallies[bundle.first_tally * L..][..bundle.codes() * L];
        let mut unparted = tallies.as_chunks_mut::<L>().0;
        for member in bundle.members.iter().rev() {
            let feature = &layout.features[member.feature];
            let first = (feature.cells.start - group.cells.start) * L;
            let lanes = first..first + feature.cells.len() * L;
            let parent = parent.as_deref_mut().map(|parent| &mut parent[lanes.clone()]);
            let cells = &mut cells[lanes];
            if bundle.members.len() > 1 {
                unparted =
                    peel::<S, V, L>(simd, feature, member, unparted, cells.as_chunks_mut().0);
            } else if let Scheme::Category { .. } = feature.scheme {
                cells.copy_from_slice(unparted.as_flattened());
            } else {
                run_sums::<S, L>(simd, unparted.as_flattened_mut(), None, cells, parent);
                unparted = &mut [];
                continue;
            }
            for (parent, cell) in parent.into_iter().flatten().zip(cells) {
                *parent = parent.wrapping_sub(*cell);
            }
        }
        if !unparted.is_empty() {
            tallies.fill(0);
        }
    }
}

/// The tally of the rows for which a sparse feature has no entry, as the position and the value of
/// a line to add to its tallies. Writing it to memory would stall the wider load that follows.
#[inline(always)]
fn absent_rows<S: Simd, const L: usize>(
    simd: S,
    tallies: &[i64],
    total: &[i64],
    bin: usize,
) -> (usize, i64x8<S>) {
    let zero = i64x8::splat(simd, 0);
    let mut entries = zero;
    for line in tallies.as_chunks().0 {
        entries += i64x8::load_array_ref(simd, line);
    }
    if L == BROAD {
        return (bin, i64x8::from_slice(simd, total) - entries);
    }
    let halves = entries.split().0 + entries.split().1;
    let absent = i64x2::from_slice(simd, total) - (halves.split().0 + halves.split().1);
    let cell_of_lane = i64x8::from_fn(simd, |lane| (lane / L) as i64);
    let is_absent = cell_of_lane.simd_eq((bin % (BROAD / L)) as i64);
    (bin / (BROAD / L), is_absent.select(i64x8::block_splat(absent), zero))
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

/// Moves the tallies, with a `further` line, into running sums, which it takes from the parent's.
#[inline(always)]
fn run_sums<S: Simd, const L: usize>(
    simd: S,
    tallies: &mut [i64],
    further: Option<(usize, i64x8<S>)>,
    cells: &mut [i64],
    parent: Option<&mut [i64]>,
) {
    let zero = i64x8::splat(simd, 0);
    let (mut before, parent) = (zero, parent.unwrap_or_default().as_chunks_mut().0);
    let lines = tallies.as_chunks_mut().0.iter_mut().zip(cells.as_chunks_mut().0);
    for (line, (tallies, cells)) in lines.enumerate() {
        let mut within = i64x8::load_array_ref(simd, tallies);
        zero.store_array(tallies);
        if let Some((at, further)) = further {
            within += further & -i64::from(at == line);
        }
        let mut last = within;
        if L == NARROW {
            within += within.shift_elements_right::<2>(0);
            within += within.shift_elements_right::<4>(0);
            last = i64x8::block_splat(within.split().1.split().1);
        }
        (before + within).store_array(cells);
        if let Some(parent) = parent.get_mut(line) {
            (i64x8::load_array_ref(simd, parent) - (before + within)).store_array(parent);
        }
        before += last;
    }
}

/// Adds `others` to `tallies`, and leaves them at zero.
pub(super) fn absorb(level: Level, tallies: &mut [i64], others: &mut [i64]) {
    let worthwhile = tallies.len() > TASK_LANES;
    let runs = tallies.chunks_mut(TASK_LANES).zip(others.chunks_mut(TASK_LANES));
    threads::map_if(worthwhile, runs, |(tallies, others)| {
        dispatch!(level, _ => for (tally, other) in tallies.iter_mut().zip(others) {
            *tally = tally.wrapping_add(std::mem::take(other));
        });
    });
}

/// Adds `other` to `lanes`, or takes it away.
pub(super) fn combine<const SUBTRACT: bool>(level: Level, lanes: &mut [i64], other: &[i64]) {
    dispatch!(level, _ => for (lane, &other) in lanes.iter_mut().zip(other) {
        *lane = if SUBTRACT { lane.wrapping_sub(other) } else { lane.wrapping_add(other) };
    });
}
