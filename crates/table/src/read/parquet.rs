//! Parquet files, decoded a page at a time, with the columns shared among the threads.

use std::path::{Path, PathBuf};

use arrow_array::{ArrayRef, new_empty_array};
use arrow_schema::Fields;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use sapwood_core::threads;

use super::chunk::{Chunk, FileReader};
use super::store::Store;
use super::{MAX_COLUMNS, too_wide};
use crate::origin::Lines;
use crate::{Error, Format, RawColumn, Result};

/// Most files become one chunk a column, which is then borrowed.
const CHUNK_ROWS: usize = 1 << 20;

/// Arrow's text must stay below 2 GB a chunk.
const CHUNK_BYTES: usize = 1 << 30;

/// Each reader holds a mask of all the columns, so a wide file gives several columns to one.
const MAX_READERS: usize = 256;

pub(super) struct File {
    path: PathBuf,
    fields: Fields,
    readers: Vec<ParquetRecordBatchReader>,
    rows_left: usize,
}

impl File {
    pub fn open(store: Store, path: &Path, block_bytes: usize) -> Result<Self> {
        let unreadable = |error| damaged(path, error);
        let metadata = ArrowReaderMetadata::load(&store, Default::default()).map_err(unreadable)?;
        let fields = metadata.schema().fields().clone();
        if fields.len() > MAX_COLUMNS {
            return Err(too_wide(path));
        }
        let groups = metadata.metadata().row_groups();
        let rows =
            groups.iter().fold(0, |rows: usize, it| rows.saturating_add(it.num_rows() as usize));
        let row_bytes = groups.iter().filter(|group| group.num_rows() > 0).map(|group| {
            let bytes = group.columns().iter().map(|column| {
                let text = column.unencoded_byte_array_data_bytes().unwrap_or(0);
                column.num_values().saturating_mul(8).max(text).max(column.uncompressed_size())
            });
            (bytes.fold(0, i64::saturating_add) / group.num_rows()) as usize
        });
        let chunk_rows = block_bytes.min(CHUNK_BYTES) / row_bytes.max().unwrap_or(1).max(1);
        let positions: Vec<usize> = (0..fields.len()).collect();
        let readers = positions.chunks(fields.len().div_ceil(MAX_READERS).max(1)).map(|columns| {
            let mask = ProjectionMask::roots(metadata.parquet_schema(), columns.iter().copied());
            ParquetRecordBatchReaderBuilder::new_with_metadata(store.clone(), metadata.clone())
                .with_projection(mask)
                .with_batch_size(chunk_rows.clamp(1, CHUNK_ROWS))
                .build()
        });
        let readers: Vec<_> = readers.collect::<Result<_, _>>().map_err(unreadable)?;
        let rows_left = if readers.is_empty() { 0 } else { rows };
        Ok(Self { path: path.into(), fields, readers, rows_left })
    }

    fn arrays(&mut self) -> Result<Vec<ArrayRef>> {
        if self.rows_left == 0 {
            return Ok(self
                .fields
                .iter()
                .map(|field| new_empty_array(field.data_type()))
                .collect());
        }
        let uneven = || damaged(&self.path, "a column has another number of rows than the file");
        let mut arrays = Vec::with_capacity(self.fields.len());
        for batch in threads::map(&mut self.readers, Iterator::next) {
            let batch = batch.ok_or_else(uneven)?.map_err(|error| damaged(&self.path, error))?;
            arrays.extend_from_slice(batch.columns());
        }
        let rows = arrays[0].len();
        let is_even = arrays.len() == self.fields.len() && arrays.iter().all(|it| it.len() == rows);
        self.rows_left = self.rows_left.checked_sub(rows).filter(|_| is_even).ok_or_else(uneven)?;
        Ok(arrays)
    }
}

impl FileReader for File {
    fn read(&mut self) -> Result<Chunk> {
        let columns = self.arrays()?.into_iter().map(|it| RawColumn::Arrow(vec![it])).collect();
        let names = self.fields.iter().map(|field| field.name().clone()).collect();
        Ok(Chunk::new((&self.path, Format::Parquet), names, columns, Lines::default()))
    }

    fn is_finished(&self) -> bool {
        self.rows_left == 0
    }
}

fn damaged(path: &Path, reason: impl std::fmt::Display) -> Error {
    Error::in_file(path, format!("the Parquet file is cut off or damaged ({reason})"))
}
