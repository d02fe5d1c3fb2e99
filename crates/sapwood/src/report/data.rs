//! What the rows hold, column by column.

use sapwood_boost::explain::feature_column;
use sapwood_core::{Column, threads};
use sapwood_report::text::{count, counted, percent, short_number, shortened};
use sapwood_report::{Block, Cell, Table};
use sapwood_table::{Kind, Level};

use super::overview::listed;
use super::rows::Rows;
use super::statistics::{Distribution, codes, descending, numbers};
use crate::explain::{integers, spelt};
use crate::layout::Layout;
use crate::{Model, Result};

const MOST_COLUMNS: usize = 100;
const UNFOLDED: usize = 20;
const BINS: usize = 20;

/// The share of rows with an unseen level that earns a warning.
const MANY_UNSEEN: f64 = 0.05;

/// `ranked` is the columns that matter, from the most down.
pub(super) fn blocks(
    rows: &Rows<'_>,
    ranked: &[usize],
    warnings: &mut Vec<String>,
) -> Result<Vec<Block>> {
    let (model, layout) = (rows.model, Layout::new(rows.model.schema()));
    let all = model.column_count();
    let others = (0..all).filter(|column| !ranked.contains(column));
    let shown: Vec<usize> = ranked.iter().copied().chain(others).take(MOST_COLUMNS).collect();
    let summaries = threads::map(&shown, |&column| {
        let cells = feature_column(&rows.data.features, layout.features_of(column).start);
        let mut summary = Summary::new(model, column, layout.kind(column), &cells);
        if matches!(layout.kind(column), Kind::Category(_)) && summary.missing > 0 {
            summary.unseen = unseen(rows, column, &cells)?;
            summary.missing -= summary.unseen;
        }
        Ok(summary)
    });
    let summaries = summaries.into_iter().collect::<Result<Vec<_>>>()?;

    let share = |rows_of: usize| rows_of as f64 / rows.count() as f64;
    let used = model.used_columns();
    let used = summaries.iter().zip(&shown).filter(|it| used.contains(it.1)).map(|it| it.0);
    let empty: Vec<_> =
        used.clone().filter(|it| it.missing == rows.count()).map(|it| &it.name).collect();
    if !empty.is_empty() {
        warnings
            .push(format!("The model uses columns that are empty here: {}.", listed(&empty, 8)));
    }
    warnings.extend(used.filter(|it| share(it.unseen) >= MANY_UNSEEN).take(8).map(|it| {
        let (name, share) = (shortened(&it.name, 60), percent(share(it.unseen)));
        format!("In {share} of the rows, {name} has a level that training did not see. It counts as missing.")
    }));

    let targets = targets(rows, warnings);
    let row = |summary: &Summary| {
        let unseen =
            (summary.unseen > 0).then(|| format!("; {} unseen", percent(share(summary.unseen))));
        vec![
            Cell::Text(shortened(&summary.name, 120)),
            Cell::Histogram(summary.heights.clone()),
            Cell::Text(summary.kind.into()),
            Cell::percent(share(summary.missing)),
            Cell::Remark(summary.values.clone() + &unseen.unwrap_or_default()),
        ]
    };
    let header = ["Column", "Distribution", "Type", "Missing", "Values"];
    let title = format!("{} and {}", counted(rows.count(), "row"), counted(all, "column"));
    let mut first: Vec<_> = targets.iter().chain(&summaries).map(row).collect();
    let rest = first.split_off(if first.len() > 3 * UNFOLDED / 2 { UNFOLDED } else { first.len() });
    let note = "The columns that matter most come first. Rows count equally.".into();
    let mut tables = vec![Table { note, ..Table::new(title, header, first) }];
    if !rest.is_empty() {
        let cut = (all > MOST_COLUMNS)
            .then(|| format!("The other {} are not listed.", count(all - MOST_COLUMNS)));
        let table = Table::new(format!("The next {} columns", rest.len()), header, rest);
        tables.push(Table { note: cut.unwrap_or_default(), is_folded: true, ..table });
    }
    Ok(tables.into_iter().map(Block::Table).collect())
}

