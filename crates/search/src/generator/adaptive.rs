//! The default generator: a fixed opening, and then variations on whatever earns its weight.

use std::sync::Arc;

use sapwood_core::Result;
use sapwood_core::random::Key;

use super::{Generator, Situation, networks, trees};
use crate::{Candidate, Kind, Recipe, Report};

/// Proposes every kind of candidate, in proportion to its weight in the ensemble. Under a budget,
/// it sets learning rates and epochs so that each fits its share of the time.
#[derive(Clone, Copy, Debug)]
pub struct Adaptive;

/// A line of candidates. Its members' names start with its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Line {
    Boosted,
    Mlp,
    Linear,
    Forest,
    Residual,
}

/// The first candidates, in the order of what they tend to bring for their time.
const OPENING: [Line; 5] = [Line::Boosted, Line::Mlp, Line::Linear, Line::Boosted, Line::Boosted];

/// What each line counts for besides its weight, so that none is forgotten.
const STANDING: [(Line, f64); 5] = [
    (Line::Boosted, 0.3),
    (Line::Mlp, 0.15),
    (Line::Forest, 0.15),
    (Line::Residual, 0.12),
    (Line::Linear, 0.1),
];

/// A candidate aims at this share of the budget, or at this much of what is left if that is more.
const SHARE_OF_BUDGET: f64 = 0.1;
const SHARE_OF_REST: f64 = 0.25;

impl Line {
    fn of(recipe: &Recipe) -> Option<Self> {
        Some(match recipe.kind {
            _ if recipe.residual => Self::Residual,
            Kind::Boosted => Self::Boosted,
            Kind::Forest | Kind::ExtraTrees => Self::Forest,
            Kind::Linear => Self::Linear,
            Kind::Mlp => Self::Mlp,
            Kind::Custom => return None,
        })
    }
}

/// What the choice of one candidate goes by.
pub(super) struct Turn<'a> {
    pub situation: &'a Situation<'a>,
    /// The line's candidates that have been trained.
    pub reports: Vec<&'a Report>,
    /// The line's candidates so far, with those that failed and those of this iteration.
    pub count: usize,
    pub key: Key,
}

/// The seconds that a candidate should take, and the most that it can have.
#[derive(Clone, Copy, Debug)]
pub(super) struct Time {
    pub aim: f64,
    pub most: f64,
    pub threads: usize,
}

impl Turn<'_> {
    /// The line's candidate of the lowest loss.
    pub fn best(&self) -> Option<&Report> {
        self.reports.iter().copied().min_by(|a, b| a.loss.total_cmp(&b.loss))
    }

    /// The candidate to vary: the best, or one that earns its weight by being different.
    pub fn parent(&self) -> Option<&Report> {
        let members = self.reports.iter().copied().filter(|it| it.weight > 0.1);
        let choices: Vec<&Report> = self.best().into_iter().chain(members).collect();
        (!choices.is_empty()).then(|| self.pick(u64::MAX, &choices))
    }

    /// One of `choices`, by the draw of this number.
    pub fn pick<T: Copy>(&self, draw: u64, choices: &[T]) -> T {
        choices[(self.key.uniform(draw) * choices.len() as f64) as usize]
    }

    pub fn time(&self, kind: Kind) -> Option<Time> {
        let allowance = self.situation.allowance?;
        let is_bagged = self.situation.ground.is_bagged(&Recipe::new(kind));
        let most = if is_bagged { allowance.bagged } else { allowance.refitted };
        let aim = (SHARE_OF_BUDGET * allowance.budget).max(SHARE_OF_REST * most).min(0.9 * most);
        Some(Time { aim, most, threads: allowance.threads })
    }
}

impl Generator for Adaptive {
    fn propose(&self, situation: &Situation<'_>) -> Result<Vec<Arc<dyn Candidate>>> {
        let mut proposed: Vec<Recipe> = Vec::new();
        while proposed.len() < situation.wanted {
            let mut recipe = next(situation, &proposed);
            if proposed.iter().any(|other| other.name == recipe.name) {
                recipe.name = format!("{}_{}", recipe.name, proposed.len());
            }
            proposed.push(recipe);
        }
        Ok(proposed.into_iter().map(|recipe| Arc::new(recipe) as Arc<dyn Candidate>).collect())
    }
}

/// The candidate of the most deserving line that has one to fit the time.
fn next(situation: &Situation<'_>, proposed: &[Recipe]) -> Recipe {
    let reports = &situation.state.reports;
    let recipes = || reports.iter().map(|report| &report.recipe).chain(proposed);
    let count = |line: Line| recipes().filter(|recipe| Line::of(recipe) == Some(line)).count();
    let of_line = |line: Line| reports.iter().filter(move |it| Line::of(&it.recipe) == Some(line));
    let claim = |&(line, standing): &(Line, f64)| {
        let weight: f64 = of_line(line).map(|report| report.weight.abs()).sum();
        let failures = of_line(line).filter(|report| report.failure.is_some()).count();
        (standing + weight.min(1.0)) / (1 + count(line) + 10 * failures) as f64
    };
    let mut lines = STANDING;
    lines.sort_by(|a, b| claim(b).total_cmp(&claim(a)));
    let is_due = |(at, &line): (usize, &Line)| {
        (count(line) <= OPENING[..at].iter().filter(|&&it| it == line).count()).then_some(line)
    };
    let opening = OPENING.iter().enumerate().filter_map(is_due);

    let params = situation.ground.params();
    let only_trees =
        params.monotone_constraints.is_some() || params.interaction_constraints.is_some();
    let turn = |line: Line| Turn {
        situation,
        reports: of_line(line).filter(|report| report.failure.is_none()).collect(),
        count: count(line),
        key: situation.ground.key(situation.iteration).with(proposed.len() as u64),
    };
    let candidate = |line: Line| match line {
        Line::Mlp | Line::Linear if only_trees => None,
        Line::Boosted => trees::boosted(&turn(line)),
        Line::Residual => trees::residual(&turn(line)),
        Line::Forest => trees::forest(&turn(line)),
        Line::Linear => networks::linear(&turn(line)),
        Line::Mlp => networks::mlp(&turn(line)),
    };
    let found = opening.chain(lines.map(|(line, _)| line)).find_map(candidate);
    found.unwrap_or_else(|| trees::quick(&turn(Line::Residual)))
}
