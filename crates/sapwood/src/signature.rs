//! What a model takes and gives, and the encoding of data to match.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use sapwood_boost::{Data, Ensemble, Params};
use sapwood_core::loss::Loss;
use sapwood_core::metric::Metric;
use sapwood_core::{Features, Labels};
use sapwood_encode::Derived;
use sapwood_foreign::Library;
use sapwood_ops::Pipeline;
use sapwood_table::{Levels, Schema, Table};

use crate::dataset::{Resolved, Usual, numbers};
use crate::layout::Layout;
use crate::{Error, Result, Task};

/// The most features of a model. It bounds what a damaged file can make a reader allocate.
pub(crate) const MAX_FEATURES: usize = 1 << 28;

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
    /// Those before the model make the columns of the schema.
    pub(crate) ops: Option<Arc<Ops>>,
    /// The library that grew the first trees, whose reading of sparse data then holds.
    pub(crate) imported_from: Option<Library>,
}

/// The ops of a model, and the columns that they start from.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Ops {
    pub(crate) before: Pipeline,
    pub(crate) after: Pipeline,
    /// The training table's columns, less the targets, and the other roles unless an op reads them.
    pub(crate) columns: Vec<String>,
    /// Whether that table had names. Without them on both sides, columns match by position.
    pub(crate) named: bool,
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
        let mut signature = Self { task, ..Self::naming(data) };
        let targets = if task == Task::Classification {
            // Bad weights would otherwise be reported as a lack of classes.
            check_any_weight(data.check_weights()?)?;
            let positions;
            (signature.classes, positions) =
                data.targets[0].fit_classes(data.weights.as_deref())?;
            signature.check_classes(|problem| data.targets[0].error(None, problem).into())?;
            vec![positions.into()]
        } else {
            signature.encode_targets(data)?
        };
        let labels = signature.labels(data, targets)?;
        let features;
        (signature.schema, features) = Schema::fit(data.table, &data.roles(params))?;
        let training = Data { features, labels };
        signature.check_training(&training, |problem| data.table.error(problem).into())?;
        Ok((signature, training))
    }

    /// The names of the special columns, with the task and all else yet to be learnt.
    pub(crate) fn naming(data: &Resolved<'_>) -> Self {
        Self {
            schema: Schema::default(),
            task: Task::Regression,
            classes: Levels::default(),
            targets: data.target_names(),
            weight: data.weight_name.clone(),
            group: data.group_name.clone(),
            offset: (!data.offsets.is_empty()).then(|| data.offset_names.clone()),
            derived: Derived::default(),
            giveaways: Vec::new(),
            ops: None,
            imported_from: None,
        }
    }

    pub(crate) fn check_classes(&self, error: impl FnOnce(String) -> Error) -> Result<()> {
        let [only] = &self.classes[..] else { return Ok(()) };
        Err(error(format!("has only one class, {only}, and at least two are needed")))
    }

    pub(crate) fn check_training(
        &self,
        Data { features, labels }: &Data<'_>,
        error: impl FnOnce(String) -> Error,
    ) -> Result<()> {
        if self.task == Task::Ranking && !labels.site.any(has_pairs(labels)) {
            let problem = "no group has rows of different relevance, so there is no order to learn";
            return Err(error(problem.into()));
        }
        match features.count() {
            ..=MAX_FEATURES => Ok(()),
            count => {
                Err(error(format!("the data has {count} features; the limit is {MAX_FEATURES}")))
            }
        }
    }

    /// A later table as the trees read it.
    pub(crate) fn features<'t>(&self, table: &'t Table<'_>) -> Result<Features<'t>> {
        Ok(self.derived.extend(self.own_features(table)?)?)
    }

    pub(crate) fn own_features<'t>(&self, table: &'t Table<'_>) -> Result<Features<'t>> {
        let features = self.columns(table)?;
        Ok(if self.absent_is_missing() { features.with_absent_missing() } else { features })
    }

    /// Later data as the trees read it, to measure them on.
    pub(crate) fn encode<'t>(&self, data: &'t Resolved<'_>) -> Result<Data<'t>> {
        let Data { features, labels } = self.encode_own(data)?;
        Ok(Data { features: self.derived.extend(features)?, labels })
    }

    /// The same without the derived features, which differ for rows that are trained on.
    pub(crate) fn encode_own<'t>(&self, data: &'t Resolved<'_>) -> Result<Data<'t>> {
        let targets = self.encode_targets(data)?;
        Ok(Data { features: self.own_features(data.table)?, labels: self.labels(data, targets)? })
    }

    /// The targets as the engine takes them, once the other special columns are known to be there.
    pub(crate) fn encode_targets<'t>(&self, data: &'t Resolved<'_>) -> Result<Vec<Cow<'t, [f64]>>> {
        self.check_is_shaped(data.table)?;
        let (given, wanted) = (data.targets.len(), self.targets.len());
        if given != wanted {
            let problem = format!("the model has {wanted} target columns, but {given} were given");
            return Err(Error::Data(problem));
        }
        if self.offset.is_some() && data.offsets.is_empty() {
            let problem = "the model is fitted with an offset, so these rows need their `offset`";
            return Err(Error::Data(problem.into()));
        }
        if self.task == Task::Ranking && data.group.is_none() {
            let problem = "ranking needs each row's `group`, such as its query's id";
            return Err(data.table.error(problem).into());
        }
        if self.task != Task::Classification {
            return numbers(&data.targets);
        }
        Ok(vec![data.targets[0].encode_classes(&self.classes, data.weights.as_deref())?.into()])
    }

    fn labels<'t>(
        &self,
        data: &'t Resolved<'_>,
        targets: Vec<Cow<'t, [f64]>>,
    ) -> Result<Labels<'t>> {
        let groups = data.group.map(|it| it.group_codes(data.weights.as_deref())).transpose()?;
        let labels = data.labels(targets, groups.map(Cow::Owned))?;
        labels
            .validate(data.table.rows(), self.engine_task())
            .map_err(|error| data.locate(error))?;
        Ok(labels)
    }

    /// The columns in which to look for what later rows do not name.
    pub(crate) fn usual(&self) -> Usual<'_> {
        let group = self.group.as_deref().filter(|_| self.task == Task::Ranking);
        Usual { targets: self.usual_targets(), group, offsets: self.offset.as_deref() }
    }

    /// The columns in which to look for targets that were not named. A target that was given
    /// apart from the table may share its name with a feature, which must not stand in for it.
    pub(crate) fn usual_targets(&self) -> &[String] {
        let clash = self.schema.fields.iter().any(|field| self.targets.contains(&field.name));
        let given = self.ops.iter().flat_map(|ops| &ops.columns);
        let clash = clash || given.into_iter().any(|name| self.targets.contains(name));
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

    /// The last of `eval_metric`. Any that does not suit the model is an error.
    pub(crate) fn last_metric(&self, params: &Params, loss: &Loss) -> Result<Option<Metric>> {
        let mut names = params.eval_metric.iter().flatten();
        names.try_fold(None, |_, name| Ok(Some(Metric::parse(name, self.engine_task(), loss)?)))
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

pub(crate) fn check_any_weight(has_any: bool) -> Result<()> {
    if has_any { Ok(()) } else { Err(Error::Data("every weight is zero".into())) }
}
