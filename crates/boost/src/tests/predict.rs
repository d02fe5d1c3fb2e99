//! Compiled prediction against `Tree::partition`, on trees that training would never grow.

use ndarray::{Array1, Array2, s};
use sapwood_core::threads::Threads;
use sapwood_core::{Column, Features, LevelSets, Link, simd};

use super::bins::{awkward_columns, awkward_threshold};
use super::support::*;
use crate::{Branch, Ensemble, Missing, Node, Output, Predictor, Rule, Split, Threshold, Tree};

const LEVELS: u32 = 12;
const OUTPUTS: usize = 3;

/// Three number columns, levels, sets of levels, then sparse columns.
fn random_features(draws: &mut Draws, rows: usize) -> Features<'static> {
    let mut columns = awkward_columns(draws, rows);
    let code = |it: &mut Draws| it.below(LEVELS as usize + 2) as u32;
    columns.push(Column::Levels {
        codes: Array1::from(draws.many(rows, code)).into(),
        levels: LEVELS,
    });
    let sets = (0..rows).map(|row| draws.many(row % 4, code));
    columns.push(Column::LevelSets(LevelSets::new(sets, LEVELS)));
    Features::new(rows, columns, Some(sparse(&mostly_zero(rows, 1)))).unwrap()
}

fn random_split(draws: &mut Draws) -> Split {
    let feature = draws.below(10) as u32;
    let rule = match feature {
        3 | 4 => Rule::Levels((0..LEVELS - 1).filter(|_| draws.chance(0.3)).collect()),
        _ => Rule::AtMost(awkward_threshold(draws)),
    };
    let missing = draws.pick(&[Missing::Null, Missing::Null, Missing::NullOrZero]);
    Split { feature, rule, missing, missing_left: draws.chance(0.5) }
}

fn random_tree(draws: &mut Draws, leaves: usize) -> Tree {
    let leaf = Node { cover: 1.0, gain: 0.0, branch: None };
    let (mut nodes, mut open, is_chain) = (vec![leaf.clone()], vec![0], draws.chance(0.3));
    while open.len() < leaves {
        let from_end = draws.below(if is_chain { open.len().min(2) } else { open.len() });
        let parent: u32 = open.swap_remove(open.len() - 1 - from_end);
        let mut children = [nodes.len() as u32, nodes.len() as u32 + 1];
        children.rotate_left(draws.below(2));
        nodes[parent as usize].branch = Some(Branch { split: random_split(draws), children });
        nodes.extend([leaf.clone(), leaf.clone()]);
        open.extend(children);
    }
    let (start, end) = draws.pick(&[(0, 1), (0, 1), (0, 1), (2, 3), (1, 3), (0, OUTPUTS)]);
    let values = draws.many(nodes.len() * (end - start), Draws::signed);
    Tree { round: 0, weight: draws.uniform(), outputs: start..end, nodes, values }
}

fn random_ensemble(draws: &mut Draws, sizes: &[usize], link: Link) -> Ensemble {
    let trees = sizes.iter().map(|&leaves| random_tree(draws, leaves)).collect();
    let bias = draws.many(OUTPUTS, Draws::signed);
    let ensemble = Ensemble { features: 10, bias, link, grid: 2f64.powi(-42), trees };
    ensemble.validate(|feature| matches!(feature, 3 | 4).then_some(LEVELS)).unwrap();
    ensemble
}

/// Each row's leaves and raw scores.
fn plain(ensemble: &Ensemble, features: &Features<'_>) -> (Array2<u32>, Array2<f64>) {
    let mut leaves = Array2::zeros((features.rows(), ensemble.trees.len()));
    let mut scores = Array2::<f64>::zeros((features.rows(), OUTPUTS));
    for (index, tree) in ensemble.trees.iter().enumerate() {
        for (row, leaf) in tree.partition(features).unwrap().into_iter().enumerate() {
            leaves[[row, index]] = leaf;
            for (output, &value) in tree.outputs.clone().zip(tree.value(leaf as usize)) {
                scores[[row, output]] += ensemble.contribution(tree.weight, value);
            }
        }
    }
    (leaves, scores + Array1::from(ensemble.bias.clone()))
}

fn predicted(predictor: &Predictor, features: &Features<'_>) -> (Array2<u32>, Array2<f64>) {
    (predictor.apply(features).unwrap(), predictor.predict(features, Output::Raw).unwrap())
}

fn assert_every_way_matches(ensemble: &Ensemble, features: &Features<'_>, case: &str) {
    let (expected, mut predictor) = (plain(ensemble, features), Predictor::new(ensemble));
    assert!(Threads::Exactly(3).install(|| predicted(&predictor, features)) == expected, "{case}");
    for (name, level) in simd::levels() {
        for sliced_from in [1, usize::MAX] {
            (predictor.level, predictor.sliced_from) = (level, sliced_from);
            let found = predicted(&predictor, features);
            assert!(found == expected, "{name}, sliced from {sliced_from}, {case}");
        }
    }
}

#[test]
fn slices_and_walks_match_partitioning() {
    let mut draws = Draws::new(1);
    let shapes = [
        vec![],
        vec![1, 1],
        vec![2],
        [1, 2, 3, 8, 9, 64, 255, 256].repeat(5),
        vec![257, 5, 3000, 4000, 7],
    ];
    for (sizes, rows) in shapes.iter().flat_map(|it| [0, 1, 65, 512, 1300].map(|rows| (it, rows))) {
        let ensemble = random_ensemble(&mut draws, sizes, Link::Identity);
        let features = random_features(&mut draws, rows);
        assert_every_way_matches(&ensemble, &features, &format!("{rows} rows, {sizes:?}"));
    }
}

