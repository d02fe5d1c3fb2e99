//! A model's outputs as keys, and the ops after it.

use std::sync::Arc;

use ndarray::{Array1, Array2, Axis};
use sapwood_ops::arrow_array::{ArrayRef, Float64Array, Int64Array};
use sapwood_ops::arrow_buffer::BooleanBuffer;
use sapwood_ops::{Batch, Mode, State, nested};
use sapwood_table::{RawColumn, Scalar, kept_rows};

use super::before::lenient;
use super::{PREDICTION, PROBABILITIES, PROBABILITY, RAW, in_chain};
use crate::dataset::{Opened, Shaped};
use crate::signature::Ops;
use crate::{Dataset, Model, Prediction, Result, Task};

pub(super) fn output_keys(task: Task, classes: usize) -> &'static [&'static str] {
    let all = &[RAW, PREDICTION, PROBABILITIES, PROBABILITY];
    &all[..2 + usize::from(task.has_probabilities()) + usize::from(classes == 2)]
}

/// One value a row if there is one column, unless `is_list`.
fn column<T: Clone>(
    matrix: Array2<T>,
    is_list: bool,
    array: fn(Vec<T>) -> ArrayRef,
) -> RawColumn<'static> {
    let (rows, width) = matrix.dim();
    let shape = if width == 1 && !is_list { &[][..] } else { &[width] };
    RawColumn::Arrow(vec![nested(array(matrix.iter().cloned().collect()), rows, shape)])
}

fn floats(matrix: Array2<f64>, is_list: bool) -> RawColumn<'static> {
    column(matrix, is_list, |values| Arc::new(Float64Array::from(values)))
}

impl Model {
    /// Runs the ops before the model, the model, and the ops after it, as they are in this mode
    /// and for the rows' [`Dataset::ds_id`]. The result holds every key that is left.
    ///
    /// Outside [`Mode::Infer`], ops can read the targets, and filters can leave rows out.
    pub fn run<'a>(&self, rows: &'a Dataset<'a>, mode: Mode) -> Result<Batch<'a>> {
        self.on_threads(rows.table().rows(), || {
            let ops = self.signature().ops_or_none(rows.table());
            let (mut batch, shaped) = self.open(&ops, rows, mode, None)?;
            let raw = self.predict_raw(shaped.dataset().into_owned())?;
            self.with_outputs(
                &ops,
                &mut batch,
                raw,
                lenient(mode, rows.name()),
                |batch, state| ops.after.run(batch, state),
            )?;
            Ok(batch)
        })
    }

