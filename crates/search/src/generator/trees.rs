//! Proposes boosted trees and forests.

use sapwood_boost::shared::with_defaults;
use sapwood_boost::{GrowPolicy, Params};

use super::adaptive::Turn;
use crate::candidates::{MAX_NUMBERS, own_params};
use crate::{Kind, Recipe, Report};

/// The rates that a budget may choose between, and the one without a budget.
const RATES: [f64; 2] = [0.02, 0.2];
const UNHURRIED_RATE: f64 = 0.05;
/// The rounds times the rate that a first candidate should have time for.
const USUAL_DISTANCE: f64 = 50.0;
/// Where boosting goes further than this, the signal is strong enough for larger trees.
const LONG_DISTANCE: f64 = 30.0;
/// The most of its time that the first candidate may take.
const FIRST_SHARE: f64 = 0.7;
/// A rate that needs more rounds than this makes the model larger, and hardly better.
const MOST_ROUNDS: f64 = 3000.0;
/// Trees that stop sooner than this on a residual have found only noise in it.
const SHORT_DISTANCE: f64 = 2.0;
const MAX_OBLIVIOUS_DEPTH: u32 = 10;

/// The policy and the size of a tree.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Shape {
    is_oblivious: bool,
    leaves: u32,
}

impl Shape {
    fn of(params: &Params) -> Self {
        let full = 1 << params.max_depth().min(20);
        let is_oblivious = params.grow_policy() == GrowPolicy::Oblivious;
        Self { is_oblivious, leaves: params.max_leaves.unwrap_or(full).min(full) }
    }

    fn apply(self, params: &mut Params) {
        let depth = self.leaves.next_power_of_two().ilog2().clamp(2, MAX_OBLIVIOUS_DEPTH);
        (params.grow_policy, params.max_depth, params.max_leaves) = match self.is_oblivious {
            true => (Some(GrowPolicy::Oblivious), Some(depth), None),
            false => (Some(GrowPolicy::Leafwise), None, Some(self.leaves.max(4))),
        };
    }
}

fn params_of(report: &Report) -> Params {
    own_params(&report.recipe).unwrap_or_default()
}

/// The rounds times the rate, which changes little with the rate.
fn distance(report: &Report) -> f64 {
    let rounds = f64::from(report.recipe.rounds.unwrap_or(0));
    rounds * params_of(report).learning_rate() * if report.is_cut_short { 2.0 } else { 1.0 }
}

impl Turn<'_> {
    /// The default fit's parameters.
    fn defaults(&self) -> Params {
        let ground = self.situation.ground;
        let given = Params { n_estimators: None, ..ground.params().clone() };
        with_defaults(ground.whole(), &given).map_or(given, |(params, _)| params)
    }

    /// Seconds for a round of one fold on one thread, to within a factor of about two.
    fn guess(&self, shape: Shape) -> f64 {
        let ground = self.situation.ground;
        let (rows, features) = (ground.live_rows() as f64, &ground.whole().training.features);
        let entries = features.sparse().map_or(0, |it| it.entries(0..it.rows()) / it.rows());
        let (width, leaves) =
            ((features.columns().len() + entries) as f64, f64::from(shape.leaves));
        let planes = ((ground.outputs() + 1) as f64 / 3.0).max(1.0);
        planes * (1.7e-10 * rows * (width + 10.0) * leaves.log2() + 3e-7 * leaves * width)
    }

    /// The seconds of a round of all folds: the guess, corrected by the boosted trees so far.
    fn round_seconds(&self, shape: Shape, threads: usize) -> f64 {
        let boosted =
            self.situation.state.reports.iter().filter(|it| it.recipe.kind == Kind::Boosted);
        let (seconds, guessed) = boosted.fold((0.0, 0.0), |(seconds, guessed), report| {
            let rounds = f64::from(report.recipe.rounds.unwrap_or(0)) / report.kept_share;
            (seconds + report.seconds, guessed + rounds * self.guess(Shape::of(&params_of(report))))
        });
        let usual = self.situation.ground.folds() as f64 / threads as f64;
        self.guess(shape) * if guessed > 0.0 { seconds / guessed } else { usual }
    }

    /// The lowest rate at which trees go this `distance`, and wait out their patience, in their
    /// time and within their size. `None` if the highest would not do.
    fn rate(&self, shape: Shape, distance: f64) -> Option<f64> {
        let numbers = 2 * shape.leaves as usize * (3 + self.situation.ground.outputs());
        let for_size = distance / MOST_ROUNDS.min((MAX_NUMBERS / numbers) as f64);
        let Some(time) = self.time(Kind::Boosted) else {
            return Some(for_size.clamp(UNHURRIED_RATE, RATES[1]));
        };
        let at_rate_one = (distance + 2.5) * self.round_seconds(shape, time.threads);
        // A high rate costs accuracy, so a candidate would rather take more than its share.
        let rate =
            (at_rate_one / time.aim).min((at_rate_one / (2.0 * time.aim).min(time.most)).max(0.08));
        (at_rate_one / time.most < RATES[1]).then(|| rate.max(for_size).clamp(RATES[0], RATES[1]))
    }

    /// A recipe with those of `params` that the caller has left open.
    fn recipe(&self, name: &str, params: &Params) -> Recipe {
        const SHAPES: [&str; 3] = ["grow_policy", "max_depth", "max_leaves"];
        const RULE_OUT_SHAPES: [&str; 3] = ["layer_by_layer", "examples_per_layer", "pruning"];
        let given = self.situation.ground.params();
        let has_shape = SHAPES.iter().chain(&RULE_OUT_SHAPES).any(|it| given.get(it).is_some());
        let is_open = |name: &str| {
            let is_found_anew = matches!(name, "random_state" | "early_stopping_rounds");
            !(given.get(name).is_some() || is_found_anew || has_shape && SHAPES.contains(&name))
        };
        let open = params.values().filter(|(name, _)| is_open(name));
        open.fold(Recipe::new(Kind::Boosted).named(name), |it, (name, value)| it.with(name, value))
    }
}

