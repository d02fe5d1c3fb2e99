//! A few hashes of the training rows, by which a warm start knows that it meets them again.

use std::collections::BTreeSet;

use sapwood_core::random::{Key, Purpose};
use sapwood_core::{Column, MISSING_INTEGER};

use crate::Training;

/// An overlap of 2% of the earlier rows is missed less than once in a hundred times.
const KEPT: usize = 256;
/// These many features tell rows apart well enough.
const FEATURES: usize = 16;

/// The smallest hashes, ascending.
pub(crate) fn of(training: &Training<'_>) -> Vec<u64> {
    let mut smallest = BTreeSet::new();
    for hash in hashes(training) {
        if smallest.len() < KEPT {
            smallest.insert(hash);
        } else if smallest.last() > Some(&hash) && smallest.insert(hash) {
            smallest.pop_last();
        }
    }
    let all = training.labels.site.gather(smallest.into_iter().collect());
    BTreeSet::from_iter(all).into_iter().take(KEPT).collect()
}

pub(crate) fn overlaps(sketch: &[u64], training: &Training<'_>) -> bool {
    training.labels.site.any(hashes(training).any(|hash| sketch.binary_search(&hash).is_ok()))
}

fn hashes(training: &Training<'_>) -> impl Iterator<Item = u64> {
    let key = Key::new(0, Purpose::Fold);
    training.labels.live_rows().map(move |row| {
        let columns = training.features.columns().iter().take(FEATURES);
        // Single precision is what every type of number has in common.
        let bits = |value: f64| if value.is_nan() { u32::MAX } else { (value as f32).to_bits() };
        columns.fold(key, |key, column| key.with(bits(number(column, row)).into())).bits(0)
    })
}

/// A value or a code as a float, and NaN if it is missing or a set.
pub(crate) fn number(column: &Column<'_>, row: usize) -> f64 {
    match column {
        Column::F32(values) => values[row].into(),
        Column::F64(values) => values[row],
        Column::I64(values) if values[row] != MISSING_INTEGER => values[row] as f64,
        Column::Levels { codes, levels } if codes[row] < *levels => codes[row].into(),
        _ => f64::NAN,
    }
}
