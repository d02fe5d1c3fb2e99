//! A model described in text or in JSON.

use std::io::{self, Write};
use std::path::Path;

use indicatif::HumanCount;
use sapwood::ops::{Action, Mode, Op};
use sapwood::table::Kind;
use sapwood::{DenseMember, Ending, FoldScores, HeldOut, Model, Objective, Task, level_to_json};
use serde_json::{Value as Json, json};

use crate::text::{LISTED, counted, facts, listed, printable, rounded, section};
use crate::{board, values};

/// The task, the size, the held-out metrics and the columns that matter most.
pub fn overview(model: &Model, output: &mut dyn Write) -> io::Result<()> {
    let described = model.describe();
    let classes = match model.classes() {
        [] => String::new(),
        classes => format!(" into {} classes: {}", classes.len(), listed(classes)),
    };
    let task = format!("{} of {}{classes}", model.task(), listed(model.targets()));
    let stopped = match model.ending() {
        Ending::Completed => String::new(),
        other => format!(" ({})", other.name().replace('_', " ")),
    };
    let trees = format!(
        "{} in {}, {} leaves, depth up to {}{stopped}",
        counted(described.trees, "tree"),
        counted(described.rounds, "round"),
        HumanCount(described.leaves as u64),
        described.depth
    );
    let offset = model.offset().map(|names| match names {
        [] => "values given apart from the table".into(),
        names => listed(names),
    });
    let groups = model.group().map(|name| match model.task() {
        Task::Ranking => name.into(),
        _ => format!("{name}, only to hold rows out (--task ranking would rank within them)"),
    });
    let ops = format!("{} before the model, {} after", model.before().len(), model.after().len());
    let lines = [
        ("Task", Some(task)),
        ("Loss", loss(model)),
        ("Groups", groups),
        ("Offset", offset),
        ("Ops", model.has_ops().then_some(ops)),
        ("Columns", Some(kinds(model))),
        ("Model", Some(trees).filter(|_| described.trees > 0 || model.dense_members().is_empty())),
        ("Dense", model.dense_summary()),
        ("Origin", model.imported_from().map(|library| format!("imported from {library}"))),
    ];
    let lines = lines.into_iter().filter_map(|(label, line)| Some((label, line?)));
    facts(&Vec::from_iter(lines), output)?;
    for set in described.held_out.chunk_by(|a, b| a.validation_set == b.validation_set) {
        let heading = match set[0].validation_set {
            None => "\nOn held-out rows".into(),
            Some(position) => match model.validation_name(position) {
                Some(name) => format!("\nOn validation set {}", printable(name)),
                None => format!("\nOn validation set {position}"),
            },
        };
        section(
            &heading,
            set.iter().map(|held| [held.metric.clone(), rounded(held.value)]),
            output,
        )?;
    }
    let importances = described.importances.iter().take(LISTED).map(|(name, share)| {
        [
            name.clone(),
            format!("{:5.1}%", 100.0 * share),
            "#".repeat((40.0 * share).round() as usize),
        ]
    });
    let measure = if model.dense_members().is_empty() { "gain" } else { "importance" };
    section(&format!("\nShare of the {measure}"), importances, output)
}

/// The loss, unless it is the plain one for numbers or classes.
fn loss(model: &Model) -> Option<String> {
    let params = model.effective_params();
    match (params.objective?, &params.quantile) {
        _ if model.has_custom_loss() => Some("custom".into()),
        (Objective::SquaredError | Objective::LogLoss, _) => None,
        (_, Some(quantiles)) => Some(format!("quantile at {}", listed(quantiles.levels()))),
        (objective, None) => Some(objective.name().into()),
    }
}

/// The results of a cross-validation.
pub fn folds(scores: &[FoldScores], output: &mut dyn Write) -> io::Result<()> {
    let count = scores.first().map_or(0, |scores| scores.values.len());
    let row = |scores: &FoldScores| {
        [
            scores.metric.clone(),
            rounded(scores.mean()),
            format!("+/- {}", rounded(scores.deviation())),
        ]
    };
    let heading = format!("\nOver {count} folds: mean and standard deviation");
    section(&heading, scores.iter().map(row), output)
}

pub fn folds_json(scores: &[FoldScores]) -> Json {
    let entry = |it: &FoldScores| {
        (
            it.metric.clone(),
            json!({"mean": it.mean(), "deviation": it.deviation(), "folds": it.values}),
        )
    };
    scores.iter().map(entry).collect()
}

/// Adds what a command that made the model did.
pub fn add_run(described: &mut Json, rows: usize, seconds: f64, saved: &Path) {
    described["rows"] = rows.into();
    described["seconds"] = seconds.into();
    described["output"] = saved.to_string_lossy().into();
}

