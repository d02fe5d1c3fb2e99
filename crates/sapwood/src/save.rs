//! Files that are written whole or not at all.

use std::io::Write;
use std::path::Path;

use sapwood_table::write_atomically;

use crate::{Error, Result};

/// Whatever goes wrong, `path` holds the old file or the whole new one.
pub(crate) fn save(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    write_atomically(path, |file| file.write_all(contents.as_ref())).map_err(Error::io(path))
}
