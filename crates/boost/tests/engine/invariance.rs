//! What must not matter: units, rows without weight, and how numbers are stored.

use ndarray::Array1;
use sapwood_boost::Start;
use sapwood_core::{Column, Features};

use crate::support::*;

const SETTINGS: &str = "n_estimators=8 max_depth=4 min_child_samples=10";

#[test]
fn the_unit_and_origin_of_the_target_do_not_matter() {
    let columns = grid(1000, 1);
    let target = targets(REGRESSION, &columns).remove(0);
    let predict = |unit: f64, origin: f64| {
        let moved: Vec<f64> = target.iter().map(|y| origin + y * unit).collect();
        let problem = regression(&columns, &moved);
        (scores(&train(&problem, SETTINGS), &problem) - origin) / unit
    };
    let expected = predict(1.0, 0.0);
    assert_eq!(predict(2f64.powi(-200), 0.0), expected);
    for (unit, origin) in [(1e-60, 0.0), (1e-9, 0.0), (1e12, 0.0), (1e80, 0.0), (1.0, 1.7e9)] {
        let apart = distance(&predict(unit, origin), &expected);
        assert!(apart < 1e-5, "{apart} apart at unit {unit:e} and origin {origin:e}");
    }
}

#[test]
fn the_unit_of_the_weights_does_not_matter() {
    let weights = Draws::new(3).many(1000, |it| 0.1 + it.uniform());
    for goal in [REGRESSION, BINARY, CLASSES] {
        let problem = on_grid(goal, 1000);
        let predict = |weights: Vec<f64>| {
            scores(&train(&weighted(problem.clone(), weights), SETTINGS), &problem)
        };
        let expected = predict(weights.clone());
        for unit in [1e-300, 1e-6, 1e9, 1e307] {
            let found = predict(weights.iter().map(|weight| weight * unit).collect());
            assert!(distance(&found, &expected) < 1e-5, "{goal:?} at unit {unit:e}");
        }
        assert_eq!(predict(vec![0.37; 1000]), scores(&train(&problem, SETTINGS), &problem));
    }
}

#[test]
fn rows_without_weight_do_not_matter() {
    let mut columns = grid(700, 1);
    columns.push(Draws::new(4).many(700, Draws::signed));
    // Every second row is wild, and has no weight.
    let padded = |columns: &[Vec<f64>], wild: f64| -> Columns {
        columns
            .iter()
            .map(|it| it.iter().flat_map(|&value| [value + wild, value]).collect())
            .collect()
    };
    for (goal, strategy) in STRATEGIES {
        let expected = train(&on_columns(goal, &columns), &format!("{SETTINGS} {strategy}"));
        for wild in [f64::NAN, 1e200, 0.25] {
            let features = dense(&padded(&columns, wild));
            let padded = problem(goal.0, features, padded(&targets(goal, &columns), wild));
            let padded = weighted(padded, [0.0, 1.0].repeat(700));
            let found = train(&padded, &format!("{SETTINGS} {strategy}"));
            assert!(found == expected, "{goal:?} {strategy} with {wild}");
        }
    }
}

#[test]
fn thresholds_tell_neighbouring_values_apart() {
    let steps = || (0..64).map(|row| row % 8);
    let target: Vec<f64> = steps().map(|step| f64::from(step * 5 % 8)).collect();
    let integers = |first: i64| {
        Column::I64(steps().map(|step| first + i64::from(step)).collect::<Array1<_>>().into())
    };
    let floats = |first: f64| {
        column(steps().map(|step| (0..step).fold(first, |value, _| value.next_up())).collect())
    };
    let firsts =
        [1_700_000_000_000_000_001, (1 << 52) - 4, -(1 << 53) - 4, i64::MIN + 1, i64::MAX - 7];
    let columns = firsts.map(integers).into_iter().chain([1.0, -1e300, 0.0, 1.7e308].map(floats));
    for column in columns {
        let problem = problem(REGRESSION.0, table(vec![column.clone()]), vec![target.clone()]);
        let ensemble = train(&problem, "n_estimators=1 learning_rate=1 reg_lambda=0 max_depth=7");
        assert!(distance(&scores(&ensemble, &problem), &target) < 1e-5, "{column:?}");
    }
}

#[test]
fn infinities_are_the_most_extreme_values() {
    let values = [f64::NEG_INFINITY, f64::MIN, 0.0, f64::MAX, f64::INFINITY, f64::NAN];
    let target = [3.0, 1.0, 4.0, 0.0, 5.0, 2.0];
    let problem = regression(&[values.to_vec()], &target);
    let ensemble = train(&problem, "n_estimators=1 learning_rate=1 reg_lambda=0");
    assert!(distance(&scores(&ensemble, &problem), &target) < 1e-5);
}

#[test]
fn sparse_equals_dense() {
    let mut columns = mostly_zero(5000, 1);
    columns.insert(2, vec![0.0; 5000]);
    let modes = [
        "",
        "min_child_samples=30 max_bin=16",
        "grow_policy=oblivious",
        "max_leaves=9 colsample_bynode=0.5 subsample=0.7",
        "layer_by_layer=true dropout=0.5 colsample_bytree=0.6",
    ];
    for (goal, strategy) in [STRATEGIES[0], STRATEGIES[3]] {
        let full = on_columns(goal, &columns);
        let mut compressed = full.clone();
        compressed.training.features = Features::new(5000, vec![], Some(sparse(&columns))).unwrap();
        for mode in modes {
            let settings = format!("n_estimators=4 max_depth=5 {strategy} {mode}");
            let ensemble = try_fit(&compressed, &settings, Start::Fresh).unwrap().ensemble;
            assert!(ensemble == train(&full, &settings), "{settings}");
            assert_eq!(scores(&ensemble, &compressed), scores(&ensemble, &full), "{settings}");
        }
    }
}
