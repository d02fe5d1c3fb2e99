//! The columns of an event log or a catalogue: ids, times that only need an order, and vectors.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt64Type;
use arrow_array::{ArrayRef, StringArray};
use sapwood_core::{Column, MISSING_INTEGER, MISSING_LEVEL};

use crate::error::Fault;
use crate::raw::{Lists, Value};
use crate::schema::convert::{self, ReadTime};
use crate::schema::distinct::{Distinct, levels};
use crate::text::{self, Reader};
use crate::{Level, Levels, RawColumn, Result, Scalar, TableColumn};

/// How a column's times became whole numbers of the same order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    /// They were whole numbers.
    Whole,
    /// They were other numbers.
    Real,
    /// They were dates, now in ticks of this many nanoseconds.
    Date(i64),
    /// They were durations, now in ticks of this many nanoseconds.
    Duration(i64),
}

impl Clock {
    /// One more time on this clock, if it is of the same kind.
    pub fn read(self, time: &Scalar<'_>) -> Option<i64> {
        let column = RawColumn::Scalars(Vec::new());
        let (reader, value) = (Reader::new(&column, None), Value::from(time));
        match (self, reader.number(value)) {
            (Self::Whole, Ok(Value::Integer(number))) => Some(number),
            (Self::Whole, Ok(Value::Float(number))) => Some(number.ceil() as i64),
            (Self::Whole, _) => None,
            (Self::Real, _) => reader.float(value).ok().filter(|it| !it.is_nan()).map(in_order),
            (Self::Date(tick), _) => Some(ticks(reader.time(value).ok()??, tick)),
            (Self::Duration(tick), _) => Some(ticks(reader.duration(value).ok()??, tick)),
        }
    }
}

fn in_order(number: f64) -> i64 {
    let bits = (number + 0.0).to_bits() as i64;
    if number.is_nan() { MISSING_INTEGER } else { bits ^ (bits >> 63 & i64::MAX) }
}

fn ticks(nanoseconds: i128, tick: i64) -> i64 {
    let ticks = if tick == 1 { nanoseconds } else { nanoseconds.div_euclid(tick.into()) };
    ticks.clamp((-i64::MAX).into(), i64::MAX.into()) as i64
}

/// A column of ids, several or none to a row.
pub struct IdLists {
    /// The distinct ids, ordered by value.
    pub ids: Levels,
    /// Positions in `ids`, with [`MISSING_LEVEL`] for a null inside a list.
    pub codes: Vec<u32>,
    /// Each row's part of `codes`.
    pub rows: Vec<Range<usize>>,
    /// Whether the column holds lists rather than single values.
    pub is_list: bool,
}

/// Unsigned 64-bit numbers as text if some are too large for a signed one, so that none is rounded.
fn exactly<'c>(raw: &RawColumn<'_>) -> Option<RawColumn<'c>> {
    let RawColumn::Arrow(chunks) = raw else { return None };
    let chunks = chunks.iter().map(|chunk| chunk.as_primitive_opt::<UInt64Type>());
    let chunks: Vec<_> = chunks.collect::<Option<_>>()?;
    chunks.iter().flat_map(|it| it.iter().flatten()).find(|&id| i64::try_from(id).is_err())?;
    let spelt = chunks.iter().map(|chunk| chunk.iter().map(|id| id.map(|id| id.to_string())));
    Some(RawColumn::Arrow(
        spelt.map(|it| Arc::new(StringArray::from_iter(it)) as ArrayRef).collect(),
    ))
}

/// The position of a cell that stands where an id was lost: a spreadsheet's error or, if all the
/// other ids are numbers, a placeholder or an infinity. Taken for an id, it would join unrelated
/// rows, and turn the numbers into text.
fn lost_id(values: &[Value<'_>]) -> Option<usize> {
    const ERRORS: [&str; 8] =
        ["#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"];
    let cells = values.iter().enumerate().filter_map(|(at, value)| match value {
        Value::Cell(cell) if !value.is_missing() => Some((at, cell.trim())),
        _ => None,
    });
    let is_gap = |cell: &str| {
        let unsigned = cell.trim_start_matches(['+', '-']);
        text::is_placeholder(cell)
            || ["inf", "infinity"].iter().any(|word| word.eq_ignore_ascii_case(unsigned))
    };
    let among_numbers = || cells.clone().all(|(_, cell)| is_gap(cell) || text::is_number(cell));
    let gap = || cells.clone().find(|(_, cell)| is_gap(cell)).filter(|_| among_numbers());
    cells.clone().find(|(_, cell)| ERRORS.contains(cell)).or_else(gap).map(|(at, _)| at)
}

fn distinct_ids(raw: &RawColumn<'_>) -> Result<(Levels, Vec<u32>), Fault> {
    let exact = exactly(raw);
    let distinct = Distinct::new(exact.as_ref().unwrap_or(raw), |_| true)?;
    let is_rounded = |value: Value<'_>| match value {
        Value::Float(number) => number.abs() > (1u64 << 53) as f64,
        Value::Single(number) => number.abs() > (1 << 24) as f32,
        _ => false,
    };
    let refusal = |at: usize, problem| {
        Err(Fault { row: distinct.ids.iter().position(|&id| id as usize == at), problem })
    };
    if let Some(at) = distinct.values.iter().position(|&value| is_rounded(value)) {
        let problem = format!(
            "has {}, a float so large that ids may have been rounded together; give ids as \
             integers or text",
            distinct.values[at]
        );
        return refusal(at, problem);
    }
    if let Some(at) = lost_id(&distinct.values) {
        return refusal(at, format!("has {}, where an id belongs", distinct.values[at].quoted()));
    }
    let is_given = |value: &Value<'_>| value.text() != Some("");
    let ids = levels(distinct.weighted().map(|(value, _)| value).filter(is_given));
    let codes =
        distinct.into_codes(|it| if it.is_missing() { MISSING_LEVEL } else { ids.code(it) });
    // A column of floats is often one of whole ids that once had a gap.
    let whole = |id: &Level| match *id {
        Level::Float(number) if number.fract() == 0.0 => Some(Level::Integer(number as i64)),
        _ => None,
    };
    let whole: Option<Vec<_>> = ids.iter().map(whole).collect();
    Ok((whole.and_then(|whole| Levels::new(whole).ok()).unwrap_or(ids), codes))
}

