use std::time::Instant;

use ndarray::{Array1, Array2, Axis};
use sapwood_core::loss::Loss;
use sapwood_core::random::{Key, Purpose};
use sapwood_core::threads::Threads;
use sapwood_core::{Cancel, Column, Error, Features, Labels, LevelSets, SparseRows, SparseValues};

use crate::input::number;
use crate::matrix::Matrix;
use crate::product::Product;
use crate::{Fitted, Layer, Network, Settings, Start, Training, fit};

const ROWS: usize = 2000;

fn draw(stream: u64, row: usize) -> f64 {
    Key::new(stream, Purpose::RowSample).uniform(row as u64)
}

/// Two numbers (one with gaps), a time, a category, tags and five sparse features.
fn mixed_rows(rows: std::ops::Range<usize>) -> Features<'static> {
    let each = |of: fn(usize) -> f64| Array1::from_iter(rows.clone().map(of));
    let tags = rows.clone().map(|row| (0..3).filter(move |&tag| draw(5 + tag as u64, row) < 0.4));
    let columns = vec![
        Column::F64(each(|row| 4.0 * draw(0, row) - 2.0).into()),
        Column::F32(each(|row| (draw(1, row) - 0.1).sqrt()).mapv(|it| it as f32).into()),
        Column::I64(each(|row| draw(2, row) * 1e15).mapv(|it| (1 << 60) + it as i64).into()),
        Column::Levels {
            codes: each(|row| 5.0 * draw(3, row)).mapv(|it| it as u32).into(),
            levels: 4,
        },
        Column::LevelSets(LevelSets::new(tags, 3)),
    ];
    let indices = Vec::from_iter(rows.clone().map(|row| (5.0 * draw(4, row)) as u32));
    let values = SparseValues::F64(rows.clone().map(|row| 10.0 * draw(9, row)).collect());
    let sparse = SparseRows::new(5, (0..=rows.len()).collect(), indices.into(), values);
    Features::new(rows.len(), columns, Some(sparse.unwrap())).unwrap()
}

pub fn mixed_features(rows: usize) -> Features<'static> {
    mixed_rows(0..rows)
}

/// A sum of one straight term from every kind of feature.
fn additive(features: &Features<'_>, row: usize) -> f64 {
    let [first, gappy, _, Column::Levels { codes, .. }, Column::LevelSets(tags)] =
        features.columns()
    else {
        unreachable!()
    };
    let sparse = features.sparse().unwrap().row(row).filter(|it| it.0 == 2).map(|it| it.1 / 5.0);
    let gappy = number(gappy, row);
    number(first, row)
        + if gappy.is_nan() { -2.0 } else { gappy }
        + [0.0, 1.0, -1.0, 0.5, 2.0][codes[row] as usize]
        + f64::from(tags.row(row).contains(&1))
        + sparse.sum::<f64>()
}

fn curved(features: &Features<'_>, row: usize) -> f64 {
    let first = number(&features.columns()[0], row);
    additive(features, row) * first + (3.0 * first).sin()
}

pub struct Problem {
    features: Features<'static>,
    pub labels: Labels<'static>,
    loss: Loss,
    outputs: usize,
    pub all: Vec<u32>,
    cancel: Cancel,
}

impl Problem {
    pub fn new(
        features: Features<'static>,
        labels: Labels<'static>,
        loss: Loss,
        outputs: usize,
    ) -> Self {
        let all = (0..features.rows() as u32).collect();
        Self { features, labels, loss, outputs, all, cancel: Cancel::default() }
    }

    fn of(loss: Loss, outputs: usize, target: impl Fn(&Features<'_>, usize) -> f64) -> Self {
        let features = mixed_features(ROWS);
        let labels = Labels::new(Vec::from_iter((0..ROWS).map(|row| target(&features, row))));
        Self::new(features, labels, loss, outputs)
    }

    pub fn training(&self) -> Training<'_> {
        let (held_out, rows) = self.all.split_at(self.all.len() / 4);
        let Self { features, labels, loss, cancel, .. } = self;
        let (outputs, start) = (self.outputs, Start::Fresh);
        Training { features, labels, loss, outputs, rows, held_out, start, deadline: None, cancel }
    }

