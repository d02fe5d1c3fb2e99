//! Uses a model in every way, on rows that are made to suit it.

use sapwood::explain::ExplainOptions;
use sapwood::ops::Mode;
use sapwood::table::{Kind, Level, Scalar};
use sapwood::{ExportFormat, Model, RawColumn, SparseRows, SparseValues, Table, Threads};

/// Enough for whole blocks to be predicted at once.
const ROWS: usize = 40;
/// A model beyond this is within the limits on purpose, and only slow to use.
const MAX_FEATURES_BY_OUTPUTS: usize = 4096;

pub fn exercise(model: Model) {
    let model = model.with_threads(Threads::Exactly(1));
    let bytes = model.to_bytes();
    assert!(Model::from_bytes(&bytes).expect("a saved model loads").to_bytes() == bytes);
    let ensemble = model.ensemble();
    if (ensemble.features + 1) * ensemble.outputs() > MAX_FEATURES_BY_OUTPUTS {
        return;
    }
    model.describe();
    model.derived_features();
    model.warnings();
    let _ = (model.tree_text(0), model.tree_graphviz(0));
    for &format in ExportFormat::ALL {
        let _ = model.export_bytes(format);
    }
    for table in [1, ROWS].into_iter().filter_map(|count| rows(&model, count)) {
        let _ = (model.predict(&table), model.apply(&table), model.partition(0, &table));
        let _ = model.predict_interval(&table, 0.9);
        let _ = model.run(&(&table).into(), Mode::Infer);
        let _ = model.explain(&table, &ExplainOptions::default());
    }
}

fn rows(model: &Model, count: usize) -> Option<Table<'static>> {
    let number = |row: usize| [0.5, -1.0, f64::NAN, 0.0, 3.0, f64::INFINITY, 1e18][row % 7];
    let level = |levels: &[Level], row: usize| {
        levels.get(row % (levels.len() + 1)).cloned().map_or(Scalar::Missing, Scalar::from)
    };
    let cell = |kind: &Kind, row: usize| match kind {
        Kind::Number | Kind::Empty => Scalar::Float(number(row)),
        Kind::Time(_) => Scalar::Time(row as i128 * 50_000_000_000_000_000),
        Kind::Duration(_) => Scalar::Duration(row as i128 * 1_000_000_000),
        Kind::Category(levels) => level(levels, row),
        Kind::Tags(levels) => {
            Scalar::List((0..row % 3).map(|it| level(levels, row + it)).collect())
        }
        Kind::Vector { width } => Scalar::List(vec![Scalar::Float(number(row)); *width]),
    };
    // Ops may read columns that the trees do not, and so may the offset.
    let schema = model.schema();
    let own = || schema.fields.iter().map(|field| field.name.as_str()).collect();
    let mut names = model.input_names().unwrap_or_else(own);
    names.extend(model.offset().unwrap_or_default().iter().map(String::as_str));
    let column = |(position, name): (usize, &str)| {
        let field = schema.fields.iter().find(|field| field.name == name);
        let value = |row: usize| match field {
            Some(field) => cell(&field.kind, row * (position + 1)),
            None => Scalar::Integer(row as i64 % 3),
        };
        (name.to_owned(), RawColumn::Scalars((0..count).map(value).collect()))
    };
    let columns: Vec<_> = names.into_iter().enumerate().map(column).collect();
    let table = match columns.is_empty() {
        true => Table::from_unnamed(count, Vec::new()).ok()?,
        false => Table::from_columns(columns).ok()?,
    };
    if schema.sparse_columns == 0 {
        return Some(table);
    }
    let indices = (0..count).map(|row| (row % schema.sparse_columns) as u32).collect();
    let values = SparseValues::F64((0..count).map(number).collect());
    let matrix = SparseRows::new(schema.sparse_columns, (0..=count).collect(), indices, values);
    table.with_sparse(matrix.ok()?).ok()
}
