//! A model's derived features, and their values in training and afterwards.

use std::ops::Range;

use ndarray::{Array1, ArrayView1, ShapeBuilder};
use sapwood_core::loss::Loss;
use sapwood_core::site::{Shelf, Store};
use sapwood_core::{
    Cancel, Column, Features, Labels, MISSING_LEVEL, Result, Task, Values, threads,
};

use crate::rows::Rows;
use crate::tally::Tally;
use crate::{Calendar, Statistics, signals, sketch};

/// Fewer rows are looked up sooner than threads are woken.
const ROWS_WORTH_SHARING: usize = 2048;

/// The data of a fit, validated.
#[derive(Clone, Copy)]
pub struct Training<'a> {
    /// Without sparse features, after which no column could follow.
    pub features: &'a Features<'a>,
    /// The targets, with their weights, offsets and groups.
    pub labels: &'a Labels<'a>,
    /// What they mean.
    pub task: Task,
    /// What is to be minimised.
    pub loss: &'a Loss,
    /// Decides the folds.
    pub seed: u64,
    /// Stops the work with an error.
    pub cancel: &'a Cancel,
}

/// One or more features that are made from the same sources.
#[derive(Clone, Debug, PartialEq)]
pub enum Derivation {
    /// A part of a date.
    Calendar(Calendar),
    /// The count and the means of a category, or of a pair.
    Statistics(Statistics),
}

impl Derivation {
    /// The one or two features that it reads.
    pub fn sources(&self) -> &[usize] {
        match self {
            Self::Calendar(calendar) => std::slice::from_ref(&calendar.source),
            Self::Statistics(statistics) => statistics.sources(),
        }
    }

    /// The number of features that it gives.
    pub fn width(&self) -> usize {
        match self {
            Self::Calendar(_) => 1,
            Self::Statistics(statistics) => 1 + statistics.cells().means.len(),
        }
    }

    /// Appends those features to `into`, given the values of any feature that it reads.
    pub fn apply<'s>(&self, source: impl Fn(usize) -> &'s Column<'s>, into: &mut Vec<Column<'_>>) {
        let sources = self.sources();
        let both = [source(sources[0]), source(sources[sources.len() - 1])];
        let mut emit = |values| into.push(floats(values));
        match self {
            Self::Calendar(calendar) => emit(calendar.column(both[0]).collect()),
            Self::Statistics(statistics) => statistics.look_up(&both[..sources.len()], emit),
        }
    }
}

/// All that a model derives. The default derives nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Derived {
    /// In the order of their features.
    pub derivations: Vec<Derivation>,
    /// The features that trees are not grown on.
    pub hidden: Vec<usize>,
    /// The class or the target of each mean. Two classes count as one target.
    pub outputs: Vec<u32>,
    /// The smallest hashes of the rows that the statistics have seen, ascending.
    pub sketch: Vec<u64>,
}

impl Derived {
    /// The number of derived features.
    pub fn width(&self) -> usize {
        self.derivations.iter().map(Derivation::width).sum()
    }

    /// Each derivation with its features, when `first` features come before all of them.
    pub fn placed(&self, first: usize) -> impl Iterator<Item = (&Derivation, Range<usize>)> {
        self.derivations.iter().scan(first, |end, derivation| {
            *end += derivation.width();
            Some((derivation, *end - derivation.width()..*end))
        })
    }

    pub(crate) fn statistics(&self) -> impl Iterator<Item = &Statistics> {
        self.derivations.iter().filter_map(|derivation| match derivation {
            Derivation::Statistics(statistics) => Some(statistics),
            Derivation::Calendar(_) => None,
        })
    }

    /// Adds the derived features to rows that are not trained on.
    #[inline]
    pub fn extend<'a>(&self, features: Features<'a>) -> Result<Features<'a>> {
        if self.derivations.is_empty() {
            return Ok(features);
        }
        let (rows, (mut columns, _)) = (features.rows(), features.into_parts());
        let mut derived = Vec::with_capacity(self.width());
        let apply = |it: &Derivation, into: &mut Vec<Column<'a>>| it.apply(|at| &columns[at], into);
        if rows < ROWS_WORTH_SHARING {
            self.derivations.iter().for_each(|derivation| apply(derivation, &mut derived));
        } else {
            let parts = threads::map(&self.derivations, |derivation| {
                let mut part = Vec::new();
                apply(derivation, &mut part);
                part
            });
            derived.extend(parts.into_iter().flatten());
        }
        columns.append(&mut derived);
        Features::new(rows, columns, None)
    }

    /// The derived features of rows that are trained on. If the statistics have seen any of them,
    /// each row's means come from the rows in other folds.
    pub fn training_columns<'s>(
        &self,
        training: &Training<'_>,
        shelf: &'s Shelf,
    ) -> Result<Vec<Column<'s>>> {
        let (site, lend) = (&training.labels.site, |it: Store<f32>| Column::F32(shelf.values(it)));
        let (own, length) = (training.features.columns(), training.features.rows());
        // A warm start with another loss may read its targets in another way.
        let has_outputs = self.outputs.iter().all(|&it| (it as usize) < signals::count(training));
        let is_seen =
            has_outputs && !self.sketch.is_empty() && sketch::overlaps(&self.sketch, training);
        let seen = is_seen.then(|| Rows::new(training, &self.outputs));
        let parts = site.map(&self.derivations, |derivation| {
            let mut part = Vec::new();
            match (derivation, &seen) {
                _ if training.cancel.is_requested() => {}
                (Derivation::Calendar(calendar), _) => {
                    part.push(lend(site.collect(length, calendar.column(&own[calendar.source]))));
                }
                (Derivation::Statistics(_), None) => derivation.apply(|it| &own[it], &mut part),
                (Derivation::Statistics(statistics), Some(rows)) => {
                    let sources = Vec::from_iter(statistics.sources().iter().map(|&it| &own[it]));
                    for mut values in statistics.out_of_fold(&Tally::new(&sources, rows)) {
                        if values.len() < length {
                            let live = std::mem::replace(&mut values, site.zeroed(length));
                            rows.scatter(&live, &mut values);
                        }
                        part.push(lend(values));
                    }
                }
            }
            part
        });
        training.cancel.check()?;
        Ok(parts.into_iter().flatten().collect())
    }

    /// What trees are grown on: `features`, with the hidden ones all missing, and then `derived`.
    pub fn for_training<'a>(
        &self,
        features: Features<'a>,
        derived: Vec<Column<'a>>,
    ) -> Result<Features<'a>> {
        if derived.is_empty() && self.hidden.is_empty() {
            return Ok(features);
        }
        let (rows, (mut columns, _)) = (features.rows(), features.into_parts());
        for &feature in &self.hidden {
            match &mut columns[feature] {
                Column::Levels { codes, .. } => *codes = repeated(&[MISSING_LEVEL], rows),
                Column::LevelSets(_) => {}
                number => *number = Column::F32(repeated(&[f32::NAN], rows)),
            }
        }
        columns.extend(derived);
        Features::new(rows, columns, None)
    }
}

/// One value for every row, without the memory for them.
fn repeated<T>(value: &[T; 1], rows: usize) -> Values<'_, T> {
    ArrayView1::from_shape((rows,).strides((0,)), value).expect("a view may repeat a value").into()
}

fn floats(values: Vec<f32>) -> Column<'static> {
    Column::F32(Array1::from(values).into())
}
