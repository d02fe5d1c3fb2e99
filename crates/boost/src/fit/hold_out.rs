//! Picks the training rows on which the number of rounds is found.

use std::collections::HashMap;

use sapwood_core::loss::{Loss, survival};
use sapwood_core::random::{Key, Purpose};
use sapwood_core::{Labels, Task};

const MIN_ROWS: usize = 10;
/// A class with fewer rows keeps them all for training.
const MIN_CLASS_ROWS: usize = 5;
/// In a table of more rows, the bar is read off a sample, and chance spreads the classes.
const SAMPLE_ROWS: usize = 1 << 18;

/// Marks about a `share` of the rows, unless that would be too few.
///
/// They are the latest if rows have times, and else drawn from each class alike. A group is held
/// out whole or not at all.
pub(super) fn choose(task: Task, labels: &Labels<'_>, share: f64, seed: u64) -> Option<Vec<bool>> {
    let (key, site) = (Key::new(seed, Purpose::HoldOut), &labels.site);
    let latest = latest_by_group(labels);
    let urgency = |row: usize| match (&labels.times, &labels.groups) {
        (Some(_), Some(groups)) => latest[&groups[row]],
        (Some(times), None) => times[row],
        (None, Some(groups)) => key.uniform(groups[row].into()),
        (None, None) => key.uniform(site.number(row)),
    };
    let strata = match task {
        Task::Classification { classes } if labels.times.is_none() && labels.groups.is_none() => {
            classes
        }
        _ => 1,
    };
    let stratum = |row: usize| if strata > 1 { labels.targets[0][row] as usize } else { 0 };
    let mut urgencies = vec![Vec::new(); strata];
    let sampled_share = SAMPLE_ROWS as f64 / labels.live_count() as f64;
    let bars: Vec<f64> = if sampled_share < 1.0 && labels.times.is_none() && labels.groups.is_none()
    {
        vec![1.0 - share; strata]
    } else {
        let sample = labels.live_rows().filter(|&row| site.is_sampled(row, sampled_share));
        sample.for_each(|row| urgencies[stratum(row)].push(urgency(row)));
        site.gather_each(urgencies).into_iter().map(|it| bar(it, share)).collect()
    };

    let mut held_out = vec![false; labels.rows()];
    labels.live_rows().for_each(|row| held_out[row] = urgency(row) > bars[stratum(row)]);
    (site.total(held_out.iter().filter(|&&held| held).count()) >= MIN_ROWS).then_some(held_out)
}

/// Each group's latest time; nothing unless rows have both.
fn latest_by_group(labels: &Labels<'_>) -> HashMap<u32, f64> {
    fn latest(times: impl Iterator<Item = (u32, f64)>) -> HashMap<u32, f64> {
        let mut latest = HashMap::new();
        for (group, time) in times {
            latest.entry(group).and_modify(|it: &mut f64| *it = it.max(time)).or_insert(time);
        }
        latest
    }
    let (Some(times), Some(groups)) = (&labels.times, &labels.groups) else {
        return HashMap::new();
    };
    let (groups, times) =
        latest(labels.live_rows().map(|row| (groups[row], times[row]))).into_iter().unzip();
    latest(labels.site.gather(groups).into_iter().zip(labels.site.gather(times)))
}

/// The value above which the rows are held out. Some row is always at or below it.
fn bar(mut urgencies: Vec<f64>, share: f64) -> f64 {
    if urgencies.len() < MIN_CLASS_ROWS {
        return f64::INFINITY;
    }
    let kept = urgencies.len() - (urgencies.len() as f64 * share).round() as usize;
    let (lower, &mut bar, higher) = urgencies.select_nth_unstable_by(kept - 1, f64::total_cmp);
    if higher.iter().any(|&urgency| urgency > bar) {
        return bar;
    }
    // The last group or moment is over that share by itself.
    lower.iter().copied().filter(|&urgency| urgency < bar).reduce(f64::max).unwrap_or(bar)
}

/// Whether the held-out rows, and the others, have what the loss compares rows against.
pub(super) fn can_measure(loss: &Loss, labels: &Labels<'_>, held_out: &[bool]) -> bool {
    let stands_out = |row: usize| match loss {
        Loss::Cox => survival(labels, row).1,
        Loss::LambdaMart | Loss::Pairwise => labels.targets[0][row] > 0.0,
        _ => true,
    };
    let has_one = |side| labels.live_rows().any(|row| held_out[row] == side && stands_out(row));
    [true, false].into_iter().all(|side| labels.site.any(has_one(side)))
}
