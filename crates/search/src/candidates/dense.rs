//! Linear models and MLPs.

use std::time::Instant;

use sapwood_boost::Value;
use sapwood_core::{Error, Result, threads};
use sapwood_dense::{Settings, Start, Training};
use serde_json::Value as Json;

use super::{Job, Scope, Term, Trained};
use crate::{Ground, Kind, Recipe};

/// The recipe's settings over the defaults for a table of this size.
pub(crate) fn settings_of(recipe: &Recipe, rows: usize, features: usize) -> Result<Settings> {
    let mut settings = match recipe.kind {
        Kind::Linear => Settings::linear(rows),
        _ => Settings::mlp(rows, features),
    };
    for (name, value) in &recipe.settings {
        let mut json = as_json(&settings);
        json[name] = to_json(value);
        settings = serde_json::from_value(json)
            .map_err(|error| Error::parameter(name, format!("cannot be {value}: {error}")))?;
    }
    if settings.hidden.is_empty() != (recipe.kind == Kind::Linear) {
        return Err(Error::parameter("hidden", "must have layers for an MLP, and else none"));
    }
    settings.validate().map(|()| settings)
}

/// The settings that are not unset, by name.
pub(crate) fn listed(settings: &Settings) -> Vec<(String, Value)> {
    let Json::Object(fields) = as_json(settings) else { unreachable!("settings have fields") };
    fields.into_iter().filter_map(|(name, json)| Some((name, from_json(&json)?))).collect()
}

fn as_json(settings: &Settings) -> Json {
    serde_json::to_value(settings).expect("settings are numbers and lists")
}

fn to_json(value: &Value) -> Json {
    match value {
        Value::Integer(number) => (*number).into(),
        Value::Float(number) => (*number).into(),
        Value::List(items) => items.iter().map(to_json).collect(),
        other => other.to_string().into(),
    }
}

fn from_json(json: &Json) -> Option<Value> {
    match json {
        Json::Array(items) => items.iter().map(from_json).collect::<Option<_>>().map(Value::List),
        _ => json.as_i64().map(Value::Integer).or(json.as_f64().map(Value::Float)),
    }
}

pub(super) fn train(ground: &Ground<'_>, job: &Job) -> Result<Trained> {
    let params = ground.params();
    if params.monotone_constraints.is_some() || params.interaction_constraints.is_some() {
        return Err(Error::Data("only trees can obey the search's constraints".into()));
    }
    let rows = ground.live_rows();
    let mut settings = settings_of(&job.recipe, rows, ground.whole().training.features.count())?;
    if job.recipe.get("seed").is_none() {
        settings.seed = job.seed.into();
    }
    let folds = job.folds(ground);
    // A network has one thread, so the folds take turns, and each has its part of the time.
    let turns = folds.len().div_ceil(threads::count()) as u32;
    let allowance = job.deadline.map(|it| it.saturating_duration_since(Instant::now()) / turns);
    let fitted = threads::map(folds.into_iter().enumerate(), |(at, fold)| {
        let (problem, [rows, held_out]) =
            (ground.problem(fold, job.starts.get(at)), ground.rows(fold));
        let training = Training {
            features: &problem.training.features,
            labels: &problem.training.labels,
            loss: ground.loss(),
            outputs: ground.outputs(),
            rows: &rows,
            held_out: &held_out,
            start: match job.parents.get(at) {
                Some(parent) if job.starts.is_empty() => Start::Continue(parent),
                Some(parent) => Start::NewHead(parent),
                None => Start::Fresh,
            },
            deadline: allowance.map(|allowance| Instant::now() + allowance).min(job.deadline),
            cancel: ground.cancel(),
        };
        let mut own = Settings { seed: settings.seed.wrapping_add(at as u64), ..settings.clone() };
        if job.scope == Scope::Whole {
            (own.patience, own.stop_after) = (None, job.recipe.rounds.map(|it| it as usize));
        }
        sapwood_dense::fit(&training, &own)
    });
    let fitted = fitted.into_iter().collect::<Result<Vec<_>>>()?;

    let mean = |of: fn(&sapwood_dense::Fitted) -> usize| {
        (fitted.iter().map(of).sum::<usize>() / fitted.len()).max(1)
    };
    let (kept, run) = (mean(|it| it.epochs), mean(|it| it.history.len()));
    settings.epochs = mean(|it| it.planned_epochs);
    let recipe =
        Recipe { rounds: Some(kept as u32), settings: listed(&settings), ..job.recipe.clone() };
    let is_cut_short = fitted.iter().any(|it| it.is_cut_short);
    let complexity = fitted[0].network.complexity(rows);
    let folds = fitted.into_iter().map(|it| (Term::Network(it.network), it.held_out)).collect();
    let kept_share = (kept as f64 / run as f64).min(1.0);
    Ok(Trained { is_cut_short, kept_share, ..Trained::new(recipe, folds, complexity) })
}
