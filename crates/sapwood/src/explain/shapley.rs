//! Shapley values in the user's own columns.

use ndarray::{Array, Array2, Dimension, Ix3, Ix4};
use sapwood_boost::explain::Shapley;
use sapwood_boost::{Ensemble, Output, Predictor};
use sapwood_core::{Cancel, Features};

use crate::layout::Layout;
use crate::{Dataset, Model, Result};

/// What [`Model::explain`] takes besides the rows.
#[derive(Clone, Debug, Default)]
pub struct ExplainOptions {
    /// Stops the work with [`Error::Cancelled`](crate::Error::Cancelled).
    pub cancel: Cancel,
}

/// Raw scores, shared out among the columns.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Explanation<D: Dimension = Ix3> {
    /// Rows by columns by outputs; for interactions, rows by columns by columns by outputs.
    pub values: Array<f64, D>,
    /// Rows by outputs: the mean score of the rows that grew the trees, plus the row's offset.
    pub base_values: Array2<f64>,
}

impl Model {
    /// The exact Shapley value of each column for each row (path-dependent TreeSHAP). With its
    /// base value, a row's values add up to [`Self::predict_raw`].
    ///
    /// `rows` is what [`Self::predict`] takes. Columns are in the order of [`Self::column_name`].
    pub fn explain<'a>(
        &self,
        rows: impl Into<Dataset<'a>>,
        options: &ExplainOptions,
    ) -> Result<Explanation> {
        self.share_out(&rows.into(), |shapley, rows| shapley.values(rows, &options.cancel))
    }

    /// Shapley interaction values. Each pair's is split evenly between its two cells, and a sum
    /// over either axis of columns gives [`Self::explain`].
    pub fn explain_interactions<'a>(
        &self,
        rows: impl Into<Dataset<'a>>,
        options: &ExplainOptions,
    ) -> Result<Explanation<Ix4>> {
        self.share_out(&rows.into(), |shapley, rows| shapley.interactions(rows, &options.cancel))
    }

    fn share_out<D: Dimension>(
        &self,
        rows: &Dataset<'_>,
        values: impl FnOnce(&Shapley<'_>, &Features<'_>) -> sapwood_core::Result<Array<f64, D>> + Send,
    ) -> Result<Explanation<D>> {
        self.threads.install(|| {
            let (features, layout) =
                (self.schema().encode(rows.table())?, Layout::new(self.schema()));
            let column_of = |feature| layout.column_of(feature);
            let shapley =
                Shapley::new(self.ensemble(), self.predictor(), self.column_count(), column_of);
            let bias = shapley.base_values();
            let base = Predictor::new(&Ensemble { bias, trees: Vec::new(), ..*self.ensemble() });
            let base_values = self.with_offsets(&base, &features, rows, Output::Raw)?;
            Ok(Explanation { values: values(&shapley, &features)?, base_values })
        })
    }
}
