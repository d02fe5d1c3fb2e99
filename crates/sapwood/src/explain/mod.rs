//! Why a model predicts what it does.
//!
//! | Question | Method |
//! |---|---|
//! | What did each column add to this row's score? | [`Model::explain`] |
//! | And each pair of columns? | [`Model::explain_interactions`] |
//! | Which columns matter? | [`Model::permutation_importance`], [`Model::feature_importances`] |
//! | How does the prediction vary with a column? | [`Model::partial_dependence`] |
//! | What does a tree ask? | [`Model::tree_text`], [`Model::tree_graphviz`] |
//!
//! ```
//! use sapwood::explain::ExplainOptions;
//! use sapwood::{Dataset, Fit, Table, ndarray::Array2};
//!
//! let x = Array2::from_shape_fn((200, 2), |(row, column)| (row * (column + 3) % 17) as f64);
//! let (table, y) = (Table::from(x.view()), x.column(0).to_vec());
//! let model = Fit::new(Dataset::new(&table).target(&y)).run()?;
//!
//! let explained = model.explain(&table, &ExplainOptions::default())?;
//! let sum = explained.base_values[[7, 0]] + explained.values[[7, 0, 0]] + explained.values[[7, 1, 0]];
//! assert!((sum - model.predict_raw(&table)?[[7, 0]]).abs() < 1e-9);
//! # Ok::<(), sapwood::Error>(())
//! ```

mod cells;
mod dependence;
mod drawing;
mod importance;
mod shapley;
mod variation;

pub use cells::Cells;
pub(crate) use cells::{integers, level, spelt};
pub use dependence::{DependenceOptions, PartialDependence, Varied};
pub(crate) use drawing::Drawing;
pub use importance::{ImportanceOptions, PermutationImportance};
use ndarray::Array2;
use sapwood_table::Level;
pub use shapley::{ExplainOptions, Explanation};

use crate::Model;

impl Model {
    /// A name for each raw score: its class, target or quantile.
    pub fn output_names(&self) -> Vec<String> {
        let outputs = self.ensemble().outputs();
        let names: Vec<String> = match self.classes() {
            [] => self.targets().into(),
            [_, second] => vec![second.to_string()],
            classes => classes.iter().map(Level::to_string).collect(),
        };
        match self.params().quantile.as_ref().map(|quantile| quantile.levels()) {
            _ if names.len() == outputs => names,
            Some(levels) if levels.len() == outputs => levels.iter().map(f64::to_string).collect(),
            _ => (0..outputs).map(|output| output.to_string()).collect(),
        }
    }

    /// The features that a split or a dense member reads, with repeats.
    pub(crate) fn used_features(&self) -> impl Iterator<Item = usize> {
        let splits = self.ensemble().trees.iter().flat_map(|tree| tree.splits());
        splits.map(|split| split.feature as usize).chain(self.dense.features())
    }

    /// Turns raw scores into predictions.
    pub(crate) fn linked(&self, mut scores: Array2<f64>) -> Array2<f64> {
        let outputs = scores.ncols();
        let flat = scores.as_slice_mut().expect("scores are stored row by row");
        self.ensemble().link.apply_to_rows(flat, outputs);
        scores
    }
}
