//! Follows a model's keys through its ops in every mode before any data flows: each op finds its
//! keys, the model finds its features, and nothing of the target reaches a prediction.

use std::collections::BTreeSet;

use sapwood_ops::{Action, Error as OpError, Flow, Mode, Op, Pipeline, State, Traced};

use super::before::lenient;
use super::in_chain;
use crate::signature::Ops;
use crate::{Error, Result};

/// The keys of a training table.
pub(super) struct Keys<'k> {
    /// All that ops can read, in order.
    pub given: &'k [String],
    pub targets: &'k [String],
    /// The others that are not features, offsets included.
    pub excluded: &'k [String],
    pub offsets: &'k [String],
}

fn refusal<T>(chain: &'static str, problem: String) -> Result<T> {
    Err(in_chain(chain)(OpError::Definition(problem)))
}

impl Ops {
    /// Every mode on an unnamed data set, and on each that an op names. Infer is first, since
    /// its mistakes are the cause of most others.
    fn states(&self) -> Vec<State<'_>> {
        let names: BTreeSet<_> =
            self.before.ds_ids().chain(self.after.ds_ids()).chain([""]).collect();
        let modes = [Mode::Infer, Mode::Train, Mode::Eval, Mode::Test];
        names.into_iter().flat_map(|name| modes.map(|mode| lenient(mode, name))).collect()
    }

    /// The rules that hold whatever the keys. A model file is held to them too.
    pub(crate) fn check_actions(&self) -> Result<()> {
        for (chain, pipeline) in [("before", &self.before), ("after", &self.after)] {
            for (position, op) in pipeline.ops().iter().enumerate() {
                let problem = match &op.action {
                    Action::Filter { .. } if op.runs_in(Mode::Infer) => {
                        "cannot run in infer mode, since a model predicts every row"
                    }
                    Action::Calibrate { .. } if chain == "before" => "belongs after the model",
                    Action::Calibrate { target: Some(_), .. } => "takes no `target` in a model",
                    _ => continue,
                };
                return refusal(chain, format!("{} {problem}", pipeline.label(position)));
            }
        }
        Ok(())
    }

    /// Returns the keys that give the target away: the targets, and what an op makes them from.
    pub(super) fn check_before(
        &self,
        keys: &Keys<'_>,
        training: &State<'_>,
    ) -> Result<BTreeSet<String>> {
        let given = || keys.given.iter().map(String::as_str);
        let trained = self.before.check(given(), training).map_err(in_chain("before"))?;
        let is_feature =
            |key: &&String| !keys.targets.contains(key) && !keys.excluded.contains(key);
        let secrets = self.secrets(keys, &trained, &is_feature)?;
        let is_plain_secret =
            |key: &String| secrets.contains(key) && trained.keys[key].writer.is_none();
        let features = trained.keys.keys().filter(is_feature).filter(|key| !is_plain_secret(key));
        let features: BTreeSet<_> = features.collect();
        for state in self.states() {
            let flow = self.before.trace(given(), &state);
            check_reads("before", &self.before, &flow, &secrets, &state)?;
            if state.ds_id.is_empty() {
                self.before.check(given(), &state).map_err(in_chain("before"))?;
            }
            let offsets = keys.offsets.iter().filter_map(|key| Some((key, Some(flow.last(key)?))));
            for (key, traced) in
                features.iter().map(|&key| (key, flow.keys.get(key))).chain(offsets)
            {
                self.check_feature(key, traced, &trained, &secrets, &state)?;
            }
        }
        Ok(secrets)
    }

    fn secrets(
        &self,
        keys: &Keys<'_>,
        trained: &Flow,
        is_feature: &dyn Fn(&&String) -> bool,
    ) -> Result<BTreeSet<String>> {
        let mut secrets: BTreeSet<_> = keys.targets.iter().cloned().collect();
        for target in keys.targets {
            let Some(Traced { sources, .. }) = trained.last(target) else { continue };
            if sources.contains(target) || sources.is_empty() {
                continue;
            }
            // Of a price for each square metre, the area may be known and the price must not be.
            let features = || trained.keys.iter().filter(|(key, _)| is_feature(key));
            let is_known =
                |source: &&String| features().any(|(_, it)| it.sources.contains(*source));
            let unknown = sources.iter().filter(|it| sources.len() == 1 || !is_known(it));
            let unknown: Vec<_> = unknown.cloned().collect();
            if unknown.is_empty() {
                let names =
                    sources.iter().map(|it| format!("`{it}`")).collect::<Vec<_>>().join(", ");
                let problem = format!(
                    "the target `{target}` is made from {names}, which all reach the model; drop \
                     what will not be known when predicting"
                );
                return refusal("before", problem);
            }
            secrets.extend(unknown);
        }
        Ok(secrets)
    }

    fn check_feature(
        &self,
        key: &str,
        traced: Option<&Traced>,
        trained: &Flow,
        secrets: &BTreeSet<String>,
        state: &State<'_>,
    ) -> Result<()> {
        let label = |traced: &Traced| traced.writer.map(|writer| self.before.label(writer));
        // One that is absent here may be so because it is made from the target, which says more.
        let leaks = |traced: &&Traced| !traced.sources.is_disjoint(secrets);
        if traced.is_none() && trained.keys.get(key).filter(leaks).is_some() {
            return self.check_feature(
                key,
                trained.keys.get(key),
                trained,
                secrets,
                &State::new(Mode::Train),
            );
        }
        let Some(traced) = traced else {
            let reason =
                label(&trained.keys[key]).map_or("an op removes it then".into(), |writer| {
                    format!("{writer} writes it in train mode; drop it if it is not a feature")
                });
            let problem =
                format!("the model would need `{key}` in {state}, where it is absent: {reason}");
            return if state.ds_id.is_empty() { refusal("before", problem) } else { Ok(()) };
        };
        let Some(secret) = traced.sources.intersection(secrets).next() else { return Ok(()) };
        let writer = label(traced).unwrap_or("an op".into());
        let problem = format!(
            "{writer} makes `{key}` from the target `{secret}` in {state}, so the model cannot \
             use it; drop it, or write another key"
        );
        refusal("before", problem)
    }

    /// `outputs` are the model's own keys.
    pub(super) fn check_after(
        &self,
        given: &[String],
        secrets: &BTreeSet<String>,
        outputs: &[&str],
    ) -> Result<()> {
        let overwritten = |op: &Op| op.writes().into_iter().find(|key| outputs.contains(&&**key));
        if let Some((at, key)) =
            self.after.ops().iter().enumerate().find_map(|(at, op)| Some((at, overwritten(op)?)))
        {
            let problem = format!(
                "{} writes `{key}`, which must stay what the model predicts; give it `outputs`",
                self.after.label(at)
            );
            return refusal("after", problem);
        }
        let secrets =
            secrets.iter().filter(|key| !outputs.contains(&key.as_str())).cloned().collect();
        for state in self.states() {
            let made = self.before.trace(given.iter().map(String::as_str), &state);
            let made: BTreeSet<_> = made.keys.keys().chain(made.removed.keys()).collect();
            let keys = || outputs.iter().copied().chain(made.iter().map(|key| key.as_str()));
            check_reads("after", &self.after, &self.after.trace(keys(), &state), &secrets, &state)?;
            if state.ds_id.is_empty() {
                self.after.check(keys(), &state).map_err(in_chain("after"))?;
            }
        }
        Ok(())
    }
}

fn check_reads(
    chain: &'static str,
    pipeline: &Pipeline,
    flow: &Flow,
    secrets: &BTreeSet<String>,
    state: &State<'_>,
) -> Result<(), Error> {
    // A key that is made from the target in this mode has an earlier op that reads the target.
    match flow.reads.iter().find(|(_, key, _)| secrets.contains(key)) {
        Some((position, key, _)) if state.mode == Mode::Infer => {
            let problem = format!(
                "{} reads the target `{key}` in {state}, where it is not known; give it the mode \
                 \"!infer\"",
                pipeline.label(*position)
            );
            refusal(chain, problem)
        }
        _ => Ok(()),
    }
}
