//! A fitted network and its scores.

use fearless_simd::dispatch;
use ndarray::Array2;
use sapwood_core::simd::level;
use sapwood_core::{Error, Features, Result, threads};

use crate::input::{Batch, Coding, Input, encode};
use crate::matrix::Matrix;
use crate::product::Product;

/// The rows that are scored at once. Their units stay in L2.
pub(crate) const BLOCK_ROWS: usize = 96;

/// The blocks that share one set of buffers and one thread.
const BLOCKS_A_TASK: usize = 16;

/// An affine map. All but a network's last are followed by `max(0, x)`.
#[derive(Clone, Debug, PartialEq)]
pub struct Layer(pub(crate) Matrix);

impl Layer {
    /// From the form that [`Self::values`] gives.
    pub fn new(outputs: usize, values: &[f32]) -> Result<Self> {
        if outputs == 0 || values.len() <= outputs || !values.len().is_multiple_of(outputs) {
            return Err(Error::Model("a layer's weights do not match its size".into()));
        }
        let value = |row, column| values[row * outputs + column];
        Ok(Self(Matrix::from_fn(values.len() / outputs, outputs, value)))
    }

    /// The number of values that it reads.
    pub fn inputs(&self) -> usize {
        self.0.rows - 1
    }

    /// The number of its units.
    pub fn outputs(&self) -> usize {
        self.0.columns
    }

    /// The weights, inputs by outputs, and then the biases.
    pub fn values(&self) -> impl Iterator<Item = f32> {
        (0..self.0.rows).flat_map(|row| self.0.row(row)).copied()
    }

    pub(crate) fn apply(&self, from: &Matrix, rows: usize, is_rectified: bool, into: &mut Matrix) {
        let product = Product::plain(from, &self.0, rows, self.inputs());
        Product { has_bias: true, is_rectified, ..product }.write(level(), into);
    }
}

/// A linear model or a multilayer perceptron.
///
/// Each raw score is `bias + scale * x`. Without layers, `x` is the sum of the inputs' vectors.
/// With them, it is what the layers make of those vectors side by side.
#[derive(Clone, Debug, PartialEq)]
pub struct Network {
    pub(crate) inputs: Vec<Input>,
    pub(crate) layers: Vec<Layer>,
    pub(crate) bias: Vec<f64>,
    pub(crate) scale: Vec<f64>,
}

impl Network {
    /// Checks that the parts agree and are finite.
    pub fn new(
        inputs: Vec<Input>,
        layers: Vec<Layer>,
        bias: Vec<f64>,
        scale: Vec<f64>,
    ) -> Result<Self> {
        let network = Self { inputs, layers, bias, scale };
        let fault = |problem: &str| Err(Error::Model(format!("a dense member's {problem}")));
        if !network.inputs.iter().all(Input::is_sound) {
            return fault("inputs make no sense");
        }
        let given = network.layers.iter().map(Layer::outputs);
        let given = [network.embedded_width()].into_iter().chain(given);
        let wanted = network.layers.iter().map(Layer::inputs).chain([network.outputs()]);
        let is_summable = |input: &Input| input.width() == network.outputs();
        if !given.eq(wanted)
            || network.outputs() == 0
            || network.scale.len() != network.outputs()
            || network.is_linear() && !network.inputs.iter().all(is_summable)
        {
            return fault("layers do not fit together");
        }
        let weights = network.layers.iter().flat_map(Layer::values).map(f64::from);
        if !weights.chain(network.bias.iter().chain(&network.scale).copied()).all(f64::is_finite) {
            return fault("weights are not finite");
        }
        Ok(network)
    }

    /// What it reads. Features that were constant in training have no input.
    pub fn inputs(&self) -> &[Input] {
        &self.inputs
    }

    /// None for a linear model.
    pub fn layers(&self) -> &[Layer] {
        &self.layers
    }

    /// The constant in each score.
    pub fn bias(&self) -> &[f64] {
        &self.bias
    }

    /// The unit of each score.
    pub fn scale(&self) -> &[f64] {
        &self.scale
    }

    /// The number of scores of a row.
    pub fn outputs(&self) -> usize {
        self.bias.len()
    }

    /// Whether the score is a sum of one term a feature.
    pub fn is_linear(&self) -> bool {
        self.layers.is_empty()
    }

    /// The units of each hidden layer.
    pub fn hidden(&self) -> Vec<usize> {
        self.layers.iter().skip(1).map(Layer::inputs).collect()
    }

    /// Such as `linear` or `mlp 128x128`.
    pub fn describe(&self) -> String {
        let bends =
            |input: &Input| matches!(&input.coding, Coding::Number(knots) if knots.len() > 2);
        match &self.hidden()[..] {
            [] if self.inputs.iter().any(bends) => "piecewise linear".into(),
            [] => "linear".into(),
            units => {
                format!("mlp {}", Vec::from_iter(units.iter().map(usize::to_string)).join("x"))
            }
        }
    }

    /// The number of weights that are not zero.
    pub fn parameters(&self) -> usize {
        let tables = self.inputs.iter().flat_map(|input| &input.table).copied();
        tables.chain(self.layers.iter().flat_map(Layer::values)).filter(|&it| it != 0.0).count()
    }

    /// √(layers × parameters / rows), where a linear model has one layer. The pseudo-dimension of
    /// a rectified network grows as that product, so this follows its bound on overfitting.
    pub fn complexity(&self, rows: usize) -> f64 {
        ((self.layers.len().max(1) * self.parameters()) as f64 / rows.max(1) as f64).sqrt()
    }

