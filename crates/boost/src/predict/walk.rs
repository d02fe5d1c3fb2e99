//! Runs the trees on one row at a time, at a cost that follows their depth.

use sapwood_core::Features;
use sapwood_core::simd::Level;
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
        let mut slots: SmallVec<_> = smallvec::smallvec![0; inputs.inputs.len()];
        for (input, slot) in inputs.inputs.iter().zip(&mut slots) {
            match (&input.reader, features.columns().get(input.source)) {
                (Reader::Levels(_), _) => {}
                (_, Some(column)) => input.visit(level, column, row, &mut [0], |_, it| *slot = it),
                (_, None) => *slot = input.slot_of(0.0),
            }
        }
        for (column, value) in features.sparse().iter().flat_map(|matrix| matrix.row(row)) {
            for (position, input) in inputs.of_source(features.columns().len() + column) {
                slots[position] = input.slot_of(value);
            }
        }
        Self { level, program, features, row, slots }
    }

    /// The code of the row's leaf.
    #[inline]
    pub fn code(&self, tree: &FlatTree) -> usize {
        let mut at = tree.root;
        while at & LEAF == 0 {
            let fork = &self.program.forks[at as usize];
            let left = if fork.low == AMONG {
                self.is_among(fork)
            } else {
                self.slots[fork.input as usize].wrapping_sub(fork.low) <= fork.span
            };
            at = fork.children[usize::from(!left)];
        }
        (at & !LEAF) as usize
    }

    fn is_among(&self, fork: &Fork) -> bool {
        let inputs = &self.program.inputs;
        let (input, set) = (&inputs.inputs[fork.input as usize], &inputs.sets[fork.span as usize]);
        let mut found = false;
        let column = &self.features.columns()[input.source];
        input.visit(self.level, column, self.row, &mut [0], |_, slot| found |= set.contains(&slot));
        found
    }

    /// Adds every tree's contribution to `scores`.
    pub fn add_scores(&self, scores: &mut [f64]) {
        for tree in &self.program.trees {
            let values =
                &self.program.values[tree.first_value + self.code(tree) * tree.outputs.len()..];
            scores[tree.outputs.clone()]
                .iter_mut()
                .zip(values)
                .for_each(|(score, value)| *score += value);
        }
    }
}
