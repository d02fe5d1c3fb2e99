//! Histograms of a node's rows.

mod finish;
mod kernel;
mod lanes;
mod pool;
mod selection;

pub(crate) use kernel::Piece;
use kernel::Target;
pub(crate) use lanes::{BROAD, Extent, NARROW, Scale, Shape, Sums};
pub(crate) use pool::{Histogram, Pools, waiting_bytes};
use sapwood_core::simd::Level;
use sapwood_core::threads;
pub(crate) use selection::{GroupSelection, select};

use crate::bins::Layout;

/// The fewest additions that are worth handing to another thread: about 15 µs.
pub(crate) const TASK_ADDITIONS: usize = 50_000;
/// What completing and searching a cell costs.
const ADDITIONS_A_CELL: usize = 4;
/// A group with about this many bytes of bins no longer stays in L2 between nodes.
const CACHED_BYTES: usize = 1 << 20;

/// Sums the histograms of one tree.
#[derive(Clone, Copy)]
pub(crate) struct Summer<'a> {
    pub level: Level,
    pub layout: &'a Layout,
    pub pools: &'a Pools,
    pub selection: &'a [GroupSelection],
    pub shape: Shape,
    pub scale: &'a Scale,
    /// The position of the tree's first plane among all that a block stores.
    pub first_plane: usize,
    /// The training rows of all blocks.
    pub rows: usize,
    /// Whether a large node may be spread over threads.
    pub shares_work: bool,
}

impl Summer<'_> {
    /// The histogram and the sums of `pieces`. The histogram is also taken away from `parent`,
    /// which leaves that of the parent's other rows.
    pub fn sum(&self, pieces: &[Piece<'_>], parent: Option<&mut Histogram>) -> (Histogram, Sums) {
        let mut histogram = self.pools.histograms.take();
        let width = self.shape.plane_lanes;
        let rows: usize = pieces.iter().map(|piece| piece.rows.len()).sum();
        let plane_size = self.layout.cells() * width;
        let planes = histogram.lanes_mut().chunks_exact_mut(plane_size).take(self.shape.planes);
        let mut parent_planes = parent.map(|it| it.lanes_mut().chunks_exact_mut(plane_size));
        let mut jobs = Vec::with_capacity(self.shape.planes * self.selection.len());
        for (plane, mut rest) in planes.enumerate() {
            let mut parent = parent_planes.as_mut().and_then(Iterator::next);
            for (index, group) in self.layout.groups.iter().enumerate() {
                let size = ..group.cells.len() * width;
                let cells = rest.split_off_mut(size).expect("a histogram has every group");
                let parent = parent.as_mut().and_then(|parent| parent.split_off_mut(size));
                // The first group also yields the sums, with or without features.
                if index == 0 || !self.selection[index].bundles.is_empty() {
                    jobs.push((plane, index, cells, parent));
                }
            }
        }

        let keeps_rows = !self.shares_work || jobs.len() >= 2 * threads::count();
        let worthwhile =
            self.shares_work && jobs.len() > 1 && self.additions(rows) >= 2 * TASK_ADDITIONS;
        let totals = threads::map_if(worthwhile, jobs, |(plane, group, cells, parent)| {
            let target = self.target(plane, group);
            let additions = rows * self.additions_per_row(group);
            // Each further part has tallies of its own to merge. A sparse group's additions miss the
            // caches, so fewer of them pay for that.
            let merging =
                if target.row_bytes.is_some() { 4 * cells.len() } else { cells.len() / 2 };
            let parts = additions / TASK_ADDITIONS.max(merging);
            let parts = if keeps_rows { 1 } else { parts.clamp(1, threads::count()) };
            let (mut tallies, total) = self.tally(&target, pieces, parts);
            let tallied = finish::Tallied {
                layout: self.layout,
                group: &self.layout.groups[group],
                bundles: &target.selection.bundles,
                tallies: tallies.lanes_mut(),
                total: &total[..width],
                cells,
                parent,
            };
            finish::complete(self.level, tallied);
            (group, total)
        });
        let first_totals = totals.iter().filter(|(group, _)| *group == 0);
        (histogram, first_totals.flat_map(|(_, total)| &total[..width]).copied().collect())
    }

    /// Joins the histograms and sums of two sets of rows.
    pub fn merge(&self, mut sum: (Histogram, Sums), part: &(Histogram, Sums)) -> (Histogram, Sums) {
        finish::combine::<false>(self.level, sum.0.lanes_mut(), part.0.lanes());
        finish::combine::<false>(self.level, &mut sum.1, &part.1);
        sum
    }

    /// Takes the histogram of some of a node's rows away from the node's.
    pub fn subtract(&self, parent: &mut Histogram, part: &Histogram) {
        finish::combine::<true>(self.level, parent.lanes_mut(), part.lanes());
    }

    /// Roughly what summing and searching a node of `rows` rows costs, in additions.
    pub fn additions(&self, rows: usize) -> usize {
        let per_row: usize = (0..self.selection.len()).map(|it| self.additions_per_row(it)).sum();
        (rows * per_row + ADDITIONS_A_CELL * self.layout.cells()) * self.shape.planes
    }

    fn additions_per_row(&self, group: usize) -> usize {
        let features = self.selection[group].bundles.len();
        let is_sparse = self.layout.groups[group].row_bytes.is_none();
        // Gathering a row costs about three additions.
        3 + if is_sparse { features.min(32) } else { features }
    }

    fn target(&self, plane: usize, group: usize) -> Target<'_> {
        let stored_bytes =
            self.layout.byte_columns + 2 * self.layout.wide_columns + 4 * self.shape.lanes();
        Target {
            level: self.level,
            group,
            row_bytes: self.layout.groups[group].row_bytes,
            selection: &self.selection[group],
            plane: self.first_plane + plane,
            plane_lanes: self.shape.plane_lanes,
            quantiser: self.scale.quantiser(plane, self.shape.plane_lanes),
            sweep_features: kernel::sweep_features(
                &self.layout.groups[group],
                self.shape.plane_lanes,
            ),
            prefetches: self.rows * stored_bytes > CACHED_BYTES,
        }
    }

    /// The tallies and the sum of `pieces`, spread over `parts` threads.
    fn tally(
        &self,
        target: &Target<'_>,
        pieces: &[Piece<'_>],
        parts: usize,
    ) -> (Histogram, [i64; BROAD]) {
        let used = ..self.layout.groups[target.group].tallies * target.plane_lanes;
        if parts == 1 {
            let mut tallies = self.pools.tallies.take();
            let total = kernel::add_rows(target, pieces, tallies.lanes_mut());
            return (tallies, total);
        }
        let rows: usize = pieces.iter().map(|piece| piece.rows.len()).sum();
        let [first, second] = split_pieces(pieces, rows * (parts / 2) / parts);
        let ((mut tallies, mut total), (mut other, other_total)) = threads::join_if(
            true,
            || self.tally(target, &first, parts / 2),
            || self.tally(target, &second, parts - parts / 2),
        );
        finish::absorb(self.level, &mut tallies.lanes_mut()[used], other.lanes_mut());
        finish::combine::<false>(self.level, &mut total, &other_total);
        (tallies, total)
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
