//! How a feature's value becomes a weighted sum of the rows of a table.

use sapwood_core::{Column, Error, Features, MISSING_INTEGER, Result};

use crate::matrix::add_scaled;

/// A number's position between two knots is rounded down to this many binary places.
const FRACTION_BITS: u32 = 23;

/// What the other bits of a code can count, less the slot of missing values.
pub(crate) const MAX_KNOTS: usize = (1 << (u32::BITS - FRACTION_BITS)) - 1;

/// Which rows of its table, its slots, an input's value selects.
#[derive(Clone, Debug, PartialEq)]
pub enum Coding {
    /// A slot for each of these ascending knots, then one for missing values. A number
    /// interpolates between the knots around it, and beyond the ends it counts as the nearest.
    Number(Vec<f64>),
    /// A slot for each of this many levels, then one for missing and unknown ones.
    Level(u32),
    /// A slot for each of this many levels. Those of a row are added.
    LevelSet(u32),
    /// A slot for each sparse feature, weighted by the value over this limit, within ±1. A missing
    /// value counts as zero, as does any value where the limit is zero.
    Sparse(Vec<f64>),
}

impl Coding {
    /// The number of slots.
    pub fn slots(&self) -> usize {
        match self {
            Self::Number(knots) => knots.len() + 1,
            Self::Level(levels) => *levels as usize + 1,
            Self::LevelSet(levels) => *levels as usize,
            Self::Sparse(limits) => limits.len(),
        }
    }
}

/// One feature's learnt vectors, or those of all sparse features.
#[derive(Clone, Debug, PartialEq)]
pub struct Input {
    /// The feature that it reads, or the first sparse one.
    pub feature: usize,
    /// How values select slots.
    pub coding: Coding,
    /// Slots by [`Self::width`].
    pub table: Vec<f32>,
    /// What the input gives where an explanation leaves it out: its mean over the training rows,
    /// or zeros for sparse features.
    pub mean: Vec<f32>,
}

/// Some rows of a table, with the codes of their numbers and levels.
#[derive(Clone, Copy)]
pub(crate) struct Batch<'a> {
    pub features: &'a Features<'a>,
    pub rows: &'a [u32],
    /// Rows by inputs.
    pub codes: &'a [u32],
    pub inputs: usize,
}

impl Input {
    /// The length of its vectors.
    pub fn width(&self) -> usize {
        self.mean.len()
    }

    pub(crate) fn vector(&self, slot: usize) -> &[f32] {
        &self.table[slot * self.width()..][..self.width()]
    }

    pub(crate) fn is_sound(&self) -> bool {
        let is_coding_sound = match &self.coding {
            Coding::Number(knots) => {
                (1..=MAX_KNOTS).contains(&knots.len())
                    && knots.iter().all(|knot| knot.is_finite())
                    && knots.is_sorted_by(|a, b| a < b)
            }
            Coding::Sparse(limits) => limits.iter().all(|limit| (0.0..=f64::MAX).contains(limit)),
            Coding::Level(_) | Coding::LevelSet(_) => true,
        };
        is_coding_sound
            && self.width() > 0
            && self.coding.slots().checked_mul(self.width()) == Some(self.table.len())
            && self.table.iter().chain(&self.mean).all(|value| value.is_finite())
    }

    pub(crate) fn check(&self, features: &Features<'_>) -> Result<()> {
        let fits = match (&self.coding, features.columns().get(self.feature)) {
            (Coding::Number(_), Some(Column::F32(_) | Column::F64(_) | Column::I64(_))) => true,
            (Coding::Level(_), Some(Column::Levels { .. })) => true,
            (Coding::LevelSet(_), Some(Column::LevelSets(_))) => true,
            (Coding::Number(_), None) => self.feature < features.count(),
            (Coding::Sparse(limits), _) => self.feature + limits.len() <= features.count(),
            _ => false,
        };
        let problem = || format!("feature {} is not of the kind that was trained on", self.feature);
        if fits { Ok(()) } else { Err(Error::Data(problem())) }
    }

