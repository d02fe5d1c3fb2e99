//! Some records, and the rows that they give.

use std::ops::Range;
use std::sync::Arc;

use arrow_buffer::OffsetBuffer;
use arrow_select::take::take;
use sapwood_core::threads;
use sapwood_retrieval::NO_ITEM;
use sapwood_table::arrow_array::{
    ArrayRef, Int8Array, ListArray, RecordBatch, UInt32Array, UInt64Array,
};
use sapwood_table::arrow_schema::{ArrowError, Field};
use sapwood_table::{IdLists, Level, Table};

use super::{Blame, RecordSampler};
use crate::retriever::{LayerSampler, TreeIndex, shown};
use crate::{Error, Result};

/// A named slot of a block.
struct Slot {
    position: usize,
    lists: IdLists,
    /// The rank and id of each distinct value.
    found: Vec<(u32, u64)>,
}

impl Slot {
    fn codes(&self, row: usize) -> &[u32] {
        &self.lists.codes[self.lists.rows[row].clone()]
    }

    /// The rank of a record's target, unless it has none. An error follows the slot's name.
    fn target(&self, row: usize) -> Result<Option<u32>, String> {
        let code = match self.codes(row) {
            [] => return Ok(None),
            &[code] => code as usize,
            all => return Err(format!("has {} values, but a record has one target", all.len())),
        };
        match (self.found.get(code), self.lists.ids.get(code)) {
            (Some(&(rank, _)), _) if rank != NO_ITEM => Ok(Some(rank)),
            (_, Some(id)) if id.to_string() != "0" => {
                Err(format!("has {}, which is not in the tree", shown(id)))
            }
            _ => Ok(None),
        }
    }

    fn holds_one_number(&self, row: usize) -> bool {
        let &[code] = self.codes(row) else { return false };
        self.lists.ids.get(code as usize).is_some_and(|id| !matches!(id, Level::Text(_)))
    }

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

pub(super) struct Block {
    pub batch: RecordBatch,
    /// The records that have a target, each with its rank.
    pub targets: Vec<(usize, u32)>,
    sample: Slot,
    label: Slot,
    histories: Vec<Slot>,
}

impl Block {
    /// Finds the slots that `names` gives roles, and checks each record's target and label.
    pub fn new(
        names: &RecordSampler,
        tree: &TreeIndex,
        table: &Table<'_>,
        blame: Blame<'_>,
    ) -> Result<Self> {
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
        let (sample, label) = (slot(&names.sample_slot)?, slot(&names.label_slot)?);
        let histories = names.history_slots.iter().map(|name| slot(name)).collect::<Result<_>>()?;
        let mut targets = Vec::new();
        for row in 0..table.rows() {
            let target = sample.target(row).map_err(|it| blame(row, &names.sample_slot, it))?;
            let Some(rank) = target else { continue };
            if !label.holds_one_number(row) {
                let problem = "must hold one number, the record's label";
                return Err(blame(row, &names.label_slot, problem.into()));
            }
            targets.push((row, rank));
        }
        Ok(Self { batch: table.to_batch()?, targets, sample, label, histories })
    }

    /// The rows of some targets.
    pub fn rows(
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
