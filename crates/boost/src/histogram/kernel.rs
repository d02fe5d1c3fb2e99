//! Adds rows to one plane of one group's tallies. Training spends most of its time here.
//!
//! Rows are gathered a chunk at a time and then swept a few features at a time, so that the cells
//! in use stay in L1, while the next chunk is fetched from memory.

use std::cell::{Cell, RefCell};

use bytemuck::Zeroable;
use fearless_simd::{dispatch, f32x16, f64x8, i64x2, i64x8, prelude::*, u8x32};
use fearless_simd_macros::simd;
use sapwood_core::math::ROUNDER;
use sapwood_core::simd::{Level, prefetch_at};

use super::lanes::{BROAD, NARROW, Quantiser};
use super::selection::GroupSelection;
use crate::bins::{Block, Group, PANEL_BYTES};

const CHUNK_ROWS: usize = 1024;
/// The narrow cells of one sweep. They are 16 KiB, which leaves L1 room for the chunk to pass
/// through; twice as many measured 10% slower.
const SWEEP_CELLS: usize = 1024;
/// The rows swept between two bursts of prefetches.
const BURST_ROWS: usize = 128;
/// How many rows ahead a sparse row's cells are fetched.
const SPARSE_LOOKAHEAD: usize = 6;

/// Tallies end in this many spare cells, so that any byte can index from any bundle's first.
pub(super) const SPARE_TALLIES: usize = 256;

/// Some rows of one block.
#[derive(Clone, Copy)]
pub(crate) struct Piece<'a> {
    pub block: &'a Block,
    /// The block's stored derivatives, by plane, then row, then lane.
    pub derivatives: &'a [f32],
    pub rows: &'a [u16],
}

/// One plane of one group.
#[derive(Clone, Copy)]
pub(super) struct Target<'a> {
    pub level: Level,
    pub group: usize,
    /// `None` for the sparse group.
    pub row_bytes: Option<usize>,
    pub selection: &'a GroupSelection,
    /// The plane's position among all that a block stores.
    pub plane: usize,
    pub plane_lanes: usize,
    pub quantiser: Quantiser,
    /// The most features of one sweep.
    pub sweep_features: usize,
    /// Whether the rows are too many to be in cache already.
    pub prefetches: bool,
}

#[derive(Clone, Copy, Zeroable)]
#[repr(C, align(64))]
struct Chunk {
    lanes: [i64; CHUNK_ROWS * BROAD],
    derivatives: [f32; CHUNK_ROWS * BROAD],
    /// A spare row lets a sweep start at any byte of the first.
    bins: [[u8; PANEL_BYTES]; CHUNK_ROWS + 1],
}

thread_local! {
    static CHUNK: RefCell<Box<Chunk>> = RefCell::new(bytemuck::zeroed_box());
}

/// More features a sweep keep additions to one cell further apart. Broad cells outgrow L1 anyway.
pub(super) fn sweep_features(group: &Group, plane_lanes: usize) -> usize {
    let eight_fit = 8 * group.tallies <= SWEEP_CELLS * group.bundles.len();
    if eight_fit || plane_lanes == BROAD { 8 } else { 4 }
}

/// Adds the rows of `pieces` to `cells`, and returns their sum in the plane's first lanes.
pub(super) fn add_rows(
    target: &Target<'_>,
    pieces: &[Piece<'_>],
    cells: &mut [i64],
) -> [i64; BROAD] {
    CHUNK.with_borrow_mut(|chunk| {
        if target.plane_lanes == NARROW {
            dispatch!(target.level, simd => add::<_, i64x2<_>, NARROW>(simd, target, pieces, cells, chunk))
        } else {
            dispatch!(target.level, simd => add::<_, i64x8<_>, BROAD>(simd, target, pieces, cells, chunk))
        }
    })
}

/// A vector of one plane's `L` lanes.
pub(super) trait Lanes<S: Simd, const L: usize>:
    SimdBase<S, Element = i64, Array = [i64; L]>
{
}
impl<S: Simd, const L: usize, V: SimdBase<S, Element = i64, Array = [i64; L]>> Lanes<S, L> for V {}

/// Hands out the rows of several pieces in runs.
#[derive(Clone, Copy)]
struct Cursor<'a> {
    pieces: &'a [Piece<'a>],
    done: usize,
}

impl<'a> Cursor<'a> {
    /// Takes up to `wanted` rows of one block, and counts them off.
    #[inline(always)]
    fn take(&mut self, wanted: &mut usize) -> Option<Piece<'a>> {
        let (piece, later) = self.pieces.split_first().filter(|_| *wanted > 0)?;
        let rows = &piece.rows[self.done..piece.rows.len().min(self.done + *wanted)];
        *wanted -= rows.len();
        self.done += rows.len();
        if self.done == piece.rows.len() {
            *self = Self { pieces: later, done: 0 };
        }
        Some(Piece { rows, ..*piece })
    }
}

impl<'a> Piece<'a> {
    #[inline(always)]
    fn plane<const L: usize>(&self, plane: usize) -> &'a [[f32; L]] {
        let rows = self.block.rows.len();
        &self.derivatives.as_chunks().0[plane * rows..][..rows]
    }
}

