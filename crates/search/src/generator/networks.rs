//! Proposes linear models and MLPs.

use sapwood_dense::Settings;

use super::adaptive::Turn;
use crate::candidates::{listed, settings_of};
use crate::{Kind, Recipe, Report};

/// With fewer passes over the rows than this, an MLP is not worth its time.
const LEAST_EPOCHS: f64 = 3.0;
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

/// The default one, and then others like those that earn their weight: deepened or widened from
/// their own weights if they were still improving, and else afresh.
pub(super) fn mlp(turn: &Turn<'_>) -> Option<Recipe> {
    let (rows, features) = turn.sizes();
    let usual = Settings::mlp(rows, features);
    if turn.count == 0 {
        return turn.network(Kind::Mlp, "mlp", usual);
    }
    let parent = turn.parent();
    let like = parent.and_then(|parent| turn.settings(parent)).unwrap_or(usual.clone());
    let is_child = |it: &&Report| it.recipe.grown_from.as_ref() == parent.map(|it| &it.name);
    let can_grow = |parent: &&Report| {
        parent.kept_share > 0.85
            && parent.weight > 0.0
            && turn.count == turn.reports.len()
            && !turn.reports.iter().any(is_child)
            && like.hidden.iter().sum::<usize>() < MAX_UNITS
    };
    // One that was at its best early does better with a schedule that cools down by then.
    let best_epoch = turn.best().filter(|it| it.kept_share < 0.7).and_then(|it| it.recipe.rounds);
    let epochs = best_epoch.map_or(usual.epochs, |epoch| (3 * epoch as usize).clamp(10, 400));
    let has_tried_smooth = turn.reports.iter().any(|it| it.recipe.name.starts_with("mlp_smooth"));
    match parent.filter(can_grow) {
        Some(parent) if has_tried_smooth || turn.count == 1 => {
            let (name, grown) = match parent.recipe.name.starts_with("mlp_wider") {
                true => ("mlp_deeper", like.deepened()),
                false => ("mlp_wider", like.widened()),
            };
            let grown =
                turn.network(Kind::Mlp, name, Settings { epochs: usual.epochs, ..grown })?;
            Some(Recipe { grown_from: Some(parent.name.clone()), ..grown })
        }
        // Plain scaled numbers suit tables without sharp steps.
        _ if !has_tried_smooth && turn.count == turn.reports.len() => turn.network(
            Kind::Mlp,
            "mlp_smooth",
            Settings { bins: 1, number_width: 1, l2: 2.0, ..usual },
        ),
        // Most of what is left to gain is variance, which a new seed lowers.
        _ => {
            let settings = Settings {
                dropout: turn.pick(0, &[like.dropout, like.dropout, 0.0, 0.2]),
                weight_decay: turn.pick(1, &[0.3, 1.0, 1.0, 3.0]) * like.weight_decay,
                learning_rate: turn.pick(2, &[0.5, 1.0, 1.0]) * usual.learning_rate,
                l2: turn.pick(3, &[0.3, 1.0, 1.0, 3.0]) * like.l2,
                epochs: epochs.min(usual.epochs),
                bins: like.bins,
                number_width: like.number_width,
                ..usual
            };
            turn.network(Kind::Mlp, "mlp", settings)
        }
    }
}
