//! Finds the columns to which the stored lists of pandas categories belong.
//!
//! The file has one list for each `category` column, in order, but does not say which columns
//! those were. They need not be its categorical features: LightGBM takes an ordered category for
//! numbers, and takes a column of integers for a category if it is told to.

use std::collections::BTreeMap;

use sapwood_table::{Kind, Levels, Lookup};
use serde_json::Value;

use super::Seen;
use super::text::Text;
use crate::{Error, Result, json};

/// Bounds the table of the search, which has a cell for each feature and list.
const MAX_CELLS: usize = 1 << 24;

/// The kinds of the features that were, or may have been, `category` columns.
pub(super) fn kinds(
    text: &Text<'_>,
    seen: &[Seen],
    names: &[String],
) -> Result<BTreeMap<usize, Kind>> {
    let stored = json::standard(text.pandas_categorical.unwrap_or("null").as_bytes());
    let lists = json::parse::<Option<Vec<Vec<Value>>>>(&stored)?.unwrap_or_default();
    if lists.is_empty() {
        return Ok(BTreeMap::new());
    }
    let sizes: Vec<usize> = lists.iter().map(Vec::len).collect();
    let name = |feature: usize| names.get(feature).map_or("", String::as_str);
    let owners = match declared(text, seen, &sizes) {
        Some(features) => features.into_iter().zip((0..).map(Some)).collect(),
        None => search(seen, &sizes, name)?,
    };
    let kind = |(feature, list): (usize, Option<usize>)| {
        let Some(list) = list else { return Ok((feature, Kind::Empty)) };
        let levels: Levels = json::levels(&lists[list]).ok_or_else(|| {
            let name = name(feature);
            Error::unsupported(format!("levels of equal value in column `{name:.60}`"))
        })?;
        Ok((feature, Kind::Category(levels.with_lookup(Lookup::ValueOrCode))))
    };
    owners.into_iter().map(kind).collect()
}

/// How well a feature suits a list of `size` levels; `None` if it cannot be its codes.
fn suitability(seen: &Seen, size: usize) -> Option<i32> {
    let last = size as f64 - 1.0;
    let (highest, score) = match *seen {
        Seen::Nothing => return Some(0),
        Seen::Codes(ref codes) => (codes.last().map_or(0.0, |&code| code.into()), 4),
        Seen::Numbers(low, high) if low >= 0.0 && low.fract() == 0.0 && high.fract() == 0.0 => {
            (high, 0)
        }
        Seen::Numbers(..) => return None,
    };
    (highest <= last).then_some(score + i32::from(highest == last))
}

/// The usual case: the categorical features are the `category` columns.
fn declared(text: &Text<'_>, seen: &[Seen], sizes: &[usize]) -> Option<Vec<usize>> {
    let stated = text.parameters.get("categorical_feature").unwrap_or_default().split(',');
    let mut features: Vec<usize> = stated.filter_map(|it| it.trim().parse().ok()).collect();
    features.extend((0..seen.len()).filter(|&feature| matches!(seen[feature], Seen::Codes(_))));
    features.sort_unstable();
    features.dedup();
    let suits = |(&feature, &size)| seen.get::<usize>(feature).and_then(|it| suitability(it, size));
    let all_suit = features.iter().zip(sizes).all(|pair| suits(pair).is_some());
    (features.len() == sizes.len() && all_suit).then_some(features)
}

/// The list of each feature in the best way to hand the lists out in order. If there are several
/// such ways, they may differ only in features that no tree uses, and those get `None`.
fn search<'n>(
    seen: &[Seen],
    sizes: &[usize],
    name: impl Fn(usize) -> &'n str,
) -> Result<Vec<(usize, Option<usize>)>> {
    if seen.len().saturating_mul(sizes.len() + 1) > MAX_CELLS {
        return Err(Error::unsupported("too many columns to match its pandas categories with"));
    }
    let (features, lists) = (seen.len(), sizes.len());
    let score = |feature: usize, list: usize| suitability(&seen[feature], sizes[list]);
    let before = best_scores(features, lists, score);
    let after = best_scores(features, lists, |at, list| score(features - 1 - at, lists - 1 - list));
    let Some(best) = before[features][lists] else {
        return Err(Error::damaged("its pandas categories do not suit its features"));
    };

    let mut owners = Vec::new();
    for feature in 0..features {
        let (before, after) = (&before[feature], &after[features - 1 - feature]);
        let skipping = |given: usize| Some(before[given]? + after[lists - given]?);
        let taking = |it: usize| Some(before[it]? + score(feature, it)? + after[lists - it - 1]?);
        let may_skip = (0..=lists).any(|given| skipping(given) == Some(best));
        let mut choices = (0..lists).filter(|&list| taking(list) == Some(best));
        match (choices.next(), choices.next().is_some() || may_skip, &seen[feature]) {
            (None, ..) => {}
            (list, false, _) => owners.push((feature, list)),
            (_, true, Seen::Nothing) => owners.push((feature, None)),
            (_, true, _) => {
                return Err(Error::unsupported(format!(
                    "pandas categories that may or may not be those of column `{:.60}` (set the \
                     booster's `pandas_categorical` to None before saving, and give codes)",
                    name(feature)
                )));
            }
        }
    }
    Ok(owners)
}

/// For so many first features, the best total score if they take so many first lists.
fn best_scores(
    features: usize,
    lists: usize,
    score: impl Fn(usize, usize) -> Option<i32>,
) -> Vec<Vec<Option<i32>>> {
    let mut best = vec![Vec::from_iter((0..=lists).map(|taken| (taken == 0).then_some(0)))];
    for feature in 0..features {
        let earlier = &best[feature];
        let taking = |list: usize| Some(earlier[list]? + score(feature, list)?);
        let row =
            (0..=lists).map(|taken| earlier[taken].max(taken.checked_sub(1).and_then(taking)));
        best.push(row.collect());
    }
    best
}
