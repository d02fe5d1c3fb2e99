//! Statistics as integers.
//!
//! A histogram cell is two 64-bit lanes, added with one vector instruction. The first is a
//! gradient. The second is a Hessian, shifted up to leave room for an exact count of rows. Each
//! lane has its own power-of-two quantum, as fine as the sum over all rows allows. Integer sums
//! are the same in any order, and these are precise enough to set leaf values from.

use bytemuck::{Pod, Zeroable};
use sapwood_core::loss::Curvature;
use sapwood_core::math::{power_of_two_below, round_to_integer};
use smallvec::SmallVec;

/// The lanes of a plane: one output's cell, or a cache line of four.
pub(crate) const NARROW: usize = 2;
pub(crate) const BROAD: usize = 8;

/// Sums stay below 2^51, where they convert to floats exactly and cheaply.
const SUM_BITS: u32 = 51;

/// The summed lanes of some rows, plane after plane.
pub(crate) type Sums = SmallVec<[i64; NARROW]>;

/// Which statistics one tree has.
///
/// Output `k` has its gradient in lane `2k`. The [`Curvature`]'s entries fill the lanes between
/// those, and then follow them. Lanes are stored in planes, each a histogram of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Shape {
    pub outputs: usize,
    pub curvature: Curvature,
    /// [`NARROW`] or [`BROAD`].
    pub plane_lanes: usize,
    pub planes: usize,
}

impl Shape {
    pub fn new(outputs: usize, curvature: Curvature) -> Self {
        let plane_lanes = if outputs == 1 { NARROW } else { BROAD };
        let planes = (outputs + curvature.entries(outputs)).div_ceil(plane_lanes);
        Self { outputs, curvature, plane_lanes, planes }
    }

    pub fn lanes(&self) -> usize {
        self.planes * self.plane_lanes
    }

    /// The lane of one of the curvature's entries.
    #[inline(always)]
    pub fn entry_lane(&self, entry: usize) -> usize {
        entry + self.outputs.min(entry + 1)
    }

    /// The lane that couples two different outputs under a full Hessian.
    pub fn coupling_lane(&self, one: usize, other: usize) -> usize {
        let (low, high) = (one.min(other), one.max(other));
        self.entry_lane(low * (2 * self.outputs - low - 1) / 2 + high - low - 1)
    }

    /// The lanes whose sum is an output's entry on the Hessian's diagonal.
    pub fn diagonal_lanes(&self, output: usize) -> impl Iterator<Item = usize> {
        let is_full = self.curvature == Curvature::Full;
        (0..if is_full { self.outputs - 1 } else { 1 }).map(move |other| match is_full {
            true => self.coupling_lane(output, other + usize::from(other >= output)),
            false => self.entry_lane(output),
        })
    }
}

/// A mergeable bound on the summed sizes of one lane's values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C, packed(4))]
pub(crate) struct Extent {
    /// The bits of the largest size, which order as the sizes do, with NaN on top.
    largest: u32,
    /// The sum of the sizes, each rounded to a multiple of `1 / TICKS`.
    ticks: u128,
}

const TICKS: f64 = (1 << 14) as f64;
/// Smaller sizes round to ticks in single precision, which is twice as quick.
const LARGEST_IN_SINGLE: f32 = (1 << 8) as f32;
/// Larger sizes do not round to ticks.
const LARGEST_TICKED: f32 = (1 << 30) as f32;

impl Extent {
    /// Takes in at most 512 values.
    #[inline(always)]
    pub fn include(&mut self, values: &[f32]) {
        const ROUNDER: f32 = (1 << 23) as f32;
        let (mut largest, mut ticks) = (0, 0u32);
        for value in values {
            largest = largest.max(value.abs().to_bits());
            let rounded = value.abs() * TICKS as f32 + ROUNDER;
            ticks = ticks.wrapping_add(rounded.to_bits().wrapping_sub(ROUNDER.to_bits()));
        }
        let in_double = |value: &f32| round_to_integer(f64::from(value.abs()) * TICKS) as u64;
        let ticks = if largest < LARGEST_IN_SINGLE.to_bits() {
            ticks.into()
        } else {
            values.iter().map(in_double).fold(0, u64::wrapping_add)
        };
        self.merge(Self { largest, ticks: ticks.into() });
    }

    #[inline(always)]
    pub fn merge(&mut self, other: Self) {
        self.largest = self.largest.max(other.largest);
        self.ticks += other.ticks;
    }

    pub fn is_finite(self) -> bool {
        f32::from_bits(self.largest).is_finite()
    }

    /// The largest size alone would waste bits when a few rows dwarf the rest, and the ticks
    /// alone when all rows are tiny.
    fn sum_bound(self, rows: usize) -> f64 {
        let largest = f32::from_bits(self.largest);
        let by_ticks = (self.ticks + rows as u128) as f64 / TICKS;
        let by_largest = f64::from(largest) * rows as f64;
        if largest < LARGEST_TICKED { by_largest.min(by_ticks) } else { by_largest }
    }
}

/// How one tree's stored derivatives become lanes.
#[derive(Clone, Debug)]
pub(crate) struct Scale {
    /// The stored value that one step of each lane stands for.
    pub quanta: SmallVec<[f64; NARROW]>,
    /// The low bits of every odd lane, which count rows.
    pub count_bits: u32,
}

impl Scale {
    /// The finest scale at which no sum over `rows` rows overflows.
    pub fn new(extents: &[Extent], rows: usize) -> Self {
        let count_bits = rows.ilog2() + 1;
        let quantum = |(lane, extent): (usize, &Extent)| {
            let bits = if lane % 2 == 0 { SUM_BITS } else { SUM_BITS.min(63 - count_bits) };
            // Rounding adds up to one step a row.
            let steps = ((1u64 << bits) - 1 - rows as u64) as f64;
            2.0 * power_of_two_below(extent.sum_bound(rows).max(1e-45) / steps)
        };
        Self { quanta: extents.iter().enumerate().map(quantum).collect(), count_bits }
    }

    /// The rows that `lanes` sum.
    #[inline(always)]
    pub fn rows(&self, lanes: &[i64]) -> u32 {
        (lanes[1] & ((1 << self.count_bits) - 1)) as u32
    }

    /// The steps in a lane, without any count.
    #[inline(always)]
    pub fn steps(&self, lane: usize, value: i64) -> i64 {
        value >> (self.count_bits * (lane % 2) as u32)
    }

    /// The constants for eight consecutive stored values of a plane.
    pub fn quantiser(&self, plane: usize, plane_lanes: usize) -> Quantiser {
        let quanta = &self.quanta[plane * plane_lanes..][..plane_lanes];
        Quantiser {
            factors: std::array::from_fn(|lane| 1.0 / quanta[lane % plane_lanes]),
            shifts: std::array::from_fn(|lane| i64::from(self.count_bits) * (lane % 2) as i64),
        }
    }
}

/// Turns eight stored values at a time into lanes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Quantiser {
    pub factors: [f64; BROAD],
    pub shifts: [i64; BROAD],
}

impl Quantiser {
    /// Hessians round up, since one that is too small makes a step too long.
    pub const NUDGES: [f64; BROAD] = [0.0, 0.499, 0.0, 0.499, 0.0, 0.499, 0.0, 0.499];
    pub const COUNTS: [i64; BROAD] = [0, 1, 0, 1, 0, 1, 0, 1];
}
