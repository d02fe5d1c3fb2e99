//! Hashing and splitting.

use std::num::NonZeroU64;
use std::sync::Arc;

use arrow_array::builder::LargeStringBuilder;
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, DictionaryArray, Int32Array, Int64Array};
use arrow_buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow_schema::DataType;
use memchr::memmem::Finder;
use sapwood_core::random::{Key, Purpose};
use sapwood_core::threads;
use sapwood_table::RawColumn;

use crate::Result;
use crate::input::Input;
use crate::tensor::{by_rows, ragged};

/// The rows of text that a thread takes at a time.
const PIECE_ROWS: usize = 1 << 17;

fn pieces(array: &ArrayRef) -> impl Iterator<Item = ArrayRef> {
    let starts = (0..array.len().max(1)).step_by(PIECE_ROWS);
    starts.map(|start| array.slice(start, PIECE_ROWS.min(array.len() - start)))
}

pub(super) fn fingerprints(input: &Input<'_>) -> Result<Vec<Option<NonZeroU64>>> {
    Ok(input.table().column(input.key)?.fingerprints()?)
}

/// Categories from 0 to below `buckets`. Inputs that are hashed together are missing if any is.
pub(super) fn hash(inputs: &[Input<'_>], buckets: u32, seed: Option<u32>) -> Result<ArrayRef> {
    if let [input] = inputs
        && let Some(lists) = input.lists()?
    {
        let items = RawColumn::Arrow(vec![lists.items.clone()]);
        return Ok(lists.holding(hash(&[input.holding(&items)], buckets, seed)?));
    }
    let columns: Vec<_> = inputs.iter().map(fingerprints).collect::<Result<_>>()?;
    let (rows, key) = (inputs[0].rows(), Key::new(seed.unwrap_or(0).into(), Purpose::RowSample));
    let codes = by_rows(rows, 1, |rows, codes: &mut [i32]| {
        for (row, code) in rows.zip(codes) {
            let value = |column: &Vec<Option<NonZeroU64>>| column[row].map_or(0, NonZeroU64::get);
            let bits = columns.iter().fold(key, |key, column| key.with(value(column))).bits(0);
            *code = (((bits >> 32) * u64::from(buckets)) >> 32) as i32;
        }
    });
    let present =
        columns.iter().map(|it| BooleanBuffer::collect_bool(rows, |row| it[row].is_some()));
    let nulls = present.reduce(|all, next| &all & &next).map(NullBuffer::new);
    // A few rows should not pay for a dictionary of every bucket.
    let (codes, values): (Vec<i32>, Vec<i64>) = match rows < buckets as usize {
        true => (0..).zip(codes.into_iter().map(i64::from)).unzip(),
        false => (codes, (0..buckets.into()).collect()),
    };
    let keys = Int32Array::new(codes.into(), nulls.filter(|nulls| nulls.null_count() > 0));
    Ok(Arc::new(DictionaryArray::try_new(keys, Arc::new(Int64Array::from(values)))?))
}

pub(super) fn split(input: &Input<'_>, separator: &str) -> Result<RawColumn<'static>> {
    let (texts, finder) = (input.texts()?, Finder::new(separator));
    let chunks = threads::map(pieces(&texts), |piece| {
        let (items, bounds) = match piece.data_type() {
            DataType::Utf8 => cut(piece.as_string::<i32>().iter(), &finder),
            DataType::LargeUtf8 => cut(piece.as_string::<i64>().iter(), &finder),
            _ => cut(piece.as_string_view().iter(), &finder),
        };
        ragged(items, bounds, piece.nulls().cloned())
    });
    Ok(RawColumn::Arrow(chunks))
}

fn cut<'t>(
    texts: impl ExactSizeIterator<Item = Option<&'t str>>,
    finder: &Finder<'_>,
) -> (ArrayRef, OffsetBuffer<i64>) {
    use arrow_array::builder::ArrayBuilder;
    let mut items = LargeStringBuilder::with_capacity(texts.len(), 8 * texts.len());
    let mut bounds = Vec::with_capacity(texts.len() + 1);
    bounds.push(0);
    for text in texts {
        let (text, mut start) = (text.unwrap_or_default(), 0);
        let mut end_at = |end: usize| {
            let item = text[start..end].trim();
            if !item.is_empty() {
                items.append_value(item);
            }
            start = end + finder.needle().len();
        };
        match *finder.needle() {
            // In a few bytes, a plain loop is done before a vector search has begun.
            [mark] => {
                (0..text.len()).filter(|&at| text.as_bytes()[at] == mark).for_each(&mut end_at)
            }
            _ => finder.find_iter(text.as_bytes()).for_each(&mut end_at),
        }
        end_at(text.len());
        bounds.push(items.len() as i64);
    }
    (Arc::new(items.finish()), OffsetBuffer::new(bounds.into()))
}
