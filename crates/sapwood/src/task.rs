//! What a model predicts, and how that is inferred.

use std::fmt;

use sapwood_boost::{Objective, Params};
use sapwood_table::TargetKind;

use crate::Result;
use crate::dataset::Resolved;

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
        Ok(match (Self::implied(asked, params, data), &data.targets[..]) {
            (Some(task), _) => task,
            (None, [target]) => Self::of_kind(target.target_kind(data.weights.as_deref())?),
            (None, _) => Self::of_several(data.are_flags()?),
        })
    }

    /// The task, unless it depends on the targets' values.
    pub(crate) fn implied(
        asked: Option<Self>,
        params: &Params,
        data: &Resolved<'_>,
    ) -> Option<Self> {
        let implied = match params.objective {
            Some(Objective::LogLoss) => Some(Self::Classification),
            Some(Objective::LambdaMart | Objective::Pairwise) => Some(Self::Ranking),
            Some(_) => Some(Self::Regression),
            None if params.quantile.is_some() => Some(Self::Regression),
            None if params.class_weight.is_some() => Some(Self::Classification),
            None => data.table.default_group().map(|_| Self::Ranking),
        };
        match (asked.or(implied), &data.targets[..]) {
            (Some(Self::Classification), [_, _, ..]) => Some(Self::MultiLabel),
            (task, _) => task,
        }
    }

    pub(crate) fn of_kind(target: TargetKind) -> Self {
        match target {
            TargetKind::Numbers => Self::Regression,
            TargetKind::Classes { .. } => Self::Classification,
        }
    }

    pub(crate) fn of_several(are_flags: bool) -> Self {
        if are_flags { Self::MultiLabel } else { Self::Regression }
    }
}
