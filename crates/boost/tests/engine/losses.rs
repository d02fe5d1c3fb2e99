//! What holds for every loss, with offsets and the caller's own derivatives.

use std::sync::Arc;

use ndarray::{Array2, ArrayView2};
use sapwood_boost::{Ensemble, Output, Predictor, Problem, Start, Stepped, Trainer};
use sapwood_core::loss::{CustomLoss, Derivatives};
use sapwood_core::threads::Threads;
use sapwood_core::{Error, Labels, Result, Task};

use crate::repeatable::{MODES, SAMPLING, assert_resumes};
use crate::support::*;

/// The first nine have a target with a unit.
pub const LOSSES: [&str; 13] = [
    "objective=squared_error",
    "objective=absolute_error",
    "objective=huber",
    "quantile=0.8",
    "quantile=0.1,0.5,0.9",
    "quantile=0.1,0.5,0.9 multiclass=diagonal",
    "objective=poisson",
    "objective=gamma",
    "objective=tweedie",
    "objective=cross_entropy",
    "objective=cox",
    "objective=lambdamart",
    "objective=pairwise",
];

/// A problem on `columns` whose labels suit the loss.
pub fn suited(loss: &str, columns: &[Vec<f64>]) -> Problem<'static> {
    let signal = targets(REGRESSION, columns).remove(0);
    let name = loss.trim_start_matches("objective=");
    let target = |(row, &signal): (usize, &f64)| match name {
        "poisson" | "tweedie" => (signal / 2.0).exp().floor(),
        "gamma" => (signal / 2.0).exp(),
        "cross_entropy" => 1.0 / (1.0 + (-signal).exp()),
        "cox" => (-signal / 2.0).exp() * if row % 4 == 0 { -1.0 } else { 1.0 },
        "lambdamart" | "pairwise" => signal.clamp(0.0, 4.0).round(),
        _ => signal,
    };
    let mut problem =
        regression(columns, &signal.iter().enumerate().map(target).collect::<Vec<_>>());
    if matches!(name, "lambdamart" | "pairwise") {
        problem.task = Task::Ranking;
        let rows = signal.len() as u32;
        problem.training.labels.groups =
            Some((0..rows).map(|row| row % rows.div_ceil(20)).collect());
    }
    problem
}

pub fn linked(ensemble: &Ensemble, problem: &Problem<'_>) -> Array2<f64> {
    let (features, offsets) = (&problem.training.features, &problem.training.labels.offsets);
    Predictor::new(ensemble).predict_offset(features, offsets, Output::Linked).unwrap()
}

fn validated(loss: &str, rows: usize) -> Problem<'static> {
    let mut problem = suited(loss, &grid(rows, 1));
    problem.validation.push(suited(loss, &grid(rows / 2, 2)).training);
    problem
}

#[test]
fn every_loss_improves_its_metric_in_every_mode() {
    for (loss, mode) in LOSSES.into_iter().flat_map(|loss| MODES.map(|mode| (loss, mode))) {
        let (problem, settings) =
            (validated(loss, 1000), format!("n_estimators=30 max_depth=4 {loss} {mode}"));
        let fitted =
            try_fit(&problem, &format!("{settings} min_split_gain=0.1"), Start::Fresh).unwrap();
        let curve = &fitted.history[0].values;
        let gain = (curve[0] - curve[29]) * if problem.task == Task::Ranking { -1.0 } else { 1.0 };
        assert!(gain > 0.02 * curve[0], "from {} to {} with {settings}", curve[0], curve[29]);
    }
}

#[test]
fn threads_do_not_change_the_model_of_any_loss() {
    for (loss, mode) in LOSSES.into_iter().zip(MODES.into_iter().cycle()) {
        let (problem, settings) =
            (validated(loss, 20_000), format!("n_estimators=3 {loss} {mode}"));
        let [one, three] = [1, 3].map(|threads| {
            let fitted =
                Threads::Exactly(threads).install(|| try_fit(&problem, &settings, Start::Fresh));
            fitted.map(|it| (it.ensemble, it.history, it.calibration)).unwrap()
        });
        assert!(one == three, "{settings}");
    }
}

