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
    next_write: Instant,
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
            next_write: Instant::now(),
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
            params: Params { time_budget: None, ..params.clone().portable() },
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
        signature
            .check(&snapshot.ensemble, params)
            .map_err(|error| self.refusal(Fault::damaged(error)))?;
        Ok(Some(snapshot))
    }

    fn refusal(&self, problem: impl std::fmt::Display) -> Error {
        let problem = format!("{problem}; to start afresh, remove it or choose another folder");
        Error::Checkpoint { folder: self.folder.clone(), problem }
    }

    /// Saves the end of a round if that is due. Breaks if the checkpoint cannot be written.
    pub(crate) fn offer(&mut self, progress: &Progress<'_>, stopping: bool) -> ControlFlow<()> {
        let start = Instant::now();
        if !(stopping || progress.is_last || start >= self.next_write) {
            return ControlFlow::Continue(());
        }
        let path = self.folder.join(STATE_FILE);
        let bytes = file::encode_checkpoint(&self.identity, &(progress.snapshot)());
        if let Err(error) = write_atomically(&path, |file| file.write_all(&bytes)) {
            self.failure = Some(Error::io(&path)(error));
            return ControlFlow::Break(());
        }
        // Saving gets 1% of the time, or up to 5% if it would otherwise wait for over a second.
        let cost = start.elapsed();
        self.next_write = start + (cost * 100).min(Duration::from_secs(1)).max(cost * 20);
        ControlFlow::Continue(())
    }

    /// Releases the folder, and reports a failure to write.
    pub(crate) fn finish(mut self) -> Result<()> {
        self.failure.take().map_or(Ok(()), Err)
    }
}

impl Drop for Checkpoint {
    fn drop(&mut self) {
        // Closing is not enough: a child forked meanwhile would hold the lock on.
        let _ = self.lock.unlock();
    }
}
