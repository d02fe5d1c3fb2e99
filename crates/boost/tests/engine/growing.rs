//! The rules of growth, sampling, dropout and averaging. A numbered example is a worked example
//! of TensorFlow Boosted Trees' behaviour, in Sapwood's conventions.

use std::collections::BTreeSet;

use sapwood_boost::{Ensemble, Problem, Rule, Split, Threshold, Tree};

use crate::support::*;

const EXACT: &str = "n_estimators=1 center_bias=false reg_lambda=0 learning_rate=1";

fn predictions(problem: &Problem<'_>, settings: &str) -> Vec<f64> {
    scores(&train(problem, settings), problem).into_iter().collect()
}

/// The splits at each depth.
fn layers(tree: &Tree) -> Vec<Vec<&Split>> {
    let (mut layers, mut nodes) = (Vec::new(), vec![0]);
    for _ in 0..tree.depth() {
        let branches: Vec<_> = nodes
            .iter()
            .filter_map(|&node: &u32| tree.nodes[node as usize].branch.as_ref())
            .collect();
        layers.push(branches.iter().map(|branch| &branch.split).collect());
        nodes = branches.iter().flat_map(|branch| branch.children).collect();
    }
    layers
}

fn features_of<'a>(splits: impl IntoIterator<Item = &'a Split>) -> BTreeSet<u32> {
    splits.into_iter().map(|split| split.feature).collect()
}

fn features_used(ensemble: &Ensemble) -> usize {
    features_of(ensemble.trees.iter().flat_map(Tree::splits)).len()
}

#[test]
fn example_12_whole_trees_and_layers() {
    let problem = regression(&[vec![0.0, 1.0, 2.0, 3.0]], &[0.0, 1.0, 5.0, 14.0]);
    let whole = format!("{EXACT} learning_rate=0.5 max_depth=2");
    let layered = format!("{whole} layer_by_layer=true");
    assert_near(&predictions(&problem, &whole), &[0.25, 0.25, 2.5, 7.0]);
    // The last row's leaf is not split for a gain of zero, and still takes a second step.
    assert_near(&predictions(&problem, &layered), &[0.75, 0.75, 3.0, 10.5]);
    for settings in [whole, layered] {
        let tree = train(&problem, &settings).trees.remove(0);
        let gains: Vec<f64> = tree.nodes.iter().map(|node| node.gain).collect();
        assert_near(&gains, &[108.0, 13.5, 0.0, 0.0, 0.0]);
        let rules: Vec<Rule> = tree.splits().map(|split| split.rule.clone()).collect();
        assert_eq!(rules, [2.5, 1.5].map(|value| Rule::AtMost(Threshold::Float(value))));
        assert!(tree.nodes.iter().map(|node| node.cover).eq([4.0, 3.0, 1.0, 2.0, 1.0]));
    }
}

#[test]
fn post_pruning_keeps_a_poor_split_above_good_ones() {
    let columns = [vec![0.0, 0.0, 1.0, 1.0], vec![0.0, 1.0, 0.0, 1.0]];
    let exclusive_or = [-1.0, 1.0, 1.0, -1.0];
    let problem = regression(&columns, &exclusive_or);
    for mode in ["max_depth=2", "max_depth=2 layer_by_layer=true", "max_leaves=4"] {
        let predict = |pruning: &str| predictions(&problem, &format!("{EXACT} {mode} {pruning}"));
        assert_near(&predict("pruning=pre"), &[0.0; 4]);
        assert_near(&predict("pruning=post min_split_gain=1.9"), &exclusive_or);
        assert_near(&predict("pruning=post min_split_gain=2.1"), &[0.0; 4]);
    }
}

#[test]
fn every_split_that_survives_pruning_pays_or_has_one_below() {
    let problem = on_grid(REGRESSION, 1000);
    let nodes = |pruning: &str| {
        let tree = train(&problem, &format!("n_estimators=1 {pruning}")).trees.remove(0);
        for node in &tree.nodes {
            let Some(branch) = &node.branch else { continue };
            let is_last =
                branch.children.iter().all(|&it| tree.nodes[it as usize].branch.is_none());
            assert!(node.gain > 6.0 || !is_last && pruning.contains("post"));
        }
        tree.nodes.len()
    };
    assert!(nodes("pruning=pre min_split_gain=6") <= nodes("pruning=post min_split_gain=6"));
}

#[test]
fn an_oblivious_tree_asks_one_question_a_layer() {
    for mode in ["", "layer_by_layer=true", "min_child_samples=60"] {
        let settings = format!("n_estimators=3 max_depth=4 grow_policy=oblivious {mode}");
        for tree in &train(&mixed(BINARY, 600, 0, 1), &settings).trees {
            assert!(tree.depth() >= 3 && tree.leaves() == 1 << tree.depth(), "{mode}");
            assert!(layers(tree).iter().all(|layer| layer.iter().all(|&split| split == layer[0])));
        }
    }
}

