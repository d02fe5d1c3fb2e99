//! The first weights: random, or those of an earlier network that is to grow.

use sapwood_core::random::Key;
use sapwood_core::{Error, Result};

use super::survey::Usage;
use crate::input::{Coding, Input};
use crate::matrix::Matrix;
use crate::network::{Layer, Network};

/// What training starts from. An earlier network lends its inputs as they are, and its layers to
/// the first and widest units of the new ones. It must not have been trained on the held-out rows.
#[derive(Clone, Copy, Debug, Default)]
pub enum Start<'a> {
    /// Random weights.
    #[default]
    Fresh,
    /// A network with the earlier one's scores, however much deeper or wider it is.
    Continue(&'a Network),
    /// The earlier network's hidden units under a last layer of zeros, for other offsets.
    NewHead(&'a Network),
}

impl<'a> Start<'a> {
    pub(super) fn earlier(self) -> Option<&'a Network> {
        match self {
            Self::Fresh => None,
            Self::Continue(network) | Self::NewHead(network) => Some(network),
        }
    }

    pub(super) fn check(self, hidden: &[usize], outputs: usize) -> Result<()> {
        let Some(earlier) = self.earlier() else { return Ok(()) };
        let own = earlier.hidden();
        let needed = own.iter().chain(own.last().into_iter().cycle());
        let holds = own.len() <= hidden.len() && needed.zip(hidden).all(|(own, new)| own <= new);
        if !holds || own.is_empty() != hidden.is_empty() || earlier.layers.len() == 1 {
            let problem = format!("is {hidden:?}, which cannot grow from {own:?}");
            return Err(Error::parameter("hidden", problem));
        }
        if earlier.outputs() != outputs {
            return Err(Error::Data("the earlier network has other outputs".into()));
        }
        Ok(())
    }

    /// The layers from `inputs` values through `hidden` units to `outputs`.
    pub(super) fn layers(
        self,
        inputs: usize,
        hidden: &[usize],
        outputs: usize,
        key: Key,
    ) -> Vec<Layer> {
        let earlier = self.earlier().and_then(|network| network.layers.split_last());
        let (old_head, old_hidden) = earlier.map_or((None, &[][..]), |it| (Some(it.0), it.1));
        let old_width = old_head.map_or(0, Layer::inputs);
        let sizes = [&[inputs], hidden, &[outputs]].concat();
        let layer = |(index, sizes): (usize, &[usize])| {
            let (inputs, is_head) = (sizes[0], index == hidden.len());
            let kept = match is_head {
                true => old_head.filter(|_| matches!(self, Self::Continue(_))),
                false => old_hidden.get(index),
            };
            let size = (2.0 / inputs as f32).sqrt();
            let weight = |row: usize, column: usize| match kept {
                Some(old) if column < old.outputs() => match row {
                    _ if row == inputs => old.0.row(old.inputs())[column],
                    _ if row < old.inputs() => old.0.row(row)[column],
                    _ => 0.0,
                },
                _ if is_head || row == inputs => 0.0,
                // Rectified units pass unchanged through an identity.
                None if column < old_width => f32::from(row == column),
                _ => size * standard(key.with(index as u64).with(row as u64), column),
            };
            Layer(Matrix::from_fn(inputs + 1, sizes[1], weight))
        };
        sizes.windows(2).enumerate().map(layer).collect()
    }
}

/// Uniform, with a mean of 0 and a variance of 1.
fn standard(key: Key, index: usize) -> f32 {
    ((key.uniform(index as u64) - 0.5) * 12f64.sqrt()) as f32
}

/// Gives a perceptron's input its first vectors. A number starts as its standardised value alone,
/// which measured 1 to 3% better than adding waves or noise. Unused slots stay zero.
pub(super) fn fill(input: &mut Input, usage: &Usage, rows: usize, key: Key) {
    let vectors = input.table.chunks_exact_mut(input.mean.len());
    if let Coding::Number(knots) = &input.coding {
        return vectors.zip(standardise(knots, usage)).for_each(|(it, value)| it[0] = value);
    }
    // Sets and sparse rows add up many vectors.
    let terms = usage.shares.iter().sum::<f32>().max(1.0);
    for ((vector, share), slot) in vectors.zip(&usage.shares).zip(0..) {
        let count = share * rows as f32;
        let size = 0.1 * count / (count + 50.0) / terms.sqrt();
        vector
            .iter_mut()
            .enumerate()
            .for_each(|(at, it)| *it = size * standard(key.with(slot), at));
    }
}

/// The knots in standard deviations from the mean, with long tails drawn in.
fn standardise(knots: &[f64], usage: &Usage) -> Vec<f32> {
    if knots.len() <= 2 {
        return (0..knots.len()).map(|slot| (slot as f32 - usage.centre) / usage.spread).collect();
    }
    let (first, last) = (knots[0] / 2.0, knots[knots.len() - 1] / 2.0);
    let places: Vec<f32> =
        knots.iter().map(|knot| ((knot / 2.0 - first) / (last - first)) as f32).collect();
    let mass = usage.shares[..knots.len()].iter().sum::<f32>().max(f32::MIN_POSITIVE);
    let mean = |of: &dyn Fn(f32) -> f32| {
        places.iter().zip(&usage.shares).map(|(&it, share)| of(it) * share / mass).sum::<f32>()
    };
    let centre = mean(&|place| place);
    let spread = mean(&|place| (place - centre) * (place - centre)).sqrt().max(1e-6);
    let squash = |z: f32| z / (1.0 + z * z / 9.0).sqrt();
    places.iter().map(|place| squash((place - centre) / spread)).collect()
}