impl<'t> TableColumn<'t> {
    /// The distinct values in order, and each row's position among them or [`MISSING_LEVEL`].
    pub fn optional_ids(&self) -> Result<(Levels, Vec<u32>)> {
        distinct_ids(self.raw()).map_err(|fault| self.blame(fault))
    }

    /// The same, where every row needs `what`, such as "an item".
    pub fn ids(&self, what: &str) -> Result<(Levels, Vec<u32>)> {
        let (ids, codes) = self.optional_ids()?;
        match codes.iter().position(|&code| code == MISSING_LEVEL) {
            Some(row) => {
                Err(self.error(Some(row), format!("is missing, but every row needs {what}")))
            }
            None => Ok((ids, codes)),
        }
    }

    fn lists(&self) -> Result<Option<Lists<'_>>> {
        let mut values = self.raw().values().map_err(|fault| self.blame(fault))?;
        let is_list = values.find(|value| !value.is_missing()) == Some(Value::List);
        is_list.then(|| Lists::new(self.raw())).transpose().map_err(|fault| self.blame(fault))
    }

    /// A column of ids or of lists of them.
    pub fn id_lists(&self) -> Result<IdLists> {
        let Some(lists) = self.lists()? else {
            let (ids, codes) = self.optional_ids()?;
            let own = |(row, &code)| row..row + usize::from(code != MISSING_LEVEL);
            let rows = codes.iter().enumerate().map(own).collect();
            return Ok(IdLists { ids, codes, rows, is_list: false });
        };
        let (ids, codes) = distinct_ids(&lists.items).map_err(|it| self.blame(lists.locate(it)))?;
        let rows = lists.rows.into_iter().map(Option::unwrap_or_default).collect();
        Ok(IdLists { ids, codes, rows, is_list: true })
    }

    /// Finite numbers, or lists of them that have one length, row by row; and that length.
    pub fn vectors(&self) -> Result<(Vec<f64>, usize)> {
        let (values, width) = match self.lists()? {
            None => (self.numbers()?.into_owned(), 1),
            Some(lists) => {
                let length = |row: &Option<Range<usize>>| row.as_ref().map_or(0, Range::len);
                let width = lists.rows.iter().map(length).find(|&it| it > 0).unwrap_or(1);
                if let Some(row) = lists.rows.iter().position(|row| length(row) != width) {
                    let problem = format!("has {} numbers, not {width}", length(&lists.rows[row]));
                    return Err(self.error(Some(row), problem));
                }
                let numbers = convert::numbers(&Reader::new(&lists.items, None));
                (convert::floats(&numbers.map_err(|it| self.blame(lists.locate(it)))?), width)
            }
        };
        match values.iter().position(|value| !value.is_finite()) {
            Some(at) => {
                Err(self.error(Some(at / width), "must hold finite numbers to be a vector"))
            }
            None => Ok((values, width)),
        }
    }

    /// Numbers, dates or durations as whole numbers in exactly their order. None may be missing.
    pub fn instants(&self) -> Result<(Vec<i64>, Clock)> {
        let reader = self.reader();
        let timed = |read: ReadTime<'t>, clock: fn(i64) -> Clock| {
            let at = |tick| {
                self.raw().map_recurring(|it| {
                    Ok(read(&reader, it)?.map_or(MISSING_INTEGER, |it| ticks(it, tick)))
                })
            };
            // Nanoseconds reach only from 1678 to 2262.
            match at(1)? {
                fine if fine.iter().all(|tick| tick.unsigned_abs() != i64::MAX as u64) => {
                    Ok((fine, clock(1)))
                }
                _ => Ok((at(1_000)?, clock(1_000))),
            }
        };
        let found = convert::numbers(&reader).map(|numbers| match numbers {
            Column::I64(whole) => (whole.to_vec(), Clock::Whole),
            other => (convert::floats(&other).into_iter().map(in_order).collect(), Clock::Real),
        });
        let found = found.or_else(|_: Fault| timed(Reader::time, Clock::Date));
        let Ok((instants, clock)) =
            found.or_else(|_: Fault| timed(Reader::duration, Clock::Duration))
        else {
            // That reads the column in the same ways, and knows which fault to report.
            return Err(self.times().err().unwrap_or_else(|| self.error(None, "must hold times")));
        };
        match instants.iter().position(|&instant| instant == MISSING_INTEGER) {
            Some(row) => Err(self.error(Some(row), "is missing, but every row needs a time")),
            None => Ok((instants, clock)),
        }
    }
}
