//! Cuts a stream of text into pieces of whole records, which threads parse side by side.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use memchr::{memchr, memchr_iter, memchr2, memrchr2};
use sapwood_core::{Cancel, threads};

use super::decoding::Decoding;
use super::files::read_error;
use crate::{Error, Result};

/// Small enough that a piece and what is parsed from it stay in cache.
pub(super) const PIECE_BYTES: usize = 1 << 19;

/// The longest record. It also bounds what a quote that is never closed can swallow.
const MAX_RECORD_BYTES: usize = 64 << 20;

/// How many lines the head has at least, unless they are very long.
pub(super) const HEAD_LINES: usize = 200;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// A position in a piece and what is wrong there.
pub(super) type Flaw = (usize, String);

/// Why a piece gave nothing.
enum Failure {
    /// A problem, and how many lines into the piece it is.
    AtLine(usize, String),
    Other(Error),
}

impl Failure {
    fn within(text: &[u8], (position, problem): Flaw) -> Self {
        Self::AtLine(line_breaks(&text[..position]), problem)
    }
}

/// How a text is cut.
#[derive(Clone, Copy)]
pub(super) struct Cutting {
    pub piece_bytes: usize,
    /// With a delimiter, line endings in quoted cells are passed over.
    pub delimiter: Option<u8>,
}

pub(super) struct Text {
    pub path: PathBuf,
    decoding: Decoding,
    /// Text that has been read but not parsed, from the start of a record.
    pending: Vec<u8>,
    ended: bool,
    /// The line on which `pending` starts.
    line: usize,
    cancel: Cancel,
}

impl Text {
    /// Reads enough of the text for [`Self::head`].
    pub fn open(
        reader: Box<dyn Read + Send>,
        path: &Path,
        encoding: Option<&str>,
        cancel: &Cancel,
    ) -> Result<Self> {
        let decoding = Decoding::new(reader, encoding).map_err(|error| read_error(path, error))?;
        let (path, cancel) = (path.into(), cancel.clone());
        let mut text = Self { path, decoding, pending: Vec::new(), ended: false, line: 1, cancel };
        text.fill(PIECE_BYTES)?;
        if text.pending.iter().take(1 << 16).any(|&byte| byte == 0) {
            let problem = "it holds NUL bytes, so it is not a CSV, TSV, LibSVM, Parquet or .xlsx \
                           file; if it is UTF-16, give `--encoding utf-16le`";
            return Err(Error::in_file(&text.path, problem));
        }
        while !text.ended {
            let (lines, bytes) = (line_breaks(&text.pending), text.pending.len());
            if lines >= HEAD_LINES || (lines > 2 && bytes > 8 * PIECE_BYTES) {
                break;
            } else if bytes > MAX_RECORD_BYTES {
                return Err(text.error(Failure::AtLine(lines, too_long())));
            }
            text.fill(2 * bytes)?;
        }
        while text.pending.starts_with(BYTE_ORDER_MARK) {
            text.skip(BYTE_ORDER_MARK.len());
        }
        Ok(text)
    }

    /// The first whole lines that have not been parsed or skipped.
    pub fn head(&self) -> &[u8] {
        let end = memrchr2(b'\n', b'\r', &self.pending).filter(|_| !self.ended);
        &self.pending[..end.map_or(self.pending.len(), |end| end + 1)]
    }

    pub fn skip(&mut self, bytes: usize) {
        let splits_ending = bytes > 0 && self.pending[bytes - 1..].starts_with(b"\r\n");
        let bytes = bytes + usize::from(splits_ending);
        self.line += line_breaks(&self.pending[..bytes]);
        self.pending.drain(..bytes);
    }

    pub fn is_finished(&self) -> bool {
        self.ended && self.pending.is_empty()
    }

    /// Parses pieces until they come to `bytes`, and gives each result with its first line.
    pub fn parse<T: Send>(
        &mut self,
        bytes: usize,
        cutting: Cutting,
        parse: impl Fn(&str) -> Result<T, Flaw> + Sync,
    ) -> Result<Vec<(usize, T)>> {
        let cutting = Cutting { piece_bytes: cutting.piece_bytes.min(bytes), ..cutting };
        let is_short = self.ended && self.pending.len() <= cutting.piece_bytes;
        // Each thread reads its own next piece, which it then finds in its cache.
        let shared = Mutex::new((&mut *self, bytes, 0));
        let lock = || shared.lock().unwrap_or_else(PoisonError::into_inner);
        let work = |_| {
            let (mut piece, mut results) = (Vec::new(), Vec::new());
            loop {
                let mut state = lock();
                let (text, wanted, count) = &mut *state;
                if *wanted == 0 || text.is_finished() {
                    return results;
                }
                let (position, cut) = (*count, text.cut(cutting, &mut piece));
                *wanted = if cut.is_ok() { wanted.saturating_sub(piece.len()) } else { 0 };
                *count += 1;
                drop(state);
                let parsed = cut.and_then(|()| {
                    let parsed = checked(&piece).and_then(&parse);
                    Ok((parsed.map_err(|flaw| Failure::within(&piece, flaw))?, line_breaks(&piece)))
                });
                if parsed.is_err() {
                    lock().1 = 0;
                }
                results.push((position, parsed));
            }
        };
        let results = threads::map_if(!is_short, 0..threads::count(), work);
        let mut results: Vec<_> = results.into_iter().flatten().collect();
        results.sort_unstable_by_key(|&(position, _)| position);
        let numbered = results.into_iter().map(|(_, result)| {
            let (parsed, lines) = result.map_err(|failure| self.error(failure))?;
            self.line += lines;
            Ok((self.line - lines, parsed))
        });
        numbered.collect()
    }

