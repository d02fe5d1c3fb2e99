//! A trained model: recommendations, similar items, and changes to the catalogue.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use foldhash::HashMap;
use sapwood_core::{Cancel, Result, threads};

use crate::beam::best;
use crate::scorer::Scorer;
use crate::scorer::neighbours::{CHANNELS, Neighbour, Neighbours, keep_strongest};
use crate::scorer::popularity::Popularity;
use crate::scorer::tower::{BIAS, Tower};
use crate::vector::{Vector, mean};
use crate::{Mask, Shape};

/// The nodes that a search keeps on each level, where no width has been measured.
pub const DEFAULT_BEAM: usize = 32;
/// The widths that a model chooses from, and the one that it measures them against.
const BEAMS: [usize; 7] = [DEFAULT_BEAM, 48, 64, 96, 128, 192, 256];
const THOROUGH_BEAM: usize = 1024;

/// A tree and its scorer. An item is the rank of its leaf. Clones share the scorer.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    pub(crate) scorer: Arc<Scorer>,
    beam: usize,
    /// The items that have not been withdrawn.
    offered: Mask,
    /// Each node's score for an empty history.
    fallback: Arc<[f32]>,
}

impl Model {
    pub(crate) fn new(scorer: Scorer, beam: usize, withdrawn: &[u32]) -> Self {
        let (offered, fallback) =
            (Mask::all(&scorer.shape), scorer.popularity.fallback(&scorer.shape));
        let mut model = Self { scorer: scorer.into(), beam, offered, fallback: fallback.into() };
        model.withdraw(withdrawn);
        model
    }

    /// The tree.
    pub fn shape(&self) -> &Shape {
        &self.scorer.shape
    }

    /// The narrowest beam that found 99% of the best ten for some of the log's users.
    pub fn beam(&self) -> usize {
        self.beam
    }

    /// Whether a user may be given an item again.
    pub fn repeats(&self) -> bool {
        self.scorer.repeats
    }

    /// The number of users that each item had.
    pub fn users(&self) -> &[f32] {
        &self.scorer.popularity.users
    }

    /// The items that have not been withdrawn.
    pub fn offered(&self) -> &Mask {
        &self.offered
    }

    /// Whether an item has not been withdrawn.
    pub fn offers(&self, item: u32) -> bool {
        self.offered.has(self.shape().leaves().start + item)
    }

    /// The items that have been withdrawn.
    pub fn withdrawn(&self) -> Vec<u32> {
        (0..self.users().len() as u32).filter(|&item| !self.offers(item)).collect()
    }

    /// Stops offering some items. They still count in histories.
    pub fn withdraw(&mut self, items: &[u32]) {
        items.iter().for_each(|&item| self.offered.remove(&self.scorer.shape, item));
    }

    /// Offers withdrawn items again.
    pub fn restore(&mut self, items: &[u32]) {
        let offered = (0..self.users().len() as u32).filter(|&item| self.offers(item));
        self.offered = Mask::only(self.shape(), offered.chain(items.iter().copied()));
    }

    /// The best `count` items of `mask` for a history, with their scores. There are fewer only if
    /// no more are left. A `width` of at least the number of items scores them all.
    pub fn recommend(
        &self,
        history: &[u32],
        count: usize,
        width: usize,
        mask: &Mask,
    ) -> Vec<(u32, f32)> {
        if history.is_empty() {
            return self.most_popular(count, mask);
        }
        let mut width = width.max(1);
        loop {
            let mut was_cut = false;
            let (leaves, scores) =
                self.scorer.request(history, mask, width, |it| it.search(|_, _| was_cut = true));
            // The user may have had nearly all that the beam reached.
            if scores.len() >= count || !was_cut {
                let found = |at: usize| (leaves[at] - self.shape().leaves().start, scores[at]);
                return best(&scores, count).into_iter().map(found).collect();
            }
            width = width.saturating_mul(4);
        }
    }

    /// Opens the best node until enough leaves have come up. That is exact, since a node's score is
    /// at least that of every leaf below it.
    fn most_popular(&self, count: usize, mask: &Mask) -> Vec<(u32, f32)> {
        let (shape, mut found) = (self.shape(), Vec::new());
        // The scores are not negative, so their bits have their order.
        let entry = |node: u32| (self.fallback[node as usize].to_bits(), Reverse(node));
        let mut open = BinaryHeap::from_iter((0..1).filter(|&root| mask.has(root)).map(entry));
        while let Some((score, Reverse(node))) = open.pop().filter(|_| found.len() < count) {
            match node.checked_sub(shape.leaves().start) {
                Some(item) => found.push((item, f32::from_bits(score))),
                None => open.extend(shape.children(node).filter(|&it| mask.has(it)).map(entry)),
            }
        }
        found
    }

