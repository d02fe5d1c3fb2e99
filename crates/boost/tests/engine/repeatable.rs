//! Threads, steps, checkpoints and warm starts cannot change one bit of the model.

use std::ops::ControlFlow;

use sapwood_boost::{Output, Phase, Predictor, Problem, Snapshot, Start, Stepped, Trainer, fit};
use sapwood_core::threads::Threads;
use sapwood_core::{Cancel, Task, metric::Metric};

use crate::support::*;

pub const SAMPLING: &str = "subsample=0.7 colsample_bytree=0.8 colsample_bylevel=0.8 \
                        colsample_bynode=0.8 dropout=0.4 skip_dropout=0.2 random_state=5";

pub const MODES: [&str; 12] = [
    "",
    "max_leaves=20 max_depth=9",
    "grow_policy=depthwise max_leaves=11",
    "grow_policy=oblivious",
    "layer_by_layer=true",
    "layer_by_layer=true grow_policy=oblivious",
    "layer_by_layer=true pruning=post min_split_gain=15",
    "pruning=post min_split_gain=15 max_leaves=12",
    "examples_per_layer=500",
    "examples_per_layer=500 layer_by_layer=true",
    "max_features_used=5",
    "max_features_used=4 max_leaves=12 max_bin=1000",
];

/// Each mode with and without sampling. The strategies take turns, so that each meets many.
fn cases() -> impl Iterator<Item = (Goal, String)> {
    let settings = ["", SAMPLING].into_iter().flat_map(|sampling| MODES.map(|it| (it, sampling)));
    settings.zip(STRATEGIES[..7].iter().cycle()).map(|((mode, sampling), (goal, strategy))| {
        (*goal, format!("max_depth=4 {strategy} {sampling} {mode}"))
    })
}

fn with_validation(goal: Goal, rows: usize) -> Problem<'static> {
    let mut problem = mixed(goal, rows, 0, 1);
    problem.validation.push(mixed(goal, rows / 4, 0, 7).training);
    problem
}

#[test]
fn threads_do_not_change_the_model() {
    for (goal, settings) in cases() {
        let (problem, settings) =
            (with_validation(goal, 24_000), format!("n_estimators=3 {settings}"));
        let [one, two, three] = [1, 2, 3].map(|threads| {
            let fit = || try_fit(&problem, &settings, Start::Fresh).unwrap();
            let fitted = Threads::Exactly(threads).install(fit);
            (fitted.ensemble, fitted.history)
        });
        assert!(!one.0.trees.is_empty() && one == two && one == three, "{goal:?} {settings}");
    }
}

#[test]
fn threads_do_not_change_a_model_of_sampled_bins_and_full_blocks() {
    let weights = Draws::new(1).many(2 << 16, |it| it.below(20) as f64);
    let problem = weighted(mixed(BINARY, 2 << 16, 0, 1), weights);
    let [one, three] = [1, 3]
        .map(|threads| Threads::Exactly(threads).install(|| train(&problem, "n_estimators=2")));
    assert!(one == three);
}

#[test]
fn the_stepwise_trainer_equals_a_fit() {
    for (goal, settings) in cases() {
        let problem = mixed(goal, 1500, 0, 1);
        let mut trainer = Trainer::new(&problem, &params(&settings)).unwrap();
        for _ in 0..5 {
            while trainer.step(None, None).unwrap() != (Stepped::Grew { round_ended: true }) {}
        }
        let expected = train(&problem, &format!("n_estimators=5 {settings}"));
        assert!(trainer.ensemble() == expected, "{goal:?} {settings}");
    }
}

/// Training keeps scores by bins and increments; prediction starts from raw values and trees.
#[test]
fn the_validation_curve_is_that_of_the_returned_model() {
    for (goal, settings) in cases() {
        let problem = with_validation(goal, 1500);
        let fitted =
            try_fit(&problem, &format!("n_estimators=5 {settings}"), Start::Fresh).unwrap();
        let data = &problem.validation[0];
        let predictions = Predictor::new(&fitted.ensemble).predict(&data.features, Output::Linked);
        let metric = if goal.0 == Task::Regression { Metric::Rmse } else { Metric::LogLoss };
        let expected = metric.evaluate(predictions.unwrap().view(), &data.labels);
        assert_eq!(fitted.history.last().unwrap().values[4], expected, "{goal:?} {settings}");
    }
}

/// Resumes from the snapshot of every round, and returns the phases that those were in.
pub fn assert_resumes(problem: &Problem<'_>, settings: &str) -> Vec<Phase> {
    let run = |start: Start| {
        let mut seen: Vec<(Phase, Snapshot)> = Vec::new();
        let fitted = fit(problem, &params(settings), start, &Cancel::default(), &mut |progress| {
            seen.push((progress.phase, (progress.snapshot)()));
            ControlFlow::Continue(())
        });
        let fitted = fitted.unwrap();
        ((fitted.ensemble, fitted.params, fitted.history, fitted.calibration), seen)
    };
    let (expected, seen) = run(Start::Fresh);
    for (index, (phase, snapshot)) in seen.iter().enumerate() {
        let (found, later) = run(Start::Resume(snapshot.clone()));
        let place = format!("round {} of {phase:?} with {settings}", snapshot.rounds);
        assert!(found == expected, "another result from {place}");
        assert!(later == seen[index + 1..], "other snapshots from {place}");
    }
    seen.into_iter().map(|(phase, _)| phase).collect()
}