    fn fit(&self, settings: &Settings) -> Fitted {
        fit(&self.training(), settings).unwrap()
    }
}

fn small() -> Settings {
    Settings { hidden: vec![32, 32], epochs: 20, dropout: 0.02, ..Settings::mlp(ROWS, 10) }
}

fn linear() -> Settings {
    Settings { epochs: 30, ..Settings::linear(ROWS) }
}

/// The share of the first loss that is left.
fn left(fitted: &Fitted) -> f64 {
    fitted.history[fitted.epochs] / fitted.history[0]
}

#[test]
fn the_product_matches_plain_loops_at_every_level() {
    for (rows, depth, columns) in [(1, 1, 1), (5, 7, 17), (13, 33, 113), (6, 3, 48)] {
        let fill = |rows, columns| {
            Matrix::from_fn(rows, columns, |a, b| ((a * 7 + b * 3) % 11) as f32 - 5.0)
        };
        let (left, right) = (fill(rows, depth), fill(depth + 1, columns));
        let sum = |row, column: usize| {
            (0..depth).map(|it| left.row(row)[it] * right.row(it)[column]).sum::<f32>()
        };
        let mut transposed = Matrix::zeros(depth, rows);
        transposed.transpose_from(&left);
        for (name, level) in sapwood_core::simd::levels() {
            let mut into = Matrix::zeros(rows, columns);
            let plain = Product::plain(&left, &right, rows, depth);
            Product { left: &transposed, is_left_transposed: true, ..plain }
                .write(level, &mut into);
            assert_eq!(into, Matrix::from_fn(rows, columns, sum), "{name}");
            Product { has_bias: true, is_rectified: true, ..plain }.write(level, &mut into);
            let unit = |row, column| (sum(row, column) + right.row(depth)[column]).max(0.0);
            assert_eq!(into, Matrix::from_fn(rows, columns, unit), "{name}");
        }
    }
}

#[test]
fn a_linear_model_finds_a_term_in_every_kind_of_feature() {
    let fitted = Problem::of(Loss::SquaredError, 1, additive).fit(&linear());
    assert!(fitted.network.is_linear() && left(&fitted) < 0.02, "{}", left(&fitted));
}

#[test]
fn the_ridge_penalty_shrinks_a_slope_as_its_formula_says() {
    let features = Features::new(ROWS, mixed_features(ROWS).columns()[..1].to_vec(), None).unwrap();
    let targets = Vec::from_iter((0..ROWS).map(|row| number(&features.columns()[0], row)));
    let problem = Problem::new(features, Labels::new(targets.clone()), Loss::SquaredError, 1);
    let fitted = problem.fit(&Settings { l2: 1500.0, patience: None, ..linear() });
    let slope = (fitted.held_out[(0, 0)] - fitted.held_out[(1, 0)]) / (targets[0] - targets[1]);
    assert!((slope - 0.5).abs() < 0.02, "{slope}");
}

#[test]
fn a_perceptron_learns_what_a_linear_model_cannot_with_every_loss() {
    type Target = fn(f64) -> f64;
    let cases: [(Loss, usize, Target); 8] = [
        (Loss::SquaredError, 1, |it| 1e9 + 1e6 * it),
        (Loss::Absolute, 1, |it| 1e-9 * it),
        (Loss::Huber(0.5), 1, |it| it),
        (Loss::Quantile(vec![0.1, 0.9]), 2, |it| it),
        (Loss::Tweedie(1.0), 1, |it| 1e6 * (it / 4.0).exp()),
        (Loss::Tweedie(2.0), 1, |it| 1e-6 * (it / 4.0).exp()),
        (Loss::Logistic, 1, |it| f64::from(it > 1.0)),
        (Loss::Softmax, 4, |it| it.clamp(0.0, 2.0).floor()),
    ];
    for (loss, outputs, target) in cases {
        let problem = Problem::of(loss, outputs, |features, row| target(curved(features, row)));
        let (deep, flat) = (left(&problem.fit(&small())), left(&problem.fit(&linear())));
        assert!(deep < 0.5 * flat && flat < 1.0, "{:?}: {deep} {flat}", problem.loss);
    }
}