#[test]
fn depth_and_leaves_are_limited() {
    let problem = on_grid(REGRESSION, 2000);
    let shape = |settings: &str| {
        let tree = train(&problem, &format!("n_estimators=1 {settings}")).trees.remove(0);
        (tree.leaves(), tree.depth())
    };
    assert_eq!(shape("max_depth=3"), (8, 3));
    assert_eq!(shape("max_leaves=40 max_depth=2"), (4, 2));
    assert_eq!(shape("max_leaves=11 grow_policy=depthwise"), (11, 4));
    assert_eq!(shape("max_leaves=11 grow_policy=oblivious"), (8, 3));
    assert!(matches!(shape("max_leaves=300"), (300, 10..)));
}

#[test]
fn the_cap_on_features_is_never_overshot() {
    let modes =
        ["", "max_leaves=20", "grow_policy=oblivious", "layer_by_layer=true", "pruning=post"];
    for (goal, mode) in
        [REGRESSION, CLASSES].into_iter().flat_map(|goal| modes.map(|it| (goal, it)))
    {
        let problem = mixed(goal, 600, 0, 1);
        assert!(features_used(&train(&problem, &format!("n_estimators=4 {mode}"))) > 4);
        for cap in [1, 2, 4] {
            let ensemble =
                train(&problem, &format!("n_estimators=4 max_features_used={cap} {mode}"));
            assert_eq!((features_used(&ensemble), ensemble.rounds()), (cap, 4), "{goal:?} {mode}");
        }
    }
}

#[test]
fn features_are_drawn_once_a_tree() {
    for mode in ["", "layer_by_layer=true"] {
        let settings = format!("n_estimators=12 colsample_bytree=0.34 {mode}");
        let ensemble = train(&on_grid(REGRESSION, 600), &settings);
        assert!(ensemble.trees.iter().all(|tree| features_of(tree.splits()).len() <= 2));
        assert!(features_used(&ensemble) >= 5);
    }
}

#[test]
fn features_are_drawn_once_a_layer_or_once_a_node() {
    let widest_layer = |settings: &str| {
        let ensemble = train(&on_grid(REGRESSION, 600), &format!("n_estimators=6 {settings}"));
        assert!(ensemble.trees.iter().any(|tree| features_of(tree.splits()).len() > 2));
        ensemble.trees.iter().flat_map(layers).map(|layer| features_of(layer).len()).max().unwrap()
    };
    assert_eq!(widest_layer("colsample_bylevel=0.34"), 2);
    assert!(widest_layer("colsample_bynode=0.17") > 2);
}

#[test]
fn a_round_grows_a_tree_for_each_output_or_one_for_all() {
    for (goal, strategy) in STRATEGIES {
        let ensemble = train(&on_grid(goal, 300), &format!("n_estimators=2 {strategy}"));
        let width = if strategy.ends_with("per_class") { 1 } else { ensemble.outputs() };
        let firsts = || (0..ensemble.outputs()).step_by(width);
        let expected = (0..2).flat_map(|round| firsts().map(move |it| (round, it..it + width)));
        assert!(ensemble.trees.iter().map(|tree| (tree.round, tree.outputs.clone())).eq(expected));
    }
}

#[test]
fn a_share_of_the_rows_grows_each_tree_or_layer() {
    let problem = on_grid(REGRESSION, 8000);
    for settings in
        ["subsample=0.25", "examples_per_layer=2000", "examples_per_layer=2000 subsample=0.5"]
    {
        let ensemble = train(&problem, &format!("n_estimators=4 max_depth=3 {settings}"));
        let covers: BTreeSet<u32> =
            ensemble.trees.iter().map(|it| it.nodes[0].cover as u32).collect();
        assert!(covers.len() > 1 && covers.iter().all(|it| it.abs_diff(2000) < 200), "{covers:?}");
    }
    assert!(
        train(&problem, "n_estimators=2 examples_per_layer=8000")
            == train(&problem, "n_estimators=2")
    );
}

#[test]
fn batches_too_small_to_split_do_not_stall_a_fit() {
    for mode in ["", "layer_by_layer=true", "grow_policy=oblivious"] {
        let problem = mixed(CLASSES, 300, 0, 1);
        let settings = format!("n_estimators=20 examples_per_layer=2 min_child_weight=0 {mode}");
        assert!(scores(&train(&problem, &settings), &problem).iter().all(|it| it.is_finite()));
    }
}

#[test]
fn example_10_dropout_shares_the_dropped_weight() {
    let problem = on_grid(REGRESSION, 300);
    let fit =
        |rounds: u32| train(&problem, &format!("n_estimators={rounds} learning_rate=1 dropout=1"));
    assert_near(&weights_of(&fit(2)), &[0.5, 0.5]);
    // Unlike the bias, the latest tree is dropped like any other.
    let three = fit(3);
    assert_near(&weights_of(&three), &[1.0 / 3.0; 3]);
    assert_eq!(three.bias, fit(1).bias);
    // With every earlier tree left out, each round sees the first round's gradients.
    assert!(three.trees.iter().all(|tree| tree.values == three.trees[0].values));
}

