//! Another library's loss in Sapwood's terms.

use sapwood_boost::{Objective, Params, Quantiles};

/// What a model's outputs mean.
#[derive(Clone, Debug)]
pub(crate) struct Goal {
    /// The objective, and its own parameter if it has one.
    pub params: Params,
    /// Whether the objective only stands in for one with the same link.
    pub is_stand_in: bool,
    /// Whether several outputs of log loss are labels, each with a probability of its own.
    pub has_labels: bool,
}

impl Goal {
    pub fn new(objective: Objective) -> Self {
        let params = Params { objective: Some(objective), ..Params::default() };
        Self { params, is_stand_in: false, has_labels: false }
    }

    /// A loss that Sapwood lacks.
    pub fn like(objective: Objective) -> Self {
        Self { is_stand_in: true, ..Self::new(objective) }
    }

    /// Such a loss, whose predictions are the raw scores.
    pub fn raw() -> Self {
        Self::like(Objective::SquaredError)
    }

    pub fn labels() -> Self {
        Self { has_labels: true, ..Self::new(Objective::LogLoss) }
    }

    pub fn quantile(quantile: Option<Quantiles>) -> Self {
        let params = quantile.map(|it| Params { quantile: Some(it), ..Params::default() });
        Self::tuned(Objective::Quantile, params).unwrap_or_else(Self::raw)
    }

    pub fn huber(delta: Option<f64>) -> Self {
        let params = delta.map(|it| Params { huber_delta: Some(it), ..Params::default() });
        Self::tuned(Objective::Huber, params).unwrap_or_else(Self::raw)
    }

    pub fn tweedie(power: Option<f64>) -> Self {
        let params =
            power.map(|it| Params { tweedie_variance_power: Some(it), ..Params::default() });
        Self::tuned(Objective::Tweedie, params).unwrap_or_else(|| Self::like(Objective::Tweedie))
    }

    /// `None` if the file lacks the loss's parameter, or has one that Sapwood does not take.
    fn tuned(objective: Objective, params: Option<Params>) -> Option<Self> {
        let params = Params { objective: Some(objective), ..params? };
        params.validate().is_ok().then(|| Self { params, ..Self::new(objective) })
    }
}
