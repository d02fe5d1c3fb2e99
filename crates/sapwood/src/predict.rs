//! Using a model on rows.

use std::borrow::Cow;

use ndarray::{Array2, ArrayView2, Axis};
use sapwood_boost::Output;
use sapwood_core::metric::likeliest;
use sapwood_core::{Features, LabelRole, threads};
use sapwood_table::Table;

use crate::dataset::{locate, numbers};
use crate::{Dataset, Error, Model, Result, Task};

/// A model's answer for each row, in the form that suits its task.
#[derive(Clone, Debug, PartialEq)]
pub enum Prediction {
    /// Regression: rows by targets or quantiles. Ranking: one score a row.
    Numbers(Array2<f64>),
    /// Classification: each row's position in [`Model::classes`].
    Classes(Vec<usize>),
    /// Multi-label: rows by labels.
    Labels(Array2<bool>),
}

impl Prediction {
    /// The numbers of a regression or a ranking.
    pub fn into_numbers(self) -> Option<Array2<f64>> {
        if let Self::Numbers(numbers) = self { Some(numbers) } else { None }
    }

    /// The class positions of a classification.
    pub fn into_classes(self) -> Option<Vec<usize>> {
        if let Self::Classes(classes) = self { Some(classes) } else { None }
    }
}

impl Model {
    /// Predicts a number, the likeliest class or the likely labels of each row.
    ///
    /// Columns are matched by name if both the table and the model have names, and otherwise by
    /// position. A row gets the same bits alone or in a batch.
    ///
    /// `rows` is a `&Table`, or a [`Dataset`] that adds an offset. A model that was fitted with
    /// the values of an offset, not its name, predicts at an offset of 0 without one.
    pub fn predict<'a>(&self, rows: impl Into<Dataset<'a>>) -> Result<Prediction> {
        let rows = rows.into();
        self.on_threads(rows.table().rows(), || {
            let linked = self.outputs(&rows, Output::Linked)?;
            Ok(match self.task().has_probabilities() {
                true => self.decide(linked.view()),
                false => Prediction::Numbers(linked),
            })
        })
    }

    /// Rows by classes, or by labels. An error for a regression or a ranking.
    pub fn predict_proba<'a>(&self, rows: impl Into<Dataset<'a>>) -> Result<Array2<f64>> {
        if !self.task().has_probabilities() {
            return Err(Error::Data(format!("a {} model has no probabilities", self.task())));
        }
        let linked = self.outputs(&rows.into(), Output::Linked)?;
        if self.classes().len() != 2 {
            return Ok(linked);
        }
        let (second, _) = linked.into_raw_vec_and_offset();
        Ok(second.iter().map(|&second| [1.0 - second, second]).collect::<Vec<_>>().into())
    }

    /// What [`Self::predict`] gives for rows with these results of [`Self::predict_proba`].
    pub fn decide(&self, probabilities: ArrayView2<'_, f64>) -> Prediction {
        const CHUNK_ROWS: usize = 8192;
        if self.task() == Task::MultiLabel {
            return Prediction::Labels(probabilities.mapv(|probability| probability > 0.5));
        }
        let chunks = probabilities.axis_chunks_iter(Axis(0), CHUNK_ROWS);
        let classes = threads::map(chunks, |chunk| -> Vec<usize> {
            match chunk.ncols() {
                1 => chunk.column(0).iter().map(|&second| usize::from(second > 0.5)).collect(),
                _ => chunk.outer_iter().map(|row| likeliest(row.iter().copied())).collect(),
            }
        });
        Prediction::Classes(classes.concat())
    }

    /// The scores before the link: rows by outputs. Two classes have one output, the log-odds of
    /// the second.
    pub fn predict_raw<'a>(&self, rows: impl Into<Dataset<'a>>) -> Result<Array2<f64>> {
        self.outputs(&rows.into(), Output::Raw)
    }

    /// The leaf (its position in [`Tree::nodes`](crate::Tree::nodes)) of each row in each tree: rows by trees.
    pub fn apply(&self, table: &Table<'_>) -> Result<Array2<u32>> {
        self.on_threads(table.rows(), || {
            Ok(self.predictor().apply(&self.signature().features(table)?)?)
        })
    }

    /// The leaf that each row reaches in the tree at this position.
    pub fn partition(&self, tree: usize, table: &Table<'_>) -> Result<Vec<u32>> {
        let mut nodes = vec![0; table.rows()];
        self.resume_partition(tree, table, &mut nodes)?;
        Ok(nodes)
    }

    /// Moves each row from its node in `nodes` down to a leaf of the tree at this position.
    /// An error leaves `nodes` as it was.
    pub fn resume_partition(
        &self,
        tree: usize,
        table: &Table<'_>,
        nodes: &mut [u32],
    ) -> Result<()> {
        let tree = tree_at(&self.ensemble().trees, tree)?;
        self.threads
            .install(|| Ok(tree.resume_partition(&self.signature().features(table)?, nodes)?))
    }

    pub(crate) fn outputs(&self, rows: &Dataset<'_>, output: Output) -> Result<Array2<f64>> {
        self.on_threads(rows.table().rows(), || {
            let shaped = self.signature().shape_to_predict(rows)?;
            let rows = &shaped.dataset();
            let features = self.signature().features(rows.table())?;
            self.scores(&features, rows, output)
        })
    }

    /// Predicts the encoded `features` of `rows`, with the offsets that those have.
    pub(crate) fn scores(
        &self,
        features: &Features<'_>,
        rows: &Dataset<'_>,
        output: Output,
    ) -> Result<Array2<f64>> {
        self.with_offsets(rows, |offsets| self.offset_scores(features, offsets, output))
    }

    /// The one place where the trees, the offsets and the dense members meet.
    pub(crate) fn offset_scores(
        &self,
        features: &Features<'_>,
        offsets: &[Cow<'_, [f64]>],
        output: Output,
    ) -> sapwood_core::Result<Array2<f64>> {
        if self.dense_members().is_empty() {
            return self.predictor().predict_offset(features, offsets, output);
        }
        let mut scores = self.predictor().predict_offset(features, offsets, Output::Raw)?;
        self.dense.add_to(&mut scores, features)?;
        Ok(if output == Output::Linked { self.linked(scores) } else { scores })
    }

    /// Gives `predict` the offsets of `rows`, and names their column in an error about one.
    pub(crate) fn with_offsets(
        &self,
        rows: &Dataset<'_>,
        predict: impl FnOnce(&[Cow<'_, [f64]>]) -> sapwood_core::Result<Array2<f64>>,
    ) -> Result<Array2<f64>> {
        let offsets = rows.offsets(self.offset())?;
        let column = |role| if let LabelRole::Offset(at) = role { offsets.get(at) } else { None };
        predict(&numbers(&offsets)?).map_err(|error| locate(error, column))
    }

    pub(crate) fn on_threads<T: Send>(&self, rows: usize, work: impl FnOnce() -> T + Send) -> T {
        let is_worthwhile = self.predictor().wants_threads(rows) || self.dense.wants_threads(rows);
        if is_worthwhile { self.threads.install(work) } else { work() }
    }
}

pub(crate) fn tree_at<T>(trees: &[T], position: usize) -> Result<&T> {
    trees.get(position).ok_or_else(|| {
        let count = trees.len();
        Error::parameter("tree", format!("is {position}, but there are {count} trees"))
    })
}
