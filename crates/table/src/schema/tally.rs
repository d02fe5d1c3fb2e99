//! Distinct values with their counts, summed over blocks.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use serde::{Deserialize, Serialize};

use super::distinct::Distinct;
use crate::levels::Key;
use crate::raw::{Held, Value};

/// Each value is spelt as it first was, so tallies merge in the order of their rows.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Tally {
    entries: Vec<(Held, usize)>,
    /// The sum of the counts, with those of values that were dropped.
    pub rows: usize,
    /// The most by which [`Self::thin`] has lowered a count.
    pub discount: usize,
    /// Positions in `entries`, by key. It is filled when it is needed.
    #[serde(skip)]
    index: HashTable<u32>,
    #[serde(skip)]
    hasher: RandomState,
}

impl Tally {
    pub fn new(distinct: &Distinct<'_>, keep: impl Fn(Value<'_>) -> bool) -> Self {
        let kept = distinct.weighted().filter(|&(value, _)| keep(value));
        Self {
            entries: kept.map(|(value, count)| (value.into(), count)).collect(),
            rows: distinct.weighted().map(|(_, count)| count).sum(),
            ..Self::default()
        }
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn counts(&self) -> impl Iterator<Item = (Value<'_>, usize)> + Clone {
        self.entries.iter().map(|(held, count)| (held.value(), *count))
    }

    pub fn values(&self) -> impl Iterator<Item = Value<'_>> + Clone {
        self.counts().map(|(value, _)| value)
    }

    pub fn merge(&mut self, later: Self) {
        self.rows += later.rows;
        self.discount += later.discount;
        later.entries.into_iter().for_each(|(held, count)| _ = self.add(held, count));
    }

    /// Counts a value, though not in `rows`, and returns its position.
    pub fn add(&mut self, held: Held, count: usize) -> u32 {
        self.index_new_entries();
        let key = Key::exact(held.value());
        let is_same = |&at: &u32| Key::exact(self.entries[at as usize].0.value()) == key;
        let Some(&at) = self.index.find(self.hasher.hash_one(key), is_same) else {
            self.entries.push((held, count));
            return self.entries.len() as u32 - 1;
        };
        self.entries[at as usize].1 += count;
        at
    }

    fn index_new_entries(&mut self) {
        let hash =
            |&at: &u32| self.hasher.hash_one(Key::exact(self.entries[at as usize].0.value()));
        for at in self.index.len() as u32..self.entries.len() as u32 {
            self.index.insert_unique(hash(&at), at, hash);
        }
    }

    /// Leaves at most `limit` values by lowering all counts alike, as Misra and Gries do. However
    /// the rows were grouped, the discount stays below `rows / limit`.
    pub fn thin(&mut self, limit: usize) {
        if self.len() > limit {
            let mut counts: Vec<_> = self.entries.iter().map(|&(_, count)| count).collect();
            let cut = *counts.select_nth_unstable_by(limit, |a, b| b.cmp(a)).1;
            self.retain(|count| count > cut);
            self.entries.iter_mut().for_each(|(_, count)| *count -= cut);
            self.discount += cut;
        }
    }

    pub fn retain(&mut self, keep: impl Fn(usize) -> bool) {
        self.entries.retain(|&(_, count)| keep(count));
        self.index.clear();
    }
}
