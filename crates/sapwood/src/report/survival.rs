//! Whether the rows with higher hazards fail sooner.

use sapwood_core::loss::survival;
use sapwood_report::text::{short_number, shortened};
use sapwood_report::{Axis, Block, Cell, Chart, Figure, Series, Table};

use super::regression::predictions;
use super::rows::Rows;
use super::statistics::{equal_parts, mean};

pub(super) fn blocks(rows: &Rows<'_>) -> Vec<Block> {
    let groups = equal_parts(&rows.weighted(|row| rows.predictions[[row, 0]]), 4);
    let names: &[&str] = match groups.len() {
        1 => &["all rows"],
        2 => &["lower risk", "higher risk"],
        3 => &["lowest risk", "middle", "highest risk"],
        _ => &["lowest risk", "low", "high", "highest risk"],
    };
    let curves: Vec<_> = groups.iter().map(|group| kaplan_meier(rows, group)).collect();
    let lines = curves.iter().zip(names).enumerate().map(|(colour, (curve, &name))| {
        Series::line(curve.iter().copied()).coloured(colour).labelled(name)
    });
    let x = Axis::new(shortened(&rows.model.targets()[0], 60)).starting_at(0.0);
    let chart = Chart::new(x, Axis::shares("Share without an event").between(0.0, 1.0));
    let figure = Figure::new("survival", "Survival by predicted risk", chart.with_all(lines))
        .captioned("Kaplan–Meier estimates for groups of equal size, by predicted hazard.");

    let row = |((group, curve), name): ((&Vec<usize>, &Vec<[f64; 2]>), &&str)| {
        let event = |&row: &usize| [f64::from(survival(rows.labels(), row).1), rows.weight(row)];
        let median = curve.iter().find(|point| point[1] <= 0.5).map(|point| short_number(point[0]));
        vec![
            Cell::Text(name.to_string()),
            Cell::count(group.len()),
            Cell::percent(mean(&Vec::from_iter(group.iter().map(event)))),
            Cell::Number(median.unwrap_or("not reached".into())),
        ]
    };
    let header = ["Group", "Rows", "With an event", "Median time"];
    let table = Table::new("Risk groups", header, groups.iter().zip(&curves).zip(names).map(row));
    vec![
        Block::Figures([figure].into_iter().chain(predictions(rows)).collect()),
        Block::Table(table),
    ]
}

/// The corners of the curve of survival against time.
fn kaplan_meier(rows: &Rows<'_>, group: &[usize]) -> Vec<[f64; 2]> {
    let subject = |&row: &usize| (survival(rows.labels(), row), rows.weight(row));
    let mut subjects: Vec<_> = group.iter().map(subject).collect();
    subjects.sort_by(|((a, _), _), ((b, _), _)| a.total_cmp(b));
    let mut at_risk: f64 = subjects.iter().map(|(_, weight)| weight).sum();
    let (mut corners, mut surviving) = (vec![[0.0, 1.0]], 1.0);
    for tied in subjects.chunk_by(|((a, _), _), ((b, _), _)| a == b) {
        let ((time, _), _) = tied[0];
        let failed: f64 = tied.iter().filter(|((_, event), _)| *event).map(|it| it.1).sum();
        corners.push([time, surviving]);
        if failed > 0.0 {
            surviving *= 1.0 - failed / at_risk.max(failed);
            corners.push([time, surviving]);
        }
        at_risk -= tied.iter().map(|(_, weight)| weight).sum::<f64>();
    }
    corners
}
