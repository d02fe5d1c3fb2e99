//! Comparisons of 32-bit floats, which XGBoost and CatBoost make after rounding their inputs.

use sapwood_boost::Threshold;

/// The threshold of the numbers that round to at most `limit`.
pub(crate) fn rounds_to_at_most(limit: f32) -> Threshold {
    // Rounding treats infinity as the float that would follow the largest.
    let beyond = 2f64.powi(128);
    let [low, high] = [limit, limit.next_up()].map(|it| f64::from(it).clamp(-beyond, beyond));
    let middle = (low + high) / 2.0;
    Threshold::Float(match limit {
        f32::INFINITY => f64::INFINITY,
        _ if middle as f32 <= limit => middle,
        _ => middle.next_down(),
    })
}

/// The largest `f32` that is to go left once inputs are rounded.
///
/// The numbers that round to the `f32` nearest the threshold must all go one way. If the threshold
/// is a short decimal give or take its last bits, as halfway between 0.1 and 0.2 is, they follow
/// that decimal, which is the one of them that data holds. Otherwise they follow the `f32` itself.
pub(crate) fn last_left(threshold: Threshold) -> f32 {
    let exact = threshold.floor_f64();
    let nearest = exact as f32;
    match nearest.to_string().parse::<f64>() {
        Ok(decimal) if (decimal - exact).abs() < 1e-13 * exact.abs() => {
            if decimal <= exact {
                nearest
            } else {
                nearest.next_down()
            }
        }
        _ => threshold.floor_f32(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_threshold_parts_numbers_as_rounding_does_and_comes_back() {
        let edges = [0.0, f32::MIN_POSITIVE, 1e-45, f32::MAX, f32::INFINITY, 16_777_216.0];
        let spread = (0..20_000).map(|step| f32::from_bits(step * 106_951));
        for limit in edges.into_iter().chain(spread).flat_map(|it| [it, -it]) {
            let threshold = rounds_to_at_most(limit);
            let last = threshold.floor_f64();
            assert!(last as f32 <= limit, "{limit}");
            assert!(last.next_up() as f32 > limit || limit == f32::INFINITY, "{limit}");
            assert_eq!(last_left(threshold), limit);
        }
    }

    #[test]
    fn a_decimal_on_a_threshold_keeps_its_side() {
        for tenth in 0..200 {
            let halfway = (f64::from(tenth) / 10.0).midpoint(f64::from(tenth + 1) / 10.0);
            let value = f64::from(10 * tenth + 5) / 100.0;
            assert_eq!(value as f32 <= last_left(Threshold::Float(halfway)), value <= halfway);
        }
    }
}
