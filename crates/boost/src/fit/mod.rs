//! Whole fits: rounds, validation, early stopping and automatic choices.

mod automatic;
mod report;
mod run;

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use report::{Curve, Ending, Fitted, Phase, Progress, Snapshot, Start};
use run::{Limits, Run};
use sapwood_core::{Cancel, Error, Result};

use crate::dataset::Dataset;
use crate::plan::Plan;
use crate::{Ensemble, Params, Problem};

/// Hears of every round, and may stop the fit.
pub type Observer<'a> = dyn FnMut(&Progress<'_>) -> ControlFlow<()> + 'a;

/// The search's share of a time budget. The fit that follows has more rows and more rounds.
const SEARCH_TIME_SHARE: f64 = 0.4;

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
    let mut chosen = params.clone();
    if params.n_estimators.is_none() {
        automatic::choose(problem, &mut chosen);
    }
    let plan = Arc::new(Plan::new(problem, &chosen)?);
    let dataset = Dataset::new(problem, &plan.params, cancel)?;
    let deadline = |share: f64| {
        began.checked_add(Duration::try_from_secs_f64(params.time_budget? * share).ok()?)
    };
    let mut limits = Limits {
        rounds: params.n_estimators.unwrap_or(automatic::MAX_ROUNDS),
        patience: chosen.early_stopping_rounds,
        deadline: deadline(1.0),
    };
    let (warm, mut snapshot) = match start {
        Start::Fresh => (None, None),
        Start::Warm(ensemble) => (Some(ensemble), None),
        Start::Resume(snapshot) => (None, Some(snapshot)),
    };
    let open = |held_out, history, snapshot: Option<Snapshot>| -> Result<Run<'_>> {
        let mut run = Run::new(&plan, &dataset, held_out, history, cancel);
        match (snapshot, &warm) {
            (Some(snapshot), _) => run.resume(&dataset, snapshot)?,
            (None, Some(warm)) => run.adopt(&dataset, warm.clone(), warm.rounds() as u32)?,
            (None, None) => {}
        }
        Ok(run)
    };
    let fitted = |(mut ensemble, rounds, history): (Ensemble, u32, Vec<Curve>), ending| {
        average(&mut ensemble, rounds, &plan.params);
        ensemble.check_magnitudes()?;
        let params = Params { n_estimators: Some(rounds), ..plan.params.clone() };
        Ok(Fitted { ensemble, params, history, ending })
    };

    let searches = limits.patience.is_some() && problem.validation.is_empty();
    let held_out = searches.then(|| automatic::hold_out(problem, params)).flatten();
    let mut refit_rounds = snapshot.as_ref().and_then(|snapshot| snapshot.refit_rounds);
    let mut searched = None;
    if searches && warm.is_some() {
        let problem = "must be set for a warm start, without `early_stopping_rounds`, unless there \
                       is a validation set: the model has already seen any rows held out";
        return Err(Error::parameter("n_estimators", problem));
    }
    if held_out.is_some() && refit_rounds.is_none() {
        let limits = Limits { deadline: deadline(SEARCH_TIME_SHARE), ..limits };
        let mut run = open(held_out.as_deref(), Vec::new(), snapshot.take())?;
        let ending = run.go(limits, observer)?;
        let best = run.finish(limits);
        if ending == Ending::Interrupted {
            return fitted(best, ending);
        }
        refit_rounds = Some(automatic::refit_rounds(best.1).min(limits.rounds));
        searched = Some((best, ending));
    }
    if searches {
        let without_search = params.n_estimators.unwrap_or(automatic::TINY_TABLE_ROUNDS);
        limits =
            Limits { rounds: refit_rounds.unwrap_or(without_search), patience: None, ..limits };
    }

    let history = searched.as_ref().map_or(Vec::new(), |(best, _)| best.2.clone());
    let mut run = open(None, history, snapshot)?;
    run.refit_rounds = refit_rounds;
    let ending = match run.go(limits, observer) {
        Err(Error::Cancelled) if searched.is_some() => Ending::Interrupted,
        ending => ending?,
    };
    let last = run.finish(limits);
    match searched {
        // A fit on all rows that was cut short is worse than the search's model.
        Some((best, _)) if last.1 < best.1 => fitted(best, ending),
        Some((_, Ending::TimeBudget)) if ending == Ending::Completed => {
            fitted(last, Ending::TimeBudget)
        }
        _ => fitted(last, ending),
    }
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
