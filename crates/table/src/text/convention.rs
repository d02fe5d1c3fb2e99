//! Reads a column's text as numbers or times, by the convention that the column itself shows.
//!
//! `1,234` and `03/04/2026` each have two readings. The caller's option decides, or else a value of
//! the column that has one reading, or else the file's other columns. Nothing is guessed.

use std::cell::OnceCell;

use super::number::number;
use super::time::time;
use super::{DateOrder, DecimalMark, boolean, duration, is_placeholder, plain_number};
use crate::raw::{RawColumn, Sheet, Value};

const MARKS: [DecimalMark; 2] = [DecimalMark::Point, DecimalMark::Comma];
const ORDERS: [DateOrder; 2] = [DateOrder::DayFirst, DateOrder::MonthFirst];

/// How far down another column is searched for its convention.
const SAMPLE_ROWS: usize = 1_000;

pub(crate) struct Reader<'c> {
    column: &'c RawColumn<'c>,
    sheet: Option<&'c Sheet>,
    mark: OnceCell<Option<DecimalMark>>,
    order: OnceCell<Option<DateOrder>>,
}

impl<'c> Reader<'c> {
    pub fn new(column: &'c RawColumn<'c>) -> Self {
        let sheet = if let RawColumn::Cells(cells) = column { Some(&*cells.sheet) } else { None };
        Self { column, sheet, mark: OnceCell::new(), order: OnceCell::new() }
    }

    /// The value as a float; NaN if it is missing.
    #[inline]
    pub fn float(&self, value: Value<'_>) -> Result<f64, String> {
        if let Value::Cell(cell) = value
            && self.mark.get() == Some(&Some(DecimalMark::Point))
            && let Ok(number) = fast_float2::parse(cell)
        {
            return Ok(number);
        }
        Ok(match self.number(value)? {
            Value::Integer(number) => number as f64,
            Value::Float(number) => number,
            _ => f64::NAN,
        })
    }

