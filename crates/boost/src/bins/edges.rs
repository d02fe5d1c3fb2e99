//! Chooses a number feature's thresholds from a sample of its values.

use super::ladder::Number;
use crate::Threshold;

/// The sampled rows that share a value.
#[derive(Clone, Copy, Debug)]
pub(super) struct Run<T> {
    pub value: T,
    pub rows: u32,
    /// Their weight in fixed point, so that sums do not depend on order.
    pub mass: u64,
}

/// What the choice needs to know of the sample as a whole.
#[derive(Clone, Copy, Debug)]
pub(super) struct Budget {
    pub max_bin: usize,
    pub sampled_rows: usize,
    /// Whether there are rows outside the sample.
    pub partial: bool,
}

/// Unless values repeat, a bin holds at least this fraction of the rows. A histogram's size then
/// follows the entries that differ from their column's commonest value.
const FINEST_SHARE: usize = 4096;

/// The thresholds for runs that ascend by value and may repeat one.
pub(super) fn choose<T: Number>(mut runs: Vec<Run<T>>, budget: Budget) -> Vec<Threshold> {
    runs.dedup_by(|next, run| {
        let same = next.value == run.value;
        if same {
            run.rows += next.rows;
            run.mass += next.mass;
        }
        same
    });
    let value_bins = budget.max_bin - 1;
    let rows = runs.iter().map(|run| run.rows as usize);
    let uncommon = rows.clone().sum::<usize>() - rows.max().unwrap_or(0);
    let values_repeat = uncommon + 3 >= 3 * runs.len();
    let affordable = 2 + (uncommon * FINEST_SHARE).div_ceil(budget.sampled_rows);
    let bins = if values_repeat { value_bins } else { value_bins.min(affordable) };
    let ends = if runs.len() <= bins { (1..runs.len()).collect() } else { bin_ends(&runs, bins) };
    let cut = |end: usize| between(runs[end - 1].value.exact(), runs[end].value.exact());
    let mut thresholds: Vec<Threshold> = ends.into_iter().map(cut).collect();

    // A flag that is set in one row of a million is not in the sample, yet must get its own bin.
    if let (Some(first), Some(last)) = (runs.first(), runs.last())
        && budget.partial
        && thresholds.len() + 2 < value_bins
    {
        thresholds.splice(0..0, just_below(first.value.exact()));
        thresholds.push(last.value.exact());
    }
    thresholds
}

/// Where each bin but the last ends. Heavy values get a bin each; the rest share theirs evenly.
fn bin_ends<T>(runs: &[Run<T>], bins: usize) -> Vec<usize> {
    let (mut heavy_from, mut heavy_count) = (u64::MAX, 0);
    let mut light_mass: u64 = runs.iter().map(|run| run.mass).sum();
    loop {
        let bar = light_mass.div_ceil((bins - heavy_count) as u64);
        let newly_heavy = runs.iter().filter(|run| (bar..heavy_from).contains(&run.mass));
        let (count, mass) = newly_heavy.fold((0, 0), |sum, run| (sum.0 + 1, sum.1 + run.mass));
        if count == 0 || heavy_count + count >= bins {
            break;
        }
        (heavy_from, heavy_count, light_mass) = (bar, heavy_count + count, light_mass - mass);
    }

    let mut ends = Vec::with_capacity(bins);
    let (mut light_bins, mut filled) = ((bins - heavy_count) as u64, 0);
    for (index, pair) in runs.windows(2).enumerate() {
        let (run, next) = (&pair[0], &pair[1]);
        if run.mass >= heavy_from {
            light_mass -= std::mem::take(&mut filled);
            ends.push(index + 1);
            continue;
        }
        filled += run.mass;
        let is_full =
            u128::from(filled + next.mass / 2) * u128::from(light_bins) >= light_mass.into();
        if (is_full || next.mass >= heavy_from) && (light_bins > 1 || filled == light_mass) {
            light_mass -= std::mem::take(&mut filled);
            light_bins -= 1;
            ends.push(index + 1);
        }
    }
    ends
}

/// A threshold that is at least `low` and below `high`, as near their middle as can be.
fn between(low: Threshold, high: Threshold) -> Threshold {
    if let (Threshold::Float(low), Threshold::Float(high)) = (low, high) {
        let middle = low.midpoint(high.min(f64::MAX));
        return Threshold::Float(if middle < high { middle } else { low });
    }
    Threshold::Integer(((i128::from(low.floor_i64()) + i128::from(high.floor_i64())) >> 1) as i64)
}

fn just_below(value: Threshold) -> Option<Threshold> {
    match value {
        Threshold::Float(f64::NEG_INFINITY) => None,
        Threshold::Float(value) => Some(Threshold::Float(value.next_down())),
        Threshold::Integer(value) => Some(Threshold::Integer(value - 1)),
    }
}
