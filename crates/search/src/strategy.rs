//! How an iteration's candidates are grouped into ensembles.

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::sync::Arc;

use sapwood_core::{Error, Result};

use crate::Ensembler;

/// The members of one ensemble to try.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    /// Unique within the iteration.
    pub name: String,
    /// Positions among the previous ensemble's members. Leaving some out prunes them.
    pub kept: Vec<usize>,
    /// Positions among the iteration's candidates.
    pub new: Vec<usize>,
}

/// Groups candidates, before they are trained.
pub trait Strategy: Debug + Send + Sync {
    /// The ensembles to try, given the names of the `previous` members and of the `candidates`.
    fn groups(&self, previous: &[String], candidates: &[String]) -> Vec<Group>;
}

/// Each candidate by itself.
#[derive(Clone, Copy, Debug)]
pub struct Solo;

/// Each candidate with the previous members.
#[derive(Clone, Copy, Debug)]
pub struct Grow;

/// All candidates with the previous members.
#[derive(Clone, Copy, Debug)]
pub struct All;

fn one_each(candidates: &[String], kept: usize, suffix: &str) -> Vec<Group> {
    let group = |(position, name)| Group {
        name: format!("{name}_{suffix}"),
        kept: (0..kept).collect(),
        new: vec![position],
    };
    candidates.iter().enumerate().map(group).collect()
}

impl Strategy for Solo {
    fn groups(&self, _: &[String], candidates: &[String]) -> Vec<Group> {
        one_each(candidates, 0, "solo")
    }
}

impl Strategy for Grow {
    fn groups(&self, previous: &[String], candidates: &[String]) -> Vec<Group> {
        one_each(candidates, previous.len(), "grow")
    }
}

impl Strategy for All {
    fn groups(&self, previous: &[String], candidates: &[String]) -> Vec<Group> {
        let (kept, new) = ((0..previous.len()).collect(), (0..candidates.len()).collect());
        vec![Group { name: "all".into(), kept, new }]
    }
}

/// One entry of the list that an iteration's winner is an index into.
#[derive(Clone, Debug)]
pub enum Proposal {
    /// The previous ensemble as it stands.
    Previous,
    /// A group, and what weighs it.
    New(Group, Arc<dyn Ensembler>),
}

/// The previous ensemble, if there is one, and then each ensembler with each strategy's groups.
pub fn proposals(
    previous: Option<&[String]>,
    candidates: &[String],
    strategies: &[Arc<dyn Strategy>],
    ensemblers: &[Arc<dyn Ensembler>],
) -> Result<Vec<Proposal>> {
    let members = previous.unwrap_or_default();
    let groups: Vec<_> = strategies.iter().flat_map(|it| it.groups(members, candidates)).collect();
    let is_sound = |group: &Group| {
        !(group.kept.is_empty() && group.new.is_empty())
            && group.kept.iter().all(|&it| it < members.len())
            && group.new.iter().all(|&it| it < candidates.len())
    };
    if groups.is_empty() || !groups.iter().all(is_sound) {
        return Err(Error::parameter("strategies", "must give groups of members that exist"));
    }
    check_names("candidate_pool", candidates.iter().cloned())?;
    check_names("strategies", groups.iter().map(|group| group.name.clone()))?;
    check_names("ensemblers", ensemblers.iter().map(|ensembler| ensembler.name()))?;
    let new = ensemblers.iter().flat_map(|ensembler| {
        groups.iter().map(|group| Proposal::New(group.clone(), Arc::clone(ensembler)))
    });
    Ok(previous.map(|_| Proposal::Previous).into_iter().chain(new).collect())
}

/// Refuses an empty list of names, and a name that comes twice.
pub(crate) fn check_names(parameter: &str, names: impl Iterator<Item = String>) -> Result<()> {
    let mut seen = BTreeSet::new();
    for name in names {
        if let Some(name) = seen.replace(name) {
            return Err(Error::parameter(parameter, format!("gives the name `{name}` twice")));
        }
    }
    if seen.is_empty() { Err(Error::parameter(parameter, "must not be empty")) } else { Ok(()) }
}