fn rounded(rate: f64) -> f64 {
    (rate * 1000.0).ceil() / 1000.0
}

/// The default fit, hurried if the budget is short for it.
fn first(turn: &Turn<'_>) -> Recipe {
    let (defaults, time) = (turn.defaults(), turn.time(Kind::Boosted));
    // A large table's trees have use for all the time. Elsewhere an MLP brings more than their end.
    let share = if turn.situation.ground.folds() > 1 { FIRST_SHARE } else { 1.0 };
    let time_budget = time.map(|time| (share * time.most).max(1e-3));
    let needed = time.zip(time_budget).map_or(0.0, |(time, seconds)| {
        USUAL_DISTANCE * turn.round_seconds(Shape::of(&defaults), time.threads) / seconds
    });
    let learning_rate = Some(rounded(needed.min(0.4)).max(defaults.learning_rate()));
    Recipe { time_budget, ..turn.recipe("boosted", &Params { learning_rate, ..Params::default() }) }
}

/// The default fit, a randomised one of another size, one of the other policy, and then
/// variations on the best.
pub(super) fn boosted(turn: &Turn<'_>) -> Option<Recipe> {
    if turn.count == 0 {
        return Some(first(turn));
    }
    let parent = if turn.count > 2 { turn.parent() } else { turn.best() };
    let mut params = parent.map_or_else(|| turn.defaults(), params_of);
    let gone = parent.map_or(USUAL_DISTANCE / 2.0, distance);
    let (from, cuts_before) = (Shape::of(&params), params.random_cuts());
    let sizes = || turn.reports.iter().map(|it| Shape::of(&params_of(it)).leaves);
    let is_strong = gone > LONG_DISTANCE;
    let (mut shape, name) = (from, ["boosted_random", "boosted_other"].get(turn.count - 1));
    match turn.count {
        1 => {
            shape =
                Shape { is_oblivious: false, leaves: if is_strong { 3 * from.leaves } else { 12 } };
            params.random_cuts = Some(if is_strong { 2 } else { 4 });
        }
        2 => {
            shape = Shape {
                is_oblivious: !from.is_oblivious,
                leaves: if is_strong { 256 } else { 32 },
            };
            params.random_cuts = Some(0);
        }
        _ => {
            // The size goes on the way that has paid.
            let factors: &[f64] = match (sizes().max(), sizes().min()) {
                (Some(most), _) if from.leaves >= most => &[1.0, 2.0, 3.0],
                (_, Some(least)) if from.leaves <= least => &[1.0, 0.5, 0.4],
                _ => &[0.5, 1.0, 2.0],
            };
            shape.leaves = (f64::from(from.leaves) * turn.pick(0, factors)) as u32;
            shape.is_oblivious ^= turn.pick(1, &[false, false, true]);
            vary(turn, &mut params);
        }
    }
    let ground = turn.situation.ground;
    // One test a layer cannot make use of many rare features.
    shape.is_oblivious &= ground.whole().training.features.sparse().is_none();
    shape.leaves = shape.leaves.min((ground.live_rows() / 20) as u32).clamp(4, 1024);
    shape.apply(&mut params);
    let shape = Shape::of(&params);

    // Smaller trees, oblivious ones and random cuts all take more rounds.
    let slowness = |shape: Shape, cuts: u32| {
        let chance = if cuts == 0 { 1.0 } else { 1.0 + 0.8 / f64::from(cuts).sqrt() };
        chance * if shape.is_oblivious { 1.8 } else { 1.0 } / f64::from(shape.leaves).sqrt()
    };
    let ahead = gone * slowness(shape, params.random_cuts()) / slowness(from, cuts_before);
    let kept = Params { learning_rate: Some(rounded(turn.rate(shape, ahead)?)), ..params };
    Some(turn.recipe(name.unwrap_or(&"boosted"), &kept))
}

