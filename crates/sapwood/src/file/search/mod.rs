//! What a search stores and sends, and the parts that those messages share.

mod checkpoint;
mod jobs;
mod report;

pub(crate) use checkpoint::{Identity, decode_member, decode_state, encode_member, encode_state};
use checkpoint::{MemberMessage, StateMessage};
use jobs::JobMessage;
pub(crate) use jobs::{decode_job, decode_outcome, encode_job, encode_outcome};
use ndarray::Array2;
pub(super) use report::{ReportMessage, decode_candidates};
use sapwood_search::{Recipe, Term, Trained};

use super::dense::NetworkMessage;
use super::training::ValueMessage;
use super::trees::EnsembleMessage;
use super::{Decoded, Fault, required};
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
