//! A retriever in the model file.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use sapwood_retrieval::{ModelMessage, Settings};

use super::signature::LevelsMessage;
use super::{Content, Decoded, Fault, frame, load, open, required, seal, store};
use crate::retriever::{EventColumns, Retriever, Training};
use crate::{Error, Result};

#[derive(Clone, PartialEq, prost::Message)]
pub(super) struct RetrieverMessage {
    /// By the ranks of their leaves.
    #[prost(message, optional, tag = "1")]
    items: Option<LevelsMessage>,
    #[prost(string, tag = "2")]
    user_column: String,
    #[prost(string, tag = "3")]
    item_column: String,
    #[prost(string, optional, tag = "4")]
    time_column: Option<String>,
    #[prost(uint64, tag = "5")]
    users: u64,
    #[prost(uint64, tag = "6")]
    events: u64,
    #[prost(double, repeated, tag = "7")]
    held_out_ranks: Vec<f64>,
    #[prost(uint32, optional, tag = "8")]
    branch: Option<u32>,
    #[prost(uint64, tag = "9")]
    max_rounds: u64,
    #[prost(uint64, tag = "10")]
    seed: u64,
    /// Another kind of scorer takes another tag, and leaves this one out.
    #[prost(message, optional, tag = "16")]
    model: Option<ModelMessage>,
}

impl Retriever {
    /// Reads and validates a model file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        load(path.as_ref(), decode)
    }

    /// Whether a file says that it holds a retriever. Only its first bytes are read.
    pub fn is_in(path: impl AsRef<Path>) -> bool {
        // How protobuf starts the field of `Content::Retriever`.
        const FIELD_KEY: u8 = 3 << 3 | 2;
        let (path, mut start) = (path.as_ref(), [0; frame::HEADER_BYTES + 1]);
        // Only a plain file is looked into, since what is read from a pipe is gone.
        let is_read =
            path.is_file() && File::open(path).and_then(|mut it| it.read_exact(&mut start)).is_ok();
        is_read && frame::Header::read(&start).is_ok() && start[frame::HEADER_BYTES] == FIELD_KEY
    }

    /// Validates the contents of a model file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        decode(bytes).map_err(|fault| Error::ModelFile { path: None, fault })
    }

    /// Writes the model file. Whatever goes wrong, `path` holds the old file or the whole new one.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        store(path.as_ref(), &self.to_bytes())
    }

    /// The contents of the model file.
    pub fn to_bytes(&self) -> Vec<u8> {
        encode(self)
    }
}

fn encode(retriever: &Retriever) -> Vec<u8> {
    let Training { columns, settings, users, events, held_out_ranks } =
        retriever.training().clone();
    seal(Content::Retriever(Box::new(RetrieverMessage {
        items: Some(LevelsMessage::new(&retriever.items)),
        user_column: columns.user,
        item_column: columns.item,
        time_column: columns.time,
        users: users as u64,
        events: events as u64,
        held_out_ranks,
        branch: settings.branch.map(|branch| branch as u32),
        max_rounds: settings.max_rounds as u64,
        seed: settings.random_state,
        model: Some(ModelMessage::new(&retriever.model)),
    })))
}

fn decode(bytes: &[u8]) -> Decoded<Retriever> {
    let Content::Retriever(message) = open(bytes)? else { return Err(Fault::NotRetriever) };
    let model = message.model.ok_or_else(|| Fault::unknown("kind of retriever"))?;
    let model = model.decode().map_err(Fault::damaged)?;
    let items = required(message.items, "items")?.decode()?;
    if items.len() != model.users().len() {
        return Err(Fault::damaged("its items do not match its tree"));
    }
    let training = Training {
        columns: EventColumns {
            user: message.user_column,
            item: message.item_column,
            time: message.time_column,
        },
        settings: Settings {
            branch: message.branch.map(|branch| branch as usize),
            max_rounds: message.max_rounds as usize,
            repeats: model.repeats(),
            random_state: message.seed,
        },
        users: message.users as usize,
        events: message.events as usize,
        held_out_ranks: message.held_out_ranks,
    };
    Ok(Retriever::new(model, items, training))
}
