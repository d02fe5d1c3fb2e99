//! The trees, as one `TreeEnsembleRegressor` that reads doubles.

use std::collections::{BTreeMap, BTreeSet};

use sapwood_core::math::power_of_two_below;

use super::graph::{Graph, ML, Value};
use super::inputs::{Feature, doubles};
use super::messages::{Attribute, Tensor, Type};
use crate::{Ensemble, Link, Missing, Rule, Split, Tree};

/// Added to a level's code. ONNX Runtime folds tests for small whole numbers into masks wherever
/// it takes their subtrees for equal, and it compares only the first value of each leaf.
const CODE_SHIFT: f64 = 0.5;

/// The bias and the trees' sums: rows by outputs.
pub(super) fn scores(graph: &Graph, ensemble: &Ensemble, features: &[Feature]) -> Value {
    let (outputs, bias) = (ensemble.outputs(), graph.vector(ensemble.bias.iter().copied()));
    let zeros = |columns| graph.zeros(features[0].tensor(), columns);
    if ensemble.trees.is_empty() {
        return graph.sum(&[zeros(outputs), bias]);
    }
    let (columns, sums) = (Columns::new(ensemble, features), Sums::new(ensemble));
    let mut table = NodeTable::default();
    for (position, tree) in ensemble.trees.iter().enumerate() {
        table.add(position as i64, tree, &columns, &sums);
    }
    let matrix = columns.matrix(graph).unwrap_or_else(|| zeros(1));
    let attributes = table.attributes(sums.parts * outputs);
    let mut total =
        graph.cast(graph.op_in(ML, "TreeEnsembleRegressor", &[matrix], attributes), Type::Double);
    if sums.parts == 2 {
        total = graph.sum(&[0..outputs, outputs..2 * outputs].map(|it| graph.columns(total, it)));
    }
    graph.sum(&[graph.with("Mul", total, sums.unit), bias])
}

/// The operator's results have single precision, and a regression's may cancel against the bias.
/// So its values come in two parts: whole units, whose sum a single holds exactly, and the rest.
struct Sums<'a> {
    ensemble: &'a Ensemble,
    parts: usize,
    /// A power of two in which no sum reaches 2^24.
    unit: f64,
}

impl<'a> Sums<'a> {
    fn new(ensemble: &'a Ensemble) -> Self {
        let largest = |tree: &Tree| {
            tree.values.iter().fold(0.0, |most, it| (tree.weight * it).abs().max(most))
        };
        let reach = ensemble.trees.iter().map(largest).sum::<f64>().clamp(1e-290, f64::MAX);
        let parts = if matches!(ensemble.link, Link::Identity | Link::Sorted) { 2 } else { 1 };
        Self { ensemble, parts, unit: power_of_two_below(reach) / f64::from(1 << 22) }
    }

    /// The operator's outputs that a leaf adds to, with what it adds.
    fn of_leaf(&self, tree: &Tree, node: usize) -> impl Iterator<Item = (usize, f64)> {
        tree.outputs.clone().zip(tree.value(node)).flat_map(move |(output, &value)| {
            let value = self.ensemble.contribution(tree.weight, value) / self.unit;
            let first = if self.parts == 2 { value.round() } else { value };
            [(output, first), (self.ensemble.outputs() + output, value - first)]
                .into_iter()
                .take(self.parts)
        })
    }
}

/// Where the operator finds what a test reads.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    /// The columns of a matrix.
    Matrix(Value),
    /// The same, with NaN in place of zeros.
    WithoutZeros(Value),
    /// The codes of a category.
    Codes(Value),
    /// For a feature of integers, how many of its thresholds each lies above, and whether zero is
    /// missing. That keeps the order of integers that doubles would confuse.
    Ranks(usize, bool),
}

/// One comparison.
struct Test {
    place: (Source, usize),
    mode: &'static str,
    value: f64,
    passes_missing: bool,
}

/// The columns of the operator's input.
struct Columns<'a> {
    features: &'a [Feature],
    /// The ascending thresholds of each feature of integers.
    thresholds: BTreeMap<usize, Vec<i64>>,
    /// Ascending.
    places: Vec<(Source, usize)>,
}

