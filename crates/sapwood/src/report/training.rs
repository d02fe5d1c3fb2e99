//! How the fit went: its learning curves.

use sapwood_report::text::count;
use sapwood_report::{Axis, Chart, Figure, Series};

use super::{metrics, overview};
use crate::Model;

/// A chart for each metric, starting with the one that drove early stopping.
pub(super) fn figures(model: &Model) -> Vec<Figure> {
    // The curve of a search is by iteration, and has a plot of its own.
    let history = if model.candidates().is_empty() { model.history() } else { &[] };
    let held_out = model.describe().held_out;
    let mut names: Vec<&str> = Vec::new();
    for curve in history.iter().rev().filter(|curve| !curve.values.is_empty()) {
        names.extend((!names.contains(&&*curve.metric)).then_some(&*curve.metric));
    }
    let best = history.last().zip(held_out.last()).and_then(|(curve, kept)| {
        let round = 1 + curve.values.iter().position(|&value| value == kept.value)?;
        (round < curve.values.len()).then_some(round)
    });
    let figure = |(position, name): (usize, &str)| {
        let curves = history.iter().filter(|curve| curve.metric == name);
        let lines = curves.enumerate().map(|(colour, curve)| {
            let points = (1..).zip(&curve.values).map(|(round, &value)| [f64::from(round), value]);
            Series::line(points)
                .coloured(colour)
                .labelled(overview::set_name(model, curve.validation_set))
        });
        let marker = best.map(|round| {
            Series::vertical(round as f64).labelled(format!("best round, {}", count(round)))
        });
        let chart =
            Chart::new(Axis::whole("Round").starting_at(0.0), Axis::new(metrics::title(name)));
        let chart = chart.with_all(lines).with_all(marker);
        if position > 0 {
            let title = format!("Learning curve of {}", metrics::term(name));
            return Figure::new(format!("learning_curve:{name}"), title, chart);
        }
        let is_inner = history.last().is_some_and(|curve| curve.validation_set.is_none());
        Figure::new("learning_curve", "Learning curve", chart).captioned(match is_inner {
            true => "The fit held some of its rows out to find the best round, which sets how many the model gets.",
            false => "Measured after each round on the validation sets that the fit was given.",
        })
    };
    names.into_iter().enumerate().map(figure).collect()
}
