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

/// What rounding a column to 32 bits does to its splits.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Rounding {
    Harmless,
    /// Whole numbers are rounded too, but by little beside the distances between thresholds.
    Coarse,
    /// It merges thresholds, or would move a noticeable share of rows, as it does for timestamps.
    Misleading,
}

/// Judges all the thresholds of one column.
pub(crate) fn rounding(mut thresholds: Vec<Threshold>) -> Rounding {
    /// From here on, 32-bit floats skip whole numbers.
    const EXACT_INTEGERS: f64 = (1 << 24) as f64;
    /// Of the distance between two thresholds, and so roughly of the rows between them.
    const NOTICEABLE: f64 = 1e-5;
    thresholds.sort_unstable_by(Threshold::compare);
    thresholds.dedup_by(|a, b| a.compare(b).is_eq());
    // Thresholds on neighbouring 64-bit floats are one for all practical purposes.
    let merge = |pair: &[Threshold]| {
        last_left(pair[0]) == last_left(pair[1])
            && pair[0].floor_f64().next_up() < pair[1].floor_f64()
    };
    let moved = thresholds.iter().filter(|&&it| rounds_to_at_most(last_left(it)) != it);
    let sizes = moved.map(|it| it.floor_f64().abs()).filter(|&size| size >= EXACT_INTEGERS);
    let steps: f64 = sizes.map(|size| size * f64::from(f32::EPSILON) / 2.0).sum();
    let span = thresholds[thresholds.len() - 1].floor_f64() - thresholds[0].floor_f64();
    match steps {
        _ if thresholds.windows(2).any(merge) => Rounding::Misleading,
        0.0 => Rounding::Harmless,
        _ if steps < NOTICEABLE * span => Rounding::Coarse,
        _ => Rounding::Misleading,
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
    fn prices_survive_rounding_but_timestamps_do_not() {
        let of = |first: f64, step: f64| {
            rounding((0..40).map(|at| Threshold::Float(first + f64::from(at) * step)).collect())
        };
        assert_eq!(of(0.5, 1.0), Rounding::Harmless);
        assert_eq!(of(2e5, 1e6), Rounding::Coarse);
        assert_eq!(of(1.7e9, 864_000.0), Rounding::Misleading);
        assert_eq!(of(1.0, 1e-9), Rounding::Misleading);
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
