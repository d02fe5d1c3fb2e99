//! Places the features in blocks of rows and in histograms.

use std::ops::Range;

use super::feature::{BinnedFeature, Scheme, Storage, Test};
use crate::{Rule, Split};

/// A panel's row is half a cache line and one vector register.
pub(crate) const PANEL_BYTES: usize = 32;
/// A feature's cells start on a cache line.
pub(crate) const CELL_ALIGNMENT: usize = 4;
/// Spare cells after each group. Any byte can then index from any feature's first cell, and a
/// vector can be read from its last, without a bounds check.
pub(crate) const SPARE_CELLS: usize = 256;

/// Features whose histograms are summed in one pass over the rows.
#[derive(Clone, Debug)]
pub(crate) struct Group {
    /// Two-byte features come first.
    pub features: Vec<usize>,
    /// Its cells in a histogram, the spare ones included.
    pub cells: Range<usize>,
    /// The bytes in each row of the group's panel, or `None` for the sparse group.
    pub row_bytes: Option<usize>,
}

/// The binned features and their places. It is the same for every block and every shard.
#[derive(Clone, Debug)]
pub(crate) struct Layout {
    /// By ascending source, then level.
    pub features: Vec<BinnedFeature>,
    /// At least one panel, then the sparse group if any feature is sparse.
    pub groups: Vec<Group>,
    pub byte_columns: usize,
    pub wide_columns: usize,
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

        let mut panels = vec![(Vec::new(), 0)];
        for index in wide.into_iter().chain(bytes) {
            let width = features[index].storage.panel_bytes();
            match panels.last_mut() {
                Some((members, used)) if *used + width <= PANEL_BYTES => {
                    members.push(index);
                    *used += width;
                }
                _ => panels.push((vec![index], width)),
            }
        }
        let panels =
            panels.into_iter().map(|(members, used)| (members, Some(used.next_power_of_two())));
        let sparse = (!sparse.is_empty()).then_some((sparse, None));

        let mut end = 0;
        let place = |(members, row_bytes): (Vec<usize>, Option<usize>)| {
            let start = end;
            for &index in &members {
                let feature = &mut features[index];
                feature.cells = end..end + feature.scheme.bins().next_multiple_of(CELL_ALIGNMENT);
                end = feature.cells.end;
            }
            end += SPARE_CELLS;
            Group { features: members, cells: start..end, row_bytes }
        };
        let groups = panels.chain(sparse).map(place).collect();
        Self { features, groups, byte_columns, wide_columns }
    }

    /// The cells of a whole histogram.
    pub fn cells(&self) -> usize {
        self.groups.last().map_or(0, |group| group.cells.end)
    }

    /// The test that sends bins as `split` sends raw values, if there is one.
    pub fn test(&self, split: &Split) -> Option<Test> {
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
