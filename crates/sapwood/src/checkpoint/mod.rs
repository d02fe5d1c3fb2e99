//! Where a fit saves its progress, and from where the same fit resumes.

pub(crate) mod data_hash;
mod folder;

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub(crate) use folder::Folder;
use sapwood_boost::{Ensemble, Params, Problem, Progress, Snapshot, Value};

use crate::file::{self, Identity};
use crate::signature::Signature;
use crate::{Error, Fault, Result, Worker};

const STATE_FILE: &str = "checkpoint.bin";

enum Place {
    Folder(Folder),
    Worker(Arc<dyn Worker>),
}

pub(crate) struct Checkpoint {
    place: Place,
    identity: Identity,
    next_write: Instant,
    failure: Option<Error>,
}

impl Checkpoint {
    /// In a folder, which no other run can use until this is dropped.
    pub(crate) fn lock(folder: impl AsRef<Path>) -> Result<Self> {
        Folder::lock(folder.as_ref()).map(|folder| Self::new(Place::Folder(folder)))
    }

    /// With a worker, for the fit's next attempt.
    pub(crate) fn with_worker(worker: Arc<dyn Worker>) -> Self {
        Self::new(Place::Worker(worker))
    }

    fn new(place: Place) -> Self {
        Self { place, identity: Identity::default(), next_write: Instant::now(), failure: None }
    }

    /// Ties the checkpoint to this fit, and returns what an earlier run of the same fit saved.
    pub(crate) fn resume(
        &mut self,
        signature: &Signature,
        problem: &Problem<'_>,
        params: &Params,
        warm_start: Option<&Ensemble>,
    ) -> Result<Option<Snapshot>> {
        let params = Params { time_budget: None, ..params.clone().portable() };
        match &self.place {
            Place::Folder(folder) => {
                self.identity =
                    Identity { data_hash: data_hash::hash(problem, warm_start), params };
                saved_in(folder, &self.identity, signature)
            }
            Place::Worker(worker) => {
                self.identity = Identity { data_hash: data_hash::of_all_sites(problem), params };
                let saved = worker.saved().and_then(|bytes| file::decode_checkpoint(&bytes).ok());
                // Partitions that were computed again may hold other rows; the fit then starts over.
                let saved = saved.filter(|(saved, _)| saved.data_hash == self.identity.data_hash);
                Ok(saved.map(|(_, snapshot)| snapshot))
            }
        }
    }

    /// Saves the end of a round if that is due. Breaks if the checkpoint cannot be written.
    pub(crate) fn offer(&mut self, progress: &Progress<'_>, stopping: bool) -> ControlFlow<()> {
        let start = Instant::now();
        if !(stopping || progress.is_last || start >= self.next_write) {
            return ControlFlow::Continue(());
        }
        let bytes = file::encode_checkpoint(&self.identity, &(progress.snapshot)());
        let written = match &self.place {
            Place::Folder(folder) => folder.write(STATE_FILE, &bytes),
            Place::Worker(worker) => worker.save(&bytes).map_err(Error::from),
        };
        if let Err(error) = written {
            self.failure = Some(error);
            return ControlFlow::Break(());
        }
        // Saving gets 1% of the time, or up to 5% if it would otherwise wait for over a second.
        let cost = start.elapsed();
        self.next_write = start + (cost * 100).min(Duration::from_secs(1)).max(cost * 20);
        ControlFlow::Continue(())
    }

    /// Releases any folder, and reports a failure to write.
    pub(crate) fn finish(self) -> Result<()> {
        self.failure.map_or(Ok(()), Err)
    }
}

/// What a fit with this `identity` saved. Another fit's state is an error.
fn saved_in(
    folder: &Folder,
    identity: &Identity,
    signature: &Signature,
) -> Result<Option<Snapshot>> {
    let Some(bytes) = folder.read(STATE_FILE)? else { return Ok(None) };
    let (saved, snapshot) =
        file::decode_checkpoint(&bytes).map_err(|fault| folder.refusal(fault))?;
    for declared in Params::DECLARATIONS {
        let name = declared.name;
        let (then, now) = (saved.params.get(name), identity.params.get(name));
        if then != now {
            let [then, now] = [then, now].map(|value| value.unwrap_or(Value::Text("unset".into())));
            let problem = format!("was made with other parameters: `{name}` was {then}, not {now}");
            return Err(folder.refusal(problem));
        }
    }
    if saved.data_hash != identity.data_hash {
        return Err(folder.refusal("was made from other data"));
    }
    signature
        .check(&snapshot.ensemble, &identity.params)
        .map_err(|error| folder.refusal(Fault::damaged(error)))?;
    Ok(Some(snapshot))
}
