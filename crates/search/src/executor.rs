//! Runs a batch of jobs, here or elsewhere.

use std::fmt::Debug;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use sapwood_core::{Error, Result, threads};

use crate::{Candidate, Ground, Job, Kind, Scope, Trained};

/// Trains Sapwood's own kinds of candidate somewhere else, by calling [`Job::run`] there.
pub trait Executor: Debug + Send + Sync {
    /// How many jobs it can run side by side.
    fn lanes(&self) -> usize;

    /// A result for each job, in their order. An error of the whole ends the search, which
    /// keeps its best ensemble if that is [`Error::Cancelled`].
    fn run(&self, jobs: &[&Job]) -> Result<Vec<Result<Trained>>>;
}

/// A job, and the candidate that does it.
pub(crate) type Assignment = (Arc<dyn Candidate>, Job);

impl Job {
    /// Trains the recipe on the installed threads.
    pub fn run(&self, ground: &Ground<'_>) -> Result<Trained> {
        self.run_with(&self.recipe, ground, self.deadline)
    }

    fn run_with(
        &self,
        candidate: &dyn Candidate,
        ground: &Ground<'_>,
        deadline: Option<Instant>,
    ) -> Result<Trained> {
        ground.cancel().check()?;
        let began = Instant::now();
        let own = self.recipe.time_budget.and_then(|seconds| after(began, seconds));
        let job = Job { deadline: own.into_iter().chain(deadline).min(), ..self.clone() };
        let mut trained = candidate.train(ground, &job)?;
        (trained.seconds, trained.recipe.time_budget) = (began.elapsed().as_secs_f64(), None);
        Ok(trained)
    }
}

pub(crate) fn after(start: Instant, seconds: f64) -> Option<Instant> {
    start.checked_add(Duration::try_from_secs_f64(seconds.max(0.0)).ok()?)
}

/// The results of all jobs, in their order. One that gets no turn in time is
/// [`Error::Cancelled`], but while the search `has_nothing`, each gets its turn until one succeeds.
pub(crate) fn run_all(
    ground: &Ground<'_>,
    assignments: &[Assignment],
    lanes: usize,
    elsewhere: Option<&dyn Executor>,
    has_nothing: bool,
) -> Result<Vec<Result<Trained>>> {
    let results: Vec<OnceLock<Result<Trained>>> =
        assignments.iter().map(|_| OnceLock::new()).collect();
    let stays = |&at: &usize| elsewhere.is_none() || assignments[at].1.recipe.kind == Kind::Custom;
    let (local, remote): (Vec<usize>, Vec<usize>) = (0..assignments.len()).partition(stays);
    if let Some(executor) = elsewhere.filter(|_| !remote.is_empty()) {
        let done = match executor.run(&Vec::from_iter(remote.iter().map(|&at| &assignments[at].1)))
        {
            Err(Error::Cancelled) => Vec::new(),
            done => done?,
        };
        remote.iter().zip(done).for_each(|(&at, result)| drop(results[at].set(result)));
    }

    // A thread whose lane has run dry helps with the jobs of the others.
    let (next, lanes) = (AtomicUsize::new(0), lanes.min(threads::count()));
    threads::map(0..lanes.min(local.len()), |_| {
        loop {
            let turn = next.fetch_add(1, Ordering::Relaxed);
            let Some(&at) = local.get(turn) else { break };
            let (candidate, job) = &assignments[at];
            let is_needed =
                has_nothing && !results.iter().any(|it| matches!(it.get(), Some(Ok(_))));
            if job.is_late() && !is_needed {
                continue;
            }
            // A candidate may take twice its share of the time, so that none starves the rest.
            let share = (2 * lanes) as f64 / (local.len() - turn) as f64;
            let fair =
                job.deadline.filter(|_| job.scope == Scope::Folds && share < 1.0).map(|end| {
                    let now = Instant::now();
                    now + end.saturating_duration_since(now).mul_f64(share)
                });
            drop(results[at].set(job.run_with(&**candidate, ground, fair.or(job.deadline))));
        }
    });
    Ok(results.into_iter().map(|it| it.into_inner().unwrap_or(Err(Error::Cancelled))).collect())
}
