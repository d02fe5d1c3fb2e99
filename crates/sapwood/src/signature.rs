//! What a model takes and gives, and the encoding of data to match.

use std::borrow::Cow;
use std::fmt;

use sapwood_boost::{ColumnRef, Data, Ensemble, Objective, Params};
use sapwood_core::{Labels, Link};
use sapwood_table::{Kind, Levels, Roles, Schema, TargetKind};

use crate::dataset::Resolved;
use crate::{Error, Result};

/// The most features of a model. It bounds what a damaged file can make a reader allocate.
pub(crate) const MAX_FEATURES: usize = 1 << 28;

/// What is predicted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Task {
    /// A number for each target column.
    Regression,
    /// One of the classes of a target column. Asked of several columns, it is `MultiLabel`.
    Classification,
    /// A yes or no for each target column.
    MultiLabel,
}

impl fmt::Display for Task {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Regression => "regression",
            Self::Classification => "classification",
            Self::MultiLabel => "multi-label",
        })
    }
}

impl Task {
    /// The task that the caller asked for, or else the one that the loss or the targets imply.
    pub(crate) fn settle(
        asked: Option<Self>,
        params: &Params,
        data: &Resolved<'_>,
    ) -> Result<Self> {
        let by_loss = params.objective.map(|objective| match objective {
            Objective::LogLoss => Self::Classification,
            _ => Self::Regression,
        });
        let weights = data.weights.as_deref();
        Ok(match (asked.or(by_loss), &data.targets[..]) {
            (Some(Self::Classification), [_, _, ..]) => Self::MultiLabel,
            (Some(task), _) => task,
            (None, [target]) => match target.target_kind(weights)? {
                TargetKind::Numbers => Self::Regression,
                TargetKind::Classes { .. } => Self::Classification,
            },
            (None, _) => {
                let labels = Labels {
                    targets: numbers(data)?,
                    weights: weights.map(Cow::Borrowed),
                    ..Labels::default()
                };
                let flags = labels.validate(data.table.rows(), sapwood_core::Task::MultiLabel);
                if flags.is_ok() { Self::MultiLabel } else { Self::Regression }
            }
        })
    }
}

/// The features and targets of a model.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Signature {
    pub(crate) schema: Schema,
    pub(crate) task: Task,
    /// Empty unless the task is classification.
    pub(crate) classes: Levels,
    pub(crate) targets: Vec<String>,
    pub(crate) weight: Option<String>,
}

