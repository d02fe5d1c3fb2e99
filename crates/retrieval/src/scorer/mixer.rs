//! The small network that turns a node's votes, dense score and popularity into its score.

use bytemuck::{Pod, Zeroable};
use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;
use sapwood_core::simd::level;

/// What is known of one node for one request.
pub(crate) type Signals = [f32; SIGNALS];
pub(crate) const SIGNALS: usize = 16;

/// A value for each hidden unit.
type Units = [[f32; 16]; 2];

/// A linear function of the signals, plus one hidden layer.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C, align(64))]
pub(crate) struct Mixer {
    pub linear: Signals,
    pub first: [Units; SIGNALS],
    pub biases: Units,
    pub second: Units,
}

impl Mixer {
    pub fn score(&self, nodes: &[Signals], scores: &mut [f32]) {
        dispatch!(level(), simd => score(simd, self, nodes, scores));
    }

    /// Adds to `gradient`, given the loss's derivative by each node's score.
    pub fn add_gradient(&self, nodes: &[Signals], slopes: &[f32], gradient: &mut Self) {
        dispatch!(level(), simd => add_gradient(simd, self, nodes, slopes, gradient));
    }

    pub fn weights(&self) -> &[f32] {
        bytemuck::cast_slice(std::slice::from_ref(self))
    }

    pub fn weights_mut(&mut self) -> &mut [f32] {
        bytemuck::cast_slice_mut(std::slice::from_mut(self))
    }
}

#[inline(always)]
fn load<S: Simd>(simd: S, units: &Units) -> [f32x16<S>; 2] {
    [f32x16::load_array_ref(simd, &units[0]), f32x16::load_array_ref(simd, &units[1])]
}

#[inline(always)]
fn hidden<S: Simd>(simd: S, mixer: &Mixer, signals: &Signals) -> [f32x16<S>; 2] {
    let mut sums = load(simd, &mixer.biases);
    for (&signal, weights) in signals.iter().zip(&mixer.first) {
        let weights = load(simd, weights);
        sums = [sums[0] + weights[0] * signal, sums[1] + weights[1] * signal];
    }
    [sums[0].max(0.0), sums[1].max(0.0)]
}

#[simd]
fn score<S: Simd>(simd: S, mixer: &Mixer, nodes: &[Signals], scores: &mut [f32]) {
    let (linear, second) = (f32x16::load_array_ref(simd, &mixer.linear), load(simd, &mixer.second));
    for (signals, score) in nodes.iter().zip(scores) {
        let hidden = hidden(simd, mixer, signals);
        let direct = linear * f32x16::load_array_ref(simd, signals);
        *score = (direct + (hidden[0] * second[0] + hidden[1] * second[1])).reduce_sum();
    }
}

#[inline(always)]
fn add_to<S: Simd>(sums: &mut [f32; 16], term: f32x16<S>) {
    (f32x16::load_array_ref(term.simd, sums) + term).store_array(sums);
}

#[simd]
fn add_gradient<S: Simd>(
    simd: S,
    mixer: &Mixer,
    nodes: &[Signals],
    slopes: &[f32],
    gradient: &mut Mixer,
) {
    let (second, zero) = (load(simd, &mixer.second), f32x16::splat(simd, 0.0));
    for (signals, &slope) in nodes.iter().zip(slopes) {
        add_to(&mut gradient.linear, f32x16::load_array_ref(simd, signals) * slope);
        for (half, hidden) in hidden(simd, mixer, signals).into_iter().enumerate() {
            add_to(&mut gradient.second[half], hidden * slope);
            let back = hidden.simd_gt(zero).select(second[half] * slope, zero);
            add_to(&mut gradient.biases[half], back);
            for (&signal, sums) in signals.iter().zip(&mut gradient.first) {
                add_to(&mut sums[half], back * signal);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::draws::{Draw, signed};

    #[test]
    fn the_gradient_matches_finite_differences() {
        let (key, mut mixer) = (Draw::FirstWeights.key(1), Mixer::zeroed());
        mixer.weights_mut().iter_mut().enumerate().for_each(|(at, it)| *it = signed(key, at));
        let (nodes, mut gradient) =
            ([std::array::from_fn(|at| signed(key, 999 + at))], Mixer::zeroed());
        mixer.add_gradient(&nodes, &[1.0], &mut gradient);
        for (at, slope) in gradient.weights().iter().enumerate() {
            let [low, high] = [-1e-3, 1e-3].map(|step| {
                let (mut moved, mut score) = (mixer, [0.0]);
                moved.weights_mut()[at] += step;
                moved.score(&nodes, &mut score);
                score[0]
            });
            assert!(((high - low) / 2e-3 - slope).abs() < 5e-3, "weight {at}");
        }
    }
}
