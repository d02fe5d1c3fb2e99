//! Shapley values. A feature that is left out gives its input's mean vector.
//!
//! They are exact for a linear model. For a perceptron they are sampled: features join in random
//! orders, and each is credited with the change that it brings. Every order goes from the base
//! values to the row's scores, so the sampled values add up too.

use sapwood_core::random::{Key, Purpose};
use sapwood_core::{Features, Result};

use crate::input::{Batch, Coding, Input};
use crate::matrix::{Matrix, add_scaled};
use crate::network::{BLOCK_ROWS, Network};

impl Network {
    /// The raw scores with every feature left out.
    pub fn base_values(&self) -> Vec<f64> {
        if !self.is_linear() {
            return self.scores_of(&self.base_units(), 0).collect();
        }
        let mut values = self.bias.clone();
        for input in &self.inputs {
            let terms = self.linear_terms(&input.mean, 1.0);
            values.iter_mut().zip(terms).for_each(|(value, term)| *value += term);
        }
        values
    }

    /// Calls `add` with a row, a feature and a part of its value for each output. With
    /// [`Self::base_values`], a row's parts add up to its raw scores.
    ///
    /// A perceptron samples `pairs` orders and their reverses, which depend on the row alone.
    pub fn explain(
        &self,
        features: &Features<'_>,
        rows: impl Iterator<Item = usize>,
        pairs: usize,
        mut add: impl FnMut(usize, usize, &[f64]),
    ) -> Result<()> {
        self.check(features)?;
        if self.is_linear() {
            self.for_each_block(features, rows, |batch| self.explain_linear(batch, &mut add));
            return Ok(());
        }
        let mut sampler = Sampler::new(self, pairs.max(1));
        self.for_each_block(features, rows, |batch| {
            let codes = batch.codes.chunks_exact(batch.inputs);
            for (rows, codes) in batch.rows.chunks_exact(1).zip(codes) {
                sampler.explain(Batch { rows, codes, ..batch }, &mut add);
            }
        });
        Ok(())
    }

    fn explain_linear(&self, batch: Batch<'_>, add: &mut impl FnMut(usize, usize, &[f64])) {
        let mut values = Vec::new();
        let mut add = |row: u32, feature, vector: &[f32], weight| {
            values.clear();
            values.extend(self.linear_terms(vector, weight));
            add(row as usize, feature, &values);
        };
        for (index, input) in self.inputs.iter().enumerate() {
            input.terms(index, batch, |position, slot, weight| {
                add(batch.rows[position], feature_of(input, slot), input.vector(slot), weight);
            });
            batch.rows.iter().for_each(|&row| add(row, input.feature, &input.mean, -1.0));
        }
    }

    fn base_units(&self) -> Vec<Matrix> {
        let mut units = self.units(1);
        let means = self.inputs.iter().flat_map(|input| &input.mean);
        units[0].row_mut(0).iter_mut().zip(means).for_each(|(unit, mean)| *unit = *mean);
        self.propagate(0, 1, &mut units, |_, _| ());
        units
    }
}

fn feature_of(input: &Input, slot: usize) -> usize {
    input.feature + if matches!(input.coding, Coding::Sparse(_)) { slot } else { 0 }
}

struct Sampler<'a> {
    network: &'a Network,
    pairs: usize,
    base_values: Vec<f64>,
    /// The first layer's units with every feature left out, before they are rectified.
    base_sums: Matrix,
    units: Vec<Matrix>,
    /// The features of the current row that differ from their means.
    players: Vec<usize>,
    /// What each adds to the first layer's units.
    effects: Vec<f32>,
}

impl<'a> Sampler<'a> {
    fn new(network: &'a Network, pairs: usize) -> Self {
        let mut base_sums = Matrix::zeros(1, network.layers[0].outputs());
        network.layers[0].apply(&network.base_units()[0], 1, false, &mut base_sums);
        let (base_values, units) = (network.base_values(), network.units(BLOCK_ROWS));
        Self { network, pairs, base_values, base_sums, units, players: vec![], effects: vec![] }
    }

    /// Finds the players of a batch of one row, whose vectors are in the first of `units`.
    fn gather(&mut self, row: Batch<'_>) {
        let first_layer = &self.network.layers[0].0;
        self.players.clear();
        self.effects.clear();
        let mut join = |feature, column: usize, change: &mut dyn Iterator<Item = f32>| {
            let start = self.effects.len();
            self.players.push(feature);
            self.effects.resize(start + first_layer.columns, 0.0);
            for (at, change) in change.enumerate() {
                add_scaled(&mut self.effects[start..], change, first_layer.row(column + at));
            }
        };
        for (index, input, column) in self.network.placed() {
            if let Coding::Sparse(_) = input.coding {
                input.terms(index, row, |_, slot, weight| {
                    let change = &mut input.vector(slot).iter().map(|value| weight * value);
                    join(feature_of(input, slot), column, change);
                });
            } else {
                let own = self.units[0].row(0)[column..].iter().zip(&input.mean);
                join(input.feature, column, &mut own.map(|(value, mean)| value - mean));
            }
        }
    }

    fn explain(&mut self, row: Batch<'_>, add: &mut impl FnMut(usize, usize, &[f64])) {
        let (network, outputs) = (self.network, self.network.outputs());
        let mut scores = vec![0.0; outputs];
        network.score(row, &mut self.units, &mut scores);
        self.gather(row);
        let key = Key::new(scores[0].to_bits(), Purpose::Permutation);
        let mut values = vec![0.0; self.players.len() * outputs];
        let mut order: Vec<usize> = (0..self.players.len()).collect();
        for pair in 0..self.pairs {
            order.sort_by_cached_key(|&player| key.with(pair as u64).bits(player as u64));
            for _ in 0..2 {
                self.walk(&order, &scores, &mut values);
                order.reverse();
            }
        }
        values.iter_mut().for_each(|value| *value /= (2 * self.pairs) as f64);
        for (&feature, values) in self.players.iter().zip(values.chunks_exact(outputs)) {
            add(row.rows[0] as usize, feature, values);
        }
    }

    /// Credits each player with what it changes when they join in this order.
    fn walk(&mut self, order: &[usize], scores: &[f64], values: &mut [f64]) {
        let Some((&last, others)) = order.split_last() else { return };
        let (network, mut sums) = (self.network, self.base_sums.row(0).to_vec());
        let floor = if network.layers.len() > 1 { 0.0 } else { f32::NEG_INFINITY };
        let mut previous = self.base_values.clone();
        let mut credit = |player: usize, scores: &mut dyn Iterator<Item = f64>| {
            let own = values[player * previous.len()..].iter_mut().zip(&mut previous);
            for ((value, previous), score) in own.zip(scores) {
                *value += score - std::mem::replace(previous, score);
            }
        };
        for players in others.chunks(BLOCK_ROWS) {
            for (row, player) in players.iter().enumerate() {
                let effect = &self.effects[player * sums.len()..];
                add_scaled(&mut sums, 1.0, effect);
                let units = self.units[1].row_mut(row).iter_mut();
                units.zip(&sums).for_each(|(unit, sum)| *unit = sum.max(floor));
            }
            network.propagate(1, players.len(), &mut self.units, |_, _| ());
            for (row, &player) in players.iter().enumerate() {
                credit(player, &mut network.scores_of(&self.units, row));
            }
        }
        credit(last, &mut scores.iter().copied());
    }
}
