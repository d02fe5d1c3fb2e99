//! All that a search knows between two iterations.

use std::collections::BTreeMap;

use ndarray::{Array1, Array2};
use sapwood_boost::Value;
use sapwood_core::{Result, threads};
use sapwood_dense::Network;

use crate::ensembler::weighted_sum;
use crate::{Ground, Recipe, ReplayEntry, Term, Trained, fields};

/// What became of one candidate.
#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    /// Such as `t2_forest`: its iteration and its own name.
    pub name: String,
    /// The iteration that trained it, from 0.
    pub iteration: usize,
    /// Its settings, with every choice filled in unless it failed.
    pub recipe: Recipe,
    /// Its loss out of fold, as the loss's own metric; NaN if it failed.
    pub loss: f64,
    /// Its [`Trained::complexity`].
    pub complexity: f64,
    /// The time that its folds took.
    pub seconds: f64,
    /// Its [`Trained::kept_share`].
    pub kept_share: f64,
    /// Whether time ran out before it was done.
    pub is_cut_short: bool,
    /// Why it failed, if it did.
    pub failure: Option<String>,
    /// Whether its iteration's winner held it.
    pub was_chosen: bool,
    /// Its weight in the present ensemble, averaged over the outputs; 0 if it is not in that.
    pub weight: f64,
}

impl Report {
    /// A map of its fields, with the recipe's `kind` and `rounds`, and its `settings` as a map.
    pub fn to_value(&self) -> Value {
        let Self { recipe, .. } = self;
        let settings = recipe.settings.iter().map(|(name, value)| (name.as_str(), value.clone()));
        let all = [
            ("name", Some(Value::Text(self.name.clone()))),
            ("kind", Some(Value::Text(recipe.kind.name().into()))),
            ("iteration", Some(Value::Integer(self.iteration as i64))),
            ("weight", Some(Value::Float(self.weight))),
            ("loss", Some(Value::Float(self.loss))),
            ("seconds", Some(Value::Float(self.seconds))),
            ("complexity", Some(Value::Float(self.complexity))),
            ("rounds", recipe.rounds.map(|rounds| Value::Integer(rounds.into()))),
            ("bagged", Some(Value::Bool(recipe.bagged == Some(true)))),
            ("residual", Some(Value::Bool(recipe.residual))),
            ("cut_short", Some(Value::Bool(self.is_cut_short))),
            ("settings", Some(fields::map(settings))),
            ("failure", self.failure.clone().map(Value::Text)),
        ];
        fields::map(all.into_iter().filter_map(|(name, value)| Some((name, value?))))
    }
}

/// Members with their weights.
#[derive(Clone, Debug, PartialEq)]
pub struct Mixture {
    /// The members' names.
    pub members: Vec<String>,
    /// Members by outputs.
    pub weights: Array2<f64>,
    /// One for each output.
    pub bias: Vec<f64>,
}

/// A trained candidate.
#[derive(Clone, Debug)]
pub struct Member {
    /// Its models. Its scores and its complexity include those of `base`.
    pub trained: Trained,
    /// The ensemble whose residual the models fit.
    pub base: Option<Mixture>,
}

/// An iteration's winner.
#[derive(Clone, Debug, PartialEq)]
pub struct Chosen {
    /// Its members of a weight other than zero.
    pub mixture: Mixture,
    /// The name of what weighed them.
    pub ensembler: String,
    /// The moving average of its regularised loss, as it stood when its training ended.
    pub average: f64,
}

/// A search that is given this state goes on as if it had never stopped.
#[derive(Clone, Debug, Default)]
pub struct State {
    /// One for each candidate so far.
    pub reports: Vec<Report>,
    /// One for each iteration so far.
    pub replay: Vec<ReplayEntry>,
    /// The evaluator's metric, or else the loss's own, of each iteration's winner out of fold.
    pub history: Vec<f64>,
    /// Those that may still be needed, by name.
    pub members: BTreeMap<String, Member>,
    /// The best ensemble so far.
    pub chosen: Option<Chosen>,
    /// The lowest loss among the first members, which default penalties are shares of.
    pub unit: Option<f64>,
}

/// A mixture in terms of its members' own models: a residual's weight also counts for its base.
#[derive(Clone, Debug, Default)]
pub(crate) struct Expanded {
    /// For each output, by the member's name.
    pub weights: BTreeMap<String, Array1<f64>>,
    pub bias: Vec<f64>,
}

