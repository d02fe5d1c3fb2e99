//! The prediction form of an ensemble.

mod decisions;
mod fan;
mod inputs;
mod program;
mod set_table;
mod sliced;
mod walk;

use std::borrow::Cow;

pub(crate) use decisions::Decisions;
use fan::FAN_TREES;
use fearless_simd::dispatch;
use inputs::Reader;
use ndarray::Array2;
use program::{FlatTree, Program};
use sapwood_core::simd::{self, Level};
use sapwood_core::{Error, Features, LabelRole, Link, Result, threads};
use sliced::{BLOCK_ROWS, MAX_CODE_BITS, Slicer};
use walk::Walker;

use crate::Ensemble;
use crate::model::check_kind;

/// What a prediction gives for each output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    /// The raw score.
    Raw,
    /// The score after the link. Two classes have one output: the second's probability.
    Linked,
}

/// An ensemble compiled for prediction. A row gets the same bits alone or in any batch.
#[derive(Clone, Debug)]
pub struct Predictor {
    pub(crate) level: Level,
    program: Program,
    features: usize,
    bias: Vec<f64>,
    link: Link,
    /// With fewer rows, walking each is quicker than visiting every split.
    pub(crate) sliced_from: usize,
}

impl Predictor {
    /// Compiles a valid ensemble.
    pub fn new(ensemble: &Ensemble) -> Self {
        let program = Program::new(ensemble);
        // Rough costs in cycles: of a block of any size, and of one row's walk.
        let set_members = program.inputs.cost_of_sets();
        let block =
            4 * program.gates.len() + 4 * program.inputs.slots() as usize + set_members + 1000;
        let walks = program.trees.chunks(FAN_TREES).zip(&program.fans).flat_map(|(trees, fan)| {
            trees.iter().map(|tree| if fan.is_some() { 10 } else { 4 * tree.depth as usize + 6 })
        });
        let walk =
            walks.sum::<usize>() + 10 * program.inputs.inputs.len() + program.inputs.sets.len() / 2;
        let fits = program.trees.iter().all(|tree| tree.code_bits() <= MAX_CODE_BITS);
        Self {
            level: simd::level(),
            sliced_from: if fits { 2 + block / (walk + 100) } else { usize::MAX },
            program,
            features: ensemble.features,
            bias: ensemble.bias.clone(),
            link: ensemble.link,
        }
    }

    /// Whether a batch of this many rows is worth waking other threads for.
    pub fn wants_threads(&self, rows: usize) -> bool {
        rows > BLOCK_ROWS
            && rows * (self.program.trees.len() + 5 * self.program.inputs.inputs.len()) > 400_000
    }

    /// Predicts rows by outputs.
    pub fn predict(&self, features: &Features<'_>, output: Output) -> Result<Array2<f64>> {
        let finish = |scores: &mut [f64]| self.finish(scores, output);
        self.run(
            features,
            self.bias.len(),
            |walker, scores| {
                dispatch!(self.level, simd => walker.add_scores(simd, scores));
                finish(scores);
            },
            |slicer, scores| {
                dispatch!(self.level, simd => slicer.add_scores(simd, scores));
                finish(scores);
            },
        )
    }

