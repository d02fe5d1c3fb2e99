use sapwood::ndarray::Array1;
use sapwood::table::{Scalar, TimeUnit};
use sapwood::{Dataset, Error, FORMAT_VERSION, Fault, Model, Params, RawColumn, Table, Task};
use sapwood_core::random::{Key, Purpose};

use crate::{ROWS, classification, floats, regression, rounds, scalars, trees};

const HEADER_BYTES: usize = 24;

fn fault(bytes: &[u8]) -> Fault {
    match Model::from_bytes(bytes) {
        Err(Error::ModelFile { fault, .. }) => fault,
        other => panic!("expected a fault, got {other:?}"),
    }
}

fn numbers(text: &str) -> Vec<f64> {
    text.split_whitespace().map(|number| number.parse().unwrap()).collect()
}

fn reseal(bytes: &mut [u8]) {
    let (header, payload) = bytes.split_at_mut(HEADER_BYTES);
    header[12..20].copy_from_slice(&(payload.len() as u64).to_le_bytes());
    header[20..].copy_from_slice(&crc32fast::hash(payload).to_le_bytes());
}

#[test]
fn a_saved_model_comes_back_whole() {
    let (table, folder) = (trees(), tempfile::tempdir().unwrap());
    let path = folder.path().join("trees.sapwood");
    let model = classification(&table, rounds(5)).validation(Dataset::new(&table)).run().unwrap();
    model.save(&path).unwrap();
    let loaded = Model::load(&path).unwrap();
    assert_eq!(loaded.ensemble(), model.ensemble());
    assert_eq!(loaded.schema(), model.schema());
    assert_eq!(loaded.classes(), model.classes());
    assert_eq!(loaded.describe(), model.describe());
    assert_eq!(loaded.params(), &rounds(5));
    assert_eq!(loaded.to_bytes(), std::fs::read(&path).unwrap());
}

#[test]
fn threads_leave_no_trace_in_the_bytes() {
    let table = trees();
    let bytes = |n_jobs| {
        let params = Params { n_jobs: Some(n_jobs), subsample: Some(0.7), ..rounds(6) };
        regression(&table, params).run().unwrap().to_bytes()
    };
    assert_eq!(bytes(1), bytes(3));
}

#[test]
fn each_kind_of_damage_is_named() {
    let bytes = regression(&trees(), rounds(2)).run().unwrap().to_bytes();
    assert_eq!(fault(&[]), Fault::Empty);
    assert_eq!(fault(b"girth,height\n"), Fault::Foreign);
    assert!((1..bytes.len()).all(|length| fault(&bytes[..length]) == Fault::CutOff));
    assert!(matches!(fault(&[&bytes[..], b"\n"].concat()), Fault::Damaged(_)));

    let mut flipped = bytes.clone();
    *flipped.last_mut().unwrap() ^= 1;
    assert_eq!(fault(&flipped).to_string(), "is damaged: its checksum does not match");

    let mut newer = bytes.clone();
    newer[8] += 1;
    assert_eq!(fault(&newer), Fault::NewerVersion(FORMAT_VERSION + 1));

    // An empty message under tag 9, where a later release might put another kind of model.
    let mut other_kind = [&bytes[..HEADER_BYTES], &[9 << 3 | 2, 0]].concat();
    reseal(&mut other_kind);
    assert_eq!(fault(&other_kind), Fault::Unknown("kind of model".into()));
}

#[test]
fn errors_name_the_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("notes.sapwood");
    assert!(matches!(Model::load(&path), Err(Error::Io { .. })));
    std::fs::write(&path, "notes").unwrap();
    let message = Model::load(&path).unwrap_err().to_string();
    assert!(message.contains("notes.sapwood is not a Sapwood model file"), "{message}");
}

#[test]
fn mutations_under_a_good_checksum_are_refused_or_harmless() {
    let table = trees();
    mutate(&classification(&table, rounds(1)).run().unwrap().to_bytes(), &table);
    mutate(DERIVED, &sales());
    mutate(DENSE, &table.slice(0..40).unwrap());
}

fn mutate(original: &[u8], table: &Table<'_>) {
    let (mut refused, mut usable) = (0, 0);
    for trial in 0..3000 {
        let key = Key::new(trial, Purpose::RowSample);
        let mut bytes = original.to_vec();
        for change in 0..1 + key.bits(0) % 3 {
            let draw = |index| key.with(change).bits(index) as usize;
            let at = HEADER_BYTES + draw(0) % (bytes.len() - HEADER_BYTES);
            match draw(1) % 8 {
                0 => drop(bytes.remove(at)),
                1 => bytes.insert(at, draw(2) as u8),
                2 => bytes[at..].iter_mut().take(5).for_each(|byte| *byte = 0xff),
                3 | 4 => bytes[at] = draw(2) as u8,
                _ => bytes[at] ^= 1 << (draw(2) % 8),
            }
        }
        reseal(&mut bytes);
        match Model::from_bytes(&bytes) {
            Err(_) => refused += 1,
            Ok(model) => {
                model.describe();
                model.derived_features();
                model.warnings();
                drop(model.to_onnx());
                usable += usize::from(model.predict(table).is_ok() && model.apply(table).is_ok());
            }
        }
    }
    assert!(refused > 500 && usable > 100, "{refused} refused, {usable} usable");
}

