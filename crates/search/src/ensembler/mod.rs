//! How the members of an ensemble are weighed.

mod newton;

use std::fmt::Debug;

use ndarray::{Array2, ArrayView1, ArrayView2};
use newton::Solver;
use sapwood_core::Result;

use crate::Objective;

/// A member, as an ensembler sees it.
#[derive(Clone, Copy, Debug)]
pub struct Part<'a> {
    /// Its raw scores out of fold: rows by outputs.
    pub scores: ArrayView2<'a, f64>,
    /// Its complexity.
    pub complexity: f64,
    /// Its weight for each output in the previous ensemble, if it is kept from that.
    pub earlier_weights: Option<ArrayView1<'a, f64>>,
}

/// What there is to weigh.
#[derive(Clone, Debug)]
pub struct Mixing<'a> {
    /// The loss of those rows.
    pub objective: &'a Objective,
    /// At least one: the kept members, then the new ones.
    pub members: Vec<Part<'a>>,
    /// The previous ensemble's bias, if all its members are kept.
    pub earlier_bias: Option<&'a [f64]>,
    /// A typical loss, which is the same throughout a search.
    pub unit: f64,
}

impl Mixing<'_> {
    /// The number of raw scores that a row gets.
    pub fn outputs(&self) -> usize {
        self.members[0].scores.ncols()
    }

    /// The ensemble's raw scores under `weights`, which are members by outputs.
    pub fn scores(&self, weights: ArrayView2<'_, f64>, bias: &[f64]) -> Array2<f64> {
        let rows = self.members[0].scores.nrows();
        weighted_sum(rows, bias, self.members.iter().map(|it| it.scores).zip(weights.rows()))
    }

    fn equal_weights(&self) -> Array2<f64> {
        let members = self.members.len();
        Array2::from_elem((members, self.outputs()), 1.0 / members as f64)
    }
}

/// `bias`, plus each matrix of scores times its weight for each output.
pub(crate) fn weighted_sum<'s, 'w>(
    rows: usize,
    bias: &[f64],
    terms: impl Iterator<Item = (ArrayView2<'s, f64>, ArrayView1<'w, f64>)>,
) -> Array2<f64> {
    let mut sum = Array2::from_shape_fn((rows, bias.len()), |(_, output)| bias[output]);
    for (scores, weights) in terms {
        if weights.iter().any(|&weight| weight != weights[0]) {
            sum += &(&scores * &weights);
        } else if weights[0] != 0.0 {
            sum.scaled_add(weights[0], &scores);
        }
    }
    sum
}

/// An ensembler's result.
#[derive(Clone, Debug, PartialEq)]
pub struct Weighed {
    /// Members by outputs. A member whose weights are all zero leaves the ensemble.
    pub weights: Array2<f64>,
    /// One for each output.
    pub bias: Vec<f64>,
    /// The regularised loss after each step, or once if there were none.
    pub losses: Vec<f64>,
}

/// Finds the weights of an ensemble's members.
pub trait Ensembler: Debug + Send + Sync {
    /// Unique among a search's ensemblers.
    fn name(&self) -> String;

    /// Weighs the members.
    fn weigh(&self, mixing: &Mixing<'_>) -> Result<Weighed>;
}

/// The mean of all members, old and new.
#[derive(Clone, Copy, Debug)]
pub struct Mean;

impl Ensembler for Mean {
    fn name(&self) -> String {
        "mean".into()
    }

    fn weigh(&self, mixing: &Mixing<'_>) -> Result<Weighed> {
        let (weights, bias) = (mixing.equal_weights(), vec![0.0; mixing.outputs()]);
        let losses = vec![mixing.objective.loss(mixing.scores(weights.view(), &bias).view())];
        Ok(Weighed { weights, bias, losses })
    }
}

/// The weights that minimise loss + Σ (λ · complexity + β) · ‖w‖₁.
#[derive(Clone, Debug, PartialEq)]
pub struct ComplexityRegularized {
    /// λ, in the loss's units. Unset, it is a small share of [`Mixing::unit`].
    pub lambda: Option<f64>,
    /// β, in the loss's units.
    pub beta: f64,
    /// Whether a member has a weight for each output, or one for all.
    pub per_output: bool,
    /// Whether there is a bias, which is not penalised. Unset, there is one unless the outputs are
    /// classes, where it costs more in noise than it brings.
    pub use_bias: Option<bool>,
    /// Whether kept members start from their weights. Others start from one over the members.
    pub warm_start: bool,
    /// Whether weights must be at least zero.
    pub non_negative: bool,
    /// A member whose weights are all smaller is dropped, and the rest are weighed again.
    pub min_weight: f64,
    /// The optimiser's steps. With none, the weights stay as they start.
    pub steps: usize,
}

/// The default λ over the unit. It sides with the simpler of two members that do about as well.
const LAMBDA_SHARE: f64 = 5e-4;

impl Default for ComplexityRegularized {
    fn default() -> Self {
        Self {
            lambda: None,
            beta: 0.0,
            per_output: false,
            use_bias: None,
            warm_start: true,
            non_negative: true,
            min_weight: 0.03,
            steps: 200,
        }
    }
}

impl Ensembler for ComplexityRegularized {
    fn name(&self) -> String {
        "complexity_regularized".into()
    }

    fn weigh(&self, mixing: &Mixing<'_>) -> Result<Weighed> {
        let has_bias = self.use_bias.unwrap_or(!mixing.objective.is_softmax());
        let (mut weights, mut bias) = (mixing.equal_weights(), vec![0.0; mixing.outputs()]);
        if self.warm_start {
            for (mut weights, member) in weights.rows_mut().into_iter().zip(&mixing.members) {
                member.earlier_weights.inspect(|earlier| weights.assign(earlier));
            }
            mixing.earlier_bias.filter(|_| has_bias).inspect(|it| bias.copy_from_slice(it));
        }
        let lambda = self.lambda.unwrap_or(LAMBDA_SHARE * mixing.unit);
        let prices = mixing.members.iter().map(|member| lambda * member.complexity + self.beta);
        let mut solver = Solver::new(mixing, self, has_bias, prices.collect(), &weights, &bias);

        let mut losses = Vec::with_capacity(self.steps);
        while losses.len() < self.steps && (solver.step() || solver.drop_lightest(self.min_weight))
        {
            losses.push(solver.loss());
        }
        // At the optimum, further steps change nothing.
        losses.resize(self.steps.max(1), solver.loss());
        let (weights, bias) = solver.weights();
        Ok(Weighed { weights, bias, losses })
    }
}
