//! A tree whose nodes have ids: their rows in a model's table of embeddings.

use foldhash::HashSet;
use sapwood_core::{Error, Result};

use super::{Layout, Shape};

/// A shape, and an id for each node. Ids outlast changes to the tree.
#[derive(Clone, Debug, PartialEq)]
pub struct Tree {
    pub(super) shape: Shape,
    pub(super) ids: Vec<u64>,
    pub(super) probabilities: Vec<f32>,
    /// Above every id that the tree has or has had.
    pub(super) id_limit: u64,
}

impl Tree {
    /// Gives the leaves these ids, by rank, and each inner node the largest of them + 1 + its
    /// code. They must be below 2^63.
    pub fn new(shape: Shape, leaf_ids: Vec<u64>) -> Self {
        let first_inner = leaf_ids.iter().max().map_or(0, |largest| largest + 1);
        let inner = shape.codes()[..shape.leaves().start as usize].iter();
        let ids: Vec<_> = inner.map(|code| first_inner + code).chain(leaf_ids).collect();
        let id_limit = ids.iter().max().map_or(0, |largest| largest + 1);
        Self { shape, probabilities: vec![1.0; ids.len()], ids, id_limit }
    }

    /// The nodes.
    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    /// Each node's id.
    pub fn ids(&self) -> &[u64] {
        &self.ids
    }

    /// The ids of the leaves, by rank.
    pub fn leaf_ids(&self) -> &[u64] {
        &self.ids[self.shape.leaves().start as usize..]
    }

    /// Each node's probability, which Paddle's file holds and nothing reads.
    pub fn probabilities(&self) -> &[f32] {
        &self.probabilities
    }

    /// The rows that a table of embeddings needs: the largest id + 1.
    pub fn embedding_size(&self) -> u64 {
        self.id_limit
    }

    /// The id that stands for no item: 0, or [`Self::embedding_size`] if 0 is a leaf's.
    pub fn padding_id(&self) -> u64 {
        if self.leaf_ids().contains(&0) { self.id_limit } else { 0 }
    }

    /// The tree with more leaves, and the former rank of each leaf, new ones counting on from the
    /// last. Each is given as the rank to be near and the id it would like. One whose id is in
    /// use gets a fresh one, as new inner nodes do.
    pub fn with_leaves(&self, added: &[(u32, Option<u64>)]) -> Result<(Self, Vec<u32>)> {
        let near: Vec<_> = added.iter().map(|&(rank, _)| rank).collect();
        let layout = self.shape.with_items_near(&near)?;
        let mut used: HashSet<u64> = self.ids.iter().copied().chain([self.padding_id()]).collect();
        let granted: Vec<_> = added.iter().map(|it| it.1.filter(|&id| used.insert(id))).collect();
        self.rearranged(layout, &granted)
    }

    /// The tree with only the leaves of these ascending ranks.
    pub fn with_only(&self, ranks: Vec<u32>) -> Result<Self> {
        if ranks.is_empty() {
            return Err(Error::Data("a tree must keep at least one item".into()));
        }
        let codes = ranks.iter().map(|&rank| self.shape.leaf_codes()[rank as usize]).collect();
        let shape = Shape::new(self.shape.branch(), self.shape.height(), codes)?;
        Ok(self.rearranged(Layout { shape, items: ranks }, &[])?.0)
    }

    fn rearranged(&self, layout: Layout, new_ids: &[Option<u64>]) -> Result<(Self, Vec<u32>)> {
        let origins = self.shape.origins(&layout);
        let mut id_limit = new_ids.iter().flatten().map(|id| id + 1).fold(self.id_limit, u64::max);
        if id_limit.checked_add(origins.len() as u64).is_none() {
            return Err(Error::Data("the tree's ids leave no room for new ones".into()));
        }
        let (first_leaf, old_leaves) = (layout.shape.leaves().start, self.shape.leaves().len());
        let ids = origins.iter().zip(0u32..).map(|(origin, node)| {
            let given = || {
                new_ids[layout.items[node.checked_sub(first_leaf)? as usize] as usize - old_leaves]
            };
            origin.map(|old| self.ids[old as usize]).or_else(given).unwrap_or_else(|| {
                id_limit += 1;
                id_limit - 1
            })
        });
        let ids = ids.collect();
        let probability = |it: &Option<u32>| it.map_or(1.0, |old| self.probabilities[old as usize]);
        let probabilities = origins.iter().map(probability).collect();
        Ok((Self { shape: layout.shape, ids, probabilities, id_limit }, layout.items))
    }
}
