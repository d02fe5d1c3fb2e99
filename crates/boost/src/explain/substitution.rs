//! Predictions for the same rows with other values in a few features.

use ndarray::{Array1, Array2};
use sapwood_core::{Column, Features, LevelSets, Link, Result};

use crate::{Ensemble, Output, Predictor, Tree};

/// Runs only the trees that ask about the chosen features again.
pub struct Substitution<'a> {
    features: &'a Features<'a>,
    /// Those trees. They find the new values in columns that follow the dense ones.
    affected: Predictor,
    /// The raw scores without those trees.
    others: Array2<f64>,
}

impl<'a> Substitution<'a> {
    /// `scores` are the raw scores of `features`, perhaps with offsets.
    pub fn new(
        ensemble: &Ensemble,
        features: &'a Features<'a>,
        scores: &Array2<f64>,
        chosen: &[usize],
    ) -> Result<Self> {
        let dense = features.columns().len();
        let place = |feature: u32| chosen.iter().position(|&it| it == feature as usize);
        let renumbered = |tree: &Tree| {
            let mut tree = tree.clone();
            for branch in tree.nodes.iter_mut().filter_map(|node| node.branch.as_mut()) {
                let old = branch.split.feature;
                let shifted = old as usize + if (old as usize) < dense { 0 } else { chosen.len() };
                branch.split.feature = place(old).map_or(shifted, |place| dense + place) as u32;
            }
            tree
        };
        let asks = |tree: &&Tree| tree.splits().any(|split| place(split.feature).is_some());
        let affected = Predictor::new(&Ensemble {
            features: ensemble.features + chosen.len(),
            bias: vec![0.0; ensemble.outputs()],
            link: Link::Identity,
            grid: ensemble.grid,
            trees: ensemble.trees.iter().filter(asks).map(renumbered).collect(),
        });
        let mut substitution = Self { features, affected, others: Array2::zeros(scores.dim()) };
        let own = chosen.iter().map(|&feature| feature_column(features, feature));
        substitution.others = scores - substitution.scores(own.collect())?;
        Ok(substitution)
    }

    /// The raw scores with these columns in place of the chosen features.
    pub fn scores(&self, columns: Vec<Column<'_>>) -> Result<Array2<f64>> {
        let all = self.features.columns().iter().map(Column::view).chain(columns).collect();
        let sparse = self.features.sparse().map(|matrix| matrix.view());
        let features = Features::new(self.features.rows(), all, sparse)?;
        Ok(self.affected.predict(&features, Output::Raw)? + &self.others)
    }
}

/// One feature's values, also if it is sparse.
pub fn feature_column<'a>(features: &'a Features<'_>, feature: usize) -> Column<'a> {
    match (features.columns(), features.sparse()) {
        (columns, Some(matrix)) if feature >= columns.len() => {
            let entry = |row| matrix.row(row).find(|entry| entry.0 == feature - columns.len());
            let value = |row| entry(row).map_or(matrix.absent(), |(_, value)| value);
            Column::F64(Array1::from_shape_fn(features.rows(), value).into())
        }
        (columns, _) => columns[feature].view(),
    }
}

/// The values at these rows.
pub fn take_rows(column: &Column<'_>, rows: &[usize]) -> Column<'static> {
    let axis = ndarray::Axis(0);
    match column {
        Column::F32(values) => Column::F32(values.select(axis, rows).into()),
        Column::F64(values) => Column::F64(values.select(axis, rows).into()),
        Column::I64(values) => Column::I64(values.select(axis, rows).into()),
        Column::Levels { codes, levels } => {
            Column::Levels { codes: codes.select(axis, rows).into(), levels: *levels }
        }
        Column::LevelSets(sets) => Column::LevelSets(LevelSets::new(
            rows.iter().map(|&row| sets.row(row).iter().copied()),
            sets.levels(),
        )),
    }
}
