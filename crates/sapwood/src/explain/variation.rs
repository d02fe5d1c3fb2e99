//! Scores for the same rows with other values in a few features, and in all derived from them.

use ndarray::Array2;
use sapwood_boost::explain::Substitution;
use sapwood_core::{Column, Features};
use sapwood_encode::Derivation;

use crate::dense::{Dense, substituted};
use crate::{Model, Result};

pub(super) struct Variation<'a> {
    features: &'a Features<'a>,
    /// The schema's features that vary.
    own: &'a [usize],
    derivations: Vec<&'a Derivation>,
    /// Those of `own`, then what the derivations make.
    chosen: Vec<usize>,
    /// It gives all but the dense members' part of the scores.
    substitution: Substitution<'a>,
    dense: &'a Dense,
}

impl<'a> Variation<'a> {
    /// `scores` are the raw scores of `features`, perhaps with offsets.
    pub(super) fn new(
        model: &'a Model,
        features: &'a Features<'a>,
        scores: &Array2<f64>,
        own: &'a [usize],
    ) -> Result<Self> {
        let (mut chosen, mut derivations) = (own.to_vec(), Vec::new());
        for (derivation, made) in model.signature().derived.placed(model.schema().feature_count()) {
            if derivation.sources().iter().any(|source| own.contains(source)) {
                derivations.push(derivation);
                chosen.extend(made);
            }
        }
        let (dense, mut members) = (&*model.dense, Array2::zeros(scores.dim()));
        dense.add_to(&mut members, features)?;
        let others = scores - members;
        let substitution = Substitution::new(model.ensemble(), features, &others, &chosen)?;
        Ok(Self { features, own, derivations, chosen, substitution, dense })
    }

    /// The raw scores with these columns in place of the features that vary.
    pub(super) fn scores(&self, columns: &[Column<'_>]) -> Result<Array2<f64>> {
        let source = |feature: usize| match self.own.iter().position(|&it| it == feature) {
            Some(place) => &columns[place],
            None => &self.features.columns()[feature],
        };
        let mut all = columns.iter().map(Column::view).collect();
        self.derivations.iter().for_each(|derivation| derivation.apply(source, &mut all));
        let mut scores = self.substitution.scores(all.iter().map(Column::view).collect())?;
        if !self.dense.members.is_empty() {
            self.dense.add_to(&mut scores, &substituted(self.features, &self.chosen, &all)?)?;
        }
        Ok(scores)
    }
}
