//! Probability calibration: a curve for each class against the rest.

use arrow_array::ArrayRef;
use sapwood_core::math::sigmoid;
use sapwood_core::threads;
use serde::{Deserialize, Serialize};

use super::gather::{out_of_range, positions};
use super::numbers::ln;
use crate::input::Input;
use crate::op::Learned;
use crate::tensor::{Tensor, flags, map_into, try_by_rows};
use crate::{Calibration, Result, State};

/// A probability is held this far from 0 and 1 before its log-odds are taken.
const MARGIN: f64 = 1e-15;

/// A map from a predicted probability to an observed one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Curve {
    /// The slope and the intercept on the log-odds.
    Sigmoid([f64; 2]),
    /// Rising points, joined by straight lines.
    Points(Vec<[f64; 2]>),
}

#[derive(Clone, Copy)]
struct Observed {
    predicted: f64,
    outcome: f64,
    weight: f64,
}

#[inline(always)]
fn log_odds(probability: f64) -> f64 {
    let held = probability.clamp(MARGIN, 1.0 - MARGIN);
    ln(held / (1.0 - held))
}

impl Curve {
    pub(crate) fn is_sound(&self) -> bool {
        match self {
            Self::Sigmoid(line) => line.iter().all(|it| it.is_finite()),
            Self::Points(points) => {
                !points.is_empty()
                    && points.as_flattened().iter().all(|it| (0.0..=1.0).contains(it))
                    && points.is_sorted_by(|a, b| a[0] < b[0])
            }
        }
    }

    fn write(&self, predicted: &[f64], results: &mut [f64]) {
        let points = match *self {
            Self::Sigmoid([slope, intercept]) => {
                return map_into(
                    predicted,
                    results,
                    #[inline(always)]
                    move |it| sigmoid(slope * log_odds(it) + intercept),
                );
            }
            Self::Points(ref points) => points,
        };
        for (result, &predicted) in results.iter_mut().zip(predicted) {
            *result = match points.partition_point(|point| point[0] <= predicted) {
                _ if predicted.is_nan() => predicted,
                0 => points[0][1],
                next if next == points.len() => points[next - 1][1],
                next => {
                    let ([x0, y0], [x1, y1]) = (points[next - 1], points[next]);
                    y0 + (y1 - y0) * (predicted - x0) / (x1 - x0)
                }
            };
        }
    }

    fn fit(mut rows: Vec<Observed>, method: Calibration) -> Self {
        // Platt's targets, which keep a curve off 0 and 1 where the classes do not overlap.
        let positives: f64 = rows.iter().map(|row| row.outcome).sum();
        let low = 1.0 / (rows.len() as f64 - positives + 2.0);
        let high = (positives + 1.0) / (positives + 2.0);
        let mean_weight = rows.iter().map(|row| row.weight).sum::<f64>() / rows.len() as f64;
        for row in &mut rows {
            (row.outcome, row.weight) =
                (low + (high - low) * row.outcome, row.weight / mean_weight);
        }
        match method {
            Calibration::Sigmoid => Self::Sigmoid(logistic_line(rows)),
            Calibration::Isotonic => Self::Points(rising_points(rows)),
        }
    }
}

/// Newton's method from the line that changes nothing, with each step halved until the loss falls.
fn logistic_line(mut rows: Vec<Observed>) -> [f64; 2] {
    /// Keeps the Hessian invertible when all predictions are equal.
    const RIDGE: f64 = 1e-6;
    rows.iter_mut().for_each(|row| row.predicted = log_odds(row.predicted));
    let loss = |[slope, intercept]: [f64; 2]| -> f64 {
        let of_row = |row: &Observed| {
            let score = slope * row.predicted + intercept;
            row.weight * (score.max(0.0) - ln(sigmoid(score.abs())) - row.outcome * score)
        };
        rows.iter().map(of_row).sum()
    };
    let (mut line, mut least) = ([1.0, 0.0], loss([1.0, 0.0]));
    for _ in 0..100 {
        let (mut gradient, [mut xx, mut x, mut one]) = ([0.0; 2], [RIDGE, 0.0, RIDGE]);
        for &Observed { predicted, outcome, weight } in &rows {
            let probability = sigmoid(line[0] * predicted + line[1]);
            let error = weight * (probability - outcome);
            let curvature = weight * probability * (1.0 - probability);
            gradient = [gradient[0] + error * predicted, gradient[1] + error];
            xx += curvature * predicted * predicted;
            x += curvature * predicted;
            one += curvature;
        }
        let step = [one * gradient[0] - x * gradient[1], xx * gradient[1] - x * gradient[0]];
        let step = step.map(|it| it / (xx * one - x * x));
        if step.iter().all(|it| it.abs() < 1e-7) {
            break;
        }
        let shares = std::iter::successors(Some(1.0), |share| Some(share / 2.0)).take(40);
        let tried = shares.map(|share| [line[0] - share * step[0], line[1] - share * step[1]]);
        let Some(better) = tried.map(|line| (line, loss(line))).find(|it| it.1 < least) else {
            break;
        };
        (line, least) = better;
    }
    line
}

