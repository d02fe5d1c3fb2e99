//! Ops that travel with a model, so that serving applies exactly what training did.
//!
//! ```
//! use sapwood::ops::{Action, Mode, Op, Pipeline};
//! use sapwood::{Dataset, Fit, Table, ndarray::Array2};
//!
//! let x = Array2::from_shape_fn((200, 2), |(row, column)| (1 + row * (column + 3) % 17) as f64);
//! let y: Vec<f64> = x.rows().into_iter().map(|row| row[0] / row[1]).collect();
//! let table = Table::from(x.view());
//!
//! let ratio = Op::new(Action::Divide { constant: None }).inputs(["x0", "x1"]).outputs(["ratio"]);
//! let high = Op::new(Action::Threshold { threshold: Some(2.0) });
//! let model = Fit::new(Dataset::new(&table).target(&y))
//!     .before(Pipeline::new([ratio])?)
//!     .after(Pipeline::new([high.inputs(["prediction"]).outputs(["high"])])?)
//!     .run()?;
//!
//! let rows = Dataset::new(&table);
//! assert_eq!(model.run(&rows, Mode::Infer)?.numbers("high")?.shape(), [200]);
//! # Ok::<(), sapwood::Error>(())
//! ```
//!
//! The ops before a model make its columns, wherever it is given rows. Those after it run in
//! [`Model::run`], on those columns and on the model's own [`RAW`], [`PREDICTION`],
//! [`PROBABILITIES`] and [`PROBABILITY`].

mod before;
mod check;
mod outputs;
mod prepare;

pub(crate) use prepare::{Chains, Prepared};
pub use sapwood_ops::*;

use crate::Model;
use crate::signature::Ops;

/// The key of [`Model::predict_raw`]: one number a row, or a list of them.
pub const RAW: &str = "raw";
/// The key of [`Model::predict`]: a class, a number, or a list of numbers or of labels' 0 and 1.
pub const PREDICTION: &str = "prediction";
/// The key of [`Model::predict_proba`], if the model has probabilities.
pub const PROBABILITIES: &str = "probabilities";
/// The key of the second class's probability, if the model has two classes.
pub const PROBABILITY: &str = "probability";

/// For `map_err`: says which of a model's two pipelines failed.
fn in_chain(chain: &'static str) -> impl Fn(Error) -> crate::Error {
    move |error| match error {
        Error::Definition(problem) => {
            crate::Error::parameter(chain, format!("is wrong: {problem}"))
        }
        Error::Custom { name, source } => crate::Error::CustomOp { name, source },
        other => crate::Error::Data(format!("in `{chain}`, {other}")),
    }
}

impl From<Error> for crate::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Data(problem) => Self::Data(problem),
            other => in_chain("ops")(other),
        }
    }
}

impl Model {
    pub(crate) fn with_ops(mut self, ops: std::sync::Arc<Ops>) -> Self {
        self.unshared().0.ops = Some(ops);
        self
    }

    /// Records the budget that the caller set, of which this model's fit had a share.
    pub(crate) fn with_time_budget(mut self, seconds: Option<f64>) -> Self {
        let (_, record) = self.unshared();
        (record.given.time_budget, record.effective.time_budget) = (seconds, seconds);
        self
    }

    /// Whether it has any op, before or after it.
    pub fn has_ops(&self) -> bool {
        self.signature().ops.is_some()
    }

    /// The ops that make its columns, with what they have learned.
    pub fn before(&self) -> &[Op] {
        self.signature().ops.as_ref().map_or(&[], |ops| ops.before.ops())
    }

    /// The ops that [`Self::run`] applies to its outputs.
    pub fn after(&self) -> &[Op] {
        self.signature().ops.as_ref().map_or(&[], |ops| ops.after.ops())
    }

    /// The code of its ops that are the caller's own, for [`Self::from_bytes_with`].
    pub fn custom_ops(&self) -> impl Iterator<Item = &std::sync::Arc<dyn CustomOp>> {
        self.before().iter().chain(self.after()).filter_map(Op::as_custom)
    }

    /// The number of columns that its rows come with, sparse ones included. With ops before the
    /// model, these differ from the columns of its [`Self::schema`].
    pub fn input_count(&self) -> usize {
        let own = |ops: &Ops| ops.columns.len() + self.schema().sparse_columns;
        self.signature().shaping().map_or_else(|| self.column_count(), own)
    }

    /// The names of those columns, if all have one.
    pub fn input_names(&self) -> Option<Vec<&str>> {
        let schema = self.schema();
        let (named, names) = match self.signature().shaping() {
            Some(ops) => (ops.named, ops.columns.iter().map(String::as_str).collect()),
            None => (schema.named, schema.fields.iter().map(|it| it.name.as_str()).collect()),
        };
        (named && schema.sparse_columns == 0).then_some(names)
    }

    /// [`Self::feature_importances`] for those columns. A feature that ops make from several
    /// counts equally for each.
    pub fn input_importances(&self) -> Vec<f64> {
        let own = self.feature_importances();
        let Some(ops) = self.signature().shaping() else { return own };
        let (fields, keys) = (&self.schema().fields, ops.columns.iter().map(String::as_str));
        let positions: std::collections::HashMap<_, usize> = keys.clone().zip(0..).collect();
        let flow = ops.before.trace(keys, &before::lenient(Mode::Infer, ""));
        let mut shares = vec![0.0; ops.columns.len()];
        for (field, share) in fields.iter().zip(&own) {
            let Some(Traced { sources, .. }) = flow.keys.get(&field.name) else { continue };
            for &at in sources.iter().filter_map(|source| positions.get(source.as_str())) {
                shares[at] += share / sources.len() as f64;
            }
        }
        [&shares, &own[fields.len()..]].concat()
    }

    /// The `ds_id` of the fit's validation set at this position, if it had one.
    pub fn validation_name(&self, position: usize) -> Option<&str> {
        self.record().validation_names.get(position).map(String::as_str).filter(|it| !it.is_empty())
    }
}
