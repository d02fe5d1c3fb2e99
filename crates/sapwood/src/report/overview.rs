//! What can be said of a model without any rows.

use sapwood_boost::{Ending, Value};
use sapwood_core::Link;
use sapwood_core::loss::Loss;
use sapwood_report::text::{capitalised, count, counted, number, shortened};
use sapwood_report::{Axis, Block, Cell, Headline, Page, Table};

use super::{metrics, search};
use crate::{Model, Task};

/// A page with all but its sections.
pub(super) fn page(model: &Model) -> Page {
    let described = model.describe();
    let last_set = described.held_out.last().map(|it| it.validation_set);
    let measured = described.held_out.iter().filter(|it| Some(it.validation_set) == last_set);
    let measured = measured.map(|held| Headline {
        label: metrics::title(&held.metric),
        value: number(held.value),
        note: format!("on {}", set_name(model, held.validation_set)),
    });
    let cut_short = match model.ending() {
        Ending::Interrupted => Some("Training was interrupted, so the model may be unfinished."),
        _ => None,
    };
    let warnings = model.warnings().into_iter().map(|warning| capitalised(&warning) + ".");
    Page {
        title: format!("{} of {}", kind(model), listed(model.targets(), 3)),
        subtitle: match model.classes() {
            [] => format!("{}; the loss is {}.", origin(model), loss(model)),
            classes => format!("{}; the classes are {}.", origin(model), listed(classes, 8)),
        },
        headlines: measured.chain(size(model)).collect(),
        warnings: warnings.chain(cut_short.map(String::from)).collect(),
        sections: Vec::new(),
        footer: format!("Made with Sapwood {}", env!("CARGO_PKG_VERSION")),
    }
}

/// How large the model is.
pub(super) fn size(model: &Model) -> impl Iterator<Item = Headline> {
    let described = model.describe();
    let trees = Headline {
        label: "Trees".into(),
        value: count(described.trees),
        note: format!("{} leaves, depth {}", count(described.leaves), described.depth),
    };
    let columns = Headline {
        label: "Columns".into(),
        value: count(model.column_count()),
        note: format!("{} used", count(model.used_columns().len())),
    };
    [search::headline(model).unwrap_or(trees), columns].into_iter()
}

fn kind(model: &Model) -> &'static str {
    match (model.task(), model.loss()) {
        (Task::Classification, _) => "Classification",
        (Task::MultiLabel, _) => "Multi-label classification",
        (Task::Ranking, _) => "Ranking",
        (_, Ok(Loss::Cox)) => "Survival model",
        (_, Ok(Loss::Quantile(_))) => "Quantile regression",
        _ => "Regression",
    }
}

pub(super) fn origin(model: &Model) -> String {
    match model.imported_from() {
        Some(library) => format!("Boosted trees from {library}"),
        None if model.candidates().is_empty() => "Boosted trees".into(),
        None => "An ensemble that a search chose".into(),
    }
}

fn loss(model: &Model) -> &'static str {
    let named = model.effective_params().objective.filter(|_| !model.has_custom_loss());
    named.map_or("a custom one", |objective| objective.name())
}

pub(super) fn facts(model: &Model) -> Block {
    let some = |names: &[String]| (!names.is_empty()).then(|| listed(names, 8));
    let classes: Vec<String> = model.classes().iter().map(ToString::to_string).collect();
    let ending = match model.ending() {
        Ending::Completed => "",
        Ending::EarlyStopping => ", by early stopping",
        Ending::TimeBudget => ", until the time budget ran out",
        Ending::Interrupted => ", until interrupted",
    };
    let described = model.describe();
    let size = format!(
        "{}, with {} leaves and a depth of up to {}",
        count(described.trees),
        count(described.leaves),
        described.depth
    );
    let rounds = model.candidates().is_empty().then(|| count(described.rounds) + ending);
    let facts = [
        ("Task", Some(kind(model).into())),
        ("Model", Some(origin(model))),
        ("Target", some(model.targets())),
        ("Classes", some(&classes)),
        ("Loss", Some(loss(model).into())),
        ("Trees", Some(size).filter(|_| described.trees > 0)),
        ("Dense members", model.dense_summary()),
        ("Rounds", rounds),
        ("Weights", model.weight().map(String::from)),
        ("Groups", model.group().map(String::from)),
        ("Offset", model.offset().map(|names| some(names).unwrap_or("given as values".into()))),
        ("Derived features", some(&model.derived_features())),
    ];
    Block::Facts(facts.into_iter().filter_map(|(label, value)| Some((label, value?))).collect())
}

