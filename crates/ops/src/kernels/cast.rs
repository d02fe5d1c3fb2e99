//! One type as another.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow_array::builder::{ArrayBuilder, LargeStringBuilder};
use arrow_array::cast::AsArray;
use arrow_array::types::TimestampMicrosecondType;
use arrow_array::{Array, ArrayRef, BooleanArray, DictionaryArray, Int32Array, StringViewArray};
use arrow_schema::DataType;
use sapwood_core::{MISSING_INTEGER, math};
use sapwood_table::RawColumn;

use crate::input::{Input, floats, integers};
use crate::tensor::{flags, map_into, try_by_rows};
use crate::{CastType, Result};

pub(super) fn cast(input: &Input<'_>, to: CastType) -> Result<ArrayRef> {
    if to != CastType::Float
        && let Some(lists) = input.lists()?
    {
        let items = cast(&input.holding(&RawColumn::Arrow(vec![lists.items.clone()])), to);
        let problem = "has a list with an item that cannot be cast to that type";
        return Ok(lists.holding(items.map_err(|_| input.error(None, problem))?));
    }
    Ok(match to {
        CastType::Float => input.tensor()?.into_array(),
        CastType::Integer => whole(input)?,
        CastType::Boolean => {
            let values = input.floats()?;
            let present = flags(&values, |value| !value.is_nan());
            Arc::new(BooleanArray::new(flags(&values, |value| value != 0.0), Some(present.into())))
        }
        CastType::Text => input.texts()?,
        CastType::Category if input.is_categorical() => input.array()?,
        // Cells stay as they are spelt, so that a code such as 007 keeps its zeros in any block.
        CastType::Category if matches!(input.raw, RawColumn::Cells(_)) => {
            category(&input.texts()?)?
        }
        CastType::Category => category(&input.array()?)?,
        CastType::Time => Arc::new(input.times()?.reinterpret_cast::<TimestampMicrosecondType>()),
    })
}

/// Values as a dictionary, which a model reads as categories.
pub(super) fn category(values: &ArrayRef) -> Result<ArrayRef> {
    if let Some(texts) = values.as_string_view_opt().filter(|it| it.lengths().all(|it| it <= 12)) {
        return short_texts(texts);
    }
    let values = match values.data_type() {
        DataType::Boolean | DataType::Null => &arrow_cast::cast(values, &DataType::Int8)?,
        _ => values,
    };
    let kind =
        if values.data_type().is_string() { &DataType::LargeUtf8 } else { values.data_type() };
    Ok(arrow_cast::cast(
        values,
        &DataType::Dictionary(DataType::Int32.into(), kind.clone().into()),
    )?)
}

/// [`category`] of texts that lie within their views, which are then equal only if those are.
fn short_texts(texts: &StringViewArray) -> Result<ArrayRef> {
    let (mut codes, mut levels) = (foldhash::HashMap::default(), LargeStringBuilder::new());
    let code = |(row, &view): (usize, &u128)| {
        let level = || {
            levels.append_value(texts.value(row));
            levels.len() as i32 - 1
        };
        if texts.is_null(row) { 0 } else { *codes.entry(view).or_insert_with(level) }
    };
    let keys = Int32Array::new(
        texts.views().iter().enumerate().map(code).collect(),
        texts.nulls().cloned(),
    );
    Ok(Arc::new(DictionaryArray::try_new(keys, Arc::new(levels.finish()))?))
}

/// Below this, floats become integers in vectors.
const SMALL: f64 = (1u64 << 51) as f64;

fn whole(input: &Input<'_>) -> Result<ArrayRef> {
    let numbers = input.numbers()?;
    if numbers.as_primitive_opt::<arrow_array::types::Int64Type>().is_some() {
        return Ok(numbers);
    }
    let values = floats(&numbers)?;
    let has_gaps = AtomicBool::new(false);
    let cut = try_by_rows(values.len(), 1, |range, cut: &mut [i64]| {
        let (first, values) = (range.start, &values[range]);
        if flags(values, |value| value.abs() < SMALL).count_set_bits() == values.len() {
            map_into(values, cut, |value| math::round_to_integer(value.trunc()));
            return Ok(());
        }
        has_gaps.store(true, Ordering::Relaxed);
        for (row, (whole, &value)) in (first..).zip(cut.iter_mut().zip(values)) {
            if value.abs() >= -(i64::MIN as f64) {
                return Err(
                    input.error(Some(row), format!("is {value}, which no 64-bit integer holds"))
                );
            }
            *whole = if value.is_nan() { MISSING_INTEGER } else { value as i64 };
        }
        Ok(())
    })?;
    Ok(Arc::new(if has_gaps.into_inner() { integers(cut) } else { cut.into() }))
}

#[cfg(test)]
mod tests {
    use arrow_array::StringArray;

    use super::*;

    #[test]
    fn short_texts_give_the_dictionary_that_arrow_makes() {
        let mixed = [None, Some("b"), Some(""), Some("twelve bytes"), None, Some("b"), Some("é")];
        for texts in [&mixed[..], &mixed[..1], &[]] {
            let plain: ArrayRef = Arc::new(StringArray::from(texts.to_vec()));
            let short = short_texts(&StringViewArray::from(texts.to_vec())).unwrap();
            assert_eq!(&short, &category(&plain).unwrap());
        }
    }
}
