//! Seeded data and short ways to train on it. The crate's own tests share this file.

use std::ops::ControlFlow;

use ndarray::{Array1, Array2};
use sapwood_core::random::{Key, Purpose};
use sapwood_core::{
    Cancel, Column, Features, Labels, LevelSets, MISSING_INTEGER, MISSING_LEVEL, Result,
    SparseRows, SparseValues, Task,
};

use super::engine::{
    Data, Ensemble, Fitted, Output, Params, Predictor, Problem, Start, Stats, Value, fit,
};

pub type Columns = Vec<Vec<f64>>;

/// A task with its number of target columns.
pub type Goal = (Task, usize);
pub const REGRESSION: Goal = (Task::Regression, 1);
pub const BINARY: Goal = (Task::Classification { classes: 2 }, 1);
pub const CLASSES: Goal = (Task::Classification { classes: 5 }, 1);
pub const TARGETS: Goal = (Task::Regression, 3);
pub const LABELS: Goal = (Task::MultiLabel, 2);

/// Every loss with every way of sharing trees between outputs.
pub const STRATEGIES: [(Goal, &str); 8] = [
    (REGRESSION, ""),
    (BINARY, ""),
    (CLASSES, "multiclass=per_class"),
    (CLASSES, "multiclass=diagonal"),
    (CLASSES, "multiclass=full"),
    (TARGETS, "multiclass=per_class"),
    (TARGETS, "multiclass=diagonal"),
    (LABELS, "multiclass=diagonal"),
];

/// A stream of random numbers.
pub struct Draws(Key, u64);

impl Draws {
    pub fn new(seed: u64) -> Self {
        Self(Key::new(seed, Purpose::BinSample).with(u64::MAX), 0)
    }

    pub fn uniform(&mut self) -> f64 {
        self.1 += 1;
        self.0.uniform(self.1)
    }

    /// From -1 to 1.
    pub fn signed(&mut self) -> f64 {
        2.0 * self.uniform() - 1.0
    }

    pub fn below(&mut self, end: usize) -> usize {
        (self.uniform() * end as f64) as usize
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        self.uniform() < probability
    }

    pub fn many<T>(&mut self, count: usize, mut draw: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..count).map(|_| draw(self)).collect()
    }
}

/// Commas make a list, and semicolons a list of lists.
fn parsed(text: &str) -> Value {
    match [';', ','].into_iter().find(|&mark| text.contains(mark)) {
        Some(mark) => Value::List(text.split(mark).map(parsed).collect()),
        None => text.parse().map_or_else(|_| Value::Text(text.into()), Value::Integer),
    }
}

/// Parameters from `name=value` words; a later word wins.
pub fn params(settings: &str) -> Params {
    let mut params = Params::default();
    for (name, value) in settings.split_whitespace().map(|word| word.split_once('=').unwrap()) {
        params.set(name, &parsed(value)).unwrap();
    }
    params
}

pub fn column(values: Vec<f64>) -> Column<'static> {
    Column::F64(Array1::from(values).into())
}

pub fn table(columns: Vec<Column<'static>>) -> Features<'static> {
    Features::new(columns[0].rows(), columns, None).unwrap()
}

pub fn dense(columns: &[Vec<f64>]) -> Features<'static> {
    table(columns.iter().cloned().map(column).collect())
}

pub fn sparse(columns: &[Vec<f64>]) -> SparseRows<'static> {
    let (mut offsets, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
    for row in 0..columns[0].len() {
        for (index, column) in (0..).zip(columns).filter(|(_, column)| column[row] != 0.0) {
            indices.push(index);
            values.push(column[row]);
        }
        offsets.push(indices.len());
    }
    SparseRows::new(columns.len(), offsets.into(), indices.into(), SparseValues::F64(values.into()))
        .unwrap()
}

