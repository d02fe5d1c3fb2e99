//! A model as an ONNX graph, from the user's columns to the predictions.

mod dense;
mod derived;
mod graph;
mod inputs;
mod messages;
mod trees;

use graph::{Graph, ML, Value};
use inputs::{Inputs, as_double, as_integer, type_of};
use messages::{Entry, ModelProto, OperatorSet, Size, Type};
use prost::Message;

use crate::{Error, ExportFormat, Exported, Level, Link, Model, Result, Task, level_to_json};

/// The oldest versions in which labels can be encoded from doubles.
const IR_VERSION: i64 = 9;
const OPERATOR_SETS: [(&str, i64); 2] = [("", 20), (ML, 4)];

/// As far as [`sapwood_core::math::exp`] goes.
const LARGEST_EXPONENT: f64 = 700.0;

impl Model {
    /// The contents of an ONNX file. [`Self::export`] with [`ExportFormat::Onnx`] saves it, and
    /// gives notes on its inputs.
    pub fn to_onnx(&self) -> Result<Vec<u8>> {
        Ok(self.export_bytes(ExportFormat::Onnx)?.bytes)
    }
}

fn refuse(what: impl Into<String>) -> Error {
    ExportFormat::Onnx.refuse(what)
}

pub(super) fn export(model: &Model) -> Result<Exported> {
    let names = model.schema().fields.iter().map(|field| &field.name);
    let graph = Graph::new(names.chain(model.offset().unwrap_or_default()).cloned());
    let mut inputs = Inputs::new(&graph, model)?;
    if inputs.features.is_empty() {
        return Err(refuse("no columns"));
    }
    derived::extend(&graph, &model.signature().derived, &mut inputs.features);
    let trees = trees::scores(&graph, model.ensemble(), &inputs.features);
    let members = model.dense_members().iter();
    let members = members.map(|member| dense::scores(&graph, member, &inputs.features));
    let mut parts = Vec::from_iter([trees].into_iter().chain(members));
    parts.extend(inputs.offset());
    declare_outputs(&graph, model, graph.sum(&parts));
    let notes = inputs.notes;

    let classes = serde_json::Value::from_iter(model.classes().iter().map(level_to_json));
    let metadata = [("task", model.task().to_string()), ("classes", classes.to_string())];
    let message = ModelProto {
        ir_version: IR_VERSION,
        producer_name: "sapwood".into(),
        producer_version: env!("CARGO_PKG_VERSION").into(),
        graph: Some(graph.finish()),
        opset_import: OPERATOR_SETS
            .map(|(it, version)| OperatorSet { domain: it.into(), version })
            .into(),
        metadata_props: metadata.map(|(key, value)| Entry { key: key.into(), value }).into(),
    };
    if i32::try_from(message.encoded_len()).is_err() {
        return Err(refuse("over 2 GB of trees and weights"));
    }
    Ok(Exported { bytes: message.encode_to_vec(), notes })
}

fn declare_outputs(graph: &Graph, model: &Model, raw: Value) {
    let outputs = model.ensemble().outputs();
    let numbers = |name, matrix, width| match width {
        1 => graph.output(name, graph.column(matrix, 0), Type::Double, &Size::rows([])),
        _ => graph.output(name, matrix, Type::Double, &Size::rows([width])),
    };
    let exp = |value| graph.op("Exp", &[graph.clip(value, -LARGEST_EXPONENT, LARGEST_EXPONENT)]);
    let linked = match model.ensemble().link {
        Link::Identity => raw,
        Link::Logistic => {
            graph.op("Reciprocal", &[graph.with("Add", exp(graph.op("Neg", &[raw])), 1.0)])
        }
        Link::Softmax => graph.across("Softmax", &[raw]),
        Link::Log => exp(raw),
        Link::Sorted => graph.sorted(raw, outputs),
    };
    match model.task() {
        Task::Classification => {
            let classes = model.classes();
            let probabilities = match outputs {
                1 => {
                    graph.across("Concat", &[graph.op("Sub", &[graph.scalar(1.0), linked]), linked])
                }
                _ => linked,
            };
            let positions = graph.column(graph.across("ArgMax", &[probabilities]), 0);
            let (labels, element) = labels(graph, classes);
            graph.output(
                "label",
                graph.op("Gather", &[labels, positions]),
                element,
                &Size::rows([]),
            );
            numbers("probabilities", probabilities, classes.len());
        }
        Task::MultiLabel => {
            graph.output(
                "label",
                graph.with("Greater", linked, 0.5),
                Type::Bool,
                &Size::rows([outputs]),
            );
            numbers("probabilities", linked, outputs);
        }
        Task::Regression | Task::Ranking => numbers("prediction", linked, outputs),
    }
    numbers("raw", raw, outputs);
}

/// The classes, in the type that they were given in.
fn labels(graph: &Graph, classes: &[Level]) -> (Value, Type) {
    let integers = || graph.vector(classes.iter().map(as_integer));
    if classes.iter().all(|class| matches!(class, Level::Bool(_))) {
        (graph.cast(integers(), Type::Bool), Type::Bool)
    } else if classes.iter().all(|class| matches!(class, Level::Integer(_))) {
        (integers(), Type::Int64)
    } else if type_of(classes) == Type::Double {
        (graph.vector(classes.iter().map(as_double)), Type::Double)
    } else {
        (graph.vector(classes.iter().map(Level::to_string)), Type::String)
    }
}
