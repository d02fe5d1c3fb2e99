//! A checkpoint's folder.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::save::save;
use crate::{Error, Result, file};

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

    /// The contents of a file, or `None` if there is no such file.
    pub fn read(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let path = self.path.join(name);
        match file::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            read => read.map(Some).map_err(Error::io(&path)),
        }
    }

    pub fn write(&self, name: &str, bytes: &[u8]) -> Result<()> {
        save(&self.path.join(name), bytes)
    }

    pub fn remove(&self, name: &str) -> Result<()> {
        let path = self.path.join(name);
        fs::remove_file(&path).map_err(Error::io(&path))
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
