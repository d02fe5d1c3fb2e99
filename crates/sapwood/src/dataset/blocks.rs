//! Rows that come a block at a time: from files, or from the partitions that a worker holds.

use std::fmt::{self, Debug};
use std::sync::atomic::{AtomicUsize, Ordering};

use sapwood_table::{Source, Table};

use super::Dataset;
use crate::Result;

/// Some rows of a table.
#[derive(Clone, Debug)]
pub struct Block<'a> {
    /// The rows, with their targets and the like. Every block has the same columns in each role.
    pub rows: Dataset<'a>,
    /// Their positions in the whole table, unless they follow from [`Table::first_row`]. Only a
    /// worker's blocks need them.
    pub numbers: Option<&'a [u32]>,
}

/// The rows of a table, or a worker's part of them, a block at a time.
pub trait Blocks: Sync + Debug {
    /// Gives each block in turn to `visit`, until that fails. There is at least one, which may be
    /// empty, and every call gives the same rows.
    fn each(&self, visit: &mut dyn FnMut(&Block<'_>) -> Result<()>) -> Result<()>;
}

impl Blocks for Vec<Block<'_>> {
    fn each(&self, visit: &mut dyn FnMut(&Block<'_>) -> Result<()>) -> Result<()> {
        self.iter().try_for_each(visit)
    }
}

impl Blocks for Dataset<'_> {
    fn each(&self, visit: &mut dyn FnMut(&Block<'_>) -> Result<()>) -> Result<()> {
        match self.blocks {
            Some(blocks) => blocks.each(visit),
            None => visit(&Block { rows: self.clone(), numbers: None }),
        }
    }
}

/// A validation set that takes its weights from the column of this name, if it names no other.
#[derive(Debug)]
pub(crate) struct WeightedBy<'a>(pub &'a dyn Blocks, pub Option<&'a str>);

impl Blocks for WeightedBy<'_> {
    fn each(&self, visit: &mut dyn FnMut(&Block<'_>) -> Result<()>) -> Result<()> {
        self.0.each(&mut |Block { rows, numbers }| {
            visit(&Block { rows: rows.clone().weighted_by(self.1), numbers: *numbers })
        })
    }
}

type Roles<'a> = dyn for<'t> Fn(&'t Table<'t>) -> Dataset<'t> + Send + Sync + 'a;

/// Files that are read a block at a time.
///
/// ```no_run
/// use sapwood::{Dataset, Files, Fit, Params, ReadOptions, Size, table::Source};
///
/// let source = Source::open("data/*.parquet", &ReadOptions::default())?;
/// let files = Files::new(source, |block| Dataset::new(block).target("y"));
/// let params = Params { memory_limit: Some(Size(1_000_000_000)), ..Params::default() };
/// let model = Fit::in_blocks(&files).params(params).run()?;
/// # Ok::<(), sapwood::Error>(())
/// ```
pub struct Files<'a> {
    source: Source,
    roles: Box<Roles<'a>>,
    rows: AtomicUsize,
}

impl<'a> Files<'a> {
    /// `roles` names the target and the other special columns of each block.
    pub fn new(
        source: Source,
        roles: impl for<'t> Fn(&'t Table<'t>) -> Dataset<'t> + Send + Sync + 'a,
    ) -> Self {
        Self { source, roles: Box::new(roles), rows: AtomicUsize::new(0) }
    }

    /// The number of rows, once the files have been gone through.
    pub fn rows(&self) -> usize {
        self.rows.load(Ordering::Relaxed)
    }
}

impl Debug for Files<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self.source.files()).finish()
    }
}

impl Blocks for Files<'_> {
    fn each(&self, visit: &mut dyn FnMut(&Block<'_>) -> Result<()>) -> Result<()> {
        for table in self.source.blocks() {
            let table = table?;
            self.rows.fetch_max(table.first_row() + table.rows(), Ordering::Relaxed);
            visit(&Block { rows: (self.roles)(&table), numbers: None })?;
        }
        Ok(())
    }
}
