//! What the training rows say of each feature: its knots, and how much each slot is used.

use sapwood_core::{Column, Error, Features, Result};

use super::{Encoded, goal::Goal, sample};
use crate::input::{Coding, Input, number};
use crate::settings::Settings;

/// The rows that knots are read off.
const SAMPLE_ROWS: usize = 8192;

/// The vector of all sparse features together, as a multiple of a category's.
const SPARSE_WIDTH_FACTOR: usize = 4;

/// Training holds six copies of each weight, for every fold that runs: 800 MB at this many.
const MAX_WEIGHTS: usize = 1 << 25;

/// An input of zeros for each feature that varies among `rows`.
pub(super) fn inputs(
    features: &Features<'_>,
    rows: &[u32],
    outputs: usize,
    settings: &Settings,
) -> Result<Vec<Input>> {
    let few = sample(rows, SAMPLE_ROWS);
    let all = || rows.iter().map(|&row| row as usize);
    let level_width = |slots: usize| slots.next_multiple_of(4).min(settings.level_width);
    let of_column = |column: &Column<'_>| match column {
        Column::Levels { codes, levels } => {
            let varies = varies(all().map(|row| codes[row].min(*levels)));
            varies.then(|| (Coding::Level(*levels), level_width(*levels as usize + 1)))
        }
        Column::LevelSets(sets) => varies(all().map(|row| sets.row(row)))
            .then(|| (Coding::LevelSet(sets.levels()), 2 * level_width(sets.levels() as usize))),
        _ => {
            let key = |row| Some(number(column, row)).filter(|it| !it.is_nan());
            varies(all().map(key)).then(|| {
                let mut knots = knots(column, &few, settings.bins);
                if knots.len() < 2 {
                    knots = self::knots(column, rows, settings.bins);
                }
                // A second value tells a missing number from any other.
                let has_gaps = few.iter().any(|&row| key(row as usize).is_none());
                (Coding::Number(knots), settings.number_width.max(1 + usize::from(has_gaps)))
            })
        }
    };
    let sparse = features.sparse().filter(|it| it.columns() > 0).map(|sparse| {
        let mut limits = vec![0f64; sparse.columns()];
        for (column, value) in all().flat_map(|row| sparse.row(row)).filter(|it| it.1.is_finite()) {
            limits[column] = limits[column].max(value.abs());
        }
        let most = (MAX_WEIGHTS / 4 / sparse.columns()).max(1);
        (Coding::Sparse(limits), most.min(SPARSE_WIDTH_FACTOR * settings.level_width))
    });
    let width = |own| if settings.hidden.is_empty() { outputs } else { own };
    let found = features.columns().iter().map(of_column).chain([sparse]).enumerate();
    let found =
        found.filter_map(|(feature, it)| it.map(|(coding, own)| (feature, coding, width(own))));
    let (found, first_units) = (Vec::from_iter(found), settings.hidden.first().unwrap_or(&0));
    let weights: usize =
        found.iter().map(|(_, it, width)| (it.slots() + first_units) * width).sum();
    if weights > MAX_WEIGHTS {
        return Err(Error::Data(format!(
            "these columns would need {weights} weights in a dense model; the limit is {MAX_WEIGHTS}"
        )));
    }
    let input = |(feature, coding, width): (usize, Coding, usize)| {
        let (table, mean) = (vec![0.0; coding.slots() * width], vec![0.0; width]);
        Input { feature, coding, table, mean }
    };
    Ok(found.into_iter().map(input).collect())
}

fn varies<T: PartialEq>(mut values: impl Iterator<Item = T>) -> bool {
    values.next().is_some_and(|first| values.any(|value| value != first))
}

fn knots(column: &Column<'_>, rows: &[u32], bins: usize) -> Vec<f64> {
    let values = rows.iter().map(|&row| number(column, row as usize) + 0.0);
    let mut values: Vec<f64> = values.filter(|value| value.is_finite()).collect();
    values.sort_unstable_by(f64::total_cmp);
    let (Some(&lowest), Some(&highest)) = (values.first(), values.last()) else { return vec![0.0] };
    // Far outliers count as the fence, so that they do not flatten the end pieces.
    let (low, high) = (values[values.len() / 100], values[values.len() - 1 - values.len() / 100]);
    let reach = if high > low { 2.0 * (high - low) } else { f64::INFINITY };
    let (lowest, highest) = (lowest.max(low - reach), highest.min(high + reach));
    // A value that most rows share takes one knot, and leaves the others to the rest.
    let most = values.len().div_ceil(bins);
    let runs = values.chunk_by(|a, b| a == b);
    let capped: Vec<f64> = runs.flat_map(|run| &run[..run.len().min(most)]).copied().collect();
    let inner = (1..bins).map(|bin| capped[bin * capped.len() / bins].clamp(lowest, highest));
    let mut knots: Vec<f64> = [lowest].into_iter().chain(inner).chain([highest]).collect();
    knots.dedup();
    knots
}

/// How the training rows use an input's slots.
pub(super) struct Usage {
    /// Each slot's mean weight. For sparse features, the share of rows that have it.
    pub shares: Vec<f32>,
    /// The mean of a number's position, from 0 at the first knot to 1 at the last.
    pub centre: f32,
    /// The standard deviation of that position, held above a floor.
    pub spread: f32,
}

impl Usage {
    pub fn new(index: usize, input: &Input, encoded: &Encoded<'_>, goal: &Goal<'_>) -> Self {
        let mut sums = vec![0.0; input.coding.slots()];
        let (mut total, mut squares) = (0.0, 0.0);
        let is_number = matches!(input.coding, Coding::Number(_));
        let stride = if is_number { encoded.rows.len().div_ceil(4 * SAMPLE_ROWS) } else { 1 };
        for batch in encoded.blocks(stride) {
            total += batch.rows.iter().map(|&row| goal.weight(row)).sum::<f64>();
            input.terms(index, batch, |position, slot, weight| {
                let (own, weight) = (goal.weight(batch.rows[position]), f64::from(weight));
                sums[slot] += if is_number { own * weight } else { own };
                squares += own * weight * (1.0 - weight) / 2.0;
            });
        }
        let shares = sums.iter().map(|sum| (sum / total) as f32).collect();
        let present = &sums[..sums.len().saturating_sub(1)];
        let mass = present.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        let moment = |power| {
            let terms =
                present.iter().zip(0..).map(|(sum, slot)| sum * f64::from(slot).powi(power));
            terms.sum::<f64>() / mass
        };
        // A row that is shared between two slots seems to vary by the product of its weights.
        let variance = (moment(2) - moment(1) * moment(1) - squares / mass).max(0.0);
        let pieces = present.len().saturating_sub(1).max(1) as f64;
        let spread = (variance.sqrt() / pieces).max(0.05) as f32;
        Self { shares, centre: (moment(1) / pieces) as f32, spread }
    }
}
