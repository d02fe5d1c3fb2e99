//! Arithmetic, always in 64-bit floats, so that a file's `7` and `7.0` give one result.

use std::hint::select_unpredictable as pick;
use std::sync::Arc;

use arrow_arith::numeric;
use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{ArrayRef, Datum, Float64Array};
use sapwood_core::math;

use super::dates::MICROSECONDS_A_DAY;
use crate::input::{Input, floats};
use crate::tensor::{Tensor, by_rows, try_by_rows};
use crate::{Action, Result};

/// Folds the inputs and the constant from the left.
pub(super) fn arithmetic(action: &Action, inputs: &[Input<'_>]) -> Result<ArrayRef> {
    type Kernel = fn(&dyn Datum, &dyn Datum) -> Result<ArrayRef, arrow_schema::ArrowError>;
    let (kernel, last): (Kernel, Option<(Kernel, f64)>) = match *action {
        Action::Add { constant } => (numeric::add, constant.map(|it| (numeric::add as Kernel, it))),
        Action::Subtract { constant } => (numeric::sub, constant.map(|it| (numeric::sub as _, it))),
        Action::Multiply { constant } => (numeric::mul, constant.map(|it| (numeric::mul as _, it))),
        Action::Divide { constant } => (numeric::div, constant.map(|it| (numeric::div as _, it))),
        // The same bits as a division, sooner.
        _ if inputs.len().is_power_of_two() => {
            (numeric::add, Some((numeric::mul, 1.0 / inputs.len() as f64)))
        }
        _ => (numeric::add, Some((numeric::div, inputs.len() as f64))),
    };
    let read = |input: &Input<'_>| match (input.tensor(), action) {
        (Err(error), Action::Subtract { .. }) => days(input).map_err(|_| error),
        (read, _) => read,
    };
    let (first, mut others) = (read(&inputs[0])?, Vec::new());
    for input in &inputs[1..] {
        let next = read(input)?;
        if next.shape != first.shape {
            if let Some(blank) = [&first, &next].into_iter().find(|it| it.is_blank()) {
                return Ok(blank.clone().into_array());
            }
            let (own, other) = (&next.shape, &first.shape);
            let problem = format!("has rows of shape {own:?}, but `{}` {other:?}", inputs[0].key);
            return Err(input.error(None, problem));
        }
        others.push(next);
    }
    // Arrow's kernels have one thread, so each gets a piece that stays in L1.
    const PIECE: usize = 2048;
    let last = last.map(|(kernel, constant)| (kernel, Float64Array::new_scalar(constant)));
    let values = try_by_rows(first.values.len(), 1, |range, results: &mut [f64]| -> Result<()> {
        for (start, results) in range.step_by(PIECE).zip(results.chunks_mut(PIECE)) {
            let piece = |tensor: &Tensor| {
                Float64Array::new(tensor.values.slice(start, results.len()), None)
            };
            let mut result: ArrayRef = Arc::new(piece(&first));
            for next in &others {
                result = kernel(&result, &piece(next))?;
            }
            if let Some((kernel, constant)) = &last {
                result = kernel(&result, constant)?;
            }
            results.copy_from_slice(result.as_primitive::<Float64Type>().values());
        }
        Ok(())
    })?;
    Ok(first.holding(values).into_array())
}

fn days(input: &Input<'_>) -> Result<Tensor> {
    let ticks = floats(&(Arc::new(input.times()?) as ArrayRef))?;
    let days = ticks.iter().map(|ticks| ticks / MICROSECONDS_A_DAY as f64);
    Ok(Tensor::new(days.collect(), input.rows(), &[]))
}

pub(super) fn stack(inputs: &[Input<'_>]) -> Result<ArrayRef> {
    let columns: Vec<_> = inputs.iter().map(Input::floats).collect::<Result<_>>()?;
    let (rows, width) = (inputs[0].rows(), inputs.len());
    let values = by_rows(rows, width, |range, stacked| {
        for (at, column) in columns.iter().enumerate() {
            let rows = stacked.chunks_exact_mut(width).zip(&column[range.clone()]);
            rows.for_each(|(row, &value)| row[at] = value);
        }
    });
    Ok(Tensor::new(values, rows, &[width]).into_array())
}

pub(super) fn clip(input: &Input<'_>, [low, high]: [f64; 2]) -> Result<ArrayRef> {
    // `clamp` would check the bounds for each value.
    let held = move |value: f64| {
        if value < low {
            low
        } else if value > high {
            high
        } else {
            value
        }
    };
    Ok(input.tensor()?.map(held).into_array())
}

/// The engine's own `ln` and `exp` give the same bits on every machine. These extend them to all
/// floats.
#[inline(always)]
pub(super) fn ln(x: f64) -> f64 {
    const LIFT: f64 = (1u64 << 54) as f64;
    let is_subnormal = x < f64::MIN_POSITIVE;
    let lifted = math::ln(x * pick(is_subnormal, LIFT, 1.0));
    let finite = lifted - pick(is_subnormal, 54.0 * std::f64::consts::LN_2, 0.0);
    let beyond = pick(x == 0.0, f64::NEG_INFINITY, pick(x > 0.0, x, f64::NAN));
    pick((x > 0.0) & (x < f64::INFINITY), finite, beyond)
}

#[inline(always)]
pub(super) fn e_to(x: f64) -> f64 {
    let is_far = x.abs() > 700.0;
    let near = math::exp(x * pick(is_far, 0.5, 1.0));
    near * pick(is_far, near, 1.0)
}

pub(super) fn log(input: &Input<'_>, offset: f64) -> Result<ArrayRef> {
    Ok(input
        .tensor()?
        .map(
            #[inline(always)]
            move |value| ln(value + offset),
        )
        .into_array())
}

pub(super) fn exp(input: &Input<'_>, offset: f64) -> Result<ArrayRef> {
    Ok(input
        .tensor()?
        .map(
            #[inline(always)]
            move |value| e_to(value) - offset,
        )
        .into_array())
}

/// The finite numbers of the rows that have weight; at least one.
pub(super) fn sample(input: &Input<'_>, weights: Option<&[f64]>) -> Result<Vec<f64>> {
    let tensor = input.tensor()?;
    let size = tensor.size();
    let counts = |at: usize| weights.is_none_or(|weights| weights[at / size] != 0.0);
    let mut sample = Vec::with_capacity(tensor.values.len());
    let values = tensor.values.iter().enumerate();
    sample.extend(values.filter(|&(at, value)| value.is_finite() && counts(at)).map(|it| it.1));
    if sample.is_empty() {
        return Err(input.error(None, "has no number to learn from"));
    }
    Ok(sample)
}

/// Quantiles that interpolate between neighbours, as NumPy's do.
pub(super) fn quantiles<const N: usize>(
    input: &Input<'_>,
    levels: [f64; N],
    weights: Option<&[f64]>,
) -> Result<[f64; N]> {
    let mut sample = sample(input, weights)?;
    let last = sample.len() - 1;
    Ok(levels.map(|level| {
        let rank = level * last as f64;
        let (_, &mut low, higher) = sample.select_nth_unstable_by(rank as usize, f64::total_cmp);
        let high = higher.iter().copied().reduce(f64::min).unwrap_or(low);
        (low * (1.0 - rank.fract()) + high * rank.fract()).clamp(low, high)
    }))
}
