//! What all candidates share: the rows, their folds and their bins.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use ndarray::{Array2, Axis};
use sapwood_boost::shared::{Bins, with_defaults};
use sapwood_boost::{Data, Params, Problem};
use sapwood_core::loss::Loss;
use sapwood_core::random::{Key, Purpose};
use sapwood_core::{Cancel, Column, Error, Features, Labels, Result};

use crate::{Kind, Objective, Recipe};

/// Sets the search's use of the seed apart from the draws that deal rows into folds.
const SEARCH_DRAWS: u64 = u64::MAX - 2;
/// Models that have seen all but this share of the rows gain too little from a refit.
const NEGLIGIBLE_SHARE: f64 = 0.1;

/// One way to part the rows into those that train a model and those that measure it.
#[derive(Clone, Debug)]
pub struct Fold {
    /// Marks the rows that measure. They have positive weight.
    pub held_out: Vec<bool>,
    /// Features that were made from targets, each with its position, as they would be without the
    /// held-out rows.
    pub own_features: Vec<(usize, Column<'static>)>,
}

/// `max_bin`, and the fold if that has features of its own.
type BinsKey = (u32, Option<usize>);

/// The data of a search.
pub struct Ground<'a> {
    problem: Problem<'a>,
    params: Params,
    loss: Loss,
    outputs: usize,
    folds: Vec<Fold>,
    objective: Objective,
    bins: Mutex<BTreeMap<BinsKey, Arc<Bins>>>,
    cancel: Cancel,
}

impl<'a> Ground<'a> {
    /// Checks the labels. Those of `params` that are set hold for every candidate of trees.
    pub fn new(
        problem: Problem<'a>,
        params: &Params,
        folds: Vec<Fold>,
        cancel: Cancel,
    ) -> Result<Self> {
        let (chosen, outputs) = with_defaults(&problem, params)?;
        let loss = chosen.loss(problem.task)?;
        if !loss.has_bias() {
            let name = chosen.objective.map_or("", |objective| objective.name());
            let problem = format!("cannot be {name} in a search, which weighs its members by row");
            return Err(Error::parameter("objective", problem));
        }
        let held_out: Vec<usize> = folds.iter().flat_map(|fold| marked(&fold.held_out)).collect();
        let labels = &problem.training.labels;
        let pick = |column: &Cow<'_, [f64]>| held_out.iter().map(|&row| column[row]).collect();
        let measured = Labels {
            targets: labels.targets.iter().map(pick).collect(),
            weights: labels.weights.as_ref().map(pick),
            offsets: labels.offsets.iter().map(pick).collect(),
            ..Labels::default()
        };
        let Params { objective, huber_delta, .. } = chosen;
        Ok(Self {
            params: Params { objective, huber_delta, ..params.clone() },
            objective: Objective::new(loss.clone(), measured),
            bins: Mutex::default(),
            problem,
            loss,
            outputs,
            folds,
            cancel,
        })
    }

    /// The search's parameters, with its loss filled in.
    pub fn params(&self) -> &Params {
        &self.params
    }

    /// What is minimised.
    pub fn loss(&self) -> &Loss {
        &self.loss
    }

    /// The number of raw scores that a row gets.
    pub fn outputs(&self) -> usize {
        self.outputs
    }

    /// The number of folds.
    pub fn folds(&self) -> usize {
        self.folds.len()
    }

    /// The loss on the held-out rows of each fold in turn.
    pub fn objective(&self) -> &Objective {
        &self.objective
    }

    /// The flag that stops the search.
    pub fn cancel(&self) -> &Cancel {
        &self.cancel
    }

    /// The source of an iteration's random choices.
    pub fn key(&self, iteration: usize) -> Key {
        Key::new(self.params.random_state(), Purpose::HoldOut)
            .with(SEARCH_DRAWS)
            .with(iteration as u64)
    }

