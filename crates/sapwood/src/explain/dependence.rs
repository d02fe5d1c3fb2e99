//! Partial dependence.

use std::cmp::Reverse;

use ndarray::{Array1, Array2, ArrayD, Axis};
use sapwood_boost::explain::{feature_column, take_rows, zeros};
use sapwood_boost::{ColumnRef, Output};
use sapwood_core::{Cancel, Column, Features, MISSING_INTEGER};
use sapwood_table::{Field, Kind, Level, RawColumn, Schema, Table};

use super::cells::{integers, level, spelt};
use super::variation::Variation;
use crate::layout::Layout;
use crate::{Dataset, Error, Model, Result};

const USUAL_POINTS: usize = 25;

/// A column to vary.
#[derive(Clone, Debug)]
pub struct Varied<'a> {
    /// Its name, or its position among the model's columns.
    pub column: ColumnRef,
    /// The values to try. Without them, they are chosen from the table.
    pub grid: Option<RawColumn<'a>>,
}

impl From<&str> for Varied<'_> {
    fn from(name: &str) -> Self {
        Self { column: ColumnRef::Name(name.into()), grid: None }
    }
}

/// How [`Model::partial_dependence`] chooses values, and what it averages.
#[derive(Clone, Debug, Default)]
pub struct DependenceOptions {
    /// The most values to choose for a column: evenly spaced quantiles, or the commonest levels.
    /// The default is 25 quantiles, or every level in the table.
    pub points: Option<usize>,
    /// Whether to average the scores before the link.
    pub raw: bool,
    /// Stops the work with [`Error::Cancelled`].
    pub cancel: Cancel,
}

/// The mean prediction at each value of a column, or each pair of values of two.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PartialDependence {
    /// The positions of the columns.
    pub columns: Vec<usize>,
    /// The values of each column, with times as text and `None` for a missing one.
    pub grids: Vec<Vec<Option<Level>>>,
    /// One axis for each column, then one for the outputs.
    pub average: ArrayD<f64>,
}

impl Model {
    /// Gives every row the same values in one or two columns, and averages the predictions: numbers
    /// or probabilities, and with two classes the second's.
    ///
    /// `rows` is what [`Self::predict`] takes.
    pub fn partial_dependence<'a>(
        &self,
        rows: impl Into<Dataset<'a>>,
        varied: &[Varied<'_>],
        options: &DependenceOptions,
    ) -> Result<PartialDependence> {
        let columns = varied.iter().map(|it| self.find_column(&it.column));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        if !matches!(columns[..], [_] | [_, _]) || columns[1..].contains(&columns[0]) {
            return Err(Error::parameter("columns", "must be one column, or two different ones"));
        }
        if options.points == Some(0) {
            return Err(Error::parameter("points", "must be at least 1"));
        }
        let rows = rows.into();
        let table = rows.table();
        if table.rows() == 0 {
            return Err(table.error("the data has no rows").into());
        }
        self.threads.install(|| {
            let shaped = self.signature().shape_to_predict(&rows)?;
            let rows = shaped.dataset();
            let features = self.signature().features(rows.table())?;
            let scores = self.scores(&features, &rows, Output::Raw)?;
            self.vary_columns(&features, &scores, columns, varied, options)
        })
    }

