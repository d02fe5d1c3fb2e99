//! The arguments that say what to learn from, for every command that makes a model.

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use sapwood::table::Source;
use sapwood::{Dataset, Table, Task};

use crate::failure::{Failure, Outcome};
use crate::files::{Reading, column_names};
use crate::parameters::Parameters;
use crate::roles::{Groups, Offset};

#[derive(Args)]
pub struct Learning {
    /// A CSV, TSV, Parquet, LibSVM or .xlsx file, a folder or quoted glob of them, or - for standard input
    data: PathBuf,
    /// The column to predict; repeat it for several
    #[arg(short, long, value_name = "COLUMN")]
    target: Vec<String>,
    /// Where to save the model
    #[arg(short, long, value_name = "FILE", default_value = "model.sapwood")]
    pub output: PathBuf,
    /// What to predict; inferred from the objective or the target unless given
    #[arg(long)]
    task: Option<TaskName>,
    /// A column of sample weights
    #[arg(long, value_name = "COLUMN")]
    weight: Option<String>,
    #[command(flatten)]
    offset: Offset,
    #[command(flatten)]
    groups: Groups,
    /// A column of numbers or dates, whose latest rows are the ones held out; it stays a feature
    #[arg(long, value_name = "COLUMN")]
    time: Option<String>,
    /// Columns that are not features, such as ids
    #[arg(long, value_name = "COLUMNS")]
    ignore: Vec<String>,
    #[command(flatten)]
    pub reading: Reading,
    #[command(flatten)]
    pub parameters: Parameters,
}

#[derive(Clone, Copy, ValueEnum)]
enum TaskName {
    Regression,
    #[value(aliases = ["binary", "multiclass"])]
    Classification,
    #[value(alias = "multilabel")]
    MultiLabel,
    #[value(alias = "rank")]
    Ranking,
}

impl Learning {
    pub fn open(&self) -> Outcome<Source> {
        self.groups.add_queries(self.reading.open(&self.data)?)
    }

    /// The files that are read besides the tables, and that no output may replace.
    pub fn side_files(&self) -> impl Iterator<Item = &Path> {
        self.groups.query_file.iter().chain(&self.parameters.config).map(PathBuf::as_path)
    }

    pub fn roles<'a>(&self, table: &'a Table<'a>) -> Dataset<'a> {
        let mut data = self.groups.name(self.offset.labelled(table, &self.target));
        data = data.ignore(column_names(&self.ignore, table));
        if let Some(weight) = &self.weight {
            data = data.weight(weight.as_str());
        }
        if let Some(time) = &self.time {
            data = data.time(time.as_str());
        }
        data
    }

    pub fn check_target(&self, table: &Table<'_>) -> Outcome {
        if self.target.is_empty() && table.default_target().is_none() {
            return Err(Failure::Usage("name the column to predict with --target".into()));
        }
        Ok(())
    }

    pub fn task(&self) -> Option<Task> {
        self.task.map(|task| match task {
            TaskName::Regression => Task::Regression,
            TaskName::Classification => Task::Classification,
            TaskName::MultiLabel => Task::MultiLabel,
            TaskName::Ranking => Task::Ranking,
        })
    }
}
