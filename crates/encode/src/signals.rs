//! What is averaged by level: the targets, in the form that suits the loss.

use std::cmp::Reverse;

use sapwood_core::loss::Loss;
use sapwood_core::{Link, Task, math};

use crate::Training;

/// The most classes or targets that get a mean.
const MAX_OUTPUTS: usize = 8;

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
        outputs.sort_by_key(|&class| Reverse(rows[class as usize]));
    }
    outputs.truncate(MAX_OUTPUTS);
    outputs.sort_unstable();
    outputs
}

/// One output's value in each of `rows`, less what the offset explains, and without far outliers.
pub(crate) fn values(training: &Training<'_>, output: usize, rows: &[usize]) -> Vec<f64> {
    let Training { labels, task, loss, .. } = *training;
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
            excess(rows, event, |row| first[row].abs() * math::exp(offset(row)))
        }
        _ if offsets.is_none() => rows.iter().map(|&row| target(row)).collect(),
        Link::Log => excess(rows, target, |row| math::exp(offset(row))),
        _ if matches!(loss, Loss::Logistic | Loss::Softmax) => {
            excess(rows, target, |row| math::sigmoid(offset(row)))
        }
        _ => rows.iter().map(|&row| target(row) - offset(row)).collect(),
    };
    let is_robust = matches!(loss, Loss::Absolute | Loss::Huber(_) | Loss::Quantile(_));
    clip(&mut values, if is_robust { 0.2 } else { 0.01 });
    values
}

/// What each row has beyond its exposure's share of the total.
fn excess(
    rows: &[usize],
    observed: impl Fn(usize) -> f64,
    exposure: impl Fn(usize) -> f64,
) -> Vec<f64> {
    let total = |of: &dyn Fn(usize) -> f64| rows.iter().map(|&row| of(row)).sum::<f64>();
    let rate = total(&observed) / total(&exposure);
    rows.iter().map(|&row| observed(row) - rate * exposure(row)).collect()
}

/// Draws values in to one span beyond the span of all but a `tail` at each end.
fn clip(values: &mut [f64], tail: f64) {
    let (mut sorted, cut) = (values.to_vec(), (values.len() as f64 * tail) as usize);
    let [low, high] = [cut, values.len() - 1 - cut]
        .map(|rank| *sorted.select_nth_unstable_by(rank, f64::total_cmp).1);
    let span = high - low;
    if span > 0.0 && span.is_finite() {
        values.iter_mut().for_each(|value| *value = value.clamp(low - span, high + span));
    }
}
