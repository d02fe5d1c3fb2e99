//! Beam search, a level at a time, so that any scorer can drive it.

use crate::Shape;

/// The nodes that one request has reached.
#[derive(Clone, Debug)]
pub struct Beam {
    width: usize,
    level: usize,
    nodes: Vec<u32>,
}

impl Beam {
    /// Goes down to the first level on which more than `width` nodes are admitted, or the leaves.
    pub fn start(shape: &Shape, width: usize, admits: impl Fn(u32) -> bool) -> Self {
        let mut beam =
            Self { width, level: 0, nodes: Vec::from_iter((0..1).filter(|_| admits(0))) };
        beam.skip_narrow_levels(shape, &admits);
        beam
    }

    /// The nodes that await their scores. They ascend.
    pub fn candidates(&self) -> &[u32] {
        &self.nodes
    }

    /// The level of the candidates.
    pub fn level(&self) -> usize {
        self.level
    }

    /// Whether the candidates are leaves.
    pub fn is_at_leaves(&self, shape: &Shape) -> bool {
        self.level + 1 == shape.height()
    }

    /// Replaces the best candidates, which must not be leaves, with their admitted children.
    pub fn descend(&mut self, shape: &Shape, scores: &[f32], admits: impl Fn(u32) -> bool) {
        let mut kept: Vec<_> = unordered_best(scores, self.width).collect();
        kept.sort_unstable();
        self.nodes = kept.into_iter().map(|at| self.nodes[at]).collect();
        self.expand(shape, &admits);
        self.skip_narrow_levels(shape, &admits);
    }

    /// The `count` best candidates with their scores, best first.
    pub fn best(&self, scores: &[f32], count: usize) -> Vec<(u32, f32)> {
        best(scores, count).into_iter().map(|at| (self.nodes[at], scores[at])).collect()
    }

    fn skip_narrow_levels(&mut self, shape: &Shape, admits: &impl Fn(u32) -> bool) {
        while self.nodes.len() <= self.width && !self.is_at_leaves(shape) {
            self.expand(shape, admits);
        }
    }

    fn expand(&mut self, shape: &Shape, admits: &impl Fn(u32) -> bool) {
        let count = self.nodes.iter().map(|&node| shape.children(node).len()).sum();
        let mut children = Vec::with_capacity(count);
        for &node in &self.nodes {
            children.extend(shape.children(node).filter(|&child| admits(child)));
        }
        (self.nodes, self.level) = (children, self.level + 1);
    }
}

/// The positions of the `count` highest scores, best first. Ties go to the lower position.
pub(crate) fn best(scores: &[f32], count: usize) -> Vec<usize> {
    let mut keys = best_keys(scores, count);
    keys.sort_unstable();
    keys.into_iter().map(place).collect()
}

/// The same in no order.
pub(crate) fn unordered_best(scores: &[f32], count: usize) -> impl Iterator<Item = usize> + use<> {
    best_keys(scores, count).into_iter().map(place)
}

/// Keys that ascend as the score falls, with its position in their low half.
fn best_keys(scores: &[f32], count: usize) -> Vec<u64> {
    let key = |(at, &score): (usize, &f32)| {
        // Adding zero makes -0 equal to 0.
        let bits = (score + 0.0).to_bits();
        let falling = bits ^ (!((bits as i32 >> 31) as u32) >> 1);
        u64::from(falling) << 32 | at as u64
    };
    let mut keys: Vec<_> = scores.iter().enumerate().map(key).collect();
    if count < keys.len() {
        keys.select_nth_unstable(count);
        keys.truncate(count);
    }
    keys
}

fn place(key: u64) -> usize {
    key as u32 as usize
}
