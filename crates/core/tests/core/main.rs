//! Losses against finite differences, and metrics against their definitions.

mod intervals;
mod joint;
mod orders;
mod pointwise;

use sapwood_core::random::{Key, Purpose};

/// `count` seeded numbers from `low` up to `high`.
fn uniform(seed: u64, count: usize, low: f64, high: f64) -> Vec<f64> {
    let key = Key::new(seed, Purpose::RowSample);
    (0..count as u64).map(|index| low + (high - low) * key.uniform(index)).collect()
}

/// `count` seeded whole numbers below `end`.
fn whole(seed: u64, count: usize, end: u32) -> Vec<f64> {
    uniform(seed, count, 0.0, end.into()).into_iter().map(f64::floor).collect()
}

/// The central difference of `function` along one coordinate.
fn slope(function: impl Fn(&[f64]) -> f64, at: &[f64], along: usize) -> f64 {
    const STEP: f64 = 1e-4;
    let moved = |step: f64| {
        let mut point = at.to_vec();
        point[along] += step;
        function(&point)
    };
    (moved(STEP) - moved(-STEP)) / (2.0 * STEP)
}

#[track_caller]
fn assert_close(found: f64, expected: f64, case: impl std::fmt::Debug) {
    let is_close = (found - expected).abs() <= 1e-5 * (1.0 + expected.abs());
    assert!(is_close, "{found} for {expected}: {case:?}");
}
