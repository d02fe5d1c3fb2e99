//! Runs the trees on 512 rows at a time, one bit a row.
//!
//! Each slot gets a mask of the rows in it. A split then costs one bitwise selection for the
//! whole block, whatever the tree's shape or the split's kind.

use std::ops::Range;

use bytemuck::Zeroable;
use fearless_simd::{f64x8, mask8x64, prelude::*, u8x64, u64x8};
use fearless_simd_macros::simd;
use sapwood_core::Features;

use super::inputs::Reader;
use super::program::{FlatTree, Gate, Program};
use crate::aligned::{self, Line};

pub(super) const BLOCK_ROWS: usize = 512;
/// A leaf's code is assembled in two bytes.
pub(super) const MAX_CODE_BITS: usize = 16;
/// Trees whose values are added in one pass over a block's scores.
const TREES_A_PASS: usize = 4;
const VECTOR_TREES_A_PASS: usize = 8;

/// One bit for each row of a block.
pub(super) type Mask = [u64; BLOCK_ROWS / 64];
/// One byte of each row's leaf code.
type CodeBytes = [u8; BLOCK_ROWS];

/// A thread's working memory.
pub(super) struct Slicer<'a> {
    program: &'a Program,
    /// For each slot, then for each set. A number's slots also hold the rows of those below.
    masks: Vec<Line>,
    /// For each place among a tree's leaves, the rows that end there or further right.
    beyond: Vec<Line>,
    /// The positions and slots of the rows, for an input with a table of sets.
    entries: Vec<(usize, u32)>,
    /// For trees with several outputs.
    sums: Vec<Line>,
    rows: usize,
}

impl<'a> Slicer<'a> {
    pub fn new(program: &'a Program) -> Self {
        let masks = program.inputs.slots() as usize + program.inputs.sets.len();
        let splits = program.trees.iter().map(|tree| tree.splits.len()).max().unwrap_or(0);
        let lines = |count: usize| aligned::zeroed(count * size_of::<Mask>());
        Self {
            program,
            masks: lines(masks),
            beyond: lines(splits + 2),
            entries: Vec::new(),
            sums: Vec::new(),
            rows: 0,
        }
    }

    /// Sorts a block of rows into the slots.
    #[simd]
    pub fn load<S: Simd>(&mut self, simd: S, features: &Features<'_>, rows: Range<usize>) {
        let inputs = &self.program.inputs;
        let masks: &mut [Mask] = bytemuck::cast_slice_mut(&mut self.masks);
        let vector = |mask: &Mask| u64x8::load_array_ref(simd, mask);
        let enter = |masks: &mut [Mask], position: usize, slot: u32| {
            masks[slot as usize][position / 64 % 8] |= 1 << (position % 64);
        };
        let slots = |range: &Range<u32>| range.start as usize..range.end as usize;
        let columns = features.columns();
        let first_sparse = inputs.inputs.partition_point(|input| input.source < columns.len());
        if let Some(matrix) = features.sparse() {
            let sparse = &inputs.inputs[first_sparse..];
            sparse.iter().for_each(|input| masks[slots(&input.slots)].fill([0; 8]));
            for (position, row) in rows.clone().enumerate() {
                for (column, value) in matrix.row(row) {
                    for (_, input) in inputs.of_source(columns.len() + column) {
                        enter(masks, position, input.sparse_slot(simd, value));
                    }
                }
            }
        }
        let mut buffer = [0; BLOCK_ROWS];
        for input in &inputs.inputs {
            if let Some(column) = columns.get(input.source) {
                if let Reader::Number { ladder, zero_bins } = &input.reader
                    && zero_bins.is_empty()
                    && ladder.try_masks(simd, column, rows.clone(), &mut masks[slots(&input.slots)])
                {
                    continue;
                }
                let buffer = &mut buffer[..rows.len()];
                if let Some(table) = &input.table {
                    let entries = &mut self.entries;
                    entries.clear();
                    input.visit(simd.level(), column, rows.start, buffer, |at, slot| {
                        entries.push((at, slot))
                    });
                    table.fill(simd, entries, &mut masks[inputs.slots() as usize..]);
                    continue;
                }
                masks[slots(&input.slots)].fill([0; 8]);
                input.visit(simd.level(), column, rows.start, buffer, |at, slot| {
                    enter(masks, at, slot)
                });
            } else {
                let mut absent = u64x8::splat(simd, u64::MAX);
                masks[slots(&input.slots)].iter().for_each(|mask| absent &= !vector(mask));
                let value = features.sparse().map_or(0.0, |matrix| matrix.absent());
                let mask = &mut masks[input.sparse_slot(simd, value) as usize];
                (vector(mask) | absent).store_array(mask);
            }
            if let Reader::Number { .. } = input.reader {
                let mut so_far = u64x8::splat(simd, 0);
                for mask in &mut masks[slots(&input.slots)][1..] {
                    so_far |= vector(mask);
                    so_far.store_array(mask);
                }
            }
        }
        let (slots, sets) = masks.split_at_mut(inputs.slots() as usize);
        for &position in &inputs.united_sets {
            let (mask, set) = (&mut sets[position as usize], &inputs.sets[position as usize]);
            let mut union = u64x8::splat(simd, 0);
            set.iter().for_each(|&slot| union |= vector(&slots[slot as usize]));
            union.store_array(mask);
        }
        self.rows = rows.len();
    }

