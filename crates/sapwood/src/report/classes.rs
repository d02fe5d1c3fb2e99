//! How well classes and labels are told apart.

use std::collections::HashMap;

use sapwood_core::metric::likeliest;
use sapwood_core::threads;
use sapwood_report::text::{capitalised, count, number, percent, short_number, shortened};
use sapwood_report::{
    Axis, Bar, Bars, Block, Cell, Chart, Figure, Mark, Matrix, PALETTE_SIZE, Series, Table,
};

use super::overview::output_labels;
use super::rows::Rows;
use super::statistics::{Distribution, descending, trend};
use super::thresholds::Sweep;
use crate::Task;

const MOST_IN_MATRIX: usize = 30;
const MOST_IN_TABLE: usize = 200;

/// Points, and the area that sums them up.
type Curve = (Vec<[f64; 2]>, f64);

pub(super) fn blocks(rows: &Rows<'_>) -> Vec<Block> {
    let sweeps = threads::map(0..rows.predictions.ncols(), |output| Sweep::new(rows, output));
    let outcomes = Outcomes::new(rows);
    let mut figures = curves(rows, &sweeps);
    figures.push(calibration(rows));
    if let ([sweep], Task::Classification) = (&sweeps[..], rows.model.task()) {
        figures.extend([outcomes.confusion(rows), separation(rows), by_threshold(sweep)]);
        return vec![Block::Figures(figures)];
    }
    figures.push(match rows.model.task() {
        Task::MultiLabel => outcomes.by_label(rows),
        _ => outcomes.confusion(rows),
    });
    figures.extend(
        (rows.model.classes().len() > 4).then(|| outcomes.commonest_errors(rows)).flatten(),
    );
    vec![Block::Figures(figures), Block::Table(outcomes.table(rows, &sweeps))]
}

fn unit_square(x: &str, y: &str) -> Chart {
    Chart::new(Axis::shares(x).between(0.0, 1.0), Axis::shares(y).between(0.0, 1.0))
}

fn curves(rows: &Rows<'_>, sweeps: &[Sweep]) -> Vec<Figure> {
    let names = rows.model.output_names();
    let mut order = descending(&Vec::from_iter(sweeps.iter().map(|it| -it.average_precision)));
    order.retain(|&output| !sweeps[output].auc.is_nan());
    order.truncate(MOST_IN_MATRIX);
    let named = if order.len() <= PALETTE_SIZE { order.len() } else { 4 };
    order[..named].sort_unstable();
    let series = |measure: &str, curve: fn(&Sweep) -> Curve| {
        let one = |(place, &output): (usize, &usize)| {
            let (points, value) = curve(&sweeps[output]);
            let label = match sweeps.len() {
                1 => format!("{measure} {}", number(value)),
                _ => format!("{} ({value:.3})", shortened(&names[output], 16)),
            };
            match place < named {
                true => Series::line(points).coloured(place).labelled(label),
                false => Series::new(Mark::Faint, points),
            }
        };
        let (coloured, faint) =
            (order.iter().enumerate().take(named), order.iter().enumerate().skip(named));
        Vec::from_iter(faint.chain(coloured).map(one))
    };
    let roc = unit_square("False positive rate", "True positive rate")
        .with(Series::diagonal(0.0, 1.0))
        .with_all(series("AUC", |it| (it.roc().collect(), it.auc)));
    let chance = (sweeps.len() == 1).then(|| Series::horizontal(sweeps[0].prevalence()));
    let precision = unit_square("Recall", "Precision")
        .with_all(chance)
        .with_all(series("Average precision", |it| {
            (it.precision_recall().collect(), it.average_precision)
        }));
    let caption = |measure: &str| match sweeps.len() {
        1 => {
            format!(
                "Positive means {}. Guessing gives the dashed line.",
                output_labels(rows.model)[0]
            )
        }
        _ if named == order.len() => format!("Each against the rest, with its {measure}."),
        _ => format!("Each against the rest. The hardest four are named, with their {measure}."),
    };
    vec![
        Figure::new("roc", "ROC curve", roc).captioned(caption("AUC")),
        Figure::new("precision_recall", "Precision and recall", precision)
            .captioned(caption("average precision")),
    ]
}

fn calibration(rows: &Rows<'_>) -> Figure {
    let (predictions, has_many) = (&rows.predictions, rows.model.classes().len() > 2);
    let cells: Vec<(usize, usize)> = match has_many {
        true => {
            predictions.outer_iter().map(|row| likeliest(row.iter().copied())).enumerate().collect()
        }
        false => ndarray::indices(predictions.dim()).into_iter().collect(),
    };
    let keys: Vec<_> = cells.iter().map(|&cell| [predictions[cell], rows.weight(cell.0)]).collect();
    let points = trend(&keys, |at| f64::from(rows.is_positive(cells[at].0, cells[at].1)));
    // A rare class would otherwise sit in a corner.
    let highest = points.iter().flatten().copied().fold(0.0, f64::max);
    let end = if (1e-9..0.5).contains(&highest) { 1.15 * highest } else { 1.0 };
    let titles = match has_many {
        true => ["Probability of the predicted class", "Share that is right"],
        false => ["Predicted probability", "Observed share"],
    };
    let [x, y] = titles.map(|title| Axis::shares(title).between(0.0, end));
    let chart = Chart::new(x, y).with(Series::diagonal(0.0, end));
    let pooled = if rows.model.task() == Task::MultiLabel { ", over all labels" } else { "" };
    Figure::new("calibration", "Calibration", chart.with(Series::new(Mark::Markers, points)))
        .captioned(format!(
            "Groups of equal size{pooled}. On the dashed line, probabilities mean what they say."
        ))
}

