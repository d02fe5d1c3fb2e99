//! The loop over iterations.

use std::ops::ControlFlow;
use std::sync::Arc;

use sapwood_boost::Ending;
use sapwood_core::{Error, Result};

use crate::budget::Room;
use crate::iteration::Iteration;
use crate::{
    Adaptive, All, Budget, ComplexityRegularized, Ensembler, Evaluator, Executor, Found, Generator,
    Ground, ReplayEntry, State, Strategy, finish,
};

/// A table so small that a budget has room for more iterations has nothing left to give.
const MOST_ITERATIONS: usize = 500;

/// A search's progress.
#[derive(Clone, Copy, Debug)]
pub struct Standing<'a> {
    /// What it knows so far.
    pub state: &'a State,
    /// The name of the metric in [`State::history`].
    pub metric: &'a str,
    /// The candidates that are about to be trained. There are none at the end of an iteration.
    pub training: &'a [String],
    /// Whether those are members that are about to be refitted on all rows.
    pub is_refit: bool,
}

/// Hears of the start and the end of every whole iteration, and may stop the search as cancelling
/// does.
pub type Observer<'a> = dyn FnMut(&Standing<'_>) -> ControlFlow<()> + 'a;

/// How to search.
#[derive(Clone, Debug)]
pub struct Method {
    /// Proposes the candidates.
    pub generator: Arc<dyn Generator>,
    /// Group them.
    pub strategies: Vec<Arc<dyn Strategy>>,
    /// Weigh each group.
    pub ensemblers: Vec<Arc<dyn Ensembler>>,
    /// Scores the ensembles.
    pub evaluator: Evaluator,
    /// Bars the previous ensemble from winning.
    pub force_grow: bool,
    /// The choices of the first iterations. Without another limit, the search ends with them.
    pub replay: Vec<ReplayEntry>,
    /// Ends the search after this many iterations.
    pub max_iterations: Option<usize>,
    /// Ends it in time. Without one, the result depends on the data and the seed alone.
    pub budget: Option<Budget>,
    /// Where candidates are trained, if not on the installed threads.
    pub executor: Option<Arc<dyn Executor>>,
}

impl Default for Method {
    fn default() -> Self {
        Self {
            generator: Arc::new(Adaptive),
            strategies: vec![Arc::new(All)],
            ensemblers: vec![Arc::new(ComplexityRegularized::default())],
            evaluator: Evaluator::default(),
            force_grow: false,
            replay: Vec::new(),
            max_iterations: None,
            budget: None,
            executor: None,
        }
    }
}

impl Method {
    /// Searches on the installed threads, from a default `state` or from an earlier run's.
    ///
    /// A search that is stopped or cancelled returns its best ensemble so far, or
    /// [`Error::Cancelled`] if it has none yet.
    pub fn run(
        &self,
        ground: &Ground<'_>,
        mut state: State,
        observer: &mut Observer<'_>,
    ) -> Result<Found> {
        let has_bare_index = self.replay.iter().any(|it| matches!(it, ReplayEntry::Index(_)));
        if has_bare_index && !self.generator.is_fixed() {
            let problem = "can hold bare indices only beside a fixed `candidate_pool`; pass the \
                           whole entries of the earlier search";
            return Err(Error::parameter("replay", problem));
        }
        let (room, metric) =
            (Room::new(ground, self.executor.as_deref()), self.metric_name(ground));
        let usual_limit = self.replay.len() + self.budget.map_or(0, |_| MOST_ITERATIONS);
        let limit = self.max_iterations.unwrap_or(usual_limit);
        let mut is_stopped = false;
        let mut tell = |state: &State, training: &[String], is_refit| {
            let standing = Standing { state, metric: &metric, training, is_refit };
            is_stopped =
                is_stopped || ground.cancel().is_requested() || observer(&standing).is_break();
            is_stopped
        };

        let mut ending = loop {
            let allowance = self.budget.map(|budget| budget.allowance(&room, &state));
            if state.replay.len() >= limit {
                break Ending::Completed;
            }
            if state.chosen.is_some() && allowance.is_some_and(|it| it.is_spent()) {
                break Ending::TimeBudget;
            }
            let iteration = Iteration::plan(self, ground, &state, room, allowance)?;
            if tell(&state, &iteration.names(), false) {
                break Ending::Interrupted;
            }
            iteration.run(&mut state)?;
            if tell(&state, &[], false) {
                break Ending::Interrupted;
            }
        };
        if state.chosen.is_none() && ending != Ending::Interrupted {
            return Err(Error::parameter("replay", "chooses no ensemble"));
        }
        let waiting = finish::to_refit(&state);
        if ending != Ending::Interrupted && !waiting.is_empty() {
            if !tell(&state, &waiting, true) {
                finish::refit(self, ground, &mut state, room)?;
            }
            if tell(&state, &[], true) {
                ending = Ending::Interrupted;
            }
        }
        finish::merge(ground, state, metric, ending)
    }

    fn metric_name(&self, ground: &Ground<'_>) -> String {
        match &self.evaluator {
            Evaluator::Metric(metric) => metric.name(),
            Evaluator::MovingAverage { .. } => ground.loss().metric().name(),
        }
    }
}
