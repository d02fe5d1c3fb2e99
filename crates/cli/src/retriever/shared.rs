//! The flags that several of the retriever's commands have.

use std::path::{Path, PathBuf};

use clap::Args;
use sapwood::retriever::{
    EventColumns, Events, Retriever, RetrieverFit, Settings, Stage, TreeIndex,
};
use sapwood::{Level, Table, Threads};

use crate::failure::{Failure, Outcome};
use crate::files::{self, Input};
use crate::progress::spinner;
use crate::signals::cancel_on_signals;
use crate::text::note_empty_rows;

impl Input {
    /// Reads a table that `output` must not replace.
    pub fn table(&self, path: &Path, output: Option<&Path>) -> Outcome<Table<'static>> {
        if Retriever::is_in(path) {
            return Err(Failure::Usage(format!(
                "{} is a retriever, where a table belongs",
                path.display()
            )));
        }
        let table = self.read(&self.reading.open(path)?)?;
        output.map(|output| files::check_not_an_input(output, table.files())).transpose()?;
        note_empty_rows(table.empty_rows());
        Ok(table)
    }

    pub fn events(
        &self,
        path: &Path,
        columns: &EventColumns,
        output: Option<&Path>,
    ) -> Outcome<Events> {
        let table = self.table(path, output)?;
        Ok(self.threads()?.install(|| Events::new(&table, columns))?)
    }

    /// The ids in a column of a table.
    pub fn ids(&self, path: &Path, column: &str, output: Option<&Path>) -> Outcome<Vec<Level>> {
        Ok(self.table(path, output)?.column(column)?.optional_ids()?.0.to_vec())
    }
}

#[derive(Args)]
pub struct Columns {
    /// The column of users; unless given, `user`, or in `recommend` the model's own
    #[arg(long, value_name = "COLUMN")]
    user: Option<String>,
    /// The column of items; unless given, `item`, or in `recommend` the model's own
    #[arg(long, value_name = "COLUMN")]
    item: Option<String>,
    /// The column of times; unless given, `time`, or in `recommend` the model's own
    #[arg(long, value_name = "COLUMN")]
    time: Option<String>,
    /// Take the rows to be in the order of time
    #[arg(long, conflicts_with = "time")]
    no_time: bool,
}

impl Columns {
    pub fn or(&self, usual: EventColumns) -> EventColumns {
        EventColumns {
            user: self.user.clone().unwrap_or(usual.user),
            item: self.item.clone().unwrap_or(usual.item),
            time: self.time.clone().or(usual.time).filter(|_| !self.no_time),
        }
    }

    pub fn get(&self) -> EventColumns {
        self.or(EventColumns::default())
    }
}

#[derive(Args)]
#[command(next_help_heading = "Training")]
pub struct Learning {
    /// Also recommend items that a user has already had
    #[arg(long)]
    repeats: bool,
    /// The most children of a node; chosen by the number of items unless given
    #[arg(long, value_name = "N")]
    branch: Option<usize>,
    /// Start from this Paddle tree file, which must hold every item of the log
    #[arg(long, value_name = "FILE")]
    pub tree: Option<PathBuf>,
    /// The most rounds, each a pass over the events or over about a million of them
    #[arg(long, value_name = "N", default_value_t = Settings::default().max_rounds)]
    max_rounds: usize,
    /// The seed of every random draw
    #[arg(long, value_name = "N", default_value_t = 0)]
    random_state: u64,
}

impl Learning {
    /// Sets up a fit that shows its progress and heeds Ctrl-C.
    pub fn with_fit<T>(
        &self,
        events: &Events,
        threads: Threads,
        run: impl FnOnce(RetrieverFit<'_>) -> sapwood::Result<T>,
    ) -> Outcome<T> {
        let Self { repeats, branch, max_rounds, random_state, .. } = *self;
        let (tree, bar) = (self.tree.as_deref().map(load_tree).transpose()?, spinner("Preparing"));
        let fit = RetrieverFit::new(events).settings(Settings {
            branch,
            max_rounds,
            repeats,
            random_state,
        });
        let fit = fit.threads(threads).cancel(cancel_on_signals()?).observer(move |stage| {
            bar.set_message(match stage {
                Stage::Tree => "Building the tree".into(),
                Stage::Round(round) => format!("Training the vectors: round {round}"),
                Stage::Mixing => "Weighing the signals".into(),
                Stage::Finishing => "Taking in the held-out events".into(),
            });
        });
        Ok(run(tree.iter().fold(fit, RetrieverFit::tree))?)
    }
}

/// The tree in a Paddle file or in a retriever.
pub fn load_tree(path: &Path) -> Outcome<TreeIndex> {
    Ok(if Retriever::is_in(path) {
        Retriever::load(path)?.tree()
    } else {
        TreeIndex::load_paddle(path)
    }?)
}

/// Ids as they were typed. They match by value, so `7` finds a number.
pub fn typed(ids: &[String]) -> Vec<Level> {
    ids.iter()
        .map(|id| id.trim())
        .filter(|id| !id.is_empty())
        .map(|id| Level::Text(id.into()))
        .collect()
}
