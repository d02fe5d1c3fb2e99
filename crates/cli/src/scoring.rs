//! The arguments of every command that uses a model on a table.

use std::path::PathBuf;

use clap::Args;
use sapwood::Model;
use sapwood::table::Source;

use crate::failure::Outcome;
use crate::files::Input;

#[derive(Args)]
pub struct Scoring {
    /// The model file
    pub model: PathBuf,
    /// A CSV, TSV, Parquet, LibSVM or .xlsx file, a folder or quoted glob of them, or - for standard input
    data: PathBuf,
    #[command(flatten)]
    pub input: Input,
}

impl Scoring {
    pub fn open(&self) -> Outcome<(Model, Source)> {
        let threads = self.input.threads()?;
        Ok((Model::load(&self.model)?.with_threads(threads), self.input.reading.open(&self.data)?))
    }
}
