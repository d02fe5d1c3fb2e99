//! Trains on earlier events, and measures on later ones.

use std::collections::HashSet;

use sapwood_table::Level;

use super::{Events, Found, RetrieverFit, Search, Split};
use crate::{Error, Result};

/// How good some lists of `k` items are.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Quality {
    /// The share of a user's later items that are in the list, averaged over users.
    pub recall: f64,
    /// The share of users with any later item in the list.
    pub hit_rate: f64,
    /// Normalised discounted cumulative gain.
    pub ndcg: f64,
    /// The share of the catalogue that is in any list.
    pub coverage: f64,
}

impl Quality {
    /// Each figure with its name.
    pub fn named(self) -> [(&'static str, f64); 4] {
        [
            ("recall", self.recall),
            ("hit_rate", self.hit_rate),
            ("ndcg", self.ndcg),
            ("coverage", self.coverage),
        ]
    }
}

/// A retriever beside a list of the most popular items.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Evaluation {
    /// The length of a list.
    pub k: usize,
    /// The users who were measured.
    pub users: usize,
    /// The users with later events who were not: they have no earlier one, or only repeats.
    pub skipped_users: usize,
    /// The retriever's lists.
    pub retriever: Quality,
    /// The items that most users had, without the user's own unless repeats are recommended.
    pub popularity: Quality,
}

/// A user who is measured.
struct Trial<'e> {
    history: &'e [u32],
    /// Distinct, in order.
    wanted: Vec<u32>,
}

impl RetrieverFit<'_> {
    /// Trains on the earlier events alone, and measures what it recommends after them. A later
    /// item that no earlier event has counts as a miss.
    pub fn evaluate(mut self, split: &Split, search: &Search) -> Result<Evaluation> {
        search.width(1)?;
        let (events, repeats) = (self.events, self.settings.repeats);
        let counts = events.earlier_counts(split)?;
        let (mut trials, mut skipped_users) = (Vec::new(), 0);
        for (user, &count) in counts.iter().enumerate() {
            let (history, later) = events.log.history(user).split_at(count);
            let seen: HashSet<_> =
                history.iter().filter(|_| !repeats && !later.is_empty()).collect();
            let mut wanted: Vec<_> =
                later.iter().filter(|item| !seen.contains(item)).copied().collect();
            wanted.sort_unstable();
            wanted.dedup();
            match history.is_empty() || wanted.is_empty() {
                true => skipped_users += usize::from(!later.is_empty()),
                false => trials.push(Trial { history, wanted }),
            }
        }
        if trials.is_empty() {
            let item = if repeats { "event" } else { "event with a new item" };
            return Err(Error::Data(format!(
                "no user has both an earlier event and a later {item} to measure on"
            )));
        }
        self.threads.install(|| {
            let (log, items) = events.earlier(&counts)?;
            let retriever = self.train(&log, &items)?;
            let search = Search { cancel: self.cancel.clone(), ..search.clone() };
            let found = retriever.recommend_after(
                events,
                trials.len(),
                |at| trials[at].history,
                &search,
            )?;
            let longest = trials.iter().map(|trial| trial.history.len()).max().unwrap_or(0);
            let popular = retriever.recommend(
                &[],
                &Search { k: search.k.saturating_add(longest), ..search.clone() },
            )?;
            let popular = numbers(events, &popular);
            let unseen = |trial: &Trial<'_>| {
                let seen: HashSet<_> = trial.history.iter().filter(|_| !repeats).collect();
                popular.iter().filter(|item| !seen.contains(item)).take(search.k).copied().collect()
            };
            let measure = |lists| quality(&trials, lists, search.k, retriever.items().len());
            Ok(Evaluation {
                k: search.k,
                users: trials.len(),
                skipped_users,
                retriever: measure(found.iter().map(|found| numbers(events, found)).collect()),
                popularity: measure(trials.iter().map(unseen).collect()),
            })
        })
    }
}

/// Items as the log numbers them. One that only a given tree has gets a number beyond those.
fn numbers(events: &Events, found: &Found<'_>) -> Vec<u32> {
    let number = |item: &Level| events.items.position(item).unwrap_or(events.items.len());
    found.iter().map(|(item, _)| number(item) as u32).collect()
}

fn quality(trials: &[Trial<'_>], lists: Vec<Vec<u32>>, k: usize, catalogue: usize) -> Quality {
    let (mut sums, gain) = (Quality::default(), |rank: usize| 1.0 / (rank as f64 + 2.0).log2());
    for (Trial { wanted, .. }, list) in trials.iter().zip(&lists) {
        let hits = (0..list.len()).filter(|&rank| wanted.binary_search(&list[rank]).is_ok());
        sums.recall += hits.clone().count() as f64 / wanted.len() as f64;
        sums.hit_rate += f64::from(hits.clone().next().is_some());
        sums.ndcg += hits.map(gain).sum::<f64>() / (0..wanted.len().min(k)).map(gain).sum::<f64>();
    }
    let (users, listed) = (trials.len() as f64, lists.iter().flatten().collect::<HashSet<_>>());
    Quality {
        recall: sums.recall / users,
        hit_rate: sums.hit_rate / users,
        ndcg: sums.ndcg / users,
        coverage: listed.len() as f64 / catalogue as f64,
    }
}
