//! One item of each row's list.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{
    Array, ArrayRef, ArrowPrimitiveType, PrimitiveArray, UInt64Array, downcast_primitive_array,
};
use arrow_buffer::{BooleanBuffer, ScalarBuffer};
use arrow_cast::cast;
use arrow_schema::DataType;
use sapwood_table::RawColumn;

use super::check_rows;
use crate::input::{Input, floats};
use crate::tensor::{Lists, by_rows, try_by_rows, unnested, with_nulls};
use crate::{Error, Result, State};

/// `[rows]` or `[rows, 1]` whole numbers, or the positions of the classes that they name.
pub(super) fn positions(indices: &Input<'_>, state: &State<'_>) -> Result<ScalarBuffer<i64>> {
    if let Some(lists) = indices.lists()? {
        let is_wrong = |&row: &usize| lists.range(row).is_none_or(|items| items.len() != 1);
        if (0..lists.rows).any(|row| is_wrong(&row)) || lists.items.data_type().is_list() {
            return Err(indices.error(None, "must have one index a row: shape [rows] or [rows, 1]"));
        }
        let first = (0..lists.rows).find_map(|row| lists.range(row)).map_or(0, |it| it.start);
        let flat = RawColumn::Arrow(vec![lists.items.slice(first, lists.rows)]);
        return positions(&indices.holding(&flat), state);
    }
    let numbers = indices.numbers();
    if let Some(classes) = state.classes
        && (numbers.is_err() || state.class_keys.contains(&indices.key))
    {
        let found = indices.table().column(indices.key)?.encode_classes(classes, None)?;
        return Ok(found.into_iter().map(|position| position as i64).collect());
    }
    let numbers = numbers?;
    if let Some(integers) =
        numbers.as_primitive_opt::<Int64Type>().filter(|it| it.null_count() == 0)
    {
        return Ok(integers.values().clone());
    }
    let whole = |(row, &value): (usize, &f64)| match value {
        _ if value.is_nan() => Err(indices.error(Some(row), "is missing, but must be an index")),
        _ if value.fract() == 0.0 => Ok(value as i64),
        _ => Err(indices.error(Some(row), format!("is {value}, but an index is a whole number"))),
    };
    floats(&numbers)?.iter().enumerate().map(whole).collect()
}

pub(super) fn out_of_range(indices: &Input<'_>, row: usize, index: i64, count: usize) -> Error {
    let problem = format!("is {index}, which is out of range: it must be from 0 to below {count}");
    indices.error(Some(row), problem)
}

pub(super) fn gather(
    input: &Input<'_>,
    indices: Option<Input<'_>>,
    state: &State<'_>,
) -> Result<ArrayRef> {
    let Some(lists) = input.lists()? else {
        // Rows that are all missing do not show that they would be lists.
        if input.present()?.count_set_bits() == 0 {
            return input.array();
        }
        return Err(input.error(None, "has one value a row, not a list; `stack` joins columns"));
    };
    let Some(indices) = indices.filter(|indices| indices.rows() > 0) else {
        return maxima(input, &lists);
    };
    check_rows(&indices, input)?;
    let positions = positions(&indices, state)?;
    let place = |row: usize, items: Range<usize>| match positions[row] {
        index if (index as u64) < items.len() as u64 => Ok(items.start + index as usize),
        index => Err(out_of_range(&indices, row, index, items.len())),
    };
    let (flat, shape) = unnested(&lists.items);
    let size: usize = shape.iter().product();
    if lists.nulls.is_none()
        && flat.null_count() == 0
        && flat.data_type().is_primitive()
        && size > 0
    {
        let place = |row| place(row, lists.range(row).unwrap_or_default());
        let flat = flat.as_ref();
        let picked = downcast_primitive_array!(
            flat => pick(flat, lists.rows, size, &place)?,
            _ => unreachable!("the type is primitive"),
        );
        return Ok(with_nulls(picked, lists.rows, &shape, None));
    }
    let places = (0..lists.rows).map(|row| lists.range(row).map(|items| place(row, items)));
    let places = places.map(|place| Ok(place.transpose()?.map(|place| place as u64)));
    Ok(arrow_select::take::take(&lists.items, &places.collect::<Result<UInt64Array>>()?, None)?)
}

/// Arrow's `take` without its array of places, and on all threads.
fn pick<T: ArrowPrimitiveType>(
    flat: &PrimitiveArray<T>,
    rows: usize,
    size: usize,
    place: &(impl Fn(usize) -> Result<usize> + Sync),
) -> Result<ArrayRef> {
    let values = &flat.values()[..];
    let picked = try_by_rows(rows, size, |rows, picked: &mut [T::Native]| -> Result<()> {
        for (row, picked) in rows.zip(picked.chunks_exact_mut(size)) {
            match picked {
                [only] => *only = values[place(row)?],
                _ => picked.copy_from_slice(&values[place(row)? * size..][..size]),
            }
        }
        Ok(())
    })?;
    Ok(like(flat, picked))
}

fn like<T: ArrowPrimitiveType>(model: &PrimitiveArray<T>, values: Vec<T::Native>) -> ArrayRef {
    Arc::new(
        PrimitiveArray::<T>::new(values.into(), None).with_data_type(model.data_type().clone()),
    )
}

/// The largest item of each list, element by element. A missing value makes it missing, as in
/// NumPy, and so does an empty list.
fn maxima(input: &Input<'_>, lists: &Lists) -> Result<ArrayRef> {
    let (flat, shape) = unnested(&lists.items);
    let (size, is_boolean) = (shape.iter().product(), *flat.data_type() == DataType::Boolean);
    let flat: ArrayRef = match flat.data_type() {
        kind if !kind.is_numeric() && !is_boolean => {
            return Err(
                input.error(None, "must hold numbers, in lists of one shape, for a maximum")
            );
        }
        _ if flat.null_count() > 0 => {
            Arc::new(arrow_array::Float64Array::new(floats(&flat)?, None))
        }
        _ if is_boolean => cast(&flat, &DataType::UInt8)?,
        _ => flat.clone(),
    };
    let flat = flat.as_ref();
    let mut largest = downcast_primitive_array!(
        flat => like(flat, largest(flat.values(), lists, size)),
        _ => unreachable!("numbers are primitive"),
    );
    if is_boolean && *largest.data_type() == DataType::UInt8 {
        largest = cast(&largest, &DataType::Boolean)?;
    }
    let largest = with_nulls(largest, lists.rows, &shape, None);
    let is_empty = |row| lists.range(row).is_none_or(|items| items.is_empty());
    let empty = BooleanBuffer::collect_bool(lists.rows, is_empty);
    if empty.count_set_bits() == 0 {
        return Ok(largest);
    }
    Ok(arrow_select::nullif::nullif(&largest, &empty.into())?)
}

fn largest<T: Copy + Default + PartialOrd + Send + Sync>(
    values: &[T],
    lists: &Lists,
    size: usize,
) -> Vec<T> {
    let larger = |best: T, next: T| {
        let is_nan = next.partial_cmp(&next).is_none();
        std::hint::select_unpredictable((next > best) | is_nan, next, best)
    };
    by_rows(lists.rows, size, |rows, results: &mut [T]| {
        for (row, result) in rows.zip(results.chunks_exact_mut(size)) {
            let items = lists.range(row).unwrap_or_default();
            let items = &values[items.start * size..items.end * size];
            for (at, best) in result.iter_mut().enumerate() {
                *best =
                    items.iter().skip(at).step_by(size).copied().reduce(larger).unwrap_or_default();
            }
        }
    })
}
