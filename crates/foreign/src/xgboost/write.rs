use std::collections::{BTreeMap, BTreeSet};

use sapwood_boost::{Ensemble, Node, Rule, Threshold, Tree};
use sapwood_core::loss::Loss;
use sapwood_core::{Link, Task};
use sapwood_table::{Field, Kind, Level, Levels, Schema};
use serde::Serialize;
use serde_json::{Value, json};

use super::write_tree::{Arrays, Features, write_tree};
use super::{CLASSES, objective};
use crate::single::{Rounding, rounding};
use crate::{Error, Result, level_to_json};

/// A model whose trees read only the features of its schema.
pub struct Exportable<'a> {
    /// The columns.
    pub schema: &'a Schema,
    /// What it predicts.
    pub task: Task,
    /// Empty unless the task is classification.
    pub classes: &'a [Level],
    /// The loss, which implies the link.
    pub loss: &'a Loss,
    /// The trees.
    pub ensemble: &'a Ensemble,
    /// Whether the trees take a sparse matrix's absent entries for missing, as XGBoost does.
    pub absent_is_missing: bool,
}

/// A model in another format.
pub struct Exported {
    /// The file's contents.
    pub bytes: Vec<u8>,
    /// What its user must know to get the model's predictions, in sentences.
    pub notes: Vec<String>,
}

/// Writes XGBoost's JSON. What that cannot express is [`Error::Unsupported`].
pub fn write(model: &Exportable<'_>) -> Result<Exported> {
    let Exportable { schema, ensemble, .. } = *model;
    let mut notes = Vec::new();
    let features = Features::new(schema, model.absent_is_missing);
    check_precision(schema, ensemble, &mut notes)?;
    let (outputs, count) = (ensemble.outputs(), schema.feature_count());
    let trees = rounds(ensemble, &features)?;
    let starts: Vec<_> = (0..=trees.len()).step_by(outputs).collect();
    let mut forest = json!({
        "gbtree_model_param": {"num_parallel_tree": "1", "num_trees": trees.len().to_string()},
        "iteration_indptr": starts,
        "tree_info": Vec::from_iter((0..outputs).cycle().take(trees.len())),
    });
    if let Some(names) = level_names(&features, &mut notes) {
        forest["cats"] = names;
    }

    let mut attributes = json!({});
    if !model.classes.is_empty() {
        attributes[CLASSES] =
            Value::from_iter(model.classes.iter().map(level_to_json)).to_string().into();
    }
    let [classes, targets] =
        if ensemble.link == Link::Softmax { [outputs, 1] } else { [0, outputs] };
    let has_categories = (0..features.dense()).any(|feature| features.levels(feature).is_some());
    let kind = |feature| if features.levels(feature).is_some() { "c" } else { "float" };
    let learner = json!({
        "attributes": attributes,
        "feature_names": feature_names(schema, &mut notes),
        "feature_types": Vec::from_iter((0..count).take_while(|_| has_categories).map(kind)),
        "learner_model_param": {
            "base_score": objective::neutral_base_score(ensemble.link),
            "boost_from_average": "0",
            "num_class": classes.to_string(),
            "num_feature": count.to_string(),
            "num_target": targets.to_string(),
        },
        "objective": objective::write(model.loss, model.task, outputs),
    });

    if ensemble.link == Link::Sorted {
        notes.push("XGBoost before 3.4 does not sort a row's quantiles, so they may cross".into());
    }
    if schema.sparse_columns > 0 && !model.absent_is_missing {
        let note = "XGBoost cannot tell NaN from an absent entry, so it will take both for zero \
                    in the sparse columns";
        notes.push(note.into());
    }
    let booster = with(json!({"name": "gbtree"}), "model", with(forest, "trees", trees));
    let learner = with(learner, "gradient_booster", booster);
    let document = with(json!({"version": objective::VERSION}), "learner", learner);
    Ok(Exported { bytes: serde_json::to_vec(&document).expect("every key is text"), notes })
}

/// An object with one more member, which stays in its own type: trees as a [`Value`] would take
/// twenty times their memory.
fn with(object: Value, key: &'static str, member: impl Serialize) -> impl Serialize {
    #[derive(Serialize)]
    struct Joined<T> {
        #[serde(flatten)]
        object: Value,
        #[serde(flatten)]
        member: BTreeMap<&'static str, T>,
    }
    Joined { object, member: [(key, member)].into() }
}

/// One tree for each output and round, which is all that some readers of the format expect.
///
/// The first round holds the bias. The base score could not: XGBoost drops it if it is given
/// offsets, and older versions have only one for all outputs.
fn rounds(ensemble: &Ensemble, features: &Features<'_>) -> Result<Vec<Arrays>> {
    let mut by_output = vec![Vec::new(); ensemble.outputs()];
    for tree in &ensemble.trees {
        tree.outputs.clone().for_each(|output| by_output[output].push(tree));
    }
    let nodes = vec![Node { cover: 1.0, gain: 0.0, branch: None }];
    let nothing = Tree { round: 0, weight: 0.0, outputs: 0..1, nodes, values: vec![0.0] };
    let mut written = Vec::new();
    for round in 0..by_output.iter().map(Vec::len).fold(1, usize::max) {
        for (output, trees) in by_output.iter().enumerate() {
            let (tree, within) =
                trees.get(round).map_or((&nothing, 0), |&it| (it, output - it.outputs.start));
            let bias = if round == 0 { ensemble.bias[output] } else { 0.0 };
            let value = |node| bias + ensemble.contribution(tree.weight, tree.value(node)[within]);
            written.push(write_tree(tree, written.len(), value, features)?);
        }
    }
    Ok(written)
}

