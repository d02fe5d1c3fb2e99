//! The dense part of the scorer: a history becomes a query, whose inner product with a node's
//! vector is that node's score. Items of the history use the vectors of their leaves.

use std::ops::Range;

use super::recent;
use crate::vector::{Vector, WIDTH, combine};

/// The summaries of a history: its last item, the one before, and two fading means.
pub(crate) const WINDOWS: usize = 4;
const MEAN_DECAYS: [f32; 2] = [0.7, 0.95];
/// Brings the elements of a unit vector near the size that the weights' rate suits.
const INPUT_SCALE: f32 = 4.0;

/// The hidden layer has this many vectors of units. The first is linear, which learns what
/// follows what sooner than rectified units do.
pub(crate) const HEADS: usize = 2;

/// A query's last element is this constant, which makes a node's last element its bias.
pub(crate) const BIAS_INPUT: f32 = 2.0;
pub(crate) const BIAS: usize = WIDTH - 1;

// The rows of the encoder. Each row of a matrix belongs to one of its inputs.
pub(crate) const GATES: Range<usize> = 0..WINDOWS;
pub(crate) const QUERY_BIAS: usize = GATES.end;
pub(crate) const HIDDEN_BIASES: Range<usize> = QUERY_BIAS + 1..QUERY_BIAS + 1 + HEADS;
/// Head by head.
pub(crate) const FIRST: Range<usize> =
    HIDDEN_BIASES.end..HIDDEN_BIASES.end + HEADS * WINDOWS * WIDTH;
pub(crate) const SECOND: Range<usize> = FIRST.end..FIRST.end + HEADS * WIDTH;
pub(crate) const ENCODER_ROWS: usize = SECOND.end;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Tower {
    pub nodes: Vec<Vector>,
    pub encoder: Vec<Vector>,
}

/// For each window, the nodes that make it and their factors.
pub(crate) type Windows = [Vec<(f32, u32)>; WINDOWS];

/// The windows of a history. `keeps(age)` says which items the means may use.
pub(crate) fn windows(history: &[u32], first_leaf: u32, keeps: impl Fn(usize) -> bool) -> Windows {
    let single =
        |age| Vec::from_iter(recent(history).nth(age).map(|it| (INPUT_SCALE, first_leaf + it)));
    let mean = |decay: f32| {
        let weights =
            std::iter::successors(Some(1.0), |it| Some(it * decay).filter(|&it| it > 0.02));
        let terms = weights.zip(recent(history)).enumerate().filter(|&(age, _)| keeps(age));
        let mut terms: Vec<_> =
            terms.map(|(_, (weight, item))| (weight, first_leaf + item)).collect();
        let total: f32 = terms.iter().map(|term| term.0).sum();
        terms.iter_mut().for_each(|term| term.0 *= INPUT_SCALE / total);
        terms
    };
    [single(0), single(1), mean(MEAN_DECAYS[0]), mean(MEAN_DECAYS[1])]
}

/// The elements of some vectors, end to end.
pub(crate) fn elements(vectors: &[Vector]) -> &[f32] {
    bytemuck::cast_slice(vectors)
}

impl Tower {
    pub fn node(&self, node: u32) -> &Vector {
        &self.nodes[node as usize]
    }

    pub fn inputs(&self, windows: &Windows) -> [Vector; WINDOWS] {
        windows[WINDOWS - 1].iter().for_each(|term| self.node(term.1).prefetch());
        windows.each_ref().map(|terms| combine(terms.iter().map(|it| (it.0, self.node(it.1)))))
    }

    /// The rows of the first matrix that feed one head.
    pub fn first(&self, head: usize) -> &[Vector] {
        &self.encoder[FIRST][head * WINDOWS * WIDTH..][..WINDOWS * WIDTH]
    }

    pub fn hidden(&self, inputs: &[Vector; WINDOWS]) -> [Vector; HEADS] {
        std::array::from_fn(|head| {
            let floor = if head == 0 { f32::MIN } else { 0.0 };
            let sum = combine(elements(inputs).iter().copied().zip(self.first(head)));
            sum.zip(&self.encoder[HIDDEN_BIASES][head], |sum, bias| (sum + bias).max(floor))
        })
    }

    pub fn query(&self, inputs: &[Vector; WINDOWS], hidden: &[Vector; HEADS]) -> Vector {
        let mut query = combine(elements(hidden).iter().copied().zip(&self.encoder[SECOND]));
        for (input, gate) in inputs.iter().zip(&self.encoder[GATES]) {
            query = query.zip(&input.zip(gate, |input, gate| input * gate), |a, b| a + b);
        }
        query = query.zip(&self.encoder[QUERY_BIAS], |a, b| a + b);
        query.0[BIAS] = BIAS_INPUT;
        query
    }

    pub fn encode(&self, history: &[u32], first_leaf: u32) -> Vector {
        let inputs = self.inputs(&windows(history, first_leaf, |_| true));
        self.query(&inputs, &self.hidden(&inputs))
    }
}