/// Each setting stays as it is about half of the time.
fn vary(turn: &Turn<'_>, params: &mut Params) {
    let changes = |draw: u64| turn.pick(100 + draw, &[true, false]);
    let number = |draw: u64, choices: &[f64], now: Option<f64>| {
        if changes(draw) { Some(turn.pick(draw, choices)) } else { now }
    };
    let count = |draw: u64, choices: &[u32], now: Option<u32>| {
        if changes(draw) { Some(turn.pick(draw, choices)) } else { now }
    };
    params.random_cuts = count(2, &[0, 0, 1, 2, 6], params.random_cuts);
    params.min_child_samples = count(3, &[1, 3, 10, 25], params.min_child_samples);
    params.colsample_bynode = number(4, &[0.15, 0.3, 0.5, 0.8], params.colsample_bynode);
    params.subsample = number(5, &[0.6, 0.8, 1.0], params.subsample);
    params.leaf_smoothing = number(6, &[0.0, 15.0, 60.0], params.leaf_smoothing);
}

/// Small trees on what the previous ensemble leaves. A residual keeps all of that ensemble in the
/// model, so another is tried only if the last found something.
pub(super) fn residual(turn: &Turn<'_>) -> Option<Recipe> {
    if turn.reports.last().is_some_and(|last| distance(last) < SHORT_DISTANCE) {
        return None;
    }
    let last = turn.reports.last().map(|report| report.iteration);
    let has_news = |report: &Report| report.was_chosen && Some(report.iteration) > last;
    let shape = Shape { is_oblivious: false, leaves: turn.pick(0, &[8, 31]) };
    let mut params =
        Params { learning_rate: Some(rounded(turn.rate(shape, 5.0)?)), ..Params::default() };
    shape.apply(&mut params);
    let is_new =
        turn.count == turn.reports.len() && turn.situation.state.reports.iter().any(has_news);
    is_new.then(|| Recipe { residual: true, ..turn.recipe("boosted_residual", &params) })
}

/// For when nothing else fits the time: more rounds on top of the ensemble.
pub(super) fn quick(turn: &Turn<'_>) -> Recipe {
    Recipe { residual: true, ..turn.recipe("boosted_residual", &Params::default()) }
}

/// Extremely randomised trees, and then a random forest.
pub(super) fn forest(turn: &Turn<'_>) -> Option<Recipe> {
    let kind = *[Kind::ExtraTrees, Kind::Forest].get(turn.count)?;
    let mut recipe = Recipe::new(kind);
    if let Some(time) = turn.time(kind) {
        let leaves = (turn.situation.ground.live_rows() / 4).clamp(4, 3000) as u32;
        let tree = turn.round_seconds(Shape { is_oblivious: false, leaves }, time.threads);
        recipe.time_budget = Some((time.aim > 25.0 * tree).then_some(time.aim)?);
    }
    Some(recipe)
}
