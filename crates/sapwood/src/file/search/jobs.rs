//! The jobs and answers that a search exchanges with workers.

use std::time::{Duration, Instant};

use sapwood_core::Error as CoreError;
use sapwood_search::{Job, Scope, Trained};

use super::{MatrixMessage, SearchMessage, TrainedMessage, decode_recipe, each, encode_recipe};
use crate::Result;
use crate::file::dense::NetworkMessage;
use crate::file::training::ValueMessage;
use crate::file::{Decoded, frame, required};

#[derive(Clone, PartialEq, prost::Message)]
pub(super) struct JobMessage {
    #[prost(message, optional, tag = "1")]
    recipe: Option<ValueMessage>,
    #[prost(bool, tag = "2")]
    is_whole: bool,
    #[prost(uint32, tag = "3")]
    seed: u32,
    #[prost(message, repeated, tag = "4")]
    starts: Vec<MatrixMessage>,
    #[prost(message, repeated, tag = "5")]
    parents: Vec<NetworkMessage>,
    #[prost(double, optional, tag = "6")]
    seconds: Option<f64>,
    #[prost(uint32, tag = "7")]
    folds: u32,
}

/// `seconds` stands in for the deadline, and counts from when the job is read.
pub(crate) fn encode_job(job: &Job, folds: usize, seconds: Option<f64>) -> Vec<u8> {
    let job = JobMessage {
        recipe: encode_recipe(&job.recipe),
        is_whole: job.scope == Scope::Whole,
        seed: job.seed,
        starts: job.starts.iter().map(MatrixMessage::new).collect(),
        parents: job.parents.iter().map(NetworkMessage::new).collect(),
        seconds,
        folds: folds as u32,
    };
    frame::seal(&SearchMessage { job: Some(job), ..SearchMessage::default() })
}

/// The job, and the number of its search's folds.
pub(crate) fn decode_job(bytes: &[u8]) -> Decoded<(Job, usize)> {
    let job = required(frame::open::<SearchMessage>(bytes)?.job, "job")?;
    let deadline = |seconds| Instant::now().checked_add(Duration::try_from_secs_f64(seconds).ok()?);
    let decoded = Job {
        recipe: decode_recipe(job.recipe)?,
        scope: if job.is_whole { Scope::Whole } else { Scope::Folds },
        seed: job.seed,
        starts: each(job.starts, MatrixMessage::decode)?,
        parents: each(job.parents, NetworkMessage::decode)?,
        deadline: job.seconds.and_then(deadline),
        // Sapwood's own kinds always give a model.
        is_needed: true,
    };
    Ok((decoded, job.folds as usize))
}

/// A job that was cancelled has neither a result nor a failure.
pub(crate) fn encode_outcome(outcome: &sapwood_core::Result<Trained>) -> Result<Vec<u8>> {
    let trained = outcome.as_ref().ok().map(TrainedMessage::new).transpose()?;
    let failure = outcome.as_ref().err().filter(|error| **error != CoreError::Cancelled);
    let failure = failure.map(CoreError::to_string);
    Ok(frame::seal(&SearchMessage { trained, failure, ..SearchMessage::default() }))
}

pub(crate) fn decode_outcome(bytes: &[u8]) -> Decoded<sapwood_core::Result<Trained>> {
    let SearchMessage { trained, failure, .. } = frame::open(bytes)?;
    let trained = trained.map(TrainedMessage::decode).transpose()?;
    Ok(trained.ok_or_else(|| failure.map_or(CoreError::Cancelled, CoreError::Data)))
}
