//! Finds where values fall among sorted thresholds, sixteen comparisons at a time.

use std::ops::Range;

use fearless_simd::{dispatch, f32x16, f64x8, i64x8, prelude::*};
use fearless_simd_macros::simd;
use ndarray::ArrayView1;
use sapwood_core::simd::{Level, prefetch_at};
use sapwood_core::{Column, MISSING_INTEGER, Values};

use crate::Threshold;

/// A type that a number column can have.
pub(crate) trait Number: radsort::Key + Copy + PartialOrd + Send + Sync {
    /// No value is above it.
    const HIGHEST: Self;
    /// The largest value that is at most the threshold.
    fn floor(threshold: Threshold) -> Self;
    fn is_missing(self) -> bool;
    /// The value itself, without rounding.
    fn exact(self) -> Threshold;
    /// One bit for each of sixteen values: whether it is below this one, or `OR_EQUAL` to it.
    fn above<S: Simd, const OR_EQUAL: bool>(self, simd: S, values: &[Self; RUNG]) -> u64;

    /// How many of a rung's thresholds are below the value.
    #[inline(always)]
    fn rank<S: Simd>(self, simd: S, rung: &[Self; RUNG]) -> u32 {
        self.above::<S, false>(simd, rung).count_ones()
    }
}

macro_rules! compare_by {
    ($vector:ident) => {
        #[inline(always)]
        fn above<S: Simd, const OR_EQUAL: bool>(self, simd: S, values: &[Self; RUNG]) -> u64 {
            let mut bits = 0;
            for (part, values) in values.as_chunks().0.iter().enumerate() {
                let vector = $vector::load_array_ref(simd, values);
                let mask = if OR_EQUAL { vector.simd_le(self) } else { vector.simd_lt(self) };
                bits |= mask.to_bitmask() << (part * values.len());
            }
            bits
        }
    };
}

macro_rules! float_numbers {
    ($($float:ty => $floor:ident $vector:ident),*) => {$(
        impl Number for $float {
            const HIGHEST: Self = Self::INFINITY;
            compare_by!($vector);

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
    compare_by!(i64x8);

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
#[repr(align(64))]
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

    #[inline(always)]
    fn bin<S: Simd>(&self, simd: S, value: T) -> u32 {
        let below = match self.rungs.as_slice() {
            [only] => value.rank(simd, only),
            several if several.len() <= RUNG => {
                let rung = value.rank(simd, &self.ends);
                rung * RUNG as u32 + value.rank(simd, &several[rung as usize])
            }
            many => {
                let rung = many.partition_point(|rung| rung[RUNG - 1] < value);
                (rung * RUNG) as u32 + value.rank(simd, &many[rung])
            }
        };
        below + u32::from(!value.is_missing())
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
    let values = values.view();
    for (row, bin) in (start..).zip(bins) {
        *bin = rungs.bin(simd, read_ahead(&values, row));
    }
}

/// Writes the rows that are missing, those at most each threshold, and those that are present.
#[simd]
fn mask_run<S: Simd, T: Number + Default, const WORDS: usize>(
    simd: S,
    rungs: &Rungs<T>,
    values: &Values<'_, T>,
    rows: Range<usize>,
    masks: &mut [[u64; WORDS]],
) {
    let values = values.view();
    let mut run = [[[T::default(); RUNG]; 4]; WORDS];
    for (slot, row) in run.as_flattened_mut().as_flattened_mut().iter_mut().zip(rows) {
        *slot = read_ahead(&values, row);
    }
    // The rungs' padding makes the last limit the highest value.
    let limits = rungs.rungs.as_flattened();
    for (mask, limit) in masks[1..].iter_mut().zip(limits) {
        for (word, values) in mask.iter_mut().zip(&run) {
            *word = 0;
            for (part, values) in values.iter().enumerate() {
                *word |= limit.above::<S, true>(simd, values) << (RUNG * part);
            }
        }
    }
    masks[0] = masks[masks.len() - 1].map(|present| !present);
}

/// In a row-major matrix, what follows a value belongs to the features to come.
#[inline(always)]
fn read_ahead<T: Copy>(values: &ArrayView1<'_, T>, row: usize) -> T {
    prefetch_at(std::slice::from_ref(&values[row]), 128 / size_of::<T>());
    values[row]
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
    #[inline(always)]
    pub fn bin_of<S: Simd>(&self, simd: S, value: f64) -> u32 {
        self.double.bin(simd, value)
    }

    /// The bin of one row of a number column.
    #[inline(always)]
    pub fn bin_row<S: Simd>(&self, simd: S, column: &Column<'_>, row: usize) -> u32 {
        match column {
            Column::F32(values) => self.single.bin(simd, values[row]),
            Column::F64(values) => self.double.bin(simd, values[row]),
            Column::I64(values) => self.integer.bin(simd, values[row]),
            Column::Levels { .. } | Column::LevelSets(_) => unreachable!("kinds were checked"),
        }
    }

    /// Gives each bin a mask of the `rows` in it or, missing ones aside, below it, if the column
    /// holds floats and its thresholds are so few that comparing with each beats a search.
    #[inline(always)]
    pub fn try_masks<S: Simd, const WORDS: usize>(
        &self,
        simd: S,
        column: &Column<'_>,
        rows: Range<usize>,
        masks: &mut [[u64; WORDS]],
    ) -> bool {
        const VECTORS_A_SEARCH: usize = 5;
        match column {
            Column::F32(values) if masks.len() <= VECTORS_A_SEARCH * S::f32s::LEN => {
                mask_run(simd, &self.single, values, rows, masks);
            }
            Column::F64(values) if masks.len() <= VECTORS_A_SEARCH * S::f64s::LEN => {
                mask_run(simd, &self.double, values, rows, masks);
            }
            _ => return false,
        }
        true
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