    /// The same with `offsets` added to the raw scores: no column, one, or one for each output.
    pub fn predict_offset(
        &self,
        features: &Features<'_>,
        offsets: &[Cow<'_, [f64]>],
        output: Output,
    ) -> Result<Array2<f64>> {
        let (rows, outputs) = (features.rows(), self.bias.len());
        if offsets.is_empty() {
            return self.predict(features, output);
        }
        if ![1, outputs].contains(&offsets.len()) || offsets.iter().any(|it| it.len() != rows) {
            return Err(Error::Data(format!(
                "the offset must have {rows} rows, and one column or one for each output"
            )));
        }
        let mut predictions = self.predict(features, Output::Raw)?;
        let scores = predictions.as_slice_mut().expect("predictions are in standard layout");
        for (row, scores) in scores.chunks_exact_mut(outputs).enumerate() {
            for (score, (column, offsets)) in
                scores.iter_mut().zip(offsets.iter().enumerate().cycle())
            {
                if !offsets[row].is_finite() {
                    let problem = format!("is {}, but must be a finite number", offsets[row]);
                    return Err(Error::Label {
                        role: LabelRole::Offset(column),
                        validation_set: None,
                        row,
                        problem,
                    });
                }
                *score += offsets[row];
            }
        }
        self.apply_link(scores, output);
        Ok(predictions)
    }

    /// The leaf of each row in each tree, as a position in [`Tree::nodes`](crate::Tree::nodes):
    /// what [`Tree::partition`](crate::Tree::partition) gives, for all trees at once.
    pub fn apply(&self, features: &Features<'_>) -> Result<Array2<u32>> {
        let trees = &self.program.trees;
        let node = |tree: &FlatTree, code: usize| self.program.leaf_nodes[tree.first_leaf + code];
        self.run(
            features,
            trees.len(),
            |walker, leaves| {
                let found = dispatch!(self.level, simd => walker.leaves(simd));
                for (tree, leaf) in trees.iter().zip(found) {
                    leaves[tree.position] = self.program.leaf_nodes[leaf as usize];
                }
            },
            |slicer, leaves| {
                for tree in trees {
                    let store = |row: usize, code| {
                        leaves[row * trees.len() + tree.position] = node(tree, code)
                    };
                    dispatch!(self.level, simd => slicer.visit_codes(simd, tree, store));
                }
            },
        )
    }

    /// Fills `width` results a row, by single rows or by blocks, whichever is quicker.
    fn run<T: Clone + Default + Send>(
        &self,
        features: &Features<'_>,
        width: usize,
        by_row: impl Fn(&Walker<'_>, &mut [T]) + Sync,
        by_block: impl Fn(&mut Slicer<'_>, &mut [T]) + Sync,
    ) -> Result<Array2<T>> {
        self.check(features)?;
        let rows = features.rows();
        let mut results = vec![T::default(); rows * width];
        let task_rows = rows.div_ceil(4 * threads::count()).next_multiple_of(BLOCK_ROWS);
        let tasks = results.chunks_mut((task_rows * width).max(1)).enumerate();
        threads::map_if(rows > BLOCK_ROWS, tasks, |(task, results)| {
            let mut slicer = None;
            for (block, results) in results.chunks_mut(BLOCK_ROWS * width).enumerate() {
                let start = task * task_rows + block * BLOCK_ROWS;
                let rows = start..start + results.len() / width;
                if rows.len() >= self.sliced_from {
                    let slicer = slicer.get_or_insert_with(|| Slicer::new(&self.program));
                    dispatch!(self.level, simd => slicer.load(simd, features, rows));
                    by_block(slicer, results);
                } else {
                    let mut walker = Walker::new(&self.program);
                    for (row, results) in rows.zip(results.chunks_exact_mut(width)) {
                        dispatch!(self.level, simd => walker.load(simd, features, row));
                        by_row(&walker, results);
                    }
                }
            }
        });
        Ok(Array2::from_shape_vec((rows, width), results).expect("every row has its results"))
    }

    fn check(&self, features: &Features<'_>) -> Result<()> {
        if features.count() != self.features {
            let (given, wanted) = (features.count(), self.features);
            return Err(Error::Data(format!("the data has {given} features, the model {wanted}")));
        }
        self.program.inputs.inputs.iter().try_for_each(|input| {
            check_kind(features, input.source, matches!(input.reader, Reader::Levels(_)))
        })
    }

    /// Adds the bias to some rows' summed trees, and applies the link if asked to.
    fn finish(&self, scores: &mut [f64], output: Output) {
        match *self.bias {
            [bias] => scores.iter_mut().for_each(|score| *score += bias),
            ref biases => {
                scores.iter_mut().zip(biases.iter().cycle()).for_each(|(it, bias)| *it += bias)
            }
        }
        self.apply_link(scores, output);
    }

    fn apply_link(&self, scores: &mut [f64], output: Output) {
        if output == Output::Linked {
            dispatch!(self.level, _ => self.link.apply_to_rows(scores, self.bias.len()));
        }
    }
}
