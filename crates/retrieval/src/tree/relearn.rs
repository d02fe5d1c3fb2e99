//! Moves items to the leaves that a scorer finds most likely for them (JTM, Zhu et al. 2019).

use std::ops::Range;

use sapwood_core::{Cancel, Result, threads};

use super::assign::assign;
use super::{Layout, Shape};

/// A new layout on the same inner nodes, whose `items` are ranks in `shape`.
///
/// Items descend a level at a time. `weigh(rank, nodes, weights)` says how well an item fits each
/// of some siblings. A crowded node keeps its former residents, and then the highest weights.
pub(crate) fn relearn(
    shape: &Shape,
    weigh: impl Fn(u32, Range<u32>, &mut [f32]) + Sync,
    cancel: &Cancel,
) -> Result<Layout> {
    let (leaves, branch) = (shape.leaves(), shape.branch());
    let lowest = shape.height().saturating_sub(2);
    let mut groups = vec![(0, Vec::from_iter(0..leaves.len() as u32))];
    for level in 1..=lowest {
        cancel.check()?;
        let parted = threads::map(groups, |(parent, ranks): (u32, Vec<u32>)| {
            let nodes = shape.children(parent);
            let room = |node| shape.descendants(node, lowest).len() * branch;
            let home = |member: usize| shape.ancestor(leaves.start + ranks[member], level);
            let places = assign(
                ranks.len(),
                &nodes.clone().map(room).collect::<Vec<_>>(),
                |member, weights| weigh(ranks[member], nodes.clone(), weights),
                |member, choice| (home(member) == nodes.start + choice.place as u32, choice.weight),
            );
            let mut parts: Vec<_> = nodes.map(|node| (node, Vec::new())).collect();
            places.iter().zip(&ranks).for_each(|(&at, &rank)| parts[at as usize].1.push(rank));
            parts
        });
        groups = parted.into_iter().flatten().collect();
    }
    let mut codes = vec![0; leaves.len()];
    for (parent, ranks) in groups {
        let first = shape.codes()[parent as usize] * branch as u64 + 1;
        ranks.into_iter().zip(first..).for_each(|(rank, code)| codes[rank as usize] = code);
    }
    Layout::from_codes(branch, lowest + 2, &codes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crowded_node_keeps_its_residents() {
        // Items A and B are on the left and C is on the right. All three prefer the left.
        let shape = Shape::new(2, 3, vec![3, 4, 5]).unwrap();
        let relearnt = |liking: [[f32; 2]; 3]| {
            let weigh = |rank: u32, _, weights: &mut [f32]| {
                weights.copy_from_slice(&liking[rank as usize]);
            };
            let layout = relearn(&shape, weigh, &Cancel::default()).unwrap();
            let code = |rank: u32| layout.shape.leaf_codes()[rank as usize];
            layout.ranks().into_iter().map(code).collect::<Vec<_>>()
        };
        assert_eq!(relearnt([[-1.0, -3.0], [-2.0, -2.5], [-0.5, -4.0]]), [3, 4, 5]);
        // Once B would rather leave, C has room.
        assert_eq!(relearnt([[-1.0, -3.0], [-2.0, -1.5], [-0.5, -4.0]]), [3, 5, 4]);
    }
}
