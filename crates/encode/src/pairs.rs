//! The pairs of categories that say more together than apart.

use std::cmp::Reverse;

use sapwood_core::{Cancel, Column, threads};

use crate::Statistics;
use crate::rows::Rows;
use crate::tally::{SMOOTHING, Tally};

/// Trees find the interactions of fewer pairs of levels than this by themselves.
const MIN_PRODUCT: usize = 256;
/// The further share of the variance that a pair explains, times the rows.
const MIN_EVIDENCE: f64 = 30.0;
/// Unless one pair explains this much more, none is used: on such tables they doubled the time of
/// a fit and left its loss as it was.
const MIN_BEST_GAIN: f64 = 0.005;
/// Pairs are tried among this many categories, those of most levels, and on this many rows.
const MAX_CANDIDATES: usize = 16;
const SAMPLE_ROWS: usize = 65_536;
/// The features of all pairs: 36 pairs for one output.
const MAX_FEATURES: usize = 72;
/// The counts and means that all pairs may store, at about two and a half bytes each.
const MAX_STORED: usize = 1 << 21;

/// The best first. A request to cancel cuts the list short.
pub(crate) fn choose(
    columns: &[Column<'_>],
    levels: &dyn Fn(usize) -> usize,
    rows: &Rows,
    may_interact: &dyn Fn(usize, usize) -> bool,
    cancel: &Cancel,
) -> Vec<Statistics> {
    let recurs = |&source: &usize| (2..=rows.count() / 2).contains(&levels(source));
    let mut sources: Vec<usize> = (0..columns.len()).filter(recurs).collect();
    sources.sort_by_key(|&source| Reverse(levels(source)));
    sources.truncate(MAX_CANDIDATES);
    sources.sort_unstable();
    let mut pairs: Vec<[usize; 2]> =
        (0..sources.len()).flat_map(|b| (0..b).map(move |a| [a, b])).collect();
    pairs.retain(|pair| {
        let [a, b] = pair.map(|it| sources[it]);
        levels(a) * levels(b) >= MIN_PRODUCT && may_interact(a, b)
    });
    if pairs.is_empty() {
        return Vec::new();
    }

    let (sample, outputs) = (rows.sample(SAMPLE_ROWS), rows.signals.len());
    let alone = rows.site.map(&sources, |&it| Tally::new(&[&columns[it]], &sample).trial());
    let mut scored = rows.site.map(pairs, |[a, b]| {
        let pair = [sources[a], sources[b]];
        let together = Tally::new(&pair.map(|it| &columns[it]), &sample).trial();
        let gain = |at: usize| gain(&sample, at, [&*alone[a][at], &alone[b][at], &together[at]]);
        ((0..outputs).map(gain).sum::<f64>() / outputs as f64, pair)
    });
    if scored.iter().all(|&(gain, _)| gain < MIN_BEST_GAIN) {
        return Vec::new();
    }
    let bar = MIN_EVIDENCE / sample.evidence();
    scored.retain(|&(gain, _)| gain > bar);
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    scored.truncate(MAX_FEATURES / (1 + outputs));

    let (mut chosen, mut room) = (Vec::new(), MAX_STORED / (1 + outputs));
    let abreast = if rows.site.is_shared() { 1 } else { threads::count() };
    for batch in scored.chunks(abreast).take_while(|_| !cancel.is_requested()) {
        let tables = rows.site.map(batch, |(_, pair)| {
            let tally = Tally::within(&pair.map(|it| &columns[it]), rows, room)?;
            Some(Statistics::from_tally(pair, &tally, outputs, SMOOTHING))
        });
        for table in tables.into_iter().flatten() {
            if let Some(left) = room.checked_sub(table.cells().keys.len()) {
                room = left;
                chosen.push(table);
            }
        }
    }
    chosen
}

/// The share of an output's variance that the last of `means` explains beyond the other two.
fn gain(rows: &Rows, output: usize, means: [&[f32]; 3]) -> f64 {
    // The upper triangle of the normal equations, with their right side as a fourth column.
    let mut system: [[f64; 4]; 3] = std::array::from_fn(|row| {
        std::array::from_fn(|column| match means.get(column) {
            _ if column < row => 0.0,
            Some(other) => rows.product(means[row], other),
            None => rows.along(output, means[row]),
        })
    });
    // What is left of a mean below this variance is its rounding.
    const NEGLIGIBLE: f64 = 1e-6;
    for index in 0..2 {
        let pivot = system[index];
        for row in (index + 1..3).filter(|_| pivot[index] > NEGLIGIBLE) {
            let factor = pivot[row] / pivot[index];
            system[row].iter_mut().zip(pivot).for_each(|(cell, term)| *cell -= factor * term);
        }
    }
    let [_, _, variance, along] = system[2];
    if variance > NEGLIGIBLE && along > 0.0 { along * along / variance } else { 0.0 }
}
