//! A key's column, read as the type that an op needs.
//!
//! An op asks for numbers, times or text rather than going by what a file's cells look like, so
//! that one row is read as it would be among many. The reading itself is that of a model's schema.

use std::fmt::Display;
use std::sync::Arc;

use arrow_array::builder::LargeStringBuilder;
use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int32Type, Int64Type};
use arrow_array::{
    Array, ArrayRef, ArrowPrimitiveType, BooleanArray, DictionaryArray, Float32Array, Float64Array,
    Int8Array, Int32Array, Int64Array, NullArray, PrimitiveArray,
};
use arrow_buffer::{BooleanBuffer, NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow_cast::cast;
use arrow_schema::{DataType, TimeUnit as ArrowUnit};
use sapwood_core::{Column, MISSING_INTEGER, Values};
use sapwood_table::{Field, Kind, Level, RawColumn, Roles, Scalar, Schema, Table, TimeUnit};

use crate::tensor::{Bounds, Lists, Tensor, flags, map_wide, ragged, zip_wide};
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub(crate) struct Input<'b> {
    pub key: &'b str,
    pub raw: &'b RawColumn<'b>,
    /// The table that knows where the rows came from.
    pub frame: &'b Table<'b>,
}

impl<'b> Input<'b> {
    pub fn rows(&self) -> usize {
        self.raw.rows()
    }

