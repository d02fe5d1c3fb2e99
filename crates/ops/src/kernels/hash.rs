//! Values as buckets.

use std::hint::select_unpredictable as pick;
use std::num::NonZeroU64;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, ArrayRef, DictionaryArray, Int32Array, Int64Array, UInt32Array};
use arrow_buffer::NullBuffer;
use arrow_schema::DataType;
use fearless_simd::dispatch;
use sapwood_core::random::{Key, Purpose};
use sapwood_core::{MISSING_INTEGER, simd};
use sapwood_table::RawColumn;

use crate::Result;
use crate::input::Input;
use crate::tensor::{flags, map_into, try_by_rows};

/// A column's [fingerprints](sapwood_table::TableColumn::fingerprints), with 0 for a missing value.
/// Integers and plain words take short ways to the same bits.
pub(super) enum Fingerprints<'b> {
    /// Made for a range of rows at a time, so on all threads and in cache.
    Of(Input<'b>, ArrayRef),
    Made(Vec<u64>),
}

fn plain(input: &Input<'_>) -> Result<Vec<u64>> {
    let found = input.table().column(input.key)?.fingerprints()?;
    Ok(found.into_iter().map(|it| it.map_or(0, NonZeroU64::get)).collect())
}

impl<'b> Fingerprints<'b> {
    pub fn new(input: &Input<'b>) -> Result<Self> {
        Ok(match input.arrow_type() {
            Some(kind) if kind.is_primitive() || kind.is_string() => {
                Self::Of(*input, input.array()?)
            }
            _ => Self::Made(plain(input)?),
        })
    }

    pub fn write(&self, rows: Range<usize>, found: &mut [u64]) -> Result<()> {
        let (input, piece) = match self {
            Self::Made(all) => {
                found.copy_from_slice(&all[rows]);
                return Ok(());
            }
            Self::Of(input, array) => (input, array.slice(rows.start, rows.len())),
        };
        match piece.data_type() {
            DataType::Int64 => {
                let (key, integers) =
                    (Key::new(0, Purpose::RowSample), piece.as_primitive::<Int64Type>());
                let bits = move |it: i64| {
                    if it == MISSING_INTEGER { 0 } else { key.bits(it as u64).max(1) }
                };
                map_into(integers.values(), found, bits);
            }
            DataType::Utf8View => {
                let texts = piece.as_string_view();
                map_into(texts.views(), found, of_short_word);
                for row in flags(found, |bits| bits == 0).set_indices() {
                    found[row] = of_word(texts.value(row).as_bytes());
                }
            }
            DataType::Utf8 | DataType::LargeUtf8 => {
                let wide = arrow_cast::cast(&piece, &DataType::LargeUtf8)?;
                for (found, text) in found.iter_mut().zip(wide.as_string::<i64>()) {
                    *found = of_word(text.unwrap_or_default().as_bytes());
                }
            }
            _ => found.fill(0),
        }
        if let Some(nulls) = piece.nulls() {
            (!nulls.inner()).set_indices().for_each(|row| found[row] = 0);
        }
        let is_left = flags(found, |bits| bits == 0);
        let left = UInt32Array::from_iter_values(is_left.set_indices_u32());
        if !left.is_empty() {
            let others = RawColumn::Arrow(vec![arrow_select::take::take(&piece, &left, None)?]);
            let others = left.values().iter().zip(plain(&input.holding(&others))?);
            others.for_each(|(&row, bits)| found[row as usize] = bits);
        }
        Ok(())
    }
}

/// Whether ASCII text with these ends needs no trimming, and reads as nothing but text.
#[inline(always)]
fn is_word(first: u8, last: u8, length: usize) -> bool {
    let may_mean_more = matches!(first | 0x20, b't' | b'f' | b'i' | b'n') & (length <= 8);
    first.is_ascii_alphabetic() & (last > b' ') & !may_mean_more
}

/// 0 for anything but a word.
#[inline]
fn of_word(text: &[u8]) -> u64 {
    let ends = text.first().zip(text.last());
    if !ends.is_some_and(|(&first, &last)| is_word(first, last, text.len())) || !text.is_ascii() {
        return 0;
    }
    let ((words, rest), key) = (text.as_chunks(), Key::new(3, Purpose::RowSample));
    let key = words.iter().fold(key, |key, word| key.with(u64::from_le_bytes(*word)));
    key.bits(rest.iter().fold(1, |word, &byte| word << 8 | u64::from(byte)))
}

