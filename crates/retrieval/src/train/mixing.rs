//! Trains the mixers on the beam's own candidates (OTM, Zhuo et al. 2020).
//!
//! The cases are events that the neighbours, the tower and the tree have not seen, so each signal
//! is given the weight that it deserves on new events in this log.

use bytemuck::Zeroable;
use sapwood_core::random::Key;
use sapwood_core::{Cancel, Result, threads};

use crate::beam::best;
use crate::draws::{Draw, Scatter, signed};
use crate::log::Case;
use crate::scorer::mixer::{Mixer, Signals};
use crate::scorer::{DENSE, OWN, POPULARITY, Request, Scorer};
use crate::vector::{ln, softmax};
use crate::{Log, Mask, Shape};

/// A list keeps about this many of its negatives.
const NEGATIVES: f32 = 48.0;
/// Inner levels have several positives each, so a few thousand cases are enough for them.
const INNER_CASES: usize = 4096;
/// The leaves that count as relevant for the inner levels, beside the event's own item.
const RELEVANT_LEAVES: usize = 20;
const PASSES: usize = 12;
const MOST_STEPS: usize = 500;
const LISTS_PER_BATCH: usize = 256;
const LISTS_PER_TASK: usize = 16;

/// Mixers that follow recency-weighted kNN, and are all that a tiny log gets.
pub(super) fn first_mixers(seed: u64) -> [Mixer; 2] {
    let (key, mut mixer) = (Draw::FirstWeights.key(seed).with(0), Mixer::zeroed());
    mixer.linear[..3].copy_from_slice(&[1.2, 0.7, 0.3]);
    (mixer.linear[OWN], mixer.linear[DENSE], mixer.linear[POPULARITY]) = (1.0, 1.5, 0.2);
    let weights = mixer.first.as_flattened_mut().as_flattened_mut().iter_mut();
    weights.enumerate().for_each(|(at, weight)| *weight = 0.5 * signed(key, at));
    [mixer; 2]
}

/// Some of the nodes that a beam scored on one level. The positives come first.
struct List {
    signals: Vec<Signals>,
    /// The logarithm of the number of nodes that each stands for.
    offsets: Vec<f32>,
    positives: usize,
}

impl List {
    /// Keeps likely negatives, and a weighted sample of the others.
    fn new(
        request: &Request<'_>,
        nodes: &[u32],
        scores: &[f32],
        positives: &[u32],
        key: Key,
    ) -> Option<Self> {
        let mut kept =
            Vec::from_iter(positives.iter().filter(|it| nodes.binary_search(it).is_ok()).copied());
        let (count, mut offsets) = (kept.len(), vec![0.0; kept.len()]);
        if count == 0 {
            return None;
        }
        let mut shares: Vec<_> = scores.iter().map(|score| 0.8 * score).collect();
        softmax(&mut shares);
        for (&node, share) in nodes.iter().zip(shares) {
            let chance = (NEGATIVES * (0.8 * share + 0.2 / nodes.len() as f32)).min(1.0);
            if key.uniform(node.into()) < chance.into() && !kept[..count].contains(&node) {
                kept.push(node);
                offsets.push(-ln(chance));
            }
        }
        Some(Self { signals: request.signals(&kept), offsets, positives: count })
    }

    fn add_gradient(&self, mixer: &Mixer, gradient: &mut Mixer) {
        let mut slopes = vec![0.0; self.signals.len()];
        mixer.score(&self.signals, &mut slopes);
        slopes.iter_mut().zip(&self.offsets).for_each(|(score, offset)| *score += offset);
        softmax(&mut slopes);
        slopes[..self.positives].iter_mut().for_each(|slope| *slope -= 1.0 / self.positives as f32);
        mixer.add_gradient(&self.signals, &slopes, gradient);
    }
}

/// The nodes whose target is 1: the relevant leaves, and each node whose best child has that target.
fn inherit(shape: &Shape, relevant: &[u32], scores: impl Fn(&[u32]) -> Vec<f32>) -> Vec<u32> {
    let mut positives = relevant.to_vec();
    for &leaf in relevant {
        for node in shape.path(leaf).take(shape.height().saturating_sub(2)) {
            let siblings = Vec::from_iter(shape.children(shape.parent(node)));
            if siblings[best(&scores(&siblings), 1)[0]] != node {
                break;
            }
            positives.push(shape.parent(node));
        }
    }
    positives
}

