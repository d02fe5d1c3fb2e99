//! Values as buckets.

use std::hint::select_unpredictable as pick;
use std::num::NonZeroU64;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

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
        let (input, array) = match self {
            Self::Made(all) => {
                found.copy_from_slice(&all[rows]);
                return Ok(());
            }
            Self::Of(input, array) => (input, array),
        };
        // A slice of the array would count references that all threads share.
        match array.data_type() {
            DataType::Int64 => {
                let (key, integers) =
                    (Key::new(0, Purpose::RowSample), array.as_primitive::<Int64Type>());
                let bits = move |it: i64| {
                    if it == MISSING_INTEGER { 0 } else { key.bits(it as u64).max(1) }
                };
                map_into(&integers.values()[rows.clone()], found, bits);
            }
            DataType::Utf8View => {
                let texts = array.as_string_view();
                let views = texts.views().inner().typed_data().as_chunks().0;
                of_short_words(&views[rows.clone()], found);
                for row in zeros(found) {
                    found[row as usize] =
                        of_word(texts.value(rows.start + row as usize).as_bytes());
                }
            }
            DataType::Utf8 | DataType::LargeUtf8 => {
                let piece = array.slice(rows.start, rows.len());
                let wide = arrow_cast::cast(&piece, &DataType::LargeUtf8)?;
                for (found, text) in found.iter_mut().zip(wide.as_string::<i64>()) {
                    *found = of_word(text.unwrap_or_default().as_bytes());
                }
            }
            _ => found.fill(0),
        }
        if let Some(nulls) = array.nulls() {
            (!&nulls.inner().slice(rows.start, rows.len()))
                .set_indices()
                .for_each(|row| found[row] = 0);
        }
        let left = zeros(found);
        if !left.is_empty() {
            let (piece, left) = (array.slice(rows.start, rows.len()), UInt32Array::from(left));
            let others = RawColumn::Arrow(vec![arrow_select::take::take(&piece, &left, None)?]);
            let others = left.values().iter().zip(plain(&input.holding(&others))?);
            others.for_each(|(&row, bits)| found[row as usize] = bits);
        }
        Ok(())
    }
}

/// The positions of the zeros, of which most tiles have none.
fn zeros(found: &[u64]) -> Vec<u32> {
    let least =
        dispatch!(simd::level(), _ => found.iter().fold(u64::MAX, |it, &bits| it.min(bits)));
    if least > 0 { Vec::new() } else { flags(found, |bits| bits == 0).set_indices_u32().collect() }
}

/// Whether ASCII text with these ends needs no trimming, and reads as nothing but text. The bytes
/// are as wide as the hashes, so that they share their vectors' lanes.
#[inline(always)]
fn is_word(first: u64, last: u64, length: u64) -> bool {
    const fn bit(letter: u8) -> u64 {
        1 << (letter - b'a')
    }
    const OF_MORE: u64 = bit(b't') | bit(b'f') | bit(b'i') | bit(b'n');
    let letter = (first | 0x20).wrapping_sub(b'a'.into());
    let may_mean_more = (OF_MORE >> (letter % 64) & 1 == 1) & (length <= 8);
    (letter < 26) & (last > b' '.into()) & !may_mean_more
}

/// 0 for anything but a word.
#[inline]
fn of_word(text: &[u8]) -> u64 {
    let ends = text.first().zip(text.last());
    if !ends.is_some_and(|(&first, &last)| is_word(first.into(), last.into(), text.len() as u64))
        || !text.is_ascii()
    {
        return 0;
    }
    let ((words, rest), key) = (text.as_chunks(), Key::new(3, Purpose::RowSample));
    let key = words.iter().fold(key, |key, word| key.with(u64::from_le_bytes(*word)));
    key.bits(rest.iter().fold(1, |word, &byte| word << 8 | u64::from(byte)))
}

