//! The folds of a cross-validation.

use std::cmp::Reverse;

use sapwood_core::random::{Key, Purpose};
use sapwood_core::{Groups, Labels};

use crate::{Error, Result};

/// Sets this use of the seed apart from the rows that each fit holds out for itself.
const FOLD_DRAWS: u64 = u64::MAX - 1;

pub(crate) struct Folds {
    /// The fold that measures each row, from 1; 0 for a row that is only trained on.
    of_row: Vec<usize>,
    /// Whether a fold trains only on the rows before its own.
    in_time: bool,
}

impl Folds {
    /// Deals out whole groups, or else rows: in order of time if there is one, and otherwise at
    /// random, with each of the target's `classes` spread evenly.
    pub(crate) fn new(
        labels: &Labels<'_>,
        classes: usize,
        count: usize,
        seed: u64,
    ) -> Result<Self> {
        let groups = Groups::new(labels, |_| true);
        let (units, noun): (Vec<&[u32]>, _) = match labels.groups {
            Some(_) => (groups.iter().collect(), "groups"),
            None => (groups.rows().chunks(1).collect(), "rows"),
        };
        let refusal = |problem: String| Err(Error::parameter("cv", problem));
        if !(2..=units.len()).contains(&count) {
            let most = units.len();
            return refusal(format!("must be from 2 to the number of {noun}, {most}, not {count}"));
        }
        let dealt = match &labels.times {
            Some(times) => by_time(units, times, count),
            None => at_random(units, labels, classes, count, Key::new(seed, Purpose::HoldOut)),
        };
        let (mut of_row, mut is_used) = (vec![0; labels.rows()], vec![false; count + 1]);
        for (unit, fold) in dealt {
            unit.iter().for_each(|&row| of_row[row as usize] = fold);
            is_used[fold] = true;
        }
        if is_used[1..].contains(&false) {
            let lacking = if labels.times.is_some() { "distinct times" } else { noun };
            return refusal(format!("is {count}, but there are too few {lacking} for that"));
        }
        Ok(Self { of_row, in_time: labels.times.is_some() })
    }

    /// The rows that a fold, counted from 1, trains on, and those that measure it.
    pub(crate) fn split(&self, fold: usize) -> [Vec<bool>; 2] {
        let trains = |&own: &usize| if self.in_time { own < fold } else { own != fold };
        [
            self.of_row.iter().map(trains).collect(),
            self.of_row.iter().map(|&own| own == fold).collect(),
        ]
    }
}

/// Cuts time into `count + 1` stretches of about as many rows, never within one moment.
fn by_time<'u>(units: Vec<&'u [u32]>, times: &[f64], count: usize) -> Vec<(&'u [u32], usize)> {
    let latest =
        |unit: &[u32]| unit.iter().map(|&row| times[row as usize]).fold(f64::MIN, f64::max);
    let mut timed: Vec<_> = units.into_iter().map(|unit| (latest(unit), unit)).collect();
    timed.sort_by(|a, b| a.0.total_cmp(&b.0));
    let rows: usize = timed.iter().map(|(_, unit)| unit.len()).sum();
    let (mut dealt, mut before) = (Vec::new(), 0);
    for moment in timed.chunk_by(|a, b| a.0 == b.0) {
        let stretch = before * (count + 1) / rows;
        dealt.extend(moment.iter().map(|&(_, unit)| (unit, stretch)));
        before += moment.iter().map(|(_, unit)| unit.len()).sum::<usize>();
    }
    dealt
}

/// Gives each unit, largest first, to the fold with the fewest rows of the unit's rarest class.
/// The only unit of a class stays in training, since no model could know that class without it.
fn at_random<'u>(
    mut units: Vec<&'u [u32]>,
    labels: &Labels<'_>,
    classes: usize,
    count: usize,
    key: Key,
) -> Vec<(&'u [u32], usize)> {
    let class = |&row: &u32| if classes > 0 { labels.targets[0][row as usize] as usize } else { 0 };
    let mut totals = vec![0; classes.max(1)];
    units.iter().copied().flatten().for_each(|row| totals[class(row)] += 1);
    let rarest = |unit: &[u32]| {
        unit.iter().map(class).min_by_key(|&class| totals[class]).expect("no unit is empty")
    };
    let key = key.with(FOLD_DRAWS);
    units.sort_by_cached_key(|unit| {
        (totals[rarest(unit)], Reverse(unit.len()), key.bits(unit[0].into()))
    });
    let (mut sizes, mut by_class) = (vec![0; count], vec![vec![0; count]; totals.len()]);
    let mut in_unit = vec![0; totals.len()];
    let deal = |unit: &'u [u32]| {
        unit.iter().for_each(|row| in_unit[class(row)] += 1);
        let holds_a_class = unit.iter().map(class).any(|own| in_unit[own] == totals[own]);
        unit.iter().for_each(|row| in_unit[class(row)] = 0);
        if holds_a_class {
            return (unit, 0);
        }
        let of_class = &by_class[rarest(unit)];
        let fold = (0..count).min_by_key(|&fold| (of_class[fold], sizes[fold])).unwrap_or(0);
        unit.iter().for_each(|row| by_class[class(row)][fold] += 1);
        sizes[fold] += unit.len();
        (unit, fold + 1)
    };
    units.into_iter().map(deal).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_groups_are_dealt_whole_unless_one_has_all_of_a_class() {
        // Each group has more rows than any class, and the first has the only row of class 8.
        const ROWS: usize = 400_000;
        let classes = (0..ROWS).map(|row| if row == 0 { 8.0 } else { (row % 8) as f64 });
        let groups = Vec::from_iter((0..ROWS).map(|row| (4 * row / ROWS) as u32));
        let labels = Labels { groups: Some(groups.into()), ..Labels::new(Vec::from_iter(classes)) };
        let mut folds = Folds::new(&labels, 9, 3, 0).unwrap().of_row;
        folds.dedup();
        folds[1..].sort_unstable();
        assert_eq!(folds, [0, 1, 2, 3]);
    }
}
