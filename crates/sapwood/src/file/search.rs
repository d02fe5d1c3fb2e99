//! A search's checkpoint, and the jobs and answers that it exchanges with workers.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use ndarray::Array2;
use sapwood_boost::Value;
use sapwood_core::Error as CoreError;
use sapwood_search::{
    Chosen, Job, Member, Mixture, Recipe, ReplayEntry, Report, Scope, State, Term, Trained,
};

use super::dense::NetworkMessage;
use super::training::ValueMessage;
use super::trees::EnsembleMessage;
use super::{Decoded, Fault, frame, required};
use crate::{Error, Result};

/// Its tags are none of a model file's, so neither is taken for the other.
#[derive(Clone, PartialEq, prost::Message)]
struct SearchMessage {
    #[prost(message, optional, tag = "100")]
    state: Option<StateMessage>,
    #[prost(message, optional, tag = "101")]
    member: Option<MemberMessage>,
    #[prost(message, optional, tag = "102")]
    job: Option<JobMessage>,
    #[prost(message, optional, tag = "103")]
    trained: Option<TrainedMessage>,
    #[prost(string, optional, tag = "104")]
    failure: Option<String>,
}

#[derive(Clone, PartialEq, prost::Message)]
struct MatrixMessage {
    #[prost(uint32, tag = "1")]
    columns: u32,
    #[prost(double, repeated, tag = "2")]
    values: Vec<f64>,
}

impl MatrixMessage {
    fn new(matrix: &Array2<f64>) -> Self {
        Self { columns: matrix.ncols() as u32, values: matrix.iter().copied().collect() }
    }

    fn decode(self) -> Decoded<Array2<f64>> {
        let columns = self.columns as usize;
        let rows = self.values.len().checked_div(columns).unwrap_or(0);
        Array2::from_shape_vec((rows, columns), self.values).map_err(Fault::damaged)
    }
}

fn encode_recipe(recipe: &Recipe) -> Option<ValueMessage> {
    Some(ValueMessage::new(&recipe.to_value()))
}

fn decode_recipe(message: Option<ValueMessage>) -> Decoded<Recipe> {
    Recipe::from_value(&required(message, "recipe")?.decode()?, "checkpoint")
        .map_err(Fault::damaged)
}

fn each<M, T>(messages: Vec<M>, decode: impl FnMut(M) -> Decoded<T>) -> Decoded<Vec<T>> {
    messages.into_iter().map(decode).collect()
}

#[derive(Clone, PartialEq, prost::Message)]
struct JobMessage {
    #[prost(message, optional, tag = "1")]
    recipe: Option<ValueMessage>,
    #[prost(bool, tag = "2")]
    is_whole: bool,
    #[prost(uint32, tag = "3")]
    seed: u32,
    #[prost(message, repeated, tag = "4")]
    starts: Vec<MatrixMessage>,
    #[prost(message, repeated, tag = "5")]
    parents: Vec<NetworkMessage>,
    #[prost(double, optional, tag = "6")]
    seconds: Option<f64>,
    #[prost(uint32, tag = "7")]
    folds: u32,
}

/// `seconds` stands in for the deadline, and counts from when the job is read.
pub(crate) fn encode_job(job: &Job, folds: usize, seconds: Option<f64>) -> Vec<u8> {
    let job = JobMessage {
        recipe: encode_recipe(&job.recipe),
        is_whole: job.scope == Scope::Whole,
        seed: job.seed,
        starts: job.starts.iter().map(MatrixMessage::new).collect(),
        parents: job.parents.iter().map(NetworkMessage::new).collect(),
        seconds,
        folds: folds as u32,
    };
    frame::seal(&SearchMessage { job: Some(job), ..SearchMessage::default() })
}

/// The job, and the number of its search's folds.
pub(crate) fn decode_job(bytes: &[u8]) -> Decoded<(Job, usize)> {
    let job = required(frame::open::<SearchMessage>(bytes)?.job, "job")?;
    let deadline = |seconds| Instant::now().checked_add(Duration::try_from_secs_f64(seconds).ok()?);
    let decoded = Job {
        recipe: decode_recipe(job.recipe)?,
        scope: if job.is_whole { Scope::Whole } else { Scope::Folds },
        seed: job.seed,
        starts: each(job.starts, MatrixMessage::decode)?,
        parents: each(job.parents, NetworkMessage::decode)?,
        deadline: job.seconds.and_then(deadline),
        // Sapwood's own kinds always give a model.
        is_needed: true,
    };
    Ok((decoded, job.folds as usize))
}

/// One of the two.
#[derive(Clone, PartialEq, prost::Message)]
struct TermMessage {
    #[prost(message, optional, tag = "1")]
    trees: Option<EnsembleMessage>,
    #[prost(message, optional, tag = "2")]
    network: Option<NetworkMessage>,
}