#[test]
fn every_loss_resumes_and_steps_to_the_same_model() {
    for (loss, mode) in LOSSES.into_iter().zip(MODES.into_iter().rev().cycle()) {
        let mut problem = suited(loss, &grid(300, 1));
        problem.training.labels.offsets.push(Draws::new(1).many(300, Draws::signed).into());
        let settings = format!("max_depth=3 {loss} {mode} {SAMPLING}");
        assert_resumes(&problem, &format!("{settings} n_estimators=6 early_stopping_rounds=2"));
        let mut trainer = Trainer::new(&problem, &params(&settings)).unwrap();
        while trainer.rounds() < 4 {
            trainer.step(None, None).unwrap();
        }
        assert!(
            trainer.ensemble() == train(&problem, &format!("{settings} n_estimators=4")),
            "{settings}"
        );
    }
}

#[test]
fn no_loss_depends_on_the_unit_of_its_target_or_weights() {
    let weights = Draws::new(1).many(800, |it| 0.5 + it.uniform());
    for (index, loss) in LOSSES.into_iter().enumerate() {
        let predict = |unit: f64| {
            let mut problem =
                weighted(suited(loss, &grid(800, 1)), weights.iter().map(|it| it / unit).collect());
            let of_target = if index < 9 { unit } else { 1.0 };
            problem.training.labels.targets[0].to_mut().iter_mut().for_each(|it| *it *= of_target);
            let settings = format!("n_estimators=8 max_depth=3 min_child_samples=20 {loss}");
            linked(&train(&problem, &settings), &problem) / of_target
        };
        for unit in [1e-15, 1e-3, 1e5, 1e15] {
            let apart = distance(&predict(unit), &predict(1.0));
            assert!(apart < 1e-4, "{apart} apart at unit {unit:e} with {loss}");
        }
    }
}

#[test]
fn rows_without_weight_do_not_matter_to_any_loss() {
    for loss in LOSSES {
        let (columns, settings) = (grid(600, 1), format!("n_estimators=5 {loss}"));
        let mut padded = weighted(suited(loss, &columns), [1.0, 1.0, 0.0].repeat(200));
        padded.training.labels.targets[0].to_mut()[2..]
            .iter_mut()
            .step_by(3)
            .for_each(|it| *it = f64::NAN);
        let kept = |column: &Vec<f64>| column.chunks(3).flat_map(|it| &it[..2]).copied().collect();
        let mut bare = padded.clone();
        bare.training.features = dense(&columns.iter().map(kept).collect::<Columns>());
        bare.training.labels = padded.training.labels.select(|row| row % 3 < 2);
        assert!(train(&padded, &settings) == train(&bare, &settings), "{loss}");
    }
}

#[test]
fn centring_finds_the_best_constant_of_every_loss() {
    for loss in &LOSSES[..10] {
        let problem =
            weighted(suited(loss, &grid(500, 1)), Draws::new(1).many(500, Draws::uniform));
        let mut trainer =
            Trainer::new(&problem, &params(&format!("{loss} centering_epsilon=1e-5"))).unwrap();
        while trainer.center(None).unwrap() != (Stepped::Centred { done: true }) {}
        let metric = trainer.params().loss(problem.task).unwrap().metric();
        let measure = |shift: f64| {
            let mut ensemble = trainer.ensemble();
            ensemble.bias.iter_mut().for_each(|bias| *bias += shift);
            metric.evaluate(linked(&ensemble, &problem).view(), &problem.training.labels)
        };
        assert!(measure(0.0) < measure(1e-3).min(measure(-1e-3)), "{loss}");
    }
}

#[test]
fn quantiles_never_cross_and_hold_their_share_of_the_rows() {
    let levels = [0.05, 0.48, 0.5, 0.52, 0.9];
    for mode in ["", "multiclass=diagonal", "layer_by_layer=true"] {
        let (problem, unseen) = (on_grid(REGRESSION, 3000), on_columns(REGRESSION, &grid(3000, 2)));
        let ensemble = train(
            &problem,
            &format!("n_estimators=60 max_depth=3 quantile=0.05,0.48,0.5,0.52,0.9 {mode}"),
        );
        assert!(linked(&ensemble, &unseen).rows().into_iter().all(|row| row.iter().is_sorted()));
        let (found, targets) = (linked(&ensemble, &problem), &problem.training.labels.targets[0]);
        for (column, level) in found.columns().into_iter().zip(levels) {
            let below =
                targets.iter().zip(column).filter(|(target, bound)| target <= bound).count();
            assert!((below as f64 / 3000.0 - level).abs() < 0.03, "{below} at {level} with {mode}");
        }
    }
}

