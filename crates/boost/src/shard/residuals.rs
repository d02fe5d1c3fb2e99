//! What the losses with straight stretches need to know of the residuals, read off a sample.

use sapwood_core::ExactSum;

use super::MemoryShard;

/// A quantile of this many residuals is within about a hundredth of their spread.
pub(super) const SAMPLE_ROWS: usize = 8192;
/// The largest residuals, this share of them, count only as much as the next largest.
const OUTLIER_SHARE: f64 = 0.02;
/// At this share of the mean residual, the stand-in Hessians of normal residuals give Newton's
/// step for any quantile.
const SPREAD_SHARE: f64 = 0.6;

impl MemoryShard {
    /// The sampled rows' (target less score, weight) for one output.
    fn residuals(&self, output: usize) -> impl Iterator<Item = (f64, f64)> {
        self.sample.segments().iter().flat_map(move |segment| {
            let state = &self.states[segment.block];
            segment
                .rows
                .iter()
                .map(move |&row| state.residual(output, self.bias[output], row.into()))
        })
    }

    /// A typical size of each output's residuals, if the loss has a use for it.
    pub(super) fn spreads(&self) -> Vec<f64> {
        let spread = |output: usize| {
            let mut sizes: Vec<f64> = self.residuals(output).map(|it| it.0.abs()).collect();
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

    /// The weighted quantile of one output's residuals.
    pub(super) fn residual_quantile(&self, output: usize, level: f64) -> f64 {
        let mut residuals: Vec<(f64, f64)> = self.residuals(output).collect();
        radsort::sort_by_key(&mut residuals, |residual| residual.0);
        let mut wanted = level * residuals.iter().map(|residual| residual.1).sum::<f64>();
        let reaching = residuals.iter().find(|(_, weight)| {
            wanted -= weight;
            wanted <= 0.0
        });
        reaching.or(residuals.last()).map_or(0.0, |residual| residual.0)
    }
}
