//! The rows that are in a node, and their division between its children.

use std::cell::RefCell;

use fearless_simd::{dispatch, prelude::*};
use fearless_simd_macros::simd;
use sapwood_core::random::Key;
use sapwood_core::simd::Level;
use sapwood_core::site::Site;
use sapwood_core::threads;

use crate::bins::{Binned, Block, Left, MAX_BLOCK_ROWS, MISSING_BIN, Storage, Test};

/// Dividing fewer rows takes less time than handing them to another thread.
const PARALLEL_ROWS: usize = 16_384;
/// Keys are looked up for this many rows before any is compared, so that the lookups overlap.
const RUN_ROWS: usize = 512;
/// The most 16-bit lanes that a vector has.
const MAX_LANES: usize = 32;

/// Ascending rows of one block.
#[derive(Clone, Debug)]
pub(crate) struct Segment {
    pub block: usize,
    pub rows: Vec<u16>,
}

/// Rows of several blocks, by ascending block. No segment is empty.
#[derive(Debug, Default)]
pub(crate) struct RowSet(Vec<Segment>);

impl Clone for RowSet {
    fn clone(&self) -> Self {
        Self(threads::map_if(self.len() >= 8 * PARALLEL_ROWS, &self.0, Segment::clone))
    }
}

impl FromIterator<Segment> for RowSet {
    fn from_iter<I: IntoIterator<Item = Segment>>(segments: I) -> Self {
        Self(segments.into_iter().filter(|segment| !segment.rows.is_empty()).collect())
    }
}

impl RowSet {
    /// The rows for which `keep` holds, given their block and their position in their data set.
    pub fn of(binned: &Binned, keep: impl Fn(&Block, usize) -> bool + Sync) -> Self {
        let segments = threads::map(binned.blocks.iter().enumerate(), |(index, block)| {
            let kept = block.rows.clone().filter(|&row| keep(block, row));
            Segment {
                block: index,
                rows: kept.map(|row| (row - block.rows.start) as u16).collect(),
            }
        });
        segments.into_iter().collect()
    }

    pub fn segments(&self) -> &[Segment] {
        &self.0
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(|segment| segment.rows.len()).sum()
    }

    pub fn in_block(&self, block: usize) -> &[u16] {
        let found = self.0.binary_search_by_key(&block, |segment| segment.block);
        found.map_or(&[], |index| &self.0[index].rows)
    }

    /// A copy of the rows that `divider` sends left.
    pub fn left_of(&self, divider: &Divider<'_>) -> Self {
        let [left, _] = self.clone().divide(divider, false);
        left
    }

    /// The rows that `divider` sends left, and the rest. The larger side keeps the memory.
    pub fn divide(self, divider: &Divider<'_>, left_is_larger: bool) -> [Self; 2] {
        let worthwhile = self.0.len() > 1 && self.len() >= PARALLEL_ROWS;
        let mut stayers = self.0;
        let movers = threads::map_if(worthwhile, &mut stayers, |segment| Segment {
            block: segment.block,
            rows: divider.take(segment, !left_is_larger),
        });
        let [stayers, movers] = [stayers, movers].map(Self::from_iter);
        if left_is_larger { [stayers, movers] } else { [movers, stayers] }
    }
}

/// Keys from `low` to `low + span`, wrapping.
#[derive(Clone, Copy, Debug)]
struct Window {
    low: u16,
    span: u16,
}

/// Where a row's key comes from.
enum Keys<'a> {
    /// The row's bin on this feature, or that bin's entry in the table.
    Bins { feature: usize, table: Option<Vec<u16>> },
    /// 0 for a share of the rows, by the draws of their numbers in the whole table.
    Draws { key: Key, share: f64, numbers: Option<&'a [u32]> },
}

/// Tells the rows that go left from those that go right.
pub(crate) struct Divider<'a> {
    level: Level,
    binned: &'a Binned,
    keys: Keys<'a>,
    left: Window,
}

struct Scratch {
    movers: Vec<u16>,
    /// A sparse feature's bin for every row of a block, as a difference from the absent bin. All
    /// zero between uses.
    spread: Vec<u16>,
}

thread_local! {
    static SCRATCH: RefCell<Scratch> = RefCell::new(Scratch {
        movers: vec![0; MAX_BLOCK_ROWS + MAX_LANES],
        spread: vec![0; MAX_BLOCK_ROWS],
    });
}

impl<'a> Divider<'a> {
    pub fn by_test(level: Level, binned: &'a Binned, test: &Test) -> Self {
        let (table, left) = match &test.left {
            &Left::UpTo(bin) => {
                let low = u16::from(!test.missing_left);
                (None, Window { low, span: bin - low })
            }
            Left::Bins(bins) => {
                let mut table = vec![1; binned.layout.features[test.feature].scheme.bins()];
                bins.iter().for_each(|&bin| table[usize::from(bin)] = 0);
                table[MISSING_BIN] = u16::from(!test.missing_left);
                (Some(table), Window { low: 0, span: 0 })
            }
        };
        Self { level, binned, keys: Keys::Bins { feature: test.feature, table }, left }
    }

