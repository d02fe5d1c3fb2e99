//! The rows that a fit holds out, and the intervals that they calibrate.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use ndarray::ArrayView2;
use sapwood_boost::{Problem, Start};
use sapwood_core::metric::CustomMetric;
use sapwood_core::{Labels, Result};

use crate::losses::{LOSSES, linked, suited};
use crate::support::*;

const ROWS: usize = 1000;

/// A metric that keeps the labels that it is shown.
#[derive(Debug, Default)]
struct Witness(Mutex<Labels<'static>>);

impl CustomMetric for Witness {
    fn name(&self) -> String {
        "witness".into()
    }

    fn is_maximised(&self) -> bool {
        false
    }

    fn evaluate(&self, _: ArrayView2<'_, f64>, labels: &Labels<'_>) -> Result<f64> {
        *self.0.lock().unwrap() = labels.select(|_| true);
        Ok(1.0)
    }
}

/// The rows that a search measures. Each is known by an offset too small to matter.
fn held_out(mut problem: Problem<'static>) -> BTreeSet<usize> {
    let witness = Arc::new(Witness::default());
    problem.training.labels.offsets.push((0..ROWS).map(|row| row as f64 / 1e9).collect());
    problem.custom_metrics.push(witness.clone());
    train(&problem, "early_stopping_rounds=1");
    let seen = witness.0.lock().unwrap();
    seen.offsets[0].iter().map(|offset| (offset * 1e9).round() as usize).collect()
}

fn labelled(groups: Option<&[u32]>, times: Option<&[f64]>) -> Problem<'static> {
    let mut problem = on_grid(BINARY, ROWS);
    problem.training.labels.groups = groups.map(|it| it.to_vec().into());
    problem.training.labels.times = times.map(|it| it.to_vec().into());
    problem
}

#[test]
fn a_fifth_of_each_class_is_held_out_unless_it_is_tiny_or_weightless() {
    let class = |row: usize| [4, 24, 124, 500].iter().filter(|&&end| row >= end).count();
    let targets = vec![(0..ROWS).map(|row| class(row) as f64).collect()];
    let weights = (0..ROWS).map(|row| f64::from(row < 900)).collect();
    let held = held_out(weighted(problem(CLASSES.0, dense(&grid(ROWS, 1)), targets), weights));
    let counts =
        [0, 1, 2, 3, 4].map(|wanted| held.iter().filter(|&&row| class(row) == wanted).count());
    assert_eq!(counts, [0, 4, 20, 75, 80]);
    assert!(held.iter().all(|&row| row < 900));
}

#[test]
fn groups_are_held_out_whole() {
    let mut draws = Draws::new(1);
    let times = draws.many(ROWS, Draws::uniform);
    for (count, times) in [(2, None), (50, None), (50, Some(&times[..]))] {
        let groups = draws.many(ROWS, |it| it.below(count) as u32);
        let held = held_out(labelled(Some(&groups), times));
        let held_groups: BTreeSet<u32> = held.iter().map(|&row| groups[row]).collect();
        assert!((0..ROWS).all(|row| held.contains(&row) == held_groups.contains(&groups[row])));
        assert!(held_groups.len().abs_diff(count.div_ceil(5)) <= count / 20, "{held_groups:?}");
    }
}

#[test]
fn the_latest_rows_are_held_out() {
    for (moments, expected) in [(1000, 200), (8, 125), (2, 500)] {
        let times: Vec<f64> = (0..ROWS).map(|row| (row * 7 % moments) as f64).collect();
        let held = held_out(labelled(None, Some(&times)));
        let first = held.iter().map(|&row| times[row]).fold(f64::MAX, f64::min);
        assert!((0..ROWS).all(|row| held.contains(&row) == (times[row] >= first)));
        assert_eq!(held.len(), expected);
    }
}

#[test]
fn intervals_cover_their_share_of_unseen_rows() {
    for loss in [0, 1, 4, 7].map(|it| LOSSES[it]) {
        let (mut problem, unseen) = (suited(loss, &grid(6000, 1)), suited(loss, &grid(6000, 2)));
        for settings in ["learning_rate=0.3", "n_estimators=40 average_last_share=1"] {
            let fitted = try_fit(&problem, &format!("{settings} {loss}"), Start::Fresh).unwrap();
            let predictions = linked(&fitted.ensemble, &unseen);
            let intervals = fitted.calibration.unwrap().intervals(predictions.view(), 0.9).unwrap();
            let rows = intervals.iter().zip(&*unseen.training.labels.targets[0]);
            let covered =
                rows.filter(|([low, high], target)| (low..=high).contains(target)).count();
            assert!(
                (0.88..0.93).contains(&(covered as f64 / 6000.0)),
                "{covered} with {settings} {loss}"
            );
            problem.validation = vec![suited(loss, &grid(3000, 3)).training];
        }
    }
}
