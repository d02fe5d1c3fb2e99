//! The features that one tree sums, arranged as the kernels want them.

use crate::bins::{Group, Layout, PANEL_BYTES};

/// The bundles of one group that hold a chosen feature.
#[derive(Clone, Debug, Default)]
pub(crate) struct GroupSelection {
    /// Positions among the group's bundles.
    pub(super) bundles: Vec<usize>,
    pub(super) first_tallies: Vec<usize>,
    /// How many of them, at the front, have two-byte codes.
    pub(super) wide: usize,
    /// Moves their bytes to the front of a panel's row, unless they are there already.
    pub(super) shuffle: Option<[u8; PANEL_BYTES]>,
}

/// Arranges the features for which `is_chosen` holds, group by group.
pub(crate) fn select(layout: &Layout, is_chosen: impl Fn(usize) -> bool) -> Vec<GroupSelection> {
    let select_group = |group: &Group| {
        let (mut selection, mut bytes, mut at) = (GroupSelection::default(), Vec::new(), 0);
        for (index, bundle) in group.bundles.iter().enumerate() {
            let end = at + bundle.bytes as u8;
            if bundle.members.iter().any(|member| is_chosen(member.feature)) {
                selection.bundles.push(index);
                selection.first_tallies.push(bundle.first_tally);
                selection.wide += usize::from(bundle.bytes == 2);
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