/// Empty for a model without ops.
pub(super) fn ops(model: &Model) -> Vec<Block> {
    let places = [("before", model.before()), ("after", model.after())];
    let rows = places.into_iter().flat_map(|(place, ops)| {
        (1..).zip(ops).map(move |(number, op): (u32, _)| {
            vec![
                Cell::Text(format!("{place} {number}")),
                Cell::Remark(shortened(&op.to_string(), 400)),
            ]
        })
    });
    let note = "The columns on this page are those that the ops before the model make. The \
                predictions are the model's own, without the ops after it.";
    let table = Table { note: note.into(), ..Table::new("Ops", ["Place", "Op"], rows) };
    Vec::from_iter(model.has_ops().then_some(Block::Table(table)))
}

pub(super) fn parameters(model: &Model) -> Block {
    let rows = model.effective_params().values().map(|(name, value)| {
        let source = if model.params().get(name).is_some() { "set" } else { "chosen by the fit" };
        [name.into(), setting(&value), source.into()].map(Cell::Text).into()
    });
    let rows: Vec<_> = rows.collect();
    let table = Table::new(counted(rows.len(), "parameter"), ["Name", "Value", "Source"], rows);
    Block::Table(Table { is_folded: true, ..table })
}

/// The rows that a learning curve was measured on.
pub(super) fn set_name(model: &Model, validation_set: Option<usize>) -> String {
    match validation_set {
        Some(position) => match model.validation_name(position) {
            Some(name) => format!("validation set {}", shortened(name, 30)),
            None => format!("validation set {position}"),
        },
        None if model.candidates().is_empty() => "held-out rows".into(),
        None => "held-out folds".into(),
    }
}

/// A parameter's value, without the many digits of one that was computed.
pub(super) fn setting(value: &Value) -> String {
    match (value, value.to_string()) {
        (&Value::Float(value), text) if text.len() > 10 => number(value),
        (_, text) => shortened(&text, 300),
    }
}

/// Each output as a phrase that stands alone, such as `species = oak`.
pub(super) fn output_labels(model: &Model) -> Vec<String> {
    let target = shortened(&model.targets()[0], 30);
    let label = |name: String| match model.task() {
        Task::Classification => format!("{target} “{}”", shortened(&name, 40)),
        _ if model.ensemble().link == Link::Sorted && model.ensemble().outputs() > 1 => {
            format!("quantile {name}")
        }
        _ => shortened(&name, 60),
    };
    model.output_names().into_iter().map(label).collect()
}

/// What the prediction for the output with this label is.
pub(super) fn prediction_name(model: &Model, output: &str) -> String {
    match model.task() {
        Task::Classification | Task::MultiLabel => format!("Probability of {output}"),
        Task::Ranking => "Score".into(),
        _ if matches!(model.loss(), Ok(Loss::Cox)) => "Relative hazard".into(),
        _ => format!("Predicted {output}"),
    }
}

/// What the raw score for the output with this label is.
pub(super) fn score_name(model: &Model, output: &str) -> String {
    match model.ensemble().link {
        _ if model.task() == Task::Ranking => "the score".into(),
        _ if matches!(model.loss(), Ok(Loss::Cox)) => "the log hazard".into(),
        Link::Logistic => format!("the log-odds of {output}"),
        Link::Softmax => format!("the score of {output}"),
        Link::Log => format!("the logarithm of {output}"),
        _ => output.into(),
    }
}

/// The first `most` items, and how many follow.
pub(super) fn listed(items: &[impl ToString], most: usize) -> String {
    let names: Vec<_> = items.iter().take(most).map(|it| shortened(&it.to_string(), 40)).collect();
    match items.len() - names.len() {
        0 => names.join(", "),
        rest => format!("{} and {} more", names.join(", "), count(rest)),
    }
}

/// An axis for [`prediction_name`].
pub(super) fn prediction_axis(model: &Model, output: &str) -> Axis {
    let name = prediction_name(model, output);
    if model.task().has_probabilities() { Axis::shares(name) } else { Axis::new(name) }
}