    /// The keys after the ops before the model, and the same as the model reads them.
    fn open<'a>(
        &self,
        ops: &Ops,
        rows: &'a Dataset<'a>,
        mode: Mode,
        only: Option<&BooleanBuffer>,
    ) -> Result<(Batch<'a>, Shaped<'a>)> {
        let signature = self.signature();
        let opened: Opened<'a> =
            ops.open(rows, &signature.targets, &signature.role_names(), mode, only)?;
        let batch = opened.batch.clone();
        let is_unchanged = ops.before.ops().is_empty() && only.is_none();
        Ok((batch, if is_unchanged { Shaped::unchanged(rows) } else { opened.close()? }))
    }

    /// Adds the model's keys for these scores, and hands the batch to `then`.
    fn with_outputs(
        &self,
        ops: &Ops,
        batch: &mut Batch<'_>,
        raw: Array2<f64>,
        state: State<'_>,
        then: impl FnOnce(&mut Batch<'_>, &State<'_>) -> sapwood_ops::Result<()>,
    ) -> Result<()> {
        let (linked, is_list) = (self.linked(raw.clone()), self.quantiles().is_some());
        let prediction = match self.task().has_probabilities().then(|| self.decide(linked.view())) {
            Some(Prediction::Classes(positions)) => RawColumn::Coded {
                codes: Array1::from_iter(positions.into_iter().map(|it| it as i32)).into(),
                has_own_codes: false,
                categories: RawColumn::Scalars(
                    self.classes().iter().cloned().map(Scalar::from).collect(),
                )
                .into(),
            },
            Some(Prediction::Labels(labels)) => {
                column(labels.mapv(i64::from), true, |labels| Arc::new(Int64Array::from(labels)))
            }
            _ => floats(linked.clone(), is_list),
        };
        batch.insert(RAW, floats(raw, is_list));
        batch.insert(PREDICTION, prediction);
        if self.classes().len() == 2 {
            let pairs: Vec<_> = linked.iter().map(|&second| [1.0 - second, second]).collect();
            batch.insert(PROBABILITIES, floats(pairs.into(), true));
            batch.insert(PROBABILITY, floats(linked, false));
        } else if self.task().has_probabilities() {
            batch.insert(PROBABILITIES, floats(linked, true));
        }

        let borrowed: Vec<_> =
            ops.after.needs(&state).into_iter().filter(|key| batch.restore(key)).collect();
        let targets = self.targets().iter().filter(|key| !ops.columns.contains(key));
        let class_keys: Vec<_> = targets.map(String::as_str).chain([PREDICTION]).collect();
        let mut state = state;
        state.classes = (self.task() == Task::Classification).then(|| &self.signature().classes);
        state.class_keys = &class_keys;
        then(batch, &state).map_err(in_chain("after"))?;
        let is_written = |key: &String| ops.after.ops().iter().any(|op| op.writes().contains(key));
        batch.remove(|key| borrowed.iter().any(|it| it == key && !is_written(it)));
        Ok(())
    }

    /// Writes the raw scores of the rows that are set in `only` to their places in `scores`.
    pub(crate) fn score_unseen(
        &self,
        data: &Dataset<'_>,
        only: &BooleanBuffer,
        scores: &mut [Option<Array1<f64>>],
    ) -> Result<()> {
        let ops = self.signature().ops_or_none(data.table());
        let (batch, shaped) = self.open(&ops, data, Mode::Test, Some(only))?;
        let raw = self.predict_raw(shaped.dataset().into_owned())?;
        let rows = kept_rows(batch.filters()).unwrap_or_default();
        rows.into_iter()
            .zip(raw.outer_iter())
            .for_each(|(row, raw)| scores[row] = Some(raw.to_owned()));
        Ok(())
    }

    /// The ops, once those after the model have learned from `scores`: for each row of the
    /// training data, what a model that had not seen it made of it.
    pub(crate) fn teach_after(
        &self,
        data: &Dataset<'_>,
        scores: &[Option<Array1<f64>>],
    ) -> Result<Ops> {
        let ops = self.signature().ops_or_none(data.table());
        let only = scores.iter().map(Option::is_some).collect();
        let (mut batch, shaped) = self.open(&ops, data, Mode::Test, Some(&only))?;
        let rows = kept_rows(batch.filters()).unwrap_or_default();
        let mut raw = Array2::zeros((rows.len(), self.ensemble().outputs()));
        for (mut raw, scores) in raw.outer_iter_mut().zip(rows.iter().flat_map(|&row| &scores[row]))
        {
            if scores.len() != raw.len() {
                let problem =
                    "has an op that learns from folds, but a fold lacks one of the classes";
                return Err(crate::Error::parameter("after", problem));
            }
            raw.assign(scores);
        }
        let shaped = shaped.dataset();
        let found = shaped.resolve(self.signature().usual())?;
        let labels = self.signature().encode_own(&found)?.labels;
        let truth = Array2::from_shape_fn((rows.len(), labels.targets.len()), |(row, at)| {
            labels.targets[at][row]
        });
        match truth.ncols() {
            1 => batch.set_truth(truth.index_axis(Axis(1), 0)),
            _ => batch.set_truth(truth.view()),
        }
        labels.weights.into_iter().for_each(|weights| batch.set_weights(weights.into()));
        let mut taught = Ops::clone(&ops);
        self.with_outputs(
            &ops,
            &mut batch,
            raw,
            lenient(Mode::Test, data.name()),
            |batch, state| taught.after.fit(batch, state),
        )?;
        Ok(taught)
    }
}
