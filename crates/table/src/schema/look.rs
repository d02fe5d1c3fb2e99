//! Summarises one block of a training column, converting it on the way.

use arrow_array::ArrayRef;
use arrow_schema::DataType;
use foldhash::HashSet;
use sapwood_core::{Column, MISSING_INTEGER};

use super::convert::{self, ReadTime};
use super::distinct::{Distinct, has_weight};
use super::storage::Storage;
use super::summary::{
    Attempt, Content, FITS, Items, Mixture, Numbers, Request, Singles, Summary, Ticks,
};
use super::tally::Tally;
use crate::error::Fault;
use crate::levels::Key;
use crate::raw::{Lists, Value};
use crate::text::{self, Reader};
use crate::{Kind, RawColumn, Result, TableColumn, TimeUnit};

/// What a look has converted, so that a table of one block is not converted twice.
#[derive(Default)]
pub(super) struct Draft<'t> {
    numbers: Option<Column<'t>>,
    /// Times or durations, if nanoseconds reach them all.
    nanoseconds: Option<Vec<i64>>,
    distinct: Option<Distinct<'t>>,
}

impl<'t> Draft<'t> {
    pub fn features(self, column: TableColumn<'t>, kind: &Kind) -> Result<Vec<Column<'t>>> {
        Ok(vec![match (kind, self) {
            (Kind::Number, Self { numbers: Some(numbers), .. }) => numbers,
            (
                Kind::Time(unit) | Kind::Duration(unit),
                Self { nanoseconds: Some(mut ticks), .. },
            ) => {
                if *unit == TimeUnit::Microsecond {
                    let present = ticks.iter_mut().filter(|tick| **tick != MISSING_INTEGER);
                    present.for_each(|tick| *tick /= 1_000);
                }
                Column::I64(convert::owned(ticks))
            }
            (Kind::Category(levels), Self { distinct: Some(distinct), .. }) => {
                convert::category(distinct.into_codes(|value| levels.code(value)), levels)
            }
            _ => return convert::features(&column.reader(), kind).map_err(|it| column.blame(it)),
        }])
    }
}

pub(super) fn look<'t>(
    column: TableColumn<'t>,
    declared: bool,
    weights: Option<&[f64]>,
    request: &Request,
) -> Result<(Summary, Draft<'t>)> {
    let mut look = Look { column, declared, weights, request, draft: Draft::default() };
    let (content, tally) = look.content().map_err(|fault| column.blame(fault))?;
    let categorical = column.raw().is_categorical();
    Ok((Summary { declared, categorical, content, tally }, look.draft))
}

struct Look<'t, 'r> {
    column: TableColumn<'t>,
    declared: bool,
    weights: Option<&'r [f64]>,
    request: &'r Request,
    draft: Draft<'t>,
}

type Found = Result<(Content, Option<Tally>), Fault>;

