//! Shuffles more rows than memory holds: deals them into temporary files at random, and then
//! shuffles each of those in the same way.

use std::fs::File;
use std::io::{BufWriter, Seek};

use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;
use arrow_select::concat::concat_batches;
use arrow_select::take::take_record_batch;
use sapwood_core::random::Key;
use sapwood_table::arrow_array::{RecordBatch, UInt32Array};
use sapwood_table::arrow_schema::{ArrowError, SchemaRef};

use crate::{Error, Result};

const PILES: u64 = 32;
const ROWS_PER_BATCH: usize = 1 << 14;

pub(super) struct Shuffle {
    key: Key,
    /// How many bytes may be held.
    limit: usize,
    schema: Option<SchemaRef>,
    held: Vec<RecordBatch>,
    held_bytes: usize,
    piles: Vec<StreamWriter<BufWriter<File>>>,
    dealt: u64,
}

fn failed(error: impl Into<ArrowError>) -> Error {
    match error.into() {
        ArrowError::IoError(_, source) => Error::Io { path: std::env::temp_dir(), source },
        other => Error::Data(format!("the rows cannot be shuffled: {other}")),
    }
}

impl Shuffle {
    pub fn new(key: Key, limit: usize) -> Self {
        Self {
            key,
            limit,
            schema: None,
            held: Vec::new(),
            held_bytes: 0,
            piles: Vec::new(),
            dealt: 0,
        }
    }

    pub fn push(&mut self, rows: RecordBatch) -> Result<()> {
        if *self.schema.get_or_insert_with(|| rows.schema()) != rows.schema() {
            return Err(Error::Data(
                "the rows cannot be shuffled, since a column changes its type on the way".into(),
            ));
        }
        let sizes = rows.columns().iter().map(|column| column.to_data().get_slice_memory_size());
        self.held_bytes += sizes.sum::<Result<usize, _>>().map_err(failed)?;
        self.held.push(rows);
        let is_divisible = self.held.len() > 1 || self.held[0].num_rows() > 1;
        if self.held_bytes > self.limit && is_divisible { self.deal() } else { Ok(()) }
    }

    fn take_held(&mut self) -> Result<Option<RecordBatch>> {
        self.held_bytes = 0;
        let held = std::mem::take(&mut self.held);
        held.first()
            .map(|first| concat_batches(first.schema_ref(), &held))
            .transpose()
            .map_err(failed)
    }

    fn deal(&mut self) -> Result<()> {
        let Some(rows) = self.take_held()? else { return Ok(()) };
        while self.piles.len() < PILES as usize {
            let file = tempfile::tempfile().map_err(failed)?;
            self.piles
                .push(StreamWriter::try_new_buffered(file, rows.schema_ref()).map_err(failed)?);
        }
        let mut hands = vec![Vec::new(); self.piles.len()];
        for row in 0..rows.num_rows() as u32 {
            hands[(self.key.bits(self.dealt + u64::from(row)) % PILES) as usize].push(row);
        }
        self.dealt += rows.num_rows() as u64;
        let mut dealt = self.piles.iter_mut().zip(hands).filter(|(_, hand)| !hand.is_empty());
        dealt
            .try_for_each(|(pile, hand)| {
                pile.write(&take_record_batch(&rows, &UInt32Array::from(hand))?)
            })
            .map_err(failed)
    }

    /// Gives all the rows to `emit`, in a random order.
    pub fn finish(mut self, emit: &mut dyn FnMut(RecordBatch) -> Result<()>) -> Result<()> {
        if self.piles.is_empty() {
            let Some(rows) = self.take_held()? else { return Ok(()) };
            let mut order = Vec::from_iter(0..rows.num_rows() as u32);
            order.sort_by_cached_key(|&row| self.key.bits(row.into()));
            let batch = |part: &[u32]| {
                take_record_batch(&rows, &UInt32Array::from(part.to_vec())).map_err(failed)
            };
            return order.chunks(ROWS_PER_BATCH).try_for_each(|part| emit(batch(part)?));
        }
        self.deal()?;
        for (pile, number) in self.piles.into_iter().zip(0..) {
            let mut file = pile
                .into_inner()
                .map_err(failed)?
                .into_inner()
                .map_err(|it| failed(it.into_error()))?;
            file.rewind().map_err(failed)?;
            let mut inner = Self::new(self.key.with(u64::MAX - number), self.limit);
            for rows in StreamReader::try_new_buffered(file, None).map_err(failed)? {
                inner.push(rows.map_err(failed)?)?;
            }
            inner.finish(emit)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use sapwood_core::random::Purpose;
    use sapwood_table::arrow_array::cast::AsArray;
    use sapwood_table::arrow_array::types::UInt32Type;

    use super::*;

    #[test]
    fn every_row_comes_out_once_whatever_the_limit() {
        for limit in [200, 4000, usize::MAX] {
            let (mut shuffle, mut seen) =
                (Shuffle::new(Key::new(0, Purpose::Permutation), limit), Vec::<u32>::new());
            for first in (0..2000).step_by(100) {
                let column = Arc::new(UInt32Array::from_iter_values(first..first + 100));
                shuffle.push(RecordBatch::try_from_iter([("row", column as _)]).unwrap()).unwrap();
                assert!(shuffle.held_bytes <= limit);
            }
            let mut keep = |rows: RecordBatch| {
                seen.extend(rows.column(0).as_primitive::<UInt32Type>().values());
                Ok(())
            };
            shuffle.finish(&mut keep).unwrap();
            let rises = seen.windows(2).filter(|pair| pair[0] < pair[1]).count();
            let early = seen[..1000].iter().filter(|&&row| row < 1000).count();
            assert!(rises.abs_diff(1000) < 60 && early.abs_diff(500) < 60, "{rises} {early}");
            seen.sort_unstable();
            assert_eq!(seen, Vec::from_iter(0..2000));
        }
    }
}
