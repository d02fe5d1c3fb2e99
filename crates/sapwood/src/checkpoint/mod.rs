//! A folder in which a fit saves its progress, and from which the same fit resumes.

mod data_hash;

use std::fs::{self, File, TryLockError};
use std::io::{ErrorKind, Write};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use sapwood_boost::{Ensemble, Params, Problem, Progress, Snapshot, Value};
use sapwood_table::write_atomically;

use crate::file::{self, Identity};
use crate::signature::Signature;
use crate::{Error, Fault, Result};

const STATE_FILE: &str = "checkpoint.bin";
const LOCK_FILE: &str = "checkpoint.lock";

/// A checkpoint folder that no other run can use until this is dropped.
pub(crate) struct Checkpoint {
    folder: PathBuf,
    lock: File,
    identity: Identity,
    /// The latest snapshot, if it has not been written. A fit can end between two rounds, when
    /// no snapshot can be taken, and then leaves this one.
    unsaved: Option<Snapshot>,
    copying: Pace,
    writing: Pace,
    failure: Option<Error>,
}

impl Checkpoint {
    /// Makes the folder if need be, and takes its lock. The system releases the lock however the
    /// process ends.
    pub(crate) fn lock(folder: impl AsRef<Path>) -> Result<Self> {
        let folder = folder.as_ref();
        if folder.as_os_str().is_empty() {
            return Err(Error::parameter("checkpoint", "must name a folder"));
        }
        fs::create_dir_all(folder).map_err(Error::io(folder))?;
        let path = folder.join(LOCK_FILE);
        let lock =
            File::options().create(true).append(true).open(&path).map_err(Error::io(&path))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::Checkpoint {
                folder: folder.into(),
                problem: "is in use by another run".into(),
            },
            TryLockError::Error(source) => Error::io(&path)(source),
        })?;
        Ok(Self {
            folder: folder.into(),
            lock,
            identity: Identity::default(),
            unsaved: None,
            copying: Pace::new(),
            writing: Pace::new(),
            failure: None,
        })
    }

    /// Ties the checkpoint to this fit, and returns what an earlier run of the same fit saved.
    pub(crate) fn resume(
        &mut self,
        signature: &Signature,
        problem: &Problem<'_>,
        params: &Params,
        warm_start: Option<&Ensemble>,
    ) -> Result<Option<Snapshot>> {
        self.identity = Identity {
            data_hash: data_hash::hash(problem, warm_start),
            params: Params { n_jobs: None, time_budget: None, checkpoint: None, ..params.clone() },
        };
        let path = self.folder.join(STATE_FILE);
        let bytes = match file::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            read => read.map_err(Error::io(&path))?,
        };
        let (saved, snapshot) =
            file::decode_checkpoint(&bytes).map_err(|fault| self.refusal(fault))?;
        for declared in Params::DECLARATIONS {
            let name = declared.name;
            let (then, now) = (saved.params.get(name), self.identity.params.get(name));
            if then != now {
                let [then, now] =
                    [then, now].map(|value| value.unwrap_or(Value::Text("unset".into())));
                let problem =
                    format!("was made with other parameters: `{name}` was {then}, not {now}");
                return Err(self.refusal(problem));
            }
        }
        if saved.data_hash != self.identity.data_hash {
            return Err(self.refusal("was made from other data"));
        }
        signature.check(&snapshot.ensemble).map_err(|error| self.refusal(Fault::damaged(error)))?;
        Ok(Some(snapshot))
    }

    fn refusal(&self, problem: impl std::fmt::Display) -> Error {
        let problem = format!("{problem}; to start afresh, remove it or choose another folder");
        Error::Checkpoint { folder: self.folder.clone(), problem }
    }

    /// Saves the end of a round if that is due. Breaks if the checkpoint cannot be written.
    pub(crate) fn offer(&mut self, progress: &Progress<'_>, stopping: bool) -> ControlFlow<()> {
        let last = stopping || progress.planned_rounds == Some(progress.rounds);
        let write = self.writing.is_due();
        if last || write || self.copying.is_due() {
            self.unsaved = Some(self.copying.time(progress.snapshot));
        }
        if write {
            self.failure = self.write().err();
        }
        if self.failure.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    /// Writes what is unsaved, and reports a failure to write at any point of the fit.
    pub(crate) fn finish(mut self) -> Result<()> {
        self.failure.take().map_or_else(|| self.write(), Err)
    }

    fn write(&mut self) -> Result<()> {
        let Some(snapshot) = self.unsaved.take() else { return Ok(()) };
        let path = self.folder.join(STATE_FILE);
        let written = self.writing.time(|| {
            let bytes = file::encode_checkpoint(&self.identity, &snapshot);
            write_atomically(&path, |file| file.write_all(&bytes))
        });
        written.map_err(Error::io(&path))
    }
}

impl Drop for Checkpoint {
    fn drop(&mut self) {
        // Closing is not enough: a child forked meanwhile would hold the lock on.
        let _ = self.lock.unlock();
    }
}

/// Spaces out a repeated chore by what it last cost.
struct Pace {
    due: Instant,
}

impl Pace {
    fn new() -> Self {
        Self { due: Instant::now() }
    }

    fn is_due(&self) -> bool {
        Instant::now() >= self.due
    }

    /// The chore gets 1% of the time. It gets up to 5% if it would otherwise wait over a second.
    fn time<T>(&mut self, chore: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = chore();
        let cost = start.elapsed();
        self.due = start + (cost * 100).min(Duration::from_secs(1)).max(cost * 20);
        result
    }
}
