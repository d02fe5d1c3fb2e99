//! Whole columns that are filled a block at a time.

use std::ops::Range;

use bytemuck::Pod;
use ndarray::{ArrayViewMut1, s};
use sapwood_boost::Data;
use sapwood_core::site::{Shelf, Site, Store};
use sapwood_core::{Column, Features, Labels, LevelSets, MISSING_INTEGER, Values, threads};

use crate::{Error, Result};

/// So many rows of a row-major block stay in cache while its columns are copied in turn.
const RUN_ROWS: usize = 2048;

/// The types of number that a feature has had, one bit for each.
#[derive(Clone, Copy, Default, Pod, bytemuck::Zeroable)]
#[repr(transparent)]
pub(super) struct NumberTypes(u8);

impl NumberTypes {
    const F32: u8 = 1;
    const I64: u8 = 2;

    pub fn of(column: &Column<'_>) -> Self {
        Self(match column {
            Column::F32(_) => Self::F32,
            Column::I64(_) => Self::I64,
            _ => Self::F32 | Self::I64,
        })
    }

    pub fn merge(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

enum Feature {
    F32(Store<f32>),
    F64(Store<f64>),
    I64(Store<i64>),
    Levels(Store<u32>, u32),
    /// Each block's sets. They stay in memory.
    LevelSets(Vec<(usize, LevelSets)>, u32),
}

impl Feature {
    fn new(like: &Column<'_>, types: NumberTypes, rows: usize, site: &Site) -> Self {
        match (like, types.0) {
            (Column::Levels { levels, .. }, _) => Self::Levels(site.zeroed(rows), *levels),
            (Column::LevelSets(sets), _) => Self::LevelSets(Vec::new(), sets.levels()),
            (_, NumberTypes::F32) => Self::F32(site.zeroed(rows)),
            (_, NumberTypes::I64) => Self::I64(site.zeroed(rows)),
            _ => Self::F64(site.zeroed(rows)),
        }
    }

    /// Copies some `rows` of a block that starts at row `first`. Fails if the types disagree.
    fn fill(&mut self, first: usize, block: &Column<'_>, rows: Range<usize>) -> Option<()> {
        fn copy<T: Pod, U: Copy>(
            to: &mut [T],
            from: &Values<'_, U>,
            rows: Range<usize>,
            convert: impl Fn(U) -> T,
        ) {
            let mut to = ArrayViewMut1::from(&mut to[rows.clone()]);
            to.zip_mut_with(&from.slice(s![rows]), |to, &from| *to = convert(from));
        }
        let float = |value: i64| if value == MISSING_INTEGER { f64::NAN } else { value as f64 };
        match (self, block) {
            (Self::F32(to), Column::F32(from)) => copy(&mut to[first..], from, rows, |it| it),
            (Self::F64(to), Column::F64(from)) => copy(&mut to[first..], from, rows, |it| it),
            (Self::I64(to), Column::I64(from)) => copy(&mut to[first..], from, rows, |it| it),
            (Self::F64(to), Column::F32(from)) => copy(&mut to[first..], from, rows, f64::from),
            (Self::F64(to), Column::I64(from)) => copy(&mut to[first..], from, rows, float),
            (Self::Levels(to, _), Column::Levels { codes, .. }) => {
                copy(&mut to[first..], codes, rows, |it| it);
            }
            (Self::LevelSets(blocks, _), Column::LevelSets(sets)) => {
                blocks.extend((rows.start == 0).then(|| (block.rows(), sets.clone())));
            }
            _ => return None,
        }
        Some(())
    }

    fn lend(self, shelf: &Shelf) -> Column<'_> {
        match self {
            Self::F32(values) => Column::F32(shelf.values(values)),
            Self::F64(values) => Column::F64(shelf.values(values)),
            Self::I64(values) => Column::I64(shelf.values(values)),
            Self::Levels(codes, levels) => Column::Levels { codes: shelf.values(codes), levels },
            Self::LevelSets(blocks, levels) => {
                let rows = blocks
                    .iter()
                    .flat_map(|(rows, sets)| (0..*rows).map(|row| sets.row(row).iter().copied()));
                Column::LevelSets(LevelSets::new(rows, levels))
            }
        }
    }
}

/// A site's features and labels.
pub(super) struct Columns {
    rows: usize,
    filled: usize,
    features: Vec<Feature>,
    targets: Vec<Store<f64>>,
    weights: Option<Store<f64>>,
    offsets: Vec<Store<f64>>,
    groups: Option<Store<u32>>,
    times: Option<Store<f64>>,
    numbers: Option<Store<u32>>,
}

impl Columns {
    /// Room for `rows` rows like those of a block. Without `types`, its types are every block's.
    pub fn new(like: &Data<'_>, types: Option<&[NumberTypes]>, rows: usize, site: &Site) -> Self {
        let (labels, numbers) = (&like.labels, |_| site.zeroed(rows));
        let features = threads::map(like.features.columns().iter().enumerate(), |(at, column)| {
            Feature::new(column, types.map_or(NumberTypes::of(column), |it| it[at]), rows, site)
        });
        Self {
            rows,
            filled: 0,
            features,
            targets: labels.targets.iter().map(numbers).collect(),
            weights: labels.weights.as_ref().map(numbers),
            offsets: labels.offsets.iter().map(numbers).collect(),
            groups: labels.groups.as_ref().map(|_| site.zeroed(rows)),
            times: labels.times.as_ref().map(numbers),
            numbers: site.is_shared().then(|| site.zeroed(rows)),
        }
    }

