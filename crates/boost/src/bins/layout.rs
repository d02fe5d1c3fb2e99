//! Places the features in blocks of rows and in histograms.

use std::num::NonZeroU32;

use super::feature::{BinnedFeature, Scheme, Storage, Test};
use super::panel::Group;
use crate::{Missing, Rule, Split};

/// A feature's cells start on a cache line.
pub(super) const CELL_ALIGNMENT: usize = 4;

/// The binned features and their places. It is the same for every block and every shard.
#[derive(Clone, Debug)]
pub(crate) struct Layout {
    /// By ascending source, then level.
    pub features: Vec<BinnedFeature>,
    /// For each feature, its cells if it is sparse. Each node reads these for thousands of features,
    /// which would not stay in cache themselves.
    pub sparse_cells: Vec<Option<SparseCells>>,
    /// The features by ascending cell: sparse ones, then those of two bytes, then the rest.
    pub(super) order: Vec<usize>,
    /// Consecutive runs of that order. They are chosen once the rows are binned.
    pub groups: Vec<Group>,
    /// The cells of one plane of a histogram. The last few only let a vector be read from any
    /// feature's end.
    cells: usize,
    pub byte_columns: usize,
    pub wide_columns: usize,
}

/// The cells of a sparse feature, which are also its tallies.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SparseCells {
    pub start: u32,
    pub absent: NonZeroU32,
    pub end: u32,
}

impl SparseCells {
    fn of(feature: &BinnedFeature) -> Option<Self> {
        let Storage::Sparse { absent_bin } = feature.storage else { return None };
        let (start, end) = (feature.cells.start as u32, feature.cells.end as u32);
        Some(Self { start, absent: NonZeroU32::new(start + absent_bin as u32)?, end })
    }
}

impl Storage {
    /// The bytes that a feature takes in its panel's row.
    pub fn panel_bytes(self) -> usize {
        match self {
            Self::Bytes(_) => 1,
            Self::Wide(_) => 2,
            Self::Sparse { .. } => 0,
        }
    }
}

impl Layout {
    pub(super) fn new(mut features: Vec<BinnedFeature>) -> Self {
        let (mut bytes, mut wide, mut sparse) = (Vec::new(), Vec::new(), Vec::new());
        for (index, feature) in features.iter_mut().enumerate() {
            match &mut feature.storage {
                Storage::Bytes(column) => {
                    *column = bytes.len();
                    bytes.push(index);
                }
                Storage::Wide(column) => {
                    *column = wide.len();
                    wide.push(index);
                }
                Storage::Sparse { .. } => sparse.push(index),
            }
        }
        let (byte_columns, wide_columns) = (bytes.len(), wide.len());

        let order = [sparse, wide, bytes].concat();
        let mut end = 0;
        for &index in &order {
            let feature = &mut features[index];
            feature.cells = end..end + feature.scheme.bins().next_multiple_of(CELL_ALIGNMENT);
            end = feature.cells.end;
        }
        Self {
            sparse_cells: features.iter().map(SparseCells::of).collect(),
            features,
            order,
            groups: Vec::new(),
            cells: end + CELL_ALIGNMENT,
            byte_columns,
            wide_columns,
        }
    }

    pub fn cells(&self) -> usize {
        self.cells
    }

    /// The test that sends bins as `split` sends raw values, if there is one.
    pub fn test(&self, split: &Split) -> Option<Test> {
        if split.missing != Missing::Null {
            return None;
        }
        let level = match &split.rule {
            Rule::Levels(levels) => levels.first().copied(),
            Rule::AtMost(_) => None,
        };
        let feature = self.features.partition_point(|feature| match feature.scheme {
            Scheme::Member(member) => {
                (feature.source, Some(member)) < (split.feature as usize, level)
            }
            _ => feature.source < split.feature as usize,
        });
        let found = self.features.get(feature).filter(|it| it.source == split.feature as usize)?;
        Some(Test { feature, left: found.left_bins(split)?, missing_left: split.missing_left })
    }
}
