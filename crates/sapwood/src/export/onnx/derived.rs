//! Target statistics and calendar parts.

use sapwood_encode::{Calendar, Derivation, Derived, Part, Statistics};

use super::graph::{Graph, Value};
use super::inputs::{Feature, doubles};
use super::messages::Type;

/// The days from 1 March of the year 0 to 1970, and in 400 years.
const EPOCH_DAYS: i64 = 719_468;
const ERA_DAYS: i64 = 146_097;

/// The first and the last day, counted from 1970, that have a date in training.
const DATED_DAYS: [i64; 2] = [-96_465_292, 95_026_236];

/// From March on, so that a leap day comes last.
const MONTH_DAYS: [i64; 12] = [31, 30, 31, 30, 31, 31, 30, 31, 30, 31, 31, 29];

/// Appends the derived features to the schema's.
pub(super) fn extend(graph: &Graph, derived: &Derived, features: &mut Vec<Feature>) {
    for derivation in &derived.derivations {
        match derivation {
            Derivation::Calendar(it) => {
                features.push(Feature::of_vector(
                    graph,
                    calendar(graph, it, features[it.source].tensor()),
                ));
            }
            Derivation::Statistics(it) => {
                features.extend(Feature::of_matrix(
                    statistics(graph, it, features),
                    derivation.width(),
                ));
            }
        }
    }
}

fn statistics(graph: &Graph, statistics: &Statistics, features: &[Feature]) -> Value {
    let digit = |key, &source: &usize| match (key, features[source]) {
        (Some(key), Feature::Level { codes, levels }) => {
            Some(graph.op("Add", &[graph.with("Mul", key, levels as i64 + 1), codes]))
        }
        (_, feature) => Some(feature.tensor()),
    };
    let key = statistics.sources().iter().fold(None, digit).expect("statistics have a source");
    let (cells, width) = (statistics.cells(), 1 + statistics.cells().means.len());
    let row = |cell: usize| {
        let means = cells.means.iter().map(move |means| means[cell] as f32 * Statistics::STEP);
        [cells.counts[cell] as f32].into_iter().chain(means)
    };
    let unseen = cells.keys.len();
    let table = graph.widened(width, (0..unseen).flat_map(row).chain(vec![0.0; width]));
    let cell = graph.find(key, cells.keys.iter().map(|&key| key as i64).collect(), unseen);
    graph.op("Gather", &[table, cell])
}

fn calendar(graph: &Graph, calendar: &Calendar, ticks: Value) -> Value {
    let unit = calendar.ticks_per_day;
    // `Mod` takes the sign of the divisor, while `Div` rounds towards zero.
    let rest = graph.with("Mod", ticks, unit);
    if calendar.part == Part::Hour {
        let hours =
            graph.with("Div", graph.with("Mul", doubles(graph, rest, ticks), 24.0), unit as f64);
        return graph.cast(graph.cast(hours, Type::Float), Type::Double);
    }
    let rounded = graph.with("Div", ticks, unit);
    let is_rounded_up = graph.op("Greater", &[graph.with("Mul", rounded, unit), ticks]);
    let days = graph.op("Sub", &[rounded, graph.cast(is_rounded_up, Type::Int64)]);
    let part = match calendar.part {
        Part::DayOfWeek => {
            graph.with("Add", graph.with("Mod", graph.with("Add", days, 3_i64), 7_i64), 1_i64)
        }
        part => place_in_year(graph, part, days),
    };
    let beyond =
        [graph.with("Less", days, DATED_DAYS[0]), graph.with("Greater", days, DATED_DAYS[1])];
    graph.unless(graph.op("Or", &beyond), f64::NAN, doubles(graph, part, ticks))
}

fn place_in_year(graph: &Graph, part: Part, days: Value) -> Value {
    let day_of_era = graph.with("Mod", graph.with("Add", days, EPOCH_DAYS), ERA_DAYS);
    let is_leap = |year: i64| year % 4 == 0 && (year % 100 != 0 || year == 0);
    let start = |year: i64| 365 * year + year / 4 - year / 100 + year / 400;
    let look_up = |table: Vec<i64>, at| graph.op("Gather", &[graph.vector(table), at]);
    // Years of 365 days overshoot by less than one in an era.
    let (starts, guess) =
        (Vec::from_iter((0..=400).map(start)), graph.with("Div", day_of_era, 365_i64));
    let is_over = graph.op("Less", &[day_of_era, look_up(starts.clone(), guess)]);
    let year = graph.op("Sub", &[guess, graph.cast(is_over, Type::Int64)]);
    let day = graph.op("Sub", &[day_of_era, look_up(starts, year)]);
    let dates =
        (3..).zip(MONTH_DAYS).flat_map(|(month, days)| (1..=days).map(move |day| (month, day)));
    match part {
        Part::DayOfMonth => look_up(dates.map(|(_, day)| day).collect(), day),
        Part::Month => look_up(dates.map(|(month, _)| (month - 1) % 12 + 1).collect(), day),
        _ => {
            let leap_day = look_up((0..400).map(|year| is_leap(year).into()).collect(), year);
            let from_march = graph.op("Add", &[graph.with("Add", day, 60_i64), leap_day]);
            let is_next_year = graph.with("Greater", day, 305_i64);
            graph.op("Where", &[is_next_year, graph.with("Sub", day, 305_i64), from_march])
        }
    }
}