/// The probabilities of the positive and of the negative rows.
fn separation(rows: &Rows<'_>) -> Figure {
    let columns = |class: usize| {
        let own = (0..rows.count()).filter(|&row| rows.is_positive(row, 0) == (class == 1));
        let values = own.map(|row| [rows.predictions[[row, 0]], rows.weight(row)]).collect();
        let label = rows.model.classes()[class].to_string();
        let histogram = Distribution::new(values).histogram([0.0, 1.0], 25);
        Series::new(Mark::Columns, histogram).coloured(class).labelled(label)
    };
    let x = Axis::shares("Predicted probability").between(0.0, 1.0);
    let chart = Chart::new(x, Axis::shares("Share of the class").starting_at(0.0));
    Figure::new("predictions", "Probabilities by true class", chart.with_all([0, 1].map(columns)))
        .captioned("The less the two overlap, the better the classes are told apart.")
}

fn by_threshold(sweep: &Sweep) -> Figure {
    let line = |value: fn(f64, f64) -> f64| {
        Series::line(
            sweep.decisions().map(|[at, recall, precision]| [at, value(recall, precision)]),
        )
    };
    let [best, _] = sweep.decisions().fold([f64::NAN, 0.0], |best, [at, recall, precision]| {
        if f1(recall, precision) > best[1] { [at, f1(recall, precision)] } else { best }
    });
    let chart = unit_square("Threshold", "Value").with_all([
        line(|_, precision| precision).labelled("Precision"),
        line(|recall, _| recall).coloured(1).labelled("Recall"),
        line(f1).coloured(2).labelled("F1"),
        Series::vertical(best).labelled(format!("best F1, at {}", percent(best))),
    ]);
    Figure::new("thresholds", "Choosing a threshold", chart)
        .captioned("What follows if every row at or above a probability is called positive.")
}

fn f1(recall: f64, precision: f64) -> f64 {
    if recall == 0.0 { 0.0 } else { 2.0 * recall * precision / (recall + precision) }
}

/// The weight of the rows by what is true of them and what was predicted.
struct Outcomes {
    names: Vec<String>,
    /// By true class and predicted class. Empty for labels.
    pairs: HashMap<[usize; 2], f64>,
    /// For each class or label: found, missed, and wrongly predicted.
    tallies: Vec<[f64; 3]>,
}

impl Outcomes {
    fn new(rows: &Rows<'_>) -> Self {
        let names: Vec<String> = match rows.model.classes() {
            [] => rows.model.output_names(),
            classes => classes.iter().map(ToString::to_string).collect(),
        };
        let (mut pairs, mut tallies) = (HashMap::new(), vec![[0.0; 3]; names.len()]);
        if let Some(classes) = rows.model.decide(rows.predictions.view()).into_classes() {
            for (row, predicted) in classes.into_iter().enumerate() {
                let (truth, weight) = (rows.labels().targets[0][row] as usize, rows.weight(row));
                *pairs.entry([truth, predicted]).or_default() += weight;
                tallies[truth][usize::from(truth != predicted)] += weight;
                tallies[predicted][2] += if truth == predicted { 0.0 } else { weight };
            }
        } else {
            for ((row, label), &probability) in rows.predictions.indexed_iter() {
                match (rows.is_positive(row, label), probability > 0.5) {
                    (true, is_found) => tallies[label][usize::from(!is_found)] += rows.weight(row),
                    (false, true) => tallies[label][2] += rows.weight(row),
                    (false, false) => {}
                }
            }
        }
        Self { names, pairs, tallies }
    }

    /// All the classes, or else the `most` with the most errors, and a sentence if so.
    fn shown(&self, most: usize) -> (Vec<usize>, String) {
        let errors = self.tallies.iter().map(|[_, missed, wrong]| missed + wrong);
        let mut shown = descending(&Vec::from_iter(errors));
        shown.truncate(most);
        shown.sort_unstable();
        let all = count(self.names.len());
        let note = format!(" Of {all}, these are the {most} with the most errors.");
        (shown, if self.names.len() > most { note } else { String::new() })
    }

    fn names(&self, shown: &[usize]) -> Vec<String> {
        shown.iter().map(|&class| self.names[class].clone()).collect()
    }

