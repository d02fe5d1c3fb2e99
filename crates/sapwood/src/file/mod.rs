//! The model file, and the checkpoint that shares its form: a header, then a protobuf message.
//!
//! Tags and codes in these modules are permanent. A field that readers may pass over can be added
//! freely; a new kind of anything gets a new code, which older readers refuse.

mod dense;
mod derived;
mod frame;
mod model;
mod ops;
mod retriever;
pub(crate) mod search;
mod signature;
mod training;
mod trees;

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

pub use frame::FORMAT_VERSION;
use model::ModelMessage;
use prost::Message;
use retriever::RetrieverMessage;
use sapwood_boost::{Ensemble, Snapshot};
use training::CheckpointMessage;
pub(crate) use training::Identity;
use trees::EnsembleMessage;

use crate::save::save;
use crate::{Error, Result};

/// Why bytes are not a usable model. Each message follows the file's name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Fault {
    /// There are no bytes.
    #[error("is empty")]
    Empty,
    /// They do not start with the magic.
    #[error("is not a Sapwood model file; another library's model must be imported or converted")]
    Foreign,
    /// They were to be imported, but hold no model of another library that can be.
    #[error(transparent)]
    Import(crate::ImportFault),
    /// They end before the length in the header.
    #[error("is cut off")]
    CutOff,
    /// They have this format version, which is above [`FORMAT_VERSION`].
    #[error(
        "has format version {0}, but this release reads up to version {FORMAT_VERSION}; \
         upgrade Sapwood"
    )]
    NewerVersion(u32),
    /// They are whole, but hold something that only a later release knows.
    #[error("holds a {0} that this release does not know; upgrade Sapwood")]
    Unknown(String),
    /// They fail their checksum, or describe something that makes no sense.
    #[error("is damaged: {0}")]
    Damaged(String),
    /// They hold a model with this op of the caller's own, but not its code.
    #[error("needs the code of its custom op `{0}`")]
    CustomOp(String),
    /// They are longer than any release reads.
    #[error("is larger than the limit of 4 GB")]
    TooLarge,
    /// They hold a checkpoint.
    #[error("is a checkpoint, not a model; run its fit again to finish it")]
    Checkpoint,
    /// They hold a retriever, where a model of a table is needed.
    #[error("is a retriever, not a model of a table; use `sapwood retriever recommend`")]
    Retriever,
    /// They hold something else, where a retriever is needed.
    #[error("is not a retriever; `sapwood inspect` says what it is")]
    NotRetriever,
}

impl Fault {
    pub(crate) fn damaged(reason: impl Display) -> Self {
        Self::Damaged(reason.to_string())
    }

    fn unknown(what: impl Into<String>) -> Self {
        Self::Unknown(what.into())
    }
}

type Decoded<T> = Result<T, Fault>;

fn required<T>(part: Option<T>, name: &str) -> Decoded<T> {
    part.ok_or_else(|| Fault::damaged(format!("it has no {name}")))
}

/// The variants of an enum, stored as their positions here. New ones go at the end.
struct Codes<T: 'static>(&'static [T]);

impl<T: Copy + PartialEq> Codes<T> {
    fn code(&self, value: T) -> u32 {
        self.0.iter().position(|&known| known == value).expect("every variant has a code") as u32
    }

    fn value(&self, code: u32, what: &str) -> Decoded<T> {
        self.0.get(code as usize).copied().ok_or_else(|| Fault::unknown(what))
    }
}

#[derive(Clone, PartialEq, Message)]
struct FileMessage {
    #[prost(oneof = "Content", tags = "1, 2, 3, 8")]
    content: Option<Content>,
}

/// Other kinds of model, such as retrievers, take further tags.
#[derive(Clone, PartialEq, prost::Oneof)]
enum Content {
    #[prost(message, boxed, tag = "1")]
    Model(Box<ModelMessage>),
    #[prost(message, boxed, tag = "2")]
    Checkpoint(Box<CheckpointMessage>),
    #[prost(message, boxed, tag = "3")]
    Retriever(Box<RetrieverMessage>),
    #[prost(message, boxed, tag = "8")]
    WithOps(Box<ops::WithOpsMessage>),
}

/// Reads as much of a file as its header asks for, so that a large foreign one is refused at once.
pub(crate) fn read(path: &Path) -> io::Result<Vec<u8>> {
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    file.by_ref().take(frame::HEADER_BYTES as u64).read_to_end(&mut bytes)?;
    if let Ok(header) = frame::Header::read(&bytes) {
        bytes.try_reserve(header.length.min(file.metadata()?.len()) as usize + 1)?;
        file.take(header.length.saturating_add(1)).read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}

fn load<T>(path: &Path, decode: impl FnOnce(&[u8]) -> Decoded<T>) -> Result<T> {
    let bytes = read(path).map_err(Error::io(path))?;
    decode(&bytes).map_err(|fault| Error::ModelFile { path: Some(path.into()), fault })
}

/// Refuses to write what would be too large to read.
fn store(path: &Path, bytes: &[u8]) -> Result<()> {
    frame::Header::read(bytes).map_err(|fault| Error::Data(format!("the model {fault}")))?;
    save(path, bytes)
}

/// Whether bytes start as no file of Sapwood's does.
pub(crate) fn is_foreign(start: &[u8]) -> bool {
    matches!(frame::Header::read(start), Err(Fault::Foreign))
}

fn seal(content: Content) -> Vec<u8> {
    frame::seal(&FileMessage { content: Some(content) })
}

fn open(bytes: &[u8]) -> Decoded<Content> {
    frame::open::<FileMessage>(bytes)?.content.ok_or_else(|| Fault::unknown("kind of model"))
}

pub(crate) fn encode_ensemble(ensemble: &Ensemble) -> Vec<u8> {
    EnsembleMessage::new(ensemble).encode_to_vec()
}

pub(crate) fn encode_checkpoint(identity: &Identity, snapshot: &Snapshot) -> Vec<u8> {
    seal(Content::Checkpoint(Box::new(CheckpointMessage::new(identity, snapshot))))
}

/// The snapshot's ensemble has yet to be validated.
pub(crate) fn decode_checkpoint(bytes: &[u8]) -> Decoded<(Identity, Snapshot)> {
    match open(bytes)? {
        Content::Checkpoint(message) => message.decode(),
        _ => Err(Fault::damaged("it holds a finished model")),
    }
}
