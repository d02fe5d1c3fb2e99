//! Trains an iteration's candidates into members, and reports on each.

use std::sync::Arc;
use std::time::Instant;

use sapwood_core::{Error, Result, threads};

use super::{Iteration, member_name};
use crate::executor::{Assignment, after, run_all};
use crate::{Candidate, Ground, Job, Kind, Member, Mixture, Recipe, Report, Scope, State, Trained};

impl Iteration<'_> {
    /// Adds a report for each candidate that had its turn, and a member for each that did not
    /// fail. Says whether any had no turn.
    pub(super) fn train(&self, state: &mut State) -> Result<bool> {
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
            let is_bagged = ground.is_bagged(&recipe);
            recipe.bagged = Some(is_bagged);
            let seconds = self.allowance.map(|it| if is_bagged { it.bagged } else { it.refitted });
            let job = Job {
                scope: Scope::Folds,
                is_needed: base.is_none(),
                seed: key.bits(*position as u64) as u32,
                starts: if recipe.residual { starts.clone() } else { Vec::new() },
                parents: state.parents(&recipe),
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
