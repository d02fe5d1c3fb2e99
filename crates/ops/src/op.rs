//! One op: an action with its keys and its scope, and the rules that it must meet.

use std::collections::HashSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::action::Custom;
use crate::error::{refuse, require};
use crate::kernels::{Curve, time_of};
use crate::scope::{admits, check_key, check_scope};
use crate::{Action, CustomOp, Literal, Mode, Result, State};

/// The most buckets of a hash, which is also the most levels of a column.
const MAX_BUCKETS: u32 = 1 << 24;

/// The most classes of a target, and so of `one_hot`.
const MAX_CLASSES: u32 = 10_000;

/// An [`Action`] with the keys that it reads and writes, and when it runs.
/// [`Pipeline::new`](crate::Pipeline::new) checks it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[must_use]
pub struct Op {
    /// What it does.
    pub action: Action,
    /// The keys that it reads.
    pub inputs: Vec<String>,
    /// The keys that it writes, if they were named.
    pub outputs: Vec<String>,
    /// The modes that it runs in, or after `!` those that it does not; all if there are none.
    pub mode: Vec<String>,
    /// The same for the names of data sets.
    pub ds_id: Vec<String>,
    pub(crate) learned: Option<Learned>,
}

/// What an op has taken from its training rows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Learned {
    /// The filling of each input.
    Values(Vec<Literal>),
    /// The bounds of each input.
    Bounds(Vec<[f64; 2]>),
    /// A curve for each class, whose results are scaled to add up to 1.
    Classes(Vec<Curve>),
    /// A curve for each label, which stands alone.
    Labels(Vec<Curve>),
}

fn strings(items: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    items.into_iter().map(Into::into).collect()
}

impl Op {
    /// An op that runs always, or for noise and blanking in training.
    pub fn new(action: Action) -> Self {
        let is_random = matches!(action, Action::Noise { .. } | Action::Blank { .. });
        let mode = strings(is_random.then_some("train"));
        Self { action, inputs: vec![], outputs: vec![], mode, ds_id: vec![], learned: None }
    }

    /// [`Action::Gather`] by these keys.
    pub fn gather(indices: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::new(Action::Gather { indices: strings(indices) })
    }

    /// An op of the caller's own.
    pub fn custom(op: impl CustomOp) -> Self {
        Self::new(Action::Custom(Custom(Arc::new(op))))
    }

    /// Sets the keys that it reads.
    pub fn inputs(self, keys: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { inputs: strings(keys), ..self }
    }

    /// Sets the keys that it writes.
    pub fn outputs(self, keys: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { outputs: strings(keys), ..self }
    }

    /// Sets its modes, such as `["train", "eval"]` or `["!infer"]`.
    pub fn mode(self, modes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { mode: strings(modes), ..self }
    }

    /// Sets its data sets, such as `["a"]` or `["!a", "!b"]`.
    pub fn ds_id(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { ds_id: strings(names), ..self }
    }

    /// Whether it runs in this mode, on some data set.
    pub fn runs_in(&self, mode: Mode) -> bool {
        admits(&self.mode, mode.name())
    }

    /// Whether it runs in this mode and on this data set.
    pub fn runs(&self, state: &State<'_>) -> bool {
        self.runs_in(state.mode) && admits(&self.ds_id, state.ds_id)
    }

    /// Whether it takes something from training rows.
    pub fn learns(&self) -> bool {
        matches!(
            self.action,
            Action::Fill { strategy: Some(_), .. }
                | Action::Clip { quantiles: Some(_), .. }
                | Action::Calibrate { .. }
        )
    }

    /// The same op, without what it has learned.
    pub fn unlearned(&self) -> Self {
        Self { learned: None, ..self.clone() }
    }

    /// The caller's own code, if that is what it runs.
    pub fn as_custom(&self) -> Option<&Arc<dyn CustomOp>> {
        if let Action::Custom(Custom(op)) = &self.action { Some(op) } else { None }
    }

    /// Every key that it reads: a gather's indices, then the inputs.
    pub fn reads(&self) -> impl Iterator<Item = &String> + Clone {
        let indices =
            if let Action::Gather { indices } = &self.action { &indices[..] } else { &[] };
        indices.iter().chain(&self.inputs)
    }

    /// Every key that it writes.
    pub fn writes(&self) -> Vec<String> {
        match &self.action {
            _ if !self.outputs.is_empty() => self.outputs.clone(),
            Action::Select | Action::Drop | Action::Filter { .. } | Action::Custom(_) => Vec::new(),
            Action::DateParts { parts } => (self.inputs.iter())
                .flat_map(|input| parts.iter().map(move |part| format!("{input}_{}", part.name())))
                .collect(),
            _ => self.inputs.clone(),
        }
    }

    /// Whether each output is made from the input at its position, and from no other.
    pub(crate) fn is_one_to_one(&self) -> bool {
        self.as_custom().is_none() && self.writes().len() == self.inputs.len()
    }

    /// Refuses an op that makes no sense.
    pub fn check(&self) -> Result<()> {
        check_scope(&self.mode, &self.ds_id)?;
        self.reads().chain(&self.outputs).try_for_each(|key| check_key(key))?;
        let mut seen = HashSet::new();
        if let Some(key) = self.writes().into_iter().find(|key| !seen.insert(key.clone())) {
            return refuse(format!("it writes `{key}` twice"));
        }
        self.check_counts()?;
        self.check_settings()?;
        let suits = match (&self.learned, &self.action) {
            (None, _) => true,
            (Some(Learned::Values(all)), Action::Fill { .. }) => all.len() == self.inputs.len(),
            (Some(Learned::Bounds(all)), Action::Clip { .. }) => {
                all.len() == self.inputs.len() && all.iter().all(|[low, high]| low <= high)
            }
            (Some(Learned::Classes(all) | Learned::Labels(all)), Action::Calibrate { .. }) => {
                all.iter().all(Curve::is_sound)
            }
            _ => false,
        };
        require(suits && (self.learns() || self.learned.is_none()), "`learned` does not suit it")
    }

