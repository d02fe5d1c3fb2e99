//! The training rows in fixed point, so that their sums are the same in any order and any unit.

use bytemuck::Pod;
use sapwood_core::random::{Key, Purpose};
use sapwood_core::site::{Site, Store};

use crate::{Training, signals};

pub(crate) const FOLDS: usize = 5;

/// The mean weight, and a signal's standard deviation. Sums then have room for 2^35 rows.
pub(crate) const ONE: f64 = 16_384.0;

/// A site's rows of positive weight. Every count and mean is that of the whole table.
pub(crate) struct Rows {
    pub site: Site,
    /// Where they are among the site's rows.
    pub positions: Store<u32>,
    pub folds: Store<u8>,
    pub is_grouped: bool,
    pub weights: Store<i64>,
    /// For each output, its centred value times the row's weight.
    pub signals: Vec<Store<i64>>,
    count: usize,
    evidence: f64,
}

impl Rows {
    pub fn new(training: &Training<'_>, outputs: &[u32]) -> Self {
        let (labels, site) = (training.labels, &training.labels.site);
        let live = labels.live_rows();
        let positions = site.collect(live.clone().count(), live.clone().map(|row| row as u32));
        let key = Key::new(training.seed, Purpose::Fold);
        let fold = |row: usize| {
            let unit = labels.groups.as_ref().map_or(site.number(row), |it| it[row].into());
            (key.bits(unit) % FOLDS as u64) as u8
        };
        let folds = site.collect(positions.len(), live.clone().map(fold));
        let weights = live.map(|row| labels.weight(row));
        let largest = largest_size(site, weights.clone());
        let shares = weights.map(|weight| weight / largest);
        let scale = ONE * labels.live_count() as f64 / site.sum(shares.clone());
        let weights = shares.map(|share| ((share * scale).round() as i64).max(1));
        let weights = site.collect(positions.len(), weights);
        let signals = site.map(outputs, |&output| {
            standardised(site, &signals::values(training, output as usize, &positions), &weights)
        });
        Self::counted(site, positions, folds, labels.groups.is_some(), weights, signals)
    }

    fn counted(
        site: &Site,
        positions: Store<u32>,
        folds: Store<u8>,
        is_grouped: bool,
        weights: Store<i64>,
        signals: Vec<Store<i64>>,
    ) -> Self {
        let squares = total(site, weights.iter().map(|&weight| i128::from(weight).pow(2)));
        let evidence = total(site, weights.iter().copied()).powi(2) / squares;
        let (site, count) = (site.clone(), site.total(positions.len()));
        Self { site, positions, folds, is_grouped, weights, signals, count, evidence }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// The number of equally weighted rows that would be as much evidence.
    pub fn evidence(&self) -> f64 {
        self.evidence
    }

    /// Those of [`sapwood_core::Labels::sample`].
    pub fn sample(&self, most: usize) -> Self {
        fn pick<T: Pod>(values: &[T], ranks: &[usize]) -> Store<T> {
            Vec::from_iter(ranks.iter().map(|&rank| values[rank])).into()
        }
        let share = most as f64 / self.count as f64;
        let is_sampled = |&rank: &usize| self.site.is_sampled(self.positions[rank] as usize, share);
        let ranks = &Vec::from_iter((0..self.positions.len()).filter(is_sampled));
        Self::counted(
            &self.site.clone().within(None),
            pick(&self.positions, ranks),
            pick(&self.folds, ranks),
            self.is_grouped,
            pick(&self.weights, ranks),
            self.signals.iter().map(|signal| pick(signal, ranks)).collect(),
        )
    }

    /// One of `values` for each of these rows.
    pub fn collect<T: Pod>(&self, values: impl Iterator<Item = T>) -> Store<T> {
        self.site.collect(self.positions.len(), values)
    }

    /// Writes a value for each of these rows into its place among all of the site's.
    pub fn scatter(&self, values: &[f32], all: &mut [f32]) {
        self.positions.iter().zip(values).for_each(|(&row, &value)| all[row as usize] = value);
    }

    /// The share of an output's variance that a rising line through `values` explains.
    pub fn explained(&self, output: usize, values: &[f32]) -> f64 {
        let along = self.along(output, values).max(0.0);
        if along > 0.0 { along * along / self.product(values, values) } else { 0.0 }
    }

    /// The weighted mean of `values` times an output.
    pub fn along(&self, output: usize, values: &[f32]) -> f64 {
        let terms = self.signals[output].iter().zip(values);
        self.mean_of(terms.map(|(&signal, &value)| signal as f64 * f64::from(value)))
    }

    /// The weighted mean of the products.
    pub fn product(&self, first: &[f32], second: &[f32]) -> f64 {
        self.mean(first.iter().zip(second).map(|(a, b)| a * b))
    }

    /// The weighted mean.
    pub fn mean(&self, values: impl Iterator<Item = f32>) -> f64 {
        let terms = self.weights.iter().zip(values);
        self.mean_of(terms.map(|(&weight, value)| weight as f64 * ONE * f64::from(value)))
    }

    /// The mean of `terms` that count in squares of [`ONE`].
    fn mean_of(&self, terms: impl Iterator<Item = f64>) -> f64 {
        total(&self.site, terms.map(|term| term as i64)) / (ONE * ONE * self.count as f64)
    }
}

fn total(site: &Site, terms: impl Iterator<Item = impl Into<i128>>) -> f64 {
    let mut sum = [terms.map(Into::into).sum::<i128>()];
    site.add(&mut sum);
    sum[0] as f64
}

/// What to divide values by, so that no sum of them or of their squares overflows.
fn largest_size(site: &Site, values: impl Iterator<Item = f64>) -> f64 {
    site.largest(values.map(f64::abs), f64::MIN_POSITIVE)
}

/// All zero if the values are constant.
fn standardised(site: &Site, values: &[f64], weights: &[i64]) -> Store<i64> {
    let largest = largest_size(site, values.iter().copied());
    let rows = values.iter().map(|value| value / largest).zip(weights);
    let all_weights = total(site, weights.iter().copied());
    let mean = |of: &dyn Fn(f64) -> f64| {
        site.sum(rows.clone().map(|(value, &weight)| of(value) * weight as f64)) / all_weights
    };
    let centre = mean(&|value| value);
    let scale = ONE / mean(&|value| (value - centre).powi(2)).sqrt();
    let fixed = |(value, weight): (f64, &i64)| ((value - centre) * scale).round() as i64 * weight;
    site.collect(values.len(), rows.map(fixed))
}
