use sapwood_boost::{Missing, Rule, Split, Threshold, Tree};

use super::text::Block;
use crate::error::entry;
use crate::tree::{self, Found, Visits};
use crate::{Error, Result};

/// The bits of a `decision_type`. The two above them say which values are missing.
const CATEGORICAL: u8 = 1;
const DEFAULT_LEFT: u8 = 2;

/// Splits are numbered from 0, and leaves by their complement, from -1 downwards.
pub(super) fn read(block: &Block<'_>, output: usize) -> Result<Tree> {
    if block.get("is_linear").is_some_and(|is_linear| is_linear != "0") {
        return Err(Error::unsupported("linear models in its leaves (`linear_tree`)"));
    }
    let values: Vec<f64> = block.list("leaf_value")?;
    let counts: Vec<f64> = block.list("leaf_count")?;
    let features: Vec<u32> = block.list("split_feature")?;
    let gains: Vec<f64> = block.list("split_gain")?;
    let thresholds: Vec<f64> = block.list("threshold")?;
    let decisions: Vec<u8> = block.list("decision_type")?;
    let lefts: Vec<i64> = block.list("left_child")?;
    let rights: Vec<i64> = block.list("right_child")?;
    let ends: Vec<usize> = block.list("cat_boundaries")?;
    let words: Vec<u32> = block.list("cat_threshold")?;
    if block.one::<usize>("num_leaves")? != values.len() || !ends.is_sorted() {
        return Err(Error::damaged("the lists do not match"));
    }

    let [mut leaves, mut forks, mut sets] =
        [values.len(), lefts.len(), ends.len()].map(Visits::new);
    let root = if values.len() == 1 { -1 } else { 0 };
    let tree = tree::build(root, output..output + 1, |node: i64| {
        if node < 0 {
            let leaf = leaves.enter(!node)?;
            let cover = if root < 0 { 1.0 } else { entry(&counts, leaf, "leaf_count")? };
            return Ok(Found::Leaf { cover, values: vec![values[leaf]] });
        }
        let node = forks.enter(node)?;
        let feature = entry(&features, node, "split_feature")?;
        let threshold = entry(&thresholds, node, "threshold")?;
        let decision = entry(&decisions, node, "decision_type")?;
        let split = if decision & CATEGORICAL == 0 {
            number_split(feature, threshold, decision)?
        } else {
            let set = sets.enter(threshold as i64)?;
            let words = words.get(ends[set]..entry(&ends, set + 1, "cat_boundaries")?);
            let words = words.ok_or_else(|| Error::damaged("`cat_threshold` is too short"))?;
            tree::split(feature, Rule::Levels(members(words)), false)
        };
        let children = [lefts[node], entry(&rights, node, "right_child")?];
        Ok(Found::Fork { split, gain: gains.get(node).copied(), children })
    })?;
    match tree.leaves() == values.len() {
        true => Ok(tree),
        false => Err(Error::damaged("a leaf cannot be reached")),
    }
}

fn number_split(feature: u32, threshold: f64, decision: u8) -> Result<Split> {
    // LightGBM drops the values within a band around zero from a row, which makes them zero.
    let band = Missing::ZERO_BAND;
    let moved = match threshold {
        _ if (0.0..band).contains(&threshold) => band,
        _ if (-band..0.0).contains(&threshold) => (-band).next_down(),
        _ => threshold,
    };
    let default_left = decision & DEFAULT_LEFT != 0;
    let (missing, missing_left) = match decision >> 2 {
        // Training saw nothing missing, and NaN is then zero.
        0 => (Missing::Null, threshold >= 0.0),
        1 => (Missing::NullOrZero, default_left),
        2 => (Missing::Null, default_left),
        _ => return Err(Error::unsupported(format!("the decision type {decision}"))),
    };
    Ok(Split { feature, rule: Rule::AtMost(Threshold::Float(moved)), missing, missing_left })
}

/// The positions of the bits that are set.
fn members(words: &[u32]) -> Vec<u32> {
    let words = (0..=u32::MAX).step_by(32).zip(words);
    let bits = words.flat_map(|(first, word)| {
        (0..32).filter(move |bit| word >> bit & 1 == 1).map(move |bit| first + bit)
    });
    bits.collect()
}
