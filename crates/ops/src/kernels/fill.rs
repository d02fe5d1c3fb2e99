//! Values in place of missing ones.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{
    Array, ArrayRef, BooleanArray, Float64Array, Int64Array, Scalar, StringArray, StringViewArray,
    TimestampMicrosecondArray,
};
use arrow_schema::DataType;
use sapwood_table::RawColumn;

use super::{cast, numbers, time_of};
use crate::input::{Input, map_or, or_else};
use crate::{Literal, Result, Statistic};

/// The value, not the column, decides whether this is about numbers, dates or text.
pub(super) fn fill(input: &Input<'_>, value: &Literal) -> Result<ArrayRef> {
    let filled: ArrayRef = match (value, value.number(), time_of(value)) {
        (_, Some(number), _) => with_number(input, value, number)?,
        (_, _, Some(time)) => {
            Arc::new(TimestampMicrosecondArray::new(or_else(&input.times()?, time), None))
        }
        (Literal::Text(text), ..) => with_text(&input.texts()?, text)?,
        _ => unreachable!("all but text is a number"),
    };
    if input.is_categorical() { cast::category(&filled) } else { Ok(filled) }
}

fn with_number(input: &Input<'_>, value: &Literal, number: f64) -> Result<ArrayRef> {
    let filled = move |value: f64| if value.is_nan() { number } else { value };
    if input.lists()?.is_some() {
        return Ok(input.tensor()?.map(filled).into_array());
    }
    let whole = match *value {
        Literal::Integer(whole) => Some(whole),
        _ => Some(number as i64).filter(|&whole| whole as f64 == number),
    };
    let numbers = input.numbers()?;
    match (numbers.as_primitive_opt::<Int64Type>(), whole) {
        // Large ids keep all their digits.
        (Some(integers), Some(whole)) => {
            Ok(Arc::new(Int64Array::new(or_else(integers, whole), None)))
        }
        _ => {
            let floats = arrow_cast::cast(&numbers, &DataType::Float64)?;
            Ok(Arc::new(Float64Array::new(
                map_or(floats.as_primitive::<Float64Type>(), number, filled),
                None,
            )))
        }
    }
}

pub(super) fn with_text(texts: &ArrayRef, text: &str) -> Result<ArrayRef> {
    let Some(nulls) = texts.nulls() else { return Ok(texts.clone()) };
    let filling = arrow_cast::cast(&StringArray::from(vec![text]), texts.data_type())?;
    if let Some(views) = texts.as_string_view_opt().filter(|_| text.len() <= 12) {
        let (mut filled, own) = (views.views().to_vec(), filling.as_string_view().views()[0]);
        (!nulls.inner()).set_indices().for_each(|row| filled[row] = own);
        // SAFETY: each view is a present row's own, over the same buffers, or that of a text which
        // is short enough to lie within the view.
        let filled = unsafe {
            StringViewArray::new_unchecked(
                filled.into(),
                views.data_buffers().to_vec().into(),
                None,
            )
        };
        return Ok(Arc::new(filled));
    }
    let present = BooleanArray::new(nulls.inner().clone(), None);
    Ok(arrow_select::zip::zip(&present, texts, &Scalar::new(filling))?)
}

pub(super) fn learn(
    input: &Input<'_>,
    wanted: Statistic,
    weights: Option<&[f64]>,
) -> Result<Literal> {
    Ok(match wanted {
        Statistic::Mean => {
            let sample = numbers::sample(input, weights)?;
            let count = sample.len() as f64;
            let rough: f64 = sample.iter().map(|value| value / count).sum();
            // A second pass takes back the first one's rounding.
            (rough + sample.iter().map(|value| value / count - rough / count).sum::<f64>()).into()
        }
        Statistic::Median => numbers::quantiles(input, [0.5], weights)?[0].into(),
        Statistic::MostFrequent => most_frequent(input, weights)?,
    })
}

/// Of values that are equally common, the one that comes first.
fn most_frequent(input: &Input<'_>, weights: Option<&[f64]>) -> Result<Literal> {
    let typed = input.array()?;
    let table = input.frame.beside(input.key, RawColumn::Arrow(vec![typed.clone()]));
    let mut counts = HashMap::new();
    for (row, value) in table.column(input.key)?.fingerprints()?.into_iter().enumerate() {
        if let Some(value) = value.filter(|_| weights.is_none_or(|weights| weights[row] != 0.0)) {
            counts.entry(value).or_insert((0_usize, std::cmp::Reverse(row))).0 += 1;
        }
    }
    let nothing = || input.error(None, "has no value to learn from");
    let (_, first) = counts.into_values().max().ok_or_else(nothing)?;
    let one = input.frame.beside(input.key, RawColumn::Arrow(vec![typed.slice(first.0, 1)]));
    let level = one.column(input.key)?.values()?.next().flatten();
    level.map(Literal::from).ok_or_else(nothing)
}