    /// Appends a block, whose rows have these `numbers` in the whole table.
    pub fn push(&mut self, block: &Data<'_>, numbers: impl Iterator<Item = u32>) -> Result<()> {
        fn copy<'c, T: Pod>(
            to: impl IntoIterator<Item = &'c mut Store<T>, IntoIter: ExactSizeIterator>,
            from: &[impl AsRef<[T]>],
            rows: &Range<usize>,
        ) -> Result<()> {
            let to =
                Some(to.into_iter()).filter(|to| to.len() == from.len()).ok_or_else(changed)?;
            to.zip(from).for_each(|(to, from)| to[rows.clone()].copy_from_slice(from.as_ref()));
            Ok(())
        }
        let (Data { features, labels }, first) = (block, self.filled);
        let rows = first..first + features.rows();
        if rows.end > self.rows {
            return Err(changed());
        }
        copy(&mut self.targets, &labels.targets, &rows)?;
        copy(&mut self.weights, labels.weights.as_slice(), &rows)?;
        copy(&mut self.offsets, &labels.offsets, &rows)?;
        copy(&mut self.groups, labels.groups.as_slice(), &rows)?;
        copy(&mut self.times, labels.times.as_slice(), &rows)?;
        if let Some(all) = &mut self.numbers {
            all[rows.clone()].iter_mut().zip(numbers).for_each(|(to, number)| *to = number);
        }

        let abreast = self.features.len().div_ceil(threads::count()).max(1);
        let parts = self.features.chunks_mut(abreast).zip(features.columns().chunks(abreast));
        let filled = threads::map(parts, |(to, from)| {
            (0..rows.len()).step_by(RUN_ROWS).try_for_each(|start| {
                let run = start..rows.len().min(start + RUN_ROWS);
                to.iter_mut().zip(from).try_for_each(|(to, from)| to.fill(first, from, run.clone()))
            })
        });
        self.filled = rows.end;
        filled.into_iter().collect::<Option<()>>().ok_or_else(changed)
    }

    pub fn lend<'s>(self, site: &Site, shelf: &'s Shelf) -> Result<Data<'s>> {
        if self.filled < self.rows {
            return Err(changed());
        }
        let lend = |values| shelf.lend(values);
        let labels = Labels {
            targets: self.targets.into_iter().map(lend).collect(),
            weights: self.weights.map(lend),
            offsets: self.offsets.into_iter().map(lend).collect(),
            groups: self.groups.map(|groups| shelf.lend(groups)),
            times: self.times.map(lend),
            site: self.numbers.into_iter().fold(site.clone(), Site::numbered),
        };
        let columns = self.features.into_iter().map(|feature| feature.lend(shelf)).collect();
        Ok(Data { features: Features::new(self.rows, columns, None)?, labels })
    }
}

fn changed() -> Error {
    Error::Data("the data changed while it was read, or its blocks differ in their columns".into())
}
