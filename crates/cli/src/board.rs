//! The leaderboard of a search: live on a terminal, and printed at the end.

use std::io::{self, Write};

use indicatif::{ProgressBar, ProgressStyle};
use sapwood::search::{Report, Standing, leaderboard};

use crate::progress::spinner;
use crate::text::{counted, printable, rounded, section};
use crate::values;

/// The candidates that a live leaderboard has room for.
const LIVE_ROWS: usize = 10;
/// The candidates that a printed one shows besides the members.
const RUNNERS_UP: usize = 5;

/// A live leaderboard on standard error, drawn only on a terminal. It clears itself when dropped.
pub struct Board(ProgressBar);

impl Default for Board {
    fn default() -> Self {
        let style = ProgressStyle::with_template("{spinner} {elapsed} {msg}");
        Self(spinner("Preparing").with_style(style.expect("the template is valid")))
    }
}

impl Board {
    /// Shows what is being trained, and the best candidates so far.
    pub fn show(&self, standing: &Standing<'_>) {
        if self.0.is_hidden() || standing.training.is_empty() {
            return;
        }
        let activity = if standing.is_refit { "Refitting on all rows:" } else { "Training" };
        let mut text =
            format!("{activity} {:.70}", printable(&standing.training.join(", "))).into_bytes();
        if let Some(&best) = standing.state.history.last() {
            let heading = format!("\nEnsemble so far: {} {}", standing.metric, rounded(best));
            let _ = table(&heading, &standing.state.reports, LIVE_ROWS, &mut text);
        }
        self.0.set_message(String::from_utf8_lossy(&text).into_owned());
    }
}

/// The members and the best of the others; nothing for a model that no search found.
pub(crate) fn print(reports: &[Report], output: &mut dyn Write) -> io::Result<()> {
    let members = reports.iter().filter(|report| report.weight != 0.0).count();
    table("\nLeaderboard, with losses out of fold", reports, members + RUNNERS_UP, output)
}

pub(crate) fn json(reports: &[Report]) -> serde_json::Value {
    leaderboard(reports).into_iter().map(|report| values::to_json(&report.to_value())).collect()
}

/// The first `most` candidates of the leaderboard. A model file holds no seconds.
fn table(heading: &str, reports: &[Report], most: usize, output: &mut dyn Write) -> io::Result<()> {
    let row = |report: &Report| {
        let rounds = report.recipe.rounds.map_or_else(String::new, |rounds| rounds.to_string());
        let (weight, seconds) = (format!("{:.3}", report.weight), format!("{:.2}", report.seconds));
        [report.name.clone(), weight, rounded(report.loss), rounds, seconds]
    };
    let names = ["candidate", "weight", "loss", "rounds", "seconds"].map(String::from);
    let trained: Vec<_> =
        leaderboard(reports).into_iter().filter(|it| it.failure.is_none()).collect();
    let rows = trained.iter().take(most).map(|report| row(report));
    let is_timed = reports.iter().any(|report| report.seconds > 0.0);
    let rows = (!reports.is_empty()).then_some(names).into_iter().chain(rows).map(|mut row| {
        row[4].retain(|_| is_timed);
        row
    });
    section(heading, rows, output)?;
    if trained.len() > most {
        writeln!(output, "  and {}", counted(trained.len() - most, "other"))?;
    }
    Ok(())
}
