//! Whole fits: rounds, validation, early stopping and automatic choices.

pub(crate) mod automatic;
mod hold_out;
mod report;
mod run;

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use automatic::Refit;
pub use automatic::SMALL_TABLE_ROWS;
pub use report::{Curve, Ending, Fitted, Phase, Progress, Snapshot, Start};
use run::{Limits, Outcome, Run};
use sapwood_core::{Cancel, Error, Result};

use crate::dataset::Dataset;
use crate::plan::Plan;
use crate::{Ensemble, Params, Problem};

/// Hears of every round, and may stop the fit.
pub type Observer<'a> = dyn FnMut(&Progress<'_>) -> ControlFlow<()> + 'a;

/// Trains an ensemble on the installed threads.
///
/// A fit that is stopped or cancelled returns its best model so far, or [`Error::Cancelled`] if
/// it has none yet.
pub fn fit(
    problem: &Problem<'_>,
    params: &Params,
    start: Start,
    cancel: &Cancel,
    observer: &mut Observer<'_>,
) -> Result<Fitted> {
    let began = Instant::now();
    let plan = Arc::new(Plan::new(problem, params, |goal, chosen| {
        if params.n_estimators.is_none() {
            automatic::choose(problem, goal, chosen);
        }
    })?);
    let dataset = Dataset::new(problem, &plan.params, plan.trees(), cancel)?;
    let deadline = |share: f64| {
        began.checked_add(Duration::try_from_secs_f64(params.time_budget? * share).ok()?)
    };
    let refit = Refit::new(problem.training.labels.live_count(), params);
    let mut limits = Limits {
        rounds: params.n_estimators.unwrap_or(automatic::MAX_ROUNDS),
        patience: plan.params.early_stopping_rounds,
        negligible: negligible(problem, params, &plan, refit),
        deadline: deadline(1.0),
    };
    let (warm, mut snapshot) = match start {
        Start::Fresh => (None, None),
        Start::Warm(ensemble) => (Some(ensemble), None),
        Start::Resume(snapshot) => (None, Some(snapshot)),
    };
    let searches = limits.patience.is_some() && problem.validation.is_empty();
    if searches && warm.is_some() {
        let problem = "must be set for a warm start, without `early_stopping_rounds`, unless there \
                       is a validation set: the model has already seen any rows held out";
        return Err(Error::parameter("n_estimators", problem));
    }
    let held_out = searches.then(|| rows_to_hold_out(problem, &plan, refit)).flatten();
    let open = |held_out, history, snapshot: Option<Snapshot>| -> Result<Run<'_>> {
        let mut run = Run::new(&plan, &dataset, held_out, history, cancel)?;
        match (snapshot, &warm) {
            (Some(snapshot), _) => run.resume(snapshot)?,
            (None, Some(warm)) => run.adopt(warm.clone(), warm.rounds() as u32)?,
            (None, None) => {}
        }
        Ok(run)
    };
    let fitted = |Outcome { ensemble, rounds, history, calibration }, ending| {
        let params = Params { n_estimators: Some(rounds), ..plan.params.clone() };
        Ok(Fitted { ensemble, params, history, calibration, ending })
    };

    let mut refit_rounds = snapshot.as_ref().and_then(|snapshot| snapshot.refit_rounds);
    let mut calibration = snapshot.as_ref().and_then(|snapshot| snapshot.calibration.clone());
    let mut searched = None;
    if held_out.is_some() && refit_rounds.is_none() {
        let limits = Limits { deadline: deadline(refit.time_share()), ..limits };
        let mut run = open(held_out.as_deref(), Vec::new(), snapshot.take())?;
        let ending = run.go(limits, observer)?;
        let best = run.finish(limits)?;
        if ending == Ending::Interrupted {
            return fitted(best, ending);
        }
        refit_rounds = Some(refit.rounds(best.rounds).min(limits.rounds));
        calibration.clone_from(&best.calibration);
        searched = Some((best, ending));
    }
    if searches {
        let without_search = params.n_estimators.unwrap_or(automatic::TINY_TABLE_ROUNDS);
        limits =
            Limits { rounds: refit_rounds.unwrap_or(without_search), patience: None, ..limits };
    }

    let history = searched.as_ref().map_or(Vec::new(), |(best, _)| best.history.clone());
    let mut run = open(None, history, snapshot)?;
    if let (Refit::Onwards, Some((best, _))) = (refit, &searched) {
        run.adopt(best.ensemble.clone(), best.rounds)?;
    }
    (run.refit_rounds, run.calibration) = (refit_rounds, calibration);
    let ending = match run.go(limits, observer) {
        Err(Error::Cancelled) if searched.is_some() => Ending::Interrupted,
        ending => ending?,
    };
    let last = run.finish(limits)?;
    match (searched, ending) {
        // A fit on all rows that was cut short is worse than the search's model.
        (Some((best, _)), _) if last.rounds < best.rounds => fitted(best, ending),
        (Some((_, Ending::TimeBudget)), Ending::Completed) => fitted(last, Ending::TimeBudget),
        (_, Ending::Completed) if refit_rounds.is_some() => fitted(last, Ending::EarlyStopping),
        _ => fitted(last, ending),
    }
}

/// [`Limits::negligible`]. A patience that the caller set counts every improvement.
fn negligible(problem: &Problem<'_>, params: &Params, plan: &Plan, refit: Refit) -> [f64; 2] {
    // The bar on the best score suits a loss, not a metric such as AUC, which lies near 1.
    let is_by_loss =
        params.eval_metric.is_none() && problem.custom_metrics.is_empty() && plan.loss.has_bias();
    match (params.early_stopping_rounds, refit.negligible()) {
        (Some(_), _) => [0.0; 2],
        (None, [of_first, of_best]) => [of_first, if is_by_loss { of_best } else { 0.0 }],
    }
}

fn rows_to_hold_out(problem: &Problem<'_>, plan: &Plan, refit: Refit) -> Option<Vec<bool>> {
    let labels = &problem.training.labels;
    let share = refit.held_out_share(labels.live_count());
    let held_out = hold_out::choose(problem.task, labels, share, plan.params.random_state());
    // With few events or relevant rows, the held-out rows may have none to measure the loss by.
    held_out.filter(|held_out| hold_out::can_measure(&plan.loss, labels, held_out))
}

/// Turns an ensemble of `rounds` rounds into the average of its last few states, if asked to.
pub(crate) fn average(ensemble: &mut Ensemble, rounds: u32, params: &Params) {
    let first = match (params.average_last_rounds, params.average_last_share) {
        (Some(last), _) => rounds.saturating_sub(last),
        (None, Some(share)) => (f64::from(rounds) * (1.0 - share) + 1e-9) as u32,
        (None, None) => return,
    };
    for tree in ensemble.trees.iter_mut().filter(|tree| tree.round >= first) {
        tree.weight *= f64::from(rounds - tree.round) / f64::from(rounds - first);
    }
}
