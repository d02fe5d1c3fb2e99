//! What a model takes and gives, and the encoding of data to match.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;

use sapwood_boost::{ColumnRef, Data, Ensemble, Objective, Params};
use sapwood_core::loss::Loss;
use sapwood_core::{Features, Labels};
use sapwood_encode::Derived;
use sapwood_foreign::Library;
use sapwood_table::{Levels, Roles, Schema, Table, TargetKind};

use crate::dataset::{Resolved, numbers};
use crate::layout::Layout;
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
    /// An order of the rows within each group; the target is their relevance.
    Ranking,
}

impl fmt::Display for Task {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Regression => "regression",
            Self::Classification => "classification",
            Self::MultiLabel => "multi-label",
            Self::Ranking => "ranking",
        })
    }
}

impl Task {
    /// Whether its models give probabilities of classes or labels.
    pub fn has_probabilities(self) -> bool {
        matches!(self, Self::Classification | Self::MultiLabel)
    }

    /// The task that the caller asked for, or else the one that the loss, the file's format or
    /// the targets imply.
    pub(crate) fn settle(
        asked: Option<Self>,
        params: &Params,
        data: &Resolved<'_>,
    ) -> Result<Self> {
        let implied = match params.objective {
            Some(Objective::LogLoss) => Some(Self::Classification),
            Some(Objective::LambdaMart | Objective::Pairwise) => Some(Self::Ranking),
            Some(_) => Some(Self::Regression),
            None if params.quantile.is_some() => Some(Self::Regression),
            None if params.class_weight.is_some() => Some(Self::Classification),
            None => data.table.default_group().map(|_| Self::Ranking),
        };
        let weights = data.weights.as_deref();
        Ok(match (asked.or(implied), &data.targets[..]) {
            (Some(Self::Classification), [_, _, ..]) => Self::MultiLabel,
            (Some(task), _) => task,
            (None, [target]) => match target.target_kind(weights)? {
                TargetKind::Numbers => Self::Regression,
                TargetKind::Classes { .. } => Self::Classification,
            },
            (None, _) => {
                let labels = Labels {
                    targets: numbers(&data.targets)?,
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
    pub(crate) group: Option<String>,
    /// The names of the offset columns: none if their values were given apart, and `None` for a
    /// model that was fitted without an offset.
    pub(crate) offset: Option<Vec<String>>,
    /// The features that follow the schema's.
    pub(crate) derived: Derived,
    /// The columns that settled the target in training all by themselves.
    pub(crate) giveaways: Vec<usize>,
    /// The library that grew the first trees, whose reading of sparse data then holds.
    pub(crate) imported_from: Option<Library>,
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
            (Levels::default(), numbers(&data.targets)?)
        };
        let mut signature = Self {
            schema: Schema::default(),
            task,
            classes,
            targets: data.target_names(),
            weight: data.weight_name.clone(),
            group: data.group_name.clone(),
            offset: (!data.offsets.is_empty()).then(|| data.offset_names.clone()),
            derived: Derived::default(),
            giveaways: Vec::new(),
            imported_from: None,
        };
        let labels = signature.labels(data, targets)?;
        if task == Task::Ranking && !has_pairs(&labels) {
            let problem = "no group has rows of different relevance, so there is no order to learn";
            return Err(data.table.error(problem).into());
        }

        let excluded = data.excluded.iter().map(String::as_str).collect();
        let mut roles = Roles { excluded, weights, ..Roles::default() };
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

    /// A later table as the trees read it.
    pub(crate) fn features<'t>(&self, table: &'t Table<'_>) -> Result<Features<'t>> {
        Ok(self.derived.extend(self.own_features(table)?)?)
    }

    fn own_features<'t>(&self, table: &'t Table<'_>) -> Result<Features<'t>> {
        let features = self.schema.encode(table)?;
        Ok(if self.absent_is_missing() { features.with_absent_missing() } else { features })
    }

    /// Later data as the trees read it, to measure them on.
    pub(crate) fn encode<'t>(&self, data: &'t Resolved<'_>) -> Result<Data<'t>> {
        let Data { features, labels } = self.encode_own(data)?;
        Ok(Data { features: self.derived.extend(features)?, labels })
    }

    /// The same without the derived features, which differ for rows that are trained on.
    pub(crate) fn encode_own<'t>(&self, data: &'t Resolved<'_>) -> Result<Data<'t>> {
        let (given, wanted) = (data.targets.len(), self.targets.len());
        if given != wanted {
            let problem = format!("the model has {wanted} target columns, but {given} were given");
            return Err(Error::Data(problem));
        }
        if self.offset.is_some() && data.offsets.is_empty() {
            let problem = "the model is fitted with an offset, so these rows need their `offset`";
            return Err(Error::Data(problem.into()));
        }
        let features = self.own_features(data.table)?;
        let targets = if self.task == Task::Classification {
            vec![data.targets[0].encode_classes(&self.classes, data.weights.as_deref())?.into()]
        } else {
            numbers(&data.targets)?
        };
        Ok(Data { features, labels: self.labels(data, targets)? })
    }

    fn labels<'t>(
        &self,
        data: &'t Resolved<'_>,
        targets: Vec<Cow<'t, [f64]>>,
    ) -> Result<Labels<'t>> {
        if self.task == Task::Ranking && data.group.is_none() {
            let problem = "ranking needs each row's `group`, such as its query's id";
            return Err(data.table.error(problem).into());
        }
        let labels = data.labels(targets)?;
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
            Task::Ranking => sapwood_core::Task::Ranking,
        }
    }

    /// Checks that an ensemble from a file is sound, and takes and gives what this and the loss
    /// in `params` describe.
    pub(crate) fn check(&self, ensemble: &Ensemble, params: &Params) -> sapwood_core::Result<()> {
        let loss = params.loss(self.engine_task())?;
        let outputs = match (self.task, self.classes.len(), &loss, self.targets.len()) {
            (Task::Classification, 2, _, 1) => Some(1),
            (Task::Classification, classes @ 3.., _, 1) => Some(classes),
            (Task::Classification, ..) | (_, 1.., ..) => None,
            (_, _, Loss::Quantile(levels), targets) => (targets == 1).then_some(levels.len()),
            (_, _, Loss::Cox, targets) => matches!(targets, 1 | 2).then_some(1),
            (Task::Ranking, _, _, targets) => (targets == 1).then_some(1),
            (.., targets) => Some(targets),
        };
        let suits_task = outputs == Some(ensemble.outputs()) && ensemble.link == loss.link();
        if !suits_task || ensemble.features != self.schema.feature_count() + self.derived.width() {
            let problem = "the trees do not suit the task, the loss or the columns";
            return Err(sapwood_core::Error::Model(problem.into()));
        }
        let means = if self.classes.len() > 2 { self.classes.len() } else { self.targets.len() };
        if !self.has_sound_derived(means) {
            let problem = "the derived features do not suit the columns";
            return Err(sapwood_core::Error::Model(problem.into()));
        }
        let layout = Layout::new(&self.schema);
        ensemble.validate(|feature| layout.levels(feature))
    }
}

fn has_pairs(labels: &Labels<'_>) -> bool {
    let (relevance, mut first) = (&labels.targets[0], HashMap::new());
    let group = |row: usize| labels.groups.as_ref().map(|groups| groups[row]);
    labels
        .live_rows()
        .any(|row| *first.entry(group(row)).or_insert(relevance[row]) != relevance[row])
}

/// Bad weights would otherwise be reported as a lack of classes.
fn check_weights(data: &Resolved<'_>) -> Result<()> {
    let Some(weights) = data.weights.as_deref() else { return Ok(()) };
    let labels = Labels { weights: Some(weights.into()), ..Labels::new(weights) };
    labels
        .validate(weights.len(), sapwood_core::Task::Regression)
        .map_err(|error| data.locate(error))
}
