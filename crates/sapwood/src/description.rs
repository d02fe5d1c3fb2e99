//! What a model is like, for people.

use sapwood_boost::{Curve, Tree, Value};
use sapwood_table::Kind;

use crate::Model;
use crate::layout::Layout;

/// The size and quality of a model, and the choices that were made for it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Description {
    /// The boosting rounds.
    pub rounds: usize,
    /// The trees. A round may grow one for each output.
    pub trees: usize,
    /// The leaves of all trees.
    pub leaves: usize,
    /// The depth of the deepest tree.
    pub depth: usize,
    /// The parameters that the caller left unset and the fit filled in.
    pub chosen: Vec<(&'static str, Value)>,
    /// Each validation curve at the round that was kept.
    pub held_out: Vec<HeldOut>,
    /// The columns that the trees use, with their shares of the gain, largest first.
    pub importances: Vec<(String, f64)>,
}

/// One metric on rows that trees were not grown from.
#[derive(Clone, Debug, PartialEq)]
pub struct HeldOut {
    /// The position of the validation set, or `None` for the rows that the fit itself held out.
    pub validation_set: Option<usize>,
    /// The [`Metric::name`](crate::Metric::name).
    pub metric: String,
    /// Its value.
    pub value: f64,
}

impl Model {
    /// Sums the model up.
    pub fn describe(&self) -> Description {
        let trees = &self.ensemble().trees;
        let shares = self.feature_importances().into_iter().enumerate();
        let used = shares.filter(|&(_, share)| share > 0.0);
        let mut importances: Vec<_> =
            used.map(|(column, share)| (self.column_name(column), share)).collect();
        importances.sort_by(|a, b| b.1.total_cmp(&a.1));
        let effective = self.effective_params().values();
        Description {
            rounds: self.ensemble().rounds(),
            trees: trees.len(),
            leaves: trees.iter().map(Tree::leaves).sum(),
            depth: trees.iter().map(Tree::depth).max().unwrap_or(0),
            chosen: effective.filter(|(name, _)| self.params().get(name).is_none()).collect(),
            held_out: self.held_out(),
            importances,
        }
    }

    /// The number of columns that the model reads, sparse ones included.
    pub fn column_count(&self) -> usize {
        self.schema().fields.len() + self.schema().sparse_columns
    }

    /// Each column's share of the gain of all splits; all zero for a model without splits.
    /// Sparse columns come after the fields of the schema. A derived feature counts for its
    /// column, or half for each of a pair.
    ///
    /// Dense members take a part of the whole by how much their scores vary, and share it out by
    /// the size of their Shapley values.
    pub fn feature_importances(&self) -> Vec<f64> {
        let gains = self.dense.join_importances(self.ensemble().gain_by_feature());
        let layout = Layout::new(self.schema());
        let gain = |column| gains[layout.features_of(column)].iter().sum();
        let mut shares: Vec<f64> = (0..layout.columns()).map(gain).collect();
        for (columns, features) in self.derived_columns() {
            let share = gains[features].iter().sum::<f64>() / columns.len() as f64;
            columns.into_iter().for_each(|column| shares[column] += share);
        }
        let total: f64 = shares.iter().sum();
        if total > 0.0 {
            shares.iter_mut().for_each(|share| *share /= total);
        }
        shares
    }

    /// The name of a column. One without a name is `x` and its position.
    pub fn column_name(&self, column: usize) -> String {
        let schema = self.schema();
        match schema.fields.get(column) {
            Some(field) => field.name.clone(),
            None => schema.feature_name(schema.feature_count() - (self.column_count() - column)),
        }
    }

    /// How a column is read, in a word such as `number` or `category`.
    pub fn column_type(&self, column: usize) -> &'static str {
        match self.schema().fields.get(column).map_or(&Kind::Number, |field| &field.kind) {
            Kind::Number => "number",
            Kind::Time(_) => "time",
            Kind::Duration(_) => "duration",
            Kind::Category(_) => "category",
            Kind::Tags(_) => "tags",
            Kind::Vector { .. } => "vector",
            Kind::Empty => "empty",
        }
    }

    fn held_out(&self) -> Vec<HeldOut> {
        let params = self.params();
        let stops_early = params.n_estimators.is_none() || params.early_stopping_rounds.is_some();
        let best = self.history().last().filter(|_| stops_early).and_then(|last| self.best(last));
        let at_kept_round = |curve: &Curve| {
            let value = *best.and_then(|best| curve.values.get(best)).or(curve.values.last())?;
            Some(HeldOut {
                validation_set: curve.validation_set,
                metric: curve.metric.clone(),
                value,
            })
        };
        self.history().iter().filter_map(at_kept_round).collect()
    }

    fn best(&self, curve: &Curve) -> Option<usize> {
        let sign = if self.record().is_maximised { -1.0 } else { 1.0 };
        let loss = |round: &usize| sign * curve.values[*round];
        (0..curve.values.len()).min_by(|a, b| loss(a).total_cmp(&loss(b)))
    }
}
