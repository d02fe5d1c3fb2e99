//! Losses: the gradient and Hessian of each row with respect to its raw scores.

mod cox;
mod pointwise;
mod ranking;

use std::sync::Arc;

pub(crate) use cox::RiskSets;
pub use cox::survival;
use ndarray::{Array2, ArrayView2};

use crate::metric::Metric;
use crate::{Error, Groups, Labels, Link, Result};

/// A loss of a row's raw scores `f` and targets `y`. Under a log link, `m = exp(f)`.
#[derive(Clone, Debug, PartialEq)]
pub enum Loss {
    /// (f - y)² / 2, for each output.
    SquaredError,
    /// |f - y|, for each output.
    Absolute,
    /// Squared error up to this distance from `y`, and a straight line beyond.
    Huber(f64),
    /// The pinball loss, with one output for each of these ascending levels.
    Quantile(Vec<f64>),
    /// m^(2-p) / (2-p) - y m^(1-p) / (1-p) for a power p from 1 (Poisson) to 2 (gamma).
    Tweedie(f64),
    /// -y ln p - (1 - y) ln(1 - p) with p = sigmoid(f), for each output; `y` may be a fraction.
    Logistic,
    /// -ln p of the true class, with p = softmax(f).
    Softmax,
    /// Minus Cox's partial log-likelihood, with Breslow's handling of ties.
    Cox,
    /// The logistic loss of misordered pairs in a group, each weighted by its effect on NDCG.
    LambdaMart,
    /// The same without regard to NDCG.
    Pairwise,
}

/// Which second derivatives are wanted. They differ only where a loss couples its outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Curvature {
    /// The Hessian's diagonal.
    Diagonal,
    /// The diagonal, raised to allow for the other outputs' trees moving at the same time.
    PerOutput,
    /// Softmax's couplings: the entries above the diagonal, row by row and negated. A diagonal
    /// entry is the sum of its output's couplings.
    Full,
    /// A diagonal from which [`Loss::bias_step`] reaches the best constant in one step when all
    /// rows have the same scores.
    Bias,
}

impl Curvature {
    /// The number of second derivatives of a row with this many outputs.
    pub fn entries(self, outputs: usize) -> usize {
        if self == Self::Full { outputs * (outputs - 1) / 2 } else { outputs }
    }
}

/// Gradients and Hessians as rows by outputs, before any sample weight.
#[derive(Clone, Debug)]
pub struct Derivatives {
    /// The first derivatives.
    pub gradients: Array2<f64>,
    /// The second derivatives, none of them negative.
    pub hessians: Array2<f64>,
}

/// A loss of the caller's own. It keeps the task's outputs and link.
pub trait CustomLoss: Send + Sync + std::fmt::Debug {
    /// The derivatives at the raw `scores` (rows by outputs) of all training rows. Sample
    /// weights are applied afterwards.
    fn derivatives(&self, scores: ArrayView2<'_, f64>, labels: &Labels<'_>) -> Result<Derivatives>;
}

/// A loss whose derivatives are taken for all training rows at once.
#[derive(Debug)]
pub struct JointLoss(Joint);

#[derive(Debug)]
enum Joint {
    Cox(RiskSets),
    Ranking(ranking::Ranking),
    Custom(Arc<dyn CustomLoss>, Labels<'static>),
}

impl JointLoss {
    /// `None` for a built-in loss that treats each row by itself. Rows that `take_part` denies
    /// are not compared with others.
    pub fn new(
        loss: &Loss,
        custom: Option<&Arc<dyn CustomLoss>>,
        labels: &Labels<'_>,
        take_part: impl Fn(usize) -> bool,
    ) -> Option<Self> {
        Some(Self(match (custom, loss) {
            (Some(custom), _) => Joint::Custom(Arc::clone(custom), labels.select(|_| true)),
            (_, Loss::Cox) => Joint::Cox(RiskSets::new(labels, take_part)),
            (_, Loss::LambdaMart | Loss::Pairwise) => {
                let groups = Groups::new(labels, take_part);
                Joint::Ranking(ranking::Ranking::new(
                    groups,
                    &labels.targets[0],
                    *loss == Loss::LambdaMart,
                ))
            }
            _ => return None,
        }))
    }

