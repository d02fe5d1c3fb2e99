//! Events, user by user and oldest first.

use std::ops::Range;

use sapwood_core::{Error, Result, threads};

/// Each user's items in the order of time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Log {
    /// Each user's first event, and then the number of events.
    pub(crate) starts: Vec<u32>,
    pub(crate) items: Vec<u32>,
    pub(crate) times: Vec<i64>,
    pub(crate) item_count: usize,
}

/// An event to predict from those before it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Case {
    /// The user's first event.
    pub start: u32,
    pub event: u32,
}

/// Positions grouped by their keys: where each key's begin, and the positions, which ascend.
pub(crate) fn group_by(keys: &[u32], key_count: usize) -> (Vec<u32>, Vec<u32>) {
    let mut starts = vec![0; key_count + 1];
    keys.iter().for_each(|&key| starts[key as usize + 1] += 1);
    (0..key_count).for_each(|key| starts[key + 1] += starts[key]);
    // Each thread takes a range of keys, which also keeps its writes close together.
    let mut positions = vec![0; keys.len()];
    let (mut rest, step) = (&mut positions[..], key_count.div_ceil(threads::count()).max(1));
    let parts = (0..key_count).step_by(step).filter_map(|low| {
        let high = key_count.min(low + step);
        Some((low, high, rest.split_off_mut(..(starts[high] - starts[low]) as usize)?))
    });
    threads::map(parts, |(low, high, positions)| {
        let mut next: Vec<_> = starts[low..high].iter().map(|at| at - starts[low]).collect();
        for (position, &key) in (0..).zip(keys) {
            if let Some(next) = next.get_mut((key as usize).wrapping_sub(low)) {
                positions[*next as usize] = position;
                *next += 1;
            }
        }
    });
    (starts, positions)
}

impl Log {
    /// Sorts events, and also returns the position that each had. Users and items are numbered
    /// from 0. Events of one user at one time keep their order.
    pub fn new(
        (users, user_count): (&[u32], usize),
        (items, item_count): (&[u32], usize),
        times: &[i64],
    ) -> Result<(Self, Vec<u32>)> {
        if users.len() > i32::MAX as usize {
            return Err(Error::Data(format!("a log can have at most {} events", i32::MAX)));
        }
        let (starts, mut rows) = group_by(users, user_count);
        let mut rest = &mut rows[..];
        let own = starts.windows(2).filter_map(|it| rest.split_off_mut(..(it[1] - it[0]) as usize));
        threads::map(own.collect::<Vec<_>>().chunks_mut(4096), |users| {
            users.iter_mut().for_each(|rows| rows.sort_by_key(|&row| times[row as usize]));
        });
        let (items, times) = threads::join_if(
            true,
            || rows.iter().map(|&row| items[row as usize]).collect(),
            || rows.iter().map(|&row| times[row as usize]).collect(),
        );
        Ok((Self { starts, items, times, item_count }, rows))
    }

    /// The number of users.
    pub fn user_count(&self) -> usize {
        self.starts.len() - 1
    }

    /// The number of items, with or without events.
    pub fn item_count(&self) -> usize {
        self.item_count
    }

    /// The number of events.
    pub fn event_count(&self) -> usize {
        self.items.len()
    }

    /// The positions of a user's events.
    pub fn events(&self, user: usize) -> Range<usize> {
        self.starts[user] as usize..self.starts[user + 1] as usize
    }

    /// A user's items, oldest first.
    pub fn history(&self, user: usize) -> &[u32] {
        &self.items[self.events(user)]
    }

    /// The times of a user's events.
    pub fn times(&self, user: usize) -> &[i64] {
        &self.times[self.events(user)]
    }

    /// The log with only a range of each user's history.
    #[must_use]
    pub fn keep(&self, range: impl Fn(usize) -> Range<usize>) -> Self {
        let (mut starts, mut items, mut times) = (vec![0], Vec::new(), Vec::new());
        for user in 0..self.user_count() {
            items.extend_from_slice(&self.history(user)[range(user)]);
            times.extend_from_slice(&self.times(user)[range(user)]);
            starts.push(items.len() as u32);
        }
        Self { starts, items, times, item_count: self.item_count }
    }

    /// Gives each item a new number, below `item_count`.
    pub fn renumber(&mut self, numbers: &[u32], item_count: usize) {
        threads::map(self.items.chunks_mut(1 << 16), |items| {
            items.iter_mut().for_each(|item| *item = numbers[*item as usize]);
        });
        self.item_count = item_count;
    }

    /// The number of each item's events.
    pub fn counts(&self) -> Vec<u32> {
        let mut counts = vec![0; self.item_count];
        self.items.iter().for_each(|&item| counts[item as usize] += 1);
        counts
    }

    /// Each event's user.
    pub(crate) fn users(&self) -> Vec<u32> {
        let own = |user| self.events(user).map(move |_| user as u32);
        (0..self.user_count()).flat_map(own).collect()
    }

    /// The events in a range of each user's history that follow another. Unless `repeats`, an
    /// item that the user already had is passed over.
    pub(crate) fn cases(&self, repeats: bool, range: impl Fn(usize) -> Range<usize>) -> Vec<Case> {
        let (mut cases, mut last_user) = (Vec::new(), vec![u32::MAX; self.item_count]);
        for user in 0..self.user_count() {
            let (start, range) = (self.starts[user], range(user));
            for (at, &item) in self.history(user)[..range.end].iter().enumerate() {
                let earlier = std::mem::replace(&mut last_user[item as usize], user as u32);
                if at >= range.start.max(1) && (repeats || earlier != user as u32) {
                    cases.push(Case { start, event: start + at as u32 });
                }
            }
        }
        cases
    }

    /// The history before a case, and its item.
    pub(crate) fn case(&self, case: Case) -> (&[u32], u32) {
        (&self.items[case.start as usize..case.event as usize], self.items[case.event as usize])
    }
}
