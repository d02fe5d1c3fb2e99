//! A model of a table in the model file.

use std::path::Path;
use std::sync::Arc;

use sapwood_boost::Ending;
use sapwood_ops::CustomOp;

use super::dense::MixtureMessage;
use super::ops::WithOpsMessage;
use super::signature::SignatureMessage;
use super::training::{
    CurveMessage, ParameterMessage, decode_calibration, decode_params, encode_calibration,
    encode_params,
};
use super::trees::EnsembleMessage;
use super::{Codes, Content, Decoded, Fault, load, open, required, seal, search, store};
use crate::dense::Dense;
use crate::model::Record;
use crate::{Error, Model, Result};

const ENDINGS: Codes<Ending> =
    Codes(&[Ending::Completed, Ending::EarlyStopping, Ending::TimeBudget, Ending::Interrupted]);

#[derive(Clone, PartialEq, prost::Message)]
pub(super) struct ModelMessage {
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

impl Model {
    /// Reads and validates a model file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        load(path.as_ref(), |bytes| decode(bytes, &[]))
    }

    /// Validates the contents of a model file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::from_bytes_with(bytes, &[])
    }

    /// [`Self::from_bytes`] for a model with ops of the caller's own, given its
    /// [`Self::custom_ops`].
    pub fn from_bytes_with(bytes: &[u8], customs: &[Arc<dyn CustomOp>]) -> Result<Self> {
        decode(bytes, customs).map_err(|fault| Error::ModelFile { path: None, fault })
    }

    /// Writes the model file. Whatever goes wrong, `path` holds the old file or the whole new one.
    /// A model with a custom op is refused.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        if let Some(name) = self.custom_ops().next().map(|custom| custom.name()) {
            return Err(Error::Data(format!(
                "the model cannot be saved, since a file cannot hold the code of its custom op `{name}`"
            )));
        }
        store(path.as_ref(), &self.to_bytes())
    }

    /// The contents of the model file. Of a custom op they hold only the name, so that they then
    /// need [`Self::from_bytes_with`].
    pub fn to_bytes(&self) -> Vec<u8> {
        encode(self)
    }
}

fn encode(model: &Model) -> Vec<u8> {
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
        Some(ops) => Content::WithOps(WithOpsMessage::new(message, ops).into()),
        None => Content::Model(message.into()),
    })
}

fn decode(bytes: &[u8], customs: &[Arc<dyn CustomOp>]) -> Decoded<Model> {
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