/// [`of_word`] without a branch, for a word that Arrow's view holds after its length; else 0.
#[inline(always)]
fn of_short_word(view: u128) -> u64 {
    let (low, high) = (view as u64, (view >> 64) as u64);
    let (length, head, tail) = (low & 0xffff_ffff, low >> 32 | high << 32, high >> 32);
    let is_short =
        (length.wrapping_sub(1) < 12) & ((head | tail) & u64::from_ne_bytes([0x80; 8]) == 0);
    let last = pick(length > 8, tail, head) >> (8 * (length.wrapping_sub(1) % 8));
    let key = Key::new(3, Purpose::RowSample);
    let (key, rest) = (pick(length >= 8, key.with(head), key), pick(length >= 8, tail, head));
    let marked = (rest << 8 | 1).swap_bytes() >> (8 * (7 - length % 8));
    pick(is_short & is_word(head as u8, last as u8, length as usize), key.bits(marked), 0)
}

/// Folds one more column into each row's key; -1 marks a missing row.
#[inline(always)]
fn fold(keys: &mut [Key], codes: &mut [i32], values: &[u64], buckets: u32) {
    for ((key, code), &value) in keys.iter_mut().zip(codes).zip(values) {
        *key = key.with(value);
        let bucket = (((key.bits(0) >> 32) * u64::from(buckets)) >> 32) as i32;
        *code = if (*code < 0) | (value == 0) { -1 } else { bucket };
    }
}

/// Categories from 0 to below `buckets`. Inputs that are hashed together are missing if any is.
pub(super) fn hash(inputs: &[Input<'_>], buckets: u32, seed: Option<u32>) -> Result<ArrayRef> {
    /// The rows whose keys and fingerprints stay in L1 together.
    const TILE: usize = 2048;
    if let [input] = inputs
        && let Some(lists) = input.lists()?
    {
        let items = RawColumn::Arrow(vec![lists.items.clone()]);
        return Ok(lists.holding(hash(&[input.holding(&items)], buckets, seed)?));
    }
    let columns: Vec<_> = inputs.iter().map(Fingerprints::new).collect::<Result<_>>()?;
    let (rows, key) = (inputs[0].rows(), Key::new(seed.unwrap_or(0).into(), Purpose::RowSample));
    let codes = try_by_rows(rows, 1, |rows, codes: &mut [i32]| -> Result<()> {
        let (mut keys, mut values) = ([key; TILE], [0; TILE]);
        for (first, codes) in rows.step_by(TILE).zip(codes.chunks_mut(TILE)) {
            keys.fill(key);
            for column in &columns {
                column.write(first..first + codes.len(), &mut values[..codes.len()])?;
                dispatch!(simd::level(), _ => fold(&mut keys, codes, &values, buckets));
            }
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
    // SAFETY: each key that is not null is a row's own position among as many values, or a bucket
    // below `buckets` among that many. Checking would take as long as hashing has.
    Ok(Arc::new(unsafe {
        DictionaryArray::new_unchecked(keys, Arc::new(Int64Array::from(values)))
    }))
}

#[cfg(test)]
mod tests {
    use arrow_array::{StringArray, StringViewArray};
    use sapwood_table::Table;

    use super::*;

    #[test]
    fn the_short_ways_give_the_plain_bits() {
        let stems = ["abcdefghijklmnopqrs", "True", "infinity x", " a b\u{b}c ", "007.0e1", "aé"];
        let starts = |stem: &'static str| (0..=stem.len()).map(move |end| stem.get(..end));
        let texts: Vec<_> = stems.into_iter().flat_map(starts).collect();
        let integers =
            Int64Array::from(vec![Some(0), None, Some(-7), Some(i64::MIN), Some(i64::MAX)]);
        let arrays: [ArrayRef; 3] = [
            Arc::new(StringViewArray::from(texts.clone())),
            Arc::new(StringArray::from(texts)),
            Arc::new(integers),
        ];
        let frame = Table::from_unnamed(0, Vec::new()).unwrap();
        for array in arrays {
            let input = Input { key: "a", raw: &RawColumn::Arrow(vec![array]), frame: &frame };
            let mut found = vec![9; input.rows()];
            Fingerprints::new(&input).unwrap().write(0..input.rows(), &mut found).unwrap();
            assert_eq!(found, plain(&input).unwrap());
        }
    }
}
