//! One Dask worker's part in a fit.

use std::sync::Arc;

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use sapwood::custom::Result;
use sapwood::{Block, Fit, Peers, Worker};

use crate::call::{guarded, interruptible};
use crate::custom::{Function, Raised};
use crate::fit::{Options, Settings};
use crate::input::{Labelled, Lender};
use crate::model::PyModel;

/// A block's rows, the number of its first, and the numbers of all if they are not consecutive.
type GivenBlock<'py> = (Labelled<'py>, usize, Option<PyReadonlyArray1<'py, u32>>);

/// A `sapwood._dask_channel.Channel`.
#[derive(Debug)]
struct Channel {
    count: usize,
    position: usize,
    saved: Option<Vec<u8>>,
    exchange: Function,
    save: Function,
}

impl Peers for Channel {
    fn count(&self) -> usize {
        self.count
    }

    fn position(&self) -> usize {
        self.position
    }

    fn exchange(&self, outgoing: &[&[u8]]) -> Result<Vec<Vec<u8>>> {
        self.exchange.with(|exchange| {
            let messages = outgoing.iter().map(|message| PyBytes::new(exchange.py(), message));
            let incoming = exchange.call1((Vec::from_iter(messages),))?;
            let incoming: Vec<Bound<'_, PyBytes>> = incoming.extract()?;
            Ok(incoming.iter().map(|message| message.as_bytes().to_vec()).collect())
        })
    }
}

impl Worker for Channel {
    fn saved(&self) -> Option<Vec<u8>> {
        self.saved.clone()
    }

    fn save(&self, state: &[u8]) -> Result<()> {
        self.save.with(|save| save.call1((PyBytes::new(save.py(), state),)).map(drop))
    }
}

/// Trains on this worker's blocks of the first of `sets`, validated on its blocks of the others.
#[pyfunction]
pub fn fit_on_worker<'py>(
    settings: Settings<'py>,
    warm_start: Option<&Bound<'py, PyModel>>,
    sets: Vec<Vec<GivenBlock<'py>>>,
    validation_names: Vec<String>,
    channel: &Bound<'py, PyAny>,
) -> PyResult<PyModel> {
    let (py, lender, raised) = (channel.py(), Lender::default(), Raised::default());
    let earlier = warm_start.map(|model| &model.get().0);
    let options = Options::new(&settings, earlier, &raised)?;
    let channel = Arc::new(Channel {
        count: channel.getattr("count")?.extract()?,
        position: channel.getattr("position")?.extract()?,
        saved: channel.getattr("saved")?.extract()?,
        exchange: raised.function(&channel.getattr("exchange")?),
        save: raised.function(&channel.getattr("save")?),
    });
    let mut borrowed = Vec::new();
    for set in &sets {
        let mut blocks = Vec::new();
        for (rows, first_row, numbers) in set {
            let rows = guarded(|| rows.borrow(&lender, earlier.map(sapwood::Model::schema)))?;
            blocks.push((rows, *first_row, numbers.as_ref().map(|it| it.as_slice()).transpose()?));
        }
        borrowed.push(blocks);
    }
    let model = interruptible(py, options.threads(), |cancel| {
        let mut loaded = Vec::new();
        for set in borrowed {
            let blocks = set.into_iter().map(|(rows, first_row, numbers)| {
                Ok((rows.load()?.with_first_row(first_row), numbers))
            });
            loaded.push(blocks.collect::<sapwood::Result<Vec<_>>>()?);
        }
        let sets: Vec<Vec<Block<'_>>> = (loaded.iter_mut())
            .map(|set| {
                set.iter_mut()
                    .map(|(it, numbers)| Block { rows: it.dataset(), numbers: *numbers })
                    .collect()
            })
            .collect();
        let fit = Fit::on_worker(&sets[0], channel);
        let fit = sets[1..].iter().fold(fit, |fit, set| fit.validation_in_blocks(set));
        options.apply(fit.validation_names(validation_names), cancel).run()
    });
    raised.or(model).map(PyModel)
}
