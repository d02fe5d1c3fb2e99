//! Monotone and interaction constraints, under every loss and mode.

use std::collections::BTreeSet;

use sapwood_boost::{Ensemble, Problem, Start, Trainer, Tree};
use sapwood_core::{Error, Features};

use crate::losses::{LOSSES, linked, suited};
use crate::repeatable::{MODES, SAMPLING};
use crate::support::*;

/// The fifth column has gaps. Each runs against the signal over part of its range.
const MONOTONE: &str = "monotone_constraints=1,-1,0,0,1";

/// Whether no output ever moves the wrong way along a constrained column, whatever the others hold.
fn is_monotone(ensemble: &Ensemble) -> bool {
    [(0, 1.0), (1, -1.0), (4, 1.0)].into_iter().all(|(feature, direction)| {
        let mut columns: Columns = (grid(60, 5).iter())
            .map(|column| column.iter().flat_map(|&value| [value; 22]).collect())
            .collect();
        columns[feature] = (-1..21).map(f64::from).collect::<Vec<_>>().repeat(60);
        columns[if feature == 0 { 1 } else { 0 }][..22 * 15].fill(f64::NAN);
        let found = linked(ensemble, &regression(&columns, &columns[2]));
        found.columns().into_iter().all(|output| {
            output
                .to_vec()
                .chunks(22)
                .all(|sweep| sweep.is_sorted_by(|a, b| direction * (b - a) >= 0.0))
        })
    })
}

fn problems() -> impl Iterator<Item = (Problem<'static>, &'static str)> {
    let others = [1, 5, 6, 7].map(|it| (on_grid(STRATEGIES[it].0, 600), STRATEGIES[it].1));
    LOSSES.into_iter().map(|loss| (suited(loss, &grid(600, 1)), loss)).chain(others)
}

#[test]
fn monotone_constraints_hold_under_every_loss_and_mode() {
    let extras = [
        "",
        SAMPLING,
        "reg_alpha=0.5 min_child_samples=15 average_last_share=0.5",
        "learning_rate=1 max_bin=8",
    ];
    let mut draws = Draws::new(1);
    for (problem, loss) in problems() {
        assert!(!is_monotone(&train(&problem, &format!("n_estimators=6 {loss}"))), "{loss}");
        for mode in MODES {
            let extra = extras[draws.below(extras.len())];
            let settings =
                format!("n_estimators=6 {loss} {mode} min_split_gain=0.05 {extra} {MONOTONE}");
            let ensemble = train(&problem, &settings);
            assert!(!ensemble.trees.is_empty() && is_monotone(&ensemble), "{settings}");
        }
    }
}

#[test]
fn monotone_constraints_hold_after_every_step_at_any_rate() {
    let mut draws = Draws::new(2);
    for mode in
        ["", "grow_policy=oblivious", "pruning=post min_split_gain=3", "examples_per_layer=100"]
    {
        let settings = format!("layer_by_layer=true {mode} {MONOTONE}");
        let mut trainer = Trainer::new(&on_grid(REGRESSION, 600), &params(&settings)).unwrap();
        for _ in 0..30 {
            trainer.step(None, Some(0.01 + draws.uniform())).unwrap();
            assert!(is_monotone(&trainer.ensemble()), "{mode}");
        }
    }
}

#[test]
fn constrained_steps_threads_and_storage_give_the_same_model() {
    let columns = mostly_zero(9000, 1);
    let full = on_columns(REGRESSION, &columns);
    let mut compressed = full.clone();
    compressed.training.features = Features::new(9000, vec![], Some(sparse(&columns))).unwrap();
    for mode in MODES {
        let settings =
            format!("{mode} monotone_constraints=0,1,-1,0,1 interaction_constraints=1,2,4;2,3");
        let mut trainer = Trainer::new(&full, &params(&settings)).unwrap();
        while trainer.rounds() < 3 {
            trainer.step(None, None).unwrap();
        }
        let fit = || train(&compressed, &format!("n_estimators=3 {settings}"));
        assert!(
            sapwood_core::threads::Threads::Exactly(3).install(fit) == trainer.ensemble(),
            "{mode}"
        );
    }
}

#[test]
fn a_constraint_costs_nothing_where_the_data_obeys_it() {
    // Missing values have no place in the order, so they may lie anywhere.
    let values = vec![0.0, 1.0, 2.0, 3.0, f64::NAN];
    for missing in [-9.0, 9.0] {
        for (direction, target) in
            [(1, [0.0, 1.0, 3.0, 4.0, missing]), (-1, [4.0, 3.0, 1.0, 0.0, missing])]
        {
            let problem = regression(std::slice::from_ref(&values), &target);
            let settings = format!(
                "n_estimators=1 learning_rate=1 reg_lambda=0 monotone_constraints={direction},0"
            );
            assert_near(&scores(&train(&problem, &settings), &problem).column(0).to_vec(), &target);
        }
    }
}

/// The features on the way to each leaf.
fn paths(tree: &Tree) -> Vec<BTreeSet<u32>> {
    let mut paths = vec![BTreeSet::new(); tree.nodes.len()];
    for (index, node) in tree.nodes.iter().enumerate() {
        for (branch, side) in node.branch.iter().flat_map(|it| [(it, 0), (it, 1)]) {
            paths[branch.children[side] as usize] = &paths[index] | &[branch.split.feature].into();
        }
    }
    paths
}

#[test]
fn every_path_stays_within_one_interaction_group() {
    // The groups overlap in a ring, and the features that none names form another.
    let groups: [BTreeSet<u32>; 4] =
        [[0, 1].into(), [1, 4].into(), [0, 4].into(), [2, 3, 5].into()];
    for (goal, strategy) in [0, 2, 4].map(|it| STRATEGIES[it]) {
        for (mode, sampling) in MODES.into_iter().flat_map(|it| [(it, ""), (it, SAMPLING)]) {
            let settings = format!(
                "n_estimators=8 {strategy} {mode} {sampling} interaction_constraints=0,1;1,4;4,0"
            );
            let found: Vec<_> =
                train(&on_grid(goal, 600), &settings).trees.iter().flat_map(paths).collect();
            assert!(
                found.iter().all(|path| groups.iter().any(|it| path.is_subset(it))),
                "{settings}"
            );
            assert!(found.iter().any(|path| path.len() > 1), "{settings}");
        }
    }
}

#[test]
fn constraints_that_cannot_hold_are_refused_by_name() {
    for (problem, settings) in [
        (on_grid(CLASSES, 50), MONOTONE),
        (mixed(REGRESSION, 50, 0, 1), "monotone_constraints=0,0,0,0,0,0,0,0,1"),
        (on_grid(REGRESSION, 50), "monotone_constraints=0,0,0,0,0,0,1"),
        (on_grid(REGRESSION, 50), "interaction_constraints=0,1;2,6"),
    ] {
        let error = try_fit(&problem, settings, Start::Fresh).err();
        assert!(
            matches!(error, Some(Error::Parameter { name, .. }) if settings.starts_with(&name))
        );
    }
}
