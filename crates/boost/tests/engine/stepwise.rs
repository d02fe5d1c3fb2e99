//! Centring, stamps and counters, through the stepwise trainer.

use sapwood_boost::{Output, Predictor, Problem, Stepped, Trainer};
use sapwood_core::{Error, Task};

use crate::support::*;

fn trainer(problem: &Problem<'_>, settings: &str) -> Trainer {
    Trainer::new(problem, &params(settings)).unwrap()
}

fn centred(problem: &Problem<'_>, settings: &str) -> Trainer {
    let mut trainer = trainer(problem, settings);
    while trainer.center(None).unwrap() != (Stepped::Centred { done: true }) {}
    trainer
}

fn rare_positives() -> Problem<'static> {
    let target = (0..1000).map(|row| f64::from(row == 0)).collect();
    problem(BINARY.0, dense(&grid(1000, 1)), vec![target])
}

#[test]
fn centring_predicts_the_weighted_mean_for_every_loss_and_strategy() {
    let weights = Draws::new(1).many(500, Draws::uniform);
    for (goal, strategy) in STRATEGIES {
        let problem = weighted(on_grid(goal, 500), weights.clone());
        let ensemble = centred(&problem, &format!("centering_epsilon=1e-5 {strategy}")).ensemble();
        let found = Predictor::new(&ensemble).predict(&problem.training.features, Output::Linked);
        let targets = &problem.training.labels.targets;
        let truth = |output: usize, row: usize| match goal.0 {
            Task::Classification { classes: 3.. } => f64::from(targets[0][row] == output as f64),
            _ => targets[output][row],
        };
        let mean = |output| {
            (0..500).map(|row| weights[row] * truth(output, row)).sum::<f64>()
                / weights.iter().sum::<f64>()
        };
        let means: Vec<f64> = (0..ensemble.outputs()).map(mean).collect();
        assert_near(&found.unwrap().row(0).to_vec(), &means);
    }
}

#[test]
fn centring_ends_at_epsilon_or_at_the_round_limit() {
    let problem = rare_positives();
    let rounds = |settings: &str| centred(&problem, settings).stamp();
    assert!(1 < rounds("centering_epsilon=0.5") && rounds("centering_epsilon=0.5") < rounds(""));
    assert!(rounds("") < 20);
    assert_eq!(rounds("max_centering_rounds=3"), 3);
    assert!((centred(&problem, "").ensemble().bias[0] + 999f64.ln()).abs() < 1e-3);
}

#[test]
fn the_bias_is_fixed_once_centring_is_over() {
    let problem = rare_positives();
    let mut cut_short = trainer(&problem, "");
    cut_short.center(None).unwrap();
    cut_short.grow(None, None).unwrap();
    for mut trainer in [cut_short, centred(&problem, ""), trainer(&problem, "center_bias=false")] {
        let before = (trainer.ensemble(), trainer.stamp());
        assert!(matches!(trainer.center(None), Err(Error::Parameter { .. })));
        assert_eq!((trainer.ensemble(), trainer.stamp()), before);
    }
    assert_eq!(train(&problem, "n_estimators=1 center_bias=false").bias, [0.0]);
}

#[test]
fn example_7_the_first_of_equal_features_wins() {
    let (strong, weak) = (vec![0.0, 0.0, 1.0, 1.0], vec![0.0, 1.0, 1.0, 1.0]);
    let problem = regression(&[weak, strong.clone(), strong.clone()], &strong);
    let mut trainer = trainer(&problem, "center_bias=false max_depth=1");
    assert_eq!(trainer.grow(Some(0), None), Ok(Stepped::Grew { round_ended: true }));
    let tree = trainer.ensemble().trees.remove(0);
    assert_eq!((tree.splits().next().unwrap().feature, tree.weight), (1, 0.1));
    assert_eq!(counters(trainer.stats()), [1; 6]);
}

