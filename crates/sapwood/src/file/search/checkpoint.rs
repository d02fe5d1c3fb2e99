//! A search's state and its members, each in a file of its own.

use std::collections::BTreeSet;

use sapwood_boost::Value;
use sapwood_search::{Chosen, Member, Mixture, ReplayEntry, State};

use super::{MatrixMessage, ReportMessage, SearchMessage, TrainedMessage, each};
use crate::Result;
use crate::file::training::ValueMessage;
use crate::file::{Decoded, Fault, frame, required};

#[derive(Clone, PartialEq, prost::Message)]
struct WeightsMessage {
    #[prost(string, repeated, tag = "1")]
    members: Vec<String>,
    #[prost(message, optional, tag = "2")]
    weights: Option<MatrixMessage>,
    #[prost(double, repeated, tag = "3")]
    bias: Vec<f64>,
}

impl WeightsMessage {
    fn new(Mixture { members, weights, bias }: &Mixture) -> Self {
        Self {
            members: members.clone(),
            weights: Some(MatrixMessage::new(weights)),
            bias: bias.clone(),
        }
    }

    fn decode(self) -> Decoded<Mixture> {
        let weights = required(self.weights, "weights")?.decode()?;
        Ok(Mixture { members: self.members, weights, bias: self.bias })
    }
}

#[derive(Clone, PartialEq, prost::Message)]
pub(super) struct MemberMessage {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(message, optional, tag = "2")]
    trained: Option<TrainedMessage>,
    #[prost(message, optional, tag = "3")]
    base: Option<WeightsMessage>,
}

pub(crate) fn encode_member(name: &str, Member { trained, base }: &Member) -> Result<Vec<u8>> {
    let member = MemberMessage {
        name: name.into(),
        trained: Some(TrainedMessage::new(trained)?),
        base: base.as_ref().map(WeightsMessage::new),
    };
    Ok(frame::seal(&SearchMessage { member: Some(member), ..SearchMessage::default() }))
}

pub(crate) fn decode_member(bytes: &[u8]) -> Decoded<(String, Member)> {
    let member = required(frame::open::<SearchMessage>(bytes)?.member, "member")?;
    let trained = required(member.trained, "models")?.decode()?;
    Ok((
        member.name,
        Member { trained, base: member.base.map(WeightsMessage::decode).transpose()? },
    ))
}

#[derive(Clone, PartialEq, prost::Message)]
pub(super) struct StateMessage {
    #[prost(fixed64, tag = "1")]
    data_hash: u64,
    #[prost(string, repeated, tag = "2")]
    setting_names: Vec<String>,
    #[prost(message, repeated, tag = "3")]
    setting_values: Vec<ValueMessage>,
    #[prost(message, repeated, tag = "4")]
    reports: Vec<ReportMessage>,
    #[prost(message, repeated, tag = "5")]
    replay: Vec<ValueMessage>,
    #[prost(double, repeated, tag = "6")]
    history: Vec<f64>,
    #[prost(uint64, repeated, tag = "7")]
    member_files: Vec<u64>,
    #[prost(message, optional, tag = "8")]
    chosen: Option<WeightsMessage>,
    #[prost(string, tag = "9")]
    ensembler: String,
    #[prost(double, tag = "10")]
    average: f64,
    #[prost(double, optional, tag = "11")]
    unit: Option<f64>,
    #[prost(uint32, tag = "12")]
    folds: u32,
}

/// What a search must share with a checkpoint to resume from it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Identity {
    pub(crate) data_hash: u64,
    pub(crate) folds: usize,
    pub(crate) settings: Vec<(String, Value)>,
}

/// Without the members, which have the files with these numbers.
pub(crate) fn encode_state(identity: &Identity, state: &State, files: &BTreeSet<usize>) -> Vec<u8> {
    let chosen = state.chosen.as_ref();
    let state = StateMessage {
        data_hash: identity.data_hash,
        setting_names: identity.settings.iter().map(|(name, _)| name.clone()).collect(),
        setting_values: identity.settings.iter().map(|(_, it)| ValueMessage::new(it)).collect(),
        reports: state.reports.iter().map(ReportMessage::new).collect(),
        replay: state.replay.iter().map(|entry| ValueMessage::new(&entry.to_value())).collect(),
        history: state.history.clone(),
        member_files: files.iter().map(|&file| file as u64).collect(),
        chosen: chosen.map(|chosen| WeightsMessage::new(&chosen.mixture)),
        ensembler: chosen.map(|chosen| chosen.ensembler.clone()).unwrap_or_default(),
        average: chosen.map_or(0.0, |chosen| chosen.average),
        unit: state.unit,
        folds: identity.folds as u32,
    };
    frame::seal(&SearchMessage { state: Some(state), ..SearchMessage::default() })
}

pub(crate) fn decode_state(bytes: &[u8]) -> Decoded<(Identity, State, Vec<usize>)> {
    let message = required(frame::open::<SearchMessage>(bytes)?.state, "state of a search")?;
    let values = each(message.setting_values, ValueMessage::decode)?;
    let settings = message.setting_names.into_iter().zip(values).collect();
    let entry = |it: ValueMessage| ReplayEntry::from_value(&it.decode()?).map_err(Fault::damaged);
    let (ensembler, average) = (message.ensembler, message.average);
    let mixture = message.chosen.map(WeightsMessage::decode).transpose()?;
    let state = State {
        reports: each(message.reports, ReportMessage::decode)?,
        replay: each(message.replay, entry)?,
        history: message.history,
        chosen: mixture.map(|mixture| Chosen { mixture, ensembler, average }),
        unit: message.unit,
        ..State::default()
    };
    let files = message.member_files.iter().map(|&file| file as usize).collect();
    Ok((
        Identity { data_hash: message.data_hash, folds: message.folds as usize, settings },
        state,
        files,
    ))
}
