use sapwood_core::math::power_of_two_below;
use sapwood_core::{Error, Link, Result};

use super::{Rule, Split, Tree};

/// Trees whose weighted leaf values add up, with a bias, to raw scores.
#[derive(Clone, Debug, PartialEq)]
pub struct Ensemble {
    /// The number of features that a row has.
    pub features: usize,
    /// The score of each output before any tree.
    pub bias: Vec<f64>,
    /// How raw scores become predictions.
    pub link: Link,
    /// A power of two. What a tree adds to a score is a multiple of it, so that the trees add up
    /// exactly, in any order.
    pub grid: f64,
    /// The trees, by ascending round.
    pub trees: Vec<Tree>,
}

pub(crate) fn diverged() -> Error {
    Error::parameter("learning_rate", "is too large for this data: training diverged")
}

impl Ensemble {
    /// The number of raw scores that a row gets.
    pub fn outputs(&self) -> usize {
        self.bias.len()
    }

    /// The number of boosting rounds, up to the last that left a tree.
    pub fn rounds(&self) -> usize {
        self.trees.last().map_or(0, |tree| tree.round as usize + 1)
    }

    /// What a tree of this weight adds to the score of a row that ends at this value.
    #[inline]
    pub fn contribution(&self, weight: f64, value: f64) -> f64 {
        (weight * value / self.grid).round_ties_even() * self.grid
    }

    /// Fails if training has run away to values that are not finite.
    pub(crate) fn check_magnitudes(&self) -> Result<()> {
        let is_finite = |tree: &Tree| {
            tree.values.iter().all(|&it| self.contribution(tree.weight, it).is_finite())
        };
        if self.trees.iter().all(is_finite) { Ok(()) } else { Err(diverged()) }
    }

    /// The summed gain of each feature's splits.
    pub fn gain_by_feature(&self) -> Vec<f64> {
        let mut gains = vec![0.0; self.features];
        for node in self.trees.iter().flat_map(|tree| &tree.nodes) {
            if let Some(branch) = &node.branch {
                gains[branch.split.feature as usize] += node.gain.max(0.0);
            }
        }
        gains
    }

    /// Checks every invariant that prediction relies on. `levels` gives the number of levels of
    /// a categorical feature, and `None` for a number feature.
    pub fn validate(&self, levels: impl Fn(usize) -> Option<u32>) -> Result<()> {
        if self.bias.is_empty() || !self.bias.iter().all(|bias| bias.is_finite()) {
            return Err(Error::Model("the bias is empty or not finite".into()));
        }
        if !self.grid.is_normal() || power_of_two_below(self.grid) != self.grid {
            return Err(Error::Model("the score grid is not a power of two".into()));
        }
        if !self.trees.is_sorted_by_key(|tree| tree.round) {
            return Err(Error::Model("the trees are out of order".into()));
        }
        let suits = |split: &Split| {
            let feature = split.feature as usize;
            feature < self.features
                && match (&split.rule, levels(feature)) {
                    (Rule::AtMost(_), None) => true,
                    (Rule::Levels(set), Some(known)) => set.iter().all(|&code| code < known),
                    _ => false,
                }
        };
        for (index, tree) in self.trees.iter().enumerate() {
            if let Some(fault) = tree.fault(self.outputs(), suits) {
                return Err(Error::Model(format!("tree {index} {fault}")));
            }
        }
        Ok(())
    }
}
