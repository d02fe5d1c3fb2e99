//! The shape of a network and how it is trained.

use sapwood_core::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::input::MAX_KNOTS;

const MAX_UNITS: usize = 4096;
const MAX_LAYERS: usize = 32;

/// Start from [`Self::linear`] or [`Self::mlp`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The units of each hidden layer. A linear model has none.
    pub hidden: Vec<usize>,
    /// The straight pieces of a number's embedding. With one, the number is only scaled.
    pub bins: usize,
    /// The length of a number's vector in a perceptron.
    pub number_width: usize,
    /// The most that a category's vector takes in a perceptron.
    pub level_width: usize,
    /// Adam's highest rate. It rises briefly, then falls to zero over `epochs`.
    pub learning_rate: f64,
    /// The share of the layers' weights that a step removes, per unit of rate.
    pub weight_decay: f64,
    /// The ridge penalty on the inputs' tables, against a loss that is summed over the rows.
    pub l2: f64,
    /// The share of hidden units that are silenced in training.
    pub dropout: f64,
    /// The rows of one step.
    pub batch_rows: usize,
    /// The passes over the rows that the schedule spans. A deadline may shorten it.
    pub epochs: usize,
    /// Stops after this many epochs that did not better the held-out loss, and keeps the best.
    pub patience: Option<usize>,
    /// Stops part of the way through the schedule.
    pub stop_after: Option<usize>,
    /// Decides the first weights, the order of the rows, and dropout.
    pub seed: u64,
}

impl Settings {
    /// A ridge model of standardised numbers and levels, for this many training rows.
    pub fn linear(rows: usize) -> Self {
        Self {
            hidden: Vec::new(),
            bins: 1,
            learning_rate: 0.02,
            weight_decay: 0.0,
            l2: 2.0,
            dropout: 0.0,
            epochs: (1_000_000 / rows.max(1)).clamp(4, 100),
            ..Self::mlp(rows, 0)
        }
    }

    /// A perceptron for this many training rows and features.
    pub fn mlp(rows: usize, features: usize) -> Self {
        let batch_rows = (rows / 64).next_power_of_two().clamp(32, 256);
        Self {
            hidden: vec![128, 128],
            bins: rows.isqrt().div_ceil(3).clamp(4, 64),
            number_width: match features {
                ..=12 if rows >= 10_000 => 8,
                ..=64 => 4,
                65..=256 => 2,
                _ => 1,
            },
            level_width: 8,
            learning_rate: 0.008,
            // Weights are forgotten over the same number of epochs, however many steps those are.
            weight_decay: (8.0 / rows.div_ceil(batch_rows).max(1) as f64).min(0.15),
            l2: 20.0,
            dropout: 0.07,
            batch_rows,
            epochs: (2_000_000 / rows.max(1)).clamp(8, 200),
            patience: Some(12),
            stop_after: None,
            seed: 0,
        }
    }

    /// With one more layer, as wide as the last.
    #[must_use]
    pub fn deepened(&self) -> Self {
        let added = self.hidden.last().copied().unwrap_or(128);
        Self { hidden: [&self.hidden[..], &[added]].concat(), ..self.clone() }
    }

    /// With twice the units in each layer.
    #[must_use]
    pub fn widened(&self) -> Self {
        let hidden = self.hidden.iter().map(|units| (2 * units).min(MAX_UNITS)).collect();
        Self { hidden, ..self.clone() }
    }

    /// A guess, within a factor of three on one core of a recent processor.
    pub fn seconds_per_epoch(&self, rows: usize, features: usize, outputs: usize) -> f64 {
        let embedded = features * if self.hidden.is_empty() { outputs } else { self.number_width };
        let given = [embedded].into_iter().chain(self.hidden.iter().copied());
        let units = self.hidden.iter().copied().chain([outputs.next_multiple_of(16)]);
        let weights: usize = given.zip(units).map(|(given, units)| given * units).sum();
        let weights = if self.hidden.is_empty() { embedded } else { weights };
        rows as f64 * (4e-11 * weights as f64 + 6e-9 * (features + outputs) as f64)
    }

    /// Names the first setting that is out of range.
    pub fn validate(&self) -> Result<()> {
        let units = |value| (1..=MAX_UNITS).contains(value);
        let penalty = |value| (0.0..=f64::MAX).contains(&value);
        let is_shape = self.hidden.len() <= MAX_LAYERS && self.hidden.iter().all(units);
        let rules = [
            ("hidden", is_shape, format!("up to {MAX_LAYERS} layers of 1 to {MAX_UNITS} units")),
            ("bins", (1..MAX_KNOTS).contains(&self.bins), format!("from 1 to {}", MAX_KNOTS - 1)),
            ("number_width", (1..=64).contains(&self.number_width), "from 1 to 64".into()),
            ("level_width", (1..=64).contains(&self.level_width), "from 1 to 64".into()),
            ("learning_rate", self.learning_rate > 0.0, "above 0".into()),
            ("weight_decay", penalty(self.weight_decay), "0 or more".into()),
            ("l2", penalty(self.l2), "0 or more".into()),
            ("dropout", (0.0..1.0).contains(&self.dropout), "from 0 to below 1".into()),
            ("batch_rows", (1..=65_536).contains(&self.batch_rows), "from 1 to 65536".into()),
            ("epochs", (1..=1_000_000).contains(&self.epochs), "from 1 to 1000000".into()),
            ("patience", self.patience != Some(0), "at least 1".into()),
        ];
        match rules.into_iter().find(|(_, holds, _)| !holds) {
            Some((name, _, rule)) => Err(Error::parameter(name, format!("must be {rule}"))),
            None => Ok(()),
        }
    }
}