#[test]
fn the_counters_follow_every_step() {
    let mut trainer = trainer(&on_grid(REGRESSION, 300), "max_depth=2 centering_epsilon=1e-6");
    assert_eq!(counters(trainer.stats()), [0; 6]);
    let steps = [
        (Stepped::Centred { done: false }, [0, 1, 1, 1, 1, 1]),
        (Stepped::Centred { done: true }, [1, 1, 1, 1, 1, 1]),
        (Stepped::Grew { round_ended: false }, [1, 2, 2, 1, 2, 2]),
        (Stepped::Grew { round_ended: true }, [2, 3, 2, 2, 2, 3]),
        (Stepped::Grew { round_ended: false }, [2, 4, 3, 1, 3, 4]),
    ];
    for (stamp, expected) in (0..).zip(steps) {
        assert_eq!((trainer.step(Some(stamp), None).unwrap(), counters(trainer.stats())), expected);
    }
    assert_eq!((trainer.stamp(), trainer.rounds(), trainer.stale_statistics()), (5, 1, 0));
}

#[test]
fn a_tree_without_an_acceptable_split_ends() {
    let two_values = regression(&[vec![0.0, 1.0]], &[0.0, 1.0]);
    for mode in ["", "layer_by_layer=true", "grow_policy=oblivious", "max_leaves=8"] {
        let mut barren = trainer(&two_values, &format!("min_split_gain=9 {mode}"));
        barren.center(None).unwrap();
        assert_eq!(barren.grow(None, None), Ok(Stepped::Grew { round_ended: true }));
        assert_eq!(counters(barren.stats()), [1, 1, 1, 1, 2, 2]);

        let mut shallow = trainer(&two_values, &format!("center_bias=false {mode}"));
        shallow.grow(None, None).unwrap();
        assert_eq!(shallow.grow(None, None), Ok(Stepped::Grew { round_ended: true }));
        assert_eq!(counters(shallow.stats()), [1, 1, 1, 1, 1, 2]);
    }
}

#[test]
fn an_error_that_all_rows_share_is_learnt_without_a_split() {
    let shifted = regression(&[vec![0.0, 1.0, 2.0, 3.0]], &[100.0, 100.0, 101.0, 101.0]);
    for mode in ["", "layer_by_layer=true", "grow_policy=oblivious", "max_leaves=8", "pruning=post"]
    {
        let ensemble = train(&shifted, &format!("n_estimators=200 center_bias=false {mode}"));
        assert!((scores(&ensemble, &shifted)[[3, 0]] - 101.0).abs() < 0.05, "{mode}");
    }
}

#[test]
fn a_refused_step_changes_nothing() {
    let problem = on_grid(BINARY, 300);
    let [mut refused, mut undisturbed] = [(); 2].map(|()| trainer(&problem, "max_depth=2"));
    for current in 0..10 {
        for given in [u64::wrapping_sub(current, 1), current + 1] {
            let stale = Err(Error::StaleStamp { given, current });
            assert_eq!(refused.step(Some(given), None), stale);
            assert_eq!(refused.center(Some(given)), stale);
            assert_eq!(refused.grow(Some(given), None), stale);
        }
        for rate in [0.0, -1.0, f64::NAN] {
            assert!(matches!(refused.grow(None, Some(rate)), Err(Error::Parameter { .. })));
        }
        assert_eq!(refused.step(Some(current), None), undisturbed.step(None, None));
        assert!(
            refused.ensemble() == undisturbed.ensemble() && refused.stats() == undisturbed.stats()
        );
    }
}

#[test]
fn an_open_tree_counts_only_layer_by_layer_and_at_the_callers_rate() {
    let problem = regression(&[vec![0.0, 1.0, 2.0, 3.0]], &[0.0, 1.0, 5.0, 14.0]);
    let after_each_layer = |mode: &str| {
        let mut trainer =
            trainer(&problem, &format!("center_bias=false reg_lambda=0 max_depth=2 {mode}"));
        [0.5, 1.0].map(|rate| {
            trainer.grow(None, Some(rate)).unwrap();
            scores(&trainer.ensemble(), &problem).column(0).to_vec()
        })
    };
    let complete = [0.5, 0.5, 5.0, 14.0];
    assert_near(&after_each_layer("").concat(), &[[0.0; 4], complete].concat());
    assert_near(
        &after_each_layer("layer_by_layer=true").concat(),
        &[[1.0, 1.0, 1.0, 7.0], complete].concat(),
    );
}

#[test]
fn each_layer_draws_a_new_batch() {
    let mut trainer = trainer(&on_grid(REGRESSION, 8000), "examples_per_layer=2000");
    let batches = [(); 3].map(|()| {
        trainer.grow(None, None).unwrap();
        trainer.ensemble().trees[0].nodes[0].cover
    });
    assert!(batches.iter().any(|&rows| rows != batches[0]), "{batches:?}");
}
