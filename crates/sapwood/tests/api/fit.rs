use std::ops::ControlFlow;

use sapwood::{
    Cancel, Dataset, Ending, Error, Fit, Metric, Model, Params, Prediction, ReadOptions, Table,
    Task,
};

use crate::{ROWS, classification, floats, regression, rounds, trees};

fn metric(model: &Model, table: &Table<'_>, wanted: Metric) -> f64 {
    let metrics = model.evaluate(&Dataset::new(table)).unwrap();
    metrics.into_iter().find(|(metric, _)| *metric == wanted).unwrap().1
}

#[test]
fn models_cross_threads() {
    fn shared<T: Send + Sync>(_: &T) {}
    let table = trees();
    let model = regression(&table, rounds(3)).run().unwrap();
    shared(&model);
    let elsewhere = std::thread::scope(|scope| scope.spawn(|| model.predict(&table)).join());
    assert_eq!(elsewhere.unwrap().unwrap(), model.predict(&table).unwrap());
}

#[test]
fn the_task_follows_the_target() {
    let table = trees();
    let heights = regression(&table, rounds(30)).run().unwrap();
    assert_eq!(heights.task(), Task::Regression);
    assert!(metric(&heights, &table, Metric::R2) > 0.97);
    assert!(heights.predict_proba(&table).is_err());

    let sizes = classification(&table, rounds(30)).run().unwrap();
    assert_eq!(sizes.task(), Task::Classification);
    assert!(metric(&sizes, &table, Metric::Accuracy) > 0.95);
    let probabilities = sizes.predict_proba(&table).unwrap();
    assert_eq!(sizes.decide(probabilities.view()), sizes.predict(&table).unwrap());
}

#[test]
fn several_targets_are_labels_if_they_are_flags_and_numbers_if_not() {
    let table = trees();
    let fit = |scale: f64| {
        let flag = |class| floats(move |row| scale * f64::from(row % 3 == class));
        let targets = Table::from_columns([("oak", flag(0)), ("ash", flag(1))]).unwrap();
        let model = Fit::new(Dataset::new(&table).target(targets)).params(rounds(30)).run();
        model.unwrap().predict(&table).unwrap()
    };
    let Prediction::Labels(labels) = fit(1.0) else { panic!("flags are labels") };
    assert!(labels.indexed_iter().all(|((row, label), &set)| set == (row % 3 == label)));
    let numbers = fit(7.0).into_numbers().unwrap();
    assert!((numbers[[1, 1]] - 7.0).abs() < 0.01 && numbers[[1, 0]].abs() < 0.01);
}

#[test]
fn a_bad_label_is_traced_to_its_file_line_and_column() {
    let folder = tempfile::tempdir().unwrap();
    let read = |name: &str, text: &str| {
        let path = folder.path().join(name);
        std::fs::write(&path, text).unwrap();
        Table::read(path, &ReadOptions::default()).unwrap()
    };
    let good = read("good.csv", "x,y,w\n1,1.5,1\n2,2.5,1\n3,3.5,1\n");
    let bad = read("bad.csv", "x,y,w\n1,1.5,1\n2,2.5,-4\n3,3.5,1\n");
    let fit = |table| Fit::new(Dataset::new(table).target("y").weight("w")).params(rounds(1));
    let expected = "bad.csv, line 3: column `w` is -4, but must not be negative";

    let message = fit(&bad).run().unwrap_err().to_string();
    assert!(message.ends_with(expected), "{message}");
    let message = fit(&good).validation(Dataset::new(&bad)).run().unwrap_err().to_string();
    assert!(message.starts_with("validation set 0") && message.ends_with(expected), "{message}");
}

#[test]
fn a_feature_never_stands_in_for_a_target_of_the_same_name() {
    let table = Table::from_columns([("y", floats(|row| row as f64))]).unwrap();
    let target = vec![1.5; ROWS];
    let model = Fit::new(Dataset::new(&table).target(&target)).params(rounds(1)).run().unwrap();
    assert!(matches!(model.evaluate(&Dataset::new(&table)), Err(Error::Data(_))));
}

#[test]
fn a_warm_start_keeps_its_trees_and_its_task() {
    let table = trees();
    let first = regression(&table, rounds(3)).run().unwrap();
    let second = regression(&table, rounds(8)).warm_start(&first).run().unwrap();
    assert_eq!(second.ensemble().rounds(), 8);
    assert_eq!(second.ensemble().trees[..3], first.ensemble().trees);
    let other_task = regression(&table, rounds(8)).warm_start(&first).task(Task::Classification);
    assert!(matches!(other_task.run(), Err(Error::Parameter { name, .. }) if name == "warm_start"));
}

#[test]
fn an_observer_or_a_cancel_ends_the_fit() {
    let table = trees();
    let stopped = regression(&table, rounds(50)).observer(|progress| match progress.rounds {
        4 => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    });
    let model = stopped.run().unwrap();
    assert_eq!((model.ending(), model.ensemble().rounds()), (Ending::Interrupted, 4));

    let cancel = Cancel::default();
    cancel.request();
    assert!(matches!(regression(&table, rounds(50)).cancel(cancel).run(), Err(Error::Cancelled)));
}

#[test]
fn the_description_tells_what_was_chosen_and_what_matters() {
    let table = trees();
    let params = Params { max_depth: Some(3), ..Params::default() };
    let description = regression(&table, params).run().unwrap().describe();
    let chosen = |wanted| description.chosen.iter().any(|(name, _)| *name == wanted);
    assert!(chosen("n_estimators") && !chosen("max_depth"));
    assert_eq!(description.depth, 3);
    assert_eq!(description.held_out[0].validation_set, None);
    assert_eq!(description.importances[0].0, "species");
    let total: f64 = description.importances.iter().map(|(_, share)| share).sum();
    assert!((total - 1.0).abs() < 1e-12);
}