    fn confusion(&self, rows: &Rows<'_>) -> Figure {
        let (shown, note) = self.shown(MOST_IN_MATRIX);
        let cell = |truth: usize, predicted: usize| {
            let weight = self.pairs.get(&[truth, predicted]).copied().unwrap_or(0.0);
            let [found, missed, _] = self.tallies[truth];
            let is_blank = weight == 0.0 && shown.len() > 4;
            (
                (weight / (found + missed)).sqrt(),
                if is_blank { String::new() } else { amount(weight) },
            )
        };
        let cells = shown.iter().flat_map(|&truth| shown.iter().map(move |&it| cell(truth, it)));
        let matrix = Matrix {
            titles: ["True", "Predicted"].map(String::from),
            rows: self.names(&shown),
            columns: self.names(&shown),
            cells: cells.collect(),
        };
        let unit = rows.unit();
        Figure::new("confusion", "Confusion matrix", matrix).captioned(format!(
            "The {unit} by true and likeliest class, shaded by the share of the true class.{note}"
        ))
    }

    fn commonest_errors(&self, rows: &Rows<'_>) -> Option<Figure> {
        let mut errors: Vec<_> = self.pairs.iter().filter(|(pair, _)| pair[0] != pair[1]).collect();
        errors.sort_by(|a, b| b.1.total_cmp(a.1).then(a.0.cmp(b.0)));
        let bar = |(pair, &value): (&[usize; 2], &f64)| {
            let label = pair.map(|class| shortened(&self.names[class], 60)).join(" → ");
            Bar { label, value, text: amount(value) }
        };
        let most = self.names.len().clamp(10, 24);
        let bars: Vec<_> = errors.into_iter().take(most).map(bar).collect();
        let axis = Axis::new(capitalised(rows.unit()));
        (!bars.is_empty()).then(|| {
            Figure::new("errors", "Commonest mistakes", Bars { axis, bars })
                .captioned("The true class, and then the one that was predicted.")
        })
    }

    fn by_label(&self, rows: &Rows<'_>) -> Figure {
        let (shown, note) = self.shown(MOST_IN_MATRIX);
        let cells = shown.iter().flat_map(|&label| {
            let tally = self.tallies[label];
            tally.map(|weight| (weight / tally.iter().sum::<f64>(), amount(weight)))
        });
        let matrix = Matrix {
            titles: ["Label", "Outcome"].map(String::from),
            rows: self.names(&shown),
            columns: ["found", "missed", "false alarm"].map(String::from).into(),
            cells: cells.collect(),
        };
        Figure::new("confusion", "Hits and misses", matrix)
            .captioned(format!("The {}, with a threshold of 50%.{note}", rows.unit()))
    }

    fn table(&self, rows: &Rows<'_>, sweeps: &[Sweep]) -> Table {
        let (shown, note) = self.shown(MOST_IN_TABLE);
        let row = |&class: &usize| {
            let ([found, missed, wrong], sweep) = (self.tallies[class], &sweeps[class]);
            let (precision, recall) = (found / (found + wrong), found / (found + missed));
            let values =
                [precision, recall, f1(recall, precision), sweep.auc, sweep.average_precision];
            let named = [Cell::Text(self.names[class].clone()), Cell::percent(sweep.prevalence())];
            named.into_iter().chain(values.map(Cell::number)).collect()
        };
        let (title, first) = match rows.model.task() {
            Task::MultiLabel => ("Metrics by label", "Label"),
            _ => ("Metrics by class", "Class"),
        };
        let header = [first, "Share", "Precision", "Recall", "F1", "AUC", "Average precision"];
        let table = Table::new(title, header, shown.iter().map(row));
        Table { note, is_folded: shown.len() > 12, ..table }
    }
}

/// A number of rows, or their weight.
fn amount(weight: f64) -> String {
    match weight {
        1e3.. => number(weight),
        10.0.. => short_number(weight.round()),
        _ => short_number(weight),
    }
}

/// How often each of several classes is predicted, and how surely. It needs no targets.
pub(super) fn predicted(rows: &Rows<'_>) -> Vec<Figure> {
    let classes = rows.model.classes();
    let mut shares = vec![0.0; classes.len()];
    for row in rows.predictions.outer_iter() {
        shares[likeliest(row.iter().copied())] += 1.0 / rows.count() as f64;
    }
    let bar = |class: usize| Bar {
        label: classes[class].to_string(),
        value: shares[class],
        text: percent(shares[class]),
    };
    let bars = descending(&shares).into_iter().take(MOST_IN_MATRIX).map(bar).collect();
    let bars = Bars { axis: Axis::shares("Share of the rows"), bars };
    let sureness =
        Distribution::new(rows.weighted(|it| rows.predictions.row(it).fold(0.0, |a, b| b.max(a))));
    let chart = super::regression::histogram(
        rows,
        &sureness,
        Axis::shares("Probability of the predicted class"),
    );
    vec![
        Figure::new("predictions", "Predicted classes", bars),
        Figure::new("confidence", "How sure the model is", chart),
    ]
}
