use std::ops::ControlFlow;
use std::path::Path;

use sapwood::{Dataset, Error, Fault, Fit, Model, Params, Result, Table};

use crate::{floats, regression, rounds, trees};

fn sampled(folder: Option<&Path>) -> Params {
    let checkpoint = folder.map(|folder| folder.display().to_string());
    Params { subsample: Some(0.7), dropout: Some(0.2), checkpoint, ..rounds(12) }
}

/// Runs a fit until it has seen `limit` rounds, and returns its model and the rounds it saw.
fn run_for(fit: Fit<'_>, limit: usize) -> (Model, Vec<u32>) {
    let mut seen = Vec::new();
    let observed = fit.observer(|progress| {
        seen.push(progress.rounds);
        if seen.len() == limit { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    (observed.run().unwrap(), seen)
}

fn refusal(result: Result<Model>) -> String {
    match result {
        Err(Error::Checkpoint { problem, .. }) => problem,
        other => panic!("expected a refusal, got {other:?}"),
    }
}

#[test]
fn a_resumed_fit_goes_on_to_the_bytes_of_an_unbroken_one() {
    let (table, folder) = (trees(), tempfile::tempdir().unwrap());
    let unbroken = regression(&table, sampled(None)).run().unwrap().to_bytes();
    let params = sampled(Some(folder.path()));
    run_for(regression(&table, params.clone()), 5);

    let other_threads = Params { n_jobs: Some(3), ..params.clone() };
    let (resumed, seen) = run_for(regression(&table, other_threads), usize::MAX);
    assert_eq!(seen, (6..=12).collect::<Vec<_>>());
    assert_eq!(resumed.to_bytes(), unbroken);

    let (again, seen) = run_for(regression(&table, params), usize::MAX);
    assert_eq!((again.to_bytes(), seen), (unbroken, vec![]));
}

#[test]
fn a_fit_that_finds_its_own_rounds_resumes_in_either_phase() {
    let table = trees();
    let automatic = |folder| Params { n_estimators: None, dropout: None, ..sampled(folder) };
    let (unbroken, seen) = run_for(regression(&table, automatic(None)), usize::MAX);
    let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
    for (folder, limit) in folders.iter().zip([3, seen.len() - 2]) {
        run_for(regression(&table, automatic(Some(folder.path()))), limit);
        let (resumed, rest) =
            run_for(regression(&table, automatic(Some(folder.path()))), usize::MAX);
        assert_eq!(rest, seen[limit..]);
        assert_eq!(resumed.to_bytes(), unbroken.to_bytes());
    }
}

#[test]
fn other_data_or_parameters_are_refused() {
    let folder = tempfile::tempdir().unwrap();
    let params = sampled(Some(folder.path()));
    let fit = |changed_x: f64, changed_y: f64, params: &Params| {
        let column = |changed| floats(move |row| if row == 399 { changed } else { row as f64 });
        let table = Table::from_columns([("x", column(changed_x)), ("y", column(changed_y))])?;
        Fit::new(Dataset::new(&table).target("y")).params(params.clone()).run()
    };
    fit(0.0, 0.0, &params).unwrap();
    assert!(refusal(fit(1.0, 0.0, &params)).contains("other data"));
    assert!(refusal(fit(0.0, 1.0, &params)).contains("other data"));
    let deeper = Params { max_depth: Some(5), ..params.clone() };
    assert!(refusal(fit(0.0, 0.0, &deeper)).contains("`max_depth` was 4, not 5"));
    fit(0.0, 0.0, &Params { time_budget: Some(600.0), ..params }).unwrap();
}

#[test]
fn a_folder_in_use_is_refused() {
    let (table, folder) = (trees(), tempfile::tempdir().unwrap());
    let fit = || regression(&table, sampled(Some(folder.path())));
    let mut meanwhile = None;
    let first = fit().observer(|_| {
        meanwhile = Some(fit().run());
        ControlFlow::Break(())
    });
    first.run().unwrap();
    assert_eq!(refusal(meanwhile.unwrap()), "is in use by another run");
}

#[test]
fn a_checkpoint_is_no_model_and_a_damaged_one_is_left_alone() {
    let (table, folder) = (trees(), tempfile::tempdir().unwrap());
    let fit = || regression(&table, sampled(Some(folder.path()))).run();
    fit().unwrap();
    let path = folder.path().join("checkpoint.bin");
    assert!(matches!(Model::load(&path), Err(Error::ModelFile { fault: Fault::Checkpoint, .. })));

    let cut = std::fs::read(&path).unwrap()[..100].to_vec();
    std::fs::write(&path, &cut).unwrap();
    assert!(refusal(fit()).starts_with("is cut off"));
    assert_eq!(std::fs::read(&path).unwrap(), cut);
}
