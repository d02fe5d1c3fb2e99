//! How the chief columns act: on single rows' scores, and on the mean prediction.

use std::collections::BTreeMap;

use ndarray::{Array1, ArrayView1, s};
use sapwood_boost::ColumnRef;
use sapwood_core::metric::likeliest;
use sapwood_core::{Cancel, Column};
use sapwood_report::text::{count, number, percent, short_number, shortened};
use sapwood_report::{Axis, Bar, Bars, Block, Chart, Dot, Figure, Mark, Plot, Series, Swarm};
use sapwood_table::{Kind, RawColumn};

use super::data::spell;
use super::effects::Effects;
use super::overview::{output_labels, prediction_axis, score_name};
use super::statistics::{Distribution, codes, mean, numbers};
use crate::Result;
use crate::explain::{DependenceOptions, Varied, integers, level};
use crate::layout::Layout;

const USUAL_COLUMNS: usize = 6;
const LEVELS: usize = 10;
const GRID: usize = 24;

pub(super) fn blocks(effects: &Effects<'_>, cancel: &Cancel) -> Result<Vec<Block>> {
    let (model, choices) = (effects.rows.model, effects.choices);
    let (layout, labels) = (Layout::new(model.schema()), output_labels(model));
    let (columns, most) = match &choices.columns[..] {
        [] => (&effects.columns, USUAL_COLUMNS),
        chosen => (&choices.columns, chosen.len()),
    };
    let varying = columns.iter().filter_map(|&column| {
        let at = effects.columns.iter().position(|&it| it == column)?;
        let strongest = || likeliest(effects.shares.row(at).iter().copied());
        let middle = model.quantiles().map(|levels| levels.len() / 2);
        let output = choices.output.or(middle).unwrap_or_else(strongest);
        let subject = Subject {
            effects,
            column,
            name: model.column_name(column),
            kind: layout.kind(column),
            cells: effects.column(column),
            output,
            output_label: &labels[output],
            values: effects.values.slice(s![.., at, output]),
        };
        subject.has_values().then_some(subject)
    });
    let subjects: Vec<_> = varying.take(most).collect();
    if subjects.is_empty() {
        return Ok(Vec::new());
    }
    let averages: Result<_> = subjects.iter().map(|it| it.partial_dependence(cancel)).collect();
    let rows = count(effects.scores.nrows());
    let which = match (labels.len(), choices.output, model.quantiles()) {
        (2.., None, None) => " Each column is shown for the output that it moves most.",
        _ => "",
    };
    Ok(vec![
        Block::Heading("Row by row".into()),
        Block::Text(format!(
            "Each dot is what the column adds to the score of one of {rows} rows. Dots at one value \
             spread out where the column acts together with others.{which}"
        )),
        Block::Figures(subjects.iter().map(Subject::shap_dependence).collect()),
        Block::Heading("On average".into()),
        Block::Text(format!(
            "Partial dependence: the mean prediction if all {rows} rows had one value in the column. \
             It describes the model, and need not be cause and effect."
        )),
        Block::Figures(averages?),
    ])
}

/// One column's effect on one output.
struct Subject<'a> {
    effects: &'a Effects<'a>,
    column: usize,
    name: String,
    kind: &'a Kind,
    cells: Column<'a>,
    output: usize,
    output_label: &'a str,
    /// The Shapley value for each cell.
    values: ArrayView1<'a, f64>,
}

