//! The score of a node for a history. A mixer weighs three kinds of signal: the votes of item-kNN,
//! the inner product of a learned query with the node's vector, and popularity.

pub(crate) mod mixer;
pub(crate) mod neighbours;
pub(crate) mod popularity;
pub(crate) mod tower;
mod votes;

use std::cell::RefCell;

use mixer::{Mixer, Signals};
use neighbours::Neighbours;
use popularity::{FACTS, Popularity};
use sapwood_core::simd::prefetch;
use tower::{BIAS, Tower};
pub(crate) use votes::OWN;
use votes::{LANES, Votes};

use crate::vector::{Vector, dots, rough_log2};
use crate::{Beam, Mask, Shape};

/// Only this many of a history's latest items shape the scores.
const RECENT_ITEMS: usize = 50;

/// The position of the dense score among the signals, which start with the votes.
pub(crate) const DENSE: usize = LANES;
/// The position of the node's facts, of which the first is its number of users.
pub(crate) const POPULARITY: usize = DENSE + 2;

/// The shortlist has this many leaves for each node of the beam. Without one, a beam of 48 found
/// 90% of the best ten on Amazon Beauty; with it, 99%.
const SHORTLIST_PER_NODE: usize = 16;

/// Nodes are scored this many at a time, so that their signals stay in the nearest cache.
const BLOCK: usize = 64;

/// The items that shape the scores, latest first.
fn recent(history: &[u32]) -> impl Iterator<Item = &u32> {
    history.iter().rev().take(RECENT_ITEMS)
}

/// Everything that scores the nodes of one tree. Items are the ranks of their leaves.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Scorer {
    pub shape: Shape,
    pub tower: Tower,
    pub neighbours: Neighbours,
    pub popularity: Popularity,
    /// Made from `popularity`.
    pub facts: Vec<[f32; FACTS]>,
    /// For inner nodes, and for leaves.
    pub mixers: [Mixer; 2],
    /// Whether a user may be given an item again.
    pub repeats: bool,
}

thread_local! {
    static VOTES: RefCell<Votes> = RefCell::default();
}

impl Scorer {
    /// Prepares a history that is not empty for a beam of this width. `work` must start no
    /// parallel loop.
    pub fn request<R>(
        &self,
        history: &[u32],
        mask: &Mask,
        width: usize,
        work: impl FnOnce(&Request<'_>) -> R,
    ) -> R {
        let first_leaf = self.shape.leaves().start;
        let last_leaf = first_leaf + history[history.len() - 1];
        recent(history).for_each(|&item| prefetch(&self.neighbours.starts[item as usize]));
        let query = self.tower.encode(history, first_leaf);
        let mut last = *self.tower.node(last_leaf);
        last.0[BIAS] = 0.0;
        let length = rough_log2(recent(history).count() as f32) / 2.0 - 1.0;
        let context = [length, self.facts[last_leaf as usize][0]];
        VOTES.with_borrow_mut(|votes| {
            votes.cast(self, history, mask, width.saturating_mul(SHORTLIST_PER_NODE));
            work(&Request { scorer: self, mask, width, votes, query, last: last.unit(), context })
        })
    }
}

/// One history, ready to score nodes.
pub(crate) struct Request<'a> {
    scorer: &'a Scorer,
    mask: &'a Mask,
    width: usize,
    votes: &'a Votes,
    query: Vector,
    /// The direction of the last item.
    last: Vector,
    context: [f32; 2],
}

impl Request<'_> {
    /// Whether the beam may take a node.
    #[inline(always)]
    pub fn admits(&self, node: u32) -> bool {
        self.mask.has(node) && !self.votes.is_closed(node)
    }

    /// The signals of some nodes.
    pub fn signals(&self, nodes: &[u32]) -> Vec<Signals> {
        let mut signals = vec![Signals::default(); nodes.len()];
        nodes.chunks(BLOCK).zip(signals.chunks_mut(BLOCK)).for_each(|it| self.describe(it.0, it.1));
        signals
    }

    fn describe(&self, nodes: &[u32], signals: &mut [Signals]) {
        let rows = || nodes.iter().map(|&node| self.scorer.tower.node(node));
        let (mut dense, mut likeness) = ([0.0; BLOCK], [0.0; BLOCK]);
        dots(&self.query, rows(), &mut dense);
        dots(&self.last, rows(), &mut likeness);
        for (at, (&node, signals)) in nodes.iter().zip(signals).enumerate() {
            let votes = self.votes.of(node).map(|vote| rough_log2(1.0 + 64.0 * vote) / 3.0);
            signals[..DENSE].copy_from_slice(&votes);
            signals[DENSE..POPULARITY].copy_from_slice(&[dense[at] / 4.0 - 1.0, likeness[at]]);
            signals[POPULARITY..][..FACTS].copy_from_slice(&self.scorer.facts[node as usize]);
            signals[POPULARITY + FACTS..].copy_from_slice(&self.context);
        }
    }

    /// The scores of some nodes of one level.
    pub fn scores(&self, nodes: &[u32]) -> Vec<f32> {
        let Scorer { shape, mixers, tower, facts, .. } = self.scorer;
        let mixer = &mixers[usize::from(nodes.first() >= Some(&shape.leaves().start))];
        let (mut scores, mut signals) = (vec![0.0; nodes.len()], [Signals::default(); BLOCK]);
        for (block, (own, scores)) in nodes.chunks(BLOCK).zip(scores.chunks_mut(BLOCK)).enumerate()
        {
            self.describe(own, &mut signals);
            // The next block's vectors arrive while this one is mixed.
            let mut next = nodes.get((block + 1) * BLOCK..).unwrap_or_default().iter();
            for (signals, scores) in signals.chunks(8).zip(scores.chunks_mut(8)) {
                for &node in next.by_ref().take(8) {
                    tower.node(node).prefetch();
                    prefetch(&facts[node as usize]);
                }
                mixer.score(signals, scores);
            }
        }
        scores
    }

    /// The same, with the lowest of scores for a node that a beam would not be shown.
    pub fn admitted_scores(&self, nodes: &[u32]) -> Vec<f32> {
        let scores = self.scores(nodes).into_iter().zip(nodes);
        scores.map(|(score, &node)| if self.admits(node) { score } else { f32::MIN }).collect()
    }

    /// Runs a beam down to the leaves, and returns those and the shortlisted ones in order, with
    /// their scores. `watch` sees each level above them that is scored.
    pub fn search(&self, mut watch: impl FnMut(&Beam, &[f32])) -> (Vec<u32>, Vec<f32>) {
        let shape = &self.scorer.shape;
        let mut beam = Beam::start(shape, self.width, |node| self.admits(node));
        while !beam.is_at_leaves(shape) {
            let scores = self.scores(beam.candidates());
            watch(&beam, &scores);
            beam.descend(shape, &scores, |node| self.admits(node));
        }
        let mut leaves = [beam.candidates(), &self.votes.shortlist].concat();
        leaves.sort();
        let scores = self.scores(&leaves);
        (leaves, scores)
    }
}
