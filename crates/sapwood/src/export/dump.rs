//! The JSON dump, which `docs/json-dump.md` describes. Its keys are permanent.

use ndarray::Array1;
use sapwood_boost::{Branch, Ensemble, Missing, Node, Rule, Threshold, Tree};
use sapwood_core::Column;
use sapwood_encode::{Derivation, Statistics};
use sapwood_foreign::{Exported, level_to_json};
use sapwood_table::{Field, Kind, Level, Lookup};
use serde_json::{Value, json};

use crate::Model;
use crate::layout::Layout;

/// Raised for a change that a reader of earlier dumps would misread.
const VERSION: u32 = 1;

/// Writes a key or a tree on each line, so that a large model is never one JSON value in memory.
pub(super) fn export(model: &Model) -> Exported {
    let (schema, ensemble) = (model.schema(), model.ensemble());
    let head = [
        ("sapwood_dump", VERSION.into()),
        ("task", model.task().to_string().into()),
        ("targets", model.targets().into()),
        ("classes", model.classes().iter().map(level_to_json).collect()),
        ("quantiles", model.quantiles().into()),
        ("link", lower_case(ensemble.link)),
        ("bias", ensemble.bias.as_slice().into()),
        ("offset", model.offset().into()),
        ("named", schema.named.into()),
        ("columns", schema.fields.iter().map(column).collect()),
        ("sparse_columns", schema.sparse_columns.into()),
        ("absent_is_missing", model.signature().absent_is_missing().into()),
        ("derived", derived(model)),
    ];
    let mut text = String::from("{\n");
    text.extend(head.map(|(key, value): (&str, Value)| format!("\"{key}\": {value},\n")));
    text.push_str("\"trees\": [");
    for (position, own) in ensemble.trees.iter().enumerate() {
        text.push_str(if position == 0 { "\n" } else { ",\n" });
        text.push_str(&tree(ensemble, own).to_string());
    }
    text.push_str("\n]}\n");
    Exported { bytes: text.into_bytes(), notes: Vec::new() }
}

fn lower_case(variant: impl std::fmt::Debug) -> Value {
    format!("{variant:?}").to_lowercase().into()
}

fn column(Field { name, kind }: &Field) -> Value {
    let list = |levels: &[Level]| Value::from_iter(levels.iter().map(level_to_json));
    match kind {
        Kind::Number => json!({"name": name, "kind": "number"}),
        Kind::Empty => json!({"name": name, "kind": "empty"}),
        Kind::Time(unit) => json!({"name": name, "kind": "time", "unit": lower_case(unit)}),
        Kind::Duration(unit) => json!({"name": name, "kind": "duration", "unit": lower_case(unit)}),
        Kind::Vector { width } => json!({"name": name, "kind": "vector", "width": width}),
        Kind::Tags(levels) => json!({"name": name, "kind": "tags", "levels": list(levels)}),
        Kind::Category(levels) => {
            let lookup = match levels.lookup() {
                Lookup::Value | Lookup::ValueOrCode => "value",
                Lookup::Code => "code",
                Lookup::Hash => "hash",
            };
            json!({"name": name, "kind": "category", "lookup": lookup, "levels": list(levels)})
        }
    }
}

fn derived(model: &Model) -> Value {
    let (names, layout) = (model.derived_features(), Layout::new(model.schema()));
    let entries = model.signature().derived.placed(0).map(|(derivation, features)| {
        let mut entry = json!({"names": names[features], "sources": derivation.sources()});
        match derivation {
            Derivation::Calendar(calendar) => entry["part"] = calendar.part.name().into(),
            Derivation::Statistics(it) => entry["cells"] = cells(derivation, it, &layout),
        }
        entry
    });
    entries.collect()
}

/// Each cell's levels, with `null` for a missing one, and the values of the features there.
fn cells(derivation: &Derivation, statistics: &Statistics, layout: &Layout<'_>) -> Value {
    let (sources, keys) = (statistics.sources(), &statistics.cells().keys);
    let sizes: Vec<u32> = sources.iter().map(|&it| layout.levels(it).unwrap_or(0)).collect();
    let code = |key: u64, source: usize| {
        let base = |&size: &u32| u64::from(size) + 1;
        (key / sizes[source + 1..].iter().map(base).product::<u64>() % base(&sizes[source])) as u32
    };
    let column = |(source, &levels)| Column::Levels {
        codes: Array1::from_iter(keys.iter().map(|&key| code(key, source))).into(),
        levels,
    };
    let (columns, mut features) =
        (Vec::from_iter(sizes.iter().enumerate().map(column)), Vec::new());
    derivation.apply(|feature| &columns[usize::from(feature != sources[0])], &mut features);
    let cell = |(row, &key): (usize, &u64)| {
        let level = |(source, &size)| Some(code(key, source)).filter(|&code| code < size);
        let value = |it: &Column<'_>| if let Column::F32(it) = it { Some(it[row]) } else { None };
        json!({
            "levels": Value::from_iter(sizes.iter().enumerate().map(level)),
            "values": Value::from_iter(features.iter().map(value)),
        })
    };
    keys.iter().enumerate().map(cell).collect()
}

fn tree(ensemble: &Ensemble, tree: &Tree) -> Value {
    let node = |(position, Node { cover, gain, branch }): (usize, &Node)| {
        let values = tree.value(position).iter().map(|&it| ensemble.contribution(tree.weight, it));
        let mut node = json!({"value": Value::from_iter(values), "cover": cover});
        if let Some(Branch { split, children }) = branch {
            node["gain"] = json!(gain);
            node["feature"] = split.feature.into();
            match split.rule {
                Rule::Levels(ref levels) => node["levels"] = levels.as_slice().into(),
                Rule::AtMost(Threshold::Integer(limit)) => node["at_most"] = limit.into(),
                Rule::AtMost(Threshold::Float(limit)) => {
                    node["at_most"] = level_to_json(&Level::Float(limit));
                }
            }
            if split.missing == Missing::NullOrZero {
                node["zero_is_missing"] = true.into();
            }
            node["missing"] = children[usize::from(!split.missing_left)].into();
            [node["left"], node["right"]] = children.map(Value::from);
        }
        node
    };
    let mut entry = json!({"round": tree.round, "outputs": Vec::from_iter(tree.outputs.clone())});
    entry["nodes"] = tree.nodes.iter().enumerate().map(node).collect();
    entry
}
