//! A table together with its targets, weights, offsets, groups and times.

mod blocks;
mod columns;
mod resolved;
mod shaped;

use std::sync::LazyLock;

pub(crate) use blocks::WeightedBy;
pub use blocks::{Block, Blocks, Files};
pub use columns::Columns;
use columns::Source;
pub(crate) use resolved::{Resolved, Usual, locate, numbers};
use sapwood_table::Table;
pub(crate) use shaped::{Opened, Shaped};

/// Rows to learn from, to be measured on or to predict. A `&Table` converts into it.
#[derive(Clone, Debug)]
pub struct Dataset<'a> {
    table: &'a Table<'a>,
    /// The rows and their roles, in place of all the rest.
    blocks: Option<&'a dyn Blocks>,
    target: Option<Source<'a>>,
    weight: Option<Source<'a>>,
    offset: Option<Source<'a>>,
    group: Option<Source<'a>>,
    time: Option<Source<'a>>,
    ignored: Vec<String>,
    /// Empty if the rows have no name.
    ds_id: String,
    /// The rows that keep their weight; all if it is empty.
    kept: Vec<bool>,
}

impl<'a, 't: 'a> From<&'a Table<'t>> for Dataset<'a> {
    fn from(table: &'a Table<'t>) -> Self {
        Self::new(table)
    }
}

impl<'a> Dataset<'a> {
    /// All the rows of a table.
    ///
    /// Without [`Self::target`], the targets are the columns named like those of the training
    /// data, or the one that the file's format marks as the target.
    pub fn new(table: &'a Table<'a>) -> Self {
        Self {
            table,
            blocks: None,
            target: None,
            weight: None,
            offset: None,
            group: None,
            time: None,
            ignored: Vec::new(),
            ds_id: String::new(),
            kept: Vec::new(),
        }
    }

    /// Only a fit takes these.
    pub(crate) fn in_blocks(blocks: &'a dyn Blocks) -> Self {
        static NOTHING: LazyLock<Table<'static>> =
            LazyLock::new(|| Table::from_unnamed(0, Vec::new()).expect("no columns are a table"));
        Self { blocks: Some(blocks), ..Self::new(&NOTHING) }
    }

    pub(crate) fn is_in_blocks(&self) -> bool {
        self.blocks.is_some()
    }

    /// What to predict. Several columns make a multi-output regression or a multi-label task.
    #[must_use]
    pub fn target(mut self, target: impl Into<Columns<'a>>) -> Self {
        self.target = Some(Source::new(target.into(), "y"));
        self
    }

    /// One column of weights in any unit. A row of weight 0 has no effect at all.
    #[must_use]
    pub fn weight(mut self, weight: impl Into<Columns<'a>>) -> Self {
        self.weight = Some(Source::new(weight.into(), "sample_weight"));
        self
    }

    /// Added to the raw scores: one column, or one for each output. A model remembers the names
    /// of the columns that it was fitted with, and reads them from later tables.
    #[must_use]
    pub fn offset(mut self, offset: impl Into<Columns<'a>>) -> Self {
        self.offset = Some(Source::new(offset.into(), "offset"));
        self
    }

    /// Each row's id, of any type and in any order. Ranking compares the rows of a group, and
    /// rows are held out by whole groups. Without it, a LibSVM file's `qid` serves.
    #[must_use]
    pub fn group(mut self, group: impl Into<Columns<'a>>) -> Self {
        self.group = Some(Source::new(group.into(), "group"));
        self
    }

    /// Numbers or dates, of which the latest are then the rows held out. A column of the table
    /// stays a feature.
    #[must_use]
    pub fn time(mut self, time: impl Into<Columns<'a>>) -> Self {
        self.time = Some(Source::new(time.into(), "time"));
        self
    }

    /// Columns that training must not use as features.
    #[must_use]
    pub fn ignore(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.ignored.extend(names.into_iter().map(Into::into));
        self
    }

    /// Gives all other rows a weight of 0.
    pub(crate) fn only(self, kept: Vec<bool>) -> Self {
        Self { kept, ..self }
    }

    /// The table that the rows are in.
    pub fn table(&self) -> &'a Table<'a> {
        self.table
    }

    /// The name of the column of weights, if that is in the table.
    pub(crate) fn weight_name(&self) -> Option<&str> {
        Some(self.weight.as_ref()?.names()?.first()?)
    }

    /// Gives a validation set without weights the training data's column, if it has that one.
    pub(crate) fn weighted_by(self, name: Option<&str>) -> Self {
        match name.filter(|name| self.weight.is_none() && self.table.column(name).is_ok()) {
            Some(name) => self.weight(name),
            None => self,
        }
    }
}