#[test]
fn a_file_of_format_1_predicts_as_it_did() {
    let model = Model::from_bytes(include_bytes!("../fixtures/format-1.sapwood")).unwrap();
    let expected = numbers(include_str!("../fixtures/format-1.txt"));
    let probabilities = model.predict_proba(&trees()).unwrap();
    assert_eq!(probabilities.as_slice().unwrap()[..3 * 40], expected);
    assert_eq!(model.classes()[2].to_string(), "tall");
}

/// The rows whose predictions the ranker's and the quantile model's fixtures hold.
fn cycles() -> Table<'static> {
    let cycle = |step: usize| floats(move |row| (row * step % 17) as f64);
    Table::from_columns([("a", cycle(3)), ("b", cycle(4)), ("shift", cycle(5))]).unwrap()
}

#[test]
fn a_ranker_of_format_1_predicts_as_it_did() {
    let model = Model::from_bytes(include_bytes!("../fixtures/format-1-ranker.sapwood")).unwrap();
    let scores = model.predict(&cycles()).unwrap().into_numbers().unwrap();
    let expected = numbers(include_str!("../fixtures/format-1-ranker.txt"));
    assert_eq!(scores.as_slice().unwrap()[..17], expected);
    assert_eq!((model.task(), model.group()), (Task::Ranking, Some("query")));
}

#[test]
fn calibrated_quantiles_of_format_1_with_an_offset_predict_as_they_did() {
    let model =
        Model::from_bytes(include_bytes!("../fixtures/format-1-quantiles.sapwood")).unwrap();
    let intervals = model.predict_interval(&cycles(), 0.9).unwrap();
    let expected = numbers(include_str!("../fixtures/format-1-quantiles.txt"));
    assert_eq!(intervals.as_slice().unwrap()[..2 * 17], expected);
    assert_eq!(model.quantiles(), Some(&[0.1, 0.5, 0.9][..]));
}

const DERIVED: &[u8] = include_bytes!("../fixtures/format-1-derived.sapwood");

/// The rows that the fixture with derived features was trained on.
fn sales() -> Table<'static> {
    let (shop, item) = (|row: usize| row % 40, |row: usize| row % 40 / 2 % 4 * 2 + row / 40 % 2);
    let level = |code: usize| Scalar::Text(format!("v{code}").into());
    let hours = Array1::from_shape_fn(ROWS, |row| (row * 1009 % 20_000) as i64 * 3600);
    let price = |row| (shop(row) % 3 + 3 * ((shop(row) + item(row)) % 2) + row % 7 / 6) as f64;
    Table::from_columns([
        ("shop", scalars(|row| level(shop(row)))),
        ("item", scalars(|row| level(item(row)))),
        ("sold", RawColumn::Times(hours.into(), TimeUnit::Second)),
        ("price", floats(price)),
    ])
    .unwrap()
}

#[test]
fn derived_features_of_format_1_predict_as_they_did() {
    let model = Model::from_bytes(DERIVED).unwrap();
    let predicted = model.predict(&sales()).unwrap().into_numbers().unwrap();
    let expected = numbers(include_str!("../fixtures/format-1-derived.txt"));
    assert_eq!(predicted.as_slice().unwrap()[..40], expected);
    for name in ["hour(sold)", "mean(price by shop, item)"] {
        assert!(model.derived_features().contains(&name.into()), "{name}");
    }
}

const DENSE: &[u8] = include_bytes!("../fixtures/format-1-dense.sapwood");

#[test]
fn dense_members_of_format_1_predict_as_they_did() {
    let model = Model::from_bytes(DENSE).unwrap();
    assert_eq!(model.dense_summary().unwrap(), "1 linear, 1 mlp 4x3");
    let predicted = model.predict(&trees()).unwrap().into_numbers().unwrap();
    // A processor without fused multiply-add gives other last bits.
    let expected = numbers(include_str!("../fixtures/format-1-dense.txt"));
    assert!(expected.iter().zip(&predicted).all(|(a, b)| (a - b).abs() < 1e-5));
}

#[test]
fn a_link_that_does_not_suit_the_loss_is_refused() {
    let table = trees();
    let params = Params { objective: Some(sapwood::Objective::Huber), ..rounds(1) };
    let mut bytes = regression(&table, params).run().unwrap().to_bytes();
    // The parameter that only Huber's loss takes becomes an unknown one, which is passed over.
    while let Some(at) = bytes.windows(5).position(|word| word == b"huber") {
        bytes[at..at + 5].copy_from_slice(b"gamma");
    }
    reseal(&mut bytes);
    assert!(fault(&bytes).to_string().contains("do not suit the task, the loss"));
}
