//! Raw columns as features of a known kind.

use std::slice;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType};
use ndarray::{Array1, ArrayView1, ArrayView2, Axis, aview1};
use sapwood_core::{Column, LevelSets, MISSING_INTEGER, Values};

use crate::error::Fault;
use crate::raw::{Lists, Value};
use crate::text::{Answer, Reader};
use crate::{Kind, Levels, RawColumn, Scalar, TimeUnit};

/// Converts a column. A vector gives several features, and any other kind one.
pub(super) fn features<'t>(reader: &Reader<'t>, kind: &Kind) -> Result<Vec<Column<'t>>, Fault> {
    let raw = reader.column;
    Ok(vec![match (kind, raw) {
        (Kind::Number, _) => numbers(reader).or_else(|fault| answers(raw).ok_or(fault))?,
        (Kind::Time(unit), RawColumn::Times(values, own))
        | (Kind::Duration(unit), RawColumn::Durations(values, own))
            if unit == own =>
        {
            Column::I64(values.view().into())
        }
        (&Kind::Time(unit), _) => Column::I64(owned(ticks(reader, unit, Reader::time)?)),
        (&Kind::Duration(unit), _) => Column::I64(owned(ticks(reader, unit, Reader::duration)?)),
        (Kind::Category(levels), _) => category(codes(raw, levels)?, levels),
        (Kind::Tags(levels), _) => {
            let lists = Lists::new(raw)?;
            tags(&lists, &codes(&lists.items, levels).map_err(|fault| lists.locate(fault))?, levels)
        }
        (&Kind::Vector { width }, _) => return vector(raw, width),
        (Kind::Empty, _) => Column::F32(owned(vec![f32::NAN; raw.rows()])),
    }])
}

/// The column's numbers, if they need no copy.
#[inline]
pub(crate) fn borrowed_numbers<'t>(raw: &'t RawColumn<'t>) -> Option<Column<'t>> {
    match raw {
        RawColumn::F32(values) => Some(Column::F32(values.view().into())),
        RawColumn::F64(values) => Some(Column::F64(values.view().into())),
        RawColumn::I64(values) => Some(Column::I64(values.view().into())),
        RawColumn::Arrow(chunks) => {
            let [chunk] = chunks.as_slice() else { return None };
            strided(chunk, chunk.len(), 1, 0)
        }
        RawColumn::Scalars(values) => match values.as_slice() {
            [Scalar::Float(only)] => Some(Column::F64(aview1(slice::from_ref(only)).into())),
            [Scalar::Integer(only)] => Some(Column::I64(aview1(slice::from_ref(only)).into())),
            _ => None,
        },
        _ => None,
    }
}

/// One column of a matrix that an Arrow array without nulls holds row by row.
fn strided(array: &ArrayRef, rows: usize, width: usize, column: usize) -> Option<Column<'_>> {
    fn view<T: ArrowPrimitiveType>(
        array: &ArrayRef,
        shape: (usize, usize),
        column: usize,
    ) -> Option<ArrayView1<'_, T::Native>> {
        let values =
            array.as_primitive_opt::<T>().filter(|array| array.null_count() == 0)?.values();
        Some(ArrayView2::from_shape(shape, values).ok()?.index_axis_move(Axis(1), column))
    }
    let shape = (rows, width);
    (view::<Float64Type>(array, shape, column).map(|view| Column::F64(view.into())))
        .or_else(|| view::<Float32Type>(array, shape, column).map(|view| Column::F32(view.into())))
        .or_else(|| view::<Int64Type>(array, shape, column).map(|view| Column::I64(view.into())))
}

/// The column's numbers: integers if all are, so that none loses a digit.
pub(crate) fn numbers<'t>(reader: &Reader<'t>) -> Result<Column<'t>, Fault> {
    let raw = reader.column;
    if let Some(column) = borrowed_numbers(raw) {
        return Ok(column);
    }
    if let RawColumn::Arrow(chunks) = raw
        && let Some(column) = (joined::<Float64Type>(chunks, f64::NAN).map(Column::F64))
            .or_else(|| joined::<Float32Type>(chunks, f32::NAN).map(Column::F32))
            .or_else(|| joined::<Int64Type>(chunks, MISSING_INTEGER).map(Column::I64))
    {
        return Ok(column);
    }
    Ok(match reader.integers() {
        Some(integers) => Column::I64(owned(integers)),
        None => Column::F64(owned(reader.floats()?)),
    })
}