    /// The rows that a split sends left, whether or not they reach it.
    #[inline(always)]
    pub fn left(&self, gate: &Gate) -> Mask {
        let masks: &[Mask] = bytemuck::cast_slice(&self.masks);
        let [first, second] = gate.masks.map(|mask| &masks[mask as usize]);
        std::array::from_fn(|word| first[word] | second[word])
    }

    /// Finds each row's leaf in one tree, for [`Self::code_byte`].
    #[inline(always)]
    fn route<S: Simd>(&mut self, simd: S, tree: &FlatTree) {
        if tree.is_oblivious {
            return;
        }
        let masks: &[Mask] = bytemuck::cast_slice(&self.masks);
        let beyond: &mut [Mask] = bytemuck::cast_slice_mut(&mut self.beyond);
        let vector =
            |masks: &[Mask], index: u32| u64x8::load_array_ref(simd, &masks[index as usize]);
        (beyond[0], beyond[tree.splits.len() + 1]) = ([u64::MAX; 8], [0; 8]);
        for gate in &self.program.gates[tree.splits.clone()] {
            let left = vector(masks, gate.masks[0]) | vector(masks, gate.masks[1]);
            let from_middle = vector(beyond, gate.end) | vector(beyond, gate.first) & !left;
            from_middle.store_array(&mut beyond[gate.middle as usize]);
        }
    }

    /// One bit of each row's code in the tree that was routed last.
    #[inline(always)]
    fn code_bit<S: Simd>(&self, simd: S, tree: &FlatTree, bit: usize) -> u64x8<S> {
        if tree.is_oblivious {
            // The turns spell the leaf's place, and a Gray code's bit says where two of them differ.
            let (gates, layer) =
                (&self.program.gates[tree.splits.clone()], tree.depth as usize - 1 - bit);
            let own = u64x8::load_array(simd, self.left(&gates[(1 << layer) - 1]));
            let Some(above) = layer.checked_sub(1) else { return !own };
            return own ^ u64x8::load_array(simd, self.left(&gates[(1 << above) - 1]));
        }
        // A Gray code's bit flips at each odd multiple of its value.
        let beyond: &[Mask] = bytemuck::cast_slice(&self.beyond[..=tree.splits.len()]);
        let (mut plane, mut place) = (u64x8::splat(simd, 0), 1 << bit);
        while place < beyond.len() {
            plane ^= u64x8::load_array_ref(simd, &beyond[place]);
            place += 2 << bit;
        }
        plane
    }

    /// One byte of each row's code in the tree that was routed last.
    #[inline(always)]
    fn code_byte<S: Simd>(&self, simd: S, tree: &FlatTree, byte: usize, codes: &mut CodeBytes) {
        let mut bytes = [u8x64::splat(simd, 0); BLOCK_ROWS / 64];
        for bit in 8 * byte..tree.code_bits().min(8 * byte + 8) {
            let plane = self.code_bit(simd, tree, bit);
            // Reading the words back from memory is quicker than picking them out of a register.
            let plane = plane.to_array();
            for (bytes, &word) in bytes.iter_mut().zip(std::hint::black_box(&plane)) {
                *bytes =
                    mask8x64::from_bitmask(simd, word).select(*bytes + (1 << (bit % 8)), *bytes);
            }
        }
        bytes
            .iter()
            .zip(codes.as_chunks_mut().0)
            .for_each(|(bytes, codes)| bytes.store_array(codes));
    }

