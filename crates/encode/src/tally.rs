//! Integer sums by cell and fold. A cell is a level of one category, or a pair of levels of two.

use foldhash::HashMap;
use sapwood_core::Column;

use crate::rows::{FOLDS, ONE, Rows};

/// The weight, in rows, of the overall mean in a cell's, unless the levels explain very much.
pub(crate) const SMOOTHING: f32 = 10.0;

/// Means are whole multiples of this share of a standard deviation.
pub(crate) const STEP: f32 = 1.0 / 4096.0;

/// The number that stands for a row's cell. A missing level is one of its own.
#[inline]
pub(crate) fn key(sources: &[&Column<'_>], row: usize) -> u64 {
    sources.iter().fold(0, |key, source| match source {
        Column::Levels { codes, levels } => {
            key * (u64::from(*levels) + 1) + u64::from(codes[row].min(*levels))
        }
        _ => key,
    })
}

pub(crate) struct Tally<'a> {
    rows: &'a Rows,
    /// The key of each cell that has rows.
    pub keys: Vec<u64>,
    /// The cell of each row.
    pub cells: Vec<u32>,
    /// For each cell, the rows in each fold.
    counts: Vec<[u32; FOLDS]>,
    weights: Vec<[i64; FOLDS]>,
}

impl<'a> Tally<'a> {
    pub fn new(sources: &[&Column<'_>], rows: &'a Rows) -> Self {
        let (mut keys, mut known) = (Vec::new(), HashMap::default());
        let cell = |&row: &usize| {
            *known.entry(key(sources, row)).or_insert_with_key(|&key| {
                keys.push(key);
                keys.len() as u32 - 1
            })
        };
        let cells = rows.positions.iter().map(cell).collect();
        let mut tally = Self { rows, keys, cells, counts: Vec::new(), weights: Vec::new() };
        tally.counts = tally.sums(std::iter::repeat(1));
        tally.weights = tally.sums(rows.weights.iter().copied());
        tally
    }

    fn places(&self) -> impl Iterator<Item = (usize, usize)> {
        self.cells.iter().zip(&self.rows.folds).map(|(&cell, &fold)| (cell as usize, fold.into()))
    }

    fn sums<T: Copy + Default + std::ops::AddAssign>(
        &self,
        values: impl Iterator<Item = T>,
    ) -> Vec<[T; FOLDS]> {
        let mut sums = vec![[T::default(); FOLDS]; self.keys.len()];
        self.places().zip(values).for_each(|((cell, fold), value)| sums[cell][fold] += value);
        sums
    }

    /// The rows of each cell. They are not weighted, since a weight may tell a row's target.
    pub fn counts(&self) -> impl Iterator<Item = u32> {
        self.counts.iter().map(|folds| folds.iter().sum())
    }

    /// For each row, the other rows in its cell: where rows have groups, those of other groups,
    /// as estimated from the other folds.
    pub fn other_rows(&self) -> Vec<f32> {
        let others = |(cell, fold): (usize, usize)| {
            let (all, own) = (self.counts[cell].iter().sum::<u32>(), self.counts[cell][fold]);
            match self.rows.is_grouped {
                true => (all - own) as f32 * FOLDS as f32 / (FOLDS - 1) as f32,
                false => (all - 1) as f32,
            }
        };
        self.places().map(others).collect()
    }

    /// An output's mean in each cell, in steps.
    pub fn means(&self, output: usize, smoothing: f32) -> Vec<i32> {
        let sums = self.sums(self.rows.signals[output].iter().copied());
        let cells = sums.iter().zip(&self.weights);
        cells.map(|(sums, weights)| mean(total(sums), total(weights), smoothing)).collect()
    }

    /// For each row, an output's mean over the rows of its cell in the other folds.
    pub fn out_of_fold(&self, output: usize, smoothing: f32) -> Vec<f32> {
        let sums = self.sums(self.rows.signals[output].iter().copied());
        let others = |folds: &[i64; FOLDS], own: usize| total(folds) - folds[own];
        let value = |(cell, fold): (usize, usize)| {
            mean(others(&sums[cell], fold), others(&self.weights[cell], fold), smoothing) as f32
                * STEP
        };
        self.places().map(value).collect()
    }

    /// [`Self::out_of_fold`] for every output, with the usual smoothing.
    pub fn trial(&self) -> Vec<Vec<f32>> {
        (0..self.rows.signals.len()).map(|output| self.out_of_fold(output, SMOOTHING)).collect()
    }
}

fn total(folds: &[i64; FOLDS]) -> i64 {
    folds.iter().sum()
}

fn mean(sum: i64, weight: i64, smoothing: f32) -> i32 {
    let steps = sum as f64 / ((weight as f64 + f64::from(smoothing) * ONE) * ONE * f64::from(STEP));
    (steps + 0.5_f64.copysign(steps)) as i32
}
