//! What a pipeline does to keys, worked out without any data.

use std::collections::{BTreeSet, HashMap};

use crate::scope::bare;
use crate::{Action, Error, Op, Pipeline, Result, State};

/// Where a key's values come from.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Traced {
    /// The keys from outside that they are made from.
    pub sources: BTreeSet<String>,
    /// The position of the op that wrote them last.
    pub writer: Option<usize>,
}

impl Traced {
    fn outside(key: &str) -> Self {
        Self { sources: [key.into()].into(), writer: None }
    }
}

/// The keys of a batch on its way through a pipeline.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Flow {
    /// The keys at the end.
    pub keys: HashMap<String, Traced>,
    /// The keys that an op removed, as they were then.
    pub removed: HashMap<String, Traced>,
    /// Each key whose values an op reads, after that op's position.
    pub reads: Vec<(usize, String, Traced)>,
    /// Each key that an op would not find, after that op's position.
    pub absent: Vec<(usize, String)>,
}

impl Flow {
    /// A key at the end, or as it was when it was removed.
    pub fn last(&self, key: &str) -> Option<&Traced> {
        self.keys.get(key).or_else(|| self.removed.get(key))
    }

    fn remove(&mut self, is_removed: impl Fn(&String) -> bool) {
        self.removed.extend(self.keys.extract_if(|key, _| is_removed(key)));
    }

    fn follow(&mut self, position: usize, op: &Op, is_lenient: bool) {
        let only_names = matches!(op.action, Action::Select | Action::Drop);
        let absent = op.reads().filter(|&key| !self.keys.contains_key(key));
        self.absent.extend(
            absent.filter(|_| !(only_names && is_lenient)).map(|key| (position, key.clone())),
        );
        if only_names {
            return self.remove(|key| op.inputs.contains(key) == (op.action == Action::Drop));
        }
        let trace = |key: &String| self.keys.get(key).cloned().unwrap_or(Traced::outside(key));
        let read: Vec<_> = op.reads().map(|key| (position, key.clone(), trace(key))).collect();
        if op.action == Action::Rename {
            self.remove(|key| op.inputs.contains(key));
        }
        let (indices, inputs) = read.split_at(read.len() - op.inputs.len());
        let is_one_to_one = op.is_one_to_one();
        for (at, key) in op.writes().into_iter().enumerate() {
            let own = |list: &'_ [_]| {
                if is_one_to_one && list.len() > 1 { at..at + 1 } else { 0..list.len() }
            };
            let used = indices[own(indices)].iter().chain(&inputs[own(inputs)]);
            let sources = used.flat_map(|(_, _, traced)| traced.sources.clone()).collect();
            self.keys.insert(key, Traced { sources, writer: Some(position) });
        }
        self.reads.extend(read);
    }
}

impl Pipeline {
    /// Follows a batch with these keys through the ops that suit the state.
    pub fn trace<'k>(&self, keys: impl IntoIterator<Item = &'k str>, state: &State<'_>) -> Flow {
        let keys = keys.into_iter().map(|key| (key.into(), Traced::outside(key)));
        let mut flow = Flow { keys: keys.collect(), ..Flow::default() };
        for (position, op) in self.ops().iter().enumerate().filter(|(_, op)| op.runs(state)) {
            flow.follow(position, op, state.is_lenient);
        }
        flow
    }

    /// [`Self::trace`], with an error for the first key that an op would not find.
    pub fn check<'k>(
        &self,
        keys: impl IntoIterator<Item = &'k str> + Clone,
        state: &State<'_>,
    ) -> Result<Flow> {
        const LISTED: usize = 12;
        let flow = self.trace(keys.clone(), state);
        let Some((position, key)) = flow.absent.first() else { return Ok(flow) };
        let is_skipped = |op: &Op| !op.runs(state) && op.writes().contains(key);
        let reason = match self.ops()[..*position].iter().rposition(is_skipped) {
            _ if flow.removed.contains_key(key) => "an earlier op has removed it".into(),
            Some(writer) => format!("{}, which writes it, does not run then", self.label(writer)),
            None => {
                let mut listed: Vec<_> =
                    keys.into_iter().take(LISTED + 1).map(|key| format!("`{key:.40}`")).collect();
                listed.iter_mut().skip(LISTED).for_each(|last| *last = "...".into());
                format!("it is not among the keys [{}]", listed.join(", "))
            }
        };
        Err(Error::Data(format!(
            "{} needs `{key}` in {state}, but {reason}",
            self.label(*position)
        )))
    }

    /// The keys that must come from outside, in the order in which ops need them.
    pub fn needs(&self, state: &State<'_>) -> Vec<String> {
        let mut seen = BTreeSet::new();
        let absent = self.trace([], state).absent.into_iter().map(|(_, key)| key);
        absent.filter(|key| seen.insert(key.clone())).collect()
    }

    /// The names of the data sets that ops mention.
    pub fn ds_ids(&self) -> impl Iterator<Item = &str> {
        self.ops().iter().flat_map(|op| &op.ds_id).map(|entry| bare(entry))
    }
}
