//! Turns raw rows into a block of bins.

use std::ops::Range;

use sapwood_core::simd::Level;
use sapwood_core::site::Site;
use sapwood_core::{Column, Features};

use super::block::{Block, SparseBins};
use super::feature::{FIRST_LEVEL_BIN, MEMBER_BIN, MISSING_BIN, RARE_BIN, Scheme, Storage};
use super::ladder::Ladder;
use super::layout::Layout;

/// Rows binned one feature after another. That many rows of a row-major matrix stay in cache.
const RUN_ROWS: usize = 256;
const UNUSED: u32 = u32::MAX;

/// How to bin one of the caller's dense columns.
enum Reader {
    Number { feature: usize, ladder: Box<Ladder> },
    Category { feature: usize, bin_of_level: Vec<u32> },
    Members { feature_of_level: Vec<u32> },
}

pub(super) struct Binner<'a> {
    level: Level,
    layout: &'a Layout,
    /// (source, reader).
    readers: Vec<(usize, Reader)>,
    sparse_columns: Vec<SparseColumn>,
    /// Those of all the sparse columns. Packed, they stay in cache for thousands of columns.
    sparse_thresholds: Vec<f64>,
}

#[derive(Clone)]
struct SparseColumn {
    feature: u32,
    thresholds: Range<usize>,
}

impl<'a> Binner<'a> {
    pub fn new(level: Level, layout: &'a Layout, training: &Features<'_>) -> Self {
        let columns = training.columns();
        let mut readers: Vec<(usize, Reader)> = Vec::new();
        let unused = SparseColumn { feature: UNUSED, thresholds: 0..0 };
        let mut sparse_columns = vec![unused; training.count() - columns.len()];
        let mut sparse_thresholds = Vec::new();
        for (feature, binned) in layout.features.iter().enumerate() {
            let source = binned.source;
            match (&binned.scheme, columns.get(source)) {
                (Scheme::Number(thresholds), None) => {
                    let first = sparse_thresholds.len();
                    sparse_thresholds.extend(thresholds.iter().map(|it| it.floor_f64()));
                    let thresholds = first..sparse_thresholds.len();
                    sparse_columns[source - columns.len()] =
                        SparseColumn { feature: feature as u32, thresholds };
                }
                (Scheme::Number(thresholds), _) => {
                    readers.push((
                        source,
                        Reader::Number { feature, ladder: Box::new(Ladder::new(thresholds)) },
                    ));
                }
                (Scheme::Category { levels: kept, .. }, Some(&Column::Levels { levels, .. })) => {
                    let mut bin_of_level = vec![RARE_BIN as u32; levels as usize];
                    for (bin, &level) in (FIRST_LEVEL_BIN as u32..).zip(kept) {
                        bin_of_level[level as usize] = bin;
                    }
                    readers.push((source, Reader::Category { feature, bin_of_level }));
                }
                (&Scheme::Member(level), Some(Column::LevelSets(sets))) => {
                    if readers.last().is_none_or(|(last, _)| *last != source) {
                        let feature_of_level = vec![UNUSED; sets.levels() as usize];
                        readers.push((source, Reader::Members { feature_of_level }));
                    }
                    if let Some((_, Reader::Members { feature_of_level })) = readers.last_mut() {
                        feature_of_level[level as usize] = feature as u32;
                    }
                }
                _ => unreachable!("a scheme has the kind of its column"),
            }
        }
        Self { level, layout, readers, sparse_columns, sparse_thresholds }
    }

    /// Bins `rows` of a table whose features have the kinds of the training table's.
    pub fn block(
        &self,
        features: &Features<'_>,
        rows: Range<usize>,
        validation_set: Option<usize>,
        site: &Site,
    ) -> Block {
        let mut block = Block {
            validation_set,
            bytes: vec![0; self.layout.byte_columns * rows.len()].into(),
            wide: vec![0; self.layout.wide_columns * rows.len()].into(),
            rows,
            panels: Vec::new(),
            sparse: SparseBins::default(),
        };
        self.bin_dense(features, &mut block);
        let has_sets = |(_, reader): &(usize, Reader)| matches!(reader, Reader::Members { .. });
        if features.sparse().is_some() || self.readers.iter().any(has_sets) {
            self.bin_entries(features, &mut block);
        }
        Block { bytes: site.keep(block.bytes), wide: site.keep(block.wide), ..block }
    }

