//! Shapley values in the user's own columns.

use ndarray::{Array, Array2, Axis, Dimension, Ix3, Ix4, RemoveAxis};
use sapwood_boost::explain::Shapley;
use sapwood_boost::{Ensemble, Output, Predictor};
use sapwood_core::{Cancel, Features};

use crate::dense::Dense;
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
    /// A dense member adds its score at the means of its inputs.
    pub base_values: Array2<f64>,
    /// Whether the values hold a perceptron's, which are sampled. They add up all the same.
    pub is_sampled: bool,
}

impl Model {
    /// The exact Shapley value of each column for each row (path-dependent TreeSHAP). With its
    /// base value, a row's values add up to [`Self::predict_raw`].
    ///
    /// `rows` is what [`Self::predict`] takes. Columns are in the order of [`Self::column_name`].
    /// Derived features count as their column, and a pair's value is shared equally.
    ///
    /// A linear member's values are exact too, and a perceptron's are sampled.
    pub fn explain<'a>(
        &self,
        rows: impl Into<Dataset<'a>>,
        options: &ExplainOptions,
    ) -> Result<Explanation> {
        self.share_out(&rows.into(), |players, rows| players.values(rows, &options.cancel))
    }

    /// Shapley interaction values. Each pair's is split evenly between its two cells, and a sum
    /// over either axis of columns gives [`Self::explain`]. An error for a model with a perceptron.
    pub fn explain_interactions<'a>(
        &self,
        rows: impl Into<Dataset<'a>>,
        options: &ExplainOptions,
    ) -> Result<Explanation<Ix4>> {
        self.dense.check_interactions()?;
        self.share_out(&rows.into(), |players, rows| {
            players.complete(
                players.trees.interactions(rows, &options.cancel)?,
                rows,
                &options.cancel,
            )
        })
    }

    fn share_out<D: RemoveAxis>(
        &self,
        rows: &Dataset<'_>,
        values: impl FnOnce(&Players<'_>, &Features<'_>) -> Result<Array<f64, D>> + Send,
    ) -> Result<Explanation<D>> {
        self.threads.install(|| {
            let shaped = self.signature().shape_to_predict(rows)?;
            let rows = &shaped.dataset();
            let features = self.signature().features(rows.table())?;
            let players = self.players(self.column_count(), |column| column);
            let mut bias = players.trees.base_values();
            self.dense.add_base_values(&mut bias);
            let base = Predictor::new(&Ensemble { bias, trees: Vec::new(), ..*self.ensemble() });
            let base_values =
                self.with_offsets(rows, |it| base.predict_offset(&features, it, Output::Raw))?;
            let (values, is_sampled) =
                (values(&players, &features)?, self.has_sampled_explanations());
            Ok(Explanation { values, base_values, is_sampled })
        })
    }

    /// Gives each column the `place` among `columns`.
    pub(crate) fn players<'a>(
        &'a self,
        columns: usize,
        place: impl Fn(usize) -> usize + Sync + 'a,
    ) -> Players<'a> {
        let (mut derived, mut pairs) = (Vec::new(), Vec::new());
        for (sources, made) in self.derived_columns() {
            let sources: Vec<usize> = sources.into_iter().map(&place).collect();
            let player = if sources.len() == 1 { sources[0] } else { columns + pairs.len() };
            derived.extend(made.map(|_| player));
            pairs.extend((sources.len() > 1).then_some(sources));
        }
        let (layout, own) = (Layout::new(self.schema()), self.schema().feature_count());
        let player = Box::new(move |feature: usize| match feature.checked_sub(own) {
            Some(feature) => derived[feature],
            None => place(layout.column_of(feature)),
        });
        let trees = Shapley::new(self.ensemble(), self.predictor(), columns + pairs.len(), &player);
        Players { trees, dense: &self.dense, player, columns, pairs }
    }
}

/// Those among whom scores are shared out: some columns, then each pair with derived features.
pub(crate) struct Players<'a> {
    trees: Shapley<'a>,
    dense: &'a Dense,
    /// The player of each feature.
    player: Box<dyn Fn(usize) -> usize + Sync + 'a>,
    columns: usize,
    pairs: Vec<Vec<usize>>,
}

impl Players<'_> {
    /// Rows by columns by outputs.
    pub(crate) fn values(
        &self,
        features: &Features<'_>,
        cancel: &Cancel,
    ) -> Result<Array<f64, Ix3>> {
        self.complete(self.trees.values(features, cancel)?, features, cancel)
    }

    /// From the trees' values by player to the model's by column.
    fn complete<D: RemoveAxis>(
        &self,
        mut values: Array<f64, D>,
        features: &Features<'_>,
        cancel: &Cancel,
    ) -> Result<Array<f64, D>> {
        self.dense.add_shapley_values(&mut values, features, &self.player, cancel)?;
        Ok(share_pairs(values, self.columns, &self.pairs))
    }
}

/// Moves half of each pair's values to either of its columns, along every axis of players.
fn share_pairs<D: RemoveAxis>(
    mut values: Array<f64, D>,
    columns: usize,
    pairs: &[Vec<usize>],
) -> Array<f64, D> {
    if pairs.is_empty() {
        return values;
    }
    for axis in (1..values.ndim() - 1).map(Axis) {
        let (mut own, shared) = values.view_mut().split_at(axis, columns);
        for (pair, shared) in pairs.iter().zip(shared.axis_iter(axis)) {
            pair.iter().for_each(|&it| own.index_axis_mut(axis, it).scaled_add(0.5, &shared));
        }
        values.slice_axis_inplace(axis, (..columns).into());
    }
    values.as_standard_layout().into_owned()
}
