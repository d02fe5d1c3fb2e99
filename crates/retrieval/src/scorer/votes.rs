//! Item-kNN inside the scorer: a history votes for its items' neighbours, and the most promising of
//! those are scored outright. An inner node takes the highest votes among the rest below it.

use fearless_simd::{dispatch, f32x8, prelude::*, u32x8};
use fearless_simd_macros::simd;
use sapwood_core::simd::{level, prefetch};

use super::neighbours::{AFTER, BEFORE, NEXT, Neighbour, STRENGTH_SHIFT, TOGETHER, WEAKEST};
use super::popularity::{FACTS, LATE};
use super::{Scorer, recent};
use crate::beam::unordered_best;
use crate::vector::rough_log2;
use crate::{Mask, Shape};

/// The kinds of vote. The mixer learns what each is worth, and so how fast a history fades.
pub(crate) const LANES: usize = 8;

/// The channel of each lane but the last two.
const CHANNEL: [usize; 6] = [AFTER, BEFORE, TOGETHER, NEXT, AFTER, BEFORE];
/// This lane counts the voters, whatever their strength.
const VOTERS: usize = 6;
/// This lane is for the items of the history themselves.
pub(crate) const OWN: usize = 7;
/// What each step back in the history multiplies a lane by.
const DECAY: [f32; LANES] = [0.7, 0.7, 0.95, 0.4, 0.2, 0.2, 0.85, 0.8];

/// The votes of one request. It is kept between requests, since `slots` is as long as the tree.
#[derive(Default)]
pub(crate) struct Votes {
    /// Each node's position in the other lists. Position 0 stands for no votes.
    slots: Vec<u32>,
    nodes: Vec<u32>,
    lanes: Vec<[f32; LANES]>,
    /// Whether the beam has no need of a leaf: it is shortlisted, or may not be returned.
    is_closed: Vec<bool>,
    used: usize,
    /// The leaves that are scored whatever the beam finds.
    pub shortlist: Vec<u32>,
}

impl Votes {
    /// Replaces the votes with those of a history, and shortlists up to `listed` leaves.
    pub fn cast(&mut self, scorer: &Scorer, history: &[u32], mask: &Mask, listed: usize) {
        let Scorer { shape, neighbours, facts, repeats, .. } = scorer;
        self.is_closed[..self.used].fill(false);
        self.nodes[..self.used].iter().for_each(|&node| self.slots[node as usize] = 0);
        self.lanes[..self.used].fill([0.0; LANES]);
        self.slots.resize(self.slots.len().max(shape.codes().len()), 0);
        self.used = 1;
        // An older item votes for fewer of its neighbours.
        let list = |(age, &item): (usize, &u32)| {
            let list = neighbours.of(item);
            &list[..list.len().min(2048 / (age + 6))]
        };
        let lists: Vec<_> = recent(history).enumerate().map(list).collect();
        lists.iter().for_each(|list| list.iter().step_by(8).for_each(prefetch));
        self.reserve(history.len() + lists.iter().map(|list| list.len()).sum::<usize>());
        let first_leaf = shape.leaves().start;
        history.iter().for_each(|&item| _ = self.slot(first_leaf + item));
        self.is_closed[1..self.used].fill(!repeats);
        let mut weights = [1.0; LANES];
        for (list, &item) in lists.into_iter().zip(recent(history)) {
            dispatch!(level(), simd => add(simd, self, list, first_leaf, weights));
            let slot = self.slot(first_leaf + item);
            self.lanes[slot][OWN] += weights[OWN] / 8.0;
            weights = std::array::from_fn(|lane| (weights[lane] * DECAY[lane]).max(1e-9));
        }
        self.choose_shortlist(facts, mask, listed);
        let mut below = 1..self.used;
        for _ in 2..shape.height() {
            self.reserve(below.len());
            dispatch!(level(), simd => pass_up(simd, self, shape, below.clone()));
            below = below.end..self.used;
        }
    }

    #[inline(always)]
    pub fn of(&self, node: u32) -> &[f32; LANES] {
        &self.lanes[self.slots[node as usize] as usize]
    }

    #[inline(always)]
    pub fn is_closed(&self, node: u32) -> bool {
        self.is_closed[self.slots[node as usize] as usize]
    }

    /// A leaf's promise is its votes times a power of its popularity.
    fn choose_shortlist(&mut self, facts: &[[f32; FACTS]], mask: &Mask, listed: usize) {
        let promise = |slot: usize| {
            let (node, lanes) = (self.nodes[slot], &self.lanes[slot]);
            self.is_closed[slot] |= !mask.has(node);
            let votes = lanes[0] + 0.5 * lanes[1] + 0.2 * lanes[2] + 8.0 * lanes[OWN];
            let promise = rough_log2(votes + 0.02) + 2.0 * facts[node as usize][LATE];
            if self.is_closed[slot] { f32::MIN } else { promise }
        };
        let promises: Vec<_> = (1..self.used).map(promise).collect();
        self.shortlist.clear();
        for slot in unordered_best(&promises, listed).map(|at| at + 1) {
            if !std::mem::replace(&mut self.is_closed[slot], true) {
                self.shortlist.push(self.nodes[slot]);
            }
        }
        self.shortlist.sort_unstable();
    }

    fn reserve(&mut self, more: usize) {
        let length = self.nodes.len().max(self.used + more + 1);
        self.nodes.resize(length, 0);
        self.lanes.resize(length, [0.0; LANES]);
        self.is_closed.resize(length, false);
    }

    /// Finds or takes a node's position, without a branch: new and known nodes mix at random.
    #[inline(always)]
    fn slot(&mut self, node: u32) -> usize {
        let slot = &mut self.slots[node as usize];
        let is_new = *slot == 0;
        *slot = std::hint::select_unpredictable(is_new, self.used as u32, *slot);
        self.nodes[self.used] = node;
        self.used += usize::from(is_new);
        *slot as usize
    }
}

#[simd]
fn add<S: Simd>(
    simd: S,
    votes: &mut Votes,
    list: &[Neighbour],
    first_leaf: u32,
    weights: [f32; LANES],
) {
    let shifts = u32x8::from_fn(simd, |lane| CHANNEL.get(lane).map_or(0, |&it| 8 * it as u32));
    let bytes = u32x8::from_fn(simd, |lane| if lane < VOTERS { 0xff } else { 0 });
    let floors = u32x8::from_fn(simd, |lane| match lane {
        VOTERS => 0.125f32.to_bits(),
        OWN => 0,
        _ => WEAKEST.to_bits(),
    });
    let weights = f32x8::load_array(simd, weights);
    for entry in list {
        let steps = (u32x8::splat(simd, entry.strengths) >> shifts) & bytes;
        let strengths = f32x8::from_bits((steps << STRENGTH_SHIFT) + floors);
        let slot = votes.slot(first_leaf + entry.item);
        let lanes = &mut votes.lanes[slot];
        (f32x8::load_array_ref(simd, lanes) + strengths * weights).store_array(lanes);
    }
}

#[simd]
fn pass_up<S: Simd>(simd: S, votes: &mut Votes, shape: &Shape, slots: std::ops::Range<usize>) {
    for slot in slots {
        let (node, mut lanes) = (votes.nodes[slot], votes.lanes[slot]);
        let open = f32::from(!votes.is_closed[slot]);
        lanes[..OWN].iter_mut().for_each(|lane| *lane *= open);
        let parent = votes.slot(shape.parent(node));
        let above = &mut votes.lanes[parent];
        f32x8::load_array_ref(simd, above).max(f32x8::load_array(simd, lanes)).store_array(above);
    }
}
