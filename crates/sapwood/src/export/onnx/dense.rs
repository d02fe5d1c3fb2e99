//! Linear models and perceptrons, in double precision.

use sapwood_dense::{Coding, Input};

use super::graph::{Graph, Value};
use super::inputs::{Feature, doubles};
use super::messages::Tensor;
use crate::DenseMember;

/// What a member adds to the raw scores.
pub(super) fn scores(graph: &Graph, member: &DenseMember, features: &[Feature]) -> Value {
    let network = &member.network;
    let weighted =
        |values: &[f64]| graph.vector(values.iter().zip(&member.weights).map(|(a, b)| a * b));
    let vectors =
        Vec::from_iter(network.inputs().iter().map(|input| embed(graph, input, features)));
    let mut units = match (vectors.is_empty(), network.is_linear()) {
        (true, _) => return weighted(network.bias()),
        (_, true) => graph.sum(&vectors),
        (_, false) => graph.across("Concat", &vectors),
    };
    for (index, layer) in network.layers().iter().enumerate() {
        let count = layer.inputs() * layer.outputs();
        let weights = graph.widened(layer.outputs(), layer.values().take(count));
        let biases = graph.widened(layer.outputs(), layer.values().skip(count));
        let given = if index > 0 { graph.op("Relu", &[units]) } else { units };
        units = graph.op("Gemm", &[given, weights, biases]);
    }
    graph.sum(&[graph.op("Mul", &[units, weighted(network.scale())]), weighted(network.bias())])
}

/// Rows by the input's width.
fn embed(graph: &Graph, input: &Input, features: &[Feature]) -> Value {
    let (width, feature) = (input.width(), features[input.feature]);
    let table =
        |padding| graph.widened(width, input.table.iter().copied().chain(vec![0.0; padding]));
    match (&input.coding, feature) {
        (Coding::Number(knots), Feature::Number { matrix, column }) => {
            interpolate(graph, input, knots, graph.columns(matrix, [column]))
        }
        (Coding::Number(knots), integers) => {
            let numbers = doubles(graph, integers.tensor(), integers.tensor());
            interpolate(graph, input, knots, graph.upright(numbers))
        }
        (Coding::Level(_), _) => graph.op("Gather", &[table(0), feature.tensor()]),
        // The last column marks padding and unknown tags.
        (Coding::LevelSet(_), _) => graph.op("MatMul", &[feature.tensor(), table(width)]),
        (Coding::Sparse(limits), _) => {
            let first = if let Feature::Number { column, .. } = feature { column } else { 0 };
            let values = graph.columns(feature.tensor(), first..first + limits.len());
            let limits = limits.iter().map(|&limit| if limit > 0.0 { limit } else { f64::NAN });
            let shares = graph.op("Div", &[values, graph.vector(limits)]);
            let shares = graph.unless(graph.op("IsNaN", &[shares]), 0.0, shares);
            graph.op("MatMul", &[graph.clip(shares, -1.0, 1.0), table(0)])
        }
    }
}

/// The first knot's vector, plus the share of each piece's rise that a number has covered.
fn interpolate(graph: &Graph, input: &Input, knots: &[f64], numbers: Value) -> Value {
    let width = input.width();
    let (curve, missing) = input.table.split_at(knots.len() * width);
    let mut vectors = graph.widened(width, curve[..width].iter().copied());
    if knots.len() > 1 {
        let starts = graph.vector(knots[..knots.len() - 1].iter().map(|knot| -knot));
        let lengths = graph.vector(knots.windows(2).map(|ends| ends[1] - ends[0]));
        let shares =
            graph.clip(graph.op("Div", &[graph.sum(&[numbers, starts]), lengths]), 0.0, 1.0);
        let rises =
            curve.iter().zip(&curve[width..]).map(|(&low, &high)| f64::from(high) - f64::from(low));
        vectors =
            graph.op("Gemm", &[shares, graph.constant(Tensor::matrix(width, rises)), vectors]);
    }
    let missing = graph.widened(width, missing.iter().copied());
    graph.op("Where", &[graph.op("IsNaN", &[numbers]), missing, vectors])
}