    /// [`Self::partial_dependence`] for encoded rows with these raw `scores`.
    pub(crate) fn vary_columns(
        &self,
        features: &Features<'_>,
        scores: &Array2<f64>,
        columns: Vec<usize>,
        varied: &[Varied<'_>],
        options: &DependenceOptions,
    ) -> Result<PartialDependence> {
        let layout = Layout::new(self.schema());
        let (mut chosen, mut grids, mut encoded) = (Vec::new(), Vec::new(), Vec::new());
        for (&column, varied) in columns.iter().zip(varied) {
            let field = Field { name: self.column_name(column), kind: layout.kind(column).clone() };
            let feature = layout.features_of(column).start;
            let grid = varied.grid.clone().unwrap_or_else(|| {
                choose_grid(&field.kind, &feature_column(features, feature), options.points)
            });
            let (shown, values) = encode_grid(field, grid)?;
            chosen.push(feature);
            grids.push(shown);
            encoded.push(values);
        }
        let variation = Variation::new(self, features, scores, &chosen)?;
        let shape: Vec<usize> = grids.iter().map(Vec::len).chain([scores.ncols()]).collect();
        let mut average: ArrayD<f64> = zeros(shape)?;
        let last = grids[grids.len() - 1].len();
        for (point, mut means) in average.rows_mut().into_iter().enumerate() {
            options.cancel.check()?;
            let places = &[point / last, point % last][2 - grids.len()..];
            let everywhere = |(grid, &place)| take_rows(grid, &vec![place; features.rows()]);
            let values: Vec<_> = encoded.iter().zip(places).map(everywhere).collect();
            let scores = variation.scores(&values)?;
            let predicted = if options.raw { scores } else { self.linked(scores) };
            means.assign(&(predicted.sum_axis(Axis(0)) / features.rows() as f64));
        }
        Ok(PartialDependence { columns, grids, average })
    }

    pub(crate) fn find_column(&self, column: &ColumnRef) -> Result<usize> {
        let count = self.column_count();
        let (found, shown) = match column {
            ColumnRef::Name(name) => {
                ((0..count).find(|&it| self.column_name(it) == *name), format!("`{name}`"))
            }
            &ColumnRef::Position(position) => {
                ((position < count).then_some(position), format!("position {position}"))
            }
        };
        found.ok_or_else(|| {
            let names: Vec<_> = (0..count.min(12)).map(|it| self.column_name(it)).collect();
            let names = names.join(", ") + if count > names.len() { ", ..." } else { "" };
            Error::parameter("columns", format!("has {shown}, but the model's columns are {names}"))
        })
    }
}

/// A grid as people read it, and as the trees do.
fn encode_grid(field: Field, grid: RawColumn<'_>) -> Result<(Vec<Option<Level>>, Column<'static>)> {
    let refusal = |problem: &str| Error::Data(format!("cannot vary `{}`: {problem}", field.name));
    if matches!(field.kind, Kind::Vector { .. }) {
        return Err(refusal("it holds lists of numbers"));
    }
    if grid.rows() == 0 {
        return Err(refusal("there are no values to try"));
    }
    let shown = spelt(grid.clone())?;
    // A row of tags is tried with one tag at a time.
    let mut one_a_row = field.clone();
    if let Kind::Tags(levels) = &field.kind {
        one_a_row.kind = Kind::Category(levels.clone());
    }
    let table = Table::from_columns([(field.name.as_str(), grid)])?;
    let schema = Schema { named: true, fields: vec![one_a_row], sparse_columns: 0 };
    let features = schema.encode(&table)?;
    let mut column = take_rows(&features.columns()[0], &Vec::from_iter(0..shown.len()));
    if let Column::Levels { codes, levels } = &column {
        let mut unseen = shown.iter().zip(codes).filter(|(_, code)| *code >= levels);
        if let Some(value) = unseen.find_map(|(value, _)| value.as_ref()) {
            return Err(refusal(&format!("training did not see the level `{value}`")));
        }
        if matches!(field.kind, Kind::Tags(_)) {
            let sets = sapwood_core::LevelSets::new(codes.iter().map(|&code| [code]), *levels);
            column = Column::LevelSets(sets);
        }
    }
    Ok((shown, column))
}

/// Values that the column holds, ascending.
fn choose_grid(kind: &Kind, column: &Column<'_>, points: Option<usize>) -> RawColumn<'static> {
    let count = points.unwrap_or(USUAL_POINTS);
    let floats = |values: &mut dyn Iterator<Item = f64>| {
        let present = values.filter(|value| value.is_finite()).collect();
        RawColumn::F64(Array1::from(quantiles(present, count)).into())
    };
    match column {
        Column::F32(values) => floats(&mut values.iter().map(|&value| value.into())),
        Column::F64(values) => floats(&mut values.iter().copied()),
        Column::I64(values) => {
            let present = values.iter().copied().filter(|&value| value != MISSING_INTEGER);
            integers(kind, quantiles(present.collect(), count))
        }
        Column::Levels { codes, levels } => commonest(kind, codes.iter(), *levels, points),
        Column::LevelSets(sets) => {
            commonest(kind, (0..column.rows()).flat_map(|row| sets.row(row)), sets.levels(), points)
        }
    }
}

/// The middles of `count` equal shares of the values, or all the distinct values if they are few.
fn quantiles<T: Copy + PartialOrd>(mut values: Vec<T>, count: usize) -> Vec<T> {
    values.sort_unstable_by(|a, b| a.partial_cmp(b).expect("missing values were left out"));
    if values.chunk_by(T::eq).count() > count {
        values = (0..count).map(|at| values[(2 * at + 1) * values.len() / (2 * count)]).collect();
    }
    values.dedup();
    values
}

fn commonest<'c>(
    kind: &Kind,
    codes: impl Iterator<Item = &'c u32>,
    levels: u32,
    points: Option<usize>,
) -> RawColumn<'static> {
    let mut counts = vec![0_usize; levels as usize];
    codes.filter(|&&code| code < levels).for_each(|&code| counts[code as usize] += 1);
    let mut codes: Vec<u32> = (0..levels).filter(|&code| counts[code as usize] > 0).collect();
    codes.sort_by_key(|&code| Reverse(counts[code as usize]));
    codes.truncate(points.unwrap_or(usize::MAX));
    codes.sort_unstable();
    RawColumn::Scalars(codes.into_iter().map(|code| level(kind, code).clone().into()).collect())
}
