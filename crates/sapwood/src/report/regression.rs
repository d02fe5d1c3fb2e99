//! How far predicted numbers are from the truth.

use ndarray::Axis as Along;
use sapwood_core::metric::Metric;
use sapwood_core::{Labels, Link};
use sapwood_report::text::{count, percent, short_number};
use sapwood_report::{Axis, Block, Cell, Chart, Figure, Mark, PALETTE_SIZE, Series, Table};

use super::overview::{output_labels, prediction_name};
use super::rows::Rows;
use super::statistics::{Distribution, equal_parts, mean, trend};

const DOTS: usize = 2000;
const BINS: usize = 40;
/// The outputs that get plots of their own.
const PLOTTED: usize = 3;

pub(super) fn blocks(rows: &Rows<'_>) -> Vec<Block> {
    let (targets, sample) = (rows.model.targets(), rows.sample(DOTS));
    let of_target = |target| residual_figures(rows, &sample, target);
    let mut figures: Vec<_> = (0..targets.len().min(PLOTTED)).flat_map(of_target).collect();
    figures.extend(interval_coverage(rows));
    if targets.len() == 1 && rows.model.ensemble().link == Link::Log {
        figures.extend(calibration(rows));
    }
    let table = (targets.len() > 1).then(|| Block::Table(by_target(rows)));
    [Block::Figures(figures)].into_iter().chain(table).collect()
}

fn by_target(rows: &Rows<'_>) -> Table {
    let row = |(output, name): (usize, &String)| {
        let mut labels: Labels<'_> = rows.labels().view();
        labels.targets = vec![labels.targets.swap_remove(output)];
        let predictions = rows.predictions.column(output).insert_axis(Along(1));
        let values =
            [Metric::Rmse, Metric::Mae, Metric::R2].map(|it| it.evaluate(predictions, &labels));
        [Cell::Text(name.clone())].into_iter().chain(values.map(Cell::number)).collect()
    };
    let targets = rows.model.targets();
    let header = ["Target", "RMSE", "MAE", "R²"];
    let table = Table::new("Metrics by target", header, targets.iter().enumerate().map(row));
    let note = (targets.len() > PLOTTED).then(|| format!("The plots show the first {PLOTTED}."));
    Table { note: note.unwrap_or_default(), is_folded: targets.len() > 12, ..table }
}

/// Says which output a figure is for, where the model has several.
pub(super) fn for_output(mut figure: Figure, rows: &Rows<'_>, output: usize) -> Figure {
    if rows.predictions.ncols() > 1 {
        figure.name += &format!(":{}", rows.model.output_names()[output]);
        figure.title += &format!(": {}", output_labels(rows.model)[output]);
    }
    figure
}

/// Says how many rows the dots are, unless they are all.
pub(super) fn drawn_from(sample: &[usize], rows: &Rows<'_>) -> String {
    match sample.len() < rows.count() {
        true => format!(" The dots are {} rows drawn at random.", count(sample.len())),
        false => String::new(),
    }
}

fn residual_figures(rows: &Rows<'_>, sample: &[usize], output: usize) -> [Figure; 3] {
    let (name, truth) = (&output_labels(rows.model)[output], &rows.labels().targets[output]);
    let predicted = rows.weighted(|row| rows.predictions[[row, output]]);
    let residual = |row: usize| truth[row] - predicted[row][0];
    let against_prediction = |title: &str, value: &dyn Fn(usize) -> f64, ideal: Series| {
        let dots = sample.iter().map(|&row| [predicted[row][0], value(row)]);
        let means = Series::line(trend(&predicted, value)).coloured(1).labelled("local mean");
        Chart::new(Axis::new(prediction_name(rows.model, name)), Axis::new(title)).with_all([
            Series::new(Mark::Dots, dots),
            ideal,
            means,
        ])
    };
    let [low, high] = Distribution::unweighted(sample.iter().map(|&it| predicted[it][0])).ends();
    let diagonal = Series::diagonal(low, high).labelled("no error");
    let actual = against_prediction(&format!("Actual {name}"), &|row| truth[row], diagonal);
    let residuals = against_prediction("Actual − predicted", &residual, Series::horizontal(0.0));
    let errors = Distribution::new(rows.weighted(residual));
    let [low, high] = [0.05, 0.95].map(|it| short_number(errors.quantile(it)));
    let spread =
        histogram(rows, &errors, Axis::new("Actual − predicted")).with(Series::vertical(0.0));
    [
        Figure::new("predicted_actual", "Predicted and actual", actual)
            .captioned(format!("Each dot is a row.{}", drawn_from(sample, rows))),
        Figure::new("residuals", "Residuals", residuals)
            .captioned("Where the line leaves 0, predictions of that size are biased."),
        Figure::new("residual_histogram", "Spread of the residuals", spread)
            .captioned(format!("Nine in ten lie between {low} and {high}.{}", tails(&errors))),
    ]
    .map(|figure| for_output(figure, rows, output))
}

