//! Finds where values fall among sorted thresholds, sixteen comparisons at a time.

use fearless_simd::{dispatch, f32x16, f64x8, i64x8, prelude::*};
use fearless_simd_macros::simd;
use sapwood_core::simd::Level;
use sapwood_core::{Column, MISSING_INTEGER, Values};

use crate::Threshold;
use crate::aligned::prefetch;

/// A type that a number column can have.
pub(crate) trait Number: radsort::Key + Copy + PartialOrd + Send + Sync {
    /// No value is above it.
    const HIGHEST: Self;
    /// The largest value that is at most the threshold.
    fn floor(threshold: Threshold) -> Self;
    fn is_missing(self) -> bool;
    /// The value itself, without rounding.
    fn exact(self) -> Threshold;
    /// How many of a rung's thresholds are below the value.
    fn rank<S: Simd>(self, simd: S, rung: &[Self; RUNG]) -> u32;
}

macro_rules! rank_by {
    ($vector:ident) => {
        #[inline(always)]
        fn rank<S: Simd>(self, simd: S, rung: &[Self; RUNG]) -> u32 {
            let mut below = 0;
            for thresholds in rung.as_chunks().0 {
                below += $vector::load_array_ref(simd, thresholds)
                    .simd_lt(self)
                    .to_bitmask()
                    .count_ones();
            }
            below
        }
    };
}

macro_rules! float_numbers {
    ($($float:ty => $floor:ident $vector:ident),*) => {$(
        impl Number for $float {
            const HIGHEST: Self = Self::INFINITY;
            rank_by!($vector);

            fn floor(threshold: Threshold) -> Self {
                threshold.$floor()
            }

            #[inline(always)]
            fn is_missing(self) -> bool {
                self.is_nan()
            }

            fn exact(self) -> Threshold {
                Threshold::Float(f64::from(self) + 0.0)
            }
        }
    )*};
}
float_numbers!(f32 => floor_f32 f32x16, f64 => floor_f64 f64x8);

impl Number for i64 {
    const HIGHEST: Self = Self::MAX;
    rank_by!(i64x8);

    fn floor(threshold: Threshold) -> Self {
        threshold.floor_i64()
    }

    #[inline(always)]
    fn is_missing(self) -> bool {
        self == MISSING_INTEGER
    }

    fn exact(self) -> Threshold {
        let has_half_steps = self.unsigned_abs() < 1 << 52;
        if has_half_steps { Threshold::Float(self as f64) } else { Threshold::Integer(self) }
    }
}

const RUNG: usize = 16;

/// Thresholds in rungs of sixteen, padded with the highest value.
#[derive(Clone, Debug)]
struct Rungs<T> {
    /// The last threshold of each of the first sixteen rungs.
    ends: [T; RUNG],
    rungs: Vec<[T; RUNG]>,
}

impl<T: Number> Rungs<T> {
    fn new(thresholds: &[Threshold]) -> Self {
        let at = |index: usize| thresholds.get(index).map_or(T::HIGHEST, |&value| T::floor(value));
        let rung = |rung: usize| std::array::from_fn(|step| at(rung * RUNG + step));
        Self {
            ends: std::array::from_fn(|rung| at(rung * RUNG + RUNG - 1)),
            rungs: (0..=thresholds.len() / RUNG).map(rung).collect(),
        }
    }

    fn bin(&self, value: T) -> u32 {
        let below = self.rungs.as_flattened().partition_point(|&threshold| threshold < value);
        below as u32 + u32::from(!value.is_missing())
    }
}

#[simd]
fn bin_run<S: Simd, T: Number>(
    simd: S,
    rungs: &Rungs<T>,
    values: &Values<'_, T>,
    start: usize,
    bins: &mut [u32],
) {
    let (values, ends) = (values.view(), rungs.ends);
    let read = |row: usize| {
        // In a row-major matrix these are the values of features to come.
        prefetch(std::slice::from_ref(&values[row]), 128 / size_of::<T>());
        values[row]
    };
    let rows = (start..start + bins.len()).zip(bins);
    match *rungs.rungs.as_slice() {
        [only] => {
            for (row, bin) in rows {
                let value = read(row);
                *bin = value.rank(simd, &only) + u32::from(!value.is_missing());
            }
        }
        ref several if several.len() <= RUNG => {
            for (row, bin) in rows {
                let value = read(row);
                let rung = value.rank(simd, &ends);
                let below = rung * RUNG as u32 + value.rank(simd, &several[rung as usize]);
                *bin = below + u32::from(!value.is_missing());
            }
        }
        _ => rows.for_each(|(row, bin)| *bin = rungs.bin(values[row])),
    }
}

/// Ascending thresholds, ready for a column of any number type.
///
/// Bin 0 is missing, and bin `i + 1` holds the values above exactly `i` thresholds.
#[derive(Clone, Debug)]
pub(crate) struct Ladder {
    single: Rungs<f32>,
    double: Rungs<f64>,
    integer: Rungs<i64>,
}

impl Ladder {
    pub fn new(thresholds: &[Threshold]) -> Self {
        Self {
            single: Rungs::new(thresholds),
            double: Rungs::new(thresholds),
            integer: Rungs::new(thresholds),
        }
    }

    /// The bin of one float.
    pub fn bin_of(&self, value: f64) -> u32 {
        self.double.bin(value)
    }

    /// Bins the rows of a number column from `start` on.
    pub fn bin_rows(&self, level: Level, column: &Column<'_>, start: usize, bins: &mut [u32]) {
        match column {
            Column::F32(values) => {
                dispatch!(level, simd => bin_run(simd, &self.single, values, start, bins));
            }
            Column::F64(values) => {
                dispatch!(level, simd => bin_run(simd, &self.double, values, start, bins));
            }
            Column::I64(values) => {
                dispatch!(level, simd => bin_run(simd, &self.integer, values, start, bins));
            }
            Column::Levels { .. } | Column::LevelSets(_) => unreachable!("kinds were checked"),
        }
    }
}