/// Refuses columns whose splits need more than 32 bits.
fn check_precision(schema: &Schema, ensemble: &Ensemble, notes: &mut Vec<String>) -> Result<()> {
    let mut by_feature: BTreeMap<u32, Vec<Threshold>> = BTreeMap::new();
    for split in ensemble.trees.iter().flat_map(Tree::splits) {
        if let Rule::AtMost(threshold) = split.rule {
            by_feature.entry(split.feature).or_default().push(threshold);
        }
    }
    for (feature, thresholds) in by_feature {
        let name = || schema.feature_name(feature as usize);
        match rounding(thresholds) {
            Rounding::Harmless => {}
            Rounding::Coarse => notes.push(format!(
                "XGBoost rounds the large values of column `{}` to 7 digits, so a row that close \
                 to a threshold may go the other way",
                name()
            )),
            Rounding::Misleading => {
                let what =
                    format!("splits of column `{}` that need more than a 32-bit float", name());
                return Err(Error::unsupported(what));
            }
        }
    }
    let timed = schema.fields.iter().filter_map(|Field { name, kind }| match kind {
        Kind::Time(unit) => Some((name, unit, " since 1970")),
        Kind::Duration(unit) => Some((name, unit, "")),
        _ => None,
    });
    notes.extend(timed.map(|(name, unit, since)| {
        let unit = format!("{unit:?}").to_lowercase();
        format!("XGBoost needs column `{name}` as {unit}s{since}")
    }));
    Ok(())
}

/// Empty unless XGBoost would take them all.
fn feature_names(schema: &Schema, notes: &mut Vec<String>) -> Vec<String> {
    if !schema.named || schema.sparse_columns > 0 {
        return Vec::new();
    }
    let names = schema.fields.iter().flat_map(|Field { name, kind }| match kind {
        Kind::Vector { width } => (0..*width).map(|item| format!("{name}_{item}")).collect(),
        _ => vec![name.clone()],
    });
    let names: Vec<String> = names.collect();
    let is_refused = |letter: char| "[]<".contains(letter) || letter.is_control();
    let mut seen = BTreeSet::new();
    match names.iter().find(|name| name.contains(is_refused) || !seen.insert(name.as_str())) {
        Some(name) => {
            notes.push(format!(
                "XGBoost does not take the name `{name}`, so it will match columns by position"
            ));
            Vec::new()
        }
        None => names,
    }
}

/// The levels as XGBoost 3.1 and later keep them: for every category, or else for none.
fn level_names(features: &Features<'_>, notes: &mut Vec<String>) -> Option<Value> {
    let categories = (0..features.dense()).filter(|&feature| features.levels(feature).is_some());
    let by_position: Vec<_> = categories.filter(|&feature| !features.are_codes[feature]).collect();
    if by_position.is_empty() {
        return None;
    }
    let (mut ends, mut sorted) = (vec![0], Vec::new());
    let column = |feature: usize| {
        let names = match features.levels(feature) {
            None => json!({"offsets": [], "values": []}),
            Some(_) if features.are_codes[feature] => return None,
            Some(levels) => stored_names(levels, &mut sorted)?,
        };
        ends.push(sorted.len());
        Some(names)
    };
    let columns: Option<Vec<Value>> = (0..features.dense()).map(column).collect();
    if columns.is_none() || !features.schema.named {
        let names = by_position.iter().map(|&it| format!("`{}`", features.schema.feature_name(it)));
        notes.push(format!(
            "XGBoost needs each level of {} as its position in the list that the JSON dump gives",
            names.collect::<Vec<_>>().join(", ")
        ));
    }
    Some(json!({"enc": columns?, "feature_segments": ends, "sorted_idx": sorted}))
}

/// Also appends the levels' positions in the order in which XGBoost searches them.
fn stored_names(levels: &Levels, sorted: &mut Vec<usize>) -> Option<Value> {
    /// XGBoost's number for a list of 64-bit integers.
    const INTEGERS: u8 = 15;
    let texts =
        levels.iter().map(|it| if let Level::Text(it) = it { Some(it.as_bytes()) } else { None });
    let integer = |it: &Level| if let Level::Integer(number) = *it { Some(number) } else { None };
    let mut order: Vec<usize> = (0..levels.len()).collect();
    let names = if let Some(texts) = texts.collect::<Option<Vec<_>>>() {
        let signed = |text: &'_ [u8]| Vec::from_iter(text.iter().map(|&byte| byte as i8));
        order.sort_by_cached_key(|&level| signed(texts[level]));
        let mut offsets = vec![0];
        texts.iter().for_each(|text| offsets.push(offsets[offsets.len() - 1] + text.len()));
        json!({"offsets": offsets, "values": signed(&texts.concat())})
    } else {
        let integers = levels.iter().map(integer).collect::<Option<Vec<_>>>()?;
        order.sort_by_key(|&level| integers[level]);
        json!({"type": INTEGERS, "values": integers})
    };
    sorted.extend(order);
    Some(names)
}