impl<'a> Columns<'a> {
    fn new(ensemble: &Ensemble, features: &'a [Feature]) -> Self {
        let splits = || ensemble.trees.iter().flat_map(Tree::splits);
        let mut thresholds = BTreeMap::<usize, BTreeSet<i64>>::new();
        for split in splits() {
            let feature = split.feature as usize;
            if let (Rule::AtMost(threshold), Feature::Integer(_)) = (&split.rule, features[feature])
            {
                thresholds.entry(feature).or_default().insert(threshold.floor_i64());
            }
        }
        let thresholds =
            thresholds.into_iter().map(|(feature, own)| (feature, Vec::from_iter(own)));
        let mut columns = Self { features, thresholds: thresholds.collect(), places: Vec::new() };
        let places = splits().flat_map(|split| columns.tests(split).0).map(|test| test.place);
        columns.places = Vec::from_iter(BTreeSet::from_iter(places));
        columns
    }

    /// At least one test, and the child of the rows that pass any of them.
    fn tests(&self, split: &Split) -> (Vec<Test>, usize) {
        let (feature, lacks_zeros) = (split.feature as usize, split.missing == Missing::NullOrZero);
        let at_most = |place, value| {
            (vec![Test { place, mode: "BRANCH_LEQ", value, passes_missing: split.missing_left }], 0)
        };
        let equal = |place, value| Test { place, mode: "BRANCH_EQ", value, passes_missing: false };
        let or_never = |mut tests: Vec<Test>, source| {
            tests.extend(tests.is_empty().then(|| equal((source, 0), -1.0)));
            tests
        };
        match (&split.rule, self.features[feature]) {
            (Rule::AtMost(threshold), Feature::Number { matrix, column }) => {
                let source =
                    if lacks_zeros { Source::WithoutZeros(matrix) } else { Source::Matrix(matrix) };
                at_most((source, column), threshold.floor_f64())
            }
            (Rule::AtMost(threshold), _) => {
                let rank =
                    self.thresholds[&feature].partition_point(|&it| it < threshold.floor_i64());
                at_most((Source::Ranks(feature, lacks_zeros), 0), rank as f64)
            }
            (Rule::Levels(set), Feature::Level { codes, levels }) => {
                let mut named: Vec<u32> = set
                    .iter()
                    .copied()
                    .chain(split.missing_left.then_some(levels as u32))
                    .collect();
                let is_inverted = 2 * named.len() > levels + 1;
                if is_inverted {
                    named = (0..=levels as u32)
                        .filter(|code| named.binary_search(code).is_err())
                        .collect();
                }
                let source = Source::Codes(codes);
                let tests =
                    named.into_iter().map(|code| equal((source, 0), f64::from(code) + CODE_SHIFT));
                (or_never(tests.collect(), source), usize::from(is_inverted))
            }
            (Rule::Levels(set), tags) => {
                let source = Source::Matrix(tags.tensor());
                let has =
                    |&code: &u32| Test { mode: "BRANCH_GT", ..equal((source, code as usize), 0.5) };
                (or_never(set.iter().map(has).collect(), source), 0)
            }
        }
    }

    fn matrix(&self, graph: &Graph) -> Option<Value> {
        let block = |places: &[(Source, usize)]| {
            let pick = |matrix| graph.columns(matrix, places.iter().map(|place| place.1));
            let without_zeros = |values, judged| {
                let is_zero =
                    graph.with("LessOrEqual", graph.op("Abs", &[judged]), Missing::ZERO_BAND);
                graph.unless(is_zero, f64::NAN, values)
            };
            match places[0].0 {
                Source::Matrix(matrix) => pick(matrix),
                Source::WithoutZeros(matrix) => {
                    let picked = pick(matrix);
                    without_zeros(picked, picked)
                }
                Source::Codes(codes) => {
                    graph.upright(graph.with("Add", graph.cast(codes, Type::Double), CODE_SHIFT))
                }
                Source::Ranks(feature, lacks_zeros) => {
                    let integers = self.features[feature].tensor();
                    let ranks =
                        doubles(graph, rank(graph, integers, &self.thresholds[&feature]), integers);
                    graph.upright(match lacks_zeros {
                        true => without_zeros(ranks, graph.cast(integers, Type::Double)),
                        false => ranks,
                    })
                }
            }
        };
        let blocks: Vec<Value> = self.places.chunk_by(|a, b| a.0 == b.0).map(block).collect();
        (!blocks.is_empty()).then(|| graph.across("Concat", &blocks))
    }
}

