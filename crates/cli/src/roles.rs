//! The flags that say what comes with each row besides its features.

use std::path::PathBuf;

use clap::Args;
use sapwood::table::Source;
use sapwood::{Dataset, Model, Table, ops};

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
    pub fn add_queries(&self, source: Source) -> Outcome<Source> {
        Ok(self.query_file.iter().try_fold(source, Source::with_query_file)?)
    }

    pub fn name<'a>(&self, data: Dataset<'a>) -> Dataset<'a> {
        self.group.as_deref().into_iter().fold(data, Dataset::group)
    }
}

#[derive(Args)]
pub struct DsId {
    /// The name of these rows, for the ops that pick data sets by name
    #[arg(long, value_name = "NAME", value_parser = ds_id)]
    pub ds_id: Option<String>,
}

pub fn ds_id(name: &str) -> ops::Result<String> {
    ops::check_ds_id(name).map(|()| name.into())
}

impl DsId {
    pub fn of<'a>(&self, rows: Dataset<'a>) -> Dataset<'a> {
        self.ds_id.iter().fold(rows, Dataset::ds_id)
    }
}

/// What a model is measured against.
#[derive(Args)]
pub struct Truth {
    /// The column of true values; the model's own target unless given
    #[arg(short, long, value_name = "COLUMN", requires = "data")]
    target: Vec<String>,
    /// A column of sample weights; the model's own unless given, if the table has it
    #[arg(long, value_name = "COLUMN", requires = "data")]
    pub weight: Option<String>,
    #[command(flatten)]
    offset: Offset,
    #[command(flatten)]
    pub groups: Groups,
    #[command(flatten)]
    name: DsId,
}

impl Truth {
    /// `weight` is the result of [`weight_column`].
    pub fn rows<'a>(&self, table: &'a Table<'a>, weight: Option<&str>) -> Dataset<'a> {
        let data = self.name.of(self.groups.name(self.offset.labelled(table, &self.target)));
        weight.into_iter().fold(data, Dataset::weight)
    }
}

/// The one that was given, or else the model's own if the table has it.
pub fn weight_column<'a>(
    given: &'a Option<String>,
    model: &'a Model,
    table: &Table<'_>,
) -> Option<&'a str> {
    given.as_deref().or(model.weight().filter(|name| table.column(name).is_ok()))
}
