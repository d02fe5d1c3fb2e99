//! How fits end, and which are refused.

use std::ops::ControlFlow;

use sapwood_boost::{Ending, Fitted, Phase, Problem, Progress, Start, fit};
use sapwood_core::{Cancel, Error, Result, Task};

use crate::support::*;

/// Requests cancellation after the first round for which `is_time` holds.
fn cancelled(
    problem: &Problem<'_>,
    settings: &str,
    is_time: impl Fn(&Progress<'_>) -> bool,
) -> Fitted {
    let cancel = Cancel::default();
    let mut observer = |progress: &Progress<'_>| {
        if is_time(progress) {
            cancel.request();
        }
        ControlFlow::Continue(())
    };
    fit(problem, &params(settings), Start::Fresh, &cancel, &mut observer).unwrap()
}

#[test]
fn early_stopping_keeps_the_best_round_of_the_last_set() {
    let mut problem = on_grid(REGRESSION, 200);
    problem.validation =
        vec![problem.training.clone(), on_columns(REGRESSION, &grid(300, 2)).training];
    for mode in ["", "dropout=0.1", "layer_by_layer=true", "average_last_rounds=2"] {
        let settings = format!("learning_rate=0.5 n_estimators=500 {mode}");
        let fitted =
            try_fit(&problem, &format!("{settings} early_stopping_rounds=5"), Start::Fresh)
                .unwrap();
        let curve = &fitted.history.last().unwrap().values;
        let best = 1 + sapwood_core::metric::likeliest(curve.iter().map(|loss| -loss));
        assert_eq!((fitted.ending, curve.len()), (Ending::EarlyStopping, best + 5), "{mode}");
        assert_eq!(fitted.params.n_estimators, Some(best as u32));
        assert!(
            fitted.ensemble == train(&problem, &format!("{settings} n_estimators={best}")),
            "{mode}"
        );
    }
}

#[test]
fn an_automatic_fit_ends_on_all_rows() {
    let fitted =
        try_fit(&on_grid(BINARY, 500), "subsample=1 learning_rate=0.3", Start::Fresh).unwrap();
    assert!(fitted.ensemble.trees.iter().all(|tree| tree.nodes[0].cover == 500.0));
    assert_eq!((fitted.params.subsample, fitted.params.learning_rate), (Some(1.0), Some(0.3)));
    assert!(fitted.history.iter().all(|it| it.validation_set.is_none() && !it.values.is_empty()));
}

#[test]
fn a_spent_time_budget_returns_the_rounds_so_far() {
    let problem = on_grid(REGRESSION, 300);
    let fitted = try_fit(&problem, "n_estimators=1000 time_budget=1e-12", Start::Fresh).unwrap();
    assert_eq!(fitted.ending, Ending::TimeBudget);
    assert!(fitted.ensemble == train(&problem, "n_estimators=1"));

    let automatic = try_fit(&problem, "time_budget=1e-12", Start::Fresh).unwrap();
    assert_eq!((automatic.ending, automatic.ensemble.rounds()), (Ending::TimeBudget, 1));

    let ample = try_fit(&problem, "n_estimators=3 time_budget=1e300", Start::Fresh).unwrap();
    assert_eq!((ample.ending, ample.ensemble.rounds()), (Ending::Completed, 3));
}

#[test]
fn a_stopped_fit_returns_the_rounds_so_far() {
    let (problem, settings) = (on_grid(BINARY, 300), "n_estimators=50 dropout=0.3");
    let mut stop = |progress: &Progress<'_>| match progress.rounds {
        3 => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    };
    let stopped =
        fit(&problem, &params(settings), Start::Fresh, &Cancel::default(), &mut stop).unwrap();
    for fitted in [stopped, cancelled(&problem, settings, |progress| progress.rounds == 3)] {
        assert_eq!(fitted.ending, Ending::Interrupted);
        assert!(fitted.ensemble == train(&problem, "n_estimators=3 dropout=0.3"));
    }
}

#[test]
fn a_refit_that_is_cut_short_gives_way_to_the_search() {
    let problem = on_grid(REGRESSION, 500);
    let fitted = cancelled(&problem, "learning_rate=0.2", |progress| progress.phase == Phase::Fit);
    assert!(fitted.ending == Ending::Interrupted && fitted.ensemble.rounds() > 5);
}