/// How many of the ascending thresholds each integer lies above, by bisection.
fn rank(graph: &Graph, integers: Value, thresholds: &[i64]) -> Value {
    let size = (thresholds.len() + 1).next_power_of_two();
    let padded = thresholds.iter().copied().chain(std::iter::repeat(i64::MAX));
    let table = graph.vector([i64::MIN].into_iter().chain(padded).take(size));
    (0..size.ilog2()).rev().fold(graph.scalar(0_i64), |rank, bit| {
        let next = graph.with("Add", rank, 1_i64 << bit);
        let is_above = graph.op("Greater", &[integers, graph.op("Gather", &[table, next])]);
        graph.op("Where", &[is_above, next, rank])
    })
}

/// The operator's attributes.
#[derive(Default)]
struct NodeTable {
    /// Each node's tree, id, column, children if true and if false, and way for missing values.
    nodes: [Vec<i64>; 6],
    modes: Vec<String>,
    thresholds: Vec<f64>,
    /// The tree, node and output of each value.
    targets: [Vec<i64>; 3],
    values: Vec<f32>,
}

impl NodeTable {
    fn push(&mut self, node: [i64; 6], mode: &str, threshold: f64) {
        self.nodes.iter_mut().zip(node).for_each(|(column, value)| column.push(value));
        self.modes.push(mode.into());
        self.thresholds.push(threshold);
    }

    /// A set of levels becomes a chain of tests that share the child of the rows that pass.
    fn add(&mut self, position: i64, tree: &Tree, columns: &Columns<'_>, sums: &Sums<'_>) {
        let mut last_id = tree.nodes.len() as i64 - 1;
        for (index, node) in tree.nodes.iter().enumerate() {
            let mut id = index as i64;
            let Some(branch) = &node.branch else {
                self.push([position, id, 0, 0, 0, 0], "LEAF", 0.0);
                for (output, value) in sums.of_leaf(tree, index) {
                    let target = [position, id, output as i64];
                    self.targets.iter_mut().zip(target).for_each(|(column, it)| column.push(it));
                    self.values.push(value as f32);
                }
                continue;
            };
            let (tests, side) = columns.tests(&branch.split);
            let [passed, failed] = [side, 1 - side].map(|side| i64::from(branch.children[side]));
            for (at, test) in tests.iter().enumerate() {
                let is_last = at + 1 == tests.len();
                last_id += i64::from(!is_last);
                let next = if is_last { failed } else { last_id };
                let column = columns.places.partition_point(|&place| place < test.place) as i64;
                self.push(
                    [position, id, column, passed, next, test.passes_missing.into()],
                    test.mode,
                    test.value,
                );
                id = next;
            }
        }
    }

    fn attributes(self, outputs: usize) -> Vec<Attribute> {
        let names = [
            "nodes_treeids",
            "nodes_nodeids",
            "nodes_featureids",
            "nodes_truenodeids",
            "nodes_falsenodeids",
            "nodes_missing_value_tracks_true",
            "target_treeids",
            "target_nodeids",
            "target_ids",
        ];
        let columns = names.into_iter().zip(self.nodes.into_iter().chain(self.targets));
        let others = [
            Attribute::int("n_targets", outputs as i64),
            Attribute::strings("nodes_modes", self.modes),
            Attribute::tensor("nodes_values_as_tensor", Tensor::vector(self.thresholds)),
            Attribute::floats("target_weights", self.values),
        ];
        columns.map(|(name, values)| Attribute::ints(name, values)).chain(others).collect()
    }
}
