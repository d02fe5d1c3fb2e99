//! Integer sums by cell and fold. A cell is a level of one category, or a pair of levels of two.

use bytemuck::Pod;
use foldhash::HashMap;
use sapwood_core::Column;
use sapwood_core::site::Store;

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
    /// The cell of each of the site's rows.
    pub cells: Store<u32>,
    /// For each cell, the rows in each fold.
    counts: Vec<[u32; FOLDS]>,
    weights: Vec<[i64; FOLDS]>,
}

impl<'a> Tally<'a> {
    pub fn new(sources: &[&Column<'_>], rows: &'a Rows) -> Self {
        Self::within(sources, rows, usize::MAX).expect("no table has that many cells")
    }

    /// `None` if more than `most` cells have rows.
    pub fn within(sources: &[&Column<'_>], rows: &'a Rows, most: usize) -> Option<Self> {
        let (site, mut keys, mut known) = (&rows.site, Vec::new(), HashMap::default());
        let cell = |&row: &u32| {
            let cell = *known.entry(key(sources, row as usize)).or_insert_with_key(|&key| {
                keys.push(key);
                keys.len() as u32 - 1
            });
            (keys.len() <= most).then_some(cell)
        };
        let mut cells = rows.collect(rows.positions.iter().map_while(cell));
        if site.any(keys.len() > most) {
            return None;
        }
        if site.is_shared() {
            let own = keys.clone();
            keys = site.gather(keys);
            keys.sort_unstable();
            keys.dedup();
            let place = |key: &u64| keys.partition_point(|other| other < key) as u32;
            let places: Vec<u32> = own.iter().map(place).collect();
            cells.iter_mut().for_each(|cell| *cell = places[*cell as usize]);
        }
        (keys.len() <= most).then(|| {
            let mut tally = Self { rows, keys, cells, counts: Vec::new(), weights: Vec::new() };
            tally.counts = tally.sums(std::iter::repeat(1));
            tally.weights = tally.sums(rows.weights.iter().copied());
            tally
        })
    }

    pub fn rows(&self) -> &Rows {
        self.rows
    }

    fn places(&self) -> impl Iterator<Item = (usize, usize)> {
        self.cells.iter().zip(&*self.rows.folds).map(|(&cell, &fold)| (cell as usize, fold.into()))
    }

    fn sums<T: Pod + Default + std::ops::AddAssign>(
        &self,
        values: impl Iterator<Item = T>,
    ) -> Vec<[T; FOLDS]> {
        let mut sums = vec![[T::default(); FOLDS]; self.keys.len()];
        self.places().zip(values).for_each(|((cell, fold), value)| sums[cell][fold] += value);
        self.rows.site.add(sums.as_flattened_mut());
        sums
    }

    /// The rows of each cell. They are not weighted, since a weight may tell a row's target.
    pub fn counts(&self) -> impl Iterator<Item = u32> {
        self.counts.iter().map(|folds| folds.iter().sum())
    }

    /// For each row, the other rows in its cell: where rows have groups, those of other groups,
    /// as estimated from the other folds.
    pub fn other_rows(&self) -> impl Iterator<Item = f32> {
        let others = |(cell, fold): (usize, usize)| {
            let (all, own) = (self.counts[cell].iter().sum::<u32>(), self.counts[cell][fold]);
            match self.rows.is_grouped {
                true => (all - own) as f32 * FOLDS as f32 / (FOLDS - 1) as f32,
                false => (all - 1) as f32,
            }
        };
        self.places().map(others)
    }

    /// An output's mean in each cell, in steps.
    pub fn means(&self, output: usize, smoothing: f32) -> Vec<i32> {
        let sums = self.sums(self.rows.signals[output].iter().copied());
        let cells = sums.iter().zip(&self.weights);
        cells.map(|(sums, weights)| mean(total(sums), total(weights), smoothing)).collect()
    }

    /// For each row, an output's mean over the rows of its cell in the other folds.
    pub fn out_of_fold(&self, output: usize, smoothing: f32) -> Store<f32> {
        let sums = self.sums(self.rows.signals[output].iter().copied());
        let others = |folds: &[i64; FOLDS], own: usize| total(folds) - folds[own];
        let value = |(cell, fold): (usize, usize)| {
            mean(others(&sums[cell], fold), others(&self.weights[cell], fold), smoothing) as f32
                * STEP
        };
        self.rows.collect(self.places().map(value))
    }

    /// [`Self::out_of_fold`] for every output, with the usual smoothing.
    pub fn trial(&self) -> Vec<Store<f32>> {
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
