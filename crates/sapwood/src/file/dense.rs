//! Linear models and perceptrons.

use sapwood_dense::{Coding, Input, Layer, Network};

use super::derived::{narrowed, widened};
use super::trees::EnsembleMessage;
use super::{Decoded, Fault, required};
use crate::dense::Dense;
use crate::{DenseMember, Ensemble};

/// Trees, of which there may be none, and the members that add to them.
#[derive(Clone, PartialEq, prost::Message)]
pub(super) struct MixtureMessage {
    #[prost(message, optional, tag = "1")]
    trees: Option<EnsembleMessage>,
    #[prost(message, repeated, tag = "2")]
    members: Vec<MemberMessage>,
    #[prost(uint32, repeated, tag = "3")]
    important_features: Vec<u32>,
    #[prost(double, repeated, tag = "4")]
    importances: Vec<f64>,
}

#[derive(Clone, PartialEq, prost::Message)]
struct MemberMessage {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(message, optional, tag = "2")]
    network: Option<NetworkMessage>,
    #[prost(double, repeated, tag = "3")]
    weights: Vec<f64>,
}

impl MixtureMessage {
    pub(super) fn new(trees: EnsembleMessage, dense: &Dense) -> Self {
        let member = |member: &DenseMember| MemberMessage {
            name: member.name.clone(),
            network: Some(NetworkMessage::new(&member.network)),
            weights: member.weights.clone(),
        };
        let (features, importances): (Vec<_>, _) = dense.importances.iter().copied().unzip();
        Self {
            trees: Some(trees),
            members: dense.members.iter().map(member).collect(),
            important_features: narrowed(&features),
            importances,
        }
    }

    /// Neither part has been checked against the columns.
    pub(super) fn decode(self) -> Decoded<(Ensemble, Dense)> {
        let member = |MemberMessage { name, network, weights }| {
            Ok(DenseMember { name, network: required(network, "network")?.decode()?, weights })
        };
        let members = self.members.into_iter().map(member).collect::<Decoded<_>>()?;
        let importances = widened(&self.important_features).into_iter().zip(self.importances);
        let dense = Dense { members, importances: importances.collect() };
        Ok((required(self.trees, "trees")?.decode()?, dense))
    }
}

#[derive(Clone, PartialEq, prost::Message)]
pub(super) struct NetworkMessage {
    #[prost(message, repeated, tag = "1")]
    inputs: Vec<InputMessage>,
    #[prost(message, repeated, tag = "2")]
    layers: Vec<LayerMessage>,
    #[prost(double, repeated, tag = "3")]
    bias: Vec<f64>,
    #[prost(double, repeated, tag = "4")]
    scale: Vec<f64>,
}

impl NetworkMessage {
    pub(super) fn new(network: &Network) -> Self {
        let layer = |layer: &Layer| LayerMessage {
            kind: RECTIFIED,
            outputs: layer.outputs() as u32,
            values: layer.values().collect(),
        };
        Self {
            inputs: network.inputs().iter().map(InputMessage::new).collect(),
            layers: network.layers().iter().map(layer).collect(),
            bias: network.bias().into(),
            scale: network.scale().into(),
        }
    }

    pub(super) fn decode(self) -> Decoded<Network> {
        let layer = |layer: LayerMessage| match layer.kind {
            RECTIFIED => Layer::new(layer.outputs as usize, &layer.values).map_err(Fault::damaged),
            _ => Err(Fault::unknown("kind of layer")),
        };
        let inputs = self.inputs.into_iter().map(InputMessage::decode).collect::<Decoded<_>>()?;
        let layers = self.layers.into_iter().map(layer).collect::<Decoded<_>>()?;
        Network::new(inputs, layers, self.bias, self.scale).map_err(Fault::damaged)
    }
}

/// The code of an affine map that is followed by `max(0, x)` unless it is the last.
const RECTIFIED: u32 = 0;

#[derive(Clone, PartialEq, prost::Message)]
struct LayerMessage {
    #[prost(uint32, tag = "1")]
    kind: u32,
    #[prost(uint32, tag = "2")]
    outputs: u32,
    #[prost(float, repeated, tag = "3")]
    values: Vec<f32>,
}

#[derive(Clone, PartialEq, prost::Message)]
struct InputMessage {
    #[prost(uint32, tag = "1")]
    feature: u32,
    #[prost(float, repeated, tag = "2")]
    table: Vec<f32>,
    #[prost(float, repeated, tag = "3")]
    mean: Vec<f32>,
    #[prost(oneof = "CodingKind", tags = "8, 9, 10, 11")]
    coding: Option<CodingKind>,
}

#[derive(Clone, PartialEq, prost::Oneof)]
enum CodingKind {
    #[prost(message, tag = "8")]
    Knots(NumbersMessage),
    #[prost(uint32, tag = "9")]
    Level(u32),
    #[prost(uint32, tag = "10")]
    LevelSet(u32),
    #[prost(message, tag = "11")]
    SparseLimits(NumbersMessage),
}

#[derive(Clone, PartialEq, prost::Message)]
struct NumbersMessage {
    #[prost(double, repeated, tag = "1")]
    values: Vec<f64>,
}

impl InputMessage {
    fn new(input: &Input) -> Self {
        let coding = match input.coding.clone() {
            Coding::Number(values) => CodingKind::Knots(NumbersMessage { values }),
            Coding::Level(levels) => CodingKind::Level(levels),
            Coding::LevelSet(levels) => CodingKind::LevelSet(levels),
            Coding::Sparse(values) => CodingKind::SparseLimits(NumbersMessage { values }),
        };
        let (table, mean) = (input.table.clone(), input.mean.clone());
        Self { feature: input.feature as u32, table, mean, coding: Some(coding) }
    }

    fn decode(self) -> Decoded<Input> {
        let coding = match self.coding.ok_or_else(|| Fault::unknown("kind of network input"))? {
            CodingKind::Knots(knots) => Coding::Number(knots.values),
            CodingKind::Level(levels) => Coding::Level(levels),
            CodingKind::LevelSet(levels) => Coding::LevelSet(levels),
            CodingKind::SparseLimits(limits) => Coding::Sparse(limits.values),
        };
        Ok(Input { feature: self.feature as usize, coding, table: self.table, mean: self.mean })
    }
}
