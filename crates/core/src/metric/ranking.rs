//! Metrics of the order of the rows within each group.

use super::means::Measured;
use crate::math::{exp, ln};
use crate::{Groups, threads};

/// What a row of this relevance is worth at the top.
pub(crate) fn gain(relevance: f64) -> f64 {
    exp(relevance.max(0.0) * std::f64::consts::LN_2) - 1.0
}

/// The share of its gain that a row keeps at a rank, counted from 0.
pub(crate) fn discount(rank: usize) -> f64 {
    std::f64::consts::LN_2 / ln(rank as f64 + 2.0)
}

/// The discounted gain of the `top` rows in the best order.
pub(crate) fn ideal_gain(relevance: impl Iterator<Item = f64>, top: usize) -> f64 {
    let mut sorted: Vec<f64> = relevance.collect();
    sorted.sort_unstable_by(|a, b| b.total_cmp(a));
    sorted.into_iter().take(top).enumerate().map(|(rank, it)| gain(it) * discount(rank)).sum()
}

/// The mean over groups of a metric of their (score, relevance) by descending score. A group
/// has its rows' mean weight, and one without a relevant row is left out.
pub(super) fn by_group(rows: Measured<'_>, metric: impl Fn(&[(f64, f64)]) -> f64 + Sync) -> f64 {
    let groups = Groups::new(rows.labels, |_| true);
    let groups: Vec<&[u32]> = groups.iter().collect();
    let of_group = |members: &&[u32]| {
        let members = members.iter().map(|&row| row as usize);
        let weight =
            members.clone().map(|row| rows.labels.weight(row)).sum::<f64>() / members.len() as f64;
        let mut ranked: Vec<_> =
            members.map(|row| (rows.predictions[[row, 0]], rows.target(row, 0))).collect();
        // Among equal scores the relevant rows come last, so that row order earns nothing.
        ranked.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.total_cmp(&b.1)));
        ranked.iter().any(|row| row.1 > 0.0).then(|| (weight, metric(&ranked)))
    };
    let parts =
        threads::map(groups.chunks(256), |it| it.iter().filter_map(of_group).collect::<Vec<_>>());
    let weighted: f64 = parts.iter().flatten().map(|(weight, value)| weight * value).sum();
    weighted / parts.iter().flatten().map(|(weight, _)| weight).sum::<f64>()
}

/// Rows with equal scores share their gains evenly.
pub(super) fn ndcg(ranked: &[(f64, f64)], top: usize) -> f64 {
    let (mut found, mut rank) = (0.0, 0);
    for tied in ranked.chunk_by(|a, b| a.0 == b.0).take(top) {
        let mean_gain = tied.iter().map(|row| gain(row.1)).sum::<f64>() / tied.len() as f64;
        found += mean_gain * (rank..top.min(rank + tied.len())).map(discount).sum::<f64>();
        rank += tied.len();
    }
    found / ideal_gain(ranked.iter().map(|row| row.1), top)
}

pub(super) fn average_precision(ranked: &[(f64, f64)], top: usize) -> f64 {
    let ranks = (1..).zip(ranked).filter(|(_, row)| row.1 > 0.0).map(|(rank, _)| rank);
    let hits = ranks.clone().take_while(|&rank| rank <= top).zip(1u32..);
    let precisions: f64 = hits.map(|(rank, hit)| f64::from(hit) / rank as f64).sum();
    precisions / ranks.count().min(top) as f64
}
