//! Adam's steps.

use fearless_simd::dispatch;
use sapwood_core::math::exp;
use sapwood_core::simd::level;

use super::backward::{Backward, TableGradient};
use super::survey::Usage;
use crate::input::{Coding, Input, with_width};
use crate::matrix::add_scaled;
use crate::network::Network;
use crate::settings::Settings;

const MEAN_DECAY: f32 = 0.9;
const SQUARE_DECAY: f32 = 0.99;

/// Running means of the gradients of some weights, and of their squares.
struct Moments {
    means: Vec<f32>,
    squares: Vec<f32>,
}

impl Moments {
    fn new(length: usize) -> Self {
        Self { means: vec![0.0; length], squares: vec![0.0; length] }
    }

    /// Replaces the gradients of the weights from `first` on with their steps.
    #[inline(always)]
    fn advance(&mut self, first: usize, gradients: &mut [f32], rate: f32) {
        let means = &mut self.means[first..][..gradients.len()];
        let squares = &mut self.squares[first..][..gradients.len()];
        for ((gradient, mean), square) in gradients.iter_mut().zip(means).zip(squares) {
            // The tiny terms keep the moments of an idle weight from becoming subnormal, and slow.
            *mean = MEAN_DECAY * *mean + (1.0 - MEAN_DECAY) * *gradient + 1e-30;
            *square = SQUARE_DECAY * *square + (1.0 - SQUARE_DECAY) * *gradient * *gradient + 1e-20;
            *gradient = -rate * *mean / square.sqrt();
        }
    }
}

struct Table {
    moments: Moments,
    /// Each slot's ridge penalty, allowing for the steps in which it does not move.
    penalties: Vec<f32>,
    /// For a number, the share of the present values above each piece.
    above: Vec<f32>,
    /// For a number, the rise of one piece that counts as a weight of 1.
    rise: f32,
}

pub(super) struct Adam {
    tables: Vec<Table>,
    layers: Vec<Moments>,
    /// A linear model has no layer to hold its intercept.
    intercept: Moments,
    /// The decays to the power of the steps taken.
    decayed: (f32, f32),
    weight_decay: f32,
    ridge: f32,
}

impl Adam {
    pub fn new(network: &Network, usages: &[Usage], rows: usize, settings: &Settings) -> Self {
        let ridge = (settings.l2 / rows as f64) as f32;
        let table = |(input, usage): (&Input, &Usage)| {
            let used = |share: f32| 1.0 - exp(-f64::from(share) * settings.batch_rows as f64);
            let penalty = |&share: &f32| ridge / used(share).max(1.0 / rows as f64) as f32;
            let present = match &input.coding {
                Coding::Number(knots) => &usage.shares[..knots.len()],
                _ => &[],
            };
            let mass = present.iter().sum::<f32>().max(f32::MIN_POSITIVE);
            Table {
                moments: Moments::new(input.table.len()),
                penalties: usage.shares.iter().map(penalty).collect(),
                above: (1..present.len())
                    .map(|it| present[it..].iter().sum::<f32>() / mass)
                    .collect(),
                rise: 1.0 / (usage.spread * ((present.len().max(2) - 1) as f32).sqrt()),
            }
        };
        Self {
            tables: network.inputs.iter().zip(usages).map(table).collect(),
            layers: network.layers.iter().map(|it| Moments::new(it.0.padded().len())).collect(),
            intercept: Moments::new(network.outputs()),
            decayed: (1.0, 1.0),
            weight_decay: settings.weight_decay as f32,
            ridge,
        }
    }

