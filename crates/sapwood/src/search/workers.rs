//! Candidates that are trained in other processes.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Instant;

use sapwood_core::Error as CoreError;
use sapwood_search::{Executor, Job, Trained};

use super::Search;
use super::prepare::FoldCount;
use crate::file::search::{decode_job, decode_outcome, encode_job, encode_outcome};
use crate::{Error, Result};

/// Carries jobs to processes that have the same data, and their results back.
pub trait Workers: Debug + Send + Sync {
    /// How many jobs they can run side by side.
    fn count(&self) -> usize;

    /// What [`Search::run_job`] gives for each job, in their order.
    fn run(&self, jobs: Vec<Vec<u8>>) -> sapwood_core::Result<Vec<Vec<u8>>>;
}

#[derive(Debug)]
struct ByBytes {
    workers: Arc<dyn Workers>,
    folds: usize,
}

pub(super) fn executor(workers: Arc<dyn Workers>, folds: usize) -> Arc<dyn Executor> {
    Arc::new(ByBytes { workers, folds })
}

impl Executor for ByBytes {
    fn lanes(&self) -> usize {
        self.workers.count()
    }

    fn run(&self, jobs: &[&Job]) -> sapwood_core::Result<Vec<sapwood_core::Result<Trained>>> {
        // Clocks differ between machines, so a job is told how long it has once it starts.
        let turns = jobs.len().div_ceil(self.lanes().max(1)) as f64;
        let left =
            |end: Instant| end.saturating_duration_since(Instant::now()).as_secs_f64() / turns;
        let jobs = jobs.iter().map(|job| encode_job(job, self.folds, job.deadline.map(left)));
        let outcome = |bytes: &Vec<u8>| {
            decode_outcome(bytes)
                .map_err(|fault| CoreError::Custom(format!("a worker's answer {fault}")))
        };
        self.workers.run(jobs.collect())?.iter().map(outcome).collect()
    }
}

impl Search<'_> {
    /// Trains one job of a search that has [`Search::workers`]. This one must have the same data,
    /// task, parameters and settings. A candidate's failure is part of the answer, not an error.
    pub fn run_job(self, job: &[u8]) -> Result<Vec<u8>> {
        let (job, folds) =
            decode_job(job).map_err(|fault| Error::Data(format!("the job {fault}")))?;
        self.setup.params.validate()?;
        self.setup
            .with_ground(FoldCount::Exactly(folds), |_, ground| encode_outcome(&job.run(ground)))
    }
}
