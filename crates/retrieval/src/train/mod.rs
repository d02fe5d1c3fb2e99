//! From a log to a model.
//!
//! 1. Some users' latest events are held out.
//! 2. The rest give neighbours, first vectors, and from those a tree by k-means.
//! 3. The tower learns from the sampler's rows, and then from its beam's candidates too. The tree
//!    is learnt again on the way, and the held-out events say when to stop.
//! 4. The mixers learn from the held-out events.
//! 5. The tower and the neighbours take those events in.

mod backward;
mod descent;
mod diffusion;
mod mixing;

use descent::Descent;
use sapwood_core::math::exp;
use sapwood_core::{Cancel, Error, Result};

use crate::draws::{Draw, Scatter};
use crate::log::{Case, group_by};
use crate::sampler::in_blocks;
use crate::scorer::Scorer;
use crate::scorer::neighbours::Neighbours;
use crate::scorer::popularity::Popularity;
use crate::scorer::tower::BIAS;
use crate::tree::relearn;
use crate::vector::{Vector, WIDTH, combine, dots};
use crate::{DEFAULT_BEAM, Layout, Log, Mask, Model, Shape};

/// The most events that are held out. The mixers have few weights, and gain nothing from more.
const HELD_OUT: usize = 24_000;
/// The most cases in a round.
const ROUND: usize = 1 << 20;
/// A round must lower the held-out events' typical rank by this share for another to follow.
const LEAST_GAIN: f64 = 0.005;
/// The beam whose candidates the tower learns from.
const TRAINING_BEAM: usize = 2;

/// How to train.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    /// The most children of a node. `None` chooses by the number of items.
    pub branch: Option<usize>,
    /// The most rounds. A round is a pass over the events, or over about a million of them.
    pub max_rounds: usize,
    /// Whether a user may be given an item again.
    pub repeats: bool,
    /// Decides every random draw.
    pub random_state: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self { branch: None, max_rounds: 20, repeats: false, random_state: 0 }
    }
}

/// What training is about to do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    /// Count pairs and build the tree.
    Tree,
    /// Train the vectors for this round, counted from 1.
    Round(usize),
    /// Learn what each signal is worth.
    Mixing,
    /// Take in the held-out events.
    Finishing,
}

/// A trained model.
pub struct Trained {
    /// The model, whose items are the ranks of their leaves.
    pub model: Model,
    /// The log's number for the item of each rank.
    pub items: Vec<u32>,
    /// After each round, the geometric mean of the ranks that the tower gave the held-out events.
    pub held_out_ranks: Vec<f64>,
}

/// A tree by balanced k-means, in which items that users have together are near each other.
pub fn layout_of(log: &Log, branch: usize, seed: u64, cancel: &Cancel) -> Result<Layout> {
    Shape::check_branch(branch)?;
    let (vectors, _) = first_vectors(&without_floods(log), seed, cancel)?;
    Layout::clustered(&vectors, 1, branch, seed, cancel)
}

/// Trains a model, starting from the tree `given` if there is one.
pub fn train(
    log: &Log,
    given: Option<Layout>,
    settings: &Settings,
    cancel: &Cancel,
    observe: &mut dyn FnMut(Stage),
) -> Result<Trained> {
    let &Settings { branch, max_rounds, repeats, random_state: seed } = settings;
    let branch = branch.unwrap_or_else(|| Layout::automatic_branch(log.item_count));
    Shape::check_branch(branch)?;
    if log.event_count() == 0 {
        return Err(Error::Data("there are no events to learn from".into()));
    }
    observe(Stage::Tree);
    let mut log = without_floods(log);
    let kept = kept_lengths(&log, seed);
    let cases = log.cases(repeats, |user| 0..kept[user]);
    let held_out = log.cases(repeats, |user| kept[user]..log.history(user).len());

    let (vectors, users) = first_vectors(&log.keep(|user| 0..kept[user]), seed, cancel)?;
    let layout = match given.filter(|layout| layout.shape.height() > 1) {
        Some(layout) => layout,
        None => Layout::clustered(&vectors, 1, branch, seed, cancel)?,
    };
    log.renumber(&layout.ranks(), log.item_count);
    let Layout { shape, mut items } = layout;
    let leaves = items.iter().map(|&item| (vectors[item as usize], users[item as usize]));
    let mut descent = Descent::new(shape, leaves, seed, repeats);
    drop(vectors);

    let (mut log_ranks, round_size) = (Vec::<f64>::new(), cases.len().min(ROUND));
    let watched = Vec::from_iter(held_out.iter().copied().step_by(held_out.len() / 8192 + 1));
    let mut before = f64::MAX;
    for round in 1..=max_rounds {
        observe(Stage::Round(round));
        if round == 2 {
            let layout = relearnt(&descent, &log, &cases, cancel)?;
            descent.rearrange(&layout);
            log.renumber(&layout.ranks(), log.item_count);
            items = layout.items.iter().map(|&rank| items[rank as usize]).collect();
            // Ranks are estimated with the help of the tree.
            before = descent.log_rank(&log, &watched)?;
        }
        descent.learn(
            &log,
            &cases,
            round_size,
            if round == 1 { 0 } else { TRAINING_BEAM },
            cancel,
        )?;
        let log_rank = descent.log_rank(&log, &watched)?;
        log_ranks.push(log_rank);
        if std::mem::replace(&mut before, log_rank) - log_rank < LEAST_GAIN {
            break;
        }
    }

    observe(Stage::Mixing);
    let (neighbours, popularity) = counts(&log.keep(|user| 0..kept[user]), cancel)?;
    // An item with no event left is known only because it was held out, which would give it away.
    let known = (0..log.item_count as u32).filter(|&item| popularity.users[item as usize] > 0.0);
    let mask = Mask::only(&descent.shape, known);
    let (shape, tower) = (descent.shape.clone(), std::mem::take(&mut descent.tower));
    let (facts, mixers) = (popularity.facts(&shape), mixing::first_mixers(seed));
    let mut scorer = Scorer { shape, tower, neighbours, popularity, facts, mixers, repeats };
    for pass in 0..2 {
        let key = Draw::Candidates.key(seed).with(pass);
        let cases = if pass == 0 { &watched } else { &held_out };
        mixing::improve(&mut scorer, (&log, cases), (DEFAULT_BEAM, &mask), key, cancel)?;
    }

    observe(Stage::Finishing);
    let Scorer { shape, tower, mixers, neighbours, .. } = scorer;
    drop(neighbours);
    descent.tower = tower;
    // The held-out events are seen about as often as the others were, among some of those.
    let passes = (log_ranks.len() * round_size).div_ceil(cases.len().max(1)).min(3);
    let mut mixed = held_out.repeat(passes);
    mixed.extend(
        cases.iter().step_by(cases.len().div_ceil(mixed.len().max(1)).max(1)).take(mixed.len()),
    );
    descent.learn(&log, &mixed, mixed.len(), TRAINING_BEAM, cancel)?;
    let (neighbours, popularity) = counts(&log, cancel)?;
    let (facts, tower) = (popularity.facts(&shape), descent.tower);
    let scorer = Scorer { shape, tower, neighbours, popularity, facts, mixers, repeats };
    let mut model = Model::new(scorer, DEFAULT_BEAM, &[]);
    let users = Scatter::new(log.user_count(), Draw::HoldOut.key(seed));
    let histories = (0..log.user_count()).map(|at| log.history(users.at(at)));
    model.choose_beam(&Vec::from_iter(histories.filter(|it| !it.is_empty()).take(400)), cancel)?;
    Ok(Trained { model, items, held_out_ranks: log_ranks.into_iter().map(exp).collect() })
}

