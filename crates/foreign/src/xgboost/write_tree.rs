//! One output of one tree as XGBoost's arrays.

use sapwood_boost::{Branch, Missing, Rule, Split, Threshold, Tree};
use sapwood_table::{Kind, Level, Levels, Lookup, Schema};
use serde::Serialize;
use serde_json::{Value, json};

use crate::single::last_left;
use crate::{Error, Result};

/// XGBoost keeps a bit for each code up to a split's highest.
const MAX_OWN_CODE: i64 = 1 << 20;

fn as_code(level: &Level) -> Option<i64> {
    let whole = match *level {
        Level::Integer(number) => number,
        Level::Float(number) if number.fract() == 0.0 => number as i64,
        _ => return None,
    };
    (whole >= 0).then_some(whole)
}

/// The kind of each feature.
pub(super) struct Features<'a> {
    pub schema: &'a Schema,
    kinds: Vec<&'a Kind>,
    /// For each dense feature, whether it is a category whose levels serve as its codes.
    pub are_codes: Vec<bool>,
    absent_is_missing: bool,
}

/// A split as XGBoost makes it.
enum Test {
    /// Numbers below this go left.
    Below(f32),
    /// These codes go right, and any others left.
    Among(Vec<i64>),
}

impl<'a> Features<'a> {
    pub fn new(schema: &'a Schema, absent_is_missing: bool) -> Self {
        let kinds = schema.fields.iter().map(|field| &field.kind);
        let kinds: Vec<_> =
            kinds.flat_map(|kind| std::iter::repeat_n(kind, kind.width())).collect();
        // A model of a matrix will be given the same matrix, whose values XGBoost takes for codes.
        let are_codes = kinds.iter().map(|kind| match kind {
            Kind::Category(levels) if levels.lookup() == Lookup::Value && !schema.named => {
                levels.iter().all(|level| as_code(level).is_some_and(|code| code < MAX_OWN_CODE))
            }
            Kind::Category(levels) => levels.lookup() == Lookup::Code,
            _ => false,
        });
        Self { schema, are_codes: are_codes.collect(), kinds, absent_is_missing }
    }

    /// The number of features before the sparse ones.
    pub fn dense(&self) -> usize {
        self.kinds.len()
    }

    pub fn levels(&self, feature: usize) -> Option<&'a Levels> {
        if let Kind::Category(levels) = self.kinds.get(feature)? { Some(levels) } else { None }
    }

    fn refuse<T>(&self, split: &Split, what: &str) -> Result<T> {
        let name = self.schema.feature_name(split.feature as usize);
        Err(Error::unsupported(format!("{what} in column `{name}`")))
    }

    /// The test, whether missing values go left in it, and its left and right child.
    fn test(&self, Branch { split, children }: &Branch) -> Result<(Test, bool, [u32; 2])> {
        let set = match &split.rule {
            Rule::AtMost(threshold) => {
                let (condition, missing_left) = self.condition(split, *threshold)?;
                return Ok((Test::Below(condition), missing_left, *children));
            }
            Rule::Levels(set) => set,
        };
        let Some(levels) = self.levels(split.feature as usize) else {
            return self.refuse(split, "lists of tags");
        };
        let is_left = |level: usize| set.binary_search(&(level as u32)).is_ok();
        // XGBoost sends unknown codes left, so that must be the side on which they end here.
        let unknown_left = match levels.lookup() {
            Lookup::Hash => return self.refuse(split, "levels that are known only by hashes"),
            Lookup::Code => is_left(levels.len().saturating_sub(1)),
            Lookup::Value | Lookup::ValueOrCode => split.missing_left,
        };
        let are_codes = self.are_codes[split.feature as usize];
        let code =
            |level: usize| as_code(&levels[level]).filter(|_| are_codes).unwrap_or(level as i64);
        let right = (0..levels.len()).filter(|&level| is_left(level) != unknown_left).map(code);
        let children = if unknown_left { *children } else { [children[1], children[0]] };
        Ok((Test::Among(right.collect()), split.missing_left == unknown_left, children))
    }

    fn condition(&self, split: &Split, threshold: Threshold) -> Result<(f32, bool)> {
        let zero_left = threshold.floor_f64() >= 0.0;
        if split.missing == Missing::NullOrZero && zero_left != split.missing_left {
            return self.refuse(split, "splits that take zero for missing");
        }
        let absent_is_zero = split.feature as usize >= self.dense() && !self.absent_is_missing;
        // XGBoost takes no infinite value, so the largest finite one serves as a condition.
        let condition = last_left(threshold).next_up().min(f32::MAX);
        Ok((condition, if absent_is_zero { zero_left } else { split.missing_left }))
    }
}

