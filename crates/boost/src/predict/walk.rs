//! Runs the trees on one row at a time, at a cost that follows their depth.

use std::hint::select_unpredictable;

use sapwood_core::simd::Level;
use sapwood_core::{Features, SparseRows};
use smallvec::SmallVec;

use super::inputs::Reader;
use super::program::{AMONG, FlatTree, Fork, LEAF, Program};

/// One row, ready to be sent down trees.
pub(super) struct Walker<'a, 'f> {
    level: Level,
    program: &'a Program,
    features: &'a Features<'f>,
    row: usize,
    /// The row's slot on each number input.
    slots: SmallVec<[u32; 64]>,
}

impl<'a, 'f> Walker<'a, 'f> {
    pub fn new(level: Level, program: &'a Program, features: &'a Features<'f>, row: usize) -> Self {
        let inputs = &program.inputs;
        let absent = features.sparse().map_or(0.0, SparseRows::absent);
        let mut slots: SmallVec<_> = smallvec::smallvec![0; inputs.inputs.len()];
        for (input, slot) in inputs.inputs.iter().zip(&mut slots) {
            match (&input.reader, features.columns().get(input.source)) {
                (Reader::Levels(_), _) => {}
                (_, Some(column)) => input.visit(level, column, row, &mut [0], |_, it| *slot = it),
                (_, None) => *slot = input.slot_of(absent),
            }
        }
        for (column, value) in features.sparse().iter().flat_map(|matrix| matrix.row(row)) {
            for (position, input) in inputs.of_source(features.columns().len() + column) {
                slots[position] = input.slot_of(value);
            }
        }
        Self { level, program, features, row, slots }
    }

    /// Calls `visit` with each tree and the code of the row's leaf in it.
    ///
    /// Several trees are walked in step, without branches, so that their loads overlap.
    #[inline]
    pub fn visit_codes(&self, mut visit: impl FnMut(&FlatTree, usize)) {
        const ABREAST: usize = 8;
        for trees in self.program.trees.chunks(ABREAST) {
            let mut places: [u32; ABREAST] =
                std::array::from_fn(|it| trees.get(it).map_or(LEAF, |tree| tree.root));
            while places.iter().fold(LEAF, |all, place| all & place) == 0 {
                for place in &mut places {
                    let has_ended = *place & LEAF != 0;
                    let fork =
                        &self.program.forks[select_unpredictable(has_ended, 0, *place) as usize];
                    let left = if fork.low == AMONG {
                        !has_ended && self.is_among(fork)
                    } else {
                        self.slots[fork.input as usize].wrapping_sub(fork.low) <= fork.span
                    };
                    *place =
                        select_unpredictable(has_ended, *place, fork.children[usize::from(!left)]);
                }
            }
            trees
                .iter()
                .zip(places)
                .for_each(|(tree, place)| visit(tree, (place & !LEAF) as usize));
        }
    }

    #[inline(never)]
    fn is_among(&self, fork: &Fork) -> bool {
        let inputs = &self.program.inputs;
        let (input, set) = (&inputs.inputs[fork.input as usize], &inputs.sets[fork.span as usize]);
        let mut found = false;
        let column = &self.features.columns()[input.source];
        input.visit(self.level, column, self.row, &mut [0], |_, slot| {
            found |= set.binary_search(&slot).is_ok()
        });
        found
    }

    /// Adds every tree's contribution to `scores`.
    pub fn add_scores(&self, scores: &mut [f64]) {
        self.visit_codes(|tree, code| {
            let values = &self.program.values[tree.first_value + code * tree.outputs.len()..];
            match &mut scores[tree.outputs.clone()] {
                [score] => *score += values[0],
                scores => scores.iter_mut().zip(values).for_each(|(score, value)| *score += value),
            }
        });
    }
}
