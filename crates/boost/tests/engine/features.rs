//! What is learnt from each kind of feature, and where rows end up.

use ndarray::Array1;
use sapwood_boost::{Ensemble, Output, Predictor, Rule, Threshold, Trainer, Tree};
use sapwood_core::threads::Threads;
use sapwood_core::{Column, Error, LevelSets, MISSING_LEVEL};

use crate::support::*;

const STUMP: &str = "n_estimators=1 max_depth=1 reg_lambda=0 learning_rate=1";

fn stump(column: Column<'static>, target: &[f64]) -> Ensemble {
    train(&problem(REGRESSION.0, table(vec![column]), vec![target.to_vec()]), STUMP)
}

fn predict(ensemble: &Ensemble, column: Column<'static>) -> Vec<f64> {
    Predictor::new(ensemble)
        .predict(&table(vec![column]), Output::Raw)
        .unwrap()
        .into_iter()
        .collect()
}

#[test]
fn missing_values_learn_their_side() {
    let values = || column(vec![1.0, 2.0, f64::NAN]);
    for target in [[0.0, 1.0, 0.0], [0.0, 1.0, 1.0], [0.0, 0.0, 1.0]] {
        assert_near(&predict(&stump(values(), &target), values()), &target);
    }
}

#[test]
fn a_missing_value_that_training_never_met_follows_most_rows() {
    for target in [[0.0, 1.0, 1.0], [1.0, 1.0, 0.0]] {
        let ensemble = stump(column(vec![1.0, 2.0, 3.0]), &target);
        assert_near(&predict(&ensemble, column(vec![f64::NAN])), &[1.0]);
    }
}

#[test]
fn one_split_takes_any_set_of_levels() {
    let codes = Array1::from(vec![0, 1, 2, 3, 4, 5, MISSING_LEVEL]);
    let levels = || Column::Levels { codes: codes.clone().into(), levels: 6 };
    for target in [[0.0, 1.0, 0.0, 1.0, 1.0, 0.0, 0.0], [0.0, 1.0, 0.0, 1.0, 1.0, 0.0, 1.0]] {
        assert_near(&predict(&stump(levels(), &target), levels()), &target);
    }
}

#[test]
fn a_row_counts_under_each_of_its_tags() {
    let tags = || {
        Column::LevelSets(LevelSets::new(
            [&[0, 1][..], &[1, 2], &[0], &[2, 0], &[]].map(<[u32]>::to_vec),
            3,
        ))
    };
    let target = [1.0, 1.0, 0.0, 0.0, 0.0];
    let ensemble = stump(tags(), &target);
    assert_eq!(ensemble.trees[0].splits().next().unwrap().rule, Rule::Levels(vec![1]));
    assert_near(&predict(&ensemble, tags()), &target);
}

#[test]
fn bin_edges_follow_the_weights() {
    let values: Vec<f64> = (0..1000).map(f64::from).collect();
    // Two bins for values leave one threshold, at the weighted median.
    let threshold = |weights: Vec<f64>| {
        let problem = weighted(regression(std::slice::from_ref(&values), &values), weights);
        match train(&problem, &format!("{STUMP} max_bin=3")).trees[0].splits().next().unwrap().rule
        {
            Rule::AtMost(Threshold::Float(threshold)) => threshold,
            ref rule => panic!("{rule:?}"),
        }
    };
    assert!((threshold(vec![1.0; 1000]) - 500.0).abs() < 2.0);
    assert!((threshold(values.iter().map(|value| value + 0.5).collect()) - 707.0).abs() < 2.0);
}

#[test]
fn a_flag_outside_the_sample_for_bins_is_still_split_on() {
    let rows = 400_000;
    let mut flag = vec![0.0; rows];
    for row in [11, 200_000, rows - 1] {
        flag[row] = 1.0;
        assert_near(
            &predict(&stump(column(flag.clone()), &flag), column(vec![0.0, 1.0])),
            &[0.0, 1.0],
        );
        flag[row] = 0.0;
    }
}

#[test]
fn partitioning_resumes_from_each_layer() {
    let problem = mixed(REGRESSION, 10_000, 0, 1);
    let features = &problem.training.features;
    let mut trainer = Trainer::new(&problem, &params("max_depth=4")).unwrap();
    let mut nodes = vec![0; 10_000];
    for _ in 0..4 {
        trainer.grow(None, None).unwrap();
        let tree = trainer.ensemble().trees.remove(0);
        Threads::Exactly(3).install(|| tree.resume_partition(features, &mut nodes)).unwrap();
        assert_eq!(nodes, tree.partition(features).unwrap());
        for (node, index) in tree.nodes.iter().zip(0..).filter(|(node, _)| node.branch.is_none()) {
            assert_eq!(nodes.iter().filter(|&&it| it == index).count() as f64, node.cover);
        }
    }
    let leaves = Predictor::new(&trainer.ensemble()).apply(features).unwrap();
    assert_eq!(leaves.column(0).to_vec(), nodes);
}

#[test]
fn partitioning_is_defined_at_its_edges() {
    let tree = stump(column(vec![0.0, 1.0]), &[0.0, 1.0]).trees.remove(0);
    let features = dense(&[vec![0.0, 1.0]]);
    assert_eq!(tree.partition(&dense(&[vec![]])), Ok(vec![]));

    // A row resumes from its node, even one that it would not have reached.
    let mut nodes = [2, 0];
    tree.resume_partition(&features, &mut nodes).unwrap();
    assert_eq!(nodes, [2, 2]);

    let mut nodes = [0, 3];
    assert!(matches!(tree.resume_partition(&features, &mut nodes), Err(Error::Data(_))));
    assert!(matches!(tree.resume_partition(&features, &mut [0]), Err(Error::Data(_))));
    assert_eq!(nodes, [0, 3]);

    let empty = Tree { nodes: Vec::new(), values: Vec::new(), ..tree };
    empty.resume_partition(&features, &mut nodes).unwrap();
    assert_eq!(nodes, [0, 0]);
}

#[test]
fn a_few_among_many_levels_are_found_at_either_end() {
    let codes: Array1<u32> = (0..4000).map(|row| row % 200).collect();
    let levels = || Column::Levels { codes: codes.clone().into(), levels: 200 };
    for sign in [1.0, -1.0] {
        let target: Vec<f64> = codes.iter().map(|code| sign * f64::from(code % 40 == 7)).collect();
        assert!(distance(&predict(&stump(levels(), &target), levels()), &target) < 1e-5);
    }
}

#[test]
fn a_threshold_lies_midway_between_the_values_of_its_node() {
    // The last two rows are parted from the others first, and have no value from 1 to 8.
    let group = [vec![0.0; 10], vec![1.0; 2]].concat();
    let values: Vec<f64> = (0..10).chain([0, 9]).map(f64::from).collect();
    let target = [vec![0.0; 10], vec![10.0, 12.0]].concat();
    let ensemble = train(&regression(&[group, values], &target), &format!("{STUMP} max_depth=2"));
    let last = ensemble.trees[0].splits().last().unwrap();
    assert_eq!((last.feature, &last.rule), (1, &Rule::AtMost(Threshold::Float(4.5))));
}
