//! `exp` and `ln` without branches or fused operations. Loops over them vectorise, and every
//! processor and vector width gives the same bits.

const LN_2_HIGH: f64 = f64::from_bits(0x3fe6_2e42_fee0_0000);
const LN_2_LOW: f64 = f64::from_bits(0x3dea_39ef_3579_3c76);

/// Adding this to a float below 2^51 in size leaves the nearest integer in the low bits.
pub const ROUNDER: f64 = (3u64 << 51) as f64;

/// The integer nearest to `value`, which must be below 2^51 in size.
#[inline(always)]
pub fn round_to_integer(value: f64) -> i64 {
    (value + ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits()) as i64
}

/// `value` as a float, for integers below 2^51 in size. AVX2 has no instruction for the cast.
#[inline(always)]
pub fn small_integer_to_float(value: i64) -> f64 {
    f64::from_bits(ROUNDER.to_bits().wrapping_add(value as u64)) - ROUNDER
}

/// The largest power of two that is at most `value`, a positive normal number.
pub fn power_of_two_below(value: f64) -> f64 {
    f64::from_bits(value.to_bits() & f64::INFINITY.to_bits())
}

/// e^x to within a few units in the last place, with x held within ±700.
#[inline(always)]
pub fn exp(x: f64) -> f64 {
    let x = x.clamp(-700.0, 700.0);
    let shifted = x * std::f64::consts::LOG2_E + ROUNDER;
    let doublings = shifted - ROUNDER;
    let r = x - doublings * LN_2_HIGH - doublings * LN_2_LOW;
    // The Taylor series to r^12, in pairs so that its terms do not wait for one another.
    let r2 = r * r;
    let r4 = r2 * r2;
    let low = (1.0 / 2.0 + r * (1.0 / 6.0)) + r2 * (1.0 / 24.0 + r * (1.0 / 120.0));
    let middle = (1.0 / 720.0 + r * (1.0 / 5040.0)) + r2 * (1.0 / 40_320.0 + r * (1.0 / 362_880.0));
    let high = (1.0 / 3_628_800.0 + r * (1.0 / 39_916_800.0)) + r2 * (1.0 / 479_001_600.0);
    let series = 1.0 + (r + r2 * (low + r4 * (middle + r4 * high)));
    series * f64::from_bits((shifted.to_bits() << 52).wrapping_add(1f64.to_bits()))
}

/// e^x to the precision of an `f32`, with x held within ±87. It is four times as quick as [`exp`].
#[inline(always)]
pub fn exp_single(x: f32) -> f32 {
    const ROUNDER: f32 = (3u32 << 22) as f32;
    const LN_2_HIGH: f32 = 355.0 / 512.0;
    const LN_2_LOW: f32 = (std::f64::consts::LN_2 - LN_2_HIGH as f64) as f32;
    let x = x.clamp(-87.0, 87.0);
    let shifted = x * std::f32::consts::LOG2_E + ROUNDER;
    let doublings = shifted - ROUNDER;
    let r = x - doublings * LN_2_HIGH - doublings * LN_2_LOW;
    let r2 = r * r;
    let tail = (1.0 / 24.0 + r * (1.0 / 120.0)) + r2 * (1.0 / 720.0 + r * (1.0 / 5040.0));
    let series = 1.0 + (r + r2 * ((1.0 / 2.0 + r * (1.0 / 6.0)) + r2 * tail));
    series * f32::from_bits((shifted.to_bits() << 23).wrapping_add(1f32.to_bits()))
}

/// Replaces each value with its [`exp`].
#[inline(always)]
pub fn exp_each<const N: usize>(values: &mut [f64; N]) {
    for value in values {
        *value = exp(*value);
    }
}

/// Replaces each value with its [`exp_single`]. In a loop of its own, that fills whole vectors.
#[inline(always)]
pub fn exp_each_single<const N: usize>(values: &mut [f64; N]) {
    let mut singles = [0.0; N];
    for (single, value) in singles.iter_mut().zip(&*values) {
        *single = *value as f32;
    }
    for single in &mut singles {
        *single = exp_single(*single);
    }
    for (value, single) in values.iter_mut().zip(&singles) {
        *value = f64::from(*single);
    }
}

/// The natural logarithm of a positive normal number, to within a few units in the last place.
#[inline(always)]
pub fn ln(x: f64) -> f64 {
    // x = 2^doublings * m, with m in [sqrt(1/2), sqrt(2)).
    let lowest = std::f64::consts::FRAC_1_SQRT_2.to_bits();
    let biased = x.to_bits().wrapping_add(1f64.to_bits() - lowest);
    let doublings = small_integer_to_float((biased >> 52) as i64 - 1023);
    let m = f64::from_bits((biased & ((1 << 52) - 1)) + lowest);
    // ln m = 2 atanh s.
    let s = (m - 1.0) / (m + 1.0);
    let mut series = 0.0;
    for odd in [19.0, 17.0, 15.0, 13.0, 11.0, 9.0, 7.0, 5.0, 3.0] {
        series = (series + 2.0 / odd) * (s * s);
    }
    doublings * LN_2_HIGH + (2.0 * s + (s * series + doublings * LN_2_LOW))
}

/// 1 / (1 + e^-x).
#[inline(always)]
pub fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + exp(-x))
}

#[cfg(test)]
mod tests {
    use fearless_simd::dispatch;

    use super::*;
    use crate::random::{Key, Purpose};

    fn inputs() -> Vec<f64> {
        let key = Key::new(1, Purpose::RowSample);
        (0..20_000).map(|i| (key.uniform(i) - 0.5) * [1e-3, 4.0, 1399.0][i as usize % 3]).collect()
    }

    #[test]
    fn exp_and_ln_match_the_platform() {
        for x in inputs() {
            assert!((exp(x) / x.exp() - 1.0).abs() < 1e-15, "exp {x}");
            let single = x.clamp(-87.0, 87.0) as f32;
            assert!(
                (f64::from(exp_single(single)) / f64::from(single).exp() - 1.0).abs() < 2e-7,
                "exp_single {x}"
            );
            assert!((ln(x.exp()) / x.exp().ln() - 1.0).abs() < 1e-15, "ln {x}");
        }
        assert_eq!((exp(0.0), ln(1.0)), (1.0, 0.0));
        assert!(exp(f64::INFINITY).is_finite() && exp(f64::NEG_INFINITY) > 0.0);
    }

    #[test]
    fn every_vector_level_gives_the_scalar_bits() {
        let scalar = |&x: &f64| ln(f64::from(exp_single(x as f32)) + exp(std::hint::black_box(x)));
        let expected: Vec<f64> = inputs().iter().map(scalar).collect();
        for (name, level) in crate::simd::levels() {
            let mut values = inputs();
            dispatch!(level, _ => for x in &mut values { *x = ln(f64::from(exp_single(*x as f32)) + exp(*x)) });
            assert_eq!(values, expected, "{name}");
        }
    }
}
