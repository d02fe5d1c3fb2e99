//! Finds the files that a path stands for, and gets at their content.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::SystemTime;

use sapwood_core::Cancel;

use super::store::{CANCELLED, Store};
use crate::{Error, Format, Result};

/// The files of a folder or a glob, in the order of their names, or else the path itself.
pub(super) fn expand(path: &Path) -> Result<Vec<PathBuf>> {
    let spelt = path.to_string_lossy();
    let pattern = if path.is_dir() {
        format!("{}/**/*", glob::Pattern::escape(spelt.trim_end_matches('/')))
    } else if !path.exists() && spelt.contains(['*', '?', '[']) {
        spelt.into_owned()
    } else {
        return Ok(vec![path.into()]);
    };
    // Spark and its kin leave markers, checksums and unfinished parts under such names.
    let is_marker = |part: &std::ffi::OsStr| matches!(part.as_encoded_bytes(), [b'_' | b'.', ..]);
    let mut files = Vec::new();
    for found in glob::glob(&pattern).map_err(|error| Error::in_file(path, error))? {
        let found = found.map_err(|error| Error::in_file(path, error))?;
        let marked = match found
            .strip_prefix(path.strip_prefix(".").unwrap_or(path))
            .or(found.strip_prefix(path))
        {
            Ok(inner) => inner.iter().any(is_marker),
            Err(_) => found.file_name().is_some_and(is_marker),
        };
        if found.is_file() && !marked {
            files.push(found);
        }
    }
    if files.is_empty() {
        return Err(Error::io(path, io::Error::new(ErrorKind::NotFound, "no data file is there")));
    }
    Ok(files)
}

/// A file or a pipe, which gives the same bytes each time that it is opened.
pub(super) struct Input {
    pub path: PathBuf,
    pipe: Option<Store>,
    /// A file's length and time of change when it was first opened.
    version: OnceLock<(u64, Option<SystemTime>)>,
}

/// What a file holds, with any compression undone.
pub(super) enum Content {
    Parquet(Store),
    Workbook(Store),
    Text(Box<dyn Read + Send>),
}

impl Input {
    pub fn new(path: PathBuf) -> Result<Self> {
        let failed = |error| Error::io(&path, error);
        let pipe = if path == Path::new("-") {
            Some(Store::of_pipe(io::stdin()).map_err(failed)?)
        } else if fs::metadata(&path).map_err(failed)?.is_file() {
            None
        } else {
            Some(File::open(&path).and_then(Store::of_pipe).map_err(failed)?)
        };
        Ok(Self { path, pipe, version: OnceLock::new() })
    }

    pub fn open(&self, format: Option<Format>, cancel: &Cancel) -> Result<Content> {
        let store = self.pipe.clone().map_or_else(|| self.open_file(), Ok)?;
        content(store.with_cancel(cancel), format).map_err(|error| read_error(&self.path, error))
    }

    fn open_file(&self) -> Result<Store> {
        let failed = |error| Error::io(&self.path, error);
        let file = File::open(&self.path).map_err(failed)?;
        let metadata = file.metadata().map_err(failed)?;
        let version = (metadata.len(), metadata.modified().ok());
        if *self.version.get_or_init(|| version) != version {
            return Err(Error::in_file(&self.path, "the file changed while it was in use"));
        }
        Ok(Store::of_file(file, metadata.len()))
    }
}

fn content(store: Store, format: Option<Format>) -> io::Result<Content> {
    let signature = |reader: &mut dyn Read| {
        let mut bytes = Vec::new();
        reader.take(4).read_to_end(&mut bytes).map(|_| bytes)
    };
    let archive: Option<Box<dyn Read + Send>> = match signature(&mut store.clone())?[..] {
        [0x1f, 0x8b, ..] => {
            Some(Box::new(Archive(flate2::read::MultiGzDecoder::new(store.clone()))))
        }
        // The second is a frame that is to be skipped, with which `pzstd` starts.
        [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => {
            Some(Box::new(Archive(zstd::Decoder::new(store.clone())?)))
        }
        _ => None,
    };
    let is_packed = archive.is_some();
    let mut reader = archive.unwrap_or_else(|| Box::new(store.clone()));
    let start = signature(&mut reader)?;
    let format = format.unwrap_or(match &start[..] {
        b"PAR1" => Format::Parquet,
        b"PK\x03\x04" => Format::Workbook,
        _ => Format::Delimited,
    });
    let reader = io::Cursor::new(start).chain(reader);
    let seekable = |reader| {
        let store = if is_packed { Store::of_pipe(reader)? } else { store };
        store.length().map(|_| store)
    };
    Ok(match format {
        Format::Parquet => Content::Parquet(seekable(reader)?),
        Format::Workbook => Content::Workbook(seekable(reader)?),
        Format::Delimited | Format::LibSvm => Content::Text(Box::new(reader)),
    })
}

/// A decompressor whose own errors can be told from the system's.
struct Archive<R>(R);

impl<R: Read> Read for Archive<R> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.0.read(bytes).map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof
            | ErrorKind::InvalidInput
            | ErrorKind::InvalidData
            | ErrorKind::Other => io::Error::new(
                ErrorKind::InvalidData,
                format!("the archive is cut off or damaged ({error})"),
            ),
            _ => error,
        })
    }
}

pub(super) fn read_error(path: &Path, error: io::Error) -> Error {
    match error.kind() {
        ErrorKind::InvalidData => Error::in_file(path, error),
        CANCELLED if error.raw_os_error().is_none() => Error::Cancelled,
        _ => Error::io(path, error),
    }
}
