//! One iteration: its candidates are trained, its ensembles weighed, and one of them chosen.

use std::sync::Arc;
use std::time::Instant;

use ndarray::Axis;
use sapwood_core::{Error, Result, threads};

use crate::budget::Room;
use crate::executor::{Assignment, after, run_all};
use crate::strategy::check_names;
use crate::{
    Allowance, Candidate, Chosen, ComplexityRegularized, Contest, Ensembler, Evaluator, Ground,
    Job, Kind, Mean, Member, Method, Mixing, Mixture, Part, Proposal, Recipe, ReplayEntry, Report,
    Scope, Situation, State, Term, Trained, Winner, moving_average, proposals, select,
};

/// The candidates that an iteration asks for when no budget lets that depend on the machine.
const WIDTH: usize = 4;
/// Models that have seen all but this share of the rows gain too little from a refit.
const NEGLIGIBLE_SHARE: f64 = 0.1;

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

impl<'a> Iteration<'a> {
    pub fn plan(
        method: &'a Method,
        ground: &'a Ground<'a>,
        state: &State,
        room: Room,
        allowance: Option<Allowance>,
    ) -> Result<Self> {
        let number = state.replay.len();
        let wanted = if allowance.is_some() { room.lanes } else { WIDTH };
        let situation = Situation { ground, state, iteration: number, wanted, allowance };
        let (candidates, entrants) = match method.replay.get(number) {
            Some(ReplayEntry::Full { winner: None, .. }) => (Vec::new(), vec![None]),
            Some(ReplayEntry::Full { winner: Some(winner), .. }) => {
                let (candidates, entrant) = replayed(method, &situation, winner)?;
                (candidates.into_iter().enumerate().collect(), vec![Some(entrant)])
            }
            entry => proposed(method, &situation, entry.map(ReplayEntry::index))?,
        };
        Ok(Self { method, ground, room, allowance, number, candidates, entrants })
    }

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

