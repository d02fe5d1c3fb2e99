//! The features that one tree sums, arranged as the kernels want them.

use crate::bins::{Layout, PANEL_BYTES, Storage};

/// The chosen features of one group.
#[derive(Clone, Debug, Default)]
pub(crate) struct GroupSelection {
    /// Positions among the binned features.
    pub features: Vec<usize>,
    /// The first cell of each, counted from the group's first.
    pub(super) first_cells: Vec<usize>,
    /// How many of them, at the front, have two-byte bins.
    pub(super) wide: usize,
    /// Moves their bytes to the front of a panel's row, unless they are there already.
    pub(super) shuffle: Option<[u8; PANEL_BYTES]>,
}

/// Arranges the features for which `is_chosen` holds, group by group.
pub(crate) fn select(layout: &Layout, is_chosen: impl Fn(usize) -> bool) -> Vec<GroupSelection> {
    let select_group = |group: &crate::bins::Group| {
        let (mut selection, mut bytes, mut at) = (GroupSelection::default(), Vec::new(), 0);
        for &index in &group.features {
            let feature = &layout.features[index];
            let end = at + feature.storage.panel_bytes() as u8;
            if is_chosen(index) {
                selection.features.push(index);
                selection.first_cells.push(feature.cells.start - group.cells.start);
                selection.wide += usize::from(matches!(feature.storage, Storage::Wide(_)));
                bytes.extend(at..end);
            }
            at = end;
        }
        if !bytes.iter().copied().eq(0..bytes.len() as u8) {
            selection.shuffle = Some(std::array::from_fn(|to| bytes.get(to).copied().unwrap_or(0)));
        }
        selection
    };
    layout.groups.iter().map(select_group).collect()
}
