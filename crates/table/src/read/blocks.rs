//! Cuts text into blocks of whole records, so that threads can share it.

use std::ops::Range;
use std::path::Path;

use memchr::{memchr, memchr2};

use crate::Error;

/// Small enough that a block and what is parsed from it stay in cache.
pub(super) const BLOCK_BYTES: usize = 1 << 19;

/// A position in the text and what is wrong there.
pub(super) type Flaw = (usize, String);

pub(super) fn flaw_error(path: &Path, text: &str, (position, problem): Flaw) -> Error {
    let line = 1 + line_breaks(&text.as_bytes()[..position]);
    Error::Data(format!("{}, line {line}: {problem}", path.display()))
}

/// Counts line endings of any of the three kinds.
pub(super) fn line_breaks(text: &[u8]) -> usize {
    let breaks = memchr::memchr2_iter(b'\n', b'\r', text);
    breaks.filter(|&at| text[at] == b'\n' || text.get(at + 1) != Some(&b'\n')).count()
}

/// Cuts `text[start..]` at line endings. With a `delimiter`, those in quoted cells are passed over.
pub(super) fn cut(
    text: &[u8],
    start: usize,
    size: usize,
    delimiter: Option<u8>,
) -> Result<Vec<Range<usize>>, Flaw> {
    let line_end = |from: usize| match text.get(from..).and_then(|rest| memchr2(b'\n', b'\r', rest))
    {
        Some(at) => from + at + 1 + usize::from(text[from + at..].starts_with(b"\r\n")),
        None => text.len(),
    };
    let (mut blocks, mut block_start) = (Vec::new(), start);
    while block_start < text.len() {
        let (mut scanned, mut end) = (block_start, line_end(block_start + size));
        while let Some(delimiter) = delimiter
            && let Some(found) = memchr(b'"', &text[scanned..end])
        {
            let quote = scanned + found;
            let opens = quote == start || [delimiter, b'\n', b'\r'].contains(&text[quote - 1]);
            scanned = if opens { quoted_end(text, quote, delimiter)? } else { quote + 1 };
            if scanned >= end {
                end = line_end(scanned);
            }
        }
        if u32::try_from(end - block_start).is_err() {
            return Err((block_start, "a row is longer than the limit of 4 GB".into()));
        }
        blocks.push(block_start..end);
        block_start = end;
    }
    Ok(blocks)
}

/// The position after the quote that closes the one at `open`.
fn quoted_end(text: &[u8], open: usize, delimiter: u8) -> Result<usize, Flaw> {
    let unclosed = || (open, "a cell opens a quote that is never closed".to_owned());
    let mut end = open + 1;
    loop {
        end += memchr(b'"', &text[end..]).ok_or_else(unclosed)? + 1;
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