pub(super) fn histogram(rows: &Rows<'_>, values: &Distribution, x: Axis) -> Chart {
    let y = Axis::shares(format!("Share of the {}", rows.unit())).starting_at(0.0);
    let bins = (rows.count() / 10).clamp(10, BINS);
    Chart::new(x, y).with(Series::new(Mark::Columns, values.histogram(values.bulk(), bins)))
}

fn tails(values: &Distribution) -> &'static str {
    if values.bulk() == values.ends() { "" } else { " The outermost columns hold all beyond them." }
}

/// How the predictions are spread, which needs no targets.
pub(super) fn predictions(rows: &Rows<'_>) -> Vec<Figure> {
    let model = rows.model;
    if model.classes().len() > 2 {
        return super::classes::predicted(rows);
    }
    let figure = |(output, label): (usize, &String)| {
        let values = Distribution::new(rows.weighted(|row| rows.predictions[[row, output]]));
        let chart = histogram(rows, &values, super::overview::prediction_axis(model, label));
        let figure = Figure::new("predictions", "Predictions", chart).captioned(tails(&values));
        for_output(figure, rows, output)
    };
    output_labels(model).iter().enumerate().take(PLOTTED).map(figure).collect()
}

/// For counts and amounts, whose single rows say little.
fn calibration(rows: &Rows<'_>) -> Option<Figure> {
    let predicted = rows.weighted(|row| rows.predictions[[row, 0]]);
    let points = trend(&predicted, |row| rows.labels().targets[0][row]);
    let diagonal = Series::diagonal(points.first()?[0], points.last()?[0]);
    let chart = Chart::new(Axis::new("Mean prediction"), Axis::new("Mean actual value"))
        .with_all([diagonal, Series::new(Mark::Markers, points)]);
    let caption = "Groups of equal size. On the dashed line, predictions are right on average.";
    Some(Figure::new("calibration", "Calibration", chart).captioned(caption))
}

fn coverage_chart(titles: [&str; 2], points: impl IntoIterator<Item = [f64; 2]>) -> Chart {
    let [x, y] = titles.map(|title| Axis::shares(title).between(0.0, 1.0));
    Chart::new(x, y).with_all([Series::diagonal(0.0, 1.0), Series::new(Mark::Markers, points)])
}

fn interval_coverage(rows: &Rows<'_>) -> Option<Figure> {
    let (calibration, truth) = (rows.model.calibration.as_ref()?, &rows.labels().targets[0]);
    let point = |coverage: f64| {
        let intervals = calibration.intervals(rows.predictions.view(), coverage).ok()?;
        let holds = |&(&[low, high], truth): &(&[f64; 2], &f64)| (low..=high).contains(truth);
        let held = intervals.iter().zip(&**truth).filter(holds).count();
        Some([coverage, held as f64 / rows.count() as f64])
    };
    let points = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95].into_iter().filter_map(point);
    let chart = coverage_chart(["Coverage asked for", "Rows inside their interval"], points);
    let caption = format!("The 90% intervals hold {} of these rows.", percent(point(0.9)?[1]));
    Some(Figure::new("intervals", "Prediction intervals", chart).captioned(caption))
}

pub(super) fn quantile_blocks(rows: &Rows<'_>, levels: &[f64]) -> Vec<Block> {
    let (truth, predictions) = (&rows.labels().targets[0], &rows.predictions);
    let below = |(output, &level): (usize, &f64)| {
        [level, mean(&rows.weighted(|row| f64::from(truth[row] <= predictions[[row, output]])))]
    };
    let titles = ["Quantile", "Targets at or below it"];
    let coverage = coverage_chart(titles, levels.iter().enumerate().map(below));

    let (middle, sample) = (levels.len() / 2, rows.sample(DOTS));
    let keys = rows.weighted(|row| predictions[[row, middle]]);
    let parts = equal_parts(&keys, (rows.count() / 50).clamp(3, 20));
    let line = |(colour, output): (usize, usize)| {
        let mean_of = |part: &[usize], output: usize| {
            mean(&Vec::from_iter(part.iter().map(|&it| [predictions[[it, output]], keys[it][1]])))
        };
        let points = parts.iter().map(|part| [mean_of(part, middle), mean_of(part, output)]);
        Series::line(points).coloured(colour).labelled(format!("quantile {}", levels[output]))
    };
    let drawn = (0..levels.len()).step_by(levels.len().div_ceil(PALETTE_SIZE));
    let x = Axis::new(format!("Predicted quantile {}", levels[middle]));
    let bands = Chart::new(x, Axis::new(format!("Actual {}", rows.model.targets()[0])))
        .with(Series::new(Mark::FaintDots, sample.iter().map(|&row| [keys[row][0], truth[row]])))
        .with_all(drawn.enumerate().map(line));
    let figures = [
        Figure::new("quantiles", "Quantiles and actual values", bands).captioned(format!(
            "Each line is a quantile's mean over rows with like predictions.{}",
            drawn_from(&sample, rows)
        )),
        Figure::new("coverage", "Coverage", coverage)
            .captioned("On the dashed line, each quantile has its share of the targets below it."),
    ];
    vec![Block::Figures(figures.into_iter().chain(interval_coverage(rows)).collect())]
}
