//! Histograms of a node's rows.

mod finish;
mod kernel;
mod lanes;
mod pool;
mod selection;

use std::sync::Arc;

pub(crate) use kernel::Piece;
use kernel::Target;
pub(crate) use lanes::{BROAD, Extent, NARROW, Scale, Shape, Sums};
pub(crate) use pool::{Histogram, Pool};
use sapwood_core::simd::Level;
use sapwood_core::threads;
pub(crate) use selection::{GroupSelection, select};

use crate::bins::{Layout, SPARE_CELLS};

/// The fewest additions that are worth handing to another thread: about 15 µs.
pub(crate) const TASK_ADDITIONS: usize = 50_000;
/// A group with about this many bytes of bins no longer stays in L2 between nodes.
const CACHED_BYTES: usize = 1 << 20;

/// Sums the histograms of one tree.
pub(crate) struct Summer<'a> {
    pub level: Level,
    pub layout: &'a Layout,
    pub pool: &'a Arc<Pool>,
    pub selection: &'a [GroupSelection],
    pub shape: Shape,
    pub scale: &'a Scale,
    /// The position of the tree's first plane among all that a block stores.
    pub first_plane: usize,
    /// The training rows of all blocks.
    pub rows: usize,
}

impl Summer<'_> {
    /// The histogram and the sums of `pieces`. The histogram is also taken away from `parent`,
    /// which leaves that of the parent's other rows.
    pub fn sum(&self, pieces: &[Piece<'_>], parent: Option<&mut Histogram>) -> (Histogram, Sums) {
        let mut histogram = self.pool.take();
        let width = self.shape.plane_lanes;
        let rows: usize = pieces.iter().map(|piece| piece.rows.len()).sum();
        let mut rest = histogram.lanes_mut();
        let mut parent = parent.map(Histogram::lanes_mut);
        let mut jobs = Vec::with_capacity(self.shape.planes * self.selection.len());
        for plane in 0..self.shape.planes {
            for (index, group) in self.layout.groups.iter().enumerate() {
                let size = ..group.cells.len() * width;
                let cells = rest.split_off_mut(size).expect("a histogram has every group");
                let parent = parent.as_mut().and_then(|parent| parent.split_off_mut(size));
                // The first group also yields the sums, with or without features.
                if index == 0 || !self.selection[index].features.is_empty() {
                    jobs.push((plane, index, cells, parent));
                }
            }
        }

        let many_jobs = jobs.len() >= 2 * threads::count();
        let worthwhile = jobs.len() > 1 && self.additions(rows) >= 2 * TASK_ADDITIONS;
        let totals = threads::map_if(worthwhile, jobs, |(plane, group, cells, parent)| {
            let target = self.target(plane, group);
            let additions = rows * self.additions_per_row(group);
            // Each further part has cells of its own to clear and merge.
            let parts = additions / TASK_ADDITIONS.max(4 * cells.len());
            let parts = if many_jobs { 1 } else { parts.clamp(1, threads::count()) };
            let total = self.add_parts(&target, pieces, parts, cells);
            let features = target.selection.features.iter().map(|&it| &self.layout.features[it]);
            let first_cell = self.layout.groups[group].cells.start;
            finish::complete(self.level, features, first_cell, &total[..width], cells);
            if let Some(parent) = parent {
                finish::combine::<true>(self.level, parent, self.in_use(cells));
            }
            (group, total)
        });
        let first_totals = totals.iter().filter(|(group, _)| *group == 0);
        (histogram, first_totals.flat_map(|(_, total)| &total[..width]).copied().collect())
    }

    /// Roughly the cell operations that summing and searching a node of `rows` rows takes.
    pub fn additions(&self, rows: usize) -> usize {
        let per_row: usize = (0..self.selection.len()).map(|it| self.additions_per_row(it)).sum();
        (rows * per_row + self.layout.cells()) * self.shape.planes
    }

    fn additions_per_row(&self, group: usize) -> usize {
        let features = self.selection[group].features.len();
        let is_sparse = self.layout.groups[group].row_bytes.is_none();
        // Gathering a row costs about three additions.
        3 + if is_sparse { features.min(32) } else { features }
    }

    fn target(&self, plane: usize, group: usize) -> Target<'_> {
        let stored_bytes = self.layout.byte_columns + 4 * self.shape.lanes();
        Target {
            level: self.level,
            group,
            row_bytes: self.layout.groups[group].row_bytes,
            selection: &self.selection[group],
            plane: self.first_plane + plane,
            plane_lanes: self.shape.plane_lanes,
            quantiser: self.scale.quantiser(plane, self.shape.plane_lanes),
            prefetches: self.rows * stored_bytes > CACHED_BYTES,
        }
    }

    /// A group's cells without the spare ones, which nothing writes.
    fn in_use<'c>(&self, cells: &'c mut [i64]) -> &'c mut [i64] {
        let used = cells.len() - SPARE_CELLS * self.shape.plane_lanes;
        &mut cells[..used]
    }

    /// Sets `cells` to the sums of `pieces`, spread over `parts` threads.
    fn add_parts(
        &self,
        target: &Target<'_>,
        pieces: &[Piece<'_>],
        parts: usize,
        cells: &mut [i64],
    ) -> [i64; BROAD] {
        if parts == 1 {
            self.in_use(cells).fill(0);
            return kernel::add_rows(target, pieces, cells);
        }
        let rows: usize = pieces.iter().map(|piece| piece.rows.len()).sum();
        let [first, second] = split_pieces(pieces, rows * (parts / 2) / parts);
        let size = cells.len();
        let (mut total, (mut other, other_total)) = threads::join_if(
            true,
            || self.add_parts(target, &first, parts / 2, cells),
            || {
                let mut other = self.pool.take();
                let cells = &mut other.lanes_mut()[..size];
                let total = self.add_parts(target, &second, parts - parts / 2, cells);
                (other, total)
            },
        );
        finish::combine::<false>(self.level, cells, self.in_use(&mut other.lanes_mut()[..size]));
        finish::combine::<false>(self.level, &mut total, &other_total);
        total
    }
}

/// The first `rows` rows, and the rest.
fn split_pieces<'a>(pieces: &[Piece<'a>], mut rows: usize) -> [Vec<Piece<'a>>; 2] {
    let mut halves = [Vec::new(), Vec::new()];
    for piece in pieces {
        let (first, second) = piece.rows.split_at(rows.min(piece.rows.len()));
        rows -= first.len();
        for (half, rows) in halves.iter_mut().zip([first, second]) {
            half.extend((!rows.is_empty()).then_some(Piece { rows, ..*piece }));
        }
    }
    halves
}