    /// Moves the next whole records to `piece`.
    fn cut(&mut self, cutting: Cutting, piece: &mut Vec<u8>) -> Result<(), Failure> {
        let (mut wanted, most) = (cutting.piece_bytes + 1, cutting.piece_bytes + MAX_RECORD_BYTES);
        let end = loop {
            self.fill(wanted).map_err(Failure::Other)?;
            match piece_end(&self.pending, cutting, self.ended) {
                Ok(end) => break end,
                Err(Unfinished::Flawed(flaw)) => return Err(Failure::within(&self.pending, flaw)),
                Err(Unfinished::From(start)) if self.pending.len() > most => {
                    return Err(Failure::within(&self.pending, (start, too_long())));
                }
                Err(Unfinished::From(_)) => {
                    wanted = (2 * self.pending.len() - cutting.piece_bytes + 1).min(most + 1);
                }
            }
        };
        piece.clear();
        piece.extend(self.pending.drain(end..));
        std::mem::swap(piece, &mut self.pending);
        Ok(())
    }

    fn fill(&mut self, bytes: usize) -> Result<()> {
        self.cancel.check()?;
        while !self.ended && self.pending.len() < bytes {
            let more = self.decoding.append(&mut self.pending);
            self.ended = !more.map_err(|error| read_error(&self.path, error))?;
        }
        Ok(())
    }

    fn error(&self, failure: Failure) -> Error {
        match failure {
            Failure::AtLine(lines, problem) => Error::Data(format!(
                "{}, line {}: {problem}",
                self.path.display(),
                self.line + lines
            )),
            Failure::Other(error) => error,
        }
    }
}

fn too_long() -> String {
    let limit = MAX_RECORD_BYTES >> 20;
    format!("a row is longer than the limit of {limit} MB, or opens a quote that is never closed")
}

fn checked(piece: &[u8]) -> Result<&str, Flaw> {
    str::from_utf8(piece).map_err(|error| {
        let problem = "the text is not UTF-8 here; name its encoding with `--encoding`";
        (error.valid_up_to(), problem.into())
    })
}

/// Counts line endings of any of the three kinds.
pub(super) fn line_breaks(text: &[u8]) -> usize {
    let lone_returns = memchr_iter(b'\r', text).filter(|&at| text.get(at + 1) != Some(&b'\n'));
    memchr_iter(b'\n', text).count() + lone_returns.count()
}

/// Why a piece has no end.
enum Unfinished {
    /// What starts here needs more text.
    From(usize),
    Flawed(Flaw),
}

/// The first end of a record that is at least a piece into `text`.
fn piece_end(text: &[u8], cutting: Cutting, ended: bool) -> Result<usize, Unfinished> {
    let line_end = |from: usize| match text
        .get(from..)
        .and_then(|rest| memchr2(b'\n', b'\r', rest))
        .map(|at| from + at)
    {
        Some(at) if at + 1 < text.len() => {
            Ok(at + 1 + usize::from(text[at..].starts_with(b"\r\n")))
        }
        _ if ended => Ok(text.len()),
        _ => Err(Unfinished::From(from.min(text.len()))),
    };
    let (mut scanned, mut end) = (0, line_end(cutting.piece_bytes)?);
    while let Some(delimiter) = cutting.delimiter
        && let Some(found) = memchr(b'"', &text[scanned..end])
    {
        let quote = scanned + found;
        let before = text[..quote].iter().rfind(|&&byte| byte != b' ' || byte == delimiter);
        let opens = before.is_none_or(|byte| [delimiter, b'\n', b'\r'].contains(byte));
        scanned = if opens { quoted_end(text, quote, delimiter, ended)? } else { quote + 1 };
        if scanned >= end {
            end = line_end(scanned)?;
        }
    }
    Ok(end)
}

/// The position after the quote that closes the one at `open`.
fn quoted_end(text: &[u8], open: usize, delimiter: u8, ended: bool) -> Result<usize, Unfinished> {
    let unclosed =
        || Unfinished::Flawed((open, "a cell opens a quote that is never closed".into()));
    let mut end = open + 1;
    loop {
        let found = memchr(b'"', &text[end..]);
        end += found.ok_or_else(|| if ended { unclosed() } else { Unfinished::From(open) })? + 1;
        match text.get(end) {
            Some(b'"') => end += 1,
            // A stray quote would otherwise swallow every row up to the next one.
            Some(next)
                if ![delimiter, b'\n', b'\r', b' '].contains(next)
                    && line_breaks(&text[open..end]) > 0 =>
            {
                return Err(unclosed());
            }
            _ => return Ok(end),
        }
    }
}
