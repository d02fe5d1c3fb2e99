//! Proximal Newton steps on mixture weights: coordinate descent on the loss's quadratic model with
//! the L1 penalty, and then a line search.

use ndarray::{Array1, Array2, ArrayView2, Axis};
use sapwood_core::threads;

use super::{ComplexityRegularized, Mixing};

/// Rows are summed in chunks of a fixed size, so that threads change no bit.
const CHUNK_ROWS: usize = 2048;
/// A step that brings less than this share of the loss is the last.
const TOLERANCE: f64 = 1e-8;
/// The multiplications that coordinate descent may spend on a step.
const MAX_DESCENT_WORK: usize = 20_000_000;

pub(super) struct Solver<'a, 'm> {
    mixing: &'a Mixing<'m>,
    /// The weights of each member: one, or one for each output.
    width: usize,
    non_negative: bool,
    /// The penalty on a unit of each member's weight.
    prices: Vec<f64>,
    is_dropped: Vec<bool>,
    /// Members by outputs. Scores are measured from these, or the bias would undo every change of
    /// a weight. They are zero without a bias.
    centres: Array2<f64>,
    /// Each member's weights in turn, and then any bias of the centred scores.
    point: Vec<f64>,
    loss: f64,
    has_converged: bool,
}

impl<'a, 'm> Solver<'a, 'm> {
    pub fn new(
        mixing: &'a Mixing<'m>,
        options: &ComplexityRegularized,
        has_bias: bool,
        prices: Vec<f64>,
        weights: &Array2<f64>,
        bias: &[f64],
    ) -> Self {
        let width = if options.per_output { mixing.outputs() } else { 1 };
        let mut centres = Array2::zeros(weights.dim());
        let mut point: Vec<f64> = weights
            .rows()
            .into_iter()
            .flat_map(|row| row.into_iter().take(width))
            .copied()
            .collect();
        if has_bias {
            for (mut centre, member) in centres.rows_mut().into_iter().zip(&mixing.members) {
                member.scores.mean_axis(Axis(0)).inspect(|mean| centre.assign(mean));
            }
            point.extend((weights * &centres).sum_axis(Axis(0)) + Array1::from(bias.to_vec()));
        }
        let mut solver = Self {
            mixing,
            width,
            non_negative: options.non_negative,
            is_dropped: vec![false; prices.len()],
            prices,
            centres,
            point,
            loss: 0.0,
            has_converged: false,
        };
        solver.loss = solver.loss_at(&solver.point);
        solver
    }

    /// The regularised loss.
    pub fn loss(&self) -> f64 {
        self.loss
    }

    /// The weights, as members by outputs, and the bias.
    pub fn weights(&self) -> (Array2<f64>, Vec<f64>) {
        self.unpack(&self.point)
    }

    fn weight_count(&self) -> usize {
        self.prices.len() * self.width
    }

    fn unpack(&self, point: &[f64]) -> (Array2<f64>, Vec<f64>) {
        let weights = Array2::from_shape_fn(self.centres.dim(), |(member, output)| {
            point[member * self.width + output % self.width]
        });
        let mut bias = (-(&weights * &self.centres).sum_axis(Axis(0)) + 0.0).to_vec();
        bias.iter_mut().zip(&point[self.weight_count()..]).for_each(|(bias, own)| *bias += own);
        (weights, bias)
    }

    fn scores_at(&self, point: &[f64]) -> Array2<f64> {
        let (weights, bias) = self.unpack(point);
        self.mixing.scores(weights.view(), &bias)
    }

    fn loss_at(&self, point: &[f64]) -> f64 {
        let weights = point.chunks(self.width).zip(&self.prices);
        let penalty: f64 =
            weights.map(|(own, price)| price * own.iter().map(|it| it.abs()).sum::<f64>()).sum();
        self.mixing.objective.loss(self.scores_at(point).view()) + penalty
    }

    /// Takes a step, unless the weights have converged.
    pub fn step(&mut self) -> bool {
        if self.has_converged {
            return false;
        }
        let (gradient, hessian) = self.derivatives();
        let target = self.descend(gradient, &hessian);
        let shares = std::iter::successors(Some(1.0), |share| Some(share / 2.0)).take(12);
        let mut tried = shares.map(|share: f64| {
            let between = |(from, to): (&f64, &f64)| (1.0 - share) * from + share * to;
            let point: Vec<f64> = self.point.iter().zip(&target).map(between).collect();
            (self.loss_at(&point), point)
        });
        let Some((loss, point)) = tried.find(|(loss, _)| *loss <= self.loss) else {
            self.has_converged = true;
            return false;
        };
        self.has_converged = self.loss - loss <= TOLERANCE * loss.abs();
        (self.loss, self.point) = (loss, point);
        true
    }

