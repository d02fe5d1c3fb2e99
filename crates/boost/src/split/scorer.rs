//! A node's Newton step and score, from its summed derivatives.

use sapwood_core::loss::Curvature;
use smallvec::SmallVec;

use crate::constraints::Bounds;
use crate::histogram::{NARROW, Scale, Shape};
use crate::plan::Plan;

/// One number for each output of a tree.
pub(crate) type Values = SmallVec<[f64; 1]>;

/// A pivot below this share of its diagonal entry is rounding noise.
pub(super) const PIVOT_NOISE: f64 = 1e-6;

/// The regularisation, in the target's units and against sums over rows.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Penalties {
    pub l1: f64,
    pub l2: f64,
    pub min_weight: f64,
    pub min_rows: u32,
    pub max_step: f64,
}

impl Penalties {
    pub fn new(Plan { params, loss, .. }: &Plan) -> Self {
        Self {
            l1: params.reg_alpha(),
            l2: params.reg_lambda(),
            min_weight: params.min_child_weight(),
            min_rows: params.min_child_samples().max(1),
            max_step: loss.max_step(),
        }
    }
}

/// Scores the nodes of one tree, for one set of derivatives.
#[derive(Clone, Debug)]
pub(crate) struct Scorer {
    pub shape: Shape,
    pub scale: Scale,
    /// What one step of each lane is worth in the target's units; a power of two.
    pub units: SmallVec<[f64; NARROW]>,
    /// The L2 penalty and the least weight are raised to one step, so nothing divides by zero.
    pub penalties: Penalties,
}

impl Scorer {
    /// `gradient_unit` is what the stored gradients were divided by.
    pub fn new(shape: Shape, scale: Scale, gradient_unit: f64, mut penalties: Penalties) -> Self {
        let is_gradient = |lane: usize| lane.is_multiple_of(2) && lane < 2 * shape.outputs;
        let unit = |(lane, quantum)| quantum * if is_gradient(lane) { gradient_unit } else { 1.0 };
        let units: SmallVec<_> = scale.quanta.iter().copied().enumerate().map(unit).collect();
        let hessian_steps = (0..shape.outputs).map(|output| units[2 * output + 1]);
        penalties.l2 = penalties.l2.max(hessian_steps.clone().fold(0.0, f64::max));
        penalties.min_weight = penalties.min_weight.max(hessian_steps.fold(f64::MAX, f64::min));
        Self { shape, scale, units, penalties }
    }

    /// The statistic that a lane holds.
    #[inline(always)]
    pub fn read(&self, lane: usize, value: i64) -> f64 {
        self.scale.steps(lane, value) as f64 * self.units[lane]
    }

    /// One output's gradient and Hessian.
    #[inline(always)]
    pub fn derivatives(&self, sums: &[i64], output: usize) -> [f64; 2] {
        let read = |lane: usize| self.read(lane, sums[lane]);
        [read(2 * output), self.shape.diagonal_lanes(output).map(read).sum()]
    }

    /// The Hessian's trace.
    fn weight(&self, sums: &[i64]) -> f64 {
        (0..self.shape.outputs).map(|output| self.derivatives(sums, output)[1]).sum()
    }

    /// Whether the rows are many and heavy enough for `leaves` leaves.
    pub fn fills(&self, sums: &[i64], leaves: u32) -> bool {
        self.scale.rows(sums) / leaves >= self.penalties.min_rows
            && self.weight(sums) >= self.penalties.min_weight * f64::from(leaves)
    }

    /// The Newton step within `bounds`. A node that is too light stays as near zero as they allow.
    pub fn step(&self, sums: &[i64], bounds: &Bounds) -> Values {
        let mut values = smallvec::smallvec![0.0; self.shape.outputs];
        if self.weight(sums) >= self.penalties.min_weight {
            self.solve(sums, bounds, &mut values);
        }
        let longest = self.penalties.max_step;
        values.iter_mut().for_each(|value| *value = value.clamp(-longest, longest));
        values.iter_mut().zip(bounds).for_each(|(it, [low, high])| *it = it.max(*low).min(*high));
        values
    }

