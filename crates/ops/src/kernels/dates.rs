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
        let values = by_rows(ticks.len(), 1, |range, values: &mut [f64]| {
            for (value, &ticks) in values.iter_mut().zip(&ticks[range]) {
                *value = part.of(ticks, MICROSECONDS_A_DAY).map_or(f64::NAN, cut);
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
