//! Parquet, with each column in the plainest type that holds it.

use std::fs::File;
use std::io;
use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, Float64Array, Int64Array, RecordBatch, StringArray,
    TimestampNanosecondArray,
};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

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

pub(super) fn write(batch: &RecordBatch, file: &mut File) -> io::Result<()> {
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let mut writer = ArrowWriter::try_new(file, batch.schema(), Some(properties))?;
    writer.write(batch)?;
    writer.close()?;
    Ok(())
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
    let texts = raw.values()?.map(|value| (value != Value::Missing).then(|| value.to_string()));
    Ok(typed.unwrap_or_else(|| Arc::new(texts.collect::<StringArray>())))
}
