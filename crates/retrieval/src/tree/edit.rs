//! Finds leaves for new items.

use foldhash::HashMap;
use sapwood_core::Result;

use super::{Layout, Shape};

impl Shape {
    /// The layout with more items, numbered after the present leaves. Each takes the free leaf
    /// nearest to the leaf of the rank that is given for it.
    ///
    /// Leaves keep their codes unless the tree is full. It then grows a level, and each leaf moves
    /// down to its own first child.
    pub(crate) fn with_items_near(&self, ranks: &[u32]) -> Result<Layout> {
        let (branch, mut height) = (self.branch() as u64, self.height());
        let mut codes = self.leaf_codes().to_vec();
        let room = |height| Self::leaf_room(self.branch(), height).map(|it| it.end - it.start);
        while room(height)? < (codes.len() + ranks.len()) as u64 {
            height += 1;
            room(height)?;
            codes.iter_mut().for_each(|code| *code = *code * branch + 1);
        }
        // A node is full once it has `branch` full children.
        let mut full_children: HashMap<u64, u64> = HashMap::default();
        let take = |full_children: &mut HashMap<u64, u64>, mut code: u64| {
            full_children.insert(code, branch);
            while code > 0 && full_children[&code] == branch {
                code = (code - 1) / branch;
                *full_children.entry(code).or_default() += 1;
            }
        };
        codes.iter().for_each(|&code| take(&mut full_children, code));
        let first_leaf = Self::leaf_room(self.branch(), height)?.start;
        for &rank in ranks {
            let is_full = |code: u64| full_children.get(&code) == Some(&branch);
            let mut code = codes[rank as usize];
            while is_full(code) {
                code = (code - 1) / branch;
            }
            while code < first_leaf {
                code = (code * branch + 1..).find(|&child| !is_full(child)).unwrap_or(code);
            }
            take(&mut full_children, code);
            codes.push(code);
        }
        Layout::from_codes(self.branch(), height, &codes)
    }

    /// For each node of `layout`, the node of this tree that it continues. A leaf follows its
    /// item, and an inner node its code. Items of `layout` beyond this tree's ranks are new.
    pub(crate) fn origins(&self, layout: &Layout) -> Vec<Option<u32>> {
        let leaves = self.leaves();
        let inner = layout.shape.codes()[..layout.shape.leaves().start as usize].iter();
        let inner = inner.map(|&code| self.node(code).filter(|&node| node < leaves.start));
        let leaf = |&rank: &u32| Some(leaves.start + rank).filter(|node| leaves.contains(node));
        inner.chain(layout.items.iter().map(leaf)).collect()
    }
}