    fn bin_dense(&self, features: &Features<'_>, block: &mut Block) {
        let mut buffer = [0; RUN_ROWS];
        for offset in (0..block.rows.len()).step_by(RUN_ROWS) {
            let start = block.rows.start + offset;
            let bins = &mut buffer[..RUN_ROWS.min(block.rows.end - start)];
            for (source, reader) in &self.readers {
                let feature = match (reader, &features.columns()[*source]) {
                    (Reader::Number { feature, ladder }, column) => {
                        ladder.bin_rows(self.level, column, start, bins);
                        feature
                    }
                    (Reader::Category { feature, bin_of_level }, Column::Levels { codes, .. }) => {
                        for (row, bin) in (start..).zip(&mut *bins) {
                            let known = bin_of_level.get(codes[row] as usize);
                            *bin = known.copied().unwrap_or(MISSING_BIN as u32);
                        }
                        feature
                    }
                    _ => continue,
                };
                block.store(self.layout.features[*feature].storage, offset, bins);
            }
        }
    }

    /// Bins the sparse matrix and the sets of levels, which store only some (row, feature) pairs.
    fn bin_entries(&self, features: &Features<'_>, block: &mut Block) {
        let is_listed = |source: usize| {
            matches!(features.columns().get(source), None | Some(Column::LevelSets(_)))
        };
        for feature in &self.layout.features {
            if is_listed(feature.source) && feature.storage.panel_bytes() > 0 {
                let absent = vec![feature.scheme.absent_bin() as u32; block.rows.len()];
                block.store(feature.storage, 0, &absent);
            }
        }

        let mut sparse = SparseBins { row_starts: vec![0], ..SparseBins::default() };
        for (offset, row) in block.rows.clone().enumerate() {
            let mut enter =
                |feature: u32, bin: usize| match self.layout.sparse_cells.get(feature as usize) {
                    None => {}
                    Some(Some(cells)) if cells.start + bin as u32 == cells.absent.get() => {}
                    Some(Some(cells)) => {
                        sparse.by_row.push(cells.start + bin as u32);
                        sparse.by_cell.push((cells.start + bin as u32, offset as u16));
                    }
                    Some(None) => {
                        block.store(
                            self.layout.features[feature as usize].storage,
                            offset,
                            &[bin as u32],
                        );
                    }
                };
            for (source, reader) in &self.readers {
                if let (Reader::Members { feature_of_level }, Column::LevelSets(sets)) =
                    (reader, &features.columns()[*source])
                {
                    let known =
                        sets.row(row).iter().filter_map(|&it| feature_of_level.get(it as usize));
                    known.for_each(|&feature| enter(feature, MEMBER_BIN));
                }
            }
            for (column, value) in features.sparse().iter().flat_map(|matrix| matrix.row(row)) {
                let SparseColumn { feature, thresholds } = self.sparse_columns[column].clone();
                let below = self.sparse_thresholds[thresholds].partition_point(|&it| it < value);
                enter(feature, if value.is_nan() { MISSING_BIN } else { 1 + below });
            }
            sparse.row_starts.push(sparse.by_row.len());
        }
        radsort::sort_by_key(&mut sparse.by_cell, |entry| entry.0);
        sparse.by_row.shrink_to_fit();
        sparse.by_cell.shrink_to_fit();
        block.sparse = sparse;
    }
}

impl Block {
    #[inline]
    fn store(&mut self, storage: Storage, offset: usize, bins: &[u32]) {
        let rows = self.rows.len();
        match storage {
            Storage::Bytes(column) => {
                let stored = &mut self.bytes[column * rows + offset..];
                stored.iter_mut().zip(bins).for_each(|(stored, &bin)| *stored = bin as u8);
            }
            Storage::Wide(column) => {
                let stored = &mut self.wide[column * rows + offset..];
                stored.iter_mut().zip(bins).for_each(|(stored, &bin)| *stored = bin as u16);
            }
            Storage::Sparse { .. } => unreachable!("sparse features have no column"),
        }
    }
}