impl<'t> Look<'t, '_> {
    fn content(&mut self) -> Found {
        let raw = self.column.raw();
        match raw.values()?.find(|value| !value.is_missing()) {
            Some(Value::List) => self.lists(),
            Some(_) => self.singles(),
            // Such cells count towards the number of distinct values in a column that has others.
            None if matches!(raw, RawColumn::Cells(_)) => {
                let distinct = Distinct::new(raw, has_weight(self.weights))?;
                Ok((Content::Nothing(None), Some(self.tally(&distinct))))
            }
            None => Ok((Content::Nothing(number_type(raw)), Some(Tally::default()))),
        }
    }

    fn singles(&mut self) -> Found {
        let (raw, reader) = (self.column.raw(), self.column.reader());
        let mut singles = Singles {
            literal: is_literal(raw),
            numbers: Attempt::Skipped,
            times: Attempt::Skipped,
            durations: Attempt::Skipped,
            first_word: None,
            fitting_rows: Default::default(),
        };
        let thorough = self.request.parse;
        let parse = thorough || !(self.declared || singles.literal || raw.is_categorical());
        let mut is_read = false;
        if parse {
            singles.numbers = self.numbers(&reader);
            is_read = matches!(singles.numbers, Attempt::Read(numbers) if !numbers.are_codes());
        }
        if thorough || !(self.declared || is_read) {
            singles.times =
                self.ticks(&reader, if parse { Reader::time } else { Reader::iso_time });
            is_read |= matches!(singles.times, Attempt::Read(ticks) if ticks.any);
        }
        if thorough || (parse && !is_read) {
            singles.durations = self.ticks(&reader, Reader::duration);
            is_read |= matches!(singles.durations, Attempt::Read(_));
        }
        if is_read && !self.request.count {
            return Ok((Content::Singles(singles), None));
        }
        let distinct = Distinct::new(raw, has_weight(self.weights))?;
        if parse {
            singles.count_rows(FITS.map(|fits| Mixture::new(distinct.weighted(), fits)));
        } else if singles.literal && !self.declared {
            singles.count_rows([Mixture::of_strings(distinct.weighted()), Mixture::default()]);
            singles.first_word = self.first_word(&distinct);
        }
        let tally = self.tally(&distinct);
        self.draft.distinct = Some(distinct);
        Ok((Content::Singles(singles), Some(tally)))
    }

    fn first_word(&self, distinct: &Distinct<'_>) -> Option<String> {
        let is_number =
            |text| matches!(text::plain_number(text), Some(Value::Integer(_) | Value::Float(_)));
        let id =
            distinct.values.iter().position(|it| it.text().is_some_and(|text| !is_number(text)))?;
        let row = distinct.ids.iter().position(|&other| other as usize == id);
        let problem = format!("has {} among numbers that are text", distinct.values[id].quoted());
        Some(self.column.error(row, problem).to_string())
    }

    fn numbers(&mut self, reader: &Reader<'t>) -> Attempt<Numbers> {
        match convert::numbers(reader) {
            Ok(numbers) => {
                let storage = Storage::of(&numbers).expect("numbers have one of three types");
                self.draft.numbers = Some(numbers);
                let padded = storage == Storage::I64 && has_padded_codes(reader.column);
                Attempt::Read(Numbers { storage, padded })
            }
            Err(fault) => Attempt::Failed(self.column.blame(fault).to_string()),
        }
    }

    fn ticks(&mut self, reader: &Reader<'t>, read: ReadTime<'t>) -> Attempt<Ticks> {
        let ticks = match convert::ticks(reader, TimeUnit::Nanosecond, read) {
            Ok(ticks) => ticks,
            Err(fault) => return Attempt::Failed(self.column.blame(fault).to_string()),
        };
        let present = || ticks.iter().filter(|&&tick| tick != MISSING_INTEGER);
        let found = Ticks {
            any: present().next().is_some(),
            need_nanoseconds: present().any(|tick| tick % 1_000 != 0),
            fit_nanoseconds: present().all(|tick| tick.abs() != i64::MAX),
        };
        self.draft.nanoseconds = found.fit_nanoseconds.then_some(ticks);
        Attempt::Read(found)
    }

    fn lists(&self) -> Found {
        let lists = Lists::new(self.column.raw())?;
        let first = lists.items.values()?.find(|item| !item.is_missing());
        let is_text = first.map(|item| matches!(item, Value::Text(_)));
        let is_float = |item| matches!(item, Value::Float(_) | Value::Single(_));
        let numbers = first.and_then(|_| convert::numbers(&Reader::new(&lists.items, None)).ok());
        let items = Items {
            categorical: lists.items.is_categorical(),
            is_text,
            has_floats: is_text == Some(false) && lists.items.values()?.any(is_float),
            fixed_width: Lists::fixed_width(self.column.raw()),
            first_length: lists.rows.iter().flatten().next().map_or(0, |items| items.len()),
            storage: numbers.as_ref().and_then(Storage::of),
        };
        if items.vector_width().is_some() && !self.declared && !self.request.count {
            return Ok((Content::Lists(items), None));
        }
        let mut counted = vec![false; lists.items.rows()];
        for (row, items) in lists.rows.iter().enumerate() {
            counted[items.clone().unwrap_or_default()].fill(has_weight(self.weights)(row));
        }
        let distinct = Distinct::new(&lists.items, |item| counted[item]);
        let distinct = distinct.map_err(|fault| lists.locate(fault))?;
        Ok((Content::Lists(items), Some(self.tally(&distinct))))
    }

    fn tally(&self, distinct: &Distinct<'_>) -> Tally {
        let Some(candidates) = &self.request.candidates else {
            return Tally::new(distinct, |_| true);
        };
        let candidates: HashSet<_> = candidates.values().map(Key::exact).collect();
        Tally::new(distinct, |value| candidates.contains(&Key::exact(value)))
    }
}

/// The type of an array of numbers that has no way to mark nulls, or marks none.
fn number_type(raw: &RawColumn<'_>) -> Option<Storage> {
    let of_chunk = |chunk: &ArrayRef| match chunk.data_type() {
        _ if chunk.null_count() > 0 => None,
        DataType::Float32 => Some(Storage::F32),
        DataType::Float64 => Some(Storage::F64),
        DataType::Int64 => Some(Storage::I64),
        _ => None,
    };
    match raw {
        RawColumn::Arrow(chunks) => {
            chunks.iter().map(of_chunk).reduce(|a, b| Some(a?.merge(b?))).flatten()
        }
        _ => Storage::of(&convert::borrowed_numbers(raw)?),
    }
}

/// Whether every value that the column has is a frame's string.
pub(crate) fn is_literal(raw: &RawColumn<'_>) -> bool {
    let is_string = |value: Value<'_>| matches!(value, Value::Text(_) | Value::Missing);
    let starts_with_string = |raw: &RawColumn<'_>| {
        let first = raw.values().ok().and_then(|mut all| all.find(|it| *it != Value::Missing));
        first.is_none_or(is_string)
    };
    match raw {
        RawColumn::Scalars(scalars) => scalars.iter().map(Value::from).all(is_string),
        RawColumn::Arrow(chunks) if chunks.len() > 1 && !raw.is_categorical() => {
            chunks.iter().all(|chunk| starts_with_string(&RawColumn::Arrow(vec![chunk.clone()])))
        }
        _ => !raw.is_categorical() && starts_with_string(raw),
    }
}

pub(crate) fn has_padded_codes(raw: &RawColumn<'_>) -> bool {
    let RawColumn::Cells(cells) = raw else { return false };
    cells.blocks().iter().any(|block| {
        let may_be_code = |bounds: &[u32]| {
            let initial = block.text.as_bytes().get(bounds[0] as usize);
            (bounds[1] - bounds[0] > 1) & matches!(initial, Some(b'0' | ..=b' '))
        };
        let mut rows = block.bounds.windows(2).enumerate();
        rows.any(|(row, it)| {
            may_be_code(it) && text::has_leading_zero(block.cell(row).trim_ascii())
        })
    })
}
