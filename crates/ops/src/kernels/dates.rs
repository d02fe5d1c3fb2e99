//! Dates, by the calendar that a default fit's derived features use.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array};
use sapwood_core::MISSING_INTEGER;
use sapwood_encode::Part;
use sapwood_table::{RawColumn, Table};

use crate::input::{Input, or_else};
use crate::tensor::by_rows;
use crate::{DatePart, Literal, Result};

pub(super) const MICROSECONDS_A_DAY: i64 = 86_400_000_000;

/// From 1901 to 2079. Many rows look these days up rather than work each out.
const USUAL_DAYS: std::ops::Range<i64> = -25_000..40_000;

pub(super) fn parts(input: &Input<'_>, parts: &[DatePart]) -> Result<Vec<ArrayRef>> {
    let ticks = or_else(&input.times()?, MISSING_INTEGER);
    let column = |&wanted: &DatePart| -> ArrayRef {
        let part = match wanted {
            DatePart::Year => Part::Year,
            DatePart::Month => Part::Month,
            DatePart::Day => Part::DayOfMonth,
            DatePart::DayOfWeek => Part::DayOfWeek,
            DatePart::DayOfYear => Part::DayOfYear,
            DatePart::Hour | DatePart::TimeOfDay => Part::Hour,
        };
        let cut =
            |value: f64| if wanted == DatePart::Hour { f64::from(value as u8) } else { value };
        let of = |ticks| part.of(ticks, MICROSECONDS_A_DAY).map_or(f64::NAN, cut);
        let is_worth_listing = part != Part::Hour && ticks.len() > 4 * USUAL_DAYS.count();
        let days = USUAL_DAYS.take_while(|_| is_worth_listing);
        let listed: Vec<_> = days.map(|day| of(day * MICROSECONDS_A_DAY) as u16).collect();
        let values = by_rows(ticks.len(), 1, |range, values: &mut [f64]| {
            for (value, &ticks) in values.iter_mut().zip(&ticks[range]) {
                let since = ticks.wrapping_sub(USUAL_DAYS.start * MICROSECONDS_A_DAY) as u64;
                let day = (since / MICROSECONDS_A_DAY as u64) as usize;
                *value = listed.get(day).map_or_else(|| of(ticks), |&known| known.into());
            }
        });
        Arc::new(Float64Array::from(values))
    };
    Ok(parts.iter().map(column).collect())
}

/// The microseconds since 1970 of text that starts with an ISO date.
pub(crate) fn time_of(literal: &Literal) -> Option<i64> {
    let Literal::Text(text) = literal else { return None };
    let [_, _, _, _, b'-', _, _, b'-', ..] = text.as_bytes() else { return None };
    let raw = RawColumn::Scalars(vec![literal.scalar()]);
    let frame = Table::from_unnamed(1, Vec::new()).ok()?;
    Input { key: "value", raw: &raw, frame: &frame }.times().ok()?.iter().next()?
}
