//! What a fit starts from, tells its caller on the way, and returns.

use sapwood_core::Calibration;

use crate::{Ensemble, Params, Stats};

/// Where a fit begins.
#[derive(Clone, Debug, Default)]
pub enum Start {
    /// From nothing.
    #[default]
    Fresh,
    /// From a fitted ensemble with the same features and outputs. `n_estimators` counts the
    /// rounds that it already has.
    Warm(Ensemble),
    /// From a snapshot of a fit that had the same data and parameters.
    Resume(Snapshot),
}

/// One metric on one set of rows, after each round of this fit.
#[derive(Clone, Debug, PartialEq)]
pub struct Curve {
    /// The position of the validation set, or `None` for the rows that the fit itself held out.
    pub validation_set: Option<usize>,
    /// The metric's name.
    pub metric: String,
    /// The metric's value after each round.
    pub values: Vec<f64>,
}

/// All that a fit needs to go on from the end of a round to the model of an unbroken run.
#[derive(Clone, Debug, PartialEq)]
pub struct Snapshot {
    /// The ensemble as training sees it.
    pub ensemble: Ensemble,
    /// The grower's stamp.
    pub stamp: u64,
    /// The grower's counters.
    pub stats: Stats,
    /// The rounds finished, those that left no tree included.
    pub rounds: u32,
    /// The curves so far.
    pub history: Vec<Curve>,
    /// The number of rounds after which the validation score was best; 0 if none is measured.
    pub best_rounds: u32,
    /// The weights that the trees had then. Empty without dropout, which alone changes them.
    pub best_weights: Vec<f64>,
    /// The rounds of the fit on all rows, once the search on held-out rows has ended.
    pub refit_rounds: Option<u32>,
    /// What the search's held-out rows said of its errors, once it has ended.
    pub calibration: Option<Calibration>,
}

/// Which part of a fit is running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Finding the number of rounds on held-out rows.
    Search,
    /// Growing the model that will be returned.
    Fit,
}

/// The state of a fit at the end of a round.
pub struct Progress<'a> {
    /// Which part of the fit this round belongs to. Each counts its rounds from the start.
    pub phase: Phase,
    /// The rounds finished.
    pub rounds: u32,
    /// The rounds that this phase will take, if that is known.
    pub planned_rounds: Option<u32>,
    /// Whether the phase ends here. After a cancellation, this repeats the last finished round.
    pub is_last: bool,
    /// The curves that this phase extends. The last one drives early stopping.
    pub history: &'a [Curve],
    /// Copies the state, for a checkpoint.
    pub snapshot: &'a dyn Fn() -> Snapshot,
}

/// Why a fit ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// It ran all its rounds.
    Completed,
    /// The validation score stopped improving.
    EarlyStopping,
    /// `time_budget` ran out.
    TimeBudget,
    /// It was cancelled, or its observer stopped it. The model is the best so far.
    Interrupted,
}

impl Ending {
    /// Its name in Python and in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Completed => "completed",
            Self::EarlyStopping => "early_stopping",
            Self::TimeBudget => "time_budget",
            Self::Interrupted => "interrupted",
        }
    }
}

/// The result of a fit.
#[derive(Clone, Debug)]
pub struct Fitted {
    /// The model.
    pub ensemble: Ensemble,
    /// The caller's parameters with every automatic choice filled in, `n_estimators` included.
    pub params: Params,
    /// The validation curves.
    pub history: Vec<Curve>,
    /// For intervals: from the held-out rows or the last validation set of a regression on one
    /// target.
    pub calibration: Option<Calibration>,
    /// Why the fit ended.
    pub ending: Ending,
}
