//! Measures of predictions against labels.

mod means;
mod orders;
mod ranking;

use std::sync::Arc;

pub use means::likeliest;
use ndarray::ArrayView2;
pub(crate) use ranking::{discount, gain, ideal_gain};

use crate::loss::{Loss, RiskSets};
use crate::{Error, Labels, Result, Task};

/// A weighted measure of predictions.
#[derive(Clone, Debug, PartialEq)]
pub enum Metric {
    /// Root mean squared error.
    Rmse,
    /// Mean absolute error.
    Mae,
    /// The share of the target's variance that is explained.
    R2,
    /// Mean Huber loss with this delta.
    Huber(f64),
    /// Mean pinball loss, over one output for each of these levels.
    Pinball(Vec<f64>),
    /// Mean Tweedie deviance of this power: 1 is Poisson and 2 is gamma.
    Deviance(f64),
    /// Mean negative log-probability of the truth.
    LogLoss,
    /// The share of rows whose likeliest class is the true one.
    Accuracy,
    /// The F1 score of the second of two classes; the mean over more classes, or over labels.
    F1,
    /// Area under the ROC curve; the mean over more than two classes, each against the rest.
    Auc,
    /// Average precision, averaged over classes as [`Self::Auc`] is.
    AveragePrecision,
    /// Normalised discounted cumulative gain of each group's top rows, with gains 2^y - 1.
    Ndcg(usize),
    /// Mean average precision of each group's top rows; a relevance above 0 is relevant.
    Map(usize),
    /// Harrell's share of comparable pairs in which the row with the higher hazard failed first.
    Concordance,
    /// Minus Cox's partial log-likelihood, per event.
    CoxLoss,
}

/// A metric of the caller's own.
pub trait CustomMetric: Send + Sync + std::fmt::Debug {
    /// Its name in the history.
    fn name(&self) -> String;

    /// Whether a larger value is the better one.
    fn is_maximised(&self) -> bool;

    /// Measures `predictions`, which are rows by outputs, after the link.
    fn evaluate(&self, predictions: ArrayView2<'_, f64>, labels: &Labels<'_>) -> Result<f64>;
}

impl CustomMetric for Metric {
    fn name(&self) -> String {
        Self::name(self)
    }

    fn is_maximised(&self) -> bool {
        Self::is_maximised(self)
    }

    fn evaluate(&self, predictions: ArrayView2<'_, f64>, labels: &Labels<'_>) -> Result<f64> {
        Ok(Self::evaluate(self, predictions, labels))
    }
}

/// A metric of either kind.
pub type AnyMetric = Arc<dyn CustomMetric>;

impl Metric {
    /// The metrics worth showing for a model: that of its loss, then the usual ones.
    pub fn defaults(task: Task, loss: &Loss) -> Vec<Self> {
        let usual = match (task, loss) {
            (_, Loss::Cox) => vec![Self::Concordance],
            (_, Loss::Quantile(_)) => Vec::new(),
            (Task::Regression, _) => vec![Self::Rmse, Self::Mae, Self::R2],
            (Task::Classification { classes: 2 }, _) => vec![Self::Accuracy, Self::Auc],
            (Task::Classification { .. } | Task::MultiLabel, _) => vec![Self::Accuracy],
            (Task::Ranking, _) => vec![Self::Map(10)],
        };
        let own = loss.metric();
        [own.clone()].into_iter().chain(usual.into_iter().filter(|it| *it != own)).collect()
    }

    /// Every metric that suits a model, with its usual setting.
    fn suitable(task: Task, loss: &Loss) -> Vec<Self> {
        let mut metrics = Self::defaults(task, loss);
        metrics.extend(match (task, loss) {
            (_, Loss::Cox) => Vec::new(),
            (_, Loss::Quantile(levels)) if levels.len() > 1 => Vec::new(),
            (Task::Regression, _) => {
                let deviances = [1.0, 2.0, 1.5].map(Self::Deviance);
                [Self::Rmse, Self::Mae, Self::R2, Self::Pinball(vec![0.5])]
                    .into_iter()
                    .chain(deviances)
                    .collect()
            }
            (Task::Ranking, _) => Vec::new(),
            _ => vec![Self::F1, Self::Auc, Self::AveragePrecision],
        });
        metrics
    }