#[test]
fn results_depend_on_the_seed_alone_and_rows_on_nothing_else() {
    let problem = Problem::of(Loss::SquaredError, 1, curved);
    for settings in [small(), linear()].map(|it| Settings { epochs: 2, ..it }) {
        let fitted = problem.fit(&settings);
        assert_eq!(Threads::Exactly(3).install(|| problem.fit(&settings)).network, fitted.network);
        assert_ne!(problem.fit(&Settings { seed: 1, ..settings }).network, fitted.network);
        let all =
            Threads::Exactly(3).install(|| fitted.network.predict(&problem.features)).unwrap();
        assert_eq!(all.view().split_at(Axis(0), ROWS / 4).0, fitted.held_out);
        for row in [0, 97, ROWS - 1] {
            assert_eq!(
                fitted.network.predict(&mixed_rows(row..row + 1)).unwrap().row(0),
                all.row(row)
            );
        }
    }
}

#[test]
fn held_out_and_weightless_rows_teach_nothing() {
    let settings = Settings { epochs: 2, patience: None, ..small() };
    let mut problem = Problem::of(Loss::SquaredError, 1, curved);
    let expected = problem.fit(&settings).network;
    problem.labels.targets[0].to_mut()[..ROWS / 4].fill(1e6);
    assert_eq!(problem.fit(&settings).network, expected);
    problem.labels.weights =
        Some((0..ROWS).map(|row| f64::from(row >= ROWS / 4) * 1500.0).collect());
    let training = Training { rows: &problem.all, held_out: &[], ..problem.training() };
    assert_eq!(fit(&training, &settings).unwrap().network, expected);
}

#[test]
fn weights_and_offsets_shift_the_fit() {
    let mut problem =
        Problem::of(Loss::SquaredError, 1, |it, row| curved(it, row) + (row % 2) as f64);
    problem.labels.offsets = vec![(0..ROWS).map(|row| curved(&problem.features, row)).collect()];
    problem.labels.weights = Some((0..ROWS).map(|row| [1e-9, 9e-9][row % 2]).collect());
    let scores = problem.fit(&Settings { patience: None, ..linear() }).held_out;
    assert!((scores.mean().unwrap() - 0.9).abs() < 0.02 && scores.std(0.0) < 0.1);
}

#[test]
fn early_stopping_keeps_the_best_epoch_and_a_replay_finds_it_again() {
    let problem =
        Problem::of(Loss::SquaredError, 1, |it, row| additive(it, row) + 10.0 * draw(20, row));
    let settings = Settings { epochs: 200, patience: Some(3), ..small() };
    let fitted = problem.fit(&settings);
    assert_eq!(fitted.history.len(), fitted.epochs + 4);
    assert!(fitted.history.iter().all(|&loss| loss >= fitted.history[fitted.epochs]));
    let training = Training { held_out: &[], ..problem.training() };
    let (epochs, stop_after) = (fitted.planned_epochs, Some(fitted.epochs));
    let replay = Settings { epochs, stop_after, patience: None, ..settings };
    assert_eq!(fit(&training, &replay).unwrap().network, fitted.network);
}

#[test]
fn a_grown_network_starts_with_the_earlier_scores() {
    let problem = Problem::of(Loss::SquaredError, 1, curved);
    let earlier = problem.fit(&Settings { epochs: 3, ..small() });
    let training = Training { start: Start::Continue(&earlier.network), ..problem.training() };
    for settings in [small().deepened(), small().widened(), small().widened().deepened()] {
        let settings = Settings { epochs: 5, ..settings };
        let untrained =
            fit(&training, &Settings { stop_after: Some(0), ..settings.clone() }).unwrap();
        assert_eq!(untrained.held_out, earlier.held_out);
        let grown = fit(&training, &settings).unwrap();
        assert!(left(&grown) < 0.9 && grown.network.hidden() == settings.hidden);
        assert!(grown.network.complexity(ROWS) > earlier.network.complexity(ROWS));
    }
    let renewed = Training { start: Start::NewHead(&earlier.network), ..training };
    assert_eq!(fit(&renewed, &small()).unwrap().history[0], earlier.history[0]);
    let narrower = Settings { hidden: vec![32, 16], ..small() };
    assert!(matches!(fit(&training, &narrower), Err(Error::Parameter { .. })));
}

