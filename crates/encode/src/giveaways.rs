//! Features that give the target away.
//!
//! Put a sample of the rows in a feature's order. If neighbours then have nearly the same target,
//! it is a function of that feature, whatever the function is.

use sapwood_core::random::{Key, Purpose};
use sapwood_core::{Column, Task};

use crate::Training;
use crate::sketch::number;

const SAMPLE_ROWS: usize = 4096;
const MIN_ROWS: usize = 100;
/// The most that neighbours may differ, as a share of what any two rows do.
const MAX_UNEXPLAINED: f64 = 0.005;

/// The features that settle the one target all by themselves.
pub fn giveaways(training: &Training<'_>) -> Vec<usize> {
    let (columns, labels) = (training.features.columns(), training.labels);
    let ([target], 2..) = (&labels.targets[..], columns.len()) else { return Vec::new() };
    let classes = if let Task::Classification { classes } = training.task { classes } else { 1 };
    // Each class gets the same room, so that a rare one is seen.
    let class = |row: usize| if classes > 1 { target[row] as usize } else { 0 };
    let (site, mut counts) = (&labels.site, vec![0_u64; classes]);
    labels.live_rows().for_each(|row| counts[class(row)] += 1);
    site.add(&mut counts);
    let room = SAMPLE_ROWS.div_ceil(classes) as f64;
    let is_sampled = |&row: &usize| site.is_sampled(row, room / counts[class(row)] as f64);
    let own: Vec<usize> = labels.live_rows().filter(is_sampled).collect();
    let numbers = site.gather(own.iter().map(|&row| site.number(row)).collect());
    if numbers.len() < MIN_ROWS {
        return Vec::new();
    }
    // Rows that tie in a feature keep this order, which owes nothing to the target.
    let (key, mut rows) = (Key::new(0, Purpose::Permutation), Vec::from_iter(0..numbers.len()));
    rows.sort_by_cached_key(|&at| key.bits(numbers[at]));
    let sample = |value: &dyn Fn(usize) -> f64| {
        let gathered = site.gather(own.iter().map(|&row| value(row)).collect());
        Vec::from_iter(rows.iter().map(|&at| gathered[at]))
    };

    let targets = sample(&|row| target[row]);
    let mut sorted = targets.clone();
    sorted.sort_unstable_by(f64::total_cmp);
    let rank = |target: &f64| sorted.partition_point(|other| other < target);
    let ranks: Vec<usize> = targets.iter().map(rank).collect();
    let distance = |a: usize, b: usize| match classes {
        1 => (a.abs_diff(b) as f64).powi(2),
        _ => f64::from(a != b),
    };
    let path = |ranks: &[usize]| ranks.windows(2).map(|it| distance(it[0], it[1])).sum::<f64>();
    let mut ideal = ranks.clone();
    ideal.sort_unstable();
    let (chance, least) = (path(&ranks), path(&ideal));
    if chance <= 25.0 * least {
        return Vec::new();
    }
    let bar = least + MAX_UNEXPLAINED * chance;

    let settles = site.map(columns, |column| {
        let values = sample(&|row| number(column, row)).into_iter();
        let mut pairs: Vec<(f64, usize)> = values.zip(ranks.iter().copied()).collect();
        pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
        if !matches!(column, Column::Levels { .. }) {
            return path(&Vec::from_iter(pairs.iter().map(|pair| pair.1))) <= bar;
        }
        // Levels have no order, so only rows of the same level are neighbours.
        let same = pairs.windows(2).filter(|it| it[0].0.to_bits() == it[1].0.to_bits());
        let apart: f64 = same.clone().map(|it| distance(it[0].1, it[1].1)).sum();
        same.count() * 10 >= rows.len() * 9 && apart <= MAX_UNEXPLAINED * chance
    });
    (0..columns.len()).filter(|&feature| settles[feature]).collect()
}