#[derive(Clone, PartialEq, prost::Message)]
struct TrainedMessage {
    #[prost(message, optional, tag = "1")]
    recipe: Option<ValueMessage>,
    #[prost(message, repeated, tag = "2")]
    models: Vec<TermMessage>,
    #[prost(message, optional, tag = "3")]
    scores: Option<MatrixMessage>,
    #[prost(double, tag = "4")]
    complexity: f64,
    #[prost(double, tag = "5")]
    kept_share: f64,
    #[prost(bool, tag = "6")]
    is_cut_short: bool,
    #[prost(double, tag = "7")]
    seconds: f64,
}

impl TrainedMessage {
    fn new(trained: &Trained) -> Result<Self> {
        let term = |model: &Term| match model {
            Term::Trees(it) => {
                Ok(TermMessage { trees: Some(EnsembleMessage::new(it)), network: None })
            }
            Term::Network(it) => {
                Ok(TermMessage { trees: None, network: Some(NetworkMessage::new(it)) })
            }
            Term::External(_) => {
                let name = &trained.recipe.name;
                let problem =
                    format!("cannot hold `{name}`, which is not one of Sapwood's own models");
                Err(Error::parameter("checkpoint", problem))
            }
        };
        Ok(Self {
            recipe: encode_recipe(&trained.recipe),
            models: trained.models.iter().map(term).collect::<Result<_>>()?,
            scores: Some(MatrixMessage::new(&trained.scores)),
            complexity: trained.complexity,
            kept_share: trained.kept_share,
            is_cut_short: trained.is_cut_short,
            seconds: trained.seconds,
        })
    }

    /// Its trees have yet to be validated.
    fn decode(self) -> Decoded<Trained> {
        let term = |message: TermMessage| match (message.trees, message.network) {
            (Some(trees), _) => trees.decode().map(Term::Trees),
            (_, Some(network)) => network.decode().map(Term::Network),
            _ => Err(Fault::unknown("kind of member")),
        };
        Ok(Trained {
            recipe: decode_recipe(self.recipe)?,
            models: each(self.models, term)?,
            scores: required(self.scores, "scores")?.decode()?,
            complexity: self.complexity,
            kept_share: self.kept_share,
            is_cut_short: self.is_cut_short,
            seconds: self.seconds,
        })
    }
}

/// A job that was cancelled has neither a result nor a failure.
pub(crate) fn encode_outcome(outcome: &sapwood_core::Result<Trained>) -> Result<Vec<u8>> {
    let trained = outcome.as_ref().ok().map(TrainedMessage::new).transpose()?;
    let failure = outcome.as_ref().err().filter(|error| **error != CoreError::Cancelled);
    let failure = failure.map(CoreError::to_string);
    Ok(frame::seal(&SearchMessage { trained, failure, ..SearchMessage::default() }))
}

pub(crate) fn decode_outcome(bytes: &[u8]) -> Decoded<sapwood_core::Result<Trained>> {
    let SearchMessage { trained, failure, .. } = frame::open(bytes)?;
    let trained = trained.map(TrainedMessage::decode).transpose()?;
    Ok(trained.ok_or_else(|| failure.map_or(CoreError::Cancelled, CoreError::Data)))
}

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
struct MemberMessage {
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
pub(super) struct ReportMessage {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(uint32, tag = "2")]
    iteration: u32,
    #[prost(message, optional, tag = "3")]
    recipe: Option<ValueMessage>,
    /// The loss, the complexity, the seconds, the share of them that was kept, and the weight.
    #[prost(double, repeated, tag = "4")]
    figures: Vec<f64>,
    #[prost(bool, tag = "5")]
    is_cut_short: bool,
    #[prost(string, optional, tag = "6")]
    failure: Option<String>,
    #[prost(bool, tag = "7")]
    was_chosen: bool,
}

impl ReportMessage {
    pub(super) fn new(it: &Report) -> Self {
        Self {
            name: it.name.clone(),
            iteration: it.iteration as u32,
            recipe: encode_recipe(&it.recipe),
            figures: vec![it.loss, it.complexity, it.seconds, it.kept_share, it.weight],
            is_cut_short: it.is_cut_short,
            failure: it.failure.clone(),
            was_chosen: it.was_chosen,
        }
    }

    fn decode(self) -> Decoded<Report> {
        let Self { name, iteration, recipe, figures, is_cut_short, failure, was_chosen } = self;
        let [loss, complexity, seconds, kept_share, weight] =
            *required(figures.first_chunk(), "losses")?;
        let (iteration, recipe) = (iteration as usize, decode_recipe(recipe)?);
        Ok(Report {
            name,
            iteration,
            recipe,
            loss,
            complexity,
            seconds,
            kept_share,
            is_cut_short,
            failure,
            was_chosen,
            weight,
        })
    }
}

/// They only record how a model was made, so one that only a later release knows is passed over.
pub(super) fn decode_candidates(messages: Vec<ReportMessage>) -> Vec<Report> {
    messages.into_iter().filter_map(|message| message.decode().ok()).collect()
}

#[derive(Clone, PartialEq, prost::Message)]
struct StateMessage {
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
