//! A checkpoint's folder.

use std::fs::{self, File, TryLockError};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use sapwood_boost::{Params, Snapshot, Value};
use sapwood_table::write_atomically;

use crate::file::{self, Identity};
use crate::signature::Signature;
use crate::{Error, Fault, Result};

const STATE_FILE: &str = "checkpoint.bin";
const LOCK_FILE: &str = "checkpoint.lock";

/// A folder that no other run can use until this is dropped.
pub(crate) struct Folder {
    path: PathBuf,
    lock: File,
}

impl Folder {
    /// Makes the folder if need be, and takes its lock. The system releases the lock however the
    /// process ends.
    pub fn lock(folder: &Path) -> Result<Self> {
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
        Ok(Self { path: folder.into(), lock })
    }

    /// What a fit with this `identity` saved. Another fit's state is an error.
    pub(super) fn read(
        &self,
        identity: &Identity,
        signature: &Signature,
    ) -> Result<Option<Snapshot>> {
        let path = self.path.join(STATE_FILE);
        let bytes = match file::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            read => read.map_err(Error::io(&path))?,
        };
        let (saved, snapshot) =
            file::decode_checkpoint(&bytes).map_err(|fault| self.refusal(fault))?;
        for declared in Params::DECLARATIONS {
            let name = declared.name;
            let (then, now) = (saved.params.get(name), identity.params.get(name));
            if then != now {
                let [then, now] =
                    [then, now].map(|value| value.unwrap_or(Value::Text("unset".into())));
                let problem =
                    format!("was made with other parameters: `{name}` was {then}, not {now}");
                return Err(self.refusal(problem));
            }
        }
        if saved.data_hash != identity.data_hash {
            return Err(self.refusal("was made from other data"));
        }
        signature
            .check(&snapshot.ensemble, &identity.params)
            .map_err(|error| self.refusal(Fault::damaged(error)))?;
        Ok(Some(snapshot))
    }

    pub(super) fn write(&self, state: &[u8]) -> Result<()> {
        let path = self.path.join(STATE_FILE);
        write_atomically(&path, |file| file.write_all(state)).map_err(Error::io(&path))
    }

    pub fn refusal(&self, problem: impl std::fmt::Display) -> Error {
        let problem = format!("{problem}; to start afresh, remove it or choose another folder");
        Error::Checkpoint { folder: self.path.clone(), problem }
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        // Closing is not enough: a child forked meanwhile would hold the lock on.
        let _ = self.lock.unlock();
    }
}
