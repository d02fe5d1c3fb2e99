//! The public API, as its users call it.

mod checkpoint;
mod fit;
mod losses;
mod model_file;
mod mutations;
mod ops;
mod trainer;

use std::borrow::Cow;

use sapwood::ndarray::Array1;
use sapwood::table::{Scalar, TimeUnit};
use sapwood::{Dataset, Fit, Params, RawColumn, Table};

const ROWS: usize = 400;

fn floats(value: impl Fn(usize) -> f64) -> RawColumn<'static> {
    RawColumn::F64(Array1::from_shape_fn(ROWS, value).into())
}

fn scalars(value: impl Fn(usize) -> Scalar<'static>) -> RawColumn<'static> {
    RawColumn::Scalars((0..ROWS).map(value).collect())
}

/// Every kind of column, a number to predict (`height`) and a class (`size`).
///
/// The fixture's predictions were made from these values, so they must stay as they are.
fn trees() -> Table<'static> {
    let girth = |row: usize| (row * 37 % 101) as f64 / 100.0;
    let height = move |row: usize| {
        5.0 * girth(row) + (row % 3 * 4 + row % 5 / 2 + row % 7 / 4 * 2 + row % 2) as f64
    };
    let text = |words: &[&'static str], index: usize| Scalar::Text(Cow::Borrowed(words[index]));
    let planted = Array1::from_shape_fn(ROWS, |row| (1 << 60) + row as i64 % 5);
    let tags = |row: usize| vec![text(&["moss", "ivy"], row % 7 / 4), text(&["nest"], 0)];
    let site = |row: usize| vec![Scalar::Float((row % 2) as f64), Scalar::Float(0.5)];
    Table::from_columns([
        ("girth", floats(|row| if row % 19 == 0 { f64::NAN } else { girth(row) })),
        ("species", scalars(|row| text(&["oak", "ash", "yew"], row % 3))),
        ("planted", RawColumn::Times(planted.into(), TimeUnit::Nanosecond)),
        ("tags", scalars(|row| Scalar::List(tags(row)))),
        ("site", scalars(|row| Scalar::List(site(row)))),
        ("height", floats(height)),
        ("size", scalars(|row| text(&["low", "mid", "tall"], (height(row) / 6.1) as usize))),
    ])
    .unwrap()
}

fn rounds(count: u32) -> Params {
    Params {
        n_estimators: Some(count),
        learning_rate: Some(0.3),
        max_depth: Some(4),
        ..Params::default()
    }
}

fn regression<'a>(table: &'a Table<'a>, params: Params) -> Fit<'a> {
    Fit::new(Dataset::new(table).target("height").ignore(["size"])).params(params)
}

fn classification<'a>(table: &'a Table<'a>, params: Params) -> Fit<'a> {
    Fit::new(Dataset::new(table).target("size").ignore(["height"])).params(params)
}
