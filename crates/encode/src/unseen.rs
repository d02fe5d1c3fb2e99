//! Means for a model that must know nothing of some rows' targets.

use ndarray::Array1;
use sapwood_core::{Column, Result, threads};

use crate::rows::Rows;
use crate::tally::Tally;
use crate::{Derivation, Derived, Statistics, Training};

impl Derived {
    /// Each mean's position among the derived features, with its values as if the rows of weight
    /// 0 had never been seen: looked up for those rows, and out of fold for the others.
    ///
    /// [`Self::training_columns`] would not do for rows that are held out, since the means of all
    /// other rows hold their targets.
    pub fn means_within(&self, training: &Training<'_>) -> Result<Vec<(usize, Column<'static>)>> {
        if self.statistics().all(|statistics| statistics.cells().means.is_empty()) {
            return Ok(Vec::new());
        }
        let (own, rows) = (training.features.columns(), Rows::new(training, &self.outputs));
        let parts = threads::map(self.placed(0), |(derivation, features)| {
            let Derivation::Statistics(whole) = derivation else { return Vec::new() };
            let sources: Vec<_> = whole.sources().iter().map(|&it| &own[it]).collect();
            let (cells, tally) = (whole.cells(), Tally::new(&sources, &rows));
            let part =
                Statistics::from_tally(whole.sources(), &tally, cells.means.len(), cells.smoothing);
            let mut looked_up = Vec::new();
            part.look_up(&sources, |values| looked_up.push(values));
            let means =
                looked_up.into_iter().zip(part.out_of_fold(&tally)).map(|(mut all, seen)| {
                    rows.scatter(&seen, &mut all);
                    Column::F32(Array1::from(all).into())
                });
            // The count comes first, and says nothing of any target.
            features.zip(means).skip(1).collect()
        });
        training.cancel.check()?;
        Ok(parts.into_iter().flatten().collect())
    }
}
