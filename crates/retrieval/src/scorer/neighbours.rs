//! For each item, the items that users had shortly before or after it.

use std::cell::RefCell;

use bytemuck::{Pod, Zeroable};
use sapwood_core::math::{exp, ln};
use sapwood_core::simd::prefetch;
use sapwood_core::{Cancel, Result, threads};

use crate::Log;
use crate::log::group_by;

/// Events further apart in a history make no pair.
const WINDOW: usize = 20;

const LONGEST_LIST: usize = 256;
const SHORTEST_LIST: usize = 8;

/// Lists share this many entries beyond their shortest length, by their items' events.
const ENTRY_BUDGET: usize = 32 << 20;

/// The ways in which two items go together. Each user counts once for each.
pub(crate) const CHANNELS: usize = 4;
/// The other item comes later, by 0.8 for each step.
pub(crate) const AFTER: usize = 0;
/// It comes earlier, by 0.8 for each step.
pub(crate) const BEFORE: usize = 1;
/// It is anywhere in the window, by less in a long history.
pub(crate) const TOGETHER: usize = 2;
/// It comes next, or by 0.3 for each further step.
pub(crate) const NEXT: usize = 3;

/// A strength is a byte: the bits of a float above this one, in sixteenths of an octave.
pub(crate) const WEAKEST: f32 = 1.0 / 2048.0;
pub(crate) const STRENGTH_SHIFT: u32 = 19;

/// An entry of an item's list.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Neighbour {
    pub item: u32,
    /// A byte for each channel, the first lowest.
    pub strengths: u32,
}

impl Neighbour {
    pub fn new(item: u32, strengths: [f32; CHANNELS]) -> Self {
        let byte = |strength: f32| {
            let rounded = strength.to_bits() + (1 << (STRENGTH_SHIFT - 1));
            (rounded.saturating_sub(WEAKEST.to_bits()) >> STRENGTH_SHIFT).min(255) as u8
        };
        Self { item, strengths: u32::from_le_bytes(strengths.map(byte)) }
    }

    pub fn strengths(self) -> [f32; CHANNELS] {
        let strength =
            |byte| f32::from_bits(WEAKEST.to_bits() + (u32::from(byte) << STRENGTH_SHIFT));
        self.strengths.to_le_bytes().map(strength)
    }

    /// What a list is ordered by.
    pub fn overall(self) -> f32 {
        let strengths = self.strengths();
        strengths[AFTER] + 0.6 * strengths[BEFORE] + 0.2 * strengths[TOGETHER]
    }
}

/// Each item's list, strongest first.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Neighbours {
    pub starts: Vec<u32>,
    pub entries: Vec<Neighbour>,
}

impl Neighbours {
    /// Counts the pairs of a log, in which each item has this many `users`.
    pub fn count(log: &Log, users: &[f32], cancel: &Cancel) -> Result<Self> {
        let ((starts, events), owners) = (group_by(&log.items, log.item_count), log.users());
        // The powers of the two counts are those of recency-weighted kNN.
        let damping =
            |power: f64, item: usize| exp(-power * ln(f64::from(users[item]) + 1.0)) as f32;
        let target_damping: Vec<_> = (0..log.item_count).map(|item| damping(0.2, item)).collect();
        Self::from_lists(log.item_count, cancel, |item, list| {
            TALLY.with_borrow_mut(|tally| {
                let own = &events[starts[item] as usize..starts[item + 1] as usize];
                for &event in events[starts[item + 1] as usize..].iter().take(own.len().min(16)) {
                    prefetch(&owners[event as usize]);
                    prefetch(&log.items[event as usize]);
                }
                tally.slots.resize(tally.slots.len().max(log.item_count), 0);
                own.iter()
                    .for_each(|&event| tally.add(log, owners[event as usize], event as usize));
                let source_damping = damping(0.5, item);
                for pair in tally.pairs.drain(..) {
                    tally.slots[pair.item as usize] = 0;
                    let scale = source_damping * target_damping[pair.item as usize];
                    if pair.item as usize != item {
                        list.push(Neighbour::new(pair.item, pair.sums.map(|sum| sum * scale)));
                    }
                }
                let share = own.len() * ENTRY_BUDGET / log.event_count().max(1);
                keep_strongest(list, SHORTEST_LIST + share);
            });
        })
    }

