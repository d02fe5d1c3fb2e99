//! A progress bar on standard error, drawn only on a terminal.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use sapwood::{Phase, Progress};

use crate::text::rounded;

/// It clears itself when dropped.
pub fn spinner(activity: &'static str) -> ProgressBar {
    let bar =
        ProgressBar::new_spinner().with_message(activity).with_finish(ProgressFinish::AndClear);
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(100));
    }
    bar
}

/// The rounds of a fit.
pub struct Bar {
    bar: ProgressBar,
    phase: Option<Phase>,
}

impl Bar {
    pub fn new() -> Self {
        Self { bar: spinner("Preparing"), phase: None }
    }

    pub fn show(&mut self, progress: &Progress<'_>) {
        if self.bar.is_hidden() {
            return;
        }
        // Each fold of a cross-validation starts again.
        let has_restarted = u64::from(progress.rounds) < self.bar.position();
        if self.phase.replace(progress.phase) != Some(progress.phase) || has_restarted {
            let template = match (progress.phase, progress.planned_rounds) {
                (Phase::Search, _) => "{spinner} Finding the number of rounds: {pos}  {msg}",
                (Phase::Fit, None) => "{spinner} Training: round {pos}  {msg}",
                (Phase::Fit, Some(_)) => "Training [{bar:30}] {pos}/{len}, {eta} left  {msg}",
            };
            let style = ProgressStyle::with_template(template).expect("the template is valid");
            self.bar.set_style(style.progress_chars("=> "));
            self.bar.set_length(progress.planned_rounds.unwrap_or(0).into());
            self.bar.reset();
        }
        self.bar.set_position(progress.rounds.into());
        let latest =
            progress.history.last().and_then(|curve| Some((&curve.metric, *curve.values.last()?)));
        self.bar.set_message(
            latest.map_or_else(String::new, |(name, value)| format!("{name} {}", rounded(value))),
        );
    }
}
