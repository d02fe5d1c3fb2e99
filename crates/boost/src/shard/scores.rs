//! Keeps a shard's scores in step with the ensemble, and reads predictions off them.

use std::sync::PoisonError;

use fearless_simd::dispatch;
use ndarray::Array2;
use sapwood_core::{Link, Result, threads};

use super::SiteShard;
use super::explorer::Leaf;
use super::rows::{Divider, RowSet, Segment};
use crate::protocol::{Path, Replayed, ReplayedNode};
use crate::split::Values;
use crate::{Ensemble, Output, Predictor, Problem};

impl SiteShard {
    /// Sets the scores to what `ensemble`'s trees give, for `only` one data set or for all.
    pub fn load_scores(
        &mut self,
        problem: &Problem<'_>,
        ensemble: &Ensemble,
        only: Option<Option<usize>>,
    ) -> Result<()> {
        let unbiased =
            Predictor::new(&Ensemble { bias: vec![0.0; ensemble.outputs()], ..ensemble.clone() });
        self.scorers.clear();
        let blocks = self.binned.blocks.iter().zip(&mut self.states);
        let wanted = blocks.filter(|(block, _)| only.is_none_or(|it| it == block.validation_set));
        let loaded = threads::map(wanted, |(block, state)| {
            let features = problem.set(block.validation_set).features.slice(block.rows.clone());
            unbiased.predict(&features, Output::Raw).map(|scores| state.set_scores(scores.view()))
        });
        loaded.into_iter().collect()
    }

    /// The predictions, as rows by outputs, for a validation set or else for the held-out rows.
    pub fn predictions(&self, validation_set: Option<usize>) -> Array2<f64> {
        self.read(&self.held, validation_set, self.plan.loss.link())
    }

    /// The raw scores of the held-out rows, as rows by outputs.
    pub fn held_out_scores(&self) -> Array2<f64> {
        self.read(&self.held, None, Link::Identity)
    }

    /// The scores after `link`, as rows by outputs, of those `rows` that are in one data set.
    pub(super) fn read(
        &self,
        rows: &RowSet,
        validation_set: Option<usize>,
        link: Link,
    ) -> Array2<f64> {
        let outputs = self.plan.outputs;
        let of_set = |it: &&Segment| self.binned.blocks[it.block].validation_set == validation_set;
        let segments: Vec<&Segment> = rows.segments().iter().filter(of_set).collect();
        let rows: usize = segments.iter().map(|segment| segment.rows.len()).sum();
        let mut predictions = vec![0.0; rows * outputs];
        let mut rest = predictions.as_mut_slice();
        let parts = segments.into_iter().map(|segment| {
            (segment, rest.split_off_mut(..segment.rows.len() * outputs).unwrap_or_default())
        });
        threads::map(parts, |(segment, predictions)| {
            for (output, &bias) in self.bias.iter().enumerate() {
                let raw = self.states[segment.block].raw(output, bias);
                let rows = predictions.chunks_exact_mut(outputs).zip(&segment.rows);
                rows.for_each(|(to, &row)| to[output] = raw(row.into()));
            }
            dispatch!(self.level, _ => link.apply_to_rows(predictions, outputs));
        });
        Array2::from_shape_vec((rows, outputs), predictions).expect("every row has every output")
    }

    /// Brings each row's score to what its leaf of each open tree now gives.
    pub(super) fn credit(&mut self, credits: &[Vec<(Path, Values)>]) {
        let mut changes: Vec<(usize, &Leaf, Values)> = Vec::new();
        for (tree, (leaves, credits)) in self.trees.iter_mut().zip(credits).enumerate() {
            for (path, leaf) in leaves.get_mut().unwrap_or_else(PoisonError::into_inner) {
                // The shard may have split further than the tree did.
                let find = |path| credits.binary_search_by_key(&path, |credit| credit.0).ok();
                let Some(found) = path.lineage().find_map(find) else { continue };
                let mut change = credits[found].1.clone();
                let before = std::mem::replace(&mut leaf.credited, change.clone());
                change.iter_mut().zip(before).for_each(|(change, before)| *change -= before);
                changes.push((self.plan.outputs_of(tree).start, leaf, change));
            }
        }
        threads::map(self.states.iter_mut().enumerate(), |(block, state)| {
            for tree in changes.chunk_by(|a, b| a.0 == b.0) {
                let leaves = tree.iter().flat_map(|(_, leaf, change)| {
                    let sets = [&leaf.rows, &leaf.riders[0], &leaf.riders[1]];
                    sets.map(|rows| (rows.in_block(block), &change[..]))
                });
                let leaves: Vec<_> = leaves.filter(|(rows, _)| !rows.is_empty()).collect();
                state.credit(tree[0].0, &leaves);
            }
        });
    }

    /// Sends every row down each of `trees`, and adds its leaf's values.
    pub(super) fn replay(&mut self, trees: &[Replayed]) {
        threads::map(self.states.iter_mut().enumerate(), |(block, state)| {
            let all: Vec<u16> =
                (0..self.binned.blocks[block].rows.len()).map(|row| row as u16).collect();
            for tree in trees {
                let mut waiting = vec![(0, Segment { block, rows: all.clone() })];
                let mut leaves = Vec::new();
                while let Some((node, mut segment)) = waiting.pop() {
                    match &tree.nodes[node as usize] {
                        _ if segment.rows.is_empty() => {}
                        ReplayedNode::Leaf(values) => leaves.push((segment.rows, values)),
                        ReplayedNode::Branch(test, [left, right]) => {
                            let divider = Divider::by_test(self.level, &self.binned, test);
                            let rows = divider.take(&mut segment, true);
                            waiting.extend([(*right, segment), (*left, Segment { block, rows })]);
                        }
                    }
                }
                let leaves: Vec<_> = leaves.iter().map(|(rows, it)| (&rows[..], &it[..])).collect();
                state.credit(tree.first_output, &leaves);
            }
        });
    }
}
