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
        self.clone().run_with(&self.recipe, ground)
    }

    fn run_with(mut self, candidate: &dyn Candidate, ground: &Ground<'_>) -> Result<Trained> {
        ground.cancel().check()?;
        let began = Instant::now();
        let own = self.recipe.time_budget.and_then(|seconds| after(began, seconds));
        self.deadline = own.into_iter().chain(self.deadline).min();
        let mut trained = candidate.train(ground, &self)?;
        (trained.seconds, trained.recipe.time_budget) = (began.elapsed().as_secs_f64(), None);
        Ok(trained)
    }
}

pub(crate) fn after(start: Instant, seconds: f64) -> Option<Instant> {
    start.checked_add(Duration::try_from_secs_f64(seconds.max(0.0)).ok()?)
}

/// The results of all jobs, in their order. One that gets no turn in time is
/// [`Error::Cancelled`], but those that are needed get theirs until one succeeds.
pub(crate) fn run_all(
    ground: &Ground<'_>,
    assignments: &[Assignment],
    lanes: usize,
    elsewhere: Option<&dyn Executor>,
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
                job.is_needed && !results.iter().any(|it| matches!(it.get(), Some(Ok(_))));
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
            let job = Job { deadline: fair.or(job.deadline), is_needed, ..job.clone() };
            drop(results[at].set(job.run_with(&**candidate, ground)));
        }
    });
    Ok(results.into_iter().map(|it| it.into_inner().unwrap_or(Err(Error::Cancelled))).collect())
}