/// Six columns of whole numbers below 20, so that bins lose nothing. The last two have gaps.
pub fn grid(rows: usize, seed: u64) -> Columns {
    let mut draws = Draws::new(seed);
    let values = |(values, missing): (usize, f64)| {
        draws.many(rows, |it| if it.chance(missing) { f64::NAN } else { it.below(values) as f64 })
    };
    [(20, 0.0), (13, 0.0), (2, 0.0), (7, 0.0), (20, 0.2), (3, 0.4)].map(values).into()
}

/// Noisy targets that depend on every one of `columns`.
pub fn targets((task, count): Goal, columns: &[Vec<f64>]) -> Columns {
    let (rows, mut draws) = (columns[0].len(), Draws::new(99));
    // Other columns get other noise.
    draws.0 = columns[0].iter().fold(draws.0, |key, value| key.with(value.to_bits()));
    let mut signal = |output: usize, row: usize| {
        let term = |(index, column): (usize, &Vec<f64>)| match column[row] {
            value if value.is_nan() => 0.7 - ((index + output) % 2) as f64,
            value => (0.3 * value + (index + 2 * output) as f64).sin(),
        };
        columns.iter().enumerate().map(term).sum::<f64>() + draws.signed()
    };
    let mut target = |output: usize, row: usize| match task {
        Task::Regression => signal(output, row),
        Task::Classification { classes } => {
            sapwood_core::metric::likeliest((0..classes).map(|class| signal(class, row))) as f64
        }
        _ => f64::from(signal(output, row) > 0.0),
    };
    (0..count).map(|output| (0..rows).map(|row| target(output, row)).collect()).collect()
}

pub fn problem(task: Task, features: Features<'static>, targets: Columns) -> Problem<'static> {
    let targets = targets.into_iter().map(Into::into).collect();
    let training = Data { features, labels: Labels { targets, ..Labels::default() } };
    Problem::new(task, training)
}

pub fn regression(columns: &[Vec<f64>], target: &[f64]) -> Problem<'static> {
    problem(Task::Regression, dense(columns), vec![target.to_vec()])
}

pub fn weighted(mut problem: Problem<'static>, weights: Vec<f64>) -> Problem<'static> {
    problem.training.labels.weights = Some(weights.into());
    problem
}

pub fn on_columns(goal: Goal, columns: &[Vec<f64>]) -> Problem<'static> {
    problem(goal.0, dense(columns), targets(goal, columns))
}

pub fn on_grid(goal: Goal, rows: usize) -> Problem<'static> {
    on_columns(goal, &grid(rows, 1))
}

/// Columns that are mostly zero, from nearly empty to half full, with negatives and gaps.
pub fn mostly_zero(rows: usize, seed: u64) -> Columns {
    let mut draws = Draws::new(seed);
    let values = |share: f64| {
        draws.many(rows, |it| match it.uniform() / share {
            1.0.. => 0.0,
            0.9.. => f64::NAN,
            _ => (it.signed() * 40.0).round() / 4.0,
        })
    };
    [0.002, 0.03, 0.1, 0.1, 0.5].map(values).into()
}

/// Every kind of feature, with `extra` more columns of a hundred values.
pub fn mixed(goal: Goal, rows: usize, extra: usize, seed: u64) -> Problem<'static> {
    let mut draws = Draws::new(seed);
    let (mut columns, mut signals) = (Vec::new(), grid(rows, seed));
    columns.extend(signals.iter().cloned().map(column));

    let floats = draws.many(rows, |it| if it.chance(0.1) { f64::NAN } else { 9.0 * it.signed() });
    columns.push(Column::F32(floats.iter().map(|&it| it as f32).collect::<Array1<_>>().into()));
    signals.push(floats);

    let offsets = draws.many(rows, |it| it.below(30) as i64);
    let stamp = |&offset: &i64| if offset == 0 { MISSING_INTEGER } else { (1 << 60) + offset };
    columns.push(Column::I64(offsets.iter().map(stamp).collect::<Array1<_>>().into()));
    signals.push(offsets.iter().map(|&it| it as f64).collect());

    for levels in [5, 400] {
        let code = |it: &mut Draws| (it.uniform() * it.uniform() * f64::from(levels)) as u32;
        let codes = draws.many(rows, |it| if it.chance(0.05) { MISSING_LEVEL } else { code(it) });
        signals.push(codes.iter().map(|&code| f64::from(code % 97) * 7.0).collect());
        columns.push(Column::Levels { codes: Array1::from(codes).into(), levels });
    }

    let tags = draws.many(rows, |it| {
        (0..8).filter(|&tag| it.chance(0.5 / f64::from(tag + 1))).collect::<Vec<u32>>()
    });
    signals.push(tags.iter().map(|tags| f64::from(tags.iter().sum::<u32>())).collect());
    columns.push(Column::LevelSets(LevelSets::new(tags, 8)));

    columns.extend((0..extra).map(|_| column(draws.many(rows, |it| it.below(100) as f64))));
    let entries = mostly_zero(rows, seed + 1);
    let features = Features::new(rows, columns, Some(sparse(&entries))).unwrap();
    signals.extend(entries);
    problem(goal.0, features, targets(goal, &signals))
}

