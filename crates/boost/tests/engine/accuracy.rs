//! The engine's integer statistics against the plain trainer's floats.

use ndarray::Array2;
use sapwood_boost::Problem;
use sapwood_core::Task;

use crate::plain;
use crate::support::*;

const GROWTH: [&str; 6] = [
    "grow_policy=depthwise",
    "grow_policy=depthwise max_leaves=6",
    "grow_policy=leafwise max_leaves=7 max_depth=4",
    "grow_policy=oblivious",
    "grow_policy=depthwise layer_by_layer=true",
    "grow_policy=oblivious layer_by_layer=true",
];

/// The engine's raw scores, then the plain trainer's.
fn both(problem: &Problem<'_>, columns: &Columns, settings: &str) -> [Array2<f64>; 2] {
    let settings = format!("learning_rate=0.3 max_depth=3 centering_epsilon=1e-7 {settings}");
    [
        scores(&train(problem, &settings), problem),
        plain::scores(problem, columns, &params(&settings)),
    ]
}

fn assert_same_scores(penalties: &str, has_weights: bool) {
    let columns = grid(400, 1);
    for (goal, strategy) in STRATEGIES {
        if strategy.ends_with("full") && penalties.contains("reg_alpha") {
            continue;
        }
        let mut problem = on_columns(goal, &columns);
        if has_weights {
            problem = weighted(problem, Draws::new(2).many(400, |it| 1.0 + 30.0 * it.uniform()));
        }
        for growth in GROWTH {
            let settings = format!("n_estimators=3 {strategy} {growth} {penalties}");
            let [fast, slow] = both(&problem, &columns, &settings);
            let apart = distance(&fast, &slow);
            assert!(apart < 1e-4, "{apart} apart for {goal:?} with {settings}");
        }
    }
}

#[test]
fn scores_match_by_default() {
    assert_same_scores("", false);
}

#[test]
fn scores_match_with_weights() {
    assert_same_scores("reg_lambda=0.01 min_child_weight=0", true);
}

#[test]
fn scores_match_with_penalties() {
    assert_same_scores("reg_alpha=1.5 reg_lambda=7", true);
}

#[test]
fn scores_match_with_a_least_number_of_rows() {
    assert_same_scores("min_child_samples=45", true);
}

#[test]
fn scores_match_with_a_least_weight() {
    assert_same_scores("min_child_weight=3", true);
    assert_same_scores("min_child_weight=40", true);
}

#[test]
fn scores_match_with_a_least_gain() {
    assert_same_scores("min_split_gain=9", true);
}

/// Holds the engine's training loss over `rows`, unweighted, to the plain trainer's.
fn assert_same_loss(problem: &Problem<'_>, columns: &Columns, settings: &str, rows: &[usize]) {
    let targets = &problem.training.labels.targets[0];
    let loss = |scores: Array2<f64>| -> f64 {
        let of_row = |&row: &usize| match (problem.task, scores[[row, 0]], targets[row]) {
            (Task::Regression, score, target) => (score - target).powi(2),
            (_, score, target) => (score * (1.0 - 2.0 * target)).exp().ln_1p(),
        };
        rows.iter().map(of_row).sum()
    };
    let [fast, slow] = both(problem, columns, settings).map(loss);
    assert!((fast / slow - 1.0).abs() < 0.01, "{fast:e} against {slow:e} with {settings}");
}

#[test]
fn one_huge_target_does_not_blur_the_others() {
    let mut columns = grid(2000, 1);
    let mut target = targets(REGRESSION, &columns).remove(0);
    (columns[0][0], target[0]) = (25.0, 1e6);
    let settings = "n_estimators=20 learning_rate=1 reg_lambda=0";
    let others: Vec<usize> = (1..2000).collect();
    assert_same_loss(&regression(&columns, &target), &columns, settings, &others);
}

#[test]
fn weights_may_span_ten_orders_of_magnitude() {
    let columns = grid(2000, 1);
    // The weight follows a feature, so that light rows have leaves of their own.
    let weights: Vec<f64> = columns[0].iter().map(|x| 10f64.powf(x * 10.0 / 19.0)).collect();
    let rows: Vec<usize> = (0..2000).collect();
    for goal in [REGRESSION, BINARY] {
        let problem = weighted(on_columns(goal, &columns), weights.clone());
        for penalties in ["", "reg_lambda=1e-3 min_child_weight=0"] {
            assert_same_loss(&problem, &columns, &format!("n_estimators=20 {penalties}"), &rows);
        }
    }
}

#[test]
fn one_positive_in_a_hundred_thousand_is_learnt() {
    let columns = grid(100_000, 1)[..2].to_vec();
    let mut target = vec![0.0; 100_000];
    target[7] = 1.0;
    let problem = problem(BINARY.0, dense(&columns), vec![target]);
    let settings = "n_estimators=4 min_child_weight=0 reg_lambda=0.1";
    assert_same_loss(&problem, &columns, settings, &(0..100_000).collect::<Vec<_>>());
}

#[test]
fn a_separable_problem_keeps_improving_in_late_rounds() {
    let columns = grid(500, 1)[..2].to_vec();
    let target = (0..500).map(|row| f64::from(columns[0][row] > 9.0 && columns[1][row] > 4.0));
    let problem = problem(BINARY.0, dense(&columns), vec![target.collect()]);
    for settings in ["n_estimators=300", "n_estimators=70 reg_lambda=0"] {
        let settings = format!("{settings} min_child_weight=0");
        assert_same_loss(&problem, &columns, &settings, &(0..500).collect::<Vec<_>>());
    }
}