    /// Calls `visit` with the position in the batch, the slot and the weight of each term of this
    /// input, which is the `index`th.
    #[inline(always)]
    pub(crate) fn terms(
        &self,
        index: usize,
        batch: Batch<'_>,
        mut visit: impl FnMut(usize, usize, f32),
    ) {
        let codes = batch.codes.chunks_exact(batch.inputs).map(|codes| codes[index]).enumerate();
        let rows = batch.rows.iter().map(|&row| row as usize).enumerate();
        match &self.coding {
            Coding::Number(knots) => {
                for (position, code) in codes {
                    let slot = (code >> FRACTION_BITS) as usize;
                    let fraction = (code % (1 << FRACTION_BITS)) as f32;
                    let fraction = fraction / (1 << FRACTION_BITS) as f32;
                    visit(position, slot, 1.0 - fraction);
                    visit(position, (slot + 1).min(knots.len()), fraction);
                }
            }
            Coding::Level(_) => {
                for (position, code) in codes {
                    visit(position, code as usize, 1.0);
                }
            }
            Coding::LevelSet(levels) => {
                let Column::LevelSets(sets) = &batch.features.columns()[self.feature] else {
                    return;
                };
                for (position, row) in rows {
                    for &code in sets.row(row).iter().filter(|&code| code < levels) {
                        visit(position, code as usize, 1.0);
                    }
                }
            }
            Coding::Sparse(limits) => {
                let columns = batch.features.columns();
                for (position, row) in rows {
                    // A model of sparse features may be given them as columns.
                    let given =
                        (self.feature..columns.len()).map(|it| (it, number(&columns[it], row)));
                    let stored = batch.features.sparse().into_iter().flat_map(|it| it.row(row));
                    let stored = stored.map(|(column, value)| (columns.len() + column, value));
                    for (feature, value) in given.chain(stored) {
                        let slot = feature.wrapping_sub(self.feature);
                        let limit = limits.get(slot).copied().unwrap_or(0.0);
                        if limit > 0.0 && value.abs() > 0.0 {
                            visit(position, slot, (value / limit).clamp(-1.0, 1.0) as f32);
                        }
                    }
                }
            }
        }
    }

    /// Adds each row's vector to `into`, in which rows are `stride` apart.
    #[inline(always)]
    pub(crate) fn embed(&self, index: usize, batch: Batch<'_>, into: &mut [f32], stride: usize) {
        let table = &*self.table;
        with_width(
            self.width(),
            #[inline(always)]
            |width| {
                self.terms(
                    index,
                    batch,
                    #[inline(always)]
                    |position, slot, weight| {
                        let target = &mut into[position * stride..][..width];
                        add_scaled(target, weight, &table[slot * width..][..width]);
                    },
                );
            },
        );
    }
}

/// Compiles `work` apart for the usual widths, at which its inner loop is one instruction.
#[inline(always)]
pub(crate) fn with_width(width: usize, mut work: impl FnMut(usize)) {
    match width {
        1 => work(1),
        4 => work(4),
        8 => work(8),
        _ => work(width),
    }
}

/// The value of a column of numbers, or NaN.
#[inline(always)]
pub fn number(column: &Column<'_>, row: usize) -> f64 {
    match column {
        Column::F32(values) => f64::from(values[row]),
        Column::F64(values) => values[row],
        Column::I64(values) if values[row] != MISSING_INTEGER => values[row] as f64,
        _ => f64::NAN,
    }
}

/// The codes of `rows`: rows by inputs. A level's is its slot, and a number's is its lower slot
/// above a fraction. The features must have passed [`Input::check`].
pub(crate) fn encode(inputs: &[Input], features: &Features<'_>, rows: &[u32], into: &mut Vec<u32>) {
    let (start, columns) = (into.len(), features.columns());
    into.resize(start + rows.len() * inputs.len(), 0);
    for (index, input) in inputs.iter().enumerate() {
        let cells = into[start..].iter_mut().skip(index).step_by(inputs.len());
        let cells = cells.zip(rows.iter().map(|&row| row as usize));
        match (&input.coding, columns.get(input.feature), features.sparse()) {
            (Coding::Number(knots), Some(column), _) => {
                cells.for_each(|(cell, row)| *cell = locate(knots, number(column, row)));
            }
            (Coding::Number(knots), None, Some(sparse)) => cells.for_each(|(cell, row)| {
                let found = sparse.row(row).find(|it| columns.len() + it.0 == input.feature);
                *cell = locate(knots, found.map_or(0.0, |it| it.1));
            }),
            (Coding::Level(levels), Some(Column::Levels { codes, levels: known }), _) => {
                let slot = |code: u32| if code < *known { code.min(*levels) } else { *levels };
                cells.for_each(|(cell, row)| *cell = slot(codes[row]));
            }
            _ => {}
        }
    }
}

#[inline(always)]
fn locate(knots: &[f64], value: f64) -> u32 {
    if value.is_nan() {
        return (knots.len() as u32) << FRACTION_BITS;
    }
    let lower = knots[1..].partition_point(|&knot| knot <= value);
    let upper = knots.get(lower + 1).copied().unwrap_or(f64::INFINITY);
    // The cast makes zero of a fraction that is negative, or NaN.
    let fraction = (value - knots[lower]) / (upper - knots[lower]) * f64::from(1 << FRACTION_BITS);
    ((lower as u32) << FRACTION_BITS) + (fraction as u32).min(1 << FRACTION_BITS)
}
