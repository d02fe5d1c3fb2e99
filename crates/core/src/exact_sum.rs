use std::iter::Sum;
use std::ops::AddAssign;

use bytemuck::{Pod, Zeroable};

/// A sum of floats that is the same in any order, so that partial sums from threads, blocks or
/// workers merge without changing a bit.
///
/// Each term is added, as an integer, to the bucket that covers its exponent. A bucket has room
/// for 2^42 terms.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct ExactSum {
    buckets: [i128; 64],
    not_finite: f64,
    padding: u64,
}

impl Default for ExactSum {
    fn default() -> Self {
        Self::zeroed()
    }
}

impl ExactSum {
    /// The sum as a float.
    pub fn value(&self) -> f64 {
        let scaled =
            |(bucket, &sum): (usize, &i128)| libm::scalbn(sum as f64, 32 * bucket as i32 - 1075);
        self.buckets.iter().enumerate().rev().map(scaled).sum::<f64>() + self.not_finite
    }
}

impl AddAssign<f64> for ExactSum {
    #[inline]
    fn add_assign(&mut self, term: f64) {
        if !term.is_finite() {
            self.not_finite += term;
            return;
        }
        let bits = term.to_bits();
        let exponent = (bits >> 52) as usize & 0x7ff;
        let mantissa = (bits & ((1 << 52) - 1) | u64::from(exponent > 0) << 52) as i64;
        let signed = if term < 0.0 { -mantissa } else { mantissa };
        self.buckets[exponent / 32] += i128::from(signed) * (1 << (exponent.max(1) % 32));
    }
}

impl AddAssign<&Self> for ExactSum {
    fn add_assign(&mut self, other: &Self) {
        self.buckets.iter_mut().zip(&other.buckets).for_each(|(sum, part)| *sum += part);
        self.not_finite += other.not_finite;
    }
}

impl Sum<f64> for ExactSum {
    fn sum<I: Iterator<Item = f64>>(terms: I) -> Self {
        let mut sum = Self::default();
        terms.for_each(|term| sum += term);
        sum
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::{Key, Purpose};

    #[test]
    fn order_and_grouping_do_not_matter() {
        let key = Key::new(0, Purpose::RowSample);
        let terms: Vec<f64> = (0..5000)
            .map(|i| (key.uniform(i) - 0.5) * 10f64.powi((key.bits(i) % 40) as i32 - 20))
            .collect();
        let whole: ExactSum = terms.iter().copied().sum();
        let mut merged = ExactSum::default();
        for part in terms.rchunks(77) {
            merged += &part.iter().rev().copied().sum::<ExactSum>();
        }
        assert_eq!(whole.value(), merged.value());
        let plain: f64 = terms.iter().sum();
        assert!((whole.value() / plain - 1.0).abs() < 1e-10);
    }

    #[test]
    fn small_terms_survive_large_ones() {
        let sum = |terms: &[f64]| terms.iter().copied().sum::<ExactSum>().value();
        assert_eq!(sum(&[1e300, 1.5, -1e300]), 1.5);
        assert_eq!(sum(&[5e-324, 5e-324]), 1e-323);
        assert!(sum(&[1.0, f64::NAN]).is_nan());
    }
}
