//! Random trees and rows, against Shapley's definition.

use ndarray::{Array1, Array2, Axis, s};
use sapwood_core::random::{Key, Purpose};
use sapwood_core::threads::Threads;
use sapwood_core::{
    Cancel, Column, Error, Features, LevelSets, Link, SparseRows, SparseValues, simd,
};

use super::*;
use crate::{Branch, Ensemble, Missing, Node, Output, Predictor, Rule, Split, Threshold, Tree};

/// Features 0 and 1 are numbers of one column, 2 has levels, 3 has sets, and the rest are sparse.
const FEATURES: usize = 7;
const COLUMNS: usize = FEATURES - 1;
const OUTPUTS: usize = 3;

fn column_of(feature: usize) -> usize {
    feature.saturating_sub(1)
}

struct Draws(Key, u64);

impl Draws {
    fn new(seed: u64) -> Self {
        Self(Key::new(seed, Purpose::Permutation), 0)
    }

    fn below(&mut self, end: usize) -> usize {
        self.1 += 1;
        self.0.bits(self.1) as usize % end
    }

    fn number(&mut self) -> f64 {
        [-2.0, -1.0, 0.0, 0.0, 1.0, 2.0, 3.0, f64::NAN][self.below(8)]
    }

    fn rows(&mut self, rows: usize, features: usize) -> Features<'static> {
        let mut numbers = || Column::F64(Array1::from_shape_fn(rows, |_| self.number()).into());
        let mut columns = vec![numbers(), numbers()];
        let codes = Array1::from_shape_fn(rows, |_| self.below(5) as u32).into();
        columns.push(Column::Levels { codes, levels: 4 });
        let sets = (0..rows).map(|_| [self.below(8) as u32, self.below(8) as u32]);
        columns.push(Column::LevelSets(LevelSets::new(sets, 4)));
        let (mut offsets, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
        for _ in 0..rows {
            indices.extend((0..features as u32 - 4).filter(|_| self.below(2) == 0));
            values.resize_with(indices.len(), || self.number());
            offsets.push(indices.len());
        }
        let values = SparseValues::F64(values.into());
        let sparse = SparseRows::new(features - 4, offsets.into(), indices.into(), values);
        Features::new(rows, columns, sparse.ok()).unwrap()
    }

    fn split(&mut self, feature: usize) -> Split {
        let rule = match feature {
            2 | 3 => Rule::Levels((0..4).filter(|_| self.below(2) == 0).collect()),
            _ => Rule::AtMost(Threshold::Float(self.below(5) as f64 - 2.0)),
        };
        let missing = [Missing::Null, Missing::NullOrZero][self.below(2)];
        Split { feature: feature as u32, rule, missing, missing_left: self.below(2) == 0 }
    }

    /// Splits the leaf and on the feature that `choose` gives. A third of the leaves are empty.
    fn tree(
        &mut self,
        splits: usize,
        choose: impl Fn(&mut Self, &[Node]) -> (usize, usize),
    ) -> Tree {
        let leaf = Node { cover: 0.0, gain: 0.0, branch: None };
        let mut nodes = vec![leaf.clone()];
        for _ in 0..splits {
            let (node, feature) = choose(self, &nodes);
            let children = [0, 1].map(|side| nodes.len() as u32 + side);
            nodes[node].branch = Some(Branch { split: self.split(feature), children });
            nodes.extend([leaf.clone(), leaf.clone()]);
        }
        for node in (0..nodes.len()).rev() {
            nodes[node].cover = match &nodes[node].branch {
                Some(branch) => branch.children.iter().map(|&it| nodes[it as usize].cover).sum(),
                None => (self.below(3) * (1 + self.below(500))) as f64,
            };
        }
        let outputs = [0..OUTPUTS, 0..1, 1..OUTPUTS][self.below(3)].clone();
        let values = (0..nodes.len() * outputs.len()).map(|_| self.below(2001) as f64 / 1e3 - 1.0);
        let values = values.collect();
        Tree { round: 0, weight: 0.3 * (1 + self.below(3)) as f64, outputs, nodes, values }
    }