    /// The column alone in a table.
    pub fn table(&self) -> Table<'b> {
        self.frame.beside(self.key, self.raw.view())
    }

    /// The same key with other values, such as a part of its own.
    pub fn holding<'r>(&self, raw: &'r RawColumn<'r>) -> Input<'r>
    where
        'b: 'r,
    {
        Input { key: self.key, raw, frame: self.frame }
    }

    pub fn error(&self, row: Option<usize>, problem: impl Display) -> Error {
        let table = self.table();
        table.columns().next().expect("it has one column").error(row, problem).into()
    }

    /// Whether it holds what a model reads as categories, whatever the values are.
    pub fn is_categorical(&self) -> bool {
        matches!(self.raw, RawColumn::Coded { .. })
            || matches!(self.arrow_type(), Some(DataType::Dictionary(..)))
    }

    pub fn arrow_type(&self) -> Option<&'b DataType> {
        let RawColumn::Arrow(chunks) = self.raw else { return None };
        chunks.first().map(|chunk| chunk.data_type())
    }

    /// The values in the type that they have, or for cells and objects the one that fits them all.
    pub fn array(&self) -> Result<ArrayRef> {
        Ok(match self.raw {
            RawColumn::Arrow(chunks) => match &chunks[..] {
                [] => Arc::new(NullArray::new(0)),
                [only] => only.clone(),
                _ => arrow_select::concat::concat(
                    &chunks.iter().map(|it| &**it).collect::<Vec<_>>(),
                )?,
            },
            RawColumn::F32(values) => Arc::new(Float32Array::from(values.to_vec())),
            RawColumn::F64(values) => Arc::new(Float64Array::from(values.to_vec())),
            RawColumn::I64(values) => Arc::new(integers(values.to_vec())),
            RawColumn::I8(values) => Arc::new(Int8Array::from(values.to_vec())),
            RawColumn::Bool(values) => Arc::new(BooleanArray::from(values.to_vec())),
            RawColumn::Times(ticks, unit) => temporal(ticks, Kind::Time(*unit))?,
            RawColumn::Durations(ticks, unit) => temporal(ticks, Kind::Duration(*unit))?,
            RawColumn::Coded { codes, categories, .. } => {
                let present = NullBuffer::from_iter(codes.iter().map(|&code| code >= 0));
                let keys =
                    Int32Array::new(codes.iter().map(|&it| it.max(0)).collect(), Some(present));
                let values = self.holding(categories).array()?;
                Arc::new(DictionaryArray::<Int32Type>::try_new(keys, values)?)
            }
            RawColumn::Scalars(scalars) => self.of_objects(scalars)?,
            _ => self.inferred()?,
        })
    }

    fn of_objects(&self, scalars: &[Scalar<'_>]) -> Result<ArrayRef> {
        let is_missing = |scalar: &Scalar<'_>| match scalar {
            Scalar::Float(number) => number.is_nan(),
            other => *other == Scalar::Missing,
        };
        let present = || scalars.iter().filter(|scalar| !is_missing(scalar));
        match present().next() {
            Some(Scalar::List(_)) => {
                let (mut items, mut lengths) = (Vec::new(), Vec::new());
                for (row, scalar) in scalars.iter().enumerate() {
                    let list = match scalar {
                        Scalar::List(list) => &list[..],
                        _ if is_missing(scalar) => &[],
                        _ => return Err(self.error(Some(row), "has a single value among lists")),
                    };
                    items.extend_from_slice(list);
                    lengths.push(list.len());
                }
                let nulls = scalars.iter().map(|scalar| !is_missing(scalar)).collect();
                Ok(ragged(
                    self.holding(&RawColumn::Scalars(items)).array()?,
                    OffsetBuffer::from_lengths(lengths),
                    Some(nulls),
                ))
            }
            Some(_) if present().all(|it| matches!(it, Scalar::Bool(_))) => {
                Ok(cast(&self.numbers()?, &DataType::Boolean)?)
            }
            Some(_) if present().all(|it| matches!(it, Scalar::Text(_))) => self.texts(),
            _ => self.inferred(),
        }
    }

    fn inferred(&self) -> Result<ArrayRef> {
        let table = self.table();
        let Ok((schema, features)) = Schema::fit(&table, &Roles::default()) else {
            return self.texts();
        };
        match (&schema.fields[0].kind, &features.columns()[0]) {
            (Kind::Number | Kind::Empty, column) => Ok(of_numbers(column)),
            (kind, Column::I64(ticks)) => temporal(ticks, kind.clone()),
            _ => self.texts(),
        }
    }

    /// The column as a model would read one of this kind.
    pub fn encoded<T>(&self, kind: Kind, then: impl FnOnce(&Column<'_>) -> T) -> Result<T> {
        let fields = vec![Field { name: self.key.into(), kind }];
        let (schema, table) = (Schema { named: true, fields, ..Schema::default() }, self.table());
        Ok(then(&schema.encode(&table)?.columns()[0]))
    }

    /// One number a row, as integers or floats.
    pub fn numbers(&self) -> Result<ArrayRef> {
        match self.arrow_type() {
            Some(DataType::Float32 | DataType::Float64 | DataType::Int64) => self.array(),
            Some(narrow) if narrow.is_integer() && *narrow != DataType::UInt64 => {
                Ok(cast(&self.array()?, &DataType::Int64)?)
            }
            Some(DataType::Boolean) => Ok(cast(&self.array()?, &DataType::Int64)?),
            _ => self.encoded(Kind::Number, of_numbers),
        }
    }

    /// One float a row; NaN is missing.
    pub fn floats(&self) -> Result<ScalarBuffer<f64>> {
        floats(&self.numbers()?)
    }

    /// The column's lists, if it holds any.
    pub fn lists(&self) -> Result<Option<Lists>> {
        let holds_lists = match self.raw {
            RawColumn::Scalars(scalars) => scalars.iter().any(|it| matches!(it, Scalar::List(_))),
            _ => self.arrow_type().is_some_and(DataType::is_list),
        };
        Ok(if holds_lists { Lists::of(&self.array()?) } else { None })
    }

    /// Floats of any trailing shape.
    pub fn tensor(&self) -> Result<Tensor> {
        let Some(lists) = self.lists()? else {
            return Ok(Tensor {
                values: self.floats()?,
                rows: self.rows(),
                shape: vec![],
                nulls: None,
            });
        };
        let items = self.holding(&RawColumn::Arrow(vec![lists.items.clone()])).tensor();
        let items =
            items.map_err(|_| self.error(None, "must hold numbers, in lists of one shape"))?;
        let (width, values) = match (&lists.bounds, &lists.nulls) {
            (&Bounds::Every(width), None) => (width, items.values.clone()),
            _ => {
                let width =
                    (0..lists.rows).find_map(|row| lists.range(row)).map_or(0, |it| it.len());
                let (size, mut values) = (items.size(), Vec::new());
                for row in 0..lists.rows {
                    match lists.range(row) {
                        None => values.resize(values.len() + width * size, f64::NAN),
                        Some(range) if range.len() == width => {
                            values.extend(&items.values[range.start * size..range.end * size]);
                        }
                        Some(range) => {
                            let problem = format!("has {} numbers, not {width}", range.len());
                            return Err(self.error(Some(row), problem));
                        }
                    }
                }
                (width, values.into())
            }
        };
        let shape = [&[width], &items.shape[..]].concat();
        Ok(Tensor { values, rows: lists.rows, shape, nulls: lists.nulls })
    }

    /// Microseconds since 1970, rounded down.
    pub fn times(&self) -> Result<Int64Array> {
        if let Some(DataType::Timestamp(ArrowUnit::Microsecond, _)) = self.arrow_type() {
            return Ok(cast(&self.array()?, &DataType::Int64)?.as_primitive().clone());
        }
        Ok(self.encoded(Kind::Time(TimeUnit::Microsecond), of_numbers)?.as_primitive().clone())
    }

    /// One of Arrow's types of string.
    pub fn texts(&self) -> Result<ArrayRef> {
        match self.arrow_type() {
            Some(kind) if kind.is_string() => return self.array(),
            Some(kind) if kind.is_integer() => {
                return Ok(cast(&self.array()?, &DataType::LargeUtf8)?);
            }
            _ if self.lists()?.is_some() => {
                return Err(self.error(None, "has lists where single values belong"));
            }
            _ => {}
        }
        let (table, mut texts) = (self.table(), LargeStringBuilder::new());
        for value in table.column(self.key)?.values()? {
            texts.append_option(value.map(|level| match level {
                Level::Text(text) => text,
                other => other.to_string(),
            }));
        }
        Ok(Arc::new(texts.finish()))
    }

    /// The rows that have a value.
    pub fn present(&self) -> Result<BooleanBuffer> {
        if let RawColumn::Cells(_) = self.raw {
            // Among numbers and dates, more spellings are missing than among words.
            let typed = self.numbers().or_else(|_| self.times().map(|it| Arc::new(it) as ArrayRef));
            return self
                .holding(&RawColumn::Arrow(vec![typed.or_else(|_| self.texts())?]))
                .present();
        }
        let array = self.array()?;
        if array.data_type().is_floating() {
            let values = floats(&array)?;
            return Ok(flags(&values, |value| !value.is_nan()));
        }
        let nulls = array.logical_nulls();
        Ok(nulls.map_or_else(|| BooleanBuffer::new_set(array.len()), NullBuffer::into_inner))
    }
}