    /// Holds at zero the members whose weights are all below `least`, unless that is every member.
    /// Says whether that changed a weight.
    pub fn drop_lightest(&mut self, least: f64) -> bool {
        let count = self.weight_count();
        let largest = |own: &[f64]| own.iter().fold(0.0, |most: f64, it| most.max(it.abs()));
        let sizes: Vec<f64> = self.point[..count].chunks(self.width).map(largest).collect();
        let least = least.min(largest(&sizes));
        if !sizes.iter().any(|&size| 0.0 < size && size < least) {
            return false;
        }
        for (member, _) in sizes.iter().enumerate().filter(|&(_, &size)| size < least) {
            self.is_dropped[member] = true;
            self.point[member * self.width..][..self.width].fill(0.0);
        }
        (self.loss, self.has_converged) = (self.loss_at(&self.point), false);
        true
    }

    /// The loss's gradient, and its Hessian or a bound on that.
    fn derivatives(&self) -> (Vec<f64>, Array2<f64>) {
        let predictions = self.mixing.objective.predictions(self.scores_at(&self.point).view());
        let starts = (0..predictions.nrows()).step_by(CHUNK_ROWS);
        let parts = threads::map(starts, |start| self.sum_chunk(predictions.view(), start));
        let size = self.point.len();
        let (mut gradient, mut hessian) = (Array1::zeros(size), Array2::zeros((size, size)));
        for (own_gradient, own_hessian) in parts {
            gradient += &Array1::from(own_gradient);
            hessian += &Array2::from_shape_vec((size, size), own_hessian).expect("it is square");
        }
        let whole = |(a, b): (usize, usize)| hessian[[a.max(b), a.min(b)]];
        (gradient.to_vec(), Array2::from_shape_fn((size, size), whole))
    }

    /// The same over one chunk of rows, with only the Hessian's lower triangle.
    fn sum_chunk(&self, predictions: ArrayView2<'_, f64>, start: usize) -> (Vec<f64>, Vec<f64>) {
        let Mixing { objective, members, .. } = self.mixing;
        let (size, outputs) = (self.point.len(), predictions.ncols());
        let (share, nearest) = (objective.share_of_weight(outputs), 0.1 * self.loss + 1e-300);
        let (mut gradient, mut hessian) = (vec![0.0; size], vec![0.0; size * size]);
        // Each parameter's effect on one output, and for classes its mean effect on all of them.
        let (mut effects, mut means) = (Vec::new(), vec![0.0; size]);
        for row in start..predictions.nrows().min(start + CHUNK_ROWS) {
            let weight = share * objective.labels().weight(row);
            for output in 0..outputs {
                effects.clear();
                effects.extend(members.iter().enumerate().map(|(at, member)| {
                    let score = member.scores[[row, output]] - self.centres[[at, output]];
                    (at * self.width + output.min(self.width - 1), score)
                }));
                let bias = self.weight_count() + output;
                effects.extend((bias < size).then_some((bias, 1.0)));
                let predicted = predictions[[row, output]];
                let [first, second] = objective.derivatives(row, output, predicted, nearest);
                for (at, &(parameter, effect)) in effects.iter().enumerate() {
                    gradient[parameter] += weight * first * effect;
                    means[parameter] += predicted * effect;
                    let (line, factor) =
                        (&mut hessian[parameter * size..], weight * second * effect);
                    effects[..=at].iter().for_each(|&(other, its)| line[other] += factor * its);
                }
            }
            if objective.is_softmax() {
                for (at, line) in hessian.chunks_exact_mut(size).enumerate() {
                    let factor = weight * means[at];
                    line.iter_mut().zip(&means[..=at]).for_each(|(it, mean)| *it -= factor * mean);
                }
                means.fill(0.0);
            }
        }
        (gradient, hessian)
    }

    /// The minimum of the quadratic model with the penalty. `slope` starts as the gradient.
    fn descend(&self, mut slope: Vec<f64>, hessian: &Array2<f64>) -> Vec<f64> {
        let mut point = self.point.clone();
        for _ in 0..(MAX_DESCENT_WORK / hessian.len()).clamp(20, 20_000) {
            let mut gained = 0.0;
            for (at, line) in hessian.rows().into_iter().enumerate() {
                let (member, curvature) = (at / self.width, line[at]);
                let price = self.prices.get(member).filter(|_| at < self.weight_count());
                let free = point[at] - slope[at] / curvature;
                let best = match price {
                    // A member whose scores never vary has nothing to add to a bias.
                    Some(_) if self.is_dropped[member] || curvature <= 0.0 => 0.0,
                    Some(_) if self.non_negative && free < 0.0 => 0.0,
                    Some(price) => (free.abs() - price / curvature).max(0.0).copysign(free) + 0.0,
                    None if curvature > 0.0 => free,
                    None => point[at],
                };
                let change = best - std::mem::replace(&mut point[at], best);
                slope.iter_mut().zip(line).for_each(|(slope, it)| *slope += change * it);
                gained += curvature * change * change;
            }
            if gained <= 1e-6 * TOLERANCE * self.loss.abs() {
                break;
            }
        }
        point
    }
}