#[test]
fn an_offset_is_a_shift_of_the_target() {
    let offsets = Draws::new(1).many(600, |it| 3.0 * it.signed());
    for loss in [
        "objective=squared_error",
        "objective=absolute_error",
        "objective=huber huber_delta=1",
        LOSSES[4],
        LOSSES[7],
    ] {
        let (plain, settings) = (
            suited(loss, &grid(600, 1)),
            format!("n_estimators=6 max_depth=3 centering_epsilon=1e-7 {loss}"),
        );
        let mut shifted = plain.clone();
        for (target, offset) in shifted.training.labels.targets[0].to_mut().iter_mut().zip(&offsets)
        {
            *target =
                if loss.ends_with("gamma") { *target * offset.exp() } else { *target + offset };
        }
        shifted.training.labels.offsets.push(offsets.clone().into());
        let [found, expected] = [&shifted, &plain].map(|it| scores(&train(it, &settings), it));
        assert!(
            distance(&found, &expected) < 1e-4,
            "{} apart with {loss}",
            distance(&found, &expected)
        );
    }
}

#[test]
fn validation_sees_its_own_offsets_as_prediction_does() {
    for (goal, columns) in [(BINARY, 1), (CLASSES, 5), (TARGETS, 1), (TARGETS, 3)] {
        let [mut problem, unseen] = [1, 2].map(|seed| {
            let (mut problem, mut draws) = (on_columns(goal, &grid(300, seed)), Draws::new(seed));
            problem.training.labels.offsets =
                draws.many(columns, |it| it.many(300, Draws::signed).into());
            problem
        });
        problem.validation.push(unseen.training.clone());
        let fitted = try_fit(&problem, "n_estimators=3", Start::Fresh).unwrap();
        let metric = fitted.params.loss(goal.0).unwrap().metric();
        let expected =
            metric.evaluate(linked(&fitted.ensemble, &unseen).view(), &unseen.training.labels);
        assert_eq!(fitted.history[0].values[2], expected, "{goal:?}");
    }
}

/// A task's usual loss, with its Hessians times a factor.
#[derive(Debug)]
struct Own(Task, f64);

impl CustomLoss for Own {
    fn derivatives(&self, scores: ArrayView2<'_, f64>, labels: &Labels<'_>) -> Result<Derivatives> {
        let (mut gradients, mut hessians) = (scores.to_owned(), scores.to_owned());
        for (row, scores) in scores.rows().into_iter().enumerate() {
            let targets: Vec<f64> = labels.targets.iter().map(|it| it[row]).collect();
            let (first, second) = derivatives(self.0, &scores.to_vec(), &targets);
            for k in 0..scores.len() {
                (gradients[[row, k]], hessians[[row, k]]) = (first[k], self.1 * second[k][k]);
            }
        }
        Ok(Derivatives { gradients, hessians })
    }
}

#[test]
fn a_custom_loss_equals_the_built_in_one() {
    for (goal, strategy) in [0, 1, 3, 5, 7].map(|it| STRATEGIES[it]) {
        let mut built_in = weighted(on_grid(goal, 9000), Draws::new(1).many(9000, Draws::uniform));
        built_in.training.labels.offsets.push(Draws::new(2).many(9000, Draws::signed).into());
        let custom = Problem { custom_loss: Some(Arc::new(Own(goal.0, 1.0))), ..built_in.clone() };
        let settings = format!(
            "n_estimators=3 max_depth=3 layer_by_layer=true centering_epsilon=1e-7 {strategy}"
        );
        let predict = |it| linked(&Threads::Exactly(2).install(|| train(it, &settings)), &built_in);
        assert!(distance(&predict(&custom), &predict(&built_in)) < 1e-5, "{goal:?}");
    }
}

