//! The first pass over blocks: what they hold, merged over all blocks and all workers.

use sapwood_core::site::Site;
use sapwood_table::{GroupSurvey, Levels, Portable};

use crate::dataset::Resolved;
use crate::signature::check_any_weight;
use crate::{Error, Result};

/// The merged summaries of the blocks so far.
pub(super) struct Merging<S> {
    merged: Option<S>,
    merge: fn(&mut S, S) -> sapwood_table::Result<()>,
}

impl<S: Portable> Merging<S> {
    pub fn new(merge: fn(&mut S, S) -> sapwood_table::Result<()>) -> Self {
        Self { merged: None, merge }
    }

    pub fn add(&mut self, summary: S) -> Result<()> {
        match &mut self.merged {
            Some(merged) => (self.merge)(merged, summary)?,
            None => self.merged = Some(summary),
        }
        Ok(())
    }

    /// The summary of every worker's blocks, or `None` if none was added.
    pub fn finish(mut self, site: &Site) -> Result<Option<S>> {
        if site.is_shared() {
            let own = self.merged.take().map(|merged| merged.to_bytes()).unwrap_or_default();
            for part in site.parts(own).iter().filter(|part| !part.is_empty()) {
                self.add(S::from_bytes(part)?)?;
            }
        }
        Ok(self.merged)
    }
}

/// What every set of blocks is surveyed for, whether it is trained on or not.
pub(super) struct Census {
    rows: usize,
    has_weight: bool,
    groups: Merging<GroupSurvey>,
}

impl Census {
    pub fn new() -> Self {
        let merge = |own: &mut GroupSurvey, later| {
            own.merge(later);
            Ok(())
        };
        Self { rows: 0, has_weight: false, groups: Merging::new(merge) }
    }

    pub fn add(&mut self, block: &Resolved<'_>) -> Result<()> {
        if block.table.sparse().is_some() {
            let problem = "sparse input cannot be used with `memory_limit` or on a cluster";
            return Err(block.table.error(problem).into());
        }
        self.has_weight |= block.check_weights()?;
        self.rows += block.table.rows();
        let survey = |group| GroupSurvey::new(group, block.weights.as_deref());
        block.group.map(survey).transpose()?.map_or(Ok(()), |survey| self.groups.add(survey))
    }

    /// This site's number of rows, and the ids of all groups.
    pub fn finish(self, site: &Site) -> Result<(usize, Option<Levels>)> {
        if site.total(self.rows) == 0 {
            return Err(Error::Data("the data has no rows".into()));
        }
        check_any_weight(site.any(self.has_weight))?;
        Ok((self.rows, self.groups.finish(site)?.map(GroupSurvey::finish)))
    }
}