#[test]
fn a_resumed_fit_equals_an_unbroken_one() {
    for (goal, settings) in cases() {
        let phases =
            assert_resumes(&with_validation(goal, 800), &format!("n_estimators=4 {settings}"));
        assert_eq!(phases.len(), 4);
    }
}

#[test]
fn early_stopping_resumes_with_its_best_round() {
    let settings = format!("n_estimators=60 early_stopping_rounds=3 learning_rate=0.9 {SAMPLING}");
    let phases = assert_resumes(&with_validation(BINARY, 400), &settings);
    assert!((4..60).contains(&phases.len()));
}

#[test]
fn an_automatic_fit_resumes_in_its_search_and_in_its_refit() {
    for settings in ["", "dropout=0.2 average_last_rounds=3"] {
        let settings = format!("learning_rate=0.5 early_stopping_rounds=3 {settings}");
        let phases = assert_resumes(&mixed(REGRESSION, 400, 0, 1), &settings);
        assert!(phases.contains(&Phase::Search) && phases.contains(&Phase::Fit));
    }
}

#[test]
fn ten_rounds_and_ten_more_equal_twenty() {
    for (goal, settings) in cases() {
        let problem = mixed(goal, 800, 0, 1);
        let half = train(&problem, &format!("n_estimators=10 {settings}"));
        let settings = format!("n_estimators=20 {settings}");
        let warm = try_fit(&problem, &settings, Start::Warm(half)).unwrap();
        assert!(warm.ensemble == train(&problem, &settings), "{goal:?} {settings}");
    }
}

#[test]
fn the_seed_changes_every_random_choice() {
    let problem = on_grid(REGRESSION, 500);
    let choices =
        ["subsample", "colsample_bytree", "colsample_bylevel", "colsample_bynode", "dropout"];
    for choice in
        choices.map(|it| format!("{it}=0.5")).into_iter().chain(["examples_per_layer=100".into()])
    {
        let model =
            |seed: u32| train(&problem, &format!("n_estimators=6 {choice} random_state={seed}"));
        assert!(model(1) == model(1) && model(1) != model(2), "{choice}");
    }
}

/// Small tables reach the corners: empty nodes, lone rows, and features that never vary.
#[test]
fn any_mix_of_settings_gives_one_valid_model() {
    let options = [
        "max_depth=1 max_depth=3 max_depth=9",
        "max_leaves=2 max_leaves=7",
        "grow_policy=depthwise grow_policy=oblivious",
        "layer_by_layer=true",
        "examples_per_layer=1 examples_per_layer=30",
        "pruning=post",
        "min_split_gain=0.5",
        "min_child_samples=0 min_child_samples=4",
        "min_child_weight=0",
        "reg_lambda=0",
        "max_bin=3 max_bin=65536",
        "max_features_used=1 max_features_used=3",
        "subsample=0.05 subsample=0.6",
        "colsample_bytree=0.1 colsample_bylevel=0.3 colsample_bynode=0.3",
        "dropout=0.5 dropout=1",
        "center_bias=false",
        "average_last_share=0.5",
    ]
    .map(|words| words.split(' ').collect::<Vec<_>>());
    let mut draws = Draws::new(1);
    for seed in 0..5000 {
        let (goal, strategy) = STRATEGIES[draws.below(STRATEGIES.len())];
        let mut settings = format!("n_estimators=4 {strategy}");
        for words in &options {
            settings += &format!(" {}", words.get(draws.below(5 * words.len() / 2)).unwrap_or(&""));
        }
        let rows = [1, 2, 9, 40, 150][draws.below(5)];
        let mut problem = mixed(goal, rows, 0, seed);
        if draws.chance(0.3) {
            let weights = (0..rows).map(|row| ((row + 1) % 3) as f64 * draws.uniform().powi(9));
            problem = weighted(problem, weights.collect());
        }
        let Ok(mut trainer) = Trainer::new(&problem, &params(&settings)) else {
            assert!(settings.contains("oblivious") && settings.contains("post"), "{settings}");
            continue;
        };
        while trainer.rounds() < 4 {
            trainer
                .step(None, None)
                .unwrap_or_else(|error| panic!("{seed} {rows} {goal:?} {error} with {settings}"));
        }
        let ensemble = train(&problem, &settings);
        let levels = |feature: usize| [5, 400, 8].get(feature.wrapping_sub(8)).copied();
        assert_eq!(ensemble.validate(levels), Ok(()), "{settings}");
        assert!(ensemble == trainer.ensemble(), "{rows} rows, {goal:?} {settings}");
    }
}
