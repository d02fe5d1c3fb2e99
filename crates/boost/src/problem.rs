use std::sync::Arc;

use sapwood_core::loss::CustomLoss;
use sapwood_core::metric::AnyMetric;
use sapwood_core::{Column, Error, Features, Labels, Result, Task};

/// Rows are counted in 31 bits.
const MAX_ROWS: usize = i32::MAX as usize;

/// Rows with their labels.
#[derive(Clone, Debug)]
pub struct Data<'a> {
    /// The features.
    pub features: Features<'a>,
    /// The targets and weights.
    pub labels: Labels<'a>,
}

/// What a fit learns from.
#[derive(Clone, Debug)]
pub struct Problem<'a> {
    /// What is predicted.
    pub task: Task,
    /// The rows that trees are grown from.
    pub training: Data<'a>,
    /// Sets that are measured after every round, with the same features and levels as the
    /// training rows. The last one drives early stopping.
    pub validation: Vec<Data<'a>>,
    /// Replaces the derivatives of the objective, whose link and metric stay.
    pub custom_loss: Option<Arc<dyn CustomLoss>>,
    /// Measured after those of `eval_metric`, so the last one drives early stopping.
    pub custom_metrics: Vec<AnyMetric>,
}

impl<'a> Problem<'a> {
    /// A problem with nothing but its training rows.
    pub fn new(task: Task, training: Data<'a>) -> Self {
        Self {
            task,
            training,
            validation: Vec::new(),
            custom_loss: None,
            custom_metrics: Vec::new(),
        }
    }

    /// The training data, then each validation set with its position.
    pub(crate) fn sets(&self) -> impl Iterator<Item = (Option<usize>, &Data<'a>)> {
        let validation = self.validation.iter().enumerate().map(|(set, data)| (Some(set), data));
        [(None, &self.training)].into_iter().chain(validation)
    }

    pub(crate) fn set(&self, validation_set: Option<usize>) -> &Data<'a> {
        validation_set.map_or(&self.training, |set| &self.validation[set])
    }

    pub(crate) fn validate(&self) -> Result<()> {
        if matches!(self.task, Task::Classification { classes: 0 | 1 }) {
            return Err(Error::Data("the target has only one class".into()));
        }
        if self.training.features.count() == 0 {
            return Err(Error::Data("the data has no features".into()));
        }
        let shape = |data: &Data<'_>| {
            let kind = |column: &Column<'_>| match column {
                Column::F32(_) | Column::F64(_) | Column::I64(_) => None,
                Column::Levels { levels, .. } => Some((*levels, false)),
                Column::LevelSets(sets) => Some((sets.levels(), true)),
            };
            let kinds: Vec<_> = data.features.columns().iter().map(kind).collect();
            (kinds, data.features.count(), data.labels.targets.len())
        };
        self.sets().try_for_each(|(set, data)| {
            let checked = if data.labels.site.total(data.features.rows()) > MAX_ROWS {
                Err(Error::Data(format!("the data has more than {MAX_ROWS} rows")))
            } else if shape(data) != shape(&self.training) {
                Err(Error::Data(
                    "its features, their storage or its targets differ from training's".into(),
                ))
            } else if data.labels.offsets.is_empty() != self.training.labels.offsets.is_empty() {
                Err(Error::Data("it must have an offset if and only if training has".into()))
            } else {
                data.labels.validate(data.features.rows(), self.task)
            };
            checked.map_err(|error| in_set(error, set))
        })
    }
}

/// Says which validation set an error is about.
pub(crate) fn in_set(error: Error, validation_set: Option<usize>) -> Error {
    match (error, validation_set) {
        (Error::Label { role, row, problem, .. }, _) => {
            Error::Label { role, validation_set, row, problem }
        }
        (Error::Data(problem), Some(set)) => {
            Error::Data(format!("validation set {set}: {problem}"))
        }
        (error, _) => error,
    }
}
