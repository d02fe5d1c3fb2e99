//! The tower's loss and gradient for a group of cases: a softmax on each level of the tree.
//!
//! The siblings of the target's path, and the children of a narrow beam, enter the softmax one by
//! one. The sampler's negatives, which the group shares, stand for the rest of the level.

use sapwood_core::random::Key;

use crate::beam::best;
use crate::log::Case;
use crate::scorer::tower::{
    BIAS, ENCODER_ROWS, FIRST, GATES, HEADS, HIDDEN_BIASES, QUERY_BIAS, SECOND, Tower, WINDOWS,
    elements, windows,
};
use crate::vector::{Vector, WIDTH, combine, dots, ln, softmax};
use crate::{Log, Sampler, Shape};

/// How much an inner level moves the query, against the leaves.
const INNER_WEIGHT: f32 = 0.1;
/// A node with less probability than this is not worth moving.
const NEGLIGIBLE: f32 = 1e-3;

/// The gradient of a node's vector is the sum of its terms.
#[derive(Clone, Copy)]
pub(super) struct Term {
    pub node: u32,
    pub factor: f32,
    /// A position in [`Gradient::sources`].
    pub source: u32,
}

#[derive(Default)]
pub(super) struct Gradient {
    /// In the order of their nodes.
    pub terms: Vec<Term>,
    pub sources: Vec<Vector>,
    pub encoder: Vec<Vector>,
}

impl Gradient {
    fn add(&mut self, source: Vector, terms: impl IntoIterator<Item = (f32, u32)>) {
        let position = self.sources.len() as u32;
        self.sources.push(source);
        self.terms.extend(terms.into_iter().map(|(factor, node)| Term {
            node,
            factor,
            source: position,
        }));
    }
}

/// What the groups of one pass have in common.
#[derive(Clone, Copy)]
pub(super) struct Objective<'a> {
    pub shape: &'a Shape,
    pub tower: &'a Tower,
    pub log: &'a Log,
    pub sampler: &'a Sampler,
    /// The width of the beam whose candidates are learnt from; 0 for none.
    pub beam: usize,
    pub repeats: bool,
}

/// The negatives of one level.
struct Shared {
    nodes: Vec<u32>,
    parents: Vec<u32>,
    vectors: Vec<Vector>,
    /// The number of nodes that each stands for, and its logarithm.
    weight: f32,
    offset: f32,
    /// The loss's derivative by each one's score, case by case.
    slopes: Vec<f32>,
}

/// What the gradient of the encoder needs from one case.
struct Trace {
    inputs: [Vector; WINDOWS],
    hidden: [Vector; HEADS],
    query: Vector,
    hidden_slopes: [Vector; HEADS],
    query_slope: Vector,
}

struct Outcome {
    /// The target's among the leaves, from 1.
    rank: f32,
    query_slope: Vector,
}