    /// Calls `fill` for each item with an empty list, in parallel.
    pub fn from_lists(
        item_count: usize,
        cancel: &Cancel,
        fill: impl Fn(usize, &mut Vec<Neighbour>) + Sync,
    ) -> Result<Self> {
        let step = (item_count / 256).clamp(1, 1024);
        let blocks = threads::map((0..item_count).step_by(step), |first| {
            let (mut lengths, mut entries, mut list) = (Vec::new(), Vec::new(), Vec::new());
            for item in (first..item_count.min(first + step)).take_while(|_| !cancel.is_requested())
            {
                fill(item, &mut list);
                lengths.push(list.len() as u32);
                entries.append(&mut list);
            }
            (lengths, entries)
        });
        cancel.check()?;
        let mut starts = vec![0];
        for (item, length) in blocks.iter().flat_map(|block| &block.0).enumerate() {
            starts.push(starts[item] + length);
        }
        let mut entries = bytemuck::zeroed_vec(starts[item_count] as usize);
        let mut rest = &mut entries[..];
        let parts =
            blocks.into_iter().filter_map(|it| Some((rest.split_off_mut(..it.1.len())?, it.1)));
        threads::map(parts, |(part, entries)| part.copy_from_slice(&entries));
        Ok(Self { starts, entries })
    }

    #[inline]
    pub fn of(&self, item: u32) -> &[Neighbour] {
        &self.entries[self.starts[item as usize] as usize..self.starts[item as usize + 1] as usize]
    }
}

/// Sorts a list and cuts it to at most `length`.
pub(crate) fn keep_strongest(list: &mut Vec<Neighbour>, length: usize) {
    let key = |(at, entry): (usize, &Neighbour)| {
        (u64::from(!entry.overall().to_bits()) << 32) | at as u64
    };
    let (mut keys, length) =
        (Vec::from_iter(list.iter().enumerate().map(key)), length.min(LONGEST_LIST));
    if length < keys.len() {
        keys.select_nth_unstable(length);
        keys.truncate(length);
    }
    keys.sort_unstable();
    let kept: Vec<_> = keys.into_iter().map(|key| list[key as u32 as usize]).collect();
    list.clear();
    list.extend(kept);
}

thread_local! {
    static TALLY: RefCell<Tally> = RefCell::default();
}

/// The pairs of one item.
#[derive(Default)]
struct Tally {
    /// For each other item, its position in `pairs` + 1, or 0.
    slots: Vec<u32>,
    pairs: Vec<Pair>,
}

struct Pair {
    item: u32,
    /// Who last had the other item after, and before.
    users: [u32; 2],
    sums: [f32; CHANNELS],
}

impl Tally {
    fn add(&mut self, log: &Log, user: u32, event: usize) {
        let events = log.events(user as usize);
        let together = (8.0 / (events.len() as f32 + 8.0)).sqrt();
        let later = log.items[event + 1..events.end].iter().take(WINDOW);
        let earlier = log.items[events.start..event].iter().rev().take(WINDOW);
        later.clone().chain(earlier.clone()).for_each(|&item| prefetch(&self.slots[item as usize]));
        self.add_side(later, user, AFTER, [0.8, 0.0, together, 1.0]);
        self.add_side(earlier, user, BEFORE, [0.0, 0.8, together, 0.0]);
    }

    fn add_side<'a>(
        &mut self,
        items: impl Iterator<Item = &'a u32>,
        user: u32,
        side: usize,
        mut weights: [f32; CHANNELS],
    ) {
        const DECAY: [f32; CHANNELS] = [0.8, 0.8, 1.0, 0.3];
        for &item in items {
            let slot = &mut self.slots[item as usize];
            if *slot == 0 {
                self.pairs.push(Pair { item, users: [u32::MAX; 2], sums: [0.0; CHANNELS] });
                *slot = self.pairs.len() as u32;
            }
            let pair = &mut self.pairs[*slot as usize - 1];
            if std::mem::replace(&mut pair.users[side], user) != user {
                pair.sums = std::array::from_fn(|at| pair.sums[at] + weights[at]);
            }
            weights = std::array::from_fn(|at| weights[at] * DECAY[at]);
        }
    }
}
