//! What became of a candidate, in a model file or a checkpoint.

use sapwood_search::Report;

use super::{decode_recipe, encode_recipe};
use crate::file::training::ValueMessage;
use crate::file::{Decoded, required};

#[derive(Clone, PartialEq, prost::Message)]
pub(in crate::file) struct ReportMessage {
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
    pub(in crate::file) fn new(it: &Report) -> Self {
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

    pub(super) fn decode(self) -> Decoded<Report> {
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
pub(in crate::file) fn decode_candidates(messages: Vec<ReportMessage>) -> Vec<Report> {
    messages.into_iter().filter_map(|message| message.decode().ok()).collect()
}
