//! Hashing and splitting.

use std::borrow::Cow;
use std::num::NonZeroU64;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::builder::{ArrayBuilder, LargeStringBuilder};
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, DictionaryArray, Int32Array, Int64Array};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::DataType;
use memchr::memmem::Finder;
use sapwood_core::random::{Key, Purpose};
use sapwood_core::threads;
use sapwood_table::RawColumn;

use crate::Result;
use crate::input::Input;
use crate::tensor::{flags, ragged, try_by_rows};

/// The rows of text that a thread takes at a time.
const PIECE_ROWS: usize = 1 << 17;

/// A column from a function of each piece of an array, on all threads.
pub(super) fn in_pieces(
    array: &ArrayRef,
    function: impl Fn(ArrayRef) -> Result<ArrayRef> + Sync + Send,
) -> Result<RawColumn<'static>> {
    let starts = (0..array.len().max(1)).step_by(PIECE_ROWS);
    let pieces = starts.map(|start| array.slice(start, PIECE_ROWS.min(array.len() - start)));
    Ok(RawColumn::Arrow(threads::map(pieces, function).into_iter().collect::<Result<_>>()?))
}

/// The hashes of a column's values, for a range of rows at a time.
pub(super) enum Fingerprints<'b> {
    /// Cut up as they are asked for, so that they are made on all threads and stay in cache.
    Of(Input<'b>, ArrayRef),
    Made(Vec<Option<NonZeroU64>>),
}

impl<'b> Fingerprints<'b> {
    pub fn new(input: &Input<'b>) -> Result<Self> {
        Ok(match input.arrow_type() {
            Some(kind) if kind.is_primitive() || kind.is_string() => {
                Self::Of(*input, input.array()?)
            }
            _ => Self::Made(input.table().column(input.key)?.fingerprints()?),
        })
    }

    pub fn at(&self, rows: Range<usize>) -> Result<Cow<'_, [Option<NonZeroU64>]>> {
        Ok(match self {
            Self::Made(all) => all[rows].into(),
            Self::Of(input, array) => {
                let piece = RawColumn::Arrow(vec![array.slice(rows.start, rows.len())]);
                input.holding(&piece).table().column(input.key)?.fingerprints()?.into()
            }
        })
    }
}

/// Categories from 0 to below `buckets`. Inputs that are hashed together are missing if any is.
pub(super) fn hash(inputs: &[Input<'_>], buckets: u32, seed: Option<u32>) -> Result<ArrayRef> {
    if let [input] = inputs
        && let Some(lists) = input.lists()?
    {
        let items = RawColumn::Arrow(vec![lists.items.clone()]);
        return Ok(lists.holding(hash(&[input.holding(&items)], buckets, seed)?));
    }
    let columns: Vec<_> = inputs.iter().map(Fingerprints::new).collect::<Result<_>>()?;
    let (rows, key) = (inputs[0].rows(), Key::new(seed.unwrap_or(0).into(), Purpose::RowSample));
    let codes = try_by_rows(rows, 1, |rows, codes: &mut [i32]| -> Result<()> {
        let mut keys = vec![key; rows.len()];
        codes.fill(0);
        for column in &columns {
            for ((key, code), value) in
                keys.iter_mut().zip(&mut *codes).zip(&*column.at(rows.clone())?)
            {
                *key = key.with(value.map_or(0, NonZeroU64::get));
                *code |= -i32::from(value.is_none());
            }
        }
        for (code, key) in codes.iter_mut().zip(keys) {
            *code |= (((key.bits(0) >> 32) * u64::from(buckets)) >> 32) as i32;
        }
        Ok(())
    })?;
    let nulls = Some(NullBuffer::new(flags(&codes, |code| code >= 0)));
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
    in_pieces(&texts, |piece| {
        let (items, bounds) = match piece.data_type() {
            DataType::Utf8 => cut(piece.as_string::<i32>().iter(), &finder),
            DataType::LargeUtf8 => cut(piece.as_string::<i64>().iter(), &finder),
            _ => cut(piece.as_string_view().iter(), &finder),
        };
        Ok(ragged(items, bounds, piece.nulls().cloned()))
    })
}

fn cut<'t>(
    texts: impl ExactSizeIterator<Item = Option<&'t str>>,
    finder: &Finder<'_>,
) -> (ArrayRef, OffsetBuffer<i64>) {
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