    /// Sends about a `share` of the rows left.
    pub fn by_chance(
        level: Level,
        binned: &'a Binned,
        site: &'a Site,
        key: Key,
        share: f64,
    ) -> Self {
        let keys = Keys::Draws { key, share, numbers: site.numbers() };
        Self { level, binned, keys, left: Window { low: 0, span: 0 } }
    }

    /// Takes one side's rows out of `segment`.
    pub fn take(&self, segment: &mut Segment, takes_left: bool) -> Vec<u16> {
        let block = &self.binned.blocks[segment.block];
        SCRATCH.with_borrow_mut(|Scratch { movers, spread }| {
            let mut sieve = Sieve { level: self.level, left: self.left, takes_left, movers };
            let rows = &mut segment.rows;
            let (feature, table) = match &self.keys {
                &Keys::Draws { key, share, numbers: Some(numbers) } => {
                    let numbers = &numbers[block.rows.clone()];
                    return sieve
                        .run(rows, |row| u16::from(key.uniform(numbers[row].into()) >= share));
                }
                &Keys::Draws { key, share, numbers: None } => {
                    let first = block.rows.start as u64;
                    return sieve
                        .run(rows, |row| u16::from(key.uniform(first + row as u64) >= share));
                }
                Keys::Bins { feature, table } => (&self.binned.layout.features[*feature], table),
            };
            match feature.storage {
                Storage::Bytes(column) => sieve.run_column(rows, block.byte_column(column), table),
                Storage::Wide(column) => sieve.run_column(rows, block.wide_column(column), table),
                Storage::Sparse { absent_bin } => {
                    let entries = block.sparse.column(feature);
                    for (row, bin) in entries.clone() {
                        spread[usize::from(row)] = bin.wrapping_sub(absent_bin as u16);
                    }
                    sieve.left.low = sieve.left.low.wrapping_sub(absent_bin as u16);
                    let taken = sieve.run_column(rows, spread, table);
                    entries.for_each(|(row, _)| spread[usize::from(row)] = 0);
                    taken
                }
            }
        })
    }
}

struct Sieve<'a> {
    level: Level,
    left: Window,
    takes_left: bool,
    movers: &'a mut [u16],
}

impl Sieve<'_> {
    fn run_column<B: Copy + Into<u16>>(
        &mut self,
        rows: &mut Vec<u16>,
        column: &[B],
        table: &Option<Vec<u16>>,
    ) -> Vec<u16> {
        match table.as_deref() {
            Some(table) => self.run(rows, |row| table[usize::from(column[row].into())]),
            None => self.run(rows, |row| column[row].into()),
        }
    }

    fn run(&mut self, rows: &mut Vec<u16>, key: impl Fn(usize) -> u16) -> Vec<u16> {
        let moved = dispatch!(self.level, simd => sift(simd, self, rows, key));
        rows.truncate(rows.len() - moved);
        self.movers[..moved].to_vec()
    }
}

/// Closes up the rows that stay, copies out those that move, and returns how many moved.
#[simd]
fn sift<S: Simd>(
    simd: S,
    sieve: &mut Sieve<'_>,
    rows: &mut [u16],
    key: impl Fn(usize) -> u16,
) -> usize {
    let (Window { low, span }, takes_left) = (sieve.left, sieve.takes_left);
    let (movers, lanes) = (&mut *sieve.movers, S::u16s::LEN);
    let mut keys = [0; RUN_ROWS];
    let mut moved = 0;
    for start in (0..rows.len()).step_by(RUN_ROWS) {
        let keys = &mut keys[..RUN_ROWS.min(rows.len() - start)];
        for (slot, &row) in keys.iter_mut().zip(&rows[start..]) {
            *slot = key(row.into());
        }
        let mut at = start;
        let mut vectors = keys.chunks_exact(lanes);
        for keys in &mut vectors {
            let these = S::u16s::from_slice(simd, &rows[at..at + lanes]);
            let left = (S::u16s::from_slice(simd, keys) - low).simd_le(span);
            let moves = if takes_left { left } else { !left };
            // Whole vectors are stored. Their surplus lands on rows that were already read.
            these.compress(!moves).store_slice(&mut rows[at - moved..][..lanes]);
            these.compress(moves).store_slice(&mut movers[moved..][..lanes]);
            moved += moves.to_bitmask().count_ones() as usize;
            at += lanes;
        }
        for (at, key) in (at..).zip(vectors.remainder()) {
            (rows[at - moved], movers[moved]) = (rows[at], rows[at]);
            moved += usize::from((key.wrapping_sub(low) <= span) == takes_left);
        }
    }
    moved
}
