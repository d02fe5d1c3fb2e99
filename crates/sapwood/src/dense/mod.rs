//! Linear models and perceptrons that add to the raw scores of a model's trees.

mod explain;
mod importance;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub(crate) use explain::substituted;
use ndarray::{Array2, ArrayView1};
use sapwood_core::{Features, threads};
use sapwood_dense::{Coding, Input, Network};
use sapwood_table::Kind;

use crate::layout::Layout;
use crate::{Error, Model, Result};

/// Fewer rows are scored sooner than threads are woken.
const ROWS_WORTH_SHARING: usize = 256;

/// A linear model or a multilayer perceptron in a searched ensemble. A candidate that was bagged
/// gives one member for each fold.
#[derive(Clone, Debug, PartialEq)]
pub struct DenseMember {
    /// The name of its candidate.
    pub name: String,
    /// It reads the same features as the trees.
    pub network: Network,
    /// What each of its raw scores is multiplied by.
    pub weights: Vec<f64>,
}

/// All of a model's dense members.
#[derive(Clone, Debug, Default)]
pub(crate) struct Dense {
    pub(crate) members: Vec<DenseMember>,
    /// The features that they lean on, with their shares of the whole model's importance.
    pub(crate) importances: Vec<(usize, f64)>,
}

impl Dense {
    pub(crate) fn wants_threads(&self, rows: usize) -> bool {
        !self.members.is_empty() && rows > ROWS_WORTH_SHARING
    }

    /// Adds each member in turn, so that a row's sum depends on nothing else.
    pub(crate) fn add_to(
        &self,
        scores: &mut Array2<f64>,
        features: &Features<'_>,
    ) -> sapwood_core::Result<()> {
        for members in self.members.chunks(threads::count()) {
            let predict = |member: &DenseMember| member.network.predict(features);
            let parts = threads::map_if(self.wants_threads(features.rows()), members, predict);
            for (member, part) in members.iter().zip(parts) {
                *scores += &(part? * ArrayView1::from(&member.weights));
            }
        }
        Ok(())
    }

    /// The features that any member reads, with repeats.
    pub(crate) fn features(&self) -> impl Iterator<Item = usize> {
        let inputs = self.members.iter().flat_map(|member| member.network.inputs());
        inputs.flat_map(|input| match &input.coding {
            Coding::Sparse(limits) => {
                (input.feature..).zip(limits).filter(|it| *it.1 > 0.0).map(|it| it.0).collect()
            }
            _ => vec![input.feature],
        })
    }
}

impl Model {
    /// The members that add to the trees' raw scores. Only a search gives a model any.
    pub fn dense_members(&self) -> &[DenseMember] {
        &self.dense.members
    }

    /// The dense members in a phrase, such as `5 mlp 128x128, 1 linear`; `None` without any.
    pub fn dense_summary(&self) -> Option<String> {
        let mut counts = Vec::<(String, usize)>::new();
        for shape in self.dense_members().iter().map(|member| member.network.describe()) {
            match counts.iter_mut().find(|counted| counted.0 == shape) {
                Some(counted) => counted.1 += 1,
                None => counts.push((shape, 1)),
            }
        }
        let counts = counts.iter().map(|(shape, count)| format!("{count} {shape}"));
        Some(Vec::from_iter(counts).join(", ")).filter(|summary| !summary.is_empty())
    }

    /// Adds the members to a model that has none. `features` are those of its training rows.
    pub(crate) fn with_dense(
        self,
        members: Vec<DenseMember>,
        features: &Features<'_>,
    ) -> Result<Self> {
        let mut model = self.with_checked_dense(Dense { members, importances: Vec::new() })?;
        let importances = model.measure_dense(features)?;
        Arc::make_mut(&mut model.dense).importances = importances;
        Ok(model)
    }

    /// Fails unless the members read the model's features and give its outputs.
    pub(crate) fn with_checked_dense(mut self, dense: Dense) -> Result<Self> {
        let (layout, ensemble) = (Layout::new(self.schema()), self.ensemble());
        let (own, sparse) = (self.schema().feature_count(), self.schema().sparse_columns);
        let suits_its_feature = |input: &Input| {
            input.feature < ensemble.features
                && match (&input.coding, layout.kind(layout.column_of(input.feature))) {
                    (Coding::Level(count), Kind::Category(levels))
                    | (Coding::LevelSet(count), Kind::Tags(levels)) => {
                        *count as usize == levels.len()
                    }
                    (Coding::Sparse(limits), _) => {
                        (input.feature, limits.len()) == (own - sparse, sparse)
                    }
                    (Coding::Number(_), kind) => !matches!(kind, Kind::Category(_) | Kind::Tags(_)),
                    _ => false,
                }
        };
        let suits = |member: &DenseMember| {
            [member.network.outputs(), member.weights.len()] == [ensemble.outputs(); 2]
                && member.weights.iter().all(|weight| weight.is_finite())
                && member.network.inputs().iter().all(suits_its_feature)
        };
        let is_share = |&(feature, share): &(usize, f64)| {
            feature < ensemble.features && (0.0..=1.0).contains(&share)
        };
        if !dense.members.iter().all(suits) || !dense.importances.iter().all(is_share) {
            let problem = "a dense member does not suit the columns or the outputs";
            return Err(Error::from(sapwood_core::Error::Model(problem.into())));
        }
        self.dense = dense.into();
        Ok(self)
    }
}
