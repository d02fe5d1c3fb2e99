//! What the losses with straight stretches need to know of the residuals, read off a sample.

use std::sync::PoisonError;

use sapwood_core::random::Purpose;
use sapwood_core::{ExactSum, threads};

use super::SiteShard;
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

impl SiteShard {
    /// Each row's target less its score, and its weight, for one output.
    fn residuals<'a>(
        &self,
        sets: impl IntoIterator<Item = &'a RowSet>,
        output: usize,
    ) -> Vec<[f64; 2]> {
        let mut residuals = Vec::new();
        for segment in sets.into_iter().flat_map(RowSet::segments) {
            let residual = self.states[segment.block].residual(output, self.bias[output]);
            residuals
                .extend(segment.rows.iter().map(|&row| <[f64; 2]>::from(residual(row.into()))));
        }
        residuals
    }

    /// A typical size of each output's residuals, if the loss has a use for it.
    pub(super) fn spreads(&self) -> Vec<f64> {
        let spread = |output: usize| {
            let residuals = self.residuals([&self.samples[1]], output);
            let mut sizes = self.site.gather(residuals.iter().map(|it| it[0].abs()).collect());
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
        Some(quantile(self.site.gather(self.residuals([&self.samples[0]], output)), level))
    }

    /// The same over the rows under each of these ascending paths of each open tree.
    pub(super) fn leaf_quantiles(&self, layer: u32, trees: &[Vec<Path>]) -> Vec<Vec<Values>> {
        let key = self.plan.key(Purpose::LeafSample, self.round).with(layer.into());
        let locked = self.trees.iter().map(|it| it.lock().unwrap_or_else(PoisonError::into_inner));
        let locked: Vec<_> = locked.collect();
        // For each path of each tree in turn, the shard's leaves under it.
        let mut nodes: Vec<(usize, Vec<&RowSet>)> = Vec::new();
        for (tree, (leaves, paths)) in locked.iter().zip(trees).enumerate() {
            let first = nodes.len();
            nodes.resize(first + paths.len(), (tree, Vec::new()));
            for (path, leaf) in &**leaves {
                if let Some(found) = path.lineage().find_map(|it| paths.binary_search(&it).ok()) {
                    nodes[first + found].1.push(&leaf.rows);
                }
            }
        }
        let count = |(_, parts): &(_, Vec<&RowSet>)| parts.iter().map(|it| it.len() as u64).sum();
        let mut rows: Vec<u64> = nodes.iter().map(count).collect();
        self.site.add(&mut rows);

        let samples = threads::map(nodes.iter().zip(rows), |((tree, parts), rows)| {
            let share = LEAF_SAMPLE_ROWS as f64 / rows as f64;
            let divider = Divider::by_chance(self.level, &self.binned, &self.site, key, share);
            let sample = |&rows: &&'_ RowSet| rows.left_of(&divider);
            let thinned: Vec<RowSet> = parts.iter().filter(|_| share < 1.0).map(sample).collect();
            let of_output = |output| match share < 1.0 {
                true => self.residuals(&thinned, output),
                false => self.residuals(parts.iter().copied(), output),
            };
            self.plan.outputs_of(*tree).map(of_output).collect::<Vec<_>>()
        });
        let samples = self.site.gather_each(samples.into_iter().flatten().collect());
        let outputs = nodes.iter().flat_map(|&(tree, _)| self.plan.outputs_of(tree));
        let quantiles = threads::map(outputs.zip(samples), |(output, residuals)| {
            self.plan.loss.settling_quantile(output).map_or(0.0, |it| quantile(residuals, it))
        });
        let mut by_node = quantiles.chunks(self.plan.shape.outputs).map(Values::from_slice);
        trees.iter().map(|paths| by_node.by_ref().take(paths.len()).collect()).collect()
    }
}

/// The weighted quantile of (value, weight) pairs; 0 if there are none.
///
/// With equal weights it lies between the two nearest values, so that small leaves are unbiased.
fn quantile(mut pairs: Vec<[f64; 2]>, level: f64) -> f64 {
    let by_value = |a: &[f64; 2], b: &[f64; 2]| a[0].total_cmp(&b[0]);
    let Some(&[_, first_weight]) = pairs.first() else { return 0.0 };
    if pairs.iter().all(|&[_, weight]| weight == first_weight) {
        let place = (level * pairs.len() as f64 - 0.5).max(0.0);
        let (_, &mut [low, _], higher) = pairs.select_nth_unstable_by(place as usize, by_value);
        let high = higher.iter().map(|&[value, _]| value).reduce(f64::min).unwrap_or(low);
        return low + place.fract() * (high - low);
    }
    pairs.sort_unstable_by(|a, b| by_value(a, b).then(a[1].total_cmp(&b[1])));
    let mut wanted = level * pairs.iter().map(|[_, weight]| weight).sum::<f64>();
    let reaching = pairs.iter().find(|[_, weight]| {
        wanted -= weight;
        wanted <= 0.0
    });
    reaching.or(pairs.last()).map_or(0.0, |&[value, _]| value)
}
