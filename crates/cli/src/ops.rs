//! `sapwood run`, and a model's ops in what the other commands print.

use std::io::{self, Write};

use clap::Args;
use sapwood::ops::arrow_array::UInt64Array;
use sapwood::ops::arrow_schema::DataType;
use sapwood::ops::{self, Action, Batch, Mode, Op, State, arrow_cast, arrow_select, unnested};
use sapwood::{Dataset, Model, RawColumn};

use crate::evaluate::Scoring;
use crate::failure::Outcome;
use crate::output::{Columns, Destination};
use crate::roles::Offset;
use crate::summary::section;

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    destination: Destination,
    /// train, eval, test or infer; outside infer, ops can read the target and leave rows out
    #[arg(long, default_value = "infer")]
    mode: Mode,
    #[command(flatten)]
    name: DsId,
    #[command(flatten)]
    offset: Offset,
    #[command(flatten)]
    scoring: Scoring,
}

#[derive(Args)]
pub struct DsId {
    /// The name of these rows, for the ops that pick data sets by name
    #[arg(long, value_name = "NAME", value_parser = ds_id)]
    ds_id: Option<String>,
}

pub fn ds_id(name: &str) -> ops::Result<String> {
    ops::check_ds_id(name).map(|()| name.into())
}

impl DsId {
    pub fn of<'a>(&self, rows: Dataset<'a>) -> Dataset<'a> {
        self.ds_id.iter().fold(rows, Dataset::ds_id)
    }

    /// The keys that the ops after the model write, which `predict` puts before its own columns.
    pub fn added(&self, model: &Model, rows: &Dataset<'_>) -> Outcome<Columns<'static>> {
        let state = State::new(Mode::Infer).ds_id(self.ds_id.as_deref().unwrap_or_default());
        let written: Vec<_> =
            model.after().iter().filter(|op| op.runs(&state)).flat_map(Op::writes).collect();
        if written.is_empty() {
            return Ok(Vec::new());
        }
        let mut batch = model.run(rows, Mode::Infer)?;
        batch.remove(|key| !written.iter().any(|it| it == key));
        Ok(columns(&batch).map_err(sapwood::Error::from)?)
    }
}

impl Run {
    pub fn run(self, json: bool, output: &mut (dyn Write + Send)) -> Outcome {
        let (model, stream) = self.destination.open(&self.scoring)?;
        let width = model.column_count() + 2 * model.ensemble().outputs();
        stream.by_row(width, json, output, |table| {
            let rows = self.name.of(self.offset.rows(table));
            Ok(columns(&model.run(&rows, self.mode)?).map_err(sapwood::Error::from)?)
        })
    }
}

/// A key with a trailing shape is a column for each place in it, and a list of tags is text.
fn columns(batch: &Batch<'_>) -> ops::Result<Columns<'static>> {
    let mut columns = Vec::new();
    for key in batch.keys() {
        if let Some(RawColumn::Cells(cells)) = batch.get(key) {
            columns.push((key.into(), RawColumn::Cells(cells.clone())));
            continue;
        }
        let (mut flat, shape) = unnested(&batch.array(key)?);
        if flat.data_type().is_list() {
            flat = arrow_cast::cast(&flat, &DataType::LargeUtf8)?;
        }
        let size: usize = shape.iter().product();
        for place in 0..size {
            let places =
                UInt64Array::from_iter_values((place as u64..flat.len() as u64).step_by(size));
            let name = if shape.is_empty() { key.into() } else { format!("{key}_{place}") };
            columns.push((
                name,
                RawColumn::Arrow(vec![arrow_select::take::take(&flat, &places, None)?]),
            ));
        }
    }
    Ok(columns)
}

/// What to say after a count of rows that ops may have lowered.
pub fn filter_note(model: &Model, mode: Mode) -> &'static str {
    let filters = |op: &Op| matches!(op.action, Action::Filter { .. }) && op.runs_in(mode);
    if model.before().iter().any(filters) { " (counted before the filters)" } else { "" }
}

/// Such as "3 before the model, 1 after".
pub fn overview(model: &Model) -> Option<String> {
    let (before, after) = (model.before().len(), model.after().len());
    model.has_ops().then(|| format!("{before} before the model, {after} after"))
}

pub fn details(model: &Model, output: &mut dyn Write) -> io::Result<()> {
    for (place, ops) in [("before", model.before()), ("after", model.after())] {
        let rows =
            (1..).zip(ops).map(|(number, op): (u32, _)| [number.to_string(), op.to_string()]);
        section(&format!("\nOps {place} the model"), rows, output)?;
    }
    Ok(())
}

pub fn json(ops: &[Op]) -> serde_json::Value {
    ops.iter().map(|op| serde_json::json!(op.to_toml())).collect()
}