/// Searches for each case with the present mixers, and improves them on what the beams met.
pub(super) fn improve(
    scorer: &mut Scorer,
    (log, cases): (&Log, &[Case]),
    (width, mask): (usize, &Mask),
    key: Key,
    cancel: &Cancel,
) -> Result<()> {
    let shape = &scorer.shape;
    let lists = |at: usize| {
        let ((history, item), key) = (log.case(cases[at]), key.with(at as u64));
        let leaf = shape.leaves().start + item;
        scorer.request(history, mask, width, |request| {
            let (mut levels, is_for_inner) =
                (Vec::new(), at.is_multiple_of(cases.len().div_ceil(INNER_CASES)));
            let (leaves, scores) = request.search(|beam, scores| {
                levels.extend(is_for_inner.then(|| (beam.candidates().to_vec(), scores.to_vec())));
            });
            let mut inner = Vec::new();
            if !levels.is_empty() {
                let mut relevant =
                    Vec::from_iter(best(&scores, RELEVANT_LEAVES).into_iter().map(|at| leaves[at]));
                relevant.extend(Some(leaf).filter(|leaf| !relevant.contains(leaf)));
                relevant.retain(|&leaf| request.admits(leaf));
                let positives = inherit(shape, &relevant, |nodes| request.admitted_scores(nodes));
                inner.extend(
                    levels
                        .iter()
                        .filter_map(|it| List::new(request, &it.0, &it.1, &positives, key)),
                );
            }
            [inner, Vec::from_iter(List::new(request, &leaves, &scores, &[leaf], key))]
        })
    };
    let found = threads::map(0..cases.len(), |at| cancel.check().map(|()| lists(at)));
    let mut found = found.into_iter().collect::<Result<Vec<_>>>()?;
    for (kind, mixer) in scorer.mixers.iter_mut().enumerate() {
        let lists: Vec<_> = found.iter_mut().flat_map(|lists| lists[kind].drain(..)).collect();
        fit(mixer, &lists, key, cancel)?;
    }
    Ok(())
}

/// Adam, with a rate that falls to zero. The fewer the lists, the nearer the mixer stays to kNN.
fn fit(mixer: &mut Mixer, lists: &[List], key: Key, cancel: &Cancel) -> Result<()> {
    let steps = (lists.len() * PASSES / LISTS_PER_BATCH).clamp(lists.len().min(100), MOST_STEPS);
    let scatter = Scatter::new(lists.len(), key);
    let (mut means, mut squares, mut fading) = (Mixer::zeroed(), Mixer::zeroed(), (1.0, 1.0));
    let (penalty, first_linear) = (3.0 / lists.len() as f32, first_mixers(0)[0].linear);
    for step in 0..steps {
        cancel.check()?;
        let firsts = (step * LISTS_PER_BATCH..(step + 1) * LISTS_PER_BATCH).step_by(LISTS_PER_TASK);
        let gradients = threads::map(firsts, |first| {
            let mut gradient = Mixer::zeroed();
            (first..first + LISTS_PER_TASK)
                .for_each(|at| lists[scatter.at(at)].add_gradient(mixer, &mut gradient));
            gradient
        });
        fading = (fading.0 * 0.9, fading.1 * 0.99);
        let rate = 0.02 * (1.0 - step as f32 / steps as f32);
        let moments = means.weights_mut().iter_mut().zip(squares.weights_mut());
        let usual = |at: usize| first_linear.get(at).copied().unwrap_or(0.0);
        for (at, (weight, (mean, square))) in
            mixer.weights_mut().iter_mut().zip(moments).enumerate()
        {
            let slope =
                gradients.iter().map(|it| it.weights()[at]).sum::<f32>() / LISTS_PER_BATCH as f32;
            let slope = slope + penalty * (*weight - usual(at));
            (*mean, *square) = (0.9 * *mean + 0.1 * slope, 0.99 * *square + 0.01 * slope * slope);
            *weight -=
                rate * *mean / (1.0 - fading.0) / ((*square / (1.0 - fading.1)).sqrt() + 1e-6);
            // A unit that is never active would decay to subnormal weights, which are slow.
            *weight = (*weight + 1e-3) - 1e-3;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Layout;

    #[test]
    fn a_node_inherits_the_target_of_its_best_child() {
        let shape = Layout::in_order(5, 2).unwrap().shape;
        let code = |node: &u32| shape.codes()[*node as usize];
        let targets = |favourite: u64| {
            let scores =
                |nodes: &[u32]| nodes.iter().map(|it| f32::from(code(it) == favourite)).collect();
            inherit(&shape, &[shape.node(13).unwrap()], scores).iter().map(code).collect::<Vec<_>>()
        };
        // Item 2, at code 13, is relevant. TDM would give its parent, code 6, the target 1 always.
        assert_eq!(targets(14), [13]);
        assert_eq!(targets(13), [13, 6]);
    }
}