    /// The metric that a user names, such as `auc`, `ndcg@5` or `pinball@0.9`, if it suits the
    /// model. Without an `@`, the setting is the loss's own, or else the usual one.
    pub fn parse(text: &str, task: Task, loss: &Loss) -> Result<Self> {
        let suitable = Self::suitable(task, loss);
        let (family, setting) = text.split_once('@').map_or((text, None), |(a, b)| (a, Some(b)));
        let found = suitable.iter().find(|metric| metric.family() == family).and_then(|metric| {
            let Some(setting) = setting else { return Some(metric.clone()) };
            let (number, count) =
                (setting.parse::<f64>().ok(), setting.parse().ok().filter(|&k| k > 0));
            match metric {
                Self::Ndcg(_) => count.map(Self::Ndcg),
                Self::Map(_) => count.map(Self::Map),
                Self::Pinball(own) if own.len() == 1 => {
                    number.filter(|&it| 0.0 < it && it < 1.0).map(|it| Self::Pinball(vec![it]))
                }
                Self::Deviance(_) if family == "tweedie_deviance" => {
                    number.filter(|&it| 1.0 < it && it < 2.0).map(Self::Deviance)
                }
                _ => None,
            }
        });
        found.ok_or_else(|| {
            let mut names: Vec<String> = suitable.iter().map(Self::name).collect();
            names.sort();
            names.dedup();
            let problem =
                format!("cannot be {text:?} for this model; it can be {}", names.join(", "));
            Error::parameter("eval_metric", problem)
        })
    }

    fn family(&self) -> &'static str {
        match *self {
            Self::Rmse => "rmse",
            Self::Mae => "mae",
            Self::R2 => "r2",
            Self::Huber(_) => "huber",
            Self::Pinball(_) => "pinball",
            Self::Deviance(1.0) => "poisson_deviance",
            Self::Deviance(2.0) => "gamma_deviance",
            Self::Deviance(_) => "tweedie_deviance",
            Self::LogLoss => "log_loss",
            Self::Accuracy => "accuracy",
            Self::F1 => "f1",
            Self::Auc => "auc",
            Self::AveragePrecision => "average_precision",
            Self::Ndcg(_) => "ndcg",
            Self::Map(_) => "map",
            Self::Concordance => "concordance",
            Self::CoxLoss => "cox_loss",
        }
    }

    /// The name that users write and read.
    pub fn name(&self) -> String {
        let family = self.family();
        match self {
            Self::Ndcg(top) | Self::Map(top) => format!("{family}@{top}"),
            Self::Pinball(levels) if levels.len() == 1 => format!("{family}@{}", levels[0]),
            Self::Deviance(power) if power.fract() > 0.0 => format!("{family}@{power}"),
            _ => family.into(),
        }
    }

    /// Whether a larger value is the better one.
    pub fn is_maximised(&self) -> bool {
        let of_classes =
            matches!(self, Self::Accuracy | Self::F1 | Self::Auc | Self::AveragePrecision);
        of_classes || matches!(self, Self::R2 | Self::Ndcg(_) | Self::Map(_) | Self::Concordance)
    }

    /// Measures `predictions` (rows by outputs, after the link) against validated `labels`.
    ///
    /// It is NaN where the metric is undefined, such as the AUC of rows of one class.
    pub fn evaluate(&self, predictions: ArrayView2<'_, f64>, labels: &Labels<'_>) -> f64 {
        let rows = means::Measured { predictions, labels };
        match self {
            Self::Rmse => rows.mean(|p, y, _| (p - y) * (p - y)).sqrt(),
            Self::Mae => rows.mean(|p, y, _| (p - y).abs()),
            Self::R2 => rows.r2(),
            &Self::Huber(delta) => rows.mean(|p, y, _| {
                let within = (p - y).abs().min(delta);
                within * ((p - y).abs() - within / 2.0)
            }),
            Self::Pinball(levels) => rows
                .mean(|p, y, output| (y - p) * (levels[output % levels.len()] - f64::from(p > y))),
            &Self::Deviance(power) => rows.deviance(power),
            Self::LogLoss => rows.log_loss(),
            Self::Accuracy => rows.accuracy(),
            Self::F1 => rows.f1(),
            Self::Auc => orders::by_class(rows, orders::area_under_curve),
            Self::AveragePrecision => orders::by_class(rows, orders::average_precision),
            &Self::Ndcg(top) => ranking::by_group(rows, |ranked| ranking::ndcg(ranked, top)),
            &Self::Map(top) => {
                ranking::by_group(rows, |ranked| ranking::average_precision(ranked, top))
            }
            Self::Concordance => orders::concordance(rows),
            Self::CoxLoss => RiskSets::new(labels, |_| true).loss(predictions.column(0)),
        }
    }
}
