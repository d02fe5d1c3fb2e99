//! `sapwood run`.

use std::io::Write;

use clap::Args;
use sapwood::ops::arrow_array::UInt64Array;
use sapwood::ops::arrow_schema::DataType;
use sapwood::ops::{self, Batch, Mode, Op, State, arrow_cast, arrow_select, unnested};
use sapwood::{Dataset, Model, RawColumn};

use crate::failure::Outcome;
use crate::output::{Columns, Destination};
use crate::roles::{DsId, Offset};
use crate::scoring::Scoring;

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

/// The keys that the ops after the model write, which `predict` puts before its own columns.
pub fn added(model: &Model, rows: &Dataset<'_>, name: &DsId) -> Outcome<Columns<'static>> {
    let state = State::new(Mode::Infer).ds_id(name.ds_id.as_deref().unwrap_or_default());
    let written: Vec<_> =
        model.after().iter().filter(|op| op.runs(&state)).flat_map(Op::writes).collect();
    if written.is_empty() {
        return Ok(Vec::new());
    }
    let mut batch = model.run(rows, Mode::Infer)?;
    batch.remove(|key| !written.iter().any(|it| it == key));
    Ok(columns(&batch).map_err(sapwood::Error::from)?)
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
            let values = arrow_select::take::take(&flat, &places, None)?;
            columns.push((name, RawColumn::Arrow(vec![values])));
        }
    }
    Ok(columns)
}
