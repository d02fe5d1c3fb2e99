//! What is averaged by level: the targets, in the form that suits the loss.

use std::cmp::Reverse;

use sapwood_core::loss::Loss;
use sapwood_core::site::{Site, Store};
use sapwood_core::{Link, Task, math};

use crate::Training;

/// The most classes or targets that get a mean.
const MAX_OUTPUTS: usize = 8;
/// The rows that the tails are read off.
const SAMPLE_ROWS: usize = 1 << 16;

/// The number of classes or targets of which a mean could be taken.
pub(crate) fn count(training: &Training<'_>) -> usize {
    match training.task {
        Task::Classification { classes } if classes > 2 => classes,
        _ if *training.loss == Loss::Cox => 1,
        _ => training.labels.targets.len(),
    }
}

/// Those that get one: the commonest classes, or the first targets.
pub(crate) fn choose(training: &Training<'_>) -> Vec<u32> {
    let labels = training.labels;
    let mut outputs: Vec<u32> = (0..count(training) as u32).collect();
    if let Task::Classification { classes: classes @ 3.. } = training.task {
        let mut rows = vec![0_usize; classes];
        labels.live_rows().for_each(|row| rows[labels.targets[0][row] as usize] += 1);
        labels.site.add(&mut rows);
        outputs.sort_by_key(|&class| Reverse(rows[class as usize]));
    }
    outputs.truncate(MAX_OUTPUTS);
    outputs.sort_unstable();
    outputs
}

/// One output's value in each of `rows`, less what the offset explains, and without far outliers.
pub(crate) fn values(training: &Training<'_>, output: usize, positions: &[u32]) -> Store<f64> {
    let Training { labels, task, loss, .. } = *training;
    let (site, rows) = (&labels.site, positions.iter().map(|&row| row as usize));
    let first = &labels.targets[0];
    let target = |row: usize| match task {
        Task::Classification { classes: 3.. } => f64::from(first[row] == output as f64),
        _ => labels.targets[output][row],
    };
    let offsets = labels.offsets.get(output).or(labels.offsets.first());
    let offset = |row: usize| offsets.map_or(0.0, |offsets| offsets[row]);
    let mut values = match loss.link() {
        _ if *loss == Loss::Cox => {
            let events = labels.targets.get(1);
            let event = |row: usize| events.map_or(f64::from(first[row] > 0.0), |it| it[row]);
            excess(site, rows, event, |row| first[row].abs() * math::exp(offset(row)))
        }
        _ if offsets.is_none() => site.collect(rows.len(), rows.map(target)),
        Link::Log => excess(site, rows, target, |row| math::exp(offset(row))),
        _ if matches!(loss, Loss::Logistic | Loss::Softmax) => {
            excess(site, rows, target, |row| math::sigmoid(offset(row)))
        }
        _ => site.collect(rows.len(), rows.map(|row| target(row) - offset(row))),
    };
    let is_robust = matches!(loss, Loss::Absolute | Loss::Huber(_) | Loss::Quantile(_));
    let share = SAMPLE_ROWS as f64 / labels.live_count() as f64;
    let sample = values.iter().zip(positions).filter(|it| site.is_sampled(*it.1 as usize, share));
    let sample = site.gather(sample.map(|(&value, _)| value).collect());
    clip(&mut values, sample, if is_robust { 0.2 } else { 0.01 });
    values
}

/// What each row has beyond its exposure's share of the total.
fn excess(
    site: &Site,
    rows: impl ExactSizeIterator<Item = usize> + Clone,
    observed: impl Fn(usize) -> f64,
    exposure: impl Fn(usize) -> f64,
) -> Store<f64> {
    let rate = site.sum(rows.clone().map(&observed)) / site.sum(rows.clone().map(&exposure));
    site.collect(rows.len(), rows.map(|row| observed(row) - rate * exposure(row)))
}

/// Draws values in to one span beyond the span of all of their `sample` but a `tail` at each end.
fn clip(values: &mut [f64], mut sample: Vec<f64>, tail: f64) {
    let cut = (sample.len() as f64 * tail) as usize;
    let [low, high] = [cut, sample.len() - 1 - cut]
        .map(|rank| *sample.select_nth_unstable_by(rank, f64::total_cmp).1);
    let span = high - low;
    if span > 0.0 && span.is_finite() {
        values.iter_mut().for_each(|value| *value = value.clamp(low - span, high + span));
    }
}
