//! Keyed randomness. Every draw is a hash of the seed, a purpose and a position, so it does not
//! depend on the order in which threads or workers make it.

/// What a draw decides. Distinct purposes never share a draw. The numbers shape every model
/// trained with sampling, so they stay as they are.
#[derive(Clone, Copy, Debug)]
pub enum Purpose {
    /// The rows from which bin edges are chosen.
    BinSample = 1,
    /// The rows that grow a tree.
    RowSample = 2,
    /// The features of a tree.
    TreeFeatures = 3,
    /// The features of a layer.
    LayerFeatures = 4,
    /// The features of a node.
    NodeFeatures = 5,
    /// The rows held out for early stopping.
    HoldOut = 6,
    /// The trees left out of a round.
    Dropout = 7,
    /// The rows that grow one layer.
    LayerRows = 8,
    /// The rows whose residuals stand for all.
    ResidualSample = 9,
    /// The thresholds that a node tries.
    Cuts = 10,
    /// The fold whose targets a row's statistics leave out.
    Fold = 11,
    /// The rows that a leaf's quantile is read off.
    LeafSample = 12,
    /// The rows whose labels stand for those of a large table.
    LabelSample = 13,
    /// The order of a column that is shuffled to measure its importance.
    Permutation = 32,
    /// The first weights of a network, the order of its rows, and its silenced units.
    Network = 48,
}

/// A position in the space of draws.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key(u64);

impl Key {
    /// The key of all draws for one purpose.
    #[inline]
    pub fn new(seed: u64, purpose: Purpose) -> Self {
        Self(0).with(seed).with(purpose as u64)
    }

    /// Narrows the key to one round, layer, output or node.
    #[must_use]
    #[inline(always)]
    pub fn with(self, part: u64) -> Self {
        Self(self.bits(part))
    }

    /// 64 random bits for `index`, by the SplitMix64 finaliser.
    #[inline(always)]
    pub fn bits(self, index: u64) -> u64 {
        let mut state =
            self.0.wrapping_add(index.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        state = (state ^ state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        state = (state ^ state >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        state ^ state >> 31
    }

    /// A uniform number in [0, 1) for `index`.
    #[inline(always)]
    pub fn uniform(self, index: u64) -> f64 {
        f64::from_bits(self.bits(index) >> 12 | 1f64.to_bits()) - 1.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn draws_are_splitmix64() {
        assert_eq!(Key(0).bits(0), 0xe220_a839_7b1d_cdaf);
        assert_eq!(Key(0).bits(1), 0x6e78_9e6a_a1b9_65f4);
    }

    #[test]
    fn purposes_are_independent() {
        let (rows, held) = (Key::new(3, Purpose::RowSample), Key::new(3, Purpose::HoldOut));
        let both = (0..40_000).filter(|&i| rows.uniform(i) < 0.5 && held.uniform(i) < 0.5).count();
        assert!(both.abs_diff(10_000) < 400, "{both}");
    }
}
