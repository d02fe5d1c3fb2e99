//! Text, a piece of a column at a time.

use std::sync::Arc;

use arrow_array::builder::{ArrayBuilder, LargeStringBuilder};
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_buffer::OffsetBuffer;
use arrow_schema::DataType;
use memchr::memmem::Finder;
use sapwood_core::threads;
use sapwood_table::RawColumn;

use crate::Result;
use crate::input::Input;
use crate::tensor::ragged;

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
