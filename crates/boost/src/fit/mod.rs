//! Whole fits: rounds, validation, early stopping and automatic choices.

mod report;

use std::ops::ControlFlow;

pub use report::{Curve, Ending, Fitted, Phase, Progress, Snapshot, Start};
use sapwood_core::{Cancel, Error, Result};

use crate::{Params, Problem};

/// Trains an ensemble on the installed threads.
///
/// `observer` hears of every round and may stop the fit. A fit that is stopped or cancelled
/// returns its best model so far, or [`Error::Cancelled`] if it has none yet.
pub fn fit(
    _problem: &Problem<'_>,
    _params: &Params,
    _start: Start,
    _cancel: &Cancel,
    _observer: &mut dyn FnMut(&Progress<'_>) -> ControlFlow<()>,
) -> Result<Fitted> {
    Err(Error::Cancelled)
}