    /// All rows, with the features that a finished model will see.
    pub fn whole(&self) -> &Problem<'a> {
        &self.problem
    }

    /// The number of rows of positive weight.
    pub fn live_rows(&self) -> usize {
        self.problem.training.labels.live_rows().count()
    }

    /// The share of those rows that a fold holds out.
    pub fn held_out_share(&self) -> f64 {
        self.objective.labels().rows() as f64 / (self.folds() * self.live_rows()) as f64
    }

    /// Whether a member is the average of its fold models, and not refitted on all rows.
    ///
    /// Trees gain more from the rest of the rows than from averaging, and a refit is smaller. Networks
    /// differ so much from seed to seed that their average is the better. The latest rows of a
    /// series, which no fold trains on, matter too much to be left out.
    pub(crate) fn is_bagged(&self, recipe: &Recipe) -> bool {
        let is_series = self.whole().training.labels.times.is_some();
        recipe.bagged.unwrap_or(match recipe.kind {
            Kind::Custom => true,
            _ if is_series => false,
            kind => {
                !kind.has_trees() || self.folds() == 1 && self.held_out_share() < NEGLIGIBLE_SHARE
            }
        })
    }

    /// Marks the rows that a fold holds out. It is empty for `None`, which stands for all rows.
    pub fn held_out(&self, fold: Option<usize>) -> &[bool] {
        fold.map_or(&[], |fold| &self.folds[fold].held_out)
    }

    /// The rows that train a fold's model, and those that measure it, each ascending.
    pub fn rows(&self, fold: Option<usize>) -> [Vec<u32>; 2] {
        let held_out = self.held_out(fold);
        let live = self.problem.training.labels.live_rows().map(|row| row as u32);
        let (training, measured) = live.partition(|&row| held_out.get(row as usize) != Some(&true));
        [training, measured]
    }

    /// Of scores for all rows, those of the rows that a fold holds out.
    pub fn held_out_part(&self, fold: Option<usize>, scores: &Array2<f64>) -> Array2<f64> {
        scores.select(Axis(0), &Vec::from_iter(marked(self.held_out(fold))))
    }

    /// All rows as a fold's models see them, with the scores in `start` added to their offsets.
    pub fn problem(&self, fold: Option<usize>, start: Option<&Array2<f64>>) -> Problem<'_> {
        let Data { features, labels } = &self.problem.training;
        let mut columns: Vec<_> = features.columns().iter().map(Column::view).collect();
        for (position, column) in fold.iter().flat_map(|&fold| &self.folds[fold].own_features) {
            columns[*position] = column.view();
        }
        let features =
            Features::new(features.rows(), columns, features.sparse().map(|it| it.view()))
                .expect("a fold's features have every row");
        let mut labels = labels.view();
        if let Some(start) = start {
            let mut scores = start.clone();
            crate::objective::add_offsets(&mut scores, &labels, 1.0);
            labels.offsets = scores.columns().into_iter().map(|it| it.to_vec().into()).collect();
        }
        Problem::new(self.problem.task, Data { features, labels })
    }

    /// The bins of [`Self::problem`], which are made once.
    pub fn bins(&self, fold: Option<usize>, max_bin: u32) -> Result<Arc<Bins>> {
        let fold = fold.filter(|&fold| !self.folds[fold].own_features.is_empty());
        let known = || self.bins.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(bins) = known().get(&(max_bin, fold)) {
            return Ok(Arc::clone(bins));
        }
        // Binning shares the threads, so a lock held over it could be asked for by its own holder.
        let params = Params { max_bin: Some(max_bin), ..self.params.clone() };
        let bins = Arc::new(Bins::new(&self.problem(fold, None), &params, &self.cancel)?);
        Ok(Arc::clone(known().entry((max_bin, fold)).or_insert(bins)))
    }
}

fn marked(marks: &[bool]) -> impl Iterator<Item = usize> {
    (0..marks.len()).filter(|&row| marks[row])
}
