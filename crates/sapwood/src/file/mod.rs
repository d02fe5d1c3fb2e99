//! The model file, and the checkpoint that shares its form: a header, then a protobuf message.
//!
//! Tags and codes in these modules are permanent. A field that readers may pass over can be added
//! freely; a new kind of anything gets a new code, which older readers refuse.

mod dense;
mod derived;
mod frame;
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

use dense::MixtureMessage;
pub use frame::FORMAT_VERSION;
use prost::Message;
use retriever::RetrieverMessage;
pub(crate) use retriever::{decode_retriever, encode_retriever, holds_retriever};
use sapwood_boost::{Ending, Ensemble, Snapshot};
use signature::SignatureMessage;
pub(crate) use training::Identity;
use training::{
    CheckpointMessage, CurveMessage, ParameterMessage, decode_calibration, decode_params,
    encode_calibration, encode_params,
};
use trees::EnsembleMessage;

use crate::Model;
use crate::dense::Dense;
use crate::model::Record;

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

const ENDINGS: Codes<Ending> =
    Codes(&[Ending::Completed, Ending::EarlyStopping, Ending::TimeBudget, Ending::Interrupted]);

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

#[derive(Clone, PartialEq, Message)]
struct ModelMessage {
    #[prost(message, optional, tag = "1")]
    signature: Option<SignatureMessage>,
    #[prost(message, repeated, tag = "2")]
    given_params: Vec<ParameterMessage>,
    #[prost(message, repeated, tag = "3")]
    effective_params: Vec<ParameterMessage>,
    #[prost(message, repeated, tag = "4")]
    history: Vec<CurveMessage>,
    #[prost(uint32, tag = "5")]
    ending: u32,
    #[prost(double, repeated, tag = "6")]
    margins: Vec<f64>,
    #[prost(bool, tag = "7")]
    has_custom_loss: bool,
    #[prost(bool, tag = "8")]
    is_maximised: bool,
    #[prost(message, repeated, tag = "13")]
    candidates: Vec<search::ReportMessage>,
    #[prost(string, repeated, tag = "12")]
    validation_names: Vec<String>,
    #[prost(oneof = "Learner", tags = "16, 20")]
    learner: Option<Learner>,
}

/// Other ways to score a table's rows take further tags.
#[derive(Clone, PartialEq, prost::Oneof)]
enum Learner {
    #[prost(message, tag = "16")]
    Trees(EnsembleMessage),
    #[prost(message, tag = "20")]
    Mixture(MixtureMessage),
}

/// Reads as much of a file as its header asks for, so that a large foreign one is refused at once.
pub(crate) fn read(path: &Path) -> io::Result<Vec<u8>> {
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    file.by_ref().take(frame::HEADER_BYTES as u64).read_to_end(&mut bytes)?;
    if let Ok(header) = frame::Header::read(&bytes) {
        file.take(header.length.saturating_add(1)).read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}

/// Refuses to write what could not be read.
pub(crate) fn check_size(bytes: &[u8]) -> Result<(), Fault> {
    frame::Header::read(bytes).map(drop)
}

fn seal(content: Content) -> Vec<u8> {
    frame::seal(&FileMessage { content: Some(content) })
}

fn open(bytes: &[u8]) -> Decoded<Content> {
    frame::open::<FileMessage>(bytes)?.content.ok_or_else(|| Fault::unknown("kind of model"))
}

pub(crate) fn encode_model(model: &Model) -> Vec<u8> {
    let message = ModelMessage {
        validation_names: model.record().validation_names.clone(),
        signature: Some(SignatureMessage::new(model.signature())),
        given_params: encode_params(model.params()),
        effective_params: encode_params(model.effective_params()),
        history: model.history().iter().map(CurveMessage::new).collect(),
        ending: ENDINGS.code(model.ending()),
        margins: encode_calibration(model.calibration.as_deref()),
        has_custom_loss: model.has_custom_loss(),
        is_maximised: model.record().is_maximised,
        candidates: model.candidates().iter().map(search::ReportMessage::new).collect(),
        learner: Some(match (EnsembleMessage::new(model.ensemble()), model.dense_members()) {
            (trees, []) => Learner::Trees(trees),
            (trees, _) => Learner::Mixture(MixtureMessage::new(trees, &model.dense)),
        }),
    };
    seal(match &model.signature().ops {
        Some(ops) => Content::WithOps(ops::WithOpsMessage::new(message, ops).into()),
        None => Content::Model(message.into()),
    })
}

pub(crate) fn decode_model(bytes: &[u8]) -> Decoded<Model> {
    decode_model_with(bytes, &[])
}

pub(crate) fn decode_model_with(
    bytes: &[u8],
    customs: &[std::sync::Arc<dyn crate::ops::CustomOp>],
) -> Decoded<Model> {
    let (message, ops) = match open(bytes)? {
        Content::Model(message) => (*message, None),
        Content::WithOps(message) => message.decode(customs).map(|it| (it.0, Some(it.1.into())))?,
        Content::Checkpoint(_) => return Err(Fault::Checkpoint),
        Content::Retriever(_) => return Err(Fault::Retriever),
    };
    let mut signature = required(message.signature, "schema")?.decode()?;
    signature.ops = ops;
    let (ensemble, dense) = match message.learner.ok_or_else(|| Fault::unknown("kind of model"))? {
        Learner::Trees(trees) => (trees.decode()?, Dense::default()),
        Learner::Mixture(mixture) => mixture.decode()?,
    };
    let record = Record {
        history: message.history.into_iter().map(CurveMessage::decode).collect(),
        ending: ENDINGS.value(message.ending, "kind of ending")?,
        has_custom_loss: message.has_custom_loss,
        is_maximised: message.is_maximised,
        validation_names: message.validation_names,
        candidates: search::decode_candidates(message.candidates),
        ..Record::new(decode_params(message.given_params)?)
            .with(decode_params(message.effective_params)?)
    };
    signature.check(&ensemble, &record.effective).map_err(Fault::damaged)?;
    let calibration = decode_calibration(message.margins)?;
    let model = Model::new(signature, ensemble, record).with_calibration(calibration);
    model.with_checked_dense(dense).map_err(Fault::damaged)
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
