//! `sapwood predict`.

use std::io::Write;

use clap::Args;
use sapwood::ndarray::{Array1, Array2};
use sapwood::table::Scalar;
use sapwood::{Level, Model, Prediction, RawColumn, Table, Task};

use crate::evaluate::Scoring;
use crate::failure::Outcome;
use crate::output::{Columns, Destination};

#[derive(Args)]
pub struct Predict {
    #[command(flatten)]
    destination: Destination,
    /// Write the scores before the link, such as log-odds
    #[arg(long, conflicts_with = "leaves")]
    raw: bool,
    /// Write the leaf that each row reaches in each tree
    #[arg(long)]
    leaves: bool,
    #[command(flatten)]
    scoring: Scoring,
}

impl Predict {
    pub fn run(self, json: bool, output: &mut (dyn Write + Send)) -> Outcome {
        let (model, table) = self.destination.load(&self.scoring)?;
        let kept = self.destination.kept(&table)?;
        let predicted = self.predicted(&model, &table)?;
        self.destination.write(kept, predicted, self.scoring.threads()?, json, output)
    }

    fn predicted<'m>(&self, model: &'m Model, table: &Table<'_>) -> Outcome<Columns<'m>> {
        let outputs: Vec<String> = match model.task() {
            Task::Classification => model.classes().iter().map(Level::to_string).collect(),
            _ => model.targets().to_vec(),
        };
        let floats =
            |stem, matrix| named(stem, &outputs, &matrix, |values| RawColumn::F64(values.into()));
        if self.leaves {
            let leaves = model.apply(table)?;
            let column = |tree| RawColumn::I64(leaves.column(tree).mapv(i64::from).into());
            return Ok((0..leaves.ncols())
                .map(|tree| (format!("leaf_{tree}"), column(tree)))
                .collect());
        }
        if self.raw {
            return Ok(floats("raw", model.predict_raw(table)?));
        }
        let probabilities =
            (model.task() != Task::Regression).then(|| model.predict_proba(table)).transpose()?;
        let prediction = match &probabilities {
            Some(probabilities) => model.decide(probabilities.view()),
            None => model.predict(table)?,
        };
        let mut columns = match prediction {
            Prediction::Numbers(numbers) => floats("prediction", numbers),
            Prediction::Labels(labels) => {
                named("prediction", &outputs, &labels.mapv(i64::from), |values| {
                    RawColumn::I64(values.into())
                })
            }
            Prediction::Classes(positions) => {
                let codes =
                    Array1::from_iter(positions.into_iter().map(|position| position as i32));
                let classes = RawColumn::Scalars(model.classes().iter().map(scalar).collect());
                vec![(
                    "prediction".into(),
                    RawColumn::Coded { codes: codes.into(), categories: classes.into() },
                )]
            }
        };
        columns.extend(probabilities.into_iter().flat_map(|matrix| floats("probability", matrix)));
        Ok(columns)
    }
}

/// A matrix's columns, named `stem` if there is one, and `stem_output` otherwise.
pub fn named<'a, T: Clone>(
    stem: &str,
    outputs: &[String],
    matrix: &Array2<T>,
    raw: fn(Array1<T>) -> RawColumn<'a>,
) -> Columns<'a> {
    let name = |at: usize| {
        if matrix.ncols() == 1 { stem.into() } else { format!("{stem}_{}", outputs[at]) }
    };
    (0..matrix.ncols()).map(|at| (name(at), raw(matrix.column(at).to_owned()))).collect()
}

pub fn scalar(class: &Level) -> Scalar<'_> {
    match *class {
        Level::Bool(truth) => Scalar::Bool(truth),
        Level::Integer(number) => Scalar::Integer(number),
        Level::Float(number) => Scalar::Float(number),
        Level::Text(ref text) => Scalar::Text(text.into()),
    }
}
