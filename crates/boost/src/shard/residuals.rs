//! What the losses with straight stretches need to know of the residuals, read off a sample.

use std::borrow::Cow;
use std::sync::PoisonError;

use sapwood_core::random::Purpose;
use sapwood_core::{ExactSum, threads};

use super::MemoryShard;
use super::rows::{Divider, RowSet};
use crate::protocol::Path;
use crate::split::Values;

/// The rows that the bias is read off, which brings it within about a hundredth of the residuals'
/// spread, and those that this spread is read off in each round.
pub(super) const SAMPLE_ROWS: [usize; 2] = [8192, 1024];
/// The largest residuals, this share of them, count only as much as the next largest.
const OUTLIER_SHARE: f64 = 0.25;
/// At this share of their capped mean size, normal residuals get about Newton's step.
const SPREAD_SHARE: f64 = 0.7;
/// A leaf's quantile is read off about this many of its rows, drawn anew each round.
const LEAF_SAMPLE_ROWS: usize = 4096;

impl MemoryShard {
    /// Each row's (target less score, weight) for one output.
    fn residuals<'a>(
        &self,
        sets: impl IntoIterator<Item = &'a RowSet>,
        output: usize,
    ) -> Vec<(f64, f64)> {
        let mut residuals = Vec::new();
        for segment in sets.into_iter().flat_map(RowSet::segments) {
            let residual = self.states[segment.block].residual(output, self.bias[output]);
            residuals.extend(segment.rows.iter().map(|&row| residual(row.into())));
        }
        residuals
    }

    /// A typical size of each output's residuals, if the loss has a use for it.
    pub(super) fn spreads(&self) -> Vec<f64> {
        let spread = |output: usize| {
            let mut sizes: Vec<f64> =
                self.residuals([&self.samples[1]], output).iter().map(|it| it.0.abs()).collect();
            let rank = ((sizes.len() - 1) as f64 * (1.0 - OUTLIER_SHARE)) as usize;
            let cap = *sizes.select_nth_unstable_by(rank, f64::total_cmp).1;
            let cap = if cap > 0.0 { cap } else { f64::INFINITY };
            let total: ExactSum = sizes.iter().map(|size| size.min(cap)).sum();
            (SPREAD_SHARE * total.value() / sizes.len() as f64).max(self.plan.unit * 1e-12)
        };
        let outputs = 0..self.plan.outputs;
        outputs
            .filter(|&output| self.plan.loss.settling_quantile(output).is_some())
            .map(spread)
            .collect()
    }

    /// The quantile of one output's residuals at which it settles, over the sample.
    pub(super) fn settling_step(&self, output: usize) -> Option<f64> {
        let level = self.plan.loss.settling_quantile(output)?;
        Some(quantile(self.residuals([&self.samples[0]], output), level))
    }

    /// The same over the rows under each of these ascending paths of each open tree.
    pub(super) fn leaf_quantiles(&self, layer: u32, trees: &[Vec<Path>]) -> Vec<Vec<Values>> {
        let key = self.plan.key(Purpose::LeafSample, self.round).with(layer.into());
        threads::map(self.trees.iter().zip(trees).enumerate(), |(tree, (leaves, paths))| {
            let leaves = leaves.lock().unwrap_or_else(PoisonError::into_inner);
            let mut parts: Vec<Vec<&RowSet>> = vec![Vec::new(); paths.len()];
            for (path, leaf) in &*leaves {
                if let Some(found) = path.lineage().find_map(|it| paths.binary_search(&it).ok()) {
                    parts[found].push(&leaf.rows);
                }
            }
            let of_leaf = |parts: &Vec<&RowSet>| -> Values {
                let share =
                    LEAF_SAMPLE_ROWS as f64 / parts.iter().map(|it| it.len()).sum::<usize>() as f64;
                let divider = Divider::by_chance(self.level, &self.binned, key, share);
                let samples: Vec<Cow<'_, RowSet>> = (parts.iter())
                    .map(|&it| {
                        if share < 1.0 {
                            Cow::Owned(it.left_of(&divider))
                        } else {
                            Cow::Borrowed(it)
                        }
                    })
                    .collect();
                let of_output = |output: usize| {
                    let residuals = self.residuals(samples.iter().map(|rows| &**rows), output);
                    self.plan
                        .loss
                        .settling_quantile(output)
                        .map_or(0.0, |level| quantile(residuals, level))
                };
                self.plan.outputs_of(tree).map(of_output).collect()
            };
            let runs =
                threads::map(parts.chunks(4), |run| run.iter().map(of_leaf).collect::<Vec<_>>());
            runs.into_iter().flatten().collect()
        })
    }
}

/// The weighted quantile of (value, weight) pairs; 0 if there are none.
///
/// With equal weights it lies between the two nearest values, so that small leaves are unbiased.
fn quantile(mut pairs: Vec<(f64, f64)>, level: f64) -> f64 {
    let by_value = |a: &(f64, f64), b: &(f64, f64)| a.0.total_cmp(&b.0);
    let Some(&(_, first_weight)) = pairs.first() else { return 0.0 };
    if pairs.iter().all(|pair| pair.1 == first_weight) {
        let place = (level * pairs.len() as f64 - 0.5).max(0.0);
        let (_, &mut (low, _), higher) = pairs.select_nth_unstable_by(place as usize, by_value);
        let high = higher.iter().map(|pair| pair.0).reduce(f64::min).unwrap_or(low);
        return low + place.fract() * (high - low);
    }
    pairs.sort_unstable_by(|a, b| by_value(a, b).then(a.1.total_cmp(&b.1)));
    let mut wanted = level * pairs.iter().map(|pair| pair.1).sum::<f64>();
    let reaching = pairs.iter().find(|(_, weight)| {
        wanted -= weight;
        wanted <= 0.0
    });
    reaching.or(pairs.last()).map_or(0.0, |pair| pair.0)
}
