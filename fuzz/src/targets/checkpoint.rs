use std::fs;
use std::ops::ControlFlow;
use std::path::Path;

use sapwood::ndarray::Array1;
use sapwood::{Dataset, Fit, Model, Params, RawColumn, Result, Table};

use super::{Target, resealed};

/// A checkpoint, past its checksum, and the fit that resumes from it. The first byte of the input
/// picks the fit.
pub const CHECKPOINT: Target = Target { name: "checkpoint", seeds, check };

const STATE: &str = "checkpoint.bin";
const FITS: u8 = 3;

/// Trains until `rounds` rounds have been seen.
fn fit(kind: u8, folder: &Path, rounds: usize) -> Result<Model> {
    let column = |step: usize, period: usize| {
        RawColumn::F64(Array1::from_shape_fn(60, |row| (row * step % period) as f64).into())
    };
    let table =
        Table::from_columns([("a", column(7, 13)), ("b", column(1, 4)), ("y", column(1, 3))])?;
    let common = Params {
        checkpoint: Some(folder.display().to_string()),
        max_depth: Some(2),
        n_jobs: Some(1),
        categorical_features: Some(vec![sapwood::ColumnRef::Position(1)]),
        early_stopping_rounds: Some(2),
        ..Params::default()
    };
    let dropout = Params { n_estimators: Some(9), dropout: Some(0.5), ..common.clone() };
    let fit = Fit::new(Dataset::new(&table).target("y"));
    let fit = match kind % FITS {
        0 => fit.task(sapwood::Task::Regression).params(common),
        1 => fit.task(sapwood::Task::Regression).params(dropout).validation(Dataset::new(&table)),
        _ => fit.params(Params { early_stopping_rounds: None, ..dropout }),
    };
    let mut seen = 0;
    let counted = fit.observer(|_| {
        seen += 1;
        if seen < rounds { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    counted.run()
}

fn seeds() -> Vec<Vec<u8>> {
    let seed = |kind: u8, rounds| {
        let folder = tempfile::tempdir().unwrap();
        fit(kind, folder.path(), rounds).unwrap();
        [vec![kind], fs::read(folder.path().join(STATE)).unwrap()].concat()
    };
    (0..FITS).flat_map(|kind| [seed(kind, 2), seed(kind, 12)]).collect()
}

fn check(bytes: &[u8]) -> bool {
    let Some((&kind, state)) = bytes.split_first() else { return false };
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(STATE), resealed(state)).unwrap();
    let Ok(model) = fit(kind, folder.path(), 4) else { return false };
    Model::from_bytes(&model.to_bytes()).expect("the model of a resumed fit loads").describe();
    true
}