impl Objective<'_> {
    /// The summed logarithms of the targets' estimated ranks among all items. Unlike the loss, they
    /// ignore the scale of the scores, which the mixer sets anyway.
    pub fn log_ranks(&self, cases: &[Case], group: u64) -> f64 {
        let mut shared = self.shared(group);
        let loss = |&case: &Case| {
            let query = self.tower.encode(self.log.case(case).0, self.shape.leaves().start);
            f64::from(ln(self.descend(case, &query, &mut shared, &mut Vec::new()).rank))
        };
        cases.iter().map(loss).sum()
    }

    pub fn gradient(&self, cases: &[Case], group: u64, dropout: Key) -> Gradient {
        let (mut shared, mut gradient) = (self.shared(group), Gradient::default());
        let trace = |(&case, at)| {
            self.trace(case, dropout.with(group).with(at), &mut shared, &mut gradient)
        };
        let traces: Vec<Trace> = cases.iter().zip(0..).map(trace).collect();
        for Shared { nodes, slopes, .. } in &shared {
            for (at, &node) in nodes.iter().enumerate() {
                let slopes = slopes[at..].iter().step_by(nodes.len()).copied();
                if slopes.clone().sum::<f32>() > NEGLIGIBLE {
                    gradient
                        .add(combine(slopes.zip(traces.iter().map(|it| &it.query))), [(1.0, node)]);
                }
            }
        }
        radsort::sort_by_key(&mut gradient.terms, |term| term.node);
        gradient.encoder = (0..ENCODER_ROWS).map(|row| encoder_gradient(row, &traces)).collect();
        gradient
    }

    /// From the top level down.
    fn shared(&self, group: u64) -> Vec<Shared> {
        let shared = self.sampler.shared_negatives(group).map(|nodes| {
            let size =
                nodes.first().map_or(1, |&it| self.shape.level(self.shape.level_of(it)).len());
            let weight = size as f32 / nodes.len().max(1) as f32;
            Shared {
                parents: nodes.iter().map(|&node| self.shape.parent(node)).collect(),
                vectors: nodes.iter().map(|&node| *self.tower.node(node)).collect(),
                weight,
                offset: ln(weight),
                slopes: Vec::new(),
                nodes,
            }
        });
        let mut shared: Vec<_> = shared.collect();
        shared.reverse();
        shared
    }

    fn trace(&self, case: Case, key: Key, shared: &mut [Shared], gradient: &mut Gradient) -> Trace {
        let tower = self.tower;
        let kept_items = key.bits(0) | key.bits(1) | 1;
        let windows = windows(self.log.case(case).0, self.shape.leaves().start, |age| {
            kept_items >> age & 1 == 1
        });
        let masks: [Vector; WINDOWS] =
            std::array::from_fn(|window| dropout(key.with(2 + window as u64)));
        let product = |a: f32, b: f32| a * b;
        let mut inputs = tower.inputs(&windows);
        inputs.iter_mut().zip(&masks).for_each(|(input, mask)| *input = input.zip(mask, product));
        let hidden = tower.hidden(&inputs);
        let query = tower.query(&inputs, &hidden);

        let mut slopes = Vec::new();
        let mut query_slope = self.descend(case, &query, shared, &mut slopes).query_slope;
        gradient.add(query, slopes);
        query_slope.0[BIAS] = 0.0;
        let hidden_slopes: [Vector; HEADS] = std::array::from_fn(|head| {
            let mut slopes = Vector::ZERO;
            dots(&query_slope, &tower.encoder[SECOND][head * WIDTH..], &mut slopes.0);
            slopes.zip(&hidden[head], |slope, unit| if unit == 0.0 { 0.0 } else { slope })
        });
        for (window, terms) in windows.into_iter().enumerate() {
            let mut slope = query_slope.zip(&tower.encoder[GATES][window], product);
            for (head, slopes) in hidden_slopes.iter().enumerate() {
                let mut through = Vector::ZERO;
                dots(slopes, &tower.first(head)[window * WIDTH..], &mut through.0);
                slope = slope.zip(&through, |a, b| a + b);
            }
            gradient.add(slope.zip(&masks[window], product), terms);
        }
        Trace { inputs, hidden, query, hidden_slopes, query_slope }
    }

    /// The loss's derivative by each candidate's score goes to `slopes`.
    fn descend(
        &self,
        case: Case,
        query: &Vector,
        shared: &mut [Shared],
        slopes: &mut Vec<(f32, u32)>,
    ) -> Outcome {
        let Self { shape, tower, .. } = *self;
        let (history, target) = self.log.case(case);
        let leaves = shape.leaves();
        let seen = Seen::new(if self.repeats { &[] } else { history });
        let (mut parents, mut rank, mut query_slope) = (Vec::new(), 1.0, Vector::ZERO);
        let (mut nodes, mut scores) = (Vec::new(), Vec::new());
        for (level, shared) in (1..).zip(shared) {
            let is_last = level + 1 == shape.height();
            let positive = shape.ancestor(leaves.start + target, level);
            if !parents.contains(&shape.parent(positive)) {
                parents.push(shape.parent(positive));
            }
            nodes.clear();
            parents.iter().for_each(|&parent| nodes.extend(shape.children(parent)));
            let rows = || nodes.iter().map(|&node| tower.node(node));
            rows().for_each(Vector::prefetch);
            scores.resize(nodes.len() + shared.nodes.len(), 0.0);
            let (own, sampled) = scores.split_at_mut(nodes.len());
            dots(query, rows(), own);
            dots(query, &shared.vectors, sampled);
            sampled.iter_mut().for_each(|score| *score += shared.offset);
            for parent in &parents {
                for (score, other) in sampled.iter_mut().zip(&shared.parents) {
                    *score = if other == parent { f32::MIN } else { *score };
                }
            }
            if is_last {
                for (score, node) in scores.iter_mut().zip(nodes.iter().chain(&shared.nodes)) {
                    if seen.has(node - leaves.start) {
                        *score = f32::MIN;
                    }
                }
            } else {
                parents = best(own, self.beam).into_iter().map(|at| nodes[at]).collect();
            }
            let at = nodes.iter().position(|&node| node == positive).expect("its parent is open");
            let above =
                |scores: &[f32], bar: f32| scores.iter().filter(|&&it| it > bar).count() as f32;
            let sampled_above = above(&scores[nodes.len()..], scores[at] + shared.offset);
            rank = 1.0 + above(&scores[..nodes.len()], scores[at]) + shared.weight * sampled_above;
            softmax(&mut scores);
            scores[at] -= 1.0;
            let (own, sampled) = scores.split_at(nodes.len());
            let pull = combine(own.iter().copied().zip(rows()));
            let push = combine(sampled.iter().copied().zip(&shared.vectors));
            let weight = if is_last { 1.0 } else { INNER_WEIGHT };
            query_slope = combine([(1.0, &query_slope), (weight, &pull), (weight, &push)]);
            let terms = own.iter().copied().zip(nodes.iter().copied());
            slopes.extend(terms.filter(|term| term.0.abs() > NEGLIGIBLE));
            shared.slopes.extend_from_slice(sampled);
        }
        Outcome { rank, query_slope }
    }
}