/// The log with only the latest events of a user who has far more than others, as a bot does.
fn without_floods(log: &Log) -> Log {
    let mut lengths = Vec::from_iter((0..log.user_count()).map(|user| log.history(user).len()));
    radsort::sort(&mut lengths);
    let usual = lengths.get(lengths.len().saturating_sub(1) * 9 / 10).copied().unwrap_or(0);
    let longest = (10 * usual).max(1000);
    log.keep(|user| log.history(user).len().saturating_sub(longest)..log.history(user).len())
}

/// How many of each user's events are not held out.
fn kept_lengths(log: &Log, seed: u64) -> Vec<usize> {
    let lengths = || (0..log.user_count()).map(|user| log.history(user).len());
    let wanted = (log.event_count() / 8).min(HELD_OUT) as f64;
    let each = wanted / lengths().filter(|&length| length > 1).count().max(1) as f64;
    let key = Draw::HoldOut.key(seed);
    let kept = lengths().zip(0..).map(|(length, user)| {
        let most = if length > 1 { length.div_ceil(4) } else { 0 };
        length - most.min((each + key.uniform(user)) as usize)
    });
    kept.collect()
}

fn counts(log: &Log, cancel: &Cancel) -> Result<(Neighbours, Popularity)> {
    let popularity = Popularity::count(log);
    Ok((Neighbours::count(log, &popularity.users, cancel)?, popularity))
}

/// Each item's vector, and its number of users.
fn first_vectors(log: &Log, seed: u64, cancel: &Cancel) -> Result<(Vec<Vector>, Vec<f32>)> {
    let (neighbours, popularity) = counts(log, cancel)?;
    Ok((diffusion::diffuse(&neighbours, seed, cancel)?, popularity.users))
}

/// JTM's weight for an item and a node is the sum of log P(node | history) over the item's cases.
/// A score is linear in the query and siblings share a normaliser, so the mean query is enough.
fn relearnt(descent: &Descent, log: &Log, cases: &[Case], cancel: &Cancel) -> Result<Layout> {
    let (Descent { shape, tower, .. }, count) = (descent, log.item_count);
    let targets: Vec<_> = cases.iter().map(|&case| log.case(case).1).collect();
    let (starts, positions) = group_by(&targets, count);
    let (each, first_leaf) = ((2 * ROUND / count).clamp(2, 16), shape.leaves().start);
    let mut queries: Vec<Vector> = bytemuck::zeroed_vec(count);
    in_blocks(bytemuck::cast_slice_mut(&mut queries), WIDTH, |item, mean: &mut [f32]| {
        let own = &positions[starts[item] as usize..starts[item + 1] as usize];
        let own = own.iter().step_by(own.len() / each + 1).take_while(|_| !cancel.is_requested());
        // A rare item has few cases, so the query of a user who has only this item joins them.
        let (mut sum, mut weight) = (tower.encode(&[item as u32], first_leaf), 4.0);
        for &at in own {
            let query = tower.encode(log.case(cases[at as usize]).0, first_leaf);
            sum = combine([(weight / (weight + 1.0), &sum), (1.0 / (weight + 1.0), &query)]);
            weight += 1.0;
        }
        // By their biases, the popular nodes would draw every item.
        sum.0[BIAS] = 0.0;
        mean.copy_from_slice(&sum.0);
    });
    let weigh = |item: u32, nodes: std::ops::Range<u32>, weights: &mut [f32]| {
        dots(&queries[item as usize], nodes.map(|node| tower.node(node)), weights);
    };
    relearn(shape, weigh, cancel)
}
