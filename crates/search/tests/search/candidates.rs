//! Sapwood's own candidates, and the one model that their ensemble becomes.

use std::sync::Arc;

use ndarray::Array2;
use sapwood_boost::{Output, Predictor, Value};
use sapwood_core::Task;
use sapwood_core::threads::Threads;
use sapwood_search::{ComplexityRegularized, Found, Ground, Kind, Method, Recipe, ReplayEntry};

use crate::support::{assert_near, ground, members, pooled, run};

fn curved(a: f64, b: f64, c: f64) -> f64 {
    3.0 * a + (4.0 * b).sin() + f64::from(c > 0.3)
}

fn three_classes() -> Ground<'static> {
    let class = |a, b, c| (curved(a, b, c) / 2.0 + 1.3).clamp(0.0, 2.0).floor();
    ground(Task::Classification { classes: 3 }, class)
}

fn quick(kind: Kind) -> Recipe {
    match kind {
        Kind::Boosted => Recipe::new(kind).with("learning_rate", Value::Float(0.3)),
        Kind::Mlp => Recipe::new(kind).with("epochs", Value::Integer(15)),
        _ => Recipe { rounds: Some(20), ..Recipe::new(kind) },
    }
}

fn scores(found: &Found, ground: &Ground<'_>) -> Array2<f64> {
    let features = &ground.whole().training.features;
    let mut scores = Predictor::new(&found.ensemble).predict(features, Output::Raw).unwrap();
    for member in &found.networks {
        scores += &(member.model.predict(features).unwrap() * ndarray::aview1(&member.weights));
    }
    scores
}

#[test]
fn every_kind_learns_numbers_and_classes() {
    let two_classes =
        ground(Task::Classification { classes: 2 }, |a, b, c| f64::from(curved(a, b, c) > 1.0));
    for (ground, bar) in
        [(ground(Task::Regression, curved), 0.9), (two_classes, 0.4), (three_classes(), 0.6)]
    {
        let kinds = [Kind::Boosted, Kind::Forest, Kind::ExtraTrees, Kind::Linear, Kind::Mlp];
        let pool = kinds.map(|kind| Arc::new(quick(kind)));
        let found = run(&pooled(&pool.each_ref(), 1), &ground).unwrap();
        for report in &found.reports {
            assert!(report.loss < bar && report.complexity > 0.0, "{report:?}");
            assert!(found.history[0] < 1.01 * report.loss, "{report:?}");
        }
        assert!(found.reports[3].complexity < found.reports[0].complexity);
    }
}

/// With one fold's models in place of all, the merged model must give that fold's scores.
#[test]
fn the_merged_model_is_the_mixture_that_was_weighed() {
    let whole = three_classes();
    let fold =
        sapwood_search::Fold { held_out: whole.held_out(Some(0)).into(), own_features: vec![] };
    let ground =
        Ground::new(whole.whole().clone(), whole.params(), vec![fold], Default::default()).unwrap();
    let bagged = |recipe: Recipe| Arc::new(Recipe { bagged: Some(true), ..recipe });
    let stump = quick(Kind::Boosted).with("max_depth", Value::Integer(1));
    let pool = [
        bagged(quick(Kind::Linear)),
        bagged(quick(Kind::ExtraTrees)),
        bagged(Recipe { residual: true, rounds: Some(5), ..stump }),
    ];
    let ensembler = ComplexityRegularized {
        per_output: true,
        non_negative: false,
        use_bias: Some(true),
        ..Default::default()
    };
    let method = Method { ensemblers: vec![Arc::new(ensembler)], ..pooled(&pool.each_ref(), 3) };
    let found = run(&method, &ground).unwrap();
    assert!(found.reports.iter().any(|it| it.recipe.residual && it.weight != 0.0));
    found.ensemble.validate(|_| None).unwrap();
    let held_out = ground.held_out_part(Some(0), &scores(&found, &ground));
    assert_near(
        ground.objective().predictions(held_out.view()),
        found.held_out.as_slice().unwrap(),
        1e-5,
    );
}

#[test]
fn trees_are_refitted_as_one_model_unless_they_are_bagged() {
    let ground = ground(Task::Regression, curved);
    let trees = |bagged| {
        let recipe = Recipe { bagged, rounds: Some(30), ..quick(Kind::Boosted) };
        run(&pooled(&[&Arc::new(recipe)], 1), &ground).unwrap().ensemble.trees.len()
    };
    assert_eq!((trees(None), trees(Some(true))), (40, 90));
}

#[test]
fn the_adaptive_search_repeats_on_any_threads_and_its_replay_rebuilds_it() {
    // Noise keeps the rounds few.
    let ground = ground(Task::Regression, |a, b, c| curved(a, b, c) + 2.0 * (1e6 * a).sin());
    let method = Method { max_iterations: Some(2), ..Method::default() };
    let [found, again] =
        [1, 3].map(|count| Threads::Exactly(count).install(|| run(&method, &ground).unwrap()));
    assert_eq!(scores(&found, &ground), scores(&again, &ground));

    let entry = |entry: &ReplayEntry| ReplayEntry::from_value(&entry.to_value()).unwrap();
    let replay: Vec<_> = found.replay.iter().map(entry).collect();
    assert_eq!(replay, found.replay);
    let replayed = run(&Method { replay, ..Method::default() }, &ground).unwrap();
    assert_eq!(members(&replayed), members(&found));
    assert!(replayed.reports.len() < found.reports.len());
    assert_near(scores(&replayed, &ground), scores(&found, &ground).as_slice().unwrap(), 1e-2);
}