/// Ones and zeros, if the column says nothing but yes and no, as one of booleans may be exported.
fn answers(raw: &RawColumn<'_>) -> Option<Column<'static>> {
    let flags = raw.map_recurring(|value| match Answer::of(value) {
        Some(Answer { truth, family: Some(_), .. }) => Ok(truth.into()),
        None if value.is_missing() => Ok(MISSING_INTEGER),
        _ => Err(String::new()),
    });
    Some(Column::I64(owned(flags.ok()?)))
}

/// The chunks end to end, if all that have a value are of the type `T`.
fn joined<T: ArrowPrimitiveType>(
    chunks: &[ArrayRef],
    missing: T::Native,
) -> Option<Values<'static, T::Native>> {
    let is_null = |chunk: &ArrayRef| chunk.logical_null_count() == chunk.len();
    chunks.iter().all(|chunk| *chunk.data_type() == T::DATA_TYPE || is_null(chunk)).then_some(())?;
    let mut values = Vec::with_capacity(chunks.iter().map(|chunk| chunk.len()).sum());
    for chunk in chunks {
        let Some(chunk) = chunk.as_primitive_opt::<T>() else {
            values.resize(values.len() + chunk.len(), missing);
            continue;
        };
        match chunk.nulls() {
            None => values.extend_from_slice(chunk.values()),
            Some(nulls) => values.extend(
                chunk
                    .values()
                    .iter()
                    .zip(nulls)
                    .map(|(&value, valid)| if valid { value } else { missing }),
            ),
        }
    }
    Some(owned(values))
}

/// Reads one value as nanoseconds.
pub(crate) type ReadTime<'t> = fn(&Reader<'t>, Value<'_>) -> Result<Option<i128>, String>;

/// Whole ticks, rounded down. Times beyond the unit's range stay at its ends.
pub(super) fn ticks<'t>(
    reader: &Reader<'t>,
    unit: TimeUnit,
    read: ReadTime<'t>,
) -> Result<Vec<i64>, Fault> {
    let tick = unit.nanoseconds();
    reader.column.map_recurring(|value| {
        let Some(nanoseconds) = read(reader, value)? else { return Ok(MISSING_INTEGER) };
        let ticks = match i64::try_from(nanoseconds) {
            Ok(narrow) => narrow.div_euclid(tick).into(),
            Err(_) => nanoseconds.div_euclid(tick.into()),
        };
        Ok(ticks.clamp((-i64::MAX).into(), i64::MAX.into()) as i64)
    })
}

pub(crate) fn codes(raw: &RawColumn<'_>, levels: &Levels) -> Result<Vec<u32>, Fault> {
    raw.map_recurring(|value| Ok(levels.code(single(value)?)))
}

/// Refuses a list.
#[inline]
pub(crate) fn single(value: Value<'_>) -> Result<Value<'_>, String> {
    match value {
        Value::List => Err("has a list where a single value belongs".into()),
        _ => Ok(value),
    }
}

pub(super) fn category(codes: Vec<u32>, levels: &Levels) -> Column<'static> {
    Column::Levels { codes: owned(codes), levels: levels.len() as u32 }
}

pub(super) fn tags(lists: &Lists<'_>, codes: &[u32], levels: &Levels) -> Column<'static> {
    let rows =
        lists.rows.iter().map(|items| codes[items.clone().unwrap_or_default()].iter().copied());
    Column::LevelSets(LevelSets::new(rows, levels.len() as u32))
}

fn vector<'t>(raw: &'t RawColumn<'t>, width: usize) -> Result<Vec<Column<'t>>, Fault> {
    if let RawColumn::Arrow(chunks) = raw
        && let [chunk] = chunks.as_slice()
        && Lists::fixed_width(raw) == Some(width)
        && chunk.null_count() == 0
        && let items = chunk.as_fixed_size_list().values()
        && let Some(columns) = (0..width).map(|at| strided(items, chunk.len(), width, at)).collect()
    {
        return Ok(columns);
    }
    let lists = Lists::new(raw)?;
    for (row, items) in lists.rows.iter().enumerate() {
        if let Some(length) = items.as_ref().map(|items| items.len()).filter(|&n| n != width) {
            return Err(Fault::at(row, format!("has a list of {length} numbers, not {width}")));
        }
    }
    fn pick<T: Copy>(
        lists: &Lists<'_>,
        at: usize,
        items: &Values<'_, T>,
        missing: T,
    ) -> Values<'static, T> {
        let item = |row: &Option<std::ops::Range<usize>>| Some(items[row.as_ref()?.start + at]);
        owned(lists.rows.iter().map(|row| item(row).unwrap_or(missing)).collect())
    }
    let items = numbers(&Reader::new(&lists.items, None)).map_err(|fault| lists.locate(fault))?;
    let columns = (0..width).map(|at| match &items {
        Column::F32(items) => Column::F32(pick(&lists, at, items, f32::NAN)),
        Column::F64(items) => Column::F64(pick(&lists, at, items, f64::NAN)),
        Column::I64(items) => Column::I64(pick(&lists, at, items, MISSING_INTEGER)),
        _ => unreachable!("numbers have one of three types"),
    });
    Ok(columns.collect())
}

pub(super) fn owned<T>(values: Vec<T>) -> Values<'static, T> {
    Array1::from(values).into()
}

/// A column of numbers as doubles; NaN is missing.
pub(crate) fn floats(numbers: &Column<'_>) -> Vec<f64> {
    let float = |&value: &i64| if value == MISSING_INTEGER { f64::NAN } else { value as f64 };
    match numbers {
        Column::F64(values) => values.to_vec(),
        Column::F32(values) => values.iter().map(|&value| value.into()).collect(),
        Column::I64(values) => values.iter().map(float).collect(),
        _ => unreachable!("numbers have one of three types"),
    }
}
