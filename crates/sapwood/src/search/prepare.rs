//! From a dataset to the ground of a search.

use sapwood_boost::{Data, Problem};
use sapwood_core::site::Shelf;
use sapwood_core::{Features, Labels};
use sapwood_encode::Training;
use sapwood_search::{Budget, Fold, Ground};

use super::Setup;
use crate::dataset::Usual;
use crate::folds::Folds;
use crate::signature::Signature;
use crate::{Error, Result, Task, constraints};

const PARTS: usize = 6;
/// Rounds and a handful of weights are found about as well on this many held-out rows as on more.
const ENOUGH_ROWS: usize = 8_000;
/// From this many rows, one small part of them is enough.
const LARGE_TABLE_ROWS: usize = 250_000;

/// How many parts of the rows are held out in turn.
#[derive(Clone, Copy)]
pub(super) enum FoldCount {
    /// As many as the size of the table asks for.
    Usual,
    /// More than that, if the budget can spare the time.
    Affordable(Budget),
    /// As many as in a search that has begun.
    Exactly(usize),
}

/// The rows in parts, of which the last few are folds. With a time, a fold holds out all rows from
/// its own part on.
struct Dealt {
    folds: Folds,
    parts: usize,
    usual: usize,
    most: usize,
}

impl Setup<'_> {
    /// Encodes the data and hands it to `work`, on the search's threads.
    pub(super) fn with_ground<T: Send>(
        &self,
        count: FoldCount,
        work: impl FnOnce(&Signature, &Ground<'_>) -> Result<T> + Send,
    ) -> Result<T> {
        let params = &self.params;
        params.threads().install(move || {
            if self.chains.after.learns() {
                return Err(Error::parameter("after", "cannot hold an op that learns in a search"));
            }
            let prepare = || self.chains.prepare(&self.training, params, self.task);
            let prepared = (!self.chains.is_empty()).then(prepare).transpose()?;
            let shaped = prepared.as_ref().map(|prepared| prepared.training.dataset());
            let data = shaped.as_deref().unwrap_or(&self.training).resolve(Usual::default())?;
            let task = Task::settle(self.task, params, &data)?;
            if task == Task::Ranking {
                return Err(Error::parameter("task", "cannot be ranking in a search"));
            }
            let (mut signature, own) = Signature::fit(&data, task, params)?;
            signature.ops = prepared.as_ref().map(|prepared| prepared.ops.clone());
            let mut resolved = constraints::resolve(params, &signature.schema, data.table)?;
            let shelf = &Shelf::default();
            let training =
                signature.complete(view(&own), &mut resolved, true, shelf, &self.cancel)?;
            let Dealt { folds: dealt, parts, usual, most } =
                self.deal(&training.labels, signature.classes.len())?;
            let ground = |count: usize| -> Result<Ground<'_>> {
                let fold = |part: usize| {
                    let ([trains, _], labels) = (dealt.split(part), &training.labels);
                    let is_held_out = |row: usize| !trains[row] && labels.weight(row) > 0.0;
                    let held_out = (0..trains.len()).map(is_held_out).collect();
                    // Means are taken without the class weights.
                    let labels = Labels { weights: own.labels.view().weights, ..labels.view() };
                    self.fold(&signature, &own.features, labels, held_out)
                };
                let last = parts + 1 - count.clamp(1, parts)..=parts;
                let folds = last.map(fold).collect::<Result<_>>()?;
                let problem = Problem::new(signature.engine_task(), view(&training));
                let ground = Ground::new(problem, &resolved, folds, self.cancel.clone());
                ground.map_err(|error| data.locate(error))
            };
            let mut ready =
                ground(if let FoldCount::Exactly(count) = count { count } else { usual })?;
            if let FoldCount::Affordable(budget) = count
                && let more = budget.affordable_folds(&ready, most)
                && more > usual
            {
                ready = ground(more)?;
            }
            work(&signature, &ready)
        })
    }

    fn deal(&self, labels: &Labels<'_>, classes: usize) -> Result<Dealt> {
        let rows = labels.live_rows().count();
        // A row of many classes costs more, and says more.
        let worth = rows * (classes / 4).max(1);
        let (parts, usual, most) = match self.settings.folds.map(|folds| folds as usize) {
            Some(folds) => (folds, folds, folds),
            None if rows >= LARGE_TABLE_ROWS => ((rows / 40_000).clamp(12, 25), 1, 1),
            None if labels.times.is_some() => (PARTS - 1, 2, 2),
            None => (PARTS, (ENOUGH_ROWS * PARTS).div_ceil(worth).next_multiple_of(2), PARTS),
        };
        let fewest = if self.settings.folds.is_some() { parts } else { 2 };
        let deal = |parts: usize| {
            let folds = Folds::new(labels, classes, parts, self.params.random_state()).ok()?;
            Some(Dealt { folds, parts, usual: usual.min(parts), most: most.min(parts) })
        };
        (fewest..=parts).rev().find_map(deal).ok_or_else(|| {
            let units = match (&labels.times, &labels.groups) {
                (Some(_), _) => "distinct times",
                (None, Some(_)) => "groups",
                (None, None) => "rows",
            };
            let samples = if rows == 1 { "1 sample".into() } else { format!("{rows} samples") };
            Error::Data(format!(
                "a search needs {fewest} folds, but the data ({samples}) has too few {units} for that"
            ))
        })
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

fn view<'v>(data: &'v Data<'_>) -> Data<'v> {
    Data { features: data.features.view(), labels: data.labels.view() }
}
