//! Training: shuffled batches, Adam, a running average of the weights, and early stopping.

mod adam;
mod backward;
mod goal;
#[cfg(test)]
mod gradient_tests;
mod schedule;
mod start;
mod survey;

use std::time::Instant;

use ndarray::Array2;
use sapwood_core::loss::Loss;
use sapwood_core::random::{Key, Purpose};
use sapwood_core::{Cancel, Error, Features, Labels, Result};
pub use start::Start;

use self::adam::{Adam, blend};
use self::backward::Backward;
use self::goal::Goal;
use self::schedule::Schedule;
use self::survey::Usage;
use crate::input::{Batch, Coding, Input, encode};
use crate::matrix::add_scaled;
use crate::network::{BLOCK_ROWS, Network};
use crate::settings::Settings;

/// A network whose outputs are this many typical residuals in size has diverged.
const DIVERGED: f32 = 1e4;

/// The data of a fit. The labels must have been validated for the loss.
#[derive(Clone, Copy)]
pub struct Training<'a> {
    /// All rows.
    pub features: &'a Features<'a>,
    /// All rows. With an ensemble's scores as offsets, the network fits its residual.
    pub labels: &'a Labels<'a>,
    /// Any that treats each row by itself.
    pub loss: &'a Loss,
    /// The number of raw scores of a row.
    pub outputs: usize,
    /// The rows to train on.
    pub rows: &'a [u32],
    /// The rows that decide when to stop, and whose scores are returned. There may be none.
    pub held_out: &'a [u32],
    /// The first weights.
    pub start: Start<'a>,
    /// When to be done. Only a deadline that shortens the fit can change its result.
    pub deadline: Option<Instant>,
    /// Stops the fit with an error.
    pub cancel: &'a Cancel,
}

/// What [`fit`] gives.
#[derive(Clone, Debug)]
pub struct Fitted {
    /// The best network.
    pub network: Network,
    /// Its raw scores, without offsets: held-out rows by outputs.
    pub held_out: Array2<f64>,
    /// The epochs that it was trained for.
    pub epochs: usize,
    /// The epochs that the schedule spanned.
    pub planned_epochs: usize,
    /// With `patience`, the held-out loss at the start and after each epoch.
    pub history: Vec<f64>,
    /// Whether the deadline shortened the schedule.
    pub is_cut_short: bool,
}

/// Trains a network on the calling thread. The same data, settings and seed give the same bits.
pub fn fit(training: &Training<'_>, settings: &Settings) -> Result<Fitted> {
    let mut trainer = Trainer::new(training, settings)?;
    let held_out = Encoded::new(&trainer.network.inputs, training, training.held_out.into())?;
    let labels = trainer.goal.labels_of(training.held_out);
    let patience = settings.patience.filter(|_| labels.live_rows().next().is_some());
    let steps_an_epoch = trainer.encoded.rows.len().div_ceil(settings.batch_rows);
    let reserve = training.held_out.len() as f64 / settings.batch_rows as f64 / 2.0;
    let mut schedule = Schedule::new(settings.epochs * steps_an_epoch, training.deadline, reserve);
    let (mut history, mut best, mut least) = (Vec::new(), None, f64::INFINITY);
    let mut best_epoch = 0;
    for epoch in 0.. {
        let mut is_last = schedule.is_over() || settings.stop_after == Some(epoch);
        if patience.is_some() || is_last {
            let scores = held_out.scores(&trainer.average, training.cancel)?;
            let loss = patience.map(|_| trainer.goal.measure(training.held_out, &labels, &scores));
            history.extend(loss);
            if loss.is_none_or(|loss| loss < least) {
                (least, best_epoch) = (loss.unwrap_or(least), epoch);
                best = Some((trainer.average.clone(), scores));
            }
            is_last |= patience.is_some_and(|patience| epoch - best_epoch >= patience);
        }
        if is_last {
            break;
        }
        trainer.run_epoch(epoch, &mut schedule)?;
    }
    let (network, held_out) = best.ok_or_else(diverged)?;
    Ok(Fitted {
        network: finish(network, &trainer.usages)?,
        held_out,
        epochs: best_epoch,
        planned_epochs: schedule.planned.div_ceil(steps_an_epoch),
        history,
        is_cut_short: schedule.is_cut_short,
    })
}

fn diverged() -> Error {
    Error::Data("the network diverged; a lower `learning_rate` may help".into())
}

