//! `sapwood retriever`.

mod evaluate;
mod index;
mod recommend;
mod sample;
mod shared;
mod train;
mod update;

use std::io::Write;

use clap::Subcommand;
pub use train::describe;

use crate::failure::Outcome;

#[derive(Subcommand)]
pub enum Command {
    /// Train a retriever on a log of (user, item, time) events
    Train(train::Train),
    /// Recommend items for each user of a log, for one history, or like an item
    Recommend(recommend::Recommend),
    /// Train on a log's earlier events, and measure on its later ones
    Evaluate(evaluate::Evaluate),
    /// Add or withdraw items in a retriever or a tree file, without training
    Update(update::Update),
    /// Build a tree of items as a Paddle tree file, or query one
    Index(index::Index),
    /// Turn records into layer-wise training rows for a scorer of your own
    Sample(sample::Sample),
}

impl Command {
    pub fn run(self, json: bool, output: &mut (dyn Write + Send)) -> Outcome {
        match self {
            Self::Train(train) => train.run(json, output),
            Self::Recommend(recommend) => recommend.run(json, output),
            Self::Evaluate(evaluate) => evaluate.run(json, output),
            Self::Update(update) => update.run(json, output),
            Self::Index(index) => index.run(json, output),
            Self::Sample(sample) => sample.run(json, output),
        }
    }
}
