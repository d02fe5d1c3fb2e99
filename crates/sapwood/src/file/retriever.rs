//! A retriever in the model file.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use sapwood_retrieval::{ModelMessage, Settings};

use super::signature::LevelsMessage;
use super::{Content, Decoded, Fault, frame, open, required, seal};
use crate::retriever::{EventColumns, Retriever, Training};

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

/// Only a plain file is looked into, since what is read from a pipe is gone.
pub(crate) fn holds_retriever(path: &Path) -> bool {
    // How protobuf starts the field of `Content::Retriever`.
    const FIELD_KEY: u8 = 3 << 3 | 2;
    let mut start = [0; frame::HEADER_BYTES + 1];
    let is_read =
        path.is_file() && File::open(path).and_then(|mut it| it.read_exact(&mut start)).is_ok();
    is_read && frame::Header::read(&start).is_ok() && start[frame::HEADER_BYTES] == FIELD_KEY
}

pub(crate) fn encode_retriever(retriever: &Retriever) -> Vec<u8> {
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
        seed: settings.seed,
        model: Some(ModelMessage::new(&retriever.model)),
    })))
}

pub(crate) fn decode_retriever(bytes: &[u8]) -> Decoded<Retriever> {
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
            seed: message.seed,
        },
        users: message.users as usize,
        events: message.events as usize,
        held_out_ranks: message.held_out_ranks,
    };
    Ok(Retriever::new(model, items, training))
}
