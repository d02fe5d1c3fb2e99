//! The dense members' part in a model's importances, which have no gains to go by.
//!
//! They and the trees divide the whole by how much their scores vary. The members' part goes to
//! the features by the size of their Shapley values.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use ndarray::{Array2, Axis, s};
use sapwood_core::Features;
use sapwood_core::random::{Key, Purpose};

use super::Dense;
use crate::{Model, Result};

/// The rows are fewer where the members have many inputs, so that a search keeps its budget.
const SAMPLE_ROWS: RangeInclusive<usize> = 8..=128;
const SAMPLE_CELLS: usize = 100_000;

impl Model {
    pub(super) fn measure_dense(&self, features: &Features<'_>) -> Result<Vec<(usize, f64)>> {
        if self.dense_members().is_empty() || features.rows() == 0 {
            return Ok(Vec::new());
        }
        let inputs: usize = self.dense_members().iter().map(|it| it.network.inputs().len()).sum();
        let count = (SAMPLE_CELLS / inputs.max(1)).clamp(*SAMPLE_ROWS.start(), *SAMPLE_ROWS.end());
        let key = Key::new(0, Purpose::Permutation);
        let mut rows =
            Vec::from_iter((0..count as u64).map(|it| key.bits(it) as usize % features.rows()));
        rows.sort_unstable();
        rows.dedup();
        let mut scores = Array2::<f64>::zeros((rows.len(), self.ensemble().outputs()));
        let mut values = BTreeMap::<(usize, usize), Vec<f64>>::new();
        for member in self.dense_members() {
            member.network.explain(features, rows.iter().copied(), 1, |row, feature, parts| {
                let at = rows.partition_point(|&other| other < row);
                let values = values.entry((feature, at)).or_insert_with(|| vec![0.0; parts.len()]);
                for (output, (part, weight)) in parts.iter().zip(&member.weights).enumerate() {
                    values[output] += weight * part;
                    scores[(at, output)] += weight * part;
                }
            })?;
        }
        let mut sizes = BTreeMap::<usize, f64>::new();
        for ((feature, _), values) in values {
            *sizes.entry(feature).or_default() += values.iter().map(|it| it.abs()).sum::<f64>();
        }
        let [own, trees] =
            [scores, self.tree_scores(features, &rows)].map(|it| it.std_axis(Axis(0), 0.0).sum());
        let (part, total) = (own / (own + trees), sizes.values().sum::<f64>());
        let shares = sizes.into_iter().map(|(feature, size)| (feature, part * (size / total)));
        Ok(shares.filter(|&(_, share)| share > 0.0).collect())
    }

    fn tree_scores(&self, features: &Features<'_>, rows: &[usize]) -> Array2<f64> {
        let mut scores = Array2::zeros((rows.len(), self.ensemble().outputs()));
        for tree in &self.ensemble().trees {
            for (at, &row) in rows.iter().enumerate() {
                let mut node = 0;
                while let Some(branch) = &tree.nodes[node].branch {
                    node = branch.children[usize::from(!branch.split.sends_left(features, row))]
                        as usize;
                }
                let values = ndarray::aview1(tree.value(node));
                scores.slice_mut(s![at, tree.outputs.clone()]).scaled_add(tree.weight, &values);
            }
        }
        scores
    }
}

impl Dense {
    /// Turns each feature's gain in the trees into its importance in the whole model.
    pub(crate) fn join_importances(&self, mut gains: Vec<f64>) -> Vec<f64> {
        if self.importances.is_empty() {
            return gains;
        }
        let rest = (1.0 - self.importances.iter().map(|it| it.1).sum::<f64>()).max(0.0);
        let total: f64 = gains.iter().sum();
        gains.iter_mut().filter(|gain| **gain > 0.0).for_each(|gain| *gain *= rest / total);
        self.importances.iter().for_each(|&(feature, share)| gains[feature] += share);
        gains
    }
}