/// Factors that drop a quarter of a vector's elements and keep its expectation.
fn dropout(key: Key) -> Vector {
    let kept = key.bits(0) | key.bits(1);
    Vector::from_fn(|at| (kept >> at & 1) as u8 as f32 / 0.75)
}

fn encoder_gradient(row: usize, traces: &[Trace]) -> Vector {
    let traces = traces.iter();
    if FIRST.contains(&row) {
        let (head, input) =
            ((row - FIRST.start) / (WINDOWS * WIDTH), (row - FIRST.start) % (WINDOWS * WIDTH));
        combine(traces.map(|it| (elements(&it.inputs)[input], &it.hidden_slopes[head])))
    } else if SECOND.contains(&row) {
        combine(traces.map(|it| (elements(&it.hidden)[row - SECOND.start], &it.query_slope)))
    } else if HIDDEN_BIASES.contains(&row) {
        combine(traces.map(|it| (1.0, &it.hidden_slopes[row - HIDDEN_BIASES.start])))
    } else if row == QUERY_BIAS {
        combine(traces.map(|it| (1.0, &it.query_slope)))
    } else {
        let term = |it: &Trace| it.query_slope.zip(&it.inputs[row - GATES.start], |a, b| a * b);
        traces.fold(Vector::ZERO, |sum, it| sum.zip(&term(it), |a, b| a + b))
    }
}

/// The latest items of a history, behind a filter that rules out most others at once.
struct Seen<'a> {
    items: &'a [u32],
    filter: [u64; 128],
}

impl<'a> Seen<'a> {
    fn new(history: &'a [u32]) -> Self {
        let (items, mut filter) = (&history[history.len().saturating_sub(256)..], [0; 128]);
        items.iter().for_each(|&item| filter[item as usize / 64 % 128] |= 1 << (item % 64));
        Self { items, filter }
    }

    #[inline]
    fn has(&self, item: u32) -> bool {
        self.filter[item as usize / 64 % 128] >> (item % 64) & 1 == 1 && self.items.contains(&item)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::draws::{Draw, signed};

    #[test]
    fn the_gradient_matches_finite_differences() {
        // On a tree of one level the loss of the leaves is the whole loss.
        let shape = Shape::new(8, 2, (1..=8).collect()).unwrap();
        let (log, _) = Log::new((&[0; 4], 1), (&[3, 1, 6, 2], 8), &[0; 4]).unwrap();
        let (sampler, key) = (Sampler::new(&shape, &[0], 1, 0).unwrap(), Draw::Dropout.key(5));
        let random = |row: usize| Vector::from_fn(|at| 0.08 * signed(key, row * WIDTH + at));
        let tower = Tower {
            nodes: (0..9).map(random).collect(),
            encoder: (9..9 + ENCODER_ROWS).map(random).collect(),
        };
        let case = Case { start: 0, event: 3 };
        let objective = Objective {
            shape: &shape,
            tower: &tower,
            log: &log,
            sampler: &sampler,
            beam: 0,
            repeats: true,
        };
        let loss = |tower: &Tower| {
            let objective = Objective { tower, ..objective };
            let trace = objective.trace(
                case,
                key.with(0).with(0),
                &mut objective.shared(0),
                &mut Gradient::default(),
            );
            let score = |node: u32| trace.query.dot(tower.node(node));
            softmax(&mut Vec::from_iter(shape.leaves().map(score))) - score(3)
        };
        // The slope along a gradient's own direction is its length.
        let check = |slope: Vector, row: &dyn Fn(&mut Tower) -> &mut Vector| {
            let [low, high] = [-0.01, 0.01].map(|step| {
                let mut moved = tower.clone();
                *row(&mut moved) = combine([(1.0, &*row(&mut moved)), (step, &slope.unit())]);
                loss(&moved)
            });
            assert!(((high - low) / 0.02 - slope.dot(&slope).sqrt()).abs() < 5e-3);
        };
        let gradient = objective.gradient(&[case], 0, key);
        for row in (0..8).chain((8..ENCODER_ROWS).step_by(37)) {
            check(gradient.encoder[row], &|tower| &mut tower.encoder[row]);
        }
        for terms in gradient.terms.chunk_by(|a, b| a.node == b.node) {
            let slope =
                combine(terms.iter().map(|it| (it.factor, &gradient.sources[it.source as usize])));
            check(slope, &|tower| &mut tower.nodes[terms[0].node as usize]);
        }
    }
}
