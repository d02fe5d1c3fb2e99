//! The training rows in fixed point, so that their sums are the same in any order and any unit.

use sapwood_core::random::{Key, Purpose};
use sapwood_core::threads;

use crate::{Training, signals};

pub(crate) const FOLDS: usize = 5;

/// The mean weight, and a signal's standard deviation. Sums then have room for 2^35 rows.
pub(crate) const ONE: f64 = 16_384.0;

/// Rows of positive weight.
pub(crate) struct Rows {
    /// Where they are in the table.
    pub positions: Vec<usize>,
    pub folds: Vec<u8>,
    pub is_grouped: bool,
    pub weights: Vec<i64>,
    /// For each output, its centred value times the row's weight.
    pub signals: Vec<Vec<i64>>,
}

impl Rows {
    pub fn new(training: &Training<'_>, outputs: &[u32]) -> Self {
        let labels = training.labels;
        let positions: Vec<usize> = labels.live_rows().collect();
        let key = Key::new(training.seed, Purpose::Fold);
        let fold = |(rank, &row): (usize, &usize)| {
            let unit = labels.groups.as_ref().map_or(rank as u64, |groups| groups[row].into());
            (key.bits(unit) % FOLDS as u64) as u8
        };
        let weights = within_one(positions.iter().map(|&row| labels.weight(row)).collect());
        let scale = ONE * weights.len() as f64 / weights.iter().sum::<f64>();
        let weights: Vec<i64> =
            weights.iter().map(|weight| ((weight * scale).round() as i64).max(1)).collect();
        let signals = threads::map(outputs, |&output| {
            standardised(signals::values(training, output as usize, &positions), &weights)
        });
        let folds = positions.iter().enumerate().map(fold).collect();
        Self { positions, folds, is_grouped: labels.groups.is_some(), weights, signals }
    }

    pub fn len(&self) -> usize {
        self.positions.len()
    }

    /// The number of equally weighted rows that would be as much evidence.
    pub fn evidence(&self) -> f64 {
        let squares: f64 = self.weights.iter().map(|&weight| (weight as f64).powi(2)).sum();
        (self.weights.iter().sum::<i64>() as f64).powi(2) / squares
    }

    /// At most this many of them, evenly spread.
    pub fn sample(&self, most: usize) -> Self {
        fn pick<T: Copy>(values: &[T], most: usize) -> Vec<T> {
            spread(values, most).collect()
        }
        Self {
            positions: pick(&self.positions, most),
            folds: pick(&self.folds, most),
            is_grouped: self.is_grouped,
            weights: pick(&self.weights, most),
            signals: self.signals.iter().map(|signal| pick(signal, most)).collect(),
        }
    }

    /// The share of an output's variance that a rising line through `values` explains.
    pub fn explained(&self, output: usize, values: &[f32]) -> f64 {
        let along = self.along(output, values).max(0.0);
        if along > 0.0 { along * along / self.product(values, values) } else { 0.0 }
    }

    /// The weighted mean of `values` times an output.
    pub fn along(&self, output: usize, values: &[f32]) -> f64 {
        let terms = self.signals[output].iter().zip(values);
        let sum: f64 = terms.map(|(&signal, &value)| signal as f64 * f64::from(value)).sum();
        sum / (ONE * ONE * self.len() as f64)
    }

    /// The weighted mean of the products.
    pub fn product(&self, first: &[f32], second: &[f32]) -> f64 {
        let terms = self.weights.iter().zip(first).zip(second);
        let sum: f64 = terms.map(|((&weight, a), b)| weight as f64 * f64::from(a * b)).sum();
        sum / (ONE * self.len() as f64)
    }
}

/// At most `most` of the values, evenly spread.
pub(crate) fn spread<T: Copy>(values: &[T], most: usize) -> impl Iterator<Item = T> {
    let count = most.min(values.len());
    (0..count).map(move |index| values[index * values.len() / count])
}

/// The values over the largest, so that no sum of them or of their squares overflows.
fn within_one(mut values: Vec<f64>) -> Vec<f64> {
    let largest = values.iter().fold(f64::MIN_POSITIVE, |largest, it| largest.max(it.abs()));
    values.iter_mut().for_each(|value| *value /= largest);
    values
}

/// All zero if the values are constant.
fn standardised(values: Vec<f64>, weights: &[i64]) -> Vec<i64> {
    let values = within_one(values);
    let total = weights.iter().sum::<i64>() as f64;
    let mean = |of: &dyn Fn(f64) -> f64| {
        values.iter().zip(weights).map(|(&it, &weight)| of(it) * weight as f64).sum::<f64>() / total
    };
    let centre = mean(&|value| value);
    let scale = ONE / mean(&|value| (value - centre).powi(2)).sqrt();
    let fixed = |(value, weight): (&f64, &i64)| ((value - centre) * scale).round() as i64 * weight;
    values.iter().zip(weights).map(fixed).collect()
}