#[test]
fn dropout_and_skipping_follow_their_probabilities() {
    let problem = on_grid(REGRESSION, 100);
    let fit = |settings: &str| train(&problem, &format!("n_estimators=200 max_depth=1 {settings}"));
    assert!(fit("dropout=1 skip_dropout=1") == fit(""));
    // A round that drops every tree keeps the total weight; one that skips adds the rate.
    let skipped = weights_of(&fit("dropout=1 skip_dropout=0.3")).iter().sum::<f64>() / 0.1;
    assert!((40.0..80.0).contains(&skipped), "{skipped}");
    let dropped: usize = (0..40)
        .map(|seed| fit(&format!("n_estimators=2 dropout=0.25 random_state={seed}")))
        .filter(|ensemble| ensemble.trees[0].weight < 0.1)
        .count();
    assert!((3..18).contains(&dropped), "{dropped}");
}

#[test]
fn a_tree_that_comes_to_nothing_takes_no_weight() {
    // A round that draws only the second feature finds no split.
    let problem =
        regression(&[vec![0.0, 0.0, 1.0, 1.0], vec![0.0, 1.0, 0.0, 1.0]], &[0.0, 0.0, 1.0, 1.0]);
    let ensemble = train(&problem, "n_estimators=20 dropout=1 colsample_bytree=0.5");
    assert!((2..20).contains(&ensemble.trees.len()));
    assert_near(&[weights_of(&ensemble).iter().sum()], &[0.1]);
}

#[test]
fn example_11_averaging_tapers_the_last_rounds() {
    let problem = on_grid(REGRESSION, 300);
    let fit =
        |settings: &str| train(&problem, &format!("n_estimators=4 learning_rate=1 {settings}"));
    for (settings, expected) in [
        ("average_last_rounds=2", [1.0, 1.0, 1.0, 0.5]),
        ("average_last_share=0.5", [1.0, 1.0, 1.0, 0.5]),
        ("average_last_share=1", [1.0, 0.75, 0.5, 0.25]),
        ("average_last_rounds=9", [1.0, 0.75, 0.5, 0.25]),
    ] {
        assert_near(&weights_of(&fit(settings)), &expected);
    }
}

#[test]
fn averaging_predicts_the_mean_of_the_last_models() {
    let problem = on_grid(CLASSES, 300);
    let predict = |settings: &str| scores(&train(&problem, settings), &problem);
    let mean =
        (predict("n_estimators=3") + predict("n_estimators=4") + predict("n_estimators=5")) / 3.0;
    assert!(distance(&predict("n_estimators=5 average_last_rounds=3"), &mean) < 1e-9);
}

#[test]
fn the_last_feature_under_the_cap_goes_to_the_largest_gain() {
    let bit = |bit: u32| (0..8).map(|row| f64::from(row >> bit & 1)).collect::<Vec<_>>();
    let columns = [bit(2), bit(1), bit(0)];
    // The root's left child gains a little from the second feature, its right much from the third.
    let problem = regression(&columns, &[0.0, 0.0, 1.0, 1.0, 20.0, 25.0, 20.0, 25.0]);
    let ensemble = train(&problem, &format!("{EXACT} max_features_used=2"));
    assert_eq!(features_of(ensemble.trees[0].splits()), [0, 2].into());
}

#[test]
fn a_tree_that_loses_its_feature_to_the_cap_takes_another() {
    let columns = [vec![0.0, 0.0, 1.0, 1.0], vec![0.0, 1.0, 0.0, 1.0]];
    let targets = vec![columns[0].clone(), vec![0.0, 5.0, 1.0, 6.0]];
    let problem = problem(TARGETS.0, dense(&columns), targets);
    let ensemble = train(&problem, &format!("{EXACT} max_features_used=1"));
    assert_eq!((ensemble.trees.len(), features_used(&ensemble)), (2, 1));
}

#[test]
fn each_class_draws_features_of_its_own() {
    let ensemble = train(&on_grid(CLASSES, 300), "n_estimators=1 colsample_bytree=0.17");
    assert!(features_used(&ensemble) > 1);
}

#[test]
fn dropout_spares_trees_whose_thresholds_the_new_bins_lack() {
    let problem = |seed| on_columns(REGRESSION, &[Draws::new(seed).many(200, Draws::signed)]);
    let warm = sapwood_boost::Start::Warm(train(&problem(1), "n_estimators=1"));
    let fitted = try_fit(&problem(2), "n_estimators=3 dropout=1", warm).unwrap();
    assert_near(&weights_of(&fitted.ensemble), &[0.1, 0.05, 0.05]);
}
