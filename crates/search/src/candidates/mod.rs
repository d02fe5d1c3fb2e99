//! Candidates, the jobs that train them, and what comes of those.

mod dense;
mod trees;

use std::any::Any;
use std::fmt::Debug;
use std::sync::Arc;
use std::time::Instant;

pub(crate) use dense::{listed, settings_of};
use ndarray::{Array2, Axis, concatenate};
use sapwood_boost::{Ensemble, Output, Predictor};
use sapwood_core::{Error, Features, Result};
use sapwood_dense::Network;
pub(crate) use trees::{MAX_NUMBERS, own_params};

use crate::{Ground, Kind, Recipe};

/// Something that can be trained into a member of an ensemble.
pub trait Candidate: Debug + Send + Sync {
    /// Its name and settings. A candidate of the caller's own has [`Kind::Custom`].
    fn recipe(&self) -> Recipe;

    /// Trains a model for each of the job's [`Job::folds`], on the installed threads.
    ///
    /// At the deadline or a cancellation it returns what it has, or else [`Error::Cancelled`].
    fn train(&self, ground: &Ground<'_>, job: &Job) -> Result<Trained>;
}

/// Which models a job trains.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// One for each fold.
    Folds,
    /// One on all rows, from a recipe that the folds have settled.
    Whole,
}

/// One training. With the same ground, it gives the same models wherever it runs.
#[derive(Clone, Debug)]
pub struct Job {
    /// What to train.
    pub recipe: Recipe,
    /// On which rows.
    pub scope: Scope,
    /// For a recipe without a seed of its own.
    pub seed: u32,
    /// For each model, the raw scores of all rows that it adds to. It is empty for none.
    pub starts: Vec<Array2<f64>>,
    /// For each model, the network that it grows from. It is empty for none.
    pub parents: Vec<Network>,
    /// When it must end.
    pub deadline: Option<Instant>,
    /// Whether the search has no model yet, so that a late one is better than none.
    pub is_needed: bool,
}

impl Job {
    /// The fold of each model to train; `None` stands for all rows.
    pub fn folds(&self, ground: &Ground<'_>) -> Vec<Option<usize>> {
        match self.scope {
            Scope::Folds => (0..ground.folds()).map(Some).collect(),
            Scope::Whole => vec![None],
        }
    }

    /// Whether the deadline has passed.
    pub fn is_late(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }
}

/// A fitted model that Sapwood cannot hold, such as a Python object.
pub trait External: Any + Debug + Send + Sync {
    /// Its raw scores for all rows of the search, as rows by outputs.
    fn training_scores(&self) -> Result<Array2<f64>>;
}

/// One fitted model, which adds to the raw scores.
#[derive(Clone, Debug)]
pub enum Term {
    /// Boosted trees or a forest.
    Trees(Ensemble),
    /// A linear model or an MLP.
    Network(Network),
    /// Anything else.
    External(Arc<dyn External>),
}

impl Term {
    /// Its raw scores for all rows of the search, which have these `features`.
    pub fn training_scores(&self, features: &Features<'_>) -> Result<Array2<f64>> {
        match self {
            Self::Trees(ensemble) => Predictor::new(ensemble).predict(features, Output::Raw),
            Self::Network(network) => network.predict(features),
            Self::External(model) => model.training_scores(),
        }
    }
}

/// What a job gives.
#[derive(Clone, Debug)]
pub struct Trained {
    /// The job's recipe with every choice filled in, so that it trains the same models again.
    pub recipe: Recipe,
    /// One for each of the job's folds.
    pub models: Vec<Term>,
    /// The models' own raw scores, without starts or offsets, for the held-out rows of each fold
    /// in turn: rows by outputs.
    pub scores: Array2<f64>,
    /// How freely a model can fit its rows: about the root of its parameters over their number.
    pub complexity: f64,
    /// The share of the training time that went into what was kept.
    pub kept_share: f64,
    /// Whether the deadline or a cancellation ended it.
    pub is_cut_short: bool,
    /// The time that it took, which the search fills in.
    pub seconds: f64,
}

impl Trained {
    /// From each fold's model with its scores for the rows that the fold holds out.
    pub fn new(recipe: Recipe, folds: Vec<(Term, Array2<f64>)>, complexity: f64) -> Self {
        let (models, scores): (Vec<_>, Vec<_>) = folds.into_iter().unzip();
        let scores = stacked(&scores);
        Self {
            recipe,
            models,
            scores,
            complexity,
            kept_share: 1.0,
            is_cut_short: false,
            seconds: 0.0,
        }
    }

    /// Why it cannot be a member with this many `models`, if it cannot.
    pub(crate) fn fault(&self, ground: &Ground<'_>, models: usize) -> Option<&'static str> {
        let shape = (ground.objective().labels().rows(), ground.outputs());
        if self.models.len() != models || self.scores.dim() != shape {
            return Some("it does not have a model for each fold and a score for each row");
        }
        let is_finite = self.scores.iter().chain([&self.complexity]).all(|it| it.is_finite());
        (!is_finite).then_some("it diverged: its scores are not finite")
    }
}

/// The rows of each part in turn. Parts that do not fit together give none.
pub(crate) fn stacked(parts: &[Array2<f64>]) -> Array2<f64> {
    concatenate(Axis(0), &Vec::from_iter(parts.iter().map(|it| it.view()))).unwrap_or_default()
}

impl Candidate for Recipe {
    fn recipe(&self) -> Recipe {
        self.clone()
    }

    fn train(&self, ground: &Ground<'_>, job: &Job) -> Result<Trained> {
        match self.kind {
            Kind::Boosted => trees::boost(ground, job),
            Kind::Forest | Kind::ExtraTrees => trees::plant(ground, job),
            Kind::Linear | Kind::Mlp => dense::train(ground, job),
            Kind::Custom => {
                let problem = format!("lacks `{}`, which is not one of Sapwood's own", self.name);
                Err(Error::parameter("candidate_pool", problem))
            }
        }
    }
}

/// Refuses unknown settings and values out of range.
pub(crate) fn check_settings(recipe: &Recipe) -> Result<()> {
    match recipe.kind {
        Kind::Custom => Ok(()),
        Kind::Linear | Kind::Mlp => settings_of(recipe, 1, 1).map(drop),
        _ => trees::own_params(recipe).map(drop),
    }
}
