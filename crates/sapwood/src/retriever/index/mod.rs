//! The tree of items by itself, for a scorer that is trained elsewhere.

mod beam;
mod build;

use std::path::Path;

use sapwood_retrieval::{NO_ITEM, PaddleFile, Shape, Tree};
use sapwood_table::{Level, Levels};

use super::{all_known, joined, known, picked};
use crate::save::save;
use crate::{Error, Result};

/// One node of a [`TreeIndex`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct NodeInfo<'a> {
    /// Its row in a table of embeddings.
    pub id: u64,
    /// Its distance from the root.
    pub level: usize,
    /// Its item, if it is a leaf.
    pub item: Option<&'a Level>,
    /// What Paddle's file gave it, or 1.
    pub probability: f32,
}

/// A tree whose leaves are items.
///
/// A node has a *code* and an *id*. The root's code is 0, and the children of `c` have the codes
/// from `b c + 1` to `b c + b`, for the branch factor `b`. If every item is a whole number from 0,
/// a leaf's id is its item; otherwise leaves are numbered from 1. Inner nodes have larger ids.
#[derive(Clone, Debug, PartialEq)]
pub struct TreeIndex {
    pub(super) tree: Tree,
    /// By the ranks of their leaves.
    pub(super) items: Levels,
    padding_id: u64,
}

/// The id that an item would like. Those of inner nodes must fit above it.
fn own_id(item: &Level) -> Option<u64> {
    let Level::Integer(number @ 0..0x4000_0000_0000_0000) = *item else { return None };
    Some(number as u64)
}

impl TreeIndex {
    pub(super) fn new(shape: Shape, items: Levels) -> Self {
        let ids = items.iter().map(own_id).collect::<Option<_>>();
        Self::of(Tree::new(shape, ids.unwrap_or_else(|| (1..=items.len() as u64).collect())), items)
    }

    fn of(tree: Tree, items: Levels) -> Self {
        Self { padding_id: tree.padding_id(), tree, items }
    }

    /// Reads and validates PaddlePaddle's tree file.
    pub fn load_paddle(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::from_paddle_bytes(&std::fs::read(path).map_err(Error::io(path))?)
            .map_err(|error| Error::Data(format!("{}: {error}", path.display())))
    }

    /// Validates the contents of a tree file. A leaf's item is its name, or else its id.
    pub fn from_paddle_bytes(bytes: &[u8]) -> Result<Self> {
        let PaddleFile { tree, names } = PaddleFile::from_bytes(bytes)?;
        let names = names.into_iter().zip(tree.leaf_ids());
        let names: Vec<_> =
            names.map(|(name, id)| name.unwrap_or_else(|| id.to_string())).collect();
        let number = |name: &String| {
            name.parse().ok().filter(|it: &i64| it.to_string() == *name).map(Level::Integer)
        };
        let numbers = names.iter().map(number).collect::<Option<_>>();
        let items =
            Levels::new(numbers.unwrap_or_else(|| names.into_iter().map(Level::Text).collect()));
        Ok(Self::of(
            tree,
            items.map_err(|error| Error::Data(format!("two leaves hold one item: {error}")))?,
        ))
    }

    /// Writes PaddlePaddle's tree file, atomically.
    pub fn save_paddle(&self, path: impl AsRef<Path>) -> Result<()> {
        save(path.as_ref(), self.to_paddle_bytes())
    }

    /// The contents of the tree file. A leaf whose id is not its item has the item as its name.
    pub fn to_paddle_bytes(&self) -> Vec<u8> {
        let name = |(item, id): (&Level, &u64)| {
            Some(item.to_string()).filter(|name| *name != id.to_string())
        };
        let names = self.items.iter().zip(self.tree.leaf_ids()).map(name).collect();
        PaddleFile { tree: self.tree.clone(), names }.to_bytes()
    }

    fn shape(&self) -> &Shape {
        self.tree.shape()
    }

    /// The most children that a node may have.
    pub fn branch(&self) -> usize {
        self.shape().branch()
    }

    /// The number of levels. The root is on level 0, and every leaf on the last.
    pub fn height(&self) -> usize {
        self.shape().height()
    }

    /// The number of nodes.
    pub fn node_count(&self) -> usize {
        self.shape().codes().len()
    }

    /// The rows that a table of embeddings needs: the largest id + 1.
    pub fn embedding_size(&self) -> u64 {
        self.tree.embedding_size()
    }

    /// The id that stands for no item: 0, or [`Self::embedding_size`] if 0 is a leaf's id.
    pub fn padding_id(&self) -> u64 {
        self.padding_id
    }

    /// The items, in the order of their codes.
    pub fn items(&self) -> &[Level] {
        &self.items
    }

    /// The id of an item's leaf.
    pub fn leaf_id(&self, item: &Level) -> Option<u64> {
        self.items.position(item).map(|rank| self.tree.leaf_ids()[rank])
    }

