//! Forests: trees that all answer the same derivatives, and are then averaged.

use sapwood_core::math::{exp, ln, sigmoid};
use sapwood_core::{Cancel, Link, Result};

use super::{Bins, Growth};
use crate::{Ensemble, Multiclass, Params, Problem, Tree};

/// At this rate a tree adds less than a step of the score grid, so boosting stands still.
const NO_LEARNING: f64 = 1e-30;
/// The weight, in rows, of the overall class shares in a node's. It keeps a pure leaf finite.
const PRIOR_ROWS: f64 = 0.5;

/// A forest in the making. `subsample` and `colsample_bynode` make it a random one, and
/// `random_cuts` an extremely randomised one.
pub struct Forest {
    growth: Growth,
    /// Whether a leaf's Newton step is a difference of class shares over their variance.
    has_shares: bool,
}

impl Forest {
    /// Takes what [`Growth::new`] does.
    pub fn new(
        bins: &Bins,
        problem: &Problem<'_>,
        params: &Params,
        held_out: &[bool],
        cancel: &Cancel,
    ) -> Result<Self> {
        let params = Params {
            learning_rate: Some(NO_LEARNING),
            multiclass: Some(Multiclass::Diagonal),
            center_bias: Some(true),
            layer_by_layer: None,
            dropout: None,
            average_last_rounds: None,
            average_last_share: None,
            ..params.clone()
        };
        let growth = Growth::new(bins, problem, &params, held_out, cancel)?;
        let has_shares = matches!(growth.ensemble().link, Link::Logistic | Link::Softmax)
            && problem.training.labels.offsets.is_empty()
            // A prior that fades with a leaf's rows could put two leaves out of order.
            && params.monotone_constraints.is_none();
        Ok(Self { growth, has_shares })
    }

    /// The trees so far, with their Newton steps for values.
    pub fn trees(&self) -> &[Tree] {
        &self.growth.ensemble().trees
    }

    /// Grows one more tree.
    pub fn grow(&mut self) -> Result<()> {
        self.growth.grow()
    }

    /// The average of the first `trees` trees.
    pub fn finish(self, trees: u32) -> Result<Ensemble> {
        let mut ensemble = self.growth.finish(trees)?;
        for tree in &mut ensemble.trees {
            tree.weight = 1.0 / f64::from(trees);
            if self.has_shares {
                to_log_odds(tree, &ensemble.bias, ensemble.link);
            }
        }
        Ok(ensemble)
    }
}

/// One Newton step is linear in a node's class shares. This makes it their log-odds, less `bias`.
fn to_log_odds(tree: &mut Tree, bias: &[f64], link: Link) {
    let total: f64 = bias.iter().map(|&score| exp(score)).sum();
    let prior = |&score: &f64| match link {
        Link::Softmax => exp(score) / total,
        _ => sigmoid(score),
    };
    let priors: Vec<f64> = bias.iter().map(prior).collect();
    for (node, values) in tree.nodes.iter().zip(tree.values.chunks_exact_mut(priors.len())) {
        let trust = node.cover / (node.cover + PRIOR_ROWS);
        for (value, &prior) in values.iter_mut().zip(&priors) {
            let seen = (prior + *value * prior * (1.0 - prior)).clamp(0.0, 1.0);
            let share = prior + trust * (seen - prior);
            *value = match link {
                Link::Softmax => ln(share / prior),
                _ => ln(share / prior * (1.0 - prior) / (1.0 - share)),
            };
        }
    }
}
