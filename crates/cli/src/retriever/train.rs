//! `sapwood retriever train`, and what `inspect` prints for a retriever.

use std::io::Write;
use std::path::PathBuf;

use clap::Args;
use sapwood::retriever::Retriever;
use serde_json::json;

use super::shared::{Columns, Learning};
use crate::failure::Outcome;
use crate::files::{self, Input};
use crate::text::{self, counted};

#[derive(Args)]
pub struct Train {
    /// A CSV, TSV or Parquet file of events, a folder or quoted glob of them, or - for standard input
    events: PathBuf,
    /// Where to save the retriever
    #[arg(short, long, value_name = "FILE", default_value = "retriever.sapwood")]
    output: PathBuf,
    #[command(flatten)]
    columns: Columns,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    learning: Learning,
}

impl Train {
    pub fn run(self, json: bool, output: &mut dyn Write) -> Outcome {
        files::check_writable(&self.output)?;
        files::check_not_an_input(&self.output, self.learning.tree.as_deref())?;
        let events = self.input.events(&self.events, &self.columns.get(), Some(&self.output))?;
        let retriever = self.learning.with_fit(&events, self.input.threads()?, |fit| fit.run())?;
        retriever.save(&self.output)?;
        describe(&retriever, json, output)?;
        if !json {
            text::facts(&[("Saved", self.output.display().to_string())], output)?;
        }
        Ok(())
    }
}

pub fn describe(retriever: &Retriever, json: bool, output: &mut dyn Write) -> Outcome {
    let (training, (branch, height)) = (retriever.training(), retriever.branch_and_height());
    let (columns, withdrawn) = (&training.columns, retriever.withdrawn().len());
    if json {
        let described = json!({
            "task": "retrieval",
            "columns": {"user": columns.user, "item": columns.item, "time": columns.time},
            "events": training.events,
            "users": training.users,
            "items": retriever.items().len(),
            "withdrawn": withdrawn,
            "branch": branch,
            "height": height,
            "beam": retriever.beam(),
            "repeats": training.settings.repeats,
            "rounds": training.held_out_ranks.len(),
            "held_out_ranks": training.held_out_ranks,
            "random_state": training.settings.random_state,
        });
        return Ok(writeln!(output, "{described:#}")?);
    }
    let order = columns.time.as_deref().unwrap_or("the rows");
    let seen = if training.settings.repeats { "with" } else { "without" };
    let withdrawn = if withdrawn > 0 { format!(" ({withdrawn} withdrawn)") } else { String::new() };
    let (events, users) = (counted(training.events, "event"), counted(training.users, "user"));
    let items = counted(retriever.items().len(), "item");
    let rounds = counted(training.held_out_ranks.len(), "round");
    let (user, item) = (&columns.user, &columns.item);
    let facts = [
        ("Task", format!("retrieval of each {user}'s next {item}, {seen} repeats")),
        ("Log", format!("{events} of {users}, in the order of {order}")),
        ("Tree", format!("{items}{withdrawn}, branch factor {branch}, height {height}")),
        ("Scorer", format!("trained for {rounds}; beam width {}", retriever.beam())),
    ];
    Ok(text::facts(&facts, output)?)
}