#[test]
fn cancelling_before_the_first_round_is_an_error() {
    let cancel = Cancel::default();
    cancel.request();
    let mut observer = |_: &Progress<'_>| ControlFlow::Continue(());
    let result = fit(&on_grid(BINARY, 100), &params(""), Start::Fresh, &cancel, &mut observer);
    assert_eq!(result.err(), Some(Error::Cancelled));
}

fn culprit(result: Result<Fitted>) -> String {
    match result {
        Err(Error::Parameter { name, .. }) => name,
        other => panic!("no parameter was refused: {:?}", other.err()),
    }
}

#[test]
fn combinations_that_cannot_work_are_refused_by_name() {
    let problem = on_grid(CLASSES, 100);
    for (settings, name) in [
        ("layer_by_layer=true grow_policy=leafwise", "layer_by_layer"),
        ("examples_per_layer=10 grow_policy=leafwise", "examples_per_layer"),
        ("grow_policy=oblivious pruning=post", "pruning"),
        ("grow_policy=oblivious max_depth=17", "max_depth"),
        ("average_last_rounds=2 average_last_share=0.5", "average_last_rounds"),
        ("multiclass=full reg_alpha=1", "reg_alpha"),
        ("objective=squared_error", "objective"),
    ] {
        assert_eq!(culprit(try_fit(&problem, settings, Start::Fresh)), name);
    }
    let many_classes = Problem { task: Task::Classification { classes: 101 }, ..problem };
    assert_eq!(culprit(try_fit(&many_classes, "multiclass=full", Start::Fresh)), "multiclass");
}

#[test]
fn divergence_names_the_learning_rate() {
    let result =
        try_fit(&on_grid(REGRESSION, 100), "n_estimators=300 learning_rate=50", Start::Fresh);
    assert_eq!(culprit(result), "learning_rate");
}

#[test]
fn a_warm_start_needs_a_matching_model_and_a_way_to_stop() {
    let problem = on_grid(REGRESSION, 100);
    let warm = Start::Warm(train(&problem, "n_estimators=2"));
    assert_eq!(culprit(try_fit(&problem, "", warm.clone())), "n_estimators");
    for other in [on_grid(BINARY, 100), on_columns(REGRESSION, &grid(100, 1)[..3])] {
        assert!(matches!(try_fit(&other, "n_estimators=4", warm.clone()), Err(Error::Data(_))));
    }
}

#[test]
fn a_large_table_goes_on_from_the_search_with_all_rows() {
    let problem = on_grid(REGRESSION, 250_000);
    let mut rounds = [Vec::new(), Vec::new()];
    let mut observer = |progress: &Progress<'_>| {
        rounds[usize::from(progress.phase == Phase::Fit)].push(progress.rounds);
        ControlFlow::Continue(())
    };
    let settings = params("learning_rate=0.9 max_depth=3");
    let fitted = fit(&problem, &settings, Start::Fresh, &Cancel::default(), &mut observer).unwrap();
    let losses = &fitted.history[0].values;
    let best =
        (0..losses.len()).min_by(|&a, &b| losses[a].total_cmp(&losses[b])).unwrap() as u32 + 1;
    assert_eq!(rounds[1], (best + 1..=best + best.div_ceil(20)).collect::<Vec<_>>());
}

#[test]
fn leaf_smoothing_draws_values_towards_the_parent() {
    let problem = regression(&[vec![0.0, 0.0, 1.0, 1.0]], &[-3.0, -3.0, 3.0, 3.0]);
    let settings = "n_estimators=1 learning_rate=1 reg_lambda=0 leaf_smoothing=4";
    let found = scores(&train(&problem, settings), &problem);
    assert_near(found.as_slice().unwrap(), &[-1.0, -1.0, 1.0, 1.0]);
}

#[test]
fn random_cuts_vary_the_threshold_with_the_seed() {
    let x: Vec<f64> = (0..100).map(f64::from).collect();
    let y: Vec<f64> = x.iter().map(|&x| f64::from(x >= 50.0)).collect();
    let problem = regression(&[x], &y);
    let left_rows = |cuts: u32| -> Vec<f64> {
        let settings =
            |seed| format!("n_estimators=1 max_depth=1 random_cuts={cuts} random_state={seed}");
        (0..20).map(|seed| train(&problem, &settings(seed)).trees[0].nodes[1].cover).collect()
    };
    assert_eq!([left_rows(0), left_rows(100)], [[50.0; 20]; 2]);
    assert!(left_rows(10).iter().all(|rows| (rows - 50.0).abs() <= 6.0));
    assert!(left_rows(1).iter().any(|rows| (rows - 50.0).abs() > 25.0));
}
