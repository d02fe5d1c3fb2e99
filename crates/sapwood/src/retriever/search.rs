//! Recommendations and similar items.

use std::borrow::Cow;

use sapwood_core::Cancel;
use sapwood_core::threads;
use sapwood_retrieval::{Mask, Shape};
use sapwood_table::{Level, Levels};

use super::{Events, Retriever, all_known, at_least_one};
use crate::Result;

/// Requests go to a thread this many at a time. No more than that wake no thread.
const BLOCK: usize = 8;

/// Items with their scores, best first.
pub type Found<'a> = Vec<(&'a Level, f32)>;

/// What to search for.
#[derive(Clone, Debug)]
pub struct Search {
    /// The number of items to find. There are fewer only if no more are left.
    pub k: usize,
    /// The nodes to keep on each level: [`Retriever::beam`], or 32 for a tree by itself, or `k` if
    /// that is more, unless given.
    /// With at least the number of items, every item is scored.
    pub beam: Option<usize>,
    /// Only these items may be found. Unknown ones are passed over.
    pub allow: Option<Vec<Level>>,
    /// These items may not be found.
    pub deny: Vec<Level>,
    /// A flag that ends a batch with [`Error::Cancelled`](crate::Error::Cancelled).
    pub cancel: Cancel,
}

impl Search {
    /// The best `k` of all items.
    pub fn top(k: usize) -> Self {
        Self { k, beam: None, allow: None, deny: Vec::new(), cancel: Cancel::default() }
    }

    pub(super) fn width(&self, usual: usize) -> Result<usize> {
        at_least_one("k", self.k)?;
        let width = self.beam.unwrap_or(usual.max(self.k));
        at_least_one("beam", width).map(|()| width)
    }

    /// The part of `offered` that the lists leave.
    pub(super) fn mask<'m>(
        &self,
        shape: &Shape,
        items: &Levels,
        offered: &'m Mask,
    ) -> Cow<'m, Mask> {
        let mut mask = Cow::Borrowed(offered);
        if let Some(allow) = &self.allow {
            let is_offered = |rank: &u32| offered.has(shape.leaves().start + rank);
            mask = Cow::Owned(Mask::only(shape, ranks(items, allow).filter(is_offered)));
        }
        ranks(items, &self.deny).for_each(|rank| mask.to_mut().remove(shape, rank));
        mask
    }
}

/// The positions of those items that are known.
fn ranks(known: &Levels, items: &[Level]) -> impl Iterator<Item = u32> {
    items.iter().filter_map(|item| known.position(item)).map(|rank| rank as u32)
}

impl Retriever {
    /// The best items for a history, which lists items oldest first. Unknown items in it are
    /// passed over, and a history without a known item gets the most popular.
    pub fn recommend(&self, history: &[Level], search: &Search) -> Result<Found<'_>> {
        Ok(self.recommend_batch(&[history], search)?.swap_remove(0))
    }

    /// [`Self::recommend`] for each history, in parallel.
    pub fn recommend_batch(
        &self,
        histories: &[impl AsRef<[Level]> + Sync],
        search: &Search,
    ) -> Result<Vec<Found<'_>>> {
        self.each(histories.len(), search, |at, width, mask| {
            let history: Vec<_> = ranks(&self.items, histories[at].as_ref()).collect();
            self.model.recommend(&history, search.k, width, mask)
        })
    }

    /// [`Self::recommend`] for each of [`Events::users`], whose history is all their events.
    pub fn recommend_users(&self, events: &Events, search: &Search) -> Result<Vec<Found<'_>>> {
        self.recommend_after(events, events.users().len(), |user| events.log.history(user), search)
    }

    /// For some histories in the numbers that `events` gives the items.
    pub(super) fn recommend_after<'h>(
        &self,
        events: &Events,
        count: usize,
        history: impl Fn(usize) -> &'h [u32] + Sync,
        search: &Search,
    ) -> Result<Vec<Found<'_>>> {
        let ranks: Vec<_> = events.items.iter().map(|item| self.items.position(item)).collect();
        self.each(count, search, |at, width, mask| {
            let known = history(at).iter().filter_map(|&item| Some(ranks[item as usize]? as u32));
            self.model.recommend(&known.collect::<Vec<_>>(), search.k, width, mask)
        })
    }

    /// For each of some known items, the others that are most like it, with their cosines.
    pub fn similar(&self, items: &[Level], search: &Search) -> Result<Vec<Found<'_>>> {
        let ranks = all_known(&self.items, items)?;
        self.each(ranks.len(), search, |at, width, mask| {
            self.model.similar(ranks[at], search.k, width, mask)
        })
    }

    fn each(
        &self,
        count: usize,
        search: &Search,
        find: impl Fn(usize, usize, &Mask) -> Vec<(u32, f32)> + Sync,
    ) -> Result<Vec<Found<'_>>> {
        let (width, mask) = (
            search.width(self.beam())?,
            search.mask(self.model.shape(), &self.items, self.model.offered()),
        );
        let named = |at| {
            let found = find(at, width, &mask).into_iter();
            found.map(|(rank, score)| (&self.items[rank as usize], score)).collect()
        };
        let block = |first: usize| -> Vec<Found<'_>> {
            (first..count.min(first + BLOCK))
                .take_while(|_| !search.cancel.is_requested())
                .map(named)
                .collect()
        };
        let blocks = match count {
            ..=BLOCK => vec![block(0)],
            _ => self.threads.install(|| threads::map((0..count).step_by(BLOCK), block)),
        };
        search.cancel.check()?;
        Ok(blocks.into_iter().flatten().collect())
    }
}
