use ndarray::{Array1, Array2, Axis};
use sapwood_core::Cancel;
use sapwood_dense::{Coding, Settings, Start, Training};

use crate::explain::{DependenceOptions, ExplainOptions, ImportanceOptions, Varied};
use crate::table::Scalar;
use crate::*;

const ROWS: usize = 300;

/// `x` is all the same if it is given.
fn table(rows: std::ops::Range<usize>, x: Option<f64>) -> Table<'static> {
    let floats =
        |of: &dyn Fn(usize) -> f64| RawColumn::F64(Array1::from_iter(rows.clone().map(of)).into());
    let own = |row: usize| (row * 37 % 101) as f64 / 50.0;
    let word = |row: usize| Scalar::Text(format!("w{}", row % 20).into());
    let y = |row: usize| own(row) * (row % 20) as f64 / 8.0 + (row % 7) as f64 / 7.0;
    Table::from_columns([
        ("x", floats(&|row| x.unwrap_or(if row % 19 == 0 { f64::NAN } else { own(row) }))),
        ("word", RawColumn::Scalars(rows.clone().map(word).collect())),
        ("z", floats(&|row| (row % 7) as f64)),
        ("constant", floats(&|_| 1.0)),
        ("exposure", floats(&|row| (row % 3) as f64)),
        ("y", floats(&|row| y(row).floor().min(2.0))),
    ])
    .unwrap()
}

fn dataset<'a>(table: &'a Table<'a>) -> Dataset<'a> {
    Dataset::new(table).target("y").offset("exposure")
}

/// The model of some trees alone, and the same with a member of each of these shapes.
fn models(data: Dataset<'_>, task: Task, trees: usize, shapes: &[&[usize]]) -> [Model; 2] {
    let params = Params { n_estimators: Some(3), ..Params::default() };
    let fitted = Fit::new(data.clone()).task(task).params(params).run().unwrap();
    let mut ensemble = fitted.ensemble().clone();
    ensemble.trees.truncate(trees);
    let plain = Model::new(fitted.signature().clone(), ensemble, fitted.record().clone());
    let resolved = data.resolve(plain.signature().usual()).unwrap();
    let encoded = plain.signature().encode(&resolved).unwrap();
    let outputs = plain.ensemble().outputs();
    let training = Training {
        features: &encoded.features,
        labels: &encoded.labels,
        loss: &plain.loss().unwrap(),
        outputs,
        rows: &Vec::from_iter(0..ROWS as u32),
        held_out: &[],
        start: Start::Fresh,
        deadline: None,
        cancel: &Cancel::default(),
    };
    let member = |hidden: &&[usize]| {
        let settings = Settings { hidden: hidden.to_vec(), epochs: 8, ..Settings::mlp(ROWS, 4) };
        let network = sapwood_dense::fit(&training, &settings).unwrap().network;
        let weights = (0..outputs).map(|output| 0.4 + 0.1 * output as f64).collect();
        DenseMember { name: network.describe(), network, weights }
    };
    let mixed = plain.clone().with_dense(shapes.iter().map(member).collect(), &encoded.features);
    [plain, mixed.unwrap()]
}

fn assert_close(first: &Array2<f64>, second: &Array2<f64>) {
    assert_eq!(first.dim(), second.dim());
    assert!((first - second).iter().all(|difference| difference.abs() < 1e-10));
}

#[test]
fn members_add_to_the_trees_on_every_path() {
    let all = table(0..ROWS, None);
    for (task, trees) in
        [(Task::Regression, 3), (Task::Classification, 9), (Task::Classification, 0)]
    {
        let [plain, mixed] = models(dataset(&all), task, trees, &[&[], &[16, 8]]);
        let (raw, features) =
            (mixed.predict_raw(&all).unwrap(), mixed.signature().features(&all).unwrap());
        let add = |sum, it: &DenseMember| {
            sum + it.network.predict(&features).unwrap() * Array1::from(it.weights.clone())
        };
        assert_close(
            &raw,
            &mixed.dense_members().iter().fold(plain.predict_raw(&all).unwrap(), add),
        );
        assert_eq!(mixed.predict_raw(&table(41..42, None)).unwrap().row(0), raw.row(41));
        let alone = mixed.clone().with_threads(Threads::Exactly(1));
        assert_eq!(alone.predict_raw(&all).unwrap(), raw);

        let linked = mixed.predict_proba(&all).unwrap_or_else(|_| raw.clone());
        assert_eq!(linked, mixed.linked(raw.clone()));
        let found =
            mixed.permutation_importance(&dataset(&all), &ImportanceOptions::default()).unwrap();
        let resolved = dataset(&all);
        let resolved = resolved.resolve(mixed.signature().usual()).unwrap();
        let labels = mixed.signature().encode(&resolved).unwrap().labels;
        assert_eq!(found.baseline, found.metric.evaluate(linked.view(), &labels).unwrap());
        assert!(found.importances[(0, 0)] > 0.0 && found.importances[(3, 0)] == 0.0);

        let shares = mixed.feature_importances();
        assert!(
            shares[0] > 0.1 && shares[3] == 0.0 && (shares.iter().sum::<f64>() - 1.0).abs() < 1e-12
        );
        let varied =
            Varied { grid: Some(RawColumn::F64(Array1::from(vec![0.3]).into())), .."x".into() };
        let options = DependenceOptions { raw: true, ..DependenceOptions::default() };
        let average = mixed.partial_dependence(&all, &[varied], &options).unwrap().average;
        let expected =
            mixed.predict_raw(&table(0..ROWS, Some(0.3))).unwrap().mean_axis(Axis(0)).unwrap();
        assert_close(&average.into_dimensionality().unwrap(), &expected.insert_axis(Axis(0)));
    }
}