    fn check_counts(&self) -> Result<()> {
        use Action::*;
        let (inputs, outputs) = (self.inputs.len(), self.writes().len());
        if self.as_custom().is_some() {
            return Ok(());
        }
        require(inputs > 0, "it needs `inputs`")?;
        let is_single = matches!(self.action, DateParts { .. } | TopK { .. } | Calibrate { .. });
        require(inputs == 1 || !is_single, format!("it takes one input, not {inputs}"))?;
        let (suits, wanted) = match &self.action {
            Select | Drop | Filter { .. } => (outputs == 0, "no `outputs`"),
            Rename => (self.outputs.len() == inputs, "one output for each input"),
            Add { .. } | Subtract { .. } | Multiply { .. } | Divide { .. } | Stack | Average => {
                (outputs == 1, "one output")
            }
            DateParts { parts } => (outputs == parts.len(), "one output for each part"),
            Hash { .. } => (outputs == 1 || outputs == inputs, "one output, or one for each input"),
            TopK { .. } => (outputs <= 2, "an output for the positions, and perhaps the values"),
            _ => (outputs == inputs, "one output for each input"),
        };
        let named = self.outputs.len();
        require(suits, format!("it takes {wanted}, but has {inputs} inputs and {named} outputs"))
    }

    fn check_settings(&self) -> Result<()> {
        use Action::*;
        let inputs = self.inputs.len();
        let is_share = |share: f64| (0.0..=1.0).contains(&share);
        let finite = |name: &str, number: &Option<f64>| {
            require(number.is_none_or(f64::is_finite), format!("`{name}` must be finite"))
        };
        let is_random = matches!(self.action, Noise { .. } | Blank { .. });
        require(!is_random || !self.runs_in(Mode::Infer), "it cannot run in infer mode")?;
        match &self.action {
            Fill { value, strategy } => {
                require(value.is_some() != strategy.is_some(), "give `value` or `strategy`")?;
                check_literals(value)
            }
            Clip { min: None, max: None, quantiles: Some([low, high]) } => require(
                is_share(*low) && is_share(*high) && low <= high,
                "`quantiles` must be two rising levels from 0 to 1",
            ),
            Clip { min, max, quantiles: None } if min.or(*max).is_some() => require(
                min.unwrap_or(f64::NEG_INFINITY) <= max.unwrap_or(f64::INFINITY),
                "`min` and `max` must be numbers in that order",
            ),
            Clip { .. } => refuse("give `min` or `max`, or else `quantiles`"),
            Log { offset } | Exp { offset } => finite("offset", offset),
            Add { constant }
            | Subtract { constant }
            | Multiply { constant }
            | Divide { constant } => {
                require(inputs > 1 || constant.is_some(), "give a second input or a `constant`")?;
                finite("constant", constant)
            }
            DateParts { parts } => require(!parts.is_empty(), "it needs `parts`"),
            Hash { buckets, .. } => require(
                (1..=MAX_BUCKETS).contains(buckets),
                format!("`buckets` must be from 1 to {MAX_BUCKETS}"),
            ),
            Split { separator } => {
                require(separator.as_deref() != Some(""), "`separator` cannot be empty")
            }
            Filter { min, max, one_of, none_of, .. } => {
                let is_bound = |it: &Literal| it.number().is_some() || time_of(it).is_some();
                let problem = "`min` and `max` must be numbers or dates such as 2026-01-31";
                require(min.iter().chain(max).all(is_bound), problem)?;
                check_literals(one_of.iter().chain(none_of).flatten().chain(min).chain(max))
            }
            Noise { scale, .. } => {
                require(scale.is_finite() && *scale >= 0.0, "`scale` must be 0 or more")
            }
            Blank { probability, .. } => {
                require(is_share(*probability), "`probability` must be from 0 to 1")
            }
            Gather { indices } => require(
                [0, 1, inputs].contains(&indices.len()),
                format!(
                    "it has {} keys of indices for {inputs} inputs; give none, one, or one for each",
                    indices.len()
                ),
            ),
            TopK { k } => require(*k > 0, "`k` must be at least 1"),
            Threshold { threshold } => finite("threshold", threshold),
            OneHot { classes, smoothing } => {
                let problem = format!("`classes` must be from 1 to {MAX_CLASSES}");
                require((1..=MAX_CLASSES).contains(classes), problem)?;
                require(smoothing.is_none_or(is_share), "`smoothing` must be from 0 to 1")
            }
            Calibrate { target, folds, .. } => {
                target.iter().try_for_each(|key| check_key(key))?;
                require(folds.is_none_or(|folds| folds >= 2), "`folds` must be at least 2")
            }
            _ => Ok(()),
        }
    }
}

fn check_literals<'l>(literals: impl IntoIterator<Item = &'l Literal>) -> Result<()> {
    let has_nan = literals.into_iter().filter_map(Literal::number).any(f64::is_nan);
    require(!has_nan, "a value cannot be NaN, which stands for a missing one")
}