/// Gives each input its mean, and checks the weights.
fn finish(mut network: Network, usages: &[Usage]) -> Result<Network> {
    for (input, usage) in network.inputs.iter_mut().zip(usages) {
        let vectors = input.table.chunks_exact(input.mean.len());
        input.mean.fill(0.0);
        if !matches!(input.coding, Coding::Sparse(_)) {
            vectors
                .zip(&usage.shares)
                .for_each(|(it, &share)| add_scaled(&mut input.mean, share, it));
        }
    }
    let Network { inputs, layers, bias, scale } = network;
    Network::new(inputs, layers, bias, scale).map_err(|_| diverged())
}

/// Up to about `most` of `rows`, picked by a hash so that no period in their order matters.
fn sample(rows: &[u32], most: usize) -> Vec<u32> {
    let (key, share) = (Key::new(0, Purpose::BinSample), most as f64 / rows.len() as f64);
    let picked = rows.iter().zip(0..).filter(|&(_, at)| key.uniform(at) < share);
    picked.map(|(&row, _)| row).collect()
}

/// Rows with their codes, which are found once.
struct Encoded<'a> {
    features: &'a Features<'a>,
    rows: Vec<u32>,
    codes: Vec<u32>,
    inputs: usize,
}

impl<'a> Encoded<'a> {
    fn new(inputs: &[Input], training: &Training<'a>, rows: Vec<u32>) -> Result<Self> {
        let mut codes = Vec::with_capacity(rows.len() * inputs.len());
        for rows in rows.chunks(BLOCK_ROWS) {
            training.cancel.check()?;
            encode(inputs, training.features, rows, &mut codes);
        }
        Ok(Self { features: training.features, rows, codes, inputs: inputs.len() })
    }

    /// The rows at these positions.
    fn batch(&self, positions: std::ops::Range<usize>) -> Batch<'_> {
        let codes = &self.codes[positions.start * self.inputs..positions.end * self.inputs];
        Batch { features: self.features, rows: &self.rows[positions], codes, inputs: self.inputs }
    }

    /// Every `stride`th block of rows.
    fn blocks(&self, stride: usize) -> impl Iterator<Item = Batch<'_>> {
        let firsts = (0..self.rows.len()).step_by(stride * BLOCK_ROWS);
        firsts.map(|first| self.batch(first..self.rows.len().min(first + BLOCK_ROWS)))
    }

    /// Becomes the rows of `all` at these positions.
    fn gather(&mut self, all: &Self, positions: &[u32]) {
        self.rows.clear();
        self.codes.clear();
        for position in positions.iter().map(|&position| position as usize) {
            self.rows.push(all.rows[position]);
            self.codes.extend_from_slice(&all.codes[position * all.inputs..][..all.inputs]);
        }
    }

    fn scores(&self, network: &Network, cancel: &Cancel) -> Result<Array2<f64>> {
        let mut scores = Array2::zeros((self.rows.len(), network.outputs()));
        let values = scores.as_slice_mut().expect("a new array is contiguous");
        let mut units = network.units(BLOCK_ROWS);
        for (batch, scores) in self.blocks(1).zip(values.chunks_mut(BLOCK_ROWS * network.outputs()))
        {
            cancel.check()?;
            network.score(batch, &mut units, scores);
        }
        Ok(scores)
    }
}

struct Trainer<'a> {
    settings: &'a Settings,
    cancel: &'a Cancel,
    key: Key,
    encoded: Encoded<'a>,
    usages: Vec<Usage>,
    goal: Goal<'a>,
    network: Network,
    /// What is scored and returned. It is free of the noise of the last steps, so that early
    /// stopping need not wait for the rate to fall.
    average: Network,
    blends: usize,
    backward: Backward,
    adam: Adam,
}