/// Fetches the next chunk's rows, a share at a time.
struct Fetcher<'a> {
    target: &'a Target<'a>,
    cursor: Cursor<'a>,
    burst: usize,
}

impl Fetcher<'_> {
    #[inline(always)]
    fn burst<const L: usize>(&mut self) {
        let mut wanted = self.burst;
        while let Some(piece) = self.cursor.take(&mut wanted) {
            let (panel, row_bytes) = (piece.block.panel(self.target.group), self.target.row_bytes);
            let derivatives = piece.plane::<L>(self.target.plane);
            prefetch_rows(panel, row_bytes.unwrap_or(0), piece.rows);
            prefetch_rows(bytemuck::cast_slice(derivatives.as_flattened()), 4 * L, piece.rows);
        }
    }
}

/// Fetches each of the ascending `rows`, or each line that they span if those are fewer.
#[inline(always)]
fn prefetch_rows(bytes: &[u8], row_bytes: usize, rows: &[u16]) {
    let line = |row: Option<&u16>| row.map_or(0, |&row| usize::from(row) * row_bytes / 64);
    let lines = line(rows.first())..line(rows.last()) + 1;
    if lines.len() < rows.len() {
        lines.for_each(|line| prefetch_at(bytes, line * 64));
    } else {
        rows.iter().for_each(|&row| prefetch_at(bytes, usize::from(row) * row_bytes));
    }
}