    /// Adds a report for each candidate that had its turn, and a member for each that did not
    /// fail. Says whether any had no turn.
    fn train(&self, state: &mut State) -> Result<bool> {
        let (ground, began) = (self.ground, Instant::now());
        let base = state.chosen.as_ref().map(|chosen| chosen.mixture.clone());
        let mut starts = Vec::new();
        if let Some(base) =
            base.as_ref().filter(|_| self.candidates.iter().any(|it| it.1.recipe().residual))
        {
            let folds = 0..ground.folds();
            let scores =
                threads::map(folds, |fold| state.training_scores(ground, base, Some(fold)));
            starts = scores.into_iter().collect::<Result<_>>()?;
        }
        let key = ground.key(self.number);
        let assign = |(position, candidate): &(usize, Arc<dyn Candidate>)| -> Assignment {
            let mut recipe = candidate.recipe();
            recipe.residual &= base.is_some();
            let is_bagged = is_bagged(ground, &recipe);
            recipe.bagged = Some(is_bagged);
            let seconds = self.allowance.map(|it| if is_bagged { it.bagged } else { it.refitted });
            let job = Job {
                scope: Scope::Folds,
                is_needed: base.is_none(),
                seed: key.bits(*position as u64) as u32,
                starts: if recipe.residual { starts.clone() } else { Vec::new() },
                parents: parents(state, &recipe),
                deadline: seconds.and_then(|seconds| after(began, seconds)),
                recipe,
            };
            (Arc::clone(candidate), job)
        };
        let jobs: Vec<_> = self.candidates.iter().map(assign).collect();
        let elsewhere = self.method.executor.as_deref();
        let results = run_all(ground, &jobs, self.room.lanes, elsewhere)?;

        let (mut failures, mut lowest) = (Vec::new(), f64::INFINITY);
        let is_cut_short = results.iter().any(|result| matches!(result, Err(Error::Cancelled)));
        for ((_, job), result) in jobs.into_iter().zip(results) {
            let name = member_name(self.number, &job.recipe);
            let base = base.clone().filter(|_| job.recipe.residual);
            match result.and_then(|trained| admit(ground, state, trained, base)) {
                Ok((member, loss)) => {
                    let Trained {
                        ref recipe, complexity, seconds, kept_share, is_cut_short, ..
                    } = member.trained;
                    let blank = blank_report(name.clone(), self.number, recipe.clone());
                    lowest = lowest.min(loss);
                    let loss = ground.objective().readable(loss);
                    let report =
                        Report { loss, complexity, seconds, kept_share, is_cut_short, ..blank };
                    state.reports.push(report);
                    state.members.insert(name, member);
                }
                Err(Error::Cancelled) if job.recipe.kind != Kind::Custom => {}
                Err(Error::Cancelled) if ground.cancel().is_requested() => {}
                Err(mut error) => {
                    if error == Error::Cancelled {
                        error = Error::Data("time ran out before it was trained".into());
                    }
                    failures.push(format!("`{}`: {error}", job.recipe.name));
                    let failure = Some(error.to_string());
                    state
                        .reports
                        .push(Report { failure, ..blank_report(name, self.number, job.recipe) });
                }
            }
        }
        state.unit = state.unit.or(lowest.is_finite().then_some(lowest));
        if state.members.is_empty() && state.chosen.is_none() && !self.candidates.is_empty() {
            ground.cancel().check()?;
            return Err(Error::Data(format!("every candidate failed: {}", failures.join("; "))));
        }
        Ok(is_cut_short)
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

type Planned = (Vec<(usize, Arc<dyn Candidate>)>, Vec<Option<Entrant>>);

/// The generator's candidates and every proposal, or only those of the proposal at `index`.
fn proposed(method: &Method, situation: &Situation<'_>, index: Option<usize>) -> Result<Planned> {
    let candidates = method.generator.propose(situation)?;
    let recipes: Vec<Recipe> = candidates.iter().map(|candidate| candidate.recipe()).collect();
    let names: Vec<String> = recipes.iter().map(|recipe| recipe.name.clone()).collect();
    check_names("candidate_pool", names.iter().cloned())?;
    let previous = situation.state.chosen.as_ref().map(|chosen| &chosen.mixture.members[..]);
    let mut listed = proposals(previous, &names, &method.strategies, &method.ensemblers)?;
    if let Some(index) = index {
        if index >= listed.len() {
            let (iteration, last) = (situation.iteration, listed.len() - 1);
            let problem =
                format!("has {index} for iteration {iteration}, whose last index is {last}");
            return Err(Error::parameter("replay", problem));
        }
        listed = vec![listed.swap_remove(index)];
    }
    let is_used = |(position, _): &(usize, _)| {
        listed
            .iter()
            .any(|it| matches!(it, Proposal::New(group, _) if group.new.contains(position)))
    };
    let candidates = candidates.into_iter().enumerate().filter(is_used).collect();
    let entrant = |proposal: Proposal| {
        let Proposal::New(group, ensembler) = proposal else { return None };
        let kept = group.kept.iter().map(|&at| previous.unwrap_or_default()[at].clone()).collect();
        let new = group.new.iter().map(|&at| member_name(situation.iteration, &recipes[at]));
        Some(Entrant { kept, new: new.collect(), ensembler })
    };
    Ok((candidates, listed.into_iter().map(entrant).collect()))
}

fn replayed(
    method: &Method,
    situation: &Situation<'_>,
    winner: &Winner,
) -> Result<(Vec<Arc<dyn Candidate>>, Entrant)> {
    let lacks = |name: &str, parameter: &str| {
        Error::parameter("replay", format!("needs `{name}`, which must be in `{parameter}` again"))
    };
    let candidate = |recipe: &Recipe| {
        if recipe.kind != Kind::Custom {
            return Ok(Arc::new(recipe.clone()) as Arc<dyn Candidate>);
        }
        let mut pool = method.generator.propose(situation)?.into_iter();
        let found = pool.find(|candidate| candidate.recipe().name == recipe.name);
        found.ok_or_else(|| lacks(&recipe.name, "candidate_pool"))
    };
    let own: [Arc<dyn Ensembler>; 2] = [Arc::new(Mean), Arc::new(ComplexityRegularized::default())];
    let ensembler = method.ensemblers.iter().chain(&own).find(|it| it.name() == winner.ensembler);
    let new: Vec<_> =
        winner.members.iter().map(|it| member_name(situation.iteration, it)).collect();
    if !new.is_empty() {
        check_names("replay", new.iter().cloned())?;
    }
    let ensembler = ensembler.cloned().ok_or_else(|| lacks(&winner.ensembler, "ensemblers"))?;
    let entrant = Entrant { kept: winner.kept.clone(), new, ensembler };
    Ok((winner.members.iter().map(candidate).collect::<Result<_>>()?, entrant))
}

/// Trees gain more from the rest of the rows than from averaging, and a refit is smaller. Networks
/// differ so much from seed to seed that their average is the better. The latest rows of a
/// series, which no fold trains on, matter too much to be left out.
pub(crate) fn is_bagged(ground: &Ground<'_>, recipe: &Recipe) -> bool {
    let is_series = ground.whole().training.labels.times.is_some();
    recipe.bagged.unwrap_or(match recipe.kind {
        Kind::Custom => true,
        _ if is_series => false,
        kind => {
            !kind.has_trees() || ground.folds() == 1 && ground.held_out_share() < NEGLIGIBLE_SHARE
        }
    })
}

/// The networks of the member that a recipe grows from, if that is at hand.
pub(crate) fn parents(state: &State, recipe: &Recipe) -> Vec<sapwood_dense::Network> {
    let parent = recipe.grown_from.as_ref().and_then(|name| state.members.get(name));
    let network =
        |model: &Term| if let Term::Network(it) = model { Some(it.clone()) } else { None };
    parent.iter().flat_map(|parent| &parent.trained.models).filter_map(network).collect()
}

/// The member, with its loss out of fold, unless it is malformed or has diverged.
fn admit(
    ground: &Ground<'_>,
    state: &State,
    mut trained: Trained,
    base: Option<Mixture>,
) -> Result<(Member, f64)> {
    if let Some(fault) = trained.fault(ground, ground.folds()) {
        return Err(Error::Data(fault.into()));
    }
    if let Some(base) = &base {
        trained.scores += &state.held_out_scores(ground, base);
        for (name, weights) in base.members.iter().zip(base.weights.rows()) {
            let size = weights.mapv(f64::abs).mean().unwrap_or(0.0);
            trained.complexity += size * state.members[name].trained.complexity;
        }
    }
    match ground.objective().loss(trained.scores.view()) {
        loss if loss.is_finite() => Ok((Member { trained, base }, loss)),
        _ => Err(Error::Data("it diverged: its loss is not finite".into())),
    }
}

fn blank_report(name: String, iteration: usize, recipe: Recipe) -> Report {
    Report {
        name,
        iteration,
        recipe,
        loss: f64::NAN,
        complexity: 0.0,
        seconds: 0.0,
        kept_share: 1.0,
        is_cut_short: false,
        failure: None,
        was_chosen: false,
        weight: 0.0,
    }
}
