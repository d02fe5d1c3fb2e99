//! Reads a column's values as numbers or times, by the column's [conventions](super::conventions).

use std::cell::{Cell, OnceCell};

use sapwood_core::MISSING_INTEGER;

use super::conventions::{Convention, Conventions, texts};
use super::number::number;
use super::time::time;
use super::{DateOrder, DecimalMark, boolean, duration, is_placeholder, plain_number, short};
use crate::error::Fault;
use crate::raw::{RawColumn, Value};

pub(crate) struct Reader<'c> {
    pub column: &'c RawColumn<'c>,
    /// The conventions of the column's file, and its position there.
    file: Option<(&'c Conventions, usize)>,
    mark: OnceCell<Option<DecimalMark>>,
    order: OnceCell<Option<DateOrder>>,
    /// Whether a point is known to start a fraction.
    is_plain: Cell<bool>,
}

impl<'c> Reader<'c> {
    /// Cells know their `file` themselves, in whichever table they stand.
    pub fn new(column: &'c RawColumn<'c>, file: Option<(&'c Conventions, usize)>) -> Self {
        let file = match column {
            RawColumn::Cells(cells) => cells.conventions.as_ref().map(|(it, at)| (&**it, *at)),
            _ => file,
        };
        Self {
            column,
            file,
            mark: OnceCell::new(),
            order: OnceCell::new(),
            is_plain: Cell::new(false),
        }
    }

    /// Every value as a float; NaN is missing.
    pub fn floats(&self) -> Result<Vec<f64>, Fault> {
        let RawColumn::Cells(cells) = self.column else {
            return self.column.map(|it| self.float(it));
        };
        let mut floats = Vec::with_capacity(self.column.rows());
        for block in cells.blocks() {
            for first in (0..block.rows()).step_by(short::RUN) {
                let (rows, mut run) = (first..block.rows().min(first + short::RUN), [f64::NAN; _]);
                if self.is_plain.get() {
                    short::decimals(
                        block.text.as_bytes(),
                        &block.bounds[first..=rows.end],
                        &mut run,
                    );
                }
                let run = &mut run[..rows.len()];
                for (row, number) in rows.zip(&mut *run).filter(|(_, number)| number.is_nan()) {
                    let fault = |problem| Fault::at(floats.len() + row - first, problem);
                    *number = self.float_of_cell(block.cell(row)).map_err(fault)?;
                }
                floats.extend_from_slice(run);
            }
        }
        Ok(floats)
    }

    fn float_of_cell(&self, cell: &str) -> Result<f64, String> {
        match cell {
            "" => Ok(f64::NAN),
            _ if !self.is_plain.get() => self.float(Value::Cell(cell)),
            _ => fast_float2::parse(cell).or_else(|_| self.float(Value::Cell(cell))),
        }
    }

    /// Every value as a whole number, if all are; [`MISSING_INTEGER`] is missing.
    pub fn integers(&self) -> Option<Vec<i64>> {
        let integer = |value| match self.number(value)? {
            Value::Missing => Ok(MISSING_INTEGER),
            Value::Integer(number) if number != MISSING_INTEGER => Ok(number),
            _ => Err(String::new()),
        };
        let RawColumn::Cells(cells) = self.column else { return self.column.map(integer).ok() };
        let mut integers = Vec::with_capacity(self.column.rows());
        for block in cells.blocks() {
            for (row, bounds) in block.bounds.windows(2).enumerate() {
                let text = &block.text.as_bytes()[..bounds[1] as usize];
                integers.push(match (bounds[1] - bounds[0]) as usize {
                    0 => MISSING_INTEGER,
                    length => short::integer(text, length)
                        .or_else(|| integer(Value::Cell(block.cell(row))).ok())?,
                });
            }
        }
        Some(integers)
    }

    /// The value as a float; NaN if it is missing.
    #[inline]
    pub fn float(&self, value: Value<'_>) -> Result<f64, String> {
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
                Some(DecimalMark::Point) => {
                    plain_number(text).or_else(|| number(text, DecimalMark::Point))
                }
                Some(mark) => number(text, mark),
                None if number(text, DecimalMark::Point).is_none() => None,
                None if !text.contains(',') && !self.has_semicolons() => {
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
        let readings = DateOrder::BOTH.map(|order| time(text, order));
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

    /// [`Self::time`] for a frame's strings, of which only ISO dates are times.
    pub fn iso_time(&self, value: Value<'_>) -> Result<Option<i128>, String> {
        match value.text() {
            Some(text) if !is_blank(value) => {
                super::iso_time(text).map(Some).ok_or_else(String::new)
            }
            _ => self.time(value),
        }
    }

    fn mark(&self) -> Option<DecimalMark> {
        let mark = *self.mark.get_or_init(|| self.convention());
        self.is_plain.set(mark.map_or(!self.has_semicolons(), |it| it == DecimalMark::Point));
        mark
    }

    fn has_semicolons(&self) -> bool {
        self.file.is_some_and(|(file, _)| file.has_semicolons)
    }

    fn order(&self) -> Option<DateOrder> {
        *self.order.get_or_init(|| self.convention())
    }

    fn convention<C: Convention>(&self) -> Option<C> {
        match self.file {
            Some((file, position)) => file.of_column(position),
            None => C::shown(texts(self.column)),
        }
    }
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