    fn ensemble(&mut self) -> Ensemble {
        let anywhere = |draws: &mut Self, nodes: &[Node]| {
            let leaves: Vec<_> =
                (0..nodes.len()).filter(|&it| nodes[it].branch.is_none()).collect();
            (leaves[draws.below(leaves.len())], draws.below(FEATURES))
        };
        ensemble_of([9, 0, 1, 30, 4].map(|splits| self.tree(splits, anywhere)).into(), FEATURES)
    }
}

fn ensemble_of(trees: Vec<Tree>, features: usize) -> Ensemble {
    let (bias, grid) = (vec![0.5, -1.0, 2.0], 1.0 / 4096.0);
    let ensemble = Ensemble { features, bias, link: Link::Identity, grid, trees };
    ensemble.validate(|feature| matches!(feature, 2 | 3).then_some(4)).unwrap();
    ensemble
}

/// A row's expected scores when only the columns in the bit set `known` are.
fn worth(ensemble: &Ensemble, features: &Features<'_>, row: usize, known: usize) -> Array1<f64> {
    let mut scores = Array1::from(ensemble.bias.clone());
    for tree in &ensemble.trees {
        let mut pending = vec![(0, 1.0)];
        while let Some((node, reach)) = pending.pop() {
            let Some(Branch { split, children }) = &tree.nodes[node].branch else {
                for (output, &value) in tree.outputs.clone().zip(tree.value(node)) {
                    scores[output] += reach * ensemble.contribution(tree.weight, value);
                }
                continue;
            };
            let left = match tree.nodes[node].cover {
                _ if known >> column_of(split.feature as usize) & 1 == 1 => {
                    f64::from(split.sends_left(features, row))
                }
                0.0 => 0.5,
                cover => tree.nodes[children[0] as usize].cover / cover,
            };
            pending.push((children[0] as usize, reach * left));
            pending.push((children[1] as usize, reach * (1.0 - left)));
        }
    }
    scores
}

/// The mean, over the orders in which the columns may become known, of what `gain` gives for those
/// that precede the bit set `group`.
fn mean_gain(group: usize, gain: impl Fn(usize) -> Array1<f64>) -> Array1<f64> {
    let factorial = |n: u32| (1..=n).map(f64::from).product::<f64>();
    let others = COLUMNS as u32 - group.count_ones();
    let sets = (0..1 << COLUMNS).filter(|set| set & group == 0);
    sets.fold(Array1::zeros(OUTPUTS), |sum, set: usize| {
        let orders = factorial(set.count_ones()) * factorial(others - set.count_ones());
        sum + gain(set) * orders / factorial(others + 1)
    })
}

#[track_caller]
fn assert_close<'a>(
    found: impl IntoIterator<Item = &'a f64>,
    expected: impl IntoIterator<Item = &'a f64>,
) {
    for (found, expected) in found.into_iter().zip(expected) {
        assert!((found - expected).abs() < 1e-11, "{found} is not {expected}");
    }
}

#[test]
fn values_and_interactions_are_shapleys() {
    for seed in 0..20 {
        let mut draws = Draws::new(seed);
        let (ensemble, features) = (draws.ensemble(), draws.rows(40, FEATURES));
        let predictor = Predictor::new(&ensemble);
        let shapley = Shapley::new(&ensemble, &predictor, COLUMNS, column_of);
        let values = shapley.values(&features, &Cancel::default()).unwrap();
        let pairs = shapley.interactions(&features, &Cancel::default()).unwrap();
        assert_close(&pairs.sum_axis(Axis(2)), &values);
        for row in 0..features.rows() {
            let worths = (0..1 << COLUMNS).map(|known| worth(&ensemble, &features, row, known));
            let worths: Vec<_> = worths.collect();
            assert_close(&shapley.base_values(), &worths[0]);
            for column in 0..COLUMNS {
                let gain = |set: usize| &worths[set | 1 << column] - &worths[set];
                assert_close(values.slice(s![row, column, ..]), &mean_gain(1 << column, gain));
                for other in (0..COLUMNS).filter(|&other| other != column) {
                    let joint = |set: usize| (gain(set | 1 << other) - gain(set)) / 2.0;
                    let expected = mean_gain(1 << column | 1 << other, joint);
                    assert_close(pairs.slice(s![row, column, other, ..]), &expected);
                }
            }
        }
    }
}

