//! A batch for any library that takes Arrow.

use std::collections::BTreeSet;

use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use sapwood::RawColumn;
use sapwood::ops::Batch;
use sapwood::ops::arrow_array::ffi_stream::FFI_ArrowArrayStream;
use sapwood::ops::arrow_array::{ArrayRef, RecordBatch, RecordBatchIterator};

use crate::error::{DataError, exception};

/// Columns with the Arrow stream interface, for `polars.DataFrame` or `pyarrow.table`.
#[pyclass(module = "sapwood._native", frozen)]
pub struct ArrowTable(Vec<RecordBatch>);

impl ArrowTable {
    /// Cuts every column wherever any has the end of a chunk, so that nothing is copied.
    pub(super) fn new(batch: &Batch<'_>) -> PyResult<Self> {
        let (mut columns, mut ends) = (Vec::new(), BTreeSet::new());
        for key in batch.keys() {
            let chunks = match batch.get(key) {
                Some(RawColumn::Arrow(chunks)) if !chunks.is_empty() => chunks.clone(),
                _ => vec![batch.array(key).map_err(exception)?],
            };
            let mut rows = 0;
            let mut placed: Vec<(usize, ArrayRef)> = Vec::new();
            for chunk in chunks {
                let start = rows;
                rows += chunk.len();
                ends.insert(rows);
                placed.push((start, chunk));
            }
            if rows != batch.rows() {
                let problem =
                    format!("`{key}` has {rows} rows, but a table needs {}", batch.rows());
                return Err(DataError::new_err(problem));
            }
            columns.push((key, placed));
        }
        let part = |(&start, &end): (&usize, &usize)| {
            RecordBatch::try_from_iter_with_nullable(columns.iter().map(|(key, placed)| {
                let (first, chunk) = &placed[placed.partition_point(|it| it.0 <= start) - 1];
                (key, chunk.slice(start - first, end - start), true)
            }))
        };
        let parts: Result<Vec<_>, _> = [0].iter().chain(&ends).zip(&ends).map(part).collect();
        match parts.map_err(|error| DataError::new_err(error.to_string()))? {
            parts if parts.is_empty() => {
                Err(DataError::new_err("no key is left to make a table of"))
            }
            parts => Ok(Self(parts)),
        }
    }
}

#[pymethods]
impl ArrowTable {
    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        // The interface lets a producer keep its own types.
        drop(requested_schema);
        let parts =
            RecordBatchIterator::new(self.0.clone().into_iter().map(Ok), self.0[0].schema());
        PyCapsule::new_with_value(
            py,
            FFI_ArrowArrayStream::new(Box::new(parts)),
            c"arrow_array_stream",
        )
    }
}
