//! Gauss-Legendre quadrature on the interval from 0 to 1.

use std::f64::consts::PI;

/// A place to sample the integrand, strictly between 0 and 1, and its weight.
#[derive(Clone, Copy, Debug)]
pub(super) struct Point {
    pub at: f64,
    pub weight: f64,
}

/// The points that integrate every polynomial of degree below `2 * count` exactly.
pub(super) fn points(count: usize) -> Vec<Point> {
    // Newton's method doubles the two or more right digits of the first guess at each step.
    const STEPS: usize = 6;
    let point = |index: usize| {
        let mut root = (PI * (index as f64 + 0.75) / (count as f64 + 0.5)).cos();
        for _ in 0..STEPS {
            let (value, slope) = legendre(count, root);
            root -= value / slope;
        }
        let (_, slope) = legendre(count, root);
        Point { at: (1.0 - root) / 2.0, weight: 1.0 / ((1.0 - root * root) * slope * slope) }
    };
    (0..count).map(point).collect()
}

/// The value and the slope of a Legendre polynomial.
fn legendre(degree: usize, x: f64) -> (f64, f64) {
    let (mut lower, mut value) = (1.0, x);
    for n in (2..=degree).map(|n| n as f64) {
        (lower, value) = (value, ((2.0 * n - 1.0) * x * value - (n - 1.0) * lower) / n);
    }
    (value, degree as f64 * (x * value - lower) / (x * x - 1.0))
}
