//! Parquet files, decoded a column to a thread.

use std::path::Path;

use arrow_array::{ArrayRef, new_empty_array};
use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder};
use parquet::errors::ParquetError;
use sapwood_core::threads;

use super::Chunked;
use crate::{Error, Result};

/// Most files become one chunk a column, which is then borrowed. Text must stay below 2 GB a chunk.
const CHUNK_ROWS: usize = 1 << 20;

/// The columns and the number of rows.
pub(super) fn read(bytes: Vec<u8>, path: &Path) -> Result<(Chunked<ArrayRef>, usize)> {
    let unreadable =
        |error| Error::in_file(path, format!("the Parquet file is cut off or damaged ({error})"));
    let bytes = Bytes::from(bytes);
    let metadata = ArrowReaderMetadata::load(&bytes, Default::default()).map_err(unreadable)?;
    let fields = metadata.schema().fields();
    let columns = threads::map(0..fields.len(), |index| -> Result<_, ParquetError> {
        let reader =
            ParquetRecordBatchReaderBuilder::new_with_metadata(bytes.clone(), metadata.clone())
                .with_projection(ProjectionMask::roots(metadata.parquet_schema(), [index]))
                .with_batch_size(CHUNK_ROWS);
        let chunks = reader.build()?.map(|batch| batch.map(|batch| batch.column(0).clone()));
        let chunks: Vec<_> = chunks.collect::<Result<_, _>>()?;
        Ok(if chunks.is_empty() {
            vec![new_empty_array(fields[index].data_type())]
        } else {
            chunks
        })
    });
    let columns: Vec<_> = columns.into_iter().collect::<Result<_, _>>().map_err(unreadable)?;
    let rows = columns.first().map_or(0, |chunks| chunks.iter().map(|chunk| chunk.len()).sum());
    let names = fields.iter().map(|field| field.name().clone()).collect();
    Ok((Chunked { names, columns }, rows))
}