impl Subject<'_> {
    fn has_levels(&self) -> bool {
        matches!(self.kind, Kind::Category(_) | Kind::Tags(_))
    }

    fn has_values(&self) -> bool {
        let has_level = |row| !codes(&self.cells, row).is_empty();
        !matches!(self.kind, Kind::Vector { .. })
            && (numbers(&self.cells).iter().any(|it| it.is_finite())
                || (0..self.values.len()).any(has_level))
    }

    fn figure(&self, name: &str, plot: impl Into<Plot>) -> Figure {
        Figure::new(format!("{name}:{}", self.name), shortened(&self.name, 70), plot)
    }

    /// An axis for numbers, dates or durations.
    fn axis(&self, spread: &Distribution) -> Axis {
        if *self.kind == Kind::Number {
            let is_whole = spread.distinct().all(|[value, _]| value.fract() == 0.0);
            return if is_whole { Axis::whole(&self.name) } else { Axis::new(&self.name) };
        }
        let [first, last] = spread.ends();
        let places = [0.1, 0.5, 0.9].map(|share| (first + share * (last - first)).round());
        let mut labels = places.map(|place| spell(self.kind, place));
        // Fractions of a second go, and then the time of day, while the ticks still differ.
        let marks = if matches!(self.kind, Kind::Time(_)) { &['.', 'T', ' '][..] } else { &['.'] };
        for &mark in marks {
            let cut = labels.clone().map(|it| it.split(mark).next().unwrap_or_default().into());
            if cut[0] != cut[1] && cut[1] != cut[2] {
                labels = cut;
            }
        }
        Axis::named(&self.name, places.into_iter().zip(labels).collect())
    }

    fn shap_dependence(&self) -> Figure {
        let score = score_name(self.effects.rows.model, self.output_label);
        let (plot, note) = if self.has_levels() { self.by_level() } else { self.by_number() };
        self.figure("shap_dependence", plot).captioned(format!("Effect on {score}.{note}"))
    }

    fn by_number(&self) -> (Plot, String) {
        let cells = numbers(&self.cells);
        let points = cells.iter().zip(self.values).map(|(&cell, &value)| [cell, value]);
        let missing: Vec<_> =
            points.clone().filter(|it| it[0].is_nan()).map(|it| [it[1], 1.0]).collect();
        let note = match missing.len() as f64 / cells.len() as f64 {
            0.0 => String::new(),
            share => format!(
                " It averages {} in the {} that are missing.",
                short_number(mean(&missing)),
                percent(share)
            ),
        };
        let x = self.axis(&Distribution::unweighted(cells.iter().copied()));
        let chart = Chart::new(x, Axis::new("SHAP value"));
        (chart.with_all([Series::horizontal(0.0), Series::new(Mark::Dots, points)]).into(), note)
    }

    fn by_level(&self) -> (Plot, String) {
        let mut by_code: BTreeMap<Option<u32>, Vec<f64>> = BTreeMap::new();
        for (row, &value) in self.values.iter().enumerate() {
            let own = codes(&self.cells, row);
            for code in own.iter().copied().map(Some).chain(own.is_empty().then_some(None)) {
                by_code.entry(code).or_default().push(value);
            }
        }
        let mut levels = Vec::from_iter(by_code);
        let note =
            (levels.len() > LEVELS).then(|| format!(" These are the {LEVELS} commonest levels."));
        levels.sort_by_key(|(_, values)| std::cmp::Reverse(values.len()));
        levels.truncate(LEVELS);
        let centre = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
        levels.sort_by(|a, b| centre(&b.1).total_cmp(&centre(&a.1)));
        let row = |(code, values): (Option<u32>, Vec<f64>)| {
            let label =
                code.map_or("(none or unseen)".into(), |it| level(self.kind, it).to_string());
            let shade = code.map(|_| 0.0);
            (label, values.into_iter().map(|value| Dot { value, shade }).collect())
        };
        let rows = levels.into_iter().map(row).collect();
        (
            Swarm { axis: Axis::new("SHAP value"), rows, has_key: false }.into(),
            note.unwrap_or_default(),
        )
    }

    fn partial_dependence(&self, cancel: &Cancel) -> Result<Figure> {
        let (effects, model) = (self.effects, self.effects.rows.model);
        let spread = Distribution::unweighted(numbers(&self.cells));
        let places = grid(&spread);
        let grid = match self.kind {
            _ if self.has_levels() => None,
            Kind::Number => Some(RawColumn::F64(Array1::from(places.clone()).into())),
            kind => Some(integers(kind, places.iter().map(|&ticks| ticks as i64).collect())),
        };
        let varied = [Varied { column: ColumnRef::Position(self.column), grid }];
        let options =
            DependenceOptions { points: Some(LEVELS), raw: false, cancel: cancel.clone() };
        let features = &effects.sample.features;
        let found =
            model.vary_columns(features, &effects.scores, vec![self.column], &varied, &options)?;
        let means = found.average.slice(s![.., self.output]);
        let axis = prediction_axis(model, self.output_label);
        if !self.has_levels() {
            let mark = if places.len() <= LEVELS { Mark::Markers } else { Mark::Line };
            let series = Series::new(mark, places.iter().zip(means).map(|(&x, &y)| [x, y]));
            let chart = Chart::new(self.axis(&spread), axis).with(series);
            return Ok(self.figure("partial_dependence", chart));
        }
        let text = if model.task().has_probabilities() { percent } else { number };
        let bars = found.grids[0].iter().flatten().zip(means);
        let mut bars: Vec<_> = bars
            .map(|(level, &value)| Bar { label: level.to_string(), value, text: text(value) })
            .collect();
        bars.sort_by(|a, b| b.value.total_cmp(&a.value));
        Ok(self.figure("partial_dependence", Bars { axis, bars }))
    }
}

/// Values to try: quantiles of the rows and, if a few values fill most rows, of the values.
fn grid(spread: &Distribution) -> Vec<f64> {
    let distinct = |of: &Distribution| Vec::from_iter(of.distinct().map(|[value, _]| value));
    let quantiles = |of: &Distribution| {
        let shares = (0..GRID).map(|step| (step as f64 + 0.5) / GRID as f64);
        distinct(&Distribution::unweighted(shares.map(|share| of.quantile(share))))
    };
    match quantiles(spread) {
        usual if usual.len() > GRID / 2 => usual,
        few => {
            let others = quantiles(&Distribution::unweighted(distinct(spread)));
            distinct(&Distribution::unweighted(few.into_iter().chain(others)))
        }
    }
}
