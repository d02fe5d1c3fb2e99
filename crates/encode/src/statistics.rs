//! The stored table of one category, or of a pair.

use foldhash::HashMap;
use sapwood_core::site::Store;
use sapwood_core::{Column, Error, Result};

use crate::tally::{STEP, Tally, key};

/// The cells that training saw: levels of a category, or pairs of levels of two.
#[derive(Clone, Debug, PartialEq)]
pub struct Cells {
    /// Ascending. A level counts as its code and a missing one as the number of levels; a pair's
    /// are the digits of one number.
    pub keys: Vec<u64>,
    /// The rows in each.
    pub counts: Vec<u32>,
    /// For each output that has one, the mean of each, in 4,096ths of a standard deviation.
    pub means: Vec<Vec<i32>>,
    /// The weight, in rows, of the overall mean in those.
    pub smoothing: f32,
}

/// The count and the means of a row's cell, in that order. All are 0 for an unseen cell.
#[derive(Clone, Debug, PartialEq)]
pub struct Statistics {
    sources: Vec<usize>,
    cells: Cells,
    positions: HashMap<u64, u32>,
}

impl Statistics {
    /// The unit of [`Cells::means`].
    pub const STEP: f32 = STEP;

    /// Checks that the parts agree.
    pub fn new(sources: Vec<usize>, cells: Cells) -> Result<Self> {
        let mut lengths = cells.means.iter().map(Vec::len).chain([cells.counts.len()]);
        let is_sound = matches!(sources.len(), 1 | 2)
            && sources.is_sorted_by(|a, b| a < b)
            && cells.keys.is_sorted_by(|a, b| a < b)
            && lengths.all(|length| length == cells.keys.len())
            && cells.smoothing.is_finite()
            && cells.smoothing > 0.0;
        match is_sound {
            true => Ok(Self::index(sources, cells)),
            false => Err(Error::Model("the statistics of a category make no sense".into())),
        }
    }

    /// With the means of the first `outputs` outputs.
    pub(crate) fn from_tally(
        sources: &[usize],
        tally: &Tally<'_>,
        outputs: usize,
        smoothing: f32,
    ) -> Self {
        fn ordered<T: Copy>(values: &[T], order: &[usize]) -> Vec<T> {
            order.iter().map(|&cell| values[cell]).collect()
        }
        let mut order: Vec<usize> = (0..tally.keys.len()).collect();
        order.sort_unstable_by_key(|&cell| tally.keys[cell]);
        let cells = Cells {
            keys: ordered(&tally.keys, &order),
            counts: ordered(&Vec::from_iter(tally.counts()), &order),
            means: (0..outputs).map(|it| ordered(&tally.means(it, smoothing), &order)).collect(),
            smoothing,
        };
        Self::index(sources.into(), cells)
    }

    fn index(sources: Vec<usize>, cells: Cells) -> Self {
        Self { sources, positions: cells.keys.iter().copied().zip(0..).collect(), cells }
    }

    /// The one or two features of categories, ascending.
    pub fn sources(&self) -> &[usize] {
        &self.sources
    }

    /// The table.
    pub fn cells(&self) -> &Cells {
        &self.cells
    }

    /// Gives each feature of rows that training did not see to `emit`.
    pub(crate) fn look_up(&self, sources: &[&Column<'_>], mut emit: impl FnMut(Vec<f32>)) {
        let found = |row| self.positions.get(&key(sources, row)).map_or(u32::MAX, |&cell| cell);
        let cells: Vec<u32> = (0..sources[0].rows()).map(found).collect();
        let cells = cells.iter().map(|&cell| cell as usize);
        let Cells { counts, means, .. } = &self.cells;
        emit(cells.clone().map(|cell| counts.get(cell).map_or(0.0, |&it| it as f32)).collect());
        for means in means {
            let mean = |cell: usize| means.get(cell).map_or(0.0, |&it| it as f32 * STEP);
            emit(cells.clone().map(mean).collect());
        }
    }

    /// The features of the tally's rows, none of which depends on the row's own target.
    ///
    /// In a warm start those rows may be more or fewer than the table's, so counts are brought to
    /// its scale, and a cell that it lacks is as unseen as it will be in prediction.
    pub(crate) fn out_of_fold(&self, tally: &Tally<'_>) -> Vec<Store<f32>> {
        let stored = |key| self.positions.get(key).map_or(0, |&it| self.cells.counts[it as usize]);
        let scale = |(key, count)| stored(key) as f32 / count as f32;
        let scales: Vec<f32> = tally.keys.iter().zip(tally.counts()).map(scale).collect();
        let scales = tally.cells.iter().map(|&cell| scales[cell as usize]);
        let counts = tally.other_rows().zip(scales.clone());
        let mut features = vec![tally.rows().collect(counts.map(|(count, scale)| count * scale))];
        for output in 0..self.cells.means.len() {
            let mut means = tally.out_of_fold(output, self.cells.smoothing);
            let unseen = means.iter_mut().zip(scales.clone()).filter(|&(_, scale)| scale == 0.0);
            unseen.for_each(|(mean, _)| *mean = 0.0);
            features.push(means);
        }
        features
    }
}