impl State {
    pub(crate) fn expand(&self, mixture: &Mixture) -> Expanded {
        let mut expanded = Expanded { weights: BTreeMap::new(), bias: mixture.bias.clone() };
        let named =
            |mixture: &Mixture, factor: &Array1<f64>, into: &mut BTreeMap<_, Array1<f64>>| {
                for (name, weights) in mixture.members.iter().zip(mixture.weights.rows()) {
                    *into.entry(name.clone()).or_insert(Array1::zeros(factor.len())) +=
                        &(&weights * factor);
                }
            };
        named(mixture, &Array1::ones(mixture.bias.len()), &mut expanded.weights);
        // A base is older than its residual, so each weight is whole by the time that it is read.
        for Report { name, .. } in self.reports.iter().rev() {
            let Some(factor) = expanded.weights.get(name).cloned() else { continue };
            if let Some(base) = &self.members[name].base {
                named(base, &factor, &mut expanded.weights);
                let parts = expanded.bias.iter_mut().zip(&base.bias).zip(&factor);
                parts.for_each(|((bias, own), factor)| *bias += own * factor);
            }
        }
        expanded
    }

    /// The members whose models are in the best ensemble so far.
    pub(crate) fn in_use(&self) -> Expanded {
        self.chosen.as_ref().map_or_else(Expanded::default, |chosen| self.expand(&chosen.mixture))
    }

    /// The networks of the member that a recipe grows from, if that is at hand.
    pub(crate) fn parents(&self, recipe: &Recipe) -> Vec<Network> {
        let parent = recipe.grown_from.as_ref().and_then(|name| self.members.get(name));
        let network =
            |model: &Term| if let Term::Network(it) = model { Some(it.clone()) } else { None };
        parent.iter().flat_map(|parent| &parent.trained.models).filter_map(network).collect()
    }

    /// A mixture's raw scores for the held-out rows of each fold in turn.
    pub(crate) fn held_out_scores(&self, ground: &Ground<'_>, mixture: &Mixture) -> Array2<f64> {
        let scores = mixture.members.iter().map(|name| self.members[name].trained.scores.view());
        let rows = ground.objective().labels().rows();
        weighted_sum(rows, &mixture.bias, scores.zip(mixture.weights.rows()))
    }

    /// A mixture's raw scores for all rows: by one fold's models, or by the mean of all models.
    pub(crate) fn training_scores(
        &self,
        ground: &Ground<'_>,
        mixture: &Mixture,
        fold: Option<usize>,
    ) -> Result<Array2<f64>> {
        let (Expanded { weights, bias }, problem) =
            (self.expand(mixture), ground.problem(fold, None));
        let features = &problem.training.features;
        let models = weights.iter().flat_map(|(name, weights)| {
            let all = &self.members[name].trained.models;
            let models = fold.map_or(&all[..], |fold| &all[fold..=fold]);
            models.iter().map(move |model| (model, weights / models.len() as f64))
        });
        let terms = threads::map(models, |(model, weights)| {
            model.training_scores(features).map(|scores| (scores, weights))
        });
        let terms = terms.into_iter().collect::<Result<Vec<_>>>()?;
        let terms = terms.iter().map(|(scores, weights)| (scores.view(), weights.view()));
        Ok(weighted_sum(features.rows(), &bias, terms))
    }

    /// Whether a state from a file fits its ground, so that nothing in it can be out of range.
    pub fn is_sound(&self, ground: &Ground<'_>) -> bool {
        let outputs = ground.outputs();
        let position = |name: &String| self.reports.iter().position(|it| it.name == *name);
        let fits = |mixture: &Mixture, before: usize| {
            let is_known = |name| {
                self.members.contains_key(name) && position(name).is_some_and(|at| at < before)
            };
            mixture.weights.dim() == (mixture.members.len(), outputs)
                && mixture.bias.len() == outputs
                && mixture.members.iter().all(is_known)
        };
        let is_member = |(name, Member { trained, base }): (&String, &Member)| {
            trained.fault(ground, ground.folds()).is_none()
                && position(name).is_some_and(|at| base.iter().all(|base| fits(base, at)))
        };
        self.members.iter().all(is_member)
            && self.chosen.iter().all(|chosen| fits(&chosen.mixture, usize::MAX))
    }
}
