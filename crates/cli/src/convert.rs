//! `sapwood convert`.

use std::io::Write;
use std::path::PathBuf;

use clap::Args;
use clap::builder::PossibleValuesParser;
use sapwood::{ExportFormat, Model};
use serde_json::json;

use crate::failure::{Failure, Outcome};
use crate::{files, summary, text};

const OWN: &str = "sapwood";

#[derive(Args)]
pub struct Convert {
    /// A model of Sapwood, XGBoost (JSON or UBJSON), LightGBM (text) or CatBoost (JSON)
    input: PathBuf,
    /// The file to write
    output: PathBuf,
    /// What to write. Unless given, it is the output's extension: `json` is Sapwood's own dump
    #[arg(long, alias = "to", value_parser = PossibleValuesParser::new(formats()), ignore_case = true)]
    format: Option<String>,
}

fn formats() -> Vec<&'static str> {
    [OWN].into_iter().chain(ExportFormat::ALL.iter().map(|format| format.name())).collect()
}

impl Convert {
    pub fn run(self, json: bool, output: &mut dyn Write) -> Outcome {
        let extension = self.output.extension().unwrap_or_default().to_string_lossy();
        let (name, path) = (self.format.as_deref().unwrap_or(&extension), self.output.display());
        let format = match name.parse::<ExportFormat>() {
            Ok(format) => Some(format),
            Err(_) if name.eq_ignore_ascii_case(OWN) => None,
            Err(_) => {
                let formats = formats().join(", ");
                return Err(Failure::Usage(format!("{path} needs --format, one of {formats}")));
            }
        };
        files::check_not_an_input(&self.output, [self.input.as_path()])?;
        files::check_writable(&self.output)?;

        let model = Model::import(&self.input)?;
        let notes = match format {
            Some(format) => model.export(&self.output, format)?,
            None => model.save(&self.output).map(|()| Vec::new())?,
        };
        notes.iter().for_each(|note| text::warn(note));
        if json {
            let format = format.map_or(OWN, ExportFormat::name);
            let written = json!({"output": path.to_string(), "format": format, "warnings": notes});
            writeln!(output, "{written:#}")?;
        } else if let Some(format) = format {
            writeln!(output, "Saved {path} in {format}")?;
        } else {
            summary::overview(&model, output)?;
            writeln!(output, "\nSaved {path}")?;
        }
        Ok(())
    }
}
