//! Finds the files that a path stands for, and gets at their content.

use std::fs;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use encoding_rs::Encoding;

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

pub(super) enum Content {
    Parquet(Vec<u8>),
    Text(String),
}

pub(super) fn content(path: &Path, format: Option<Format>) -> Result<Content> {
    let bytes = if path == Path::new("-") { read_all(io::stdin().lock()) } else { fs::read(path) };
    let bytes = bytes.map_err(|error| Error::io(path, error))?;
    let unpacked = match bytes[..] {
        [0x1f, 0x8b, ..] => read_all(flate2::bufread::MultiGzDecoder::new(&bytes[..])),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => zstd::decode_all(&bytes[..]),
        _ => Ok(bytes),
    };
    let bytes = unpacked.map_err(|error| {
        Error::in_file(path, format!("the archive is cut off or damaged ({error})"))
    })?;
    if format.map_or(bytes.starts_with(b"PAR1"), |format| format == Format::Parquet) {
        return Ok(Content::Parquet(bytes));
    }
    let text = decode(bytes);
    if text.bytes().take(1 << 16).any(|byte| byte == 0) {
        let problem = "it holds NUL bytes, so it is not a CSV, TSV or LibSVM file; save a workbook as CSV first";
        return Err(Error::in_file(path, problem));
    }
    Ok(Content::Text(text))
}

fn read_all(mut reader: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).map(|_| bytes)
}

fn decode(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|error| {
        let name = csv_nose::detect_encoding(error.as_bytes()).name;
        let encoding = Encoding::for_label(name.as_bytes()).unwrap_or(encoding_rs::WINDOWS_1252);
        encoding.decode(error.as_bytes()).0.into_owned()
    })
}