/// Pools adjacent violators. Each pool gives one point, at its mean prediction, so that the curve
/// has no flat steps to tie rows that the model told apart.
fn rising_points(mut rows: Vec<Observed>) -> Vec<[f64; 2]> {
    rows.sort_by(|a, b| a.predicted.total_cmp(&b.predicted));
    let pooled = |a: Observed, b: Observed| {
        let share = b.weight / (a.weight + b.weight);
        let between = |a: f64, b: f64| a + (b - a) * share;
        Observed {
            predicted: between(a.predicted, b.predicted),
            outcome: between(a.outcome, b.outcome),
            weight: a.weight + b.weight,
        }
    };
    let mut pools: Vec<Observed> = Vec::new();
    for equal in rows.chunk_by(|a, b| a.predicted == b.predicted) {
        let mut pool = equal.iter().copied().reduce(pooled).expect("no chunk is empty");
        while let Some(last) =
            pools.pop_if(|last| last.outcome >= pool.outcome || last.predicted >= pool.predicted)
        {
            pool = pooled(last, pool);
        }
        pools.push(pool);
    }
    pools.iter().map(|pool| [pool.predicted, pool.outcome]).collect()
}

fn check_probabilities(
    input: &Input<'_>,
    tensor: &Tensor,
    values: std::ops::Range<usize>,
) -> Result<()> {
    let strays = flags(&tensor.values[values.clone()], |it| it.min(1.0 - it) < 0.0);
    match strays.set_indices().next().map(|at| values.start + at) {
        Some(at) => {
            let problem = format!("has {}, which is not a probability", tensor.values[at]);
            Err(input.error(Some(at / tensor.size()), problem))
        }
        None => Ok(()),
    }
}

pub(super) fn learn(
    input: &Input<'_>,
    truth: &Input<'_>,
    weights: Option<&[f64]>,
    method: Calibration,
    state: &State<'_>,
) -> Result<Learned> {
    let predicted = input.tensor()?;
    check_probabilities(input, &predicted, 0..predicted.values.len())?;
    let width = predicted.size();
    let labels = truth.tensor().ok().filter(|labels| labels.size() == width);
    let classes = match &labels {
        Some(labels) => {
            check_probabilities(truth, labels, 0..labels.values.len()).map(|()| None)?
        }
        None => Some(positions(truth, state)?),
    };
    let mut found = classes.iter().flatten().enumerate();
    if let Some((row, &class)) = found.find(|&(_, &class)| class as u64 >= width as u64) {
        return Err(out_of_range(truth, row, class, width));
    }
    let curves = threads::map(0..width, |column| {
        let observed = (0..predicted.rows).map(|row| Observed {
            predicted: predicted.values[row * width + column],
            outcome: match (&labels, &classes) {
                (Some(labels), _) => labels.values[row * width + column],
                (_, classes) => classes.as_ref().is_some_and(|it| it[row] == column as i64).into(),
            },
            weight: weights.map_or(1.0, |weights| weights[row]),
        });
        let counts = |row: &Observed| row.weight > 0.0 && !(row.predicted + row.outcome).is_nan();
        let rows: Vec<_> = observed.filter(counts).collect();
        (!rows.is_empty()).then(|| Curve::fit(rows, method))
    });
    let curves = curves.into_iter().collect::<Option<_>>();
    let curves = curves.ok_or_else(|| input.error(None, "has no probability to learn from"))?;
    Ok(if labels.is_some() { Learned::Labels(curves) } else { Learned::Classes(curves) })
}

pub(super) fn apply(input: &Input<'_>, curves: &[Curve], adds_up: bool) -> Result<ArrayRef> {
    let (tensor, width) = (input.tensor()?, curves.len());
    if tensor.rows == 0 || tensor.is_blank() {
        return Ok(tensor.into_array());
    }
    if tensor.size() != width {
        let problem = format!("has {} probabilities a row, not {width}", tensor.size());
        return Err(input.error(None, problem));
    }
    let values = try_by_rows(tensor.rows, width, |rows, calibrated: &mut [f64]| -> Result<()> {
        let values = rows.start * width..rows.end * width;
        check_probabilities(input, &tensor, values.clone())?;
        let (given, mut results) = (&tensor.values[values], vec![0.0; rows.len()]);
        for (at, curve) in curves.iter().enumerate() {
            let column: Vec<_> = given.chunks_exact(width).map(|row| row[at]).collect();
            curve.write(&column, &mut results);
            calibrated.chunks_exact_mut(width).zip(&results).for_each(|(row, &it)| row[at] = it);
        }
        for row in calibrated.chunks_exact_mut(width).take_while(|_| adds_up) {
            let total: f64 = row.iter().sum();
            row.iter_mut().for_each(|value| *value /= total);
        }
        Ok(())
    })?;
    Ok(tensor.holding(values).into_array())
}