/// Gives every layer of a tree that has all its nodes one split.
fn oblivious_tree(draws: &mut Draws, depth: u32, split: impl Fn(&mut Draws) -> Split) -> Tree {
    let (mut tree, splits) = (random_tree(draws, 1 << depth), draws.many(depth as usize, split));
    for (node, at) in tree.nodes.iter_mut().zip(1u32..) {
        let split = splits.get(at.ilog2() as usize).cloned();
        node.branch = split.map(|split| Branch { split, children: [2 * at - 1, 2 * at] });
    }
    tree
}

#[test]
fn fans_and_oblivious_trees_match_partitioning() {
    const WIDTH: usize = 300;
    let mut draws = Draws::new(5);
    let value = |it: &mut Draws| if it.chance(0.02) { f64::NAN } else { it.signed() };
    let matrix = Array2::from_shape_fn((70, WIDTH), |_| value(&mut draws));
    let features = Features::from(matrix.view());
    // The last two have more thresholds on a feature, and more features, than a byte can name.
    for (depth, width) in [(0, 5), (1, 5), (2, 70), (3, 9), (6, 200), (8, 250), (8, 2), (9, WIDTH)]
    {
        let split = |it: &mut Draws| Split {
            feature: it.below(width) as u32,
            rule: Rule::AtMost(Threshold::Float(it.signed())),
            missing: Missing::Null,
            missing_left: it.chance(0.5),
        };
        for is_oblivious in [true, false] {
            let mut trees = draws.many(100, |it| oblivious_tree(it, depth, split));
            for tree in trees.iter_mut().filter(|_| !is_oblivious) {
                if draws.chance(0.3) {
                    *tree = random_tree(&mut draws, depth as usize + 1);
                }
                let branches = tree.nodes.iter_mut().flat_map(|node| &mut node.branch);
                branches.for_each(|branch| branch.split = split(&mut draws));
            }
            let ensemble = Ensemble {
                features: WIDTH,
                trees,
                ..random_ensemble(&mut draws, &[], Link::Identity)
            };
            assert_every_way_matches(&ensemble, &features, &format!("{depth} deep, {width} wide"));
        }
    }
}

#[test]
fn large_sets_of_levels_are_answered_from_a_table() {
    const MANY: u32 = 300;
    let mut draws = Draws::new(4);
    let mut ensemble = random_ensemble(&mut draws, &[90; 8], Link::Identity);
    let nodes = ensemble.trees.iter_mut().flat_map(|tree| &mut tree.nodes);
    for split in nodes.filter_map(|node| Some(&mut node.branch.as_mut()?.split)) {
        if let Rule::Levels(set) = &mut split.rule {
            let share = draws.pick(&[0.0, 0.2, 0.5]);
            *set = (0..MANY - 9).filter(|_| draws.chance(share)).collect();
        }
    }
    let (small, code) = (random_features(&mut draws, 700), |it: &mut Draws| it.below(310) as u32);
    let mut columns = small.columns().to_vec();
    columns[3] = Column::Levels { codes: Array1::from(draws.many(700, code)).into(), levels: MANY };
    let sets = (0..700).map(|row| draws.many(row % 4, code));
    columns[4] = Column::LevelSets(LevelSets::new(sets, MANY));
    let features = Features::new(700, columns, small.sparse().cloned()).unwrap();
    for features in [features.clone(), features.with_absent_missing()] {
        assert_every_way_matches(&ensemble, &features, "large sets");
    }
}

#[test]
fn trees_at_and_past_the_limit_of_slicing_are_predicted() {
    let mut draws = Draws::new(2);
    for leaves in [1 << 16, (1 << 16) + 1] {
        let ensemble = random_ensemble(&mut draws, &[leaves], Link::Identity);
        let (features, mut predictor) =
            (random_features(&mut draws, 300), Predictor::new(&ensemble));
        if leaves == 1 << 16 {
            predictor.sliced_from = 1;
        }
        assert!(predicted(&predictor, &features) == plain(&ensemble, &features), "{leaves}");
    }
}

#[test]
fn a_row_gets_the_same_bits_alone_or_in_a_batch() {
    let mut draws = Draws::new(3);
    let matrix = Array2::from_shape_fn((600, 10), |_| 20.0 * draws.signed());
    for link in [Link::Identity, Link::Logistic, Link::Softmax, Link::Log] {
        let mut ensemble = random_ensemble(&mut draws, &[30; 20], link);
        for branch in
            ensemble.trees.iter_mut().flat_map(|tree| &mut tree.nodes).flat_map(|it| &mut it.branch)
        {
            branch.split.rule = Rule::AtMost(awkward_threshold(&mut draws));
        }
        let mut predictor = Predictor::new(&ensemble);
        let batch = predictor.predict(&matrix.view().into(), Output::Linked).unwrap();
        for (name, level) in simd::levels() {
            predictor.level = level;
            for rows in (0..600).map(|row| s![row..=row, ..]).chain([s![7..590, ..]]) {
                let part = predictor.predict(&matrix.slice(rows).into(), Output::Linked).unwrap();
                assert_eq!(part, batch.slice(rows), "{name}, {link:?}");
            }
        }
    }
}
