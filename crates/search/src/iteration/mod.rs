//! One iteration: its candidates are trained, its ensembles weighed, and one of them chosen.

mod plan;
mod train;

use std::sync::Arc;

use ndarray::Axis;
use sapwood_core::{Error, Result, threads};

use crate::budget::Room;
use crate::{
    Allowance, Candidate, Chosen, Contest, Ensembler, Evaluator, Ground, Method, Mixing, Mixture,
    Part, Recipe, ReplayEntry, State, Trained, Winner, moving_average, select,
};

/// A new ensemble to try, by its members' names.
struct Entrant {
    kept: Vec<String>,
    new: Vec<String>,
    ensembler: Arc<dyn Ensembler>,
}

pub(crate) struct Iteration<'a> {
    method: &'a Method,
    ground: &'a Ground<'a>,
    room: Room,
    allowance: Option<Allowance>,
    number: usize,
    /// Those that are to be trained, each with its position among all that were proposed.
    candidates: Vec<(usize, Arc<dyn Candidate>)>,
    /// `None` is the previous ensemble. A replay leaves only its winner.
    entrants: Vec<Option<Entrant>>,
}

fn member_name(iteration: usize, recipe: &Recipe) -> String {
    format!("t{iteration}_{}", recipe.name)
}

impl Iteration<'_> {
    /// The names of the members that it will train.
    pub fn names(&self) -> Vec<String> {
        self.candidates.iter().map(|(_, it)| member_name(self.number, &it.recipe())).collect()
    }

    pub fn run(self, state: &mut State) -> Result<()> {
        let is_cut_short = self.train(state)?;
        let (index, winner) = match self.choose(state) {
            // Running out of time is no reason to lose the ensemble that there is.
            Err(Error::Data(_)) if is_cut_short && state.chosen.is_some() => (0, None),
            chosen => chosen?,
        };
        let winner = winner.map(|chosen| self.crown(state, chosen));
        state.replay.push(ReplayEntry::Full { index, winner });
        if let Some(chosen) = &state.chosen {
            state.history.push(self.measure(state, chosen)?);
        }
        let in_use = state.in_use().weights;
        for report in &mut state.reports {
            report.weight = in_use.get(&report.name).and_then(|it| it.mean()).unwrap_or(0.0);
        }
        // On other data, a replay may come to need a member that it has dropped.
        if state.replay.len() >= self.method.replay.len() {
            state.members.retain(|name, _| in_use.contains_key(name));
        }
        Ok(())
    }

    /// The winner's index, and the winner unless it is the previous ensemble.
    fn choose(&self, state: &State) -> Result<(usize, Option<Chosen>)> {
        let weigh = |entrant: &Option<Entrant>| match entrant {
            Some(entrant) => self.weigh(state, entrant),
            None => Ok(state.chosen.clone()),
        };
        let weighed = threads::map(&self.entrants, weigh);
        let mut weighed = weighed.into_iter().collect::<Result<Vec<_>>>()?;
        let evaluator = &self.method.evaluator;
        let contest = Contest {
            ensembles: weighed.len(),
            has_previous: state.chosen.is_some(),
            force_grow: self.method.force_grow,
            is_maximised: matches!(evaluator, Evaluator::Metric(it) if it.is_maximised()),
            replayed: self.method.replay.get(self.number).map(ReplayEntry::index),
        };
        let index = select(contest, |index| match (&weighed[index], evaluator) {
            (None, _) => Ok(f64::NAN),
            (Some(chosen), Evaluator::MovingAverage { .. }) => Ok(chosen.average),
            (Some(chosen), Evaluator::Metric(_)) => self.measure(state, chosen),
        })?;
        let position = if contest.replayed.is_some() { 0 } else { index };
        // The first rules pick without looking, but what has failed is skipped all the same.
        let winner = weighed.swap_remove(position).filter(|_| self.entrants[position].is_some());
        Ok((if winner.is_some() { index } else { 0 }, winner))
    }

    /// `None` if its new members have all failed, or its weights are not finite.
    fn weigh(&self, state: &State, entrant: &Entrant) -> Result<Option<Chosen>> {
        let exists = |name: &&String| state.members.contains_key(*name);
        let names: Vec<&String> = entrant.kept.iter().chain(&entrant.new).filter(exists).collect();
        let has_failed = !entrant.new.is_empty() && !entrant.new.iter().any(|it| exists(&it));
        if names.is_empty() || has_failed {
            return Ok(None);
        }
        let previous = state.chosen.as_ref();
        let earlier = previous.map(|chosen| &chosen.mixture);
        let part = |&name: &&String| {
            let Trained { scores, complexity, .. } = &state.members[name].trained;
            let earlier_weights = earlier.and_then(|earlier| {
                Some(earlier.weights.row(earlier.members.iter().position(|it| it == name)?))
            });
            Part { scores: scores.view(), complexity: *complexity, earlier_weights }
        };
        let whole = earlier.filter(|it| it.members.iter().all(|name| names.contains(&name)));
        let weighed = entrant.ensembler.weigh(&Mixing {
            objective: self.ground.objective(),
            members: names.iter().map(part).collect(),
            earlier_bias: whole.map(|earlier| &earlier.bias[..]),
            unit: state.unit.unwrap_or(0.0),
        })?;
        let (ensembler, outputs) = (entrant.ensembler.name(), self.ground.outputs());
        if weighed.weights.dim() != (names.len(), outputs) || weighed.bias.len() != outputs {
            let problem = format!("has `{ensembler}`, whose weights or bias have the wrong shape");
            return Err(Error::parameter("ensemblers", problem));
        }
        if !weighed.weights.iter().chain(&weighed.bias).all(|it| it.is_finite()) {
            return Ok(None);
        }

        let counts = |&at: &usize| weighed.weights.row(at).iter().any(|&weight| weight != 0.0);
        let positions: Vec<usize> = (0..names.len()).filter(counts).collect();
        let members: Vec<String> = positions.iter().map(|&at| names[at].clone()).collect();
        // Weighing the same members again must be a tie, and not a win by a rounding error.
        if previous.is_some_and(|it| it.mixture.members == members && it.ensembler == ensembler) {
            return Ok(previous.cloned());
        }
        let decay = match self.method.evaluator {
            Evaluator::MovingAverage { decay } => decay,
            Evaluator::Metric(_) => 0.0,
        };
        let weights = weighed.weights.select(Axis(0), &positions);
        let mixture = Mixture { members, weights, bias: weighed.bias };
        Ok(Some(Chosen { mixture, ensembler, average: moving_average(&weighed.losses, decay) }))
    }

    /// The evaluator's metric, or else the loss's own, out of fold.
    fn measure(&self, state: &State, chosen: &Chosen) -> Result<f64> {
        let (objective, own) = (self.ground.objective(), self.ground.loss().metric());
        let scores = state.held_out_scores(self.ground, &chosen.mixture);
        match &self.method.evaluator {
            Evaluator::Metric(metric) => objective.measure(&**metric, scores.view()),
            Evaluator::MovingAverage { .. } => objective.measure(&own, scores.view()),
        }
    }

    fn crown(&self, state: &mut State, chosen: Chosen) -> Winner {
        let (mut kept, mut members) = (chosen.mixture.members.clone(), Vec::new());
        // An ensemble of no members, just a bias, is replayed by weighing the same ones again.
        let is_bare = kept.is_empty();
        for report in state.reports.iter_mut().filter(|it| it.iteration == self.number) {
            report.was_chosen = kept.extract_if(.., |name| *name == report.name).count() > 0;
            if report.was_chosen || is_bare && report.failure.is_none() {
                members.push(report.recipe.clone());
            }
        }
        let ensembler = chosen.ensembler.clone();
        state.chosen = Some(chosen);
        Winner { ensembler, kept, members }
    }
}
