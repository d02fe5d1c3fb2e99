//! The flags that say what comes with each row besides its target.

use std::path::PathBuf;

use clap::Args;
use sapwood::table::Source;
use sapwood::{Dataset, Table};

use crate::failure::Outcome;
use crate::files::column_names;

#[derive(Args)]
pub struct Offset {
    /// A column added to the raw scores, such as log exposure; a model remembers its own
    #[arg(long, value_name = "COLUMN")]
    offset: Vec<String>,
}

impl Offset {
    pub fn rows<'a>(&self, table: &'a Table<'a>) -> Dataset<'a> {
        match self.offset.is_empty() {
            true => Dataset::new(table),
            false => Dataset::new(table).offset(column_names(&self.offset, table)),
        }
    }

    /// The rows with these targets, or with the usual ones if none is named.
    pub fn labelled<'a>(&self, table: &'a Table<'a>, targets: &[String]) -> Dataset<'a> {
        match targets.is_empty() {
            true => self.rows(table),
            false => self.rows(table).target(column_names(targets, table)),
        }
    }
}

#[derive(Args)]
pub struct Groups {
    /// A column of ids, such as queries or patients: rows are ranked within them, and held out by
    /// whole groups
    #[arg(long, value_name = "COLUMN")]
    group: Option<String>,
    /// The size of each group in turn, one to a line; DATA.query beside a LibSVM file is found
    #[arg(long, value_name = "FILE", conflicts_with = "group")]
    pub query_file: Option<PathBuf>,
}

impl Groups {
    pub fn add_queries(&self, table: Table<'static>) -> Outcome<Table<'static>> {
        Ok(self.query_file.iter().try_fold(table, Table::with_query_file)?)
    }

    pub fn add_queries_to(&self, source: Source) -> Outcome<Source> {
        Ok(self.query_file.iter().try_fold(source, Source::with_query_file)?)
    }

    pub fn name<'a>(&self, data: Dataset<'a>) -> Dataset<'a> {
        self.group.as_deref().into_iter().fold(data, Dataset::group)
    }
}
