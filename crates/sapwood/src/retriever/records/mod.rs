//! Streams records through the layer-wise sampler: each is copied once for each of its rows.

mod block;
mod multislot;
mod shuffle;
mod writer;

use std::io::BufRead;
use std::path::PathBuf;

use block::Block;
pub use multislot::Slots;
use sapwood_core::Cancel;
use sapwood_core::random::{Key, Purpose};
use sapwood_table::{Source, Table};
use shuffle::Shuffle;
pub use writer::RowWriter;

use super::{LayerSampler, Sampling, TreeIndex};
use crate::{Error, Result};

/// About how much input is read at a time, and how much output is made of it at a time.
const BLOCK_BYTES: usize = 4 << 20;
/// How much a shuffle holds before it turns to temporary files.
const SHUFFLE_BYTES: usize = 128 << 20;

/// Where records come from.
pub enum Records<'a> {
    /// Lines of MultiSlot text.
    MultiSlot {
        /// The text.
        text: Box<dyn BufRead + Send + 'a>,
        /// What errors call it.
        path: PathBuf,
        /// Its slots.
        slots: Slots,
    },
    /// Rows of Parquet or another kind of table, whose columns are the slots.
    Table(Source),
}

/// What a stream held and gave.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RecordCounts {
    /// The records that were read.
    pub records: u64,
    /// Those of them without a target: the sample slot is empty, or holds the padding 0.
    pub skipped: u64,
    /// The rows that were written.
    pub rows: u64,
}

/// Samples a stream of records in bounded memory.
#[derive(Clone, Debug)]
pub struct RecordSampler {
    /// Which rows each record gives.
    pub sampling: Sampling,
    /// The slot that holds the target item. Each row has its node's id there.
    pub sample_slot: String,
    /// The slot that holds the label. Positives keep it, and negatives have 0.
    pub label_slot: String,
    /// Slots of items, which become ids: their leaves', or with hierarchy their ancestors'.
    pub history_slots: Vec<String>,
    /// Whether the rows come in a random order.
    pub shuffle: bool,
    /// A flag that ends the work with [`Error::Cancelled`].
    pub cancel: Cancel,
}

/// Makes an error about a slot of a record.
type Blame<'b> = &'b (dyn Fn(usize, &str, String) -> Error + Sync);

impl RecordSampler {
    /// Writes the rows of every record. It is parallel inside
    /// [`Threads::install`](crate::Threads::install), with the same result.
    pub fn run(
        &self,
        tree: &TreeIndex,
        records: Records<'_>,
        mut writer: RowWriter<'_>,
    ) -> Result<RecordCounts> {
        if self.sampling.with_hierarchy && self.history_slots.is_empty() {
            return Err(Error::parameter("with_hierarchy", "needs the slots that hold histories"));
        }
        let (mut sampler, mut counts) =
            (LayerSampler::new(tree, self.sampling.clone())?, RecordCounts::default());
        let mut shuffle =
            Shuffle::new(Key::new(self.sampling.random_state, Purpose::Permutation), SHUFFLE_BYTES);
        let mut expand = |table: &Table<'_>, blame: Blame<'_>| {
            let block = Block::new(self, tree, table, blame)?;
            counts.records += table.rows() as u64;
            counts.skipped += (table.rows() - block.targets.len()) as u64;
            let each = sampler.rows_per_target();
            let step = (BLOCK_BYTES * table.rows()
                / (block.batch.get_array_memory_size() * each).max(1))
            .max(1);
            (0..block.targets.len()).step_by(step).try_for_each(|first| {
                self.cancel.check()?;
                let rows = block.rows(&mut sampler, first..block.targets.len().min(first + step));
                let rows = rows.map_err(|error| {
                    Error::Data(format!("the records cannot be copied: {error}"))
                })?;
                counts.rows += rows.num_rows() as u64;
                if self.shuffle { shuffle.push(rows) } else { writer.write(rows) }
            })
        };
        match records {
            Records::MultiSlot { text, path, slots } => {
                multislot::read_lines(text, &path, &slots, &mut expand)?
            }
            Records::Table(source) => {
                for table in source.with_block_bytes(BLOCK_BYTES).blocks() {
                    let table = table?;
                    if table.width() < 2 {
                        let hint = "there is only one column; MultiSlot text needs `--slots`";
                        return Err(table.error(hint).into());
                    }
                    let blame = |row, slot: &str, problem| {
                        table
                            .column(slot)
                            .map_or_else(|it| it, |it| it.error(Some(row), problem))
                            .into()
                    };
                    expand(&table, &blame)?;
                }
            }
        }
        if counts.rows == 0 {
            return Err(Error::Data(format!(
                "none of the {} records has a target in `{}`",
                counts.records, self.sample_slot
            )));
        }
        shuffle.finish(&mut |rows| {
            self.cancel.check().map_err(Error::from).and_then(|()| writer.write(rows))
        })?;
        writer.finish().map(|()| counts)
    }
}
