use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use sapwood_boost::{Missing, Rule, Tree};
use sapwood_table::{Kind, Level, Levels, Lookup};
use serde_json::Value;

use super::document::{self, Booster, Document, Forest, Names, Settings};
use super::{CLASSES, objective};
use crate::draft::{self, Draft, coded_levels};
use crate::error::{entry, number};
use crate::single::rounds_to_at_most;
use crate::tree::{self, Found, Visits};
use crate::{Error, Imported, Library, Result, json};

pub(crate) fn read(Document { learner, version }: Document) -> Result<Imported> {
    let forest = forest(learner.gradient_booster)?;
    let (settings, attributes) = (&learner.learner_model_param, &learner.attributes);
    let [classes, targets] = ["num_class", "num_target"].map(|name| count(settings, name));
    let outputs = draft::outputs(classes?.unwrap_or(0).max(targets?.unwrap_or(1)).max(1))?;
    let (goal, to_raw) = objective::read(&learner.objective, version, outputs)?;
    let base_score = settings.get("base_score").map_or("", String::as_str);
    let bias = match &objective::numbers(base_score, "base_score")?[..] {
        &[score] => vec![to_raw(score); outputs],
        scores if scores.len() == outputs => scores.iter().copied().map(to_raw).collect(),
        _ => return Err(Error::damaged("it does not have a base score for each output")),
    };

    // Version 1 kept the scikit-learn estimator's settings.
    let attribute = |name: &str| match attributes.get(name) {
        Some(text) => json::parse(&json::standard(text.as_bytes())),
        None => Ok(Value::Null),
    };
    let (estimator, exported) = (attribute("scikit_learn")?, attribute(CLASSES)?);
    let missing = match estimator["missing"].as_f64() {
        None | Some(json::NOT_FINITE) => Missing::Null,
        Some(0.0) => Missing::NullOrZero,
        Some(other) => return Err(Error::unsupported(format!("`missing={other}`"))),
    };
    let classes = exported.as_array().or(estimator["classes_"].as_array());

    let names = forest.cats.enc.iter().enumerate();
    let named = names.filter_map(|(at, names)| Some((at, Kind::Category(levels(names, version)?))));
    let types = learner.feature_types.iter().enumerate();
    let draft = Draft {
        library: Library::XgBoost,
        goal,
        classes: classes.and_then(|classes| json::levels(classes)),
        bias,
        trees: trees(&forest, outputs, attributes, &estimator, missing)?,
        features: count(settings, "num_feature")?.unwrap_or(0),
        names: learner.feature_names,
        kinds: named.collect::<BTreeMap<_, _>>(),
        coded: types.filter(|(_, kind)| *kind == "c").map(|(at, _)| (at, [].into())).collect(),
    };
    draft.finish(coded_levels)
}

fn count(settings: &Settings, name: &str) -> Result<Option<usize>> {
    settings.get(name).map(|text| number(text, name)).transpose()
}

fn forest(booster: Booster) -> Result<Forest> {
    let forest = match booster.name.as_str() {
        "gbtree" | "dart" => booster.model.or(booster.gbtree.and_then(|inner| inner.model)),
        name => return Err(Error::unsupported(format!("the booster `{name:.60}`"))),
    };
    let forest = forest.ok_or_else(|| Error::damaged("its booster has no model"))?;
    if count(&forest.gbtree_model_param, "num_trees")? != Some(forest.trees.len()) {
        return Err(Error::damaged("it does not have as many trees as it says"));
    }
    Ok(Forest { weight_drop: booster.weight_drop.or(forest.weight_drop), ..forest })
}

/// A category's levels. Without usable names it is read by its codes, as XGBoost always could.
fn levels(Names { offsets, kind, values }: &Names, version: [u32; 3]) -> Option<Levels> {
    // UBJSON has no unsigned integers of 16 or 32 bits, so those are stored as signed ones.
    let bits = match kind {
        12 => u16::MAX.into(),
        14 => u32::MAX.into(),
        _ => -1_i64,
    };
    let levels: Vec<Level> = match offsets {
        None => values.iter().map(|&value| Level::Integer(value & bits)).collect(),
        Some(offsets) => {
            let bytes: Vec<u8> = values.iter().map(|&byte| byte as u8).collect();
            // Earlier versions counted characters for bytes, which garbles and cuts the names.
            if version < objective::VERSION && !bytes.is_ascii() {
                return None;
            }
            let name = |ends: &[usize]| str::from_utf8(bytes.get(ends[0]..ends[1])?).ok();
            let names = offsets.windows(2).map(|ends| Some(Level::Text(name(ends)?.into())));
            names.collect::<Option<_>>()?
        }
    };
    let levels = Levels::new(levels).ok().filter(|levels| !levels.is_empty())?;
    Some(levels.with_lookup(Lookup::ValueOrCode))
}

