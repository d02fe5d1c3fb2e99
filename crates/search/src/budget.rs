//! Shares the time between trying candidates and refitting the members on all rows.

use std::time::Instant;

use sapwood_boost::Value;
use sapwood_boost::shared::with_defaults;
use sapwood_core::threads;

use crate::executor::after;
use crate::{Executor, Ground, Job, Kind, Recipe, Scope, State, Trained};

/// What threads gain inside one fit of a table that has several folds.
const GAIN_IN_ONE_FIT: f64 = 1.25;
/// A table with only one fold is large enough for this many threads in one fit.
const THREADS_OF_ONE_FIT: usize = 8;
/// A refit that was planned to end in time may overrun by this share of the budget.
const GRACE: f64 = 0.04;
/// A default fit is cheap if all its folds take this share of the budget.
const CHEAP_SHARE: f64 = 0.07;
/// The fit that finds that out has this many times the rate, and at most this share of the budget.
const HURRY: f64 = 2.5;
const MOST_TO_TRY: f64 = 0.04;

/// How jobs share the machine.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Room {
    /// The candidates that are trained side by side.
    pub lanes: usize,
    /// The members that are refitted side by side.
    pub refit_lanes: usize,
    /// The threads that one candidate keeps busy.
    pub threads: usize,
    /// A refit's work over that of a candidate's folds.
    refit_share: f64,
    /// What a refit gains from having the machine to itself.
    alone: f64,
}

impl Room {
    pub fn new(ground: &Ground<'_>, elsewhere: Option<&dyn Executor>) -> Self {
        let (folds, all) = (ground.folds(), threads::count());
        let threads = if folds > 1 { folds } else { THREADS_OF_ONE_FIT }.min(all);
        let (lanes, refit_lanes, threads) = match elsewhere.map(|it| it.lanes().max(1)) {
            Some(lanes) => (lanes, lanes, 1),
            None => (all.div_ceil(threads), all, threads),
        };
        let more = (1.0 + ground.held_out_share()) / (1.0 - ground.held_out_share());
        let alone = if folds > 1 { GAIN_IN_ONE_FIT.min(threads as f64) } else { threads as f64 };
        Self { lanes, refit_lanes, threads, refit_share: more / folds as f64, alone }
    }

    /// The seconds on one thread to refit what took `seconds` on its folds.
    fn refit_work(&self, seconds: f64) -> f64 {
        seconds * self.threads as f64 * self.refit_share
    }
}

/// The time that the next candidates may take.
#[derive(Clone, Copy, Debug)]
pub struct Allowance {
    /// The whole search's seconds.
    pub budget: f64,
    /// The seconds for a candidate that would need a refit.
    pub refitted: f64,
    /// The seconds for a bagged one.
    pub bagged: f64,
    /// The threads that each keeps busy.
    pub threads: usize,
}

/// A search's time.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    /// When it began.
    pub began: Instant,
    /// How long it may take.
    pub seconds: f64,
}

impl Budget {
    /// The number of folds to search on, from those of `ground` up to `most`. More folds choose
    /// more surely and bag more networks, which is the best use of time where candidates are
    /// cheap. A hurried default fit finds out whether they are.
    pub fn affordable_folds(&self, ground: &Ground<'_>, most: usize) -> usize {
        let (usual, lanes) = (ground.folds(), Room::new(ground, None).lanes);
        let seconds_on = |folds: usize| {
            CHEAP_SHARE * self.seconds * (lanes * usual) as f64 / (folds as f64 * HURRY)
        };
        if usual >= most {
            return usual;
        }
        let rate = with_defaults(ground.whole(), ground.params()).map(|it| it.0.learning_rate());
        let rate = Value::Float((HURRY * rate.unwrap_or(1.0)).min(1.0));
        let job = Job {
            recipe: Recipe::new(Kind::Boosted).with("learning_rate", rate),
            scope: Scope::Folds,
            seed: 0,
            is_needed: false,
            starts: Vec::new(),
            parents: Vec::new(),
            deadline: after(Instant::now(), seconds_on(usual + 2).min(MOST_TO_TRY * self.seconds)),
        };
        let tried = job.run(ground).ok().filter(|trained| !trained.is_cut_short);
        let is_cheap =
            |&folds: &usize| tried.as_ref().is_some_and(|it| it.seconds <= seconds_on(folds));
        (usual..=most).step_by(2).filter(is_cheap).last().unwrap_or(usual)
    }

    pub(crate) fn allowance(&self, room: &Room, state: &State) -> Allowance {
        let in_use = state.in_use().weights;
        let members = in_use.keys().map(|name| &state.members[name].trained);
        let work = |it: &Trained| room.refit_work(it.seconds * it.kept_share);
        let work: Vec<f64> =
            members.filter(|it| it.recipe.bagged != Some(true)).map(work).collect();
        let shared = work.iter().sum::<f64>() / room.refit_lanes as f64;
        let longest = work.iter().copied().fold(0.0, f64::max) / room.alone;
        let left = self.seconds - self.began.elapsed().as_secs_f64();

        let bagged = left - shared.max(longest);
        let each = room.refit_work(1.0);
        let beside = (left - shared) / (1.0 + each * room.lanes as f64 / room.refit_lanes as f64);
        let refitted = bagged.min(beside).min(left / (1.0 + each / room.alone));
        Allowance { budget: self.seconds, refitted, bagged, threads: room.threads }
    }

    pub(crate) fn refit_deadline(&self) -> Option<Instant> {
        after(self.began, self.seconds * (1.0 + GRACE))
    }
}

impl Allowance {
    /// Whether too little is left to be worth another candidate.
    pub(crate) fn is_spent(&self) -> bool {
        self.bagged < 0.02 * self.budget
    }
}