    /// An item's rank and id. What is no item keeps its value as its id if it can, as a user's
    /// other features must.
    pub(super) fn rank_and_id(&self, item: &Level) -> (u32, u64) {
        match (self.items.position(item), item) {
            (Some(rank), _) => (rank as u32, self.tree.leaf_ids()[rank]),
            (None, &Level::Integer(number @ 0..)) => (NO_ITEM, number as u64),
            (None, _) => (NO_ITEM, self.padding_id),
        }
    }

    /// The node that has a code. Paddle's placeholder for an absent one is the default value.
    pub fn node(&self, code: u64) -> Option<NodeInfo<'_>> {
        let node = self.shape().node(code)?;
        Some(NodeInfo {
            id: self.tree.ids()[node as usize],
            level: self.shape().level_of(node),
            item: node
                .checked_sub(self.shape().leaves().start)
                .map(|rank| &self.items[rank as usize]),
            probability: self.tree.probabilities()[node as usize],
        })
    }

    fn existing(&self, code: u64) -> Result<u32> {
        self.shape()
            .node(code)
            .ok_or_else(|| Error::Data(format!("the tree has no node with the code {code}")))
    }

    fn checked_level(&self, name: &str, level: usize, lowest: usize) -> Result<usize> {
        let last = self.height() - 1;
        if (lowest..=last).contains(&level) {
            return Ok(level);
        }
        Err(Error::parameter(name, format!("must be from {lowest} to {last}, not {level}")))
    }

    fn codes(&self, nodes: impl Iterator<Item = u32>) -> Vec<u64> {
        nodes.map(|node| self.shape().codes()[node as usize]).collect()
    }

    /// The codes of a level, ascending.
    pub fn layer_codes(&self, level: usize) -> Result<Vec<u64>> {
        Ok(self.codes(self.shape().level(self.checked_level("level", level, 0)?)))
    }

    /// The codes from an item's leaf up to `start_level`.
    pub fn travel_codes(&self, item: &Level, start_level: usize) -> Result<Vec<u64>> {
        let levels = self.height() - self.checked_level("start_level", start_level, 0)?;
        let leaf = self.shape().leaves().start + known(&self.items, item)?;
        Ok(self.codes(self.shape().path(leaf).take(levels)))
    }

    /// The code of each item's ancestor on a level. As in Paddle, a level below the tree gives the
    /// leaf, and an unknown item gives the largest code + 1.
    pub fn ancestor_codes(&self, items: &[Level], level: usize) -> Vec<u64> {
        let (shape, codes) = (self.shape(), self.shape().codes());
        let code =
            |rank: usize| codes[shape.ancestor(shape.leaves().start + rank as u32, level) as usize];
        items
            .iter()
            .map(|item| self.items.position(item).map_or(codes[codes.len() - 1] + 1, code))
            .collect()
    }

    /// The codes from `code` up to its `ancestor`, which is left out.
    pub fn travel_path(&self, code: u64, ancestor: u64) -> Result<Vec<u64>> {
        let mut path = self.codes(self.shape().path(self.existing(code)?));
        let end = path.iter().position(|&above| above == ancestor);
        path.truncate(end.ok_or_else(|| {
            Error::Data(format!("node {ancestor} is not an ancestor of node {code}"))
        })?);
        Ok(path)
    }

    /// The codes of a node's descendants on a level below it, ascending.
    pub fn children_codes(&self, code: u64, level: usize) -> Result<Vec<u64>> {
        let node = self.existing(code)?;
        if node >= self.shape().leaves().start {
            return Err(Error::Data(format!("node {code} is a leaf, and has no children")));
        }
        let level = self.checked_level("level", level, self.shape().level_of(node) + 1)?;
        Ok(self.codes(self.shape().descendants(node, level)))
    }

    /// Adds items, each at the free leaf that is nearest to a known item, or to the last leaf.
    ///
    /// No id changes. A new leaf has its item as its id if that is free, and a fresh id otherwise.
    /// Codes change only when the tree is full, and grows a level.
    pub fn add(&mut self, items: &[(Level, Option<Level>)]) -> Result<()> {
        let all = joined(&self.items, items.iter().map(|(item, _)| item))?;
        let place = |(item, near): &(Level, Option<Level>)| {
            let near = near.as_ref().map(|near| known(&self.items, near)).transpose()?;
            Ok((near.unwrap_or(self.items.len() as u32 - 1), own_id(item)))
        };
        let (tree, order) =
            self.tree.with_leaves(&items.iter().map(place).collect::<Result<Vec<_>>>()?)?;
        *self = Self::of(tree, picked(&all, &order)?);
        Ok(())
    }

    /// Takes items out, with any node that has no leaf left. No other code or id changes.
    pub fn withdraw(&mut self, items: &[Level]) -> Result<()> {
        let mut is_kept = vec![true; self.items.len()];
        all_known(&self.items, items)?.into_iter().for_each(|rank| is_kept[rank as usize] = false);
        let kept: Vec<_> =
            (0..is_kept.len() as u32).filter(|&rank| is_kept[rank as usize]).collect();
        let items = picked(&self.items, &kept)?;
        *self = Self::of(self.tree.with_only(kept)?, items);
        Ok(())
    }
}