/// As halves, a vector takes twice as many views. Its long chains of products keep the processor
/// from reading far enough ahead by itself.
fn of_short_words(views: &[[u64; 2]], found: &mut [u64]) {
    const RUN: usize = 64;
    const AHEAD: usize = 512;
    for (views, found) in views.chunks(RUN).zip(found.chunks_mut(RUN)) {
        (AHEAD..AHEAD + RUN).step_by(4).for_each(|later| simd::prefetch_at(views, later));
        map_into(views, found, of_short_word);
    }
}

/// [`of_word`] without a branch, for a word that Arrow's view holds after its length; else 0.
#[inline(always)]
fn of_short_word([low, high]: [u64; 2]) -> u64 {
    let (length, head, tail) = (low & 0xffff_ffff, low >> 32 | high << 32, high >> 32);
    let is_short =
        (length.wrapping_sub(1) < 12) & ((head | tail) & u64::from_ne_bytes([0x80; 8]) == 0);
    let last = pick(length > 8, tail, head) >> (8 * (length.wrapping_sub(1) % 8));
    let key = Key::new(3, Purpose::RowSample);
    let (key, rest) = (pick(length >= 8, key.with(head), key), pick(length >= 8, tail, head));
    let marked = (rest << 8 | 1).swap_bytes() >> (8 * (7 - length % 8));
    pick(is_short & is_word(head & 0xff, last & 0xff, length), key.bits(marked), 0)
}

/// Folds a column into each row's key, and marks the rows that it lacks with a code of -1.
fn fold(keys: &mut [Key], codes: &mut [i32], values: &[u64]) {
    dispatch!(simd::level(), _ => for ((key, code), &value) in keys.iter_mut().zip(codes).zip(values) {
        (*key, *code) = (key.with(value), *code | -i32::from(value == 0));
    });
}

/// The same for the last column, which settles the buckets. Returns whether any row is missing.
#[inline(always)]
fn settle(keys: &[Key], codes: &mut [i32], values: &[u64], buckets: u32) -> bool {
    let mut any = 0;
    for ((key, code), &value) in keys.iter().zip(codes).zip(values) {
        let bucket = (((key.with(value).bits(0) >> 32) * u64::from(buckets)) >> 32) as i32;
        *code |= pick(value == 0, -1, bucket);
        any |= *code;
    }
    any < 0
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
    let (last, earlier) = columns.split_last().expect("an op has an input");
    let has_missing = AtomicBool::new(false);
    let codes = try_by_rows(rows, 1, |rows, codes: &mut [i32]| -> Result<()> {
        let (mut keys, mut values) = ([key; TILE], [0; TILE]);
        for (first, codes) in rows.step_by(TILE).zip(codes.chunks_mut(TILE)) {
            let (rows, values) = (first..first + codes.len(), &mut values[..codes.len()]);
            for column in earlier {
                column.write(rows.clone(), values)?;
                fold(&mut keys, codes, values);
            }
            last.write(rows, values)?;
            if dispatch!(simd::level(), _ => settle(&keys, codes, values, buckets)) {
                has_missing.store(true, Ordering::Relaxed);
            }
            if !earlier.is_empty() {
                keys.fill(key);
            }
        }
        Ok(())
    })?;
    let nulls = has_missing.into_inner().then(|| NullBuffer::new(flags(&codes, |code| code >= 0)));
    // A few rows should not pay for a dictionary of every bucket.
    let (codes, values): (Vec<i32>, Vec<i64>) = match rows < buckets as usize {
        true => (0..).zip(codes.into_iter().map(i64::from)).unzip(),
        false => (codes, (0..buckets.into()).collect()),
    };
    let keys = Int32Array::new(codes.into(), nulls);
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
            for first in [0, 2] {
                let (rows, mut found) = (first..input.rows(), vec![9; input.rows() - first]);
                Fingerprints::new(&input).unwrap().write(rows, &mut found).unwrap();
                assert_eq!(found, plain(&input).unwrap()[first..]);
            }
        }
    }
}
