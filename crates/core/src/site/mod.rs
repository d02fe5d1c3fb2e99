//! Where a table's rows are kept: in one process or spread over peers, with or without a limit on
//! memory.
//!
//! Every peer runs the same fit on its own rows. A pass over rows ends in a call of [`Site`] that
//! merges the peers' parts, so all of them take the same decisions, and a lone process is the case
//! with nothing to merge. Two rules keep peers in step: they make these calls in the same order,
//! one at a time, and what they do with the merged parts does not depend on the parts' order.

mod collective;
mod memory;
mod store;

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

pub use collective::{Gathering, Peers};
pub use memory::{Lease, Memory};
pub use store::{Shelf, Store};

use crate::random::{Key, Purpose};
use crate::{Error, Result, threads};

/// The place of some rows in a whole table. The default is all of them, without a memory limit.
#[derive(Clone, Debug, Default)]
pub struct Site {
    peers: Option<Arc<dyn Peers>>,
    /// Each row's position in the whole table, where that is not its position here.
    numbers: Option<Arc<Store<u32>>>,
    memory: Option<Arc<Memory>>,
}

impl Site {
    /// The same site, with other parts of the table held by `peers`.
    #[must_use]
    pub fn among(self, peers: Option<Arc<dyn Peers>>) -> Self {
        Self { peers, ..self }
    }

    /// The same site, for rows that have these positions in the whole table.
    #[must_use]
    pub fn numbered(self, numbers: Store<u32>) -> Self {
        Self { numbers: Some(Arc::new(numbers)), ..self }
    }

    /// The same site, with its large arrays held within `memory`.
    #[must_use]
    pub fn within(self, memory: Option<Arc<Memory>>) -> Self {
        Self { memory, ..self }
    }

    /// The memory limit, if there is one.
    pub fn memory(&self) -> Option<&Memory> {
        self.memory.as_deref()
    }

    /// Whether the table may have rows elsewhere.
    pub fn is_shared(&self) -> bool {
        self.peers.is_some()
    }

    /// The rows' positions in the whole table, unless they are their positions here.
    pub fn numbers(&self) -> Option<&[u32]> {
        self.numbers.as_deref().map(|numbers| &**numbers)
    }

    /// A row's position in the whole table, which keys its random draws.
    #[inline]
    pub fn number(&self, row: usize) -> u64 {
        self.numbers().map_or(row as u64, |numbers| numbers[row].into())
    }

    /// Whether a row is in the sample that takes this `share` of the table, whatever the seed.
    #[inline]
    pub fn is_sampled(&self, row: usize, share: f64) -> bool {
        share >= 1.0 || Key::new(0, Purpose::LabelSample).uniform(self.number(row)) < share
    }

    /// [`threads::map`] for a `function` that merges with the peers, and so must take turns.
    pub fn map<T: Send, R: Send>(
        &self,
        items: impl IntoIterator<Item = T>,
        function: impl Fn(T) -> R + Sync + Send,
    ) -> Vec<R> {
        threads::map_if(!self.is_shared(), items, function)
    }
}

/// The payload with which a lost peer or a full disk ends the work.
struct Abandoned(Error);

/// Runs `work`, which fails if an exchange with a peer or a write to the scratch folder does.
///
/// Those happen in the depths of every pass over rows, and nothing there can recover from them,
/// so they unwind to here.
pub fn attempt<T>(work: impl FnOnce() -> T) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|payload| match payload.downcast() {
        Ok(abandoned) => {
            let Abandoned(error) = *abandoned;
            error
        }
        Err(panic) => resume_unwind(panic),
    })
}

fn abandon(error: Error) -> ! {
    resume_unwind(Box::new(Abandoned(error)))
}
