//! Categories of imported models, whose levels are found as their first library found them.

use std::cell::LazyCell;

use sapwood_core::{Column, MISSING_LEVEL};

use crate::error::Fault;
use crate::raw::Value;
use crate::schema::convert;
use crate::{Kind, Level, Levels, RawColumn, TableColumn, text};

/// How a value finds its level.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Lookup {
    /// It equals the level.
    #[default]
    Value,
    /// The same, but a number is the level's position if it comes from a matrix without names,
    /// or if no level is a number.
    ValueOrCode,
    /// The levels are codes, but for the last, which stands for all other codes. A number is a
    /// code, and a pandas category gives its own.
    Code,
    /// The levels are CatBoost's hashes of the values' text, as [`Level::hashed`] spells them.
    Hash,
}

impl Level {
    /// The level that stands for a hash under [`Lookup::Hash`].
    pub fn hashed(hash: u32) -> Self {
        Self::Text(format!("#{hash:08x}"))
    }
}

/// The feature of a category that has a lookup of its own, and `None` for any other column.
pub(crate) fn read<'t>(
    column: &TableColumn<'_>,
    kind: &Kind,
) -> Option<Result<Vec<Column<'t>>, Fault>> {
    let Kind::Category(levels) = kind else { return None };
    let codes = match levels.lookup() {
        Lookup::Value => return None,
        Lookup::ValueOrCode => by_value_or_code(column, levels),
        Lookup::Code => by_code(column.raw(), levels),
        Lookup::Hash => column.raw().map_recurring(|it| Ok(by_hash(convert::single(it)?, levels))),
    };
    let column = |codes: Vec<u32>| Column::Levels {
        codes: ndarray::Array1::from(codes).into(),
        levels: levels.len() as u32,
    };
    Some(codes.map(|codes| vec![column(codes)]))
}

/// A number without its fraction; -1 for any negative one.
fn as_code(value: Value<'_>) -> Option<i64> {
    let number = match value {
        Value::Bool(truth) => u8::from(truth).into(),
        Value::Integer(number) => number as f64,
        Value::Float(number) => number,
        Value::Single(number) => number.into(),
        Value::Cell(cell) if !value.is_missing() => cell.trim().parse().ok()?,
        _ => return None,
    };
    Some(if number < 0.0 { -1 } else { number as i64 })
}

fn by_value_or_code(column: &TableColumn<'_>, levels: &Levels) -> Result<Vec<u32>, Fault> {
    let raw = column.raw();
    let position = |code: i64| match u32::try_from(code) {
        Ok(code) if (code as usize) < levels.len() => code,
        _ => MISSING_LEVEL,
    };
    let is_numeric = matches!(raw, RawColumn::F32(_) | RawColumn::F64(_) | RawColumn::I64(_));
    if is_numeric && column.name().is_none() {
        return raw.map(|value| Ok(as_code(value).map_or(MISSING_LEVEL, position)));
    }
    let are_words = LazyCell::new(|| levels.iter().all(|level| level.rank().0));
    raw.map_recurring(|value| {
        Ok(match levels.code(convert::single(value)?) {
            MISSING_LEVEL => as_code(value).filter(|_| *are_words).map_or(MISSING_LEVEL, position),
            found => found,
        })
    })
}

fn by_code(raw: &RawColumn<'_>, levels: &Levels) -> Result<Vec<u32>, Fault> {
    let others = (levels.len() as u32).wrapping_sub(1);
    let level = |code: i64| levels.code(Value::Integer(code)).min(others);
    if let RawColumn::Coded { codes, has_own_codes: true, .. } = raw {
        let level = |&code: &i32| if code < 0 { MISSING_LEVEL } else { level(code.into()) };
        return Ok(codes.iter().map(level).collect());
    }
    raw.map_recurring(|value| match as_code(convert::single(value)?) {
        Some(code) => Ok(level(code)),
        None if value.is_missing() => Ok(MISSING_LEVEL),
        None if value.text().is_some() && levels.code(value) == others => Ok(others),
        None => Err(format!(
            "has {}, but the imported model knows this category only by its codes; give the \
             codes, or a pandas `category` column with the categories of training",
            value.quoted()
        )),
    })
}

fn by_hash(value: Value<'_>, levels: &Levels) -> u32 {
    let find = |text: &str| {
        let hash = naive_cityhash::cityhash64(text.as_bytes()) as u32;
        levels.code(Level::hashed(hash).value())
    };
    // CatBoost takes integers, which it spells out, and text. True and false are integers to it.
    match value {
        Value::Missing => MISSING_LEVEL,
        Value::Bool(truth) => find(if truth { "1" } else { "0" }),
        Value::Text(text) => find(text).min(levels.code(value)),
        Value::Cell(cell) => {
            let whole = cell.trim().strip_suffix(".0").unwrap_or(cell.trim());
            let truth = text::boolean(whole).map(|it| by_hash(Value::Bool(it), levels));
            let spelt = [cell, cell.trim(), whole].into_iter().map(find);
            spelt.chain(truth).find(|&code| code != MISSING_LEVEL).unwrap_or(MISSING_LEVEL)
        }
        number => find(number.to_string().trim_end_matches(".0")),
    }
}
