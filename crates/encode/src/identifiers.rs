//! Number columns that only name their rows.

use sapwood_core::Column;
use sapwood_core::site::Site;

use crate::rows::{ONE, Rows};

/// The rows that are looked at.
pub(crate) const SAMPLE_ROWS: usize = 1 << 18;
/// In fewer rows, a real measurement may well never repeat.
const MIN_ROWS: usize = 200;
/// The rows are cut into this many stretches, by value.
const STRETCHES: usize = 10;
/// The chi-squared of the stretches' means that chance passes once in a hundred.
const MIN_EVIDENCE: f64 = 21.7;

/// The ranks of all peers' `sample` by ascending value, if its values are whole and all distinct.
pub(crate) fn order(column: &Column<'_>, sample: &[usize], site: &Site) -> Option<Vec<usize>> {
    let whole = |value: f64| (value.fract() == 0.0).then_some(value as i64);
    let value = |row: usize| match column {
        Column::I64(values) => Some(values[row]),
        Column::F64(values) => whole(values[row]),
        Column::F32(values) => whole(values[row].into()),
        Column::Levels { .. } | Column::LevelSets(_) => None,
    };
    let values: Option<Vec<i64>> = sample.iter().map(|&row| value(row)).collect();
    if site.any(values.is_none()) {
        return None;
    }
    let mut ranked: Vec<(i64, usize)> = site.gather(values?).into_iter().zip(0..).collect();
    ranked.sort_unstable();
    let is_distinct = ranked.len() >= MIN_ROWS && ranked.is_sorted_by(|a, b| a.0 < b.0);
    is_distinct.then(|| ranked.into_iter().map(|(_, rank)| rank).collect())
}

/// Whether a target drifts along `order`, as it does where identifiers stand for time.
pub(crate) fn has_drift(order: &[usize], sample: &Rows) -> bool {
    let weights = sample.site.gather(sample.weights.to_vec());
    let sum = |values: &[i64], ranks: &[usize]| {
        ranks.iter().map(|&rank| values[rank]).sum::<i64>() as f64
    };
    sample.signals.iter().any(|signal| {
        let signal = &sample.site.gather(signal.to_vec());
        let explained = |ranks: &[usize]| (sum(signal, ranks) / ONE).powi(2) / sum(&weights, ranks);
        let explained: f64 = order.chunks(order.len().div_ceil(STRETCHES)).map(explained).sum();
        explained / sum(&weights, order) * sample.evidence() > MIN_EVIDENCE
    })
}