    /// The value as [`Value::Integer`], [`Value::Float`] or [`Value::Missing`].
    #[inline]
    pub fn number(&self, value: Value<'_>) -> Result<Value<'static>, String> {
        match value {
            Value::Missing => Ok(Value::Missing),
            Value::Bool(truth) => Ok(Value::Integer(truth.into())),
            Value::Integer(number) => Ok(Value::Integer(number)),
            Value::Float(number) => Ok(Value::Float(number)),
            Value::Single(number) => Ok(Value::Float(number.into())),
            Value::Text(text) | Value::Cell(text) => match text.parse() {
                Ok(integer) => Ok(Value::Integer(integer)),
                Err(_) => self.spelt_number(value, text.trim()),
            },
            _ => Err(refusal(value, "a number")),
        }
    }

    fn spelt_number(&self, value: Value<'_>, text: &str) -> Result<Value<'static>, String> {
        if is_blank(value) {
            return Ok(Value::Missing);
        }
        if let Some(truth) = boolean(text) {
            return Ok(Value::Integer(truth.into()));
        }
        let number = if text.contains(['.', ',']) {
            match self.mark() {
                Some(DecimalMark::Point) => plain_number(text).or_else(|| number(text, MARKS[0])),
                Some(mark) => number(text, mark),
                None if number(text, MARKS[0]).is_none() => None,
                None if !text.contains(',')
                    && !self.sheet.is_some_and(|sheet| sheet.semicolons) =>
                {
                    number(text, DecimalMark::Point)
                }
                None => {
                    return Err(format!(
                        "has {}, in which the mark may start a fraction or group thousands; \
                         settle it with `--decimal point` or `--decimal comma`",
                        value.quoted()
                    ));
                }
            }
        } else {
            plain_number(text).or_else(|| number(text, DecimalMark::Point))
        };
        number.ok_or_else(|| refusal(value, "a number"))
    }

    /// The value as nanoseconds since 1970, if it is not missing.
    pub fn time(&self, value: Value<'_>) -> Result<Option<i128>, String> {
        let found = match (value, value.text()) {
            (Value::Time(nanoseconds), _) => Some(nanoseconds),
            _ if is_blank(value) => return Ok(None),
            (_, Some(text)) => {
                super::iso_time(text).map_or_else(|| self.spelt_time(text), |t| Ok(Some(t)))?
            }
            _ => None,
        };
        found.map(Some).ok_or_else(|| refusal(value, "a date"))
    }

    fn spelt_time(&self, text: &str) -> Result<Option<i128>, String> {
        let readings = ORDERS.map(|order| time(text, order));
        if readings[0] == readings[1] {
            return Ok(readings[0]);
        }
        self.order().map(|order| time(text, order)).ok_or_else(|| {
            format!(
                "has {text:?}, in which the day or the month may come first; settle it with \
                 `--date-order dmy` or `--date-order mdy`"
            )
        })
    }

    /// The value as a span of nanoseconds, if it is not missing.
    pub fn duration(&self, value: Value<'_>) -> Result<Option<i128>, String> {
        match value {
            Value::Duration(nanoseconds) => Ok(Some(nanoseconds)),
            _ if is_blank(value) => Ok(None),
            _ => value
                .text()
                .and_then(duration)
                .map(Some)
                .ok_or_else(|| refusal(value, "a duration")),
        }
    }

    fn mark(&self) -> Option<DecimalMark> {
        let reads = |text: &str, mark| number(text, mark).is_some();
        *self.mark.get_or_init(|| {
            let shared = |sheet: &Sheet| *sheet.decimal.get_or_init(|| agreed(sheet, MARKS, reads));
            let chosen = self.sheet.and_then(|sheet| sheet.options.decimal);
            chosen.or_else(|| shown(self.texts(), MARKS, reads)).or_else(|| shared(self.sheet?))
        })
    }

    fn order(&self) -> Option<DateOrder> {
        let reads = |text: &str, order| time(text, order).is_some();
        *self.order.get_or_init(|| {
            let shared =
                |sheet: &Sheet| *sheet.date_order.get_or_init(|| agreed(sheet, ORDERS, reads));
            let chosen = self.sheet.and_then(|sheet| sheet.options.date_order);
            chosen.or_else(|| shown(self.texts(), ORDERS, reads)).or_else(|| shared(self.sheet?))
        })
    }

    fn texts(&self) -> impl Iterator<Item = &'c str> {
        self.column.values().into_iter().flatten().filter_map(Value::text)
    }
}

/// The convention of the first text that only one of the two can read.
fn shown<'t, C: Copy>(
    mut texts: impl Iterator<Item = &'t str>,
    conventions: [C; 2],
    reads: impl Fn(&str, C) -> bool,
) -> Option<C> {
    texts.find_map(|text| match conventions.map(|convention| reads(text, convention)) {
        [true, false] => Some(conventions[0]),
        [false, true] => Some(conventions[1]),
        _ => None,
    })
}

/// The convention that the file's readable columns show, unless they differ.
fn agreed<C: Copy + PartialEq>(
    sheet: &Sheet,
    conventions: [C; 2],
    reads: impl Fn(&str, C) -> bool + Copy,
) -> Option<C> {
    let mut found = sheet.columns.iter().filter_map(|blocks| {
        let cells = blocks.iter().flat_map(|block| block.cells()).take(SAMPLE_ROWS);
        let mut texts = cells.map(str::trim).filter(|text| !is_placeholder(text));
        shown(texts.clone(), conventions, reads).filter(|&shown| texts.all(|t| reads(t, shown)))
    });
    found.next().filter(|&first| found.all(|other| other == first))
}

/// Whether a value is missing in a column of numbers or times.
fn is_blank(value: Value<'_>) -> bool {
    match value {
        Value::Cell(cell) => is_placeholder(cell.trim()),
        Value::Text(text) => text.trim().is_empty(),
        other => other == Value::Missing,
    }
}

fn refusal(value: Value<'_>, expected: &str) -> String {
    format!("has {}, which is not {expected}", value.quoted())
}
