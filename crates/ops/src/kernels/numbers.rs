//! Arithmetic, always in 64-bit floats, so that a file's `7` and `7.0` give one result.

use std::hint::select_unpredictable as pick;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::ArrayRef;
use fearless_simd::dispatch;
use sapwood_core::{math, simd};

use super::dates::MICROSECONDS_A_DAY;
use crate::input::{Input, floats};
use crate::tensor::{Tensor, by_rows, zip_wide};
use crate::{Action, Result};

/// Folds the inputs and the constant from the left.
pub(super) fn arithmetic(action: &Action, inputs: &[Input<'_>]) -> Result<ArrayRef> {
    let count = inputs.len() as f64;
    let (operator, last) = match *action {
        Action::Add { constant } => (Operator::Add, constant.map(|it| (Operator::Add, it))),
        Action::Subtract { constant } => {
            (Operator::Subtract, constant.map(|it| (Operator::Subtract, it)))
        }
        Action::Multiply { constant } => {
            (Operator::Multiply, constant.map(|it| (Operator::Multiply, it)))
        }
        Action::Divide { constant } => {
            (Operator::Divide, constant.map(|it| (Operator::Divide, it)))
        }
        // The same bits as a division, sooner.
        _ if inputs.len().is_power_of_two() => {
            (Operator::Add, Some((Operator::Multiply, 1.0 / count)))
        }
        _ => (Operator::Add, Some((Operator::Divide, count))),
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
    let values = match (others.split_first(), last) {
        (Some((second, later)), _) => {
            operator.zip([&first.values, &second.values], None, |range, results| {
                dispatch!(simd::level(), _ => {
                    for next in later {
                        operator.apply(results, next.values[range.clone()].iter().copied());
                    }
                    if let Some((operator, constant)) = last {
                        operator.apply(results, std::iter::repeat(constant));
                    }
                });
            })
        }
        (None, Some((operator, constant))) => {
            operator.zip([&first.values; 2], Some(constant), |_, _| ())
        }
        (None, None) => return Ok(first.into_array()),
    };
    Ok(first.holding(values).into_array())
}

#[derive(Clone, Copy)]
enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
}

impl Operator {
    /// [`zip_wide`] with this operator. A `constant` stands in for the second column.
    fn zip(
        self,
        columns: [&[f64]; 2],
        constant: Option<f64>,
        amend: impl Fn(Range<usize>, &mut [f64]) + Sync,
    ) -> Vec<f64> {
        let operand = move |value: f64| constant.unwrap_or(value);
        match self {
            Self::Add => zip_wide(columns, move |a, b| a + operand(b), amend),
            Self::Subtract => zip_wide(columns, move |a, b| a - operand(b), amend),
            Self::Multiply => zip_wide(columns, move |a, b| a * operand(b), amend),
            Self::Divide => zip_wide(columns, move |a, b| a / operand(b), amend),
        }
    }

    #[inline(always)]
    fn apply(self, results: &mut [f64], operands: impl Iterator<Item = f64>) {
        let pairs = results.iter_mut().zip(operands);
        match self {
            Self::Add => pairs.for_each(|(result, operand)| *result += operand),
            Self::Subtract => pairs.for_each(|(result, operand)| *result -= operand),
            Self::Multiply => pairs.for_each(|(result, operand)| *result *= operand),
            Self::Divide => pairs.for_each(|(result, operand)| *result /= operand),
        }
    }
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
