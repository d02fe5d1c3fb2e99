//! The record of a fit: parameters, curves, and the snapshot in a checkpoint.

use sapwood_boost::{Curve, Params, Snapshot, Stats, Value};
use sapwood_core::Calibration;

use super::trees::EnsembleMessage;
use super::{Decoded, Fault, required};

/// Parameters go by name, so a new one needs no change of format.
#[derive(Clone, PartialEq, prost::Message)]
pub(super) struct ParameterMessage {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(message, optional, tag = "2")]
    value: Option<ValueMessage>,
}

pub(super) fn encode_params(params: &Params) -> Vec<ParameterMessage> {
    let parameter = |(name, value): (&str, Value)| ParameterMessage {
        name: name.into(),
        value: Some(ValueMessage::new(&value)),
    };
    params.values().map(parameter).collect()
}

/// Parameters only record how a model was made, so one that a later release added is passed over.
pub(super) fn decode_params(messages: Vec<ParameterMessage>) -> Decoded<Params> {
    let mut params = Params::default();
    for ParameterMessage { name, value } in messages {
        if Params::DECLARATIONS.iter().any(|declared| declared.name == name) {
            let value = required(value, "parameter value")?.decode()?;
            params.set(&name, &value).map_err(|_| Fault::unknown(format!("value of `{name}`")))?;
        }
    }
    Ok(params)
}

#[derive(Clone, PartialEq, prost::Message)]
pub(super) struct ValueMessage {
    #[prost(oneof = "ValueKind", tags = "1, 2, 3, 4, 5, 6")]
    kind: Option<ValueKind>,
}

#[derive(Clone, PartialEq, prost::Oneof)]
enum ValueKind {
    #[prost(bool, tag = "1")]
    Bool(bool),
    #[prost(sint64, tag = "2")]
    Integer(i64),
    #[prost(double, tag = "3")]
    Float(f64),
    #[prost(string, tag = "4")]
    Text(String),
    #[prost(message, tag = "5")]
    List(ListMessage),
    /// Keys and values in turn.
    #[prost(message, tag = "6")]
    Map(ListMessage),
}

#[derive(Clone, PartialEq, prost::Message)]
struct ListMessage {
    #[prost(message, repeated, tag = "1")]
    items: Vec<ValueMessage>,
}

impl ValueMessage {
    pub(super) fn new(value: &Value) -> Self {
        let kind = match value {
            Value::Bool(value) => ValueKind::Bool(*value),
            Value::Integer(value) => ValueKind::Integer(*value),
            Value::Float(value) => ValueKind::Float(*value),
            Value::Text(value) => ValueKind::Text(value.clone()),
            Value::List(items) => {
                ValueKind::List(ListMessage { items: items.iter().map(Self::new).collect() })
            }
            Value::Map(entries) => {
                let items = entries.iter().flat_map(|(key, value)| [key, value]).map(Self::new);
                ValueKind::Map(ListMessage { items: items.collect() })
            }
        };
        Self { kind: Some(kind) }
    }

    pub(super) fn decode(self) -> Decoded<Value> {
        let items = |list: ListMessage| {
            list.items.into_iter().map(Self::decode).collect::<Decoded<Vec<_>>>()
        };
        Ok(match self.kind.ok_or_else(|| Fault::unknown("kind of parameter value"))? {
            ValueKind::Bool(value) => Value::Bool(value),
            ValueKind::Integer(value) => Value::Integer(value),
            ValueKind::Float(value) => Value::Float(value),
            ValueKind::Text(value) => Value::Text(value),
            ValueKind::List(list) => Value::List(items(list)?),
            ValueKind::Map(list) => {
                let entry = |[key, value]: &[Value; 2]| (key.clone(), value.clone());
                Value::Map(items(list)?.as_chunks().0.iter().map(entry).collect())
            }
        })
    }
}

#[derive(Clone, PartialEq, prost::Message)]
pub(super) struct CurveMessage {
    #[prost(uint32, optional, tag = "1")]
    validation_set: Option<u32>,
    #[prost(string, tag = "2")]
    metric: String,
    #[prost(double, repeated, tag = "3")]
    values: Vec<f64>,
}