#[test]
fn a_custom_loss_that_gives_a_bad_hessian_is_refused() {
    for factor in [-1.0, f64::NAN, f64::INFINITY] {
        let problem =
            Problem { custom_loss: Some(Arc::new(Own(BINARY.0, factor))), ..on_grid(BINARY, 50) };
        let error = try_fit(&problem, "n_estimators=1", Start::Fresh).err();
        assert!(matches!(error, Some(Error::Parameter { name, .. }) if name == "objective"));
    }
}

#[test]
fn a_target_outside_the_domain_of_its_loss_is_named() {
    for (loss, target) in [(6, -1.0), (7, 0.0), (8, -0.1), (9, 1.5), (11, 32.0)] {
        let mut problem = validated(LOSSES[loss], 50);
        problem.validation[0].labels.targets[0].to_mut()[7] = target;
        let error = try_fit(&problem, LOSSES[loss], Start::Fresh).err();
        assert!(
            matches!(error, Some(Error::Label { validation_set: Some(0), row: 7, .. })),
            "{error:?}"
        );
    }
}

#[test]
fn every_loss_trains_on_a_handful_of_rows_or_says_why_not() {
    let mut draws = Draws::new(1);
    for (seed, loss) in (0..1500).zip(LOSSES.into_iter().cycle()) {
        let problem = suited(loss, &grid([1, 2, 5, 12, 60][draws.below(5)], seed));
        let [mode, more] = [
            &MODES[..],
            &["", SAMPLING, "reg_lambda=0 min_child_weight=0", "early_stopping_rounds=2"],
        ]
        .map(|options| options[draws.below(options.len())]);
        let settings = format!("n_estimators=8 {loss} {mode} {more}");
        match try_fit(&problem, &settings, Start::Fresh) {
            Ok(fitted) => {
                assert!(
                    linked(&fitted.ensemble, &problem).iter().all(|it| it.is_finite()),
                    "{settings}"
                );
            }
            // Counts that are all zero have no logarithm, and survival needs an event.
            Err(error) => {
                let is_named =
                    ["mean is 0", "one event"].iter().any(|it| error.to_string().contains(it));
                assert!(is_named, "{error} with {settings}")
            }
        }
    }
}

/// A ramp of slope 2 on one feature, and a second feature that decides `spoil`.
fn ramp(spoil: impl Fn(usize, f64) -> f64) -> (Problem<'static>, Vec<f64>) {
    let x: Vec<f64> = (0..4000).map(|row| (row * 7 % 100) as f64 / 100.0).collect();
    let half = (0..4000).map(|row| (row / 2000) as f64).collect();
    let truth: Vec<f64> = x.iter().map(|x| 2.0 * x).collect();
    let targets: Vec<f64> = truth.iter().enumerate().map(|(row, &y)| spoil(row, y)).collect();
    (regression(&[x, half], &targets), truth)
}

#[test]
fn robust_losses_fit_ordinary_rows_beside_huge_ones() {
    let outliers = ramp(|row, y| if row % 19 == 0 { 1e6 } else { y });
    let two_scales = ramp(|row, y| if row < 2000 { y } else { 1e4 * (row % 13) as f64 });
    for ((problem, truth), settings) in [
        (&outliers, "objective=absolute_error"),
        (&outliers, "objective=huber"),
        (&outliers, "objective=absolute_error layer_by_layer=true"),
        (&two_scales, "objective=absolute_error"),
        (&two_scales, "quantile=0.9"),
    ] {
        let found = linked(&train(problem, &format!("n_estimators=400 {settings}")), problem);
        let close = (0..2000).filter(|&row| (found[[row, 0]] - truth[row]).abs() < 0.2).count();
        assert!(close > 1800, "{close} with {settings}");
    }
}

#[test]
fn a_tiny_target_is_learnt_beside_a_huge_one() {
    let (mut problem, truth) = ramp(|_, y| y * 1e13);
    problem.training.labels.targets.push(truth.clone().into());
    let found = linked(&train(&problem, "n_estimators=100"), &problem);
    assert!(found.column(1).iter().zip(truth).all(|(found, truth)| (found - truth).abs() < 0.01));
}
