//! Noise and blanks. A draw is a hash of the seed, the output's key and the row's number, so
//! blocks, threads, filters and other ops change none.

use std::f64::consts::PI;

use arrow_array::ArrayRef;
use fearless_simd::dispatch;
use sapwood_core::random::{Key, Purpose};
use sapwood_core::{math, simd};
use sapwood_table::{RawColumn, kept_rows};

use crate::Result;
use crate::input::Input;
use crate::tensor::{by_rows, flags, map_into};

/// These set the draws apart from each other, and from those of a fit's rounds.
const NOISE_DRAWS: u64 = u64::MAX - 1;
const BLANK_DRAWS: u64 = u64::MAX - 2;

fn key(draws: u64, seed: Option<u32>, output: &str) -> Key {
    let key = Key::new(seed.unwrap_or(0).into(), Purpose::RowSample).with(draws);
    output.bytes().fold(key, |key, byte| key.with(byte.into()))
}

/// Each row's number in the whole of its data, before any filter.
enum Numbers {
    From(u64),
    Listed(Vec<u64>),
}

impl Numbers {
    fn of(input: &Input<'_>) -> Self {
        let first = input.frame.first_row() as u64;
        match kept_rows(input.frame.filters()).filter(|kept| kept.len() == input.rows()) {
            Some(kept) => Self::Listed(kept.into_iter().map(|row| first + row as u64).collect()),
            None => Self::From(first),
        }
    }

    #[inline(always)]
    fn at(&self, row: usize) -> u64 {
        match self {
            Self::From(first) => first + row as u64,
            Self::Listed(numbers) => numbers[row],
        }
    }
}

/// Box and Muller's transform. Half a turn has the sines of a whole one, and a short series.
#[inline(always)]
fn normal(key: Key, index: u64) -> f64 {
    let radius = (-2.0 * math::ln(1.0 - key.uniform(index.wrapping_mul(2)))).sqrt();
    let angle = PI * (key.uniform(index.wrapping_mul(2) + 1) - 0.5);
    let mut sine = 1.0;
    for step in [14.0 * 15.0, 12.0 * 13.0, 10.0 * 11.0, 8.0 * 9.0, 6.0 * 7.0, 4.0 * 5.0, 2.0 * 3.0]
    {
        sine = 1.0 - sine * (angle * angle) * (1.0 / step);
    }
    radius * angle * sine
}

pub(super) fn noise(
    input: &Input<'_>,
    output: &str,
    scale: f64,
    seed: Option<u32>,
) -> Result<ArrayRef> {
    let (tensor, numbers) = (input.tensor()?, Numbers::of(input));
    let (key, size) = (key(NOISE_DRAWS, seed, output), tensor.size());
    let values = by_rows(tensor.rows, size, |rows, noisy: &mut [f64]| {
        let plain = &tensor.values[rows.start * size..rows.end * size];
        let mut indices = Vec::with_capacity(plain.len());
        for first in rows.map(|row| numbers.at(row) * size as u64) {
            indices.extend(first..first + size as u64);
        }
        dispatch!(simd::level(), _ => {
            for ((noisy, plain), &index) in noisy.iter_mut().zip(plain).zip(&indices) {
                *noisy = plain + scale * normal(key, index);
            }
        });
    });
    Ok(tensor.holding(values).into_array())
}

pub(super) fn blank(
    input: &Input<'_>,
    output: &str,
    probability: f64,
    seed: Option<u32>,
) -> Result<RawColumn<'static>> {
    let (key, numbers) = (key(BLANK_DRAWS, seed, output), Numbers::of(input));
    let blanks = by_rows(input.rows(), 1, |rows, blanks: &mut [bool]| {
        let numbers: Vec<u64> = rows.map(|row| numbers.at(row)).collect();
        map_into(&numbers, blanks, move |number| key.uniform(number) < probability);
    });
    Ok(input.raw.blanked(&flags(&blanks, |is_blank| is_blank))?)
}
