//! A column's distinct values, from which its levels come.

use foldhash::{HashMap, HashMapExt};

use super::convert::single;
use crate::error::Fault;
use crate::levels::Key;
use crate::raw::Value;
use crate::text::Answer;
use crate::{Level, Levels, RawColumn, text};

pub(crate) fn has_weight(weights: Option<&[f64]>) -> impl Fn(usize) -> bool + Copy {
    move |row| weights.and_then(|weights| weights.get(row)).is_none_or(|&weight| weight != 0.0)
}

pub(crate) struct Distinct<'t> {
    /// Each as the first row with weight spells it. Cells that spell a missing value are among them.
    pub values: Vec<Value<'t>>,
    /// Each row's position in `values`.
    pub ids: Vec<u32>,
    /// How many rows with weight have each value.
    counts: Vec<usize>,
}

impl<'t> Distinct<'t> {
    pub fn new(raw: &'t RawColumn<'_>, has_weight: impl Fn(usize) -> bool) -> Result<Self, Fault> {
        let too_many = || "has over four billion distinct values".to_owned().into();
        Self::at_most(u32::MAX as usize - 1, raw, has_weight)?.ok_or_else(too_many)
    }

    /// `None` as soon as more than `limit` values have been seen, with or without weight.
    pub fn at_most(
        limit: usize,
        raw: &'t RawColumn<'_>,
        has_weight: impl Fn(usize) -> bool,
    ) -> Result<Option<Self>, Fault> {
        let (mut values, mut known) = (Vec::new(), HashMap::new());
        let ids = raw.map_recurring(|value| {
            let id = *known.entry(Key::exact(single(value)?)).or_insert_with(|| {
                values.push(value);
                values.len() as u32 - 1
            });
            if values.len() > limit { Err(String::new()) } else { Ok(id) }
        });
        if values.len() > limit {
            return Ok(None);
        }
        let (ids, mut counts) = (ids?, vec![0; values.len()]);
        let mut weightless = false;
        for (row, &id) in ids.iter().enumerate() {
            counts[id as usize] += usize::from(has_weight(row));
            weightless |= !has_weight(row);
        }
        if weightless {
            let mut is_respelt = vec![false; values.len()];
            for (row, (value, &id)) in raw.values()?.zip(&ids).enumerate() {
                if has_weight(row) && !std::mem::replace(&mut is_respelt[id as usize], true) {
                    values[id as usize] = value;
                }
            }
        }
        Ok(Some(Self { values, ids, counts }))
    }

    /// The values of the rows that have weight, with their counts. Nulls are left out.
    pub fn weighted(&self) -> impl Iterator<Item = (Value<'t>, usize)> + Clone {
        let all = self.values.iter().copied().zip(self.counts.iter().copied());
        all.filter(|&(value, count)| count > 0 && value != Value::Missing)
    }

    pub fn into_codes(mut self, code: impl FnMut(Value<'t>) -> u32) -> Vec<u32> {
        let codes: Vec<u32> = self.values.into_iter().map(code).collect();
        self.ids.iter_mut().for_each(|id| *id = codes[*id as usize]);
        self.ids
    }
}

/// The levels among these distinct values, ordered by value.
pub(crate) fn levels<'t>(values: impl Iterator<Item = Value<'t>> + Clone) -> Levels {
    ordered(typed(values.filter(|value| !value.is_missing()), text::canonical_number))
}

/// The values as levels. Cells become booleans or numbers if all of them spell one.
pub(crate) fn typed<'t>(
    values: impl Iterator<Item = Value<'t>> + Clone,
    number: impl Fn(&str) -> Option<Value<'static>>,
) -> Vec<Level> {
    let all = |read: &dyn Fn(&str) -> Option<Value<'static>>| {
        let cells = values.clone().map(|value| match value {
            Value::Cell(cell) => read(cell.trim()).map(Level::of),
            _ => None,
        });
        cells.collect::<Option<Vec<_>>>()
    };
    all(&|cell| text::boolean(cell).map(Value::Bool))
        .or_else(|| all(&number))
        .or_else(|| answers(values.clone()))
        .unwrap_or_else(|| values.clone().map(Level::of).collect())
}

/// One spelling each of yes and no, if the cells are those two in several, as `Yes`, `y` and `no` are.
fn answers<'t>(values: impl Iterator<Item = Value<'t>>) -> Option<Vec<Level>> {
    let (mut spelt, mut family) = ([None; 2], None);
    for value in values {
        let answer = Answer::of(value).filter(|_| matches!(value, Value::Cell(_)))?;
        (*family.get_or_insert(answer.family?) == answer.family?).then_some(())?;
        let own = &mut spelt[usize::from(answer.truth)];
        *own = value.text().max(*own);
    }
    spelt.into_iter().map(|text| Some(Level::Text(text?.into()))).collect()
}

/// Sorts levels by value, and drops those that trimming or typing has made equal.
pub(crate) fn ordered(levels: Vec<Level>) -> Levels {
    let mut ranked: Vec<_> = levels.into_iter().map(|level| (level.rank(), level)).collect();
    ranked.sort_unstable_by(|a, b| {
        (a.0, a.1.as_text()).partial_cmp(&(b.0, b.1.as_text())).expect("a level is never NaN")
    });
    let mut seen = foldhash::HashSet::default();
    let fresh: Vec<_> = ranked.iter().map(|(_, it)| seen.insert(Key::exact(it.value()))).collect();
    let levels = ranked.into_iter().zip(fresh).filter_map(|((_, it), fresh)| fresh.then_some(it));
    Levels::new(levels.collect()).expect("the keys are distinct")
}