impl CurveMessage {
    pub(super) fn new(curve: &Curve) -> Self {
        Self {
            validation_set: curve.validation_set.map(|set| set as u32),
            metric: curve.metric.clone(),
            values: curve.values.clone(),
        }
    }

    pub(super) fn decode(self) -> Curve {
        let validation_set = self.validation_set.map(|set| set as usize);
        Curve { validation_set, metric: self.metric, values: self.values }
    }
}

pub(super) fn encode_calibration(calibration: Option<&Calibration>) -> Vec<f64> {
    calibration.map_or_else(Vec::new, |calibration| calibration.margins().into())
}

pub(super) fn decode_calibration(margins: Vec<f64>) -> Decoded<Option<Calibration>> {
    let calibration = (!margins.is_empty()).then(|| Calibration::from_margins(margins));
    calibration.transpose().map_err(Fault::damaged)
}

#[derive(Clone, PartialEq, prost::Message)]
pub(super) struct CheckpointMessage {
    #[prost(fixed64, tag = "1")]
    data_hash: u64,
    #[prost(message, repeated, tag = "2")]
    params: Vec<ParameterMessage>,
    #[prost(message, optional, tag = "3")]
    ensemble: Option<EnsembleMessage>,
    #[prost(uint64, tag = "4")]
    stamp: u64,
    #[prost(uint64, repeated, tag = "5")]
    counters: Vec<u64>,
    #[prost(uint32, tag = "6")]
    rounds: u32,
    #[prost(message, repeated, tag = "7")]
    history: Vec<CurveMessage>,
    #[prost(uint32, tag = "8")]
    best_rounds: u32,
    #[prost(double, repeated, tag = "9")]
    best_weights: Vec<f64>,
    #[prost(uint32, optional, tag = "10")]
    refit_rounds: Option<u32>,
    #[prost(double, repeated, tag = "11")]
    margins: Vec<f64>,
}

/// What a fit must share with a checkpoint to resume from it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Identity {
    pub(crate) data_hash: u64,
    pub(crate) params: Params,
}

impl CheckpointMessage {
    pub(super) fn new(identity: &Identity, snapshot: &Snapshot) -> Self {
        let stats = snapshot.stats;
        Self {
            data_hash: identity.data_hash,
            params: encode_params(&identity.params),
            ensemble: Some(EnsembleMessage::new(&snapshot.ensemble)),
            stamp: snapshot.stamp,
            counters: vec![
                stats.num_trees,
                stats.num_layers,
                stats.active_tree,
                stats.active_layer,
                stats.attempted_trees,
                stats.attempted_layers,
            ],
            rounds: snapshot.rounds,
            history: snapshot.history.iter().map(CurveMessage::new).collect(),
            best_rounds: snapshot.best_rounds,
            best_weights: snapshot.best_weights.clone(),
            refit_rounds: snapshot.refit_rounds,
            margins: encode_calibration(snapshot.calibration.as_ref()),
        }
    }

    /// The snapshot's ensemble has yet to be validated.
    pub(super) fn decode(self) -> Decoded<(Identity, Snapshot)> {
        let [num_trees, num_layers, active_tree, active_layer, attempted_trees, attempted_layers] =
            *required(self.counters.first_chunk(), "counters")?;
        let snapshot = Snapshot {
            ensemble: required(self.ensemble, "trees")?.decode()?,
            stamp: self.stamp,
            stats: Stats {
                num_trees,
                num_layers,
                active_tree,
                active_layer,
                attempted_trees,
                attempted_layers,
            },
            rounds: self.rounds,
            history: self.history.into_iter().map(CurveMessage::decode).collect(),
            best_rounds: self.best_rounds,
            best_weights: self.best_weights,
            refit_rounds: self.refit_rounds,
            calibration: decode_calibration(self.margins)?,
        };
        Ok((Identity { data_hash: self.data_hash, params: decode_params(self.params)? }, snapshot))
    }
}
