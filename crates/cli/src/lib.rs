//! The `sapwood` command, as a library so that the Python package can ship it too.

mod board;
mod convert;
mod evaluate;
mod explain;
mod failure;
mod files;
mod learning;
mod output;
mod parameters;
mod predict;
mod progress;
mod report;
mod retriever;
mod roles;
mod run;
mod scoring;
mod search;
mod signals;
mod sink;
mod summary;
mod text;
mod train;
mod values;

use std::ffi::OsString;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

pub use board::Board;
use clap::{Parser, Subcommand};
use failure::{Failure, Outcome};
use sapwood::Model;

/// Fast, accurate and reproducible boosted trees for tables.
#[derive(Parser)]
#[command(name = "sapwood", bin_name = "sapwood", version, max_term_width = 100)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Print the result as JSON
    #[arg(long, global = true, display_order = 50)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Train a model on a table
    Train(Box<train::Train>),
    /// Search for the best ensemble that a time budget can buy
    Search(Box<search::Searching>),
    /// Predict each row of a table
    Predict(predict::Predict),
    /// Run a model with its ops, and write every key that they leave
    Run(run::Run),
    /// Measure a model on a table that has its targets
    Evaluate(evaluate::Evaluate),
    /// Calibrate a regression's intervals on a table that it has not seen
    Calibrate(evaluate::Calibrate),
    /// Explain a model's predictions on a table
    Explain(explain::Explain),
    /// Write an HTML page about a model, or its plots as SVG
    Report(Box<report::Report>),
    /// Print one of a model's trees
    Tree(explain::PrintTree),
    /// Import a model of XGBoost, LightGBM or CatBoost, or export one
    Convert(convert::Convert),
    /// Recommend each user's next items, from a log of events
    #[command(subcommand)]
    Retriever(Box<retriever::Command>),
    /// Describe a model
    Inspect {
        /// The model file
        model: PathBuf,
    },
}

/// Runs the command. `arguments` starts with the program's name.
///
/// Returns the exit status: 0, 1 for bad data or a failure, or 2 for bad usage.
pub fn run(arguments: impl IntoIterator<Item = impl Into<OsString>>) -> u8 {
    let Arguments { command, json } =
        match Arguments::try_parse_from(arguments.into_iter().map(Into::into)) {
            Ok(arguments) => arguments,
            Err(error) => {
                let _ = error.print();
                return if error.use_stderr() { failure::BAD_USAGE } else { 0 };
            }
        };
    let mut output = BufWriter::new(io::stdout());
    let outcome = match command {
        Command::Train(train) => train.run(json, &mut output),
        Command::Search(search) => search.run(json, &mut output),
        Command::Predict(predict) => predict.run(json, &mut output),
        Command::Run(run) => run.run(json, &mut output),
        Command::Evaluate(evaluate) => evaluate.run(json, &mut output),
        Command::Calibrate(calibrate) => calibrate.run(json, &mut output),
        Command::Explain(explain) => explain.run(json, &mut output),
        Command::Report(report) => report.run(json, &mut output),
        Command::Tree(tree) => tree.run(json, &mut output),
        Command::Convert(convert) => convert.run(json, &mut output),
        Command::Retriever(retriever) => retriever.run(json, &mut output),
        Command::Inspect { model } => inspect(model, json, &mut output),
    };
    let flushed = output.flush().map_err(Failure::from);
    outcome.and(flushed).map_or_else(Failure::report, |()| 0)
}

fn inspect(path: PathBuf, json: bool, output: &mut dyn Write) -> Outcome {
    if sapwood::retriever::Retriever::is_in(&path) {
        return retriever::describe(&sapwood::retriever::Retriever::load(path)?, json, output);
    }
    let model = Model::load(path)?;
    if json {
        writeln!(output, "{:#}", summary::json(&model))?;
    } else {
        summary::overview(&model, output)?;
        summary::details(&model, output)?;
    }
    Ok(())
}
