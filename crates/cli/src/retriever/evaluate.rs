//! `sapwood retriever evaluate`.

use std::io::Write;
use std::path::PathBuf;

use clap::Args;
use sapwood::retriever::{Evaluation, Quality, Retriever, Split};
use sapwood::table::Scalar;
use serde_json::{Value as Json, json};

use super::recommend::Width;
use super::shared::{Columns, Learning};
use crate::failure::{Failure, Outcome};
use crate::files::Input;
use crate::text::{counted, section};

#[derive(Args)]
pub struct Evaluate {
    /// A CSV, TSV or Parquet file of events, a folder or quoted glob of them, or - for standard input
    events: PathBuf,
    /// Taken only to explain that a saved retriever has no place here.
    #[arg(hide = true)]
    after_model: Option<PathBuf>,
    /// Measure on the events from this time on, instead of on each user's last
    #[arg(long, value_name = "TIME", allow_negative_numbers = true)]
    cut: Option<String>,
    #[command(flatten)]
    width: Width,
    #[command(flatten)]
    columns: Columns,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    learning: Learning,
}

impl Evaluate {
    pub fn run(self, json: bool, output: &mut dyn Write) -> Outcome {
        if self.after_model.is_some() || Retriever::is_in(&self.events) {
            let advice = "give one log of events and no retriever: a saved one may have seen the \
                          later events, so this command trains its own on the earlier ones";
            return Err(Failure::Usage(advice.into()));
        }
        let events = self.input.events(&self.events, &self.columns.get(), None)?;
        let split =
            self.cut.clone().map_or(Split::Last, |cut| Split::From(Scalar::Text(cut.into())));
        let search = self.width.search();
        let Evaluation { k, users, skipped_users, retriever, popularity } = self
            .learning
            .with_fit(&events, self.input.threads()?, |fit| fit.evaluate(&split, &search))?;
        if json {
            let named = |quality: Quality| Json::from_iter(quality.named());
            let result = json!({
                "k": k,
                "users": users,
                "skipped_users": skipped_users,
                "retriever": named(retriever),
                "popularity": named(popularity),
            });
            return Ok(writeln!(output, "{result:#}")?);
        }
        let events =
            self.cut.map_or("the last event".into(), |cut| format!("the events from {cut} on"));
        let row = |((name, own), (_, popular))| {
            [format!("{name}@{k}"), format!("{own:.4}"), format!("{popular:.4}")]
        };
        let rows = retriever.named().into_iter().zip(popularity.named()).map(row);
        let heading = format!("On {events} of {}", counted(users, "user"));
        section(
            &heading,
            [["", "retriever", "popularity"].map(String::from)].into_iter().chain(rows),
            output,
        )?;
        if skipped_users > 0 {
            writeln!(
                output,
                "Left out: {} with no earlier event, or only repeats later",
                counted(skipped_users, "user")
            )?;
        }
        Ok(())
    }
}
