//! `sapwood predict`.

use std::io::Write;

use clap::Args;
use sapwood::ndarray::{Array1, Array2};
use sapwood::table::Scalar;
use sapwood::{Level, Model, Prediction, RawColumn, Table};

use crate::failure::Outcome;
use crate::output::{Columns, Destination, floats, named};
use crate::roles::{DsId, Offset};
use crate::run;
use crate::scoring::Scoring;

#[derive(Args)]
pub struct Predict {
    #[command(flatten)]
    destination: Destination,
    /// Write the scores before the link, such as log-odds
    #[arg(long, conflicts_with = "leaves")]
    raw: bool,
    /// Write the leaf that each row reaches in each tree
    #[arg(long, conflicts_with_all = ["offset", "ds_id"])]
    leaves: bool,
    /// Also write `lower` and `upper`, which hold the target with this probability [default: 0.9]
    #[arg(long, value_name = "COVERAGE", num_args = 0..=1, default_missing_value = "0.9")]
    #[arg(conflicts_with_all = ["raw", "leaves"])]
    interval: Option<f64>,
    #[command(flatten)]
    name: DsId,
    #[command(flatten)]
    offset: Offset,
    #[command(flatten)]
    scoring: Scoring,
}

impl Predict {
    pub fn run(self, json: bool, output: &mut (dyn Write + Send)) -> Outcome {
        let (model, stream) = self.destination.open(&self.scoring)?;
        let width =
            if self.leaves { model.ensemble().trees.len() } else { model.ensemble().outputs() };
        stream.by_row(width, json, output, |table| self.predicted(&model, table))
    }

    fn predicted<'m>(&self, model: &'m Model, table: &Table<'_>) -> Outcome<Columns<'m>> {
        let outputs: Vec<String> = match model.classes() {
            [] => model.output_names(),
            classes => classes.iter().map(Level::to_string).collect(),
        };
        let rows = || self.name.of(self.offset.rows(table));
        let floats = |stem, matrix: Array2<f64>| floats(stem, &outputs, matrix.view());
        if self.leaves {
            let leaves = model.apply(table)?;
            let column = |tree| RawColumn::I64(leaves.column(tree).mapv(i64::from).into());
            return Ok((0..leaves.ncols())
                .map(|tree| (format!("leaf_{tree}"), column(tree)))
                .collect());
        }
        if self.raw {
            return Ok(floats("raw", model.predict_raw(rows())?));
        }
        let probabilities =
            model.task().has_probabilities().then(|| model.predict_proba(rows())).transpose()?;
        let prediction = match &probabilities {
            Some(probabilities) => model.decide(probabilities.view()),
            None => model.predict(rows())?,
        };
        let mut columns = match prediction {
            Prediction::Numbers(numbers) => floats("prediction", numbers),
            Prediction::Labels(labels) => {
                named("prediction", &outputs, labels.mapv(i64::from).view(), |values| {
                    RawColumn::I64(values.into())
                })
            }
            Prediction::Classes(positions) => {
                let codes =
                    Array1::from_iter(positions.into_iter().map(|position| position as i32));
                let classes =
                    RawColumn::Scalars(model.classes().iter().cloned().map(Scalar::from).collect());
                vec![(
                    "prediction".into(),
                    RawColumn::Coded {
                        codes: codes.into(),
                        categories: classes.into(),
                        has_own_codes: false,
                    },
                )]
            }
        };
        columns.extend(probabilities.into_iter().flat_map(|matrix| floats("probability", matrix)));
        if let Some(coverage) = self.interval {
            let ends = model.predict_interval(rows(), coverage)?;
            let end = |(name, at): (&str, usize)| {
                (name.into(), RawColumn::F64(ends.column(at).to_owned().into()))
            };
            columns.splice(..0, [("lower", 0), ("upper", 1)].map(end));
        }
        columns.splice(..0, run::added(model, &rows(), &self.name)?);
        Ok(columns)
    }
}
