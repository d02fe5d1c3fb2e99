//! Packs dense features into panels: the row-major copy of the bins that histograms are summed
//! from. Features with few bins share a byte, so that one addition serves them all.

use std::ops::Range;

use smallvec::SmallVec;

use super::block::Block;
use super::feature::{BinnedFeature, Storage};
use crate::aligned::{self, Line};

/// A panel's row is half a cache line and one vector register.
pub(crate) const PANEL_BYTES: usize = 32;
/// Rows packed one feature after another.
const RUN_ROWS: usize = 256;
/// Parting a shared byte's cells costs every node about two additions a cell, so a small table
/// shares less: one cell for this many rows.
const ROWS_PER_SHARED_CELL: usize = 32;

/// One feature of a [`Bundle`], with the bins that training rows occupy.
#[derive(Clone, Debug)]
pub(crate) struct Member {
    pub feature: usize,
    pub bins: Range<usize>,
}

/// Features whose bins are the digits of one code, the first member's being the lowest.
#[derive(Clone, Debug)]
pub(crate) struct Bundle {
    pub members: SmallVec<[Member; 1]>,
    /// The bytes of its code in a panel's row; none for a sparse feature.
    pub bytes: usize,
    /// Its first cell among its group's tallies.
    pub first_tally: usize,
}

impl Bundle {
    /// The number of codes.
    pub fn codes(&self) -> usize {
        self.members.iter().map(|member| member.bins.len()).product()
    }
}

/// Features whose histograms are summed in one pass over the rows.
#[derive(Clone, Debug, Default)]
pub(crate) struct Group {
    /// Two-byte codes come first.
    pub bundles: Vec<Bundle>,
    /// Its features' cells in a histogram.
    pub cells: Range<usize>,
    /// The cells that rows are added to: one for each code of each bundle.
    pub tallies: usize,
    /// The bytes in each row of its panel, or `None` for the sparse group.
    pub row_bytes: Option<usize>,
}

/// Groups the features, which `order` lists by ascending cell. There is at least one panel.
pub(super) fn group(features: &[BinnedFeature], order: &[usize], blocks: &[Block]) -> Vec<Group> {
    let training: Vec<&Block> = blocks.iter().filter(|it| it.validation_set.is_none()).collect();
    let rows: usize = training.iter().map(|block| block.rows.len()).sum();
    let max_codes = (rows / ROWS_PER_SHARED_CELL).min(256);
    let occupied =
        sapwood_core::threads::map_if(rows > 1 << 16, order, |&index| match &features[index] {
            BinnedFeature { storage: Storage::Bytes(column), scheme, .. }
                if scheme.bins() <= max_codes =>
            {
                let bins = || training.iter().flat_map(|block| block.byte_column(*column));
                let (lowest, highest) =
                    bins().fold((u8::MAX, 0), |(low, high), &it| (it.min(low), it.max(high)));
                usize::from(lowest)..usize::from(highest) + 1
            }
            feature => 0..feature.cells.len(),
        });

    let (mut sparse, mut panels) = (Group::default(), vec![Group::default()]);
    for (&feature, bins) in order.iter().zip(occupied) {
        let (bytes, member) = (features[feature].storage.panel_bytes(), Member { feature, bins });
        let mut group =
            if bytes == 0 { &mut sparse } else { panels.last_mut().expect("there is one") };
        let fits = |it: &&mut Bundle| it.bytes == 1 && it.codes() * member.bins.len() <= max_codes;
        if let Some(bundle) = group.bundles.iter_mut().take(PANEL_BYTES).find(fits) {
            bundle.members.push(member);
            continue;
        }
        if bytes > 0 && used_bytes(group) + bytes > PANEL_BYTES {
            panels.push(Group::default());
            group = panels.last_mut().expect("there is one");
        }
        group.bundles.push(Bundle { members: smallvec::smallvec![member], bytes, first_tally: 0 });
    }
    panels.iter_mut().for_each(|it| it.row_bytes = Some(used_bytes(it).next_power_of_two()));

    let mut groups: Vec<Group> =
        (!sparse.bundles.is_empty()).then_some(sparse).into_iter().chain(panels).collect();
    let mut end = 0;
    for group in &mut groups {
        group.cells = end..end;
        for bundle in &mut group.bundles {
            // A feature that is alone tallies straight into the shape of its cells.
            if let [alone] = &mut *bundle.members {
                alone.bins = 0..features[alone.feature].cells.len();
            }
            bundle.first_tally = group.tallies;
            group.tallies += bundle.codes().next_multiple_of(super::layout::CELL_ALIGNMENT);
            end += bundle.members.iter().map(|it| features[it.feature].cells.len()).sum::<usize>();
        }
        group.cells.end = end;
    }
    groups
}

fn used_bytes(group: &Group) -> usize {
    group.bundles.iter().map(|bundle| bundle.bytes).sum()
}

/// A block's panel for one group, padded so that 32 bytes can be read from any row.
pub(super) fn pack(features: &[BinnedFeature], group: &Group, block: &Block) -> Vec<Line> {
    let Some(row_bytes) = group.row_bytes else { return Vec::new() };
    let mut lines = aligned::zeroed(block.rows.len() * row_bytes + PANEL_BYTES);
    let panel: &mut [u8] =
        &mut bytemuck::cast_slice_mut(&mut lines)[..block.rows.len() * row_bytes];
    for (start, run) in (0..).step_by(RUN_ROWS).zip(panel.chunks_mut(RUN_ROWS * row_bytes)) {
        let mut at = 0;
        for bundle in &group.bundles {
            let mut codes = [0u16; RUN_ROWS];
            for Member { feature, bins } in bundle.members.iter().rev() {
                let append = |code: &mut u16, bin: u16| {
                    *code = code.wrapping_mul(bins.len() as u16) + (bin - bins.start as u16);
                };
                match features[*feature].storage {
                    Storage::Bytes(column) => {
                        (codes.iter_mut().zip(&block.byte_column(column)[start..]))
                            .for_each(|(code, &bin)| append(code, bin.into()))
                    }
                    Storage::Wide(column) => {
                        (codes.iter_mut().zip(&block.wide_column(column)[start..]))
                            .for_each(|(code, &bin)| append(code, bin))
                    }
                    Storage::Sparse { .. } => unreachable!("panels hold dense features"),
                }
            }
            for byte in 0..bundle.bytes {
                let rows = run.chunks_exact_mut(row_bytes).zip(&codes);
                rows.for_each(|(row, code)| row[at] = (code >> (8 * byte)) as u8);
                at += 1;
            }
        }
    }
    lines
}