impl<'a> Trainer<'a> {
    fn new(training: &Training<'a>, settings: &'a Settings) -> Result<Self> {
        let Training { features, labels, outputs, start, cancel, .. } = *training;
        settings.validate()?;
        check(training)?;
        let rows = training.rows.iter().copied().filter(|&row| labels.weight(row as usize) > 0.0);
        let rows: Vec<u32> = rows.collect();
        if rows.is_empty() {
            return Err(Error::Data("there are no rows to train on".into()));
        }
        // An earlier network that had nothing to read has no layers to grow.
        let start = if start.earlier().is_some_and(|it| it.inputs.is_empty()) {
            Start::Fresh
        } else {
            start
        };
        start.check(&settings.hidden, outputs)?;
        start.earlier().map_or(Ok(()), |earlier| earlier.check(features))?;
        let mut goal = Goal::new(training, &rows);
        let mut inputs = match start.earlier() {
            Some(earlier) => earlier.inputs.clone(),
            None => survey::inputs(features, &rows, outputs, settings)?,
        };
        let (count, encoded) = (rows.len(), Encoded::new(&inputs, training, rows)?);
        let usage = |(index, input)| Usage::new(index, input, &encoded, &goal);
        let usages: Vec<Usage> = inputs.iter().enumerate().map(usage).collect();
        let key = Key::new(settings.seed, Purpose::Network);
        let has_layers = !settings.hidden.is_empty() && !inputs.is_empty();
        for (input, usage) in inputs.iter_mut().zip(&usages) {
            match (start, has_layers) {
                (Start::Fresh, true) => {
                    start::fill(input, usage, count, key.with(0).with(input.feature as u64));
                }
                (Start::NewHead(_), false) => input.table.fill(0.0),
                _ => {}
            }
        }
        let width = inputs.iter().map(Input::width).sum();
        let layers =
            has_layers.then(|| start.layers(width, &settings.hidden, outputs, key.with(1)));
        let (bias, scale) = match start {
            Start::Continue(earlier) => (earlier.bias.clone(), earlier.scale.clone()),
            _ => (std::mem::take(&mut goal.bias), goal.scale.clone()),
        };
        let network = Network { inputs, layers: layers.unwrap_or_default(), bias, scale };
        let backward = Backward::new(&network, settings.batch_rows.min(count), settings.dropout);
        let (adam, average) = (Adam::new(&network, &usages, count, settings), network.clone());
        Ok(Self {
            settings,
            cancel,
            key,
            encoded,
            usages,
            goal,
            network,
            average,
            blends: 0,
            backward,
            adam,
        })
    }

    fn run_epoch(&mut self, epoch: usize, schedule: &mut Schedule) -> Result<()> {
        let (rows, key) = (self.encoded.rows.len(), self.key.with(2).with(epoch as u64));
        let mut order: Vec<u32> = (0..rows as u32).collect();
        for last in 1..rows {
            let other = (u128::from(key.bits(last as u64)) * (last as u128 + 1)) >> 64;
            order.swap(last, other as usize);
        }
        let steps = rows.div_ceil(self.settings.batch_rows);
        let steps_a_blend = steps.div_ceil(16).min(32);
        let mut batch = Encoded { rows: Vec::new(), codes: Vec::new(), ..self.encoded };
        for step in 0..steps {
            self.cancel.check()?;
            let Some(share) = schedule.advance() else { break };
            batch.gather(&self.encoded, &order[step * rows / steps..(step + 1) * rows / steps]);
            let (batch, key) = (batch.batch(0..batch.rows.len()), key.with(step as u64));
            let size = self.backward.run(&self.network, &mut self.goal, batch, key);
            if !(0.0..DIVERGED).contains(&size) {
                return Err(diverged());
            }
            let rate = (share * self.settings.learning_rate) as f32;
            self.adam.step(&mut self.network, &mut self.backward, rate);
            if (steps - 1 - step).is_multiple_of(steps_a_blend) {
                self.blend();
            }
        }
        if schedule.is_over() {
            self.blend();
        }
        Ok(())
    }

    /// The average lags by about a sixth of the steps so far.
    fn blend(&mut self) {
        self.blends += 1;
        blend(&mut self.average, &self.network, 5.0 / (self.blends + 4) as f32);
    }
}

fn check(training: &Training<'_>) -> Result<()> {
    let Training { features, labels, loss, outputs, .. } = *training;
    if !loss.has_bias() {
        let problem = "cannot be a ranking or survival loss for a linear model or an MLP";
        return Err(Error::parameter("objective", problem));
    }
    let suits = match loss {
        Loss::Softmax => labels.targets.len() == 1 && outputs >= 2,
        Loss::Quantile(levels) => labels.targets.len() == 1 && outputs == levels.len(),
        _ => labels.targets.len() == outputs && outputs > 0,
    };
    let mut rows = training.rows.iter().chain(training.held_out);
    if !suits
        || ![0, 1, outputs].contains(&labels.offsets.len())
        || labels.rows() != features.rows()
        || rows.any(|&row| row as usize >= features.rows())
    {
        return Err(Error::Data("the labels, rows and outputs do not match the features".into()));
    }
    Ok(())
}
