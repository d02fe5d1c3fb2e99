//! A stream of bytes as UTF-8.

use std::io::{self, ErrorKind, Read};

use encoding_rs::{Decoder, Encoding, UTF_8};

/// Reads have this one size, so the encoding is always told from the same bytes.
const READ_BYTES: usize = 1 << 16;

/// How much more is looked at, after the first read that is not ASCII, to tell the encoding.
const SAMPLE_BYTES: usize = 1 << 18;

enum State {
    /// Every encoding that can be told would have given the same text so far.
    Ascii,
    /// The bytes are passed on unchecked.
    Utf8,
    Other(Decoder),
}

pub(super) struct Decoding {
    reader: Box<dyn Read + Send>,
    state: State,
}

impl Decoding {
    pub fn new(reader: Box<dyn Read + Send>, encoding: Option<&str>) -> io::Result<Self> {
        Ok(Self { reader, state: encoding.map_or(Ok(State::Ascii), state)? })
    }

    /// Appends some text, and returns whether more may follow.
    pub fn append(&mut self, text: &mut Vec<u8>) -> io::Result<bool> {
        let start = text.len();
        let mut more = self.read(text, READ_BYTES)?;
        if matches!(self.state, State::Ascii) && !text[start..].is_ascii() {
            more = more && self.read(text, SAMPLE_BYTES)?;
            let sample = &text[start..];
            // A sample that ends within a character would not count as UTF-8.
            let end = sample.iter().rposition(u8::is_ascii).filter(|_| more);
            self.state =
                state(csv_nose::detect_encoding(&sample[..end.unwrap_or(sample.len())]).name)?;
        }
        if let State::Other(decoder) = &mut self.state {
            let room = decoder.max_utf8_buffer_length(text.len() - start);
            let mut decoded = String::with_capacity(room.expect("a read is short"));
            _ = decoder.decode_to_string(&text[start..], &mut decoded, !more);
            text.truncate(start);
            text.extend_from_slice(decoded.as_bytes());
        }
        Ok(more)
    }

    /// Appends `count` bytes, and returns whether there were that many.
    fn read(&mut self, bytes: &mut Vec<u8>, count: usize) -> io::Result<bool> {
        let mut end = bytes.len();
        bytes.resize(end + count, 0);
        while end < bytes.len() {
            match self.reader.read(&mut bytes[end..]) {
                Ok(0) => {
                    bytes.truncate(end);
                    return Ok(false);
                }
                Ok(read) => end += read,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(true)
    }
}

fn state(label: &str) -> io::Result<State> {
    match Encoding::for_label_no_replacement(label.as_bytes()) {
        Some(encoding) if encoding == UTF_8 => Ok(State::Utf8),
        Some(encoding) => Ok(State::Other(encoding.new_decoder())),
        None => Err(io::Error::new(
            ErrorKind::InvalidData,
            format!("`{label}` is not an encoding, as utf-8, utf-16le and windows-1252 are"),
        )),
    }
}
