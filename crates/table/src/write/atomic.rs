//! Files that are either written whole or left as they were.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

/// Lets `write` fill a file beside `path`, which then takes its place.
///
/// A symbolic link is followed, and a file that is replaced keeps its permissions. A device or a
/// pipe, such as `/dev/null`, is written directly.
pub fn write_atomically(
    path: &Path,
    write: impl FnOnce(&mut File) -> io::Result<()>,
) -> io::Result<()> {
    if is_stream(path) {
        return write(&mut File::options().write(true).open(path)?);
    }
    let (mut draft, target) = draft(path)?;
    write(draft.as_file_mut())?;
    draft.as_file().sync_all()?;
    draft.persist(target)?;
    Ok(())
}

/// Fails if [`write_atomically`] could not start on `path`. Nothing is left behind.
pub fn check_writable(path: &Path) -> io::Result<()> {
    if is_stream(path) { Ok(()) } else { draft(path).map(drop) }
}

fn is_stream(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
}

/// A temporary file, and the path that it is to replace.
fn draft(path: &Path) -> io::Result<(NamedTempFile, PathBuf)> {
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
    if let Some(existing) = existing {
        draft.as_file().set_permissions(existing.permissions())?;
    }
    Ok((draft, target))
}