/// The trees up to the best round, with which XGBoost's estimators predict.
fn trees(
    forest: &Forest,
    outputs: usize,
    attributes: &Settings,
    estimator: &Value,
    missing: Missing,
) -> Result<Vec<Tree>> {
    let rounds = count(attributes, "best_iteration")?.map(|best| best.saturating_add(1));
    // Before 1.6, only the limit on trees that went with the best round tells of parallel trees.
    let limit = estimator["best_ntree_limit"].as_u64().map(|limit| limit as usize);
    let implied =
        count(attributes, "best_ntree_limit")?.or(limit).zip(rounds).map(|(all, it)| all / it);
    let parallel = count(&forest.gbtree_model_param, "num_parallel_tree")?.or(implied);
    // A booster too old to tell them at all also predicted with all its trees.
    let rounds = rounds.filter(|_| parallel.is_some());
    let per_round = outputs.saturating_mul(parallel.unwrap_or(1).max(1));

    let mut trees = Vec::new();
    for (position, stored) in forest.trees.iter().enumerate() {
        let round = match &forest.iteration_indptr {
            Some(starts) => starts.partition_point(|&start| start <= position).saturating_sub(1),
            None => position / per_round,
        };
        if rounds.is_some_and(|rounds| round >= rounds) {
            break;
        }
        let weight = match &forest.weight_drop {
            Some(weights) if !weights.is_empty() => {
                single(entry(weights, position, "weight_drop")?)
            }
            _ => 1.0,
        };
        let first = entry(&forest.tree_info, position, "tree_info")? as usize;
        let width = count(&stored.tree_param, "size_leaf_vector")?.unwrap_or(1).max(1);
        let tree = match first.saturating_add(width) {
            end if end <= outputs => tree(stored, first..end, missing),
            _ => Err(Error::damaged("an output does not exist")),
        };
        trees.push(Tree { round: round as u32, weight, ..tree.map_err(Error::in_tree(position))? });
    }
    Ok(trees)
}

/// The 32-bit float that a decimal stands for.
fn single(decimal: f64) -> f64 {
    f64::from(decimal as f32)
}

fn tree(stored: &document::Tree, outputs: Range<usize>, missing: Missing) -> Result<Tree> {
    let (count, width) = (stored.left_children.len(), outputs.len());
    let vectors = stored.leaf_weights.as_ref().unwrap_or(&stored.base_weights);
    if width > 1 && vectors.len() / width < count / 2 {
        return Err(Error::damaged("the leaves have too few values"));
    }
    let (mut sets, mut visits) = (category_sets(stored)?, Visits::new(count));
    tree::build(0, outputs, |node| {
        let node = visits.enter(node)?;
        let optional = |list: &Option<Vec<f64>>, name| {
            list.as_ref().map(|list| entry(list, node, name).map(single)).transpose()
        };
        let condition = entry(&stored.split_conditions, node, "split_conditions")? as f32;
        let right = entry(&stored.right_children, node, "right_children")?;
        let left = stored.left_children[node];
        if left == -1 {
            let place = if stored.leaf_weights.is_some() { right as usize } else { node };
            let values = match vectors.chunks_exact(width).nth(place) {
                _ if width == 1 => vec![condition.into()],
                values => values.unwrap_or_default().iter().copied().map(single).collect(),
            };
            let cover = optional(&stored.sum_hessian, "sum_hessian")?.unwrap_or(1.0);
            return Ok(Found::Leaf { cover, values });
        }
        let feature = entry(&stored.split_indices, node, "split_indices")?;
        let default_left = entry(&stored.default_left, node, "default_left")?.is_set();
        let (mut split, children) = if stored.split_type.get(node) == Some(&1) {
            let set = sets.remove(&node).ok_or_else(|| Error::damaged("a split lacks its set"))?;
            (tree::split(feature, Rule::Levels(set.into()), !default_left), [right, left])
        } else {
            let rule = Rule::AtMost(rounds_to_at_most(condition.next_down()));
            (tree::split(feature, rule, default_left), [left, right])
        };
        split.missing = missing;
        Ok(Found::Fork { split, gain: optional(&stored.loss_changes, "loss_changes")?, children })
    })
}

/// The codes that each node of categories sends right.
fn category_sets(stored: &document::Tree) -> Result<HashMap<usize, &[u32]>> {
    let (mut sets, mut end) = (HashMap::new(), 0);
    for (position, &node) in stored.categories_nodes.iter().enumerate() {
        let start = entry(&stored.categories_segments, position, "categories_segments")?;
        let size = entry(&stored.categories_sizes, position, "categories_sizes")?;
        let set = stored.categories.get(start..start.saturating_add(size)).filter(|_| start >= end);
        sets.insert(node, set.ok_or_else(|| Error::damaged("sets overlap or end early"))?);
        end = start + size;
    }
    Ok(sets)
}
