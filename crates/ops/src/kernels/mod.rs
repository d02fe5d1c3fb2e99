//! The work of each action.

mod calibrate;
mod cast;
mod dates;
mod fill;
mod filter;
mod gather;
mod hash;
mod numbers;
mod random;
mod scores;
mod text;

use arrow_array::ArrayRef;
use arrow_schema::DataType;
pub(crate) use calibrate::Curve;
pub(crate) use dates::time_of;
pub(crate) use filter::{filtered, kept};
use sapwood_table::RawColumn;

use crate::input::Input;
use crate::op::Learned;
use crate::{Action, Batch, CastType, CustomOp, Error, Literal, Op, Result, State};

/// The op's inputs, which must have as many rows as each other.
fn inputs<'b>(op: &'b Op, batch: &'b Batch<'_>) -> Result<Vec<Input<'b>>> {
    let inputs: Vec<_> = op.inputs.iter().map(|key| batch.input(key)).collect::<Result<_>>()?;
    inputs.iter().try_for_each(|input| check_rows(input, &inputs[0]))?;
    Ok(inputs)
}

fn check_rows(input: &Input<'_>, model: &Input<'_>) -> Result<()> {
    let (found, rows, other) = (input.rows(), model.rows(), model.key);
    if found != rows {
        return Err(input.error(None, format!("has {found} rows, but `{other}` has {rows}")));
    }
    Ok(())
}

/// A column for each key that the op writes.
pub(crate) fn apply(
    op: &Op,
    batch: &Batch<'_>,
    state: &State<'_>,
) -> Result<Vec<RawColumn<'static>>> {
    let (inputs, outputs) = (inputs(op, batch)?, op.writes());
    let arrays = match &op.action {
        Action::Add { .. }
        | Action::Subtract { .. }
        | Action::Multiply { .. }
        | Action::Divide { .. }
        | Action::Average => vec![numbers::arithmetic(&op.action, &inputs)?],
        Action::Stack => vec![numbers::stack(&inputs)?],
        Action::DateParts { parts } => dates::parts(&inputs[0], parts)?,
        Action::TopK { k } => scores::top(&inputs[0], *k as usize, outputs.len() > 1)?,
        &Action::Hash { buckets, seed } if outputs.len() == 1 => {
            vec![hash::hash(&inputs, buckets, seed)?]
        }
        Action::Custom(code) => custom(&*code.0, &inputs, &outputs, batch, state)?,
        _ => {
            let one = |(at, input)| one_to_one(op, at, input, &outputs[at], batch, state);
            return inputs.iter().enumerate().map(one).collect();
        }
    };
    Ok(arrays.into_iter().map(|array| RawColumn::Arrow(vec![array])).collect())
}