#[test]
fn explanations_add_up_and_say_whether_they_are_sampled() {
    let (all, options) = (table(0..ROWS, None), ExplainOptions::default());
    for (shapes, is_sampled) in [(&[&[][..]][..], false), (&[&[], &[16], &[16, 8]], true)] {
        let [_, mixed] = models(dataset(&all), Task::Classification, 9, shapes);
        let explained = mixed.explain(&all, &options).unwrap();
        assert_eq!(explained.is_sampled, is_sampled);
        let sums = explained.values.sum_axis(Axis(1)) + &explained.base_values;
        assert_close(&sums, &mixed.predict_raw(&all).unwrap());
        let alone = mixed.explain(&table(41..42, None), &options).unwrap().values;
        assert_eq!(alone.index_axis(Axis(0), 0), explained.values.index_axis(Axis(0), 41));
        match mixed.explain_interactions(&all, &options) {
            Ok(pairs) => {
                let differences = pairs.values.sum_axis(Axis(2)) - &explained.values;
                assert!(!is_sampled && differences.iter().all(|it| it.abs() < 1e-10));
            }
            Err(error) => assert!(is_sampled && error.to_string().contains("MLP")),
        }
    }
}

#[test]
fn sparse_and_dense_tables_stand_for_each_other() {
    let value = |(row, column)| if (row + column) % 3 == 0 { (row % 11 + 1) as f64 } else { 0.0 };
    let matrix = Array2::from_shape_fn((ROWS, 3), value);
    let indices = (0..ROWS).map(|row| (3 - row % 3) as u32 % 3).collect();
    let values = SparseValues::F64(matrix.iter().copied().filter(|&it| it > 0.0).collect());
    let sparse = SparseRows::new(3, (0..=ROWS).collect(), indices, values).unwrap();
    let sparse = Table::from_unnamed(ROWS, Vec::new()).unwrap().with_sparse(sparse).unwrap();
    let (tables, y) = ([sparse, Table::from(matrix.view())], matrix.column(1).to_vec());
    for trained_on in &tables {
        let [_, mixed] =
            models(Dataset::new(trained_on).target(&y), Task::Regression, 0, &[&[], &[8]]);
        let results = tables.each_ref().map(|table| {
            let average =
                mixed.partial_dependence(table, &["x1".into()], &DependenceOptions::default());
            let explained = mixed.explain(table, &ExplainOptions::default()).unwrap();
            (mixed.predict_raw(table).unwrap(), average.unwrap().average, explained.values)
        });
        assert_eq!(results[0], results[1]);
        assert!(results[0].1[[11, 0]] > results[0].1[[0, 0]] + 0.1);
    }
}

#[test]
fn the_file_keeps_members_and_refuses_those_that_do_not_fit() {
    let all = table(0..ROWS, None);
    let [plain, mixed] = models(dataset(&all), Task::Regression, 3, &[&[], &[16, 8]]);
    let loaded = Model::from_bytes(&mixed.to_bytes()).unwrap();
    assert_eq!(loaded.dense_members(), mixed.dense_members());
    assert_eq!(loaded.feature_importances(), mixed.feature_importances());
    let network = &mixed.dense_members()[1].network;

    let with_input = |change: fn(&mut sapwood_dense::Input)| {
        let (mut inputs, mut dense) = (network.inputs().to_vec(), (*mixed.dense).clone());
        change(&mut inputs[1]);
        let (layers, bias, scale) =
            (network.layers().into(), network.bias().into(), network.scale().into());
        dense.members[1].network = Network::new(inputs, layers, bias, scale).unwrap();
        dense
    };
    let mut broken = vec![
        with_input(|input| input.feature = 0),
        with_input(|input| input.feature = 99),
        with_input(|input| input.coding = Coding::Sparse(vec![1.0; 21])),
        with_input(|input| input.coding = Coding::LevelSet(21)),
    ];
    broken.extend([with_input(|_| ()), with_input(|_| ())]);
    broken[4].members[0].weights.push(1.0);
    broken[5].importances.push((99, 0.5));
    for dense in broken {
        let mut model = plain.clone();
        model.dense = dense.into();
        let message = Model::from_bytes(&model.to_bytes()).unwrap_err().to_string();
        assert!(message.contains("is damaged") && message.contains("dense member"), "{message}");
    }
}

#[test]
fn what_needs_trees_alone_is_refused() {
    let all = table(0..ROWS, None);
    let [_, mixed] = models(dataset(&all), Task::Regression, 3, &[&[]]);
    let warm = Fit::new(dataset(&all)).warm_start(&mixed).run().unwrap_err();
    for error in [warm, mixed.export_bytes(ExportFormat::XgBoost).err().unwrap()] {
        assert!(error.to_string().contains("linear or MLP members"), "{error}");
    }
}
