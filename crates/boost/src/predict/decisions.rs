//! Every split's answer for a block of rows, for work that needs more than each row's own path.

use std::ops::Range;

use fearless_simd::dispatch;
use sapwood_core::{Features, Result};

use super::Predictor;
use super::sliced::{BLOCK_ROWS, Slicer};

/// A thread's working memory.
pub(crate) struct Decisions<'a> {
    predictor: &'a Predictor,
    features: &'a Features<'a>,
    slicer: Slicer<'a>,
}

impl<'a> Decisions<'a> {
    /// The most rows of a block.
    pub const ROWS: usize = BLOCK_ROWS;

    /// Fails unless the features suit the trees.
    pub fn new(predictor: &'a Predictor, features: &'a Features<'a>) -> Result<Self> {
        predictor.check(features)?;
        Ok(Self { predictor, features, slicer: Slicer::new(&predictor.program) })
    }

    /// Gives each tree's position in the ensemble, with one bit a row for each of its splits in
    /// node order: whether the row goes left there. The trees always come in the same order.
    pub fn of_block(
        &mut self,
        rows: Range<usize>,
    ) -> impl Iterator<Item = (usize, impl Iterator<Item = [u64; BLOCK_ROWS / 64]>)> {
        dispatch!(self.predictor.level, simd => self.slicer.load(simd, self.features, rows));
        let (program, slicer) = (&self.predictor.program, &self.slicer);
        program.trees.iter().map(move |tree| {
            (tree.position, program.gates[tree.splits.clone()].iter().map(|gate| slicer.left(gate)))
        })
    }
}