pub fn try_fit(problem: &Problem<'_>, settings: &str, start: Start) -> Result<Fitted> {
    fit(problem, &params(settings), start, &Cancel::default(), &mut |_| ControlFlow::Continue(()))
}

pub fn train(problem: &Problem<'_>, settings: &str) -> Ensemble {
    try_fit(problem, settings, Start::Fresh).unwrap().ensemble
}

/// The raw scores of the training rows.
pub fn scores(ensemble: &Ensemble, problem: &Problem<'_>) -> Array2<f64> {
    Predictor::new(ensemble).predict(&problem.training.features, Output::Raw).unwrap()
}

pub fn weights_of(ensemble: &Ensemble) -> Vec<f64> {
    ensemble.trees.iter().map(|tree| tree.weight).collect()
}

pub fn counters(stats: Stats) -> [u64; 6] {
    let Stats { num_trees, num_layers, active_tree, active_layer, .. } = stats;
    [
        num_trees,
        num_layers,
        active_tree,
        active_layer,
        stats.attempted_trees,
        stats.attempted_layers,
    ]
}

/// One row's gradient, and its Hessian by row, then column.
pub fn derivatives(task: Task, scores: &[f64], targets: &[f64]) -> (Vec<f64>, Columns) {
    let is_softmax = matches!(task, Task::Classification { classes: 3.. });
    let predict = |score: &f64| match task {
        Task::Regression => *score,
        _ if is_softmax => 1.0 / scores.iter().map(|other| (other - score).exp()).sum::<f64>(),
        _ => 1.0 / (1.0 + (-score).exp()),
    };
    let p: Vec<f64> = scores.iter().map(predict).collect();
    let truth = |k: usize| if is_softmax { f64::from(targets[0] == k as f64) } else { targets[k] };
    let second = |j: usize, k: usize| match task {
        Task::Regression => f64::from(j == k),
        _ if is_softmax || j == k => p[j] * (f64::from(j == k) - p[k]),
        _ => 0.0,
    };
    let outputs = || 0..p.len();
    (
        outputs().map(|k| p[k] - truth(k)).collect(),
        outputs().map(|j| outputs().map(|k| second(j, k)).collect()).collect(),
    )
}

/// The largest difference between two lists of one length; infinite if either holds NaN.
pub fn distance<'a>(
    found: impl IntoIterator<Item = &'a f64, IntoIter: ExactSizeIterator>,
    expected: impl IntoIterator<Item = &'a f64, IntoIter: ExactSizeIterator>,
) -> f64 {
    let (found, expected) = (found.into_iter(), expected.into_iter());
    assert_eq!(found.len(), expected.len());
    found.zip(expected).map(|(a, b)| (a - b).abs().min(f64::INFINITY)).fold(0.0, f64::max)
}

#[track_caller]
pub fn assert_near(found: &[f64], expected: &[f64]) {
    assert!(distance(found, expected) < 1e-5, "found {found:?}, expected {expected:?}");
}
