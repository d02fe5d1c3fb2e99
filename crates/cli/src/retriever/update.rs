//! `sapwood retriever update`.

use std::io::Write;
use std::path::PathBuf;

use clap::{ArgGroup, Args};
use sapwood::Level;
use sapwood::retriever::{Retriever, TreeIndex};

use super::shared::typed;
use super::{describe, index};
use crate::failure::{Failure, Outcome};
use crate::files::{self, Input};

#[derive(Args)]
#[command(group = ArgGroup::new("change").required(true).multiple(true))]
pub struct Update {
    /// A retriever, or a Paddle tree file
    file: PathBuf,
    /// Where to save the result, which may be the same file
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// A table of new items, with a row for each known item in its column `like`
    #[arg(long, value_name = "FILE", group = "change")]
    add: Option<PathBuf>,
    /// Items to stop offering
    #[arg(
        long,
        value_name = "ITEMS",
        value_delimiter = ',',
        group = "change",
        allow_negative_numbers = true
    )]
    withdraw: Vec<String>,
    /// A table of items to stop offering
    #[arg(long, value_name = "FILE", group = "change")]
    withdraw_file: Option<PathBuf>,
    /// Withdrawn items that a retriever should offer again
    #[arg(
        long,
        value_name = "ITEMS",
        value_delimiter = ',',
        group = "change",
        allow_negative_numbers = true
    )]
    restore: Vec<String>,
    /// The tables' column of items; `item`, or the retriever's own, unless given
    #[arg(long, value_name = "COLUMN")]
    item: Option<String>,
    #[command(flatten)]
    input: Input,
}

impl Update {
    pub fn run(self, json: bool, output: &mut dyn Write) -> Outcome {
        files::check_writable(&self.output)?;
        if Retriever::is_in(&self.file) {
            let mut retriever = Retriever::load(&self.file)?.with_threads(self.input.threads()?);
            let column =
                self.item.clone().unwrap_or_else(|| retriever.training().columns.item.clone());
            retriever.add(&self.added(&column)?)?;
            retriever.restore(&typed(&self.restore))?;
            retriever.withdraw(&self.withdrawn(&column)?)?;
            retriever.save(&self.output)?;
            return describe(&retriever, json, output);
        }
        if !self.restore.is_empty() {
            return Err(Failure::Usage(
                "a tree file keeps no withdrawn items to restore; use --add".into(),
            ));
        }
        let (mut tree, column) =
            (TreeIndex::load_paddle(&self.file)?, self.item.as_deref().unwrap_or("item"));
        let added =
            self.added(column)?.into_iter().map(|(item, like)| (item, like.into_iter().next()));
        tree.add(&added.collect::<Vec<_>>())?;
        tree.withdraw(&self.withdrawn(column)?)?;
        tree.save_paddle(&self.output)?;
        index::describe(&tree, json, output)
    }

    /// Each new item, with those that it is like.
    fn added(&self, column: &str) -> Outcome<Vec<(Level, Vec<Level>)>> {
        let Some(path) = &self.add else { return Ok(Vec::new()) };
        let table = self.input.table(path, Some(&self.output))?;
        let ((items, codes), like) =
            (table.column(column)?.ids("an item")?, table.column("like")?.id_lists()?);
        let mut added: Vec<_> = items.iter().map(|item| (item.clone(), Vec::new())).collect();
        for (code, row) in codes.into_iter().zip(like.rows) {
            let known = like.codes[row].iter().filter_map(|&code| like.ids.get(code as usize));
            added[code as usize].1.extend(known.cloned());
        }
        Ok(added)
    }

    fn withdrawn(&self, column: &str) -> Outcome<Vec<Level>> {
        let listed = self
            .withdraw_file
            .as_deref()
            .map(|path| self.input.ids(path, column, Some(&self.output)));
        Ok([typed(&self.withdraw), listed.transpose()?.unwrap_or_default()].concat())
    }
}
