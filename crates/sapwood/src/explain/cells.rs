//! A table's values as the model reads them, to show beside their effects.

use ndarray::{Array1, Array2};
use sapwood_boost::explain::zeros;
use sapwood_core::{Column, MISSING_INTEGER};
use sapwood_table::{Kind, Level, RawColumn, Table};

use crate::layout::Layout;
use crate::{Model, Result};

/// The values of the columns that a model reads.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Cells {
    /// Rows by columns. NaN stands for a missing value, an unseen level or a list of numbers.
    pub numbers: Array2<f64>,
    /// The columns of categories, tags or times, each with the labels that its numbers index.
    pub labels: Vec<(usize, Vec<Level>)>,
}

impl Model {
    /// The table's values, in the columns of an [`Explanation`](super::Explanation).
    pub fn cells(&self, table: &Table<'_>) -> Result<Cells> {
        let features = self.threads.install(|| self.signature().columns(table))?;
        let layout = Layout::new(self.schema());
        let mut numbers = zeros((table.rows(), self.column_count()))?;
        let mut labels = Vec::new();
        for (column, mut cells) in numbers.columns_mut().into_iter().enumerate() {
            let Some(feature) = features.columns().get(layout.features_of(column).start) else {
                break;
            };
            let (positions, own) = match (layout.kind(column), feature) {
                (Kind::Vector { .. }, _) => (Array1::from_elem(table.rows(), f64::NAN), None),
                (_, Column::F32(values)) => (values.mapv(f64::from), None),
                (_, Column::F64(values)) => (values.to_owned(), None),
                (Kind::Number, Column::I64(values)) => (
                    values.mapv(|it| if it == MISSING_INTEGER { f64::NAN } else { it as f64 }),
                    None,
                ),
                (kind, Column::I64(ticks)) => {
                    let ticks = ticks.iter().map(|&it| (it != MISSING_INTEGER).then_some(it));
                    let (positions, distinct) = index(ticks);
                    (
                        positions,
                        Some(spelt(integers(kind, distinct))?.into_iter().flatten().collect()),
                    )
                }
                (kind, Column::Levels { codes, levels }) => {
                    let (positions, codes) =
                        index(codes.iter().map(|it| (it < levels).then_some(it)));
                    (
                        positions,
                        Some(codes.iter().map(|&&code| level(kind, code).clone()).collect()),
                    )
                }
                (kind, Column::LevelSets(sets)) => {
                    let (positions, sets) = index((0..table.rows()).map(|row| Some(sets.row(row))));
                    let joined = |set: &[u32]| {
                        let tags: Vec<_> =
                            set.iter().map(|&it| level(kind, it).to_string()).collect();
                        Level::Text(tags.join(", "))
                    };
                    (positions, Some(sets.into_iter().map(joined).collect()))
                }
            };
            cells.assign(&positions);
            labels.extend(own.map(|own| (column, own)));
        }
        if let Some(matrix) = features.sparse() {
            let first = self.column_count() - matrix.columns();
            for (row, mut cells) in numbers.outer_iter_mut().enumerate() {
                matrix.row(row).for_each(|(column, value)| cells[first + column] = value);
            }
        }
        Ok(Cells { numbers, labels })
    }
}

/// The position of each value among the distinct ones, and those in order.
fn index<T: Ord>(values: impl Iterator<Item = Option<T>> + Clone) -> (Array1<f64>, Vec<T>) {
    let mut distinct: Vec<T> = values.clone().flatten().collect();
    distinct.sort_unstable();
    distinct.dedup();
    let position = |value: T| distinct.partition_point(|other| *other < value) as f64;
    (values.map(|value| value.map_or(f64::NAN, position)).collect(), distinct)
}

/// The level of a category or of tags that has this code.
pub(crate) fn level(kind: &Kind, code: u32) -> &Level {
    let (Kind::Category(levels) | Kind::Tags(levels)) = kind else {
        unreachable!("only categories and tags have codes");
    };
    &levels[code as usize]
}

/// Whole numbers as a column of this kind means them.
pub(crate) fn integers(kind: &Kind, values: Vec<i64>) -> RawColumn<'static> {
    let values = Array1::from(values).into();
    match *kind {
        Kind::Time(unit) => RawColumn::Times(values, unit),
        Kind::Duration(unit) => RawColumn::Durations(values, unit),
        _ => RawColumn::I64(values),
    }
}

/// A column's values in plain types, with times as text.
pub(crate) fn spelt(column: RawColumn<'_>) -> Result<Vec<Option<Level>>> {
    let table = Table::from_columns([("values", column)])?;
    Ok(table.column("values")?.values()?.collect())
}
