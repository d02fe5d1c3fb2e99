//! Arrow's types as values.

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayAccessor, ArrowPrimitiveType, downcast_dictionary_array};
use arrow_buffer::ArrowNativeType;
use arrow_schema::DataType;
use arrow_schema::TimeUnit::{Microsecond, Millisecond, Nanosecond, Second};

use super::part::Part;
use super::{TimeUnit, Value};
use crate::error::Fault;

pub(super) fn part(array: &dyn Array) -> Result<Part<'_>, Fault> {
    use {TimeUnit as Unit, Value::Duration, Value::Time};
    Ok(match *array.data_type() {
        DataType::Null => Part::new(array.len(), |_| Value::Missing),
        DataType::Boolean => each(array.as_boolean(), Value::Bool),
        DataType::Int8 => integers::<Int8Type>(array),
        DataType::Int16 => integers::<Int16Type>(array),
        DataType::Int32 => integers::<Int32Type>(array),
        DataType::Int64 => integers::<Int64Type>(array),
        DataType::UInt8 => integers::<UInt8Type>(array),
        DataType::UInt16 => integers::<UInt16Type>(array),
        DataType::UInt32 => integers::<UInt32Type>(array),
        DataType::UInt64 => integers::<UInt64Type>(array),
        DataType::Float16 => each(array.as_primitive::<Float16Type>(), |x| Value::single(x.into())),
        DataType::Float32 => each(array.as_primitive::<Float32Type>(), Value::single),
        DataType::Float64 => each(array.as_primitive::<Float64Type>(), Value::float),
        DataType::Decimal32(_, scale) => decimals::<Decimal32Type>(array, scale),
        DataType::Decimal64(_, scale) => decimals::<Decimal64Type>(array, scale),
        DataType::Decimal128(_, scale) => decimals::<Decimal128Type>(array, scale),
        DataType::Decimal256(_, scale) => decimals::<Decimal256Type>(array, scale),
        DataType::Utf8 => each(array.as_string::<i32>(), Value::Text),
        DataType::LargeUtf8 => each(array.as_string::<i64>(), Value::Text),
        DataType::Utf8View => each(array.as_string_view(), Value::Text),
        DataType::Binary => binary(array.as_binary::<i32>())?,
        DataType::LargeBinary => binary(array.as_binary::<i64>())?,
        DataType::BinaryView => binary(array.as_binary_view())?,
        DataType::Date32 => ticks::<Date32Type>(array, Unit::Day, Time),
        DataType::Date64 => ticks::<Date64Type>(array, Unit::Millisecond, Time),
        DataType::Timestamp(unit, _) => match unit {
            Second => ticks::<TimestampSecondType>(array, Unit::Second, Time),
            Millisecond => ticks::<TimestampMillisecondType>(array, Unit::Millisecond, Time),
            Microsecond => ticks::<TimestampMicrosecondType>(array, Unit::Microsecond, Time),
            Nanosecond => ticks::<TimestampNanosecondType>(array, Unit::Nanosecond, Time),
        },
        DataType::Duration(unit) => match unit {
            Second => ticks::<DurationSecondType>(array, Unit::Second, Duration),
            Millisecond => ticks::<DurationMillisecondType>(array, Unit::Millisecond, Duration),
            Microsecond => ticks::<DurationMicrosecondType>(array, Unit::Microsecond, Duration),
            Nanosecond => ticks::<DurationNanosecondType>(array, Unit::Nanosecond, Duration),
        },
        DataType::Time32(unit) | DataType::Time64(unit) => match unit {
            Second => ticks::<Time32SecondType>(array, Unit::Second, Duration),
            Millisecond => ticks::<Time32MillisecondType>(array, Unit::Millisecond, Duration),
            Microsecond => ticks::<Time64MicrosecondType>(array, Unit::Microsecond, Duration),
            Nanosecond => ticks::<Time64NanosecondType>(array, Unit::Nanosecond, Duration),
        },
        DataType::List(_) | DataType::LargeList(_) | DataType::FixedSizeList(..) => Part::new(
            array.len(),
            |row| if array.is_null(row) { Value::Missing } else { Value::List },
        ),
        _ => downcast_dictionary_array! {
            array => {
                let code = |key: usize| i32::try_from(key).unwrap_or(i32::MAX);
                let codes: Vec<i32> =
                    array.keys().iter().map(|key| key.map_or(-1, |key| code(key.as_usize()))).collect();
                Part::coded(ndarray::Array1::from(codes).into(), vec![part(array.values())?])?
            },
            other => return Err(format!("has the type {other}, which cannot be used").into()),
        },
    })
}

fn each<'a, A: ArrayAccessor + 'a>(
    array: A,
    value: impl Fn(A::Item) -> Value<'a> + Send + Sync + 'a,
) -> Part<'a> {
    Part::new(array.len(), move |row| {
        if array.is_null(row) { Value::Missing } else { value(array.value(row)) }
    })
}

fn integers<T: ArrowPrimitiveType<Native: Into<i128>>>(array: &dyn Array) -> Part<'_> {
    each(array.as_primitive::<T>(), |number| {
        let number: i128 = number.into();
        i64::try_from(number).map_or_else(|_| Value::Float(number as f64), Value::Integer)
    })
}

fn ticks<'a, T: ArrowPrimitiveType<Native: Into<i128>>>(
    array: &'a dyn Array,
    unit: TimeUnit,
    value: fn(i128) -> Value<'a>,
) -> Part<'a> {
    let tick = i128::from(unit.nanoseconds());
    each(array.as_primitive::<T>(), move |ticks| value(ticks.into() * tick))
}

/// A decimal becomes the float that its text would, so that Parquet and CSV agree.
fn decimals<T: ArrowPrimitiveType<Native: std::fmt::Display>>(
    array: &dyn Array,
    scale: i8,
) -> Part<'_> {
    each(array.as_primitive::<T>(), move |digits| {
        match (digits.to_i64(), scale) {
            (Some(whole), 0) => Value::Integer(whole),
            // Both operands are exact, so the quotient is rounded once.
            (Some(digits), 1..=18) if digits.unsigned_abs() < 1 << 53 => {
                Value::Float(digits as f64 / 10_i64.pow(scale as u32) as f64)
            }
            _ => format!("{digits}e{}", -i32::from(scale))
                .parse()
                .map_or(Value::Missing, Value::Float),
        }
    })
}

/// Older Parquet writers store strings as plain bytes.
fn binary<'a>(array: impl ArrayAccessor<Item = &'a [u8]>) -> Result<Part<'a>, Fault> {
    let value = |row| {
        if array.is_null(row) {
            return Ok(Value::Missing);
        }
        let text = str::from_utf8(array.value(row));
        text.map(Value::Text).map_err(|_| "holds bytes that are not text".to_owned())
    };
    let values: Vec<_> = (0..array.len()).map(value).collect::<Result<_, _>>()?;
    Ok(Part::new(values.len(), move |row| values[row]))
}
