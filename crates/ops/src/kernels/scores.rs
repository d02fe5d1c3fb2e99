//! Ops on a model's scores, along their last axis.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array};
use fearless_simd::dispatch;
use sapwood_core::{Link, MISSING_INTEGER, simd};

use super::gather::{out_of_range, positions};
use crate::input::{Input, integers};
use crate::tensor::{Tensor, by_rows, flags, with_nulls};
use crate::{Result, State};

/// The input with the length of its last axis taken off its shape, and the number of such runs.
fn runs(input: &Input<'_>) -> Result<(Tensor, usize, usize)> {
    let mut tensor = input.tensor()?;
    let width = match tensor.shape.pop() {
        Some(width) => width,
        None if tensor.rows == 0 || tensor.is_blank() => 0,
        None => {
            return Err(input.error(None, "has one value a row, not a list; `stack` joins columns"));
        }
    };
    let count = tensor.rows * tensor.size();
    Ok((tensor, width, count))
}

pub(super) fn softmax(input: &Input<'_>) -> Result<ArrayRef> {
    let mut tensor = input.tensor()?;
    if tensor.is_blank() {
        return Ok(tensor.into_array());
    }
    if tensor.shape.is_empty() {
        let pairs = tensor.values.iter().flat_map(|&log_odds| [0.0, log_odds]).collect();
        tensor = Tensor::new(pairs, tensor.rows, &[2]);
    }
    let width = tensor.shape[tensor.shape.len() - 1];
    let values = by_rows(tensor.values.len() / width.max(1), width, |runs, shares: &mut [f64]| {
        shares.copy_from_slice(&tensor.values[runs.start * width..runs.end * width]);
        dispatch!(simd::level(), _ => Link::Softmax.apply_to_rows(shares, width));
    });
    Ok(tensor.holding(values).into_array())
}

/// Writes the positions of the largest values: the earlier of equal ones first, and no missing one.
#[inline]
fn rank(values: &[f64], best: &mut [i64]) {
    let mut found = 0;
    for (position, &value) in (0..).zip(values).filter(|(_, value)| !value.is_nan()) {
        let mut slot = found;
        while slot > 0 && values[best[slot - 1] as usize] < value {
            if slot < best.len() {
                best[slot] = best[slot - 1];
            }
            slot -= 1;
        }
        if slot < best.len() {
            best[slot] = position;
        }
        found = best.len().min(found + 1);
    }
    best[found..].fill(MISSING_INTEGER);
}

pub(super) fn argmax(input: &Input<'_>) -> Result<ArrayRef> {
    let (tensor, width, count) = runs(input)?;
    let positions = by_rows(count, 1, |runs, positions: &mut [i64]| {
        for (run, position) in runs.zip(positions) {
            let mut best = (MISSING_INTEGER, f64::NAN);
            for (at, &value) in (0..).zip(&tensor.values[run * width..][..width]) {
                let is_better = (value > best.1) | (best.1.is_nan() & !value.is_nan());
                best = std::hint::select_unpredictable(is_better, (at, value), best);
            }
            *position = best.0;
        }
    });
    Ok(with_nulls(Arc::new(integers(positions)), tensor.rows, &tensor.shape, tensor.nulls))
}

pub(super) fn top(input: &Input<'_>, k: usize, with_values: bool) -> Result<Vec<ArrayRef>> {
    let (mut tensor, width, count) = runs(input)?;
    if k > width && width > 0 {
        return Err(input.error(None, format!("has {width} values a row, fewer than k = {k}")));
    }
    let k = k.min(width);
    let run = |run: usize| &tensor.values[run * width..][..width];
    let positions = by_rows(count, k, |runs, best: &mut [i64]| {
        runs.zip(best.chunks_exact_mut(k)).for_each(|(at, best)| rank(run(at), best));
    });
    let values = with_values.then(|| {
        by_rows(count, k, |runs, values: &mut [f64]| {
            for (at, values) in runs.zip(values.chunks_exact_mut(k)) {
                for (value, &position) in values.iter_mut().zip(&positions[at * k..]) {
                    *value = usize::try_from(position).map_or(f64::NAN, |it| run(at)[it]);
                }
            }
        })
    });
    let values = values.map(|values| Arc::new(Float64Array::from(values)) as ArrayRef);
    tensor.shape.push(k);
    let flats = [Arc::new(integers(positions)) as ArrayRef].into_iter().chain(values);
    Ok(flats
        .map(|flat| with_nulls(flat, tensor.rows, &tensor.shape, tensor.nulls.clone()))
        .collect())
}

pub(super) fn threshold(input: &Input<'_>, threshold: f64) -> Result<ArrayRef> {
    let flag = move |value: f64| if value.is_nan() { value } else { f64::from(value >= threshold) };
    Ok(input.tensor()?.map(flag).into_array())
}

pub(super) fn one_hot(
    input: &Input<'_>,
    classes: usize,
    smoothing: f64,
    state: &State<'_>,
) -> Result<ArrayRef> {
    let positions = positions(input, state)?;
    let is_outside = flags(&positions, move |position| position as u64 >= classes as u64);
    if let Some(row) = is_outside.set_indices().next() {
        return Err(out_of_range(input, row, positions[row], classes));
    }
    let cold = smoothing / classes as f64;
    let values = by_rows(positions.len(), classes, |rows, values: &mut [f64]| {
        if cold != 0.0 {
            values.fill(cold);
        }
        for (row, &position) in values.chunks_exact_mut(classes).zip(&positions[rows]) {
            row[position as usize] = 1.0 - smoothing + cold;
        }
    });
    Ok(Tensor::new(values, positions.len(), &[classes]).into_array())
}
