//! The header that tells a whole, undamaged Sapwood file from anything else.

use super::{Decoded, Fault};

/// The first byte is not ASCII, so that no tool takes the file for text.
const MAGIC: [u8; 8] = *b"\x89SAPWOOD";

/// Raised only for a change that an older reader would misread. Every earlier one stays readable.
pub const FORMAT_VERSION: u32 = 1;

const MAX_BYTES: u64 = 4 << 30;

/// Magic, version, payload length and the payload's CRC-32.
pub(super) const HEADER_BYTES: usize = 8 + 4 + 8 + 4;

/// Puts the header before a message.
pub(super) fn seal(message: &impl prost::Message) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(HEADER_BYTES + message.encoded_len());
    bytes.resize(HEADER_BYTES, 0);
    message.encode(&mut bytes).expect("a vector has room for any message");
    let (header, payload) = bytes.split_at_mut(HEADER_BYTES);
    let version = FORMAT_VERSION.to_le_bytes();
    let length = (payload.len() as u64).to_le_bytes();
    let checksum = crc32fast::hash(payload).to_le_bytes();
    header.copy_from_slice(&[&MAGIC[..], &version, &length, &checksum].concat());
    bytes
}

/// What the header says of the payload.
pub(super) struct Header {
    pub(super) length: u64,
    checksum: u32,
}

impl Header {
    pub(super) fn read(bytes: &[u8]) -> Decoded<Self> {
        if bytes.is_empty() {
            return Err(Fault::Empty);
        }
        if !bytes.iter().zip(MAGIC).all(|(&byte, expected)| byte == expected) {
            return Err(Fault::Foreign);
        }
        let fields = || {
            let (version, rest) = bytes.get(MAGIC.len()..)?.split_first_chunk()?;
            let (length, rest) = rest.split_first_chunk()?;
            let checksum = u32::from_le_bytes(*rest.first_chunk()?);
            Some((
                u32::from_le_bytes(*version),
                Self { length: u64::from_le_bytes(*length), checksum },
            ))
        };
        match fields().ok_or(Fault::CutOff)? {
            (1..=FORMAT_VERSION, Self { length: MAX_BYTES.., .. }) => Err(Fault::TooLarge),
            (1..=FORMAT_VERSION, header) => Ok(header),
            (0, _) => Err(Fault::damaged("its format version is 0")),
            (newer, _) => Err(Fault::NewerVersion(newer)),
        }
    }
}

/// Checks the header and decodes the message after it.
pub(super) fn open<M: prost::Message + Default>(bytes: &[u8]) -> Decoded<M> {
    let header = Header::read(bytes)?;
    let payload = &bytes[HEADER_BYTES..];
    if (payload.len() as u64) < header.length {
        return Err(Fault::CutOff);
    }
    if payload.len() as u64 > header.length {
        return Err(Fault::damaged("it goes on after its end"));
    }
    if crc32fast::hash(payload) != header.checksum {
        return Err(Fault::damaged("its checksum does not match"));
    }
    M::decode(payload).map_err(Fault::damaged)
}