#[test]
fn the_deepest_trees_add_up() {
    const DEPTH: usize = 63;
    for distinct in [5, 20, DEPTH] {
        let mut draws = Draws::new(distinct as u64);
        let chain = |draws: &mut Draws, nodes: &[Node]| {
            ((nodes.len() - 1).saturating_sub(draws.below(2)), nodes.len() / 2 % distinct)
        };
        let ensemble = ensemble_of((0..4).map(|_| draws.tree(DEPTH, chain)).collect(), DEPTH);
        assert_eq!(ensemble.trees[0].depth(), DEPTH);
        let (features, predictor) = (draws.rows(100, DEPTH), Predictor::new(&ensemble));
        let shapley = Shapley::new(&ensemble, &predictor, DEPTH, |feature| feature);
        let values = shapley.values(&features, &Cancel::default()).unwrap();
        let sums = values.sum_axis(Axis(1)) + Array1::from(shapley.base_values());
        assert_close(&sums, &predictor.predict(&features, Output::Raw).unwrap());
    }
}

#[test]
fn quadrature_is_exact_up_to_its_degree() {
    for count in 1..=40 {
        let points = quadrature::points(count);
        for power in 0..2 * count as i32 {
            let integral: f64 = points.iter().map(|it| it.weight * it.at.powi(power)).sum();
            assert!((integral * f64::from(power + 1) - 1.0).abs() < 1e-12, "{count}, {power}");
        }
    }
}

#[test]
fn threads_and_vector_levels_give_the_same_bits() {
    let mut draws = Draws::new(1);
    let (ensemble, features) = (draws.ensemble(), draws.rows(1100, FEATURES));
    let predictor = Predictor::new(&ensemble);
    let mut shapley = Shapley::new(&ensemble, &predictor, COLUMNS, column_of);
    let both = |shapley: &Shapley<'_>| {
        let cancel = Cancel::default();
        (shapley.values(&features, &cancel), shapley.interactions(&features, &cancel))
    };
    let expected = both(&shapley);
    for (count, (name, level)) in (2..).zip(simd::levels()) {
        shapley.level = level;
        assert!(Threads::Exactly(count).install(|| both(&shapley)) == expected, "{name}");
    }
}

#[test]
fn work_can_be_cancelled_and_huge_results_are_refused() {
    let mut draws = Draws::new(2);
    let (ensemble, features) = (draws.ensemble(), draws.rows(10, FEATURES));
    let (predictor, cancel) = (Predictor::new(&ensemble), Cancel::default());
    cancel.request();
    let shapley = Shapley::new(&ensemble, &predictor, COLUMNS, column_of);
    assert_eq!(shapley.values(&features, &cancel), Err(Error::Cancelled));
    assert!(zeros::<f64, _>((1 << 20, 1 << 20, 1 << 18)).is_err());
}

#[test]
fn substitution_predicts_as_the_changed_rows_do() {
    let mut draws = Draws::new(3);
    let ensemble = draws.ensemble();
    let (own, other) = (draws.rows(50, FEATURES), draws.rows(50, FEATURES));
    let predictor = Predictor::new(&ensemble);
    let scores: Array2<f64> = predictor.predict(&own, Output::Raw).unwrap();
    let backwards: Vec<usize> = (0..50).rev().collect();
    for chosen in [&[0][..], &[5], &[6, 3, 2]] {
        let new = |feature| take_rows(&feature_column(&other, feature), &backwards);
        let column = |it| if chosen.contains(&it) { new(it) } else { feature_column(&own, it) };
        let changed = Features::new(50, (0..FEATURES).map(column).collect(), None).unwrap();
        let substitution = Substitution::new(&ensemble, &own, &scores, chosen).unwrap();
        let found = substitution.scores(chosen.iter().map(|&it| new(it)).collect()).unwrap();
        assert_eq!(found, predictor.predict(&changed, Output::Raw).unwrap());
        assert_ne!(found, scores);
    }
}
