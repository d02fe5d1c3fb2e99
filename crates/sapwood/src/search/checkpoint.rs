//! A search's state in a checkpoint folder: one small file, and one for each member.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::path::Path;

use sapwood_boost::{Params, Value};
use sapwood_search::{Ground, Method, ReplayEntry, Situation, Standing, State, Term};

use super::Setup;
use crate::checkpoint::{Folder, data_hash};
use crate::file::search::{Identity, decode_member, decode_state, encode_member, encode_state};
use crate::signature::Signature;
use crate::{Error, Fault, Result};

const STATE_FILE: &str = "search.bin";

pub(super) struct Keeper {
    folder: Folder,
    /// What an earlier run left, with the positions of its members, until it is resumed.
    saved: Option<(Identity, State, Vec<usize>)>,
    identity: Identity,
    /// The members that have a file, by the position of their report.
    written: BTreeSet<usize>,
    failure: Option<Error>,
}

impl Keeper {
    pub(super) fn lock(folder: impl AsRef<Path>) -> Result<Self> {
        let folder = Folder::lock(folder.as_ref())?;
        let saved = folder.read(STATE_FILE)?.map(|bytes| decode_state(&bytes));
        Ok(Self {
            saved: saved.transpose().map_err(|fault| folder.refusal(fault))?,
            folder,
            identity: Identity::default(),
            written: BTreeSet::new(),
            failure: None,
        })
    }

    /// The number of folds of the search that was saved, if one was.
    pub(super) fn folds(&self) -> Option<usize> {
        self.saved.as_ref().map(|(identity, ..)| identity.folds)
    }

    /// Ties the folder to this search, and returns what an earlier run of it saved.
    pub(super) fn resume(
        &mut self,
        setup: &Setup<'_>,
        method: &Method,
        signature: &Signature,
        ground: &Ground<'_>,
    ) -> Result<State> {
        self.identity = identity(setup, method, ground)?;
        let Some((saved, mut state, positions)) = self.saved.take() else {
            return Ok(State::default());
        };
        let refusal = |fault: Fault| self.folder.refusal(fault);
        let (then, now) = (&saved.settings, &self.identity.settings);
        if let Some((name, _)) =
            then.iter().chain(now).find(|it| !then.contains(it) || !now.contains(it))
        {
            let problem = format!("was made with other parameters: `{name}` has changed");
            return Err(self.folder.refusal(problem));
        }
        if saved.data_hash != self.identity.data_hash {
            return Err(self.folder.refusal("was made from other data"));
        }
        for &position in &positions {
            let file = member_file(position);
            let lacking = || self.folder.refusal(format!("cannot be read: it lacks {file}"));
            let bytes = self.folder.read(&file)?.ok_or_else(lacking)?;
            let (name, member) = decode_member(&bytes).map_err(refusal)?;
            for model in &member.trained.models {
                let checked = match model {
                    Term::Trees(ensemble) => signature.check(ensemble, ground.params()),
                    _ => Ok(()),
                };
                checked.map_err(|error| refusal(Fault::damaged(error)))?;
            }
            state.members.insert(name, member);
        }
        if !state.is_sound(ground) {
            return Err(refusal(Fault::damaged("its members do not fit together")));
        }
        self.written.extend(positions);
        Ok(state)
    }

    /// Saves the end of an iteration. Breaks if the checkpoint cannot be written.
    pub(super) fn offer(&mut self, standing: &Standing<'_>) -> ControlFlow<()> {
        if standing.training.is_empty() && !standing.is_refit {
            self.failure = self.save(standing.state).err();
        }
        if self.failure.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    /// In this order, the folder holds a whole state at every moment.
    fn save(&mut self, state: &State) -> Result<()> {
        let mut needed = BTreeSet::new();
        for (position, report) in state.reports.iter().enumerate() {
            let Some(member) = state.members.get(&report.name) else { continue };
            if !self.written.contains(&position) {
                self.folder.write(&member_file(position), &encode_member(&report.name, member)?)?;
            }
            needed.insert(position);
        }
        self.folder.write(STATE_FILE, &encode_state(&self.identity, state, &needed))?;
        for &position in self.written.difference(&needed) {
            self.folder.remove(&member_file(position))?;
        }
        self.written = needed;
        Ok(())
    }

    /// Releases the folder, and reports a failure to write.
    pub(super) fn finish(self) -> Result<()> {
        self.failure.map_or(Ok(()), Err)
    }
}

fn member_file(position: usize) -> String {
    format!("search-member-{position}.bin")
}

/// All that decides the search but its limits, which a later run may change.
fn identity(setup: &Setup<'_>, method: &Method, ground: &Ground<'_>) -> Result<Identity> {
    let params = Params { time_budget: None, ..setup.params.clone().portable() };
    let own = setup.settings.values().into_iter().filter(|(name, _)| *name != "max_iterations");
    let mut pool = Vec::new();
    if method.generator.is_fixed() {
        let state = &State::default();
        let situation = Situation { ground, state, iteration: 0, wanted: 1, allowance: None };
        pool.extend(method.generator.propose(&situation)?.iter().map(|it| it.recipe().to_value()));
    }
    let replay = Value::List(method.replay.iter().map(ReplayEntry::to_value).collect());
    let lists = [("candidate_pool", Value::List(pool)), ("replay", replay)];
    let settings = params.values().chain(own).chain(lists).map(|(name, it)| (name.into(), it));
    let data_hash = data_hash::hash(ground.whole(), None);
    Ok(Identity { data_hash, folds: ground.folds(), settings: settings.collect() })
}