impl Signature {
    /// Learns the schema and the classes from training data, and encodes it.
    pub(crate) fn fit<'t>(
        data: &'t Resolved<'_>,
        task: Task,
        params: &Params,
    ) -> Result<(Self, Data<'t>)> {
        if data.table.rows() == 0 {
            return Err(Error::Data("the data has no rows".into()));
        }
        let weights = data.weights.as_deref();
        let (classes, targets) = if task == Task::Classification {
            check_weights(data)?;
            let (classes, positions) = data.targets[0].fit_classes(weights)?;
            if let [only] = &classes[..] {
                let problem = format!("has only one class, {only}, and at least two are needed");
                return Err(data.targets[0].error(None, problem).into());
            }
            (classes, vec![positions.into()])
        } else {
            (Levels::default(), numbers(data)?)
        };
        let mut signature = Self {
            schema: Schema::default(),
            task,
            classes,
            targets: data.target_names(),
            weight: data.weight_name.map(String::from),
        };
        let labels = signature.labels(data, targets)?;

        let mut roles = Roles { excluded: data.excluded.clone(), weights, ..Roles::default() };
        for column in params.categorical_features.iter().flatten() {
            match column {
                ColumnRef::Name(name) => roles.categorical_names.push(name),
                ColumnRef::Position(position) => roles.categorical_positions.push(*position),
            }
        }
        let features;
        (signature.schema, features) = Schema::fit(data.table, &roles)?;
        if features.count() > MAX_FEATURES {
            let count = features.count();
            return Err(Error::Data(format!(
                "the data has {count} features; the limit is {MAX_FEATURES}"
            )));
        }
        Ok((signature, Data { features, labels }))
    }

    /// Encodes later data as the training data was.
    pub(crate) fn encode<'t>(&self, data: &'t Resolved<'_>) -> Result<Data<'t>> {
        let (given, wanted) = (data.targets.len(), self.targets.len());
        if given != wanted {
            let problem = format!("the model has {wanted} target columns, but {given} were given");
            return Err(Error::Data(problem));
        }
        let features = self.schema.encode(data.table)?;
        let targets = if self.task == Task::Classification {
            vec![data.targets[0].encode_classes(&self.classes, data.weights.as_deref())?.into()]
        } else {
            numbers(data)?
        };
        Ok(Data { features, labels: self.labels(data, targets)? })
    }

    fn labels<'t>(
        &self,
        data: &'t Resolved<'_>,
        targets: Vec<Cow<'t, [f64]>>,
    ) -> Result<Labels<'t>> {
        let labels = Labels {
            targets,
            weights: data.weights.as_deref().map(Cow::Borrowed),
            ..Labels::default()
        };
        labels
            .validate(data.table.rows(), self.engine_task())
            .map_err(|error| data.locate(error))?;
        Ok(labels)
    }

    /// The columns in which to look for targets that were not named. A target that was given
    /// apart from the table may share its name with a feature, which must not stand in for it.
    pub(crate) fn usual_targets(&self) -> &[String] {
        let clash = self.schema.fields.iter().any(|field| self.targets.contains(&field.name));
        if clash { &[] } else { &self.targets }
    }

    pub(crate) fn engine_task(&self) -> sapwood_core::Task {
        match self.task {
            Task::Regression => sapwood_core::Task::Regression,
            Task::Classification => {
                sapwood_core::Task::Classification { classes: self.classes.len() }
            }
            Task::MultiLabel => sapwood_core::Task::MultiLabel,
        }
    }

    /// For each column in turn, the engine feature after its last. Sparse features follow them.
    pub(crate) fn column_ends(&self) -> Vec<usize> {
        let widths = self.schema.fields.iter().map(|field| field.kind.width());
        let add = |end: &mut usize, width| {
            *end += width;
            Some(*end)
        };
        widths.scan(0, add).collect()
    }

    /// Checks that an ensemble from a file is sound, and takes and gives what this describes.
    pub(crate) fn check(&self, ensemble: &Ensemble) -> sapwood_core::Result<()> {
        let (outputs, targets) = (ensemble.outputs(), self.targets.len());
        let suits_task = match (self.task, self.classes.len(), ensemble.link) {
            (Task::Regression, 0, Link::Identity | Link::Log)
            | (Task::MultiLabel, 0, Link::Logistic) => outputs == targets,
            (Task::Classification, 2, Link::Logistic) => (outputs, targets) == (1, 1),
            (Task::Classification, classes @ 3.., Link::Softmax) => {
                (outputs, targets) == (classes, 1)
            }
            _ => false,
        };
        if !suits_task || ensemble.features != self.schema.feature_count() {
            let problem = "the trees do not suit the task or the columns";
            return Err(sapwood_core::Error::Model(problem.into()));
        }
        let ends = self.column_ends();
        ensemble.validate(|feature| {
            match &self.schema.fields.get(ends.partition_point(|&end| end <= feature))?.kind {
                Kind::Category(levels) | Kind::Tags(levels) => Some(levels.len() as u32),
                _ => None,
            }
        })
    }
}

fn numbers<'t>(data: &Resolved<'t>) -> Result<Vec<Cow<'t, [f64]>>> {
    data.targets.iter().map(|target| Ok(target.numbers()?)).collect()
}

/// Bad weights would otherwise be reported as a lack of classes.
fn check_weights(data: &Resolved<'_>) -> Result<()> {
    let Some(weights) = data.weights.as_deref() else { return Ok(()) };
    let labels = Labels { weights: Some(weights.into()), ..Labels::new(weights) };
    labels
        .validate(weights.len(), sapwood_core::Task::Regression)
        .map_err(|error| data.locate(error))
}
