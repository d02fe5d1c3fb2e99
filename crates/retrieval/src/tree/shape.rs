//! Which nodes exist.
//!
//! A node's *code* is its position in the full tree: the children of `c` are `b c + 1` to `b c + b`.
//! A node's *number* is its rank among the codes that exist, so levels and siblings are ranges. A
//! leaf's *rank* counts from the first leaf.

use std::ops::Range;

use foldhash::HashSet;
use sapwood_core::{Error, Result};

/// The most children of one node.
const MAX_BRANCH: usize = 1 << 16;

/// Codes stay below this, so that an id made by adding one to an item's cannot overflow.
const CODE_LIMIT: u64 = 1 << 62;

/// The nodes of a tree whose leaves are all on its last level.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shape {
    branch: usize,
    codes: Vec<u64>,
    /// The first node of each level, and then the number of nodes.
    level_starts: Vec<u32>,
    /// The first child of each inner node, and then the number of nodes.
    first_children: Vec<u32>,
    /// The root is its own parent.
    parents: Vec<u32>,
}

/// The codes that a level has room for, unless they are too large.
pub(super) fn level_codes(branch: usize, level: usize) -> Option<Range<u64>> {
    let next = |code: u64| code.checked_mul(branch as u64)?.checked_add(1);
    let start = (0..level).try_fold(0, |code, _| next(code))?;
    Some(start..next(start).filter(|&end| end <= CODE_LIMIT)?)
}

impl Shape {
    /// The tree above these leaves, whose codes must ascend.
    pub fn new(branch: usize, height: usize, leaves: Vec<u64>) -> Result<Self> {
        let room = Self::leaf_room(branch, height)?;
        let fits = |code: Option<&u64>| code.is_some_and(|code| room.contains(code));
        if !(fits(leaves.first()) && fits(leaves.last()) && leaves.is_sorted_by(|a, b| a < b)) {
            return Err(Error::Data("a tree needs distinct leaves on its last level".into()));
        }
        let parent_code = |code: &u64| (code - 1) / branch as u64;
        let mut levels = vec![leaves];
        for below in 0..height - 1 {
            let mut above: Vec<_> = levels[below].iter().map(parent_code).collect();
            above.dedup();
            levels.push(above);
        }
        levels.reverse();
        let codes = levels.concat();
        if codes.len() > i32::MAX as usize {
            return Err(Error::Data(format!("a tree can have at most {} nodes", i32::MAX)));
        }
        let mut level_starts = vec![0];
        for (level, nodes) in levels.iter().enumerate() {
            level_starts.push(level_starts[level] + nodes.len() as u32);
        }
        let (mut first_children, mut parents) = (Vec::new(), vec![0]);
        for siblings in codes[1..].chunk_by(|a, b| parent_code(a) == parent_code(b)) {
            let parent = first_children.len() as u32;
            first_children.push(parents.len() as u32);
            parents.extend(siblings.iter().map(|_| parent));
        }
        first_children.push(codes.len() as u32);
        Ok(Self { branch, codes, level_starts, first_children, parents })
    }

    /// The codes that leaves may have.
    pub(super) fn leaf_room(branch: usize, height: usize) -> Result<Range<u64>> {
        Self::check_branch(branch)?;
        height.checked_sub(1).and_then(|last| level_codes(branch, last)).ok_or_else(|| {
            Error::Data(format!("a tree of branch factor {branch} cannot have height {height}"))
        })
    }

    pub(crate) fn check_branch(branch: usize) -> Result<()> {
        if (2..=MAX_BRANCH).contains(&branch) {
            return Ok(());
        }
        Err(Error::parameter("branch", format!("must be from 2 to {MAX_BRANCH}, not {branch}")))
    }

    /// The most children that a node may have.
    pub fn branch(&self) -> usize {
        self.branch
    }

    /// The number of levels, the root's included.
    pub fn height(&self) -> usize {
        self.level_starts.len() - 1
    }

    /// Each node's code. They ascend.
    pub fn codes(&self) -> &[u64] {
        &self.codes
    }

    /// The node that has this code.
    pub fn node(&self, code: u64) -> Option<u32> {
        self.codes.binary_search(&code).ok().map(|node| node as u32)
    }

    /// The nodes of a level, which must exist.
    #[inline]
    pub fn level(&self, level: usize) -> Range<u32> {
        self.level_starts[level]..self.level_starts[level + 1]
    }

    /// The level that a node is on.
    pub fn level_of(&self, node: u32) -> usize {
        self.level_starts.partition_point(|&start| start <= node) - 1
    }

    /// The nodes of the last level.
    #[inline]
    pub fn leaves(&self) -> Range<u32> {
        self.level(self.height() - 1)
    }

    /// The codes of the leaves, by rank.
    pub fn leaf_codes(&self) -> &[u64] {
        &self.codes[self.leaves().start as usize..]
    }

    /// The children of an inner node.
    #[inline]
    pub fn children(&self, node: u32) -> Range<u32> {
        self.first_children[node as usize]..self.first_children[node as usize + 1]
    }

    /// A node's parent. The root gives itself.
    #[inline]
    pub fn parent(&self, node: u32) -> u32 {
        self.parents[node as usize]
    }

    /// A node, and then its ancestors up to the root.
    pub fn path(&self, node: u32) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(node), |&node| (node > 0).then(|| self.parent(node)))
    }

    /// The ancestor on a level, or the node itself if that level is not above it.
    pub fn ancestor(&self, node: u32, level: usize) -> u32 {
        self.path(node).nth(self.level_of(node).saturating_sub(level)).unwrap_or(0)
    }

    /// The descendants on a level, which must exist and not be above the node.
    pub fn descendants(&self, node: u32, level: usize) -> Range<u32> {
        (self.level_of(node)..level).fold(node..node + 1, |nodes, _| {
            self.first_children[nodes.start as usize]..self.first_children[nodes.end as usize]
        })
    }

    /// These leaves, and each node whose children that are `present` are all among the result.
    pub fn covered(
        &self,
        leaves: impl Iterator<Item = u32>,
        present: impl Fn(u32) -> bool,
    ) -> HashSet<u32> {
        let mut covered = HashSet::default();
        for leaf in leaves {
            for node in self.path(leaf) {
                covered.insert(node);
                let is_open = |other: u32| present(other) && !covered.contains(&other);
                if node == 0 || self.children(self.parent(node)).any(is_open) {
                    break;
                }
            }
        }
        covered
    }

    /// Gives each inner node a value made from its children's, from the bottom up.
    pub(crate) fn fold_up<T>(&self, values: &mut [T], join: impl Fn(u32, &[T]) -> T) {
        for node in (0..self.leaves().start).rev() {
            let children = self.children(node);
            values[node as usize] =
                join(node, &values[children.start as usize..children.end as usize]);
        }
    }
}