    /// Moves the network against the gradients, and clears those of the tables.
    pub fn step(&mut self, network: &mut Network, gradients: &mut Backward, rate: f32) {
        self.decayed = (self.decayed.0 * MEAN_DECAY + 1e-30, self.decayed.1 * SQUARE_DECAY + 1e-30);
        let kept = 1.0 - rate * self.weight_decay;
        let rate = rate * (1.0 - self.decayed.1).sqrt() / (1.0 - self.decayed.0);
        self.intercept.advance(0, &mut gradients.intercept, rate);
        let scales = network.bias.iter_mut().zip(&network.scale);
        for ((bias, scale), step) in scales.zip(&mut gradients.intercept) {
            *bias += scale * f64::from(std::mem::take(step));
        }
        dispatch!(level(), _ => {
            let layers = network.layers.iter_mut().zip(&mut gradients.layers);
            for ((layer, steps), moments) in layers.zip(&mut self.layers) {
                moments.advance(0, steps.padded_mut(), rate);
                for row in 0..steps.rows {
                    for (weight, step) in layer.0.row_mut(row).iter_mut().zip(steps.row(row)) {
                        *weight = kept * *weight + step;
                    }
                }
            }
            let inputs = network.inputs.iter_mut().zip(&mut gradients.tables);
            for ((input, gradient), table) in inputs.zip(&mut self.tables) {
                let is_number = matches!(input.coding, Coding::Number(_));
                with_width(input.width(), #[inline(always)] |width| match is_number {
                    true => {
                        let gradients = &mut gradient.values;
                        table.step_number(&mut input.table, gradients, width, self.ridge, rate);
                    }
                    false => table.step_used(&mut input.table, gradient, width, rate),
                });
            }
        });
    }
}

impl Table {
    /// Moves only the slots that the batch used, so that a step costs nothing for the others.
    #[inline(always)]
    fn step_used(
        &mut self,
        table: &mut [f32],
        gradient: &mut TableGradient,
        width: usize,
        rate: f32,
    ) {
        for slot in gradient.used.drain(..).map(|slot| slot as usize) {
            let vector = &mut table[slot * width..][..width];
            let steps = &mut gradient.values[slot * width..][..width];
            add_scaled(steps, self.penalties[slot], vector);
            self.moments.advance(slot * width, steps, rate);
            add_scaled(vector, 1.0, steps);
            steps.fill(0.0);
            gradient.is_used[slot] = false;
        }
    }

    /// Takes as the weights the rise of each piece, about the mean, in place of the knots' vectors.
    /// Every row then informs every piece, and the curve stays smooth where rows are few.
    #[inline(always)]
    fn step_number(
        &mut self,
        table: &mut [f32],
        steps: &mut [f32],
        width: usize,
        ridge: f32,
        rate: f32,
    ) {
        let (knots, pieces) = (self.above.len() + 1, self.above.len());
        let (curve, missing) = steps.split_at_mut(knots * width);
        for knot in (0..pieces).rev() {
            let (lower, upper) = curve[knot * width..].split_at_mut(width);
            add_scaled(lower, 1.0, &upper[..width]);
        }
        let (total, rises) = curve.split_at_mut(width);
        let rise_ridge = ridge / (self.rise * self.rise);
        for (piece, gradients) in rises.chunks_exact_mut(width).enumerate() {
            add_scaled(gradients, -self.above[piece], total);
            add_scaled(gradients, rise_ridge, &table[(piece + 1) * width..][..width]);
            add_scaled(gradients, -rise_ridge, &table[piece * width..][..width]);
        }
        add_scaled(missing, ridge, &table[knots * width..]);
        self.moments.advance(width, rises, rate * self.rise);
        self.moments.advance(knots * width, missing, rate);
        total.fill(0.0);
        for (above, rises) in self.above.iter().zip(rises.chunks_exact(width)) {
            add_scaled(total, -above, rises);
        }
        for knot in 0..pieces {
            let (lower, upper) = curve[knot * width..].split_at_mut(width);
            add_scaled(&mut upper[..width], 1.0, lower);
        }
        add_scaled(table, 1.0, steps);
        steps.fill(0.0);
    }
}

/// Moves each weight of `average` this `share` of the way to that of `network`.
pub(super) fn blend(average: &mut Network, network: &Network, share: f32) {
    let tables = average.inputs.iter_mut().zip(&network.inputs);
    let tables = tables.map(|(average, input)| (&mut *average.table, &*input.table));
    let layers = average.layers.iter_mut().zip(&network.layers);
    let layers = layers.map(|(average, layer)| (average.0.padded_mut(), layer.0.padded()));
    dispatch!(level(), _ => for (averages, weights) in tables.chain(layers) {
        averages.iter_mut().zip(weights).for_each(|(it, weight)| *it += share * (weight - *it));
    });
    average
        .bias
        .iter_mut()
        .zip(&network.bias)
        .for_each(|(it, bias)| *it += f64::from(share) * (bias - *it));
}