#[test]
fn deadlines_cancelling_divergence_and_bad_settings_are_reported() {
    let problem = Problem::of(Loss::SquaredError, 1, curved);
    let late = Training { deadline: Some(Instant::now()), ..problem.training() };
    let fitted = fit(&late, &small()).unwrap();
    assert!(fitted.is_cut_short && fitted.epochs == 0 && fitted.held_out.nrows() == ROWS / 4);
    let message =
        |training: &Training<'_>, settings| fit(training, &settings).unwrap_err().to_string();
    let training = problem.training();
    assert!(message(&training, Settings { learning_rate: 1e4, ..small() }).contains("diverged"));
    assert!(message(&training, Settings { dropout: 1.0, ..small() }).contains("`dropout`"));
    assert!(message(&Training { loss: &Loss::Cox, ..training }, small()).contains("survival"));
    let codes = Array1::from_iter(0..ROWS as u32).into();
    let vast = Features::new(ROWS, vec![Column::Levels { codes, levels: 1 << 24 }], None).unwrap();
    assert!(message(&Training { features: &vast, ..training }, small()).contains("the limit"));
    problem.cancel.request();
    assert_eq!(message(&training, small()), "interrupted");
}

#[test]
fn constant_infinite_and_huge_values_give_finite_scores() {
    let odd = [f64::INFINITY, f64::NEG_INFINITY, f64::MAX, f64::MIN, f64::NAN, 0.0, -0.0, 5e-324];
    let values = Array2::from_shape_fn((64, 4), |(row, column)| {
        [odd[row % 8], odd[row % 2], odd[5 + row % 3], 1.0][column]
    });
    for columns in [0..4, 3..4] {
        let columns = columns.map(|it| Column::F64(values.column(it).to_owned().into()));
        let features = Features::new(64, columns.collect(), None).unwrap();
        let labels = Labels::new(Vec::from_iter((0..64).map(f64::from)));
        let problem = Problem::new(features, labels, Loss::SquaredError, 1);
        for settings in [small(), linear()] {
            let network = problem.fit(&Settings { patience: None, ..settings }).network;
            assert!(
                network
                    .predict(&problem.features)
                    .unwrap()
                    .iter()
                    .all(|it| (-64.0..128.0).contains(it))
            );
        }
    }
}

#[test]
fn explanations_add_up_and_find_the_terms() {
    let problem = Problem::of(Loss::SquaredError, 1, additive);
    for (settings, tolerance) in [(linear(), 0.05), (small(), 0.3)] {
        let network = problem.fit(&settings).network;
        let mut values = Array2::<f64>::zeros((200, problem.features.count()));
        let add = |row, feature, parts: &[f64]| values[(row, feature)] += parts[0];
        network.explain(&problem.features, 0..200, 2, add).unwrap();
        let scores = network.predict(&problem.features).unwrap();
        for (row, values) in values.outer_iter().enumerate() {
            assert!((values.sum() + network.base_values()[0] - scores[(row, 0)]).abs() < 1e-12);
            let first = number(&problem.features.columns()[0], row);
            assert!((values[0] - first).abs() < tolerance && values[2].abs() < tolerance);
        }
    }
}

#[test]
fn parts_that_do_not_fit_together_are_refused() {
    let problem = Problem::of(Loss::SquaredError, 1, curved);
    let network = problem.fit(&Settings { epochs: 1, ..small() }).network;
    let faults: [fn(&mut Network); 6] = [
        |it| it.inputs.truncate(2),
        |it| it.inputs[0].table.truncate(3),
        |it| it.inputs[3].table[0] = f32::NAN,
        |it| it.layers.truncate(2),
        |it| it.layers.clear(),
        |it| it.scale.clear(),
    ];
    for fault in faults {
        let mut broken = network.clone();
        fault(&mut broken);
        assert!(Network::new(broken.inputs, broken.layers, broken.bias, broken.scale).is_err());
    }
    assert!(Layer::new(3, &[0.0; 7]).is_err());
    assert!(network.predict(&Array2::<f64>::zeros((2, 10)).view().into()).is_err());
}
