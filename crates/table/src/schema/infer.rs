//! Decides what a training column holds, converting it on the way.

use sapwood_core::{Column, MISSING_INTEGER};

use super::convert::{self, ReadTime};
use super::distinct::Distinct;
use crate::error::Fault;
use crate::raw::{Lists, Value};
use crate::text::{self, Reader};
use crate::{Kind, RawColumn, TimeUnit};

type Inferred<'t> = Result<(Kind, Vec<Column<'t>>), Fault>;

/// Fewer distinct words than this among numbers are strays; more may be codes such as `V57`.
const FEWEST_CODES: usize = 5;

pub(crate) fn has_weight(weights: Option<&[f64]>) -> impl Fn(usize) -> bool + Copy {
    move |row| weights.and_then(|weights| weights.get(row)).is_none_or(|&weight| weight != 0.0)
}

pub(crate) fn infer<'t>(
    raw: &'t RawColumn<'t>,
    declared: bool,
    weights: Option<&[f64]>,
) -> Inferred<'t> {
    if !declared && let Some(column) = convert::borrowed_numbers(raw) {
        return Ok((Kind::Number, vec![column]));
    }
    let Some(first) = raw.values()?.find(|value| !value.is_missing()) else {
        return Ok((Kind::Empty, convert::features(raw, &Kind::Empty)?));
    };
    if first == Value::List {
        return lists(raw, declared, weights);
    }
    let mut faults = Vec::new();
    if !declared && !raw.is_categorical() {
        let literal = is_literal(raw, first);
        if !literal {
            match convert::numbers(raw) {
                Ok(Column::I64(_)) if has_padded_codes(raw) => {}
                Ok(column) => return Ok((Kind::Number, vec![column])),
                Err(fault) => faults.push((fault, is_number as fn(Value<'_>) -> bool)),
            }
        }
        if !literal || first.text().and_then(text::iso_time).is_some() {
            match times(raw, Reader::time, Kind::Time) {
                Err(fault) if !literal => faults.push((fault, is_time)),
                Err(_) => {}
                found => return found,
            }
        }
        if !literal && let Ok(found) = times(raw, Reader::duration, Kind::Duration) {
            return Ok(found);
        }
    }
    let distinct = Distinct::new(raw, has_weight(weights))?;
    if let Some((mut fault, _)) = faults.into_iter().find(|(_, fits)| is_mostly(&distinct, *fits)) {
        fault.problem.push_str("; if the column holds categories, declare it categorical");
        return Err(fault);
    }
    let (levels, codes) = distinct.into_levels();
    if levels.is_empty() {
        return Ok((Kind::Empty, convert::features(raw, &Kind::Empty)?));
    }
    let column = convert::category(codes, &levels);
    Ok((Kind::Category(levels), vec![column]))
}

/// Whether the column holds nothing but a frame's strings.
pub(crate) fn is_literal(raw: &RawColumn<'_>, first: Value<'_>) -> bool {
    let is_string = |value: Value<'_>| matches!(value, Value::Text(_) | Value::Missing);
    match raw {
        RawColumn::Scalars(scalars) => scalars.iter().map(Value::from).all(is_string),
        _ => is_string(first),
    }
}

pub(crate) fn has_padded_codes(raw: &RawColumn<'_>) -> bool {
    let RawColumn::Cells(cells) = raw else { return false };
    cells
        .blocks()
        .iter()
        .any(|block| block.cells().any(|cell| text::has_leading_zero(cell.trim_ascii())))
}

pub(crate) fn is_number(value: Value<'_>) -> bool {
    let typed = matches!(value, Value::Integer(_) | Value::Float(_) | Value::Single(_));
    typed || value.text().is_some_and(|text| text::is_number(text) && !text::has_leading_zero(text))
}

fn is_time(value: Value<'_>) -> bool {
    matches!(value, Value::Time(_)) || value.text().is_some_and(text::is_time)
}

/// Whether the values that do not fit are strays, rather than the levels of a category.
pub(crate) fn is_mostly(distinct: &Distinct<'_>, fits: fn(Value<'_>) -> bool) -> bool {
    let (mut fitting, mut fitting_rows, mut others, mut other_rows) = (0, 0, 0, 0);
    for (value, rows) in distinct.weighted() {
        if fits(value) {
            (fitting, fitting_rows) = (fitting + 1, fitting_rows + rows);
        } else if value != Value::Missing && !value.text().is_some_and(text::is_placeholder) {
            (others, other_rows) = (others + 1, other_rows + rows);
        }
    }
    if others < FEWEST_CODES {
        fitting_rows > other_rows || fitting > 4 * FEWEST_CODES
    } else {
        fitting > 100 * others
    }
}

/// Times in microseconds, which reach any year, or in nanoseconds if they need and fit them. The
/// unit follows the values alone, so a file and a frame give the same model.
fn times<'t>(
    raw: &'t RawColumn<'t>,
    read: ReadTime<'t>,
    kind: fn(TimeUnit) -> Kind,
) -> Inferred<'t> {
    let mut ticks = convert::ticks(raw, TimeUnit::Nanosecond, read)?;
    let present = || ticks.iter().filter(|&&tick| tick != MISSING_INTEGER);
    let mut unit = TimeUnit::Microsecond;
    if present().any(|tick| tick.abs() == i64::MAX) {
        ticks = convert::ticks(raw, unit, read)?;
    } else if present().all(|tick| tick % 1_000 == 0) {
        ticks.iter_mut().filter(|tick| **tick != MISSING_INTEGER).for_each(|tick| *tick /= 1_000);
    } else {
        unit = TimeUnit::Nanosecond;
    }
    Ok((kind(unit), vec![Column::I64(convert::owned(ticks))]))
}

/// Lists of floats, and fixed-size lists of any numbers, are vectors. Others are tags.
fn lists<'t>(raw: &'t RawColumn<'t>, declared: bool, weights: Option<&[f64]>) -> Inferred<'t> {
    let lists = Lists::new(raw)?;
    let width = match lists.items.values()?.find(|item| !item.is_missing()) {
        _ if declared || lists.items.is_categorical() => None,
        Some(Value::Text(_)) => None,
        _ if Lists::fixed_width(raw).is_some() => Lists::fixed_width(raw),
        _ if lists
            .items
            .values()?
            .any(|item| matches!(item, Value::Float(_) | Value::Single(_))) =>
        {
            lists.rows.iter().flatten().next().map(|items| items.len())
        }
        _ => None,
    };
    if let Some(width) = width {
        let kind = Kind::Vector { width };
        return convert::features(raw, &kind).map(|columns| (kind, columns));
    }
    let mut counted = vec![false; lists.items.rows()];
    for (row, items) in lists.rows.iter().enumerate() {
        counted[items.clone().unwrap_or_default()].fill(has_weight(weights)(row));
    }
    let distinct = Distinct::new(&lists.items, |item| counted[item]);
    let (levels, codes) = distinct.map_err(|fault| lists.locate(fault))?.into_levels();
    let column = convert::tags(&lists, &codes, &levels);
    Ok((Kind::Tags(levels), vec![column]))
}
