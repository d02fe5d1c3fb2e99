//! A problem made ready for training.

use std::sync::Arc;

use sapwood_core::site::{Lease, Site, Store};
use sapwood_core::{Cancel, Labels, Result};

use crate::bins::Binned;
use crate::histogram::waiting_bytes;
use crate::{Params, Problem};

/// What a row takes in the lists of training and held-out rows, and in those of each open tree's
/// nodes, as measured at 50,000,000 rows. These change too often to spill.
const LIST_BYTES: [usize; 2] = [4, 11];

pub(crate) struct Dataset<'a> {
    pub problem: &'a Problem<'a>,
    pub binned: Arc<Binned>,
    /// The training rows' weights with a mean of 1 where positive, so that their unit is moot.
    pub weights: Option<Arc<Store<f64>>>,
    /// The part of a memory limit that a shard needs beside its blocks.
    pub _reserved: Option<Lease>,
}

impl<'a> Dataset<'a> {
    /// Bins a validated problem, whose rounds will have this many `trees`.
    pub fn new(
        problem: &'a Problem<'a>,
        params: &Params,
        trees: usize,
        cancel: &Cancel,
    ) -> Result<Self> {
        let labels = &problem.training.labels;
        let rows: usize = problem.sets().map(|(_, data)| data.features.rows()).sum();
        let lists = rows * (LIST_BYTES[0] + LIST_BYTES[1] * trees);
        let reserve =
            labels.site.memory().map(|it| it.reserve(lists + waiting_bytes(&labels.site)));
        let _reserved = reserve.transpose()?;
        let weights = labels.weights.as_deref().map(|weights| rescale(weights, labels));
        let binned = Arc::new(Binned::new(problem, weights.as_deref(), params, cancel)?);
        Ok(Self { problem, binned, weights: weights.map(Arc::new), _reserved })
    }

    pub fn site(&self) -> &Site {
        &self.problem.training.labels.site
    }
}

fn rescale(weights: &[f64], Labels { site, .. }: &Labels<'_>) -> Store<f64> {
    let largest = site.largest(weights.iter().copied(), 0.0);
    let mut shares = site.column(weights.len(), |row| weights[row] / largest);
    let live = site.total(shares.iter().filter(|&&share| share > 0.0).count());
    let mean = site.sum(shares.iter().copied()) / live as f64;
    shares.iter_mut().for_each(|share| *share /= mean);
    shares
}
