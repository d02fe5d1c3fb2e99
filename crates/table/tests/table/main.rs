//! Tests of reading, encoding and writing tables.

mod blocks;
mod delimited;
mod drift;
mod formats;
mod frames;
mod spelling;
mod targets;
mod writing;

use std::sync::Arc;

use sapwood_core::{Column, Features, MISSING_INTEGER};
use sapwood_table::arrow_array::Array;
use sapwood_table::{RawColumn, ReadOptions, Result, Roles, Scalar, Schema, Table};

/// Each feature's values or codes as text, with `_` for a missing one.
fn shown(features: &Features<'_>) -> Vec<String> {
    let cell = |column: &Column<'_>, row: usize| match column {
        Column::F32(values) => values[row].to_string(),
        Column::F64(values) => values[row].to_string(),
        Column::I64(values) if values[row] != MISSING_INTEGER => values[row].to_string(),
        Column::Levels { codes, levels } if codes[row] < *levels => format!("#{}", codes[row]),
        Column::LevelSets(sets) => format!("{:?}", sets.row(row)),
        _ => "NaN".into(),
    };
    let line =
        |column| (0..features.rows()).map(|row| cell(column, row)).collect::<Vec<_>>().join(" ");
    features.columns().iter().map(|column| line(column).replace("NaN", "_")).collect()
}

fn fit(table: &Table<'_>) -> (Schema, Vec<String>) {
    let (schema, features) = Schema::fit(table, &Roles::default()).unwrap();
    assert_eq!(shown(&features), encode(&schema, table), "fitting and encoding differ");
    (schema, shown(&features))
}

fn fit_error(table: &Table<'_>) -> String {
    Schema::fit(table, &Roles::default()).unwrap_err().to_string()
}

fn encode(schema: &Schema, table: &Table<'_>) -> Vec<String> {
    shown(&schema.encode(table).unwrap())
}

fn try_read(content: impl AsRef<[u8]>, options: &ReadOptions) -> Result<Table<'static>> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("data");
    std::fs::write(&path, content).unwrap();
    Table::read(path, options)
}

fn read(content: impl AsRef<[u8]>) -> Table<'static> {
    try_read(content, &ReadOptions::default()).unwrap()
}

fn read_error(content: impl AsRef<[u8]>) -> String {
    try_read(content, &ReadOptions::default()).unwrap_err().to_string()
}

/// A table with the one column `x`.
fn column(raw: RawColumn<'_>) -> Table<'_> {
    Table::from_columns([("x", raw)]).unwrap()
}

fn arrow(array: impl Array + 'static) -> Table<'static> {
    column(RawColumn::Arrow(vec![Arc::new(array)]))
}

fn strings<'a>(texts: &[&'a str]) -> Table<'a> {
    column(RawColumn::Scalars(texts.iter().map(|&text| Scalar::Text(text.into())).collect()))
}

/// A file whose column `x` has these cells.
fn cells(cells: &[&str]) -> Table<'static> {
    read(cells.iter().fold("x,\n".to_owned(), |text, cell| format!("{text}\"{cell}\",\n")))
}

/// Seeded numbers, each below the bound that it is asked for.
fn draws() -> impl FnMut(usize) -> usize {
    let mut state = 1_u64;
    move |below| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) as usize % below
    }
}

#[track_caller]
fn assert_says(message: impl ToString, expected: &str) {
    let message = message.to_string();
    assert!(message.contains(expected), "{message:?} lacks {expected:?}");
}
