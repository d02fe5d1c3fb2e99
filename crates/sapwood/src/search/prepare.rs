//! From a dataset to the ground of a search.

use sapwood_boost::Problem;
use sapwood_core::site::Shelf;
use sapwood_core::{Features, Labels};
use sapwood_encode::{Training, groups_of_copies};
use sapwood_search::{Fold, Ground};

use super::Setup;
use crate::constraints::Resolver;
use crate::folds::Folds;
use crate::signature::Signature;
use crate::{Error, Result, Task, class_weights};

const PARTS: usize = 6;
/// Rounds and a handful of weights are found about as well on this many held-out rows as on more.
const ENOUGH_ROWS: usize = 8_000;
/// From this many rows, one small part of them is enough.
const LARGE_TABLE_ROWS: usize = 250_000;

impl Setup<'_> {
    /// Encodes the data and hands it to `work`, on the search's threads.
    pub(super) fn with_ground<T: Send>(
        &self,
        work: impl FnOnce(&Signature, &Ground<'_>) -> Result<T> + Send,
    ) -> Result<T> {
        let (params, shelf) = (&self.params, &Shelf::default());
        params.threads().install(move || {
            if self.chains.after.learns() {
                return Err(Error::parameter("after", "cannot hold an op that learns in a search"));
            }
            let prepare = || self.chains.prepare(&self.training, params, self.task);
            let prepared = (!self.chains.is_empty()).then(prepare).transpose()?;
            let shaped = prepared.as_ref().map(|prepared| prepared.training.dataset());
            let data = shaped.as_deref().unwrap_or(&self.training).resolve(None)?;
            let task = Task::settle(self.task, params, &data)?;
            if task == Task::Ranking {
                return Err(Error::parameter("task", "cannot be ranking in a search"));
            }
            let (mut signature, mut training) = Signature::fit(&data, task, params)?;
            signature.ops = prepared.as_ref().map(|prepared| prepared.ops.clone());
            let mut resolved =
                Resolver::new(&signature.schema, data.table).resolve(params, self.is_sign_list)?;
            if training.labels.groups.is_none() && training.labels.times.is_none() {
                let groups = groups_of_copies(&training.features, &training.labels);
                training.labels.groups = groups.map(|groups| shelf.lend(groups));
            }
            let own = training.features.clone();
            let mut training =
                signature.derive(training, &mut resolved, true, shelf, &self.cancel)?;
            let unweighted = training.labels.weights.clone();
            if let Some(weights) = &params.class_weight {
                class_weights::apply(weights, &signature, &mut training.labels, shelf)?;
            }
            let fold = |held_out| {
                let labels = Labels { weights: unweighted.clone(), ..training.labels.view() };
                self.fold(&signature, &own, labels, held_out)
            };
            let held_out = self.held_out(&training.labels, signature.classes.len())?;
            let folds = held_out.into_iter().map(fold).collect::<Result<_>>()?;
            drop(own);
            let problem = Problem::new(signature.engine_task(), training);
            let ground = Ground::new(problem, &resolved, folds, self.cancel.clone());
            work(&signature, &ground.map_err(|error| data.locate(error))?)
        })
    }

    /// The rows that each fold holds out. With a time, those are all from some moment on.
    fn held_out(&self, labels: &Labels<'_>, classes: usize) -> Result<Vec<Vec<bool>>> {
        let rows = labels.live_rows().count();
        // A row of many classes costs more, and says more.
        let worth = rows * (classes / 4).max(1);
        let (parts, measured) = match self.settings.folds {
            Some(folds) => (folds as usize, folds as usize),
            None if rows >= LARGE_TABLE_ROWS => ((rows / 40_000).clamp(12, 25), 1),
            None if labels.times.is_some() => (PARTS, 2),
            None => (PARTS, (ENOUGH_ROWS * PARTS).div_ceil(worth).next_multiple_of(2)),
        };
        let fewest = if self.settings.folds.is_some() { parts } else { 2 };
        let deal = |parts| {
            Some((parts, Folds::new(labels, classes, parts, self.params.random_state()).ok()?))
        };
        let Some((parts, folds)) = (fewest..=parts).rev().find_map(deal) else {
            let units = match (&labels.times, &labels.groups) {
                (Some(_), _) => "distinct times",
                (None, Some(_)) => "groups",
                (None, None) => "rows",
            };
            let samples = if rows == 1 { "1 sample".into() } else { format!("{rows} samples") };
            return Err(Error::Data(format!(
                "a search needs {fewest} folds, but the data ({samples}) has too few {units} for that"
            )));
        };
        let held_out = |fold| {
            let [trains, _] = folds.split(fold);
            (0..trains.len()).map(|row| !trains[row] && labels.weight(row) > 0.0).collect()
        };
        Ok((parts - measured.min(parts) + 1..=parts).map(held_out).collect())
    }

    /// A fold, with target means that know nothing of its held-out rows.
    fn fold(
        &self,
        signature: &Signature,
        features: &Features<'_>,
        mut labels: Labels<'_>,
        held_out: Vec<bool>,
    ) -> Result<Fold> {
        let weight = |row: usize| if held_out[row] { 0.0 } else { labels.weight(row) };
        labels.weights = Some((0..held_out.len()).map(weight).collect());
        let (task, seed) = (signature.engine_task(), self.params.random_state());
        let (loss, labels, cancel) = (&self.params.loss(task)?, &labels, &self.cancel);
        let means = signature.derived.means_within(&Training {
            features,
            labels,
            task,
            loss,
            seed,
            cancel,
        })?;
        let placed = means.into_iter().map(|(at, column)| (features.count() + at, column));
        Ok(Fold { own_features: placed.collect(), held_out })
    }
}