#[derive(Default, Serialize)]
pub(super) struct Arrays {
    id: usize,
    tree_param: Value,
    left_children: Vec<i64>,
    right_children: Vec<i64>,
    parents: Vec<usize>,
    split_indices: Vec<u32>,
    split_conditions: Vec<f32>,
    split_type: Vec<u8>,
    default_left: Vec<u8>,
    base_weights: Vec<f32>,
    loss_changes: Vec<f32>,
    sum_hessian: Vec<f32>,
    categories_nodes: Vec<usize>,
    categories_segments: Vec<usize>,
    categories_sizes: Vec<usize>,
    categories: Vec<i64>,
}

/// `value` gives what a node adds to the score. Siblings are neighbours, as XGBoost expects.
pub(super) fn write_tree(
    tree: &Tree,
    id: usize,
    value: impl Fn(usize) -> f64,
    features: &Features<'_>,
) -> Result<Arrays> {
    const NO_PARENT: usize = i32::MAX as usize;
    let mut arrays = Arrays { id, parents: vec![NO_PARENT], ..Arrays::default() };
    let (mut order, mut written) = (vec![0], 0);
    while let Some(&node) = order.get(written) {
        let own = &tree.nodes[node as usize];
        let weight = value(node as usize) as f32;
        if !weight.is_finite() {
            return Err(Error::unsupported("values beyond the range of a 32-bit float"));
        }
        let (mut children, mut condition, mut default_left) = ([-1; 2], weight, false);
        let test = own.branch.as_ref().map(|branch| features.test(branch)).transpose()?;
        let is_categorical = matches!(test, Some((Test::Among(_), ..)));
        if let Some((test, missing_left, below)) = test {
            match test {
                Test::Below(limit) => condition = limit,
                // XGBoost takes no empty set, and such a split sends every row left.
                Test::Among(codes) if codes.is_empty() && missing_left => {
                    order[written] = below[0];
                    continue;
                }
                Test::Among(codes) => {
                    arrays.categories_nodes.push(written);
                    arrays.categories_segments.push(arrays.categories.len());
                    arrays.categories_sizes.push(codes.len());
                    arrays.categories.extend(codes);
                }
            }
            (children, default_left) = ([order.len() as i64, order.len() as i64 + 1], missing_left);
            order.extend(below);
            arrays.parents.extend([written; 2]);
        }
        arrays.left_children.push(children[0]);
        arrays.right_children.push(children[1]);
        arrays.split_indices.push(own.branch.as_ref().map_or(0, |branch| branch.split.feature));
        arrays.split_conditions.push(condition);
        arrays.split_type.push(is_categorical.into());
        arrays.default_left.push(default_left.into());
        arrays.base_weights.push(weight);
        arrays.loss_changes.push((own.gain as f32).clamp(f32::MIN, f32::MAX));
        arrays.sum_hessian.push((own.cover as f32).clamp(1e-9, 1e30));
        written += 1;
    }
    // XGBoost's Shapley values divide by covers, which must add up also where no row came.
    for node in (0..written).rev() {
        if let Ok(left) = usize::try_from(arrays.left_children[node]) {
            arrays.sum_hessian[node] = arrays.sum_hessian[left] + arrays.sum_hessian[left + 1];
        }
    }
    arrays.tree_param = json!({
        "num_deleted": "0",
        "num_feature": (features.dense() + features.schema.sparse_columns).to_string(),
        "num_nodes": written.to_string(),
        "size_leaf_vector": "1",
    });
    Ok(arrays)
}
