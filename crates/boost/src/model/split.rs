use std::cmp::Ordering;

/// A value on a number feature's own scale, never a bin number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Threshold {
    /// Any float but NaN.
    Float(f64),
    /// An integer, used where a float could not tell neighbours apart.
    Integer(i64),
}

impl Threshold {
    /// The largest `f32` that is at most this threshold.
    pub fn floor_f32(self) -> f32 {
        let exact = self.floor_f64();
        let near = exact as f32;
        if f64::from(near) > exact { near.next_down() } else { near }
    }

    /// The largest `f64` that is at most this threshold.
    pub fn floor_f64(self) -> f64 {
        match self {
            Self::Float(value) => value,
            Self::Integer(value) => {
                let near = value as f64;
                if near as i128 > i128::from(value) { near.next_down() } else { near }
            }
        }
    }

    /// The largest `i64` that is at most this threshold, saturating.
    pub fn floor_i64(self) -> i64 {
        match self {
            Self::Float(value) => value.floor() as i64,
            Self::Integer(value) => value,
        }
    }

    /// Orders thresholds of either kind by value.
    pub fn compare(&self, other: &Self) -> Ordering {
        self.order().cmp(&other.order())
    }

    /// A number that orders as [`Self::compare`] does.
    pub(crate) fn order(self) -> i128 {
        let bits = (self.floor_f64() + 0.0).to_bits() as i64;
        // Flipping all but the sign of a negative float makes its bits ascend with it.
        let by_float = bits ^ (bits >> 63 & i64::MAX);
        (i128::from(by_float) << 64) + i128::from(self.floor_i64())
    }
}

/// Which present values go left.
#[derive(Clone, Debug, PartialEq)]
pub enum Rule {
    /// Numbers up to and including the threshold.
    AtMost(Threshold),
    /// These category codes, strictly ascending. A row with several codes goes left if any of
    /// them is here, and is never missing.
    Levels(Vec<u32>),
}

/// Which values count as missing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Missing {
    /// Nulls, NaN, and levels that training did not see.
    #[default]
    Null,
    /// Those and numbers within [`Self::ZERO_BAND`] of zero, as in some of LightGBM's trees.
    NullOrZero,
}

impl Missing {
    /// The largest number that LightGBM takes for zero.
    pub const ZERO_BAND: f64 = 1e-35_f32 as f64;
}

/// The question that a node asks of a row.
#[derive(Clone, Debug, PartialEq)]
pub struct Split {
    /// The feature's position.
    pub feature: u32,
    /// Which present values go left.
    pub rule: Rule,
    /// Which values count as missing.
    pub missing: Missing,
    /// Whether missing values go left.
    pub missing_left: bool,
}
