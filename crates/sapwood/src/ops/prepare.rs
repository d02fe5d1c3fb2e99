//! The ops of a fit: they are checked, learn from the training rows, and shape every set of rows.

use std::sync::Arc;

use sapwood_boost::Params;
use sapwood_ops::{Action, Batch, Mode, Op, Pipeline, State};

use super::before::lenient;
use super::check::Keys;
use super::in_chain;
use super::outputs::output_keys;
use crate::dataset::{Shaped, Usual};
use crate::signature::{Ops, Signature};
use crate::{Dataset, Error, Result, Task};

/// The ops as the caller gave them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Chains {
    pub(crate) before: Pipeline,
    pub(crate) after: Pipeline,
}

/// Training rows after their ops.
pub(crate) struct Prepared<'d> {
    /// Those after the model have yet to learn.
    pub(crate) ops: Arc<Ops>,
    pub(crate) training: Shaped<'d>,
    targets: Vec<String>,
    roles: Vec<String>,
}

impl Chains {
    pub(crate) fn is_empty(&self) -> bool {
        self.before.ops().is_empty() && self.after.ops().is_empty()
    }

    /// With the choices that a model makes for what was left unset.
    fn settled(&self, params: &Params) -> Result<Ops> {
        let state = params.random_state();
        let settle = |op: &Op| {
            let mut op = op.unlearned();
            match &mut op.action {
                Action::Noise { seed, .. } | Action::Blank { seed, .. } => {
                    *seed = seed.or(Some((state ^ state >> 32) as u32));
                }
                Action::Filter { .. } if op.mode.is_empty() => op.mode.push("!infer".into()),
                _ => {}
            }
            op
        };
        let [before, after] =
            [&self.before, &self.after].map(|it| Pipeline::new(it.ops().iter().map(settle)));
        Ok(Ops { before: before?, after: after?, ..Ops::default() })
    }

    /// For a fit that starts afresh. `task` is the one that the caller asked for.
    pub(crate) fn prepare<'d>(
        &self,
        data: &'d Dataset<'d>,
        params: &Params,
        task: Option<Task>,
    ) -> Result<Prepared<'d>> {
        let mut ops = self.settled(params)?;
        ops.check_actions()?;
        let (table, state) = (data.table(), State::new(Mode::Train).ds_id(data.name()));
        let written: Vec<_> = ops.before.ops().iter().flat_map(Op::writes).collect();
        let named = data.named_roles(&written);
        let (batch, targets) = (Batch::from(table), data.target_names(&named)?);
        let own: Vec<String> = batch.keys().map(String::from).collect();
        let lends =
            |key: &String| named.targets.is_empty() && ops.mentions(key) && !own.contains(key);
        let mut opened = data.open(batch, &targets, lends, &named.all())?;

        let given: Vec<String> = opened.batch.keys().map(String::from).collect();
        // A target that was given apart may share its name with a feature.
        let hidden: Vec<_> =
            targets.iter().filter(|it| lends(it)).chain(&named.targets).cloned().collect();
        let keys = Keys {
            given: &given,
            targets: &hidden,
            excluded: &named.excluded,
            offsets: &named.offsets,
        };
        let secrets = ops.check_before(&keys, &state)?;
        ops.named = table.names().is_some();
        let read = ops.before.needs(&lenient(Mode::Infer, ""));
        let is_input = |key: &String| read.contains(key) || !named.excluded.contains(key);
        ops.columns = own.into_iter().filter(|it| !secrets.contains(it) && is_input(it)).collect();

        if let Some(weights) = data.known_weights().filter(|_| ops.before.learns()) {
            opened.batch.set_weights(weights);
        }
        ops.before.fit(&mut opened.batch, &state).map_err(in_chain("before"))?;
        if table.rows() > 0
            && opened.batch.filters().last().is_some_and(|it| it.count_set_bits() == 0)
        {
            return Err(table.error("the filters in `before` leave no rows to train on").into());
        }
        opened.ignore(&secrets);
        let training = match ops.before.ops() {
            [] => Shaped::unchanged(data),
            _ => opened.close()?,
        };
        if !ops.after.ops().is_empty() {
            let shaped = training.dataset();
            let found = shaped.resolve(Usual::default())?;
            let task = Task::settle(task, params, &found)?;
            let classes = (task == Task::Classification)
                .then(|| found.targets[0].fit_classes(found.weights.as_deref()))
                .transpose()?;
            let classes = classes.map_or(0, |(classes, _)| classes.len());
            ops.check_after(&given, &secrets, output_keys(task, classes))?;
        }
        Ok(Prepared { ops: ops.into(), training, targets, roles: named.all() })
    }

    /// For a fit that goes on from a model, whose ops keep what they have learned.
    pub(crate) fn resume<'d>(
        &self,
        data: &'d Dataset<'d>,
        earlier: &Signature,
        params: &Params,
    ) -> Result<Prepared<'d>> {
        let (given, kept) = (self.settled(params)?, earlier.ops.clone().unwrap_or_default());
        for (name, given, kept) in
            [("before", given.before, &kept.before), ("after", given.after, &kept.after)]
        {
            if !given.ops().is_empty()
                && !kept.ops().iter().map(Op::unlearned).eq(given.ops().to_vec())
            {
                return Err(Error::parameter(name, "cannot change in a warm start"));
            }
        }
        if kept.after.learns() {
            let problem = "has an op that learns from rows that the model has not seen, which a \
                           warm start lacks";
            return Err(Error::parameter("after", problem));
        }
        let training = earlier.shape(data, Mode::Train)?;
        Ok(Prepared {
            ops: kept,
            training,
            targets: earlier.targets.clone(),
            roles: earlier.role_names(),
        })
    }
}

impl Prepared<'_> {
    /// A validation set after its ops.
    pub(crate) fn shape<'v>(&self, set: &'v Dataset<'v>) -> Result<Shaped<'v>> {
        match self.ops.before.ops() {
            [] => Ok(Shaped::unchanged(set)),
            _ => self.ops.open(set, &self.targets, &self.roles, Mode::Eval, None)?.close(),
        }
    }
}
