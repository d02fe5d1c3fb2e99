//! Which rows a filter keeps.

use std::collections::HashSet;

use arrow_array::Array;
use arrow_buffer::BooleanBuffer;
use sapwood_table::RawColumn;

use super::{inputs, time_of};
use crate::input::Input;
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
            tests.push(each(&input.floats()?, |flag| flag.abs() > 0.0));
        }
    }
    Ok(tests.into_iter().reduce(|all, next| &all & &next).expect("a filter has inputs"))
}

#[inline]
fn each<T: Copy>(values: &[T], test: impl Fn(T) -> bool) -> BooleanBuffer {
    BooleanBuffer::collect_bool(values.len(), |row| test(values[row]))
}

/// A missing value is within no bound.
fn within(input: &Input<'_>, bound: &Literal, is_lower: bool) -> Result<BooleanBuffer> {
    if let Some(bound) = time_of(bound) {
        let times = input.times()?;
        let held =
            each(times.values(), |time| if is_lower { time >= bound } else { time <= bound });
        return Ok(times.nulls().map_or(held.clone(), |nulls| &held & nulls.inner()));
    }
    let (values, bound) = (input.floats()?, bound.number().expect("the op has been checked"));
    Ok(if is_lower { each(&values, |it| it >= bound) } else { each(&values, |it| it <= bound) })
}

fn among(input: &Input<'_>, values: &[Literal]) -> Result<BooleanBuffer> {
    let listed = RawColumn::Scalars(values.iter().map(Literal::scalar).collect());
    let listed: HashSet<_, foldhash::fast::RandomState> =
        super::text::fingerprints(&input.holding(&listed))?.into_iter().flatten().collect();
    let found = super::text::fingerprints(input)?;
    Ok(each(&found, |value| value.is_some_and(|value| listed.contains(&value))))
}
