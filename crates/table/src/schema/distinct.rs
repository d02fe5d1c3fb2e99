//! A column's distinct values, from which its levels come.

use foldhash::{HashMap, HashMapExt};

use super::convert::single;
use crate::error::Fault;
use crate::levels::Key;
use crate::raw::Value;
use crate::{Level, Levels, RawColumn, text};

/// The most levels of one column.
const MAX_LEVELS: usize = 1 << 24;

pub(crate) struct Distinct<'t> {
    /// By first appearance. Cells that spell a missing value are among them.
    pub values: Vec<Value<'t>>,
    /// Each row's position in `values`.
    pub ids: Vec<u32>,
    /// How many rows with weight have each value.
    counts: Vec<usize>,
}

impl<'t> Distinct<'t> {
    pub fn new(raw: &'t RawColumn<'_>, has_weight: impl Fn(usize) -> bool) -> Result<Self, Fault> {
        let (mut values, mut known) = (Vec::new(), HashMap::new());
        let ids = raw.map_recurring(|value| {
            let id = *known.entry(Key::exact(single(value)?)).or_insert_with(|| {
                values.push(value);
                values.len() as u32 - 1
            });
            if values.len() > MAX_LEVELS {
                return Err(format!(
                    "has more than {MAX_LEVELS} distinct values, which is the limit"
                ));
            }
            Ok(id)
        })?;
        let mut counts = vec![0; values.len()];
        for (row, &id) in ids.iter().enumerate() {
            counts[id as usize] += usize::from(has_weight(row));
        }
        Ok(Self { values, ids, counts })
    }

    /// The values of the rows that have weight, with their counts.
    pub fn weighted(&self) -> impl Iterator<Item = (Value<'t>, usize)> + Clone {
        self.values.iter().copied().zip(self.counts.iter().copied()).filter(|&(_, count)| count > 0)
    }

    /// Those of [`Self::weighted`] that are not missing.
    pub fn present(&self) -> impl Iterator<Item = Value<'t>> + Clone {
        self.weighted().map(|(value, _)| value).filter(|value| !value.is_missing())
    }

    /// The levels, ordered by value, and each row's code.
    pub fn into_levels(self) -> (Levels, Vec<u32>) {
        let levels = ordered(typed(self.present(), text::canonical_number));
        let codes = self.into_codes(|value| levels.code(value));
        (levels, codes)
    }

    pub fn into_codes(mut self, code: impl Fn(Value<'t>) -> u32) -> Vec<u32> {
        let codes: Vec<u32> = self.values.into_iter().map(code).collect();
        self.ids.iter_mut().for_each(|id| *id = codes[*id as usize]);
        self.ids
    }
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
        .unwrap_or_else(|| values.clone().map(Level::of).collect())
}

/// Sorts levels by value, and drops those that trimming or typing has made equal.
pub(crate) fn ordered(levels: Vec<Level>) -> Levels {
    let mut ranked: Vec<_> = levels.into_iter().map(|level| (level.rank(), level)).collect();
    ranked.sort_unstable_by(|a, b| {
        (a.0, a.1.as_text()).partial_cmp(&(b.0, b.1.as_text())).expect("a level is never NaN")
    });
    let mut seen = foldhash::HashSet::default();
    let fresh = ranked.iter().filter(|(_, level)| seen.insert(Key::exact(level.value())));
    Levels::new(fresh.map(|(_, level)| level.clone()).collect()).expect("the keys are distinct")
}
