//! Files that are either written whole or left as they were.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

/// A file beside a path, which takes its place when it is committed and vanishes otherwise.
///
/// A symbolic link is followed, and a file that is replaced keeps its permissions. A device or a
/// pipe, such as `/dev/null`, is written directly.
#[derive(Debug)]
pub struct Draft {
    file: File,
    /// The draft's own name and the one that it is to take.
    paths: Option<(TempPath, PathBuf)>,
}

impl Draft {
    /// Starts a file that is to replace `path`.
    pub fn new(path: &Path) -> io::Result<Self> {
        if is_stream(path) {
            return Ok(Self { file: File::options().write(true).open(path)?, paths: None });
        }
        let target = fs::canonicalize(path).unwrap_or_else(|_| path.into());
        let existing = fs::metadata(&target).ok();
        if target.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/") {
            return Err(io::Error::new(ErrorKind::IsADirectory, "it is a folder"));
        }
        if existing.is_some() {
            // A rename would replace even a file that its owner has made read-only.
            File::options().write(true).open(&target)?;
        }
        let folder = target.parent().filter(|folder| !folder.as_os_str().is_empty());
        // Created as any new file is, so that the umask sets its permissions.
        let draft = tempfile::Builder::new()
            .prefix(".sapwood-")
            .make_in(folder.unwrap_or(Path::new(".")), |path| File::create_new(path))?;
        let (file, name) = draft.into_parts();
        if let Some(existing) = existing {
            file.set_permissions(existing.permissions())?;
        }
        Ok(Self { file, paths: Some((name, target)) })
    }

    /// The file to write to.
    pub fn file(&mut self) -> &mut File {
        &mut self.file
    }

    /// Puts the file in its place, once it is on the disk.
    pub fn commit(self) -> io::Result<()> {
        let Some((name, target)) = self.paths else { return Ok(()) };
        self.file.sync_all()?;
        drop(self.file);
        Ok(name.persist(target)?)
    }
}

impl io::Write for Draft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

/// Lets `write` fill a [`Draft`] of `path`, and commits it.
pub fn write_atomically(
    path: &Path,
    write: impl FnOnce(&mut File) -> io::Result<()>,
) -> io::Result<()> {
    let mut draft = Draft::new(path)?;
    write(draft.file())?;
    draft.commit()
}

/// Fails if [`write_atomically`] could not start on `path`. Nothing is left behind.
pub fn check_writable(path: &Path) -> io::Result<()> {
    if is_stream(path) { Ok(()) } else { Draft::new(path).map(drop) }
}

fn is_stream(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
}
