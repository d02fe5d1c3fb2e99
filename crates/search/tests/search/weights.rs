//! The ensemblers, with AdaNet's worked examples 2 to 4.

use ndarray::{Array2, array};
use sapwood_core::Labels;
use sapwood_core::loss::Loss;
use sapwood_search::{ComplexityRegularized, Ensembler, Mean, Mixing, Objective, Part};

use crate::support::{ROWS, assert_near, noise};

/// AdaNet's own defaults, but with an optimiser.
const PLAIN: ComplexityRegularized = ComplexityRegularized {
    lambda: Some(0.0),
    beta: 0.0,
    per_output: false,
    use_bias: Some(false),
    warm_start: false,
    non_negative: false,
    min_weight: 0.0,
    steps: 200,
};
const UNTRAINED: ComplexityRegularized = ComplexityRegularized { steps: 0, ..PLAIN };

fn squared(targets: &[f64]) -> Objective {
    Objective::new(Loss::SquaredError, Labels::new(targets.to_vec()))
}

/// The members' complexities are 1, 2 and so on.
fn mixing<'a>(objective: &'a Objective, scores: &'a [Array2<f64>]) -> Mixing<'a> {
    let part = |(scores, complexity): (&'a Array2<f64>, u8)| Part {
        scores: scores.view(),
        complexity: complexity.into(),
        earlier_weights: None,
    };
    let members = scores.iter().zip(1..).map(part).collect();
    Mixing { objective, members, earlier_bias: None, unit: 1.0 }
}

fn matrix(seeds: &[u64]) -> Array2<f64> {
    let columns: Vec<_> = seeds.iter().map(|&seed| noise(seed)).collect();
    Array2::from_shape_fn((ROWS, seeds.len()), |(row, column)| columns[column][row])
}

#[test]
fn example_2_the_penalty_is_added_to_the_loss() {
    let (objective, scores) = (squared(&[2.0, 3.0]), [array![[1.0], [2.0]], array![[3.0], [2.0]]]);
    let mixing = mixing(&objective, &scores);
    let ensembler = ComplexityRegularized { lambda: Some(0.1), beta: 0.01, ..UNTRAINED };
    let weighed = ensembler.weigh(&mixing).unwrap();
    let logits = mixing.scores(weighed.weights.view(), &weighed.bias);
    assert_eq!(logits, array![[2.0], [2.0]]);
    assert_near([objective.loss(logits.view())], &[0.5], 1e-12);
    assert_near(weighed.losses, &[0.66], 1e-12);
}

#[test]
fn example_3_the_penalty_counts_once() {
    let (objective, scores) = (squared(&[1.0]), [array![[1.0]]]);
    let ensembler = ComplexityRegularized { lambda: Some(0.15), beta: 0.05, ..PLAIN };
    let weighed = ensembler.weigh(&mixing(&objective, &scores)).unwrap();
    assert_near([weighed.weights[[0, 0]], weighed.losses[199]], &[0.9, 0.19], 1e-9);
}

#[test]
fn example_4_a_warm_start_keeps_the_earlier_weights() {
    let (objective, scores) = (squared(&[1.0]), [array![[1.0]], array![[2.0]], array![[3.0]]]);
    let (mut mixing, earlier) = (mixing(&objective, &scores), array![[0.7], [0.4]]);
    mixing
        .members
        .iter_mut()
        .zip(earlier.rows())
        .for_each(|(it, row)| it.earlier_weights = Some(row));
    mixing.earlier_bias = Some(&[0.25]);
    let cold = ComplexityRegularized { use_bias: Some(true), ..UNTRAINED };
    let warm = ComplexityRegularized { warm_start: true, ..cold }.weigh(&mixing).unwrap();
    let cold = cold.weigh(&mixing).unwrap();
    assert_near(
        cold.weights.into_iter().chain(cold.bias),
        &[1.0 / 3.0, 1.0 / 3.0, 1.0 / 3.0, 0.0],
        1e-12,
    );
    assert_near(warm.weights.into_iter().chain(warm.bias), &[0.7, 0.4, 1.0 / 3.0, 0.25], 1e-12);
}