    /// Calls `visit` with each row's position and the code of its leaf in `tree`.
    #[simd]
    pub fn visit_codes<S: Simd>(
        &mut self,
        simd: S,
        tree: &FlatTree,
        mut visit: impl FnMut(usize, usize),
    ) {
        let [mut low, mut high] = [[0; BLOCK_ROWS]; 2];
        self.route(simd, tree);
        self.code_byte(simd, tree, 0, &mut low);
        self.code_byte(simd, tree, 1, &mut high);
        for row in 0..self.rows.min(BLOCK_ROWS) {
            visit(row, usize::from(u16::from_le_bytes([low[row], high[row]])));
        }
    }

    /// Adds every tree's contribution to `scores`, which are by row, then output.
    #[simd]
    pub fn add_scores<S: Simd>(&mut self, simd: S, scores: &mut [f64]) {
        let program = self.program;
        let outputs = scores.len() / self.rows;
        for trees in program.runs.iter().map(|run| &program.trees[run.clone()]) {
            let Range { start: first, end } = trees[0].outputs;
            if end - first == 1 {
                let sums = self.sum_scalar_trees(simd, trees);
                let scores = scores[first..].iter_mut().step_by(outputs);
                scores.zip(sums).for_each(|(score, sum)| *score += sum);
            } else {
                self.sum_vector_trees(simd, trees);
                let sums = self.sums.chunks_exact((end - first).div_ceil(8));
                for (scores, sums) in scores.chunks_exact_mut(outputs).zip(sums) {
                    let sums: &[f64] = bytemuck::cast_slice(sums);
                    scores[first..end].iter_mut().zip(sums).for_each(|(score, sum)| *score += sum);
                }
            }
        }
    }

    /// Leaves each row's sums in `self.sums`, padded to whole lines.
    #[inline(always)]
    fn sum_vector_trees<S: Simd>(&mut self, simd: S, trees: &[FlatTree]) {
        let (values, lines) = (&self.program.values, trees[0].outputs.len().div_ceil(8));
        self.sums.clear();
        self.sums.resize(self.rows * lines, Zeroable::zeroed());
        let mut starts = [[0; BLOCK_ROWS]; VECTOR_TREES_A_PASS];
        for pass in trees.chunks(VECTOR_TREES_A_PASS) {
            for (tree, starts) in pass.iter().zip(&mut starts) {
                self.visit_codes(simd, tree, |row, code| starts[row] = tree.values_of(code));
            }
            let sums: &mut [[f64; 8]] = bytemuck::cast_slice_mut(&mut self.sums);
            for (row, sums) in sums.chunks_exact_mut(lines).enumerate().take(BLOCK_ROWS) {
                for (line, sums) in sums.iter_mut().enumerate() {
                    let mut sum = f64x8::load_array_ref(simd, sums);
                    for starts in &starts[..pass.len()] {
                        sum += f64x8::from_slice(simd, &values[starts[row] + 8 * line..][..8]);
                    }
                    sum.store_array(sums);
                }
            }
        }
    }

    #[inline(always)]
    fn sum_scalar_trees<S: Simd>(&mut self, simd: S, mut trees: &[FlatTree]) -> [f64; BLOCK_ROWS] {
        let values = &self.program.values;
        let mut sums = [0.0; BLOCK_ROWS];
        let mut codes = [[0; BLOCK_ROWS]; TREES_A_PASS];
        while let Some(first) = trees.first() {
            let small =
                |pass: &&[FlatTree; TREES_A_PASS]| pass.iter().all(|it| it.code_bits() <= 8);
            let Some(pass) = trees.first_chunk().filter(small) else {
                self.visit_codes(simd, first, |row, code| {
                    sums[row] += values[first.first_value + code]
                });
                trees = &trees[1..];
                continue;
            };
            for (tree, codes) in pass.iter().zip(&mut codes) {
                self.route(simd, tree);
                self.code_byte(simd, tree, 0, codes);
            }
            let tables: [&[f64; 256]; TREES_A_PASS] = pass.each_ref().map(|tree| {
                values[tree.first_value..].first_chunk().expect("there are spare values")
            });
            add_looked_up(&mut sums[..self.rows], &codes, tables);
            trees = &trees[TREES_A_PASS..];
        }
        sums
    }
}

/// Not inlined, so that it stays scalar: gather instructions are slower than plain loads.
#[inline(never)]
fn add_looked_up(
    sums: &mut [f64],
    codes: &[CodeBytes; TREES_A_PASS],
    tables: [&[f64; 256]; TREES_A_PASS],
) {
    for (row, sum) in sums.iter_mut().enumerate().take(BLOCK_ROWS) {
        *sum = (0..TREES_A_PASS)
            .fold(*sum, |sum, tree| sum + tables[tree][usize::from(codes[tree][row])]);
    }
}