    /// Takes the narrowest beam that finds nearly all of the best ten for these histories.
    pub(crate) fn choose_beam(&mut self, histories: &[&[u32]], cancel: &Cancel) -> Result<()> {
        let found =
            |width| threads::map(histories, |it| self.recommend(it, 10, width, &self.offered));
        let wanted = found(THOROUGH_BEAM);
        let total: usize = wanted.iter().map(Vec::len).sum();
        let suffices = |&width: &usize| {
            let hits = |(found, wanted): (&Vec<_>, &Vec<_>)| {
                found.iter().filter(|&it| wanted.contains(it)).count()
            };
            cancel.is_requested()
                || 100 * found(width).iter().zip(&wanted).map(hits).sum::<usize>() >= 99 * total
        };
        self.beam = BEAMS.into_iter().find(suffices).unwrap_or(BEAMS[BEAMS.len() - 1]);
        cancel.check()
    }

    /// The `count` items of `mask` whose vectors are most like this item's, with their cosines,
    /// among those that a user of this item would be offered first.
    pub fn similar(&self, item: u32, count: usize, width: usize, mask: &Mask) -> Vec<(u32, f32)> {
        let direction = |item: u32| {
            let mut vector = *self.scorer.tower.node(self.shape().leaves().start + item);
            vector.0[BIAS] = 0.0;
            vector.unit()
        };
        let mut found = self.recommend(&[item], count.saturating_mul(4).max(100), width, mask);
        found.retain(|&(other, _)| other != item);
        let own = direction(item);
        let cosines: Vec<_> = found.iter().map(|&(other, _)| own.dot(&direction(other))).collect();
        best(&cosines, count).into_iter().map(|at| (found[at].0, cosines[at])).collect()
    }

    /// The model with more items, and the former number of the item of each rank; new items count
    /// on from the last. Each stands in as the mean of the items that it is like, at least one.
    pub fn with_items(&self, likes: &[Vec<u32>], cancel: &Cancel) -> Result<(Self, Vec<u32>)> {
        let Scorer { shape: old, tower, neighbours, popularity, mixers, repeats, .. } =
            &*self.scorer;
        let layout = old.with_items_near(&likes.iter().map(|like| like[0]).collect::<Vec<_>>())?;
        let (ranks, old_count, shape) = (layout.ranks(), old.leaves().len(), &layout.shape);
        let sources = |item: &'_ u32| match (*item as usize).checked_sub(old_count) {
            Some(new) => likes[new].clone(),
            None => vec![*item],
        };
        let blend = |counts: &[f32]| {
            let mean = |of: Vec<u32>| {
                of.iter().map(|&it| counts[it as usize]).sum::<f32>() / of.len() as f32
            };
            layout.items.iter().map(sources).map(mean).collect()
        };
        let popularity = Popularity {
            users: blend(&popularity.users),
            late: blend(&popularity.late),
            recent: blend(&popularity.recent),
        };

        let origins = old.origins(&layout);
        let mut nodes = Vec::from_iter(
            origins.iter().map(|it| it.map_or(Vector::ZERO, |old| *tower.node(old))),
        );
        for (like, rank) in likes.iter().zip(&ranks[old_count..]) {
            let vectors: Vec<_> =
                like.iter().map(|it| *tower.node(old.leaves().start + it)).collect();
            nodes[(shape.leaves().start + rank) as usize] = mean(&vectors);
        }
        shape.fold_up(&mut nodes, |node, children| {
            origins[node as usize].map_or_else(|| mean(children), |old| *tower.node(old))
        });

        // Wherever an item is a neighbour, so are the new items that are like it.
        let mut followers: HashMap<u32, Vec<(u32, f32)>> = HashMap::default();
        for (like, &rank) in likes.iter().zip(&ranks[old_count..]) {
            like.iter().for_each(|&it| {
                followers.entry(it).or_default().push((rank, 1.0 / like.len() as f32))
            });
        }
        let neighbours = Neighbours::from_lists(ranks.len(), cancel, |rank, list| {
            let (sources, mut shares) = (sources(&layout.items[rank]), Vec::new());
            let share = 1.0 / sources.len() as f32;
            for entry in sources.iter().flat_map(|&source| neighbours.of(source)) {
                let renamed = Neighbour { item: ranks[entry.item as usize], ..*entry };
                if sources.len() == 1 {
                    list.push(renamed)
                } else {
                    shares.push((renamed.item, share, *entry))
                }
                let followers = followers.get(&entry.item).into_iter().flatten();
                shares.extend(followers.map(|&(follower, part)| (follower, share * part, *entry)));
            }
            shares.retain(|share| share.0 as usize != rank);
            if !shares.is_empty() {
                shares.sort_by_key(|share| share.0);
                list.extend(shares.chunk_by(|a, b| a.0 == b.0).map(|shares| {
                    let sum = |at: usize| shares.iter().map(|it| it.1 * it.2.strengths()[at]).sum();
                    Neighbour::new(shares[0].0, std::array::from_fn::<_, CHANNELS, _>(sum))
                }));
                keep_strongest(list, usize::MAX);
            }
        })?;

        let withdrawn: Vec<_> = self.withdrawn().iter().map(|&item| ranks[item as usize]).collect();
        let (tower, facts) =
            (Tower { nodes, encoder: tower.encoder.clone() }, popularity.facts(shape));
        let (mixers, repeats) = (*mixers, *repeats);
        let scorer =
            Scorer { shape: layout.shape, tower, neighbours, popularity, facts, mixers, repeats };
        Ok((Self::new(scorer, self.beam, &withdrawn), layout.items))
    }
}