/// Numbers as floats, with NaN for nulls.
pub(crate) fn floats(numbers: &ArrayRef) -> Result<ScalarBuffer<f64>> {
    let wide = match numbers.as_primitive_opt::<Int64Type>() {
        Some(integers) => {
            let float = |it: i64| if it == MISSING_INTEGER { f64::NAN } else { it as f64 };
            Float64Array::new(map_wide(integers.values(), float).into(), integers.nulls().cloned())
        }
        None => cast(numbers, &DataType::Float64)?.as_primitive::<Float64Type>().clone(),
    };
    Ok(or_else(&wide, f64::NAN))
}

/// The values, with `filling` for each null.
pub(crate) fn or_else<T: ArrowPrimitiveType>(
    array: &PrimitiveArray<T>,
    filling: T::Native,
) -> ScalarBuffer<T::Native> {
    if array.null_count() == 0 { array.values().clone() } else { map_or(array, filling, |it| it) }
}

/// A function of each value, and `filling` for each null, in one pass over memory.
#[inline]
pub(crate) fn map_or<T: ArrowPrimitiveType>(
    array: &PrimitiveArray<T>,
    filling: T::Native,
    function: impl Fn(T::Native) -> T::Native + Copy + Sync,
) -> ScalarBuffer<T::Native> {
    let results = zip_wide(
        [array.values(); 2],
        move |value, _| function(value),
        |rows, results| {
            if let Some(nulls) = array.nulls() {
                let missing = !&nulls.inner().slice(rows.start, rows.len());
                missing.set_indices().for_each(|row| results[row] = filling);
            }
        },
    );
    results.into()
}

pub(crate) fn integers(values: Vec<i64>) -> Int64Array {
    let present = flags(&values, |value| value != MISSING_INTEGER);
    Int64Array::new(values.into(), Some(NullBuffer::new(present)).filter(|it| it.null_count() > 0))
}

fn of_numbers(column: &Column<'_>) -> ArrayRef {
    match column {
        Column::F32(values) => Arc::new(Float32Array::from(values.to_vec())),
        Column::F64(values) => Arc::new(Float64Array::from(values.to_vec())),
        Column::I64(values) => Arc::new(integers(values.to_vec())),
        _ => unreachable!("numbers and times have one of three types"),
    }
}

fn temporal(ticks: &Values<'_, i64>, kind: Kind) -> Result<ArrayRef> {
    let (Kind::Time(unit) | Kind::Duration(unit)) = kind else { unreachable!("only times tick") };
    let (unit, factor) = match unit {
        TimeUnit::Day => (ArrowUnit::Second, 86_400),
        TimeUnit::Second => (ArrowUnit::Second, 1),
        TimeUnit::Millisecond => (ArrowUnit::Millisecond, 1),
        TimeUnit::Microsecond => (ArrowUnit::Microsecond, 1),
        TimeUnit::Nanosecond => (ArrowUnit::Nanosecond, 1),
    };
    let ticks = integers(ticks.iter().map(|tick| tick.saturating_mul(factor)).collect());
    let is_time = matches!(kind, Kind::Time(_));
    Ok(cast(
        &ticks,
        &if is_time { DataType::Timestamp(unit, None) } else { DataType::Duration(unit) },
    )?)
}