    /// Twice the drop in the regularised loss that the Newton step within `bounds` promises.
    pub fn score(&self, sums: &[i64], bounds: &Bounds) -> f64 {
        let mut values: SmallVec<[f64; 32]> = smallvec::smallvec![0.0; self.shape.outputs];
        self.solve(sums, bounds, &mut values)
    }

    /// The summed score of two children, unless one is too small or their steps run against
    /// `direction`.
    pub fn score_children(
        &self,
        [left, right]: [&[i64]; 2],
        bounds: &Bounds,
        direction: i8,
    ) -> Option<f64> {
        let obeys = || {
            let (left, right) = (self.step(left, bounds), self.step(right, bounds));
            left.iter().zip(right).all(|(left, right)| f64::from(direction) * (right - left) >= 0.0)
        };
        (self.fills(left, 1) && self.fills(right, 1) && (direction == 0 || obeys()))
            .then(|| self.score(left, bounds) + self.score(right, bounds))
    }

    fn solve(&self, sums: &[i64], bounds: &Bounds, values: &mut [f64]) -> f64 {
        if self.shape.curvature == Curvature::Full {
            return self.solve_coupled(sums, values);
        }
        let Penalties { l1, l2, .. } = self.penalties;
        let mut score = 0.0;
        for (output, value) in values.iter_mut().enumerate() {
            let [gradient, hessian] = self.derivatives(sums, output);
            let [low, high] = bounds.get(output).unwrap_or(&[f64::NEG_INFINITY, f64::INFINITY]);
            let shrunk = (gradient.abs() - l1).max(0.0).copysign(gradient);
            *value = (-shrunk / (hessian + l2)).max(*low).min(*high);
            score -= *value * (2.0 * gradient + (hessian + l2) * *value) + 2.0 * l1 * value.abs();
        }
        score
    }

    /// Solves (H + l2 I) w = -G for a full Hessian.
    fn solve_coupled(&self, sums: &[i64], values: &mut [f64]) -> f64 {
        let size = values.len();
        let mut matrix = vec![0.0; size * (size + 1)];
        for (output, row) in matrix.chunks_exact_mut(size + 1).enumerate() {
            let [gradient, hessian] = self.derivatives(sums, output);
            (row[output], row[size]) = (hessian + self.penalties.l2, -gradient);
            for (other, entry) in row[..size].iter_mut().enumerate().skip(output + 1) {
                let lane = self.shape.coupling_lane(output, other);
                *entry = -self.read(lane, sums[lane]);
            }
        }
        solve_symmetric(&mut matrix, values)
    }
}

/// Solves by elimination the equations whose upper triangle `matrix` holds, with the right-hand side
/// as a last column. Returns the product of that side and the solution.
///
/// Softmax's Hessian is singular, so without a penalty some pivot is rounding noise. Its output
/// then stays at zero, which changes no probability.
pub(crate) fn solve_symmetric(matrix: &mut [f64], values: &mut [f64]) -> f64 {
    let (size, mut score) = (values.len(), 0.0);
    values.iter_mut().zip(matrix.iter().step_by(size + 2)).for_each(|(to, from)| *to = *from);
    for pivot in 0..size {
        let (above, below) = matrix.split_at_mut((pivot + 1) * (size + 1));
        let source = &mut above[pivot * (size + 1)..];
        let inverse = if source[pivot].abs() > PIVOT_NOISE * values[pivot] {
            1.0 / source[pivot]
        } else {
            0.0
        };
        source[pivot] = inverse;
        score += source[size] * source[size] * inverse;
        for (output, row) in (pivot + 1..).zip(below.chunks_exact_mut(size + 1)) {
            let factor = source[output] * inverse;
            row[output..]
                .iter_mut()
                .zip(&source[output..])
                .for_each(|(to, from)| *to -= factor * from);
        }
    }
    for (output, row) in matrix.chunks_exact(size + 1).enumerate().rev() {
        let known: f64 = (output + 1..size).map(|later| row[later] * values[later]).sum();
        values[output] = (row[size] - known) * row[output];
    }
    score
}
