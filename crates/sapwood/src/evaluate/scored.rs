//! Predictions beside their labels, gathered from any number of blocks.

use std::borrow::Cow;

use ndarray::{Array2, Axis};
use sapwood_core::Labels;
use sapwood_table::{GroupSurvey, TableColumn};

use crate::{Error, Result};

#[derive(Default)]
pub(super) struct Scored {
    gathered: Option<(Array2<f64>, Labels<'static>)>,
    groups: GroupSurvey,
    rows: usize,
}

impl Scored {
    /// Notes rows that have no weight, which no metric looks at.
    pub(super) fn skip(&mut self, rows: usize) {
        self.rows += rows;
    }

    /// Adds a block. The codes in its `labels` are its own, so the `group` column is read again.
    pub(super) fn add(
        &mut self,
        predictions: Array2<f64>,
        labels: &Labels<'_>,
        group: Option<TableColumn<'_>>,
    ) -> Result<()> {
        self.rows += labels.rows();
        let groups = group.map(|column| self.groups.number(column)).transpose()?;
        let labels = Labels { groups: groups.map(Cow::Owned), ..labels.select(|_| true) };
        let Some((all_predictions, all)) = &mut self.gathered else {
            self.gathered = Some((predictions, labels));
            return Ok(());
        };
        all_predictions.append(Axis(0), predictions.view()).expect("a model has one width");
        append(&mut all.targets, labels.targets);
        append(&mut all.offsets, labels.offsets);
        append(&mut all.weights, labels.weights);
        append(&mut all.groups, labels.groups);
        append(&mut all.times, labels.times);
        Ok(())
    }

    pub(super) fn finish(self) -> Result<(Array2<f64>, Labels<'static>)> {
        let problem = if self.rows == 0 { "the data has no rows" } else { "every weight is zero" };
        let (predictions, mut labels) = self.gathered.ok_or_else(|| Error::Data(problem.into()))?;
        labels.groups.iter_mut().for_each(|groups| self.groups.renumber(groups.to_mut()));
        Ok((predictions, labels))
    }
}

fn append<'c, T: Clone + 'static>(
    columns: impl IntoIterator<Item = &'c mut Cow<'static, [T]>>,
    later: impl IntoIterator<Item = Cow<'static, [T]>>,
) {
    columns.into_iter().zip(later).for_each(|(all, later)| all.to_mut().extend_from_slice(&later));
}
