//! Streams records through the layer-wise sampler: each is copied once for each of its rows.

use std::io::{BufRead, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_buffer::OffsetBuffer;
use arrow_select::take::take;
use sapwood_core::random::{Key, Purpose};
use sapwood_core::{Cancel, threads};
use sapwood_retrieval::NO_ITEM;
use sapwood_table::arrow_array::{
    ArrayRef, Int8Array, ListArray, RecordBatch, UInt32Array, UInt64Array,
};
use sapwood_table::arrow_schema::{ArrowError, Field};
use sapwood_table::{Draft, IdLists, Level, Source, Table, TableWriter};

use super::shuffle::Shuffle;
use super::{LayerSampler, Sampling, Slots, TreeIndex, multislot, shown};
use crate::{Error, Result};

/// About how much input is read at a time, and how much output is made of it at a time.
const BLOCK_BYTES: usize = 4 << 20;
/// The longest line of MultiSlot text.
const MAX_LINE_BYTES: u64 = 64 << 20;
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

/// Where rows go.
pub struct RowWriter<'a>(Sink<'a>);

enum Sink<'a> {
    Stream(&'a mut (dyn Write + Send)),
    Text(Draft, PathBuf),
    Table(Box<TableWriter<'static>>),
}

impl<'a> RowWriter<'a> {
    /// MultiSlot text to a stream.
    pub fn text(stream: &'a mut (dyn Write + Send)) -> Self {
        Self(Sink::Stream(stream))
    }

    /// A file that appears only when it is whole: a table if the name ends in `.parquet`, `.csv`
    /// or `.tsv`, and MultiSlot text otherwise.
    pub fn file(path: &Path) -> Result<Self> {
        Ok(Self(match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("parquet" | "pq" | "csv" | "tsv" | "gz" | "zst") => {
                Sink::Table(TableWriter::create(path)?.into())
            }
            _ => Sink::Text(Draft::new(path).map_err(Error::io(path))?, path.into()),
        }))
    }

    fn write(&mut self, rows: RecordBatch) -> Result<()> {
        const ROWS_PER_TASK: usize = 2048;
        let (stream, path): (&mut dyn Write, &Path) = match &mut self.0 {
            Sink::Stream(stream) => (stream, Path::new("the output")),
            Sink::Text(draft, path) => (draft.file(), path),
            Sink::Table(writer) => {
                return Ok(writer.write(&Table::from_batches(&rows.schema(), &[rows])?)?);
            }
        };
        let part = |first: usize| {
            multislot::format(&rows.slice(first, ROWS_PER_TASK.min(rows.num_rows() - first)))
        };
        let texts = threads::map((0..rows.num_rows()).step_by(ROWS_PER_TASK), part);
        texts
            .into_iter()
            .try_for_each(|text| stream.write_all(text?.as_bytes()).map_err(Error::io(path)))
    }

    fn finish(self) -> Result<()> {
        match self.0 {
            Sink::Stream(_) => Ok(()),
            Sink::Text(draft, path) => draft.commit().map_err(Error::io(&path)),
            Sink::Table(writer) => Ok(writer.finish()?),
        }
    }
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
            Shuffle::new(Key::new(self.sampling.seed, Purpose::Permutation), SHUFFLE_BYTES);
        let mut expand = |table: &Table<'_>, blame: Blame<'_>| {
            let block = self.block(tree, table, blame)?;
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
                read_lines(text, &path, &slots, &mut expand)?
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

    fn block(&self, tree: &TreeIndex, table: &Table<'_>, blame: Blame<'_>) -> Result<Block> {
        let mut taken = Vec::new();
        let mut slot = |name: &str| {
            let column = table.column(name)?;
            let position =
                table.columns().position(|other| other.name() == column.name()).unwrap_or(0);
            if taken.contains(&position) {
                return Err(Error::Data(format!("the slot `{name}` is given two roles")));
            }
            taken.push(position);
            let lists = column.id_lists()?;
            let found = lists.ids.iter().map(|id| tree.rank_and_id(id)).collect();
            Ok(Slot { position, lists, found })
        };
        let (sample, label) = (slot(&self.sample_slot)?, slot(&self.label_slot)?);
        let histories = self.history_slots.iter().map(|name| slot(name)).collect::<Result<_>>()?;
        let mut targets = Vec::new();
        for row in 0..table.rows() {
            let code = match sample.lists.codes[sample.lists.rows[row].clone()] {
                [] => continue,
                [code] => code as usize,
                ref several => {
                    return Err(blame(
                        row,
                        &self.sample_slot,
                        format!("has {} values, but a record has one target", several.len()),
                    ));
                }
            };
            match (sample.found.get(code), sample.lists.ids.get(code)) {
                (Some(&(rank, _)), _) if rank != NO_ITEM => targets.push((row, rank)),
                (_, Some(id)) if id.to_string() != "0" => {
                    return Err(blame(
                        row,
                        &self.sample_slot,
                        format!("has {}, which is not in the tree", shown(id)),
                    ));
                }
                _ => continue,
            }
            let is_number = |code: u32| {
                label.lists.ids.get(code as usize).is_some_and(|it| !matches!(it, Level::Text(_)))
            };
            if !matches!(label.lists.codes[label.lists.rows[row].clone()], [code] if is_number(code))
            {
                return Err(blame(
                    row,
                    &self.label_slot,
                    "must hold one number, the record's label".into(),
                ));
            }
        }
        Ok(Block { batch: table.to_batch()?, targets, sample, label, histories })
    }
}

/// Hands on the text a block at a time.
fn read_lines(
    mut text: impl BufRead,
    path: &Path,
    slots: &Slots,
    expand: &mut dyn FnMut(&Table<'_>, Blame<'_>) -> Result<()>,
) -> Result<()> {
    let at_line = |line: usize, problem: &str| {
        Error::Data(format!("{}, line {line}: {problem}", path.display()))
    };
    let (mut numbers, mut lines, mut bytes) = (Vec::new(), Vec::new(), 0);
    for number in 1.. {
        let mut line = Vec::new();
        let read = std::io::Read::take(&mut text, MAX_LINE_BYTES)
            .read_until(b'\n', &mut line)
            .map_err(Error::io(path))?;
        if read as u64 == MAX_LINE_BYTES {
            return Err(at_line(number, "the record is longer than 64 MB, which is the limit"));
        }
        let line = String::from_utf8(line)
            .map_err(|_| at_line(number, "this is not MultiSlot text in UTF-8"))?;
        let line = line.trim_start_matches('\u{feff}').trim();
        if !line.is_empty() {
            numbers.push(number);
            lines.push(line.to_owned());
            bytes += read;
        }
        if bytes >= BLOCK_BYTES || (read == 0 && bytes > 0) {
            let batch =
                slots.parse(&lines).map_err(|(at, problem)| at_line(numbers[at], &problem))?;
            let blame = |at: usize, slot: &str, problem| {
                at_line(numbers[at], &format!("slot `{slot}` {problem}"))
            };
            expand(&Table::from_batches(&batch.schema(), &[batch])?, &blame)?;
            (numbers, lines, bytes) = (Vec::new(), Vec::new(), 0);
        }
        if read == 0 {
            break;
        }
    }
    Ok(())
}

/// A named slot of a block.
struct Slot {
    position: usize,
    lists: IdLists,
    /// The rank and id of each distinct value.
    found: Vec<(u32, u64)>,
}

impl Slot {
    /// A column of this slot's form, whose rows have these lengths.
    fn column(&self, values: ArrayRef, lengths: impl Iterator<Item = usize>) -> ArrayRef {
        let field = Arc::new(Field::new_list_field(values.data_type().clone(), true));
        if self.lists.is_list {
            Arc::new(ListArray::new(field, OffsetBuffer::from_lengths(lengths), values, None))
        } else {
            values
        }
    }
}

struct Block {
    batch: RecordBatch,
    /// The records that have a target, each with its rank.
    targets: Vec<(usize, u32)>,
    sample: Slot,
    label: Slot,
    histories: Vec<Slot>,
}

impl Block {
    /// The rows of some targets.
    fn rows(
        &self,
        sampler: &mut LayerSampler<&TreeIndex>,
        targets: Range<usize>,
    ) -> Result<RecordBatch, ArrowError> {
        let (each, (records, ranks)): (_, (Vec<_>, Vec<_>)) =
            (sampler.rows_per_target(), self.targets[targets].iter().copied().unzip());
        let sources = || records.iter().flat_map(|&record| std::iter::repeat_n(record, each));
        let copies = UInt32Array::from_iter_values(sources().map(|record| record as u32));
        let mut nodes = vec![0; copies.len()];
        sampler.fill_nodes(&ranks, &mut nodes);
        let (nodes, sampler): (ArrayRef, _) = (Arc::new(UInt64Array::from(nodes)), &*sampler);
        let column = |(position, column): (usize, &ArrayRef)| {
            if position == self.sample.position {
                Ok(self.sample.column(nodes.clone(), sources().map(|_| 1)))
            } else if position == self.label.position {
                // The last row of `labels` is a zero of the column's own type.
                let (zero, size) = (
                    arrow_cast::cast(&Int8Array::from(vec![0]), column.data_type())?,
                    column.len(),
                );
                let labels = arrow_select::concat::concat(&[column, &zero])?;
                let is_positive = Vec::from_iter(sampler.sampler.labels()).into_iter().cycle();
                let rows = sources()
                    .zip(is_positive)
                    .map(|(record, it)| if it { record } else { size } as u32);
                take(&labels, &UInt32Array::from_iter_values(rows), None)
            } else if let Some(slot) = self.histories.iter().find(|slot| slot.position == position)
            {
                Ok(history_column(sampler, slot, &records))
            } else {
                take(column, &copies, None)
            }
        };
        let columns = threads::map(self.batch.columns().iter().enumerate(), column);
        let names = self.batch.schema_ref().fields().iter().map(|field| field.name());
        let columns = names.zip(columns).map(|(name, column)| Ok((name, column?, true)));
        RecordBatch::try_from_iter_with_nullable(columns.collect::<Result<Vec<_>, ArrowError>>()?)
    }
}

fn history_column(sampler: &LayerSampler<&TreeIndex>, slot: &Slot, records: &[usize]) -> ArrayRef {
    let (each, lists, mut ids) = (sampler.rows_per_target(), &slot.lists, Vec::new());
    let own =
        |record: usize| if lists.is_list { lists.rows[record].clone() } else { record..record + 1 };
    let found = |&code: &u32| {
        slot.found.get(code as usize).copied().unwrap_or((NO_ITEM, sampler.tree.padding_id()))
    };
    for &record in records {
        let start = ids.len();
        ids.resize(start + each * own(record).len(), 0);
        sampler.fill_histories(lists.codes[own(record)].iter().map(found), &mut ids[start..]);
    }
    let lengths = records.iter().flat_map(|&record| std::iter::repeat_n(own(record).len(), each));
    slot.column(Arc::new(UInt64Array::from(ids)), lengths)
}
