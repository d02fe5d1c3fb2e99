//! Large sets of levels as a table of bits, at a cost that does not grow with their size.
//!
//! Other libraries' splits may name thousands of levels, and uniting that many masks for each
//! would take longer than all the rest. Here each row looks up its answers to 64 sets at once, and
//! a transposition turns those into the sets' masks.

use std::ops::Range;

use fearless_simd::{prelude::*, u64x8};

use super::sliced::Mask;

/// A set costs about as much here as a union of this many masks.
pub(super) const MEMBERS_WORTH_A_TABLE: usize = 32;

/// The sets that splits of one input ask about.
#[derive(Clone, Debug)]
pub(super) struct SetTable {
    slots: Range<u32>,
    /// Their positions among all sets.
    pub sets: Vec<u32>,
    /// For each 64 sets, then each slot: which of them hold it.
    words: Vec<u64>,
}

impl SetTable {
    /// `None` if the sets are small, or so sparse that their lists take far less memory.
    pub fn new(slots: Range<u32>, sets: Vec<u32>, members: &[Vec<u32>]) -> Option<Self> {
        let total: usize = sets.iter().map(|&set| members[set as usize].len()).sum();
        if total <= sets.len() * MEMBERS_WORTH_A_TABLE.max(slots.len() / 256) {
            return None;
        }
        let mut words = vec![0; sets.len().div_ceil(64) * slots.len()];
        for (place, &set) in sets.iter().enumerate() {
            for slot in &members[set as usize] {
                words[place / 64 * slots.len() + (slot - slots.start) as usize] |=
                    1 << (place % 64);
            }
        }
        Some(Self { slots, sets, words })
    }

    /// Writes the mask of each of its sets, given the slots that a block's positions are in.
    #[inline(always)]
    pub fn fill<S: Simd>(&self, simd: S, entries: &[(usize, u32)], masks: &mut [Mask]) {
        for (sets, words) in self.sets.chunks(64).zip(self.words.chunks(self.slots.len())) {
            let mut bits: [Mask; 64] = [[0; 8]; 64];
            for &(position, slot) in entries {
                bits[position % 64][position / 64 % 8] |= words[(slot - self.slots.start) as usize];
            }
            transpose(simd, &mut bits);
            sets.iter().zip(&bits).for_each(|(&set, mask)| masks[set as usize] = *mask);
        }
    }
}

/// Transposes eight matrices of 64 by 64 bits, one in each lane, by swapping ever smaller blocks.
#[inline(always)]
fn transpose<S: Simd>(simd: S, rows: &mut [Mask; 64]) {
    for size in [32_u32, 16, 8, 4, 2, 1] {
        let low_bits = u64x8::splat(simd, u64::MAX / ((1 << size) + 1));
        for block in rows.chunks_exact_mut(2 * size as usize) {
            let (upper, lower) = block.split_at_mut(size as usize);
            for (upper, lower) in upper.iter_mut().zip(lower) {
                let (a, b) =
                    (u64x8::load_array_ref(simd, upper), u64x8::load_array_ref(simd, lower));
                let swapped = ((a >> size) ^ b) & low_bits;
                (a ^ (swapped << size)).store_array(upper);
                (b ^ swapped).store_array(lower);
            }
        }
    }
}
