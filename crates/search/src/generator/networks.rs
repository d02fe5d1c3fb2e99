//! Proposes linear models and MLPs.

use sapwood_dense::Settings;

use super::adaptive::Turn;
use crate::candidates::{listed, settings_of};
use crate::{Kind, Recipe, Report};

/// With fewer passes over the rows than this, an MLP is not worth its time.
const LEAST_EPOCHS: f64 = 2.0;
/// An MLP grows no further once it has this many units.
const MAX_UNITS: usize = 1024;

impl Turn<'_> {
    fn sizes(&self) -> (usize, usize) {
        let ground = self.situation.ground;
        (ground.live_rows(), ground.whole().training.features.count())
    }

    fn settings(&self, report: &Report) -> Option<Settings> {
        let (rows, features) = self.sizes();
        settings_of(&report.recipe, rows, features).ok()
    }

    /// The seconds of one epoch on all folds: a guess, corrected by the line's last candidate.
    fn epoch_seconds(&self, settings: &Settings, threads: usize) -> f64 {
        let ((rows, features), ground) = (self.sizes(), self.situation.ground);
        let guess = |it: &Settings| it.seconds_per_epoch(rows, features, ground.outputs());
        let measured = self.reports.last().and_then(|report| {
            let epochs = f64::from(report.recipe.rounds?) / report.kept_share;
            Some(report.seconds / epochs / guess(&self.settings(report)?))
        });
        guess(settings) * measured.unwrap_or(ground.folds().div_ceil(threads) as f64)
    }

    /// The recipe, with no more epochs than its time allows, unless those would be too few.
    fn network(&self, kind: Kind, name: &str, mut settings: Settings) -> Option<Recipe> {
        let mut recipe = Recipe::new(kind).named(name);
        if let Some(time) = self.time(kind) {
            let epochs = time.aim / self.epoch_seconds(&settings, time.threads);
            if epochs < LEAST_EPOCHS {
                return None;
            }
            settings.epochs = settings.epochs.min(epochs as usize);
            recipe.time_budget = Some(1.5 * time.aim);
        }
        recipe.settings = listed(&settings);
        recipe.settings.retain(|(name, _)| name != "seed");
        Some(recipe)
    }
}

/// A plain one, one with a curve for each number, and then the better under other penalties.
pub(super) fn linear(turn: &Turn<'_>) -> Option<Recipe> {
    let plain = Settings::linear(turn.sizes().0);
    let best = turn.best().and_then(|best| turn.settings(best)).unwrap_or(plain.clone());
    let settings = match turn.count {
        0 => plain,
        1 => Settings { bins: 6, ..plain },
        2 => Settings { l2: best.l2 * 10.0, epochs: plain.epochs, ..best },
        3 => Settings { l2: best.l2 * 4.0, bins: 3, ..plain },
        _ => return None,
    };
    turn.network(Kind::Linear, "linear", settings)
}

/// The default one, and then the best so far: deepened or widened from its own weights while that
/// pays, and else afresh with other inputs and penalties.
pub(super) fn mlp(turn: &Turn<'_>) -> Option<Recipe> {
    let (rows, features) = turn.sizes();
    let usual = Settings::mlp(rows, features);
    let best = turn.best().and_then(|best| Some((best, turn.settings(best)?)));
    if turn.count == 0 {
        return turn.network(Kind::Mlp, "mlp", usual);
    }
    let Some((report, best)) = best else { return varied(turn, usual) };
    let best = Settings { epochs: usual.epochs, ..best };
    // One that was still improving when its schedule ended has room for more.
    let is_hungry = report.kept_share > 0.85 && report.weight > 0.0;
    let is_child = |it: &&Report| it.recipe.grown_from.as_ref() == Some(&report.name);
    let has_grown = turn.reports.iter().any(is_child) || turn.count > turn.reports.len();
    if !is_hungry || has_grown || best.hidden.iter().sum::<usize>() >= MAX_UNITS {
        return varied(turn, best);
    }
    let (name, grown) = match report.recipe.name.starts_with("mlp_wider") {
        true => ("mlp_deeper", best.deepened()),
        false => ("mlp_wider", best.widened()),
    };
    let grown = turn.network(Kind::Mlp, name, Settings { epochs: 2 * usual.epochs, ..grown })?;
    Some(Recipe { grown_from: Some(report.name.clone()), ..grown })
}

fn varied(turn: &Turn<'_>, best: Settings) -> Option<Recipe> {
    let usual = Settings::mlp(turn.sizes().0, turn.sizes().1);
    let settings = Settings {
        bins: turn.pick(0, &[1, best.bins, best.bins, (usual.bins / 4).max(2), usual.bins]),
        dropout: turn.pick(1, &[best.dropout, best.dropout, 0.0, 0.1, 0.3]),
        weight_decay: turn.pick(2, &[best.weight_decay, best.weight_decay, 0.02, 0.2]),
        learning_rate: turn.pick(3, &[best.learning_rate, 0.002, 0.005, 0.01]),
        l2: turn.pick(4, &[best.l2, best.l2, 0.5, 10.0]),
        ..best
    };
    turn.network(Kind::Mlp, "mlp", settings)
}
