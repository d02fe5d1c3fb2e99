//! Ops in order.

use crate::error::refuse;
use crate::{Action, Batch, Op, Result, State, kernels};

/// Fewer rows take less time than threads do to wake.
const ROWS_WORTH_THREADS: usize = 8192;

/// Ops that have been checked, in the order in which they run.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pipeline {
    ops: Vec<Op>,
}

impl Pipeline {
    /// Checks each op.
    pub fn new(ops: impl IntoIterator<Item = Op>) -> Result<Self> {
        let pipeline = Self { ops: ops.into_iter().collect() };
        for (position, op) in pipeline.ops.iter().enumerate() {
            op.check().map_err(|error| error.within(pipeline.label(position)))?;
        }
        Ok(pipeline)
    }

    /// The ops.
    pub fn ops(&self) -> &[Op] {
        &self.ops
    }

    /// What messages call the op at this position, such as `op 1 (log)` for the first.
    pub fn label(&self, position: usize) -> String {
        format!("op {} ({})", position + 1, self.ops[position].name())
    }

    /// Whether any op takes something from training rows.
    pub fn learns(&self) -> bool {
        self.ops.iter().any(Op::learns)
    }

    /// Whether a batch of this many rows is worth waking other threads for.
    pub fn wants_threads(&self, rows: usize) -> bool {
        let only_names =
            |op: &Op| matches!(op.action, Action::Select | Action::Drop | Action::Rename);
        rows >= ROWS_WORTH_THREADS && !self.ops.iter().all(only_names)
    }

    /// Refuses to run if an op that learns has not.
    pub fn check_has_learned(&self) -> Result<()> {
        (0..self.ops.len()).try_for_each(|position| self.check_op_has_learned(position))
    }

    fn check_op_has_learned(&self, position: usize) -> Result<()> {
        let op = &self.ops[position];
        if op.learns() && op.learned.is_none() {
            return refuse(format!("{} has yet to learn: `fit` it first", self.label(position)));
        }
        Ok(())
    }

    /// Runs the ops that suit the state, once it is sure that each will find its keys.
    /// Work is parallel inside [`Threads::install`](sapwood_core::threads::Threads::install).
    pub fn run(&self, batch: &mut Batch<'_>, state: &State<'_>) -> Result<()> {
        self.check(batch.keys(), state)?;
        let selected = (0..self.ops.len()).filter(|&position| self.ops[position].runs(state));
        selected.clone().try_for_each(|position| self.check_op_has_learned(position))?;
        selected.into_iter().try_for_each(|position| self.apply(position, batch, state))
    }

    /// Runs the ops as [`Self::run`] does. On the way, every op that learns does so from its
    /// inputs as they are at its place, whether or not it runs in this state.
    pub fn fit(&mut self, batch: &mut Batch<'_>, state: &State<'_>) -> Result<()> {
        self.check(batch.keys(), state)?;
        for position in 0..self.ops.len() {
            if self.ops[position].learns() {
                let learned = kernels::learn(&self.ops[position], batch, state);
                let learned = learned.map_err(|error| error.within(self.label(position)))?;
                self.ops[position].learned = Some(learned);
            }
            if self.ops[position].runs(state) {
                self.apply(position, batch, state)?;
            }
        }
        Ok(())
    }

    fn apply(&self, position: usize, batch: &mut Batch<'_>, state: &State<'_>) -> Result<()> {
        let op = &self.ops[position];
        let outcome = match &op.action {
            Action::Select => {
                batch.select(&op.inputs);
                Ok(())
            }
            Action::Drop => {
                batch.remove(|key| op.inputs.iter().any(|input| input == key));
                Ok(())
            }
            Action::Rename => batch.rename(&op.inputs, &op.outputs),
            Action::Filter { .. } => kernels::kept(op, batch).and_then(|kept| batch.filter(&kept)),
            _ => kernels::apply(op, batch, state).map(|results| {
                op.writes().into_iter().zip(results).for_each(|(key, it)| batch.insert(key, it));
            }),
        };
        outcome.map_err(|error| error.within(self.label(position)))
    }
}
