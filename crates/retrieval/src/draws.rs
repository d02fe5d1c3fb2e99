//! The random draws of retrieval, each a hash of the seed, a use and a position.

use sapwood_core::random::{Key, Purpose};

/// What a draw decides. The numbers shape every model and sample, so they stay as they are.
#[derive(Clone, Copy)]
pub(crate) enum Draw {
    Negatives = 1,
    Centres = 2,
    FirstVectors = 3,
    FirstWeights = 4,
    HoldOut = 5,
    Order = 6,
    Dropout = 7,
    Candidates = 8,
}

impl Draw {
    pub fn key(self, seed: u64) -> Key {
        Key::new(seed, Purpose::RowSample).with(u64::MAX - self as u64)
    }
}

/// A whole number below `count`.
#[inline(always)]
pub(crate) fn below(key: Key, index: u64, count: usize) -> usize {
    ((u128::from(key.bits(index)) * count as u128) >> 64) as usize
}

/// A number between -1 and 1.
pub(crate) fn signed(key: Key, index: usize) -> f32 {
    (2.0 * key.uniform(index as u64) - 1.0) as f32
}

/// Visits each of `count` positions once in any `count` steps, with consecutive steps far apart.
/// Unlike a shuffle, it needs neither memory nor a serial pass.
#[derive(Clone, Copy)]
pub(crate) struct Scatter {
    count: usize,
    stride: usize,
    first: usize,
}

impl Scatter {
    pub fn new(count: usize, key: Key) -> Self {
        fn divisor(a: usize, b: usize) -> usize {
            if b == 0 { a } else { divisor(b, a % b) }
        }
        let count = count.max(1);
        let mut stride = count / 4 + below(key, 0, count / 2);
        while divisor(stride, count) != 1 {
            stride += 1;
        }
        Self { count, stride, first: below(key, 1, count) }
    }

    pub fn at(&self, step: usize) -> usize {
        let position = self.first as u64 + (step % self.count) as u64 * self.stride as u64;
        (position % self.count as u64) as usize
    }
}
