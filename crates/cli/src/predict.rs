//! `sapwood predict`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::Args;
use sapwood::ndarray::{Array1, Array2};
use sapwood::table::{self, Scalar};
use sapwood::{Level, Model, Prediction, RawColumn, Table, Task};

use crate::evaluate::Scoring;
use crate::failure::{Failure, Outcome};
use crate::files::{self, column_names};
use crate::summary;

type Columns<'a> = Vec<(String, RawColumn<'a>)>;

#[derive(Args)]
pub struct Predict {
    /// Write to this .csv, .tsv or .parquet file instead of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Columns to copy in front of the predictions, such as ids
    #[arg(long, value_name = "COLUMNS")]
    keep: Vec<String>,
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
        let file = self.output.as_deref().filter(|&path| path != Path::new("-"));
        file.map(files::check_writable).transpose()?;
        let (model, table) = self.scoring.load()?;
        if let Some(file) = file {
            files::check_not_an_input(file, table.files().chain([self.scoring.model.as_path()]))?;
        }
        if table.empty_rows() > 0 {
            let rows = summary::counted(table.empty_rows(), "row");
            let _ = writeln!(io::stderr(), "note: skipped {rows} without any value");
        }
        let mut columns = Columns::new();
        for name in column_names(&self.keep, &table) {
            let column = table.column(&name)?;
            columns.push((column.name().map_or(name, Into::into), column.raw().clone()));
        }
        let predicted = self.predicted(&model, &table)?;
        if let Some((name, _)) =
            columns.iter().find(|kept| predicted.iter().any(|new| new.0 == kept.0))
        {
            return Err(Failure::Usage(format!(
                "cannot keep `{name}`: the output has a column of that name"
            )));
        }
        let result = Table::from_columns(columns.into_iter().chain(predicted))?;
        self.scoring.threads()?.install(|| match (file, json) {
            (None, false) => Ok(result.write_csv(output)?),
            (Some(file), false) => Ok(result.write(file)?),
            (None, true) => Ok(write_json(&result, output)?),
            (Some(file), true) => table::write_atomically(file, |file| write_json(&result, file))
                .map_err(|error| table::Error::io(file, error).into()),
        })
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
fn named<'a, T: Clone>(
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

fn scalar(class: &Level) -> Scalar<'_> {
    match *class {
        Level::Bool(truth) => Scalar::Bool(truth),
        Level::Integer(number) => Scalar::Integer(number),
        Level::Float(number) => Scalar::Float(number),
        Level::Text(ref text) => Scalar::Text(text.into()),
    }
}

/// An array with an object for each row, one to a line.
fn write_json(table: &Table<'_>, output: &mut dyn Write) -> io::Result<()> {
    let columns =
        table.columns().map(|column| Ok((column.name().unwrap_or_default(), column.values()?)));
    let mut columns: Vec<_> = columns.collect::<table::Result<_>>().map_err(io::Error::other)?;
    let mut output = io::BufWriter::new(output);
    write!(output, "[")?;
    for row in 0..table.rows() {
        let cells = columns
            .iter_mut()
            .map(|(name, values)| (*name, values.next().flatten().as_ref().map(summary::level)));
        write!(
            output,
            "{}\n{}",
            if row == 0 { "" } else { "," },
            serde_json::Value::from_iter(cells)
        )?;
    }
    writeln!(output, "\n]")?;
    output.flush()
}