    /// The derivatives at `scores`, which are rows by outputs.
    pub fn derivatives(&self, scores: ArrayView2<'_, f64>) -> Result<Derivatives> {
        let column = |values: Vec<f64>| ndarray::Array1::from(values).insert_axis(ndarray::Axis(1));
        let (gradients, hessians) = match &self.0 {
            Joint::Cox(sets) => sets.derivatives(scores.column(0)),
            Joint::Ranking(ranking) => ranking.derivatives(scores.column(0)),
            Joint::Custom(loss, labels) => {
                return check(loss.derivatives(scores, labels)?, scores, labels);
            }
        };
        Ok(Derivatives { gradients: column(gradients), hessians: column(hessians) })
    }
}

fn check(
    mut given: Derivatives,
    scores: ArrayView2<'_, f64>,
    labels: &Labels<'_>,
) -> Result<Derivatives> {
    for (name, values, lowest) in
        [("gradient", &mut given.gradients, f64::MIN), ("Hessian", &mut given.hessians, 0.0)]
    {
        let fault = |problem: String| Err(Error::parameter("objective", format!("gave {problem}")));
        if values.dim() != scores.dim() {
            return fault(format!(
                "a {name} of shape {:?} for scores of {:?}",
                values.dim(),
                scores.dim()
            ));
        }
        for (row, mut values) in values.rows_mut().into_iter().enumerate() {
            if labels.weight(row) == 0.0 {
                values.fill(0.0);
            } else if let Some(value) = values.iter().find(|it| !(lowest..=f64::MAX).contains(it)) {
                return fault(format!("a {name} of {value} at row index {row}"));
            }
        }
    }
    Ok(given)
}

impl Loss {
    /// How this loss's raw scores become predictions.
    pub fn link(&self) -> Link {
        match self {
            Self::Quantile(levels) if levels.len() > 1 => Link::Sorted,
            Self::SquaredError | Self::Absolute | Self::Huber(_) | Self::Quantile(_) => {
                Link::Identity
            }
            Self::LambdaMart | Self::Pairwise => Link::Identity,
            Self::Tweedie(_) | Self::Cox => Link::Log,
            Self::Logistic => Link::Logistic,
            Self::Softmax => Link::Softmax,
        }
    }

    /// The metric that measures this loss.
    pub fn metric(&self) -> Metric {
        match self {
            Self::SquaredError => Metric::Rmse,
            Self::Absolute => Metric::Mae,
            Self::Huber(delta) => Metric::Huber(*delta),
            Self::Quantile(levels) => Metric::Pinball(levels.clone()),
            Self::Tweedie(power) => Metric::Deviance(*power),
            Self::Logistic | Self::Softmax => Metric::LogLoss,
            Self::Cox => Metric::CoxLoss,
            Self::LambdaMart | Self::Pairwise => Metric::Ndcg(10),
        }
    }

    /// The rule that a target breaks, if it is outside this loss's domain.
    pub fn refuses(&self, target: f64) -> Option<&'static str> {
        match *self {
            Self::Tweedie(2.0) if target <= 0.0 => Some("must be above zero for the gamma loss"),
            Self::Tweedie(_) if target < 0.0 => Some("must not be negative for this loss"),
            Self::Logistic if !(0.0..=1.0).contains(&target) => Some("must be from 0 to 1"),
            Self::LambdaMart if !(0.0..=31.0).contains(&target) => {
                Some("must be a relevance from 0 to 31")
            }
            _ => None,
        }
    }

    /// The quantile of its residuals near which an output settles, for the losses that have
    /// straight stretches. Their steps are scaled to the residuals' spread.
    pub fn settling_quantile(&self, output: usize) -> Option<f64> {
        match self {
            Self::Absolute | Self::Huber(_) => Some(0.5),
            Self::Quantile(levels) => Some(levels[output]),
            _ => None,
        }
    }

    /// Whether leaves take the quantile of their residuals instead of a Newton step.
    pub fn has_quantile_leaves(&self) -> bool {
        matches!(self, Self::Absolute | Self::Quantile(_))
    }

    /// Whether adding a constant to every score changes the loss.
    pub fn has_bias(&self) -> bool {
        !matches!(self, Self::Cox | Self::LambdaMart | Self::Pairwise)
    }

    /// The longest Newton step that a leaf takes. A longer one would overshoot an exponential.
    pub fn max_step(&self) -> f64 {
        if self.link() == Link::Log { 2.0 } else { f64::INFINITY }
    }

    /// The change of one output's bias, from its summed derivatives under [`Curvature::Bias`].
    ///
    /// It is the Newton step, damped where a long one would overshoot an exponential.
    pub fn bias_step(&self, gradient: f64, hessian: f64) -> f64 {
        let newton = if hessian > 0.0 { -gradient / hessian } else { 0.0 };
        match self.link() {
            Link::Identity | Link::Sorted => newton,
            Link::Logistic => newton.clamp(-2.0, 2.0),
            Link::Softmax | Link::Log => crate::math::ln((1.0 + newton).max(1e-3)),
        }
    }
}