fn one_to_one(
    op: &Op,
    at: usize,
    input: &Input<'_>,
    output: &str,
    batch: &Batch<'_>,
    state: &State<'_>,
) -> Result<RawColumn<'static>> {
    let is_text = input.arrow_type().is_some_and(DataType::is_string);
    let array = match (&op.action, &op.learned) {
        (Action::Cast { to: CastType::Category }, _) if is_text => {
            return text::in_pieces(&input.array()?, |piece| cast::category(&piece));
        }
        (Action::Fill { value: Some(value @ Literal::Text(text)), .. }, _)
            if is_text && time_of(value).is_none() =>
        {
            return text::in_pieces(&input.array()?, |piece| fill::with_text(&piece, text));
        }
        (&Action::Cast { to }, _) => cast::cast(input, to)?,
        (Action::Fill { value: Some(value), .. }, _) => fill::fill(input, value)?,
        (_, Some(Learned::Values(values))) => fill::fill(input, &values[at])?,
        (_, Some(Learned::Bounds(bounds))) => numbers::clip(input, bounds[at])?,
        (_, Some(Learned::Classes(curves))) => calibrate::apply(input, curves, true)?,
        (_, Some(Learned::Labels(curves))) => calibrate::apply(input, curves, false)?,
        (Action::Clip { min, max, .. }, _) => {
            numbers::clip(input, [min.unwrap_or(f64::NEG_INFINITY), max.unwrap_or(f64::INFINITY)])?
        }
        (Action::Log { offset }, _) => numbers::log(input, offset.unwrap_or(0.0))?,
        (Action::Exp { offset }, _) => numbers::exp(input, offset.unwrap_or(0.0))?,
        (&Action::Hash { buckets, seed }, _) => hash::hash(&[*input], buckets, seed)?,
        (Action::Split { separator }, _) => {
            return text::split(input, separator.as_deref().unwrap_or(","));
        }
        (&Action::Noise { scale, seed }, _) => random::noise(input, output, scale, seed)?,
        (&Action::Blank { probability, seed }, _) => {
            return random::blank(input, output, probability, seed);
        }
        (Action::Gather { indices }, _) => {
            let key = indices.get(at).or(indices.first());
            gather::gather(input, key.map(|key| batch.input(key)).transpose()?, state)?
        }
        (Action::Softmax, _) => scores::softmax(input)?,
        (Action::Argmax, _) => scores::argmax(input)?,
        (Action::Threshold { threshold }, _) => scores::threshold(input, threshold.unwrap_or(0.5))?,
        (Action::OneHot { classes, smoothing }, _) => {
            scores::one_hot(input, *classes as usize, smoothing.unwrap_or(0.0), state)?
        }
        _ => unreachable!("the pipeline or `apply` runs the others, and a learner has learned"),
    };
    Ok(RawColumn::Arrow(vec![array]))
}

fn custom(
    code: &dyn CustomOp,
    inputs: &[Input<'_>],
    outputs: &[String],
    batch: &Batch<'_>,
    state: &State<'_>,
) -> Result<Vec<ArrayRef>> {
    let arrays: Vec<_> = inputs.iter().map(Input::array).collect::<Result<_>>()?;
    let rows = inputs.first().map_or_else(|| batch.rows(), Input::rows);
    let results = code.apply(&arrays, rows, state);
    let results = results.map_err(|source| Error::Custom { name: code.name().into(), source })?;
    if results.len() != outputs.len() {
        let (found, wanted) = (results.len(), outputs.len());
        return Err(Error::Data(format!("it gave {found} results for {wanted} outputs")));
    }
    match outputs.iter().zip(&results).find(|(_, result)| result.len() != rows) {
        Some((key, result)) => {
            Err(Error::Data(format!("it gave {} rows for `{key}`, not {rows}", result.len())))
        }
        None => Ok(results),
    }
}

/// What the op takes from the rows that have weight.
pub(crate) fn learn(op: &Op, batch: &Batch<'_>, state: &State<'_>) -> Result<Learned> {
    let inputs = inputs(op, batch)?;
    let weights = batch.weights().map(|weights| weights.floats()).transpose()?;
    let weights = weights.as_deref();
    Ok(match &op.action {
        Action::Fill { strategy: Some(statistic), .. } => {
            let values = inputs.iter().map(|input| fill::learn(input, *statistic, weights));
            Learned::Values(values.collect::<Result<_>>()?)
        }
        Action::Clip { quantiles: Some(levels), .. } => {
            let bounds = inputs.iter().map(|input| numbers::quantiles(input, *levels, weights));
            Learned::Bounds(bounds.collect::<Result<_>>()?)
        }
        Action::Calibrate { method, target, .. } => {
            let truth = match (target, batch.truth()) {
                (Some(key), _) => batch.input(key)?,
                (None, Some(truth)) => truth,
                _ => return crate::error::refuse("it needs `target`, the key of the true classes"),
            };
            check_rows(&truth, &inputs[0])?;
            calibrate::learn(&inputs[0], &truth, weights, method.unwrap_or_default(), state)?
        }
        _ => unreachable!("only these learn"),
    })
}
