//! Vectors of 64 floats, and the two kernels that all dense arithmetic here is made of.
//!
//! Nothing is fused and sums have a fixed order, so every vector level gives the same bits.

use bytemuck::{Pod, Zeroable};
use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;
use sapwood_core::simd::{level, prefetch};

/// The length of a [`Vector`].
pub(crate) const WIDTH: usize = 64;

/// Four cache lines.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C, align(64))]
pub(crate) struct Vector(pub [f32; WIDTH]);

impl Vector {
    pub const ZERO: Self = Self([0.0; WIDTH]);

    #[inline(always)]
    pub fn from_fn(value: impl FnMut(usize) -> f32) -> Self {
        Self(std::array::from_fn(value))
    }

    #[inline(always)]
    pub fn zip(&self, other: &Self, join: impl Fn(f32, f32) -> f32) -> Self {
        Self::from_fn(|at| join(self.0[at], other.0[at]))
    }

    pub fn dot(&self, other: &Self) -> f32 {
        let mut product = [0.0];
        dots(self, [other], &mut product);
        product[0]
    }

    /// The same direction at length 1. Zero stays zero.
    pub fn unit(&self) -> Self {
        combine([(1.0 / self.dot(self).sqrt().max(1e-12), self)])
    }

    /// Asks for the vector to be brought into the cache.
    #[inline(always)]
    pub fn prefetch(&self) {
        self.0.iter().step_by(16).for_each(prefetch);
    }
}

#[inline(always)]
fn load<S: Simd>(simd: S, vector: &Vector) -> [f32x16<S>; 4] {
    let parts = vector.0.as_chunks::<16>().0;
    let (a, b) = (f32x16::load_array(simd, parts[0]), f32x16::load_array(simd, parts[1]));
    [a, b, f32x16::load_array(simd, parts[2]), f32x16::load_array(simd, parts[3])]
}

/// The inner product of `vector` with each row.
pub(crate) fn dots<'a>(
    vector: &Vector,
    rows: impl IntoIterator<Item = &'a Vector>,
    products: &mut [f32],
) {
    dispatch!(level(), simd => dots_with(simd, vector, rows.into_iter(), products));
}

#[simd]
fn dots_with<'a, S: Simd, R: Iterator<Item = &'a Vector>>(
    simd: S,
    vector: &Vector,
    rows: R,
    products: &mut [f32],
) {
    let x = load(simd, vector);
    for (product, row) in products.iter_mut().zip(rows) {
        let y = load(simd, row);
        *product = ((x[0] * y[0] + x[1] * y[1]) + (x[2] * y[2] + x[3] * y[3])).reduce_sum();
    }
}

pub(crate) fn mean(vectors: &[Vector]) -> Vector {
    combine(vectors.iter().map(|vector| (1.0 / vectors.len() as f32, vector)))
}

/// The sum of the rows, each times its factor.
pub(crate) fn combine<'a>(terms: impl IntoIterator<Item = (f32, &'a Vector)>) -> Vector {
    dispatch!(level(), simd => combine_with(simd, terms.into_iter()))
}

#[simd]
fn combine_with<'a, S: Simd, T: Iterator<Item = (f32, &'a Vector)>>(simd: S, terms: T) -> Vector {
    let mut sum = [f32x16::splat(simd, 0.0); 4];
    for (factor, row) in terms {
        let (factor, y) = (f32x16::splat(simd, factor), load(simd, row));
        for part in 0..4 {
            sum[part] += factor * y[part];
        }
    }
    let mut vector = Vector::ZERO;
    for (part, values) in sum.into_iter().zip(vector.0.as_chunks_mut::<16>().0) {
        part.store_array(values);
    }
    vector
}

/// A rough base-2 logarithm of a positive number: exact at powers of two, and straight between.
#[inline(always)]
pub(crate) fn rough_log2(value: f32) -> f32 {
    (value.to_bits() as i32).wrapping_sub(1f32.to_bits() as i32) as f32 / (1 << 23) as f32
}

/// The natural logarithm of a positive number, with the same bits on every platform.
pub(crate) fn ln(value: f32) -> f32 {
    sapwood_core::math::ln(value.into()) as f32
}

/// Replaces scores with their probabilities, and returns the logarithm of the normaliser.
pub(crate) fn softmax(scores: &mut [f32]) -> f32 {
    dispatch!(level(), simd => softmax_with(simd, scores))
}

#[simd]
fn softmax_with<S: Simd>(simd: S, scores: &mut [f32]) -> f32 {
    // Far smaller probabilities would make subnormal gradients, which are slow.
    const LEAST: f32 = -30.0;
    let (whole, rest) = scores.as_chunks::<16>();
    let mut tops = f32x16::splat(simd, f32::MIN);
    for part in whole {
        tops = tops.max(f32x16::load_array_ref(simd, part));
    }
    let top = rest.iter().copied().fold(tops.reduce_max(), f32::max);
    for score in scores.iter_mut() {
        *score = sapwood_core::math::exp_single((*score - top).max(LEAST));
    }
    let (whole, rest) = scores.as_chunks::<16>();
    let mut sums = f32x16::splat(simd, 0.0);
    for part in whole {
        sums += f32x16::load_array_ref(simd, part);
    }
    let sum = rest.iter().fold(sums.reduce_sum(), |sum, value| sum + value);
    for score in scores.iter_mut() {
        *score *= 1.0 / sum;
    }
    top + ln(sum)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_level_gives_the_same_bits_near_the_plain_sums() {
        let row = |row: usize| Vector::from_fn(|at| ((row * 67 + at * 13) % 29) as f32 / 7.0 - 2.0);
        let rows: Vec<_> = (0..21).map(row).collect();
        let results = sapwood_core::simd::levels().into_iter().map(|(_, level)| {
            let mut products = [0.0; 21];
            dispatch!(level, simd => dots_with(simd, &rows[0], rows.iter(), &mut products));
            let sum = dispatch!(level, simd => combine_with(simd, products.into_iter().zip(&rows)));
            let mut shares = products.map(|product| product / 50.0);
            dispatch!(level, simd => softmax_with(simd, &mut shares));
            (products, sum, shares)
        });
        let results: Vec<_> = results.collect();
        assert!(results.iter().all(|result| *result == results[0]));
        let (products, sum, shares) = results[0];
        let plain: f32 = (0..WIDTH).map(|at| rows[0].0[at] * rows[5].0[at]).sum();
        assert!((products[5] - plain).abs() < 1e-3);
        assert_eq!(sum.0[9], (0..21).map(|row| products[row] * rows[row].0[9]).sum::<f32>());
        assert!((shares.iter().sum::<f32>() - 1.0).abs() < 1e-6);
    }
}