#[simd]
fn add<S: Simd, V: Lanes<S, L>, const L: usize>(
    simd: S,
    target: &Target<'_>,
    pieces: &[Piece<'_>],
    cells: &mut [i64],
    chunk: &mut Chunk,
) -> [i64; BROAD] {
    let cells = Cell::from_mut(cells.as_chunks_mut::<L>().0).as_slice_of_cells();
    let (wide, bytes) = target.selection.first_tallies.split_at(target.selection.wide);
    let sweeps =
        wide.len().div_ceil(target.sweep_features) + bytes.len().div_ceil(target.sweep_features);
    let burst = if target.prefetches { BURST_ROWS.div_ceil(sweeps.max(1)) } else { 0 };
    let mut cursor = Cursor { pieces, done: 0 };
    let mut total = [0i64; BROAD];
    while !cursor.pieces.is_empty() {
        let start = cursor;
        let rows = gather::<S, L>(simd, target, &mut cursor, chunk);
        quantise::<S, L>(simd, &target.quantiser, rows, chunk, &mut total);
        let lanes = &chunk.lanes.as_chunks::<L>().0[..rows];
        if target.row_bytes.is_some() {
            let mut fetcher = Fetcher { target, cursor, burst };
            let bins = chunk.bins.as_flattened();
            sweep_all::<S, V, L, 2>(simd, wide, bins, lanes, cells, &mut fetcher);
            sweep_all::<S, V, L, 1>(
                simd,
                bytes,
                &bins[2 * wide.len()..],
                lanes,
                cells,
                &mut fetcher,
            );
        } else if !bytes.is_empty() {
            add_sparse::<S, V, L>(simd, start, lanes, cells);
        }
    }
    total
}

/// Copies the next rows' bins and derivatives into `chunk`, and returns how many there were.
#[inline(always)]
fn gather<S: Simd, const L: usize>(
    simd: S,
    target: &Target<'_>,
    cursor: &mut Cursor<'_>,
    chunk: &mut Chunk,
) -> usize {
    let (mut wanted, mut filled) = (CHUNK_ROWS, 0);
    while let Some(piece) = cursor.take(&mut wanted) {
        let derivatives = piece.plane::<L>(target.plane);
        let rows = piece.rows.iter().zip(&mut chunk.derivatives.as_chunks_mut::<L>().0[filled..]);
        match target.row_bytes.filter(|_| !target.selection.bundles.is_empty()) {
            Some(row_bytes) => {
                let panel = piece.block.panel(target.group);
                for ((&row, copy), bins) in rows.zip(&mut chunk.bins[filled..]) {
                    *copy = derivatives[usize::from(row)];
                    let start = usize::from(row) * row_bytes;
                    bins.copy_from_slice(&panel[start..start + PANEL_BYTES]);
                }
            }
            None => rows.for_each(|(&row, copy)| *copy = derivatives[usize::from(row)]),
        }
        filled += piece.rows.len();
    }
    if let Some(shuffle) = target.selection.shuffle {
        let shuffle = u8x32::load_array(simd, shuffle);
        for bins in &mut chunk.bins[..filled] {
            u8x32::load_array_ref(simd, bins).swizzle_dyn(shuffle).store_array(bins);
        }
    }
    filled
}

/// Turns the chunk's derivatives into lanes, and adds them to `total`.
#[inline(always)]
fn quantise<S: Simd, const L: usize>(
    simd: S,
    quantiser: &Quantiser,
    rows: usize,
    chunk: &mut Chunk,
    total: &mut [i64; BROAD],
) {
    let factors = f64x8::load_array(simd, quantiser.factors);
    let shifts = i64x8::load_array(simd, quantiser.shifts);
    let nudges = f64x8::load_array(simd, Quantiser::NUDGES);
    let counts = i64x8::load_array(simd, Quantiser::COUNTS);
    let values = (rows * L).next_multiple_of(2 * BROAD);
    let mut sum = i64x8::splat(simd, 0);
    let derivatives = chunk.derivatives[..values].as_chunks::<{ 2 * BROAD }>().0;
    let lanes = chunk.lanes.as_chunks_mut::<BROAD>().0.as_chunks_mut::<2>().0;
    for (derivatives, lanes) in derivatives.iter().zip(lanes) {
        let (low, high) = f32x16::load_array_ref(simd, derivatives).widen();
        for (half, lanes) in [low, high].into_iter().zip(lanes) {
            let rounded: i64x8<S> = (half * factors + nudges + ROUNDER).bitcast();
            let packed = ((rounded - ROUNDER.to_bits() as i64) << shifts) + counts;
            packed.store_array(lanes);
            sum += packed;
        }
    }
    // Whole vectors ran past the last row.
    for (lane, &surplus) in chunk.lanes[rows * L..values].iter().enumerate() {
        total[lane % L] = total[lane % L].wrapping_sub(surplus);
    }
    for (lane, &part) in sum.to_array().iter().enumerate() {
        total[lane % L] = total[lane % L].wrapping_add(part);
    }
}

/// Sweeps features whose bins are `BYTES` wide and start at the front of `bins`.
#[inline(always)]
fn sweep_all<S: Simd, V: Lanes<S, L>, const L: usize, const BYTES: usize>(
    simd: S,
    first_cells: &[usize],
    bins: &[u8],
    lanes: &[[i64; L]],
    cells: &[Cell<[i64; L]>],
    fetcher: &mut Fetcher<'_>,
) {
    // Even sweeps, since a lone feature's additions to one cell would wait for each other.
    let mut done = 0;
    for remaining in (1..=first_cells.len().div_ceil(fetcher.target.sweep_features)).rev() {
        let count = (first_cells.len() - done).div_ceil(remaining);
        let (first_cells, bins) = (&first_cells[done..], bins[done * BYTES..].as_chunks().0);
        macro_rules! sweep_by_count {
            ($($count:literal)*) => {
                match count {
                    $($count => sweep::<S, V, L, BYTES, $count>(simd, first_cells, bins, lanes, cells, fetcher),)*
                    _ => unreachable!("a sweep has at most 8 features"),
                }
            };
        }
        sweep_by_count!(1 2 3 4 5 6 7 8);
        done += count;
    }
}

#[inline(always)]
fn sweep<S: Simd, V: Lanes<S, L>, const L: usize, const BYTES: usize, const N: usize>(
    simd: S,
    first_cells: &[usize],
    bins: &[[u8; PANEL_BYTES]],
    lanes: &[[i64; L]],
    cells: &[Cell<[i64; L]>],
    fetcher: &mut Fetcher<'_>,
) {
    // A byte cannot exceed its window, so no bounds check is emitted for it.
    let window = |feature: usize| &cells[first_cells[feature]..][..256];
    let windows: [&[Cell<[i64; L]>; 256]; N] = std::array::from_fn(|feature| {
        window(feature).try_into().expect("the window has 256 cells")
    });
    let first_cells: [usize; N] = std::array::from_fn(|feature| first_cells[feature]);
    for (bins, lanes) in bins.chunks(BURST_ROWS).zip(lanes.chunks(BURST_ROWS)) {
        fetcher.burst::<L>();
        for (bins, lanes) in bins.iter().zip(lanes) {
            let row = V::load_array_ref(simd, lanes);
            for feature in 0..N {
                let cell = if BYTES == 1 {
                    &windows[feature][usize::from(bins[feature])]
                } else {
                    let bin = u16::from_le_bytes([bins[2 * feature], bins[2 * feature + 1]]);
                    &cells[first_cells[feature] + usize::from(bin)]
                };
                cell.set((V::load_array(simd, cell.get()) + row).to_array());
            }
        }
    }
}

#[inline(always)]
fn add_sparse<S: Simd, V: Lanes<S, L>, const L: usize>(
    simd: S,
    mut cursor: Cursor<'_>,
    lanes: &[[i64; L]],
    cells: &[Cell<[i64; L]>],
) {
    let (mut wanted, mut lanes) = (lanes.len(), lanes.iter());
    while let Some(piece) = cursor.take(&mut wanted) {
        let sparse = &piece.block.sparse;
        for ((position, &row), lanes) in piece.rows.iter().enumerate().zip(&mut lanes) {
            if let Some(&later) = piece.rows.get(position + SPARSE_LOOKAHEAD) {
                let entries = sparse.row(later.into());
                (0..entries.len()).step_by(16).for_each(|entry| prefetch_at(entries, entry));
            }
            let lanes = V::load_array_ref(simd, lanes);
            for &cell in sparse.row(row.into()) {
                let cell = &cells[cell as usize];
                cell.set((V::load_array(simd, cell.get()) + lanes).to_array());
            }
        }
    }
}
