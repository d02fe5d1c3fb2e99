//! What a search tried, and what it kept.

use sapwood_report::text::{count, counted, number, number_beside, shortened};
use sapwood_report::{Axis, Bar, Bars, Block, Cell, Chart, Figure, Headline, Mark, Series, Table};

use super::metrics::title;
use super::overview::{listed, setting};
use super::statistics::descending;
use crate::search::Report as Candidate;
use crate::{Model, Result};

const MOST_BARS: usize = 15;

/// Empty unless a search made the model.
pub(super) fn blocks(model: &Model) -> Result<Vec<Block>> {
    if model.candidates().is_empty() {
        return Ok(Vec::new());
    }
    let loss = title(&model.loss()?.metric().name());
    let mut figures = figures(model);
    figures.push(losses(model, &loss));
    let tables = [by_iteration(model), Some(by_candidate(model, loss))];
    Ok([Block::Figures(figures)]
        .into_iter()
        .chain(tables.into_iter().flatten().map(Block::Table))
        .collect())
}

pub(super) fn headline(model: &Model) -> Option<Headline> {
    let tried = model.candidates().len();
    (tried > 0).then(|| Headline {
        label: "Members".into(),
        value: count(members(model).len()),
        note: format!("of {}", counted(tried, "candidate")),
    })
}

/// The candidates that are in the ensemble, from the heaviest down.
fn members(model: &Model) -> Vec<&Candidate> {
    let sizes: Vec<f64> = model.candidates().iter().map(|it| it.weight.abs()).collect();
    let order = descending(&sizes).into_iter().filter(|&at| sizes[at] > 0.0);
    order.map(|at| &model.candidates()[at]).collect()
}

/// The course of the search, and its members.
pub(super) fn figures(model: &Model) -> Vec<Figure> {
    let iterations = model.history().first().map(|curve| {
        let points = (0..).zip(&curve.values).map(|(at, &value)| [f64::from(at), value]);
        let chart = Chart::new(Axis::whole("Iteration"), Axis::new(title(&curve.metric)));
        Figure::new("iterations", "Iterations", chart.with(Series::new(Mark::Markers, points)))
            .captioned("The ensemble after each iteration, on rows that its members did not see.")
    });
    let bar = |it: &Candidate| Bar {
        label: it.name.clone(),
        value: it.weight,
        text: number_beside(it.weight, 1.0),
    };
    let bars = members(model).into_iter().take(MOST_BARS).map(bar).collect();
    let members = Figure::new("members", "Members", Bars { axis: Axis::new("Weight"), bars })
        .captioned("What the raw scores of the heaviest members are multiplied by.");
    iterations.into_iter().chain([members]).collect()
}

fn losses(model: &Model, loss: &str) -> Figure {
    let mut trained: Vec<_> = model.candidates().iter().filter(|it| it.loss.is_finite()).collect();
    trained.sort_by(|a, b| a.loss.total_cmp(&b.loss));
    let bar =
        |it: &Candidate| Bar { label: it.name.clone(), value: it.loss, text: number(it.loss) };
    let bars = trained.into_iter().take(MOST_BARS).map(bar).collect();
    Figure::new("candidates", "Best candidates", Bars { axis: Axis::new(loss), bars })
        .captioned("Each one's own loss out of fold. A weaker one may still add to the ensemble.")
}

fn by_iteration(model: &Model) -> Option<Table> {
    let curve = model.history().first()?;
    let row = |(iteration, &value): (usize, &f64)| {
        let tried = model.candidates().iter().filter(|it| it.iteration == iteration);
        let chosen: Vec<_> = tried.clone().filter(|it| it.was_chosen).map(|it| &it.name).collect();
        vec![
            Cell::Text(iteration.to_string()),
            Cell::count(tried.count()),
            Cell::number(value),
            Cell::Remark(if chosen.is_empty() { "none".into() } else { listed(&chosen, 8) }),
        ]
    };
    let header = ["Iteration", "Tried", &title(&curve.metric), "Chosen"];
    let rows = curve.values.iter().enumerate().map(row);
    let table = Table::new(counted(curve.values.len(), "iteration"), header, rows);
    Some(Table { is_folded: table.rows.len() > 12, ..table })
}

fn by_candidate(model: &Model, loss: String) -> Table {
    let row = |Candidate { name, recipe, loss, weight, failure, is_cut_short, .. }: &Candidate| {
        let flags = [
            (recipe.residual, "on the residuals"),
            (recipe.bagged == Some(true), "bagged"),
            (*is_cut_short, "cut short"),
        ];
        let mut remarks = vec![recipe.kind.name().replace('_', " ")];
        remarks.extend(failure.iter().map(|failure| format!("failed: {failure}")));
        remarks.extend(flags.iter().filter(|flag| flag.0).map(|flag| flag.1.into()));
        remarks.extend(recipe.rounds.map(|rounds| counted(rounds as usize, "round")));
        remarks.extend(
            recipe.settings.iter().map(|(name, value)| format!("{name}={}", setting(value))),
        );
        vec![
            Cell::Text(name.clone()),
            Cell::Number(if *weight == 0.0 { "–".into() } else { number_beside(*weight, 1.0) }),
            Cell::number(*loss),
            Cell::Remark(shortened(&remarks.join(", "), 400)),
        ]
    };
    let others = model.candidates().iter().filter(|it| it.weight == 0.0);
    let rows = members(model).into_iter().chain(others).map(row);
    let header = ["Name", "Weight", &loss, "Settings"];
    let table = Table::new(counted(model.candidates().len(), "candidate"), header, rows);
    Table { is_folded: true, ..table }
}