#[test]
fn the_mean_includes_earlier_members() {
    let (objective, scores) = (squared(&[2.0]), [array![[1.0]], array![[5.0]]]);
    let (mut mixing, earlier) = (mixing(&objective, &scores), array![1.0]);
    mixing.members[0].earlier_weights = Some(earlier.view());
    let weighed = Mean.weigh(&mixing).unwrap();
    assert_eq!((weighed.weights, weighed.losses), (array![[0.5], [0.5]], vec![1.0]));
}

#[test]
fn weights_and_bias_are_recovered_whatever_the_level_of_the_scores() {
    let scores = [matrix(&[1]) + 1e6, matrix(&[2]) + 1e6, matrix(&[3])];
    let targets = &scores[0] * 0.8 - &scores[1] * 0.5 + &scores[2] * 0.02 + 7.0;
    let objective = squared(targets.as_slice().unwrap());
    let weigh = |ensembler: ComplexityRegularized| {
        let with_bias = ComplexityRegularized { use_bias: Some(true), ..ensembler };
        with_bias.weigh(&mixing(&objective, &scores)).unwrap()
    };
    let free = weigh(PLAIN);
    assert_near(free.weights.into_iter().chain(free.bias), &[0.8, -0.5, 0.02, 7.0], 1e-3);
    assert_eq!(weigh(ComplexityRegularized { non_negative: true, ..PLAIN }).weights[[1, 0]], 0.0);
    assert_eq!(weigh(ComplexityRegularized { min_weight: 0.03, ..PLAIN }).weights[[2, 0]], 0.0);
}

#[test]
fn of_two_equal_members_the_more_complex_gets_no_weight() {
    let (objective, scores) = (squared(&noise(1)), [matrix(&[1]), matrix(&[1])]);
    let ensembler = ComplexityRegularized { lambda: Some(0.01), ..PLAIN };
    let weights = ensembler.weigh(&mixing(&objective, &scores)).unwrap().weights;
    assert!(weights[[0, 0]] > 0.9 && weights[[1, 0]] == 0.0, "{weights}");
}

#[test]
fn no_small_change_lowers_the_regularised_loss() {
    let scores = [matrix(&[1, 2, 3]), matrix(&[4, 2, 5])];
    let truth = &scores[0] + &(matrix(&[6, 7, 8]) * 0.7) + &(&scores[1] * 0.5);
    let columns =
        |values: Array2<f64>| values.columns().into_iter().map(|it| it.to_vec().into()).collect();
    let likeliest =
        truth.outer_iter().map(|row| sapwood_core::metric::likeliest(row.to_vec()) as f64);
    for (loss, targets, tolerance) in [
        (Loss::Softmax, vec![likeliest.collect()], 1e-7),
        (Loss::Logistic, columns(truth.mapv(|it| f64::from(it > 0.0))), 1e-7),
        (Loss::Tweedie(1.5), columns(truth.mapv(f64::exp)), 1e-7),
        (Loss::Huber(0.3), columns(truth.clone()), 1e-7),
        (Loss::Absolute, columns(truth.clone()), 1e-4),
    ] {
        let objective = Objective::new(loss.clone(), Labels { targets, ..Labels::default() });
        let mixing = mixing(&objective, &scores);
        let options = ComplexityRegularized { per_output: true, use_bias: Some(true), ..PLAIN };
        let weighed = ComplexityRegularized { beta: 0.002, ..options }.weigh(&mixing).unwrap();
        for position in weighed.weights.indexed_iter().map(|(position, _)| position) {
            for change in [-0.01, 0.01] {
                let mut weights = weighed.weights.clone();
                weights[position] += change;
                let moved = objective.loss(mixing.scores(weights.view(), &weighed.bias).view())
                    + 0.002 * weights.mapv(f64::abs).sum();
                assert!(moved > weighed.losses[199] - tolerance, "{loss:?} {position:?}");
            }
        }
    }
}
