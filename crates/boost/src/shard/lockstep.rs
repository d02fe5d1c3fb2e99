//! Carries out the grower's orders together with peers that hold the other rows.
//!
//! A node's histogram is the sum of the peers' own, so none of them can run ahead. Each sums its
//! rows for all the ordered nodes of all trees, one exchange adds the histograms up, and each then
//! searches them as a lone shard would.

use sapwood_core::site::Site;
use sapwood_core::threads;

use super::explorer::{Explorer, Family, Leaf};
use crate::constraints::Place;
use crate::protocol::{Finding, Work};
use crate::split::Candidate;

/// The least part of an order that can be done by itself, before any rows have moved.
enum Job {
    /// One leaf, or the whole layer of an oblivious tree.
    Examine(Vec<Place>),
    Split(Box<(Place, Candidate)>),
}

/// A job whose histograms wait for the peers' parts.
enum Summing {
    /// With whether each leaf lacked its histogram.
    Examine(Vec<(Leaf, Place)>, Vec<bool>),
    Split(Box<(Place, Candidate)>, Box<Family>),
}

/// The findings for each tree.
pub(super) fn run(site: &Site, trees: &[Explorer<'_>], work: Vec<Work>) -> Vec<Vec<Finding>> {
    let jobs = |(tree, work): (usize, Work)| {
        let jobs: Vec<Job> = match work {
            Work::Examine(places) if trees[tree].plan.is_oblivious() => vec![Job::Examine(places)],
            Work::Examine(places) => places.into_iter().map(|it| Job::Examine(vec![it])).collect(),
            Work::Split(orders) => orders.into_iter().map(|it| Job::Split(it.into())).collect(),
        };
        jobs.into_iter().map(move |job| (tree, job))
    };
    let mut jobs = work.into_iter().enumerate().flat_map(jobs).peekable();
    let mut findings: Vec<Vec<Finding>> = trees.iter().map(|_| Vec::new()).collect();
    while jobs.peek().is_some() {
        let batch = jobs.by_ref().take((trees[0].summer.pools.room / 4).max(1));
        let mut batch = threads::map(batch, |(tree, job)| (tree, Summing::new(&trees[tree], job)));
        merge(site, batch.iter_mut().flat_map(|(_, summing)| summing.fresh()).collect());
        let finish = |(tree, summing): (usize, Summing)| (tree, summing.finish(&trees[tree]));
        for (tree, found) in threads::map(batch, finish) {
            findings[tree].extend(found);
        }
        shed(trees);
    }
    findings
}

impl Summing {
    fn new(explorer: &Explorer<'_>, job: Job) -> Self {
        let mut summing = match job {
            Job::Examine(places) => {
                let leaves =
                    Vec::from_iter(places.into_iter().map(|it| (explorer.take(it.path), it)));
                let lacked = leaves.iter().map(|(leaf, _)| leaf.summed.is_none()).collect();
                Self::Examine(leaves, lacked)
            }
            Job::Split(order) => {
                let (place, candidate) = &*order;
                let family = explorer.divide(place, explorer.take(place.path), candidate);
                Self::Split(order, family.into())
            }
        };
        threads::map(summing.fresh(), |leaf| {
            explorer.ensure_summed(leaf);
        });
        summing
    }

    /// The leaves whose histograms are summed from their rows.
    fn fresh(&mut self) -> Vec<&mut Leaf> {
        match self {
            Self::Examine(leaves, lacked) => {
                let leaves = leaves.iter_mut().zip(lacked).filter(|(_, lacked)| **lacked);
                leaves.map(|((leaf, _), _)| leaf).collect()
            }
            Self::Split(_, family) => {
                let Family { children, smaller, wanted, parent } = &mut **family;
                let is_fresh = |side: usize| match parent {
                    Some(_) => side == *smaller,
                    None => wanted[side],
                };
                let children = children.iter_mut().enumerate().filter(|(side, _)| is_fresh(*side));
                children.map(|(_, leaf)| leaf).collect()
            }
        }
    }

    fn finish(self, explorer: &Explorer<'_>) -> Vec<Finding> {
        match self {
            Self::Examine(leaves, _) => explorer.examine_all(true, leaves),
            Self::Split(order, mut family) => {
                if let Some(parent) = &mut family.parent
                    && let Some((smaller, _)) = &family.children[family.smaller].summed
                {
                    explorer.summer.subtract(parent, smaller);
                }
                explorer.report(&order.0, *family, &order.1).into()
            }
        }
    }
}

/// Adds the peers' histograms and sums to those of `leaves`.
fn merge(site: &Site, mut leaves: Vec<&mut Leaf>) {
    let summed = leaves.iter_mut().filter_map(|leaf| leaf.summed.as_mut());
    let parts: Vec<&mut [i64]> =
        summed.flat_map(|(histogram, sums)| [histogram.lanes_mut(), &mut **sums]).collect();
    if parts.is_empty() {
        return;
    }
    let mut lanes = Vec::with_capacity(parts.iter().map(|part| part.len()).sum());
    parts.iter().for_each(|part| lanes.extend_from_slice(part));
    // The cells of features that the tree does not use hold anything.
    site.combine(&mut lanes, |lane, other| *lane = lane.wrapping_add(other));
    let mut merged = lanes.as_slice();
    for part in parts {
        part.copy_from_slice(merged.split_off(..part.len()).unwrap_or_default());
    }
}

/// Gives up waiting histograms beyond the cap. Every peer gives up the same ones.
fn shed(trees: &[Explorer<'_>]) {
    for tree in trees {
        let mut leaves = tree.lock();
        let surplus = leaves.values_mut().take_while(|_| !tree.summer.pools.fits(0));
        surplus.for_each(|leaf| leaf.summed = None);
    }
}
