//! The gradient of a batch's loss by every weight.

use fearless_simd::dispatch;
use sapwood_core::random::Key;
use sapwood_core::simd::level;

use super::goal::Goal;
use crate::input::{Batch, Coding, with_width};
use crate::matrix::{Matrix, add_scaled};
use crate::network::Network;
use crate::product::Product;

/// The gradient by one input's table. It is zero between steps.
pub(super) struct TableGradient {
    pub values: Vec<f32>,
    /// The slots that the batch used, unless the input is a number.
    pub used: Vec<u32>,
    pub is_used: Vec<bool>,
}

pub(super) struct Backward {
    pub tables: Vec<TableGradient>,
    pub layers: Vec<Matrix>,
    /// By a linear model's bias, in units of its scale. It is zero between steps.
    pub intercept: Vec<f32>,
    pub units: Vec<Matrix>,
    /// The gradient by each of `units`.
    errors: Vec<Matrix>,
    transposes: Vec<Matrix>,
    dropout: f32,
}

impl Backward {
    pub fn new(network: &Network, batch_rows: usize, dropout: f64) -> Self {
        let tables = network.inputs.iter().map(|input| TableGradient {
            values: vec![0.0; input.table.len()],
            used: Vec::new(),
            is_used: vec![false; input.coding.slots()],
        });
        let layers = network.layers.iter();
        Self {
            tables: tables.collect(),
            layers: layers.clone().map(|it| Matrix::zeros(it.0.rows, it.outputs())).collect(),
            intercept: vec![0.0; if network.is_linear() { network.outputs() } else { 0 }],
            units: network.units(batch_rows),
            errors: network.units(batch_rows),
            transposes: layers.map(|it| Matrix::zeros(it.outputs(), it.inputs())).collect(),
            dropout: dropout as f32,
        }
    }

    /// Finds the gradient of the batch's mean loss, and returns the mean size of an output.
    pub fn run(
        &mut self,
        network: &Network,
        goal: &mut Goal<'_>,
        batch: Batch<'_>,
        key: Key,
    ) -> f32 {
        let (rows, depth, dropout) = (batch.rows.len(), network.layers.len(), self.dropout);
        network.embed(batch, &mut self.units[0]);
        network.propagate(0, rows, &mut self.units, |layer, units| {
            if dropout > 0.0 {
                let seed = key.bits(layer as u64) as u32;
                dispatch!(level(), _ => silence(units.top_mut(rows), dropout, seed));
            }
        });
        let (factor, last) = (1.0 / rows as f64, &mut self.errors[depth]);
        let size = goal.gradients(network, batch.rows, &self.units, factor, last);
        (0..rows).for_each(|row| add_scaled(&mut self.intercept, 1.0, last.row(row)));
        dispatch!(level(), _ => {
            for layer in (0..depth).rev() {
                self.through_layer(layer, &network.layers[layer].0, rows);
            }
            self.through_inputs(network, batch);
        });
        size
    }

    #[inline(always)]
    fn through_layer(&mut self, layer: usize, weights: &Matrix, rows: usize) {
        let [earlier, errors] = &mut self.errors[layer..layer + 2] else { unreachable!() };
        let (given, gradient) = (&self.units[layer], &mut self.layers[layer]);
        let product = Product::plain(given, errors, given.columns, rows);
        Product { is_left_transposed: true, ..product }.write(level(), gradient);
        let by_bias = gradient.row_mut(given.columns);
        by_bias.fill(0.0);
        for row in 0..rows {
            add_scaled(by_bias, 1.0, errors.row(row));
        }
        self.transposes[layer].transpose_from(weights);
        Product::plain(errors, &self.transposes[layer], rows, errors.columns)
            .write(level(), earlier);
        if layer > 0 {
            let kept = 1.0 / (1.0 - self.dropout);
            for (error, &unit) in earlier.top_mut(rows).iter_mut().zip(given.padded()) {
                *error = if unit > 0.0 { *error * kept } else { 0.0 };
            }
        }
    }

    #[inline(always)]
    fn through_inputs(&mut self, network: &Network, batch: Batch<'_>) {
        let stride = self.errors[0].stride();
        for ((index, input, column), gradient) in network.placed().zip(&mut self.tables) {
            let errors = &self.errors[0].padded()[column..];
            let (values, is_used) = (&mut *gradient.values, &mut *gradient.is_used);
            let is_listed = !matches!(input.coding, Coding::Number(_));
            with_width(
                input.width(),
                #[inline(always)]
                |width| {
                    input.terms(
                        index,
                        batch,
                        #[inline(always)]
                        |position, slot, weight| {
                            let target = &mut values[slot * width..][..width];
                            add_scaled(target, weight, &errors[position * stride..][..width]);
                            if is_listed && !std::mem::replace(&mut is_used[slot], true) {
                                gradient.used.push(slot as u32);
                            }
                        },
                    );
                },
            );
        }
    }
}

/// Zeroes a random `share` of the units, and raises the rest to keep the mean.
#[inline(always)]
fn silence(units: &mut [f32], share: f32, seed: u32) {
    let (threshold, kept) = ((share * u32::MAX as f32) as u32, 1.0 / (1.0 - share));
    for (index, unit) in units.iter_mut().enumerate() {
        // A 32-bit hash, since sixteen of these fit in a vector.
        let bits = seed.wrapping_add(index as u32).wrapping_mul(0x9e37_79b1);
        let bits = (bits ^ bits >> 16).wrapping_mul(0x85eb_ca6b);
        let bits = (bits ^ bits >> 13).wrapping_mul(0xc2b2_ae35);
        *unit = if bits < threshold { 0.0 } else { *unit * kept };
    }
}
