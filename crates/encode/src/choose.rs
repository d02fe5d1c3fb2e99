//! Which features to derive.

use sapwood_core::{Column, Result, math};

use crate::rows::Rows;
use crate::tally::{SMOOTHING, Tally};
use crate::{
    Calendar, Derivation, Derived, Statistics, Training, identifiers, pairs, signals, sketch,
};

/// Trees search the subsets of fewer levels than this well enough.
const MIN_LEVELS: usize = 13;
/// The explained share of the variance, times the rows, that chance passes once in a hundred.
const MIN_EVIDENCE: f64 = 10.0;
/// Levels that explain this share are best fitted by the trees, if they have the rows for it.
const STRONG: f64 = 0.2;
/// A level with fewer rows is thin.
const THIN_ROWS: u32 = 5;

/// What a fit's constraints leave open.
pub struct Allowed<'a> {
    /// The features whose calendar parts may be used, each with its ticks per day.
    pub dates: Vec<(usize, i64)>,
    /// Whether two features may interact.
    pub pairs: &'a (dyn Fn(usize, usize) -> bool + Sync),
    /// Whether a category stays beside its means, which suits the trees of small tables.
    pub keeps_categories: bool,
}

impl Derived {
    /// Chooses the features, and sums the training rows up for them.
    pub fn fit(training: &Training<'_>, allowed: &Allowed<'_>) -> Result<Self> {
        let (columns, mut derived) = (training.features.columns(), Self::default());
        for &(source, ticks_per_day) in &allowed.dates {
            let parts = Calendar::choose(source, ticks_per_day, &columns[source], training.labels);
            derived.derivations.extend(parts.into_iter().map(Derivation::Calendar));
        }
        let levels = |source: usize| match columns[source] {
            Column::Levels { levels, .. } => levels as usize,
            _ => 0,
        };
        let large = Vec::from_iter((0..columns.len()).filter(|&it| levels(it) >= MIN_LEVELS));
        let numbers =
            (0..columns.len()).filter(|it| allowed.dates.iter().all(|date| date.0 != *it));
        let (site, sample) =
            (&training.labels.site, training.labels.sample(identifiers::SAMPLE_ROWS));
        let order = |it: usize| Some((it, identifiers::order(&columns[it], &sample, site)?));
        let distinct: Vec<_> = site.map(numbers, order).into_iter().flatten().collect();
        if large.is_empty() && distinct.is_empty() {
            return Ok(derived);
        }
        let outputs = signals::choose(training);
        let rows = Rows::new(training, &outputs);
        let has_every_output = outputs.len() == signals::count(training);
        if has_every_output && !distinct.is_empty() {
            let sample = rows.sample(identifiers::SAMPLE_ROWS);
            let noise = distinct.iter().filter(|it| !identifiers::has_drift(&it.1, &sample));
            derived.hidden.extend(noise.map(|it| it.0));
        }
        let verdicts = site.map(&large, |&source| -> Result<Verdict> {
            training.cancel.check()?;
            let tally = Tally::new(&[&columns[source]], &rows);
            Ok(judge(source, &tally, &rows, has_every_output, allowed.keeps_categories))
        });
        for (&source, verdict) in large.iter().zip(verdicts) {
            let Verdict { statistics, hides } = verdict?;
            derived.derivations.extend(statistics.map(Derivation::Statistics));
            derived.hidden.extend(hides.then_some(source));
        }
        let pairs = pairs::choose(columns, &levels, &rows, allowed.pairs, training.cancel);
        derived.derivations.extend(pairs.into_iter().map(Derivation::Statistics));
        if derived.statistics().next().is_some() {
            (derived.outputs, derived.sketch) = (outputs, sketch::of(training));
        }
        training.cancel.check()?;
        Ok(derived)
    }
}

struct Verdict {
    statistics: Option<Statistics>,
    /// Whether the trees are kept from the category itself. Beside an out-of-fold mean, it would
    /// let them read off the targets of the row's own fold.
    hides: bool,
}

fn judge(
    source: usize,
    tally: &Tally<'_>,
    rows: &Rows,
    has_every_output: bool,
    keeps: bool,
) -> Verdict {
    let (outputs, levels) = (rows.signals.len(), tally.keys.len());
    let shares = tally.trial().into_iter().enumerate().map(|(at, it)| rows.explained(at, &it));
    let share = shares.fold(0.0, f64::max);
    let thin: usize = tally.counts().filter(|&it| it < THIN_ROWS).map(|it| it as usize).sum();
    let is_filled = thin * 50 <= rows.count();
    let has_means = share * rows.evidence() > MIN_EVIDENCE;
    // Levels that are alike on average may still differ in how other features act.
    let is_roomy = levels <= 256 && rows.count() >= 50 * levels;
    let needs_levels = is_filled && (share >= STRONG || !has_every_output);
    let is_left_alone = if has_means { needs_levels && !keeps } else { is_roomy };
    if is_left_alone {
        return Verdict { statistics: None, hides: false };
    }
    let statistics = if has_means {
        // The less that rows vary within a level, the sooner its own mean is believed.
        let smoothing = (3.0 * (1.0 - share) / share).round().clamp(1.0, SMOOTHING.into());
        Some(Statistics::from_tally(&[source], tally, outputs, smoothing as f32))
    } else {
        count_matters(tally, rows).then(|| Statistics::from_tally(&[source], tally, 0, SMOOTHING))
    };
    Verdict { statistics, hides: !(has_means && keeps) }
}

/// Whether rows of common levels differ from those of rare ones.
fn count_matters(tally: &Tally<'_>, rows: &Rows) -> bool {
    let logarithm = |count: f32| math::ln(f64::from(count) + 1.0) as f32;
    let mut sizes = rows.collect(tally.other_rows().map(logarithm));
    let centre = rows.mean(sizes.iter().copied()) as f32;
    sizes.iter_mut().for_each(|size| *size -= centre);
    let variance = rows.product(&sizes, &sizes);
    (0..rows.signals.len()).any(|output| {
        rows.along(output, &sizes).powi(2) * rows.evidence() > MIN_EVIDENCE * variance
    })
}