/// Every column and parameter, and what a search tried.
pub fn details(model: &Model, output: &mut dyn Write) -> io::Result<()> {
    board::print(model.candidates(), output)?;
    let columns = model.schema().fields.iter().enumerate().map(|(position, field)| {
        let detail = match &field.kind {
            Kind::Category(levels) | Kind::Tags(levels) => {
                format!("{}: {}", counted(levels.len(), "level"), listed(levels))
            }
            Kind::Vector { width } => counted(*width, "number"),
            _ => String::new(),
        };
        [field.name.clone(), model.column_type(position).into(), detail]
    });
    for (place, ops) in [("before", model.before()), ("after", model.after())] {
        let row = |(number, op): (u32, &Op)| [number.to_string(), op.to_string()];
        section(&format!("\nOps {place} the model"), (1..).zip(ops).map(row), output)?;
    }
    section("\nColumns", columns, output)?;
    section("\nDerived features", model.derived_features().into_iter().map(|it| [it]), output)?;
    let members = model.dense_members().iter().map(|DenseMember { name, network, weights }| {
        let weights = Vec::from_iter(weights.iter().map(|&weight| rounded(weight)));
        let shown = if weights.iter().all(|it| *it == weights[0]) { 1 } else { weights.len() };
        let size = counted(network.parameters(), "parameter");
        [name.clone(), network.describe(), size, format!("weight {}", listed(&weights[..shown]))]
    });
    section("\nDense members", members, output)?;
    section("\nWarnings", model.warnings().into_iter().map(|it| [it]), output)?;
    let parameters = model.effective_params().values().map(|(name, value)| {
        let source = if model.params().get(name).is_some() { "set" } else { "chosen" };
        [name.into(), value.to_string(), source.into()]
    });
    section("\nParameters", parameters, output)
}

pub fn json(model: &Model) -> Json {
    let (described, schema) = (model.describe(), model.schema());
    let columns = schema.fields.iter().enumerate().map(|(position, field)| {
        let mut column = json!({"name": field.name, "kind": model.column_type(position)});
        match &field.kind {
            Kind::Category(levels) | Kind::Tags(levels) => column["levels"] = levels.len().into(),
            Kind::Vector { width } => column["width"] = (*width).into(),
            _ => {}
        }
        column
    });
    let held_out = described.held_out.iter().map(|HeldOut { validation_set, metric, value }| {
        let mut held = json!({"validation_set": validation_set, "metric": metric, "value": value});
        if let Some(name) = validation_set.and_then(|position| model.validation_name(position)) {
            held["ds_id"] = name.into();
        }
        held
    });
    let parameters =
        model.effective_params().values().map(|(name, set)| (name, values::to_json(&set)));
    let members = model.dense_members().iter().map(|DenseMember { name, network, weights }| {
        json!({"name": name, "hidden": network.hidden(), "parameters": network.parameters(), "weights": weights})
    });
    let ops = |ops: &[Op]| Json::from_iter(ops.iter().map(|op| json!(op.to_toml())));
    json!({
        "task": model.task().to_string(),
        "targets": model.targets(),
        "classes": Json::from_iter(model.classes().iter().map(level_to_json)),
        "weight": model.weight(),
        "group": model.group(),
        "offset": model.offset(),
        "custom_loss": model.has_custom_loss(),
        "imported_from": model.imported_from().map(|library| library.to_string()),
        "calibrated": model.is_calibrated(),
        "columns": Json::from_iter(columns),
        "before": ops(model.before()),
        "after": ops(model.after()),
        "sparse_columns": schema.sparse_columns,
        "derived_features": model.derived_features(),
        "warnings": model.warnings(),
        "rounds": described.rounds,
        "trees": described.trees,
        "leaves": described.leaves,
        "depth": described.depth,
        "dense_members": Json::from_iter(members),
        "ending": model.ending().name(),
        "held_out": Json::from_iter(held_out),
        "leaderboard": board::json(model.candidates()),
        "importances": Json::from_iter(described.importances),
        "parameters": Json::from_iter(parameters),
    })
}

/// Such as "7 number, 3 category".
fn kinds(model: &Model) -> String {
    let mut counts = std::collections::BTreeMap::from([("sparse", model.schema().sparse_columns)]);
    let types = (0..model.schema().fields.len()).map(|column| model.column_type(column));
    types.for_each(|kind| *counts.entry(kind).or_default() += 1);
    let mut counts: Vec<_> = counts.into_iter().filter(|&(_, count)| count > 0).collect();
    counts.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    let counts = counts.iter().map(|&(kind, count)| format!("{} {kind}", HumanCount(count as u64)));
    counts.collect::<Vec<_>>().join(", ")
}

/// What to say after a count of rows that ops may have lowered.
pub fn filter_note(model: &Model, mode: Mode) -> &'static str {
    let filters = |op: &Op| matches!(op.action, Action::Filter { .. }) && op.runs_in(mode);
    if model.before().iter().any(filters) { " (counted before the filters)" } else { "" }
}