fn targets(rows: &Rows<'_>, warnings: &mut Vec<String>) -> Vec<Summary> {
    let classes = rows.model.classes();
    let summary = |(name, values): (&String, &std::borrow::Cow<'_, [f64]>)| {
        let mut summary = Summary { name: name.clone(), kind: "target", ..Summary::default() };
        if classes.is_empty() {
            summary.add_numbers(&Kind::Number, values.to_vec());
            return summary;
        }
        let mut counts = vec![0.0; classes.len()];
        values.iter().for_each(|&class| counts[class as usize] += 1.0);
        let absent: Vec<_> =
            classes.iter().zip(&counts).filter(|it| *it.1 == 0.0).map(|it| it.0).collect();
        if !absent.is_empty() {
            warnings.push(format!(
                "Some classes have no rows here, so go unmeasured: {}.",
                listed(&absent, 8)
            ));
        }
        summary.add_levels(classes, &counts, rows.count());
        summary
    };
    rows.model
        .targets()
        .iter()
        .zip(&rows.labels().targets)
        .take(MOST_COLUMNS)
        .map(summary)
        .collect()
}

/// The rows in which a category has a value that the model reads as missing.
fn unseen(rows: &Rows<'_>, column: usize, cells: &Column<'_>) -> Result<usize> {
    let (schema, table) = (rows.model.schema(), rows.table);
    let given = match schema.named && table.names().is_some() {
        true => table.column(&schema.fields[column].name).ok(),
        false => table.columns().nth(column),
    };
    let Some(given) = given else { return Ok(0) };
    let has_value: Vec<bool> = given.values()?.map(|value| value.is_some()).collect();
    let is_unseen = |&(row, &at): &(usize, &usize)| has_value[at] && codes(cells, row).is_empty();
    Ok(rows.positions.iter().enumerate().filter(is_unseen).count())
}

/// A number, or the date or duration of so many ticks.
pub(super) fn spell(kind: &Kind, value: f64) -> String {
    let time =
        (*kind != Kind::Number).then(|| spelt(integers(kind, vec![value as i64])).ok()?.pop()?);
    time.flatten().map_or_else(|| short_number(value), |time| time.to_string())
}

#[derive(Default)]
struct Summary {
    name: String,
    kind: &'static str,
    missing: usize,
    unseen: usize,
    heights: Vec<f64>,
    values: String,
}

impl Summary {
    fn new(model: &Model, column: usize, kind: &Kind, cells: &Column<'_>) -> Self {
        let name = model.column_name(column);
        let mut summary = Self { name, kind: model.column_type(column), ..Self::default() };
        match kind {
            Kind::Category(levels) | Kind::Tags(levels) => {
                let mut counts = vec![0.0; levels.len()];
                for own in (0..cells.rows()).map(|row| codes(cells, row)) {
                    own.iter().for_each(|&code| counts[code as usize] += 1.0);
                    summary.missing += usize::from(own.is_empty());
                }
                summary.add_levels(levels, &counts, cells.rows());
            }
            Kind::Vector { width } => {
                summary.missing = numbers(cells).iter().filter(|cell| cell.is_nan()).count();
                summary.values = format!("lists of {}", counted(*width, "number"));
            }
            _ => summary.add_numbers(kind, numbers(cells)),
        }
        summary
    }

    fn add_levels(&mut self, levels: &[Level], counts: &[f64], rows: usize) {
        let mut order = descending(counts);
        order.retain(|&code| counts[code] > 0.0);
        self.heights = order.iter().take(BINS).map(|&code| counts[code]).collect();
        let commonest = order.iter().take(2).map(|&code| {
            format!(
                "{} ({})",
                shortened(&levels[code].to_string(), 24),
                percent(counts[code] / rows as f64)
            )
        });
        self.values = commonest.collect::<Vec<_>>().join(", ");
        if order.len() > 2 {
            self.values += &format!(" and {} more", count(order.len() - 2));
        }
    }

    fn add_numbers(&mut self, kind: &Kind, cells: Vec<f64>) {
        self.missing = cells.iter().filter(|cell| cell.is_nan()).count();
        let infinite = cells.iter().filter(|cell| cell.is_infinite()).count();
        let spread = Distribution::unweighted(cells);
        self.heights = spread.distinct().take(BINS + 1).map(|[_, rows]| rows).collect();
        let [low, high] = spread.ends().map(|end| spell(kind, end));
        self.values = match self.heights.len() {
            0 => String::new(),
            1 => format!("always {low}"),
            2 => format!("{low} or {high}"),
            _ if matches!(kind, Kind::Time(_)) => format!("{low} to {high}"),
            _ => format!("{low} to {high}, median {}", spell(kind, spread.quantile(0.5))),
        };
        if self.heights.len() > BINS {
            self.heights = spread.histogram(spread.bulk(), BINS).iter().map(|it| it[1]).collect();
        }
        if infinite > 0 {
            self.values += &format!(" ({} infinite)", count(infinite));
        }
    }
}
