//! Splits delimited text into records and cells.
//!
//! It reads as the `csv` crate does, against which it is tested, except that spaces may come before
//! an opening quote. It looks at 64 bytes at a time, where that crate takes a step for each.

use memchr::memchr;

use super::pieces::line_breaks;

const WINDOW: usize = 64;

/// A cell, as the start of a longer text so that it can be copied in one move of fixed size.
#[derive(Clone, Copy)]
pub(super) struct Cell<'t> {
    from: &'t [u8],
    length: usize,
}

impl<'t> Cell<'t> {
    pub fn bytes(self) -> &'t [u8] {
        &self.from[..self.length]
    }

    pub fn is_blank(self) -> bool {
        self.bytes().iter().all(u8::is_ascii_whitespace)
    }

    #[inline(always)]
    pub fn append_to(self, text: &mut Vec<u8>) {
        match self.from.first_chunk::<32>() {
            Some(chunk) if self.length <= chunk.len() => {
                let end = text.len() + self.length;
                text.extend_from_slice(chunk);
                text.truncate(end);
            }
            _ => text.extend_from_slice(self.bytes()),
        }
    }
}

pub(super) struct Records<'t> {
    text: &'t [u8],
    delimiter: u8,
    /// Where the next cell starts, and after how many line endings.
    pub position: usize,
    pub line: usize,
    /// A bit for each delimiter and line ending not yet passed, in the window that ends here.
    marks: u64,
    window_end: usize,
    unquoted: Vec<u8>,
}

impl<'t> Records<'t> {
    pub fn new(text: &'t [u8], delimiter: u8) -> Self {
        Self {
            text,
            delimiter,
            position: 0,
            line: 0,
            marks: 0,
            window_end: 0,
            unquoted: Vec::new(),
        }
    }

    /// Moves over line endings, and returns whether a record follows.
    #[inline]
    pub fn has_more(&mut self) -> bool {
        loop {
            match self.text.get(self.position) {
                Some(b'\r') if self.text.get(self.position + 1) == Some(&b'\n') => {}
                Some(b'\n' | b'\r') => self.line += 1,
                next => return next.is_some(),
            }
            self.position += 1;
        }
    }

    /// Gives `visit` each cell of a record with its position, and returns their number.
    #[inline]
    pub fn read(&mut self, mut visit: impl FnMut(usize, Cell<'_>)) -> usize {
        let (mut start, mut count) = (self.position, 0);
        loop {
            let from = &self.text[start..];
            let quote = if let [b'"' | b' ', ..] = from { self.opening_quote(start) } else { None };
            let (end, cell) = match quote {
                None => {
                    let end = self.next_mark(start);
                    (end, Cell { from, length: end - start })
                }
                Some(quote) => self.quoted(quote),
            };
            visit(count, cell);
            count += 1;
            if self.text.get(end) != Some(&self.delimiter) {
                self.position = end;
                return count;
            }
            start = end + 1;
        }
    }

    /// The next record's cells.
    pub fn next_cells(&mut self, most: usize) -> Option<Vec<String>> {
        self.has_more().then(|| {
            let mut cells = Vec::new();
            self.read(|position, cell| {
                cells.extend(
                    (position < most).then(|| String::from_utf8_lossy(cell.bytes()).into()),
                );
            });
            cells
        })
    }

    fn opening_quote(&self, start: usize) -> Option<usize> {
        let is_padding = |byte: &&u8| **byte == b' ' && self.delimiter != b' ';
        let quote = start + self.text[start..].iter().take_while(is_padding).count();
        (self.text.get(quote) == Some(&b'"')).then_some(quote)
    }

    /// The end of the cell that opens with this quote, and its content.
    fn quoted(&mut self, quote: usize) -> (usize, Cell<'_>) {
        let (text, mut start) = (self.text, quote + 1);
        self.unquoted.clear();
        let close = loop {
            let close = memchr(b'"', &text[start..]).map_or(text.len(), |found| start + found);
            if text.get(close + 1) != Some(&b'"') {
                break close;
            }
            self.unquoted.extend_from_slice(&text[start..=close]);
            start = close + 2;
        };
        let mut end = self.next_mark(quote);
        if end < close {
            self.line += line_breaks(&text[end..close]);
            end = self.next_mark(close);
        }
        if self.unquoted.is_empty() && end <= close + 1 {
            return (end, Cell { from: &text[start..], length: close - start });
        }
        self.unquoted.extend_from_slice(&text[start..close]);
        self.unquoted.extend_from_slice(&text[end.min(close + 1)..end]);
        (end, Cell { from: &self.unquoted, length: self.unquoted.len() })
    }

    /// The first delimiter or line ending from here on, or else the end of the text.
    #[inline(always)]
    fn next_mark(&mut self, from: usize) -> usize {
        loop {
            while self.marks == 0 {
                let start = self.window_end.max(from);
                if start >= self.text.len() {
                    return self.text.len();
                }
                (self.marks, self.window_end) =
                    (marks(&self.text[start..], self.delimiter), start + WINDOW);
            }
            let mark = self.window_end + self.marks.trailing_zeros() as usize - WINDOW;
            self.marks &= self.marks - 1;
            if mark >= from {
                return mark;
            }
        }
    }
}

/// A bit for each delimiter and line ending in the window that `text` starts with.
#[inline]
fn marks(text: &[u8], delimiter: u8) -> u64 {
    let is_mark = |byte: u8| (byte == delimiter) | (byte == b'\n') | (byte == b'\r');
    let Some(window) = text.first_chunk::<WINDOW>() else {
        return text.iter().rfold(0, |marks, &byte| marks << 1 | u64::from(is_mark(byte)));
    };
    // The compiler vectorises the comparisons, and a product gathers eight results in its top byte.
    let flags = window.map(|byte| u8::from(is_mark(byte)));
    let gathered =
        |flags: &[u8; 8]| u64::from_le_bytes(*flags).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.as_chunks().0.iter().rfold(0, |marks, flags| marks << 8 | gathered(flags))
}

#[cfg(test)]
mod tests {
    use sapwood_core::random::{Key, Purpose};

    use super::*;

    #[test]
    fn random_text_splits_as_the_csv_crate_has_it() {
        let key = Key::new(7, Purpose::BinSample);
        for case in 0..2_000_u64 {
            let alphabet: &[u8] =
                if case % 2 == 0 { b"ab,\"\n\r" } else { b"abcdefghijklmnop,\"\n" };
            let letter =
                |at| alphabet[(key.uniform(case << 8 | at) * alphabet.len() as f64) as usize];
            let text: Vec<u8> = (0..case % 200).map(letter).collect();
            let mut builder = csv::ReaderBuilder::new();
            let mut records = Records::new(&text, b',');
            for expected in
                builder.has_headers(false).flexible(true).from_reader(&text[..]).records()
            {
                assert_eq!(expected.unwrap(), records.next_cells(usize::MAX).unwrap());
            }
            assert!(!records.has_more());
            assert_eq!(records.line, line_breaks(&text));
        }
    }
}