    /// The raw scores: rows by outputs. A row gets the same bits alone or in a batch.
    pub fn predict(&self, features: &Features<'_>) -> Result<Array2<f64>> {
        self.check(features)?;
        let mut scores = vec![0.0; features.rows() * self.outputs()];
        let task_rows = BLOCK_ROWS * BLOCKS_A_TASK;
        let tasks = scores.chunks_mut(task_rows * self.outputs()).zip((0..).step_by(task_rows));
        threads::map_if(features.rows() > task_rows, tasks, |(scores, first)| {
            let rows = first..first + scores.len() / self.outputs();
            let mut units = self.units(rows.len().min(BLOCK_ROWS));
            let mut blocks = scores.chunks_mut(BLOCK_ROWS * self.outputs());
            self.for_each_block(features, rows, |batch| {
                self.score(batch, &mut units, blocks.next().unwrap_or_default());
            });
        });
        Ok(Array2::from_shape_vec((features.rows(), self.outputs()), scores).expect("its size"))
    }

    pub(crate) fn check(&self, features: &Features<'_>) -> Result<()> {
        if u32::try_from(features.rows()).is_err() {
            return Err(Error::Data(format!("a dense model takes up to {} rows", u32::MAX)));
        }
        self.inputs.iter().try_for_each(|input| input.check(features))
    }

    pub(crate) fn for_each_block(
        &self,
        features: &Features<'_>,
        rows: impl Iterator<Item = usize>,
        mut visit: impl FnMut(Batch<'_>),
    ) {
        let (rows, mut codes) = (Vec::from_iter(rows.map(|row| row as u32)), Vec::new());
        for rows in rows.chunks(BLOCK_ROWS) {
            codes.clear();
            encode(&self.inputs, features, rows, &mut codes);
            visit(Batch { features, rows, codes: &codes, inputs: self.inputs.len() });
        }
    }

    pub(crate) fn embedded_width(&self) -> usize {
        if self.is_linear() { self.outputs() } else { self.inputs.iter().map(Input::width).sum() }
    }

    /// Each input with its position, and the column at which its vector is added.
    pub(crate) fn placed(&self) -> impl Iterator<Item = (usize, &Input, usize)> {
        self.inputs.iter().enumerate().scan(0, |column, (index, input)| {
            let own = *column;
            *column += if self.is_linear() { 0 } else { input.width() };
            Some((index, input, own))
        })
    }

    /// Room for the embedded inputs of `rows` rows, and for what each layer makes of them.
    pub(crate) fn units(&self, rows: usize) -> Vec<Matrix> {
        let widths = [self.embedded_width()].into_iter();
        let widths = widths.chain(self.layers.iter().map(Layer::outputs));
        widths.map(|width| Matrix::zeros(rows, width)).collect()
    }

    pub(crate) fn embed(&self, batch: Batch<'_>, into: &mut Matrix) {
        let stride = into.stride();
        let into = into.top_mut(batch.rows.len());
        into.fill(0.0);
        dispatch!(level(), _ => for (index, input, column) in self.placed() {
            input.embed(index, batch, &mut into[column..], stride);
        });
    }

    /// Applies the layers from the `first` on, and gives each hidden one's units to `after`.
    pub(crate) fn propagate(
        &self,
        first: usize,
        rows: usize,
        units: &mut [Matrix],
        mut after: impl FnMut(usize, &mut Matrix),
    ) {
        for (index, layer) in self.layers.iter().enumerate().skip(first) {
            let (before, rest) = units.split_at_mut(index + 1);
            let is_hidden = index + 1 < self.layers.len();
            layer.apply(&before[index], rows, is_hidden, &mut rest[0]);
            if is_hidden {
                after(index, &mut rest[0]);
            }
        }
    }

    /// The raw scores of one row of the last of `units`.
    pub(crate) fn scores_of(&self, units: &[Matrix], row: usize) -> impl Iterator<Item = f64> {
        let values = units[self.layers.len()].row(row).iter().zip(&self.bias).zip(&self.scale);
        values.map(|((&value, bias), scale)| bias + scale * f64::from(value))
    }

    /// Writes the batch's raw scores, rows by outputs.
    pub(crate) fn score(&self, batch: Batch<'_>, units: &mut [Matrix], scores: &mut [f64]) {
        let outputs = self.outputs();
        if self.is_linear() {
            // In double precision, so that the terms of an explanation add up.
            scores.chunks_exact_mut(outputs).for_each(|row| row.copy_from_slice(&self.bias));
            for (index, input) in self.inputs.iter().enumerate() {
                input.terms(index, batch, |position, slot, weight| {
                    let terms = self.linear_terms(input.vector(slot), weight);
                    scores[position * outputs..].iter_mut().zip(terms).for_each(|(a, b)| *a += b);
                });
            }
            return;
        }
        self.embed(batch, &mut units[0]);
        self.propagate(0, batch.rows.len(), units, |_, _| ());
        for (row, scores) in scores.chunks_exact_mut(outputs).enumerate() {
            scores.iter_mut().zip(self.scores_of(units, row)).for_each(|(it, score)| *it = score);
        }
    }

    /// What a linear model adds to each score for `weight` times one of its vectors.
    #[inline(always)]
    pub(crate) fn linear_terms(&self, vector: &[f32], weight: f32) -> impl Iterator<Item = f64> {
        let term =
            move |(&value, scale): (&f32, &f64)| f64::from(weight) * f64::from(value) * scale;
        vector.iter().zip(&self.scale).map(term)
    }
}
