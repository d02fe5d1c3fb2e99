//! Which rows a filter keeps.

use std::collections::HashSet;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, PrimitiveArray};
use arrow_buffer::BooleanBuffer;
use sapwood_core::{simd, threads};
use sapwood_table::RawColumn;

use super::hash::Fingerprints;
use super::{inputs, time_of};
use crate::input::Input;
use crate::tensor::{CHUNK, flags, try_by_rows};
use crate::{Action, Batch, Literal, Op, Result};

pub(crate) fn kept(op: &Op, batch: &Batch<'_>) -> Result<BooleanBuffer> {
    let Action::Filter { min, max, one_of, none_of, present } = &op.action else {
        unreachable!("only a filter keeps rows");
    };
    let mut tests = Vec::new();
    for input in &inputs(op, batch)? {
        let earlier = tests.len();
        for (bound, is_lower) in [(min, true), (max, false)] {
            tests.extend(bound.as_ref().map(|bound| within(input, bound, is_lower)).transpose()?);
        }
        if let Some(values) = one_of {
            tests.push(among(input, values)?);
        }
        if let Some(values) = none_of {
            tests.push(!&among(input, values)?);
        }
        if let Some(wanted) = present {
            tests.push(if *wanted { input.present()? } else { !&input.present()? });
        }
        if tests.len() == earlier {
            tests.push(flags(&input.floats()?, |flag| flag.abs() > 0.0));
        }
    }
    Ok(tests.into_iter().reduce(|all, next| &all & &next).expect("a filter has inputs"))
}

/// A missing value is within no bound.
fn within(input: &Input<'_>, bound: &Literal, is_lower: bool) -> Result<BooleanBuffer> {
    if let Some(bound) = time_of(bound) {
        let times = input.times()?;
        let held =
            flags(times.values(), move |time| if is_lower { time >= bound } else { time <= bound });
        return Ok(times.nulls().map_or(held.clone(), |nulls| &held & nulls.inner()));
    }
    let (values, bound) = (input.floats()?, bound.number().expect("the op has been checked"));
    Ok(if is_lower {
        flags(&values, move |it| it >= bound)
    } else {
        flags(&values, move |it| it <= bound)
    })
}

fn among(input: &Input<'_>, values: &[Literal]) -> Result<BooleanBuffer> {
    let listed = RawColumn::Scalars(values.iter().map(Literal::scalar).collect());
    let mut bits = vec![0; values.len()];
    Fingerprints::new(&input.holding(&listed))?.write(0..values.len(), &mut bits)?;
    let listed: HashSet<_, foldhash::fast::RandomState> =
        bits.into_iter().filter(|&it| it != 0).collect();
    let column = Fingerprints::new(input)?;
    let found = try_by_rows(input.rows(), 1, |rows, found: &mut [bool]| -> Result<()> {
        let mut bits = vec![0; rows.len()];
        column.write(rows, &mut bits)?;
        found.iter_mut().zip(bits).for_each(|(found, bits)| *found = listed.contains(&bits));
        Ok(())
    })?;
    Ok(flags(&found, |found| found))
}

/// The rows of a column that are set in `kept`.
pub(crate) fn filtered(column: &RawColumn<'_>, kept: &BooleanBuffer) -> Result<RawColumn<'static>> {
    if let RawColumn::Arrow(chunks) = column
        && let [array] = &chunks[..]
        && array.null_count() == 0
        && let Some(left) = (array.as_primitive_opt().map(|it| compressed::<Float64Type>(it, kept)))
            .or_else(|| array.as_primitive_opt().map(|it| compressed::<Int64Type>(it, kept)))
    {
        return Ok(RawColumn::Arrow(vec![left]));
    }
    Ok(column.filtered(kept)?)
}

/// Arrow's `filter` for the commonest types, on all threads.
fn compressed<T: ArrowPrimitiveType>(array: &PrimitiveArray<T>, kept: &BooleanBuffer) -> ArrayRef {
    let mut left = vec![T::Native::default(); kept.count_set_bits()];
    let mut rest = &mut left[..];
    let pieces = (0..).step_by(CHUNK).zip(array.values().chunks(CHUNK)).map(|(first, values)| {
        let kept = kept.slice(first, values.len());
        (rest.split_off_mut(..kept.count_set_bits()).expect("the counts add up"), values, kept)
    });
    threads::map(pieces, |(left, values, kept)| {
        let mut rest = left;
        for (mut word, values) in kept.bit_chunks().iter_padded().zip(values.chunks(64)) {
            // The loop below ends unpredictably, which keeps the processor from reading ahead.
            (512..576).step_by(8).for_each(|later| simd::prefetch_at(values, later));
            for slot in rest.split_off_mut(..word.count_ones() as usize).expect("the counts add up")
            {
                *slot = values[word.trailing_zeros() as usize];
                word &= word - 1;
            }
        }
    });
    Arc::new(PrimitiveArray::<T>::new(left.into(), None))
}
