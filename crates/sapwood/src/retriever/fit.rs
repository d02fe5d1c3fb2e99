//! Trains a retriever.

use sapwood_core::Cancel;
use sapwood_core::threads::Threads;
use sapwood_retrieval::{Layout, Log, Settings, Stage, train};
use sapwood_table::Levels;

use super::{Events, Retriever, Training, TreeIndex, all_known, at_least_one, picked};
use crate::{Error, Result};

/// A retriever's training, or its evaluation, waiting to be run.
#[must_use]
pub struct RetrieverFit<'a> {
    pub(super) events: &'a Events,
    pub(super) threads: Threads,
    pub(super) cancel: Cancel,
    pub(super) settings: Settings,
    tree: Option<&'a TreeIndex>,
    observer: Box<dyn FnMut(Stage) + Send + 'a>,
}

impl<'a> RetrieverFit<'a> {
    /// With the default settings, on all threads.
    pub fn new(events: &'a Events) -> Self {
        let (threads, cancel, settings) = Default::default();
        Self { events, threads, cancel, settings, tree: None, observer: Box::new(|_| ()) }
    }

    /// Replaces the settings.
    pub fn settings(self, settings: Settings) -> Self {
        Self { settings, ..self }
    }

    /// Starts from this tree instead of one by k-means. It must hold every item of the log.
    pub fn tree(self, tree: &'a TreeIndex) -> Self {
        Self { tree: Some(tree), ..self }
    }

    /// The threads to use. Their number changes nothing in the result.
    pub fn threads(self, threads: Threads) -> Self {
        Self { threads, ..self }
    }

    /// A flag that ends the work with [`Error::Cancelled`].
    pub fn cancel(self, cancel: Cancel) -> Self {
        Self { cancel, ..self }
    }

    /// Is told of each stage as it begins.
    pub fn observer(self, observer: impl FnMut(Stage) + Send + 'a) -> Self {
        Self { observer: Box::new(observer), ..self }
    }

    /// Trains on all the events.
    pub fn run(mut self) -> Result<Retriever> {
        let events = self.events;
        self.threads.install(|| self.train(&events.log, &events.items))
    }

    pub(super) fn train(&mut self, log: &Log, items: &Levels) -> Result<Retriever> {
        at_least_one("max_rounds", self.settings.max_rounds)?;
        let users = (0..log.user_count()).map(|user| log.history(user).len());
        if users.clone().all(|events| events < 2) {
            return Err(Error::Data(format!(
                "no user has two events to learn from, so nothing shows which items go together; is `{}` the column of users?",
                self.events.columns.user
            )));
        }
        let mut renumbered = None;
        let (items, layout) = match self.tree {
            None => (items, None),
            Some(tree) if self.settings.branch.is_some_and(|branch| branch != tree.branch()) => {
                return Err(Error::parameter("branch", "differs from that of the given tree"));
            }
            Some(tree) => {
                renumbered
                    .insert(log.clone())
                    .renumber(&all_known(&tree.items, items)?, tree.items.len());
                let ranks = (0..tree.items.len() as u32).collect();
                (&tree.items, Some(Layout { shape: tree.tree.shape().clone(), items: ranks }))
            }
        };
        let log = renumbered.as_ref().unwrap_or(log);
        let trained = train(log, layout, &self.settings, &self.cancel, &mut self.observer)?;
        let training = Training {
            columns: self.events.columns.clone(),
            settings: self.settings.clone(),
            users: users.filter(|&events| events > 0).count(),
            events: log.event_count(),
            held_out_ranks: trained.held_out_ranks,
        };
        let retriever = Retriever::new(trained.model, picked(items, &trained.items)?, training);
        Ok(retriever.with_threads(self.threads))
    }
}
