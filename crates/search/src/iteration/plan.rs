//! What an iteration is to train and to weigh: the generator's proposals, or a replay's winner.

use std::sync::Arc;

use sapwood_core::{Error, Result};

use super::{Entrant, Iteration, member_name};
use crate::budget::Room;
use crate::strategy::check_names;
use crate::{
    Allowance, Candidate, ComplexityRegularized, Ensembler, Ground, Kind, Mean, Method, Proposal,
    Recipe, ReplayEntry, Situation, State, Winner, proposals,
};

/// The candidates that an iteration asks for when no budget lets that depend on the machine.
const WIDTH: usize = 4;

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
