//! Permutation importance.

use std::sync::Arc;

use ndarray::Array2;
use sapwood_boost::explain::{feature_column, take_rows};
use sapwood_boost::{Data, Output};
use sapwood_core::metric::AnyMetric;
use sapwood_core::random::{Key, Purpose};
use sapwood_core::{Cancel, Labels};

use super::variation::Variation;
use crate::layout::Layout;
use crate::{Dataset, Error, Model, Result};

/// How [`Model::permutation_importance`] shuffles and measures.
#[derive(Clone, Debug)]
pub struct ImportanceOptions {
    /// A result of [`Model::metric`], or the caller's own. The default is that of the loss.
    pub metric: Option<AnyMetric>,
    /// The shuffles of each column, from 1 to 1,000. The default is 5.
    pub repeats: usize,
    /// Decides the shuffles.
    pub random_state: u64,
    /// Stops the work with [`Error::Cancelled`].
    pub cancel: Cancel,
}

impl Default for ImportanceOptions {
    fn default() -> Self {
        Self { metric: None, repeats: 5, random_state: 0, cancel: Cancel::default() }
    }
}

/// How much a metric worsens when each column is shuffled.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PermutationImportance {
    /// What was measured.
    pub metric: AnyMetric,
    /// Its value without any shuffle.
    pub baseline: f64,
    /// Columns by repeats. Positive means worse, whichever way the metric runs.
    pub importances: Array2<f64>,
}

impl Model {
    /// Shuffles each column in turn among the rows, which should be ones that training did not see.
    pub fn permutation_importance(
        &self,
        data: &Dataset<'_>,
        options: &ImportanceOptions,
    ) -> Result<PermutationImportance> {
        let repeats = options.repeats;
        if !(1..=1000).contains(&repeats) {
            return Err(Error::parameter("repeats", format!("must be 1 to 1000, not {repeats}")));
        }
        self.threads.install(|| {
            let shaped = self.signature().shape(data, crate::ops::Mode::Test)?;
            let data = shaped.dataset();
            let resolved = data.resolve(self.signature().usual())?;
            let encoded = self.signature().encode(&resolved)?;
            self.shuffle_columns(&encoded, 0..self.column_count(), options)
        })
    }

    /// The importances of these columns alone, in their order.
    pub(crate) fn shuffle_columns(
        &self,
        encoded: &Data<'_>,
        columns: impl ExactSizeIterator<Item = usize>,
        options: &ImportanceOptions,
    ) -> Result<PermutationImportance> {
        let metric = match &options.metric {
            Some(metric) => metric.clone(),
            None => Arc::new(self.loss()?.metric()),
        };
        let (features, labels) = (&encoded.features, &encoded.labels);
        let scores = self.predict_labelled(encoded, Output::Raw)?;
        let measure = |scores| metric.evaluate(self.linked(scores).view(), labels);
        let baseline = measure(scores.clone())?;
        if !baseline.is_finite() {
            return Err(Error::Data(format!("{} is undefined on these rows", metric.name())));
        }
        let sign = if metric.is_maximised() { -1.0 } else { 1.0 };
        let mut used = vec![false; self.ensemble().features];
        self.used_features().for_each(|feature| used[feature] = true);
        for (derivation, made) in self.signature().derived.placed(self.schema().feature_count()) {
            let is_used = used[made].contains(&true);
            derivation.sources().iter().for_each(|&source| used[source] |= is_used);
        }

        let layout = Layout::new(self.schema());
        let mut importances = Array2::zeros((columns.len(), options.repeats));
        for (column, mut importances) in columns.zip(importances.outer_iter_mut()) {
            let chosen: Vec<_> = layout.features_of(column).filter(|&it| used[it]).collect();
            if chosen.is_empty() {
                continue;
            }
            let variation = Variation::new(self, features, &scores, &chosen)?;
            let own: Vec<_> = chosen.iter().map(|&it| feature_column(features, it)).collect();
            let key = Key::new(options.random_state, Purpose::Permutation).with(column as u64);
            for (repeat, importance) in (0..).zip(&mut importances) {
                options.cancel.check()?;
                let order = shuffled(labels, key.with(repeat));
                let columns: Vec<_> = own.iter().map(|values| take_rows(values, &order)).collect();
                *importance = sign * measure(variation.scores(&columns)?)? - sign * baseline;
            }
        }
        Ok(PermutationImportance { metric, baseline, importances })
    }
}

/// The row whose value each row gets. Rows of weight 0 neither give nor get one.
fn shuffled(labels: &Labels<'_>, key: Key) -> Vec<usize> {
    let live: Vec<usize> = labels.live_rows().collect();
    let mut order: Vec<usize> = (0..labels.rows()).collect();
    for last in 1..live.len() {
        let other = key.uniform(last as u64) * (last + 1) as f64;
        order.swap(live[last], live[other as usize]);
    }
    order
}
