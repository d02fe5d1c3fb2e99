//! Runs the trees on one row at a time, at a cost that follows their depth.

use fearless_simd::{f64x8, prelude::*};
use fearless_simd_macros::simd;
use sapwood_core::{Features, SparseRows};
use smallvec::SmallVec;

use super::fan::{FAN_INPUTS, FAN_TREES};
use super::inputs::{Input, Reader};
use super::program::{FlatTree, LEAF, Program};

/// Trees that are walked in step, without branches, so that their loads overlap.
const ABREAST: usize = 8;
/// Past this depth, it pays to look whether every walk has ended.
const SHALLOW: u32 = 8;

/// One row, ready to be sent down trees.
pub(super) struct Walker<'a> {
    program: &'a Program,
    /// What each of a [`Fork`](super::program::Fork)'s probes finds. Leaves read the first.
    probes: SmallVec<[u32; 128]>,
    /// The number inputs as fans read them.
    bins: [u8; FAN_INPUTS],
    has_missing: bool,
}

impl<'a> Walker<'a> {
    /// It has no row until it [loads](Self::load) one.
    pub fn new(program: &'a Program) -> Self {
        let probes = 2 * program.inputs.inputs.len() + program.inputs.sets.len();
        let probes = smallvec::smallvec![0; probes.max(1)];
        Self { program, probes, bins: [0; _], has_missing: false }
    }

    #[simd]
    pub fn load<S: Simd>(&mut self, simd: S, features: &Features<'_>, row: usize) {
        let inputs = &self.program.inputs;
        let absent = features.sparse().map_or(0.0, SparseRows::absent);
        let (numbers, sets) = self.probes.split_at_mut(2 * inputs.inputs.len());
        let (numbers, mut has_missing) = (numbers.as_chunks_mut().0, false);
        let mut enter = |position: usize, input: &Input, slot: u32| {
            let bin = slot - input.slots.start;
            numbers[position] = [slot, if bin == 0 { LEAF - 1 } else { slot }];
            has_missing |= bin == 0;
            if let Some(byte) = self.bins.get_mut(position) {
                *byte = bin.min(u8::MAX.into()) as u8;
            }
        };
        sets.fill(1);
        for (position, input) in inputs.inputs.iter().enumerate() {
            match (&input.reader, features.columns().get(input.source)) {
                (Reader::Number { ladder, .. }, Some(column)) => {
                    enter(position, input, input.slot_of(ladder.bin_row(simd, column, row)));
                }
                (_, None) => enter(position, input, input.sparse_slot(simd, absent)),
                (_, Some(levels)) => input.visit(simd.level(), levels, row, &mut [0], |_, slot| {
                    inputs.sets_with(slot).iter().for_each(|&set| sets[set as usize] = 0);
                }),
            }
        }
        for (column, value) in features.sparse().iter().flat_map(|matrix| matrix.row(row)) {
            for (position, input) in inputs.of_source(features.columns().len() + column) {
                enter(position, input, input.sparse_slot(simd, value));
            }
        }
        self.has_missing = has_missing;
    }

    /// The position among all leaves of the row's leaf in each tree, and then some spare values.
    #[simd]
    pub fn leaves<S: Simd>(&self, simd: S) -> SmallVec<[u32; 2 * FAN_TREES]> {
        let Program { trees, fans, inputs, .. } = self.program;
        let mut leaves: SmallVec<_> = smallvec::smallvec![0; fans.len() * FAN_TREES];
        let bins = &self.bins.as_chunks().0[..inputs.inputs.len().min(FAN_INPUTS).div_ceil(64)];
        for ((trees, fan), leaves) in
            trees.chunks(FAN_TREES).zip(fans).zip(leaves.as_chunks_mut().0)
        {
            match fan {
                Some(fan) => fan.leaves(simd, bins, self.has_missing, leaves),
                None => self.walk(trees, leaves),
            }
        }
        leaves
    }

    #[inline(never)]
    fn walk(&self, trees: &[FlatTree], leaves: &mut [u32; FAN_TREES]) {
        let (forks, probes) = (&self.program.forks[..], &self.probes[..]);
        let step = |place: u32| {
            let fork = &forks[place as usize];
            fork.left + u32::from(probes[fork.probe as usize] > fork.limit)
        };
        let has_ended = |&place: &u32| forks[place as usize].left == place;
        for (trees, leaves) in trees.chunks(ABREAST).zip(leaves.as_chunks_mut().0) {
            let mut places: [u32; ABREAST] =
                std::array::from_fn(|it| trees.get(it).unwrap_or(&trees[0]).root);
            for depth in 0..trees.iter().map(|tree| tree.depth).max().unwrap_or(0) {
                if depth >= SHALLOW && places.iter().all(has_ended) {
                    break;
                }
                for place in &mut places {
                    *place = step(*place);
                }
            }
            *leaves = places.map(|place| forks[place as usize].limit & !LEAF);
        }
    }

    /// Adds every tree's contribution to `scores`.
    #[simd]
    pub fn add_scores<S: Simd>(&self, simd: S, scores: &mut [f64]) {
        let (Program { trees, runs, values, .. }, leaves) = (self.program, self.leaves(simd));
        for run in runs {
            let (trees, leaves) = (&trees[run.clone()], &leaves[run.clone()]);
            let scores = &mut scores[trees[0].outputs.clone()];
            if let [score] = scores {
                *score += leaves.iter().fold(0.0, |sum, &leaf| sum + values[leaf as usize]);
                continue;
            }
            for (first, scores) in (0..).step_by(8).zip(scores.chunks_mut(8)) {
                let mut sum = f64x8::splat(simd, 0.0);
                for (tree, &leaf) in trees.iter().zip(leaves) {
                    let at = tree.values_of(leaf as usize - tree.first_leaf) + first;
                    sum += f64x8::from_slice(simd, &values[at..at + 8]);
                }
                scores.iter_mut().zip(sum.to_array()).for_each(|(score, sum)| *score += sum);
            }
        }
    }
}
