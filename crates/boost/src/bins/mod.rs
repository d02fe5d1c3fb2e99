//! Binned features: immutable, and apart from labels, so that several fits can share them.

mod binner;
mod block;
mod edges;
mod feature;
mod ladder;
mod layout;
mod panel;
mod survey;

use std::sync::Arc;

use binner::Binner;
pub(crate) use block::{Block, MAX_BLOCK_ROWS};
pub(crate) use feature::{BinnedFeature, Left, MISSING_BIN, RARE_BIN, Scheme, Storage, Test};
pub(crate) use ladder::Ladder;
pub(crate) use layout::{Layout, SparseCells};
pub(crate) use panel::{Group, Member, PANEL_BYTES};
use sapwood_core::{Cancel, Result, simd, threads};
use survey::Survey;

use crate::{Params, Problem};

/// Smaller blocks cost more in bookkeeping than another thread gains.
const MIN_BLOCK_ROWS: usize = 4096;

/// The bins of a problem's training rows, then of each validation set.
#[derive(Debug)]
pub(crate) struct Binned {
    pub layout: Arc<Layout>,
    pub blocks: Vec<Block>,
}

impl Binned {
    /// `weights` are the training rows', with a mean of 1 where they are positive.
    pub fn new(
        problem: &Problem<'_>,
        weights: Option<&[f64]>,
        params: &Params,
        cancel: &Cancel,
    ) -> Result<Self> {
        let (training, site) = (&problem.training.features, &problem.training.labels.site);
        let survey = Survey::new(training.rows(), weights, params, site);
        let mut layout = Layout::new(survey.features(training, cancel));
        let binner = Binner::new(simd::level(), &layout, training);
        let spans = problem.sets().flat_map(|(set, data)| {
            let (rows, size) = (data.features.rows(), block_rows(data.features.rows()));
            (0..rows).step_by(size).map(move |start| (set, data, start..rows.min(start + size)))
        });
        let blocks = threads::map(spans, |(set, data, rows)| {
            cancel.check().map(|()| binner.block(&data.features, rows, set, site))
        });
        let mut blocks: Vec<Block> = blocks.into_iter().collect::<Result<_>>()?;
        layout.groups = panel::group(&layout.features, &layout.order, &blocks);
        threads::map(blocks.iter_mut().filter(|block| block.validation_set.is_none()), |block| {
            let pack = |group| site.keep(panel::pack(&layout.features, group, block));
            block.panels = layout.groups.iter().map(pack).collect();
        });
        Ok(Self { layout: Arc::new(layout), blocks })
    }
}

/// Equal blocks, as many for each thread. Their size never changes the model.
fn block_rows(rows: usize) -> usize {
    let blocks = rows.div_ceil(MAX_BLOCK_ROWS).next_multiple_of(threads::count());
    rows.div_ceil(blocks.max(1)).max(MIN_BLOCK_ROWS)
}
