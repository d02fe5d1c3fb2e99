//! Parquet, with each column in the plainest type that holds it.

use std::fs::File;
use std::io::{self, Seek};
use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, Float64Array, Int64Array, RecordBatch, StringArray,
    TimestampNanosecondArray, new_null_array,
};
use arrow_schema::{DataType, Field, Schema, SchemaRef, TimeUnit};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;
use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;

use super::Draft;
use crate::error::Fault;
use crate::raw::Value;
use crate::{RawColumn, Result, Table, text};

pub(super) fn batch(table: &Table<'_>) -> Result<RecordBatch> {
    let arrays =
        table.columns().map(|column| array(column.raw()).map_err(|fault| column.blame(fault)));
    let arrays: Vec<_> = arrays.collect::<Result<_>>()?;
    RecordBatch::try_from_iter(table.written_names().zip(arrays))
        .map_err(|error| table.error(error))
}

/// How much of a row group is held in memory.
const ROW_GROUP_BYTES: usize = 32 << 20;

pub(super) struct Writer {
    draft: Draft,
    started: Option<(ArrowWriter<File>, SchemaRef)>,
}

impl Writer {
    pub fn new(draft: Draft) -> Self {
        Self { draft, started: None }
    }

    /// A column that turns out to need a wider type, as ids do that turn from numbers to text,
    /// has the earlier rows written again.
    pub fn write(&mut self, batch: &RecordBatch) -> io::Result<()> {
        let earlier = self.started.as_ref().map_or_else(|| batch.schema(), |it| it.1.clone());
        let fields = earlier.fields().iter().zip(batch.columns()).map(|(field, column)| {
            Field::new(field.name(), holding_both(field.data_type(), column), true)
        });
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        if self.started.as_ref().is_none_or(|(_, started)| *started != schema) {
            self.restart(schema)?;
        }
        self.append(batch)
    }

    fn restart(&mut self, schema: SchemaRef) -> io::Result<()> {
        let mut earlier = None;
        if let Some((writer, _)) = self.started.take() {
            let (mut file, mut copy) =
                (writer.into_inner().map_err(system)?, tempfile::tempfile()?);
            file.rewind()?;
            io::copy(&mut file, &mut copy)?;
            file.set_len(0)?;
            file.rewind()?;
            earlier = Some(ParquetRecordBatchReader::try_new(copy, 1 << 13)?);
        }
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        let file = self.draft.file().try_clone()?;
        self.started =
            Some((ArrowWriter::try_new(file, schema.clone(), Some(properties))?, schema));
        earlier.into_iter().flatten().try_for_each(|it| self.append(&it.map_err(io::Error::other)?))
    }

    fn append(&mut self, batch: &RecordBatch) -> io::Result<()> {
        let (writer, schema) = self.started.as_mut().expect("the file was started");
        let columns =
            batch.columns().iter().zip(schema.fields()).map(|(column, field)| {
                match column.logical_null_count() == column.len() {
                    true => Ok(new_null_array(field.data_type(), column.len())),
                    false => arrow_cast::cast(column, field.data_type()),
                }
            });
        let batch = columns
            .collect::<Result<_, _>>()
            .and_then(|it| RecordBatch::try_new(schema.clone(), it));
        writer.write(&batch.map_err(io::Error::other)?).map_err(system)?;
        if writer.memory_size() > ROW_GROUP_BYTES { writer.flush().map_err(system) } else { Ok(()) }
    }

    pub fn finish(self) -> io::Result<()> {
        self.started.map(|(writer, _)| writer.close()).transpose().map_err(system)?;
        self.draft.commit()
    }
}

fn holding_both(earlier: &DataType, later: &ArrayRef) -> DataType {
    match (earlier, later.data_type()) {
        (earlier, kind) if earlier == kind || later.logical_null_count() == later.len() => {
            earlier.clone()
        }
        (DataType::Null, kind) => kind.clone(),
        (earlier, kind) if earlier.is_integer() && kind.is_integer() => DataType::Int64,
        (earlier, kind) if earlier.is_numeric() && kind.is_numeric() => DataType::Float64,
        (DataType::Timestamp(_, zone), DataType::Timestamp(..)) => {
            DataType::Timestamp(TimeUnit::Nanosecond, zone.clone())
        }
        _ => DataType::Utf8,
    }
}

/// The system's own error, such as a full disk, out of Parquet's.
fn system(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(cause) => cause.downcast().map_or_else(io::Error::other, |it| *it),
        other => other.into(),
    }
}

fn array(raw: &RawColumn<'_>) -> Result<ArrayRef, Fault> {
    if let RawColumn::Arrow(chunks) = raw
        && let Ok(joined) =
            arrow_select::concat::concat(&chunks.iter().map(|c| &**c).collect::<Vec<_>>())
    {
        return Ok(joined);
    }
    /// The array, if `pick` takes every value that is not missing.
    fn all<A: From<Vec<Option<T>>> + arrow_array::Array + 'static, T: Copy>(
        raw: &RawColumn<'_>,
        pick: fn(Value<'_>) -> Option<T>,
    ) -> Option<ArrayRef> {
        let values = raw.map(|value| match value {
            Value::Missing | Value::Cell("") => Ok(None),
            _ => pick(value).map(Some).ok_or_else(String::new),
        });
        Some(Arc::new(A::from(values.ok()?)))
    }
    let typed = all::<Int64Array, _>(raw, |value| match value {
        Value::Integer(number) => Some(number),
        Value::Cell(cell) => text::canonical_number(cell).and(cell.parse().ok()),
        _ => None,
    })
    .or_else(|| {
        all::<Float64Array, _>(raw, |value| match value {
            Value::Float(number) => Some(number),
            Value::Single(number) => Some(number.into()),
            _ => None,
        })
    })
    .or_else(|| {
        all::<BooleanArray, _>(
            raw,
            |value| if let Value::Bool(truth) = value { Some(truth) } else { None },
        )
    })
    .or_else(|| {
        all::<TimestampNanosecondArray, _>(raw, |value| match value {
            Value::Time(nanoseconds) => nanoseconds.try_into().ok(),
            _ => None,
        })
    });
    let is_present = |value: &Value<'_>| !matches!(value, Value::Missing | Value::Cell(""));
    let texts = raw.values()?.map(|value| is_present(&value).then(|| value.to_string()));
    Ok(typed.unwrap_or_else(|| Arc::new(texts.collect::<StringArray>())))
}
