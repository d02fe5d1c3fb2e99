//! A trained retriever: what it knows, and changes to its catalogue.

use std::fmt;
use std::sync::Arc;

use sapwood_core::Cancel;
use sapwood_core::threads::Threads;
use sapwood_retrieval::{Model, Settings};
use sapwood_table::{Level, Levels};

use super::{EventColumns, TreeIndex, all_known, joined, picked, shown};
use crate::{Error, Result};

/// How a retriever was made.
#[derive(Clone, Debug, PartialEq)]
pub struct Training {
    /// The columns of the log.
    pub columns: EventColumns,
    /// The settings as they were given.
    pub settings: Settings,
    /// The number of users.
    pub users: usize,
    /// The number of events.
    pub events: usize,
    /// After each round, the geometric mean of the ranks that the vectors alone gave the held-out
    /// events. Training stopped when it no longer fell.
    pub held_out_ranks: Vec<f64>,
}

/// A tree of items with its scorer. It is cheap to clone, and usable from many threads at once.
#[derive(Clone)]
pub struct Retriever {
    pub(crate) model: Model,
    /// By the ranks of their leaves.
    pub(crate) items: Arc<Levels>,
    pub(super) threads: Threads,
    training: Training,
}

impl Retriever {
    pub(crate) fn new(model: Model, items: Levels, training: Training) -> Self {
        Self { model, items: items.into(), threads: Threads::All, training }
    }

    /// The same retriever, searching for batches on these threads.
    #[must_use]
    pub fn with_threads(self, threads: Threads) -> Self {
        Self { threads, ..self }
    }

    /// How it was made.
    pub fn training(&self) -> &Training {
        &self.training
    }

    /// Every item that it knows, withdrawn ones too, in the order of their leaves.
    pub fn items(&self) -> &[Level] {
        &self.items
    }

    /// Whether it knows an item.
    pub fn knows(&self, item: &Level) -> bool {
        self.items.position(item).is_some()
    }

    /// The items that have been withdrawn.
    pub fn withdrawn(&self) -> Vec<&Level> {
        self.model.withdrawn().into_iter().map(|rank| &self.items[rank as usize]).collect()
    }

    /// The narrowest beam that found 99% of the best ten items for some of the log's users.
    pub fn beam(&self) -> usize {
        self.model.beam()
    }

    /// The most children of a node, and the number of levels.
    pub fn branch_and_height(&self) -> (usize, usize) {
        (self.model.shape().branch(), self.model.shape().height())
    }

    /// A copy of its tree, without the withdrawn items.
    pub fn tree(&self) -> Result<TreeIndex> {
        let mut tree = TreeIndex::new(self.model.shape().clone(), Levels::clone(&self.items));
        tree.withdraw(&self.withdrawn().into_iter().cloned().collect::<Vec<_>>())?;
        Ok(tree)
    }

    /// Adds items without training. Each comes with at least one known item that it is like, and
    /// is scored as the mean of those. The cost grows with the catalogue, so add many at once.
    pub fn add(&mut self, items: &[(Level, Vec<Level>)]) -> Result<()> {
        let all = joined(&self.items, items.iter().map(|(item, _)| item))?;
        let likes = items.iter().map(|(item, like)| match like.is_empty() {
            true => Err(Error::Data(format!(
                "the new item {} needs an item that it is like",
                shown(item)
            ))),
            false => all_known(&self.items, like),
        });
        let likes: Vec<_> = likes.collect::<Result<_>>()?;
        let (model, order) =
            self.threads.install(|| self.model.with_items(&likes, &Cancel::default()))?;
        (self.items, self.model) = (picked(&all, &order)?.into(), model);
        Ok(())
    }

    /// Stops recommending some items. They still count in histories.
    pub fn withdraw(&mut self, items: &[Level]) -> Result<()> {
        self.model.withdraw(&all_known(&self.items, items)?);
        Ok(())
    }

    /// Recommends withdrawn items again.
    pub fn restore(&mut self, items: &[Level]) -> Result<()> {
        self.model.restore(&all_known(&self.items, items)?);
        Ok(())
    }
}

impl fmt::Debug for Retriever {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("Retriever");
        fields
            .field("items", &self.items.len())
            .field("training", &self.training)
            .finish_non_exhaustive()
    }
}
