//! How much, and how lately, each item was wanted.

use crate::vector::{ln, rough_log2};
use crate::{Log, Shape};

/// For each item, the number of its users, counted in three ways.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Popularity {
    pub users: Vec<f32>,
    /// Each by 0.7 for every later event of that user.
    pub late: Vec<f32>,
    /// Those in the last tenth of the log.
    pub recent: Vec<f32>,
}

/// What the mixer knows of a node whatever the request.
pub(crate) const FACTS: usize = 4;
/// The fact that is made from [`Popularity::late`].
pub(crate) const LATE: usize = 1;

impl Popularity {
    pub fn count(log: &Log) -> Self {
        let mut times =
            Vec::from_iter(log.times.iter().copied().step_by(log.times.len() / 9973 + 1));
        times.sort_unstable();
        let lately = times.get(times.len() * 9 / 10).copied().unwrap_or(0);
        let mut tallies = vec![(u32::MAX, 0u32, 0f64, 0u32); log.item_count];
        for user in 0..log.user_count() {
            let mut weight = 1.0f64;
            for (&item, &time) in log.history(user).iter().zip(log.times(user)).rev() {
                let (last_user, users, late, recent) = &mut tallies[item as usize];
                if std::mem::replace(last_user, user as u32) != user as u32 {
                    *users += 1;
                    *late += weight;
                    *recent += u32::from(time >= lately);
                }
                weight = (weight * 0.7).max(1e-9);
            }
        }
        Self {
            users: tallies.iter().map(|tally| tally.1 as f32).collect(),
            late: tallies.iter().map(|tally| tally.2 as f32).collect(),
            recent: tallies.iter().map(|tally| tally.3 as f32).collect(),
        }
    }

    /// The counts on a small scale. An inner node has the highest below it, and its size.
    pub fn facts(&self, shape: &Shape) -> Vec<[f32; FACTS]> {
        let scaled = |count: f32| ln(count + 1.0) / 2.0 - 1.0;
        let leaf = |at: usize| {
            [scaled(self.users[at]), scaled(self.late[at]), scaled(self.recent[at]), 0.0]
        };
        let mut facts = vec![[0.0; FACTS]; shape.leaves().start as usize];
        facts.extend((0..self.users.len()).map(leaf));
        shape.fold_up(&mut facts, |node, children| {
            let highest =
                |at: usize| children.iter().map(|child| child[at]).fold(f32::MIN, f32::max);
            let size = shape.descendants(node, shape.height() - 1).len();
            [highest(0), highest(1), highest(2), rough_log2(size as f32) / 8.0]
        });
        facts
    }

    /// Each node's score for a user of whom nothing is known: the log of the highest count below.
    pub fn fallback(&self, shape: &Shape) -> Vec<f32> {
        let mut scores = vec![0.0; shape.leaves().start as usize];
        scores.extend(self.users.iter().map(|users| ln(users + 1.0)));
        shape.fold_up(&mut scores, |_, children| children.iter().copied().fold(0.0, f32::max));
        scores
    }
}
